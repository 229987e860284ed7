//! What a session remembers of each event.

use std::time::Duration;

use super::{CallId, HttpExchangeId};
use crate::recording::{EventSource, LineLocation};

/// The summary of one event. A session may hold millions, so this type must stay small.
#[derive(Clone, Debug)]
pub(crate) struct IndexedEvent {
    pub(super) micros: u64,
    pub(crate) location: LineLocation,
    /// The length of the payload, in bytes.
    pub(crate) size: u32,
    pub(crate) from: EventSource,
    /// For a batch, the kind of its first message.
    pub(crate) kind: EventKind,
    /// The request that the event belongs to. For a batch this is only that of the first message,
    /// so ask the session for the event's messages where a batch matters.
    pub(crate) call: Option<CallId>,
    /// The HTTP exchange that the event is part of.
    pub(crate) http_exchange: Option<HttpExchangeId>,
    /// Whether the payload holds JSON-RPC. The body of an HTTP error can answer a request without it.
    pub(crate) has_messages: bool,
}

/// What an event turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EventKind {
    Request,
    Response,
    Notification,
    /// A payload that is not a message.
    Noise,
    Stderr,
    /// Something that happened to the process or the connection.
    Lifecycle,
    /// Timers, heartbeats and HTTP framing, which only the raw view lists.
    Bookkeeping,
    /// A line that could not be read.
    Damaged,
}

impl IndexedEvent {
    /// The time since the start of the session.
    pub(crate) fn time(&self) -> Duration {
        Duration::from_micros(self.micros)
    }
}
