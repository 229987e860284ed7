//! mcp-recorder's cassettes: requests with their responses and latencies, in order of completion.

use std::time::SystemTime;

use super::draft::{Draft, Stamp, message};
use super::time;
use super::values::{Piece, Value};
use crate::recording::{Lack, Source, TransportKind};
use crate::wire::Json;

pub(super) fn read<'a>(pieces: &[Piece<'a>]) -> Vec<Draft<'a>> {
    pieces.iter().flatten().copied().filter_map(draft).collect()
}

fn draft(cassette: Value<'_>) -> Option<Draft<'_>> {
    let mut draft = Draft::new("mcp-recorder", TransportKind::Unknown);
    // It keeps nothing that the server sends unasked.
    draft.header.lacks.extend([Lack::Pauses, Lack::Messages]);
    let mut time = Some(SystemTime::UNIX_EPOCH);
    for interaction in cassette.get("interactions")?.items() {
        let is_message = |value: &Value| value.json.get("jsonrpc").is_some();
        let Some(request) = interaction.get("request").filter(is_message) else { continue };
        draft.push(Stamp { line: request.line, time }, Source::Client, message(request.json));
        if let Some(Value { line, json }) = interaction.get("response") {
            let took = interaction.json.get("latency_ms").and_then(time::millis);
            time = time.zip(took).and_then(|(sent, took)| sent.checked_add(took));
            draft.push(Stamp { line, time }, Source::Server, message(json));
        }
    }
    describe(&mut draft, cassette.json.get("metadata"));
    draft.is_eventful().then_some(draft)
}

fn describe(draft: &mut Draft, metadata: Option<Json>) {
    let string = |key| metadata?.get_string(key);
    let started = string("recorded_at").and_then(|text| time::format(time::parse(&text)?));
    draft.header.started = started.unwrap_or_default();
    let server = string("server_url").unwrap_or_default();
    if let Some(command) = server.strip_prefix("stdio://") {
        draft.header.transport = TransportKind::Stdio;
        draft.header.command = shlex::split(command).filter(|words| !words.is_empty());
    } else if server.starts_with("http") {
        (draft.header.transport, draft.header.url) = (TransportKind::Http, Some(server.into()));
    }
    string("transport_type").into_iter().for_each(|name| draft.name_transport(&name));
}
