//! The top of the page: a short entry for each finding, and for each failed call that has none.

use std::io::{self, Write};

use super::markup::{HtmlText, MAX_LINKS, severity_class, tone_class};
use crate::analysis::diagnosis::{Finding, Severity};
use crate::analysis::export::excerpt::SessionExcerpt;
use crate::analysis::export::failures::{CallFailure, Failures};
use crate::analysis::model::Outcome;
use crate::text;

/// Further entries are folded, so that the timeline begins on the first screen.
const MAX_UNFOLDED: usize = 4;

/// One entry at the top of the page.
enum SummaryEntry<'a> {
    /// A finding, with its position in the report.
    Finding(usize, &'a Finding),
    Failure(&'a CallFailure<'a>),
}

pub(super) fn write(
    excerpt: &SessionExcerpt,
    findings: &[Finding],
    failures: &Failures,
    out: &mut dyn Write,
) -> io::Result<()> {
    let entries = entries(findings, failures);
    if entries.is_empty() {
        return writeln!(
            out,
            r#"<p class="card dim">No findings, and no failed call.</p>"#
        );
    }
    let mut severities = findings.iter().map(|finding| finding.severity);
    let is_serious =
        failures.call_count > 0 || severities.any(|severity| severity > Severity::Info);
    let title = if is_serious {
        "What went wrong"
    } else {
        "Findings"
    };
    writeln!(out, r#"<section><h2>{title}</h2><div class="problems">"#)?;
    for (position, entry) in entries.iter().enumerate() {
        if position == MAX_UNFOLDED {
            let more = entries.len() - MAX_UNFOLDED;
            write!(
                out,
                r#"<details class="more"><summary>{more} more</summary>"#
            )?;
        }
        match entry {
            SummaryEntry::Finding(index, finding) => write_finding(excerpt, *index, finding, out)?,
            SummaryEntry::Failure(failure) => write_failure(failure, out)?,
        }
    }
    if entries.len() > MAX_UNFOLDED {
        write!(out, "</details>")?;
    }
    writeln!(out, "</div></section>")
}

/// The error findings, then the failed calls that have no error finding, then the other findings.
fn entries<'a>(findings: &'a [Finding], failures: &'a Failures) -> Vec<SummaryEntry<'a>> {
    let is_error = |finding: &Finding| finding.severity == Severity::Error;
    let numbered = findings.iter().enumerate();
    let mut entries: Vec<_> = numbered
        .map(|(index, finding)| SummaryEntry::Finding(index, finding))
        .collect();
    let needs_entry = |failure: &&CallFailure| {
        let mut findings = failures.findings_of(failure.story.call).iter();
        failure.line.outcome != Some(Outcome::Ok) && !findings.any(|finding| is_error(finding))
    };
    let error_count = findings.partition_point(is_error);
    let failed_calls = failures.list.iter().filter(needs_entry);
    entries.splice(
        error_count..error_count,
        failed_calls.map(SummaryEntry::Failure),
    );
    entries
}

/// The entry shows the start of the message, and opens to the rest and the advice.
fn write_finding(
    excerpt: &SessionExcerpt,
    index: usize,
    finding: &Finding,
    out: &mut dyn Write,
) -> io::Result<()> {
    write!(
        out,
        r#"<details class="problem {}"><summary><h3><span class="tag">{}</span> {} <small>{} side"#,
        severity_class(finding.severity),
        finding.severity.name(),
        finding.rule,
        finding.side.name(),
    )?;
    if finding.count > 1 {
        write!(out, " · {} times", finding.count)?;
    }
    for event in finding.events.iter().take(MAX_LINKS) {
        let line = excerpt.line_number(*event);
        if excerpt.events.contains(event) {
            write!(out, r##" · <a href="#e{}">line {line}</a>"##, event.index())?;
        } else {
            write!(out, " · line {line}")?;
        }
    }
    let message = text::escape(&finding.message);
    write!(out, "</small></h3><p>{}</p></summary>", HtmlText(&message))?;
    write!(out, r#"<p id="f{index}" class="dim">"#)?;
    if !finding.advice.is_empty() {
        write!(out, "→ {}", HtmlText(&text::escape(&finding.advice)))?;
    }
    writeln!(out, "</p></details>")
}

fn write_failure(failure: &CallFailure, out: &mut dyn Write) -> io::Result<()> {
    let line = failure.line;
    write!(
        out,
        r#"<div class="problem {}"><h3><span class="tag">{}</span> {} <small>"#,
        tone_class(line.tone),
        line.outcome.map_or("", Outcome::name),
        HtmlText(&line.label),
    )?;
    let mut parts = Vec::new();
    if failure.call_count() > 1 {
        parts.push(format!("{} times", failure.call_count()));
    }
    let repeats = failure.repeats.iter().map(|(line, story)| (*line, story));
    for (line, story) in std::iter::once((line, &failure.story))
        .chain(repeats)
        .take(MAX_LINKS)
    {
        let (call, id) = (story.call.index(), HtmlText(&line.id));
        parts.push(format!(r##"<a href="#c{call}">id {id}</a>"##));
    }
    writeln!(
        out,
        "{}</small></h3><p>{}</p></div>",
        parts.join(" · "),
        HtmlText(&failure.details.summary())
    )
}
