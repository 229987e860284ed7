//! The report of `mcptick test`, as text, JSON and JUnit.

use std::fmt::Write as _;
use std::path::PathBuf;

use serde_json::json;
use unicode_width::UnicodeWidthStr as _;

use super::judge::TestJudgement;
use super::judged_step::{JudgedStep, StepVerdict};
use super::results::TestResults;
use super::run::{Test, TestSetup};
use crate::analysis::report::ci_log;
use crate::analysis::report::junit::{self, JunitCase, JunitProblemKind, JunitSuite};
use crate::runner::replay::report::{
    MAX_NAME_WIDTH, add_tally_json, finding_cases, finding_json, finding_lines, is_shown,
    junit_case, symptom_cases, write_failed_recordings, write_latencies, write_symptoms,
};
use crate::text;

/// What `mcptick test` prints.
pub(crate) struct TestReport<'a> {
    pub(crate) setup: &'a TestSetup,
    pub(crate) tests: &'a [Test],
    /// One for each test.
    pub(crate) results: &'a [TestResults],
    /// The value of `--repeat`.
    pub(crate) repeat: Option<usize>,
}

impl TestReport<'_> {
    pub(crate) fn has_failed(&self) -> bool {
        self.results.iter().any(TestResults::has_failed)
    }

    pub(crate) fn was_interrupted(&self) -> bool {
        self.results
            .iter()
            .any(|results| self.is_unfinished(results))
    }

    fn is_unfinished(&self, results: &TestResults) -> bool {
        results.tally.runs < self.repeat.unwrap_or(1)
    }

    /// Such as `3 tests: 2 passed, 1 failed`.
    pub(crate) fn summary(&self) -> String {
        let tallies = || self.results.iter().map(|results| &results.tally);
        let runs: usize = tallies().map(|tally| tally.runs).sum();
        let failed: usize = tallies().map(|tally| tally.failed_runs.len()).sum();
        let all = text::count(runs, if self.repeat.is_some() { "run" } else { "test" });
        let totals = format!("{all}: {} passed, {failed} failed", runs - failed);
        if self.was_interrupted() {
            format!("interrupted after {totals}")
        } else {
            totals
        }
    }

    fn target(&self) -> String {
        let target = self.setup.target.header().target().unwrap_or_default();
        self.setup.redaction.text(&target)
    }

    /// The run to show step by step. `None` if the report has only totals for the test.
    fn single_run<'r>(
        &self,
        results: &'r TestResults,
    ) -> Option<&'r (TestJudgement, Option<PathBuf>)> {
        if self.repeat.is_some() {
            None
        } else {
            results.latest.as_ref()
        }
    }

    pub(crate) fn text(&self) -> String {
        let mut out = String::new();
        for (test, results) in self.tests.iter().zip(self.results) {
            if results.has_runs() || results.latest.is_some() {
                out += &self.test_text(test, results);
                out.push('\n');
            }
        }
        if let Some(note) = self.setup.redaction.note() {
            _ = writeln!(out, "{note}");
        }
        ci_log::escape_commands(&(out + &self.summary()))
    }

    fn test_text(&self, test: &Test, results: &TestResults) -> String {
        let heading = format!("{} against {}", test.name, self.target());
        let mut out = format!("{}\n", text::escape(&heading));
        let Some((judgement, path)) = self.single_run(results) else {
            write_symptoms(&mut out, &results.tally);
            write_latencies(&mut out, &results.tally);
            write_failed_recordings(&mut out, &results.tally);
            return out;
        };
        let widest = judgement.steps.iter().map(|step| step.name.width()).max();
        for step in &judgement.steps {
            let label = match step.verdict {
                StepVerdict::Passed => "pass",
                StepVerdict::Failed => "FAIL",
                StepVerdict::Skipped => "skip",
            };
            let name = text::pad(&step.name, widest.unwrap_or(0).min(MAX_NAME_WIDTH));
            _ = writeln!(out, "  {label}  {name}  {}", step.ending);
            for line in failure_lines(test, step) {
                _ = writeln!(out, "      {line}");
            }
        }
        let shown = judgement.findings.iter().filter(|found| is_shown(found));
        for line in shown.flat_map(|found| finding_lines(found, "test")) {
            _ = writeln!(out, "  {line}");
        }
        if results.has_failed()
            && let Some(path) = path.as_ref()
        {
            _ = writeln!(
                out,
                "  Recorded in {}",
                text::escape(&path.to_string_lossy())
            );
        }
        out
    }

    /// One line for each test.
    pub(crate) fn json(&self) -> String {
        let mut lines = Vec::new();
        for (test, results) in self.tests.iter().zip(self.results) {
            let mut report = json!({
                "path": test.name,
                "target": self.target(),
                "passed": !results.has_failed() && !self.is_unfinished(results),
                "interrupted": self.is_unfinished(results),
            });
            match self.single_run(results) {
                Some((judgement, path)) => {
                    report["recording"] = json!(path.as_ref().map(|path| path.to_string_lossy()));
                    report["steps"] = json!(judgement.steps);
                    report["findings"] = judgement.findings.iter().map(finding_json).collect();
                }
                None => add_tally_json(&mut report, &results.tally),
            }
            report["redacted"] = self.setup.redaction.count().into();
            lines.push(text::escape(&report.to_string()).into_owned());
        }
        ci_log::escape_commands(&lines.join("\n"))
    }

    pub(crate) fn junit(&self) -> String {
        let mut suites = Vec::new();
        for (test, results) in self.tests.iter().zip(self.results) {
            let mut cases = Vec::new();
            if let Some((judgement, _)) = self.single_run(results) {
                cases.extend(judgement.steps.iter().map(|step| step_case(test, step)));
                cases.extend(finding_cases(&judgement.findings, "test"));
            } else {
                cases.extend(symptom_cases(&results.tally));
                cases.push(junit_case("runs", None, &[self.test_text(test, results)]));
            }
            if self.is_unfinished(results) {
                let fault = Some((JunitProblemKind::Error, self.summary()));
                cases.push(junit_case("the rest", fault, &[]));
            }
            suites.push(JunitSuite {
                name: test.name.clone(),
                time: results.took,
                cases,
            });
        }
        junit::document("mcptick test", &suites)
    }
}

fn failure_lines(test: &Test, step: &JudgedStep) -> Vec<String> {
    let mut lines = Vec::new();
    for failure in &step.failures {
        lines.push(format!(
            "{}:{}: {}",
            text::escape(&test.name),
            failure.line,
            failure.subject
        ));
        lines.push(format!("  expected {}", failure.expected));
        lines.push(format!("  got      {}", failure.got));
    }
    lines
}

fn step_case(test: &Test, step: &JudgedStep) -> JunitCase {
    let problem = match (step.verdict, step.failures.first()) {
        (_, Some(first)) => {
            let message = format!(
                "{}: expected {}, got {}",
                first.subject, first.expected, first.got
            );
            Some((JunitProblemKind::Failure, message))
        }
        // It fails the test, so a CI server must not count it as a harmless skip.
        (StepVerdict::Skipped, None) => Some((JunitProblemKind::Error, step.ending.clone())),
        (_, None) => None,
    };
    let details = [vec![step.ending.clone()], failure_lines(test, step)].concat();
    junit_case(&step.title(), problem, &details)
}
