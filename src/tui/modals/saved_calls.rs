//! The list of saved calls.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::Widget as _;
use tui_textarea::TextArea;
use unicode_width::UnicodeWidthStr as _;

use super::setup::{PopupDefinition, PopupSetup, find_saved_calls};
use crate::client::Request;
use crate::config::{ConfigError, SavedCall, SavedCalls};
use crate::runner::controller::ClientCommand;
use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::component::{
    Component, Effect, HandleResult, Modal, ModalLayer, Surface, UserInput, handled, ignored,
};
use crate::tui::keys::{self, Action, ActionError, KeyContext, Motion, PopupKind};
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{
    clear, draw_footnote, draw_line, draw_panel, draw_remark, fit, scroll_to, text_field,
    type_in_line,
};
use serde_json::value::RawValue;

/// A name, with the call that is saved under it or the error in that call.
type NamedCall = (String, Result<SavedCall, ConfigError>);

pub(in crate::tui) const KIND: &PopupKind = &PopupKind {
    section: "call-picker",
    title: "Saved calls",
    needs_request: false,
};

pub(in crate::tui) const POPUP: PopupDefinition = PopupDefinition {
    kind: KIND,
    open: |setup| Ok(Box::new(SavedCallsPopup::new(setup)?)),
};

/// Lets the user filter the saved calls, and send or edit one.
struct SavedCallsPopup {
    calls: SavedCalls,
    filter: TextArea<'static>,
    /// A position among the calls that match the filter.
    selected: usize,
    /// The position of the first row in view.
    top: usize,
}

impl SavedCallsPopup {
    fn new(setup: &PopupSetup) -> Result<Self, ActionError> {
        let mut filter = text_field("");
        filter.set_placeholder_text("type to filter");
        Ok(Self {
            calls: find_saved_calls(setup.directory)?,
            filter,
            selected: 0,
            top: 0,
        })
    }

    fn matching(&self) -> Vec<&NamedCall> {
        let query = self.filter.lines().concat().to_lowercase();
        let matches = |(name, call): &&NamedCall| {
            let tool = call.as_ref().map_or("", |call| &call.tool);
            text::has_all_words(&format!("{name} {tool}").to_lowercase(), &query)
        };
        self.calls.entries.iter().filter(matches).collect()
    }

    fn selected_request(&self) -> Result<Request, ActionError> {
        let (_, call) = *self
            .matching()
            .get(self.selected)
            .ok_or("No call is selected")?;
        let call = call.as_ref().map_err(ToString::to_string)?;
        let arguments: &RawValue = serde_json::from_str(call.arguments.view().text())
            .map_err(|error| error.to_string())?;
        Request::tool(&call.tool, arguments).map_err(|error| error.to_string())
    }

    fn move_selection(&mut self, motion: Motion) {
        self.selected = motion.apply(self.selected, self.matching().len().saturating_sub(1), 1);
    }

    /// The selected call's arguments or error, or else why no call is selected.
    fn remark(&self) -> (StyleRole, String) {
        match self.matching().get(self.selected) {
            Some((_, Ok(call))) => (StyleRole::Dim, call.arguments.view().compact()),
            Some((_, Err(error))) => (StyleRole::Error, error.to_string()),
            None if self.calls.entries.is_empty() => {
                let key = keys::key_for(Action::Popup(super::save_call::KIND));
                (
                    StyleRole::Text,
                    format!("None yet. Select a call on the timeline; {key} saves it."),
                )
            }
            None => (StyleRole::Dim, "No match.".to_owned()),
        }
    }

    fn draw_list(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let theme = surface.theme;
        self.top = scroll_to(
            self.top,
            self.selected,
            self.matching().len(),
            area.height.into(),
        );
        let calls = self.matching();
        surface.click_areas.add_rows(area, self.top, calls.len());
        let widest_name = calls
            .iter()
            .map(|(name, _)| text::escape(name).width())
            .max()
            .unwrap_or(0);
        let name_width = widest_name.min(usize::from(area.width) / 2);
        for ((position, (name, call)), row) in
            calls.iter().enumerate().skip(self.top).zip(area.rows())
        {
            let is_selected = position == self.selected;
            if is_selected {
                buffer.set_style(row, theme[StyleRole::Selection]);
            }
            let line = Line::from(vec![
                theme.span(StyleRole::Accent, if is_selected { "▶ " } else { "  " }),
                theme.span(
                    StyleRole::Strong,
                    fit(&text::escape(name), name_width) + "  ",
                ),
                match call {
                    Ok(call) => theme.span(StyleRole::Text, text::escape(&call.tool)),
                    Err(_) => theme.span(StyleRole::Error, "✗ has a mistake"),
                },
            ]);
            draw_line(&line, row, buffer);
        }
    }
}

impl Component<Surface<'_>> for SavedCallsPopup {
    fn key_contexts(&self) -> Vec<KeyContext> {
        vec![KeyContext::InPopup(KIND)]
    }

    fn handle(&mut self, input: &UserInput, _: &Surface) -> HandleResult {
        let close = Effect::Close(ModalLayer::Popup);
        match input {
            UserInput::Action(Action::Confirm)
            | UserInput::DoubleClick(ClickTarget::List(Some(_))) => {
                return handled([
                    Effect::Send(ClientCommand::Send(self.selected_request()?)),
                    close,
                ]);
            }
            UserInput::Action(Action::Edit) => {
                return handled([Effect::EditRequest(self.selected_request()?, None), close]);
            }
            UserInput::Action(Action::Back) => return handled([close]),
            UserInput::Action(Action::Move(motion)) | UserInput::Wheel(_, motion) => {
                self.move_selection(*motion)
            }
            UserInput::Action(_) => return ignored(),
            UserInput::Key(key) => {
                type_in_line(&mut self.filter, *key);
                self.selected = 0;
            }
            UserInput::Paste(pasted) => {
                self.filter.insert_str(text::escape(pasted.trim()));
                self.selected = 0;
            }
            UserInput::Click(ClickTarget::List(Some(row))) => self.move_selection(Motion::To(*row)),
            UserInput::Click(_) | UserInput::DoubleClick(_) => {}
        }
        handled([])
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let theme = surface.theme;
        let rows = self.calls.entries.len().clamp(2, 30) as u16;
        let area = area.centered(Max(110), Max(rows + 7));
        clear(area, buffer, theme);
        let title = theme.span(StyleRole::Strong, "Saved calls").into();
        let inner = draw_panel(title, StyleRole::Focus, area, buffer, theme);
        let place = self.calls.place().to_string();
        let place = text::clip_name(&place, inner.width.saturating_sub(4).into());
        draw_footnote(&place, area, buffer, theme);
        let [filter, list, _, remark] =
            Layout::vertical([Length(1), Fill(1), Length(1), Length(3)]).areas(inner);
        self.filter.set_placeholder_style(theme[StyleRole::Dim]);
        self.filter.render(filter, buffer);
        self.draw_list(list, buffer, surface);
        let (role, words) = self.remark();
        draw_remark(role, &text::shorten(&words, 400), remark, buffer, theme);
    }
}

impl Modal for SavedCallsPopup {}
