//! The table of each tool's call times, message sizes and outcomes, on the Findings tab.

use std::cmp::Reverse;
use std::time::Duration;

use tiny_sort::stable::sort_by_key;
use unicode_width::UnicodeWidthStr;

use crate::analysis::model::{MessageSizes, ToolStatistics};
use crate::text;
use crate::tui::pager::document::StyledText;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::fit;

const HEADINGS: [&str; 8] = [
    "calls", "p50", "p95", "max", "first", "later", "sent", "received",
];
const OUTCOMES_HEADING: &str = "  outcomes";
/// How many tools are listed.
const MAX_TOOLS: usize = 200;

/// One text for each of [`HEADINGS`].
type TableCells = [String; HEADINGS.len()];

/// The table, with the slowest tool first. Without `has_times`, the times are shown as dashes.
pub(super) fn document(
    mut tools: Vec<ToolStatistics>,
    has_times: bool,
    width: usize,
) -> StyledText {
    if tools.is_empty() {
        return StyledText::of_note("No tool has been called.");
    }
    sort_by_key(&mut tools, |tool| Reverse(longest_time(tool)));
    let unlisted = tools.len().saturating_sub(MAX_TOOLS);
    tools.truncate(MAX_TOOLS);

    let rows: Vec<_> = tools.iter().map(|tool| cells(tool, has_times)).collect();
    let mut widths = HEADINGS.map(|heading| heading.len() + 2);
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = (*width).max(cell.width() + 2);
        }
    }
    let align = |cells: &TableCells| -> String {
        cells
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:>width$}"))
            .collect()
    };
    let spare_width = width.saturating_sub(widths.iter().sum());
    let longest_name = tools
        .iter()
        .map(|tool| text::escape(&tool.name).width())
        .fold(4, usize::max);
    let name_width = longest_name.min(spare_width.clamp(8, 40));
    let outcomes_width = spare_width.saturating_sub(name_width);

    let mut document = StyledText::default();
    document.add(StyleRole::Dim, &fit("tool", name_width));
    document.add(StyleRole::Dim, &align(&HEADINGS.map(String::from)));
    if OUTCOMES_HEADING.len() <= outcomes_width {
        document.add(StyleRole::Dim, OUTCOMES_HEADING);
    }
    document.newline();
    for (tool, row) in tools.iter().zip(&rows) {
        document.add(
            StyleRole::Strong,
            &fit(&text::escape(&tool.name), name_width),
        );
        document.add(StyleRole::Text, &align(row));
        add_outcomes(tool, outcomes_width, &mut document);
    }
    if unlisted > 0 {
        document.line(StyleRole::Dim, &format!("and {unlisted} faster tools"));
    }
    document
}

/// The tool's longest call. `times` has only answered calls, so the first call is checked too.
fn longest_time(tool: &ToolStatistics) -> Duration {
    let longest_answered = tool.times.map_or(Duration::ZERO, |times| times.max);
    longest_answered.max(tool.first.took)
}

/// Ends a tool's row with its outcomes. If they need more than `width`, they go on the next line.
fn add_outcomes(tool: &ToolStatistics, width: usize, document: &mut StyledText) {
    let labels: Vec<_> = tool
        .outcomes
        .iter()
        .map(|(outcome, count)| {
            (
                StyleRole::of_outcome(*outcome),
                format!("  {count} {}", outcome.name()),
            )
        })
        .collect();
    if labels.iter().map(|(_, label)| label.len()).sum::<usize>() > width {
        document.newline();
    }
    for (role, label) in &labels {
        document.add(*role, label);
    }
    document.newline();
}

fn cells(tool: &ToolStatistics, has_times: bool) -> TableCells {
    let time = |time: Option<Duration>| match time {
        Some(time) if has_times => text::duration(time),
        _ => "–".to_owned(),
    };
    let size = |sizes: MessageSizes| sizes.mean().map_or("–".to_owned(), text::size);
    let at_least = if tool.first.is_answered || !has_times {
        ""
    } else {
        ">"
    };
    [
        tool.calls.to_string(),
        time(tool.times.map(|times| times.p50)),
        time(tool.times.map(|times| times.p95)),
        time(tool.times.map(|times| times.max)),
        format!("{at_least}{}", time(Some(tool.first.took))),
        time(tool.later),
        size(tool.requests),
        size(tool.responses),
    ]
}
