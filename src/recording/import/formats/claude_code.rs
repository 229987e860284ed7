//! Claude Code's `mcp-logs-NAME/*.jsonl` and its `--debug` log, which have the same records.
//!
//! Neither log has the messages themselves. The handshake, the calls and a failed list become
//! partial messages.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::Regex;
use serde_json::{Value, json};

use super::claude_code_lines::{ClaudeCodeLine, LoggedFailure};
use crate::protocol::{
    DISCOVER, INITIALIZE, INITIALIZED, Json, JsonRpcId, Revision, jsonrpc, meta,
};
use crate::recording::import::draft::{
    DraftEvent, DraftRecording, SourcePosition, partial_message, payload,
};
use crate::recording::import::host_log::{HostLog, ServerRun};
use crate::recording::import::log_text::lines;
use crate::recording::import::time;
use crate::recording::import::values::{self, JsonPiece};
use crate::recording::{EventBody, EventSource, Marker, MissingData, TransportKind};
use crate::text;

/// The `source` of an import, and also the host's `clientInfo.name`.
const NAME: &str = "claude-code";
/// The logs have no JSON-RPC ids. The handshake gets this id, and the later requests count up from
/// it.
const HANDSHAKE_ID: u64 = 0;
/// When a call ends, only this many of the newest open calls are searched for it.
const MAX_OPEN_CALLS: usize = 256;

/// A line of the `--debug` log. A record with a newline in it is written as a JSON string.
static RECORD: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r#"^[ >]*(?:([0-9]{4}-\S+) )?\[([A-Z]+)\] ("?MCP server \\?"([^"\\]+)\\?":? )"#)
});

/// Whether `text` is from a `--debug` log that mentions a server.
pub(super) fn recognises(text: &str) -> bool {
    lines(text).any(|(_, line)| RECORD.is_match(line))
}

/// Reads a `--debug` log: one session for each start of each server.
pub(super) fn read_debug_log(text: &str) -> Vec<DraftRecording<'_>> {
    let mut reader = ClaudeCodeLogReader::new();
    for (number, line) in lines(text) {
        let Some(found) = RECORD.captures(line) else {
            continue;
        };
        let (Some(opening), Some(server)) = (found.get(3), found.get(4)) else {
            continue;
        };
        let at = SourcePosition {
            line: number,
            time: found.get(1).and_then(|time| time::parse(time.as_str())),
        };
        let rest = &line[opening.end()..];
        let unquoted: Option<String> = if opening.as_str().starts_with('"') {
            serde_json::from_str(&format!("\"{rest}")).ok()
        } else {
            None
        };
        let logged = unquoted.as_deref().unwrap_or(rest);
        reader.add(server.as_str(), at, logged, &found[2] == "ERROR");
    }
    reader.log.finish()
}

/// Reads a file of `mcp-logs-NAME`, which does not name its server.
pub(super) fn read_server_log<'a>(pieces: &[JsonPiece<'a>]) -> Vec<DraftRecording<'a>> {
    let mut reader = ClaudeCodeLogReader::new();
    for entry in values::items_or_pieces(pieces).into_iter().flatten() {
        let [debug, error, timestamp, session] =
            entry
                .json
                .pick(["debug", "error", "timestamp", "sessionId"]);
        if let Some(logged) = debug.or(error).and_then(Json::string)
            && let Some(time) = timestamp.and_then(time::of)
            && session.is_some()
            && entry.json.get("type").is_none()
        {
            let at = SourcePosition {
                line: entry.line,
                time: Some(time),
            };
            reader.add("", at, &logged, error.is_some());
        }
    }
    reader.log.finish()
}

/// The state while one log is read, record by record.
struct ClaudeCodeLogReader<'a> {
    log: HostLog<'a>,
    servers: HashMap<&'a str, LoggedServer>,
}

