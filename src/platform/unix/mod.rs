//! Linux, macOS and their kin.

pub(super) mod files;
pub(super) mod process;
pub(crate) mod relay;
pub(crate) mod shell;
pub(super) mod signals;
pub(crate) mod terminal;
