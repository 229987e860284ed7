//! Which findings of a new run count against it.
//!
//! The rules of `check` run on the new recording. A finding counts if the old recording does not
//! have it, and the replay did not cause it.

use std::cmp::Reverse;

use tiny_sort::stable::sort_by_key;

use super::plan::{LeaveMethod, ReplayPlan, StepAction};
use super::replayed_call::ReplayedCall;
use crate::analysis::compare::{CallEnding, MatchedFindings};
use crate::analysis::diagnosis::{Finding, Rule, RuleProperty, cited_calls};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, EventId, EventKind};
use crate::analysis::report::{BUDGETS, Policy, Report};
use crate::recording::{EventSource, Marker, TransportKind};

/// A finding in the new run.
#[derive(Clone, Debug)]
pub(super) struct RunFinding {
    pub(super) finding: Finding,
    /// The line numbers of the finding's evidence in the new recording.
    pub(super) lines: Vec<u32>,
    /// The old recording does not have the finding. An exceeded budget is always new.
    pub(super) is_new: bool,
    /// `check` would fail for the finding, with the same flags.
    pub(super) fails_check: bool,
    /// `shrink` wrote the old recording in order to reproduce this finding.
    pub(super) is_reproduced: bool,
}

impl RunFinding {
    pub(super) fn fails(&self) -> bool {
        self.is_reproduced || (self.is_new && self.fails_check)
    }

    /// Such as `error[stdout-noise]`.
    pub(super) fn label(&self) -> String {
        format!("{}[{}]", self.finding.severity.name(), self.finding.rule)
    }
}

/// The findings of `replayed` that the replay did not cause itself, the failing ones first.
pub(super) fn of_run(
    plan: &ReplayPlan,
    calls: &[ReplayedCall],
    recorded: &Recording,
    replayed: &Recording,
    policy: &Policy,
) -> Vec<RunFinding> {
    let judged = policy.judge(Report::new(&replayed.name, &replayed.analysis, false));
    let all_findings = judged.report.findings.iter().cloned();
    let (budgets, mut findings): (Vec<_>, Vec<_>) =
        all_findings.partition(|finding| BUDGETS.contains(&finding.rule));
    let run = ReplayEvidence {
        plan,
        calls,
        recorded,
        replayed,
    };
    findings.retain(|finding| !run.has_caused(finding) && !run.has_verdict_for(finding));
    let matched = MatchedFindings::new(recorded, replayed, findings);

    let line_of = |event: &EventId| replayed.session().event(*event).location.line;
    let mut run_findings = Vec::new();
    for (findings, is_new) in [
        (matched.new, true),
        (budgets, true),
        (matched.in_both, false),
    ] {
        for finding in findings {
            run_findings.push(RunFinding {
                lines: finding.events.iter().map(line_of).collect(),
                is_new,
                is_reproduced: false,
                fails_check: judged.fails(&finding),
                finding,
            });
        }
    }
    sort_by_key(&mut run_findings, |finding| Reverse(finding.fails()));
    run_findings
}

/// All that is needed to tell whether the replay or the server caused a finding.
struct ReplayEvidence<'a> {
    plan: &'a ReplayPlan,
    calls: &'a [ReplayedCall],
    recorded: &'a Recording,
    replayed: &'a Recording,
}

impl ReplayEvidence<'_> {
    /// Whether the finding is about what the replay did, and not about the server.
    fn has_caused(&self, finding: &Finding) -> bool {
        match finding.rule {
            // The arguments are the recorded ones, so it is the server's schema that has changed.
            Rule::ARGUMENTS_INVALID => false,
            _ if finding.side == EventSource::Client => true,
            Rule::SERVER_CRASH => {
                let exit = finding.events.first();
                exit.is_some_and(|exit| {
                    follows_extra_signal(self.replayed, *exit, |signal| {
                        self.is_planned_signal(signal)
                    })
                })
            }
            Rule::LATE_RESPONSE | Rule::PROGRESS_AFTER_END => self.cites_only(finding, |call| {
                self.was_cancelled_early(call) || self.is_extra_request(call)
            }),
            rule if rule.is(RuleProperty::Refusal) || rule.is(RuleProperty::MissingAnswer) => {
                self.cites_only(finding, |call| self.is_extra_request(call))
            }
            _ => false,
        }
    }

    /// Whether the finding is about a missing answer that the call's verdict already reports.
    /// A finding that names the cause says more than the verdict, so it stays.
    fn has_verdict_for(&self, finding: &Finding) -> bool {
        if !finding.rule.is(RuleProperty::MissingAnswer) {
            return false;
        }
        let Some(&first_event) = finding.events.first() else {
            return false;
        };
        let has_verdict = |call: &CallId| {
            self.judged(*call)
                .is_some_and(|call| call.fails() || !self.server_should_exit(call))
        };
        let calls = cited_calls(self.replayed.view(), finding, first_event);
        !calls.is_empty() && calls.iter().all(has_verdict)
    }

    /// Whether the client left during this call, and the recorded server then exited. If the server
    /// now hangs instead, the verdict is still `same`, so only the finding can report it.
    fn server_should_exit(&self, call: &ReplayedCall) -> bool {
        let recorded_process = self.recorded.view().process();
        call.compared
            .a
            .as_ref()
            .is_some_and(CallEnding::client_left)
            && self.replayed.view().transport() == TransportKind::Stdio
            && recorded_process.is_some_and(|process| process.exit.is_some())
    }

    /// The verdict on a call of the new run.
    fn judged(&self, call: CallId) -> Option<&ReplayedCall> {
        self.calls
            .iter()
            .find(|judged| judged.new_call() == Some(call))
    }

    /// Whether the finding cites a call, and every call that it cites passes `test`.
    fn cites_only(&self, finding: &Finding, test: impl Fn(CallId) -> bool) -> bool {
        let calls = self.replayed.known_findings().calls_of(finding);
        !calls.is_empty() && calls.into_iter().all(test)
    }

    /// Whether the replay added this request: a made-up handshake, or an extra `tools/list`.
    fn is_extra_request(&self, call: CallId) -> bool {
        let request = self.replayed.session().call(call);
        let is_planned = self
            .plan
            .calls
            .iter()
            .any(|planned| planned.id == request.id);
        request.from == EventSource::Client && !is_planned
    }

    /// Whether the plan made this call's cancel earlier, which it does if the recorded answer came
    /// after the cancel. The new answer then follows its cancel by a longer time.
    fn was_cancelled_early(&self, call: CallId) -> bool {
        let Some(recorded) = self.judged(call).and_then(ReplayedCall::recorded_call) else {
            return false;
        };
        self.plan.calls.iter().any(|planned| {
            planned.recorded == recorded && planned.stop.is_some() && planned.answer.is_some()
        })
    }

    fn is_planned_signal(&self, signal: i32) -> bool {
        self.plan.steps.iter().any(|step| match step.action {
            StepAction::Leave { method, .. } => method == LeaveMethod::Signal(signal),
            _ => false,
        })
    }
}

/// Whether the process that ended at `exit` got a signal that was not a part of the plan.
pub(super) fn follows_extra_signal(
    recording: &Recording,
    exit: EventId,
    is_planned: impl Fn(i32) -> bool,
) -> bool {
    for event in exit.all_before().rev() {
        if recording.session().event(event).kind != EventKind::Lifecycle {
            continue;
        }
        match recording.payloads().marker(event) {
            Some(Marker::Spawn { .. }) => return false,
            Some(Marker::Signal { signal }) if !is_planned(signal) => return true,
            _ => {}
        }
    }
    false
}
