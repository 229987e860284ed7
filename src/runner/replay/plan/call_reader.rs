//! Turns a call of the model into a [`PlannedCall`].

use std::collections::HashMap;
use std::time::Duration;

use super::call::{
    CallRole, ConnectionIndex, PlannedCall, PlannedRequest, PlannedStop, PlannedStopKind,
};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{
    CallId, EventId, MessageId, MessageKind, Outcome, PayloadReader, Session, SessionView,
    StopReason,
};
use crate::protocol::{
    DISCOVER, Era, INITIALIZE, Json, SERVER_GENERATED, TaskSnapshot, TaskStatus, mirrored,
};
use crate::recording::{EventSource, Marker, TransportKind};

/// The shortest deadline, however quick the recorded answer was.
const MIN_DEADLINE: Duration = Duration::from_secs(10);
/// The shortest deadline for a handshake, which may have to wait for the server to start.
pub(crate) const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(30);
/// A call that was never answered is waited for as long as in the recording, up to this limit.
const MAX_STALL_DEADLINE: Duration = Duration::from_secs(30);
/// The deadline for a probe that was never answered.
const PROBE_DEADLINE: Duration = Duration::from_secs(2);
/// How many times slower than in the recording an answer may be.
const ALLOWED_SLOWDOWN: u32 = 3;

/// Reads the client's calls out of one recording.
pub(super) struct CallReader<'a> {
    session: &'a Session,
    view: SessionView<'a>,
    payloads: PayloadReader<'a>,
    /// The longest time that an answer took, by method and subject.
    slowest_answers: HashMap<(&'a str, Option<&'a str>), Duration>,
}

impl<'a> CallReader<'a> {
    pub(super) fn new(recording: &'a Recording) -> Self {
        let session = recording.session();
        let view = recording.view();
        let mut slowest_answers = HashMap::<_, Duration>::new();
        for call in view.next_call().all_before() {
            let status = view.status(call);
            if status.answer.is_some() {
                let request = session.call(call);
                let key = (&*request.method, request.subject.as_deref());
                let slowest = slowest_answers.entry(key).or_default();
                *slowest = status.took().max(*slowest);
            }
        }
        Self {
            session,
            view,
            payloads: recording.payloads(),
            slowest_answers,
        }
    }

    pub(super) fn time_between(&self, earlier: EventId, later: EventId) -> Duration {
        let start = self.session.event(earlier).time();
        self.session.event(later).time().saturating_sub(start)
    }

    /// The event that answered this request itself, perhaps with an interim result.
    pub(super) fn first_response(&self, request: CallId) -> Option<EventId> {
        match self.view.response_message(request) {
            Some(message) => Some(message.event),
            None => self.view.status(request).answer,
        }
    }

    /// The text of one message, without the rest of its batch.
    pub(super) fn message_text(&self, message: MessageId) -> Option<String> {
        let json = self.payloads.message(message)?;
        Some(one_line(json.view().text().to_owned()))
    }

    /// Whether a request continues a call that was still open. That call then sends the request,
    /// and no step does.
    pub(super) fn continues_open_call(&self, request: CallId) -> bool {
        let call = self.session.call_of(request);
        if call == request {
            return false;
        }
        let request = self.session.call(request);
        let status = self.view.status(call);
        let sent_at = self.session.event(request.request).time();
        let is_after_answer = status
            .answer
            .is_some_and(|answer| answer <= request.request);
        let is_after_stop = status
            .stop
            .is_some_and(|(stopped_at, _)| stopped_at < sent_at);
        !is_after_answer && (!is_after_stop || &*request.method == "tasks/cancel")
    }

    pub(super) fn read(&self, call: CallId, connection: ConnectionIndex) -> PlannedCall {
        let request = self.session.call(call);
        let status = self.view.status(call);
        let role = self.role(call);
        let mut planned = PlannedCall {
            recorded: call,
            connection,
            id: request.id.clone(),
            method: request.method.clone(),
            is_modern: request.era == Era::Modern,
            role,
            first: self.request(call, Duration::ZERO),
            headers: self.param_headers(request.request),
            rounds: Vec::new(),
            polls: Vec::new(),
            task_requests: Vec::new(),
            stop: None,
            answer: status.answer,
            took: status.took(),
            think_time: Duration::ZERO,
            deadline: self.deadline(call, role),
            captures: Vec::new(),
            uses: Vec::new(),
            depends_on: Vec::new(),
            written: None,
        };
        if role != CallRole::AfterCallEnded {
            self.add_follow_ups(&mut planned);
            planned.stop = self.stop(&planned);
        }
        planned
    }

    fn role(&self, call: CallId) -> CallRole {
        let request = self.session.call(call);
        if self.session.call_of(call) != call {
            CallRole::AfterCallEnded
        } else if request.is_listen() {
            CallRole::Listen
        } else if &*request.method == DISCOVER && self.is_followed_by_initialize(call) {
            CallRole::Probe
        } else {
            CallRole::Ordinary
        }
    }

    fn is_followed_by_initialize(&self, discover: CallId) -> bool {
        discover
            .until(self.view.next_call())
            .map(|call| self.session.call(call))
            .find(|call| call.from == EventSource::Client && &*call.method != DISCOVER)
            .is_some_and(|next| &*next.method == INITIALIZE)
    }

