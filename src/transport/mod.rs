//! Carries messages to and from a server, over stdio or HTTP. It does not interpret them.
//!
//! A [`Connector`] opens a connection. The client sends through a [`TransportLink`], and gets a
//! [`TransportReport`] for all that the transport observes. The client records each report when it
//! acts on the report, so the recording shows events in the order in which the client saw them.

mod authorize;
mod command;
mod http;
pub(crate) mod lasting;
pub(crate) mod listener;
pub(crate) mod sampling;
mod stdio;

use std::io;

use futures_util::future::{self, BoxFuture};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub(crate) use self::authorize::{AuthChallenge, Authorize};
pub use self::command::Command;
pub(crate) use self::http::{
    Decompressor, HttpConnector, RequestSecrets, client_builder, head_of, is_event_stream,
    is_loopback,
};
pub use self::http::{Endpoint, HttpError, HttpTransport, InvalidEndpoint};
use self::lasting::LastingSession;
use self::sampling::SampledServer;
pub(crate) use self::stdio::MAX_STDERR_LINE;
use crate::protocol::Revision;
use crate::recording::{EventBody, EventSource, Payload, Recorder, TransportKind};

/// How many reports may wait before the transport stops reading from the server.
const MAX_QUEUED_REPORTS: usize = 64;

/// Something that a transport observed. The channel closes when the server is gone.
#[derive(Clone, Debug)]
pub(crate) enum TransportReport {
    /// A payload from the server, which should hold one message or a batch.
    Received {
        payload: Payload<'static>,
        /// The number of the HTTP exchange that carried the payload.
        exchange_number: Option<u64>,
        /// The number of the request in whose HTTP response the payload came.
        request_number: Option<u64>,
    },
    /// Any other event for the recording, such as a line of stderr or an HTTP head.
    Event {
        from: EventSource,
        exchange_number: Option<u64>,
        body: EventBody<'static>,
    },
    /// The server has read the client's first message, so it is no longer starting up.
    Listening,
    /// The request with this number has been sent over HTTP. After a redirect or a login, it is
    /// reported again.
    Sent(u64),
    /// The request with this number can no longer be answered.
    Failed(u64, HttpError),
    /// No request can be answered any more.
    Broken(HttpError),
}

impl TransportReport {
    /// An event that belongs to no HTTP exchange.
    pub(crate) fn event(from: EventSource, body: impl Into<EventBody<'static>>) -> Self {
        Self::Event {
            from,
            exchange_number: None,
            body: body.into(),
        }
    }
}

/// A message to send, with the facts that HTTP needs for its headers.
#[derive(Clone, Debug, Default)]
pub(crate) struct OutgoingMessage {
    pub(crate) body: String,
    /// The client's number for a request. The number is also the JSON-RPC id, unless a
    /// `ScriptedClient` chose the id. `None` for a notification or a response.
    pub(crate) number: Option<u64>,
    /// `None` for `initialize`, which starts a new session.
    pub(crate) revision: Option<Revision>,
    /// The parts of the body that the modern era repeats as headers, not yet encoded.
    pub(crate) mirrored: Vec<(String, String)>,
    /// Cancelled when the client gives up the request. The transport then makes no further HTTP
    /// request for it, but still reads a response stream that is open.
    pub(crate) abandoned: CancellationToken,
}

/// The sending half of a connection. Dropping it shuts the connection down gracefully.
pub(crate) trait TransportLink: Send {
    /// Queues one message. This never blocks, even if the server does not read.
    fn send(&mut self, message: OutgoingMessage);

    /// Sends the last message of a legacy handshake. Requests may follow once the future is ready.
    fn open_session(&mut self, initialized: OutgoingMessage) -> BoxFuture<'static, ()> {
        self.send(initialized);
        Box::pin(future::ready(()))
    }

    /// Closes the HTTP response stream of a request. Does nothing over stdio.
    fn close_stream(&mut self, _number: u64) {}

    /// Closes the server's stdin, and lets the server decide when to exit. Does nothing over HTTP.
    fn close_input(&mut self) {}

    /// Sends a signal to the server's process. Does nothing over HTTP.
    fn signal(&mut self, _signal: i32) {}

    /// The server's processes, if they may be on this machine.
    fn sampled_server(&self) -> Option<SampledServer> {
        None
    }

    /// How many bytes are queued because the server has not read them yet.
    fn backlog(&self) -> usize {
        0
    }
}

/// Both halves of a new connection.
pub(crate) type OpenedLink = (Box<dyn TransportLink>, mpsc::Receiver<TransportReport>);

/// A server that can be connected to, any number of times.
pub(crate) trait Connector: Send + Sync {
    /// Opens a new connection. For stdio, this starts a new process.
    fn connect(&self, recorder: &Recorder) -> io::Result<OpenedLink>;

    fn kind(&self) -> TransportKind {
        TransportKind::Stdio
    }

    /// The server's address and login, if it is reached over HTTP.
    fn as_http(&self) -> Option<&HttpConnector> {
        None
    }

    /// The session to join, if another process holds the connection to the server.
    fn as_lasting(&self) -> Option<&LastingSession> {
        None
    }

    /// The transport to try if the server turns out not to speak this one.
    fn fallback(&self) -> Option<Box<dyn Connector>> {
        None
    }
}
