//! mcp-recorder's files, which it calls cassettes. They hold requests with their responses and
//! latencies, in the order in which the requests ended.

use std::time::SystemTime;

use crate::protocol::Json;
use crate::recording::import::draft::{
    DraftEvent, DraftRecording, ImportedMessageKind, SourcePosition, message, post_head,
};
use crate::recording::import::time;
use crate::recording::import::values::{JsonPiece, LocatedJson};
use crate::recording::time::StartTime;
use crate::recording::{EventSource, HttpHead, Marker, MissingData, TransportKind};

/// One session for each cassette.
pub(super) fn read<'a>(pieces: &[JsonPiece<'a>]) -> Vec<DraftRecording<'a>> {
    pieces.iter().flatten().copied().filter_map(draft).collect()
}

fn draft(cassette: LocatedJson<'_>) -> Option<DraftRecording<'_>> {
    let mut draft = DraftRecording::new("mcp-recorder", TransportKind::Unknown);
    // mcp-recorder keeps only requests and their responses.
    draft
        .header
        .lacks
        .extend([MissingData::Pauses, MissingData::Messages]);
    let mut time = Some(SystemTime::UNIX_EPOCH);
    for interaction in cassette.get("interactions")?.items() {
        let is_message = |value: &LocatedJson| value.json.get("jsonrpc").is_some();
        let Some(request) = interaction.get("request").filter(is_message) else {
            continue;
        };
        let sent = SourcePosition {
            line: request.line,
            time,
        };
        let response = interaction.get("response");
        let status = interaction
            .json
            .get("response_status")
            .and_then(Json::number::<u16>);
        let error_status = status.filter(|status| *status >= 400);
        if response.is_some() || error_status.is_some() {
            let took = interaction.json.get("latency_ms").and_then(time::millis);
            time = time
                .zip(took)
                .and_then(|(sent, took)| sent.checked_add(took));
        }
        let answered = SourcePosition {
            line: response.unwrap_or(request).line,
            time,
        };
        let request = DraftEvent::new(sent, EventSource::Client, message(request.json));
        let response =
            response.map(|body| DraftEvent::new(answered, EventSource::Server, message(body.json)));
        if let Some(status) = error_status {
            add_refused_post(&mut draft, request, status, response, answered);
        } else {
            // The body that acknowledges a notification need not be a message.
            let is_request = matches!(
                request.message_kind(),
                Some(ImportedMessageKind::Request(..))
            );
            draft.events.push(request);
            if let Some(response) = response
                && (is_request || response.message_kind().is_some())
            {
                draft.events.push(response);
            }
        }
    }
    read_metadata(&mut draft, cassette.json.get("metadata"));
    if draft.has_message_or_failure() {
        Some(draft)
    } else {
        None
    }
}

/// Adds a request that got an HTTP error, as a whole HTTP exchange.
fn add_refused_post<'a>(
    draft: &mut DraftRecording<'a>,
    request: DraftEvent<'a>,
    status: u16,
    body: Option<DraftEvent<'a>>,
    answered: SourcePosition,
) {
    let refusal = HttpHead {
        status: Some(status),
        ..HttpHead::default()
    };
    let mut events = vec![
        DraftEvent::new(request.at, EventSource::Client, post_head()),
        request,
        DraftEvent::new(answered, EventSource::Server, Marker::Http(refusal.into())),
    ];
    if let Some(body) = body {
        events.push(body);
    }
    events.push(DraftEvent::new(
        answered,
        EventSource::Server,
        Marker::Close,
    ));
    let exchange_number = Some(draft.events.len() as u64 + 1);
    draft
        .events
        .extend(events.into_iter().map(|event| DraftEvent {
            exchange_number,
            ..event
        }));
    draft.mark_missing(MissingData::Headers);
}

fn read_metadata(draft: &mut DraftRecording, metadata: Option<Json>) {
    let string = |key| metadata?.get_string(key);
    let started = string("recorded_at").and_then(|text| time::parse(&text));
    draft.header.started = started.map(StartTime::at).unwrap_or_default();
    let server = string("server_url").unwrap_or_default();
    if let Some(command) = server.strip_prefix("stdio://") {
        draft.header.transport = TransportKind::Stdio;
        draft.header.command = shlex::split(command).filter(|words| !words.is_empty());
    } else if server.starts_with("http") {
        draft.header.transport = TransportKind::Http;
        draft.header.url = Some(server.into());
    }
    if let Some(name) = string("transport_type") {
        draft.set_transport(&name);
    }
}
