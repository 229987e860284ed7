//! Which findings of a run count against a test.

use std::cmp::Reverse;

use super::judged_step::{JudgedStep, StepVerdict};
use crate::analysis::compare::cited_calls;
use crate::analysis::diagnosis::{Finding, Rule, RuleProperty};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, EventId, Outcome};
use crate::analysis::report::{BUDGETS, Policy, Report};
use crate::analysis::test_file::TestFile;
use crate::recording::EventSource;
use crate::runner::replay::findings::{RunFinding, follows_extra_signal};

/// The findings about the server, the failing ones first. A finding is new unless the file expects
/// or allows it. A step that lacks a finding which it expects is marked as failed.
pub(super) fn of_run(
    file: &TestFile,
    steps: &mut [JudgedStep],
    recording: &Recording,
    policy: &Policy,
) -> Vec<RunFinding> {
    let judged = policy.judge(Report::new(&recording.name, &recording.analysis, false));
    let mut findings = Vec::new();
    for finding in &judged.report.findings {
        let calls = calls_of(recording, finding);
        let cited_steps = || {
            let all = file.steps.iter().zip(&*steps);
            all.filter(|(_, step)| step.call.is_some_and(|call| calls.contains(&call)))
        };
        let names_rule = |rules: &[Rule]| rules.contains(&finding.rule);
        let is_expected = if cited_steps().next().is_none() {
            file.steps.iter().any(|step| names_rule(&step.findings))
        } else {
            let is_about_missing_answer = finding.rule.is(RuleProperty::MissingAnswer);
            cited_steps().all(|(step, _)| {
                names_rule(&step.findings)
                    || (is_about_missing_answer && step.outcomes.contains(&Outcome::Unanswered))
            })
        };
        if is_caused_by_test(recording, finding) && !is_expected {
            continue;
        }
        let line_of = |event: &EventId| recording.session().event(*event).location.line;
        findings.push(RunFinding {
            lines: finding.events.iter().map(line_of).collect(),
            is_new: !is_expected && !names_rule(&file.allowed_findings),
            fails_check: judged.fails(finding),
            is_reproduced: false,
            finding: finding.clone(),
        });
    }

    let step_calls: Vec<_> = steps.iter().filter_map(|step| step.call).collect();
    for (step, judged_step) in file.steps.iter().zip(steps) {
        for rule in step
            .findings
            .iter()
            .filter(|rule| !policy.ignored.contains(rule))
        {
            let is_found = findings.iter().any(|found| {
                let mut calls = calls_of(recording, &found.finding);
                calls.retain(|call| step_calls.contains(call));
                // A finding cites only some of its cases.
                let is_about_step = calls.is_empty()
                    || found.finding.count > calls.len()
                    || judged_step.call.is_some_and(|call| calls.contains(&call));
                found.finding.rule == *rule && is_about_step
            });
            if !is_found && judged_step.verdict != StepVerdict::Skipped {
                judged_step.fail(
                    step.line,
                    "findings",
                    rule.to_string(),
                    "no such finding".to_owned(),
                );
            }
        }
    }
    findings.sort_by_key(|finding| Reverse(finding.fails()));
    findings
}

fn calls_of(recording: &Recording, finding: &Finding) -> Vec<CallId> {
    let events = finding.events.iter();
    events
        .flat_map(|event| cited_calls(recording, finding, *event))
        .collect()
}

/// Whether the finding is about what the steps send, or about the way in which mcptick leaves.
fn is_caused_by_test(recording: &Recording, finding: &Finding) -> bool {
    if finding.rule == Rule::SERVER_CRASH {
        let exit = finding.events.first();
        return exit.is_some_and(|exit| follows_extra_signal(recording, *exit, |_| false));
    }
    finding.side == EventSource::Client && !BUDGETS.contains(&finding.rule)
}
