//! Goes through a recording's events in order, and turns what the client did into steps.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use super::call::{CallIndex, CallRole, ConnectionIndex};
use super::call_reader::{CallReader, one_line};
use super::connections::ConnectionAssigner;
use super::handshake;
use super::replay_plan::{
    CallPhase, LeaveMethod, PlanStep, PlannedReply, ReplayPlan, SkipReason, StepAction,
};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{
    CallId, EventId, EventKind, MessageKind, Outcome, Session, SessionView,
};
use crate::platform::signal::ENDING;
use crate::protocol::{DISCOVER, Era, INITIALIZE, INITIALIZED};
use crate::recording::{Event, EventBody, EventSource, FaultAction, Marker, MissingData, Payload};
use crate::runner::replay::pace::{LONGEST_WAIT, with_margin};
use crate::text;

/// The events at which calls reached a phase, in the order of the recording.
type PhaseChanges = BTreeSet<(EventId, CallIndex, CallPhase)>;

/// A plan while it is being built.
struct Planner<'a> {
    recording: &'a Recording,
    session: &'a Session,
    view: SessionView<'a>,
    reader: CallReader<'a>,
    connections: ConnectionAssigner<'a>,
    plan: ReplayPlan,
    /// The connections that have a `Connect` step, and no `Finish` step yet.
    open_connections: BTreeSet<ConnectionIndex>,
    /// The event of the latest step.
    previous_step: Option<EventId>,
    /// The changes that no step waits for yet. Each is given to the first step after its event.
    phase_changes: PhaseChanges,
    /// The same for the late answers to stopped calls. Only a `Leave` step waits for them.
    late_answers: PhaseChanges,
    /// Steps that are known before their event is reached.
    future_steps: BTreeMap<EventId, (ConnectionIndex, StepAction)>,
    call_indexes: HashMap<CallId, CallIndex>,
}

/// Plans everything that the client did and that can be sent again.
pub(super) fn plan(recording: &Recording) -> ReplayPlan {
    let session = recording.session();
    let mut planner = Planner {
        recording,
        session,
        view: recording.view(),
        reader: CallReader::new(recording),
        connections: ConnectionAssigner::new(recording),
        plan: ReplayPlan::default(),
        open_connections: BTreeSet::new(),
        previous_step: None,
        phase_changes: PhaseChanges::new(),
        late_answers: PhaseChanges::new(),
        future_steps: BTreeMap::new(),
        call_indexes: HashMap::new(),
    };
    for at in session.next_event().all_before() {
        if let Some((connection, action)) = planner.future_steps.remove(&at) {
            planner.add_step(at, connection, action);
        }
        let indexed = session.event(at);
        if indexed.from == EventSource::Client || indexed.kind == EventKind::Lifecycle {
            recording
                .payloads()
                .with_event(at, |event| planner.on_event(at, &event));
        } else {
            for request in planner.requests_in(at) {
                planner.on_server_request(at, request);
            }
        }
    }
    planner.finish_open_connections();
    planner.plan.add_links(recording);
    planner.plan
}

