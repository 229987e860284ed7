//! VS Code's `mcpServer.*.log`, which is also the text of a server's Output panel.
//!
//! At the default log level it has no messages. Its other lines still show how the handshake went,
//! and [`LoggedHandshake`] turns them into partial messages.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::{Value, json};

use super::vscode_status::VsCodeStatus;
use crate::protocol::{INITIALIZE, JsonRpcId, jsonrpc};
use crate::recording::import::draft::{
    DraftEvent, DraftRecording, SourcePosition, partial_message, payload,
};
use crate::recording::import::host_log::{HostLog, ServerRun, is_broken_pipe};
use crate::recording::import::log_text::lines;
use crate::recording::import::{time, values};
use crate::recording::{EventSource, MissingData, TransportKind};
use crate::text;

const FROM_CLIENT: &str = "[editor -> server]";
const FROM_SERVER: &str = "[server -> editor]";
const STDERR: &str = "[server stderr]";
const NOT_JSON: &str = "Failed to parse message: ";
const WAITING: &str = "Waiting for server to respond to ";
const EXITED_EARLY: &str = "Server exited before responding to ";
/// How often VS Code logs [`WAITING`].
const WAITING_INTERVAL: Duration = Duration::from_secs(5);
/// VS Code gives this id to `initialize`.
const HANDSHAKE_ID: u64 = 1;

/// The start of a line: `TIME [level] `. A log from a bug report may be indented or quoted.
static RECORD: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"^[ >]*([0-9]{4}-[0-9-]{5}[ T][0-9:.,]+Z?) \[[A-Za-z]+\] "));
static LAUNCHED: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"^Starting server from \w+ extension host"));
static DISCOVERED: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^Discovered \d+ tools"));
/// A JSON-RPC error that ended the handshake. `MPC` is VS Code's spelling.
static REFUSED: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"^(?:\w*Error: )?MPC (-?\d+): (.*)"));
/// VS Code stops the server, although the user has not asked for that.
static HOST_STOPS: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"^(?:Extension host shut down|Authentication session for .* removed)")
});
static SEND_FAILED: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?:\d{3} status|Error) sending message to "));
/// What only the HTTP transports log.
static ABOUT_HTTP: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?:status|Error) (?:sending message|connecting) to |Error reading (?:SSE|from async) stream|(?:resource|server) metadata|^Fetching http",
    )
});

/// The time and the text of a line that VS Code wrote.
fn record(line: &str) -> Option<(&str, &str)> {
    let (prefix, [time]) = RECORD.captures(line)?.extract();
    Some((time, &line[prefix.len()..]))
}

/// Whether the log has a `Connection state` line in a language that we know.
fn has_state_line(text: &str) -> bool {
    let mut records = lines(text).filter_map(|(_, line)| record(line));
    records.any(|(_, logged)| VsCodeStatus::of(logged).is_some_and(VsCodeStatus::is_state))
}

/// Whether `text` is from a log of VS Code.
pub(super) fn recognises(text: &str) -> bool {
    let openings = [FROM_CLIENT, FROM_SERVER, STDERR, WAITING, EXITED_EARLY];
    let is_own = |logged: &str| {
        openings.iter().any(|opening| logged.starts_with(opening)) || LAUNCHED.is_match(logged)
    };
    lines(text)
        .filter_map(|(_, line)| record(line))
        .any(|(_, logged)| is_own(logged))
        || has_state_line(text)
}

/// One session for each start of the server.
pub(super) fn read(text: &str) -> Vec<DraftRecording<'_>> {
    let mut reader = VsCodeLogReader {
        log: HostLog::new("vscode", TransportKind::Unknown),
        server: "",
        handshake: LoggedHandshake::default(),
        is_language_known: has_state_line(text),
        is_start_logged: false,
    };
    let mut stderr_time = None;
    for (number, line) in lines(text).filter(|(_, line)| !line.trim().is_empty()) {
        if let Some((time, logged)) = record(line) {
            let at = SourcePosition {
                line: number,
                time: time::parse(time),
            };
            stderr_time = if logged.starts_with(STDERR) {
                at.time
            } else {
                None
            };
            reader.add_line(logged, at);
        } else if stderr_time.is_some() {
            // Stderr that came in one piece has only one prefix.
            let at = SourcePosition {
                line: number,
                time: stderr_time,
            };
            reader
                .log
                .run(reader.server)
                .draft
                .push(at, EventSource::Stderr, line);
        }
    }
    reader.finish_run();
    let mut drafts = reader.log.finish();
    for draft in &mut drafts {
        draft.is_local_time = true;
        draft.mark_cancels_missing();
    }
    drafts
}

