//! The report of a replay, for one run or for many, as text, JSON and JUnit.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr as _;

use super::findings::RunFinding;
use super::judge::RunJudgement;
use super::replayed_call::ReplayedCall;
use super::run::Replay;
use super::tally::RunTally;
use crate::analysis::compare::{CallVerdict, ComparedLink, ignore_advice};
use crate::analysis::diagnosis::Severity;
use crate::analysis::latency::PERCENTILES;
use crate::analysis::report::ci_log;
use crate::analysis::report::junit::{self, JunitCase, JunitProblem, JunitProblemKind, JunitSuite};
use crate::text;

/// With more calls than this, the text leaves out the calls that are the same.
const MAX_LISTED_CALLS: usize = 40;
const MAX_LISTED_RUNS: usize = 10;
pub(super) const MAX_NAME_WIDTH: usize = 48;
const SHRUNK_NOTE: &str =
    "The recording was shrunk to one failure, so the content of results is not compared.";

/// What `mcptick replay` prints.
pub(crate) struct ReplayReport<'a> {
    pub(crate) replay: &'a Replay,
    pub(crate) results: ReplayResults<'a>,
    pub(crate) took: Duration,
    pub(crate) was_interrupted: bool,
}

/// The results of a single run, or of `--repeat`. They are already redacted.
pub(crate) enum ReplayResults<'a> {
    Single {
        judgement: &'a RunJudgement,
        /// Where the new run was recorded.
        recording: Option<&'a Path>,
    },
    Repeated(&'a RunTally),
}

/// The JSON report. `calls` and `links` are not in `rest`, because a `Value` would change the spelling
/// of the peers' values.
#[derive(Serialize)]
struct ReplayJson<'a> {
    #[serde(flatten)]
    rest: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<&'a [ReplayedCall]>,
    links: &'a [ComparedLink],
}

