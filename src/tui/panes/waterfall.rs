//! The waterfall at the right of the timeline: a time axis, a bar for each call, and zooming.

use std::time::Duration;

use ratatui::text::Span;

use crate::analysis::model::CallStatus;
use crate::analysis::timeline;
use crate::text;
use crate::tui::keys::WaterfallAction;
use crate::tui::theme::{StyleRole, Theme};

/// The fewest columns from one label of the axis to the next.
const LABEL_SPACING: usize = 8;
/// A narrower axis gets no bars.
const MIN_AXIS_WIDTH: usize = 4;
/// A finding's label is cut to no less than this, so that its rule can still be recognised.
const MIN_FINDING_WIDTH: usize = 10;
/// One second, in microseconds.
const SECOND: u128 = 1_000_000;
/// The smallest step, in microseconds, that an axis takes unless the user zooms in.
const MIN_FITTED_STEP: u128 = 10_000;

/// The round times that may lie between two labels, in microseconds and in rising order.
fn steps() -> impl Iterator<Item = u128> {
    let millis = [1, 2, 5, 10, 20, 50, 100, 200, 500].map(|millis| millis * 1000);
    let seconds =
        [1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800].map(|seconds| seconds * SECOND);
    let hours = (0..64).map(|doublings| (3600 * SECOND) << doublings);
    millis.into_iter().chain(seconds).chain(hours)
}

/// Rounds `time` down to a multiple of `step`.
fn round_down(time: u128, step: u128) -> u128 {
    time / step * step
}

/// Maps a period of the session onto columns.
///
/// Both ends are round times, so that the scale changes in steps and not with every frame.
#[derive(Clone, Copy)]
pub(in crate::tui) struct WaterfallAxis {
    /// The time of the first column, in microseconds.
    start: u128,
    /// The time from one label to the next, in microseconds.
    step: u128,
    step_count: usize,
    width: usize,
}

impl WaterfallAxis {
    /// The finest axis of this width that covers the period from `start` to `end`.
    pub(in crate::tui) fn covering(start: Duration, end: Duration, width: usize) -> Self {
        let step_count = (width / LABEL_SPACING).clamp(4, 8);
        let with_step = |step| Self {
            start: round_down(start.as_micros(), step),
            step,
            step_count,
            width,
        };
        steps()
            .filter(|step| *step >= MIN_FITTED_STEP)
            .map(with_step)
            .find(|axis| axis.end() > end.as_micros())
            .unwrap_or(with_step(SECOND))
    }

    /// The time that the whole axis covers, in microseconds.
    fn length(&self) -> u128 {
        self.step * self.step_count as u128
    }

    fn end(&self) -> u128 {
        self.start + self.length()
    }

    /// The time at the right edge.
    pub(in crate::tui) fn end_time(&self) -> Duration {
        Duration::from_micros(u64::try_from(self.end()).unwrap_or(u64::MAX))
    }

    /// The line of labels. A label is left out if it would touch the one before it.
    pub(in crate::tui) fn labels(&self) -> String {
        let mut line = String::new();
        for index in 0..self.step_count {
            let column = index * self.width / self.step_count;
            let label = self.label(index);
            if (index == 0 || line.len() + 1 < column) && column + label.len() <= self.width {
                line = format!("{line:column$}{label}");
            }
        }
        line
    }

    /// The label after `index` steps, in the unit that suits the step.
    fn label(&self, index: usize) -> String {
        let time = self.start + self.step * index as u128;
        match self.step / SECOND {
            _ if time == 0 => "0s".to_owned(),
            0 if time < SECOND => format!("{}ms", time / 1000),
            0..60 => format!("{}s", (time / 1000) as f64 / 1000.0),
            60..3600 => format!("{}m", time / SECOND / 60),
            _ => format!("{}h", time / SECOND / 3600),
        }
    }

    /// The column of a time. A time outside the axis gets the first or the last column.
    fn column(&self, time: Duration) -> usize {
        let column =
            time.as_micros().saturating_sub(self.start) * self.width as u128 / self.length();
        column.min(self.width.saturating_sub(1) as u128) as usize
    }

    /// A call's line of the waterfall: its bar, with a remark and `finding` where they fit.
    pub(super) fn bar(
        &self,
        status: &CallStatus,
        is_listen: bool,
        finding: Option<Span<'static>>,
        theme: &Theme,
    ) -> Vec<Span<'static>> {
        if self.width < MIN_AXIS_WIDTH {
            return Vec::new();
        }
        if status.end.as_micros() < self.start {
            return vec![theme.span(StyleRole::Dim, "‹")];
        }
        if status.start.as_micros() >= self.end() {
            return vec![blank(self.width - 1), theme.span(StyleRole::Dim, "›")];
        }
        let first_column = self.column(status.start);
        let cells = self.cells(status, is_listen, theme);
        let role = StyleRole::of_outcome(status.client_outcome());

