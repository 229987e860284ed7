//! A launch as text, with a bar for each server on one time axis.

use std::collections::BTreeMap;
use std::time::Duration;

use unicode_width::UnicodeWidthStr as _;

use super::ci_log;
use super::plain::{ColourMode, SgrStyle, bar_segment};
use crate::analysis::launch::{Lane, Launch};
use crate::analysis::model::PhaseOwner;
use crate::text;

const BAR_WIDTH: usize = 40;
const NAME_WIDTH: usize = 24;
/// How many pending requests are listed.
const PENDING_ROWS: usize = 10;

pub(crate) fn launch_text(launch: &Launch, colours: ColourMode) -> String {
    let mut lines = vec![
        format!(
            "{} {}",
            colours.paint(SgrStyle::Cyan, "LAUNCH"),
            colours.paint(SgrStyle::Bold, &launch.title())
        ),
        launch.sentence(),
    ];
    lines.extend(picture(launch, colours));
    let pending = launch.pending();
    for (lane, step) in pending.iter().take(PENDING_ROWS) {
        let waited = text::duration(step.took());
        lines.push(format!(
            "Pending at {}: {} for {waited}",
            lane.name, step.label
        ));
    }
    if pending.len() > PENDING_ROWS {
        lines.push(format!("and {} more", pending.len() - PENDING_ROWS));
    }
    lines.extend(launch.notes());
    ci_log::escape_commands(&lines.join("\n  "))
}

/// A row for each lane, then the axis and the legend.
fn picture(launch: &Launch, colours: ColourMode) -> Vec<String> {
    let axis_end = launch.axis_end();
    let name_of = |lane: &Lane| text::clip(&lane.name, NAME_WIDTH);
    let name_width = launch
        .lanes
        .iter()
        .map(|lane| name_of(lane).width())
        .max()
        .unwrap_or(0);
    let mut legend = BTreeMap::new();
    let mut lines = Vec::new();
    for lane in &launch.lanes {
        for step in lane.cells(axis_end, BAR_WIDTH).into_iter().flatten() {
            legend.insert(step.phase, step.phase_name());
        }
        let name = text::pad(&name_of(lane), name_width);
        let summary = match lane.problem {
            Some(_) => colours.paint(SgrStyle::Yellow, &lane.summary()),
            None => lane.summary(),
        };
        lines.push(format!(
            "  {name} [{}] {summary}",
            bar(lane, axis_end, colours)
        ));
    }
    let indent = " ".repeat(name_width + 4);
    let end = text::duration(axis_end);
    lines.push(format!("{indent}0{end:>width$}", width = BAR_WIDTH - 1));
    let legend: Vec<_> = legend
        .into_iter()
        .map(|(phase, name)| {
            format!(
                "{} {name}",
                bar_segment(phase, PhaseOwner::Server, 1, colours)
            )
        })
        .collect();
    if !legend.is_empty() {
        lines.push(indent + &legend.join("  "));
    }
    lines
}

fn bar(lane: &Lane, axis_end: Duration, colours: ColourMode) -> String {
    let cells = lane.cells(axis_end, BAR_WIDTH).into_iter();
    let phases: Vec<_> = cells.map(|step| step.map(|step| step.phase)).collect();
    let segment = |run: &[Option<_>]| match run[0] {
        Some(phase) => bar_segment(phase, PhaseOwner::Server, run.len(), colours),
        None => " ".repeat(run.len()),
    };
    phases
        .chunk_by(|one, other| one == other)
        .map(segment)
        .collect()
}