/// What the records have shown of a server's latest start.
#[derive(Default)]
struct LoggedServer {
    /// The transport and the URL of the next start, if the server is remote.
    remote: Option<(String, Option<String>)>,
    /// The time limit for the handshake, and also for `tools/list`.
    limit: Duration,
    is_connecting: bool,
    connected: Option<SourcePosition>,
    /// The revision, if it is modern. Each request then names it.
    modern_revision: Option<String>,
    last_id: u64,
    open_calls: Vec<LoggedCall>,
    /// The text of the last record, if that record was an error. An `isError` result is logged as
    /// such a record before the record of the call's end.
    last_error: Option<String>,
}

/// A call that the log has not shown the end of.
struct LoggedCall {
    id: JsonRpcId,
    tool: String,
    sent: Option<SystemTime>,
}

impl<'a> ClaudeCodeLogReader<'a> {
    fn new() -> Self {
        Self {
            log: HostLog::new(NAME, TransportKind::Unknown),
            servers: HashMap::new(),
        }
    }

    fn add(&mut self, name: &'a str, at: SourcePosition, logged: &str, is_error: bool) {
        let server = self.servers.entry(name).or_default();
        let last_error = server.last_error.take();
        let line = ClaudeCodeLine::of(logged);
        match line {
            ClaudeCodeLine::Remote { transport, url } => {
                server.remote = Some((transport.to_owned(), url.map(str::to_owned)));
                return;
            }
            ClaudeCodeLine::Starting { limit } => {
                // The log does not show when the earlier run ended.
                if server.is_connecting || !server.open_calls.is_empty() {
                    self.log.run(name).close();
                }
                return server.start(self.log.start(name, at), limit, at, logged);
            }
            ClaudeCodeLine::Other if is_error => server.last_error = Some(logged.to_owned()),
            _ => {}
        }
        if matches!(line, ClaudeCodeLine::Other) && !self.log.has_run(name) {
            return;
        }
        let run = self.log.run(name);
        run.note_time(at);
        match line {
            ClaudeCodeLine::Connected { transport } => {
                run.draft.set_transport(transport);
                server.on_connected(run, at, logged);
            }
            ClaudeCodeLine::Capabilities(facts) => server.on_capabilities(run, facts, logged),
            ClaudeCodeLine::ConnectFailed(failure) => {
                server.on_connect_failed(run, failure, at, logged);
            }
            ClaudeCodeLine::Stderr(text) => {
                for line in text.lines() {
                    run.draft
                        .push(at, EventSource::Stderr, payload(line.to_owned()));
                }
            }
            ClaudeCodeLine::ListFailed(failure) => server.on_list_failed(run, failure, at, logged),
            ClaudeCodeLine::ToolDropped => {
                let (id, request) = server.request("tools/list", json!({}), at, logged);
                run.draft.events.push(request);
                let answer = jsonrpc::result(Some(&id), &json!({ "dropped": logged }));
                run.draft
                    .push(at, EventSource::Server, partial_message(answer, logged));
            }
            ClaudeCodeLine::Calling { tool } => server.on_calling(run, tool, at, logged),
            ClaudeCodeLine::CallEnded {
                tool,
                took,
                failure,
            } => {
                if let Some(id) = server.take_call(tool, took, at) {
                    let is_tool_error = last_error.is_some_and(|error| logged.ends_with(&error));
                    end_call(run, id, failure, is_tool_error, at, logged);
                }
            }
            ClaudeCodeLine::Closed if run.draft.header.transport == TransportKind::Stdio => {
                run.note_exit(at, None);
            }
            ClaudeCodeLine::Stopping | ClaudeCodeLine::Closed => run.stop(),
            ClaudeCodeLine::Remote { .. }
            | ClaudeCodeLine::Starting { .. }
            | ClaudeCodeLine::Other => {}
        }
    }
}

impl LoggedServer {
    fn start(&mut self, run: &mut ServerRun, limit: Duration, at: SourcePosition, logged: &str) {
        match self.remote.take() {
            Some((transport, url)) => {
                run.draft.header.transport = TransportKind::Http;
                run.draft.set_transport(&transport);
                run.draft.header.url = url;
                run.remove_spawn();
            }
            None => run.draft.header.transport = TransportKind::Stdio,
        }
        *self = Self {
            limit,
            is_connecting: true,
            ..Self::default()
        };
        run.draft
            .push(at, EventSource::Client, self.handshake(logged));
    }

