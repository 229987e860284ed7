//! Markdown for a bug report. It begins with what went wrong, and fits in a GitHub issue.
//!
//! Text from a peer appears only in code spans and code blocks. Elsewhere, no escaping would stop a
//! site from turning it into a link or an @mention.

mod failures;
mod markup;
mod quotes;
mod timeline;

use std::io::{self, Write};

use super::excerpt::{SessionExcerpt, VERSION};
use super::failures::Failures;
use super::lines::TimelineLine;
use crate::analysis::diagnosis::Finding;
use crate::analysis::report::{ColourMode, Report, launch_text};
use crate::text;
use markup::{code_block, code_span, collapsed, wrap};

/// A GitHub issue may have 65,536 characters. The rest is for the user's own words.
const MAX_REPORT_CHARS: usize = 60_000;
const MAX_FINDINGS: usize = 10;
const MAX_LAUNCH_CHARS: usize = 5_000;
const MAX_FIGURE_CHARS: usize = 5_000;

/// Writes the report. Most sections have a limit of their own. The failed calls get all the room
/// that is left, and further messages get the room that the failed calls do not need.
pub(crate) fn write(excerpt: &SessionExcerpt, out: &mut dyn Write) -> io::Result<()> {
    let report = excerpt.report();
    let lines = TimelineLine::all(excerpt);
    let shown = timeline::most_important(&lines);
    let failures = Failures::new(excerpt, &lines, &report.findings);

    let start = heading(excerpt, &report) + &findings(&report);
    let other_errors = failures::other_errors(excerpt, &lines, &report.findings, &failures);
    let overview = overview(excerpt, &report, &lines, &shown);
    let mut room = MAX_REPORT_CHARS;
    for section in [&start, &other_errors.text, &overview] {
        room = room.saturating_sub(section.chars().count());
    }
    let failed_calls = failures::failed_calls(excerpt, &failures, room);
    room = room.saturating_sub(failed_calls.text.chars().count());

    let shown_lines = shown.iter().map(|position| &lines[*position]);
    let events = quotes::useful_events(excerpt, &report.findings, shown_lines);
    let quoted = &failed_calls.events | &other_errors.events;
    let messages = collapsed(
        "Messages",
        &quotes::quote_events(excerpt, &events, &quoted, room),
    );
    for section in [
        start,
        failed_calls.text,
        other_errors.text,
        overview,
        messages,
    ] {
        out.write_all(section.as_bytes())?;
    }
    writeln!(out, "<sub>Exported by mcptick {VERSION}</sub>")
}

fn heading(excerpt: &SessionExcerpt, report: &Report) -> String {
    let mut heading = format!("## MCP session\n\n{}\n\n", code_span(&report.overview()));
    for (label, value) in excerpt.facts() {
        heading += &format!("- {label}: {}\n", code_span(&value));
    }
    for note in excerpt.notes(report) {
        heading += &format!("- Note: {}\n", code_span(&note));
    }
    heading
}

fn findings(report: &Report) -> String {
    let mut section = "\n### Findings\n\n".to_owned();
    for finding in report.findings.iter().take(MAX_FINDINGS) {
        let noun = if finding.events.len() == 1 {
            "line"
        } else {
            "lines"
        };
        section += &format!(
            "**{}** `{}` · {}\n\n{}\n",
            finding.severity.name(),
            finding.rule,
            report.finding_labels(finding, noun, 0).join(" · "),
            code_block(&finding_text(finding))
        );
    }
    match report.findings.len() {
        0 => section + "None.\n\n",
        1..=MAX_FINDINGS => section,
        count => {
            let more = count - MAX_FINDINGS;
            section + &format!("And {more} more, which `mcptick check` lists.\n\n")
        }
    }
}

/// The launch, the lines at the positions `shown`, and the figures.
fn overview(
    excerpt: &SessionExcerpt,
    report: &Report,
    lines: &[TimelineLine],
    shown: &[usize],
) -> String {
    let mut sections = String::new();
    if let Some(launch) = &excerpt.launch {
        let launch = launch_text(launch, ColourMode::Plain);
        let launch = code_block(&text::shorten(&launch, MAX_LAUNCH_CHARS));
        sections += &format!("### Launch\n\n{launch}\n");
    }
    if !lines.is_empty() {
        let table = code_block(&timeline::table(lines, shown));
        sections += &format!("### Timeline\n\n{table}\n");
    }
    let figures = report.figures(ColourMode::Plain).join("\n");
    let figures = text::shorten(&figures, MAX_FIGURE_CHARS);
    sections + &collapsed("First turn and tool times", &figures)
}

/// A finding's message and advice.
fn finding_text(finding: &Finding) -> String {
    let message = wrap(&finding.message);
    if finding.advice.is_empty() {
        return message;
    }
    format!("{message}\n{}", wrap(&format!("→ {}", finding.advice)))
}
