//! Chooses what to expect of an answer.

use std::ops::Range;

use tiny_sort::stable::sort_by_key;

use super::placeholders::{marks_in, template};
use super::toml;
use crate::analysis::links::{GeneratedValues, for_each_value, is_number, json_in_text};
use crate::protocol::{Json, JsonPath, ListKind, PathStep};
use crate::recording::redact;

/// The most expectations of one step. More would be too many to review.
pub(super) const MAX_EXPECTATIONS: usize = 40;
/// If a text is longer than this, only its start is expected.
const MAX_TEXT_BYTES: usize = 1000;
/// A list that is no longer than this is expected as a whole.
const MAX_LIST_BYTES: usize = 200;
/// The members of a result or an error that belong to the protocol, or are likely to change.
const UNCHECKED_KEYS: [&str; 7] = [
    "_meta",
    "resultType",
    "isError",
    "ttlMs",
    "cacheScope",
    "nextCursor",
    "data",
];

/// Writes the entries of one step's `expect`.
pub(super) struct ExpectationWriter<'a> {
    /// Knows which values are new in each run.
    pub(super) generated: &'a GeneratedValues,
    /// The variables that have a value when the step is judged.
    pub(super) known_names: &'a [String],
    /// The paths whose whole value the step captures, which already requires a value there.
    pub(super) captured_paths: Vec<&'a JsonPath>,
}

