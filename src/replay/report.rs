//! One run, or the tally of many, as text, JSON and JUnit.

use std::fmt::Write as _;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr as _;

use super::tally::Distribution;
use super::{Plan, Ruling, Tally};
use crate::compare::Verdict;
use crate::latency::POINTS;
use crate::report::ci_log;
use crate::report::junit::{self, Case, Fault, FaultKind, Suite};
use crate::saved::Saved;
use crate::text;

/// With more calls than this, the text leaves out those that are the same.
const LISTED_CALLS: usize = 40;
const LISTED_RUNS: usize = 10;

pub(crate) struct Report<'a> {
    pub(crate) recorded: &'a Saved,
    pub(crate) plan: &'a Plan,
    /// The server's command line or URL.
    pub(crate) target: String,
    pub(crate) took: Duration,
    pub(crate) was_interrupted: bool,
    pub(crate) results: Results<'a>,
}

pub(crate) enum Results<'a> {
    One { rulings: &'a [Ruling], recording: Option<&'a Path> },
    Many(&'a Tally),
}

impl Report<'_> {
    pub(crate) fn has_failed(&self) -> bool {
        match self.results {
            Results::One { rulings, .. } => rulings.iter().any(Ruling::fails),
            Results::Many(tally) => !tally.odd_runs.is_empty(),
        }
    }

    /// Such as `3 calls: 2 same, 1 fixed`.
    pub(crate) fn summary(&self) -> String {
        let totals = match self.results {
            Results::One { rulings, .. } => {
                let mut counts = Vec::<(&str, usize)>::new();
                for label in rulings.iter().map(Ruling::label) {
                    match counts.iter_mut().find(|(known, _)| *known == label) {
                        Some((_, count)) => *count += 1,
                        None => counts.push((label, 1)),
                    }
                }
                let counts = counts.iter().map(|(label, count)| format!(", {count} {label}"));
                let counts = counts.collect::<String>().replacen(',', ":", 1);
                format!("{}{counts}", text::count(rulings.len(), "call"))
            }
            Results::Many(Tally { runs, odd_runs, .. }) => {
                let passed = runs - odd_runs.len();
                format!("{}: {passed} passed, {} failed", text::count(*runs, "run"), odd_runs.len())
            }
        };
        if self.was_interrupted { format!("interrupted after {totals}") } else { totals }
    }

    pub(crate) fn text(&self) -> String {
        let heading = format!("{} against {}", self.recorded.name, self.target);
        let mut out = format!("{}\n", text::escape(&heading));
        match self.results {
            Results::One { rulings, .. } => write_calls(&mut out, rulings),
            Results::Many(tally) => write_tally(&mut out, tally),
        }
        for (name, why) in self.plan.omissions(self.recorded) {
            _ = writeln!(out, "Not replayed: {name}, because {why}.");
        }
        ci_log::disarm(&(out + &self.summary()))
    }

    pub(crate) fn json(&self) -> String {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            rest: Value,
            /// Apart from the rest, so that a peer's values keep their spelling.
            #[serde(skip_serializing_if = "Option::is_none")]
            calls: Option<&'a [Ruling]>,
        }
        let left_out = self
            .plan
            .omissions(self.recorded)
            .map(|(call, reason)| json!({ "call": call, "reason": reason }));
        let mut rest = json!({
            "path": self.recorded.name,
            "target": self.target,
            "passed": !self.has_failed() && !self.was_interrupted,
            "interrupted": self.was_interrupted,
            "made_up_handshake": self.plan.makes_up_handshake(),
            "left_out": left_out.collect::<Value>(),
        });
        let calls = match self.results {
            Results::One { rulings, recording } => {
                rest["recording"] = json!(recording.map(Path::to_string_lossy));
                Some(rulings)
            }
            Results::Many(tally) => {
                add_tally(&mut rest, tally);
                None
            }
        };
        let line = serde_json::to_string(&Whole { rest, calls }).unwrap_or_default();
        ci_log::disarm(&text::escape(&line))
    }

    pub(crate) fn junit(&self) -> String {
        let case = |name, fault: Option<(FaultKind, String)>, details: Vec<String>| Case {
            name,
            fault: fault.map(|(kind, message)| Fault { kind, message }),
            details: details.join("\n"),
        };
        let mut cases = Vec::new();
        match self.results {
            Results::One { rulings, .. } => cases.extend(rulings.iter().map(|ruling| {
                let said = format!("{}: {}", ruling.label(), ruling.outcomes());
                let fault = ruling.fails().then(|| (FaultKind::Failure, said.clone()));
                case(ruling.name(), fault, [vec![said], ruling.call.lines()].concat())
            })),
            Results::Many(tally) => {
                cases.extend(tally.ranked_symptoms().into_iter().map(|(name, symptom)| {
                    let said = format!("{} of {} runs: {name}", symptom.runs.len(), tally.runs);
                    case(name.clone(), Some((FaultKind::Failure, said)), symptom.example.clone())
                }));
                cases.push(case("runs".to_owned(), None, vec![self.text()]));
            }
        }
        let skipped = |(name, why)| case(name, Some((FaultKind::Skipped, why)), Vec::new());
        cases.extend(self.plan.omissions(self.recorded).map(skipped));
        if self.was_interrupted {
            cases.push(case(
                "the rest".into(),
                Some((FaultKind::Error, self.summary())),
                Vec::new(),
            ));
        }
        let suite = Suite { name: self.recorded.name.clone(), time: self.took, cases };
        junit::document("mcptick replay", &[suite])
    }
}

