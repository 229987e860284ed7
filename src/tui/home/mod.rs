//! The home screen: open sessions, launches, live and saved recordings, and configured servers.
//!
//! `watcher.rs` scans the recordings on a thread of its own, with `analysis/inventory`.
//! `rows.rs` turns them and the servers into a list, and `screen.rs` shows that list and takes
//! the user's input.

mod connect_popup;
mod disk_usage;
mod rows;
mod screen;
mod watcher;

pub(crate) use screen::{HomeChoice, HomeScreen};
