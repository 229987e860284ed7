//! A request and all that happened to it.
//!
//! Every request has a [`CallRecord`]. A call may take several requests: input rounds, or the polls
//! of a task. The record of its first request then stands for the whole call and stays open through
//! interim results. The later requests are its follow-ups.

use std::time::Duration;

use super::call_state::{CallState, StateChange, Transition};
use super::{CallId, EventId, History, SharedName, StopCause, StopReason};
use crate::protocol::{Era, JsonRpcId, LISTEN, Progress};
use crate::recording::{EventSource, FaultAction};

/// One request. Ask a [`SessionView`](super::SessionView) for its status at some moment.
///
/// A session may hold a million, so data that few requests have belongs in [`CallHistory`].
#[derive(Debug)]
pub(crate) struct CallRecord {
    pub(crate) id: JsonRpcId,
    /// The side that sent the request.
    pub(crate) from: EventSource,
    pub(crate) method: SharedName,
    /// The tool, prompt or resource that the request names.
    pub(crate) subject: Option<SharedName>,
    /// The era that the request is written in. Its connection may speak the other one.
    pub(crate) era: Era,
    pub(crate) request: EventId,
    /// For a follow-up, the call that it continues.
    pub(super) continues: Option<CallId>,
    /// The request's own response, which may be an interim result.
    pub(super) response: Option<EventId>,
    /// The answer that ended the call.
    pub(super) answer: Option<(EventId, Outcome)>,
    /// The cancel or the expired deadline.
    pub(super) stop: Option<(EventId, StopReason)>,
    /// The end of the process or stream that should have brought the answer.
    pub(super) lost: Option<EventId>,
    pub(super) history: Option<Box<CallHistory>>,
}

/// What happened between a call's request and its answer.
///
/// Each kind has its own list, so that the latest of one kind is found without a search.
#[derive(Debug, Default)]
pub(super) struct CallHistory {
    pub(super) notes: History<CallNote>,
    pub(super) progress: History<Box<Progress>>,
    pub(super) rare: Option<Box<RareHistory>>,
}

/// The part of a [`CallHistory`] that few calls have. It is boxed to keep the other calls small.
#[derive(Debug, Default)]
pub(super) struct RareHistory {
    pub(super) changes: History<StateChange>,
    pub(super) deadlines: History<CallDeadline>,
}

/// Why an event belongs to a call.
#[derive(Debug)]
pub(super) enum CallNote {
    /// A head, the first byte or the close of an HTTP exchange that carried the call. The note
    /// names its event, because a request's head is noted only once the body has been read.
    Http(EventId),
    /// A later request of the call.
    FollowUp(CallId),
    /// An acknowledgement that was meant for this listen, but does not name it.
    InvalidAcknowledgement(InvalidAcknowledgement),
    /// Any other event of the call.
    Related,
}

/// Why a client cannot match an acknowledgement to its listen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InvalidAcknowledgement {
    /// It has no `subscriptionId`.
    NoId,
    /// Its `subscriptionId` is not the id of an open listen.
    OtherId,
}

/// A deadline that mcptick's own client set or renewed.
#[derive(Debug)]
pub(super) struct CallDeadline {
    /// The time that was left when the deadline was set.
    pub(super) left: Duration,
    /// The whole time that the call was given.
    pub(super) limit: Duration,
}

/// How a call ended, or why it has not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Pending,
    /// A listen, which stays open and needs no answer.
    Streaming,
    InputRequired,
    Ok,
    ToolError,
    Error,
    Cancelled,
    TimedOut,
    /// Answered after a cancel or deadline.
    Late,
    /// The session ended before an answer came.
    Unanswered,
    /// The recording lacks the part that would show how the call ended.
    Unknown,
}

impl Outcome {
    pub(crate) const ALL: [Self; 11] = [
        Self::Pending,
        Self::Streaming,
        Self::InputRequired,
        Self::Ok,
        Self::ToolError,
        Self::Error,
        Self::Cancelled,
        Self::TimedOut,
        Self::Late,
        Self::Unanswered,
        Self::Unknown,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Streaming => "streaming",
            Self::InputRequired => "input-required",
            Self::Ok => "ok",
            Self::ToolError => "tool-error",
            Self::Error => "error",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed-out",
            Self::Late => "late",
            Self::Unanswered => "unanswered",
            Self::Unknown => "unknown",
        }
    }
}