/// The state while one log is read, line by line.
struct VsCodeLogReader<'a> {
    log: HostLog<'a>,
    server: &'a str,
    handshake: LoggedHandshake,
    /// Whether the log's status lines are in a language that `vscode_status` has.
    is_language_known: bool,
    /// Whether a line has named the server that is about to be launched.
    is_start_logged: bool,
}

impl<'a> VsCodeLogReader<'a> {
    fn add_line(&mut self, logged: &'a str, at: SourcePosition) {
        for (opening, from) in [
            (FROM_CLIENT, EventSource::Client),
            (FROM_SERVER, EventSource::Server),
        ] {
            if let Some(message) = logged.strip_prefix(opening) {
                self.handshake.is_logged = true;
                return self.log.message(self.server, at, from, message.trim());
            }
        }
        if let Some(line) = logged.strip_prefix(STDERR) {
            let run = self.log.run(self.server);
            run.note_time(at);
            run.draft.header.transport = TransportKind::Stdio;
            return run.draft.push(
                at,
                EventSource::Stderr,
                line.strip_prefix(' ').unwrap_or(line),
            );
        }
        if LAUNCHED.is_match(logged) {
            if !self.is_start_logged {
                self.start(self.server, at);
            }
            self.is_start_logged = false;
            return;
        }
        let mut status = VsCodeStatus::of(logged);
        if status.is_none() && !self.is_language_known {
            status = VsCodeStatus::in_unknown_language(logged);
        }
        if let Some(VsCodeStatus::Start(server)) = status {
            self.start(server, at);
            self.is_start_logged = true;
            return;
        }
        let run = self.log.run(self.server);
        run.note_time(at);
        if run.draft.header.transport == TransportKind::Unknown && ABOUT_HTTP.is_match(logged) {
            run.draft.header.transport = TransportKind::Http;
        }
        match status {
            Some(VsCodeStatus::Stop) => run.stop(),
            Some(VsCodeStatus::Running) => self.handshake.began = Some(at),
            Some(VsCodeStatus::Stopped) => on_stopped(run, at),
            Some(VsCodeStatus::Error(error)) => on_error(run, &self.handshake, error, at),
            Some(VsCodeStatus::Start(_) | VsCodeStatus::Starting) => {}
            None => on_other_line(run, &mut self.handshake, logged, at),
        }
    }

    fn start(&mut self, server: &'a str, at: SourcePosition) {
        self.finish_run();
        self.server = server;
        self.log.start(server, at);
    }

    fn finish_run(&mut self) {
        let handshake = std::mem::take(&mut self.handshake);
        if handshake.is_inferred {
            handshake.finish(self.log.run(self.server));
        }
    }
}

/// The state became `Stopped`. VS Code also logs an exit with code 0 in this way.
fn on_stopped(run: &mut ServerRun, at: SourcePosition) {
    if run.is_closed() || run.draft.header.transport == TransportKind::Http {
        run.close();
    } else {
        run.draft.header.transport = TransportKind::Stdio;
        run.note_exit(at, Some(0));
    }
}

/// The state became `Error`.
fn on_error(run: &mut ServerRun, handshake: &LoggedHandshake, error: &str, at: SourcePosition) {
    if let Some(code) = error.strip_prefix("Process exited with code") {
        run.draft.header.transport = TransportKind::Stdio;
        // Windows has codes past the signed range.
        let code = code
            .split_whitespace()
            .next()
            .and_then(|code| code.parse::<i64>().ok());
        run.note_exit(at, code.map(|code| code as i32));
    } else if is_broken_pipe(error) {
        run.draft.header.transport = TransportKind::Stdio;
        run.note_exit(at, None);
    } else if run.draft.header.transport != TransportKind::Http {
        run.fail(at, error);
    } else if error.ends_with("will retry with new session ID") && handshake.is_done(run) {
        // The session has expired. VS Code sends the request again in the next one.
        run.abandon(at);
    } else if !run.is_closed() {
        if handshake.is_answered && !handshake.is_logged && SEND_FAILED.is_match(error) {
            let request = jsonrpc::request(
                &JsonRpcId::from(HANDSHAKE_ID + 1),
                "(unlogged request)",
                None,
            );
            run.draft.push(
                SourcePosition::untimed(at.line),
                EventSource::Client,
                partial_message(request, error),
            );
        }
        run.lose_connection(at, error);
    }
}

