//! Recording one HTTP exchange.

use hyper::StatusCode;
use tokio_util::sync::CancellationToken;

use crate::proxy::recorder::RedactingRecorder;
use crate::recording::{EventBody, EventSource, HttpHead, Marker};
use crate::transport::head_of;
use crate::transport::listener::{self, HttpReply};

/// Records the events of one HTTP exchange. If it is dropped while the exchange is open, the client
/// has disconnected, and it records that.
pub(super) struct ExchangeRecorder {
    pub(super) recorder: RedactingRecorder,
    pub(super) exchange_number: u64,
    /// If this is cancelled, a fault has ended the exchange, and not the client.
    pub(super) close_stream: Option<CancellationToken>,
    is_open: bool,
}

impl ExchangeRecorder {
    pub(super) fn open(recorder: &RedactingRecorder, request: HttpHead) -> Self {
        let exchange = Self {
            recorder: recorder.clone(),
            exchange_number: recorder.next_exchange_number(),
            close_stream: None,
            is_open: true,
        };
        exchange.record(EventSource::Client, Marker::Http(request.into()));
        exchange
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_open
    }

    pub(super) fn record<'a>(&self, from: EventSource, body: impl Into<EventBody<'a>>) {
        self.recorder
            .record_in_exchange(Some(self.exchange_number), from, body.into());
    }

    /// Records how the exchange ended, unless it has ended already.
    pub(super) fn end(&mut self, from: EventSource, marker: Marker) {
        if self.is_open {
            self.is_open = false;
            self.record(from, marker);
        }
    }

    /// Ends the exchange with an injected status, and returns the reply for the client.
    pub(super) fn refuse(&mut self, status: StatusCode) -> HttpReply {
        let reply = listener::whole_reply(status, "text/plain", "");
        self.record_own_head(EventSource::Recorder, &reply);
        self.end(EventSource::Recorder, Marker::Close);
        reply
    }

    /// Ends the exchange with an error of the proxy's own, and returns the reply for the client.
    pub(super) fn fail(&mut self, status: StatusCode, message: String) -> HttpReply {
        let reply = listener::whole_reply(
            status,
            "text/plain; charset=utf-8",
            format!("mcptick proxy: {message}\n"),
        );
        self.record_own_head(EventSource::Server, &reply);
        self.end(EventSource::Recorder, Marker::Error { message });
        reply
    }

    fn record_own_head(&self, from: EventSource, reply: &HttpReply) {
        let head = HttpHead {
            status: Some(reply.status().as_u16()),
            ..head_of(reply.headers())
        };
        self.record(from, Marker::Http(head.into()));
    }
}

impl Drop for ExchangeRecorder {
    fn drop(&mut self) {
        let closed_by = match &self.close_stream {
            Some(close_stream) if close_stream.is_cancelled() => EventSource::Recorder,
            _ => EventSource::Client,
        };
        self.end(closed_by, Marker::Close);
    }
}
