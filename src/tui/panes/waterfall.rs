//! The time axis and the bars on it.

use std::time::Duration;

use ratatui::text::Span;

use crate::session::Status;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets;

/// The columns from one label to the next, at least.
const LABEL_SPACING: usize = 8;
const SECOND: u128 = 1_000_000;

/// Maps a stretch of the session onto columns. It has round ends, so it rescales only in steps.
pub(super) struct Axis {
    /// In microseconds, as is `step`.
    start: u128,
    step: u128,
    ticks: usize,
    width: usize,
}

impl Axis {
    pub(super) fn spanning(start: Duration, end: Duration, width: usize) -> Self {
        let ticks = (width / LABEL_SPACING).clamp(4, 8);
        let (start, end) = (start.as_micros(), end.as_micros());
        let millis = [10, 20, 50, 100, 200, 500].map(|millis| millis * 1000);
        let seconds = [1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800]
            .map(|seconds| seconds * SECOND);
        let hours = (0..64).map(|doublings| (3600 * SECOND) << doublings);
        let mut steps = millis.into_iter().chain(seconds).chain(hours);
        let step =
            steps.find(|step| start / step * step + step * ticks as u128 > end).unwrap_or(SECOND);
        Self { start: start / step * step, step, ticks, width }
    }

    pub(super) fn labels(&self) -> String {
        let mut line = String::new();
        for tick in 0..self.ticks {
            let (column, label) = (tick * self.width / self.ticks, self.label(tick));
            if (tick == 0 || line.len() + 1 < column) && column + label.len() <= self.width {
                line = format!("{line:column$}{label}");
            }
        }
        line
    }

    fn label(&self, tick: usize) -> String {
        let t = self.start + self.step * tick as u128;
        match self.step / SECOND {
            _ if t == 0 => "0s".to_owned(),
            0 if t < SECOND => format!("{}ms", t / 1000),
            0..60 => format!("{}s", (t / 1000) as f64 / 1000.0),
            60..3600 => format!("{}m", t / SECOND / 60),
            _ => format!("{}h", t / SECOND / 3600),
        }
    }

    fn column(&self, t: Duration) -> usize {
        let share = t.as_micros().saturating_sub(self.start) * self.width as u128
            / (self.step * self.ticks as u128);
        (share as usize).min(self.width.saturating_sub(1))
    }

    /// Solid while the asker waited, hollow from when it gave up until a late answer.
    pub(super) fn bar(
        &self,
        status: &Status,
        is_listen: bool,
        theme: &Theme,
    ) -> Vec<Span<'static>> {
        if self.width < 4 {
            return Vec::new();
        }
        let role = Role::of(status.outcome);
        let (first, last) = (self.column(status.start), self.column(status.end));
        let gave_up = status.answer.and(status.stop).map_or(last, |(t, _)| self.column(t));
        let mut bar =
            if is_listen { "┄" } else { "■" }.repeat(gave_up - first) + &"□".repeat(last - gave_up);
        if status.in_flight {
            bar.push('▶');
        } else if bar.is_empty() {
            bar.push('▏');
        }

        let bar_width = bar.chars().count();
        let line = match widgets::lateness(status).map(|note| (note.chars().count(), note)) {
            Some((width, note)) if first + bar_width + width < self.width => {
                format!("{:first$}{bar} {note}", "")
            }
            Some((width, note)) if width < first => format!("{note:>0$} {bar}", first - 1),
            // The words say more than the bar, where there is no room for both.
            Some((width, note)) if width <= self.width + 1 => note,
            _ => format!("{:first$}{bar}", ""),
        };
        vec![theme.span(role, line)]
    }
}
