//! Collects the stretches of the first turn in which one party waited for another. They may overlap.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use super::span::{PhaseOwner, PhaseSpan, TurnPhase};
use crate::analysis::model::call::CallNote;
use crate::analysis::model::call_state::Transition;
use crate::analysis::model::{CallId, CallRecord, EventId, EventKind, Outcome, SessionView};
use crate::recording::{EventSource, TransportKind};

/// No search looks at more items than this, so that a session of a million pings is cheap to draw.
const SEARCH_LIMIT: usize = 2_000;

/// How the first turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FirstTurnEnd {
    /// A tool call, resource read or prompt was answered.
    Answered(CallId, Outcome),
    NotYet,
    /// The session ended without a result.
    Never,
    /// So many other requests came first that the search for a result stopped.
    BeyondSearchLimit,
}

/// The bounds of the first turn, and all waits within it.
pub(super) struct FirstTurnWaits {
    pub(super) start: Duration,
    pub(super) end: Duration,
    pub(super) ending: FirstTurnEnd,
    pub(super) list: Vec<PartyWait>,
    pub(super) cancelled_listens: Vec<CancelledListen>,
}

/// A stretch of time in which the span's owner was being waited for.
pub(super) struct PartyWait {
    pub(super) span: PhaseSpan,
    priority: WaitPriority,
}

impl PartyWait {
    /// Of several waits at one moment, the one with the lowest rank is what held the session up.
    ///
    /// Within one request, the order is the user, then the client, then the server.
    pub(super) fn rank(&self) -> (WaitPriority, Reverse<PhaseOwner>) {
        (self.priority, Reverse(self.span.owner))
    }
}

/// The kinds of wait. An earlier kind is more likely to be what the session is waiting for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum WaitPriority {
    ProcessStart,
    /// A request that is sent during the handshake has to wait for the handshake.
    Handshake,
    Call,
    /// Lists, and other requests that usually come before a call.
    Preparation,
    /// A request that was still open when the first result came, so the result did not need it.
    NotNeeded,
    Acknowledgement,
}

/// A listen that the client cancelled, and after which the client sent another request.
pub(super) struct CancelledListen {
    pub(super) call: CallId,
    pub(super) start: Duration,
    pub(super) end: Duration,
    /// When the client sent its next request.
    pub(super) next_request: Duration,
}

impl FirstTurnWaits {
    /// `None` until a process has started or a request was sent.
    pub(super) fn at(view: &SessionView) -> Option<Self> {
        let turn = FirstTurnView::new(view);
        let (client_calls, server_calls): (Vec<_>, Vec<_>) = turn
            .calls()
            .partition(|call| call.record.from == EventSource::Client);
        let mut list = turn.process_waits(&client_calls);
        list.extend(turn.endpoint_wait(&client_calls));
        let mut cancelled_listens = Vec::new();
        for (position, call) in client_calls.iter().enumerate() {
            let next = client_calls.get(position + 1);
            turn.add_waits_of_call(call, next, &server_calls, &mut list);
            if call.phase == TurnPhase::ListenWait
                && call.was_stopped
                && let Some(next) = next
            {
                cancelled_listens.push(CancelledListen {
                    call: call.id,
                    start: call.start,
                    end: call.end,
                    next_request: next.start,
                });
            }
        }

        let first_spawn = turn.spawns().next().map(|event| turn.time(event));
        let starts = list.iter().map(|wait| wait.span.start);
        let start = starts.chain(first_spawn).min()?;
        let end = match turn.shutdown() {
            Some(shutdown) if !turn.has_result() => client_calls
                .iter()
                .filter(|call| call.phase != TurnPhase::ListenWait)
                .map(|call| call.end)
                .fold(shutdown, Duration::max),
            _ => turn.now,
        };
        Some(Self {
            start,
            end: end.max(start),
            ending: turn.ending,
            list,
            cancelled_listens,
        })
    }
}

/// A call of either side, as it was at the end of the first turn.
struct EarlyCall<'a> {
    id: CallId,
    record: &'a CallRecord,
    phase: TurnPhase,
    start: Duration,
    end: Duration,
    /// A late answer counts too.
    has_answer: bool,
    /// Whether the call was cancelled, or its deadline passed.
    was_stopped: bool,
    is_open: bool,
}

