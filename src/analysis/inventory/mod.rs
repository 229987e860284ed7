//! What a directory of recordings holds: its sessions and launches, each with a short status.
//!
//! The home screen and `mcptick ls` both list a [`Scan`], which a [`RecordingScanner`] makes.

mod groups;
mod launches;
mod newest;
mod scanner;
mod status;

pub(crate) use groups::RecordingGroup;
pub(crate) use launches::LaunchEntry;
pub(crate) use newest::newest_first;
pub(crate) use scanner::{RecordingEntry, RecordingScanner, Scan};
pub(crate) use status::StatusKind;
