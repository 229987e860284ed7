//! The in-flight panel: who is waiting for whom, with a timer on every pending request.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use tiny_sort::stable::sort_by_key;
use unicode_width::UnicodeWidthStr;

use super::waits::{self, PendingLimits};
use super::{causes, first_turn, marks};
use crate::analysis::diagnosis::{AcknowledgementWait, Severity};
use crate::analysis::model::{
    BlockedOn, CallId, CallRecord, CallStatus, FirstTurn, FirstTurnEnd, GAP, Party, ServerProcess,
    SessionView, WaitingOn,
};
use crate::analysis::timeline;
use crate::recording::{EventSource, RecordingMode, TransportKind};
use crate::runner::controller::ConnectionState;
use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::keys::{self, Action, Motion, PlaybackAction, Tab};
use crate::tui::pager;
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{self, draw_footnote, draw_line, draw_panel, draw_split};

/// How long a call stays in the panel after its cancel, its deadline or its late answer.
const SHOWN_AFTER_STOP: Duration = Duration::from_secs(5);
/// How long the user's own call must wait before it opens the panel.
const SHOWN_AFTER_WAIT: Duration = Duration::from_millis(200);
/// A countdown to a deadline turns into a warning when less than this is left.
const DEADLINE_WARNING: Duration = Duration::from_secs(5);
/// How many calls are checked against the hosts' limits. The oldest calls pass a limit first.
const MAX_CHECKED_CALLS: usize = 100;
/// The most lines that one remark may take.
const MAX_REMARK_LINES: usize = 4;
/// How many of a dead server's last stderr lines are searched for one with words in it.
const STDERR_SEARCH_LINES: usize = 10;

/// Whether the panel shows anything that changes faster than once a second.
pub(in crate::tui) fn has_timers(scene: &Scene) -> bool {
    match *scene.waiting_on {
        // mcptick's own client always has a listen open, which must not keep an idle screen busy.
        WaitingOn::Nobody { listens } => listens > 0 && !is_own_client(scene),
        _ => true,
    }
}

/// Whether mcptick is or was the session's client.
fn is_own_client(scene: &Scene) -> bool {
    scene.view.session().header().mode == RecordingMode::Client
}

/// The call above or below `selected` in the panel. If `selected` is not there, the first call.
pub(super) fn neighbour(selected: Option<CallId>, motion: Motion, scene: &Scene) -> Option<CallId> {
    let calls = InFlightPanel::unwrapped(scene).calls;
    let position = match calls.iter().position(|call| Some(*call) == selected) {
        Some(position) => motion.apply(position, calls.len() - 1, 1),
        None => 0,
    };
    calls.get(position).copied()
}

/// The panel's content at one moment. It is built anew for each frame.
pub(super) struct InFlightPanel {
    title: &'static str,
    /// Who is waiting for whom. It follows the title, in the colour of `role`.
    summary: String,
    role: StyleRole,
    calls: Vec<CallId>,
    /// The lines below the calls.
    remarks: Vec<(StyleRole, String)>,
}

impl InFlightPanel {
    /// The panel for the scene's moment, with its remarks wrapped for a panel of this width.
    pub(super) fn of(width: u16, scene: &Scene) -> Self {
        let mut panel = Self::unwrapped(scene);
        let mut lines = Vec::new();
        for (role, remark) in &panel.remarks {
            for line in pager::rows_of(remark, width.saturating_sub(widgets::PANEL_FRAME_WIDTH))
                .take(MAX_REMARK_LINES)
            {
                lines.push((*role, line.to_owned()));
            }
        }
        panel.remarks = lines;
        panel
    }

    /// The panel with each remark on one line, however long.
    fn unwrapped(scene: &Scene) -> Self {
        let connect_error = match &scene.connection {
            Some(ConnectionState::Down(Some(error))) => Some(error),
            _ => None,
        };
        if let Some(process) = scene.view.process()
            && process.exit.is_some()
        {
            let has_orphans = !process.orphans.is_empty();
            if process.has_crashed() || (has_orphans && connect_error.is_none()) {
                return Self::after_exit(process, scene);
            }
        }
        match connect_error {
            Some(error) => Self::not_connected(error, scene),
            None => Self::running(scene),
        }
    }

