//! The list of keys, as a page over a screen.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::tui::component::{
    Component, Effect, HandleResult, Modal, ModalLayer, Surface, UserInput, handled, ignored,
};
use crate::tui::keys::{Action, KeyContext};
use crate::tui::pager::Pager;
use crate::tui::panes::help;

/// Lists keys with their meanings.
pub(in crate::tui) struct HelpPage {
    /// The contexts of the tab or the screen beneath the help.
    contexts: Vec<KeyContext>,
    /// A session's help lists every key, and can be searched.
    is_of_session: bool,
    pager: Pager,
}

impl HelpPage {
    /// Lists every key, starting with the keys of the current tab.
    pub(in crate::tui) fn of_session(tab_contexts: Vec<KeyContext>) -> Self {
        Self {
            contexts: tab_contexts,
            is_of_session: true,
            pager: Pager::default(),
        }
    }

    /// Lists only the keys of `contexts`, for a screen that does not show a session.
    pub(in crate::tui) fn of_screen(contexts: &[KeyContext]) -> Self {
        Self {
            contexts: contexts.to_vec(),
            is_of_session: false,
            pager: Pager::default(),
        }
    }
}

impl Component<Surface<'_>> for HelpPage {
    fn key_contexts(&self) -> Vec<KeyContext> {
        use KeyContext::*;
        if self.is_of_session {
            vec![Reading, Moving, Session, Everywhere, NotTyping]
        } else {
            vec![Moving, Everywhere, NotTyping]
        }
    }

    fn handle(&mut self, input: &UserInput, _: &Surface) -> HandleResult {
        match input {
            UserInput::Action(Action::Back) if !self.pager.query().is_empty() => {
                self.pager.search("")
            }
            UserInput::Action(Action::Back | Action::Help) => {
                return handled([Effect::Close(ModalLayer::Page)]);
            }
            UserInput::Action(Action::Move(motion)) => self.pager.scroll(*motion),
            UserInput::Action(_) => return ignored(),
            UserInput::Wheel(_, motion) => self.pager.wheel(*motion),
            _ => {}
        }
        handled([])
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        surface.click_areas.remove(area);
        if self.is_of_session {
            help::draw(&self.contexts, &mut self.pager, area, buffer, surface.theme);
        } else {
            help::draw_only(&self.contexts, &mut self.pager, area, buffer, surface.theme);
        }
    }

    fn focused_pager(&mut self) -> Option<&mut Pager> {
        Some(&mut self.pager)
    }
}

impl Modal for HelpPage {
    fn layer(&self) -> ModalLayer {
        ModalLayer::Page
    }

    fn takes_text(&self) -> bool {
        false
    }
}
