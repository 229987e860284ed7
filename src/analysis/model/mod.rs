//! The one interpretation of a recording: its messages, calls, HTTP exchanges and connections.
//!
//! Read [`Session`] and [`SessionView`] first. A session is built by folding in one event after
//! another. It only grows, and each fact remembers the event that brought it, so a view can show
//! the session at any cursor without a second fold. A session holds no payloads, only their places
//! in the file; [`PayloadReader`] fetches them.
//!
//! | Thing | Id | Record |
//! |---|---|---|
//! | A line of the recording | [`EventId`] | [`IndexedEvent`] |
//! | A JSON-RPC message; a batch has several | [`MessageId`] | [`MessageRecord`] |
//! | A request, or a call by its first request | [`CallId`] | [`CallRecord`], [`CallStatus`] |
//! | An HTTP request with its response | [`HttpExchangeId`] | [`HttpExchange`] |
//! | One client talking to one server process | [`ConnectionId`] | [`ConnectionView`] |
//!
//! Samples of the server's processes add up to a [`ProcessTree`], and give a call its [`BlockedOn`].
//!
//! The fold also lists the [`TimelineRow`]s of the timeline, because findings are attached to rows.
//!
//! # Extending the model
//!
//! - **Several recordings on one clock.** Ids and times belong to one session, and times count from
//!   its start. [`launch`](super::launch) shifts the times of several sessions by the differences
//!   between their [`Session::started`].
//! - **A subset of the calls.** [`SessionView::with_dependencies`] adds all that some events need in
//!   order to be checked or replayed alone. A new kind of dependency goes there.
//! - **Events from outside the wire**, such as a child process or an injected fault, are ordinary
//!   events with a new marker. The fold handles the marker in `on_marker`, and keeps any state in a
//!   [`History`], so that the state is right at every cursor.

mod awaiting_input;
mod blocked;
mod call;
mod call_state;
mod connection;
mod event;
mod faults;
mod first_turn;
mod fold;
mod fold_state;
mod folded_event;
mod history;
mod http_exchange;
mod identity;
mod ids;
mod message;
mod message_reader;
mod names;
mod open_calls;
mod pairing;
mod payloads;
mod process;
mod process_tree;
mod rows;
mod samples;
mod session;
mod sorted_history;
mod statistics;
mod stderr;
mod stderr_log;
mod stop;
mod subset;
#[cfg(test)]
pub(crate) mod tests;
mod view;

pub(crate) use blocked::{BlockedKind, BlockedOn, STACKS_HINT};
pub(crate) use call::{CallRecord, CallStatus, InvalidAcknowledgement, Outcome};
pub(crate) use call_state::Party;
pub(crate) use connection::{ConnectionKind, ConnectionView};
pub(crate) use event::{EventKind, IndexedEvent};
pub(crate) use first_turn::{
    FirstTurn, FirstTurnEnd, PhaseOwner, PhaseSpan, PhaseTotal, TurnPhase,
};
pub(crate) use folded_event::{ClientEvidence, CurrentHttpExchange, FoldedEvent, PairedMessage};
pub(crate) use history::History;
pub(crate) use http_exchange::{HttpExchange, HttpHeads, HttpMethod};
pub(crate) use identity::PeerIdentity;
pub(crate) use ids::{CallId, ConnectionId, EventId, HttpExchangeId, MessageId};
pub(crate) use message::{MessageKind, MessageRecord};
pub(crate) use message_reader::{MessageReader, ParsedMessage};
pub(crate) use names::{NameId, SharedName};
pub(crate) use pairing::IdScope;
pub(crate) use payloads::{PayloadReader, StoredMessage};
pub(crate) use process::ServerProcess;
pub(crate) use process_tree::{ProcessNode, ProcessTree};
pub(crate) use rows::{GAP, RowKind, TimelineRow};
pub(crate) use session::Session;
pub(crate) use sorted_history::SortedHistory;
pub(crate) use statistics::{MessageSizes, StatisticsCache, ToolStatistics};
pub(crate) use stderr::{CallStderr, SOON_AFTER_REQUEST, StderrBlock};
pub(crate) use stop::{CallStop, StopCause, StopReason};
pub(crate) use view::{Cursor, SessionView, WaitingOn};
