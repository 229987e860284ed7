//! The bottom line: the keys in force, a prompt, or a notice.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::Widget;

use crate::text;
use crate::tui::app::{Scene, Ui};
use crate::tui::keys::{self, Binding, Context};
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{draw_line, draw_split};

pub(in crate::tui) fn draw(ui: &Ui, area: Rect, buffer: &mut Buffer, scene: &Scene) {
    let theme = scene.theme;
    let failure =
        scene.failure.map(|failure| (Role::Error, format!("The timeline stops here: {failure}")));
    let contexts = ui.contexts();
    let (global, local): (Vec<_>, Vec<_>) = keys::active(&contexts)
        .filter(|binding| binding.context != Context::Playback || ui.is_replaying())
        .partition(|binding| binding.context == Context::Everywhere);

    if let Some(prompt) = &ui.prompt {
        let aside = match ui.timeline.query_problem() {
            Some(problem) => theme.span(Role::Warning, format!("{problem} ")).into(),
            None => hints(&local, usize::MAX, theme),
        };
        let aside_width = u16::try_from(aside.width()).unwrap_or(u16::MAX).min(area.width * 2 / 3);
        let [slash, field, rest] =
            Layout::horizontal([Length(2), Fill(1), Length(aside_width)]).areas(area);
        draw_line(&theme.span(Role::Accent, " /").into(), slash, buffer);
        prompt.render(field, buffer);
        draw_line(&aside, rest, buffer);
    } else if let Some((role, notice)) = ui.notice.as_ref().or(failure.as_ref()) {
        draw_line(&theme.span(*role, format!(" {}", text::escape(notice))).into(), area, buffer);
    } else {
        let right = hints(&global, usize::MAX, theme);
        let room = usize::from(area.width).saturating_sub(right.width());
        draw_split(&hints(&local, room, theme), &right, area, buffer);
    }
}

/// As many hints as fit in `room`. Neighbours with the same word share it.
fn hints(bindings: &[&Binding], room: usize, theme: &Theme) -> Line<'static> {
    let mut line = Line::default();
    for group in
        bindings.chunk_by(|a, b| a.hint == b.hint).filter(|group| !group[0].hint.is_empty())
    {
        let keys: Vec<_> = group.iter().map(|binding| binding.keys[0]).collect();
        let hint = [
            theme.span(Role::Accent, format!(" {}", keys.join(" "))),
            theme.span(Role::Dim, format!(" {} ", group[0].hint)),
        ];
        if line.width() + hint[0].width() + hint[1].width() > room {
            break;
        }
        line.extend(hint);
    }
    line
}
