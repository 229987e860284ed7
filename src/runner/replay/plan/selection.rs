//! Makes the plan for a whole session or for one call, and checks that it is worth playing.

use std::collections::BTreeSet;
use std::time::Duration;

use super::call::{CallIndex, CallRole, PlannedCall};
use super::planner;
use super::replay_plan::{CallPhase, ReplayPlan, SkipReason, StepAction};
use crate::analysis::compare::CallEnding;
use crate::analysis::loaded::Recording;
use crate::analysis::model::CallId;
use crate::protocol::{self, DISCOVER, INITIALIZE};

/// Why a recording cannot be replayed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PlanError {
    #[error("it holds no request from a client, so there is nothing to replay")]
    NoRequests,
    #[error("its request {name}, cannot be replayed, because {reason}; {}", advice(*reason))]
    RequestSkipped { name: String, reason: SkipReason },
}

fn advice(reason: SkipReason) -> &'static str {
    match reason {
        SkipReason::Redacted => {
            "use the original recording, or write a test value in place of each [redacted:…] \
             in that line and remove its \"redacted\":true"
        }
        SkipReason::Partial | SkipReason::FailedAttempt => {
            "record the session with `mcptick proxy`"
        }
    }
}

impl ReplayPlan {
    /// Plans everything that the client did.
    pub(crate) fn for_session(recording: &Recording) -> Result<Self, PlanError> {
        let plan = planner::plan(recording);
        let methods = || plan.calls.iter().map(|call| &*call.method);
        let has_calls = methods().any(protocol::is_call);
        let has_only_handshakes = methods().all(is_handshake);
        // Without one of these requests, the replay would pass although it has tested nothing.
        plan.check_none_skipped(recording, |method, call| {
            method == INITIALIZE
                || has_only_handshakes
                || (protocol::is_call(method) && !has_calls)
                || CallEnding::new(recording, call).has_stalled()
        })?;
        if plan.calls.is_empty() {
            return Err(PlanError::NoRequests);
        }
        Ok(plan)
    }

    /// Plans one call, after the calls that it needs.
    pub(crate) fn for_call(recording: &Recording, call: CallId) -> Result<Self, PlanError> {
        let mut plan = planner::plan(recording);
        let wanted = recording.session().call_of(call);
        plan.check_none_skipped(recording, |method, call| {
            call == wanted || method == INITIALIZE
        })?;
        let index = plan.calls.iter().position(|call| call.recorded == wanted);
        let needed = plan.with_needed_calls(recording, [index.ok_or(PlanError::NoRequests)?]);
        plan.keep_only(&needed);
        Ok(plan)
    }

    /// Fails if a request was skipped for which `is_needed(method, call)` is true.
    fn check_none_skipped(
        &self,
        recording: &Recording,
        is_needed: impl Fn(&str, CallId) -> bool,
    ) -> Result<(), PlanError> {
        for &(call, reason) in &self.skipped {
            let method = &recording.session().call(call).method;
            if reason != SkipReason::FailedAttempt && is_needed(method, call) {
                let name = recording.call_name(call);
                return Err(PlanError::RequestSkipped { name, reason });
            }
        }
        Ok(())
    }

    /// Removes the steps that the `needed` calls can do without. Each step that is left waits for
    /// the call before it, without a pause.
    fn keep_only(&mut self, needed: &BTreeSet<CallIndex>) {
        let needed_calls = || needed.iter().map(|index| &self.calls[*index]);
        let connections: BTreeSet<_> = needed_calls().map(|call| call.connection).collect();
        let mut previous_call = None;
        self.steps.retain_mut(|step| {
            step.pause = Duration::ZERO;
            step.waits_for = Vec::from_iter(previous_call.map(|call| (call, CallPhase::Begun)));
            if !connections.contains(&step.connection) {
                return false;
            }
            match &step.action {
                StepAction::Connect { .. } | StepAction::Handshake(_) | StepAction::Finish => true,
                StepAction::Notify { is_initialized, .. } => *is_initialized,
                StepAction::Send { calls, .. } => {
                    let kept = calls.clone().find(|call| needed.contains(call));
                    previous_call = kept.or(previous_call);
                    kept.is_some()
                }
                StepAction::StopCall(_)
                | StepAction::AwaitReply { .. }
                | StepAction::Leave { .. } => false,
            }
        });
        // Other replies were for other calls, but a server may ask for the roots at any time.
        self.replies.retain(|reply| {
            let was_open = |call: &PlannedCall| {
                call.first.event < reply.request
                    && call.answer.is_none_or(|answer| reply.request < answer)
            };
            &*reply.method == "roots/list" || needed_calls().any(was_open)
        });
        self.skipped.clear();
    }

    /// The `wanted` calls, and all that they need: the calls that give them their values, the pages
    /// that lead to their cursors, and their handshakes.
    fn with_needed_calls(
        &self,
        recording: &Recording,
        wanted: impl IntoIterator<Item = CallIndex>,
    ) -> BTreeSet<CallIndex> {
        let mut needed = BTreeSet::new();
        let mut unvisited = Vec::from_iter(wanted);
        while let Some(index) = unvisited.pop() {
            if !needed.insert(index) {
                continue;
            }
            let call = &self.calls[index];
            let latest_before = |is_wanted: &dyn Fn(&PlannedCall) -> bool| {
                let mut earlier = self.calls[..index].iter();
                earlier.rposition(|other| other.connection == call.connection && is_wanted(other))
            };
            unvisited.extend(&call.depends_on);
            if has_cursor(recording, call) {
                unvisited.extend(latest_before(&|other| other.method == call.method));
            }
            if !is_handshake(&call.method) {
                unvisited.extend(latest_before(&|other| {
                    is_handshake(&other.method) && other.role != CallRole::Probe
                }));
            }
        }
        needed
    }
}

fn is_handshake(method: &str) -> bool {
    matches!(method, INITIALIZE | DISCOVER)
}

fn has_cursor(recording: &Recording, call: &PlannedCall) -> bool {
    let params = recording.payloads().call_params(call.recorded);
    params.is_some_and(|params| params.view().get_string("cursor").is_some())
}