/// A line that is not about the server's state.
fn on_other_line(
    run: &mut ServerRun,
    handshake: &mut LoggedHandshake,
    logged: &str,
    at: SourcePosition,
) {
    if let Some(quoted) = logged.strip_prefix(NOT_JSON) {
        let line = values::leading_value(quoted).and_then(|(json, _)| json.string());
        let line = line
            .as_deref()
            .unwrap_or(quoted)
            .trim_end_matches(['\r', '\n']);
        run.draft
            .push(at, EventSource::Server, payload(line.to_owned()));
    } else if logged.starts_with("Server command line: ") {
        run.draft.header.transport = TransportKind::Stdio;
    } else if HOST_STOPS.is_match(logged) {
        run.stop();
    } else if logged.starts_with(WAITING) {
        let sent = at.time.and_then(|time| time.checked_sub(WAITING_INTERVAL));
        handshake.infer_request(run, SourcePosition { time: sent, ..at }, logged);
        handshake.last_waited = Some(at);
    } else if logged.starts_with(EXITED_EARLY) && !run.is_stopping() {
        // VS Code logs this line for any end of the connection, also if there is no process.
        if run.draft.header.transport == TransportKind::Http {
            return run.note_error(at, logged);
        }
        run.note_exit(at, None);
        if let Some(began) = handshake.began {
            handshake.infer_request(run, began, logged);
        }
        handshake.last_waited = Some(at);
    } else if DISCOVERED.is_match(logged) {
        // The server answered `initialize` at an unknown time before it listed its tools.
        handshake.infer_answer(run, SourcePosition::untimed(at.line), Ok(json!({})), logged);
    } else if let Some(refusal) = REFUSED.captures(logged) {
        let error = json!({"code": refusal[1].parse::<i64>().ok(), "message": &refusal[2]});
        if !handshake.is_done(run) {
            handshake.infer_answer(run, at, Err(error), logged);
            run.stop();
        }
    }
}

/// What the log shows of one run's `initialize`.
#[derive(Default)]
struct LoggedHandshake {
    /// Whether the run's messages are in the log, so that none need be inferred.
    is_logged: bool,
    /// When the state became `Running`, at which VS Code sends the request.
    began: Option<SourcePosition>,
    /// Whether the request has been added as a partial message.
    is_inferred: bool,
    /// The last line which says that the answer has not come.
    last_waited: Option<SourcePosition>,
    is_answered: bool,
}

impl LoggedHandshake {
    fn is_done(&self, run: &ServerRun) -> bool {
        self.is_answered || run.has_answered()
    }

    /// Adds the request, at `fallback` if the log does not show when it was sent.
    fn infer_request(&mut self, run: &mut ServerRun, fallback: SourcePosition, logged: &str) {
        if self.is_logged || self.is_inferred {
            return;
        }
        self.is_inferred = true;
        let request = jsonrpc::request(&JsonRpcId::from(HANDSHAKE_ID), INITIALIZE, None);
        run.draft.insert(DraftEvent::new(
            self.began.unwrap_or(fallback),
            EventSource::Client,
            partial_message(request, logged),
        ));
    }

    /// Adds the response, which has a result or an error.
    fn infer_answer(
        &mut self,
        run: &mut ServerRun,
        at: SourcePosition,
        answer: Result<Value, Value>,
        logged: &str,
    ) {
        if self.is_logged || self.is_answered {
            return;
        }
        self.infer_request(run, SourcePosition::untimed(at.line), logged);
        self.is_answered = true;
        let id = JsonRpcId::from(HANDSHAKE_ID);
        let response = match answer {
            Ok(result) => {
                run.draft.mark_missing(MissingData::Exchanges);
                jsonrpc::result(Some(&id), &result)
            }
            Err(error) => jsonrpc::error(Some(&id), &error),
        };
        run.draft
            .push(at, EventSource::Server, partial_message(response, logged));
    }

    /// Removes the inferred request if VS Code stopped waiting, and the log does not show why.
    fn finish(self, run: &mut ServerRun) {
        let last_waited = self.last_waited.and_then(|at| at.time);
        let (Some(last_waited), Some(end)) = (last_waited, run.last_seen()) else {
            return;
        };
        let silence = end.duration_since(last_waited).unwrap_or_default();
        if !self.is_answered && !self.is_logged && silence > 2 * WAITING_INTERVAL {
            run.draft
                .events
                .retain(|event| event.from != EventSource::Client || event.sent().is_none());
        }
    }
}
