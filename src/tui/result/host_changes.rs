//! Says what a host changes in a tool or a result.

use crate::analysis::host_tools::{Change, Impact, ToolHandling};
use crate::tui::pager::document::StyledText;
use crate::tui::theme::StyleRole;

/// Adds the host with the source of its facts, and a line for each change.
pub(in crate::tui) fn describe_host_changes<'a>(
    handling: &ToolHandling,
    changes: impl IntoIterator<Item = &'a Change>,
    document: &mut StyledText,
) {
    document.line(StyleRole::Dim, &handling.title());
    let start = document.end();
    for change in changes {
        let (role, sign) = match change.impact {
            Impact::Lost => (StyleRole::Error, '✗'),
            Impact::Changed => (StyleRole::Warning, '~'),
            Impact::Routine => (StyleRole::Dim, '·'),
        };
        document.line(role, &format!("{sign} {change}"));
    }
    if document.end() == start {
        document.line(StyleRole::Dim, "· no known change to the content");
    }
    document.newline();
}
