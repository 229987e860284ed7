//! The fold: how one event changes the session. All code that writes to a session is here.
//!
//! [`Session::fold`] is the entry point. The sections after it handle payloads, calls of several
//! requests, markers, injected faults, HTTP, and the ways in which a call ends.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::awaiting_input::RetryKeys;
use super::blocked::ready_time;
use super::call::{CallDeadline, CallHistory, CallNote, RareHistory};
use super::call_state::{CallState, Transition};
use super::connection::{RequestOrigin, VERSION_HEADER};
use super::fold_state::{ClientCalls, OpenCall, ShutdownRequest};
use super::message::{BatchItem, MessageRole};
use super::pairing::{EventRoute, PendingRequests};
use super::samples::ServerPhase;
use super::session::{ClientDeparture, StartupStep};
use super::{
    CallId, CallRecord, ConnectionId, Cursor, EventId, EventKind, FoldedEvent, GAP, HttpExchange,
    HttpExchangeId, HttpHeads, HttpMethod, IndexedEvent, InvalidAcknowledgement, MessageId, NameId,
    Outcome, PairedMessage, RowKind, ServerProcess, Session, SessionView, StopReason, TimelineRow,
};
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::platform::signal;
use crate::protocol::{
    self, ACKNOWLEDGED, CANCELLED, DISCOVER, Envelope, Era, INITIALIZE, InterimResult, Json,
    JsonRpcId, LISTEN, ListKind, Message, PROGRESS, Progress, ResponseBody, SESSION_ID,
    TaskSnapshot, TaskStatus, meta,
};
use crate::recording::{
    Event, EventBody, EventSource, Exit, FaultAction, FaultEvent, FaultStep, HttpHead,
    LineLocation, Marker, Payload, RecordingMode, TransportKind,
};
use crate::text;

/// The session keeps at most this many characters of any text from a peer.
const MAX_LABEL: usize = 200;

/// The messages of one event. Only a batch has more than one.
type PairedMessages<'a> = SmallVec<[PairedMessage<'a>; 1]>;

/// What an event or a message turned out to be.
#[derive(Clone, Copy)]
struct Classification {
    kind: EventKind,
    /// The request that it belongs to.
    request: Option<CallId>,
    /// Whether it needs its own row in the timeline, because no call's row shows it.
    needs_row: bool,
}

impl Classification {
    fn new(kind: EventKind, request: Option<CallId>) -> Self {
        Self {
            kind,
            request,
            needs_row: request.is_none() && kind != EventKind::Bookkeeping,
        }
    }

    /// An event that belongs to no request.
    fn standalone(kind: EventKind) -> Self {
        Self::new(kind, None)
    }

    fn bookkeeping(request: Option<CallId>) -> Self {
        Self::new(EventKind::Bookkeeping, request)
    }
}

/// The members of a request's params that the fold reads.
#[derive(Default)]
struct RequestParams<'a> {
    /// The name of the tool or prompt, or the URI of the resource.
    subject: Option<Json<'a>>,
    has_cursor: bool,
    meta: Option<Json<'a>>,
    progress_token: Option<JsonRpcId>,
    asks_for_task: bool,
    task_id: Option<Json<'a>>,
    /// Whether the request repeats an earlier one, with input or state.
    is_retry: bool,
    request_state: Option<Json<'a>>,
}

impl<'a> RequestParams<'a> {
    fn read(params: Json<'a>) -> Self {
        let [name, uri, cursor, request_meta, task, task_id, input, state] = params.pick([
            "name",
            "uri",
            "cursor",
            "_meta",
            "task",
            "taskId",
            "inputResponses",
            "requestState",
        ]);
        let token = request_meta.and_then(|json| json.get(meta::PROGRESS_TOKEN));
        Self {
            subject: name.or(uri),
            has_cursor: cursor.is_some_and(|cursor| !cursor.is_null()),
            meta: request_meta,
            progress_token: token.map(JsonRpcId::of),
            asks_for_task: task.is_some(),
            task_id,
            is_retry: input.is_some() || state.is_some(),
            request_state: state,
        }
    }
}

impl Session {
    /// Adds an event when nobody observes the fold.
    #[cfg(test)]
    pub(crate) fn push(&mut self, location: LineLocation, event: Option<&Event>) {
        self.fold(location, event, |_, _| {});
    }

    /// Adds the next line of the recording. `None` stands for a damaged line.
    ///
    /// Unless the line is damaged, `observe` then gets the session and the reading of the event.
    pub(crate) fn fold(
        &mut self,
        location: LineLocation,
        event: Option<&Event>,
        observe: impl FnOnce(&Self, &FoldedEvent),
    ) {
        let Some(event) = event else {
            return self.add_damaged_line(location);
        };
        let at = self.next_event();
        let first_new_row = self.rows.len();
        let route = EventRoute {
            from: event.from,
            exchange_number: event.exchange_number,
        };
        let scope = self.state.pending.scope(route);
        // Times in an edited or merged file may go backwards. Times in the session never do.
        self.state.now = self.state.now.max(event.t);
        self.state.http_exchange = route
            .exchange_number
            .and_then(|number| self.state.exchange_ids.get(&number).copied());

        let text = match (event.json, &event.body) {
            (Some(json), _) => json.text().into(),
            (None, EventBody::Payload(payload)) => text::lossy(&payload.bytes),
            (None, EventBody::Marker(_)) => "".into(),
        };
        let mut messages = PairedMessages::new();
        let (class, size) = match &event.body {
            EventBody::Payload(payload) => (
                self.on_payload(route, payload, &text, event.json, &mut messages),
                payload.bytes.len(),
            ),
            EventBody::Marker(marker) => (self.on_marker(route, marker), 0),
        };
        self.add_rows(class, first_new_row);
        self.events.push(IndexedEvent {
            micros: self.now_in_micros(),
            location,
            size: size.try_into().unwrap_or(u32::MAX),
            from: event.from,
            kind: class.kind,
            call: class.request,
            http_exchange: self.state.http_exchange,
            has_messages: !messages.is_empty(),
        });

        let folded = FoldedEvent {
            at,
            event,
            connection: self.connection_of(at),
            scope,
            http: self.current_heads(),
            text: &text,
            messages: &messages,
            stopped: &self.state.stopped,
            lost: &self.state.lost,
        };
        observe(self, &folded);

        self.state.stopped.clear();
        self.state.lost.clear();
        if let Some(exchange) = self.state.http_exchange
            && self.http_exchange(exchange).end.is_some()
        {
            self.state.open_heads.remove(&exchange);
        }
    }

