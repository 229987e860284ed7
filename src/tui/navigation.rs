//! Decides which screen an input leads to, from an open session or launch.

use super::click_areas::ClickTarget;
use super::component::UserInput;
use super::input::Navigation;
use super::keys::{self, Action, ActionError};
use super::panes::session_bar::SessionLabel;
use super::rerun::RerunSender;

/// Where the user can go from a screen.
#[derive(Default)]
pub(super) struct NavigationOptions {
    /// False in a demo scenario, which has no home screen.
    pub(super) has_home: bool,
    /// Whether this screen was picked on the home screen or in a launch, so that going back leads
    /// there.
    pub(super) has_way_back: bool,
    /// All open sessions, this one included.
    pub(super) sessions: Vec<SessionLabel>,
    /// Takes the requests to rerun this recording. `None` if the recording cannot be rerun.
    pub(super) reruns: Option<RerunSender>,
}

impl NavigationOptions {
    /// Where an input leads, if it leaves the screen. If `can_go_back` is false, [`Action::Back`]
    /// does not leave the screen.
    pub(super) fn target_of(
        &self,
        input: &UserInput,
        can_go_back: bool,
    ) -> Result<Option<Navigation>, ActionError> {
        let action = match *input {
            UserInput::Click(ClickTarget::Session(id)) => {
                return Ok(Some(Navigation::SwitchTo(id)));
            }
            UserInput::Action(action) => action,
            _ => return Ok(None),
        };
        Ok(Some(match action {
            Action::Quit => Navigation::Quit,
            Action::GoHome | Action::CloseSession if !self.has_home => {
                return Err("A scenario has no home screen".to_owned());
            }
            Action::GoHome => Navigation::Home,
            Action::CloseSession => Navigation::Close,
            Action::NextSession | Action::PreviousSession if self.sessions.len() < 2 => {
                let key = keys::key_for(Action::GoHome);
                return Err(format!(
                    "No other session is open; {key} goes home to open one"
                ));
            }
            Action::NextSession => Navigation::NextSession,
            Action::PreviousSession => Navigation::PreviousSession,
            Action::Back if self.has_way_back && can_go_back => Navigation::Back,
            _ => return Ok(None),
        }))
    }
}
