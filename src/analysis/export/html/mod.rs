//! A self-contained HTML page. It has no script, and its security policy allows only its own style.
//!
//! The first screen has what went wrong (`summary`) and the start of the timeline (`waterfall`).

mod launch;
mod markup;
mod row_details;
mod summary;
mod waterfall;

use std::io::{self, Write};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use sha2::{Digest as _, Sha256};

use super::excerpt::{SessionExcerpt, VERSION};
use super::failures::Failures;
use super::lines::TimelineLine;
use crate::analysis::diagnosis::Severity;
use crate::analysis::model::FirstTurn;
use crate::analysis::report::Report;
use crate::text;
use markup::HtmlText;
use row_details::RowDetails;

const STYLE: &str = include_str!("style.css");

pub(crate) fn write(excerpt: &SessionExcerpt, out: &mut dyn Write) -> io::Result<()> {
    let report = excerpt.report();
    let lines = TimelineLine::all(excerpt);
    let failures = Failures::new(excerpt, &lines, &report.findings);
    write_header(excerpt, &report, out)?;
    write!(out, "<main>")?;
    summary::write(excerpt, &report.findings, &failures, out)?;
    if let Some(launch) = &excerpt.launch {
        launch::write(launch, out)?;
    }
    let details = RowDetails::new(excerpt, &report.findings, &failures);
    let mut marks = lines.iter().flat_map(|line| &line.marks);
    let has_failure =
        failures.call_count > 0 || marks.any(|(_, severity)| *severity == Severity::Error);
    waterfall::write(&lines, has_failure, details, out)?;
    write!(out, r#"<div id="figures">"#)?;
    write_first_turn(&report, out)?;
    write_tools(&report, out)?;
    write_facts(excerpt, out)?;
    write!(out, "</div>")?;
    writeln!(
        out,
        "</main><footer>Exported by mcptick {VERSION}</footer></body></html>"
    )
}

/// Writes the start of the page, up to its `<main>`.
fn write_header(excerpt: &SessionExcerpt, report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let title = report
        .server_label()
        .unwrap_or_else(|| excerpt.name.clone());
    let title = text::escape(&title);
    // The overview may begin with the title, which the page already shows.
    let overview = report.overview();
    let overview = overview
        .strip_prefix(&format!("{title} · "))
        .unwrap_or(&overview);
    let style_hash = BASE64_STANDARD.encode(Sha256::digest(STYLE));
    write!(
        out,
        r##"<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{style_hash}'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · MCP session</title>
<style>{STYLE}</style></head><body>
<header><h1>{title}</h1><p>{overview}</p><a href="#figures">Figures and details ↓</a></header>"##,
        title = HtmlText(&title),
        overview = HtmlText(overview),
    )?;
    for note in excerpt.notes(report) {
        writeln!(out, r#"<p class="note">{}</p>"#, HtmlText(&note))?;
    }
    Ok(())
}

fn write_facts(excerpt: &SessionExcerpt, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"<section><h2>Session</h2><dl class="card">"#)?;
    for (label, value) in excerpt.facts() {
        writeln!(out, "<dt>{label}</dt><dd>{}</dd>", HtmlText(&value))?;
    }
    writeln!(out, "</dl></section>")
}

fn write_first_turn(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let Some((turn, headline, rows)) = report.first_turn() else {
        return Ok(());
    };
    writeln!(
        out,
        r#"<section><h2>First turn</h2><div class="card"><p>{}</p>"#,
        HtmlText(&headline)
    )?;
    if !turn.spans.is_empty() {
        write_phase_bar(turn, out)?;
        writeln!(out, r#"<table class="shares">"#)?;
        for (row, total) in rows.iter().zip(turn.totals()) {
            let class = total.owner.name();
            writeln!(out, r#"<tr class="{class}">{}</tr>"#, cells("td", row))?;
        }
        write!(out, "</table>")?;
    }
    writeln!(out, "</div></section>")
}

/// Writes a bar with one rectangle for each span of the first turn.
fn write_phase_bar(turn: &FirstTurn, out: &mut dyn Write) -> io::Result<()> {
    write!(
        out,
        r#"<svg class="turn" role="img" aria-label="The phases in order">"#
    )?;
    let percent = |time: Duration| 100.0 * time.div_duration_f64(turn.took());
    for span in &turn.spans {
        write!(
            out,
            r#"<rect class="{}" x="{:.2}%" width="{:.2}%" height="100%"><title>{}: {}</title></rect>"#,
            span.owner.name(),
            percent(span.start.saturating_sub(turn.start)),
            percent(span.took()),
            span.phase.label(span.owner),
            text::duration(span.took()),
        )?;
    }
    write!(out, "</svg>")
}

fn write_tools(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let table = report.tool_table();
    let Some((headings, rows)) = table.split_first() else {
        return Ok(());
    };
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        r#"<section><h2>Tools</h2><div class="card"><table class="tools"><tr>{}</tr>"#,
        cells("th", headings)
    )?;
    for row in rows {
        writeln!(out, "<tr>{}</tr>", cells("td", row))?;
    }
    writeln!(out, "</table></div></section>")
}

/// Each text in an element of its own.
fn cells(tag: &str, texts: &[String]) -> String {
    texts
        .iter()
        .map(|text| format!("<{tag}>{}</{tag}>", HtmlText(text)))
        .collect()
}
