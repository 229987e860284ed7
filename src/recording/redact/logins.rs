//! Finding passwords in URLs when the passwords are not percent-encoded. Such a password can look
//! like a path, and only the scheme and the port show the difference.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::text;

/// A scheme, and then a user or a host with its colon.
static START: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?-u)([A-Za-z][\w+]*)://[\w.%+~-]*:"));
/// What cannot belong to the login any more: the end of the URL, a parameter, or the next URL.
static END: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"[\s"'”]|[?;&][A-Za-z_]+=|://"#));
/// A port, or a placeholder for one.
static PORT: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?i-u)^(?:[0-9]+\b|port\b|[$%<{])"));
/// The URLs of these schemes have no `@` in their paths, so the last `@` ends the password.
const DATABASES: &[&str] = &[
    "amqp",
    "clickhouse",
    "mariadb",
    "mongodb",
    "mssql",
    "mysql",
    "postgres",
    "redis",
];

/// The ranges of the passwords in the URLs of `text`.
pub(super) fn passwords(text: &str) -> Vec<Range<usize>> {
    if !text.contains('@') {
        return Vec::new();
    }
    let password = |found: regex::Captures| {
        let start = found.get_match().end();
        let end = END
            .find_at(text, start)
            .map_or(text.len(), |end| end.start());
        let rest = &text[start..end];
        let first = rest.find('@')?;
        let length = if DATABASES.iter().any(|scheme| found[1].starts_with(scheme)) {
            let end = rest[first..]
                .find([',', ';', '|'])
                .map_or(rest.len(), |end| first + end);
            rest[..end].rfind('@')?
        } else if PORT.is_match(rest) || rest.starts_with(['/', '\\']) {
            return None;
        } else {
            first
        };
        let is_path = PORT.is_match(rest) && rest[..length].ends_with('/');
        if is_path {
            None
        } else {
            Some(start..start + length)
        }
    };
    START.captures_iter(text).filter_map(password).collect()
}
