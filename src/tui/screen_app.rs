//! What the event loop needs of an open screen, which shows either a session or a launch.

use std::path::PathBuf;
use std::time::Duration;

use crossterm::event::Event;
use ratatui::Frame;

use super::feed::RecordingFeed;
use super::input::{Navigation, SessionId, SessionUpdate};
use super::keys::Tab;
use super::launch_feed::LaunchMembership;
use super::navigation::NavigationOptions;
use super::panes::session_bar::SessionLabel;
use super::terminal::external::{EditError, ExternalDraft};
use crate::analysis::model::Cursor;

/// The time between two frames during playback or another animation.
pub(super) const ANIMATION_INTERVAL: Duration = Duration::from_millis(40);

/// Something that only the event loop can do, because it owns the terminal and the other screens.
pub(super) enum LoopEffect {
    /// Puts a text on the terminal's clipboard.
    Copy(String),
    /// Opens a text in the user's own editor. The result goes to [`ScreenApp::on_external_edit`].
    EditExternally(ExternalDraft),
    Leave(Navigation),
}

/// The server of a launch that the user has asked to see.
pub(super) struct PickedServer {
    pub(super) membership: LaunchMembership,
    pub(super) path: PathBuf,
    pub(super) feed: RecordingFeed,
    pub(super) tab: Tab,
    /// Where the launch's playback is in the server's recording. `None` at the end.
    pub(super) position: Option<Cursor>,
}

/// A screen that stays open while others are shown.
pub(super) trait ScreenApp: Send {
    fn draw(&mut self, frame: &mut Frame);

    /// Handles a key, a paste or the mouse, and returns what is left for the event loop to do.
    fn on_terminal_event(&mut self, event: Event) -> Vec<LoopEffect>;

    /// Takes an update from background work. Returns where to go if the update ends the screen.
    fn on_update(&mut self, update: SessionUpdate) -> Option<Navigation>;

    /// Moves playback on by the real time that has passed.
    fn advance(&mut self, elapsed: Duration);

    /// How long the screen stays correct without any input. `None` means for ever.
    fn next_tick(&mut self) -> Option<Duration>;

    fn label(&mut self, id: SessionId, is_current: bool) -> SessionLabel;

    fn navigation(&mut self) -> &mut NavigationOptions;

    /// Takes one short step of background work. Returns false if there was nothing to do.
    fn work(&mut self) -> bool {
        false
    }

    /// Takes the result of a [`LoopEffect::EditExternally`].
    fn on_external_edit(&mut self, _edited: Result<ExternalDraft, EditError>) {}

    /// The numbers of the lines of its recording that could not be read.
    fn damaged_lines(&self) -> Vec<u32> {
        Vec::new()
    }

    /// The server that a [`Navigation::IntoServer`] from this screen leads to.
    fn take_picked_server(&mut self) -> Option<PickedServer> {
        None
    }
}
