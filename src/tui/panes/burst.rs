//! The outcomes of a burst of calls, with a histogram of their durations.

use std::collections::HashSet;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Sparkline, Widget as _};

use crate::analysis::latency::{Latencies, PERCENTILES};
use crate::analysis::model::{CallId, Outcome, SessionView};
use crate::client::Request;
use crate::protocol::JsonRpcId;
use crate::recording::EventSource;
use crate::runner::controller::{BurstCall, BurstOptions};
use crate::text;
use crate::tui::keys::{self, Action};
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{draw_footnote, draw_line, draw_panel, draw_split};

const MAX_BINS: usize = 40;

/// The progress and the figures of the latest burst.
pub(in crate::tui) struct BurstPane {
    /// The name of the tool, or else the method.
    title: String,
    options: BurstOptions,
    /// How many calls had each outcome, in the order in which the outcomes first occurred.
    outcomes: Vec<(Outcome, usize)>,
    /// The durations of the calls that were answered.
    durations: Latencies,
    has_ended: bool,
    /// No call of the burst comes before this one in the session.
    first_call: CallId,
    /// The ids of the calls that were cancelled or timed out. Only the recording shows whether the
    /// server answered them later.
    abandoned: HashSet<u64>,
}

impl BurstPane {
    pub(in crate::tui) fn new(
        request: &Request,
        options: BurstOptions,
        first_call: CallId,
    ) -> Self {
        Self {
            title: request
                .tool_name()
                .unwrap_or_else(|| request.method().to_owned()),
            options,
            outcomes: Vec::new(),
            durations: Latencies::default(),
            has_ended: false,
            first_call,
            abandoned: HashSet::new(),
        }
    }

    /// Counts a call, unless it belongs to an earlier burst.
    pub(in crate::tui) fn on_call_ended(&mut self, burst: usize, call: BurstCall) {
        if burst != self.options.number {
            return;
        }
        match self
            .outcomes
            .iter_mut()
            .find(|(outcome, _)| *outcome == call.outcome)
        {
            Some((_, count)) => *count += 1,
            None => self.outcomes.push((call.outcome, 1)),
        }
        match call.outcome {
            Outcome::Ok | Outcome::ToolError | Outcome::Error => self.durations.add(call.duration),
            Outcome::Cancelled | Outcome::TimedOut => _ = self.abandoned.insert(call.id),
            _ => {}
        }
    }

    pub(in crate::tui) fn on_ended(&mut self, burst: usize) {
        if burst == self.options.number {
            self.has_ended = true;
        }
    }

    /// How many of the abandoned calls the server has answered anyway.
    fn late_answers(&self, view: &SessionView) -> usize {
        let was_abandoned = |call: &CallId| {
            let record = view.session().call(*call);
            record.from == EventSource::Client
                && matches!(record.id, JsonRpcId::Integer(id) if self.abandoned.contains(&id.unsigned_abs()))
        };
        // A later connection may use the same ids again, so only the first matches count.
        self.first_call
            .until(view.next_call())
            .filter(was_abandoned)
            .take(self.abandoned.len())
            .filter(|call| view.status(*call).outcome == Outcome::Late)
            .count()
    }

    pub(super) fn draw(&self, area: Rect, buffer: &mut Buffer, scene: &Scene) {
        let theme = scene.theme;
        let inner = draw_panel(self.heading(scene), StyleRole::Border, area, buffer, theme);
        let note = if self.has_ended {
            format!("{} hides this", keys::key_for(Action::ToggleHistogram))
        } else {
            format!("{} stops it", keys::key_for(Action::CancelAll))
        };
        draw_footnote(&note, area, buffer, theme);
        let Some(points @ [min, .., max]) = self.durations.percentiles() else {
            let note = theme.span(StyleRole::Dim, "No call has been answered in time.");
            return draw_line(&note.into(), inner, buffer);
        };
        let [figures_area, bars, axis] =
            Layout::vertical([Length(1), Fill(1), Length(1)]).areas(inner);
        let mut figures = Line::default();
        for ((name, _), duration) in PERCENTILES.into_iter().zip(points) {
            figures.push_span(theme.span(StyleRole::Dim, format!("{name} ")));
            figures.push_span(theme.span(StyleRole::Strong, text::duration(duration) + "   "));
        }
        draw_line(&figures, figures_area, buffer);

        let width = usize::from(bars.width);
        let bin_width = width
            .div_ceil(self.durations.len().clamp(10, MAX_BINS))
            .max(2);
        let counts = self.durations.histogram(width / bin_width);
        let tallest = counts.iter().copied().max().unwrap_or(0);
        // Heights are rounded up, so that a single slow call is still visible.
        let levels = usize::from(bars.height) * 8;
        let height = |count: usize| (count * levels).div_ceil(tallest.max(1)) as u64;
        let columns = counts
            .iter()
            .flat_map(|count| std::iter::repeat_n(height(*count), bin_width - 1).chain([0]));
        let chart = Sparkline::default().data(columns).max(levels as u64);
        chart.style(theme[StyleRole::Accent]).render(bars, buffer);

        let axis = Rect {
            width: (counts.len() * bin_width).saturating_sub(1) as u16,
            ..axis
        };
        let left = format!(
            "{}   tallest bar: {}",
            text::duration(min),
            text::count(tallest, "call")
        );
        // Both ends may round to the same text, so the difference is shown too.
        let right = format!("{} (+{})", text::duration(max), text::duration(max - min));
        let [left, right] = [left, right].map(|label| theme.span(StyleRole::Dim, label).into());
        draw_split(&left, &right, axis, buffer);
    }

    fn heading(&self, scene: &Scene) -> Line<'static> {
        let theme = scene.theme;
        let ended: usize = self.outcomes.iter().map(|(_, count)| count).sum();
        let BurstOptions { times, at_once, .. } = self.options;
        let stopped = if self.has_ended && ended < times {
            ", stopped"
        } else {
            ""
        };
        let mut line = Line::from(vec![
            theme.span(
                StyleRole::Strong,
                text::clip(&text::escape(&self.title), 30),
            ),
            theme.span(
                StyleRole::Text,
                format!(" {ended}/{times}, {at_once} at once{stopped}"),
            ),
        ]);
        for (outcome, count) in &self.outcomes {
            line.push_span(theme.span(
                StyleRole::of_outcome(*outcome),
                format!("  {count} {}", outcome.name()),
            ));
        }
        let late = self.late_answers(&scene.view);
        if late > 0 {
            line.push_span(theme.span(
                StyleRole::of_outcome(Outcome::Late),
                format!(" ({late} answered late)"),
            ));
        }
        line
    }
}
