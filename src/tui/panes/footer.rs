//! The bottom line: the keys in force, a prompt, or a notice.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::Widget;
use tui_textarea::TextArea;

use crate::text;
use crate::tui::app::{Scene, Ui};
use crate::tui::keys::{self, Binding, Context};
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{draw_line, draw_split};

pub(in crate::tui) fn draw(ui: &Ui, area: Rect, buffer: &mut Buffer, scene: &Scene) {
    let failure =
        scene.failure.map(|failure| (Role::Error, format!("The timeline stops here: {failure}")));
    if let (None, Some((role, notice))) = (&ui.prompt, ui.notice.as_ref().or(failure.as_ref())) {
        return draw_line(
            &scene.theme.span(*role, format!(" {}", text::escape(notice))).into(),
            area,
            buffer,
        );
    }
    let mut contexts = ui.contexts();
    contexts.retain(|context| !context.is_of_a_field());
    contexts.retain(|context| *context != Context::Playback || ui.is_replaying());
    draw_keys(
        &contexts,
        ui.prompt.as_ref(),
        ui.timeline.query_problem(),
        area,
        buffer,
        scene.theme,
    );
}

/// The keys of these contexts, beside what is being typed and any problem with it.
pub(in crate::tui) fn draw_keys(
    contexts: &[Context],
    prompt: Option<&TextArea>,
    problem: Option<&str>,
    area: Rect,
    buffer: &mut Buffer,
    theme: &Theme,
) {
    let (global, local): (Vec<_>, Vec<_>) =
        keys::active(contexts).partition(|binding| binding.context == Context::Everywhere);
    let Some(prompt) = prompt else {
        let right = hints(&global, usize::MAX, theme);
        let room = usize::from(area.width).saturating_sub(right.width());
        return draw_split(&hints(&local, room, theme), &right, area, buffer);
    };
    let aside = match problem {
        Some(problem) => theme.span(Role::Warning, format!("{problem} ")).into(),
        None => hints(&local, usize::MAX, theme),
    };
    let aside_width = u16::try_from(aside.width()).unwrap_or(u16::MAX).min(area.width / 3 * 2);
    let [slash, field, rest] =
        Layout::horizontal([Length(2), Fill(1), Length(aside_width)]).areas(area);
    draw_line(&theme.span(Role::Accent, " /").into(), slash, buffer);
    prompt.render(field, buffer);
    draw_line(&aside, rest, buffer);
}

/// As many hints as fit in `room`. Neighbours with the same word share it.
fn hints(bindings: &[&Binding], room: usize, theme: &Theme) -> Line<'static> {
    let mut line = Line::default();
    let bindings: Vec<_> = bindings.iter().filter(|binding| !binding.keys.is_empty()).collect();
    for group in
        bindings.chunk_by(|a, b| a.hint == b.hint).filter(|group| !group[0].hint.is_empty())
    {
        let keys: Vec<_> = group.iter().map(|binding| binding.keys[0]).collect();
        let hint = [
            theme.span(Role::Accent, format!(" {}", theme.keys(&keys))),
            theme.span(Role::Dim, format!(" {} ", group[0].hint)),
        ];
        if line.width() + hint[0].width() + hint[1].width() > room {
            break;
        }
        line.extend(hint);
    }
    line
}
