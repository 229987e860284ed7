//! Makes the plan for a test file.

use std::sync::Arc;
use std::time::Duration;

use super::call::{CallRole, PlannedCall, PlannedRequest, PlannedStop, PlannedStopKind};
use super::replay_plan::{CallPhase, PlanStep, ReplayPlan, StepAction};
use crate::analysis::model::{CallId, EventId};
use crate::analysis::test_file::{TestFile, TestStep};
use crate::protocol::JsonRpcId;

/// The id of the first step's request. The handshake has the small numbers.
const FIRST_ID: u64 = 101;

impl ReplayPlan {
    /// The plan has one call for each step, at the same position. `deadline` is for the steps that
    /// name none.
    pub(crate) fn for_test(file: &TestFile, deadline: Duration) -> Self {
        let at_once = |action| PlanStep {
            connection: 0,
            waits_for: Vec::new(),
            pause: Duration::ZERO,
            action,
        };
        let mut plan = Self::default();
        plan.steps.push(at_once(StepAction::Negotiate));
        for (index, step) in file.steps.iter().enumerate() {
            plan.calls.push(planned_call(index, step, deadline));
            let earlier = step.waits_for.iter();
            plan.steps.push(PlanStep {
                waits_for: earlier.map(|call| (*call, CallPhase::Ended)).collect(),
                pause: step.pause,
                ..at_once(StepAction::Send {
                    body: String::new(),
                    calls: index..index + 1,
                })
            });
        }
        plan.steps.push(at_once(StepAction::Finish));
        plan
    }
}

/// The call for a step. There is no recording, so its call id and event ids are placeholders.
fn planned_call(index: usize, step: &Arc<TestStep>, deadline: Duration) -> PlannedCall {
    PlannedCall {
        recorded: CallId::from_index(index),
        connection: 0,
        id: JsonRpcId::from(FIRST_ID + index as u64),
        method: step.method().into(),
        is_modern: false,
        role: CallRole::Ordinary,
        first: PlannedRequest {
            event: EventId::FIRST,
            body: String::new(),
            pause: Duration::ZERO,
            result: None,
            follows_polling: false,
        },
        headers: None,
        rounds: Vec::new(),
        polls: Vec::new(),
        task_requests: Vec::new(),
        stop: step.cancel_after.map(|offset| PlannedStop {
            event: EventId::FIRST,
            offset,
            kind: PlannedStopKind::Cancel,
            message: None,
        }),
        answer: Some(EventId::FIRST),
        took: Duration::ZERO,
        think_time: Duration::ZERO,
        deadline: step.deadline.unwrap_or(deadline),
        captures: Vec::new(),
        uses: Vec::new(),
        depends_on: Vec::new(),
        written: Some(step.clone()),
    }
}
