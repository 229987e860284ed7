//! Helpers that the searches of prose, SQL and URLs share.

use std::ops::Range;

/// The range of the content of the quoted string that `line` starts with. The string
/// may be cut off.
pub(super) fn quoted_value(line: &str) -> Option<Range<usize>> {
    let escapes = line.len() - line.trim_start_matches('\\').len();
    let quote = line[escapes..]
        .chars()
        .next()
        .filter(|c| matches!(c, '"' | '\''))?;
    let start = escapes + 1;
    let mut slashes = 0;
    for (at, c) in line[start..].char_indices() {
        // Each level of quoting doubles the backslashes that the value itself has.
        if c == quote && slashes % (2 * escapes + 2) == escapes {
            return Some(start..start + at - escapes);
        } else if matches!(c, '\n' | '…') {
            return Some(start..start + at);
        }
        slashes = if c == '\\' { slashes + 1 } else { 0 };
    }
    Some(start..line.len())
}
