//! Which of the client's requests wait for the server, as far as sampling needs to know.
//!
//! This is much rougher than the model, which the client does not have. A mistake here costs only
//! a sample too many or too few.

use std::collections::HashMap;
use std::time::Duration;

use crate::protocol::{
    ACKNOWLEDGED, CANCELLED, DISCOVER, Envelope, INITIALIZE, InterimResult, Json, JsonRpcId,
    LISTEN, Message, ResponseBody, TaskSnapshot, TaskStatus,
};
use crate::recording::{Event, EventBody, EventSource, Marker, Payload};

/// The most requests that are followed. So many cause samples anyway, so further ones are ignored.
const MAX_WAITS: usize = 10_000;

/// A request's id and its HTTP exchange. Clients of one HTTP proxy may use the same ids.
type WaitKey = (JsonRpcId, Option<u64>);

/// One request without an answer. Its times are on the recording's clock.
#[derive(Debug, Default)]
pub(super) struct AwaitedRequest {
    pub(super) since: Duration,
    /// When the client will give up. `None` again once the last look before that has been taken.
    pub(super) expires_at: Option<Duration>,
    /// Whether the first sample of this wait has been taken.
    pub(super) is_sampled: bool,
    is_probe: bool,
    is_listen: bool,
    /// The answer may come on another HTTP exchange, after this request's own has ended.
    outlives_exchange: bool,
    /// The server's request to the client, while the server waits for its answer.
    open_question: Option<JsonRpcId>,
    asked_for_task: bool,
    /// The task that the server has started for this request. The request waits until the task ends.
    task: Option<String>,
    /// Whether that task waits for the user.
    needs_input: bool,
    /// For a request such as `tasks/get`, the task that it names.
    named_task: Option<String>,
}

impl AwaitedRequest {
    /// Counts the wait from `now`, when the user has given the input that the server asked for.
    fn begin_again(&mut self, now: Duration) {
        self.since = now;
        self.expires_at = None;
        self.is_sampled = false;
    }
}

/// The unanswered requests of one server.
#[derive(Default)]
pub(super) struct OpenWaits {
    by_key: HashMap<WaitKey, AwaitedRequest>,
    /// The request that was sent last.
    newest: Option<WaitKey>,
    /// The GET on which a client of HTTP+SSE waits for its endpoint, with its HTTP exchange.
    endpoint_wait: Option<(Option<u64>, AwaitedRequest)>,
    /// Whether the server has sent a result. A later GET opens a stream that may stay silent.
    has_result: bool,
    handshake_limit: Option<Duration>,
    /// When the client will give up the handshake. Set by the handshake's first request.
    handshake_expires_at: Option<Duration>,
    /// The server's process has ended, or another has taken its place.
    pub(super) has_process_ended: bool,
}

impl OpenWaits {
    pub(super) fn new(handshake_limit: Option<Duration>) -> Self {
        Self {
            handshake_limit,
            ..Self::default()
        }
    }

    /// The requests that wait for the server, and not for the user.
    pub(super) fn for_server(&mut self) -> impl Iterator<Item = &mut AwaitedRequest> {
        let endpoint_wait = self.endpoint_wait.as_mut().map(|(_, wait)| wait);
        self.by_key
            .values_mut()
            .filter(|wait| wait.open_question.is_none() && !wait.needs_input)
            .chain(endpoint_wait)
    }

    /// Forgets every request, after a message that may have answered any of them.
    pub(super) fn clear(&mut self) {
        self.by_key.clear();
    }

    pub(super) fn on_event(&mut self, event: &Event) {
        match &event.body {
            EventBody::Payload(payload) => self.on_payload(event, payload),
            EventBody::Marker(marker) => self.on_marker(event, marker),
        }
    }