/// A call as it was at a cursor. Times count from the start of the session.
#[derive(Debug, PartialEq)]
pub(crate) struct CallStatus<'a> {
    pub(crate) outcome: Outcome,
    pub(crate) in_flight: bool,
    pub(crate) start: Duration,
    /// When the call ended, or else the time of the cursor.
    pub(crate) end: Duration,
    /// Whether the recording shows how long the call took.
    pub(crate) is_measured: bool,
    /// When the sender gave up, and how. Always `None` for a listen.
    pub(crate) stop: Option<(Duration, StopCause)>,
    pub(crate) answer: Option<EventId>,
    pub(crate) progress: Option<&'a Progress>,
    /// When the deadline passes, or would have passed.
    pub(crate) deadline: Option<Duration>,
    pub(crate) state: CallState<'a>,
    /// The fault that the proxy has applied to the call. The outcome is still the server's own.
    pub(crate) fault: Option<FaultAction>,
}

impl CallStatus<'_> {
    /// What the client got. It differs from the outcome if a fault replaced the server's answer.
    pub(crate) fn client_outcome(&self) -> Outcome {
        if self.answer.is_none() {
            return self.outcome;
        }
        match self.fault {
            Some(FaultAction::Error { .. }) if self.stop.is_some() => self.outcome,
            Some(FaultAction::Error { .. }) => Outcome::Error,
            Some(fault) if fault.replaces_answer() => Outcome::Unanswered,
            _ => self.outcome,
        }
    }

    pub(crate) fn took(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }

    /// The time that the call waited for input from the client or the user.
    pub(crate) fn input_time(&self) -> Duration {
        self.state.input_time
    }

    /// The call's time without its waits for input.
    pub(crate) fn time_at_receiver(&self) -> Duration {
        self.took().saturating_sub(self.input_time())
    }

    /// For a late answer, the time from the stop to the answer, and the cause of the stop.
    pub(crate) fn lateness(&self) -> Option<(Duration, StopCause)> {
        self.answer?;
        let (stopped, cause) = self.stop?;
        Some((self.end.saturating_sub(stopped), cause))
    }
}

impl CallRecord {
    pub(crate) fn is_listen(&self) -> bool {
        &*self.method == LISTEN
    }

    /// The time limit that the request was sent with.
    pub(crate) fn limit(&self) -> Option<Duration> {
        let (_, deadline) = self.deadlines(EventId::MAX).first()?;
        Some(deadline.limit)
    }

    /// The notes from before the event `end`.
    pub(super) fn notes(&self, end: EventId) -> &[(EventId, CallNote)] {
        self.history
            .as_ref()
            .map_or(&[], |history| history.notes.all_before(end))
    }

    fn rare_history(&self) -> Option<&RareHistory> {
        self.history.as_ref()?.rare.as_deref()
    }

    /// The changes of state from before the event `end`.
    pub(super) fn changes(&self, end: EventId) -> &[(EventId, StateChange)] {
        self.rare_history()
            .map_or(&[], |history| history.changes.all_before(end))
    }

    /// The deadlines that were set before the event `end`.
    pub(super) fn deadlines(&self, end: EventId) -> &[(EventId, CallDeadline)] {
        self.rare_history()
            .map_or(&[], |history| history.deadlines.all_before(end))
    }

    /// The last progress report from before the event `end`.
    pub(super) fn progress(&self, end: EventId) -> Option<(EventId, &Progress)> {
        let (event, progress) = self.history.as_ref()?.progress.all_before(end).last()?;
        Some((*event, progress))
    }

    /// Whether the call's latest request got an HTTP error status.
    pub(super) fn was_last_refused(&self) -> bool {
        let last = self
            .changes(EventId::MAX)
            .iter()
            .map(|(_, change)| &change.transition)
            .rfind(|transition| !matches!(transition, Transition::WaitsForUser(_)));
        matches!(last, Some(Transition::Refused(_)))
    }

    /// The first event that ended the call: its answer, its stop or its loss.
    pub(super) fn first_end(&self) -> Option<EventId> {
        let answer = self.answer.map(|(event, _)| event);
        let stop = self.stop.map(|(event, _)| event);
        [answer, stop, self.lost].into_iter().flatten().min()
    }

    /// Whether nothing has ended the call so far.
    pub(super) fn is_open(&self) -> bool {
        self.first_end().is_none()
    }

    /// Whether nothing ended the call before the event `end`.
    pub(super) fn is_open_before(&self, end: EventId) -> bool {
        self.first_end().is_none_or(|first| first >= end)
    }
}
