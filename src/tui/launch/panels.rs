//! Draws the panels around the lanes: the first turn, the pending requests, the selected server,
//! and the requests of all servers.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use tiny_sort::stable::sort_by_key;
use unicode_width::UnicodeWidthStr;

use super::lanes;
use super::scene::LaunchScene;
use crate::analysis::diagnosis::{Severity, is_about_first_turn};
use crate::analysis::launch::{LaneState, Launch};
use crate::text;
use crate::tui::keys::{self, Action, KeyContext};
use crate::tui::pager;
use crate::tui::panes::{causes, marks};
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::{self, draw_footnote, draw_line, draw_panel, fit};

/// Room for a timer such as `10m00s`.
const TIMER_WIDTH: usize = 6;

/// A titled panel of lines. Its height is known before it is drawn.
pub(super) struct Panel {
    title: Line<'static>,
    border: StyleRole,
    lines: Vec<Line<'static>>,
    /// Shown on the bottom border if some lines have no room.
    overflow_note: Option<String>,
    /// The width inside the border.
    width: u16,
}

impl Panel {
    fn new(title: Line<'static>, width: u16) -> Self {
        Self {
            title,
            border: StyleRole::Border,
            lines: Vec::new(),
            overflow_note: None,
            width: width.saturating_sub(widgets::PANEL_FRAME_WIDTH),
        }
    }

    /// Which server delays the first turn, the host's countdown, and the host's rule.
    pub(super) fn of_turn(scene: &LaunchScene, width: u16, theme: &Theme) -> Self {
        let launch = scene.launch;
        let mut panel = Self::new(theme.span(StyleRole::Strong, "First turn").into(), width);
        let starting = launch.starting();
        let has_problem = launch.lanes.iter().any(|lane| {
            lane.problem.is_some()
                || matches!(lane.state, LaneState::Failed(_) | LaneState::GivenUp(_))
        });
        let role = if has_problem {
            panel.border = StyleRole::Warning;
            StyleRole::Warning
        } else if starting.is_empty() {
            StyleRole::Text
        } else {
            StyleRole::Pending
        };
        for row in pager::rows_of(&launch.sentence(), panel.width) {
            let row = Span::styled(row.to_owned(), theme[role].bold());
            panel.lines.push(row.into());
        }
        if let (Some(left), Some(lane)) = (launch.countdown(), starting.first()) {
            let time_left = format!(" {:>TIMER_WIDTH$} left", text::timer(left));
            let bar_width = usize::from(panel.width).saturating_sub(time_left.width());
            let fraction = lane
                .waited
                .div_duration_f64(lane.waited.saturating_add(left));
            let mut line = Line::from_iter(widgets::bar(fraction, bar_width, role, theme));
            line.push_span(theme.span(role, time_left));
            panel.lines.push(line);
        }
        for note in launch.notes() {
            panel.add_text(StyleRole::Dim, &note, theme);
        }
        panel
    }

    /// One line for each request without an answer, at any server.
    pub(super) fn of_pending(scene: &LaunchScene, width: u16, theme: &Theme) -> Self {
        let summary = match scene.pending.len() {
            0 => theme.span(StyleRole::Dim, "nobody is waiting"),
            count => theme.span(StyleRole::Pending, text::count(count, "request")),
        };
        let mut panel = Self::new(widgets::two_part_title("Pending", summary, theme), width);
        panel.overflow_note = Some("the oldest".to_owned());

        let lanes = &scene.launch.lanes;
        let rows = scene.pending.iter();
        let rows = rows.map(|request| (&lanes[request.lane].name, &request.label));
        let columns = RequestColumns::fit(rows, panel.width);
        for request in &scene.pending {
            let arrow = if request.is_from_server { '←' } else { '→' };
            let waited = format!(" {:>TIMER_WIDTH$}  ", text::timer(request.waited));
            let name = &lanes[request.lane].name;
            let mut line = Line::from_iter(columns.spans(name, arrow, &request.label, theme));
            line.push_span(theme.span(StyleRole::Pending, waited));
            if request.is_from_server {
                line.push_span(theme.span(StyleRole::Warning, "the host owes the answer"));
            } else if let Some(cause) = &request.cause {
                line.push_span(theme.span(causes::role(cause), text::escape(&cause.brief)));
            }
            panel.lines.push(line);
        }
        panel
    }

