//! Works out what a value stands for, from its key, the words before it, and the tool's name.
//!
//! The number 1 may be an order, a customer or a quantity. Only its name tells these apart.

use std::ops::Range;

use super::scalars::{Scalar, ScalarKind};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, ConnectionId, ConnectionKind};
use crate::analysis::name_words::{READING_VERBS, WRITING_VERBS, words_of_name};
use crate::protocol::PathStep;

/// A key or a label that ends with one of these words names an id.
const ID_WORDS: &str = "guid handle id ids pid ref token uid uuid";
/// These words name an id only in the result of a tool that creates something.
const NUMBER_WORDS: &str = "key no num number";
/// A tool with one of these words in its name creates something.
const CREATING_VERBS: &str = "add allocate begin book connect create generate insert launch login \
    make new open place register reserve save schedule spawn start submit upload";
/// A key with one of these words names something that is measured anew in each run.
const MEASUREMENT_WORDS: &str =
    "date duration elapsed latency millis ms port time timestamp took uptime";
/// In a tool's name, the words after these do not say what the tool returns.
const PREPOSITIONS: &str = "by for from in of on to with";
/// Keys that say nothing about the value under them.
const GENERAL_KEYS: &str = "arguments content contents data params result results \
    structuredContent text value";
/// Words before an id in a sentence that do not say what it is the id of.
const FILLER_WORDS: &str = "a added an and as by created has is its new successfully the with your";
/// How many bytes before a value are read for its name.
const MAX_LABEL_BYTES: usize = 64;

/// What links need to know about a call, other than its JSON.
#[derive(Clone, Debug)]
pub(crate) struct CallContext {
    pub(crate) call: CallId,
    pub(super) connection: ConnectionId,
    /// The connection is an HTTP session, for which a server may count its ids anew.
    has_session: bool,
    pub(super) method: String,
    /// What the tool works on, such as `order` for `create_order`.
    tool_nouns: Vec<String>,
    /// The tool's name says that it makes something.
    pub(super) creates: bool,
}

impl CallContext {
    /// A call in a session that has one connection. `tool` is empty if it calls none.
    pub(crate) fn new(call: CallId, method: &str, tool: &str) -> Self {
        let words = words_of_name(tool);
        Self {
            call,
            connection: ConnectionId::FIRST,
            has_session: false,
            method: method.to_owned(),
            creates: words.iter().any(|word| is_in(CREATING_VERBS, word))
                && !words.iter().any(|word| is_in(READING_VERBS, word)),
            tool_nouns: nouns_of_tool(&words),
        }
    }

    pub(crate) fn of_recorded(recording: &Recording, call: CallId) -> Self {
        let request = recording.session().call(call);
        let tool = match (&*request.method, &request.subject) {
            ("tools/call", Some(tool)) => &**tool,
            _ => "",
        };
        let connection = recording.view().connection_of_call(call);
        Self {
            connection: connection.id(),
            has_session: matches!(
                connection.kind(),
                ConnectionKind::HttpSession | ConnectionKind::SseStream
            ),
            ..Self::new(call, &request.method, tool)
        }
    }

    /// Whether a short id can mean the same thing in both calls.
    pub(super) fn shares_ids_with(&self, other: &Self) -> bool {
        self.connection == other.connection || !(self.has_session || other.has_session)
    }
}

/// The words of a tool's name without its verb, in the singular.
fn nouns_of_tool(words: &[String]) -> Vec<String> {
    let is_verb = |word: &String| {
        let lists = [READING_VERBS, WRITING_VERBS, CREATING_VERBS];
        lists.iter().any(|verbs| is_in(verbs, word))
    };
    let verb = words.iter().position(is_verb).unwrap_or(0);
    let others = words.iter().enumerate().filter(|(at, _)| *at != verb);
    others
        .map(|(_, word)| word)
        .take_while(|word| !is_in(PREPOSITIONS, word))
        .map(|word| singular(word))
        .collect()
}