impl ReplayReport<'_> {
    pub(crate) fn has_failed(&self) -> bool {
        match self.results {
            ReplayResults::Single { judgement, .. } => judgement.fails(),
            ReplayResults::Repeated(tally) => !tally.failed_runs.is_empty(),
        }
    }

    /// Such as `3 calls: 2 same, 1 fixed`.
    pub(crate) fn summary(&self) -> String {
        let totals = match self.results {
            ReplayResults::Single { judgement, .. } => run_summary(judgement),
            ReplayResults::Repeated(tally) => {
                let failed = tally.failed_runs.len();
                let passed = tally.runs - failed;
                let runs = text::count(tally.runs, "run");
                format!("{runs}: {passed} passed, {failed} failed")
            }
        };
        if self.was_interrupted {
            format!("interrupted after {totals}")
        } else {
            totals
        }
    }

    /// The server's command line or URL, redacted.
    fn target(&self) -> String {
        let target = self.replay.target.header().target().unwrap_or_default();
        self.replay.redaction.text(&target)
    }

    /// The redacted name of each request that was not replayed, and the reason.
    fn skipped_requests(&self) -> impl Iterator<Item = (String, String)> {
        let skipped = self.replay.plan.skipped_requests(&self.replay.recorded);
        skipped.map(|(name, reason)| (self.replay.redaction.text(&name), reason))
    }

    fn links(&self) -> &[ComparedLink] {
        match self.results {
            ReplayResults::Single { judgement, .. } => &judgement.links,
            ReplayResults::Repeated(tally) => &tally.links,
        }
    }

    fn paths_to_ignore(&self) -> Vec<String> {
        match self.results {
            ReplayResults::Single { judgement, .. } => judgement.paths_to_ignore(),
            ReplayResults::Repeated(tally) => tally.paths_to_ignore.clone(),
        }
    }

    /// Says how to leave out the values that are meant to vary, if a call has failed for a value.
    fn advice(&self) -> Option<String> {
        if self.replay.recorded.header().reproduces.is_some() {
            return Some(SHRUNK_NOTE.to_owned());
        }
        if let Some(advice) = ignore_advice(&self.paths_to_ignore()) {
            return Some(advice);
        }
        let ReplayResults::Single { judgement, .. } = self.results else {
            return None;
        };
        let fails_for_a_value =
            |call: &ReplayedCall| call.fails() && !call.compared.differences.is_empty();
        if !judgement.calls.iter().any(fails_for_a_value) {
            return None;
        }
        Some("If a value is meant to vary, leave it out with --ignore-path PATH.".to_owned())
    }

    pub(crate) fn text(&self) -> String {
        let heading = format!("{} against {}", self.replay.recorded.name, self.target());
        let mut out = format!("{}\n", text::escape(&heading));
        match self.results {
            ReplayResults::Single { judgement, .. } => {
                write_calls(&mut out, &judgement.calls);
                write_links(&mut out, "Linked values", &judgement.links);
                write_findings(&mut out, &judgement.findings);
            }
            ReplayResults::Repeated(tally) => {
                write_symptoms(&mut out, tally);
                write_latencies(&mut out, tally);
                out.push('\n');
                write_links(&mut out, "Linked values, in one of the runs", &tally.links);
                write_failed_recordings(&mut out, tally);
            }
        }
        if let Some(advice) = self.advice() {
            _ = writeln!(out, "{advice}");
        }
        for (name, reason) in self.skipped_requests() {
            _ = writeln!(out, "Not replayed: {name}, because {reason}.");
        }
        if let Some(note) = self.replay.redaction.note() {
            _ = writeln!(out, "{note}");
        }
        ci_log::escape_commands(&(out + &self.summary()))
    }

    pub(crate) fn json(&self) -> String {
        let skipped = self.skipped_requests();
        let left_out = skipped.map(|(call, reason)| json!({ "call": call, "reason": reason }));
        let mut rest = json!({
            "path": self.replay.recorded.name,
            "target": self.target(),
            "passed": !self.has_failed() && !self.was_interrupted,
            "interrupted": self.was_interrupted,
            "made_up_handshake": self.replay.plan.makes_up_handshake(),
            "left_out": left_out.collect::<Value>(),
            "paths_to_ignore": self.paths_to_ignore(),
        });
        let calls = match self.results {
            ReplayResults::Single {
                judgement,
                recording,
            } => {
                rest["recording"] = json!(recording.map(Path::to_string_lossy));
                rest["findings"] = judgement.findings.iter().map(finding_json).collect();
                Some(&judgement.calls[..])
            }
            ReplayResults::Repeated(tally) => {
                add_tally_json(&mut rest, tally);
                add_comparison_json(&mut rest, tally);
                None
            }
        };
        rest["redacted"] = self.replay.redaction.count().into();
        let links = self.links();
        let line = serde_json::to_string(&ReplayJson { rest, calls, links }).unwrap_or_default();
        ci_log::escape_commands(&text::escape(&line))
    }

    pub(crate) fn junit(&self) -> String {
        let mut cases = Vec::new();
        match self.results {
            ReplayResults::Single { judgement, .. } => {
                cases.extend(judgement.calls.iter().map(call_case));
                cases.extend(finding_cases(&judgement.findings, "replay"));
                if !judgement.links.is_empty() {
                    let lines = ComparedLink::describe_all(&judgement.links);
                    cases.push(junit_case("linked values", None, &lines));
                }
                if let Some(advice) = ignore_advice(&judgement.paths_to_ignore()) {
                    cases.push(junit_case("generated values", None, &[advice]));
                }
            }
            ReplayResults::Repeated(tally) => {
                cases.extend(symptom_cases(tally));
                cases.push(junit_case("runs", None, &[self.text()]));
            }
        }
        for (name, reason) in self.skipped_requests() {
            cases.push(junit_case(
                &name,
                Some((JunitProblemKind::Skipped, reason)),
                &[],
            ));
        }
        if let Some(note) = self.replay.redaction.note() {
            cases.push(junit_case("redaction", None, &[note]));
        }
        if self.was_interrupted {
            let fault = Some((JunitProblemKind::Error, self.summary()));
            cases.push(junit_case("the rest", fault, &[]));
        }
        let suite = JunitSuite {
            name: self.replay.recorded.name.clone(),
            time: self.took,
            cases,
        };
        junit::document("mcptick replay", &[suite])
    }
}

fn run_summary(judgement: &RunJudgement) -> String {
    // In the order in which the labels first appear.
    let mut label_counts = Vec::<(&str, usize)>::new();
    for label in judgement.calls.iter().map(ReplayedCall::label) {
        match label_counts.iter_mut().find(|(known, _)| *known == label) {
            Some((_, count)) => *count += 1,
            None => label_counts.push((label, 1)),
        }
    }
    let mut summary = text::count(judgement.calls.len(), "call");
    for (position, (label, count)) in label_counts.into_iter().enumerate() {
        let separator = if position == 0 { ':' } else { ',' };
        _ = write!(summary, "{separator} {count} {label}");
    }
    let slower = judgement
        .calls
        .iter()
        .filter(|call| call.times_slower.is_some())
        .count();
    if slower > 0 {
        _ = write!(summary, " · {slower} much slower");
    }
    let failing = judgement
        .findings
        .iter()
        .filter(|found| found.fails())
        .count();
    if failing > 0 {
        let noun = if has_reproduced(&judgement.findings) {
            "finding"
        } else {
            "new finding"
        };
        let findings = text::count(failing, noun);
        let verb = if failing == 1 { "fails" } else { "fail" };
        _ = write!(summary, " · {findings} {verb} the replay");
    }
    summary
}

