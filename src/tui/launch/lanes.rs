//! Draws the lanes of a launch: one row for each server, with its steps on a shared time axis.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::scene::{LaunchScene, ServerFacts};
use crate::analysis::launch::{Lane, LaneState, LaneStep, Launch};
use crate::analysis::model::{PhaseOwner, TurnPhase};
use crate::tui::component::Surface;
use crate::tui::keys::{Motion, WaterfallAction};
use crate::tui::panes::{WaterfallAxis, marks};
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::{draw_footnote, draw_line, draw_panel, fit, scroll_to};

/// Room for a status such as `not ready after 30.0s`, so that the bars keep their width.
const STATUS_WIDTH: u16 = 22;
/// Room for counts of findings, such as ` ✗1 !2`.
const FINDING_COUNTS_WIDTH: u16 = 6;
/// On a narrower panel the bars get the room of the statuses.
const MIN_WIDTH_WITH_STATUS: u16 = 60;
/// The axis cannot be zoomed in to less than this.
const SHORTEST_AXIS: Duration = Duration::from_millis(40);
/// The phases in the legend, each with its name.
const LEGEND: [(TurnPhase, &str); 5] = [
    (TurnPhase::ProcessStart, "start"),
    (TurnPhase::Probe, "probe"),
    (TurnPhase::Handshake, "handshake"),
    (TurnPhase::Lists, "lists"),
    (TurnPhase::FirstCall, "calls"),
];

/// The list of servers, with its selection and its zoom.
#[derive(Default)]
pub(super) struct LanesPane {
    /// The name of the server that the user picked.
    picked: Option<String>,
    /// The time that the axis covers, if the user has zoomed in.
    zoomed_end: Option<Duration>,
    top: usize,
    height: usize,
}

impl LanesPane {
    /// The lane that the user picked. Until the user picks a lane, the lane with the worst problem.
    pub(super) fn selected(&self, launch: &Launch) -> usize {
        let mut lanes = launch.lanes.iter();
        let picked = lanes.position(|lane| Some(&lane.name) == self.picked.as_ref());
        let urgency = |lane: &Lane| match lane.state {
            _ if lane.problem.is_some() => (3, lane.waited),
            LaneState::Failed(_) | LaneState::GivenUp(_) => (2, lane.waited),
            LaneState::Starting => (1, lane.waited),
            LaneState::Ready(_) | LaneState::Unused => (0, Duration::ZERO),
        };
        // Of equal lanes `max_by_key` takes the last, so the search goes upwards.
        let most_urgent = (0..launch.lanes.len())
            .rev()
            .max_by_key(|position| urgency(&launch.lanes[*position]));
        picked.or(most_urgent).unwrap_or(0)
    }

    pub(super) fn move_selection(&mut self, motion: Motion, launch: &Launch) {
        let last = launch.lanes.len().saturating_sub(1);
        let position = motion.apply(self.selected(launch), last, self.height);
        self.picked = launch.lanes.get(position).map(|lane| lane.name.clone());
    }

    /// The axis always begins at the start of the launch, so zooming moves only its end.
    pub(super) fn zoom(&mut self, action: WaterfallAction, launch: &Launch) {
        let end = self.zoomed_end.unwrap_or(launch.end());
        self.zoomed_end = match action {
            WaterfallAction::ZoomIn => Some((end / 2).max(SHORTEST_AXIS)),
            WaterfallAction::ZoomOut if end < launch.end() / 2 => Some(end * 2),
            _ => None,
        };
    }

