//! The process of a lasting session, which holds one server for the commands that come and go.
//!
//! Read [`SessionProcess`] first. `router` passes messages between the server and the commands.
//! `transport/lasting` is the commands' end.

mod acceptor;
mod crash;
mod outbox;
mod own_part;
mod process;
mod router;

pub(crate) use crash::crash_finding;
pub(crate) use own_part::OwnPart;
pub(crate) use process::{SessionPlan, SessionProcess};
