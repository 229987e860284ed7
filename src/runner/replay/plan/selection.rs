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
        SkipReason::InjectedStatus => "record the session without that --fault",
    }
}

impl ReplayPlan {
    /// Plans everything that the client did.
    pub(crate) fn for_session(recording: &Recording) -> Result<Self, PlanError> {
        let mut plan = planner::plan(recording);
        plan.use_reproduced_deadline(recording);
        let methods = || plan.calls.iter().map(|call| &*call.method);
        let has_calls = methods().any(protocol::is_call);
        let has_only_handshakes = methods().all(is_handshake);
        // If one of these requests is skipped, the replay could pass without testing anything.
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

    /// If `shrink` wrote the recording for a stall, gives that call the deadline that it missed.
    fn use_reproduced_deadline(&mut self, recording: &Recording) {
        let failure = recording.header().reproduces.as_ref();
        if let Some(millis) = failure.and_then(|failure| failure.deadline_ms)
            && let Some(stalled) = recording.reproduced_call()
            && let Some(call) = self.calls.iter_mut().find(|call| call.recorded == stalled)
        {
            call.deadline = Duration::from_millis(millis);
        }
    }

    /// Fails if a request was skipped for which `is_needed(method, call)` is true.
    fn check_none_skipped(
        &self,
        recording: &Recording,
        is_needed: impl Fn(&str, CallId) -> bool,
    ) -> Result<(), PlanError> {
        for &(call, reason) in &self.skipped {
            let method = &recording.session().call(call).method;
            let is_harmless = reason == SkipReason::FailedAttempt
                || (reason == SkipReason::InjectedStatus && is_handshake(method));
            if !is_harmless && is_needed(method, call) {
                let name = recording.call_name(call);
                return Err(PlanError::RequestSkipped { name, reason });
            }
        }
        Ok(())
    }

    /// Removes the steps that the `needed` calls can do without. Each step that is left waits for
    /// the call before it, without a pause.
    fn keep_only(&mut self, needed: &BTreeSet<CallIndex>) {
        let needed_calls = needed.iter().map(|index| &self.calls[*index]);
        let connections: BTreeSet<_> = needed_calls.map(|call| call.connection).collect();
        let mut previous_call = None;
        self.steps.retain_mut(|step| {
            step.pause = Duration::ZERO;
            step.waits_for = Vec::from_iter(previous_call.map(|call| (call, CallPhase::Begun)));
            if !connections.contains(&step.connection) {
                return false;
            }
            match &step.action {
                StepAction::Connect { .. }
                | StepAction::Negotiate
                | StepAction::Handshake(_)
                | StepAction::Finish => true,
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
        self.keep_replies_for_sent_calls();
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
            if needed.insert(index) {
                unvisited.extend(&self.calls[index].depends_on);
                unvisited.extend(self.prerequisites(recording, index));
            }
        }
        needed
    }

    /// What the protocol needs before a call: its handshake, and the page that gave it its cursor.
    pub(crate) fn prerequisites(&self, recording: &Recording, index: CallIndex) -> Vec<CallIndex> {
        let call = &self.calls[index];
        let latest_before = |is_wanted: &dyn Fn(&PlannedCall) -> bool| {
            let mut earlier = self.calls[..index].iter();
            earlier.rposition(|other| other.connection == call.connection && is_wanted(other))
        };
        let mut needed = Vec::new();
        if has_cursor(recording, call) {
            needed.extend(latest_before(&|other| other.method == call.method));
        }
        if !call.is_handshake() {
            needed.extend(latest_before(&|other| {
                other.is_handshake() && other.role != CallRole::Probe
            }));
        }
        needed
    }

    /// Removes the replies to what the server asked during calls that are no longer sent, and the
    /// steps that wait for those replies.
    pub(crate) fn keep_replies_for_sent_calls(&mut self) {
        let sent = Vec::from_iter(self.sent_calls());
        let mut new_indexes = Vec::new();
        for reply in std::mem::take(&mut self.replies) {
            let was_open = |call: &PlannedCall| {
                call.first.event < reply.request
                    && call.answer.is_none_or(|answer| reply.request < answer)
            };
            let was_for_a_call = self.calls.iter().any(was_open);
            let is_needed = sent.iter().any(|call| was_open(&self.calls[*call]));
            // A server may ask for the roots at any time.
            if &*reply.method == "roots/list" || !was_for_a_call || is_needed {
                new_indexes.push(Some(self.replies.len()));
                self.replies.push(reply);
            } else {
                new_indexes.push(None);
            }
        }
        self.steps.retain_mut(|step| {
            if let StepAction::AwaitReply { reply, .. } = &mut step.action {
                let Some(index) = new_indexes[*reply] else {
                    return false;
                };
                *reply = index;
            }
            true
        });
    }
}

impl PlannedCall {
    pub(crate) fn is_handshake(&self) -> bool {
        is_handshake(&self.method)
    }
}

fn is_handshake(method: &str) -> bool {
    matches!(method, INITIALIZE | DISCOVER)
}

fn has_cursor(recording: &Recording, call: &PlannedCall) -> bool {
    let params = recording.payloads().call_params(call.recorded);
    params.is_some_and(|params| params.view().get_string("cursor").is_some())
}
