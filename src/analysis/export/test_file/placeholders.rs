//! Marks the places of variables in recorded JSON, and turns those marks into placeholders.
//!
//! A recording may itself have text like `{{name}}`. So until the file is written, a variable is
//! marked with two characters that Unicode reserves for a program's own use.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::analysis::test_file::escape_placeholders;
use crate::text;

static MARK: LazyLock<Regex> = LazyLock::new(|| text::pattern("\u{fdd0}([a-z0-9_]+)\u{fdd1}"));
/// A number's mark, with the quotes of the string that had to hold it.
static NUMBER_MARK: LazyLock<Regex> =
    LazyLock::new(|| text::pattern("\\\\*\"\u{fdd0}#([a-z0-9_]+)\u{fdd1}\\\\*\""));
/// A redacted secret, with the key of which it is the value, if there is one.
static FINGERPRINT: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#"(?:"(\w+)\\*":\s*\\*")?(\[redacted[^\]"]*\])"#));

/// The mark for a variable inside a string.
pub(super) fn mark(name: &str) -> String {
    format!("\u{fdd0}{name}\u{fdd1}")
}

/// The mark for a variable that stands outside quotes.
pub(super) fn number_mark(name: &str) -> String {
    format!("\u{fdd0}#{name}\u{fdd1}")
}

/// The place and the name of each mark.
pub(super) fn marks_in(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    MARK.captures_iter(text).map(|found| {
        let (_, [name]) = found.extract();
        (found.get_match().range(), name)
    })
}

/// The text as a template, in which only the marks are placeholders.
pub(super) fn template(marked: &str) -> String {
    let escaped = escape_placeholders(marked);
    let with_numbers = NUMBER_MARK.replace_all(&escaped, "{{${1}}}");
    MARK.replace_all(&with_numbers, "{{${1}}}").into_owned()
}

/// Marks `directory` wherever a path starts with it.
pub(super) fn mark_directory(json: &str, name: &str, directory: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
    let quoted = serde_json::Value::from(directory).to_string();
    let written = &quoted[1..quoted.len() - 1];
    let mut marked = String::new();
    let mut copied_to = 0;
    for (start, _) in json.match_indices(written) {
        let end = start + written.len();
        let starts_path = !json[..start].ends_with(is_in_name) || json[..start].ends_with("\\n");
        if starts_path && !json[end..].starts_with(is_in_name) {
            marked += &json[copied_to..start];
            marked += &mark(name);
            copied_to = end;
        }
    }
    marked + &json[copied_to..]
}

/// Marks each redacted secret. `name_of` gets the fingerprint and its key, and gives the name.
pub(super) fn mark_secrets(json: &str, mut name_of: impl FnMut(&str, &str) -> String) -> String {
    let marked = FINGERPRINT.replace_all(json, |found: &Captures| {
        let key = found.get(1).map_or("secret", |key| key.as_str());
        let before = &found[0][..found[0].len() - found[2].len()];
        format!("{before}{}", mark(&name_of(&found[2], key)))
    });
    marked.into_owned()
}

/// Gives each variable a name of its own.
pub(super) struct VariableNames(pub(super) Vec<String>);

impl VariableNames {
    /// An unused name that is like `key`: `orderId` becomes `order_id`, and then `order_id_2`.
    pub(super) fn add(&mut self, key: &str) -> String {
        let mut stem = String::new();
        let mut previous = '_';
        for c in key.chars().take(40) {
            if c.is_ascii_uppercase() && previous.is_ascii_lowercase() {
                stem.push('_');
            }
            stem.push(if c.is_ascii_alphanumeric() {
                c.to_ascii_lowercase()
            } else {
                '_'
            });
            previous = c;
        }
        let stem = stem.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let stem = if stem.is_empty() { "value" } else { stem };
        let mut name = stem.to_owned();
        let mut number = 1;
        while self.0.contains(&name) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        self.0.push(name.clone());
        name
    }
}
