//! Visits and replaces the strings and numbers in JSON, also in JSON that is inside a string.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use crate::protocol::{Json, JsonBuf, JsonPath, PathStep};
use crate::text;

/// A longer text is content, and not an id.
pub(super) const MAX_VALUE_BYTES: usize = 4096;
/// Deeper values are not visited, so that the recursion cannot overflow the stack.
const MAX_DEPTH: usize = 128;

/// A string, a number, or the key of a member.
#[derive(Clone, Copy)]
pub(super) struct Scalar<'a> {
    /// For a key, the path of its object.
    pub(super) path: &'a JsonPath,
    /// Without quotes and escapes.
    pub(super) text: &'a str,
    pub(super) kind: ScalarKind,
}

/// How a scalar is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ScalarKind {
    String,
    Number,
    Key,
}

/// A part of a text, and what replaces that part.
pub(super) type Replacement = (Range<usize>, String);

impl<'a> Scalar<'a> {
    /// The text at `range`, unless it is too long for a value or is only a part of a number.
    pub(super) fn value_at(self, range: Range<usize>) -> Option<&'a str> {
        let is_part_of_number = self.kind == ScalarKind::Number && range.len() < self.text.len();
        if is_part_of_number || range.len() > MAX_VALUE_BYTES {
            return None;
        }
        self.text.get(range)
    }

    /// The JSON for this scalar after the replacements. A number stays a number if it can.
    pub(super) fn with_replacements(self, replacements: &[Replacement]) -> Option<String> {
        let new_text = replace_ranges(self.text, replacements)?;
        let is_number = Json::parse(&new_text).is_ok_and(is_number);
        if self.kind == ScalarKind::Number && is_number {
            Some(new_text)
        } else {
            Some(Value::from(new_text).to_string())
        }
    }
}

pub(crate) fn is_number(json: Json) -> bool {
    json.text()
        .starts_with(|c: char| c == '-' || c.is_ascii_digit())
}

/// The content of a string, or any other value as it is written.
pub(crate) fn plain_text(json: Json<'_>) -> Cow<'_, str> {
    json.string().unwrap_or(json.text().into())
}

/// The object or array that a string holds as JSON text.
pub(crate) fn json_in_text(text: &str) -> Option<Json<'_>> {
    if text.trim_start().starts_with(['{', '[']) {
        Json::parse(text).ok()
    } else {
        None
    }
}

/// Visits each string and number. Their paths begin with the key `root`.
pub(super) fn for_each(json: Json, root: &str, mut visit: impl FnMut(Scalar)) {
    rewrite(json, root, |scalar| {
        if scalar.kind != ScalarKind::Key {
            visit(scalar);
        }
        None
    });
}

/// Visits `json`, and the values inside each value for which `visit` returns true. Their paths
/// begin with the key `root`.
pub(crate) fn for_each_value(
    json: Json,
    root: &str,
    mut visit: impl FnMut(&JsonPath, Json) -> bool,
) {
    let mut path = JsonPath(vec![PathStep::Key(root.to_owned())]);
    visit_value(json, &mut path, &mut visit);
}

fn visit_value(json: Json, path: &mut JsonPath, visit: &mut dyn FnMut(&JsonPath, Json) -> bool) {
    if !visit(path, json) || path.len() >= MAX_DEPTH {
        return;
    }
    let text = json.string();
    let container = text.as_deref().and_then(json_in_text).unwrap_or(json);
    let members = container
        .members()
        .map(|(key, value)| (PathStep::Key(key.into_owned()), value));
    let items = container
        .items()
        .enumerate()
        .map(|(index, item)| (PathStep::Index(index), item));
    for (step, value) in members.chain(items) {
        path.push(step);
        visit_value(value, path, visit);
        path.pop();
    }
}

/// Replaces each scalar for which `edit` returns JSON, and keeps all other bytes. Returns `None` if
/// nothing was replaced.
pub(super) fn rewrite(
    json: Json,
    root: &str,
    mut edit: impl FnMut(Scalar) -> Option<String>,
) -> Option<JsonBuf> {
    let mut path = JsonPath(vec![PathStep::Key(root.to_owned())]);
    let edited = rewrite_value(json, &mut path, &mut edit)?;
    Json::parse(&edited).ok().map(JsonBuf::from)
}

/// Returns the new JSON for a scalar, or `None` to keep the scalar.
type EditFn<'a> = &'a mut dyn FnMut(Scalar) -> Option<String>;

fn rewrite_value(json: Json, path: &mut JsonPath, edit: EditFn) -> Option<String> {
    if let Some(text) = json.string() {
        let Some(inner) = json_in_text(&text) else {
            return edit(Scalar {
                path,
                text: &text,
                kind: ScalarKind::String,
            });
        };
        let edited = rewrite_container(inner, path, edit)?;
        let new_text = replace_ranges(&text, &[(inner.range_in(&text), edited)])?;
        Some(Value::from(new_text).to_string())
    } else if is_number(json) {
        edit(Scalar {
            path,
            text: json.text(),
            kind: ScalarKind::Number,
        })
    } else {
        rewrite_container(json, path, edit)
    }
}

fn rewrite_container(json: Json, path: &mut JsonPath, edit: EditFn) -> Option<String> {
    if path.len() >= MAX_DEPTH {
        return None;
    }
    let whole = json.text();
    let mut replacements = Vec::new();
    for (key, value) in json.members() {
        // Only a key without escapes is a part of `whole`.
        if let Cow::Borrowed(text) = key
            && let Some(new_key) = edit(Scalar {
                path,
                text,
                kind: ScalarKind::Key,
            })
        {
            let start = text::offset(whole, text);
            replacements.push((start - 1..start + text.len() + 1, new_key));
        }
        path.push(PathStep::Key(key.into_owned()));
        if let Some(new_value) = rewrite_value(value, path, edit) {
            replacements.push((value.range_in(whole), new_value));
        }
        path.pop();
    }
    for (index, item) in json.items().enumerate() {
        path.push(PathStep::Index(index));
        if let Some(new_item) = rewrite_value(item, path, edit) {
            replacements.push((item.range_in(whole), new_item));
        }
        path.pop();
    }
    replace_ranges(whole, &replacements)
}

/// The ranges must be in order. Returns `None` if there is none.
fn replace_ranges(text: &str, replacements: &[Replacement]) -> Option<String> {
    if replacements.is_empty() {
        return None;
    }
    let mut edited = String::new();
    let mut copied_to = 0;
    for (range, new_text) in replacements {
        edited += text.get(copied_to..range.start)?;
        edited += new_text;
        copied_to = range.end;
    }
    Some(edited + text.get(copied_to..)?)
}
