//! Claude Desktop's errors about lines on a server's stdout. Its log has the error, but
//! not the line.
//!
//! The error is V8's if the line was not JSON, and a list of Zod's issues if it was JSON but no
//! JSON-RPC message. It is kept in a partial payload, under `rejected`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use tiny_sort::stable::sort_by_key;

use crate::recording::Payload;
use crate::recording::import::draft::payload;
use crate::text;

/// V8's errors for a text that is not JSON.
static SYNTAX_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"is not valid JSON|JSON at position \d|Unexpected end of JSON input")
});
/// V8 quotes a short line whole. It puts `...` beside the quotes where it has left something out.
static WHOLE_LINE: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#"^(?:Unexpected token '.', )?"(.*)" is not valid JSON$"#));
/// The start of a list of Zod's issues.
static ISSUES: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#"^(?:\w*Error: )?\[\s*(?:\{\s*(?:"|$)|$)"#));

/// Whether an error that starts with `logged` is about a line that the app could not read.
pub(super) fn is_rejection(logged: &str) -> bool {
    SYNTAX_ERROR.is_match(logged) || ISSUES.is_match(logged)
}

/// What is known of the rejected line. `logged` is the start of the error, and `whole` is the
/// error's whole record.
pub(super) fn line(logged: &str, whole: &str) -> Payload<'static> {
    if let Some(line) = WHOLE_LINE.captures(logged) {
        return payload(line[1].to_owned());
    }
    let error = if ISSUES.is_match(logged) {
        summarise_issues(whole)
    } else {
        logged.to_owned()
    };
    Payload {
        is_partial: true,
        ..payload(json!({ "rejected": error }).to_string())
    }
}

/// The list of Zod's issues in `record`, as one line.
fn summarise_issues(record: &str) -> String {
    let list = &record[record.find('[').unwrap_or_default()..];
    let issues = match serde_json::Deserializer::from_str(list).into_iter().next() {
        Some(Ok(list)) => describe(&list, ""),
        _ => Vec::new(),
    };
    if issues.is_empty() {
        // The list was cut.
        return list.split_whitespace().collect::<Vec<_>>().join(" ");
    }
    issues.join("; ")
}

/// A line for each issue. Zod lists issues for each kind of message; the kind with the
/// fewest is kept.
fn describe(issue: &Value, outer_path: &str) -> Vec<String> {
    if let Some(issues) = issue.as_array().or(issue["issues"].as_array()) {
        let mut issues: Vec<_> = issues.iter().collect();
        // The names of unknown keys say most about the line.
        sort_by_key(&mut issues, |issue| issue["code"] != "unrecognized_keys");
        return issues
            .into_iter()
            .flat_map(|issue| describe(issue, outer_path))
            .collect();
    }
    let keys = issue["path"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let own_path = keys.collect::<Vec<_>>().join(".");
    let path = if own_path.is_empty() {
        outer_path
    } else {
        &own_path
    };
    let branches = issue["unionErrors"]
        .as_array()
        .or(issue["errors"].as_array());
    let branches = branches
        .into_iter()
        .flatten()
        .map(|branch| describe(branch, path));
    match (branches.min_by_key(Vec::len), issue["message"].as_str()) {
        (Some(closest), _) => closest,
        (None, Some(message)) if path.is_empty() => vec![message.to_owned()],
        (None, Some(message)) => vec![format!("{path}: {message}")],
        (None, None) => Vec::new(),
    }
}
