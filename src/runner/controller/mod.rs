//! Drives a client on its user's commands, and restarts the server when its files change.
//!
//! Read [`ClientCommand`] and [`ClientEvent`] first. The controller knows nothing of a screen. What
//! the server sends is in the recording, so the events tell only what a recording cannot show.

mod burst;
mod connection;
mod history;
mod messages;
mod resend;
mod restart;
mod task;

pub(crate) use burst::{BurstCall, BurstOptions};
pub(crate) use messages::{ClientCommand, ClientEvent, ConnectionState, PendingQuestion};
pub(crate) use resend::is_marked_destructive;
pub(crate) use restart::RestartReport;
pub(crate) use task::{ClientConfig, ClientHandle, ScheduledCall};
