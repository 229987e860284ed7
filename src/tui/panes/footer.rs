//! The bottom line: the active keys, a prompt, or a notice.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::Widget;
use tiny_sort::stable::sort_by_key;
use tui_textarea::TextArea;

use crate::text;
use crate::tui::click_areas::{ClickAreas, ClickTarget};
use crate::tui::component::Surface;
use crate::tui::keys::{self, Action, Binding, KeyContext};
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::{self, draw_line};

/// On a narrower screen `ctrl-s` is written `^s`, so that a form's keys all fit.
const WIDE: u16 = 100;

/// Empties the last line of the screen, and returns its area.
pub(in crate::tui) fn clear(buffer: &mut Buffer, surface: &Surface) -> Rect {
    let [_, area] = Layout::vertical([Fill(1), Length(1)]).areas(buffer.area);
    widgets::clear(area, buffer, surface.theme);
    surface.click_areas.remove(area);
    area
}

/// Draws a notice in place of the keys.
pub(in crate::tui) fn draw_notice(
    role: StyleRole,
    notice: &str,
    buffer: &mut Buffer,
    surface: &Surface,
) {
    let area = clear(buffer, surface);
    let notice = surface
        .theme
        .span(role, format!(" {}", text::escape(notice)));
    draw_line(&notice.into(), area, buffer);
}

/// Draws the keys of these contexts.
pub(in crate::tui) fn draw_keys(
    contexts: &[KeyContext],
    area: Rect,
    buffer: &mut Buffer,
    surface: &Surface,
) {
    let Surface { theme, click_areas } = *surface;
    // The palette has two keys. A screen shows `:`, and a modal shows the key that also works while
    // the user types.
    let hidden = if contexts.contains(&KeyContext::Everywhere) {
        KeyContext::Always
    } else {
        KeyContext::NotTyping
    };
    let mut bindings: Vec<_> = keys::active(contexts)
        .filter(|binding| binding.context != hidden)
        .collect();
    sort_by_key(&mut bindings, |binding| {
        (binding.context != KeyContext::NotTyping, is_minor(binding))
    });
    let (global, local): (Vec<_>, Vec<_>) = bindings
        .into_iter()
        .partition(|binding| binding.context.is_global());
    let ctrl = ctrl_prefix(buffer);
    let global = KeyHints::new(&global, usize::MAX, ctrl, theme);
    let [left, right] = Layout::horizontal([Fill(1), Length(global.width())]).areas(area);
    KeyHints::new(&local, left.width.into(), ctrl, theme).draw(left, buffer, click_areas);
    global.draw(right, buffer, click_areas);
}

/// Draws the field in which a filter is typed. Beside the field are its keys, or else `error`.
pub(in crate::tui) fn draw_prompt(
    prompt: &TextArea,
    error: Option<&str>,
    area: Rect,
    buffer: &mut Buffer,
    surface: &Surface,
) {
    let Surface { theme, click_areas } = *surface;
    let bindings: Vec<_> = keys::active(&[KeyContext::Prompt]).collect();
    let hints = match error {
        Some(error) => KeyHints {
            line: theme.span(StyleRole::Warning, format!("{error} ")).into(),
            actions: Vec::new(),
        },
        None => KeyHints::new(&bindings, usize::MAX, ctrl_prefix(buffer), theme),
    };
    let hints_width = hints.width().min(area.width / 3 * 2);
    let [slash, field, right] =
        Layout::horizontal([Length(2), Fill(1), Length(hints_width)]).areas(area);
    draw_line(&theme.span(StyleRole::Accent, " /").into(), slash, buffer);
    prompt.render(field, buffer);
    hints.draw(right, buffer, click_areas);
}

/// How `ctrl-` is written on a screen of this size.
fn ctrl_prefix(buffer: &Buffer) -> &'static str {
    if buffer.area.width < WIDE {
        "^"
    } else {
        "ctrl-"
    }
}

/// Whether a binding is among the first to be left out when the footer is too narrow.
fn is_minor(binding: &Binding) -> bool {
    matches!(
        (binding.context, binding.action),
        (_, Action::Popup(_)) | (KeyContext::Reading, Action::FindNext)
    )
}

/// A line of keys, each followed by a word for its action.
#[derive(Default)]
struct KeyHints {
    line: Line<'static>,
    /// What a click on each span of the line does.
    actions: Vec<Action>,
}

impl KeyHints {
    /// As many hints as fit in `width`. Neighbours that have the same word share it.
    fn new(bindings: &[&Binding], width: usize, ctrl: &str, theme: &Theme) -> Self {
        let mut hints = Self::default();
        let bindings: Vec<_> = bindings
            .iter()
            .filter(|binding| !binding.keys.is_empty())
            .collect();
        for group in bindings.chunk_by(|first, second| first.hint == second.hint) {
            if group[0].hint.is_empty() {
                continue;
            }
            let mut hint = Line::default();
            for binding in group {
                let key = theme.keys(&binding.keys[..1]).replace("ctrl-", ctrl);
                hint.push_span(theme.span(StyleRole::Accent, format!(" {key}")));
            }
            hint.push_span(theme.span(StyleRole::Dim, format!(" {} ", group[0].hint)));
            if hints.line.width() + hint.width() > width {
                break;
            }
            hints.line.extend(hint);
            hints
                .actions
                .extend(group.iter().map(|binding| binding.action));
            hints.actions.push(group[0].action);
        }
        hints
    }

    fn width(&self) -> u16 {
        u16::try_from(self.line.width()).unwrap_or(u16::MAX)
    }

    fn draw(&self, area: Rect, buffer: &mut Buffer, click_areas: &ClickAreas) {
        draw_line(&self.line, area, buffer);
        for (index, action) in self.actions.iter().enumerate() {
            click_areas.add_span(&self.line, index, area, ClickTarget::Key(*action));
        }
    }
}