    fn add_damaged_line(&mut self, location: LineLocation) {
        self.damaged.push(self.next_event());
        let class = Classification::standalone(EventKind::Damaged);
        self.add_rows(class, self.rows.len());
        self.events.push(IndexedEvent {
            micros: self.now_in_micros(),
            location,
            size: 0,
            from: EventSource::Recorder,
            kind: class.kind,
            call: None,
            http_exchange: None,
            has_messages: false,
        });
    }

    /// Adds the row of the current event, and that of the silence before it, where they are needed.
    ///
    /// The rows of any calls that the event began are already there, from `first_new_row` on.
    fn add_rows(&mut self, class: Classification, first_new_row: usize) {
        // Closing a stream is bookkeeping, unless a modern client cancels a call that way.
        if class.kind == EventKind::Bookkeeping && self.state.stopped.is_empty() {
            return;
        }
        let event = self.next_event();
        let was_silent = self
            .activity
            .last()
            .is_some_and(|last| self.since(*last) >= GAP);
        if was_silent && (class.needs_row || !self.is_routine_update(class)) {
            let kind = RowKind::Gap;
            self.rows.insert(first_new_row, TimelineRow { event, kind });
        }
        self.activity.push(event);
        if class.needs_row {
            let kind = RowKind::Event;
            self.rows.push(TimelineRow { event, kind });
        }
    }

    /// Whether an event is a notification other than a cancel, or a part of a task's poll. A row
    /// of silence before each of those would push the call's row off the screen.
    fn is_routine_update(&self, class: Classification) -> bool {
        let method = self.notification_method(self.current_message());
        method.is_some_and(|method| method != CANCELLED)
            || class.request.is_some_and(|request| !self.is_round(request))
    }

    fn now_in_micros(&self) -> u64 {
        self.state.now.as_micros().try_into().unwrap_or(u64::MAX)
    }

    /// The time from an earlier event to the current one.
    fn since(&self, event: EventId) -> Duration {
        self.state.now.saturating_sub(self.event(event).time())
    }