impl Planner<'_> {
    /// The requests in an event's payload. There are several in a batch.
    fn requests_in(&self, at: EventId) -> Vec<CallId> {
        self.session
            .messages_in(at)
            .filter(|message| message.kind == MessageKind::Request)
            .filter_map(|message| message.call)
            // After a redirect or a login the same request is sent again, but it is one call.
            .filter(|call| self.session.call(*call).request == at)
            .collect()
    }

    fn on_event(&mut self, at: EventId, event: &Event) {
        match (event.from, &event.body) {
            (EventSource::Client, EventBody::Payload(payload)) => {
                let requests = self.requests_in(at);
                if requests.is_empty() {
                    self.on_other_payload(at, payload);
                } else {
                    self.on_client_requests(at, payload, &requests);
                }
            }
            (_, EventBody::Marker(Marker::Spawn { .. })) => {
                self.finish_open_connections();
                let connection = self.connections.begin(at);
                self.connect(at, connection);
            }
            (EventSource::Client, EventBody::Marker(Marker::Eof)) => {
                self.on_leave(at, LeaveMethod::CloseInput)
            }
            (_, EventBody::Marker(Marker::Signal { signal })) if ENDING.contains(signal) => {
                self.on_leave(at, LeaveMethod::Signal(*signal));
            }
            (_, EventBody::Marker(Marker::Http(head)))
                if head.method.as_deref() == Some("DELETE") =>
            {
                self.on_leave(at, LeaveMethod::EndSession);
            }
            _ => {}
        }
    }

    fn on_leave(&mut self, at: EventId, method: LeaveMethod) {
        // The SIGKILL of an injected `cut` comes from the proxy, and not from the client.
        if self.session.failed_by_fault(at) {
            return;
        }
        if let Some(connection) = self.connections.existing(at)
            && self.open_connections.contains(&connection)
        {
            let in_flight = self.calls_in_flight(at, connection);
            self.add_step(at, connection, StepAction::Leave { method, in_flight });
        }
    }

    /// Plans a payload of the client's that begins no call. Responses need no step, because the
    /// replay sends them when the server asks.
    fn on_other_payload(&mut self, at: EventId, payload: &Payload) {
        let indexed = self.session.event(at);
        let needs_step = match indexed.kind {
            EventKind::Notification => !self.is_about_stopped_call(at),
            EventKind::Noise => payload.is_exact(),
            _ => false,
        };
        // A redirected payload is in the recording again, with its new URL.
        let exchange = indexed
            .http_exchange
            .map(|exchange| self.session.http_exchange(exchange));
        let is_redirected = exchange.is_some_and(|exchange| exchange.is_redirected());
        if !needs_step
            || is_redirected
            || self.connections.is_failed_attempt(at)
            || self.lacks_handshake(at)
        {
            return;
        }
        let mut messages = self.session.messages_in(at);
        let action = StepAction::Notify {
            body: payload_text(payload),
            is_initialized: messages.any(|message| message.method == Some(INITIALIZED)),
        };
        let connection = self.connections.assign(at, &[]);
        self.add_step(at, connection, action);
    }

    /// Whether a notification is about a call that the client stopped. The step that stops the call
    /// sends that notification.
    fn is_about_stopped_call(&self, at: EventId) -> bool {
        let request = self
            .session
            .messages_in(at)
            .next()
            .and_then(|message| message.call);
        let index =
            request.and_then(|request| self.call_indexes.get(&self.session.call_of(request)));
        index.is_some_and(|index| self.plan.calls[*index].stop.is_some())
    }

    /// Plans a payload with one or more `requests`.
    fn on_client_requests(&mut self, at: EventId, payload: &Payload, requests: &[CallId]) {
        if self.reader.continues_open_call(requests[0]) {
            return;
        }
        if let Some(reason) = self.skip_reason(at, payload, requests[0]) {
            self.plan
                .skipped
                .extend(requests.iter().map(|request| (*request, reason)));
            return;
        }
        let first = self.session.call(requests[0]);
        let needs_handshake =
            !matches!(&*first.method, INITIALIZE | DISCOVER) && first.era == Era::Legacy;
        if needs_handshake && self.lacks_handshake(at) {
            let connection = self.connections.begin(at);
            let request = handshake::initialize_request(self.recording, at);
            self.add_step(at, connection, StepAction::Handshake(request));
        }
        let connection = self.connections.assign(at, requests);
        let first_index = self.plan.calls.len();
        for request in requests {
            self.add_call(*request, connection);
        }
        let action = StepAction::Send {
            body: payload_text(payload),
            calls: first_index..self.plan.calls.len(),
        };
        self.add_step(at, connection, action);
    }

    fn skip_reason(&self, at: EventId, payload: &Payload, request: CallId) -> Option<SkipReason> {
        let status = self.view.status(request);
        let was_refused = status.outcome == Outcome::Error;
        if matches!(status.fault, Some(FaultAction::Status { .. })) {
            Some(SkipReason::InjectedStatus)
        } else if payload.is_redacted {
            Some(SkipReason::Redacted)
        } else if !payload.is_exact() {
            Some(SkipReason::Partial)
        } else if was_refused && self.connections.is_failed_attempt(at) {
            Some(SkipReason::FailedAttempt)
        } else {
            None
        }
    }

    /// Whether the recording does not show how the connection of an event began.
    fn lacks_handshake(&self, at: EventId) -> bool {
        let is_first_call = self.plan.calls.is_empty() && self.session.lacks(MissingData::Start);
        is_first_call || self.connections.is_in_unknown_session(at)
    }

    /// Adds a call to the plan, and notes the events at which later steps may wait for it.
    fn add_call(&mut self, recorded: CallId, connection: ConnectionIndex) {
        let call = self.reader.read(recorded, connection);
        let index = self.plan.calls.len();
        let begun = match call.role {
            CallRole::Listen => self.view.acknowledgement(recorded),
            _ => self.reader.first_response(recorded),
        };
        if let Some(begun) = begun
            && call.stop.as_ref().is_none_or(|stop| begun < stop.event)
        {
            self.phase_changes.insert((begun, index, CallPhase::Begun));
        }
        if let Some(stop) = &call.stop {
            self.future_steps
                .insert(stop.event, (connection, StepAction::StopCall(index)));
            if let Some(answer) = call.answer {
                self.late_answers
                    .insert((answer, index, CallPhase::Settled));
            }
        } else if let Some(answer) = call.answer {
            self.phase_changes.insert((answer, index, CallPhase::Ended));
        } else if self.view.status(recorded).outcome == Outcome::Unknown {
            // The recording does not show whether the client waited. Most clients do.
            self.phase_changes
                .insert((call.first.event, index, CallPhase::Begun));
        }
        self.call_indexes.insert(recorded, index);
        self.plan.calls.push(call);
    }

    fn on_server_request(&mut self, at: EventId, call: CallId) {
        let connection = match self.connections.existing(at) {
            Some(connection) => connection,
            None => self.connections.assign(at, &[]),
        };
        let method = &self.session.call(call).method;
        let status = self.view.status(call);
        // A server sends pings on its own schedule, so the replay does not wait for one.
        if let Some(answer) = status.answer
            && &**method != "ping"
        {
            let since_previous_step = match self.previous_step {
                Some(previous) => self.reader.time_between(previous, answer),
                None => self.session.event(answer).time(),
            };
            let action = StepAction::AwaitReply {
                reply: self.plan.replies.len(),
                within: with_margin(since_previous_step),
            };
            self.future_steps.insert(answer, (connection, action));
            for (waiting_call, _) in self.calls_in_flight(at, connection) {
                let think_time = &mut self.plan.calls[waiting_call].think_time;
                *think_time = think_time.saturating_add(status.took());
            }
        }
        let params = self.recording.payloads().call_params(call);
        let response = self.view.answer_message(call);
        self.plan.replies.push(PlannedReply {
            connection,
            request: at,
            method: method.clone(),
            params: params
                .map(|params| params.view().compact())
                .unwrap_or_default(),
            body: response.and_then(|response| self.reader.message_text(response)),
            pause: status.took(),
        });
    }

    /// The calls on a connection that were waiting for an answer at an event, and for how long.
    fn calls_in_flight(
        &self,
        at: EventId,
        connection: ConnectionIndex,
    ) -> Vec<(CallIndex, Duration)> {
        let mut in_flight = Vec::new();
        for open_call in self.view.before(at).open_calls() {
            let Some(&index) = self.call_indexes.get(&open_call) else {
                continue;
            };
            let call = &self.plan.calls[index];
            if call.connection != connection || call.role != CallRole::Ordinary {
                continue;
            }
            let waited = if self.session.is_timed() {
                self.reader.time_between(call.first.event, at)
            } else {
                LONGEST_WAIT
            };
            in_flight.push((index, waited));
        }
        in_flight
    }

    /// Adds a `Connect` step, unless the connection is open.
    fn connect(&mut self, at: EventId, connection: ConnectionIndex) {
        if self.open_connections.insert(connection) {
            let is_sessionless = self.connections.is_sessionless(connection);
            self.add_step(at, connection, StepAction::Connect { is_sessionless });
        }
    }

    /// Adds the step for the event `at`. It waits for all that the client had received by then.
    fn add_step(&mut self, at: EventId, connection: ConnectionIndex, action: StepAction) {
        self.connect(at, connection);
        let mut received = take_before(&mut self.phase_changes, at);
        if matches!(action, StepAction::Leave { .. }) {
            received.append(&mut take_before(&mut self.late_answers, at));
        }
        // These steps wait for a timer or for the server, so they need no pause before them.
        let has_own_timing = match &action {
            StepAction::StopCall(call) => self.plan.calls[*call].role != CallRole::Listen,
            StepAction::AwaitReply { .. } => true,
            StepAction::Leave { in_flight, .. } => !in_flight.is_empty(),
            _ => false,
        };
        let last_received = received.last().map(|(event, ..)| *event);
        let pause = match last_received.max(self.previous_step) {
            Some(since) if !has_own_timing => self.reader.time_between(since, at),
            _ => Duration::ZERO,
        };
        self.plan.steps.push(PlanStep {
            connection,
            waits_for: received
                .into_iter()
                .map(|(_, call, phase)| (call, phase))
                .collect(),
            pause,
            action,
        });
        self.previous_step = Some(at);
    }

    fn finish_open_connections(&mut self) {
        for connection in std::mem::take(&mut self.open_connections) {
            self.plan.steps.push(PlanStep {
                connection,
                waits_for: Vec::new(),
                pause: Duration::ZERO,
                action: StepAction::Finish,
            });
        }
        // Finishing takes time, so the next step must not pause for that time again.
        self.previous_step = None;
        self.phase_changes.clear();
    }
}

fn payload_text(payload: &Payload) -> String {
    one_line(text::lossy(&payload.bytes).into_owned())
}

/// Removes the changes before `event`, and returns them.
fn take_before(changes: &mut PhaseChanges, event: EventId) -> PhaseChanges {
    let later = changes.split_off(&(event, 0, CallPhase::Sent));
    std::mem::replace(changes, later)
}
