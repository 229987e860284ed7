//! A request and all that became of it.

use std::sync::Arc;
use std::time::Duration;

use super::{EventIx, History, View};
use crate::recording::Source;
use crate::wire::{Id, Progress};

pub(super) const LISTEN: &str = "subscriptions/listen";

/// A request and all that became of it. Ask a [`View`] for its state at some moment.
#[derive(Debug)]
pub(crate) struct Exchange {
    pub(crate) id: Id,
    /// Who asked.
    pub(crate) from: Source,
    pub(crate) method: Arc<str>,
    /// The tool, prompt or resource that it names.
    pub(crate) subject: Option<Arc<str>>,
    pub(crate) request: EventIx,
    pub(super) answer: Option<(EventIx, Outcome)>,
    pub(super) stop: Option<(EventIx, Stop)>,
    /// When the process or stream that should have answered it ended.
    pub(super) lost: Option<EventIx>,
    pub(super) notes: History<Note>,
}

/// Something that happened to an exchange between its request and its answer.
#[derive(Debug)]
pub(super) enum Note {
    Progress(Box<Progress>),
    /// The time left from this moment on.
    Deadline(Duration),
    /// Any other event that belongs to it.
    Related,
}

/// Why the asker stopped waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Cancel,
    Deadline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Pending,
    /// A listen, which owes no answer.
    Streaming,
    InputRequired,
    Ok,
    ToolError,
    Error,
    Cancelled,
    TimedOut,
    /// Answered after a cancel or deadline.
    Late,
    /// The session ended first.
    Unanswered,
}

impl Outcome {
    pub(crate) const ALL: [Self; 10] = [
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
        }
    }
}

/// An exchange as it stood at a cursor. Times count from the start of the session.
#[derive(Debug, PartialEq)]
pub(crate) struct Status<'a> {
    pub(crate) outcome: Outcome,
    pub(crate) in_flight: bool,
    pub(crate) start: Duration,
    /// When it ended, or now.
    pub(crate) end: Duration,
    pub(crate) stop: Option<(Duration, Stop)>,
    pub(crate) answer: Option<EventIx>,
    pub(crate) progress: Option<&'a Progress>,
    /// When its deadline passes, or would have.
    pub(crate) deadline: Option<Duration>,
}

impl Status<'_> {
    pub(crate) fn took(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }

    /// How long after the asker gave up the answer came.
    pub(crate) fn lateness(&self) -> Option<(Duration, Stop)> {
        let (stopped, why) = self.answer.and(self.stop)?;
        Some((self.end.saturating_sub(stopped), why))
    }
}

impl Exchange {
    pub(crate) fn is_listen(&self) -> bool {
        &*self.method == LISTEN
    }

    /// The deadline that it was sent with.
    pub(crate) fn limit(&self) -> Option<Duration> {
        self.notes.within(EventIx::MAX).iter().find_map(|(_, note)| match note {
            Note::Deadline(left) => Some(*left),
            _ => None,
        })
    }

    /// Whether nothing among the first `events` events ended it.
    pub(super) fn is_open_after(&self, events: EventIx) -> bool {
        let ends = [self.answer.map(|end| end.0), self.stop.map(|end| end.0), self.lost];
        ends.into_iter().flatten().all(|end| end >= events)
    }

    pub(super) fn status<'a>(&'a self, view: &View) -> Status<'a> {
        let cursor = view.cursor();
        let time = |event| view.session().frame(event).t();
        let answer = self.answer.filter(|(event, _)| *event < cursor.events);
        let stop = self.stop.filter(|(event, _)| *event < cursor.events);
        let lost = self.lost.filter(|event| *event < cursor.events);
        let (outcome, end) = match (answer, stop) {
            // A listen's result only confirms its end, so it is never late.
            (_, Some((event, _))) if self.is_listen() => (Outcome::Cancelled, Some(event)),
            (Some((event, _)), Some(_)) => (Outcome::Late, Some(event)),
            (Some((event, outcome)), None) => (outcome, Some(event)),
            (None, Some((event, Stop::Cancel))) => (Outcome::Cancelled, Some(event)),
            (None, Some((event, Stop::Deadline))) => (Outcome::TimedOut, Some(event)),
            _ if self.is_listen() => (Outcome::Streaming, lost),
            _ if lost.is_some() || cursor.is_final => (Outcome::Unanswered, lost),
            _ => (Outcome::Pending, None),
        };
        let notes = || self.notes.within(cursor.events).iter().rev();
        Status {
            outcome,
            in_flight: end.is_none() && !cursor.is_final,
            start: time(self.request),
            end: end.map_or(cursor.now, time),
            stop: stop.filter(|_| !self.is_listen()).map(|(event, why)| (time(event), why)),
            answer: answer.map(|(event, _)| event),
            progress: notes().find_map(|(_, note)| match note {
                Note::Progress(progress) => Some(&**progress),
                _ => None,
            }),
            deadline: notes().find_map(|(event, note)| match note {
                Note::Deadline(left) => Some(time(*event) + *left),
                _ => None,
            }),
        }
    }
}
