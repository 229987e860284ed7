//! How every pane shows what a call is blocked on.

use crate::analysis::model::{BlockedKind, BlockedOn};
use crate::tui::pager::document::StyledText;
use crate::tui::theme::StyleRole;

/// Whether the sample shows something that the server waits for or works on.
pub(super) fn is_specific(cause: &BlockedOn) -> bool {
    !matches!(cause.kind, BlockedKind::Idle | BlockedKind::Unknown)
}

pub(in crate::tui) fn role(cause: &BlockedOn) -> StyleRole {
    if is_specific(cause) {
        StyleRole::Warning
    } else {
        StyleRole::Text
    }
}

/// Adds the cause in full sentences, and what to try.
pub(super) fn add_explanation(cause: &BlockedOn, document: &mut StyledText) {
    document.line(role(cause), &cause.sentence);
    if let Some(advice) = &cause.advice {
        document.line(StyleRole::Dim, advice);
    }
}
