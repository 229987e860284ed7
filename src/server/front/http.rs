//! The router for Streamable HTTP of both eras, and for HTTP+SSE.

use std::convert::Infallible;
use std::hash::{BuildHasher as _, RandomState};
use std::sync::Arc;

use futures_util::{StreamExt as _, stream};
use http_body_util::{BodyExt as _, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::header::HeaderValue;
use hyper::{HeaderMap, Request, StatusCode};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::backend::{
    Backend, ClientLink, ClientTransport, FrontOptions, Outbox, OutputSink, ServerOutput,
};
use super::checks::{self, header, require_media_types};
use super::clients::{HttpClientKey, ServedClient, ServedClients};
use super::reply::{
    EVENT_STREAM_TYPE, HttpRequestError, JSON_TYPE, empty_reply, event_stream_reply,
    http_error_reply, json_reply, method_not_allowed, status_code,
};
use super::stdio::write_stderr;
use super::stream::{ServerStream, StreamPurpose};
use crate::protocol::{
    Era, INITIALIZE, Json, JsonRpcError, Message, Revision, SESSION_ID, code, meta,
};
use crate::transport::listener::{self, HttpReply, Listener};

type RouteResult = Result<HttpReply, HttpRequestError>;

/// Serves Streamable HTTP at `/mcp`, and HTTP+SSE at `/sse` and `/messages`. A backend that is not
/// strict also gets Streamable HTTP at every other path.
pub(crate) async fn serve_http(backend: Arc<dyn Backend>, listener: Listener) -> Infallible {
    let (stderr, mut stderr_lines) = mpsc::unbounded_channel::<ServerOutput>();
    tokio::spawn(async move {
        while let Some(output) = stderr_lines.recv().await {
            if let ServerOutput::Stderr(line) = output {
                write_stderr(line).await;
            }
        }
    });
    let router = Arc::new(HttpRouter {
        options: backend.options(),
        backend,
        clients: ServedClients::default(),
        stderr: Arc::new(stderr),
    });
    let handle = move |request| {
        let router = router.clone();
        async move {
            let result = router.route(request).await;
            result.unwrap_or_else(HttpRequestError::into_reply)
        }
    };
    listener.serve(handle).await
}

/// Finds the client of each HTTP request, and turns the backend's output into the reply.
struct HttpRouter {
    backend: Arc<dyn Backend>,
    options: FrontOptions,
    clients: ServedClients,
    stderr: Outbox,
}

/// The outbox for messages that belong to no request, when the client has no stream for them.
struct DiscardingSink;

impl OutputSink for DiscardingSink {
    fn send(&self, _: ServerOutput) {}
}

impl HttpRouter {
    async fn route(&self, request: Request<Incoming>) -> RouteResult {
        let (head, body) = request.into_parts();
        let headers = &head.headers;
        let is_strict = self.options.is_strict;
        match (head.uri.path(), head.method.as_str()) {
            ("/sse", "GET") => Ok(self.open_sse_session()),
            ("/sse", _) => Ok(method_not_allowed("GET")),
            ("/messages", "POST") => {
                let body = self.read_body(headers, body).await?;
                let query = head.uri.query().unwrap_or_default();
                self.post_to_sse_session(query, parse_message(&body)?)
            }
            ("/messages", _) => Ok(method_not_allowed("POST")),
            // A client looks under `/.well-known/` for a login, and there is none.
            (path, _) if (is_strict && path != "/mcp") || path.starts_with("/.well-known/") => {
                let hint = "Try /mcp or /sse\n";
                Ok(listener::whole_reply(
                    StatusCode::NOT_FOUND,
                    "text/plain",
                    hint,
                ))
            }
            (_, "POST") => {
                let body = self.read_body(headers, body).await?;
                self.check_accept(headers, &[JSON_TYPE, EVENT_STREAM_TYPE])?;
                self.post(headers, parse_message(&body)?).await
            }
            _ if !is_strict && !headers.contains_key(SESSION_ID) => Ok(method_not_allowed("POST")),
            (_, "GET") => self.open_session_stream(headers),
            (_, "DELETE") => {
                self.session(headers)?.closed.cancel();
                Ok(empty_reply(StatusCode::NO_CONTENT))
            }
            _ => Ok(method_not_allowed("GET, POST, DELETE")),
        }
    }

    async fn read_body(
        &self,
        headers: &HeaderMap,
        body: Incoming,
    ) -> Result<String, HttpRequestError> {
        let limit = self.options.max_body_bytes;
        let bytes = match Limited::new(body, limit).collect().await {
            Ok(collected) => collected.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                return Err(HttpRequestError {
                    status: StatusCode::PAYLOAD_TOO_LARGE,
                    error: JsonRpcError::too_long(limit),
                });
            }
            Err(error) => return Err(HttpRequestError::bad_request(error.to_string())),
        };
        let status = StatusCode::UNSUPPORTED_MEDIA_TYPE;
        require_media_types(headers, "content-type", &[JSON_TYPE], status)?;
        String::from_utf8(bytes.into()).map_err(|_| HttpRequestError::parse_error())
    }

    fn check_accept(&self, headers: &HeaderMap, required: &[&str]) -> Result<(), HttpRequestError> {
        if self.options.is_strict {
            require_media_types(headers, "accept", required, StatusCode::NOT_ACCEPTABLE)?;
        }
        Ok(())
    }

    /// Handles a POST of Streamable HTTP.
    async fn post(&self, headers: &HeaderMap, message: Message<'_>) -> RouteResult {
        if checks::era_of_post(&*self.backend, headers, &message) == Era::Modern {
            return self.post_modern(headers, message).await;
        }
        if matches!(&message, Message::Request { method, .. } if method == INITIALIZE) {
            return self.post_initialize(headers, message).await;
        }
        let client = if self.options.is_strict || headers.contains_key(SESSION_ID) {
            self.session(headers)?
        } else {
            self.sessionless_client(headers, &message)
        };
        Ok(self.deliver(&client, message, Era::Legacy).await)
    }

    async fn post_modern(&self, headers: &HeaderMap, message: Message<'_>) -> RouteResult {
        let backend = &*self.backend;
        let client = self.sessionless_client(headers, &message);
        match &message {
            Message::Request { id, method, params } if self.options.supports_modern_era => {
                let handler = &*client.handler;
                let checked =
                    checks::check_modern_request(backend, handler, headers, method, *params);
                if let Err(error) = checked {
                    return Ok(json_reply(
                        StatusCode::BAD_REQUEST,
                        error.response(Some(id)),
                    ));
                }
            }
            Message::Request { .. } => checks::check_version_is_supported(backend, headers)?,
            Message::Response { .. } if self.options.is_strict => {
                let reason = "A client cannot send a response in the modern era";
                return Err(HttpRequestError::bad_request(reason));
            }
            Message::Response { .. } | Message::Notification { .. } => {}
        }
        Ok(self.deliver(&client, message, Era::Modern).await)
    }

    /// Opens a legacy session.
    async fn post_initialize(&self, headers: &HeaderMap, message: Message<'_>) -> RouteResult {
        if self.options.is_strict && headers.contains_key(SESSION_ID) {
            self.session(headers)?;
            return Err(HttpRequestError::bad_request(
                "This session is already initialized",
            ));
        }
        let session_id = random_id();
        let client = self.connect(HttpClientKey::Session(session_id.clone()));
        let mut reply = self.deliver(&client, message, Era::Legacy).await;
        if let Ok(value) = HeaderValue::try_from(session_id) {
            reply.headers_mut().insert(SESSION_ID, value);
        }
        Ok(reply)
    }

    /// Hands a message to the client's handler, and makes the reply to its POST. The reply is JSON
    /// if the response is the first thing that the backend sends, and otherwise an event stream.
    async fn deliver(&self, client: &ServedClient, message: Message<'_>, era: Era) -> HttpReply {
        let handler = client.handler.clone();
        if !matches!(message, Message::Request { .. }) {
            handler.receive(message, client.session_outbox.clone());
            return empty_reply(StatusCode::ACCEPTED);
        }
        let name = self.stream_name(&client.key);
        let (stream, outbox) =
            ServerStream::new(name, StreamPurpose::Request, self.options, &client.closed);
        send_priming_event(client, &stream);
        // Closing the stream cancels a modern request. A legacy request carries on.
        let guard = match handler.receive(message, outbox) {
            Some(token) if era == Era::Modern => Some(stream.cancel_on_disconnect(token)),
            _ => None,
        };
        match stream.first_output().await {
            Some(ServerOutput::Response {
                body,
                error_code,
                http_status,
            }) => {
                let status = match http_status {
                    Some(number) => status_code(number),
                    None => self.status_of_response(error_code, era),
                };
                json_reply(status, body)
            }
            Some(ServerOutput::HttpError(error)) => http_error_reply(error),
            _ => {
                if stream.name.is_some() {
                    client.keep_for_resuming(stream.clone());
                }
                event_stream_reply(stream.connect(None, guard))
            }
        }
    }

    /// The HTTP status that the specification gives to a response with this error code.
    fn status_of_response(&self, error_code: Option<i64>, era: Era) -> StatusCode {
        match error_code {
            Some(code::UNSUPPORTED_VERSION) => StatusCode::BAD_REQUEST,
            _ if era == Era::Legacy => StatusCode::OK,
            // This status makes a modern client fall back to `initialize`.
            Some(_) if !self.options.supports_modern_era => StatusCode::BAD_REQUEST,
            Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY) => StatusCode::BAD_REQUEST,
            Some(code::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
            _ => StatusCode::OK,
        }
    }

    /// Handles a GET in a legacy session, which opens the session's stream or resumes any stream.
    fn open_session_stream(&self, headers: &HeaderMap) -> RouteResult {
        let client = self.session(headers)?;
        self.check_accept(headers, &[EVENT_STREAM_TYPE])?;
        if self.options.has_resumable_streams
            && let Some(event_id) = header(headers, "last-event-id")
        {
            let Some((stream, number)) = client.find_event(event_id) else {
                let reason = "This Last-Event-ID is unknown or too old";
                return Err(HttpRequestError::bad_request(reason));
            };
            return Ok(event_stream_reply(stream.connect(Some(number), None)));
        }
        send_priming_event(&client, &client.session_stream);
        Ok(event_stream_reply(
            client.session_stream.connect(None, None),
        ))
    }

    /// Opens an HTTP+SSE session. Its one stream carries all messages, and the session ends with it.
    fn open_sse_session(&self) -> HttpReply {
        let query = format!("session={}", random_id());
        let endpoint_event = format!("event: endpoint\ndata: /messages?{query}\n\n");
        let client = self.connect(HttpClientKey::SseQuery(query));
        let guard = client
            .session_stream
            .cancel_on_disconnect(client.closed.clone());
        let events = client.session_stream.connect(None, Some(guard));
        event_stream_reply(stream::iter([endpoint_event.into()]).chain(events))
    }

    fn post_to_sse_session(&self, query: &str, message: Message) -> RouteResult {
        let client = self.find(&HttpClientKey::SseQuery(query.to_owned()))?;
        let outbox = client.session_outbox.clone();
        checks::deliver_checked(&*self.backend, &client.handler, message, outbox);
        Ok(empty_reply(StatusCode::ACCEPTED))
    }

    /// The client whose session the headers name, if their protocol version is right too.
    fn session(&self, headers: &HeaderMap) -> Result<Arc<ServedClient>, HttpRequestError> {
        let Some(session_id) = header(headers, SESSION_ID) else {
            return Err(HttpRequestError::bad_request("Mcp-Session-Id is missing"));
        };
        let client = self.find(&HttpClientKey::Session(session_id.to_owned()))?;
        checks::check_session_version(&*self.backend, &*client.handler, headers)?;
        Ok(client)
    }

    fn find(&self, key: &HttpClientKey) -> Result<Arc<ServedClient>, HttpRequestError> {
        let client = self.clients.find(key);
        client.ok_or_else(|| HttpRequestError::new(StatusCode::NOT_FOUND, "Session not found"))
    }

    fn sessionless_client(&self, headers: &HeaderMap, message: &Message) -> Arc<ServedClient> {
        let params = match message {
            Message::Request { params, .. } | Message::Notification { params, .. } => *params,
            Message::Response { .. } => None,
        };
        let key = HttpClientKey::Sessionless {
            client_info: checks::meta_member(params, meta::CLIENT_INFO).map(Json::compact),
            authorization: header(headers, "authorization").map(str::to_owned),
        };
        match self.clients.find(&key) {
            Some(client) => client,
            None => self.connect(key),
        }
    }

    /// Creates a client with a handler of the backend, and adds it to the table.
    fn connect(&self, key: HttpClientKey) -> Arc<ServedClient> {
        let transport = match key {
            HttpClientKey::Session(_) => ClientTransport::HttpSession,
            HttpClientKey::SseQuery(_) => ClientTransport::HttpSse,
            HttpClientKey::Sessionless { .. } => ClientTransport::HttpSessionless,
        };
        let has_session = transport != ClientTransport::HttpSessionless;
        let closed = CancellationToken::new();
        let name = self.stream_name(&key);
        let (session_stream, mut session_outbox) =
            ServerStream::new(name, StreamPurpose::Session, self.options, &closed);
        if !has_session {
            session_outbox = Arc::new(DiscardingSink);
        }
        let handler = self.backend.clone().connect(ClientLink {
            transport,
            outbox: session_outbox.clone(),
            stderr: self.stderr.clone(),
            closed: closed.clone(),
        });
        let client = Arc::new(ServedClient {
            key,
            handler,
            closed,
            session_stream,
            session_outbox,
            resumable_streams: Mutex::default(),
        });
        if has_session || self.options.remembers_sessionless_clients {
            self.clients
                .insert(client.clone(), self.options.max_clients);
        }
        client
    }

    /// A name for a new stream, if this client's streams can be resumed.
    fn stream_name(&self, key: &HttpClientKey) -> Option<String> {
        match key {
            HttpClientKey::Session(_) if self.options.has_resumable_streams => Some(random_id()),
            _ => None,
        }
    }
}

/// Starts a resumable stream with an empty event, unless the client's revision is one that expects
/// a message in every event.
fn send_priming_event(client: &ServedClient, stream: &ServerStream) {
    if stream.name.is_some() && client.handler.agreed_revision() >= Some(Revision::V2025_11_25) {
        stream.push_priming_event();
    }
}

/// The one message in a POST body. Batches are refused.
fn parse_message(body: &str) -> Result<Message<'_>, HttpRequestError> {
    let json = Json::parse(body).map_err(|_| HttpRequestError::parse_error())?;
    match Message::all_in(body).next() {
        Some(message) if json.is_object() => Ok(message),
        _ => Err(HttpRequestError::bad_request(
            "Expected one JSON-RPC message",
        )),
    }
}

/// An id for a session or a stream. Each `RandomState` has different keys, so the hashes differ.
fn random_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}
