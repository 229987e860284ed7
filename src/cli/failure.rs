//! Exit codes, and messages that name the cause and what the user can do.

use std::fmt::Display;
use std::io;

use crate::analysis::diagnosis::explain_failed_start;
use crate::client::{CallError, ConnectError, HttpError, Protocol, RpcError, Target};
use crate::protocol::Json;
use crate::text;

/// The exit codes. Scripts rely on them, so they must not change.
pub(super) mod code {
    /// The server refused the request, or a check found something.
    pub(in crate::cli) const REFUSED: u8 = 1;
    /// The arguments or the input cannot be used.
    pub(in crate::cli) const USAGE: u8 = 2;
    pub(in crate::cli) const NO_CONNECTION: u8 = 3;
    pub(in crate::cli) const DEADLINE: u8 = 4;
    pub(in crate::cli) const INTERRUPTED: u8 = 130;
}

/// The advice for a call that timed out, as long as nothing is known about the cause.
pub(super) const MORE_TIME: &str = "; --deadline allows more time";

/// The advice for a handshake that timed out, as long as nothing is known about the cause.
pub(super) const RAISE_CONNECT_TIMEOUT: &str = "\nIf it is only slow, raise --connect-timeout.";

/// Why the program ends with a code other than 0.
#[derive(Debug)]
pub(super) struct CommandError {
    pub(super) code: u8,
    /// Empty if the command has already printed why.
    pub(super) message: String,
}

impl CommandError {
    pub(super) fn new(code: u8, message: impl Display) -> Self {
        Self {
            code,
            message: message.to_string(),
        }
    }

    /// A mistake in the arguments or the input.
    pub(super) fn usage(message: impl Display) -> Self {
        Self::new(code::USAGE, message)
    }

    /// A failure to connect to `target`, with advice.
    pub(super) fn to_connect(error: ConnectError, target: &Target) -> Self {
        let code = if matches!(error, ConnectError::Interrupted) {
            code::INTERRUPTED
        } else {
            code::NO_CONNECTION
        };
        match startup_cause(&error, target) {
            Some(cause) => Self::new(code, &error).and(format_args!("\n{cause}")),
            None => Self::new(code, &error).and(advice(&error, target)),
        }
    }

    /// Adds to the message.
    pub(super) fn and(self, more: impl Display) -> Self {
        Self::new(self.code, format!("{}{more}", self.message))
    }

    /// For a signal during shutdown. Returning this ends the runtime, which kills the server.
    pub(super) fn interrupted_shutdown() -> Self {
        Self::new(
            code::INTERRUPTED,
            "interrupted while stopping the server, so it was killed",
        )
    }
}

impl From<io::Error> for CommandError {
    fn from(error: io::Error) -> Self {
        Self::usage(error)
    }
}

impl From<CallError> for CommandError {
    fn from(error: CallError) -> Self {
        let code = match &error {
            CallError::Cancelled => code::INTERRUPTED,
            CallError::TimedOut { .. } => code::DEADLINE,
            CallError::Http(HttpError {
                status: Some(400..500),
                ..
            }) => code::REFUSED,
            CallError::Lost(_) | CallError::Http(_) => code::NO_CONNECTION,
            _ => code::REFUSED,
        };
        let advice = match &error {
            CallError::TimedOut { .. } => MORE_TIME.to_owned(),
            CallError::Declined { .. } => "; --answers FILE or --root supplies one".to_owned(),
            CallError::Rpc(error) => urls_to_visit(error),
            _ => String::new(),
        };
        Self::new(code, error).and(advice)
    }
}

/// In 2025-11-25 an error may list pages that the user must visit before trying again.
fn urls_to_visit(error: &RpcError) -> String {
    let visits = error
        .data()
        .and_then(|data| data.get("elicitations"))
        .into_iter()
        .flat_map(Json::items);
    visits
        .filter_map(|visit| visit.get_string("url"))
        .map(|url| format!("\nVisit {}, then try again.", text::escape(&url)))
        .collect()
}

/// The mistake in a server's startup that its command or its last output shows, with advice.
fn startup_cause(error: &ConnectError, target: &Target) -> Option<String> {
    let Target::Stdio(command) = target else {
        return None;
    };
    let (clues, has_exited) = match error {
        ConnectError::Lost(loss) => (&loss.clues, true),
        ConnectError::TimedOut { clues, .. } => (clues, false),
        _ => return None,
    };
    let words: Vec<_> = command.words().collect();
    let mut lines = clues.stderr.clone();
    lines.extend(clues.last_stray.clone());
    explain_failed_start(&words, &lines, clues.error_line(), has_exited)
}

/// What the user can do about a failure to connect.
fn advice(error: &ConnectError, target: &Target) -> &'static str {
    let is_process = matches!(target, Target::Stdio(_));
    match error {
        ConnectError::Lost(_) if is_process => {
            "\nRun the command by itself to check that it starts an MCP server on stdio."
        }
        ConnectError::TimedOut {
            was_listening: false,
            ..
        } if is_process => {
            "\nIf it is only slow to start, raise --connect-timeout. Does it need an argument to use stdio?"
        }
        ConnectError::TimedOut { .. } => RAISE_CONNECT_TIMEOUT,
        ConnectError::Http(HttpError {
            status: Some(404 | 405),
            ..
        }) => "\nCheck the URL's path, which is often /mcp or /sse.",
        ConnectError::NoCommonRevision {
            wanted: Protocol::Auto,
            ..
        } => {
            "\nmcptick speaks 2024-11-05 to 2025-11-25 after initialize, and 2026-07-28 without it."
        }
        ConnectError::NoCommonRevision { .. } | ConnectError::Refused { .. } => {
            "\nChoose another --protocol, or leave it on auto."
        }
        _ => "",
    }
}
