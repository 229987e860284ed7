//! The interface between the front and the server behind it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::protocol::{JsonRpcError, JsonRpcId, Message, Revision};
use crate::recording::Exit;

/// A server without its transports. All clients share one backend.
pub(crate) trait Backend: Send + Sync {
    fn options(&self) -> FrontOptions;

    /// Creates the handler for a new client.
    fn connect(self: Arc<Self>, link: ClientLink) -> Arc<dyn ClientHandler>;

    /// Whether the server accepts this protocol version although it is not a known [`Revision`].
    fn accepts_other_version(&self, _version: &str) -> bool {
        false
    }
}

/// The part of a backend that serves one client.
pub(crate) trait ClientHandler: Send + Sync {
    /// Acts on a message without waiting. What the server sends for a request goes to `outbox`.
    ///
    /// For a request, returns the token that the front cancels if a modern client closes the
    /// request's HTTP stream before the response.
    fn receive(self: Arc<Self>, message: Message, outbox: Outbox) -> Option<CancellationToken>;

    /// The `inputSchema` of a tool, which says what `Mcp-Param-*` headers a call must have.
    fn input_schema(&self, tool: &str) -> Option<Value>;

    /// The revision that `initialize` agreed on, if the backend keeps track of it.
    fn agreed_revision(&self) -> Option<Revision> {
        None
    }

    /// The time before which the front must not read stdin again, if there is one.
    fn input_paused_until(&self) -> Option<Instant> {
        None
    }

    /// Called when stdin has closed. The server exits with code 0 once the future completes.
    fn close_input(self: Arc<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

/// The choices that the specification leaves to a server, and the server's limits.
#[derive(Clone, Copy)]
pub(crate) struct FrontOptions {
    /// Whether the server knows the modern era. If not, modern requests reach the backend
    /// unchecked, and their errors get the HTTP status that makes a client try `initialize`.
    pub(crate) supports_modern_era: bool,
    /// Whether to refuse even the mistakes of a client that a server could work around: a wrong
    /// path or `Accept` header, a legacy request without its session id or version header, or an
    /// unknown log level in `_meta`.
    pub(crate) is_strict: bool,
    /// Whether a modern request must have `clientCapabilities` in its `_meta`, as the specification
    /// says. The mock turns this off if the recorded client left them out.
    pub(crate) requires_client_capabilities: bool,
    /// Whether sessionless requests with the same `clientInfo` and `Authorization` share one
    /// handler. If not, each such request gets a handler of its own.
    pub(crate) remembers_sessionless_clients: bool,
    /// Whether the events of a legacy session have ids, so that `Last-Event-ID` can resume a stream.
    pub(crate) has_resumable_streams: bool,
    /// How long an event stream may be silent before it gets a comment line.
    pub(crate) keep_alive: Option<Duration>,
    /// How many events a stream holds. A client that falls further behind loses the oldest.
    pub(crate) max_stream_events: usize,
    /// The size of the largest POST body.
    pub(crate) max_body_bytes: usize,
    /// How many HTTP clients are remembered. Many never end their session, so the one that was
    /// idle for longest makes room for a new one.
    pub(crate) max_clients: usize,
}

/// How a client is connected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ClientTransport {
    Stdio,
    /// Streamable HTTP with an `Mcp-Session-Id`, as in the legacy era.
    HttpSession,
    /// Streamable HTTP without a session, as in the modern era.
    HttpSessionless,
    /// The HTTP+SSE transport of 2024-11-05.
    HttpSse,
}

/// What a handler gets from the front in order to reach its client.
pub(crate) struct ClientLink {
    pub(crate) transport: ClientTransport,
    /// Takes the messages that belong to no request.
    pub(crate) outbox: Outbox,
    /// Takes lines for stderr, as [`ServerOutput::Stderr`].
    pub(crate) stderr: Outbox,
    /// Cancelled when the front drops the client. The handler can cancel it to end the session.
    pub(crate) closed: CancellationToken,
}

/// Something that a backend asks its transport to do. A transport ignores what it has no use for.
#[derive(Clone)]
pub(crate) enum ServerOutput {
    /// A notification, a request of the server, or a line that is not a message at all.
    Line(Bytes),
    /// The response to a request.
    Response {
        body: Bytes,
        error_code: Option<i64>,
        /// Replaces the HTTP status that the front would choose.
        http_status: Option<u16>,
    },
    Stderr(Bytes),
    /// Ends the process on stdio. Over HTTP other clients share the process, so only this client's
    /// streams and session end.
    Exit(Exit),
    /// Sends the head of the request's event stream now, and not with the first message.
    OpenStream,
    /// Answers the request's POST with an error that is not a JSON-RPC response.
    HttpError(HttpErrorResponse),
    /// Ends the request's stream without a response.
    EndStream,
    /// Closes the HTTP connection, and tells the client to resume the stream on a new one.
    Disconnect,
}

impl ServerOutput {
    /// A JSON-RPC error response.
    pub(crate) fn error_response(id: Option<&JsonRpcId>, error: &JsonRpcError) -> Self {
        Self::Response {
            body: error.response(id).into(),
            error_code: Some(error.code),
            http_status: None,
        }
    }
}

/// An HTTP error whose status, headers and body the backend chooses.
#[derive(Clone)]
pub(crate) struct HttpErrorResponse {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Bytes,
}

/// A destination for a backend's output. Sending never waits, whatever the client does.
pub(crate) trait OutputSink: Send + Sync {
    fn send(&self, output: ServerOutput);
}

/// A shared [`OutputSink`]. A request's HTTP stream ends when the last clone of its outbox is dropped.
pub(crate) type Outbox = Arc<dyn OutputSink>;

impl OutputSink for mpsc::UnboundedSender<ServerOutput> {
    fn send(&self, output: ServerOutput) {
        // The receiver is gone only when nobody can read the output any more.
        _ = Self::send(self, output);
    }
}
