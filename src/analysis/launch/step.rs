//! One request of the host, as a stretch of time in a server's lane.

use std::time::Duration;

use crate::analysis::model::{CallId, EventId, Outcome, SessionView, TurnPhase};
use crate::protocol::{DISCOVER, ListKind};
use crate::text;

/// The most characters that are kept of a step's label.
const MAX_LABEL: usize = 80;

/// The time for which the host waited for the answer to one request.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LaneStep {
    pub(crate) phase: TurnPhase,
    pub(crate) start: Duration,
    pub(crate) end: Duration,
    /// Whether the host is still waiting.
    pub(crate) is_open: bool,
    /// `Cancelled` stands for every way in which the host stopped waiting during the startup.
    pub(crate) outcome: Outcome,
    /// Whether the host has cancelled the request, and not only stopped waiting.
    pub(super) has_cancel: bool,
    /// The method and the tool, as in `tools/call echo`. The text is escaped.
    pub(crate) label: String,
    /// Whether the request is `tools/list`. The label cannot tell, because redaction may change it.
    pub(super) lists_tools: bool,
    /// Whether the request is `server/discover`. Its phase may be the start of the process.
    pub(super) is_probe: bool,
    /// The position of the step's recording among the members.
    pub(crate) member: usize,
    pub(crate) call: CallId,
    pub(crate) request: EventId,
}

impl LaneStep {
    /// The step of a client's call, on the session's own clock. `next` is the client's next call.
    pub(super) fn of(view: &SessionView, call: CallId, next: Option<CallId>) -> Self {
        let session = view.session();
        let record = session.call(call);
        let status = view.status(call);
        // A resource's URI may be private, and the export of one server shows the lanes of all.
        let label = match &record.subject {
            Some(name) if !record.method.starts_with("resources/") => {
                format!("{} {name}", record.method)
            }
            _ => record.method.to_string(),
        };
        let mut step = Self {
            phase: TurnPhase::of(&record.method),
            start: status.start,
            end: status.end,
            is_open: status.in_flight,
            outcome: status.outcome,
            has_cancel: matches!(status.outcome, Outcome::Cancelled | Outcome::Late),
            label: text::escape(&text::shorten(&label, MAX_LABEL)).into_owned(),
            lists_tools: &*record.method == ListKind::Tools.method(),
            is_probe: &*record.method == DISCOVER,
            member: 0,
            call,
            request: record.request,
        };
        if step.phase == TurnPhase::FirstCall {
            return step;
        }

        let time = |event| session.event(event).time();
        let mut answered = status.answer.map(time);
        if step.phase == TurnPhase::ListenWait
            && let Some(acknowledgement) = view.acknowledgement(call)
        {
            step.close(time(acknowledgement), Outcome::Ok);
            answered = Some(step.end);
        }
        // Once the client sends another request, it no longer waits for a probe or a listen.
        let moved_on = match step.phase {
            TurnPhase::Probe | TurnPhase::ListenWait => next.map(|next| session.call(next).request),
            _ => None,
        };
        let stopped = view.stop(call).map(|stop| stop.event);
        // A host that is shutting down may still send a request, and does not wait for the answer.
        let is_lost = answered.is_none() && !step.is_open;
        let shutdown = view
            .told_to_stop_at()
            .map(|time| if is_lost { time.max(step.start) } else { time });
        let gave_up = [moved_on, stopped, view.abandoned_at(call)]
            .into_iter()
            .flatten()
            .map(time)
            .chain(shutdown)
            .filter(|gave_up| (step.start..=step.end).contains(gave_up))
            .min();
        let has_crashed = view.process().is_some_and(|process| process.has_crashed());
        match gave_up {
            Some(gave_up) if answered.is_none_or(|answered| gave_up < answered) => {
                step.close(gave_up, Outcome::Cancelled);
            }
            // The host killed the proxy, so the recording ends in the middle of the wait.
            None if answered.is_none()
                && !step.is_open
                && !has_crashed
                && step.end == view.cursor().now =>
            {
                step.outcome = Outcome::Cancelled;
            }
            _ => {}
        }
        step
    }

    fn close(&mut self, end: Duration, outcome: Outcome) {
        self.end = end;
        self.outcome = outcome;
        self.is_open = false;
    }

    pub(crate) fn took(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }

    /// How the step ended, in a word or two.
    pub(crate) fn outcome_name(&self) -> &'static str {
        if self.outcome == Outcome::Cancelled && !self.has_cancel {
            "given up"
        } else {
            self.outcome.name()
        }
    }

    /// The name of the step's phase. A lane shows all calls, and of a listen only the server's part.
    pub(crate) fn phase_name(&self) -> &'static str {
        match self.phase {
            TurnPhase::FirstCall => "calls",
            TurnPhase::ListenWait => "listen ack",
            phase => phase.name(),
        }
    }
}
