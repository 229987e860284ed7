//! The page's timeline: a row for each call or event, which opens to show its payloads.

use std::collections::HashSet;
use std::io::{self, Write};

use super::markup::{HtmlText, MAX_LINKS, severity_class, tone_class};
use crate::analysis::diagnosis::Finding;
use crate::analysis::export::excerpt::SessionExcerpt;
use crate::analysis::export::lines::{self, JsonLayout, TimeAxis, TimelineLine};
use crate::analysis::model::{EventId, Outcome, RowKind};
use crate::text;

const MAX_PAYLOAD_CHARS: usize = 100_000;
/// A row shows this many of its first events and of its last, and any that a finding links to.
const EVENTS_AT_EACH_END: usize = 12;

pub(super) fn write(
    excerpt: &SessionExcerpt,
    findings: &[Finding],
    out: &mut dyn Write,
) -> io::Result<()> {
    let lines = TimelineLine::all(excerpt);
    let axis = TimeAxis::of(&lines);
    let mut link_targets = findings
        .iter()
        .flat_map(|finding| finding.events.iter().take(MAX_LINKS).copied())
        .collect();
    write_headings(&lines, axis.as_ref(), out)?;
    for line in &lines {
        // A gap has no events, so its row does not open.
        let (kind, row_tag, summary_tag) = match line.row.kind {
            RowKind::Gap => ("gap", "div", "div"),
            RowKind::Call(_) => ("call", "details", "summary"),
            RowKind::Event => ("event", "details", "summary"),
        };
        let trouble = if line.is_trouble() { " trouble" } else { "" };
        let class = format!("row {kind} {}{trouble}", tone_class(line.tone));
        write!(out, r#"<{row_tag} class="{class}"><{summary_tag}>"#)?;
        write_cells(line, axis.as_ref(), out)?;
        write!(out, "</{summary_tag}>")?;
        let events = excerpt.view.events_in(line.row);
        write_events(excerpt, &events, &mut link_targets, out)?;
        writeln!(out, "</{row_tag}>")?;
    }
    writeln!(out, "</div></section>")
}

/// Writes the buttons that choose which rows are shown, and the headings of the columns.
fn write_headings(
    lines: &[TimelineLine],
    axis: Option<&TimeAxis>,
    out: &mut dyn Write,
) -> io::Result<()> {
    write!(
        out,
        r#"<section><h2>Timeline</h2>
<input type="radio" name="rows" id="all" checked><label for="all">All {}</label>
<input type="radio" name="rows" id="calls"><label for="calls">Requests {}</label>
<input type="radio" name="rows" id="trouble"><label for="trouble">Trouble {}</label>
<div class="rows"><div class="head"><span>time</span><span></span><span>id</span><span>request</span><span>outcome</span><span>took</span><span class="axis">"#,
        lines.len(),
        lines.iter().filter(|line| line.outcome.is_some()).count(),
        lines.iter().filter(|line| line.is_trouble()).count(),
    )?;
    if let Some(TimeAxis(range)) = axis {
        let length = range.end - range.start;
        // Enough decimals to show three significant digits of the length.
        let decimals = (2.0 - length.as_secs_f64().log10().floor()).clamp(0.0, 6.0) as usize;
        for time in [range.start, range.start + length / 2, range.end] {
            write!(out, "<span>{:.decimals$}s</span>", time.as_secs_f64())?;
        }
    }
    writeln!(out, "</span></div>")
}

fn write_cells(
    line: &TimelineLine,
    axis: Option<&TimeAxis>,
    out: &mut dyn Write,
) -> io::Result<()> {
    write!(
        out,
        r#"<span>{}</span><span>{}</span><span>{}</span><span class="what"><span>{} <small>{}</small></span>"#,
        line.time(),
        line.arrow(),
        HtmlText(&line.id),
        HtmlText(&line.label),
        HtmlText(&line.detail),
    )?;
    for (rule, severity) in &line.marks {
        let class = severity_class(*severity);
        write!(out, r#"<b class="tag {class}">{rule}</b> "#)?;
    }
    write!(out, "</span>")?;
    if line.row.kind != RowKind::Event {
        let outcome = line.outcome.map_or("", Outcome::name);
        let took = line.took.map(text::duration).unwrap_or_default();
        write!(out, "<span>{outcome}</span><span>{took}</span>")?;
    }
    if let Some(axis) = axis
        && let Some(span) = &line.span
    {
        write!(
            out,
            r#"<svg><line x1="{:.2}%" x2="{:.2}%" y1="50%" y2="50%"/></svg>"#,
            100.0 * axis.fraction(span.start),
            100.0 * axis.fraction(span.end),
        )?;
    }
    Ok(())
}

/// Writes the events of one row. `link_targets` holds the events that still need an anchor.
fn write_events(
    excerpt: &SessionExcerpt,
    events: &[EventId],
    link_targets: &mut HashSet<EventId>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let middle = EVENTS_AT_EACH_END..events.len().saturating_sub(EVENTS_AT_EACH_END);
    let mut skipped = 0;
    for (position, &event) in events.iter().enumerate() {
        let needs_anchor = link_targets.remove(&event);
        if !needs_anchor && middle.contains(&position) {
            skipped += 1;
            continue;
        }
        if skipped > 0 {
            write!(out, "<p>… {} left out</p>", text::count(skipped, "event"))?;
            skipped = 0;
        }
        if needs_anchor {
            write!(out, r#"<p id="e{}">"#, event.index())?;
        } else {
            write!(out, "<p>")?;
        }
        write!(out, "{}</p>", HtmlText(&lines::caption(excerpt, event)))?;
        let layout = JsonLayout::Indented;
        if let Some(content) = lines::content(excerpt, event, layout, MAX_PAYLOAD_CHARS) {
            write!(out, "<pre>{}</pre>", HtmlText(&content))?;
        }
    }
    Ok(())
}
