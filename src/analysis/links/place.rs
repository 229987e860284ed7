//! The place of a value in a result, and the value that another run has in that place.
//!
//! A list may come in another order. So an item or a line is found by its other content, and its
//! position only breaks a tie. If no item is like the recorded one, there is no value: a replay
//! must not act on some other file or order.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use super::scalars::{self, json_in_text, plain_text};
use super::shape::{self, ValueShape};
use super::words;
use crate::analysis::edits;
use crate::protocol::{Json, JsonBuf, JsonPath, PathStep};

/// Where a value is in a result.
#[derive(Clone, Debug)]
pub(crate) struct ValuePlace {
    /// Begins with `result`. If a string holds JSON, the path goes on into that JSON.
    pub(crate) path: JsonPath,
    /// The bytes that the value takes up, if it is only a part of the string.
    pub(crate) range: Option<Range<usize>>,
}

impl ValuePlace {
    /// The value that the result `new` has where the result `recorded` has `old_value`.
    pub(crate) fn find(&self, old_value: Json, recorded: Json, new: Json) -> Option<JsonBuf> {
        if new.get("isError").is_some_and(Json::is_true) {
            return None;
        }
        let old_text = plain_text(old_value);
        let is_unique = ValueShape::of(&old_text) == Some(ValueShape::Unique);
        if recorded == new || (is_unique && has_value(new, &old_text)) {
            return Some(old_value.into());
        }
        let mut search = PlaceSearch {
            old_text: &old_text,
            range: self.range.clone(),
            list_length: None,
        };
        let found = search.follow(self.path.get(1..)?, recorded, new)?;
        let new_text = plain_text(found.view()).into_owned();
        let is_other_file = search
            .list_length
            .is_some_and(|length| names_other_file(&old_text, &new_text, length));
        if is_other_file || !shape::can_replace(&old_text, &new_text) {
            return None;
        }
        Some(found)
    }
}

fn has_value(result: Json, value: &str) -> bool {
    let mut is_found = false;
    scalars::for_each(result, "result", |scalar| {
        is_found |= scalar.text.contains(value)
            && words::parts(scalar.text)
                .into_iter()
                .any(|part| scalar.text[part] == *value);
    });
    is_found
}

/// Whether two paths or URIs in a list name different files.
///
/// A name that the server has generated may differ in each run. So may a directory that is alone in
/// its list, such as a server's root.
fn names_other_file(old: &str, new: &str, list_length: usize) -> bool {
    let [old_name, new_name] = [old, new].map(|path| path.rsplit(['/', '\\']).next().unwrap_or(""));
    let is_generated = |name: &str| {
        shape::looks_random(name) || name.parse::<u64>().is_ok() || name.starts_with("tmp")
    };
    let is_only_directory = list_length == 1 && !old.contains("://") && !old_name.contains('.');
    shape::is_location(old) && old_name != new_name && !is_generated(old_name) && !is_only_directory
}

/// Goes down a path in both results at once.
struct PlaceSearch<'a> {
    old_text: &'a str,
    range: Option<Range<usize>>,
    /// The length of the longest list of items or of lines through which the path has led.
    list_length: Option<usize>,
}

