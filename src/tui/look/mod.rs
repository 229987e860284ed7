//! Colours and characters: the themes, and what the terminal can show of them.

pub(super) mod downgrade;
pub(super) mod preferences;
pub(super) mod theme;
pub(super) mod theme_file;