impl EarlyCall<'_> {
    /// The whole call, counted as the server's time.
    fn span(&self) -> PhaseSpan {
        PhaseSpan {
            phase: self.phase,
            owner: PhaseOwner::Server,
            start: self.start,
            end: self.end,
            call: Some(self.id),
        }
    }

    /// Whether this call of the client may have waited for the client's answer to `question`.
    ///
    /// It did not if the server answered it, or reported progress on it, without that answer.
    fn may_have_waited_for(&self, question: &EarlyCall, end: EventId) -> bool {
        let last_progress = self.record.progress(end).map(|(event, _)| event);
        let question_ended_first = !question.is_open && question.end <= self.end;
        let went_on = self.has_answer || last_progress > Some(question.record.request);
        &*question.record.method != "ping" && (question_ended_first || !went_on)
    }
}

/// The session up to the end of its first turn.
struct FirstTurnView<'a> {
    view: SessionView<'a>,
    /// The first event after the first turn.
    next_event: EventId,
    now: Duration,
    ending: FirstTurnEnd,
}

impl<'a> FirstTurnView<'a> {
    fn new(view: &SessionView<'a>) -> Self {
        let session = view.session();
        let cursor = view.cursor();
        let mut next_event = cursor.next_event;
        let mut ending = if cursor.is_final {
            FirstTurnEnd::Never
        } else {
            FirstTurnEnd::NotYet
        };
        // A later call may be answered sooner, so the search goes on up to the earliest answer found.
        for (position, call) in session.calls.iter().enumerate() {
            if call.request >= next_event {
                break;
            }
            if position == SEARCH_LIMIT {
                if !matches!(ending, FirstTurnEnd::Answered(..)) {
                    next_event = call.request;
                    ending = FirstTurnEnd::BeyondSearchLimit;
                }
                break;
            }
            if let Some((answer, outcome)) = useful_answer(call, next_event) {
                next_event = answer.next();
                ending = FirstTurnEnd::Answered(CallId::from_index(position), outcome);
            }
        }
        let last_event_time = session.last_time_before(next_event);
        let now = match ending {
            FirstTurnEnd::Answered(..) | FirstTurnEnd::BeyondSearchLimit => last_event_time,
            FirstTurnEnd::NotYet | FirstTurnEnd::Never => cursor.now.max(last_event_time),
        };
        Self {
            view: *view,
            next_event,
            now,
            ending,
        }
    }

    fn has_result(&self) -> bool {
        matches!(self.ending, FirstTurnEnd::Answered(..))
    }

    fn has_happened(&self, event: EventId) -> bool {
        event < self.next_event
    }

    fn time(&self, event: EventId) -> Duration {
        self.view.session().event(event).time()
    }

