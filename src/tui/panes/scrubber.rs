//! The playback bar: the activity and the findings of the whole session, and the cursor's place.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::marks::{self, FindingPosition};
use crate::analysis::diagnosis::{Finding, Severity};
use crate::analysis::model::{Cursor, Session};
use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::component::Surface;
use crate::tui::playback::{EventTimes, Playback};
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::draw_line;

/// The characters for a cell's activity, from no events to the most.
const ACTIVITY_LEVELS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];
/// A cell needs at least this many events to get the highest level.
const MIN_BUSIEST_COUNT: usize = 8;

/// What the bar shows of a session or a launch.
pub(in crate::tui) struct ScrubberContent<'a> {
    pub(in crate::tui) events: &'a dyn EventTimes,
    pub(in crate::tui) end: Cursor,
    /// Gives the time and the severity of each finding. It is called only if the end has moved.
    pub(in crate::tui) marks: &'a dyn Fn() -> Vec<(Duration, Severity)>,
}

/// The playback bar. It keeps its cells until the session grows or the width changes.
#[derive(Default)]
pub(in crate::tui) struct Scrubber {
    /// The end of the session when `cells` were worked out.
    end: Cursor,
    /// For each cell, its activity and the severity of its worst finding.
    cells: Vec<(char, Option<Severity>)>,
}

impl Scrubber {
    pub(in crate::tui) fn draw_session(
        &mut self,
        playback: &Playback,
        area: Rect,
        buffer: &mut Buffer,
        scene: &Scene,
    ) {
        let session = scene.view.session();
        let marks = || {
            if scene.view.cursor() == scene.end {
                marks_of(&scene.findings.list, session)
            } else {
                marks_of(&scene.analysis.findings(scene.end).list, session)
            }
        };
        let content = ScrubberContent {
            events: session,
            end: scene.end,
            marks: &marks,
        };
        self.draw(playback, &content, area, buffer, &Surface::of(scene));
    }

    pub(in crate::tui) fn draw(
        &mut self,
        playback: &Playback,
        content: &ScrubberContent,
        area: Rect,
        buffer: &mut Buffer,
        surface: &Surface,
    ) {
        let theme = surface.theme;
        let end = content.end;
        let gaps = if playback.skips_gaps {
            " skipping gaps"
        } else {
            ""
        };
        let speed = theme.span(StyleRole::Text, format!(" {}×{gaps} ", playback.speed()));
        let length = theme.span(StyleRole::Dim, format!(" {} ", text::clock(end.now)));
        let width = usize::from(area.width)
            .saturating_sub(speed.width() + length.width())
            .max(1);
        let bar = Rect {
            x: area.x + speed.width() as u16,
            width: width as u16,
            ..area
        };
        surface.click_areas.add(bar, ClickTarget::Scrubber(0.0));

        let scale = ScrubberScale::new(end.now, width);
        if self.end != end || self.cells.len() != width {
            let activity = scale.activity(content.events);
            let severities = scale.worst_severities(&(content.marks)());
            self.cells = activity.into_iter().zip(severities).collect();
            self.end = end;
        }
        let cursor_cell = scale.cell_at(playback.cursor(end).now);
        let mut line = Line::from(speed);
        for (cell, (activity, severity)) in self.cells.iter().enumerate() {
            line.push_span(match severity {
                _ if cell == cursor_cell => theme.span(StyleRole::Strong, "┃"),
                Some(severity) => marks::span(*severity, "", theme),
                None if cell < cursor_cell => theme.span(StyleRole::Focus, *activity),
                None => theme.span(StyleRole::Border, *activity),
            });
        }
        line.push_span(length);
        draw_line(&line, area, buffer);
    }
}

/// The time and the severity of each finding.
fn marks_of(findings: &[Finding], session: &Session) -> Vec<(Duration, Severity)> {
    let mut marks = Vec::new();
    for finding in findings {
        let time = session.last_time_before(FindingPosition::of(finding).next_event());
        marks.push((time, finding.severity));
    }
    marks
}

/// Divides the session into the cells of the bar.
#[derive(Clone, Copy)]
struct ScrubberScale {
    /// At least 1.
    cell_count: usize,
    time_per_cell: Duration,
}

impl ScrubberScale {
    fn new(length: Duration, cell_count: usize) -> Self {
        Self {
            cell_count,
            time_per_cell: (length / cell_count as u32).max(Duration::from_nanos(1)),
        }
    }

    fn cell_at(self, time: Duration) -> usize {
        (time.div_duration_f64(self.time_per_cell) as usize).min(self.cell_count - 1)
    }

    /// For each cell, the character that shows how many events it has.
    fn activity(self, times: &dyn EventTimes) -> Vec<char> {
        let events = times.activity();
        let events_before = |cell: usize| {
            let start = self.time_per_cell * cell as u32;
            events.partition_point(|event| times.time_of(*event) < start)
        };
        let bounds: Vec<_> = (0..self.cell_count)
            .map(events_before)
            .chain([events.len()])
            .collect();
        let counts: Vec<_> = bounds.windows(2).map(|cell| cell[1] - cell[0]).collect();
        let busiest = counts.iter().copied().fold(MIN_BUSIEST_COUNT, usize::max);
        let top_level = ACTIVITY_LEVELS.len() - 1;
        let level_of = |count: usize| {
            // A logarithmic scale keeps a single event visible beside a burst.
            let fraction = (count as f64).ln_1p() / (busiest as f64).ln_1p();
            let level = (fraction * top_level as f64).ceil() as usize;
            ACTIVITY_LEVELS[level.min(top_level)]
        };
        counts.into_iter().map(level_of).collect()
    }

    /// For each cell, the severity of its worst finding.
    fn worst_severities(self, marks: &[(Duration, Severity)]) -> Vec<Option<Severity>> {
        let mut severities = vec![None; self.cell_count];
        for &(time, severity) in marks {
            // A session opens with the cursor on the last cell, where it would hide a mark.
            let cell = self.cell_at(time).min(self.cell_count.saturating_sub(2));
            severities[cell] = severities[cell].max(Some(severity));
        }
        severities
    }
}
