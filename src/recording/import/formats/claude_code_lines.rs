//! What one record of Claude Code's log says about a server.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use crate::protocol::Json;
use crate::text;

static REMOTE: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"^(?:Initializing (.{1,20}?) transport(?: to (\S+))?|(SSE) transport initialized)",
    )
});
static STARTING: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"^Starting connection with timeout of ([0-9]{1,9})ms"));
static CONNECTED: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"^Successfully connected (?:\(transport: ([\w-]+)\)|to ([\w-]+) server)")
});
static CONNECT_FAILED: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"(?s)^Connection failed(?: after [^:(]*)?\s*(?:\(([^)]*)\))?: (.*)")
});
static CALL_SUCCEEDED: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"^Tool '(.*?)' completed successfully in (.*)"));
static CALL_FAILED: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?s)^Tool '(.*?)' failed after ([^:]*): (.*)"));
static DROPPED: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r#"^(?:Skipping tool ".*": |Tool ".*" is not sent to Claude: )"#)
});
static CLOSED: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^\S+ connection closed after "));
static DURATION_PART: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"([0-9]{1,9})(ms|s|m|h)"));
/// The prefix that version 1 of the TypeScript SDK puts before an error's message.
static ERROR_CODE: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?s)^MCP error (-?[0-9]+): (.*)"));
/// The whole texts with which Claude Code reports its own time limits.
static TIMEOUT: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(concat!(
        r"^(?:Request timed out$|The operation timed out\.?$|Connection to MCP server .* timed out",
        r#"|MCP server ".*" (?:connection timed out|tool ".*" (?:timed out|sent no response)))"#
    ))
});
static ABORT: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"^(?:(?:\w*Error: )?Th(?:e|is) operation was aborted|AbortError\b|user-cancel$)")
});

/// The meaning of one record.
pub(super) enum ClaudeCodeLine<'a> {
    /// The next start is of a remote server.
    Remote {
        transport: &'a str,
        url: Option<&'a str>,
    },
    /// Claude Code starts to connect. `limit` is its time limit for the handshake.
    Starting {
        limit: Duration,
    },
    Connected {
        transport: &'a str,
    },
    /// What the handshake showed of the server.
    Capabilities(Json<'a>),
    ConnectFailed(LoggedFailure<'a>),
    Stderr(&'a str),
    ListFailed(LoggedFailure<'a>),
    /// Claude Code does not give one of the tools to its model.
    ToolDropped,
    Calling {
        tool: &'a str,
    },
    CallEnded {
        tool: &'a str,
        took: Duration,
        failure: Option<LoggedFailure<'a>>,
    },
    /// Claude Code has begun to stop the server's process.
    Stopping,
    Closed,
    Other,
}

/// Why a request failed.
#[derive(Clone, Copy)]
pub(super) enum LoggedFailure<'a> {
    TimedOut,
    Cancelled,
    ConnectionClosed,
    /// `code` is that of a JSON-RPC error, if the log has it.
    Error {
        code: Option<i64>,
        message: &'a str,
    },
}

impl<'a> LoggedFailure<'a> {
    fn of(text: &'a str, mut code: Option<i64>) -> Self {
        let mut message = text;
        if let Some((_, [number, rest])) = ERROR_CODE.captures(text).map(|found| found.extract()) {
            code = number.parse().ok();
            message = rest;
        }
        if TIMEOUT.is_match(message) {
            Self::TimedOut
        } else if ABORT.is_match(message) {
            Self::Cancelled
        } else if message == "Connection closed" {
            Self::ConnectionClosed
        } else {
            Self::Error { code, message }
        }
    }
}

impl<'a> ClaudeCodeLine<'a> {
    /// Reads the text of a record, without its time and the server's name.
    pub(super) fn of(logged: &'a str) -> Self {
        let group = |found: &regex::Captures<'a>, index| found.get(index).map(|part| part.as_str());
        if let Some(text) = logged.strip_prefix("Server stderr: ") {
            Self::Stderr(text)
        } else if let Some(tool) = logged.strip_prefix("Calling MCP tool: ") {
            Self::Calling { tool }
        } else if let Some(text) = logged.strip_prefix("Failed to fetch tools: ") {
            Self::ListFailed(LoggedFailure::of(text, None))
        } else if let Some(text) = logged.strip_prefix("Connection established with capabilities: ")
        {
            Json::parse(text).map_or(Self::Other, Self::Capabilities)
        } else if logged.starts_with("Connection timeout triggered after ") {
            Self::ConnectFailed(LoggedFailure::TimedOut)
        } else if logged.starts_with("Sending SIGINT to MCP server process") {
            Self::Stopping
        } else if let Some(found) = CALL_SUCCEEDED.captures(logged) {
            let (_, [tool, took]) = found.extract();
            Self::CallEnded {
                tool,
                took: duration(took),
                failure: None,
            }
        } else if let Some(found) = CALL_FAILED.captures(logged) {
            let (_, [tool, took, error]) = found.extract();
            Self::CallEnded {
                tool,
                took: duration(took),
                failure: Some(LoggedFailure::of(error, None)),
            }
        } else if let Some(found) = STARTING.captures(logged) {
            let limit = Duration::from_millis(found[1].parse().unwrap_or_default());
            Self::Starting { limit }
        } else if let Some(found) = REMOTE.captures(logged) {
            Self::Remote {
                transport: group(&found, 1).or(group(&found, 3)).unwrap_or_default(),
                url: group(&found, 2),
            }
        } else if let Some(found) = CONNECTED.captures(logged) {
            let transport = group(&found, 1).or(group(&found, 2)).unwrap_or_default();
            Self::Connected { transport }
        } else if let Some(found) = CONNECT_FAILED.captures(logged) {
            // A positive number is an HTTP status.
            let code = group(&found, 1).and_then(|code| code.parse::<i64>().ok());
            let error = group(&found, 2).unwrap_or_default();
            Self::ConnectFailed(LoggedFailure::of(error, code.filter(|code| *code < 0)))
        } else if DROPPED.is_match(logged) {
            Self::ToolDropped
        } else if CLOSED.is_match(logged) {
            Self::Closed
        } else {
            Self::Other
        }
    }
}

/// Reads `8ms`, `3s` or `1m 5s`.
fn duration(text: &str) -> Duration {
    let mut total = Duration::ZERO;
    for part in DURATION_PART.captures_iter(text).take(3) {
        let unit = match &part[2] {
            "ms" => 1,
            "s" => 1000,
            "m" => 60_000,
            _ => 3_600_000,
        };
        total += Duration::from_millis(part[1].parse::<u64>().unwrap_or_default() * unit);
    }
    total
}
