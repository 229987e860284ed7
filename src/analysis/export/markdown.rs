//! Markdown for a bug report.
//!
//! Text from a peer appears only in code spans and code blocks. Elsewhere, no escaping would stop a
//! site from turning it into a link or an @mention.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use unicode_width::UnicodeWidthStr as _;

use super::excerpt::{SessionExcerpt, VERSION};
use super::lines::{self, JsonLayout, TimeAxis, TimelineLine};
use crate::analysis::diagnosis::Finding;
use crate::analysis::model::{EventId, Outcome, RowKind};
use crate::analysis::report::{ColourMode, Report, launch_text};
use crate::text;

// These limits keep the report below the 65,536 characters that a GitHub issue may have.
const MAX_FINDINGS: usize = 10;
const MAX_FINDING_CHARS: usize = 800;
const MAX_LAUNCH_CHARS: usize = 5_000;
const MAX_ROWS: usize = 40;
const MAX_PAYLOADS: usize = 10;
const MAX_PAYLOAD_CHARS: usize = 1_000;

/// How many of each finding's events have their payload shown.
const PAYLOADS_PER_FINDING: usize = 3;
const LINE_WIDTH: usize = 96;
const BAR_WIDTH: usize = 20;

pub(crate) fn write(excerpt: &SessionExcerpt, out: &mut dyn Write) -> io::Result<()> {
    let report = excerpt.report();
    writeln!(out, "## MCP session\n\n{}\n", code_span(&report.overview()))?;
    for (label, value) in excerpt.facts() {
        writeln!(out, "- {label}: {}", code_span(&value))?;
    }
    for note in excerpt.notes(&report) {
        writeln!(out, "- Note: {}", code_span(&note))?;
    }
    if let Some(launch) = &excerpt.launch {
        let launch = launch_text(launch, ColourMode::Plain);
        write!(
            out,
            "\n### Launch\n\n{}",
            code_block(&text::shorten(&launch, MAX_LAUNCH_CHARS))
        )?;
    }
    write_findings(&report, out)?;

    let lines = TimelineLine::all(excerpt);
    let shown = most_important(&lines);
    if !lines.is_empty() {
        let table = timeline_table(&lines, &shown);
        writeln!(out, "### Timeline\n\n{}", code_block(&table))?;
    }
    let figures = report.figures(ColourMode::Plain).join("\n");
    write_collapsed("First turn and tool times", &figures, out)?;
    let shown_lines = shown.iter().map(|position| &lines[*position]);
    let events = events_to_quote(excerpt, &report, shown_lines);
    write_collapsed("Messages", &quote_payloads(excerpt, &events), out)?;
    writeln!(out, "<sub>Exported by mcptick {VERSION}</sub>")
}

fn write_findings(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n### Findings\n")?;
    for finding in report.findings.iter().take(MAX_FINDINGS) {
        let noun = if finding.events.len() == 1 {
            "line"
        } else {
            "lines"
        };
        writeln!(
            out,
            "**{}** `{}` · {}\n\n{}",
            finding.severity.name(),
            finding.rule,
            report.finding_labels(finding, noun, 0).join(" · "),
            code_block(&finding_text(finding))
        )?;
    }
    match report.findings.len() {
        0 => writeln!(out, "None.\n"),
        1..=MAX_FINDINGS => Ok(()),
        count => {
            let more = count - MAX_FINDINGS;
            writeln!(out, "And {more} more, which `mcptick check` lists.\n")
        }
    }
}

/// A finding's message and advice.
fn finding_text(finding: &Finding) -> String {
    let message = wrap(&finding.message);
    if finding.advice.is_empty() {
        return message;
    }
    format!("{message}\n{}", wrap(&format!("→ {}", finding.advice)))
}

/// Escapes and shortens a paragraph, and breaks it into lines at spaces.
fn wrap(paragraph: &str) -> String {
    let escaped = text::escape(paragraph);
    let mut wrapped = String::new();
    let mut line = String::new();
    for word in text::shorten(&escaped, MAX_FINDING_CHARS).split_inclusive(' ') {
        if !line.is_empty() && line.width() + word.width() > LINE_WIDTH {
            wrapped += line.trim_end();
            wrapped.push('\n');
            line.clear();
        }
        line += word;
    }
    wrapped + line.trim_end()
}

/// The positions of the lines that there is room for, in order.
///
/// Lines with findings are chosen first, then other trouble, then those nearest to either end.
fn most_important(lines: &[TimelineLine]) -> Vec<usize> {
    let mut positions: Vec<_> = (0..lines.len()).collect();
    positions.sort_by_key(|&position| {
        let line = &lines[position];
        let severity = line.marks.first().map(|(_, severity)| *severity);
        let distance_to_end = position.min(lines.len() - 1 - position);
        (Reverse((severity, line.is_trouble())), distance_to_end)
    });
    positions.truncate(MAX_ROWS);
    positions.sort_unstable();
    positions
}

/// The lines at the positions `shown`, with a note wherever lines are left out.
fn timeline_table(lines: &[TimelineLine], shown: &[usize]) -> String {
    let layout = TableLayout::new(lines, shown);
    let left_out = |count| format!("… {} left out", text::count(count, "row"));
    let mut rows = Vec::new();
    let mut next = 0;
    for &position in shown {
        if position > next {
            rows.push(left_out(position - next));
        }
        rows.push(layout.row(&lines[position]));
        next = position + 1;
    }
    if lines.len() > next {
        rows.push(left_out(lines.len() - next));
    }
    rows.join("\n")
}