    fn deadline(&self, call: CallId, role: CallRole) -> Duration {
        let request = self.session.call(call);
        let status = self.view.status(call);
        if role == CallRole::Probe && status.answer.is_none() {
            return PROBE_DEADLINE;
        }
        let minimum = match &*request.method {
            DISCOVER | INITIALIZE => HANDSHAKE_DEADLINE,
            _ => MIN_DEADLINE,
        };
        let key = (&*request.method, request.subject.as_deref());
        let slowest = self.slowest_answers.get(&key).copied().unwrap_or_default();
        minimum
            .max(slowest.saturating_mul(ALLOWED_SLOWDOWN))
            .max(status.took().min(MAX_STALL_DEADLINE))
    }

    /// The decoded `Mcp-Param-*` headers that came with a request; `None` if it has no HTTP head.
    fn param_headers(&self, request: EventId) -> Option<Vec<(String, String)>> {
        let exchange = self.session.event(request).http_exchange?;
        let head = self.payloads.request_head(exchange)?;
        let headers = head
            .headers
            .iter()
            .filter(|(name, _)| name.to_ascii_lowercase().starts_with("mcp-param-"))
            .filter_map(|(name, value)| Some((name.clone(), mirrored::decode(value)?.into())));
        Some(headers.collect())
    }

    fn request(&self, request: CallId, pause: Duration) -> PlannedRequest {
        let message = self.session.request_message(request);
        let response = self.view.response_message(request);
        let result = response.and_then(|response| self.payloads.result(response));
        let result = result.map(|result| result.view().text().to_owned());
        PlannedRequest {
            event: message.event,
            body: self.message_text(message).unwrap_or_default(),
            pause,
            result: result.filter(|result| may_have_server_values(result)),
            follows_polling: false,
        }
    }

    /// Adds the input rounds and the requests about the call's task.
    fn add_follow_ups(&self, call: &mut PlannedCall) {
        let mut last_response = call.first.event;
        let mut last_poll = None;
        for message in self.view.messages_of(call.recorded) {
            let follow_up = match (message.kind, message.call) {
                (MessageKind::Request, Some(request)) if self.continues_open_call(request) => {
                    request
                }
                (MessageKind::Response, _) => {
                    last_response = message.id.event;
                    continue;
                }
                _ => continue,
            };
            let pause = self.time_between(last_response, message.id.event);
            let mut request = self.request(follow_up, pause);
            match message.method {
                // The `PlannedStop` sends this request.
                Some("tasks/cancel") => {}
                Some("tasks/get") => {
                    last_poll = Some(follow_up);
                    request.result = None;
                    call.polls.push(request);
                }
                Some("tasks/update" | "tasks/result") => {
                    request.follows_polling =
                        last_poll.is_some_and(|poll| self.ended_polling(poll));
                    call.think_time += pause;
                    call.task_requests.push(request);
                }
                _ => {
                    call.think_time += pause;
                    call.rounds.push(request);
                }
            }
        }
    }

    /// Whether a poll showed a task that was no longer working.
    fn ended_polling(&self, poll: CallId) -> bool {
        let Some(Ok(result)) = self.payloads.call_answer(poll) else {
            return false;
        };
        TaskSnapshot::of(result.view()).is_some_and(|task| task.status != TaskStatus::Working)
    }

    fn stop(&self, call: &PlannedCall) -> Option<PlannedStop> {
        let (event, kind) = self.stop_event(call.recorded)?;
        let mut offset = self.time_between(call.first.event, event);
        // A cancel that came just before the answer must come first again, so it is sent earlier.
        // A stop that comes from a time limit keeps its recorded time.
        if call.answer.is_some() && kind == PlannedStopKind::Cancel {
            offset = offset.min((call.took / 5 * 4).saturating_sub(Duration::from_millis(10)));
        }
        let cancel = self.view.cancel_message(call.recorded);
        Some(PlannedStop {
            event,
            offset,
            kind,
            message: cancel.and_then(|message| self.message_text(message)),
        })
    }

    fn stop_event(&self, call: CallId) -> Option<(EventId, PlannedStopKind)> {
        if let Some(close) = self.closed_own_stream(call) {
            return Some((close, PlannedStopKind::Disconnect));
        }
        let stop = self.view.stop(call)?;
        let kind = match stop.reason {
            StopReason::Cancelled => PlannedStopKind::Cancel,
            StopReason::TimedOut => PlannedStopKind::Timeout,
            StopReason::DeadlineExpired => PlannedStopKind::Deadline,
            // With HTTP+SSE a client leaves by closing the stream that all its calls share.
            StopReason::ClientLeft if self.view.transport() == TransportKind::Sse => {
                PlannedStopKind::Disconnect
            }
            // Any other way to leave is a step of the plan.
            StopReason::ClientLeft => return None,
        };
        Some((stop.event, kind))
    }

    /// Where the client closed the Streamable HTTP stream of an unanswered call, without a cancel.
    fn closed_own_stream(&self, call: CallId) -> Option<EventId> {
        let event = self.view.abandoned_at(call)?;
        let is_disconnect = self.view.transport() == TransportKind::Http
            && self.view.status(call).outcome == Outcome::Unanswered
            && matches!(self.payloads.marker(event), Some(Marker::Close));
        if is_disconnect { Some(event) } else { None }
    }
}

/// A quick test for whether a result has anything that a later request may send back.
fn may_have_server_values(result: &str) -> bool {
    SERVER_GENERATED.iter().any(|(key, _)| result.contains(key)) || result.contains("inputRequests")
}

/// Puts JSON on one line. An HTTP body may have several lines, but on stdio a line is a message.
pub(super) fn one_line(payload: String) -> String {
    match Json::parse(&payload) {
        Ok(json) if payload.contains('\n') => json.compact(),
        _ => payload,
    }
}
