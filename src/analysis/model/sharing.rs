//! The clients that share one HTTP recording.

use super::connection::ConnectionView;
use super::view::SessionView;
use crate::protocol::ListKind;
use crate::recording::{RecordingMode, TransportKind};

impl<'a> SessionView<'a> {
    /// The clients that the server has accepted, in the order in which they connected. `None`
    /// unless there are several.
    pub(crate) fn sharing_clients(&self) -> Option<Vec<ConnectionView<'a>>> {
        // These have one client, which gets a new connection with each restart.
        if self.transport() == TransportKind::Stdio
            || self.session().header().mode == RecordingMode::Client
        {
            return None;
        }
        let is_accepted = |connection: &ConnectionView| {
            connection.era().is_some() || !connection.listing(ListKind::Tools).is_empty()
        };
        let all: Vec<_> = self.connections().filter(is_accepted).collect();
        if all.len() < 2 {
            return None;
        }
        Some(all)
    }
}
