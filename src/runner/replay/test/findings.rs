//! Which findings of a run count against a test.

use std::cmp::Reverse;
use std::collections::HashMap;

use tiny_sort::stable::sort_by_key;

use super::judged_step::{JudgedStep, StepVerdict};
use crate::analysis::diagnosis::{Finding, Rule, RuleProperty, cited_calls};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, EventId, Outcome, SessionView};
use crate::analysis::report::{BUDGETS, Policy, Report};
use crate::analysis::test_file::TestFile;
use crate::recording::EventSource;
use crate::runner::lasting::OwnPart;
use crate::runner::replay::findings::{RunFinding, follows_extra_signal};

/// The findings about the server, the failing ones first. A finding is new unless the file expects
/// or allows it. A step that lacks a finding which it expects is marked as failed.
pub(super) fn of_run(
    file: &TestFile,
    steps: &mut [JudgedStep],
    run: &OwnPart,
    policy: &Policy,
) -> Vec<RunFinding> {
    let recording = &run.recording;
    let judged = policy.judge(Report::new(&recording.name, &recording.analysis, false));
    let known = recording.known_findings();
    let step_calls = steps.iter().enumerate();
    let positions: HashMap<CallId, usize> = step_calls
        .filter_map(|(position, step)| Some((step.call?, position)))
        .collect();
    // For each step, the rules that have a finding which may be about the step.
    let mut found_rules = vec![Vec::new(); steps.len()];
    let mut findings = Vec::new();
    for finding in &judged.report.findings {
        let cited = known.calls_of(finding);
        if run.is_about_other_commands(finding, &cited) {
            continue;
        }
        let mut affected_steps = Vec::new();
        let mut has_case_without_step = false;
        for case in known.cases(finding) {
            let calls = affected_calls(recording.view(), finding, &case);
            let count_before = affected_steps.len();
            affected_steps.extend(calls.iter().filter_map(|call| positions.get(call).copied()));
            has_case_without_step |= affected_steps.len() == count_before;
        }
        for (step, rules) in steps.iter().zip(&mut found_rules) {
            if has_case_without_step || step.call.is_some_and(|call| cited.contains(&call)) {
                rules.push(finding.rule);
            }
        }

        let is_expected = is_expected(file, finding.rule, &affected_steps);
        if is_caused_by_test(recording, finding) && !is_expected {
            continue;
        }
        let line_of = |event: &EventId| recording.session().event(*event).location.line;
        findings.push(RunFinding {
            lines: finding.events.iter().map(line_of).collect(),
            is_new: !is_expected && !file.allowed_findings.contains(&finding.rule),
            fails_check: judged.fails(finding),
            is_reproduced: false,
            finding: finding.clone(),
        });
    }

    for ((step, judged_step), found) in file.steps.iter().zip(steps).zip(found_rules) {
        for rule in &step.findings {
            let is_missing = !found.contains(rule) && !policy.ignored.contains(rule);
            if is_missing && judged_step.verdict != StepVerdict::Skipped {
                let got = "no such finding".to_owned();
                judged_step.fail(step.line, "findings", rule.to_string(), got);
            }
        }
    }
    sort_by_key(&mut findings, |finding| Reverse(finding.fails()));
    findings
}

/// The calls that one case of a finding is about: those of its first event. If that event has no
/// call, as the exit in a crash has none, they are the calls of the further events.
fn affected_calls(view: SessionView, finding: &Finding, case: &[EventId]) -> Vec<CallId> {
    let calls_in = |event: &EventId| cited_calls(view, finding, *event);
    let first_calls = case.first().map(calls_in).unwrap_or_default();
    if first_calls.is_empty() {
        case.iter().flat_map(calls_in).collect()
    } else {
        first_calls
    }
}

/// Whether each affected step expects the rule. If no step is affected, any step may expect it.
fn is_expected(file: &TestFile, rule: Rule, affected_steps: &[usize]) -> bool {
    if affected_steps.is_empty() {
        return file.steps.iter().any(|step| step.findings.contains(&rule));
    }
    affected_steps.iter().all(|position| {
        let step = &file.steps[*position];
        step.findings.contains(&rule)
            || (rule.is(RuleProperty::MissingAnswer)
                && step.outcomes.contains(&Outcome::Unanswered))
    })
}

/// Whether the finding is about what the steps send, or about the way in which mcptick leaves.
fn is_caused_by_test(recording: &Recording, finding: &Finding) -> bool {
    if finding.rule == Rule::SERVER_CRASH {
        let exit = finding.events.first();
        return exit.is_some_and(|exit| follows_extra_signal(recording, *exit, |_| false));
    }
    finding.side == EventSource::Client && !BUDGETS.contains(&finding.rule)
}