/// What the text around a value says about the value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ValueName {
    /// Such as `parent` and `order` for the key `parent_order_id`. The last is the main one.
    pub(super) nouns: Vec<String>,
    /// The value is marked as an id, as in `order_id`, `#17` or `orders/17`.
    pub(super) is_id: bool,
    /// The value is the id of what this call has created.
    pub(super) is_created: bool,
}

impl ValueName {
    /// The name of the value at `range` in a scalar of a call.
    pub(super) fn of(context: &CallContext, scalar: Scalar, range: Range<usize>) -> Self {
        let mut name = if range.len() < scalar.text.len() {
            Self::in_text(context, scalar.text, range)
        } else if scalar.kind == ScalarKind::Key {
            Self::id_of(nouns_of_parent(context, scalar.path))
        } else {
            Self::of_key(context, scalar.path)
        };
        let is_in_result =
            matches!(scalar.path.first(), Some(PathStep::Key(key)) if key == "result");
        if context.creates && is_in_result && name.noun() == context.tool_nouns.last() {
            name.is_id |= name.noun().is_some();
            name.is_created = name.is_id;
        }
        name
    }

    pub(super) fn noun(&self) -> Option<&String> {
        self.nouns.last()
    }

    /// Whether the main noun of `source` is the main noun of this name. If this name is an id, any
    /// of its nouns counts.
    pub(super) fn has_noun_of(&self, source: &Self) -> bool {
        source.noun().is_some_and(|noun| {
            self.noun() == Some(noun) || (self.is_id && self.nouns.contains(noun))
        })
    }

    fn id_of(nouns: Vec<String>) -> Self {
        Self {
            nouns: nouns.iter().map(|noun| singular(noun)).collect(),
            is_id: true,
            is_created: false,
        }
    }

    fn unmarked(nouns: Vec<String>) -> Self {
        Self {
            nouns,
            ..Self::default()
        }
    }

    /// The name of a whole string or number. It comes from the keys of its path.
    fn of_key(context: &CallContext, path: &[PathStep]) -> Self {
        let Some((key, parent)) = last_key(path) else {
            return Self::default();
        };
        if is_in(GENERAL_KEYS, key) {
            // The result of a tool that counts orders is not an order.
            let nouns = if context.creates {
                context.tool_nouns.clone()
            } else {
                Vec::new()
            };
            return Self::unmarked(nouns);
        }
        let mut words = words_of_name(key);
        let is_id = words.pop_if(|word| is_in(ID_WORDS, word)).is_some();
        words.pop_if(|word| is_in(NUMBER_WORDS, word));
        if words.is_empty() {
            words = nouns_of_parent(context, parent);
        }
        if is_id {
            Self::id_of(words)
        } else if matches!(path.last(), Some(PathStep::Index(_))) {
            Self::unmarked(words.iter().map(|word| singular(word)).collect())
        } else {
            Self::unmarked(words)
        }
    }

    /// The name of a value that is only a part of a text. It comes from the words before the value.
    fn in_text(context: &CallContext, text: &str, range: Range<usize>) -> Self {
        let before = line_before(text, range.start);
        let after = &text[range.end..];
        if is_part_of_number(before.chars().rev()) || is_part_of_number(after.chars()) {
            return Self::default();
        }
        let (earlier, label, separator) = split_last_word(before);
        let mut words = words_of_name(label);
        let has_id_word = words.pop_if(|word| is_in(ID_WORDS, word)).is_some();
        if has_id_word && words.is_empty() {
            // Such as `customer ID: 17`.
            if let (_, noun, " ") = split_last_word(earlier) {
                words = words_of_name(noun);
            }
        }
        words.retain(|word| !is_in(FILLER_WORDS, word));
        if has_id_word || separator.ends_with(['#', '/']) {
            if words.is_empty() {
                words = context.tool_nouns.clone();
            }
            Self::id_of(words)
        } else if label.is_empty() && (after.starts_with([':', ']']) || is_bullet(before)) {
            // A line of a list, such as `17: Buy milk` or `- 17 Buy milk`.
            Self::unmarked(context.tool_nouns.clone())
        } else {
            Self::unmarked(words)
        }
    }
}

