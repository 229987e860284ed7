//! Colours and characters: the themes, the user's display settings, and what the terminal can show.

pub(super) mod capabilities;
pub(super) mod display_settings;
mod styles;
pub(super) mod theme_file;

pub(super) use styles::{StyleRole, Theme};
