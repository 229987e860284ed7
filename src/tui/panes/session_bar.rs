//! The line that lists the open sessions, when there are several.

use std::path::PathBuf;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use crate::recording::RecordingState;
use crate::runner::controller::ConnectionState;
use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::component::Surface;
use crate::tui::input::SessionId;
use crate::tui::keys::{self, Action};
use crate::tui::scene::Scene;
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::draw_split;

/// The fewest and the most columns for one session. Sessions that do not fit are left out.
const MIN_LABEL_WIDTH: usize = 14;
const MAX_LABEL_WIDTH: usize = 40;
/// The columns of a label that its sign, brackets and spaces take.
const LABEL_DECORATION_WIDTH: usize = 5;

/// The name and the state of an open session, for the session bar and the home screen.
#[derive(Clone, PartialEq)]
pub(in crate::tui) struct SessionLabel {
    pub(in crate::tui) id: SessionId,
    pub(in crate::tui) is_current: bool,
    pub(in crate::tui) name: String,
    /// The state in words. `role` and `sign` show the same state.
    pub(in crate::tui) state: &'static str,
    pub(in crate::tui) role: StyleRole,
    sign: char,
    /// The canonical path of the recording that the session's own client writes.
    pub(in crate::tui) own_recording: Option<PathBuf>,
}

impl SessionLabel {
    pub(in crate::tui) fn of(id: SessionId, is_current: bool, scene: &Scene) -> Self {
        let header = scene.view.session().header();
        let name = header
            .name
            .clone()
            .or_else(|| scene.view.identity()?.server.clone())
            .or_else(|| header.target())
            .unwrap_or_else(|| "session".into());
        let (role, sign, state) = match &scene.connection {
            _ if scene.question_count > 0 => (StyleRole::Warning, '?', "waits for your answer"),
            Some(ConnectionState::Connecting) => (StyleRole::Warning, '○', "connecting"),
            Some(ConnectionState::Down(_)) => (StyleRole::Error, '✗', "server down"),
            Some(ConnectionState::Ready) => (StyleRole::Ok, '●', "connected"),
            None => {
                let is_live = scene.state == Some(RecordingState::Live);
                return Self::of_recording(id, is_current, name, is_live);
            }
        };
        Self {
            state,
            role,
            sign,
            ..Self::of_recording(id, is_current, name, true)
        }
    }

    /// The label of a recording or a launch, in which the user is not the client.
    pub(in crate::tui) fn of_recording(
        id: SessionId,
        is_current: bool,
        name: String,
        is_live: bool,
    ) -> Self {
        let (role, sign, state) = if is_live {
            (StyleRole::Ok, '●', "following")
        } else {
            (StyleRole::Dim, '■', "recording")
        };
        Self {
            id,
            is_current,
            name,
            state,
            role,
            sign,
            own_recording: None,
        }
    }

    /// The sign, and the name cut to `name_width`.
    fn spans(&self, name_width: usize, theme: &Theme) -> [Span<'static>; 2] {
        let name = text::clip(&text::escape(&self.name), name_width);
        let name = if self.is_current {
            theme.span(StyleRole::Accent, format!("[{name}]"))
        } else {
            theme.span(StyleRole::Text, format!(" {name} "))
        };
        [theme.span(self.role, format!(" {}", self.sign)), name]
    }
}

/// Draws the bar at the top of `area` if there are several sessions. Returns the rest of `area`.
///
/// The event loop updates only the labels of the sessions that are not on the screen, so
/// `label_now` gives the label of the current session.
pub(in crate::tui) fn draw(
    labels: &[SessionLabel],
    label_now: impl Fn(SessionId) -> SessionLabel,
    area: Rect,
    buffer: &mut Buffer,
    surface: &Surface,
) -> Rect {
    if labels.len() < 2 {
        return area;
    }
    let [bar, rest] = Layout::vertical([Length(1), Fill(1)]).areas(area);
    let theme = surface.theme;
    let current = labels
        .iter()
        .position(|label| label.is_current)
        .unwrap_or(0);
    let right = Line::from(vec![
        theme.span(
            StyleRole::Dim,
            format!(" {}/{} ", current + 1, labels.len()),
        ),
        theme.span(StyleRole::Accent, keys::key_for(Action::NextSession)),
        theme.span(StyleRole::Dim, " next "),
    ]);
    let room = usize::from(bar.width).saturating_sub(right.width());
    let shown_count = (room / MIN_LABEL_WIDTH).clamp(1, labels.len());
    let name_width = (room / shown_count)
        .min(MAX_LABEL_WIDTH)
        .saturating_sub(LABEL_DECORATION_WIDTH);
    let first_shown = (current + 1).saturating_sub(shown_count);

    let mut left = Line::default();
    for label in labels.iter().skip(first_shown).take(shown_count) {
        let spans = if label.is_current {
            label_now(label.id).spans(name_width, theme)
        } else {
            label.spans(name_width, theme)
        };
        for span in spans {
            left.push_span(span);
            surface.click_areas.add_span(
                &left,
                left.spans.len() - 1,
                bar,
                ClickTarget::Session(label.id),
            );
        }
    }
    draw_split(&left, &right, bar, buffer);
    rest
}
