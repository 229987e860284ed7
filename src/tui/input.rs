//! What reaches the event loop, and why a screen ends.

use std::path::PathBuf;

use crate::runner::controller::ClientEvent;

/// An item in the event loop's queue.
pub(super) enum LoopInput {
    Terminal(crossterm::event::Event),
    /// Ends the screen that is shown.
    Leave(Navigation),
    /// An update for one of the open sessions, which need not be on the screen.
    Session(SessionId, SessionUpdate),
}

/// An update from the background work of one session.
pub(super) enum SessionUpdate {
    /// More of the recording has been indexed.
    RecordingGrew,
    Client(ClientEvent),
    /// The session continues in this other recording.
    ContinuedIn(PathBuf),
    /// This recording has become a part of the launch.
    ServerJoined(PathBuf),
}

/// Why the user left a screen, and so where to go next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Navigation {
    Quit,
    /// A signal came, or the terminal is gone.
    Interrupted,
    /// Close this session, and go to the launch or the home screen in which it was picked.
    Back,
    /// Go to the home screen, and leave this session open.
    Home,
    NextSession,
    PreviousSession,
    SwitchTo(SessionId),
    /// Close this session, and go to another one or else to the home screen.
    Close,
    /// The server's process could not be started.
    SpawnFailed,
    /// Close this session, and open the recording in which the session continues, or the launch of
    /// that recording.
    ContinuedIn(PathBuf),
    /// Leave this launch open, and show the server that has this recording.
    IntoServer(PathBuf),
}

/// Identifies an open session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SessionId(pub(super) usize);
