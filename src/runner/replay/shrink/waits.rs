//! Shortens the waits of a plan, so that a stall takes about a second to see.
//!
//! A call that is only slow then looks like a stall. So a result that has a stall is run once more
//! with the recorded waits.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::analysis::loaded::Recording;
use crate::analysis::model::CallId;
use crate::platform::signal::TERMINATE;
use crate::runner::replay::plan::{
    CallPhase, CallRole, LeaveMethod, PlanStep, PlannedStopKind, ReplayPlan, StepAction,
};

/// A call may take this long, in addition to [`ALLOWED_SLOWDOWN`] times its slowest answer.
const SHORT_DEADLINE: Duration = Duration::from_secs(1);
const ALLOWED_SLOWDOWN: u32 = 3;
/// The extra time for a connection's first request, which may have to wait for the server to start.
const START_TIME: Duration = Duration::from_secs(3);
/// How long a server may take to exit after a stall, before it gets SIGTERM.
const EXIT_TIME: Duration = Duration::from_millis(300);

/// How long a run waits for its server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Waits {
    /// As long as `replay` does.
    Recorded,
    ShortDeadlines,
    /// Also gives a stuck server less time to exit.
    ShortDeadlinesAndExit,
}

impl Waits {
    pub(super) fn apply(self, plan: &mut ReplayPlan, recording: &Recording) {
        if self != Self::Recorded {
            shorten_deadlines(plan, recording);
        }
        if self == Self::ShortDeadlinesAndExit {
            shorten_exits(plan);
        }
    }
}

fn shorten_deadlines(plan: &mut ReplayPlan, recording: &Recording) {
    let title_of = |call: CallId| {
        let request = recording.session().call(call);
        (&*request.method, request.subject.as_deref())
    };
    let mut slowest_answers = HashMap::<_, Duration>::new();
    for call in &plan.calls {
        if call.stop.is_none() && call.answer.is_some() {
            let slowest = slowest_answers.entry(title_of(call.recorded)).or_default();
            *slowest = call.took.max(*slowest);
        }
    }
    let mut started = HashSet::new();
    for index in Vec::from_iter(plan.sent_calls()) {
        let call = &mut plan.calls[index];
        let is_first = started.insert(call.connection);
        if call.is_handshake() || call.role != CallRole::Ordinary {
            continue;
        }
        let slowest = slowest_answers.get(&title_of(call.recorded)).copied();
        let mut limit = SHORT_DEADLINE
            .saturating_add(slowest.unwrap_or_default().saturating_mul(ALLOWED_SLOWDOWN));
        if is_first {
            limit = limit.saturating_add(START_TIME);
        }
        call.deadline = call.deadline.min(limit);
        if let Some(stop) = &mut call.stop
            && matches!(
                stop.kind,
                PlannedStopKind::Timeout | PlannedStopKind::Deadline
            )
            && stop.offset > limit
        {
            // A cancel at this earlier time would not be recognised as a timeout.
            stop.kind = PlannedStopKind::Deadline;
            stop.offset = limit;
            call.answer = None;
        }
    }
}

/// Closes stdin and then sends SIGTERM, as `Finish` does, but with less time between the two.
fn shorten_exits(plan: &mut ReplayPlan) {
    for step in std::mem::take(&mut plan.steps) {
        if matches!(step.action, StepAction::Finish) {
            let calls = plan.calls.iter().enumerate();
            let settled = calls
                .filter(|(_, call)| call.connection == step.connection)
                .filter(|(_, call)| call.role != CallRole::Listen)
                .map(|(index, _)| (index, CallPhase::Settled));
            let leave = |method, waits_for, pause| PlanStep {
                connection: step.connection,
                waits_for,
                pause,
                action: StepAction::Leave {
                    method,
                    in_flight: Vec::new(),
                },
            };
            plan.steps.extend([
                leave(LeaveMethod::CloseInput, settled.collect(), Duration::ZERO),
                leave(LeaveMethod::Signal(TERMINATE), Vec::new(), EXIT_TIME),
            ]);
        }
        plan.steps.push(step);
    }
}