    fn not_connected(error: &str, scene: &Scene) -> Self {
        Self {
            title: "Not connected",
            summary: format!("no session with the server{}", restart_hint(scene)),
            role: StyleRole::Error,
            calls: Vec::new(),
            remarks: error
                .lines()
                .map(|line| (StyleRole::Text, text::escape(line).into()))
                .collect(),
        }
    }

    fn after_exit(process: &ServerProcess, scene: &Scene) -> Self {
        let cause = if process.was_told_to_stop {
            "told to stop, "
        } else {
            ""
        };
        let exit = process.exit.unwrap_or_default();
        let orphans = if process.orphans.is_empty() {
            String::new()
        } else {
            format!(", orphaning {}", count_requests(&process.orphans))
        };
        let mut remarks = Vec::new();
        if let Some(line) = last_stderr_line(process, scene) {
            remarks.push((StyleRole::Text, format!("last stderr: {line}")));
        }
        Self {
            title: "Server down",
            summary: format!("{cause}it {exit}{orphans}{}", restart_hint(scene)),
            role: StyleRole::Error,
            calls: process.orphans.clone(),
            remarks,
        }
    }

    fn running(scene: &Scene) -> Self {
        let view = &scene.view;
        let calls = listed_calls(scene);
        if let Some(wait) = AcknowledgementWait::at(view) {
            let (summary, remarks) = waits::explain_listen(&wait, view);
            return Self {
                title: "In flight",
                summary,
                role: StyleRole::Warning,
                calls,
                remarks,
            };
        }

        let is_final = view.cursor().is_final;
        let mut remarks = Vec::new();
        let mut shows_finding = false;
        if is_final
            && let Some(worst) = scene.findings.current().next()
            && worst.severity > Severity::Info
        {
            remarks.push((
                StyleRole::of_severity(worst.severity),
                marks::headline(worst),
            ));
            shows_finding = true;
        }
        let mut oldest = calls.iter().take(MAX_CHECKED_CALLS);
        if let Some(remark) = oldest.find_map(|call| PendingLimits::of(*call, view).remark()) {
            remarks.push((StyleRole::Warning, remark));
        }
        let is_idle = scene.question_count == 0
            && calls
                .iter()
                .all(|call| view.session().call(*call).is_listen());
        if is_idle && let Some(hint) = next_step_hint(shows_finding, scene) {
            remarks.push((StyleRole::Dim, hint));
        }

        let (role, summary) = describe_wait(scene);
        let title = if is_final { "At the end" } else { "In flight" };
        Self {
            title,
            summary,
            role,
            calls,
            remarks,
        }
    }

    /// Whether the panel is only its title line. The user's own quick calls do not open the panel.
    /// For any other client the panel is always open, so that the rows below do not jump.
    pub(super) fn needs_only_title(&self, scene: &Scene) -> bool {
        let is_new = |call: &CallId| {
            let status = scene.view.status(*call);
            status.in_flight && status.took() < SHOWN_AFTER_WAIT
        };
        scene.connection == Some(ConnectionState::Ready)
            && self.remarks.is_empty()
            && self.calls.iter().all(is_new)
    }

    /// How many lines the panel needs inside its border.
    pub(super) fn line_count(&self) -> usize {
        self.calls.len() + self.remarks.len()
    }

