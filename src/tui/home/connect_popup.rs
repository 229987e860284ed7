//! The popup in which the user types the command or the URL of a server.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Layout, Rect};
use tui_textarea::TextArea;

use crate::text;
use crate::tui::component::{
    Component, Effect, HandleResult, Modal, ModalLayer, Surface, UserInput, handled, ignored,
};
use crate::tui::keys::{Action, KeyContext};
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{clear, draw_field, draw_panel, draw_remark, text_field, type_in_line};

const MAX_WIDTH: u16 = 100;
const HINT: &str = "Type a command, as in node server.js, or a URL, or a configured name. \
                    Flags of mcptick connect go first, as in --env KEY=1 -- node server.js.";

/// A line to type in, with a hint or an error below it.
pub(super) struct ConnectPopup {
    field: TextArea<'static>,
    error: Option<String>,
}

impl ConnectPopup {
    /// `error` says why mcptick could not connect to `typed`.
    pub(super) fn new(typed: &str, error: Option<String>) -> Self {
        Self {
            field: text_field(typed),
            error,
        }
    }

    fn paste(&mut self, pasted: &str) {
        // A long command is often copied with a backslash at the end of each line.
        let lines = pasted.trim().split(['\r', '\n']);
        let lines: Vec<_> = lines.map(|line| line.trim_end_matches(" \\")).collect();
        self.field.insert_str(text::escape(&lines.join(" ")));
    }
}

impl Component<Surface<'_>> for ConnectPopup {
    fn key_contexts(&self) -> Vec<KeyContext> {
        vec![KeyContext::TypingServer]
    }

    fn handle(&mut self, input: &UserInput, _: &Surface) -> HandleResult {
        let close = Effect::Close(ModalLayer::Popup);
        match input {
            UserInput::Action(Action::Confirm) => {
                let typed = self.field.lines().concat().trim().to_owned();
                if !typed.is_empty() {
                    return handled([close, Effect::Connect(typed)]);
                }
            }
            UserInput::Action(Action::Back) => return handled([close]),
            UserInput::Action(_) => return ignored(),
            UserInput::Key(key) => {
                type_in_line(&mut self.field, *key);
                self.error = None;
            }
            UserInput::Paste(pasted) => {
                self.paste(pasted);
                self.error = None;
            }
            UserInput::Click(_) | UserInput::DoubleClick(_) | UserInput::Wheel(..) => {}
        }
        handled([])
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let theme = surface.theme;
        let area = area.centered(Max(MAX_WIDTH), Max(9));
        clear(area, buffer, theme);
        let title = theme.span(StyleRole::Strong, "Connect").into();
        let inner = draw_panel(title, StyleRole::Border, area, buffer, theme);
        let [field, remark] = Layout::vertical([Length(3), Fill(1)]).areas(inner);
        let label = theme.span(StyleRole::Strong, "Command or URL").into();
        draw_field(&mut self.field, label, true, field, buffer, theme);
        match &self.error {
            Some(error) => {
                let error = error.replace('\n', " ");
                draw_remark(StyleRole::Error, &error, remark, buffer, theme);
            }
            None => draw_remark(StyleRole::Dim, HINT, remark, buffer, theme),
        }
    }
}

impl Modal for ConnectPopup {}
