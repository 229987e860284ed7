//! JSON and regular expressions with placeholders, such as `{{order_id}}`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::analysis::links::{is_number, plain_text};
use crate::protocol::{Json, JsonBuf};
use crate::text;

/// The values of placeholders, by name.
pub(crate) type Variables = BTreeMap<String, JsonBuf>;

/// A placeholder, such as `{{id}}`. The form `{{!id}}` stands for the plain text `{{id}}`.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"\{\{(!*)( *[A-Za-z_][A-Za-z0-9_-]* *)\}\}"));

pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}

/// A template that stands for exactly `text`.
pub(crate) fn escape_placeholders(text: &str) -> String {
    PLACEHOLDER.replace_all(text, "{{!${1}${2}}}").into_owned()
}

/// The value for a text that has no JSON type: a number if it is written as one, or else a string.
pub(crate) fn untyped_value(text: &str) -> Option<JsonBuf> {
    match Json::parse(text) {
        Ok(json) if is_number(json) && json.text() == text => Some(json.into()),
        _ => Some(Json::parse(&Value::from(text).to_string()).ok()?.into()),
    }
}

/// A text with placeholders.
#[derive(Debug)]
pub(crate) struct Template(Vec<TemplatePart>);

#[derive(Debug)]
enum TemplatePart {
    Text(String),
    Placeholder(String, PlaceholderForm),
}

/// How a value is written in place of a placeholder.
#[derive(Clone, Copy, Debug)]
enum PlaceholderForm {
    JsonValue,
    InJsonString,
    InRegex,
}

impl Template {
    /// A template for JSON. Inside a string, a placeholder stands for the value's text. Outside a
    /// string, it stands for the value.
    pub(super) fn of_json(source: &str) -> Self {
        let mut is_in_string = false;
        let mut follows_backslash = false;
        Self::split(source, |text_before| {
            for c in text_before.chars() {
                if c == '"' && !follows_backslash {
                    is_in_string = !is_in_string;
                }
                follows_backslash = c == '\\' && !follows_backslash;
            }
            if is_in_string {
                PlaceholderForm::InJsonString
            } else {
                PlaceholderForm::JsonValue
            }
        })
    }

    /// A template for a regex, in which a placeholder matches exactly the value's text.
    pub(super) fn of_regex(source: &str) -> Self {
        Self::split(source, |_| PlaceholderForm::InRegex)
    }

    /// Splits `source` at its placeholders. `form_after` gets the text before each placeholder,
    /// back to the previous one, and chooses the placeholder's form.
    fn split(source: &str, mut form_after: impl FnMut(&str) -> PlaceholderForm) -> Self {
        let mut parts = Vec::new();
        let mut copied_to = 0;
        for found in PLACEHOLDER.captures_iter(source) {
            let range = found.get_match().range();
            let (_, [marks, name]) = found.extract();
            let before = &source[copied_to..range.start];
            let form = form_after(before);
            parts.push(TemplatePart::Text(before.to_owned()));
            parts.push(match marks.strip_prefix('!') {
                Some(marks) => TemplatePart::Text(["{{", marks, name, "}}"].concat()),
                None => TemplatePart::Placeholder(name.trim().to_owned(), form),
            });
            copied_to = range.end;
        }
        parts.push(TemplatePart::Text(source[copied_to..].to_owned()));
        Self(parts)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            TemplatePart::Text(_) => None,
            TemplatePart::Placeholder(name, _) => Some(name.as_str()),
        })
    }

    /// `None` if a placeholder has no value.
    pub(crate) fn fill(&self, variables: &Variables) -> Option<String> {
        let mut filled = String::new();
        for part in &self.0 {
            match part {
                TemplatePart::Text(text) => filled += text,
                TemplatePart::Placeholder(name, form) => {
                    filled += &form.write(variables.get(name)?.view());
                }
            }
        }
        Some(filled)
    }

    /// The text with made-up values. If this is valid JSON, the text is valid with any values.
    pub(crate) fn sample(&self) -> String {
        let texts = self.0.iter().map(|part| match part {
            TemplatePart::Text(text) => text.as_str(),
            TemplatePart::Placeholder(_, PlaceholderForm::JsonValue) => "null",
            TemplatePart::Placeholder(..) => "x",
        });
        texts.collect()
    }
}

impl PlaceholderForm {
    fn write(self, value: Json) -> String {
        match self {
            Self::JsonValue => value.compact(),
            Self::InJsonString => {
                let quoted = Value::from(plain_text(value)).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            }
            Self::InRegex => regex::escape(&plain_text(value)),
        }
    }
}
