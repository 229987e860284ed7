//! Finds values in an answer by their path, in order to check them or to keep them.

use regex::Regex;

use super::template::{Template, Variables, untyped_value};
use crate::analysis::links::{for_each_value, is_number, json_in_text, plain_text};
use crate::protocol::{Json, JsonBuf, PathPattern};

/// Deeper values are compared as text, so that the recursion cannot overflow the stack.
const MAX_DEPTH: usize = 128;

/// The values that `pattern` selects in a call's result (`Ok`) or error (`Err`).
pub(crate) fn values_at(pattern: &PathPattern, answer: Result<Json, Json>) -> Vec<JsonBuf> {
    let (root, json) = match answer {
        Ok(result) => ("result", result),
        Err(error) => ("error", error),
    };
    let mut values = Vec::new();
    for_each_value(json, root, |path, value| {
        if pattern.matches(path) {
            values.push(value.into());
        }
        true
    });
    values
}

/// A value to keep under a name, for later steps.
#[derive(Debug)]
pub(crate) struct Capture {
    pub(crate) line: usize,
    pub(crate) name: String,
    pub(crate) path: PathPattern,
    /// Selects a part of the value's text: the first group, or else the whole match.
    pub(crate) regex: Option<Regex>,
}

impl Capture {
    /// The first value at the path that is not `null` and, if there is a regex, has a match.
    pub(crate) fn find(&self, answer: Result<Json, Json>) -> Option<JsonBuf> {
        let mut values = values_at(&self.path, answer);
        values.retain(|value| !value.view().is_null());
        let Some(regex) = &self.regex else {
            return values.into_iter().next();
        };
        values.iter().find_map(|value| {
            let text = plain_text(value.view());
            let groups = regex.captures(&text)?;
            untyped_value(groups.get(1).unwrap_or(groups.get_match()).as_str())
        })
    }
}

/// What must be true of the value at a path. If the path has wildcards, one such value is enough.
#[derive(Debug)]
pub(crate) struct Expectation {
    pub(crate) line: usize,
    pub(crate) path: PathPattern,
    pub(super) check: ValueCheck,
}

/// One check of an `expect` entry, with the value or the regex that it expects.
#[derive(Debug)]
pub(super) enum ValueCheck {
    Equals(Template),
    Contains(Template),
    Matches(Template),
    Exists(bool),
}

impl ValueCheck {
    pub(super) fn template(&self) -> Option<&Template> {
        match self {
            Self::Equals(template) | Self::Contains(template) | Self::Matches(template) => {
                Some(template)
            }
            Self::Exists(_) => None,
        }
    }
}

impl Expectation {
    /// Whether the `values` at the path are as expected. `None` if a placeholder has no value.
    pub(crate) fn is_met(&self, values: &[JsonBuf], variables: &Variables) -> Option<bool> {
        let mut values = values.iter().map(JsonBuf::view);
        let Some(template) = self.check.template() else {
            let must_exist = matches!(self.check, ValueCheck::Exists(true));
            return Some(values.next().is_some() == must_exist);
        };
        let filled = template.fill(variables)?;
        if let ValueCheck::Matches(_) = self.check {
            let regex = Regex::new(&filled);
            return Some(
                regex.is_ok_and(|regex| values.any(|value| regex.is_match(&plain_text(value)))),
            );
        }
        let expected = Json::parse(&filled).ok()?;
        let comparer = ValueComparer {
            ignores_types: template.names().next().is_some(),
            allows_more: matches!(self.check, ValueCheck::Contains(_)),
        };
        Some(values.any(|actual| comparer.accepts(expected, actual)))
    }

    /// What is expected, such as `to contain "book"`; not escaped.
    pub(crate) fn describe(&self, variables: &Variables) -> String {
        let filled = self.check.template().and_then(|text| text.fill(variables));
        let filled = filled.unwrap_or_default();
        match self.check {
            ValueCheck::Equals(_) => filled,
            ValueCheck::Contains(_) => format!("to contain {filled}"),
            ValueCheck::Matches(_) => format!("to match {filled}"),
            ValueCheck::Exists(true) => "a value".to_owned(),
            ValueCheck::Exists(false) => "no value".to_owned(),
        }
    }
}

/// Compares an expected value with an actual one. The order of an object's members never matters.
struct ValueComparer {
    /// A string may stand for a value of another type. In TOML a placeholder always stands in a
    /// string, also if its value is a number.
    ignores_types: bool,
    /// The actual value may have more text, members or items.
    allows_more: bool,
}

impl ValueComparer {
    /// Like [`Self::matches`]. For `contains`, `expected` may also be a part of a string, or one
    /// item of an array.
    fn accepts(&self, expected: Json, actual: Json) -> bool {
        if self.allows_more {
            if let (Some(part), Some(whole)) = (expected.string(), actual.string()) {
                return whole.contains(&*part);
            }
            let text = actual.string();
            let list = text.as_deref().and_then(json_in_text).unwrap_or(actual);
            if list.items().any(|item| self.matches(expected, item, 0)) {
                return true;
            }
        }
        self.matches(expected, actual, 0)
    }

    /// Whether `actual` is as expected. A string that holds JSON counts as that JSON.
    fn matches(&self, expected: Json, actual: Json, depth: usize) -> bool {
        if expected == actual || depth >= MAX_DEPTH {
            return expected == actual;
        }
        match (expected.string(), actual.string()) {
            (Some(expected), Some(actual)) => return expected == actual,
            (None, Some(text)) => {
                return json_in_text(&text)
                    .is_some_and(|actual| self.matches(expected, actual, depth + 1));
            }
            (Some(text), None) => {
                return self.ignores_types
                    && Json::parse(&text)
                        .is_ok_and(|value| self.matches(value, actual, depth + 1));
            }
            (None, None) => {}
        }
        let matches = |expected: Json, actual: Json| self.matches(expected, actual, depth + 1);
        if expected.is_object() && actual.is_object() {
            let has_member = |key: &str, value| {
                actual
                    .get(key)
                    .is_some_and(|candidate| matches(value, candidate))
            };
            let has_more = actual
                .members()
                .any(|(key, _)| expected.get(&key).is_none());
            (self.allows_more || !has_more)
                && expected
                    .members()
                    .all(|(key, value)| has_member(&key, value))
        } else if !expected.text().starts_with('[') || !actual.text().starts_with('[') {
            are_equal_numbers(expected, actual)
        } else if self.allows_more {
            let mut items = expected.items();
            items.all(|item| actual.items().any(|candidate| matches(item, candidate)))
        } else {
            let mut pairs = expected.items().zip(actual.items());
            expected.items().count() == actual.items().count()
                && pairs.all(|(item, candidate)| matches(item, candidate))
        }
    }
}

/// Whether two numbers that are written differently are equal, as `1` and `1.0` are.
fn are_equal_numbers(a: Json, b: Json) -> bool {
    // Two different integers can round to the same float.
    let is_integer = |json: Json| !json.text().contains(['.', 'e', 'E']);
    is_number(a)
        && is_number(b)
        && !(is_integer(a) && is_integer(b))
        && a.number::<f64>() == b.number::<f64>()
}
