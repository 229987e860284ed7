//! Moving messages to and from a server.
//!
//! A transport records what it sends as it is asked to, and reports all else as [`Incoming`]. The
//! client records those as it acts on them, so the recording and the client agree on every race.

mod authorize;
pub(crate) mod listener;
mod stdio;

pub(crate) use authorize::{Authorize, Challenge};
pub use stdio::Command;

use std::io;

use tokio::sync::mpsc;

use crate::recording::{Body, Recorder, Source};

/// How many reports may wait before the transport stops reading from the server.
const BACKLOG: usize = 64;

/// Something that a transport observed. The channel closes when the server is gone.
#[derive(Debug)]
pub(crate) enum Incoming {
    Event(Source, Body<'static>),
    /// The server has taken our first message, so it is no longer starting up.
    Listening,
}

/// The sending half of a connection. Dropping it shuts the connection down gracefully.
pub(crate) trait Link: Send {
    /// Queues one message. It never waits, whatever the server does.
    fn send(&mut self, message: String);
}

/// Both halves of a new connection.
pub(crate) type Opened = (Box<dyn Link>, mpsc::Receiver<Incoming>);

/// A server that can be connected to, any number of times.
pub(crate) trait Dial: Send + Sync {
    fn dial(&self, recorder: &Recorder) -> io::Result<Opened>;
}