impl ExpectationWriter<'_> {
    /// The entries for `answer`, which has marks in place of the values of variables. There may be
    /// more than [`MAX_EXPECTATIONS`] entries.
    pub(super) fn entries(&self, method: &str, root: &str, answer: Json) -> Vec<String> {
        if let Some(kind) = ListKind::of_method(method)
            && root == "result"
        {
            return self.listed_names(kind, answer);
        }
        let has_structure = answer.get("structuredContent").is_some();
        let mut entries = Vec::new();
        for_each_value(answer, root, |path, value| {
            let top_key = key_at(path, 1);
            let is_in_content = matches!(top_key, "content" | "contents" | "messages");
            let is_unchecked = UNCHECKED_KEYS.contains(&top_key)
                || (is_in_content && matches!(key_at(path, 3), "type" | "_meta" | "annotations"))
                || self.captured_paths.contains(&path)
                || redact::has_fingerprint(&path.to_string());
            if is_unchecked || entries.len() > MAX_EXPECTATIONS {
                return false;
            }
            if path.len() > 1 && !self.is_stable_key(key_at(path, path.len() - 1)) {
                return false;
            }
            if value
                .string()
                .is_some_and(|text| json_in_text(&text).is_some())
            {
                // Such a text repeats the structured content.
                return !(has_structure && is_in_content);
            }
            if value.is_object() || (is_in_content && path.len() == 2) {
                return true;
            }
            if !value.text().starts_with('[') {
                entries.push(entry(&path.to_string(), &self.check_scalar(path, value)));
                return false;
            }
            if self.is_short_and_stable(path, value) {
                let json = toml::string(&template(&value.compact()));
                entries.push(entry(&path.to_string(), &format!("equals_json = {json}")));
                return false;
            }
            let past_end = format!("{path}[{}]", value.items().count());
            entries.push(entry(&past_end, "exists = false"));
            true
        });
        entries
    }

    /// An entry for each name in a list of tools, prompts or resources. The list may then grow and
    /// change its order.
    fn listed_names(&self, kind: ListKind, result: Json) -> Vec<String> {
        let path = format!("result.{}[*].name", kind.key());
        let items = result.get(kind.key()).into_iter().flat_map(Json::items);
        items
            .filter_map(|item| item.get_string("name"))
            .filter(|name| self.is_stable_key(name))
            .map(|name| {
                entry(
                    &path,
                    &format!("equals = {}", toml::string(&template(&name))),
                )
            })
            .collect()
    }

    /// Whether a key or a name will be the same in another run.
    fn is_stable_key(&self, key: &str) -> bool {
        marks_in(key).next().is_none() && self.generated.parts_of(key).is_empty()
    }

    fn is_short_and_stable(&self, path: &JsonPath, list: Json) -> bool {
        let compact = list.compact();
        if compact.len() > MAX_LIST_BYTES || marks_in(&compact).next().is_some() {
            return false;
        }
        let mut is_stable = true;
        for_each_value(list, key_at(path, path.len() - 1), |path, value| {
            let is_scalar = is_number(value) || value.string().is_some();
            is_stable &= !(is_scalar && self.generated.is_generated(path, value))
                && value.string().is_none_or(|text| self.is_stable_key(&text))
                && value.members().all(|(key, _)| self.is_stable_key(&key));
            is_stable
        });
        is_stable
    }

    /// The check for a value that is not an object or an array, such as `equals = 3`.
    fn check_scalar(&self, path: &JsonPath, value: Json) -> String {
        let text = value.string();
        let has_marks = text
            .as_ref()
            .is_some_and(|text| marks_in(text).next().is_some());
        if !has_marks && self.generated.is_generated(path, value) {
            return "exists = true".to_owned();
        }
        match text {
            Some(text) => self.check_text(&text),
            None if matches!(value.text(), "true" | "false") || value.number::<i64>().is_some() => {
                format!("equals = {}", value.text())
            }
            None => format!("equals_json = '{}'", value.text()),
        }
    }

    /// The check for a string: `equals` if all of it is stable, and otherwise `matches` with its
    /// stable parts.
    fn check_text(&self, text: &str) -> String {
        let mut varying = Vec::new();
        let mut plain_start = 0;
        for (range, name) in marks_in(text) {
            varying.extend(self.generated_parts(text, plain_start..range.start));
            plain_start = range.end;
            if !self.known_names.iter().any(|known| known == name) {
                varying.push(range);
            }
        }
        varying.extend(self.generated_parts(text, plain_start..text.len()));
        if text.len() > MAX_TEXT_BYTES {
            let start = &text[..text.floor_char_boundary(MAX_TEXT_BYTES / 10)];
            varying.push(start.rfind(char::is_whitespace).unwrap_or(0)..text.len());
        }
        if varying.is_empty() {
            return format!("equals = {}", toml::string(&template(text)));
        }

        sort_by_key(&mut varying, |range| range.start);
        let mut stable_pieces = Vec::new();
        let mut copied_to = 0;
        for range in varying {
            if range.start > copied_to || stable_pieces.is_empty() {
                stable_pieces.push(&text[copied_to..range.start]);
            }
            copied_to = copied_to.max(range.end);
        }
        stable_pieces.push(&text[copied_to..]);
        if !stable_pieces.concat().contains(char::is_alphabetic) {
            return "exists = true".to_owned();
        }
        let pieces: Vec<_> = stable_pieces.into_iter().map(regex_literal).collect();
        let flags = if text.contains('\n') { "(?s)" } else { "" };
        let regex = format!("{flags}^{}$", pieces.join(".+"));
        format!("matches = {}", toml::string(&regex))
    }

    fn generated_parts(&self, text: &str, within: Range<usize>) -> Vec<Range<usize>> {
        let parts = self.generated.parts_of(&text[within.clone()]).into_iter();
        parts
            .map(|part| within.start + part.start..within.start + part.end)
            .collect()
    }
}

/// A regex that matches exactly `marked`, with placeholders for its marks.
fn regex_literal(marked: &str) -> String {
    template(&regex::escape(marked)).replace('\n', r"\n")
}

/// The key at this position of a path, or else the empty text.
fn key_at(path: &JsonPath, position: usize) -> &str {
    match path.get(position) {
        Some(PathStep::Key(key)) => key,
        _ => "",
    }
}

fn entry(path: &str, check: &str) -> String {
    format!("{{ path = {}, {check} }}", toml::string(path))
}