fn write_calls(out: &mut String, calls: &[ReplayedCall]) {
    let is_listed = |call: &&ReplayedCall| {
        calls.len() <= MAX_LISTED_CALLS
            || call.compared.verdict != CallVerdict::Same
            || call.compared.new_error().is_some()
            || call.times_slower.is_some()
    };
    let listed: Vec<_> = calls.iter().filter(is_listed).collect();
    let label_width = listed
        .iter()
        .map(|call| call.label().len())
        .max()
        .unwrap_or(0);
    let widest_name = listed
        .iter()
        .map(|call| call.name().width())
        .max()
        .unwrap_or(0);
    for call in listed {
        let label = call.label();
        let name = text::pad(&call.name(), widest_name.min(MAX_NAME_WIDTH));
        _ = writeln!(out, "  {label:label_width$}  {name}  {}", call.outcomes());
        for line in call.compared.detail_lines() {
            _ = writeln!(out, "      {line}");
        }
    }
    out.push('\n');
    for call in calls {
        if call.compared.verdict == CallVerdict::StillFailing {
            _ = writeln!(
                out,
                "Reproduced: {} failed, as in the recording.",
                call.name()
            );
        }
        if call.compared.verdict == CallVerdict::StillUnanswered {
            let name = call.name();
            _ = writeln!(
                out,
                "Reproduced: {name} went unanswered, as in the recording."
            );
        }
    }
}

fn write_links(out: &mut String, heading: &str, links: &[ComparedLink]) {
    if !links.is_empty() {
        let lines = ComparedLink::describe_all(links);
        _ = writeln!(out, "{heading}:\n  {}\n", lines.join("\n  "));
    }
}

fn write_findings(out: &mut String, findings: &[RunFinding]) {
    if findings.iter().any(is_shown) {
        *out += if has_reproduced(findings) {
            "Findings:\n"
        } else {
            "New findings:\n"
        };
        for line in findings
            .iter()
            .filter(|found| is_shown(found))
            .flat_map(|found| finding_lines(found, "replay"))
        {
            _ = writeln!(out, "  {line}");
        }
        out.push('\n');
    }
    let known_rules: BTreeSet<_> = findings
        .iter()
        .filter(|found| found.fails_check && !found.is_new && !found.is_reproduced)
        .map(|found| found.finding.rule.0)
        .collect();
    if !known_rules.is_empty() {
        let rules = Vec::from_iter(known_rules).join(", ");
        _ = writeln!(
            out,
            "Not counted, because the recording also has this rule: {rules}."
        );
    }
}

fn has_reproduced(findings: &[RunFinding]) -> bool {
    findings.iter().any(|found| found.is_reproduced)
}

/// Whether the text and JUnit reports show a finding. The JSON report has all findings.
pub(super) fn is_shown(found: &RunFinding) -> bool {
    found.fails() || (found.is_new && found.finding.severity > Severity::Info)
}

/// The lines that show a finding. `command` is `replay` or `test`.
pub(super) fn finding_lines(found: &RunFinding, command: &str) -> Vec<String> {
    let finding = &found.finding;
    let mut heading = format!("{} {} side", found.label(), finding.side.name());
    if finding.count > 1 {
        _ = write!(heading, " · {} times", finding.count);
    }
    if let Some(line) = found.lines.first() {
        _ = write!(heading, " · line {line} of the new run");
    }
    if found.fails() {
        _ = write!(heading, " · fails the {command}");
    }
    vec![
        heading,
        format!("    {}", text::escape(&finding.message)),
        format!("    → {}", text::escape(&finding.advice)),
    ]
}

pub(super) fn write_symptoms(out: &mut String, tally: &RunTally) {
    let all_runs = text::count(tally.runs, "run");
    for (name, symptom) in tally.ranked_symptoms() {
        _ = writeln!(out, "  {} of {all_runs}: {name}", symptom.runs.len());
        for line in &symptom.example {
            _ = writeln!(out, "      {line}");
        }
    }
    for (name, count) in &tally.fixed {
        _ = writeln!(out, "  {count} of {all_runs}: fixed, {name} is answered");
    }
    for call in tally.slower_calls() {
        _ = writeln!(
            out,
            "  {} of {all_runs}: much slower, {}",
            call.runs, call.name
        );
        _ = writeln!(out, "      {}", call.outcomes);
    }
}

pub(super) fn write_latencies(out: &mut String, tally: &RunTally) {
    let Some(widest) = tally.latencies().map(|row| row.title.width()).max() else {
        return;
    };
    let width = widest.clamp("latency".len(), MAX_NAME_WIDTH);
    let headings = PERCENTILES.map(|(name, _)| format!("{name:>9}")).concat();
    _ = writeln!(out, "\n  {:width$}  answers{headings}", "latency");
    for row in tally.latencies() {
        let times = row
            .times
            .map(|time| format!("{:>9}", text::duration(time)))
            .concat();
        _ = writeln!(
            out,
            "  {}  {:>7}{times}",
            text::pad(row.title, width),
            row.answers
        );
    }
}

