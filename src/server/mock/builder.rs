//! Turns a recording into a script, by sorting the server's actions under their causes.
//!
//! The model says which request, HTTP exchange and connection an event belongs to. Where an event
//! belongs to no request, `cause` guesses.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::adapt::adapt_entries;
use super::cause::{ActionCause, OpenRecordedRequest, ServerWorkload};
use super::message_text::MessageText;
use super::request_key::RequestKey;
use super::script::{
    MockScript, RecordedLifecycle, RecordedSender, ScriptEntry, ServerAction, TimedActions,
    client_name,
};
use super::summary::{ChangeTopic, ResponseSummary};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{
    CallId, ConnectionId, EventId, HttpExchange, HttpExchangeId, MessageReader, Outcome,
    ParsedMessage, PayloadReader, Session, SessionView,
};
use crate::protocol::{
    ACKNOWLEDGED, CANCELLED, Era, Json, LISTEN, Message, PROGRESS, ResponseBody, meta,
};
use crate::recording::{Event, EventBody, EventSource, Marker, MissingData, Payload};
use crate::server::front::HttpErrorResponse;

/// A server that still runs this long after its stdin closed ignores the end of its input.
const EXIT_WAIT_AFTER_EOF: Duration = Duration::from_secs(1);
/// The error code with which the SDKs fail the requests in flight when their connection closes.
const CONNECTION_CLOSED: i64 = -32000;
/// The headers of an HTTP error that a client acts on.
const KEPT_HEADERS: [&str; 2] = ["content-type", "retry-after"];

/// Why a recording cannot be served.
#[derive(Debug, thiserror::Error)]
pub(crate) enum UnusableRecordingError {
    #[error("it has no request from a client")]
    NoRequests,
    #[error("it has only the client's side")]
    NoServer,
}

/// Reads every event of the recording, and returns what the mock needs of it.
pub(super) fn build_script(recording: &Recording) -> Result<MockScript, UnusableRecordingError> {
    let session = recording.session();
    if session.lacks(MissingData::Server) {
        return Err(UnusableRecordingError::NoServer);
    }
    let payloads = recording.payloads();
    let messages = MessageReader::new(payloads);
    let mut builder = ScriptBuilder {
        session,
        view: recording.view(),
        payloads,
        messages: &messages,
        entries: Vec::new(),
        lifecycle: RecordedLifecycle::default(),
        entries_without_known_end: Vec::new(),
        versions: HashSet::new(),
        accepts_missing_capabilities: false,
        process: ProcessNotes::default(),
        event: EventId::FIRST,
        is_event_timed: false,
    };
    for event_id in session.next_event().all_before() {
        payloads.with_event(event_id, |event| builder.on_event(event_id, &event));
    }
    builder.finish()
}

/// Builds a script from one event after another. Entries are known by their positions in `entries`.
struct ScriptBuilder<'a> {
    session: &'a Session,
    /// The session at its end, which tells how each request will end.
    view: SessionView<'a>,
    payloads: PayloadReader<'a>,
    messages: &'a MessageReader<'a>,

    entries: Vec<ScriptEntry>,
    lifecycle: RecordedLifecycle,
    /// The requests whose end the recording could not show. They must not be played as hangs.
    entries_without_known_end: Vec<usize>,
    versions: HashSet<String>,
    accepts_missing_capabilities: bool,
    process: ProcessNotes,

    /// The event that is being read.
    event: EventId,
    /// False if an import only guessed the time of that event.
    is_event_timed: bool,
}

/// What the builder notes about the current server process. An HTTP recording has only one.
#[derive(Default)]
struct ProcessNotes {
    /// The position of the first entry that this process received.
    first_entry: usize,
    /// The entry of each request of a client.
    entry_of_request: HashMap<CallId, usize>,
    /// The cause of each request of the server that the client has not answered so far.
    cause_of_server_request: HashMap<CallId, ActionCause>,
    workloads: HashMap<ConnectionId, ServerWorkload>,
    client_names: HashMap<ConnectionId, Arc<str>>,
    /// When the client closed stdin.
    eof_time: Option<Duration>,
    is_signalled: bool,
    has_exited: bool,
}

