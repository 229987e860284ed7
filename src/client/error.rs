//! What can go wrong. Every message escapes the text that it quotes from a peer.

use std::fmt;
use std::io;
use std::time::Duration;

use super::{Exit, Protocol, RpcError};
use crate::text;

/// Why no session came about.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The recording could not be created.
    #[error("cannot create the recording: {0}")]
    Record(io::Error),
    /// The server could not be started.
    #[error("{}", text::escape(&.0.to_string()))]
    Spawn(io::Error),
    /// The server went away before a revision was agreed.
    #[error("no session: {0}")]
    Lost(Loss),
    /// The connect budget ran out.
    #[error(
        "no session after {}: the server {}",
        text::duration(*after),
        if *was_listening { "read our greeting and did not answer it" } else { "never read its stdin" }
    )]
    #[non_exhaustive]
    TimedOut {
        /// The budget.
        after: Duration,
        /// Whether the server had read what we sent.
        was_listening: bool,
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
        "the server answered {method} with {}, which protocol {wanted} does not accept there",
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
    /// The caller gave up.
    #[error("connecting was interrupted")]
    Interrupted,
}

/// Why a call has no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The server answered with an error.
    #[error("the server answered with {0}")]
    Rpc(#[from] RpcError),
    /// The caller cancelled it.
    #[error("the call was cancelled")]
    Cancelled,
    /// Its deadline passed after this long, and it was cancelled.
    #[error("the deadline passed after {}, and the call was cancelled", text::duration(*.0))]
    TimedOut(Duration),
    /// The server went away first.
    #[error("no answer: {0}")]
    Lost(Loss),
}

/// How a connection ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// How the server's process ended, if it has.
    pub exit: Option<Exit>,
    /// The last lines of its stderr, unescaped.
    pub stderr: Vec<String>,
    /// The last line of its stdout, unescaped, if that was no message.
    pub noise: Option<String>,
    /// It closed its stdout while it went on running, so we stopped it.
    pub(super) went_mute: bool,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.exit {
            _ if self.went_mute => {
                f.write_str("the server closed its stdout, so it was stopped")?
            }
            Some(exit) => write!(f, "the server {exit}")?,
            None => f.write_str("the connection is closed")?,
        }
        if let Some(noise) = &self.noise {
            write!(f, "\nIts last stdout, which is no MCP message:\n  {}", text::escape(noise))?;
        }
        if !self.stderr.is_empty() {
            f.write_str("\nIts last stderr:")?;
        }
        self.stderr.iter().try_for_each(|line| write!(f, "\n  {}", text::escape_block(line)))
    }
}

/// Why a value cannot be the params or arguments of a request.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidParams {
    /// It serializes to something else.
    #[error("expected a JSON object, such as {{\"name\":\"value\"}}")]
    NotAnObject,
    /// It does not serialize.
    #[error(transparent)]
    Serialize(serde_json::Error),
}