    /// The params of a request, with what the server's era adds to them.
    fn params(&self, mut params: Value) -> Value {
        if let Some(revision) = &self.modern_revision {
            params["_meta"] = json!({ meta::PROTOCOL_VERSION: revision });
        }
        params
    }

    fn handshake(&self, logged: &str) -> EventBody<'static> {
        let method = match self.modern_revision {
            Some(_) => DISCOVER,
            None => INITIALIZE,
        };
        let params = self.params(json!({ "clientInfo": { "name": NAME } }));
        let request = jsonrpc::request(&JsonRpcId::from(HANDSHAKE_ID), method, Some(&params));
        partial_message(request, logged).into()
    }

    /// A request with the next id, which is not the id that Claude Code sent.
    fn request(
        &mut self,
        method: &str,
        params: Value,
        at: SourcePosition,
        logged: &str,
    ) -> (JsonRpcId, DraftEvent<'static>) {
        self.last_id += 1;
        let id = JsonRpcId::from(self.last_id);
        let request = jsonrpc::request(&id, method, Some(&self.params(params)));
        let event = DraftEvent::new(at, EventSource::Client, partial_message(request, logged));
        (id, event)
    }

    fn on_connected(&mut self, run: &mut ServerRun, at: SourcePosition, logged: &str) {
        if !std::mem::take(&mut self.is_connecting) {
            return;
        }
        self.connected = Some(at);
        run.draft.mark_missing(MissingData::Exchanges);
        run.draft.push(
            at,
            EventSource::Server,
            handshake_result(&json!({}), logged),
        );
    }

    /// Completes the handshake's messages with the server's name and the revision.
    fn on_capabilities(&mut self, run: &mut ServerRun, facts: Json, logged: &str) {
        if self.connected.is_none() || self.last_id > 0 {
            return;
        }
        let mut result = json!({});
        if let Some(info) = facts.get("serverVersion") {
            result["serverInfo"] =
                json!({ "name": info.get_string("name"), "version": info.get_string("version") });
        }
        match facts.get_string("negotiatedProtocolVersion") {
            Some(revision) if Revision::is_modern(&revision) => {
                self.modern_revision = Some(revision.into_owned());
            }
            Some(revision) => result["protocolVersion"] = json!(revision),
            None => {}
        }
        let events = run.draft.events.iter_mut();
        let mut messages = events.filter(|event| event.sent().is_some());
        if let (Some(request), Some(answer)) = (messages.next(), messages.next()) {
            request.body = Some(self.handshake(logged));
            answer.body = Some(handshake_result(&result, logged));
        }
    }

    fn on_connect_failed(
        &mut self,
        run: &mut ServerRun,
        failure: LoggedFailure,
        at: SourcePosition,
        logged: &str,
    ) {
        // Each failure is logged two or three times.
        if !std::mem::take(&mut self.is_connecting) {
            return;
        }
        let is_stdio = run.draft.header.transport == TransportKind::Stdio;
        match failure {
            LoggedFailure::ConnectionClosed if is_stdio => return run.note_exit(at, None),
            LoggedFailure::Error { code: None, .. } if is_stdio && is_spawn_error(logged) => {
                run.remove_spawn();
                run.draft.events.retain(|event| event.sent().is_none());
                run.fail(at, logged);
            }
            LoggedFailure::Error { code: None, .. } | LoggedFailure::ConnectionClosed
                if !is_stdio =>
            {
                run.lose_connection(at, logged);
            }
            _ => fail_request(run, JsonRpcId::from(HANDSHAKE_ID), failure, at, logged),
        }
        run.stop();
    }

    fn on_list_failed(
        &mut self,
        run: &mut ServerRun,
        failure: LoggedFailure,
        at: SourcePosition,
        logged: &str,
    ) {
        if matches!(
            failure,
            LoggedFailure::ConnectionClosed | LoggedFailure::Cancelled
        ) {
            return;
        }
        // The request is not logged. If it timed out, it was sent one time limit before this
        // record.
        let mut sent = at;
        if let (LoggedFailure::TimedOut, Some(connected)) = (failure, self.connected) {
            let before_limit = at.time.and_then(|time| time.checked_sub(self.limit));
            sent.time = before_limit.max(connected.time);
        }
        let is_first_request = self.connected.is_some() && self.last_id == 0;
        let (id, request) = self.request("tools/list", json!({}), sent, logged);
        let events = &mut run.draft.events;
        let position = events.partition_point(|event| event.at.time <= sent.time);
        events.insert(position, request);
        if is_first_request {
            // Claude Code does not ask again, so the rules may conclude that it got no tools.
            run.draft
                .header
                .lacks
                .retain(|lack| *lack != MissingData::Exchanges);
            if self.modern_revision.is_none() {
                let done = partial_message(jsonrpc::notification(INITIALIZED, None), logged);
                let event = DraftEvent::new(sent, EventSource::Client, done);
                run.draft.events.insert(position, event);
            }
        }
        fail_request(run, id, failure, at, logged);
    }

    fn on_calling(&mut self, run: &mut ServerRun, tool: &str, at: SourcePosition, logged: &str) {
        let (id, request) = self.request("tools/call", json!({ "name": tool }), at, logged);
        run.draft.events.push(request);
        run.draft.mark_missing(MissingData::Exchanges);
        self.open_calls.push(LoggedCall {
            id,
            tool: tool.to_owned(),
            sent: at.time,
        });
    }

    /// Removes the open call of `tool` whose age is nearest to the duration in the log.
    fn take_call(&mut self, tool: &str, took: Duration, at: SourcePosition) -> Option<JsonRpcId> {
        let age = |call: &LoggedCall| at.time?.duration_since(call.sent?).ok();
        let oldest = self.open_calls.len().saturating_sub(MAX_OPEN_CALLS);
        let (position, _) = (self.open_calls.iter().enumerate().skip(oldest))
            .filter(|(_, call)| call.tool == tool)
            .min_by_key(|(_, call)| age(call).unwrap_or_default().abs_diff(took))?;
        Some(self.open_calls.remove(position).id)
    }
}

