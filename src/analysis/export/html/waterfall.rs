//! The page's timeline: a row for each call or event, which opens to its details.

use std::io::{self, Write};

use super::markup::{HtmlText, severity_class, tone_class};
use super::row_details::RowDetails;
use crate::analysis::export::lines::{TimeAxis, TimelineLine};
use crate::analysis::model::{Outcome, RowKind};
use crate::text;

/// With more rows than this, a failure might be below the first screen. So the page then opens with
/// only the rows that need attention.
const MAX_ROWS_WITHOUT_FILTER: usize = 20;

pub(super) fn write(
    lines: &[TimelineLine],
    has_failure: bool,
    mut details: RowDetails,
    out: &mut dyn Write,
) -> io::Result<()> {
    let axis = TimeAxis::of(lines);
    write_headings(lines, axis.as_ref(), has_failure, out)?;
    for line in lines {
        // A gap has no events, so its row does not open.
        let (kind, row_tag, summary_tag) = match line.row.kind {
            RowKind::Gap => ("gap", "div", "div"),
            RowKind::Call(_) => ("call", "details", "summary"),
            RowKind::Event => ("event", "details", "summary"),
        };
        let trouble = if line.needs_attention() {
            " trouble"
        } else {
            ""
        };
        let class = format!("row {kind} {}{trouble}", tone_class(line.tone));
        write!(out, r#"<{row_tag} class="{class}"><{summary_tag}>"#)?;
        write_cells(line, axis.as_ref(), out)?;
        write!(out, "</{summary_tag}>")?;
        details.write(line.row, out)?;
        writeln!(out, "</{row_tag}>")?;
    }
    writeln!(out, "</div></section>")
}

/// Writes the buttons that choose which rows are shown, and the headings of the columns.
fn write_headings(
    lines: &[TimelineLine],
    axis: Option<&TimeAxis>,
    has_failure: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let trouble_count = lines.iter().filter(|line| line.needs_attention()).count();
    let (all, trouble) = if has_failure && lines.len() > MAX_ROWS_WITHOUT_FILTER {
        ("", " checked")
    } else {
        (" checked", "")
    };
    write!(
        out,
        r#"<section class="timeline"><h2>Timeline</h2>
<input type="radio" name="rows" id="all"{all}><label for="all">All {}</label>
<input type="radio" name="rows" id="calls"><label for="calls">Requests {}</label>
<input type="radio" name="rows" id="trouble"{trouble}><label for="trouble">Trouble {trouble_count}</label>
<div class="rows"><div class="head"><span>time</span><span></span><span>id</span><span>request</span><span>outcome</span><span>took</span><span class="axis">"#,
        lines.len(),
        lines.iter().filter(|line| line.outcome.is_some()).count(),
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
