//! What the mock knows about one live client and its requests.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::matching::ScriptPosition;
use super::request_key::RequestKey;
use super::summary::ChangeTopic;
use crate::protocol::{Era, JsonRpcId, LISTEN};
use crate::server::front::{ClientLink, ClientTransport, Outbox, ServerOutput};
use crate::server::speed::Speed;
use crate::text;

/// The position of a session that got a recorded 404. The next session continues from there.
pub(super) type ExpiredPosition = Arc<Mutex<Option<ScriptPosition>>>;

/// One live client of the mock.
pub(super) struct MockClient {
    pub(super) link: ClientLink,
    pub(super) speed: Speed,
    /// Cancelled when the client has closed stdin.
    pub(super) input_closed: CancellationToken,
    pub(super) position: Mutex<ScriptPosition>,
    /// All clients of one mock share this.
    pub(super) expired_position: ExpiredPosition,
    pub(super) in_flight: Mutex<MockRequestTable>,
}

impl MockClient {
    pub(super) fn is_http(&self) -> bool {
        self.link.transport != ClientTransport::Stdio
    }

    /// Tells the user something on stderr.
    pub(super) fn note(&self, note: &str) {
        let line = format!("mcptick: {}", text::escape(note));
        self.link.stderr.send(ServerOutput::Stderr(line.into()));
    }
}

/// A request of a live client that is being answered.
pub(super) struct MockRequest {
    pub(super) id: JsonRpcId,
    pub(super) progress_token: Option<JsonRpcId>,
    pub(super) era: Era,
    pub(super) key: RequestKey,
    pub(super) outbox: Outbox,
    pub(super) cancelled: CancellationToken,
    /// Cancelled when the request has been answered, or its stream has ended.
    pub(super) ended: CancellationToken,
}

impl MockRequest {
    /// For a `subscriptions/listen`, whether its filter lets a notification through.
    pub(super) fn listens_for(&self, topic: &ChangeTopic) -> bool {
        topic.is_in(&self.key.params["notifications"]) && !self.cancelled.is_cancelled()
    }
}

/// The requests that are in flight between the mock and one live client, in both directions.
#[derive(Default)]
pub(super) struct MockRequestTable {
    /// The client's requests. Those that share an id are in order, oldest first.
    requests: HashMap<JsonRpcId, Vec<Arc<MockRequest>>>,
    /// The `subscriptions/listen` requests among them.
    pub(super) listens: Vec<Arc<MockRequest>>,
    /// All ids that the mock's own requests have had.
    used_ids: HashSet<JsonRpcId>,
    /// For each of the mock's own requests, the token that its response cancels.
    awaited_responses: HashMap<JsonRpcId, CancellationToken>,
}

impl MockRequestTable {
    pub(super) fn insert(&mut self, request: &Arc<MockRequest>) {
        self.requests
            .entry(request.id.clone())
            .or_default()
            .push(request.clone());
        if request.key.method == LISTEN {
            self.listens.push(request.clone());
        }
    }

    /// Cancels the client's latest request with this id.
    pub(super) fn cancel(&self, id: &JsonRpcId) {
        if let Some(request) = self.requests.get(id).and_then(|requests| requests.last()) {
            request.cancelled.cancel();
        }
    }

    pub(super) fn remove(&mut self, request: &Arc<MockRequest>) {
        let is_other = |other: &Arc<MockRequest>| !Arc::ptr_eq(other, request);
        if let Some(with_same_id) = self.requests.get_mut(&request.id) {
            with_same_id.retain(is_other);
            if with_same_id.is_empty() {
                self.requests.remove(&request.id);
            }
        }
        if request.key.method == LISTEN {
            self.listens.retain(is_other);
        }
    }

    /// Registers a request of the mock's own, and returns its id. That is the recorded id the first
    /// time, because an entry may be played twice but an id may be used only once.
    pub(super) fn insert_own(
        &mut self,
        recorded_id: &JsonRpcId,
        answered: CancellationToken,
    ) -> JsonRpcId {
        let mut id = recorded_id.clone();
        let mut next_number = self.used_ids.len() as u64;
        while !self.used_ids.insert(id.clone()) {
            id = JsonRpcId::from(next_number);
            next_number += 1;
        }
        self.awaited_responses.insert(id.clone(), answered);
        id
    }

    /// Notes that the client has responded to a request of the mock's own.
    pub(super) fn receive_response(&mut self, id: &JsonRpcId) {
        if let Some(answered) = self.awaited_responses.remove(id) {
            answered.cancel();
        }
    }
}