    fn on_payload(&mut self, event: &Event, payload: &Payload) {
        if event.from == EventSource::Server {
            self.end_endpoint_wait(event.exchange_number);
        }
        // A stream whose events have ids can be resumed.
        if payload.sse.id.is_some() {
            self.outlive_exchange(event.exchange_number);
        }
        let json = match event.json {
            Some(json) => Some(json),
            None => str::from_utf8(&payload.bytes)
                .ok()
                .and_then(Envelope::parse),
        };
        for envelope in Envelope::all_in_json(json) {
            match event.from {
                EventSource::Client => self.on_client_message(event, envelope.message),
                EventSource::Server => self.on_server_message(event, envelope.message),
                EventSource::Stderr | EventSource::Recorder => {}
            }
        }
    }

    fn on_client_message(&mut self, event: &Event, message: Message) {
        match message {
            Message::Request { id, method, params } => self.begin(event, id, &method, params),
            Message::Response { id: Some(id), .. } => self.close_question(&id, event.t),
            other => {
                if let Some(id) = cancelled_id(&other) {
                    self.end(id, None);
                }
            }
        }
    }

    fn on_server_message(&mut self, event: &Event, message: Message) {
        let exchange = event.exchange_number;
        match message {
            Message::Response {
                id: Some(id),
                answer,
            } => self.on_response(event, id, answer),
            Message::Notification {
                method,
                params: Some(params),
            } if method.starts_with("notifications/tasks") => {
                if let Some(task) = TaskSnapshot::of(params) {
                    self.on_task_status(&task.id, task.status, event.t);
                }
            }
            Message::Request { id, method, .. } if method != "ping" => {
                self.open_question(&id, exchange)
            }
            Message::Notification { method, .. } if method == ACKNOWLEDGED => {
                self.by_key
                    .retain(|key, wait| !(wait.is_listen && key.1 == exchange));
            }
            other => {
                if let Some(id) = cancelled_id(&other) {
                    self.close_question(&id, event.t);
                }
            }
        }
    }

    fn on_response(&mut self, event: &Event, id: JsonRpcId, answer: ResponseBody) {
        let result = answer.result();
        if result.is_some() {
            self.has_result = true;
            self.endpoint_wait = None;
        }
        let key = self.key_of(id, event.exchange_number);
        let Some((key, mut wait)) = key.and_then(|key| self.by_key.remove_entry(&key)) else {
            return;
        };
        if let Some(task) = &wait.named_task {
            // An error, or the task's own result, has no status.
            let status = result.and_then(TaskSnapshot::of).map(|task| task.status);
            self.on_task_status(task, status.unwrap_or(TaskStatus::Completed), event.t);
        } else if let Some(result) = result
            && let Some(InterimResult::Task(task)) = InterimResult::of(result, wait.asked_for_task)
        {
            wait.task = Some(task.id.to_string());
            wait.outlives_exchange = true;
            self.by_key.insert(key, wait);
            self.on_task_status(&task.id, task.status, event.t);
        }
    }

    fn on_task_status(&mut self, task: &str, status: TaskStatus, now: Duration) {
        self.by_key.retain(|_, wait| {
            if wait.task.as_deref() != Some(task) {
                return true;
            }
            if wait.needs_input && status == TaskStatus::Working {
                wait.begin_again(now);
            }
            wait.needs_input = status == TaskStatus::InputRequired;
            matches!(status, TaskStatus::Working | TaskStatus::InputRequired)
        });
    }

    fn on_marker(&mut self, event: &Event, marker: &Marker) {
        let exchange = event.exchange_number;
        match marker {
            Marker::Spawn { .. } | Marker::Exit(_) => self.has_process_ended = true,
            Marker::Deadline { id, ms, .. } => {
                // The marker has the id of the call's first request. If that request has been
                // answered, the marker is for the request that was sent just before it.
                let key = self.key_of(id.clone(), None).or(self.newest.clone());
                if let Some(wait) = key.and_then(|key| self.by_key.get_mut(&key)) {
                    wait.expires_at = event.t.checked_add(Duration::from_millis(*ms));
                }
            }
            Marker::Cancel { id } | Marker::DeadlineExpired { id } | Marker::Failed { id, .. } => {
                self.end(id.clone(), None);
            }
            Marker::Http(head) if head.status == Some(202) => self.outlive_exchange(exchange),
            Marker::Http(head) if head.method.as_deref() == Some("GET") && !self.has_result => {
                let wait = AwaitedRequest {
                    since: event.t,
                    expires_at: self.handshake_expiry(event.t),
                    ..AwaitedRequest::default()
                };
                self.endpoint_wait = Some((exchange, wait));
            }
            Marker::Close | Marker::Error { .. } if exchange.is_some() => {
                self.end_endpoint_wait(exchange);
                self.by_key
                    .retain(|key, wait| key.1 != exchange || wait.outlives_exchange);
            }
            _ => {}
        }
    }

