//! A client that sends only what its caller tells it to: any message, at any moment, over any
//! transport. `replay` and `doctor` use it, and are called *scripts* here.
//!
//! This client negotiates, retries or cancels only when the script asks for that. The server's own
//! requests are answered as the [`Options`] say, unless the script takes them. Recording and
//! shutdown work as in a normal client.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::connection::{CancelCause, ClientConnection, RequestHandle};
use super::error::{CallError, ConnectError, Loss};
use super::input::{self, InputResponse};
use super::log::ClientLog;
use super::negotiate;
use super::notifications::Notifications;
use super::options::Options;
use super::question::Answerer;
use super::received::ServerRequest;
use super::reply::Reply;
use super::request::Request;
use super::stopwatch::Stopwatch;
use crate::protocol::{
    Era, INITIALIZE, INITIALIZED, Json, JsonMembers, JsonRpcId, Message, Revision, meta,
};
use crate::recording::{Marker, TransportKind};
use crate::transport::{Connector, OutgoingMessage};

/// A client that sends only what it is told to. Clones share the connection.
#[derive(Clone)]
pub(crate) struct ScriptedClient {
    connection: Arc<ClientConnection>,
}

/// A request that a script has sent. Dropping it ignores the response, and cancels nothing.
pub(crate) struct ScriptedRequest {
    handle: RequestHandle,
    connection: Arc<ClientConnection>,
    is_initialize: bool,
}

impl ScriptedClient {
    /// Starts or reaches the server, and sends nothing yet.
    pub(crate) fn open(
        server: &dyn Connector,
        options: Options,
        log: &ClientLog,
    ) -> Result<Self, ConnectError> {
        let connection =
            ClientConnection::open(server, &Arc::new(options), log).map_err(ConnectError::Spawn)?;
        Ok(Self::on(Arc::new(connection)))
    }

    /// Starts or reaches the server, and agrees on a revision as a normal client does.
    pub(crate) async fn negotiate(
        server: &dyn Connector,
        options: Options,
        log: &ClientLog,
    ) -> Result<Self, ConnectError> {
        let never = CancellationToken::new();
        let (connection, _) = negotiate::connect(server, &Arc::new(options), log, &never).await?;
        Ok(Self::on(Arc::new(connection)))
    }

    /// A scripted client on a connection that is already open.
    pub(super) fn on(connection: Arc<ClientConnection>) -> Self {
        Self { connection }
    }

    pub(crate) fn transport(&self) -> TransportKind {
        self.connection.transport()
    }

    /// A number that the client has not used as a request id in this recording.
    pub(crate) fn unused_id(&self) -> u64 {
        self.connection.log().next_id()
    }

    /// Sends exactly this text, with the HTTP headers that it needs. Returns a handle if the text is
    /// a request.
    ///
    /// This does not wait for the server, except for `notifications/initialized` on HTTP. That
    /// message opens the session, which can take any time.
    pub(crate) async fn send(&self, body: &str) -> Option<ScriptedRequest> {
        self.send_all(body, &[]).await.into_iter().next()
    }

    /// Like [`Self::send`], but adds these `Mcp-Param-*` headers, and returns a handle for each
    /// request of a batch.
    pub(crate) async fn send_all(
        &self,
        body: &str,
        headers: &[(String, String)],
    ) -> Vec<ScriptedRequest> {
        let mut requests = Vec::new();
        let mut first_notification = None;
        for message in Message::all_in(body) {
            match message {
                Message::Request { id, method, params } => {
                    let request = Request::verbatim(&method, params);
                    requests.push((id, request.with_param_headers(headers.to_vec())));
                }
                Message::Notification { method, params } => {
                    first_notification.get_or_insert(Request::verbatim(&method, params));
                }
                Message::Response { .. } => {}
            }
        }
        let Some((last_id, last_request)) = requests.pop() else {
            self.send_without_requests(body, first_notification).await;
            return Vec::new();
        };
        // The text is sent with the last request, so that all are tracked before any is answered.
        let mut pending = Vec::new();
        for (id, request) in requests {
            let number = self.unused_id();
            pending.push(ScriptedRequest {
                handle: self
                    .connection
                    .track_request(id, number, number, &request, None),
                connection: self.connection.clone(),
                is_initialize: false,
            });
        }
        pending.push(self.send_request(last_id, self.unused_id(), &last_request, body.to_owned()));
        pending
    }

    /// Sends text that holds no request. Its first `notification` decides the HTTP headers.
    async fn send_without_requests(&self, body: &str, notification: Option<Request>) {
        let revision = self.connection.revision();
        let mut message = match &notification {
            Some(notification) => notification.outgoing(None, revision),
            None => OutgoingMessage {
                revision,
                ..OutgoingMessage::default()
            },
        };
        message.body = body.to_owned();
        if notification.is_some_and(|notification| notification.method() == INITIALIZED) {
            self.connection.open_session(message).await;
        } else {
            self.connection.send_untracked(message);
        }
    }

    /// Sends a request under an unused id, with the `_meta` that the session's revision requires.
    pub(crate) fn ask(&self, request: Request) -> ScriptedRequest {
        self.ask_as(JsonRpcId::from, request)
    }