pub(super) fn write_failed_recordings(out: &mut String, tally: &RunTally) {
    let paths: Vec<_> = tally.failed_runs.values().flatten().collect();
    if !paths.is_empty() {
        *out += "The recordings of the runs that failed:\n";
    }
    for path in paths.iter().take(MAX_LISTED_RUNS) {
        _ = writeln!(out, "  {}", text::escape(&path.to_string_lossy()));
    }
    if paths.len() > MAX_LISTED_RUNS {
        let more = paths.len() - MAX_LISTED_RUNS;
        _ = writeln!(out, "  … and {more} more in the same directory");
    }
}

pub(super) fn finding_json(found: &RunFinding) -> Value {
    let finding = &found.finding;
    json!({
        "rule": finding.rule.0,
        "severity": finding.severity.name(),
        "side": finding.side.name(),
        "events": found.lines,
        "message": finding.message,
        "advice": finding.advice,
        "count": finding.count,
        "new": found.is_new,
        "fails": found.fails(),
    })
}

pub(super) fn add_tally_json(report: &mut Value, tally: &RunTally) {
    report["runs"] = tally.runs.into();
    let failed_runs = tally.failed_runs.iter().map(|(run, path)| {
        let recording = path.as_deref().map(Path::to_string_lossy);
        json!({ "run": run, "recording": recording })
    });
    report["failed_runs"] = failed_runs.collect();
    let symptoms = tally.ranked_symptoms().into_iter();
    report["symptoms"] = symptoms
        .map(|(name, symptom)| json!({ "symptom": name, "runs": symptom.runs }))
        .collect();
    let latencies = tally.latencies().map(|latency| {
        let mut row = json!({ "call": latency.title, "answers": latency.answers });
        for ((name, _), time) in PERCENTILES.into_iter().zip(latency.times) {
            row[format!("{name}_ms")] = (time.as_micros() as f64 / 1e3).into();
        }
        row
    });
    report["latency"] = latencies.collect();
}

/// The totals that come from comparing the runs with their recording.
fn add_comparison_json(report: &mut Value, tally: &RunTally) {
    report["fixed"] = json!(tally.fixed);
    // A documented key. It is always empty, because an error does not fix a stall.
    report["fixed_with_errors"] = json!({});
    report["slower"] = tally
        .slower_calls()
        .map(|call| json!({ "call": call.name, "runs": call.runs, "times_slower": call.factor }))
        .collect();
}

pub(super) fn symptom_cases(tally: &RunTally) -> Vec<JunitCase> {
    let mut cases = Vec::new();
    for (name, symptom) in tally.ranked_symptoms() {
        let message = format!("{} of {} runs: {name}", symptom.runs.len(), tally.runs);
        let problem = Some((JunitProblemKind::Failure, message));
        cases.push(junit_case(name, problem, &symptom.example));
    }
    cases
}

pub(super) fn junit_case(
    name: &str,
    problem: Option<(JunitProblemKind, String)>,
    details: &[String],
) -> JunitCase {
    JunitCase {
        name: name.to_owned(),
        problem: problem.map(|(kind, message)| JunitProblem { kind, message }),
        details: details.join("\n"),
    }
}

fn call_case(call: &ReplayedCall) -> JunitCase {
    let verdict = format!("{}: {}", call.label(), call.outcomes());
    let problem = if call.fails() {
        Some((JunitProblemKind::Failure, verdict.clone()))
    } else {
        None
    };
    let details = [vec![verdict], call.compared.detail_lines()].concat();
    junit_case(&call.name(), problem, &details)
}

/// One test case for each rule, because CI servers tell test cases apart by name.
pub(super) fn finding_cases(findings: &[RunFinding], command: &str) -> Vec<JunitCase> {
    let mut by_rule = BTreeMap::<_, Vec<_>>::new();
    for found in findings.iter().filter(|found| is_shown(found)) {
        by_rule.entry(found.finding.rule).or_default().push(found);
    }
    let mut cases = Vec::new();
    for (rule, findings) in by_rule {
        let first_failing = findings.iter().find(|found| found.fails());
        let problem =
            first_failing.map(|found| (JunitProblemKind::Failure, found.finding.message.clone()));
        let details: Vec<_> = findings
            .into_iter()
            .flat_map(|found| finding_lines(found, command))
            .collect();
        cases.push(junit_case(&rule.to_string(), problem, &details));
    }
    cases
}
