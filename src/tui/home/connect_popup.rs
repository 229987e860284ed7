//! The popup in which the user types the command or the URL of a server.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Layout, Rect};
use tui_textarea::TextArea;

use crate::text;
use crate::tui::component::UserInput;
use crate::tui::theme::{StyleRole, Theme};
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

    pub(super) fn text(&self) -> String {
        self.field.lines().concat().trim().to_owned()
    }

    /// Takes a key or a paste.
    pub(super) fn edit(&mut self, input: &UserInput) {
        match input {
            UserInput::Key(key) => _ = type_in_line(&mut self.field, *key),
            UserInput::Paste(pasted) => {
                // A long command is often copied with a backslash at the end of each line.
                let lines = pasted.trim().split(['\r', '\n']);
                let lines: Vec<_> = lines.map(|line| line.trim_end_matches(" \\")).collect();
                self.field.insert_str(text::escape(&lines.join(" ")));
            }
            _ => return,
        }
        self.error = None;
    }

    pub(super) fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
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
