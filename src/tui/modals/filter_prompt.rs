//! The line in which a filter or a search is typed.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use tui_textarea::TextArea;

use crate::tui::component::{
    Component, Effect, HandleResult, Modal, ModalLayer, Surface, UserInput, clean_paste, handled,
    ignored,
};
use crate::tui::keys::{Action, KeyContext};
use crate::tui::panes::footer;
use crate::tui::widgets::{text_field, type_in_line};

/// Takes the place of the footer, and applies the query after every key.
pub(in crate::tui) struct FilterPrompt {
    input: TextArea<'static>,
    /// Why the query is not a valid filter.
    pub(in crate::tui) error: Option<String>,
}

impl FilterPrompt {
    pub(in crate::tui) fn new(query: &str) -> Self {
        Self {
            input: text_field(query),
            error: None,
        }
    }
}

impl Component<Surface<'_>> for FilterPrompt {
    fn key_contexts(&self) -> Vec<KeyContext> {
        vec![KeyContext::Prompt]
    }

    fn handle(&mut self, input: &UserInput, _: &Surface) -> HandleResult {
        let close = Effect::Close(ModalLayer::Prompt);
        match input {
            UserInput::Action(Action::Open) => return handled([close]),
            UserInput::Action(Action::Back) => {
                return handled([close, Effect::SetQuery(String::new())]);
            }
            UserInput::Key(key) if key.code == KeyCode::Tab => return handled([]),
            UserInput::Key(key) => _ = type_in_line(&mut self.input, *key),
            UserInput::Paste(pasted) => {
                _ = self
                    .input
                    .insert_str(clean_paste(pasted).replace('\n', " "))
            }
            _ => return ignored(),
        }
        handled([Effect::SetQuery(self.input.lines().concat())])
    }

    fn draw(&mut self, _: Rect, buffer: &mut Buffer, surface: &Surface) {
        let line = footer::clear(buffer, surface);
        footer::draw_prompt(&self.input, self.error.as_deref(), line, buffer, surface);
    }
}

impl Modal for FilterPrompt {
    fn layer(&self) -> ModalLayer {
        ModalLayer::Prompt
    }
}
