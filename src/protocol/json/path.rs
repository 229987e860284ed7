//! Paths to values inside JSON, and patterns that select such paths.
//!
//! A printed [`JsonPath`] is also a [`PathPattern`] that matches this path.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde_json::Value;

use crate::text;

/// One step into an object or an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PathStep {
    Key(String),
    Index(usize),
}

/// The way from a JSON value to a value inside it, such as `result.content[0].text`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct JsonPath(pub(crate) Vec<PathStep>);

impl JsonPath {
    pub(crate) fn push(&mut self, step: PathStep) {
        self.0.push(step);
    }

    pub(crate) fn pop(&mut self) -> Option<PathStep> {
        self.0.pop()
    }

    /// The path as a jq filter, which starts with a dot and needs quotes around more keys.
    pub(crate) fn to_jq(&self) -> String {
        format!(".{}", self.print(is_jq_identifier, |_| false))
    }

    /// A pattern for the path with any index in place of each of its own.
    pub(crate) fn with_any_index(&self) -> String {
        self.print(is_bare_key, |step| matches!(step, PathStep::Index(_)))
    }

    /// A pattern for the path with any key in place of each key that `is_hidden` accepts.
    pub(crate) fn with_any_key(&self, is_hidden: impl Fn(&str) -> bool) -> String {
        self.print(
            is_bare_key,
            |step| matches!(step, PathStep::Key(key) if is_hidden(key)),
        )
    }

    /// Prints the path. A key goes in quotes and brackets unless `is_bare` accepts it.
    fn print(&self, is_bare: fn(&str) -> bool, is_wildcard: impl Fn(&PathStep) -> bool) -> String {
        let mut printed = String::new();
        for step in &self.0 {
            match step {
                _ if is_wildcard(step) => printed += "[*]",
                PathStep::Index(index) => printed += &format!("[{index}]"),
                PathStep::Key(key) if is_bare(key) => {
                    if !printed.is_empty() {
                        printed.push('.');
                    }
                    printed += key;
                }
                PathStep::Key(key) => {
                    let quoted = Value::from(key.as_str()).to_string();
                    printed += &format!("[{}]", text::escape(&quoted));
                }
            }
        }
        printed
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.print(is_bare_key, |_| false))
    }
}

impl Deref for JsonPath {
    type Target = [PathStep];

    fn deref(&self) -> &[PathStep] {
        &self.0
    }
}

impl FromIterator<PathStep> for JsonPath {
    fn from_iter<I: IntoIterator<Item = PathStep>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

fn is_bare_key(key: &str) -> bool {
    !key.is_empty() && key.chars().all(is_bare_key_char)
}

fn is_bare_key_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '$')
}

fn is_jq_identifier(key: &str) -> bool {
    key.starts_with(|c: char| !c.is_ascii_digit())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// A path with wildcards, such as `result.content[*].text` or `**.timestamp`.
#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    /// The pattern as the user wrote it.
    source: String,
    parts: Vec<PatternPart>,
}

/// One step or wildcard of a [`PathPattern`].
#[derive(Clone, Debug, PartialEq, Eq)]
enum PatternPart {
    Exactly(PathStep),
    /// `*` or `[*]`
    AnyStep,
    /// `**`
    AnySteps,
}

/// Why a text is not a valid [`PathPattern`].
#[derive(Debug, thiserror::Error)]
#[error(
    "{0}. Write a path as differences print it, like result.content[0].text or \
     result[\"a.b\"]; * stands for any key or index, and ** for any depth, as in **.timestamp"
)]
pub(crate) struct PathPatternError(String);

impl PathPattern {
    /// Whether the pattern matches the whole of `path`.
    pub(crate) fn matches(&self, path: &[PathStep]) -> bool {
        self.longest_match(path) == Some(path.len())
    }

    /// Whether the pattern matches `path`, or a value that contains `path`.
    pub(crate) fn covers(&self, path: &[PathStep]) -> bool {
        self.longest_match(path).is_some()
    }

    /// Whether the pattern can match a path whose first step is `key`.
    pub(crate) fn can_start_with(&self, key: &str) -> bool {
        match self.parts.first() {
            Some(PatternPart::Exactly(step)) => {
                matches!(step, PathStep::Key(first) if first == key)
            }
            _ => true,
        }
    }