impl<'a> ScriptBuilder<'a> {
    fn on_event(&mut self, event_id: EventId, event: &Event) {
        self.event = event_id;
        self.is_event_timed =
            !matches!(&event.body, EventBody::Payload(payload) if payload.is_untimed);
        let messages = self.messages;
        match (&event.body, event.from) {
            (EventBody::Marker(marker), from) => self.on_marker(marker, from),
            (EventBody::Payload(payload), EventSource::Client) => {
                messages.read(event_id, payload, |parsed| {
                    self.on_client_message(parsed, payload);
                });
            }
            (EventBody::Payload(payload), EventSource::Server) => {
                messages.read(event_id, payload, |parsed| {
                    self.on_server_message(parsed, payload);
                });
                let is_noise = self.session.messages_in(event_id).next().is_none();
                let is_on_stdio = event.exchange_number.is_none();
                if is_noise && is_on_stdio && !payload.is_partial {
                    let line = Bytes::copy_from_slice(&payload.bytes);
                    let cause = self.likely_cause();
                    self.push(cause, ServerAction::WriteNoise(line));
                }
            }
            (EventBody::Payload(payload), EventSource::Stderr | EventSource::Recorder) => {
                if !self.process.is_signalled {
                    let line = Bytes::copy_from_slice(&payload.bytes);
                    let cause = self.likely_cause_of_failure();
                    self.push(cause, ServerAction::WriteStderr(line));
                }
            }
        }
    }

    fn finish(mut self) -> Result<MockScript, UnusableRecordingError> {
        let exits_at_start = self.lifecycle.on_start.exit_position().is_some();
        if !exits_at_start && self.entries.iter().all(|entry| entry.id.is_none()) {
            return Err(UnusableRecordingError::NoRequests);
        }
        self.note_if_eof_is_ignored();
        if self.session.lacks(MissingData::Process) || self.session.lacks(MissingData::End) {
            self.lifecycle.ignores_eof = false;
        }
        for position in self.entries_without_known_end {
            let entry = &mut self.entries[position];
            if !entry.on_message.ends_wait() && entry.key.method != LISTEN {
                entry.on_message.push(None, ServerAction::UnknownResponse);
            }
        }
        for connection in self.view.connections() {
            if let Some(identity) = connection.identity() {
                self.versions.extend(identity.revision.clone());
            }
        }
        adapt_entries(&mut self.entries);
        let mut script = MockScript::new(self.entries, self.lifecycle);
        script.versions = self.versions;
        script.accepts_missing_capabilities = self.accepts_missing_capabilities;
        Ok(script)
    }

    // The client's messages

    fn on_client_message(&mut self, parsed: ParsedMessage, payload: &Payload) {
        match parsed.message {
            Message::Request { method, params, .. } => {
                if let Some(request) = parsed.request {
                    self.on_client_request(request, &method, params, payload);
                }
            }
            Message::Notification { method, .. } if method == CANCELLED => {
                if let Some(entry) = self.entry_of(parsed.request) {
                    self.cancel(entry);
                }
            }
            Message::Notification { method, params } => {
                let era = Era::of_request(&method, params);
                let entry = self.add_entry(&method, params, era, payload);
                self.start_entry(entry);
            }
            Message::Response { .. } => {
                if let Some(request) = parsed.request
                    && let Some(cause) = self.process.cause_of_server_request.remove(&request)
                {
                    let id = self.session.call(request).id.clone();
                    self.push(cause, ServerAction::AwaitResponse(id));
                    self.workload().last_cause = cause;
                }
            }
        }
    }

    fn on_client_request(
        &mut self,
        request: CallId,
        method: &str,
        params: Option<Json>,
        payload: &Payload,
    ) {
        let record = self.session.call(request);
        // A request that is sent again after a redirect or a login keeps its entry.
        let entry = match self.entry_of(Some(request)) {
            Some(entry) => entry,
            None => self.add_entry(method, params, record.era, payload),
        };
        self.entries[entry].id = Some(record.id.clone());
        self.process.entry_of_request.insert(request, entry);
        self.start_entry(entry);

        let status = self.view.status(request);
        if status.outcome == Outcome::Unknown {
            self.entries_without_known_end.push(entry);
        }
        let unanswered = OpenRecordedRequest {
            entry,
            is_handshake: self.entries[entry].key.is_handshake(),
            is_listen: record.is_listen(),
            is_cancelled: false,
            will_be_answered: status.answer.is_some(),
        };
        self.workload().insert(unanswered);

        if let Some(request_meta) = params.and_then(|params| params.get("_meta"))
            && let Some(version) = request_meta.get_string(meta::PROTOCOL_VERSION)
        {
            self.versions.insert(version.into_owned());
            if request_meta.get(meta::CLIENT_CAPABILITIES).is_none() {
                self.accepts_missing_capabilities = true;
            }
        }
    }