impl PlaceSearch<'_> {
    /// The value that `new` has in the place to which `path` leads in `old`.
    fn follow(&mut self, path: &[PathStep], old: Json, new: Json) -> Option<JsonBuf> {
        if let Some(old_text) = old.string() {
            let new_text = new.string()?;
            if !path.is_empty() {
                return self.follow(path, json_in_text(&old_text)?, json_in_text(&new_text)?);
            }
            let Some(range) = self.range.clone() else {
                return Some(new.into());
            };
            return Some(json_string(self.find_in_text(&old_text, range, &new_text)?));
        }
        match path {
            [] if scalars::is_number(new) => Some(new.into()),
            [] => None,
            // Many servers put each item of a list into a content block of its own. A single block
            // is not a list.
            [PathStep::Key(key), PathStep::Index(0), rest @ ..]
                if matches!(key.as_str(), "content" | "contents")
                    && new.get(key)?.items().count() == 1
                    && old.get(key)?.items().count() == 1 =>
            {
                let [old, new] = [old, new].map(|json| json.get(key)?.items().next());
                self.follow(rest, old?, new?)
            }
            [PathStep::Key(key), rest @ ..] => self.follow(rest, old.get(key)?, new.get(key)?),
            [PathStep::Index(index), rest @ ..] => {
                let length = old.items().count().max(new.items().count());
                self.list_length = self.list_length.max(Some(length));
                let old_item = old.items().nth(*index)?;
                let candidates = new.items().map(|item| (item, self.strings_of(item)));
                let new_item = most_similar(&self.strings_of(old_item), *index, candidates)?;
                self.follow(rest, old_item, new_item)
            }
        }
    }

    /// The part of the text `new` that stands where the text `old` has `range`.
    fn find_in_text<'t>(
        &mut self,
        old: &str,
        range: Range<usize>,
        new: &'t str,
    ) -> Option<&'t str> {
        if old.trim().contains('\n') {
            let locations = |text| {
                words::words(text)
                    .filter(|word| shape::is_location(word))
                    .count()
            };
            let length = locations(old).max(locations(new));
            self.list_length = self.list_length.max(Some(length));
        }
        let line_number = old.get(..range.start)?.matches('\n').count();
        let old_line = old.split('\n').nth(line_number)?;
        let candidates = new.split('\n').map(|line| (line, self.words_of(line)));
        let new_line = most_similar(&self.words_of(old_line), line_number, candidates)?;

        let has_value = |part: &&str| words::range_of(part, old).contains(&range.start);
        let old_words: Vec<_> = words::words(old_line).collect();
        let new_words: Vec<_> = words::words(new_line).collect();
        let position = old_words.iter().position(has_value)?;
        let new_word = counterpart(&old_words, position, &new_words)?;
        if old_words[position].len() == range.len() {
            return Some(new_word);
        }
        let old_segments: Vec<_> = words::segments(old_words[position]).collect();
        let new_segments: Vec<_> = words::segments(new_word).collect();
        let position = old_segments.iter().position(has_value)?;
        counterpart(&old_segments, position, &new_segments)
    }

    /// The strings of an item that should be the same in each run.
    fn strings_of(&self, item: Json) -> HashSet<String> {
        let mut strings = HashSet::new();
        scalars::for_each(item, "", |scalar| {
            if scalar.kind == scalars::ScalarKind::String && self.is_stable(scalar.text) {
                strings.insert(format!("{}={}", scalar.path, scalar.text));
            }
        });
        strings
    }

    /// The words of a line that should be the same in each run.
    fn words_of(&self, line: &str) -> HashSet<String> {
        let stable_words = words::words(line).filter(|word| self.is_stable(word));
        stable_words.map(str::to_owned).collect()
    }

    /// Whether a text should be the same in each run.
    fn is_stable(&self, text: &str) -> bool {
        match ValueShape::of(text) {
            Some(ValueShape::Word) => text != self.old_text,
            Some(_) => false,
            None => !text.contains(self.old_text),
        }
    }
}

/// The candidate that shares the most strings with `wanted`, if it has more than half of them. In a
/// tie, only the candidate at `position` is accepted.
fn most_similar<T>(
    wanted: &HashSet<String>,
    position: usize,
    candidates: impl Iterator<Item = (T, HashSet<String>)>,
) -> Option<T> {
    let mut scored: Vec<_> = candidates
        .enumerate()
        .map(|(at, (candidate, content))| (content.intersection(wanted).count(), at, candidate))
        .collect();
    let most = scored.iter().map(|(shared, ..)| *shared).max()?;
    if !wanted.is_empty() && most * 2 <= wanted.len() {
        return None;
    }
    scored.retain(|(shared, ..)| *shared == most);
    if scored.len() > 1 || wanted.is_empty() {
        scored.retain(|(_, at, _)| *at == position);
    }
    scored.pop().map(|(.., candidate)| candidate)
}

/// The part of `new` that stands where `old` has the part at `position`.
fn counterpart<'t>(old: &[&str], position: usize, new: &[&'t str]) -> Option<&'t str> {
    if old.len() == new.len() {
        return new.get(position).copied();
    }
    let edits = edits::between(old, new);
    let edit = edits
        .iter()
        .find(|edit| edit.old_range().contains(&position))?;
    if edit.old_range().len() != edit.new_range().len() {
        return None;
    }
    new.get(edit.new_range().start + position - edit.old_range().start)
        .copied()
}

pub(super) fn json_string(text: &str) -> JsonBuf {
    let json = Value::from(text).to_string();
    Json::parse(&json).expect("a string is valid JSON").into()
}
