//! The client's errors. Every message escapes the text that it quotes from a peer.

use std::fmt;
use std::io;
use std::time::Duration;

use super::options::Protocol;
use super::reply::RpcError;
use crate::protocol::{LogReader, LogSeverity};
use crate::recording::Exit;
use crate::text;
use crate::transport::HttpError;

/// Why connecting failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The recording could not be created.
    #[error("cannot create the recording: {0}")]
    Record(io::Error),
    /// The server could not be started, or HTTP could not be set up.
    #[error("{}", text::escape(&.0.to_string()))]
    Spawn(io::Error),
    /// The server went away before a revision was agreed.
    #[error("no session: {0}")]
    Lost(Loss),
    /// An HTTP request of the handshake failed.
    #[error("no session: {0}")]
    Http(HttpError),
    /// The connect timeout passed.
    #[error("no session after {}: the server {}{clues}", text::duration(*after), describe_silence(*was_listening))]
    #[non_exhaustive]
    TimedOut {
        /// The timeout.
        after: Duration,
        /// Whether the server had read the first request from its stdin, or begun an HTTP response.
        was_listening: bool,
        /// What the server wrote meanwhile.
        clues: Clues,
    },
    /// The server answered the handshake with an error.
    #[error("the server refused {method} with {error}")]
    #[non_exhaustive]
    Refused {
        /// `initialize` or `server/discover`.
        method: &'static str,
        /// The server's answer.
        error: RpcError,
    },
    /// The server offered no revision that the chosen protocol allows.
    #[error(
        "the server answered {method} with {}, which protocol {wanted} does not allow",
        if offered.is_empty() { "no revision".into() } else { text::escape(&offered.join(", ")).into_owned() }
    )]
    #[non_exhaustive]
    NoCommonRevision {
        /// `initialize` or `server/discover`.
        method: &'static str,
        /// What we would have accepted.
        wanted: Protocol,
        /// What the server named.
        offered: Vec<String>,
    },
    /// A session of `mcptick start` has no server, or cannot be reached. The text is escaped.
    #[doc(hidden)]
    #[error("{0}")]
    Session(String),
    /// The caller [gave up](super::Client::connect_until).
    #[error("connecting was interrupted")]
    Interrupted,
}

/// What a server that did not answer did, in words that follow "the server".
fn describe_silence(was_listening: bool) -> &'static str {
    if was_listening {
        "received the handshake request and did not answer it"
    } else {
        "gave no sign that it had read the handshake request"
    }
}

/// Why a call has no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The server answered with an error.
    #[error("the server answered with {0}")]
    Rpc(#[from] RpcError),
    /// The caller cancelled the call.
    #[error("the call was cancelled")]
    Cancelled,
    /// The server cancelled the call's task, or a `subscriptions/listen`.
    #[error("the server cancelled the call")]
    CancelledByServer,
    /// The deadline passed, and the call was cancelled.
    #[error("the deadline passed after {}, and the call was cancelled", text::duration(*after))]
    #[non_exhaustive]
    TimedOut {
        /// The time that the call had, not counting waits for the user.
        after: Duration,
    },
    /// The server went away before it answered.
    #[error("no answer: {0}")]
    Lost(Loss),
    /// The HTTP request failed without a JSON-RPC response.
    #[error("no answer: {0}")]
    Http(HttpError),
    /// The client refused an input request. An input round cannot carry an error, so the call ended.
    #[error("the server needs an answer to {}, and none was given", text::escape(&text::shorten(method, 80)))]
    #[non_exhaustive]
    Declined {
        /// The method of the input request, such as `sampling/createMessage`.
        method: String,
    },
    /// The specification requires clients to reject the tool's definition. Nothing was sent.
    #[error(
        "the tool \"{}\" must not be called over HTTP: {}",
        text::escape(tool),
        text::escape(problem)
    )]
    #[non_exhaustive]
    NotCallable {
        /// The tool's name.
        tool: String,
        /// What is wrong with the definition.
        problem: String,
    },
    /// The server's answer is not a final result, and does not let the call continue either.
    #[error("the server answered with {problem}")]
    #[non_exhaustive]
    Invalid {
        /// A description of the answer.
        problem: String,
    },
}

