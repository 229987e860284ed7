//! Sharing a large screen between a form and the session, whose timers run on meanwhile.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

/// The least in which both are of use, side by side and one above the other.
const WIDE: u16 = 180;
const TALL: u16 = 36;
const WIDEST_FORM: u16 = 110;
const LOWEST_SESSION: u16 = 12;

/// The form's column and the session's, if there is room.
pub(super) fn beside_session(area: Rect) -> Option<[Rect; 2]> {
    let width = WIDEST_FORM.min(area.width / 2);
    (area.width >= WIDE).then(|| Layout::horizontal([Length(width), Fill(1)]).areas(area))
}

/// The rows of a form that would like `height` of them, and the session's, if there is room.
pub(super) fn above_session(area: Rect, height: u16) -> Option<[Rect; 2]> {
    let height = height.min(area.height.saturating_sub(LOWEST_SESSION));
    (area.height >= TALL).then(|| Layout::vertical([Length(height), Fill(1)]).areas(area))
}
