//! What `mcptick shrink` prints, and the recording that it writes.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::time::Duration;

use super::choice;
use super::failure::FailureKind;
use super::shrinker::{FailedRun, ShrinkState, ShrinkStop, Shrinker};
use crate::analysis::model::CallId;
use crate::analysis::report::ci_log;
use crate::platform::shell;
use crate::protocol::{Json, JsonMembers};
use crate::recording::ReproducedFailure;
use crate::text;

const MAX_LISTED_CALLS: usize = 20;
const MAX_LISTED_FAILURES: usize = 10;
const MAX_ARGUMENTS_LENGTH: usize = 100;

/// The result of a search that has ended or was stopped.
pub(crate) struct ShrinkReport<'a> {
    pub(crate) shrinker: &'a Shrinker<'a>,
    /// Why the search ended early, if it did.
    pub(crate) stop: Option<&'a ShrinkStop>,
    pub(crate) took: Duration,
}

impl ShrinkReport<'_> {
    pub(crate) fn has_reproduced(&self) -> bool {
        self.shrinker.state().best.is_some()
    }

    /// How many runs a replay of the result needs to fail, if the failure is flaky.
    pub(crate) fn runs_to_fail(&self) -> Option<usize> {
        let rate = self.shrinker.state().rate?;
        // The rate comes from few runs, so this leaves a margin.
        if rate.is_flaky() {
            Some(rate.tries() * 2)
        } else {
            None
        }
    }

    /// Writes the recording of the smallest run. Its header names the failure.
    pub(crate) fn write_recording(&self, out: &mut dyn Write) -> io::Result<()> {
        let state = self.shrinker.state();
        let Some(best) = &state.best else {
            return Ok(());
        };
        let recording = &best.played.run.recording;
        let header_line = text::lossy(&recording.header_line);
        let mut header = JsonMembers::from(Json::parse(header_line.trim())?);
        header.insert("reproduces", &serde_json::to_value(self.reproduced(best))?);
        writeln!(out, "{header}")?;
        for event in recording.session().next_event().all_before() {
            out.write_all(&recording.payloads().line(event)?)?;
        }
        Ok(())
    }

    fn reproduced(&self, best: &FailedRun) -> ReproducedFailure {
        let mut reproduced = ReproducedFailure::default();
        if let FailureKind::Finding { rule, .. } = best.failure.kind {
            reproduced.rule = Some(rule.to_string());
        }
        let mut calls = best.played.plan.calls.iter();
        if let Some(call) = calls.find(|call| Some(call.recorded) == best.failure.call()) {
            reproduced.id = serde_json::from_str(&call.id.json()).ok();
            if best.failure.is_stall() {
                let limit = self.shrinker.replay.pace.deadline.limit(call.deadline);
                reproduced.deadline_ms = limit.map(|limit| limit.as_millis() as u64);
            }
        }
        reproduced
    }

    /// The redacted report.
    pub(crate) fn text(&self) -> String {
        let replay = self.shrinker.replay;
        let state = self.shrinker.state();
        let target = replay.target.header().target().unwrap_or_default();
        let heading = format!("{} against {}", replay.recorded.name, self.redact(&target));
        let mut out = format!("{}\n", text::escape(&heading));
        if let Some(best) = &state.best {
            _ = writeln!(out, "Failure: {}\n", self.redact(&best.failure.description));
            self.write_calls(&mut out, best);
        }
        self.write_other_failures(&mut out, &state);
        if let Some(note) = replay.redaction.note() {
            _ = writeln!(out, "{note}");
        }
        let effort = format!(
            "{} in {}",
            text::count(state.runs, "run"),
            text::duration(self.took)
        );
        match &state.best {
            Some(best) => {
                self.write_untried_arguments(&mut out, best);
                self.write_doubts(&mut out, &state, best);
                _ = write!(out, "{} · {effort}", self.summary(best));
            }
            None => {
                self.write_advice(&mut out, &state);
                _ = write!(out, "not reproduced · {effort}");
            }
        }
        ci_log::escape_commands(&out)
    }

    fn redact(&self, text: &str) -> String {
        self.shrinker.replay.redaction.text(text)
    }

    fn write_calls(&self, out: &mut String, best: &FailedRun) {
        let calls = &best.played.run.judgement.calls;
        for call in calls.iter().take(MAX_LISTED_CALLS) {
            let Some(ending) = &call.compared.b else {
                continue;
            };
            _ = writeln!(out, "  {}  {}", call.name(), ending.describe());
            if let Some(arguments) = self.arguments(best, ending.call) {
                _ = writeln!(out, "      {arguments}");
            }
        }
        if calls.len() > MAX_LISTED_CALLS {
            _ = writeln!(out, "  … and {} more", calls.len() - MAX_LISTED_CALLS);
        }
        out.push('\n');
    }

    /// The arguments of a call of the smallest run, ready to print.
    fn arguments(&self, best: &FailedRun, call: CallId) -> Option<String> {
        let params = best.played.run.recording.payloads().call_params(call)?;
        let arguments = self.redact(&params.view().get("arguments")?.compact());
        Some(text::escape(&text::shorten(&arguments, MAX_ARGUMENTS_LENGTH)).into_owned())
    }

    fn write_other_failures(&self, out: &mut String, state: &ShrinkState) {
        let failures = &state.other_failures;
        if failures.is_empty() {
            return;
        }
        *out += "Other failures, which you can choose:\n";
        for failure in failures.iter().take(MAX_LISTED_FAILURES) {
            let filter = choice::filter_for(failure, &self.shrinker.replay.recorded);
            let line = format!("--failure {filter}  {}", failure.description);
            _ = writeln!(out, "  {}", text::escape(&self.redact(&line)));
        }
        if failures.len() > MAX_LISTED_FAILURES {
            _ = writeln!(out, "  … and {} more", failures.len() - MAX_LISTED_FAILURES);
        }
        out.push('\n');
    }

    fn write_untried_arguments(&self, out: &mut String, best: &FailedRun) {
        let parts = &self.shrinker.parts;
        let tools = parts.tools_with_untried_arguments(&best.played.candidate);
        if tools.is_empty() {
            return;
        }
        *out += "Arguments were not removed from tools that may change something.\n";
        let flags = tools
            .into_iter()
            .flat_map(|tool| ["--remove-arguments", tool]);
        let flags = self.redact(&shell::join(flags));
        _ = writeln!(out, "If that is safe, add: {}", text::escape(&flags));
    }

    /// Says why the result may not be the smallest, or may not fail each time.
    fn write_doubts(&self, out: &mut String, state: &ShrinkState, best: &FailedRun) {
        if let Some(stop) = self.stop {
            let cause = match stop {
                ShrinkStop::Interrupted => "The search was interrupted",
                ShrinkStop::OutOfTime => "The --budget is used up",
                ShrinkStop::Error(_) => "The search could not go on",
            };
            _ = writeln!(
                out,
                "{cause}. This is the smallest run so far. To go on, shrink the new file."
            );
        }
        if best.played.needs_confirming() {
            *out += "The deadlines were shortened, so a call without an answer may only be slow.\n";
        }
        if let Some(rate) = state.rate
            && rate.is_flaky()
        {
            let (failed, runs) = (rate.failed, rate.runs);
            _ = writeln!(
                out,
                "The failure is flaky: it occurred in {failed} of {runs} further runs."
            );
        }
    }

    fn write_advice(&self, out: &mut String, state: &ShrinkState) {
        if state.saw_other_results {
            *out += "Some results differ from the recording, and `mcptick replay` shows how. That \
                     cannot be shrunk, because the right result may depend on the removed calls.\n";
        }
        match self.stop {
            Some(ShrinkStop::OutOfTime) => *out += "The time is used up; raise --budget.\n",
            Some(_) => {}
            None => *out += "If the failure is rare, raise --attempts.\n",
        }
    }

    /// Such as `124 calls → 2 · 3 arguments removed`.
    fn summary(&self, best: &FailedRun) -> String {
        let counts = best.played.counts;
        let before = text::count(self.shrinker.recorded_calls(), "call");
        let mut summary = format!("{before} → {}", counts.calls);
        for (count, noun, verb) in [
            (counts.removed_arguments, "argument", "removed"),
            (counts.overlaps, "overlap", "kept"),
            (counts.pauses, "pause", "kept"),
        ] {
            if count > 0 {
                _ = write!(summary, " · {} {verb}", text::count(count, noun));
            }
        }
        summary
    }
}
