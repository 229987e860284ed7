//! How a popup is opened, and what the popup gets to know when it opens.

use std::path::Path;

use crate::client::Request;
use crate::config::SavedCalls;
use crate::runner::controller::BurstOptions;
use crate::tui::component::Modal;
use crate::tui::keys::{ActionError, PopupKind};

/// A popup that a key opens.
pub(in crate::tui) struct PopupDefinition {
    pub(in crate::tui) kind: &'static PopupKind,
    pub(in crate::tui) open: fn(&PopupSetup) -> Result<Box<dyn Modal>, ActionError>,
}

/// What a popup may need to know when it opens.
pub(in crate::tui) struct PopupSetup<'a> {
    /// The request in the editor, or the one that is selected on the timeline.
    pub(in crate::tui) request: Option<Request>,
    /// The working directory, where the search for saved calls starts.
    pub(in crate::tui) directory: Option<&'a Path>,
    pub(in crate::tui) last_burst: BurstOptions,
}

impl PopupSetup<'_> {
    pub(super) fn request(&self) -> Result<&Request, ActionError> {
        Ok(self.request.as_ref().ok_or("Select a request first")?)
    }
}

pub(super) fn find_saved_calls(directory: Option<&Path>) -> Result<SavedCalls, ActionError> {
    let directory = directory.ok_or("The working directory no longer exists")?;
    SavedCalls::find(directory).map_err(|error| error.to_string())
}
