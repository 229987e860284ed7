//! Connects the demo server to the front, and runs each request.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt as _;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::client::DemoClient;
use super::methods;
use super::outcome::MethodError;
use super::request::DemoRequest;
use super::state::{DemoState, log_to_stderr};
use crate::protocol::{CANCELLED, Json, JsonRpcId, Message, ResponseBody, Revision, schema};
use crate::server::front::{
    Backend, ClientHandler, ClientLink, ClientTransport, FrontOptions, Outbox, ServerOutput,
};

/// The demo server, ready to be served on any transport.
#[derive(Default)]
pub(crate) struct DemoServer {
    state: Arc<DemoState>,
    ignores_tool_calls: bool,
}

impl DemoServer {
    /// A server that reads its tool calls and never answers them.
    pub(crate) fn stalling() -> Self {
        Self {
            ignores_tool_calls: true,
            ..Self::default()
        }
    }
}

impl Backend for DemoServer {
    fn options(&self) -> FrontOptions {
        FrontOptions {
            supports_modern_era: true,
            is_strict: true,
            requires_client_capabilities: true,
            remembers_sessionless_clients: false,
            has_resumable_streams: true,
            keep_alive: Some(Duration::from_secs(15)),
            max_stream_events: 256,
            max_body_bytes: 4 << 20,
            max_clients: 256,
        }
    }

    fn connect(self: Arc<Self>, link: ClientLink) -> Arc<dyn ClientHandler> {
        if link.transport == ClientTransport::Stdio {
            log_to_stderr("demo server ready on stdio");
        }
        Arc::new(DemoHandler {
            client: Arc::new(DemoClient::new(self.state.clone(), link)),
            ignores_tool_calls: self.ignores_tool_calls,
        })
    }
}

/// Receives the messages of one client.
struct DemoHandler {
    client: Arc<DemoClient>,
    ignores_tool_calls: bool,
}

impl ClientHandler for DemoHandler {
    fn receive(self: Arc<Self>, message: Message, outbox: Outbox) -> Option<CancellationToken> {
        let client = &self.client;
        match message {
            Message::Request { method, .. }
                if self.ignores_tool_calls && method == "tools/call" => {}
            Message::Request { id, method, params } => {
                let params = to_value(params);
                start(DemoRequest::new(
                    client.clone(),
                    id,
                    &method,
                    params,
                    outbox,
                ));
                // A modern HTTP client has only this request, so closing the client cancels it.
                return Some(client.link.closed.clone());
            }
            Message::Notification { method, params } if method == CANCELLED => {
                client.cancel_request(&JsonRpcId::of(params?.get("requestId")?));
            }
            Message::Notification { .. } => {}
            Message::Response { id, answer } => {
                let answer = match answer {
                    ResponseBody::Result(result) => Ok(to_value(Some(result))),
                    ResponseBody::Error(error) => Err(to_value(Some(error))),
                };
                client.receive_answer(&id?, answer);
            }
        }
        None
    }

    fn input_schema(&self, name: &str) -> Option<Value> {
        let tools = methods::tool_definitions(&self.client.state, Revision::FIRST_MODERN);
        let mut tool = tools.into_iter().find(|tool| tool["name"] == name)?;
        Some(tool["inputSchema"].take())
    }

    fn input_paused_until(&self) -> Option<Instant> {
        self.client.state.take_input_pause()
    }

    fn agreed_revision(&self) -> Option<Revision> {
        Some(self.client.legacy_settings.lock().revision)
    }
}

/// Runs a request. If its method waits for nothing, the response is sent before this returns.
fn start(request: DemoRequest) {
    if let Err(error) = request
        .client
        .begin_request(&request.id, &request.cancelled)
    {
        return request.respond(Err(error.into()));
    }
    let outbox = request.outbox.clone();
    let mut work = Box::pin(async move {
        let result = tokio::select! {
            // The method goes first, so that it sees its cancellation before it is dropped.
            biased;
            result = methods::handle(&request) => result,
            () = request.client.link.closed.cancelled() => Err(MethodError::NoResponse),
        };
        request.client.end_request(&request.id);
        request.respond(result);
    });
    // Polling at once keeps quick responses in order, and lets HTTP choose a status for them.
    if work.as_mut().now_or_never().is_none() {
        outbox.send(ServerOutput::OpenStream);
        tokio::spawn(work);
    }
}

/// JSON from the client, or null if it is missing or a `Value` cannot hold it.
fn to_value(json: Option<Json>) -> Value {
    json.and_then(schema::value_of).unwrap_or_default()
}
