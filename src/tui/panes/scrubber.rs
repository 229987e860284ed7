//! The playback bar: the whole session's activity and findings, and where the cursor is in it.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::text;
use crate::tui::app::Scene;
use crate::tui::marks::{self, Landmark};
use crate::tui::mouse::Spot;
use crate::tui::playback::Playback;
use crate::tui::theme::Role;
use crate::tui::widgets::draw_line;

const LEVELS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];

pub(in crate::tui) fn draw(playback: &Playback, area: Rect, buffer: &mut Buffer, scene: &Scene) {
    let Scene { view, theme, end, .. } = scene;
    let gaps = if playback.skips_gaps { " skipping gaps" } else { "" };
    let before = theme.span(Role::Text, format!(" {}×{gaps} ", playback.speed()));
    let after = theme.span(Role::Dim, format!(" {} ", text::clock(end.now)));
    let cells =
        usize::from(area.width).saturating_sub(before.width() + after.width()).max(1) as u32;

    let bar = Rect { x: area.x + before.width() as u16, width: cells as u16, ..area };
    scene.spots.add(bar, Spot::Scrubber(0.0));

    let session = view.session();
    let cell_length = (end.now / cells).max(Duration::from_nanos(1));
    let events_before = |cell: u32| match cell {
        _ if cell == cells => session.activity().len(),
        _ => session
            .activity()
            .partition_point(|event| session.frame(*event).t() < cell_length * cell),
    };
    let counts: Vec<_> =
        (0..cells).map(|cell| events_before(cell + 1) - events_before(cell)).collect();
    // A logarithmic scale keeps a lone event visible beside a burst.
    let busiest = (counts.iter().copied().max().unwrap_or(0).max(8) as f64).ln_1p();
    let last = counts.len() - 1;
    let cell_at = |t: Duration| (t.div_duration_f64(cell_length) as usize).min(last);
    let here = cell_at(view.cursor().now);
    let mut gravest = vec![None; counts.len()];
    for finding in scene.analysis.findings(*end).list {
        let cell = match cell_at(session.time_after(Landmark::of(&finding).events())) {
            // A session opens with the cursor at its end, which must not hide a mark there.
            cell if cell == last => last.saturating_sub(1),
            cell => cell,
        };
        gravest[cell] = gravest[cell].max(Some(finding.severity));
    }

    let mut line = Line::from(before);
    for (cell, count) in counts.into_iter().enumerate() {
        let level = ((count as f64).ln_1p() / busiest * (LEVELS.len() - 1) as f64).ceil() as usize;
        let role = if cell < here { Role::Focus } else { Role::Border };
        line.push_span(match gravest[cell] {
            _ if cell == here => theme.span(Role::Strong, "┃"),
            Some(severity) => marks::span(severity, "", theme),
            None => theme.span(role, LEVELS[level.min(LEVELS.len() - 1)]),
        });
    }
    line.push_span(after);
    draw_line(&line, area, buffer);
}