fn write_calls(out: &mut String, rulings: &[Ruling]) {
    let is_listed = |ruling: &&Ruling| {
        rulings.len() <= LISTED_CALLS
            || ruling.call.verdict != Verdict::Same
            || ruling.call.new_error().is_some()
    };
    let listed = || rulings.iter().filter(is_listed);
    let label_width = listed().map(|ruling| ruling.label().len()).max().unwrap_or(0);
    let name_width = listed().map(|ruling| ruling.name().width()).max().unwrap_or(0).min(48);
    for ruling in listed() {
        let (label, name) = (ruling.label(), padded(&ruling.name(), name_width));
        _ = writeln!(out, "  {label:label_width$}  {name}  {}", ruling.outcomes());
        ruling.call.lines().iter().for_each(|line| _ = writeln!(out, "      {line}"));
    }
    out.push('\n');
    for ruling in rulings.iter().filter(|it| it.call.verdict == Verdict::StillUnanswered) {
        _ = writeln!(out, "Reproduced: {} went unanswered, as in the recording.", ruling.name());
    }
    if rulings.iter().any(|ruling| ruling.fails() && !ruling.call.differences.is_empty()) {
        *out += "If a value is meant to vary, leave it out with --ignore-path PATH.\n";
    }
}

fn write_tally(out: &mut String, tally: &Tally) {
    let runs = text::count(tally.runs, "run");
    for (name, symptom) in tally.ranked_symptoms() {
        _ = writeln!(out, "  {} of {runs}: {name}", symptom.runs.len());
        symptom.example.iter().for_each(|line| _ = writeln!(out, "      {line}"));
    }
    for (name, count) in &tally.fixed {
        _ = writeln!(out, "  {count} of {runs}: fixed, {name} is answered");
        tally.errors.get(name).iter().for_each(|line| _ = writeln!(out, "      {line}"));
    }
    let width = tally.distributions().map(|it| it.title.width()).max();
    if let Some(width) = width.map(|width| width.clamp(7, 48)) {
        let heads = POINTS.map(|(name, _)| format!("{name:>9}")).concat();
        _ = writeln!(out, "\n  {:width$}  answers{heads}", "latency");
        for Distribution { title, answers, times } in tally.distributions() {
            let times = times.map(|time| format!("{:>9}", text::duration(time))).concat();
            _ = writeln!(out, "  {}  {answers:>7}{times}", padded(title, width));
        }
    }
    out.push('\n');
    let kept: Vec<_> = tally.odd_runs.values().flatten().collect();
    if !kept.is_empty() {
        *out += "The recordings of the runs that failed:\n";
    }
    for path in kept.iter().take(LISTED_RUNS) {
        _ = writeln!(out, "  {}", text::escape(&path.to_string_lossy()));
    }
    if kept.len() > LISTED_RUNS {
        _ = writeln!(out, "  … and {} more beside them", kept.len() - LISTED_RUNS);
    }
}

fn add_tally(report: &mut Value, tally: &Tally) {
    report["runs"] = tally.runs.into();
    let odd_runs = tally.odd_runs.iter().map(
        |(run, path)| json!({ "run": run, "recording": path.as_deref().map(Path::to_string_lossy) }),
    );
    report["failed_runs"] = odd_runs.collect();
    let symptoms = tally.ranked_symptoms().into_iter();
    report["symptoms"] =
        symptoms.map(|(name, symptom)| json!({ "symptom": name, "runs": symptom.runs })).collect();
    report["fixed"] = json!(tally.fixed);
    report["fixed_with_errors"] = json!(tally.errors);
    let latency = |Distribution { title, answers, times }| {
        let mut row = json!({ "call": title, "answers": answers });
        for ((name, _), time) in POINTS.into_iter().zip(times) {
            row[format!("{name}_ms")] = (time.as_micros() as f64 / 1e3).into();
        }
        row
    };
    report["latency"] = tally.distributions().map(latency).collect();
}

fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}
