//! What the demo server knows about one client.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::state::DemoState;
use super::subscribers::ChangeSubscriber;
use super::task::DemoTaskStore;
use crate::protocol::{JsonRpcError, JsonRpcId, Revision, code, jsonrpc};
use crate::server::front::{ClientLink, Outbox, ServerOutput};

/// A legacy client can abandon its requests without cancelling them, so they need a limit.
const MAX_RUNNING_REQUESTS: usize = 4096;

/// The `result` or the `error` of the client's response to a request of the server.
pub(super) type ClientAnswer = Result<Value, Value>;

/// One client: a stdio connection, an HTTP session, or a single modern HTTP request.
pub(super) struct DemoClient {
    pub(super) state: Arc<DemoState>,
    pub(super) link: ClientLink,
    pub(super) legacy_settings: Mutex<LegacySettings>,
    /// The subscription of a legacy client.
    pub(super) subscriber: Arc<ChangeSubscriber>,
    /// The tasks of a legacy client.
    pub(super) tasks: DemoTaskStore,
    /// For each request of the client that is running, the token that cancels it.
    running_requests: Mutex<HashMap<JsonRpcId, CancellationToken>>,
    /// For each request of the server that has no response yet, where that response goes.
    awaited_answers: Mutex<HashMap<JsonRpcId, oneshot::Sender<ClientAnswer>>>,
}

/// What a legacy client says once, and a modern client says with each request.
pub(super) struct LegacySettings {
    pub(super) revision: Revision,
    pub(super) capabilities: Value,
    /// A position in `LOG_LEVELS`.
    pub(super) log_level: usize,
}

impl DemoClient {
    pub(super) fn new(state: Arc<DemoState>, link: ClientLink) -> Self {
        Self {
            subscriber: state.subscribers.add(link.outbox.clone(), None),
            state,
            link,
            legacy_settings: Mutex::new(LegacySettings {
                revision: Revision::V2025_11_25,
                capabilities: Value::Null,
                log_level: 0,
            }),
            tasks: DemoTaskStore::default(),
            running_requests: Mutex::default(),
            awaited_answers: Mutex::default(),
        }
    }

    /// Notes that a request is running, unless its id is in use or too many others are running.
    pub(super) fn begin_request(
        &self,
        id: &JsonRpcId,
        cancelled: &CancellationToken,
    ) -> Result<(), JsonRpcError> {
        let mut running = self.running_requests.lock();
        if running.contains_key(id) {
            let message = "A request with this id is running";
            return Err(JsonRpcError::new(code::INVALID_REQUEST, message));
        }
        if running.len() >= MAX_RUNNING_REQUESTS {
            let message = "Too many requests are running";
            return Err(JsonRpcError::new(code::INTERNAL_ERROR, message));
        }
        running.insert(id.clone(), cancelled.clone());
        Ok(())
    }

    pub(super) fn cancel_request(&self, id: &JsonRpcId) {
        if let Some(cancelled) = self.running_requests.lock().get(id) {
            cancelled.cancel();
        }
    }

    pub(super) fn end_request(&self, id: &JsonRpcId) {
        self.running_requests.lock().remove(id);
    }

    /// Sends a request to a legacy client and waits for the answer. Dropping the future cancels
    /// the request.
    pub(super) async fn send_request(
        &self,
        outbox: &Outbox,
        method: &str,
        params: &Value,
    ) -> ClientAnswer {
        let id = JsonRpcId::from(self.state.fresh_id().as_str());
        let (sender, answer) = oneshot::channel();
        self.awaited_answers.lock().insert(id.clone(), sender);
        let message = jsonrpc::request(&id, method, Some(params));
        outbox.send(ServerOutput::Line(message.into()));
        let _guard = CancelIfUnanswered {
            client: self,
            outbox,
            id,
        };
        answer.await.unwrap_or(Err(Value::Null))
    }

    /// Passes the client's answer to the `send_request` that waits for it.
    pub(super) fn receive_answer(&self, id: &JsonRpcId, answer: ClientAnswer) {
        if let Some(sender) = self.awaited_answers.lock().remove(id) {
            _ = sender.send(answer);
        }
    }
}

/// When dropped, cancels a request of the server if the client has not answered it.
struct CancelIfUnanswered<'a> {
    client: &'a DemoClient,
    outbox: &'a Outbox,
    id: JsonRpcId,
}

impl Drop for CancelIfUnanswered<'_> {
    fn drop(&mut self) {
        let unanswered = self.client.awaited_answers.lock().remove(&self.id);
        if unanswered.is_some() {
            let message = jsonrpc::cancellation(&self.id, None);
            self.outbox.send(ServerOutput::Line(message.into()));
        }
    }
}