    /// Adds an entry without actions for the current message, and returns its position.
    fn add_entry(
        &mut self,
        method: &str,
        params: Option<Json>,
        era: Era,
        payload: &Payload,
    ) -> usize {
        let entry = ScriptEntry {
            sender: self.sender(method, params),
            line_number: self.session.event(self.event).location.line,
            has_inexact_params: !payload.is_exact(),
            ..ScriptEntry::new(RequestKey::new(method, params), era)
        };
        self.entries.push(entry);
        self.entries.len() - 1
    }

    /// The client that sent the current message. Only HTTP can have more than one.
    fn sender(&mut self, method: &str, params: Option<Json>) -> RecordedSender {
        let Some(exchange) = self.http_exchange() else {
            return RecordedSender::default();
        };
        let names = &mut self.process.client_names;
        if let Some(name) = client_name(method, params) {
            names.insert(exchange.connection, name.into());
        }
        RecordedSender {
            name: names.get(&exchange.connection).cloned(),
            connection: Some(exchange.connection),
        }
    }

    /// Counts the pauses of an entry from now, and drops the actions of any earlier attempt.
    fn start_entry(&mut self, entry: usize) {
        self.entries[entry].on_message = TimedActions::starting_at(self.now());
        self.workload().last_cause = ActionCause::Message(entry);
    }

    fn cancel(&mut self, entry: usize) {
        if self.workload_of(entry).cancel(entry) {
            self.entries[entry].on_cancel = TimedActions::starting_at(self.now());
        }
    }

    // The server's messages

    fn on_server_message(&mut self, parsed: ParsedMessage, payload: &Payload) {
        let text = MessageText::on_one_line(parsed.bytes);
        let mut error_status = None;
        if let Some(exchange) = self.http_exchange()
            && exchange.is_refused()
        {
            // Without an id the body cannot answer a live request, so it stays part of the HTTP error.
            if !text.has_id() {
                return;
            }
            error_status = exchange.status;
        }
        match parsed.message {
            Message::Response { answer, .. } => {
                let action = if payload.is_partial {
                    ServerAction::UnknownResponse
                } else {
                    ServerAction::Respond {
                        response: text,
                        summary: ResponseSummary::of(answer),
                        error_status,
                    }
                };
                // A response to no known request would mean nothing to a live client.
                if let Some(entry) = self.entry_of(parsed.request).or(self.entry_of_exchange()) {
                    self.on_server_response(entry, answer, action);
                }
            }
            _ if payload.is_partial => {}
            Message::Request { id, .. } => {
                let cause = self.cause_of_message();
                if let Some(request) = parsed.request {
                    self.process.cause_of_server_request.insert(request, cause);
                }
                self.push(cause, ServerAction::SendRequest(id, text));
            }
            Message::Notification { method, params } => {
                self.on_server_notification(&method, params, text, parsed.request);
            }
        }
    }

    fn on_server_response(&mut self, entry: usize, answer: ResponseBody, action: ServerAction) {
        let is_listen = self.entries[entry].key.method == LISTEN;
        let workload = self.workload_of(entry);
        let is_cancelled = workload.is_cancelled(entry);
        workload.remove(entry);

        if is_cancelled && (is_listen || answer.error().is_some()) {
            return self.push(ActionCause::Cancel(entry), action);
        }
        if let Some(eof_time) = self.process.eof_time
            && (is_listen || answer.error_code() == Some(CONNECTION_CLOSED))
        {
            self.entries[entry].on_eof = TimedActions::starting_at(eof_time);
            return self.push(ActionCause::EofDuring(entry), action);
        }
        let cause = ActionCause::Message(entry);
        if is_cancelled {
            self.entries[entry].ignores_cancel = true;
            let sent = self.entries[entry].on_message.start;
            let took = self.now().saturating_sub(sent);
            self.push(cause, ServerAction::AwaitCancel(took));
        }
        self.push(cause, action);
    }