    pub(super) fn draw(
        &self,
        selected: Option<CallId>,
        area: Rect,
        buffer: &mut Buffer,
        scene: &Scene,
    ) {
        let theme = scene.theme;
        let title =
            widgets::two_part_title(self.title, theme.span(self.role, &self.summary), theme);
        let border = if self.role == StyleRole::Error {
            StyleRole::Error
        } else {
            StyleRole::Border
        };
        let inner = draw_panel(title, border, area, buffer, theme);

        if inner.is_empty() {
            // A title alone is a plain line, without the corners of a box.
            for x in [area.left(), area.right().saturating_sub(1)] {
                if let Some(cell) = buffer.cell_mut((x, area.y)) {
                    cell.set_char('─');
                }
            }
            return;
        }

        // The remarks may take up to half of the lines away from the calls.
        let height = usize::from(inner.height);
        let call_lines = height - self.remarks.len().min(height / 2);
        let position = self
            .calls
            .iter()
            .position(|call| Some(*call) == selected)
            .unwrap_or(0);
        let top = widgets::scroll_to(0, position, self.calls.len(), call_lines);
        let shown = &self.calls[top..self.calls.len().min(top + call_lines)];
        let columns = InFlightColumns::fit(shown, inner.width.into(), &scene.view);

        let mut rows = inner.rows();
        scene.click_areas.add(area, ClickTarget::InFlight(None));
        let causes = scene.view.blocked_on_all(shown);
        for ((call, cause), row) in shown.iter().zip(&causes).zip(&mut rows) {
            if Some(*call) == selected {
                buffer.set_style(row, theme[StyleRole::Selection]);
            }
            columns.draw_call(*call, cause.as_ref(), row, buffer, scene);
            scene
                .click_areas
                .add(row, ClickTarget::InFlight(Some(*call)));
        }
        for ((role, remark), row) in self.remarks.iter().zip(rows) {
            // A line ends in a space only if its remark continues on the next line.
            let is_cut = row.bottom() == inner.bottom() && remark.ends_with(' ');
            let remark = if is_cut {
                format!("{}…", remark.trim_end())
            } else {
                remark.clone()
            };
            draw_line(&theme.span(*role, remark).into(), row, buffer);
        }
        match self.calls.len() - shown.len() {
            0 => draw_first_turn(area, buffer, scene),
            hidden => draw_footnote(&format!("{hidden} more"), area, buffer, theme),
        }
    }
}

/// The open calls, then those that were stopped a moment ago, and last the listens.
fn listed_calls(scene: &Scene) -> Vec<CallId> {
    let view = &scene.view;
    let mut calls = view.open_calls();
    if !view.cursor().is_final {
        let mut stopped: Vec<_> = view.recently_stopped(SHOWN_AFTER_STOP).collect();
        stopped.sort_unstable();
        stopped.dedup();
        calls.extend(stopped);
    }
    if is_own_client(scene) {
        calls.retain(|call| {
            !view.session().call(*call).is_listen() || view.owes_acknowledgement(*call)
        });
    }
    sort_by_key(&mut calls, |call| view.session().call(*call).is_listen());
    calls
}

/// The summary of a session whose server has not failed.
fn describe_wait(scene: &Scene) -> (StyleRole, String) {
    let view = &scene.view;
    if scene.question_count > 0 {
        let mut summary = format!(
            "waiting on you: {}",
            text::count(scene.question_count, "question")
        );
        if !scene.is_form_open {
            summary += &format!("; press {} to answer", keys::key_for(Action::ShowQuestion));
        }
        return (StyleRole::Warning, summary);
    }
    let has_exited = view.process().is_some_and(|process| process.exit.is_some());
    match &*scene.waiting_on {
        WaitingOn::User(calls) => (
            StyleRole::Warning,
            format!("waiting on the user: {}", count_requests(calls)),
        ),
        WaitingOn::Client(calls) => (
            StyleRole::Warning,
            format!("waiting on the client: {}", count_requests(calls)),
        ),
        WaitingOn::Server(calls) => {
            let mut summary = format!("waiting on the server: {}", count_requests(calls));
            if view.session().is_timed() {
                match view.last_heard() {
                    Some(age) => summary += &format!(", last heard {} ago", text::timer(age)),
                    None => summary += ", not heard from yet",
                }
            }
            (StyleRole::Pending, summary)
        }
        WaitingOn::Nobody { .. } if view.cursor().is_final || has_exited => {
            (StyleRole::Dim, "nothing was left waiting".to_owned())
        }
        WaitingOn::Nobody { .. } if !has_timers(scene) => {
            let mut summary = "nobody is waiting".to_owned();
            let is_before_first_call = view.last_startup_step().is_some();
            if scene.connection == Some(ConnectionState::Ready)
                && is_before_first_call
                && !scene.is_form_open
            {
                let key = keys::key_for(Action::Show(Tab::Tools));
                summary += &format!("; press {key} to pick a tool");
            }
            (StyleRole::Dim, summary)
        }
        WaitingOn::Nobody { .. } => {
            let silence = text::timer(view.silence());
            (
                StyleRole::Stream,
                format!("the server owes nothing; quiet for {silence}"),
            )
        }
    }
}