    /// The calls of both sides, without their follow-ups.
    fn calls(&self) -> impl Iterator<Item = EarlyCall<'a>> {
        let records = self.view.session().calls.iter().enumerate();
        records
            .take(SEARCH_LIMIT)
            .take_while(|(_, record)| self.has_happened(record.request))
            .filter(|(_, record)| record.continues.is_none())
            .map(|(index, record)| self.early_call(CallId::from_index(index), record))
    }

    fn early_call(&self, id: CallId, record: &'a CallRecord) -> EarlyCall<'a> {
        let end = record.first_end().filter(|end| self.has_happened(*end));
        // Over HTTP, a call begins with the head of its request.
        let sent = match record.notes(record.request.next()).first() {
            Some((_, CallNote::Http(head))) => *head,
            _ => record.request,
        };
        EarlyCall {
            id,
            record,
            phase: TurnPhase::of(&record.method),
            start: self.time(sent),
            end: end.map_or(self.now, |event| self.time(event)),
            has_answer: record
                .answer
                .is_some_and(|(event, _)| self.has_happened(event)),
            was_stopped: record
                .stop
                .is_some_and(|(event, _)| self.has_happened(event)),
            is_open: end.is_none(),
        }
    }

    /// The events at which a server process started.
    fn spawns(&self) -> impl Iterator<Item = EventId> {
        let states = self.view.session().process.all_before(self.next_event);
        states
            .iter()
            .take(SEARCH_LIMIT)
            .filter(|(event, process)| {
                // If the recording has no spawn, the first known state may be that of a shutdown.
                let is_ending =
                    process.was_told_to_stop || process.has_closed_output || process.exit.is_some();
                *event == process.spawned && !is_ending
            })
            .map(|(event, _)| *event)
    }

    /// When the last process was told to stop or exited. No result is expected after that.
    fn shutdown(&self) -> Option<Duration> {
        let states = self.view.session().process.all_before(self.next_event);
        let (event, _) = states
            .iter()
            .rev()
            .take_while(|(_, process)| process.was_told_to_stop || process.exit.is_some())
            .last()?;
        Some(self.time(*event))
    }

    /// The wait for each server process to start.
    fn process_waits(&self, client_calls: &[EarlyCall]) -> Vec<PartyWait> {
        let first_call_from =
            |event| client_calls.partition_point(|call| call.record.request < event);
        let boundaries: Vec<_> = self.spawns().chain([self.next_event]).collect();
        let mut waits = Vec::new();
        for &[spawn, end] in boundaries.array_windows() {
            let calls = &client_calls[first_call_from(spawn)..first_call_from(end)];
            waits.extend(self.process_wait(spawn..end, calls));
        }
        waits
    }

    /// The wait for one process, which ran during `lifetime` and received `calls`.
    fn process_wait(&self, lifetime: Range<EventId>, calls: &[EarlyCall]) -> Option<PartyWait> {
        let session = self.view.session();
        let first = calls.first()?;
        let is_failed_probe = first.phase == TurnPhase::Probe
            && !first.has_answer
            && (first.was_stopped || calls.len() > 1);
        let is_failed_listen =
            first.phase == TurnPhase::ListenWait && self.acknowledged_at(first.id).is_none();
        // Such a request may have taken all of the time itself, so nothing is known about the start.
        if is_failed_probe || is_failed_listen || first.phase == TurnPhase::FirstCall {
            return None;
        }
        let payloads = &session.server_payloads;
        let first_payload = payloads.partition_point(|event| *event < lifetime.start);
        let first_message = payloads[first_payload..]
            .iter()
            .take(SEARCH_LIMIT)
            .take_while(|event| lifetime.contains(event))
            .find(|event| session.event(**event).kind != EventKind::Noise);
        let end = first_message.map_or(first.end, |event| self.time(*event));
        // If the client took longer to ask than the server took to answer, the client was not
        // waiting for the process before its request.
        let spawned = self.time(lifetime.start);
        let asked_promptly = first.start.saturating_sub(spawned) <= end.saturating_sub(first.start);
        let span = PhaseSpan {
            phase: TurnPhase::ProcessStart,
            start: if asked_promptly { spawned } else { first.start },
            end,
            ..first.span()
        };
        let priority = WaitPriority::ProcessStart;
        Some(PartyWait { span, priority })
    }

    /// On HTTP+SSE, the wait for the server to name the endpoint to which requests are posted.
    fn endpoint_wait(&self, client_calls: &[EarlyCall]) -> Option<PartyWait> {
        let session = self.view.session();
        if session.transport_before(self.next_event) != TransportKind::Sse {
            return None;
        }
        let first_request = client_calls.first().map(|call| call.record.request);
        let before_requests = &session.events[..first_request.unwrap_or(self.next_event).index()];
        let mut events = before_requests.iter().take(SEARCH_LIMIT);
        let start = events
            .find(|event| event.from == EventSource::Client)?
            .time();
        let end = match first_request {
            Some(_) => events
                .rfind(|event| event.from == EventSource::Server)?
                .time(),
            None => self.now,
        };
        let span = PhaseSpan {
            phase: TurnPhase::Handshake,
            owner: PhaseOwner::Server,
            start,
            end,
            call: None,
        };
        let priority = WaitPriority::Handshake;
        Some(PartyWait { span, priority })
    }

    /// Adds the wait for one of the client's calls, and the waits for the client and user within it.
    ///
    /// `next` is the call that the client sent after this one.
    fn add_waits_of_call(
        &self,
        call: &EarlyCall,
        next: Option<&EarlyCall>,
        server_calls: &[EarlyCall],
        waits: &mut Vec<PartyWait>,
    ) {
        let mut span = call.span();
        // Once the client sends another request, it no longer waits for a listen or a probe.
        let moved_on = next.map_or(call.end, |next| next.start.min(call.end));
        let priority = match call.phase {
            TurnPhase::ListenWait => {
                let acknowledged = self.acknowledged_at(call.id);
                span.end = acknowledged.unwrap_or(moved_on).min(call.end);
                WaitPriority::Acknowledgement
            }
            TurnPhase::Probe if !call.has_answer => {
                span.end = moved_on;
                WaitPriority::Handshake
            }
            _ if self.has_result() && call.is_open => WaitPriority::NotNeeded,
            TurnPhase::Probe | TurnPhase::Handshake => WaitPriority::Handshake,
            TurnPhase::FirstCall => WaitPriority::Call,
            _ => WaitPriority::Preparation,
        };
        waits.push(PartyWait { span, priority });
        if call.phase == TurnPhase::ListenWait {
            return;
        }

        let questions = server_calls
            .iter()
            .filter(|question| call.may_have_waited_for(question, self.next_event))
            .map(|question| (PhaseOwner::Client, question.start..question.end));
        for (owner, time) in questions.chain(self.input_waits(call)) {
            let start = time.start.max(span.start);
            let end = time.end.min(span.end);
            if start >= end {
                continue;
            }
            // Waits that overlap are merged, so that a flood of questions makes only one.
            if let Some(last) = waits.last_mut()
                && last.span.owner == owner
                && (last.span.start..=last.span.end).contains(&start)
            {
                last.span.end = last.span.end.max(end);
            } else {
                let span = PhaseSpan {
                    owner,
                    start,
                    end,
                    ..span
                };
                waits.push(PartyWait { span, priority });
            }
        }
    }

    /// Each stretch in which a call waited for the client's input, or for the user.
    fn input_waits(&self, call: &EarlyCall) -> Vec<(PhaseOwner, Range<Duration>)> {
        let mut waits = Vec::new();
        let mut client_since = None;
        let mut user_since = None;
        for (event, change) in call.record.changes(self.next_event) {
            let (owner, since, is_waiting) = match change.transition {
                Transition::InputWanted => (PhaseOwner::Client, &mut client_since, true),
                Transition::InputGiven => (PhaseOwner::Client, &mut client_since, false),
                Transition::WaitsForUser(is_waiting) => {
                    (PhaseOwner::User, &mut user_since, is_waiting)
                }
                _ => continue,
            };
            if is_waiting {
                since.get_or_insert(self.time(*event));
            } else if let Some(start) = since.take() {
                waits.push((owner, start..self.time(*event)));
            }
        }
        if let Some(start) = client_since {
            waits.push((PhaseOwner::Client, start..call.end));
        }
        if let Some(start) = user_since {
            waits.push((PhaseOwner::User, start..call.end));
        }
        waits
    }

    fn acknowledged_at(&self, listen: CallId) -> Option<Duration> {
        let event = self.view.acknowledgement(listen)?;
        if self.has_happened(event) {
            Some(self.time(event))
        } else {
            None
        }
    }
}

/// The answer that would end the first turn, if `call` got one before the event `end`.
///
/// An answer does not count if it came after a cancel, or is only an HTTP error status.
fn useful_answer(call: &CallRecord, end: EventId) -> Option<(EventId, Outcome)> {
    let (answer, outcome) = call.answer.filter(|(event, _)| *event < end)?;
    let is_first_call = call.from == EventSource::Client
        && call.continues.is_none()
        && TurnPhase::of(&call.method) == TurnPhase::FirstCall;
    let was_refused = outcome == Outcome::Error && call.was_last_refused();
    if is_first_call && call.stop.is_none() && !was_refused {
        Some((answer, outcome))
    } else {
        None
    }
}