    /// The server of one lane: its command, what it waits for, its findings and its stderr.
    pub(super) fn of_server(
        scene: &LaunchScene,
        position: usize,
        width: u16,
        theme: &Theme,
    ) -> Option<Self> {
        let lane = scene.launch.lanes.get(position)?;
        let server = &scene.servers[position];
        let status = theme.span(lanes::style_of(lane).0, lane.summary());
        let mut panel = Self::new(widgets::two_part_title(&lane.name, status, theme), width);
        let key = keys::key_in(KeyContext::Launch, Action::Open);
        panel.overflow_note = Some(format!("{key} shows more"));

        if let Some(target) = &server.target {
            let target = theme.span(StyleRole::Dim, text::escape(target));
            panel.lines.push(target.into());
        }
        let mut own_requests = scene
            .pending
            .iter()
            .filter(|request| request.lane == position);
        let of_pending = own_requests.find_map(|request| request.cause.as_ref());
        let of_first_turn = server
            .findings
            .iter()
            .find(|finding| is_about_first_turn(finding));
        let of_first_turn = of_first_turn.and_then(|finding| finding.blocked_on.as_deref());
        if let Some(cause) = of_pending.or(of_first_turn) {
            panel.add_text(causes::role(cause), &cause.sentence, theme);
        }
        for finding in &server.findings {
            // The panel of the first turn already says what such a finding says.
            if !is_about_first_turn(finding) {
                let role = StyleRole::of_severity(finding.severity);
                panel.add_text(role, &marks::headline(finding), theme);
            }
            if finding.severity > Severity::Info {
                panel.add_text(StyleRole::Text, &format!("Try: {}", finding.advice), theme);
            }
        }
        for finding in &server.past_findings {
            let headline = format!("past {}: {}", finding.rule, finding.message);
            panel.add_text(StyleRole::Dim, &headline, theme);
        }
        for line in &server.last_stderr {
            panel.lines.push(Line::from(vec![
                theme.span(StyleRole::Dim, "stderr  "),
                theme.span(StyleRole::Text, line),
            ]));
        }
        Some(panel)
    }

    /// The latest requests of the host to all servers, as many as fit in `area`.
    pub(super) fn of_requests(launch: &Launch, area: Rect, theme: &Theme) -> Self {
        let mut panel = Self::new(theme.span(StyleRole::Strong, "Requests").into(), area.width);
        let mut steps = Vec::new();
        for lane in &launch.lanes {
            steps.extend(lane.steps.iter().map(|step| (&lane.name, step)));
        }
        sort_by_key(&mut steps, |(_, step)| step.start);
        let room = usize::from(area.height.saturating_sub(2));
        let latest = &steps[steps.len().saturating_sub(room)..];
        let columns = RequestColumns::fit(
            latest.iter().map(|(name, step)| (*name, &step.label)),
            panel.width,
        );
        for (name, step) in latest {
            let took = if step.is_open {
                text::timer(step.took())
            } else {
                text::duration(step.took())
            };
            let start = format!("{:>7}  ", text::clock(step.start));
            let mut line = Line::from(theme.span(StyleRole::Dim, start));
            line.extend(columns.spans(name, '→', &step.label, theme));
            let result = format!(" {took:>TIMER_WIDTH$}  {}", step.outcome_name());
            line.push_span(theme.span(StyleRole::of_outcome(step.outcome), result));
            panel.lines.push(line);
        }
        panel
    }

    fn add_text(&mut self, role: StyleRole, words: &str, theme: &Theme) {
        for row in pager::rows_of(&text::escape(words), self.width) {
            self.lines.push(theme.span(role, row).into());
        }
    }

    /// The height that shows every line.
    pub(super) fn height(&self) -> u16 {
        u16::try_from(self.lines.len() + 2).unwrap_or(u16::MAX)
    }

    pub(super) fn draw(self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        if area.height < 2 {
            return;
        }
        let inner = draw_panel(self.title, self.border, area, buffer, theme);
        for (line, row) in self.lines.iter().zip(inner.rows()) {
            draw_line(line, row, buffer);
        }
        if let Some(note) = self.overflow_note
            && self.lines.len() > inner.height.into()
        {
            draw_footnote(&note, area, buffer, theme);
        }
    }
}

/// The widths of the server's name and of the request in a list of requests.
struct RequestColumns {
    name: usize,
    label: usize,
}

impl RequestColumns {
    /// Each of `rows` is a name and a label. Neither gets more than a third of `width`.
    fn fit<'a>(rows: impl Iterator<Item = (&'a String, &'a String)>, width: u16) -> Self {
        let most = usize::from(width) / 3;
        let mut columns = Self { name: 0, label: 0 };
        for (name, label) in rows {
            columns.name = columns.name.max(name.width().min(most));
            columns.label = columns.label.max(label.width().min(most));
        }
        columns
    }

    fn spans(&self, name: &str, arrow: char, label: &str, theme: &Theme) -> [Span<'static>; 3] {
        [
            theme.span(StyleRole::Strong, fit(name, self.name)),
            theme.span(StyleRole::Dim, format!("  {arrow} ")),
            theme.span(StyleRole::Text, fit(label, self.label)),
        ]
    }
}
