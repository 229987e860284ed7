//! What the tabs of a session have in common: a list, a text beside it, and the focus on one of
//! them.

use crate::tui::click_areas::ClickTarget;
use crate::tui::component::{Component, HandleResult, UserInput, handled, ignored};
use crate::tui::keys::{Action, Motion};
use crate::tui::pager::Pager;
use crate::tui::scene::Scene;

/// The part of a tab that has the focus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::tui) enum TabFocus {
    #[default]
    List,
    Text,
}

impl TabFocus {
    /// The part of a tab that a click target belongs to.
    pub(super) fn of_target(target: ClickTarget) -> Option<Self> {
        match target {
            ClickTarget::List(_) | ClickTarget::InFlight(Some(_)) => Some(Self::List),
            ClickTarget::Details(_) | ClickTarget::Text(_) => Some(Self::Text),
            _ => None,
        }
    }

    /// The part that the wheel scrolls: the one under the pointer, or else the focused one.
    pub(super) fn for_wheel(self, target: Option<ClickTarget>) -> Self {
        target.and_then(Self::of_target).unwrap_or(self)
    }

    pub(super) fn is_text(self) -> bool {
        self == Self::Text
    }

    /// `pager` if the text has the focus.
    pub(super) fn pager(self, pager: &mut Pager) -> Option<&mut Pager> {
        if self.is_text() { Some(pager) } else { None }
    }
}

/// The component that fills one tab.
pub(in crate::tui) trait TabPane: for<'a> Component<Scene<'a>> {
    fn focus(&mut self) -> &mut TabFocus;

    /// The tab's text, whether or not it has the focus.
    fn pager(&mut self) -> &mut Pager;

    fn move_in_list(&mut self, motion: Motion, scene: &Scene);

    /// The filter of the tab's list.
    fn filter(&self) -> &str {
        ""
    }

    fn set_filter(&mut self, _query: &str) {}

    /// Takes one short step of background work. Returns false if there was nothing to do.
    fn work(&mut self, _scene: &Scene) -> bool {
        false
    }

    /// Handles the inputs that mean the same on every tab. A tab calls this for each input that the
    /// tab does not handle itself.
    fn navigate(&mut self, input: &UserInput, scene: &Scene) -> HandleResult {
        let focus = *self.focus();
        match *input {
            UserInput::Action(action) => match (action, focus) {
                (Action::Move(motion), TabFocus::List) => self.move_in_list(motion, scene),
                (Action::Move(motion), TabFocus::Text) => self.pager().scroll(motion),
                (Action::Open, _) | (Action::FocusNext, TabFocus::List) => {
                    *self.focus() = TabFocus::Text
                }
                (Action::FocusNext, TabFocus::Text) => *self.focus() = TabFocus::List,
                // Back undoes one thing at a time: a query, then maximising, then the focus.
                (Action::Back, TabFocus::List) if !self.filter().is_empty() => self.set_filter(""),
                (Action::Back, TabFocus::Text) if !self.pager().query().is_empty() => {
                    self.pager().search("")
                }
                (Action::Back, TabFocus::Text) if !scene.is_maximised => {
                    *self.focus() = TabFocus::List
                }
                _ => return ignored(),
            },
            UserInput::DoubleClick(ClickTarget::List(Some(_))) => *self.focus() = TabFocus::Text,
            UserInput::Click(target) | UserInput::DoubleClick(target) => {
                let Some(clicked) = TabFocus::of_target(target) else {
                    return ignored();
                };
                *self.focus() = clicked;
                if let ClickTarget::List(Some(row)) = target {
                    self.move_in_list(Motion::To(row), scene);
                }
            }
            UserInput::Wheel(Some(ClickTarget::Scrubber(_)), _) => return ignored(),
            UserInput::Wheel(target, motion) => match focus.for_wheel(target) {
                TabFocus::List => self.move_in_list(motion, scene),
                TabFocus::Text => self.pager().wheel(motion),
            },
            UserInput::Key(_) | UserInput::Paste(_) => return ignored(),
        }
        handled([])
    }
}
