//! A server's lists, and a single tool, as text.

use unicode_width::UnicodeWidthStr as _;

use super::output;
use crate::client::{ListKind, Reply};
use crate::protocol::schema::member_signatures;
use crate::text;

/// In a list, a signature names no more arguments once it is this wide.
const MAX_SIGNATURE_WIDTH: usize = 160;
/// How many levels of objects a type spells out, in a list and for a single tool.
const LIST_DEPTH: usize = 0;
const TOOL_DEPTH: usize = 3;

/// One line for each item: how to refer to it, a tool's arguments, and the start of its description.
pub(super) fn table(items: &[Reply], kind: ListKind) -> String {
    let first_of = |item: &Reply, keys: &[&str]| {
        keys.iter()
            .find_map(|key| item.get_string(key))
            .unwrap_or_default()
    };
    let mut rows = Vec::new();
    let mut is_shortened = false;
    for item in items {
        let name = first_of(item, &["uri", "uriTemplate", "name"]);
        let mut about = first_of(item, &["description", "title"]);
        if kind == ListKind::Tools {
            let (signature, left_out) = short_signature(item);
            is_shortened |= left_out > 0;
            about = format!("{}  {}", text::escape(&signature), about.trim());
        }
        rows.push((name, about));
    }
    if is_shortened {
        output::note("some tools have more arguments than fit; --tool NAME prints one tool whole");
    }
    output::name_table(&rows)
}

/// Such as `(query: string, limit?: integer = 10)`, and how many arguments did not fit.
fn short_signature(tool: &Reply) -> (String, usize) {
    let members = member_signatures(tool.view(), "inputSchema", LIST_DEPTH);
    let mut parts = Vec::new();
    let mut width = 0;
    for member in &members {
        width += member.text.width() + ", ".len();
        if width > MAX_SIGNATURE_WIDTH {
            break;
        }
        parts.push(member.text.clone());
    }
    let left_out = members.len() - parts.len();
    if left_out > 0 {
        parts.push(format!("… {left_out} more"));
    }
    (format!("({})", parts.join(", ")), left_out)
}

/// A tool's whole description, and a line for each argument and each member of its result.
pub(super) fn tool(tool: &Reply) -> String {
    let name = tool.get_string("name").unwrap_or_default();
    let mut lines = vec![text::escape(&name).into_owned()];
    for key in ["title", "description"] {
        if let Some(about) = tool.get_string(key) {
            lines.extend(about.trim().lines().map(|line| format!("  {line}")));
        }
    }
    for (title, key) in [("Arguments", "inputSchema"), ("Result", "outputSchema")] {
        if tool.get(key).is_none() {
            continue;
        }
        let members = member_signatures(tool.view(), key, TOOL_DEPTH);
        let none = if members.is_empty() {
            " none named"
        } else {
            ""
        };
        lines.push(format!("{title}:{none}"));
        for member in members {
            let line = format!("  {}  {}", member.text, member.description);
            lines.push(text::escape(line.trim_end()).into_owned());
        }
    }
    if let Some(annotations) = tool.get("annotations") {
        lines.push(format!("Annotations: {}", annotations.compact()));
    }
    lines.push("--json prints the definition with its whole schemas.".to_owned());
    lines.join("\n")
}
