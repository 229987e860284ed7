//! Judges a run against its recording: call by call, and by its findings.

use std::collections::{HashMap, HashSet, VecDeque};

use tiny_sort::stable::sort_by_key;

use super::findings::{self, RunFinding};
use super::plan::{CallRole, PlannedCall, ReplayPlan};
use super::play::{PlayedCall, PlayedCallState, PlayedRun};
use super::replayed_call::ReplayedCall;
use super::reproduction;
use crate::analysis::compare::{self, CallPair, ComparedLink, IgnoredPaths, PairedCall};
use crate::analysis::links::LinkedValues;
use crate::analysis::loaded::Recording;
use crate::analysis::model::CallId;
use crate::analysis::report::{Policy, ReportRedaction};
use crate::protocol::{DISCOVER, INITIALIZE, JsonRpcId};
use crate::recording::EventSource;

/// The user's choices about what makes a run fail.
pub(crate) struct ReplayCriteria {
    pub(crate) ignore: IgnoredPaths,
    pub(crate) policy: Policy,
}

/// The verdicts and findings of one run.
pub(crate) struct RunJudgement {
    /// In the order of the recording.
    pub(super) calls: Vec<ReplayedCall>,
    pub(super) findings: Vec<RunFinding>,
    /// The links that the run used, for its report.
    pub(super) links: Vec<ComparedLink>,
    /// The links' values in this run; not redacted.
    pub(super) linked: LinkedValues,
}

impl RunJudgement {
    /// An interrupted run gets no findings, because the interruption is their likely cause. Of its
    /// calls, only those that had ended are judged.
    pub(super) fn new(
        plan: &ReplayPlan,
        run: &PlayedRun,
        recorded: &Recording,
        replayed: &Recording,
        criteria: &ReplayCriteria,
    ) -> Self {
        let linked = LinkedValues::new(plan.links.clone(), run.captured.clone());
        let mut calls =
            judge_client_calls(plan, run, recorded, replayed, &linked, &criteria.ignore);
        let mut findings = Vec::new();
        if !run.was_interrupted {
            calls.extend(judge_server_calls(
                plan,
                recorded,
                replayed,
                &linked,
                &criteria.ignore,
            ));
            findings = findings::of_run(plan, &calls, recorded, replayed, &criteria.policy);
        }
        reproduction::judge(recorded, &mut calls, &mut findings);
        sort_by_key(&mut calls, |call| {
            call.recorded_call().unwrap_or(CallId::MAX)
        });
        let sent: HashSet<_> = calls
            .iter()
            .filter(|call| call.new_call().is_some())
            .filter_map(ReplayedCall::recorded_call)
            .collect();
        let links = ComparedLink::list(recorded, &linked, |call| sent.contains(&call));
        Self {
            calls,
            findings,
            links,
            linked,
        }
    }

    /// `redaction` must already know the secrets of both recordings.
    pub(super) fn redact(&mut self, redaction: &ReportRedaction) {
        for call in &mut self.calls {
            call.redact(redaction);
        }
        for link in &mut self.links {
            link.redact(&|text| redaction.text(text));
        }
        for run_finding in &mut self.findings {
            redaction.finding(&mut run_finding.finding);
        }
    }

    /// The patterns that leave out the differences in generated ids and timestamps.
    pub(super) fn paths_to_ignore(&self) -> Vec<String> {
        let failing = self.calls.iter().filter(|call| call.fails());
        compare::paths_to_ignore(failing.map(|call| &call.compared))
    }

    pub(super) fn fails(&self) -> bool {
        self.calls.iter().any(ReplayedCall::fails) || self.findings.iter().any(RunFinding::fails)
    }
}

fn judge_client_calls(
    plan: &ReplayPlan,
    run: &PlayedRun,
    recorded: &Recording,
    replayed: &Recording,
    linked: &LinkedValues,
    ignore: &IgnoredPaths,
) -> Vec<ReplayedCall> {
    let mut sent_calls = SentCalls::new(replayed);
    let mut judged = Vec::new();
    for index in plan.sent_calls() {
        let planned = &plan.calls[index];
        let played = &run.calls[index];
        let pair = CallPair {
            a: Some(planned.recorded),
            b: sent_calls.take(planned, played),
        };
        let is_unfinished = run.was_interrupted
            && matches!(
                played.state,
                PlayedCallState::NotSent | PlayedCallState::InFlight
            );
        if is_unfinished || planned.role == CallRole::AfterCallEnded {
            continue;
        }
        let Some(paired) = PairedCall::new(recorded, replayed, pair, linked) else {
            continue;
        };
        let is_at_start = index == 0 || matches!(&*planned.method, INITIALIZE | DISCOVER);
        let call =
            ReplayedCall::of_client(paired, planned.role, &played.state, is_at_start, ignore);
        judged.push(call);
    }
    judged
}

/// The client's calls in the new recording that have not been matched with a planned call yet.
struct SentCalls<'a> {
    replayed: &'a Recording,
    by_id_and_method: HashMap<(&'a JsonRpcId, &'a str), VecDeque<CallId>>,
}

impl<'a> SentCalls<'a> {
    fn new(replayed: &'a Recording) -> Self {
        let mut by_id_and_method = HashMap::<_, VecDeque<_>>::new();
        for call in replayed.view().next_call().all_before() {
            let request = replayed.session().call(call);
            if request.from == EventSource::Client {
                let key = (&request.id, &*request.method);
                by_id_and_method.entry(key).or_default().push_back(call);
            }
        }
        Self {
            replayed,
            by_id_and_method,
        }
    }

    /// Finds the call that was sent for `planned`, and removes it.
    ///
    /// A request keeps its recorded id, but several clients may have used that id. HTTP requests
    /// that are sent together can be recorded in any order, so the text that was sent decides.
    fn take(&mut self, planned: &'a PlannedCall, played: &PlayedCall) -> Option<CallId> {
        let sent_text = played.sent_text.as_deref()?;
        let candidates = self
            .by_id_and_method
            .get_mut(&(&planned.id, &*planned.method))?;
        let position = candidates.iter().position(|call| {
            let request = self.replayed.session().call(*call).request;
            self.replayed.payloads().text(request).as_deref() == Some(sent_text)
        });
        candidates.remove(position.unwrap_or(0))
    }
}

/// Compares what the server asked of the client. A server may send `ping` and `roots/list` at any
/// time, so those are left out.
fn judge_server_calls(
    plan: &ReplayPlan,
    recorded: &Recording,
    replayed: &Recording,
    linked: &LinkedValues,
    ignore: &IgnoredPaths,
) -> Vec<ReplayedCall> {
    let is_compared = |recording: &Recording, call| {
        let request = recording.session().call(call);
        request.from == EventSource::Server && !matches!(&*request.method, "ping" | "roots/list")
    };
    // If a call was not sent, the server had no reason to ask what it asked during that call.
    let sent_everything = plan.skipped.is_empty() && plan.sent_calls().count() == plan.calls.len();
    compare::pair_calls(recorded, replayed, linked)
        .into_iter()
        .filter(|pair| match (pair.a, pair.b) {
            (_, Some(call)) => is_compared(replayed, call),
            (Some(call), None) => sent_everything && is_compared(recorded, call),
            (None, None) => false,
        })
        .filter_map(|pair| PairedCall::new(recorded, replayed, pair, linked))
        .map(|paired| ReplayedCall::of_server(paired, ignore))
        .collect()
}
