//! The home screen: open sessions, launches, live and saved recordings, and configured servers.
//!
//! `scanner.rs` watches the recordings on a thread of its own, and `launches.rs` groups them.
//! `rows.rs` turns them and the servers into a list, and `screen.rs` shows that list and takes
//! the user's input.

mod disk_usage;
mod launches;
mod rows;
mod scanner;
mod screen;

pub(crate) use screen::{HomeChoice, HomeScreen};