/// Suggests a key to a user who is looking at a recording.
fn next_step_hint(shows_finding: bool, scene: &Scene) -> Option<String> {
    if scene.is_form_open {
        return None;
    }
    let play_key = keys::key_for(Action::Play(PlaybackAction::Toggle));
    match scene.connection {
        None if shows_finding => {
            let findings_key = keys::key_for(Action::Show(Tab::Findings));
            Some(format!(
                "Press {findings_key} for the findings and what to try, \
                 or {play_key} to play the session back."
            ))
        }
        None if scene.view.cursor().is_final => {
            Some(format!("Press {play_key} to play the session back."))
        }
        _ => None,
    }
}

/// The end of a summary that names the key for a restart. Empty if that key would not work now.
fn restart_hint(scene: &Scene) -> String {
    if scene.connection.is_none() || scene.is_form_open {
        return String::new();
    }
    let key = keys::key_for(Action::Restart);
    if scene.view.transport() == TransportKind::Stdio {
        format!("; {key} restarts it")
    } else {
        format!("; {key} tries again")
    }
}

/// The headline of the last block with words in it that a process wrote.
fn last_stderr_line(process: &ServerProcess, scene: &Scene) -> Option<String> {
    let view = &scene.view;
    let newest_first = view.stderr().iter().rev();
    newest_first
        .take_while(|event| **event > process.spawned)
        .take(STDERR_SEARCH_LINES)
        .map(|event| {
            scene
                .summaries
                .of_row(view, scene.payloads(), *event)
                .excerpt
        })
        .find(|line| line.contains(char::is_alphanumeric))
}

/// Shows a slow first turn on the panel's bottom border, where it moves nothing else.
fn draw_first_turn(panel: Rect, buffer: &mut Buffer, scene: &Scene) {
    // With mcptick as the client, that time is mostly the user's own.
    if scene.view.session().header().mode != RecordingMode::Client
        && let Some(turn) = FirstTurn::at(&scene.view)
        && turn.ending == FirstTurnEnd::NotYet
        && turn.took() >= GAP
        && let Some(border) = panel.inner(Margin::new(1, 0)).rows().next_back()
        && let Some(line) = first_turn::line(&turn, border.width.into(), scene.theme)
    {
        draw_line(&line, border, buffer);
    }
}

fn count_requests(calls: &[CallId]) -> String {
    text::count(calls.len(), "request")
}

/// The widths of the columns in the panel's rows.
struct InFlightColumns {
    id: usize,
    request: usize,
    progress_bar: usize,
}

impl InFlightColumns {
    fn fit(calls: &[CallId], width: usize, view: &SessionView) -> Self {
        let widest = |label: fn(&CallRecord) -> String| {
            let widths = calls
                .iter()
                .map(|call| label(view.session().call(*call)).width());
            widths.max().unwrap_or(0)
        };
        Self {
            id: widest(timeline::id_label).min(12),
            request: widest(timeline::request_label).max(23).min(width / 3),
            progress_bar: (width / 8).min(24),
        }
    }

