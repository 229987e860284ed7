//! The terminal interface. It draws a session from its recording, whoever is writing that.
//!
//! Read `component.rs` and `ui.rs` first. `sessions.rs` has the event loop. The TUI sends nothing
//! to a server itself: it gives commands to a `runner::controller`.

mod app;
mod click_areas;
mod client_state;
mod clients;
mod component;
mod copy;
mod diff;
mod exporter;
mod feed;
mod form;
mod home;
mod input;
mod key_table;
mod keys;
mod launch;
mod launch_feed;
mod modal_stack;
mod modals;
mod navigation;
mod pager;
mod panes;
mod playback;
pub(crate) mod rerun;
mod result;
mod scene;
mod screen_app;
mod screen_base;
mod sessions;
mod signals;
mod stack_taker;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod ui;
mod widgets;

pub(crate) use diff::show_comparison;
pub(crate) use home::{HomeChoice, HomeScreen};
pub(crate) use input::{Navigation, SessionId};
pub(crate) use sessions::{LaunchSetup, OpenSessions, SessionSetup, run, run_launch};
pub(crate) use terminal::{is_available, is_on_screen};
pub(crate) use theme::display_settings::{DisplaySettingsError, keys_as_toml};

/// Reads the user's keys, themes and display settings. Call this before any screen is shown.
pub(crate) fn configure(theme: Option<&str>, ascii: bool) -> Result<(), DisplaySettingsError> {
    theme::display_settings::configure(key_table::BINDINGS, theme, ascii)
}
