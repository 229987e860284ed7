//! The events of a fault that the proxy injects.
//!
//! The recorded payloads are still what each peer really sent. These events say what the proxy did
//! with those payloads.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::protocol::JsonRpcId;
use crate::text;

/// One step of a fault. Over HTTP, the event has the exchange number of the request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FaultEvent {
    /// The id of the client's request.
    pub(crate) id: JsonRpcId,
    pub(crate) step: FaultStep,
    #[serde(flatten)]
    pub(crate) action: FaultAction,
}

/// How far a fault has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FaultStep {
    /// A rule has chosen the request. Nothing has changed for the peers yet.
    Matched,
    /// The action happens now.
    Applied,
    /// The delayed answer goes on to the client.
    Released,
    /// The client closed an HTTP exchange that only the proxy had kept open.
    ClientLeft,
    /// A step that a later version added.
    #[serde(other)]
    Unknown,
}

/// What the proxy does to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub(crate) enum FaultAction {
    /// Holds the answer back.
    Delay { ms: u64 },
    /// Never passes the answer on.
    Drop,
    /// Sends a JSON-RPC error in place of the answer.
    Error { code: i64 },
    /// Ends the process or the stream after this time, or at the answer if that comes first.
    Cut { ms: u64 },
    /// Answers with an HTTP status. The server does not get the request.
    Status { status: u16 },
    /// Cancels the request at the server after this time.
    Cancel { ms: u64 },
    /// An action that a later version added.
    #[serde(other)]
    Unknown,
}

impl FaultAction {
    /// Whether the client does not get the answer that the server gave.
    pub(crate) fn replaces_answer(self) -> bool {
        matches!(self, Self::Drop | Self::Error { .. } | Self::Cut { .. })
    }
}

/// The action in the words of a rule, as in `delay 2.0s`.
impl fmt::Display for FaultAction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let time = |ms: &u64| text::duration(Duration::from_millis(*ms));
        match self {
            Self::Delay { ms } => write!(f, "delay {}", time(ms)),
            Self::Drop => f.write_str("drop"),
            Self::Error { code } => write!(f, "error {code}"),
            Self::Cut { .. } => f.write_str("cut"),
            Self::Status { status } => write!(f, "status {status}"),
            Self::Cancel { ms } => write!(f, "cancel {}", time(ms)),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}
