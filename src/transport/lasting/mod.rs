//! The way from a command to a lasting session, whose own process holds the server.
//!
//! A command joins the session through a socket, and gets a [`TransportLink`](super::TransportLink)
//! like any other. So the command's client keeps its own deadlines, input rounds and answers. The
//! session's process has made the handshake, and writes the recording.
//!
//! Read [`LastingSession`] and [`CommandFrame`] first. `runner/lasting` is the other end.

mod directory;
mod frames;
mod link;
mod session;

pub(crate) use self::directory::{
    ClaimedName, RequestIds, RunningSession, SessionDirectory, SessionError,
};
pub(crate) use self::frames::{
    CommandFrame, CommandKind, FrameReader, SessionFrame, Welcome, encode,
};
pub(crate) use self::link::MarkerSender;

pub(crate) use self::session::{LastingSession, SessionSettings};
