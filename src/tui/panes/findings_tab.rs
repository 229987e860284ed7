//! The Findings tab as a component. `findings.rs` draws it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::findings::FindingsPane;
use super::tab::{TabFocus, TabPane};
use crate::tui::click_areas::ClickTarget;
use crate::tui::component::{Component, Effect, HandleResult, UserInput, handled};
use crate::tui::keys::{Action, KeyContext, Motion};
use crate::tui::pager::Pager;
use crate::tui::scene::Scene;

/// The Findings tab. Beside its list of findings it has three texts, which take the focus in turn.
#[derive(Default)]
pub(in crate::tui) struct FindingsTab {
    pub(in crate::tui) pane: FindingsPane,
    focus: TabFocus,
}

impl Component<Scene<'_>> for FindingsTab {
    fn key_contexts(&self) -> Vec<KeyContext> {
        match self.focus {
            TabFocus::List => vec![KeyContext::Findings],
            TabFocus::Text => vec![KeyContext::Findings, KeyContext::Reading],
        }
    }

    fn handle(&mut self, input: &UserInput, scene: &Scene) -> HandleResult {
        match *input {
            UserInput::Action(Action::FocusNext) => {
                let is_on_text = self.pane.focus_next(self.focus.is_text(), scene);
                self.focus = if is_on_text {
                    TabFocus::Text
                } else {
                    TabFocus::List
                };
            }
            UserInput::DoubleClick(ClickTarget::List(Some(_))) => {
                return handled([Effect::Run(Action::ShowEvidence)]);
            }
            UserInput::Click(ClickTarget::Text(text))
            | UserInput::DoubleClick(ClickTarget::Text(text)) => {
                self.focus = TabFocus::Text;
                self.pane.focus_text(text);
            }
            // The wheel scrolls the text under the pointer, and the focus stays where it was.
            UserInput::Wheel(Some(ClickTarget::Text(text)), motion) => {
                let focused = self.pane.focused_text();
                self.pane.focus_text(text);
                self.pane.pager().wheel(motion);
                self.pane.focus_text(focused);
            }
            _ => return self.navigate(input, scene),
        }
        handled([])
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene) {
        self.pane.draw(self.focus.is_text(), area, buffer, scene);
    }

    fn focused_pager(&mut self) -> Option<&mut Pager> {
        self.focus.pager(self.pane.pager())
    }
}

impl TabPane for FindingsTab {
    fn focus(&mut self) -> &mut TabFocus {
        &mut self.focus
    }

    fn pager(&mut self) -> &mut Pager {
        self.pane.pager()
    }

    fn move_in_list(&mut self, motion: Motion, scene: &Scene) {
        self.pane.move_selection(motion, scene);
    }

    fn work(&mut self, scene: &Scene) -> bool {
        self.pane.work(scene)
    }
}