    /// The session just before the current event.
    fn view_so_far(&self) -> SessionView<'_> {
        self.at(Cursor {
            next_event: self.next_event(),
            now: self.state.now,
            is_final: false,
        })
    }

    fn current_message(&self) -> MessageId {
        MessageId {
            event: self.next_event(),
            position: self.state.position,
        }
    }

    fn current_connection(&self) -> ConnectionId {
        match self.state.http_exchange {
            Some(exchange) => self.http_exchange(exchange).connection,
            None => self.connections.process_at(self.next_event()),
        }
    }

    /// Whether a request was sent before the current event, and not earlier in the same batch.
    fn is_from_earlier_event(&self, request: CallId) -> bool {
        self.call(request).request < self.next_event()
    }

    fn intern(&mut self, name: &str) -> NameId {
        self.names.intern(&text::shorten(name, MAX_LABEL))
    }

    // Payloads

    fn on_stderr(&mut self, text: &str) -> Classification {
        let event = self.next_event();
        let last_line = self.stderr.lines.last();
        let pause = last_line.map_or(Duration::MAX, |line| self.since(*line));
        let is_interrupted = self.activity.last() != last_line;
        Classification {
            needs_row: self.stderr.push(event, text, pause, is_interrupted),
            ..Classification::standalone(EventKind::Stderr)
        }
    }

    fn on_payload<'a>(
        &mut self,
        route: EventRoute,
        payload: &Payload,
        text: &'a str,
        json: Option<Json<'a>>,
        messages: &mut PairedMessages<'a>,
    ) -> Classification {
        let event = self.next_event();
        self.on_http_payload(route, payload);
        if payload.is_torn {
            return Classification::standalone(EventKind::Noise);
        }
        if route.exchange_number.is_some() && payload.only_maintains_stream() {
            return Classification::bookkeeping(None);
        }
        match route.from {
            EventSource::Stderr | EventSource::Recorder => return self.on_stderr(text),
            EventSource::Server => self.server_payloads.push(event),
            EventSource::Client => {
                self.client_payloads.push(event);
                self.note_startup_step();
            }
        }
        if payload.cut.is_some() && text.trim_ascii_start().starts_with(['{', '[']) {
            self.missing.oversized.push(event);
            self.missing.lost_messages.push(event);
        }
        self.missing.has_untimed_message |= payload.is_untimed;
        if let Some(class) = self.on_login_challenge(route) {
            return class;
        }

        let mut classes = SmallVec::<[Classification; 1]>::new();
        for envelope in Envelope::all_in_json(json.or_else(|| Envelope::parse(text))) {
            self.state.position = classes.len() as u32;
            let same_id = match &envelope.message {
                Message::Request { id, .. } => {
                    self.state.pending.with_same_id(route, id, &self.calls)
                }
                _ => None,
            };
            let class = self.on_message(route, &envelope.message, payload.is_partial);
            classes.push(class);
            let token_owner = match &envelope.message {
                Message::Notification { method, params } if method == PROGRESS => {
                    class.request.or_else(|| {
                        let token = JsonRpcId::of((*params)?.get(meta::PROGRESS_TOKEN)?);
                        self.state.pending.last_with_token(route, token)
                    })
                }
                _ => None,
            };
            messages.push(PairedMessage {
                envelope,
                call: class.request,
                token_owner,
                with_same_id: same_id.filter(|other| Some(*other) != class.request),
            });
        }
        self.state.position = 0;

        let Some(first) = classes.first() else {
            let noise = Classification::standalone(EventKind::Noise);
            return self.on_http_body_without_message(route).unwrap_or(noise);
        };
        if let Some(exchange) = self.state.pending.exchange_mut(route) {
            exchange.is_unreadable = false;
        }
        if classes.len() > 1 {
            let items = classes.iter().map(|class| BatchItem {
                kind: class.kind,
                call: class.request,
            });
            self.batches.items.insert(event, items.collect());
        }
        Classification {
            needs_row: classes.iter().any(|class| class.needs_row),
            ..*first
        }
    }

    /// `is_partial` says that an import holds only some members of the message.
    fn on_message(
        &mut self,
        route: EventRoute,
        message: &Message,
        is_partial: bool,
    ) -> Classification {
        match message {
            Message::Request { id, method, params } => self.on_request(route, id, method, *params),
            Message::Response { id, answer } => self.on_response(route, id.as_ref(), *answer),
            Message::Notification { method, params } => {
                if is_partial
                    && method == CANCELLED
                    && params.and_then(|params| params.get("requestId")).is_none()
                {
                    let cancel = (self.next_event(), route.from);
                    self.missing.cancels_without_id.push(cancel);
                }
                self.on_notification(route, method, *params)
            }
        }
    }

    fn on_request(
        &mut self,
        route: EventRoute,
        id: &JsonRpcId,
        method: &str,
        json: Option<Json>,
    ) -> Classification {
        let event = self.next_event();
        let params = json.map(RequestParams::read).unwrap_or_default();
        let resent = self.state.pending.take_resent(id, &self.calls);
        let era = Era::of_request(method, json);
        let request = resent.unwrap_or_else(|| self.add_request(route, id, method, era, &params));

        if route.from == EventSource::Client {
            match method {
                DISCOVER | INITIALIZE => {
                    self.faults.on_handshake(self.state.http_exchange);
                    self.startup_steps.push(event, StartupStep::Preparation);
                    if resent.is_none() {
                        self.handshakes.push(event, request);
                    }
                }
                LISTEN => self.state.latest_listen = Some(request),
                _ if protocol::is_call(method)
                    && self.startup_steps.latest() == Some(&StartupStep::Preparation) =>
                {
                    self.startup_steps.push(event, StartupStep::FirstCall);
                }
                _ => {}
            }
            self.add_to_http_exchange(request, &params);
            if resent.is_none() {
                self.identify_client(json);
                self.join_or_begin_call(request, &params);
            }
            if let Some(exchange) = self.state.pending.exchange(route) {
                self.note(request, CallNote::Http(exchange.request_head));
            }
        }
        if resent.is_none() && self.call_of(request) == request {
            self.open_calls.insert(request, event);
            let kind = RowKind::Call(request);
            self.rows.push(TimelineRow { event, kind });
        }
        let token = params.progress_token;
        self.state
            .pending
            .insert(route, id.clone(), token, request, &self.calls);
        Classification::new(EventKind::Request, Some(request))
    }

    fn add_request(
        &mut self,
        route: EventRoute,
        id: &JsonRpcId,
        method: &str,
        era: Era,
        params: &RequestParams,
    ) -> CallId {
        let request = CallId::from_index(self.calls.len());
        let method = self.intern(method);
        let subject = params.subject.and_then(Json::string);
        let subject = subject.map(|subject| self.intern(&subject));
        self.calls.push(CallRecord {
            id: id.clone(),
            from: route.from,
            method: self.names[method].clone(),
            subject: subject.map(|name| self.names[name].clone()),
            era,
            request: self.next_event(),
            continues: None,
            response: None,
            answer: None,
            stop: None,
            lost: None,
            history: None,
        });
        self.batches
            .set_position(request, MessageRole::Request, self.state.position);
        if params.has_cursor {
            self.state.later_pages.insert(request);
        }
        request
    }

    /// Learns from a client's request who the client is, and which revision it proposes.
    fn identify_client(&mut self, params: Option<Json>) {
        let event = self.next_event();
        if params.is_some() {
            self.identity.on_request(event, params, None);
        }
        let connection = self.current_connection();
        let identity = &mut self.connections.occupy(connection).identity;
        if identity.is_settled() {
            return;
        }
        let exchange = self.state.http_exchange;
        let heads = exchange.and_then(|exchange| self.state.open_heads.get(&exchange));
        let version = heads.and_then(|heads| heads.request.header(VERSION_HEADER));
        if params.is_some() || version.is_some() {
            identity.on_request(event, params, version);
        }
    }

    fn on_response(
        &mut self,
        route: EventRoute,
        id: Option<&JsonRpcId>,
        answer: ResponseBody,
    ) -> Classification {
        let Some(request) = self.state.pending.answered_by(route, id, &self.calls) else {
            return Classification::standalone(EventKind::Response);
        };
        self.state.pending.remove(request);
        let message = self.current_message();
        self.calls[request.index()].response = Some(message.event);
        self.batches
            .set_position(request, MessageRole::Response, message.position);

        let call = self.call_of(request);
        if call != request {
            self.set_answer(request, outcome_of(answer));
        }
        match self.advance_call(request, answer) {
            Some(outcome) if self.call(call).answer.is_none() => self.set_answer(call, outcome),
            _ => self.note(request, CallNote::Related),
        }

        let is_first_page = !self.state.later_pages.remove(&request);
        if let Some(result) = answer.result()
            && route.from == EventSource::Server
        {
            let connection = if self.is_from_earlier_event(request) {
                self.connection_of_call(request)
            } else {
                self.current_connection()
            };
            let method = &self.calls[request.index()].method;
            self.identity.on_result(message, method, result);
            let identity = &mut self.connections.occupy(connection).identity;
            identity.on_result(message, method, result);
            if let Some(kind) = ListKind::of_method(method) {
                self.connections
                    .add_page(connection, kind, message, is_first_page);
            }
        }
        Classification::new(EventKind::Response, Some(request))
    }

    fn on_notification(
        &mut self,
        route: EventRoute,
        method: &str,
        params: Option<Json>,
    ) -> Classification {
        let name = self.intern(method);
        self.notifications.push((self.current_message(), name));
        let kind = EventKind::Notification;
        let is_resent = self.state.pending.note_notification(route, name);
        if is_resent && method != CANCELLED {
            return Classification {
                needs_row: false,
                ..Classification::standalone(kind)
            };
        }
        let request = match (method, params) {
            (PROGRESS, Some(params)) => self.on_progress(route, params),
            (CANCELLED, Some(params)) => self.on_cancel(route, params),
            ("notifications/tasks" | "notifications/tasks/status", Some(params)) => {
                self.on_task_notification(params)
            }
            _ => {
                let listen = self.on_subscribed_notification(route, method, params);
                // A change that a listen reports gets its own row. The acknowledgement does not.
                return Classification {
                    needs_row: listen.is_none() || method != ACKNOWLEDGED,
                    ..Classification::new(kind, listen)
                };
            }
        };
        Classification::new(kind, request)
    }

    /// Notes a notification under the listen that it names, and returns that listen.
    fn on_subscribed_notification(
        &mut self,
        route: EventRoute,
        method: &str,
        params: Option<Json>,
    ) -> Option<CallId> {
        let id = params.and_then(|params| params.get("_meta")?.get(meta::SUBSCRIPTION_ID));
        let listen =
            id.and_then(|id| self.in_flight(route, EventSource::Client, JsonRpcId::of(id)));
        if let Some(listen) = listen {
            self.note(listen, CallNote::Related);
        } else if method == ACKNOWLEDGED {
            let problem = match id {
                Some(_) => InvalidAcknowledgement::OtherId,
                None => InvalidAcknowledgement::NoId,
            };
            self.on_invalid_acknowledgement(route, problem);
        }
        listen
    }

    /// Handles an acknowledgement that names no open listen. It is noted under the listen that it
    /// was most likely meant for.
    fn on_invalid_acknowledgement(&mut self, route: EventRoute, problem: InvalidAcknowledgement) {
        let candidate = match self.state.pending.exchange(route) {
            Some(exchange) => exchange.requests.first().copied(),
            None => self.state.latest_listen,
        };
        if let Some(listen) = candidate
            && route.from == EventSource::Server
            && self.call(listen).is_open()
            && self.view_so_far().owes_acknowledgement(listen)
        {
            self.note(listen, CallNote::InvalidAcknowledgement(problem));
        }
    }

    fn on_progress(&mut self, route: EventRoute, params: Json) -> Option<CallId> {
        let (token, mut progress) = Progress::of(params)?;
        progress.message = progress
            .message
            .map(|message| text::shorten(&message, MAX_LABEL).into());
        let request = self.state.pending.with_token(route, token)?;
        let event = self.next_event();
        let history = self.history_of(self.call_of(request));
        history.progress.push(event, Box::new(progress));
        self.note(request, CallNote::Related);
        Some(request)
    }

    fn on_cancel(&mut self, route: EventRoute, params: Json) -> Option<CallId> {
        let id = JsonRpcId::of(params.get("requestId")?);
        // A side cancels only its own requests, except that a server may cancel a client's listen.
        let request = self.in_flight(route, route.from, id.clone()).or_else(|| {
            self.in_flight(route, EventSource::Client, id)
                .filter(|request| self.call(*request).is_listen())
        })?;
        if !self.is_round(request) {
            return None;
        }
        self.cancel(request, route.from, params.get_string("reason").as_deref());
        Some(request)
    }

    fn in_flight(&self, route: EventRoute, sender: EventSource, id: JsonRpcId) -> Option<CallId> {
        self.state.pending.in_flight(route, sender, id, &self.calls)
    }

    /// Notes the current event as a step of the startup, unless the client has made a call.
    fn note_startup_step(&mut self) {
        if self.startup_steps.latest() != Some(&StartupStep::FirstCall) {
            self.startup_steps
                .push(self.next_event(), StartupStep::Preparation);
        }
    }

    // Calls of several requests: input rounds and tasks

    /// Makes a client's request a follow-up of the call that it continues, or else a new call.
    fn join_or_begin_call(&mut self, request: CallId, params: &RequestParams) {
        let Some(call) = self.continued_call(request, params) else {
            let id = self.call(request).id.clone();
            let calls = &mut self.state.client_calls;
            if params.asks_for_task {
                calls.without_task.insert(request);
            }
            let open = OpenCall {
                token: params.progress_token.clone(),
                asked_for_task: params.asks_for_task,
                awaits_result: false,
            };
            calls.open.insert(request, open);
            calls.by_id.insert(id, request);
            return;
        };
        self.calls[request.index()].continues = Some(call);
        self.note(request, CallNote::FollowUp(request));
        match &*self.call(request).method.clone() {
            "tasks/get" => {}
            // Cancelling a task is a decision and not a timeout, whenever it comes.
            "tasks/cancel" => self.stop(call, StopReason::Cancelled),
            "tasks/result" => {
                let open = self.state.client_calls.open.entry(call).or_default();
                open.awaits_result = true;
            }
            "tasks/update" => self.change_state(call, Transition::InputGiven),
            _ => {
                self.change_state(call, Transition::InputGiven);
                self.change_state(call, Transition::NextRound);
            }
        }
    }

    /// The call that a request continues, as a request about its task or as its next round.
    fn continued_call(&mut self, request: CallId, params: &RequestParams) -> Option<CallId> {
        let record = self.call(request);
        let calls = &self.state.client_calls;
        if record.method.starts_with("tasks/") {
            return calls.by_task.get(&*params.task_id?.string()?).copied();
        }
        if !params.is_retry {
            return None;
        }
        let is_alike = |call| {
            let first = self.call(call);
            first.method == record.method && first.subject == record.subject
        };
        let keys = RetryKeys::new(params.request_state, params.progress_token.as_ref());
        let call = calls.awaiting_input.best_match(keys, is_alike)?;
        self.state.client_calls.awaiting_input.remove(call);
        Some(call)
    }

    /// Applies a response to its call. Returns the final outcome, or `None` if the call goes on.
    fn advance_call(&mut self, request: CallId, answer: ResponseBody) -> Option<Outcome> {
        if !self.is_round(request) {
            return self.on_task_response(request, answer);
        }
        let call = self.call_of(request);
        let calls = &mut self.state.client_calls;
        let (Some(result), Some(open)) = (answer.result(), calls.open.get(&call)) else {
            return Some(outcome_of(answer));
        };
        // A client that has given up will not continue the call, so even an interim result ends it.
        if self.calls[call.index()].stop.is_some() {
            return Some(outcome_of(answer));
        }
        match InterimResult::of(result, open.asked_for_task) {
            Some(InterimResult::InputRequired { requests, state })
                if requests.or(state).is_some() =>
            {
                let keys = RetryKeys::new(state, open.token.as_ref());
                let event = EventId::from_index(self.events.len());
                calls.awaiting_input.insert(call, event, keys);
                self.change_state(call, Transition::InputWanted);
                None
            }
            Some(InterimResult::Task(task)) => {
                calls.by_task.insert((*task.id).into(), call);
                self.on_task_status(call, &task);
                None
            }
            _ => Some(outcome_of(answer)),
        }
    }

    /// Applies the response to a `tasks/` request. Returns the call's outcome if the call has ended.
    fn on_task_response(&mut self, request: CallId, answer: ResponseBody) -> Option<Outcome> {
        let call = self.call_of(request);
        let is_result_request = &*self.call(request).method == "tasks/result";
        match answer {
            ResponseBody::Result(_) if is_result_request => Some(outcome_of(answer)),
            ResponseBody::Result(result) => self.on_task_status(call, &TaskSnapshot::of(result)?),
            // After a cancel, an error only confirms the cancel.
            ResponseBody::Error(_) if self.call(call).stop.is_some() => None,
            ResponseBody::Error(_) => {
                let open = self.state.client_calls.open.get(&call);
                if !is_result_request && open.is_some_and(|open| open.awaits_result) {
                    None
                } else {
                    Some(Outcome::Error)
                }
            }
        }
    }

    /// Applies a notification of a task's status, and returns the task's call.
    fn on_task_notification(&mut self, params: Json) -> Option<CallId> {
        let task = TaskSnapshot::of(params)?;
        let calls = &self.state.client_calls;
        let call = match calls.by_task.get(&*task.id) {
            Some(call) => *call,
            // A task's first status may arrive before the result that names the task.
            None if calls.without_task.len() == 1 => *calls.without_task.iter().next()?,
            None => return None,
        };
        if let Some(outcome) = self.on_task_status(call, &task) {
            self.set_answer(call, outcome);
        }
        self.note(call, CallNote::Related);
        Some(call)
    }

    /// Applies a task's status. Returns the call's outcome if the status holds a result or an error.
    fn on_task_status(&mut self, call: CallId, task: &TaskSnapshot) -> Option<Outcome> {
        self.state.client_calls.without_task.remove(&call);
        let summary: Box<str> = text::shorten(&task.summary(), MAX_LABEL).into();
        let state = CallState::after(self.call(call).changes(EventId::MAX), self.state.now);
        if state.task != Some((task.status, &summary)) {
            self.change_state(call, Transition::Task(task.status, summary));
            // A modern task holds its questions. A legacy server asks them in requests of its own.
            if task.status == TaskStatus::InputRequired && task.input_requests.is_some() {
                self.change_state(call, Transition::InputWanted);
            } else {
                self.change_state(call, Transition::InputGiven);
            }
        }
        match task.status {
            TaskStatus::Completed => task
                .result
                .map(|result| outcome_of(ResponseBody::Result(result))),
            TaskStatus::Failed if task.error.is_some() => Some(Outcome::Error),
            TaskStatus::Cancelled if self.call(call).stop.is_none() => {
                self.stop(call, StopReason::Cancelled);
                None
            }
            _ => None,
        }
    }

    // Markers

    fn on_marker(&mut self, route: EventRoute, marker: &Marker) -> Classification {
        let event = self.next_event();
        match marker {
            Marker::Spawn { pid } => self.on_spawn(*pid),
            Marker::Exit(exit) => self.on_exit(*exit),
            Marker::Eof => match route.from {
                EventSource::Server => {
                    self.update_process(|process| process.has_closed_output = true)
                }
                EventSource::Client => self.on_shutdown_request(false),
                EventSource::Stderr | EventSource::Recorder => {}
            },
            Marker::Signal { .. } => self.on_shutdown_request(true),
            Marker::End => self.end = self.end.or(Some(event)),
            Marker::Deadline { id, ms, limit_ms } => {
                let call = self.call_with_id(id);
                if let Some(call) = call {
                    let deadline = CallDeadline {
                        left: Duration::from_millis(*ms),
                        limit: Duration::from_millis(limit_ms.unwrap_or(*ms)),
                    };
                    self.rare_history_of(call).deadlines.push(event, deadline);
                    self.note(call, CallNote::Related);
                }
                return Classification::bookkeeping(call);
            }
            Marker::DeadlineExpired { id } => {
                let call = self.call_with_id(id);
                if let Some(call) = call {
                    self.stop(call, StopReason::DeadlineExpired);
                }
                return Classification::new(EventKind::Lifecycle, call);
            }
            Marker::Cancel { id } => {
                let call = self.call_with_id(id);
                if let Some(call) = call {
                    self.cancel(call, route.from, None);
                }
                return Classification::new(EventKind::Lifecycle, call);
            }
            Marker::AwaitingUser { id, done } => {
                let Some(call) = self.call_with_id(id) else {
                    return Classification::bookkeeping(None);
                };
                self.change_state(call, Transition::WaitsForUser(!done));
                self.note(call, CallNote::Related);
                return Classification::new(EventKind::Lifecycle, Some(call));
            }
            Marker::Failed { id, .. } => {
                // HTTP's own events may have ended the call already.
                let Some(call) = self.call_with_id(id) else {
                    return Classification::bookkeeping(None);
                };
                if self.call(call).was_last_refused() {
                    self.set_answer(call, Outcome::Error);
                } else {
                    self.lose(call);
                }
            }
            Marker::Http(head) => return self.on_http_head(route, head),
            Marker::Fault(fault) => return self.on_fault(route, fault),
            Marker::Close => {
                // Only a fault makes the recorder close an exchange.
                if route.from == EventSource::Recorder {
                    self.faults
                        .failed_exchanges
                        .extend(self.state.http_exchange);
                }
                let request = self.on_http_end(route);
                if route.from == EventSource::Client {
                    self.on_client_closed_stream();
                }
                return Classification::bookkeeping(request);
            }
            Marker::Error { .. } => {
                self.on_http_end(route);
            }
            Marker::Transport { transport } => {
                self.transport.push(event, *transport);
                return Classification::bookkeeping(None);
            }
            Marker::Auth { step, .. } => {
                // The refused requests wait for the user from the `login` step until the next step.
                for request in self.state.pending.awaiting_resend(&self.calls) {
                    let transition = Transition::WaitsForUser(step == "login");
                    self.change_state(self.call_of(request), transition);
                }
            }
            Marker::Stacks(stacks) => {
                self.stacks.push(event, (**stacks).clone());
                // Stacks get a row. They count as bookkeeping, so that they do not end a silence.
                let kind = RowKind::Event;
                self.rows.push(TimelineRow { event, kind });
                return Classification::bookkeeping(None);
            }
            Marker::Gap => self.missing.lost_messages.push(event),
            Marker::StderrBlocked | Marker::UnfinishedLine { .. } => {}
            Marker::Sample(sample) => {
                let phase = ServerPhase {
                    is_starting: ready_time(self.view_so_far()).is_none(),
                    is_stopping: self.state.shutdown.is_some(),
                };
                self.samples.push(event, self.state.now, sample, phase);
                return Classification::bookkeeping(None);
            }
            Marker::Launch(facts) => {
                self.launches.push(event, (**facts).clone());
                return Classification::bookkeeping(None);
            }
            Marker::Alive | Marker::Interrupted | Marker::Unknown => {
                return Classification::bookkeeping(None);
            }
        }
        Classification::standalone(EventKind::Lifecycle)
    }

    /// The open call that a marker of mcptick's own client names.
    fn call_with_id(&self, id: &JsonRpcId) -> Option<CallId> {
        self.state.client_calls.by_id.get(id).copied()
    }

    fn on_spawn(&mut self, pid: Option<u32>) {
        self.stderr.end_block();
        let event = self.next_event();
        self.lose_open_calls(None);
        self.state.pending = PendingRequests::default();
        self.state.client_calls = ClientCalls::default();
        self.state.shutdown = None;
        let process = ServerProcess {
            pid,
            spawned: event,
            ..ServerProcess::default()
        };
        self.process.push(event, process);
        self.samples.on_restart();
        self.identity.reset(event);
        self.connections.on_spawn(event);
        self.startup_steps.push(event, StartupStep::Preparation);
    }

    fn on_shutdown_request(&mut self, is_signal: bool) {
        // A client that stops a server whose output has already ended is only cleaning up.
        let process = self.process.latest();
        let is_cleanup = process.is_some_and(|process| process.has_closed_output);
        if !is_cleanup && self.state.shutdown.is_none() {
            let event = self.next_event();
            self.state.shutdown = Some(ShutdownRequest { event, is_signal });
        }
        self.update_process(|process| process.was_told_to_stop |= !is_cleanup);
    }

    fn on_exit(&mut self, exit: Exit) {
        let lost_calls = self.lose_open_calls(Some(exit));
        let was_ended_by_host = self.was_ended_by_host(exit, &lost_calls);
        self.update_process(|process| {
            process.was_told_to_stop |= was_ended_by_host;
            process.exit = Some(exit);
            process.orphans = lost_calls;
        });
    }

    /// Whether an idle server died of a signal that asks it to stop. Hosts send such a signal to the
    /// whole process tree when they quit, so the recorder may never see the signal itself.
    fn was_ended_by_host(&self, exit: Exit, lost_calls: &[CallId]) -> bool {
        let died_of = |number: i32| exit.signal == Some(number) || exit.code == Some(128 + number);
        let stop_signals = [signal::TERMINATE, signal::INTERRUPT, signal::HANG_UP];
        let was_idle = lost_calls
            .iter()
            .all(|call| self.call(*call).from != EventSource::Client);
        self.header.mode != RecordingMode::Client
            && stop_signals.into_iter().any(died_of)
            && was_idle
    }

    /// Records a change to the server's process, unless the process has exited.
    fn update_process(&mut self, change: impl FnOnce(&mut ServerProcess)) {
        let mut process = self.process.latest().cloned().unwrap_or_default();
        if process.exit.is_none() {
            change(&mut process);
            self.process.push(self.next_event(), process);
        }
    }

    // Injected faults

    fn on_fault(&mut self, route: EventRoute, fault: &FaultEvent) -> Classification {
        // The request is looked up at the `Matched` step. A later step may come after the answer,
        // when the request is no longer in flight.
        let key = (route.exchange_number, fault.id.clone());
        if fault.step == FaultStep::Matched {
            match self.in_flight(route, EventSource::Client, fault.id.clone()) {
                Some(request) => self.faults.matched.insert(key.clone(), request),
                None => self.faults.matched.remove(&key),
            };
        }
        let request = self.faults.matched.get(&key).copied();
        if let Some(request) = request {
            self.note(request, CallNote::Related);
            self.faults.chosen.insert(self.call_of(request));
            if fault.step == FaultStep::Applied {
                self.apply_fault(request, fault.action);
            }
        }
        if fault.step == FaultStep::Matched {
            return Classification::bookkeeping(request);
        }
        Classification {
            needs_row: true,
            ..Classification::new(EventKind::Lifecycle, request)
        }
    }

    /// A call keeps the answer that the server gave, so only some actions change how it ends.
    fn apply_fault(&mut self, request: CallId, action: FaultAction) {
        let event = self.next_event();
        let call = self.call_of(request);
        self.faults.applied.entry(call).or_insert((event, action));
        if !protocol::is_call(&self.call(call).method) {
            self.faults.first_in_setup.get_or_insert(event);
        }
        if &*self.call(call).method == INITIALIZE && !matches!(action, FaultAction::Delay { .. }) {
            self.faults.has_failed_initialize = true;
        }
        match action {
            FaultAction::Cancel { .. } if self.is_round(request) => {
                self.stop(request, StopReason::Cancelled);
            }
            FaultAction::Status { .. } => {
                self.faults.failed_requests.extend([request, call]);
                self.faults
                    .failed_exchanges
                    .extend(self.state.http_exchange);
            }
            FaultAction::Cut { .. } => self.on_cut(request),
            _ => {}
        }
    }

    /// Loses the calls whose answers would have come on the same stream as that of `request`.
    fn on_cut(&mut self, request: CallId) {
        let mut calls: Vec<_> = self.open_calls.current().collect();
        if self.state.http_exchange.is_none() {
            self.faults.process_cut = Some(self.next_event());
            self.update_process(|process| process.was_told_to_stop = true);
        } else if self.transport_before(EventId::MAX) == TransportKind::Sse {
            let connection = self.connection_of_call(request);
            calls.retain(|call| self.connection_of_call(*call) == connection);
        } else {
            calls.retain(|call| *call == self.call_of(request) && self.is_round(request));
        }
        self.faults.failed_requests.insert(request);
        for call in calls {
            self.faults.failed_requests.insert(call);
            self.lose(call);
        }
    }

    // HTTP

    fn current_heads(&self) -> Option<&HttpHeads> {
        self.state.open_heads.get(&self.state.http_exchange?)
    }

    fn current_exchange_mut(&mut self) -> Option<&mut HttpExchange> {
        Some(&mut self.http_exchanges[self.state.http_exchange?.index()])
    }

    fn on_http_head(&mut self, route: EventRoute, head: &Arc<HttpHead>) -> Classification {
        let event = self.next_event();
        if let Some(number) = route.exchange_number {
            if route.from == EventSource::Client {
                self.begin_http_exchange(number, head);
            } else {
                self.on_response_head(head);
            }
            let is_own_client = self.header.mode == RecordingMode::Client;
            if let Some(exchange) = self.state.pending.exchange_mut(route) {
                exchange.status = head.status;
                // mcptick's own client decompresses such a response, or records that it failed.
                exchange.is_unreadable =
                    !is_own_client && head.status == Some(200) && head.is_compressed();
                exchange.awaits_login =
                    is_own_client && exchange.is_post && matches!(head.status, Some(401 | 403));
            } else {
                self.state.pending.open_exchange(number, head, event);
            }
        }
        let request = self.note_http_event(route);
        // With 405, a server only says that it has no GET stream, or takes no DELETE.
        let is_error = head
            .status
            .is_some_and(|status| status >= 400 && status != 405);
        if is_error && request.is_none() {
            Classification::standalone(EventKind::Lifecycle)
        } else {
            Classification::bookkeeping(request)
        }
    }

    fn begin_http_exchange(&mut self, number: u64, head: &Arc<HttpHead>) {
        let event = self.next_event();
        let id = HttpExchangeId::from_index(self.http_exchanges.len());
        let connection = self.connections.on_request_head(event, head);
        self.http_exchanges
            .push(HttpExchange::new(event, head, connection));
        self.state.exchange_ids.insert(number, id);
        // On a resumed stream, the server may send an answer again that a fault kept from the client.
        let is_resumed = !self.faults.applied.is_empty() && head.header("last-event-id").is_some();
        if is_resumed || self.faults.has_failed_initialize {
            self.faults.failed_exchanges.insert(id);
        }
        self.state.http_exchange = Some(id);
        let heads = HttpHeads {
            id,
            request: head.clone(),
            response: None,
        };
        self.state.open_heads.insert(id, heads);
        if HttpMethod::of(head) == HttpMethod::Delete && head.header(SESSION_ID).is_some() {
            self.abandon_connection(connection);
        }
    }

    fn on_response_head(&mut self, head: &Arc<HttpHead>) {
        let event = self.next_event();
        let Some(id) = self.state.http_exchange else {
            return;
        };
        let exchange = &mut self.http_exchanges[id.index()];
        exchange.set_response(event, head);
        let Some(heads) = self.state.open_heads.get_mut(&id) else {
            return;
        };
        heads.response = Some(head.clone());
        let is_initialize = |request: &CallId| &*self.calls[request.index()].method == INITIALIZE;
        if exchange.calls.iter().any(is_initialize)
            && let Some(session_id) = head.header(SESSION_ID).or(heads.request.header(SESSION_ID))
        {
            self.connections
                .on_session_id(exchange.connection, session_id);
        }
    }

    /// Adds a client's request to the current HTTP exchange. The first one decides the connection.
    fn add_to_http_exchange(&mut self, request: CallId, params: &RequestParams) {
        let Some(id) = self.state.http_exchange else {
            return;
        };
        let mut connection = self.http_exchange(id).connection;
        if self.is_from_earlier_event(request) {
            // The request is being sent again, so its client is known.
            connection = self.connection_of_call(request);
        } else if self.http_exchange(id).calls.is_empty()
            && let Some(heads) = self.state.open_heads.get(&id)
        {
            let record = &self.calls[request.index()];
            let origin = RequestOrigin {
                method: &record.method,
                era: record.era,
                client_info: params.meta.and_then(|json| json.get(meta::CLIENT_INFO)),
            };
            connection = self.connections.on_request_body(
                record.request,
                &heads.request,
                connection,
                &origin,
            );
        }
        let exchange = &mut self.http_exchanges[id.index()];
        exchange.connection = connection;
        exchange.calls.push(request);
    }

    /// Notes the start of a body, the place at which a stream could resume, and an SSE endpoint.
    fn on_http_payload(&mut self, route: EventRoute, payload: &Payload) {
        let event = self.next_event();
        if let Some(exchange) = self.current_exchange_mut() {
            let start = match route.from {
                EventSource::Client => &mut exchange.request_body,
                _ => &mut exchange.first_byte,
            };
            start.get_or_insert(event);
        }
        if route.from != EventSource::Server {
            return;
        }
        let Some(exchange) = self.state.pending.exchange_mut(route) else {
            return;
        };
        if payload.sse.id.is_some() {
            exchange.last_event_id.clone_from(&payload.sse.id);
        }
        if !exchange.has_response_body {
            exchange.has_response_body = true;
            self.note_http_event(route);
        }
        if payload.sse.event.as_deref() == Some("endpoint") {
            let endpoint = String::from_utf8_lossy(&payload.bytes);
            self.transport.push(event, TransportKind::Sse);
            self.state.pending.set_endpoint(route, endpoint.trim());
            if let Some(id) = self.state.http_exchange {
                let connection = &mut self.http_exchanges[id.index()].connection;
                *connection = self
                    .connections
                    .on_endpoint(event, *connection, endpoint.trim());
            }
        }
    }

    /// Handles the body of a refusal that a login may still fix. Such a body ends no call.
    fn on_login_challenge(&mut self, route: EventRoute) -> Option<Classification> {
        let exchange = self.state.pending.exchange(route)?;
        if !exchange.awaits_login {
            return None;
        }
        let request = *exchange.requests.first()?;
        self.note(request, CallNote::Related);
        Some(Classification::new(EventKind::Response, Some(request)))
    }

    /// Handles a response body that is not JSON-RPC. Returns `None` if the body is plain noise.
    fn on_http_body_without_message(&mut self, route: EventRoute) -> Option<Classification> {
        let exchange = self.state.pending.exchange(route)?;
        let status = exchange.status?;
        let first_request = exchange.requests.first().copied();
        if exchange.is_unreadable {
            self.missing.lost_messages.push(self.next_event());
            return Some(Classification::bookkeeping(first_request));
        }
        match status {
            400.. if first_request.is_some() => {
                for request in exchange.requests.clone() {
                    self.refuse(request);
                }
                Some(Classification::new(EventKind::Response, first_request))
            }
            202 | 300..=399 | 405 => Some(Classification::bookkeeping(None)),
            _ => None,
        }
    }

    /// Ends an HTTP exchange, and with it the requests that can be answered nowhere else.
    ///
    /// Returns the first request of the exchange.
    fn on_http_end(&mut self, route: EventRoute) -> Option<CallId> {
        let event = self.next_event();
        if let Some(exchange) = self.current_exchange_mut() {
            exchange.end.get_or_insert(event);
        }
        self.note_http_event(route);
        let exchange = self.state.pending.close_exchange(route)?;
        if exchange.is_unreadable && (!exchange.requests.is_empty() || !exchange.is_post) {
            self.missing.lost_messages.push(event);
        }
        let was_refused = exchange.is_post
            && !exchange.awaits_login
            && exchange.status.is_some_and(|status| status >= 400);
        let is_only_channel = exchange.is_modern && !exchange.will_be_resent();
        for &request in &exchange.requests {
            if !self.state.pending.contains(request) {
                continue;
            }
            if was_refused {
                self.refuse(request);
            } else if self.is_round(request) {
                if route.from == EventSource::Client && is_only_channel {
                    self.cancel(request, route.from, None);
                } else if route.from != EventSource::Client && !exchange.continues_elsewhere() {
                    self.lose(self.call_of(request));
                }
                if is_only_channel {
                    self.state.pending.remove(request);
                }
            }
        }
        exchange.requests.first().copied()
    }

    /// Notes the current event under each request of its HTTP exchange, and returns the first.
    fn note_http_event(&mut self, route: EventRoute) -> Option<CallId> {
        let exchange = self.state.pending.exchange(route)?;
        let error_status = match exchange.status {
            Some(status @ 400..) if !exchange.has_response_body => Some(status),
            _ => None,
        };
        let requests = exchange.requests.clone();
        for &request in &requests {
            self.note(request, CallNote::Http(self.next_event()));
            if let Some(status) = error_status
                && self.is_round(request)
            {
                self.change_state(self.call_of(request), Transition::Refused(status));
            }
        }
        requests.first().copied()
    }

    // How calls end

    /// Makes the current event the final answer of a call, unless the call has one.
    fn set_answer(&mut self, call: CallId, outcome: Outcome) {
        let event = self.next_event();
        let record = &mut self.calls[call.index()];
        if record.answer.is_none() {
            record.answer = Some((event, outcome));
            self.batches
                .set_position(call, MessageRole::Answer, self.state.position);
            if record.stop.is_some() {
                self.recently_stopped.push(event, call);
            }
        }
        self.note_startup_step();
        self.close_call(call);
    }

    /// Answers a request with the error status of its HTTP exchange.
    fn refuse(&mut self, request: CallId) {
        if self.state.pending.contains(request) {
            self.state.pending.remove(request);
            self.set_answer(request, Outcome::Error);
            if self.is_round(request) {
                self.set_answer(self.call_of(request), Outcome::Error);
            }
        }
    }

    /// Stops the call of a request that `from` has cancelled, and judges whether that was a timeout.
    fn cancel(&mut self, request: CallId, from: EventSource, stated_reason: Option<&str>) {
        let call = self.call_of(request);
        let reason = if from == self.call(call).from && self.is_from_earlier_event(call) {
            let wait = self.wait_of(call, EventId::MAX, self.state.now);
            StopReason::of_cancel(&wait, stated_reason)
        } else {
            StopReason::Cancelled
        };
        self.stop(request, reason);
    }

    /// Records that the sender has given up on the call of a request.
    fn stop(&mut self, request: CallId, mut reason: StopReason) {
        let event = self.next_event();
        let call = self.call_of(request);
        // A listen has no answer to wait for, so it cannot time out.
        if self.call(call).is_listen() {
            reason = StopReason::Cancelled;
        }
        // A cancel follows each expired deadline, and only the first of the two counts.
        if self.call(call).is_open() {
            self.calls[call.index()].stop = Some((event, reason));
            self.recently_stopped.push(event, call);
            self.state.stopped.push(call);
            self.note_startup_step();
            self.close_call(call);
        }
        self.note(request, CallNote::Related);
    }

    /// Records that a call can no longer be answered.
    fn lose(&mut self, call: CallId) {
        if self.call(call).is_open() {
            self.calls[call.index()].lost = Some(self.next_event());
            self.state.lost.push(call);
            self.close_call(call);
        }
    }

    /// Loses every open call because the process is gone. Returns those that were owed an answer.
    fn lose_open_calls(&mut self, exit: Option<Exit>) -> Vec<CallId> {
        let mut calls: Vec<_> = self.open_calls.current().collect();
        let departure = self.shutdown_that_dropped_calls(exit);
        for &call in &calls {
            if let Some(left) = departure
                && self.call(call).from == EventSource::Client
                && self.call(call).request < left
            {
                let status = self.view_so_far().status(call);
                // Nobody owes the result of a task until the client asks for it.
                if status.outcome == Outcome::Pending && status.state.task.is_none() {
                    self.note_departure(call, left);
                }
            }
            self.lose(call);
        }
        calls.retain(|call| !self.call(*call).is_listen());
        calls
    }

    /// The client's request to shut down, if that is why the process ended with calls in flight.
    fn shutdown_that_dropped_calls(&self, exit: Option<Exit>) -> Option<EventId> {
        let shutdown = self.state.shutdown?;
        // A shell reports a death by a signal as 128 plus the signal's number.
        let exited_by_itself = exit
            .and_then(|exit| exit.code)
            .is_some_and(|code| code <= 128);
        // If the server ignored the request for long and was then killed, the calls were stuck
        // anyway, and the shutdown is not the reason.
        let hung = !shutdown.is_signal
            && self.since(shutdown.event) >= SIGNIFICANT_WAIT
            && !exited_by_itself;
        if hung { None } else { Some(shutdown.event) }
    }

    /// In the legacy era a closed stream cancels nothing, but the client no longer listens.
    fn on_client_closed_stream(&mut self) {
        let Some(id) = self.state.http_exchange else {
            return;
        };
        let exchange = self.http_exchange(id).clone();
        if exchange.end != Some(self.next_event()) {
            return;
        }
        if exchange.status.is_none() || exchange.is_event_stream {
            for request in exchange.calls {
                if self.call(request).is_open() {
                    self.abandon(request);
                }
            }
        }
        // With HTTP+SSE, one stream brings all of a client's answers.
        if exchange.method == HttpMethod::Get
            && self.transport_before(EventId::MAX) == TransportKind::Sse
        {
            self.abandon_connection(exchange.connection);
        }
    }

    /// Records that the client has left every request of a connection that has had no response.
    fn abandon_connection(&mut self, connection: ConnectionId) {
        let mut calls: Vec<_> = self.open_calls.current().collect();
        calls.retain(|call| self.connection_of_call(*call) == connection);
        for call in calls {
            if self.state.pending.contains(call) {
                self.abandon(call);
            }
        }
    }

    /// Records that the client no longer listens for the answer, although it sent no cancel.
    fn abandon(&mut self, request: CallId) {
        let event = self.next_event();
        self.abandoned.entry(request).or_insert(event);
        self.note_departure(request, event);
    }

    /// Notes that the client went away at `left`, if the call had not waited long by then.
    fn note_departure(&mut self, call: CallId, left: EventId) {
        let known_since = self.next_event();
        let left_at = if left == known_since {
            self.state.now
        } else {
            self.event(left).time()
        };
        let sent_at = self.event(self.call(call).request).time();
        if self.is_timed() && left_at.saturating_sub(sent_at) < SIGNIFICANT_WAIT {
            let departure = ClientDeparture { left, known_since };
            self.early_departures.entry(call).or_insert(departure);
        }
    }

    /// Removes a call that has ended from the tables of open calls.
    fn close_call(&mut self, call: CallId) {
        self.open_calls.remove(call);
        let id = &self.calls[call.index()].id;
        self.state.client_calls.forget(call, id);
    }

    /// Notes the current event under the call that a request belongs to.
    fn note(&mut self, request: CallId, note: CallNote) {
        let event = self.next_event();
        let history = self.history_of(self.call_of(request));
        history.notes.push(event, note);
    }

    fn change_state(&mut self, call: CallId, transition: Transition) {
        let event = self.next_event();
        let now = self.state.now;
        self.rare_history_of(call)
            .changes
            .apply(event, now, transition);
    }

    fn history_of(&mut self, call: CallId) -> &mut CallHistory {
        self.calls[call.index()].history.get_or_insert_default()
    }

    fn rare_history_of(&mut self, call: CallId) -> &mut RareHistory {
        self.history_of(call).rare.get_or_insert_default()
    }
}

/// The outcome that a response gives, if it is final.
fn outcome_of(answer: ResponseBody) -> Outcome {
    let ResponseBody::Result(result) = answer else {
        return Outcome::Error;
    };
    let [result_type, is_error] = result.pick(["resultType", "isError"]);
    if result_type.and_then(Json::string).as_deref() == Some("input_required") {
        Outcome::InputRequired
    } else if is_error.is_some_and(Json::is_true) {
        Outcome::ToolError
    } else {
        Outcome::Ok
    }
}
