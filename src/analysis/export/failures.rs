//! Chooses the failed calls that a report shows first. The Markdown and the HTML export share this.

use std::cmp::Reverse;
use std::collections::HashMap;

use tiny_sort::stable::sort_by_key;

use super::excerpt::SessionExcerpt;
use super::lines::TimelineLine;
use crate::analysis::compare::CallEnding;
use crate::analysis::diagnosis::{Finding, Rule, Severity};
use crate::analysis::model::{CallId, Outcome, RowKind};
use crate::analysis::timeline::{CallStory, SummaryTone};
use crate::protocol::{DISCOVER, LogSeverity};
use crate::text;

/// How many failed calls are examined for their stderr and their cause.
const MAX_EXAMINED: usize = 200;
const MAX_ERROR_CHARS: usize = 300;

/// The calls that went wrong, and the findings of every call.
pub(super) struct Failures<'a> {
    /// The most important first. A tool's second failure comes after the first of every other tool.
    pub(super) list: Vec<CallFailure<'a>>,
    /// How many calls went wrong, including the repeats and those that were not examined.
    pub(super) call_count: usize,
    findings: HashMap<CallId, Vec<&'a Finding>>,
}

/// A call that went wrong, with the later calls that went wrong in the same way.
pub(super) struct CallFailure<'a> {
    pub(super) line: &'a TimelineLine,
    pub(super) story: CallStory<'a>,
    pub(super) details: FailureDetails,
    pub(super) repeats: Vec<(&'a TimelineLine, CallStory<'a>)>,
}

/// How a call went wrong. The texts are escaped.
#[derive(PartialEq, Eq)]
pub(super) struct FailureDetails {
    /// The rules of the call's findings.
    pub(super) rules: Vec<Rule>,
    /// The message of the error that the client got.
    answer_error: Option<String>,
    /// The first error on the call's stderr.
    stderr_error: Option<String>,
    cause: Option<String>,
}

impl<'a> Failures<'a> {
    pub(super) fn new(
        excerpt: &SessionExcerpt<'a>,
        lines: &'a [TimelineLine],
        findings: &'a [Finding],
    ) -> Self {
        let known = excerpt.exact_analysis.findings(excerpt.view.cursor());
        let mut failures = Self {
            list: Vec::new(),
            call_count: 0,
            findings: known.by_call(findings),
        };
        let failed_calls = failures.failed_calls(excerpt, lines);
        failures.call_count = failed_calls.len();
        for (line, call) in failed_calls.into_iter().take(MAX_EXAMINED) {
            let story = CallStory::new(&excerpt.view, excerpt.payloads(), call);
            let details = FailureDetails::new(excerpt, &story, failures.findings_of(call));
            let same = failures.list.iter_mut().find(|known| {
                known.line.label == line.label
                    && known.line.outcome == line.outcome
                    && known.details == details
            });
            match same {
                Some(known) => known.repeats.push((line, story)),
                None => failures.list.push(CallFailure {
                    line,
                    story,
                    details,
                    repeats: Vec::new(),
                }),
            }
        }
        failures
    }

    /// The findings that have a call in their evidence, the most severe first.
    pub(super) fn findings_of(&self, call: CallId) -> &[&'a Finding] {
        self.findings.get(&call).map_or(&[], Vec::as_slice)
    }

    /// The story of each failed call that was examined.
    pub(super) fn stories(&self) -> impl Iterator<Item = &CallStory<'a>> {
        self.list.iter().flat_map(|failure| {
            let repeats = failure.repeats.iter().map(|(_, story)| story);
            std::iter::once(&failure.story).chain(repeats)
        })
    }

    /// The calls that went wrong, the most important first.
    fn failed_calls(
        &self,
        excerpt: &SessionExcerpt,
        lines: &'a [TimelineLine],
    ) -> Vec<(&'a TimelineLine, CallId)> {
        let mut counts: HashMap<_, usize> = HashMap::new();
        let mut ranked = Vec::new();
        for line in lines {
            if let RowKind::Call(call) = line.row.kind
                && has_gone_wrong(line, &excerpt.session().call(call).method)
            {
                let kind = (&line.label, line.outcome.map(Outcome::name));
                let earlier_count = counts.entry(kind).or_default();
                let worst = self.findings_of(call).first();
                let severity = worst.map(|finding| finding.severity);
                let importance = (severity, line.tone == SummaryTone::Error);
                ranked.push(((*earlier_count, Reverse(importance)), line, call));
                *earlier_count += 1;
            }
        }
        sort_by_key(&mut ranked, |(rank, ..)| *rank);
        let ranked = ranked.into_iter();
        ranked.map(|(_, line, call)| (line, call)).collect()
    }
}

/// Whether a call has failed, still waits, or has a warning or an error finding.
fn has_gone_wrong(line: &TimelineLine, method: &str) -> bool {
    let mut marks = line.marks.iter();
    if marks.any(|(_, severity)| *severity > Severity::Info) {
        return true;
    }
    // Refusing the probe is how a legacy server says which era it speaks.
    if method == DISCOVER && line.outcome == Some(Outcome::Error) {
        return false;
    }
    matches!(line.tone, SummaryTone::Warning | SummaryTone::Error)
        || line.outcome == Some(Outcome::Pending)
}

impl CallFailure<'_> {
    /// How many calls went wrong in this way.
    pub(super) fn call_count(&self) -> usize {
        1 + self.repeats.len()
    }
}

impl FailureDetails {
    fn new(excerpt: &SessionExcerpt, story: &CallStory, findings: &[&Finding]) -> Self {
        let one_line =
            |text: &str| text::escape(&text::shorten(text, MAX_ERROR_CHARS)).into_owned();
        let blocks = story.stderr.blocks.iter();
        let stderr_error = blocks
            .map(|block| block.headline(excerpt.payloads()))
            .find(|headline| headline.severity == LogSeverity::Error);
        let ending = CallEnding::new(excerpt.recording, story.call);
        let mut rules: Vec<_> = findings.iter().map(|finding| finding.rule).collect();
        rules.dedup();
        Self {
            rules,
            answer_error: ending.error_message().map(one_line),
            stderr_error: stderr_error.map(|headline| one_line(&headline.text)),
            cause: story.cause.as_ref().map(|cause| one_line(&cause.brief)),
        }
    }

    /// The details in one line, the most useful one first.
    pub(super) fn summary(&self) -> String {
        let texts = [&self.stderr_error, &self.answer_error, &self.cause];
        let texts: Vec<_> = texts.into_iter().flatten().map(String::as_str).collect();
        texts.join(" · ")
    }
}