    fn begin(&mut self, event: &Event, id: JsonRpcId, method: &str, params: Option<Json>) {
        let param = |name| params?.get(name);
        let mut wait = AwaitedRequest {
            since: event.t,
            is_probe: method == DISCOVER,
            is_listen: method == LISTEN,
            asked_for_task: param("task").is_some(),
            ..AwaitedRequest::default()
        };
        if matches!(method, "tasks/get" | "tasks/result" | "tasks/cancel") {
            wait.named_task = param("taskId").and_then(Json::string).map(String::from);
        }
        if method == INITIALIZE {
            // A legacy server may ignore the probe, and the client has now stopped waiting for it.
            self.by_key.retain(|_, wait| !wait.is_probe);
        }
        if method == INITIALIZE || method == DISCOVER {
            wait.expires_at = self.handshake_expiry(event.t);
        }
        if self.by_key.len() < MAX_WAITS {
            let key = (id, event.exchange_number);
            self.newest = Some(key.clone());
            self.by_key.insert(key, wait);
        }
    }

    /// When the client will give up a step of the handshake that begins at `now`.
    fn handshake_expiry(&mut self, now: Duration) -> Option<Duration> {
        if let Some(limit) = self.handshake_limit.take() {
            self.handshake_expires_at = now.checked_add(limit);
        }
        self.handshake_expires_at.filter(|expiry| *expiry > now)
    }

    fn end_endpoint_wait(&mut self, exchange: Option<u64>) {
        self.endpoint_wait
            .take_if(|(stream, _)| *stream == exchange);
    }

    fn end(&mut self, id: JsonRpcId, exchange: Option<u64>) {
        if let Some(key) = self.key_of(id, exchange) {
            self.by_key.remove(&key);
        }
    }

    /// The request that `id` means in `exchange`, or else the oldest with that id in any spelling.
    fn key_of(&self, id: JsonRpcId, exchange: Option<u64>) -> Option<WaitKey> {
        let exact = (id, exchange);
        if self.by_key.contains_key(&exact) {
            return Some(exact);
        }
        let mut ids = exact.0.respellings();
        ids.push(exact.0);
        let candidates = self.by_key.keys().filter(|key| ids.contains(&key.0));
        candidates.min_by_key(|key| key.1).cloned()
    }

    /// Notes that the requests of `exchange` may be answered on another HTTP exchange.
    fn outlive_exchange(&mut self, exchange: Option<u64>) {
        for (key, wait) in &mut self.by_key {
            if key.1 == exchange {
                wait.outlives_exchange = true;
            }
        }
    }

    /// Only an HTTP exchange shows which request a question belongs to. Otherwise it may be any.
    fn open_question(&mut self, id: &JsonRpcId, exchange: Option<u64>) {
        let is_exchange_known = self.by_key.keys().any(|key| key.1 == exchange);
        for (key, wait) in &mut self.by_key {
            if !is_exchange_known || key.1 == exchange {
                wait.open_question.get_or_insert_with(|| id.clone());
            }
        }
    }

    /// The requests that waited for this question wait for the server again, from `now` on.
    fn close_question(&mut self, id: &JsonRpcId, now: Duration) {
        for wait in self.by_key.values_mut() {
            if wait.open_question.as_ref() == Some(id) {
                wait.open_question = None;
                wait.begin_again(now);
            }
        }
    }
}

/// The id that a `notifications/cancelled` names.
fn cancelled_id(message: &Message) -> Option<JsonRpcId> {
    match message {
        Message::Notification { method, params } if method == CANCELLED => {
            Some(JsonRpcId::of((*params)?.get("requestId")?))
        }
        _ => None,
    }
}