    /// `request` is the request that the notification names, which may be one of the server's own.
    fn on_server_notification(
        &mut self,
        method: &str,
        params: Option<Json>,
        text: MessageText,
        request: Option<CallId>,
    ) {
        if method == CANCELLED
            && let Some(request) = request
            && let Some(&cause) = self.process.cause_of_server_request.get(&request)
        {
            let id = self.session.call(request).id.clone();
            return self.push(cause, ServerAction::CancelRequest(id, text));
        }
        match (method, self.entry_of(request)) {
            (PROGRESS, Some(entry)) => {
                if self.workload_of(entry).is_cancelled(entry) {
                    self.entries[entry].ignores_cancel = true;
                }
                let action = ServerAction::SendProgress(text);
                self.push(ActionCause::Message(entry), action);
            }
            (ACKNOWLEDGED | CANCELLED, Some(entry)) => {
                let action = ServerAction::SendListenStatus(text);
                self.push(ActionCause::Message(entry), action);
            }
            // There is no live id that could be put into these.
            (PROGRESS | ACKNOWLEDGED | CANCELLED, None) => {}
            _ => self.on_other_notification(method, params, text),
        }
    }

    /// Adds the action for a notification that is not about one request.
    fn on_other_notification(&mut self, method: &str, params: Option<Json>, text: MessageText) {
        let (cause, action) = match params {
            Some(params) if params.at(&["_meta", meta::SUBSCRIPTION_ID]).is_some() => {
                let topic = ChangeTopic::of(method, params);
                (
                    self.likely_cause(),
                    ServerAction::NotifyListens(text, topic),
                )
            }
            Some(params) if method == "notifications/tasks/status" => {
                let action = ServerAction::SendTaskStatus(text, params.into());
                (self.cause_of_message(), action)
            }
            _ => (self.cause_of_message(), ServerAction::Notify(text)),
        };
        self.push(cause, action);
    }

    // The process and HTTP

    fn on_marker(&mut self, marker: &Marker, from: EventSource) {
        // The mock gets no recorded signal, so it does not play what the server did after one.
        let is_signalled = self.process.is_signalled;
        match marker {
            Marker::Spawn { .. } => self.on_spawn(),
            Marker::Eof if from == EventSource::Client && !is_signalled => {
                self.process.eof_time = Some(self.now());
                self.lifecycle.on_eof = TimedActions::starting_at(self.now());
            }
            Marker::Signal { .. } => {
                self.note_if_eof_is_ignored();
                self.process.is_signalled = true;
            }
            Marker::Exit(exit) if !is_signalled => {
                let cause = match self.process.eof_time {
                    Some(_) => ActionCause::Eof,
                    None => self.likely_cause_of_failure(),
                };
                self.push(cause, ServerAction::Exit(*exit));
                self.process.has_exited = true;
            }
            Marker::Http(_) if from == EventSource::Server => self.on_response_head(),
            Marker::Close | Marker::Error { .. } => self.on_exchange_end(from),
            _ => {}
        }
    }

    fn on_spawn(&mut self) {
        // A client that starts the mock again gets a new mock, which would fail in the same way.
        // So an earlier process in which no request succeeded is left out.
        let first_entry = self.process.first_entry;
        let earlier_entries = &self.entries[first_entry..];
        if !earlier_entries.iter().any(ScriptEntry::has_result) {
            self.entries.truncate(first_entry);
            self.entries_without_known_end
                .retain(|entry| *entry < first_entry);
        }
        self.lifecycle = RecordedLifecycle {
            on_start: TimedActions::starting_at(self.now()),
            ..RecordedLifecycle::default()
        };
        self.process = ProcessNotes {
            first_entry: self.entries.len(),
            ..ProcessNotes::default()
        };
    }

    fn note_if_eof_is_ignored(&mut self) {
        if let Some(eof_time) = self.process.eof_time
            && self.now().saturating_sub(eof_time) >= EXIT_WAIT_AFTER_EOF
            && !self.process.is_signalled
            && !self.process.has_exited
        {
            self.lifecycle.ignores_eof = true;
        }
    }

    fn on_response_head(&mut self) {
        if let Some(exchange) = self.http_exchange()
            && exchange.is_event_stream
            && let Some(entry) = self.entry_of_exchange()
        {
            self.push(ActionCause::Message(entry), ServerAction::OpenStream);
        }
    }