/// The widths of the timeline's columns, and the scale of its bars.
struct TableLayout {
    time_width: usize,
    id_width: usize,
    label_width: usize,
    axis: Option<TimeAxis>,
}

impl TableLayout {
    fn new(lines: &[TimelineLine], shown: &[usize]) -> Self {
        let widest = |width_of: fn(&TimelineLine) -> usize| {
            let widths = shown.iter().map(|position| width_of(&lines[*position]));
            widths.max().unwrap_or(0)
        };
        // An event's label runs across the columns, so it does not widen any.
        let label_width = widest(|line| match line.row.kind {
            RowKind::Event => 0,
            RowKind::Call(_) | RowKind::Gap => line.label.width(),
        });
        Self {
            time_width: widest(|line| line.time().len()),
            id_width: widest(|line| line.id.width()).min(12),
            label_width: label_width.min(36),
            axis: TimeAxis::of(lines),
        }
    }

    fn row(&self, line: &TimelineLine) -> String {
        let description = if line.row.kind == RowKind::Event {
            text::clip(format!("{} {}", line.label, line.detail).trim_end(), 80)
        } else {
            format!(
                "{} {:<10} {:>6} {} {}",
                fit(&line.label, self.label_width),
                line.outcome.map_or("", Outcome::name),
                line.took.map(text::duration).unwrap_or_default(),
                self.bar(line).unwrap_or_default(),
                line.detail
            )
        };
        let mut row = format!(
            "{:>width$} {} {} {}",
            line.time(),
            line.arrow(),
            fit(&line.id, self.id_width),
            description.trim_end(),
            width = self.time_width
        );
        for (rule, _) in &line.marks {
            row += &format!(" [{rule}]");
        }
        row
    }

    fn bar(&self, line: &TimelineLine) -> Option<String> {
        let axis = self.axis.as_ref()?;
        let span = line.span.as_ref()?;
        let cell_at = |time| ((axis.fraction(time) * BAR_WIDTH as f64) as usize).min(BAR_WIDTH - 1);
        let first = cell_at(span.start);
        let length = cell_at(span.end).saturating_sub(first) + 1;
        let glyph = match line.outcome {
            None => "·",
            Some(Outcome::Streaming | Outcome::Cancelled) => "░",
            Some(_) => "█",
        };
        let bar = " ".repeat(first) + &glyph.repeat(length);
        Some(format!("|{bar:BAR_WIDTH$}|"))
    }
}

/// Clips or pads a text to exactly `width` columns.
fn fit(text: &str, width: usize) -> String {
    let clipped = text::clip(text, width);
    let padding = " ".repeat(width.saturating_sub(clipped.width()));
    clipped + &padding
}

/// The events whose payloads would help the reader, the most useful first.
fn events_to_quote<'a>(
    excerpt: &SessionExcerpt,
    report: &Report,
    shown: impl Iterator<Item = &'a TimelineLine>,
) -> Vec<EventId> {
    let mut events = Vec::new();
    for finding in &report.findings {
        events.extend(finding.events.iter().take(PAYLOADS_PER_FINDING));
        if let Some(&last) = finding.events.last()
            && excerpt.view.stacks_in(last).is_some()
        {
            events.push(last);
        }
    }
    for line in shown {
        // A user who selected a part wants to see its calls, even the ones that went well.
        if let RowKind::Call(call) = line.row.kind
            && (line.is_trouble() || !excerpt.is_whole())
        {
            events.push(line.row.event);
            events.extend(excerpt.view.latest_response(call));
        }
    }
    events.retain(|event| excerpt.includes(*event));
    events
}

/// The payloads of as many of `events` as there is room for, in the order of the recording.
fn quote_payloads(excerpt: &SessionExcerpt, events: &[EventId]) -> String {
    let mut quotes = BTreeMap::new();
    for &event in events {
        if quotes.len() == MAX_PAYLOADS {
            break;
        }
        let layout = JsonLayout::AsWritten;
        if let Some(content) = lines::content(excerpt, event, layout, MAX_PAYLOAD_CHARS) {
            // Escaping may have made the text much longer again.
            let content = text::shorten(&content, MAX_PAYLOAD_CHARS + 100);
            let caption = text::clip(&lines::caption(excerpt, event), LINE_WIDTH);
            quotes.insert(event, format!("# {caption}\n{content}"));
        }
    }
    quotes.into_values().collect::<Vec<_>>().join("\n\n")
}

/// Writes a section that is closed until the reader opens it. An empty section is left out.
fn write_collapsed(title: &str, text: &str, out: &mut dyn Write) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "<details><summary>{title}</summary>\n\n{}\n</details>\n",
        code_block(text)
    )
}

/// `text` must be a single line.
fn code_span(text: &str) -> String {
    let delimiter = backticks_for(text, 1);
    if text.contains('`') || text.is_empty() {
        format!("{delimiter} {text} {delimiter}")
    } else {
        format!("{delimiter}{text}{delimiter}")
    }
}

fn code_block(text: &str) -> String {
    let delimiter = backticks_for(text, 3);
    format!("{delimiter}text\n{text}\n{delimiter}\n")
}

/// A run of backticks that is longer than any in `text`, so that the text cannot end the code.
fn backticks_for(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}
