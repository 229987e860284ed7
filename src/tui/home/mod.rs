//! The home screen: open sessions, launches, live and saved recordings, and configured servers.
//!
//! `watcher.rs` scans the recordings on a thread of its own, with `analysis/inventory`.
//! `list.rs` puts them and the servers in a list, `rows.rs` has the texts of each row, and
//! `screen.rs` shows the list and takes the user's input.

mod connect_popup;
mod disk_usage;
mod list;
mod rows;
mod screen;
mod watcher;

pub(crate) use screen::{HomeChoice, HomeScreen};