/// Whether the last key of a path names an id, as `id` and `requestId` do.
pub(super) fn has_id_key(path: &[PathStep]) -> bool {
    let last_word = last_key(path).and_then(|(key, _)| words_of_name(key).pop());
    last_word.is_some_and(|word| is_in(ID_WORDS, &word))
}

/// Whether the word before the position `at` names an id, as in `ID: 17`.
pub(super) fn has_id_label(text: &str, at: usize) -> bool {
    let (_, label, _) = split_last_word(line_before(text, at));
    let last_word = words_of_name(label).pop();
    last_word.is_some_and(|word| is_in(ID_WORDS, &word))
}

/// Whether the part `range` of a text is a number that counts things, as in `2 orders`.
pub(super) fn is_count(text: &str, range: Range<usize>) -> bool {
    let after = text[range.end..].strip_prefix(' ').unwrap_or_default();
    let next_word = after.split(|c: char| !c.is_alphabetic()).next();
    let before = line_before(text, range.start);
    // Short words such as `is`, `was` and `has` also end in `s`.
    let is_plural = |word: &str| word.len() > 3 && singular(word) != word;
    text[range.clone()]
        .bytes()
        .all(|byte| byte.is_ascii_digit())
        && next_word.is_some_and(is_plural)
        && !before.ends_with('#')
        && !is_bullet(before)
        && !has_id_label(text, range.start)
}

/// The text before the position `at` in its line, as far as it is read for a name.
fn line_before(text: &str, at: usize) -> &str {
    let start = text.ceil_char_boundary(at.saturating_sub(MAX_LABEL_BYTES));
    text[start..at].rsplit('\n').next().unwrap_or("")
}

fn is_bullet(line: &str) -> bool {
    matches!(line.trim_start(), "- " | "* " | "• ")
}

/// Whether the last key of a path names a measurement, as `elapsedMs` does.
pub(super) fn has_measurement_key(path: &[PathStep]) -> bool {
    let words = last_key(path).map(|(key, _)| words_of_name(key));
    words.is_some_and(|words| words.iter().any(|word| is_in(MEASUREMENT_WORDS, word)))
}

/// What the object at `path` is: an order for `orders[0]`, or else what the tool works on.
fn nouns_of_parent(context: &CallContext, path: &[PathStep]) -> Vec<String> {
    match last_key(path) {
        Some((key, _)) if !is_in(GENERAL_KEYS, key) => words_of_name(key),
        _ => context.tool_nouns.clone(),
    }
}

/// The last key of a path, and the steps before that key.
fn last_key(path: &[PathStep]) -> Option<(&str, &[PathStep])> {
    let mut steps = path.iter().enumerate().rev();
    steps.find_map(|(position, step)| match step {
        PathStep::Key(key) => Some((key.as_str(), &path[..position])),
        PathStep::Index(_) => None,
    })
}

/// The text before the last word, that word, and the characters after it.
fn split_last_word(text: &str) -> (&str, &str, &str) {
    let with_word = text.trim_end_matches(|c: char| !c.is_alphanumeric());
    let earlier = with_word.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
    (
        earlier,
        &with_word[earlier.len()..],
        &text[with_word.len()..],
    )
}

/// Whether the characters beside a value make it a part of a decimal number, a date or a time.
fn is_part_of_number(mut beside: impl Iterator<Item = char>) -> bool {
    matches!(beside.next(), Some('.' | '-' | ':'))
        && beside.next().is_some_and(|c| c.is_ascii_digit())
}

fn singular(noun: &str) -> String {
    if let Some(stem) = noun.strip_suffix("ies") {
        format!("{stem}y")
    } else if ["sses", "xes", "ches"]
        .iter()
        .any(|end| noun.ends_with(end))
    {
        noun[..noun.len() - 2].to_owned()
    } else if noun.ends_with("ss") {
        noun.to_owned()
    } else {
        noun.strip_suffix('s').unwrap_or(noun).to_owned()
    }
}

/// Whether `word` is one of the space-separated words in `list`.
fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