    /// The length of the longest prefix of `path` that the pattern matches.
    fn longest_match(&self, path: &[PathStep]) -> Option<usize> {
        // The lengths of all prefixes that the parts so far match, in ascending order.
        let mut lengths = vec![0];
        for part in &self.parts {
            match part {
                PatternPart::AnySteps => {
                    lengths = (*lengths.first()?..=path.len()).collect();
                    continue;
                }
                PatternPart::AnyStep => lengths.retain(|length| *length < path.len()),
                PatternPart::Exactly(step) => {
                    lengths.retain(|length| path.get(*length) == Some(step));
                }
            }
            for length in &mut lengths {
                *length += 1;
            }
        }
        lengths.last().copied()
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&text::escape(&self.source))
    }
}

impl FromStr for PathPattern {
    type Err = PathPatternError;

    fn from_str(source: &str) -> Result<Self, PathPatternError> {
        let source = source.trim();
        // A pattern may start like a JSONPath (`$.a`) or like a jq filter (`.a`).
        let mut rest = match source.strip_prefix('$') {
            Some(after_root) if after_root.starts_with('.') => after_root,
            _ => source,
        };
        let mut parts = Vec::new();
        while !rest.is_empty() {
            let (part, after_part) = if let Some(inside) = rest.strip_prefix('[') {
                parse_bracketed(inside)?
            } else if let Some(name) = rest.strip_prefix('.') {
                parse_bare(name)?
            } else if parts.is_empty() {
                parse_bare(rest)?
            } else {
                return Err(unexpected(rest));
            };
            parts.push(part);
            rest = after_part;
        }
        if parts.is_empty() {
            return Err(PathPatternError("the path is empty".into()));
        }
        Ok(Self {
            source: source.to_owned(),
            parts,
        })
    }
}

/// Parses the key or wildcard that `text` starts with, and returns the rest of the text too.
fn parse_bare(text: &str) -> Result<(PatternPart, &str), PathPatternError> {
    if let Some(rest) = text.strip_prefix("**") {
        return Ok((PatternPart::AnySteps, rest));
    }
    if let Some(rest) = text.strip_prefix('*') {
        return Ok((PatternPart::AnyStep, rest));
    }
    let end = text.find(|c| !is_bare_key_char(c)).unwrap_or(text.len());
    match text.split_at(end) {
        ("", rest) => Err(unexpected(rest)),
        (key, rest) => Ok((PatternPart::Exactly(PathStep::Key(key.to_owned())), rest)),
    }
}

/// Parses what follows a `[`, and returns the text after the `]` too.
fn parse_bracketed(text: &str) -> Result<(PatternPart, &str), PathPatternError> {
    let unclosed = || PathPatternError("a [ is not closed".into());
    if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let key = strings.next().and_then(Result::ok).ok_or_else(unclosed)?;
        let rest = text[strings.byte_offset()..]
            .strip_prefix(']')
            .ok_or_else(unclosed)?;
        return Ok((PatternPart::Exactly(PathStep::Key(key)), rest));
    }
    let (inside, rest) = text.split_once(']').ok_or_else(unclosed)?;
    if inside == "*" {
        return Ok((PatternPart::AnyStep, rest));
    }
    match inside.parse() {
        Ok(index) => Ok((PatternPart::Exactly(PathStep::Index(index)), rest)),
        Err(_) => Err(PathPatternError(format!(
            "[{}] is neither an index nor a quoted key (did the shell take the quotes?)",
            text::escape(inside)
        ))),
    }
}

fn unexpected(rest: &str) -> PathPatternError {
    PathPatternError(match rest {
        "" => "a key is missing after the last dot".into(),
        _ => format!("the path is not valid at \"{}\"", text::escape(rest)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_printed_forms_of_a_path_match_the_path() {
        let key = |key: &str| PathStep::Key(key.to_owned());
        let path = JsonPath(vec![key("a"), PathStep::Index(0), key("b-c"), key("d.e")]);
        assert_eq!(path.to_string(), r#"a[0].b-c["d.e"]"#);
        assert_eq!(path.to_jq(), r#".a[0]["b-c"]["d.e"]"#);
        for printed in [path.to_string(), path.to_jq()] {
            assert!(printed.parse::<PathPattern>().unwrap().matches(&path));
        }
    }
}