    /// Ends the requests that got no response on their HTTP exchange, and can get none elsewhere.
    fn on_exchange_end(&mut self, from: EventSource) {
        let Some(exchange_id) = self.session.event(self.event).http_exchange else {
            return;
        };
        let exchange = self.session.http_exchange(exchange_id);
        let is_answered_elsewhere = matches!(exchange.status, Some(202 | 300..400));
        if exchange.end != Some(self.event) || is_answered_elsewhere {
            return;
        }
        for request in &exchange.calls {
            let Some(entry) = self.entry_of(Some(*request)) else {
                continue;
            };
            let Some(unanswered) = self.workload_of(entry).get(entry) else {
                continue;
            };
            let is_lost = !unanswered.will_be_answered && !unanswered.is_cancelled;
            let action = if let Some(error) = self.http_error(exchange_id) {
                ServerAction::SendHttpError(error)
            } else if from == EventSource::Client {
                self.cancel(entry);
                continue;
            } else if is_lost {
                ServerAction::EndStream
            } else {
                continue;
            };
            self.workload_of(entry).remove(entry);
            self.push(ActionCause::Message(entry), action);
        }
    }

    /// The response of an HTTP exchange, if it has an error status.
    fn http_error(&self, exchange_id: HttpExchangeId) -> Option<HttpErrorResponse> {
        let exchange = self.session.http_exchange(exchange_id);
        if !exchange.is_refused() {
            return None;
        }
        let head = self.payloads.response_head(exchange_id)?;
        let mut headers = Vec::new();
        for name in KEPT_HEADERS {
            if let Some(value) = head.header(name) {
                headers.push((name.to_owned(), value.to_owned()));
            }
        }
        let body = exchange
            .first_byte
            .and_then(|event| self.payloads.bytes(event));
        Some(HttpErrorResponse {
            status: exchange.status?,
            headers,
            body: body.unwrap_or_default().into(),
        })
    }

    // Questions about the current event

    fn now(&self) -> Duration {
        self.session.event(self.event).time()
    }

    fn http_exchange(&self) -> Option<&'a HttpExchange> {
        let exchange_id = self.session.event(self.event).http_exchange?;
        Some(self.session.http_exchange(exchange_id))
    }

    fn entry_of(&self, request: Option<CallId>) -> Option<usize> {
        self.process.entry_of_request.get(&request?).copied()
    }

    /// The entry of the request that began the current event's HTTP exchange.
    fn entry_of_exchange(&self) -> Option<usize> {
        self.entry_of(self.http_exchange()?.calls.last().copied())
    }

    /// The workload of the current event's connection.
    fn workload(&mut self) -> &mut ServerWorkload {
        let connection = self.session.connection_of(self.event);
        self.process.workloads.entry(connection).or_default()
    }

    /// The workload of the connection on which an entry's message was sent.
    fn workload_of(&mut self, entry: usize) -> &mut ServerWorkload {
        match self.entries[entry].sender.connection {
            Some(connection) => self.process.workloads.entry(connection).or_default(),
            None => self.workload(),
        }
    }

    /// The cause of a message that names no request. On a request's own stream, it is that request.
    fn cause_of_message(&mut self) -> ActionCause {
        match self.entry_of_exchange() {
            Some(entry) => ActionCause::Message(entry),
            None => self.likely_cause(),
        }
    }

    fn likely_cause(&mut self) -> ActionCause {
        let is_input_closed = self.process.eof_time.is_some();
        self.workload().likely_cause(is_input_closed)
    }

    fn likely_cause_of_failure(&mut self) -> ActionCause {
        let is_input_closed = self.process.eof_time.is_some();
        self.workload().likely_cause_of_failure(is_input_closed)
    }

    /// Adds an action, which happened at the current event, to the actions of its cause.
    fn push(&mut self, cause: ActionCause, action: ServerAction) {
        let time = if self.is_event_timed {
            Some(self.now())
        } else {
            None
        };
        let actions = match cause {
            ActionCause::Start => &mut self.lifecycle.on_start,
            ActionCause::Message(entry) => &mut self.entries[entry].on_message,
            ActionCause::Cancel(entry) => &mut self.entries[entry].on_cancel,
            ActionCause::EofDuring(entry) => &mut self.entries[entry].on_eof,
            ActionCause::Eof => &mut self.lifecycle.on_eof,
        };
        actions.push(time, action);
    }
}