    fn draw_call(
        &self,
        call: CallId,
        cause: Option<&BlockedOn>,
        area: Rect,
        buffer: &mut Buffer,
        scene: &Scene,
    ) {
        let theme = scene.theme;
        let record = scene.view.session().call(call);
        let status = scene.view.status(call);
        let id = widgets::fit(&timeline::id_label(record), self.id);
        let timer = format!(" {:>6}  ", widgets::took(&status));

        let mut line = Line::from(theme.span(StyleRole::Dim, id + "  "));
        line.extend(widgets::request_spans(record, self.request, theme));
        line.push_span(Span::styled(
            timer,
            theme[StyleRole::of_outcome(status.outcome)].bold(),
        ));
        let width_without_state = line.width();
        self.add_state(call, &status, &mut line, scene);
        let has_state = line.width() > width_without_state;

        let mut right = countdown(call, &status, false, scene);
        let is_with_server = !status.in_flight || status.state.waits_on == Party::Receiver;
        // Beside progress or an outcome, a cause such as `idle` adds nothing.
        if let Some(cause) = cause
            && is_with_server
            && (!has_state || causes::is_specific(cause))
        {
            let gap = if has_state { "  " } else { "" };
            let words = format!("{gap}{}", text::escape(&cause.brief));
            line.push_span(theme.span(causes::role(cause), words));
            if line.width() + right.as_ref().map_or(0, Span::width) > area.width.into() {
                right = countdown(call, &status, true, scene);
            }
        }
        draw_split(
            &line,
            &right.map(Line::from).unwrap_or_default(),
            area,
            buffer,
        );
    }

    /// Adds to `line` how the call ended, or what it is waiting for.
    fn add_state(&self, call: CallId, status: &CallStatus, line: &mut Line, scene: &Scene) {
        let theme = scene.theme;
        let record = scene.view.session().call(call);
        let role = StyleRole::of_outcome(status.outcome);
        if !status.in_flight {
            line.push_span(theme.span(role, widgets::outcome_label(status, status.end)));
            if let Some(lateness) = timeline::lateness(status) {
                line.push_span(theme.span(role, format!("  {lateness}")));
            }
        } else if scene.view.owes_acknowledgement(call) {
            line.push_span(theme.span(StyleRole::Warning, "acknowledgement owed"));
        } else if record.is_listen() {
            line.push_span(theme.span(StyleRole::Dim, "open stream, nothing owed"));
        } else if status.state.waits_on != Party::Receiver {
            let party = if status.state.waits_on == Party::User {
                "user"
            } else {
                "client"
            };
            let waited = match &status.state.last_input_wait {
                Some(input_wait) => status.end.saturating_sub(input_wait.start),
                None => Duration::ZERO,
            };
            line.push_span(theme.span(
                StyleRole::Warning,
                format!("{} with the {party}", text::timer(waited)),
            ));
        } else if let Some((_, summary)) = status.state.task {
            line.push_span(theme.span(StyleRole::Text, text::escape(summary).into_owned()));
        } else if let Some(progress) = status.progress {
            if let Some(fraction) = progress.fraction() {
                line.extend(widgets::bar(fraction, self.progress_bar, role, theme));
                line.push_span(theme.span(StyleRole::Border, " "));
            }
            line.push_span(theme.span(StyleRole::Text, progress.to_string()));
        } else if record.from == EventSource::Server {
            line.push_span(theme.span(StyleRole::Warning, "the client owes the answer"));
        }
    }
}

/// The time until a call's deadline. For a call without a deadline, how near the call is to the
/// limits of hosts. The short form leaves room for the cause of the wait.
fn countdown(
    call: CallId,
    status: &CallStatus,
    is_short: bool,
    scene: &Scene,
) -> Option<Span<'static>> {
    let theme = scene.theme;
    if status.in_flight
        && let Some(deadline) = status.deadline
    {
        if status.state.waits_on == Party::User {
            return Some(theme.span(StyleRole::Dim, " deadline paused"));
        }
        let left = deadline.saturating_sub(status.end);
        let role = if left < DEADLINE_WARNING {
            StyleRole::Warning
        } else {
            StyleRole::Dim
        };
        let words = if is_short {
            format!(" {} left", text::timer(left))
        } else {
            format!(" deadline in {}", text::timer(left))
        };
        return Some(theme.span(role, words));
    }
    // A remark below the rows names a limit that has passed.
    if is_short {
        return None;
    }
    let (role, label) = PendingLimits::of(call, &scene.view).label()?;
    Some(theme.span(role, format!(" {label}")))
}
