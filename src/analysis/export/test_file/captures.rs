//! Turns the links of a recording into named captures.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use serde_json::Value;

use super::placeholders::{VariableNames, mark, number_mark};
use super::toml;
use crate::analysis::links::{self, LinkIndex, LinkUse, SessionLinks, for_each_value, is_number};
use crate::analysis::loaded::Recording;
use crate::analysis::model::CallId;
use crate::protocol::{Json, JsonBuf, JsonPath, PathStep};

/// A regex finds its value by at most this many words before the value.
const CONTEXT_WORDS: usize = 3;

/// A value that a step captures.
pub(super) struct ExportedCapture {
    pub(super) source: CallId,
    pub(super) name: String,
    pub(super) path: JsonPath,
    pub(super) regex: Option<String>,
}

impl ExportedCapture {
    /// The capture's line in the test file. In the path, `[*]` replaces each key for which
    /// `must_leave_out` is true.
    pub(super) fn line(&self, must_leave_out: impl Fn(&str) -> bool) -> String {
        let path = toml::string(&self.path.with_any_key(must_leave_out));
        let name = &self.name;
        match self.regex.as_deref().map(toml::string) {
            Some(regex) => format!("capture.{name} = {{ path = {path}, regex = {regex} }}"),
            None => format!("capture.{name} = {path}"),
        }
    }
}

/// A capture for each link that one of the `steps` uses. `redact` removes the secrets of a text.
pub(super) fn of_links(
    recording: &Recording,
    links: &SessionLinks,
    steps: &BTreeSet<CallId>,
    names: &mut VariableNames,
    redact: &dyn Fn(&str) -> String,
) -> BTreeMap<LinkIndex, ExportedCapture> {
    let mut captures = BTreeMap::new();
    for step in steps {
        let params = recording.payloads().call_params(*step);
        let numbers = params.map(|params| number_paths(params.view()));
        for used in links.uses_in(*step) {
            let link = &links.links[used.link];
            let source = link.source.call;
            if !steps.contains(&source) {
                continue;
            }
            let capture = captures.entry(used.link).or_insert_with(|| {
                let path = &link.place.path;
                let text = string_at(recording, source, path);
                let part = text.zip(link.place.range.clone());
                ExportedCapture {
                    source,
                    name: names.add(&redact(last_key(&used.path))),
                    path: path.clone(),
                    regex: part.map(|(text, range)| regex_for(&text, range, redact)),
                }
            });
            let is_sent_as_number = numbers.as_ref().is_some_and(|all| all.contains(&used.path));
            if is_sent_as_number && !is_number(link.value.view()) {
                // A regex turns the digits in a string into a number.
                capture.regex.get_or_insert_with(|| ".+".to_owned());
            }
        }
    }
    captures
}

/// `params` with a mark at each of the `uses` that has a capture.
pub(super) fn mark_uses(
    params: Json,
    uses: &[LinkUse],
    captures: &BTreeMap<LinkIndex, ExportedCapture>,
) -> JsonBuf {
    let numbers = number_paths(params);
    let mut marks = Vec::new();
    let mut marked_uses = Vec::new();
    for used in uses {
        let Some(capture) = captures.get(&used.link) else {
            continue;
        };
        marked_uses.push(LinkUse {
            link: marks.len(),
            ..used.clone()
        });
        marks.push(if numbers.contains(&used.path) {
            number_mark(&capture.name)
        } else {
            mark(&capture.name)
        });
    }
    links::substitute(params, &marked_uses, |index| json_string(&marks[index]))
        .unwrap_or_else(|| params.into())
}

pub(super) fn json_string(text: &str) -> Option<JsonBuf> {
    Some(Json::parse(&Value::from(text).to_string()).ok()?.into())
}

/// The paths of all numbers in `params`.
fn number_paths(params: Json) -> HashSet<JsonPath> {
    let mut paths = HashSet::new();
    for_each_value(params, "params", |path, value| {
        if is_number(value) {
            paths.insert(path.clone());
        }
        true
    });
    paths
}

/// The string at a path in a call's result.
fn string_at(recording: &Recording, call: CallId, wanted: &JsonPath) -> Option<String> {
    let result = recording.final_answer(call)?.ok()?;
    let mut text = None;
    for_each_value(result.view(), "result", |path, value| {
        if path == wanted {
            text = value.string().map(String::from);
        }
        wanted.starts_with(path)
    });
    text
}

fn last_key(path: &JsonPath) -> &str {
    let key = path.iter().rev().find_map(|step| match step {
        PathStep::Key(key) => Some(key.as_str()),
        PathStep::Index(_) => None,
    });
    key.unwrap_or_default()
}

/// A regex whose group finds the part `range` of `text`, also if that part has another value.
fn regex_for(text: &str, range: Range<usize>, redact: &dyn Fn(&str) -> String) -> String {
    let before = &text[..range.start];
    let value = &text[range.clone()];
    let after = &text[range.end..];
    let group = if value.bytes().all(|byte| byte.is_ascii_digit()) {
        r"(\d+)"
    } else if value
        .chars()
        .all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
    {
        r"([\w-]+)"
    } else if value.contains(char::is_whitespace) {
        "(.+?)"
    } else {
        r"(\S+?)"
    };
    let mut end = String::new();
    if group.ends_with("?)") {
        // The group matches as little as it can, so the regex needs the text that follows the
        // value.
        let following = after
            .chars()
            .take_while(|c| c.is_ascii_punctuation())
            .take(2);
        let punctuation: String = following.collect();
        end = regex::escape(&punctuation);
        if group == "(.+?)" && punctuation.is_empty() {
            let next: String = after
                .chars()
                .take_while(|c| *c == ' ' || c.is_alphabetic())
                .take(8)
                .collect();
            end = if next.is_empty() {
                "(?m:$)".to_owned()
            } else {
                next
            };
        } else if after[punctuation.len()..]
            .chars()
            .next()
            .is_none_or(char::is_whitespace)
        {
            end += r"(?:\s|$)";
        }
    }

    // The words before the value, as far back as they are plain words that are not secret.
    let line = before.rsplit('\n').next().unwrap_or_default();
    let mut start = line.len();
    for word in line.split_inclusive(' ').rev().take(CONTEXT_WORDS) {
        if word.contains(|c: char| c.is_ascii_digit()) || redact(word) != word {
            break;
        }
        start -= word.len();
    }
    let context = regex::escape(&line[start..]);
    let finds_value = |source: &String| {
        let found = regex::Regex::new(source)
            .ok()
            .and_then(|regex| regex.captures(text)?.get(1));
        found.is_some_and(|found| found.range() == range)
    };
    let by_words = format!("{context}{group}{end}");
    if !context.is_empty() && finds_value(&by_words) {
        return by_words;
    }
    // Otherwise the value is found by its position.
    let in_word = before
        .rsplit(char::is_whitespace)
        .next()
        .unwrap_or_default();
    let word_count = before[..before.len() - in_word.len()]
        .split_whitespace()
        .count();
    let mut prefix = String::new();
    for piece in in_word.split_inclusive(|c: char| c.is_ascii_punctuation() && c != '-' && c != '_')
    {
        let separator =
            piece.trim_start_matches(|c: char| c.is_alphanumeric() || c == '-' || c == '_');
        prefix += &format!(r"[\w-]*{}", regex::escape(separator));
    }
    format!(r"^\s*(?:\S+\s+){{{word_count}}}{prefix}{group}{end}")
}
