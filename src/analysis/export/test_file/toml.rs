//! Writes strings in TOML, in the form that is easiest to read.

use crate::text;

/// JSON that is longer than this is written on several lines.
pub(super) const MAX_INLINE_JSON: usize = 72;

/// `text` as a TOML string. Single quotes are used if they avoid escapes.
pub(super) fn string(text: &str) -> String {
    let is_printable =
        |c: char| !c.is_control() && text::escape(&c.to_string()).len() == c.len_utf8();
    if text.contains(['"', '\\']) && !text.contains('\'') && text.chars().all(is_printable) {
        return format!("'{text}'");
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            '\t' => quoted += "\\t",
            _ if is_printable(c) => quoted.push(c),
            _ => quoted += &format!("\\U{:08X}", u32::from(c)),
        }
    }
    quoted + "\""
}

pub(super) fn strings<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let items: Vec<_> = texts.into_iter().map(string).collect();
    format!("[{}]", items.join(", "))
}

/// JSON as a literal string of several lines. A character that such a string cannot hold occurs
/// only inside JSON strings, so it gets a JSON escape.
pub(super) fn json_block(json: &str) -> String {
    let escaped = text::escape_block(json).replace("'''", r"''\u0027");
    format!("'''\n{escaped}\n'''")
}
