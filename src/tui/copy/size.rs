//! How much text a terminal's clipboard takes.

use crate::text;
use crate::tui::keys::ActionError;

/// Some terminals stop reading an OSC 52 sequence at 100 kB, which holds this many bytes as base64.
pub(super) const SAFE_SIZE: usize = 74_000;
/// tmux stops reading at 1 MB, which holds this many bytes as base64.
const MAX_SIZE: usize = 750_000;

/// Fails if a text of `size` bytes is too large to copy.
pub(super) fn check_size(size: usize) -> Result<(), ActionError> {
    if size <= MAX_SIZE {
        return Ok(());
    }
    Err(format!(
        "Not copied: {} is too large for a terminal's clipboard; save it instead",
        text::size(size as u64)
    ))
}