    /// Like [`Self::ask`], but under the id that `make_id` makes from an unused number.
    pub(crate) fn ask_as(
        &self,
        make_id: impl FnOnce(u64) -> JsonRpcId,
        request: Request,
    ) -> ScriptedRequest {
        let number = self.unused_id();
        let id = make_id(number);
        let request = self.in_session(request);
        let body = request.encode(Some(&id));
        self.send_request(id, number, &request, body)
    }

    /// The text of a request, with the `_meta` that the session's revision requires.
    pub(crate) fn encode(&self, id: &JsonRpcId, method: &str, params: &JsonMembers) -> String {
        let params = params.to_string();
        let request = Request::verbatim(method, Json::parse(&params).ok());
        self.in_session(request).encode(Some(id))
    }

    /// Adds the `_meta` that the revision requires, once a revision has been agreed.
    fn in_session(&self, request: Request) -> Request {
        match self.connection.revision() {
            Some(revision) => request.in_revision(revision, self.connection.options()),
            None => request,
        }
    }

    /// The result for one of a modern server's `inputRequests`. `None` if the client refuses it.
    pub(crate) async fn input_response(
        &self,
        request: Json<'_>,
        answerer: Answerer,
    ) -> Option<Reply> {
        let options = Options {
            answerer: Some(answerer),
            ..Options::clone(self.connection.options())
        };
        let method = request.get_string("method")?;
        match input::respond(&method, request.get("params"), &options, Era::Modern) {
            InputResponse::Immediate(result) => result.ok(),
            InputResponse::FromUser(result) => result.await.ok(),
        }
    }

    /// Sends `body`, which contains `request`. The connection takes its era from the request.
    fn send_request(
        &self,
        id: JsonRpcId,
        number: u64,
        request: &Request,
        body: String,
    ) -> ScriptedRequest {
        let connection = &self.connection;
        let is_initialize = request.method() == INITIALIZE;
        let revision = if is_initialize {
            connection.set_era(Era::Legacy, None);
            None
        } else {
            if let Some(name) = request.meta(meta::PROTOCOL_VERSION).and_then(Json::string)
                && let Some(revision) = Revision::named(&name)
            {
                connection.set_era(revision.era(), Some(revision));
            }
            connection.revision()
        };
        let message = OutgoingMessage {
            body,
            ..request.outgoing(Some(number), revision)
        };
        ScriptedRequest {
            handle: connection.track_request(id, number, number, request, Some(message)),
            connection: connection.clone(),
            is_initialize,
        }
    }

    /// Starts to collect the server's notifications.
    pub(crate) fn notifications(&self) -> Notifications {
        self.connection.notifications()
    }

    /// Takes the server's own requests. From now on only the script answers them.
    pub(crate) fn requests(&self) -> mpsc::Receiver<ServerRequest> {
        self.connection.divert_requests()
    }

    /// Whether a request is cancelled by closing its stream, and not by a notification.
    pub(crate) fn cancels_by_closing_stream(&self) -> bool {
        self.transport() == TransportKind::Http
            && self.connection.revision().map(Revision::era) == Some(Era::Modern)
    }

    /// Sends a signal to the server, if the server is a process.
    pub(crate) fn signal(&self, signal: i32) {
        self.connection.signal(signal);
    }

    /// Closes a process's stdin after all queued messages, and lets the server decide when to exit.
    pub(crate) fn close_input(&self) {
        self.connection.close_input();
    }

    /// How the connection ended, if it ends within `limit`.
    pub(crate) async fn gone_within(&self, limit: Duration) -> Option<Loss> {
        tokio::time::timeout(limit, self.connection.closed())
            .await
            .ok()
    }

    /// Shuts the server down, even if requests are in flight.
    pub(crate) async fn close(&self) {
        self.connection.close().await;
    }
}

impl ScriptedRequest {
    pub(crate) fn id(&self) -> &JsonRpcId {
        self.handle.id()
    }

    /// Waits for the response, even if that is `input_required` or a task.
    ///
    /// When `limit` passes, the request stays in flight and can be waited for again. A result of
    /// `initialize` sets the session's revision.
    pub(crate) async fn answer(&mut self, limit: Option<Duration>) -> Result<Reply, CallError> {
        let expiry = self.timeout(limit);
        let response = tokio::select! {
            biased;
            response = self.handle.response() => response,
            () = expiry => Err(CallError::TimedOut { after: limit.unwrap_or_default() }),
        };
        match &response {
            Ok(result) if self.is_initialize => {
                let name = result.get_string("protocolVersion");
                let revision = name.as_deref().and_then(Revision::named);
                self.connection.set_era(Era::Legacy, revision);
            }
            Err(error) if error.is_http_failure() => {
                self.connection.log().record(Marker::Failed {
                    id: self.id().clone(),
                    message: error.to_string(),
                });
            }
            _ => {}
        }
        response
    }

    /// A future that ends when `limit` has passed, not counting the time that the user takes to log in.
    pub(crate) fn timeout(&self, limit: Option<Duration>) -> impl Future<Output = ()> + use<> {
        let mut clock = Stopwatch::start(&self.connection.log().pauses, self.handle.number());
        async move { clock.expired(limit).await }
    }

    /// Closes the request's HTTP stream, and sends no message.
    pub(crate) fn close_stream(&self) {
        self.handle.close_stream();
    }

    /// Cancels the request in the way that its transport and era require, unless it has ended.
    pub(crate) fn cancel(&self) {
        self.handle.cancel(CancelCause::Caller);
    }
}