impl CallError {
    /// Whether HTTP failed, with or without a JSON-RPC error in the body.
    pub(super) fn is_http_failure(&self) -> bool {
        match self {
            Self::Http(_) => true,
            Self::Rpc(error) => error.http_status.is_some(),
            _ => false,
        }
    }
}

/// How a connection ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// How the server's process ended, if it has.
    pub exit: Option<Exit>,
    /// What the server wrote before the end.
    pub clues: Clues,
    /// Why the single stream of HTTP+SSE ended, or the link to a session of `mcptick start`.
    pub cause: Option<Box<HttpError>>,
    /// Whether the server closed its stdout and kept running, so that we stopped it.
    pub(super) has_closed_stdout: bool,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.cause, self.exit) {
            _ if self.has_closed_stdout => {
                f.write_str("the server closed its stdout, so it was stopped")
            }
            (Some(cause), _) => cause.fmt(f),
            (None, Some(exit)) => write!(f, "the server {exit}"),
            (None, None) => f.write_str("the connection is closed"),
        }?;
        self.clues.fmt(f)
    }
}

/// What a server wrote besides its answers, which often explains a missing answer.
///
/// It displays as nothing, or as lines to append to a message. The fields are not escaped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Clues {
    /// The last lines of the server's stderr.
    pub stderr: Vec<String>,
    /// How often the server sent a stray: text that is not a message, or a response to no request.
    pub strays: u64,
    /// The start of the last stray.
    pub last_stray: Option<String>,
    /// The length in bytes of a line that the server began and has not ended.
    pub(super) unfinished_line: Option<u64>,
    /// Boxed, so that the errors that hold the clues stay small.
    log: Box<StderrErrors>,
}

/// Finds the errors among the lines of a server's stderr.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct StderrErrors {
    reader: LogReader,
    last_error: Option<String>,
}

impl Clues {
    const MAX_STDERR_LINES: usize = 12;

    pub(super) fn add_stderr(&mut self, line: &[u8]) {
        if self.stderr.len() == Self::MAX_STDERR_LINES {
            self.stderr.remove(0);
        }
        self.stderr.push(excerpt(line));
        if !self.log.reader.can_skip(line)
            && let Some(line) = self.log.reader.read(&text::lossy(line))
            && line.severity == LogSeverity::Error
        {
            self.log.last_error = Some(line.text);
        }
    }

    /// The last error that the server stated on stderr, which is often not the last line.
    pub(crate) fn error_line(&self) -> Option<&str> {
        self.log.last_error.as_deref()
    }

    pub(super) fn add_stray(&mut self, payload: &[u8]) {
        self.strays += 1;
        self.last_stray = Some(excerpt(payload));
    }
}

/// The start of `bytes`, as text that is short enough for an error message.
fn excerpt(bytes: &[u8]) -> String {
    text::shorten(&text::decode(&bytes[..bytes.len().min(1000)]), 240).into_owned()
}

impl fmt::Display for Clues {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(stray) = &self.last_stray {
            write!(
                f,
                "\nThe server sent this, which is not an MCP message or answers no request:\n  {}",
                text::escape(stray)
            )?;
        }
        if let Some(size) = self.unfinished_line.map(text::size) {
            write!(
                f,
                "\nThe server wrote {size} and no newline. Each message must end with a newline."
            )?;
        }
        if !self.stderr.is_empty() {
            f.write_str("\nIts last stderr:")?;
        }
        for line in &self.stderr {
            write!(f, "\n  {}", text::escape_block(line))?;
        }
        if let Some(error) = self.error_line()
            && self.stderr.last().is_some_and(|last| last.trim() != error)
        {
            write!(f, "\nThe last error on its stderr: {}", text::escape(error))?;
        }
        Ok(())
    }
}

/// Why a value cannot be the params or arguments of a request.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidParams {
    /// The value does not serialize to a JSON object.
    #[error("expected a JSON object, such as {{\"name\":\"value\"}}")]
    NotAnObject,
    /// Serializing the value failed.
    #[error(transparent)]
    Serialize(serde_json::Error),
}