        // The notes that could go with the bar, the best first.
        let mut notes = Vec::new();
        if let Some(remark) = timeline::remark(status) {
            let remark_span = theme.span(role, remark.clone());
            if let Some(finding) = finding {
                notes.push(vec![remark_span.clone(), Span::raw(" "), finding]);
            }
            // The finding can be left out, because the sign in the margin marks the row too.
            notes.push(vec![remark_span]);
            // The outcome already says that the answer was late, so the amount is enough.
            if status.lateness().is_some()
                && let Some(amount) = remark.split(' ').next()
            {
                notes.push(vec![theme.span(role, amount.to_owned())]);
            }
        } else if let Some(finding) = finding {
            notes.push(vec![finding.clone()]);
            let room_after = self.width.saturating_sub(first_column + cells.len());
            let room_beside = first_column.max(room_after).saturating_sub(1);
            let room = room_beside.max(room_on_bar(&cells));
            if room >= MIN_FINDING_WIDTH {
                notes.push(vec![Span::styled(
                    text::clip(&finding.content, room),
                    finding.style,
                )]);
            }
        }
        notes
            .iter()
            .find_map(|note| self.place_note(first_column, &cells, note))
            .unwrap_or_else(|| [vec![blank(first_column)], cells].concat())
    }

    /// The cells of a bar. They are solid while the receiver has the call, dotted while the client
    /// or the user has it, and hollow from when the sender gave up until a late answer.
    fn cells(&self, status: &CallStatus, is_listen: bool, theme: &Theme) -> Vec<Span<'static>> {
        let role = StyleRole::of_outcome(status.client_outcome());
        let end_column = self.column(status.end);
        let stop_column = match status.stop {
            Some((time, _)) if status.answer.is_some() => self.column(time),
            _ => end_column,
        };
        let input_waits: Vec<_> = status
            .state
            .input_waits()
            .map(|wait| self.column(wait.start)..self.column(wait.end))
            .collect();

        let mut cells = Vec::new();
        for column in self.column(status.start)..end_column {
            cells.push(if column >= stop_column {
                theme.span(role, "□")
            } else if is_listen {
                theme.span(role, "┄")
            } else if input_waits.iter().any(|wait| wait.contains(&column)) {
                theme.span(StyleRole::Stream, "·")
            } else {
                theme.span(role, "■")
            });
        }
        if status.end.as_micros() > self.end() && !is_listen {
            cells.push(theme.span(role, "›"));
        } else if status.in_flight {
            cells.push(theme.span(role, "▶"));
        } else if cells.is_empty() {
            cells.push(theme.span(role, "▏"));
        }
        cells
    }

    /// A bar with a note after it, before it or in its middle. `None` if the note fits nowhere.
    fn place_note(
        &self,
        first_column: usize,
        cells: &[Span<'static>],
        note: &[Span<'static>],
    ) -> Option<Vec<Span<'static>>> {
        let note_width: usize = note.iter().map(Span::width).sum();
        let space = [blank(1)];
        if first_column + cells.len() + note_width < self.width {
            Some([&[blank(first_column)], cells, &space, note].concat())
        } else if note_width < first_column {
            let indent = [blank(first_column - note_width - 1)];
            Some([&indent, note, &space, cells].concat())
        } else if note_width <= room_on_bar(cells) {
            let covered = note_width + 2;
            let (start, rest) = cells.split_at((cells.len() - covered) / 2);
            let end = &rest[covered..];
            Some([&[blank(first_column)], start, &space, note, &space, end].concat())
        } else {
            None
        }
    }
}

/// The width of the widest note that leaves a cell and a space at each end of a bar.
fn room_on_bar(cells: &[Span]) -> usize {
    cells.len().saturating_sub(4)
}

fn blank(width: usize) -> Span<'static> {
    Span::raw(" ".repeat(width))
}

/// The period that the user has zoomed or panned the waterfall to.
#[derive(Default)]
pub(in crate::tui) struct WaterfallZoom {
    /// The chosen start and step, in microseconds. `None` while the axis fits the visible rows.
    chosen: Option<(u128, u128)>,
    /// The arguments of the last call of [`Self::axis`], which the next adjustment starts from.
    last_frame: Option<(WaterfallAxis, Duration)>,
}

impl WaterfallZoom {
    pub(super) fn is_chosen(&self) -> bool {
        self.chosen.is_some()
    }

    /// The axis to draw, given the one that fits the visible rows and the selected row's time.
    pub(super) fn axis(&mut self, fitted: WaterfallAxis, selected: Duration) -> WaterfallAxis {
        self.last_frame = Some((fitted, selected));
        match self.chosen {
            Some((start, step)) => WaterfallAxis {
                start,
                step,
                ..fitted
            },
            None => fitted,
        }
    }

    pub(in crate::tui) fn adjust(&mut self, action: WaterfallAction) {
        let Some((fitted, selected)) = self.last_frame else {
            return;
        };
        let axis = self.axis(fitted, selected);
        // The selected row stays in view. If the user has panned away from that row, the middle of
        // the axis stays in view.
        let rescale = |step: u128| {
            let start = if (axis.start..axis.end()).contains(&selected.as_micros()) {
                selected.as_micros().saturating_sub(step)
            } else {
                let middle = axis.start.midpoint(axis.end());
                middle.saturating_sub(step * axis.step_count as u128 / 2)
            };
            (round_down(start, step), step)
        };
        self.chosen = match action {
            WaterfallAction::ZoomIn => {
                let finer = steps().take_while(|step| *step < axis.step).last();
                finer.map(rescale).or(self.chosen)
            }
            WaterfallAction::ZoomOut => {
                let coarser = steps().find(|step| *step > axis.step);
                // Zooming out as far as the fitted axis ends the zoom.
                coarser.filter(|step| *step < fitted.step).map(rescale)
            }
            WaterfallAction::Earlier => Some((axis.start.saturating_sub(axis.step), axis.step)),
            WaterfallAction::Later => Some((axis.start + axis.step, axis.step)),
            WaterfallAction::Fit => None,
        };
    }
}