    pub(super) fn draw(
        &mut self,
        area: Rect,
        buffer: &mut Buffer,
        scene: &LaunchScene,
        surface: &Surface,
    ) {
        let theme = surface.theme;
        let lanes = &scene.launch.lanes;
        let title = theme.span(StyleRole::Strong, "Servers").into();
        let inner = draw_panel(title, StyleRole::Focus, area, buffer, theme);
        let [axis_row, rows] = Layout::vertical([Length(1), Fill(1)]).areas(inner);

        let widest_name = lanes.iter().map(|lane| lane.name.width()).max();
        let name_width = widest_name.unwrap_or(0).min(usize::from(inner.width) / 4);
        let status_width = if inner.width < MIN_WIDTH_WITH_STATUS {
            0
        } else {
            STATUS_WIDTH + FINDING_COUNTS_WIDTH
        };
        let columns =
            Layout::horizontal([Length(name_width as u16 + 5), Fill(1), Length(status_width)]);
        let [_, labels_area, _] = columns.areas(axis_row);
        let end = self.zoomed_end.unwrap_or(scene.launch.end());
        let axis = WaterfallAxis::covering(Duration::ZERO, end, labels_area.width.into());
        let labels = theme.span(StyleRole::Dim, axis.labels());
        draw_line(&labels.into(), labels_area, buffer);

        let selected = self.selected(scene.launch);
        self.height = rows.height.into();
        self.top = scroll_to(self.top, selected, lanes.len(), self.height);
        surface.click_areas.add_rows(rows, self.top, lanes.len());
        for (position, row) in (self.top..lanes.len()).zip(rows.rows()) {
            let lane = &lanes[position];
            if position == selected {
                buffer.set_style(row, theme[StyleRole::Selection]);
            }
            let [name_area, bar_area, status_area] = columns.areas(row);
            let name = name_line(lane, position == selected, name_width, theme);
            draw_line(&name, name_area, buffer);
            let cells = lane.cells(axis.end_time(), bar_area.width.into());
            let bar = cells.into_iter().map(|step| cell(step, lane, theme));
            draw_line(&bar.collect(), bar_area, buffer);
            let status = status_line(lane, &scene.servers[position], theme);
            draw_line(&status, status_area, buffer);
        }

        let note = if lanes.len() > self.height {
            format!("{} of {}", selected + 1, lanes.len())
        } else {
            let legend = LEGEND.map(|(phase, name)| format!("{} {name}", glyph_of(phase)));
            legend.join("  ")
        };
        draw_footnote(&note, area, buffer, theme);
    }
}

/// The colour of a lane, and a sign that says the same without colour.
pub(super) fn style_of(lane: &Lane) -> (StyleRole, char) {
    match lane.state {
        LaneState::Failed(_) | LaneState::GivenUp(_) => (StyleRole::Error, '✗'),
        _ if lane.problem.is_some() => (StyleRole::Warning, '!'),
        LaneState::Starting => (StyleRole::Pending, '○'),
        LaneState::Ready(_) => (StyleRole::Ok, '✓'),
        LaneState::Unused => (StyleRole::Dim, '·'),
    }
}

fn name_line(lane: &Lane, is_selected: bool, width: usize, theme: &Theme) -> Line<'static> {
    let (role, sign) = style_of(lane);
    let name_style = if lane.problem.is_some() {
        theme[role].bold()
    } else {
        theme[StyleRole::Text]
    };
    Line::from(vec![
        theme.span(StyleRole::Accent, if is_selected { "▶ " } else { "  " }),
        theme.span(role, format!("{sign} ")),
        Span::styled(fit(&lane.name, width), name_style),
    ])
}

fn status_line(lane: &Lane, server: &ServerFacts, theme: &Theme) -> Line<'static> {
    let role = match style_of(lane) {
        (StyleRole::Ok, _) => StyleRole::Dim,
        (role, _) => role,
    };
    let status = fit(&format!(" {}", lane.status()), STATUS_WIDTH.into());
    let mut line = Line::from(theme.span(role, status));
    line.extend(marks::count_spans(server.findings.iter(), false, theme));
    line
}

/// One cell of a bar. The startup has the lane's colour, and a call has the colour of its outcome.
fn cell(step: Option<&LaneStep>, lane: &Lane, theme: &Theme) -> Span<'static> {
    let Some(step) = step else {
        return Span::raw(" ");
    };
    let is_startup = match lane.state.end() {
        Some(end) => step.start < end,
        None => true,
    };
    let role = if is_startup && step.phase != TurnPhase::FirstCall {
        style_of(lane).0
    } else {
        StyleRole::of_outcome(step.outcome)
    };
    theme.span(role, glyph_of(step.phase))
}

fn glyph_of(phase: TurnPhase) -> &'static str {
    phase.glyph(PhaseOwner::Server)
}