fn handshake_result(result: &Value, logged: &str) -> EventBody<'static> {
    let answer = jsonrpc::result(Some(&JsonRpcId::from(HANDSHAKE_ID)), result);
    partial_message(answer, logged).into()
}

/// Whether a failure to connect says that the command could not be started.
fn is_spawn_error(logged: &str) -> bool {
    ["ENOENT", "EACCES", "ENOEXEC", "spawn "]
        .iter()
        .any(|word| logged.contains(word))
}

fn end_call(
    run: &mut ServerRun,
    id: JsonRpcId,
    failure: Option<LoggedFailure>,
    is_tool_error: bool,
    at: SourcePosition,
    logged: &str,
) {
    let result = match failure {
        None => json!({}),
        Some(LoggedFailure::Error { .. }) if is_tool_error => json!({ "isError": true }),
        Some(failure) => return fail_request(run, id, failure, at, logged),
    };
    let answer = partial_message(jsonrpc::result(Some(&id), &result), logged);
    run.draft.push(at, EventSource::Server, answer);
}

fn fail_request(
    run: &mut ServerRun,
    id: JsonRpcId,
    failure: LoggedFailure,
    at: SourcePosition,
    logged: &str,
) {
    match failure {
        LoggedFailure::TimedOut => {
            run.draft
                .push(at, EventSource::Client, Marker::DeadlineExpired { id });
        }
        LoggedFailure::Cancelled => run
            .draft
            .push(at, EventSource::Client, Marker::Cancel { id }),
        // An earlier record has ended the session, and the request stays without an answer.
        LoggedFailure::ConnectionClosed => {}
        LoggedFailure::Error { code, message } => {
            let mut error = json!({ "message": message });
            if let Some(code) = code {
                error["code"] = json!(code);
            }
            let answer = partial_message(jsonrpc::error(Some(&id), &error), logged);
            run.draft.push(at, EventSource::Server, answer);
        }
    }
}
