//! How every pane shows what a call is blocked on.

use std::time::Duration;

use crate::analysis::model::{BlockedKind, BlockedOn, CallId, SessionView};
use crate::tui::pager::document::StyledText;
use crate::tui::theme::StyleRole;

/// A call counts as working for this long after a progress notification.
const RECENT_PROGRESS: Duration = Duration::from_secs(5);

/// The cause that the details of a call explain. A server that sleeps between two progress
/// notifications is not stuck, so a cause such as `idle` is left out then.
pub(super) fn to_explain(call: CallId, view: &SessionView) -> Option<BlockedOn> {
    let cause = view.blocked_on(call)?;
    let is_working = view.last_progress(call).is_some_and(|event| {
        let reported = view.session().event(event).time();
        view.status(call).end.saturating_sub(reported) < RECENT_PROGRESS
    });
    if is_working && !is_specific(&cause) {
        return None;
    }
    Some(cause)
}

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
