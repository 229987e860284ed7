//! The report's timeline, as a table of text.

use std::cmp::Reverse;

use tiny_sort::stable::sort_by_key;
use unicode_width::UnicodeWidthStr as _;

use crate::analysis::export::lines::{TimeAxis, TimelineLine};
use crate::analysis::model::{Outcome, RowKind};
use crate::text;

const MAX_ROWS: usize = 40;
/// If a long session has rows that need attention, only this many other rows are shown.
const MAX_HEALTHY_ROWS: usize = 8;
const MAX_DETAIL_WIDTH: usize = 60;
const MAX_MARKS: usize = 3;
const BAR_WIDTH: usize = 20;

/// The positions of the lines that there is room for, in order.
///
/// Lines with findings are chosen first, then calls that need attention, then other lines that need
/// attention, and then the lines nearest to either end.
pub(super) fn most_important(lines: &[TimelineLine]) -> Vec<usize> {
    let mut positions: Vec<_> = (0..lines.len()).collect();
    sort_by_key(&mut positions, |&position| {
        let line = &lines[position];
        let severity = line.marks.first().map(|(_, severity)| *severity);
        let is_call_with_trouble = line.needs_attention() && line.outcome.is_some();
        let distance_to_end = position.min(lines.len() - 1 - position);
        (
            Reverse((severity, is_call_with_trouble, line.needs_attention())),
            distance_to_end,
        )
    });
    let trouble_count = lines.iter().filter(|line| line.needs_attention()).count();
    if lines.len() > MAX_ROWS && trouble_count > 0 {
        positions.truncate(trouble_count + MAX_HEALTHY_ROWS);
    }
    positions.truncate(MAX_ROWS);
    positions.sort_unstable();
    positions
}

/// The lines at the positions `shown`, with a note wherever lines are left out.
pub(super) fn table(lines: &[TimelineLine], shown: &[usize]) -> String {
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
                text::clip(&line.detail, MAX_DETAIL_WIDTH)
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
        for (rule, _) in line.marks.iter().take(MAX_MARKS) {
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
            Some(Outcome::Streaming) => "┄",
            Some(_) => "█",
        };
        let bar = " ".repeat(first) + &glyph.repeat(length);
        Some(format!("|{bar:BAR_WIDTH$}|"))
    }
}

/// Clips or pads a text to exactly `width` columns.
fn fit(text: &str, width: usize) -> String {
    text::pad(&text::clip(text, width), width)
}
