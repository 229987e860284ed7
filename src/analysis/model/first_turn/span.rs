//! The parts into which the first turn is divided: what was going on, and who had to act.

use std::time::Duration;

use crate::analysis::model::CallId;
use crate::protocol::{self, DISCOVER, INITIALIZE, LISTEN, ListKind};

/// A stretch of the first turn with one phase and one owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PhaseSpan {
    pub(crate) phase: TurnPhase,
    pub(crate) owner: PhaseOwner,
    pub(crate) start: Duration,
    pub(crate) end: Duration,
    /// The call that was being waited for.
    pub(crate) call: Option<CallId>,
}

impl PhaseSpan {
    pub(crate) fn took(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }
}

/// A step on the way to the first result. Phases sort in their usual order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TurnPhase {
    /// Lasts until the server's first message. It includes the work on the first request, because
    /// the wire does not show where the start ends and that work begins.
    ProcessStart,
    /// `server/discover`
    Probe,
    /// `initialize`, and on HTTP+SSE also the wait for the endpoint.
    Handshake,
    Lists,
    /// Pings, log levels and whatever else comes before a call.
    Other,
    /// The wait for a listen's acknowledgement, or a client's wait on a listen that it then cancels.
    ListenWait,
    /// No request was in flight.
    Idle,
    FirstCall,
}

impl TurnPhase {
    /// The phase that a request belongs to.
    pub(crate) fn of(method: &str) -> Self {
        match method {
            DISCOVER => Self::Probe,
            INITIALIZE => Self::Handshake,
            LISTEN => Self::ListenWait,
            _ if protocol::is_call(method) => Self::FirstCall,
            _ if ListKind::of_method(method).is_some() => Self::Lists,
            _ => Self::Other,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ProcessStart => "process start",
            Self::Probe => "probe",
            Self::Handshake => "handshake",
            Self::Lists => "lists",
            Self::Other => "other requests",
            Self::ListenWait => "listen wait",
            Self::Idle => "idle",
            Self::FirstCall => "first call",
        }
    }

    /// The character for the phase in a bar. The TUI and all reports use the same ones.
    pub(crate) fn glyph(self, owner: PhaseOwner) -> &'static str {
        match (self, owner) {
            (_, PhaseOwner::User) => "?",
            (Self::ListenWait, PhaseOwner::Client) => "~",
            (_, PhaseOwner::OtherServer) => "…",
            (Self::Idle, _) => "·",
            (_, PhaseOwner::Client) => "-",
            (Self::ProcessStart, _) => "░",
            (Self::Probe, _) => "▒",
            (Self::Handshake, _) => "▓",
            (Self::Lists, _) => "≡",
            (Self::Other, _) => "+",
            (Self::ListenWait, _) => "≈",
            (Self::FirstCall, _) => "█",
        }
    }

    /// The name to show. The server's part of a listen wait is only the acknowledgement.
    pub(crate) fn label(self, owner: PhaseOwner) -> &'static str {
        match (self, owner) {
            (Self::ListenWait, PhaseOwner::Server) => "listen ack",
            _ => self.name(),
        }
    }
}

/// The party that had to act next, and to which the time is therefore counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PhaseOwner {
    Server,
    Client,
    User,
    /// Another server of the same launch, for which the host was waiting.
    OtherServer,
}

impl PhaseOwner {
    pub(crate) const ALL: [Self; 4] = [Self::Server, Self::Client, Self::User, Self::OtherServer];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Client => "client",
            Self::User => "user",
            Self::OtherServer => "other-server",
        }
    }
}
