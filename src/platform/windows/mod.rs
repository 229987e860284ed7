//! Windows. The comments here say only where it differs from Unix.

pub(crate) mod background;
pub(crate) mod dump_signal;
pub(super) mod files;
pub(super) mod foreground;
pub(crate) mod local_socket;
pub(super) mod process;
pub(super) mod proxied;
pub(crate) mod relay;
pub(crate) mod shell;
pub(super) mod signals;
pub(crate) mod terminal;
