//! Finding secrets in JSON by their keys, token by token, so that no depth can overflow the stack.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::hit::SecretHit;
use super::known::{self, SecretCertainty, certainty_of};
use super::names;
use super::search::{SecretSearch, TextPlace};
use crate::protocol::{Json, JsonToken, meta};
use crate::text::offset;

/// A number with fewer digits is taken for a count or a switch, even under a secret's key.
const MIN_SECRET_DIGITS: usize = 4;
/// Members whose keys are names that a peer chose, and whose values are schemas or questions.
const NAMED_SCHEMAS: &[&str] = &[
    "$defs",
    "definitions",
    "dependentRequired",
    "dependentSchemas",
    "inputRequests",
    "inputResponses",
    "patternProperties",
    "properties",
];
/// The members of such a schema, or of an answer, that hold a real value.
const VALUE_KEYS: &[&str] = &["const", "content", "default", "examples"];
/// Members whose arrays list names, so that what follows `password` is another name.
const NAME_LISTS: &[&str] = &[
    "attributes",
    "columns",
    "enum",
    "exclude",
    "fields",
    "include",
    "keys",
    "keywords",
    "labels",
    "loc",
    "names",
    "path",
    "required",
    "scopes",
    "select",
    "tags",
];
/// The members of a table that name its columns.
const COLUMNS: &[&str] = &[
    "cols",
    "columnNames",
    "column_names",
    "columns",
    "fields",
    "header",
    "headers",
];
/// The members of a table that hold its rows.
const ROWS: &[&str] = &["data", "records", "results", "rows", "values"];

/// What a value holds, judging by the keys that lead to it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ValueContent {
    Anything,
    Secrets,
    /// The schema of a secret, or the question for one.
    SecretSchema,
}

/// An object or array whose end has not been read yet.
struct OpenContainer<'a> {
    is_object: bool,
    holds: ValueContent,
    /// The key of the current member.
    key: Option<Cow<'a, str>>,
    /// The name of a secret whose value may follow: an object's `name` member, or the item before.
    secret_name: Option<Cow<'a, str>>,
    /// How many items or members came before the current one.
    position: usize,
    /// A value of a name-value pair. It is a secret if the name, which may come later, is that of a
    /// secret.
    possible_secret: Option<&'a str>,
    /// If the container is a table: the names of the columns that may hold secrets, by their
    /// position.
    columns: BTreeMap<usize, Cow<'a, str>>,
    /// The text of each cell, with its column's position. The names may come after the rows.
    cells: Vec<(usize, &'a str)>,
}

impl<'a> OpenContainer<'a> {
    fn new(is_object: bool, holds: ValueContent, key: Option<Cow<'a, str>>) -> Self {
        Self {
            is_object,
            holds,
            key,
            secret_name: None,
            position: 0,
            possible_secret: None,
            columns: BTreeMap::new(),
            cells: Vec::new(),
        }
    }
}

impl SecretSearch {
    /// The secrets in `json`, which is the value of `key`, if that is given.
    pub(super) fn in_json(
        &self,
        json: Json,
        key: Option<&str>,
        place: TextPlace,
    ) -> Vec<SecretHit> {
        let mut open = vec![OpenContainer::new(
            key.is_some(),
            ValueContent::Anything,
            key.map(Cow::Borrowed),
        )];
        let mut hits = Vec::new();
        let mut add = |found: Vec<SecretHit>, token: &str| {
            hits.extend(
                found
                    .into_iter()
                    .map(|hit| hit.shifted(offset(json.text(), token))),
            );
        };
        for (token, text) in json.tokens() {
            let is_key = open
                .last()
                .is_some_and(|level| level.is_object && level.key.is_none());
            match token {
                JsonToken::Open => {
                    let holds = self.content_of_next(&open, true);
                    if let Some(array) = open.last_mut().filter(|level| !level.is_object) {
                        array.secret_name = None;
                    }
                    open.push(OpenContainer::new(text == "{", holds, None));
                }
                JsonToken::Close => {
                    let Some(level) = open.pop() else { continue };
                    for cell in self.secret_cells(&level) {
                        add(self.in_secret_token(cell, SecretCertainty::Named), cell);
                    }
                    let is_pair = if level.is_object {
                        level.secret_name.is_some()
                    } else {
                        level.position == 1
                    };
                    if is_pair && let Some(value) = level.possible_secret {
                        add(self.in_secret_token(value, SecretCertainty::Named), value);
                    }
                }
                JsonToken::Comma => {
                    if let Some(level) = open.last_mut() {
                        level.key = None;
                        level.position += 1;
                    }
                }
                JsonToken::String if is_key => {
                    let key = string_in(text);
                    add(
                        in_literal(self.in_key(&key, &open, place), text).collect(),
                        text,
                    );
                    if let Some(level) = open.last_mut() {
                        level.key = Some(key);
                    }
                }
                JsonToken::String | JsonToken::Number if is_protocol_value(&open, place) => {}
                JsonToken::String => {
                    let string = string_in(text);
                    let found = match self.certainty(&string, &open) {
                        Some(certainty) => self.mark_as_secret(&string, certainty),
                        None if key_of(&open) == Some("blob") => self.in_blob(&string, place),
                        None => self.hits(&string, inside(place)),
                    };
                    add(in_literal(found, text).collect(), text);
                    self.note_table(&mut open, &string, text);
                    self.note_pair(&mut open, string, text);
                }
                JsonToken::Number => {
                    if self.is_secret_number(text, &open) || self.is_known_number(text) {
                        add(self.in_secret_token(text, SecretCertainty::Named), text);
                    } else if text.len() >= MIN_SECRET_DIGITS {
                        self.note_table(&mut open, text, text);
                        self.note_pair(&mut open, text.into(), text);
                    }
                }
                JsonToken::Keyword | JsonToken::Colon => {}
            }
        }
        hits
    }

    /// The hits for a string or number token that is a secret as a whole.
    fn in_secret_token(&self, token: &str, certainty: SecretCertainty) -> Vec<SecretHit> {
        if token.starts_with('"') {
            return in_literal(self.mark_as_secret(&string_in(token), certainty), token).collect();
        }
        let hits = self.mark_as_secret(token, certainty).into_iter();
        hits.map(|hit| SecretHit {
            quote: "\"".into(),
            ..hit
        })
        .collect()
    }

    /// The secrets in a resource in base64, such as a `.env` file. If the decoded text has a secret,
    /// the whole blob is one.
    fn in_blob(&self, blob: &str, place: TextPlace) -> Vec<SecretHit> {
        let Ok(bytes) = BASE64_STANDARD.decode(blob) else {
            return self.hits(blob, inside(place));
        };
        match str::from_utf8(&bytes) {
            Ok(text) if !self.hits(text, inside(place)).is_empty() => {
                vec![SecretHit::at(blob, 0..blob.len())]
            }
            _ => self.hits(blob, inside(place)),
        }
    }

    /// The secrets in an object's key.
    fn in_key(&self, key: &str, open: &[OpenContainer], place: TextPlace) -> Vec<SecretHit> {
        // The keys of a message, and of its params or result, are the protocol's. `open` also has
        // one level for the text as a whole.
        if place == TextPlace::Payload && open.len() <= 3 && is_in_message_body(open) {
            return Vec::new();
        }
        let mut hits = self.hits(key, inside(place));
        // A password may happen to be the same word as a key.
        hits.retain(|hit| !known::is_word(&hit.secret) || self.matches_custom_pattern(key));
        hits
    }

    /// How sure it is that the next string value is a secret; `None` if it is not one.
    fn certainty(&self, string: &str, open: &[OpenContainer]) -> Option<SecretCertainty> {
        let (level, outer) = open.split_last()?;
        if self.content_of_next(open, false) == ValueContent::Secrets {
            return Some(match level.key.as_deref() {
                Some(key) if self.is_secret_key(key) => certainty_of(key),
                Some(key) if is_value_key(key) && level.secret_name.is_some() => {
                    SecretCertainty::Named
                }
                _ => SecretCertainty::Likely,
            });
        }
        if key_of(open).is_some_and(|key| names::is_pin(key, string)) {
            return Some(SecretCertainty::Named);
        }
        if level.is_object {
            return None;
        }
        let name = level.secret_name.as_deref()?;
        let is_secret = if name.starts_with("--") {
            !string.starts_with("--")
        } else {
            // The array may be a flat list of names and values, as Node.js gives headers. It may
            // also be only a list of names.
            let is_header = name.contains('-') || name.eq_ignore_ascii_case("authorization");
            let has_digit = string.contains(|c: char| c.is_ascii_digit());
            let looks_like_name =
                (names::is_identifier(string) && !has_digit) || describes_secret(string);
            level.position % 2 == 1
                && !is_name_list(outer)
                && !looks_like_name
                && (is_header || !names::is_vague(name) && !string.contains(' '))
        };
        if is_secret {
            Some(certainty_of(name))
        } else {
            None
        }
    }

    /// Takes note of a value that may be either half of a name-value pair.
    fn note_pair<'a>(&self, open: &mut [OpenContainer<'a>], value: Cow<'a, str>, token: &'a str) {
        let Some((level, outer)) = open.split_last_mut() else {
            return;
        };
        let names_secret = || {
            names::is_identifier(&value)
                && !value.starts_with("--no-")
                && self.is_secret_key(&value)
        };
        match level.key.as_deref() {
            Some(key) if is_name_key(key) && names_secret() => level.secret_name = Some(value),
            Some(key) if is_value_key(key) => level.possible_secret = Some(token),
            Some(_) => {}
            None => {
                // `[["password","x"]]` is a pair, unless it describes a column or lists two names.
                let is_in_array =
                    outer.len() > 1 && outer.last().is_some_and(|parent| !parent.is_object);
                let is_header = level
                    .secret_name
                    .as_deref()
                    .is_some_and(is_credential_header);
                if level.position == 1
                    && level.secret_name.is_some()
                    && (is_in_array || is_header)
                    && !is_name_list(outer)
                    && !describes_secret(&value)
                    && !names::is_secret_word(&value)
                    && !is_credential_header(&value)
                    && !value.starts_with("--")
                {
                    level.possible_secret = Some(token);
                }
                level.secret_name = if names_secret() { Some(value) } else { None };
            }
        }
    }

    /// Takes note of a value that is a table's cell, or the name of one of its columns.
    fn note_table<'a>(&self, open: &mut [OpenContainer<'a>], value: &str, token: &'a str) {
        let is_at = |table: &OpenContainer, keys: &[&str]| {
            table.key.as_deref().is_some_and(|key| keys.contains(&key))
        };
        let (table, position) = match open {
            [.., table, rows, row] if is_at(table, ROWS) && !rows.is_object && !row.is_object => {
                table.cells.push((row.position, token));
                return;
            }
            [.., table, list] if is_at(table, COLUMNS) && !list.is_object => (table, list.position),
            [.., table, list, column]
                if is_at(table, COLUMNS) && column.key.as_deref().is_some_and(is_name_key) =>
            {
                (table, list.position)
            }
            _ => return,
        };
        if self.is_secret_key(value) || names::may_be_pin(value) {
            table.columns.insert(position, string_in(token));
        }
    }

    /// The cells of a table that are in a secret's column.
    fn secret_cells<'a>(&self, table: &OpenContainer<'a>) -> Vec<&'a str> {
        let mut secrets = Vec::new();
        for &(position, cell) in &table.cells {
            let Some(name) = table.columns.get(&position) else {
                continue;
            };
            let value = cell.trim_matches('"');
            if (self.is_secret_key(name) && !describes_secret(value)) || names::is_pin(name, value)
            {
                secrets.push(cell);
            }
        }
        secrets
    }

    /// Whether the next number is a secret. A short one is a secret only under a key that the user
    /// has named.
    fn is_secret_number(&self, number: &str, open: &[OpenContainer]) -> bool {
        let mut keys = open
            .iter()
            .rev()
            .take(8)
            .filter_map(|level| level.key.as_deref());
        key_of(open).is_some_and(|key| names::is_pin(key, number))
            || self.content_of_next(open, false) == ValueContent::Secrets
                && (number.len() >= MIN_SECRET_DIGITS || keys.any(|key| self.is_custom_key(key)))
    }

    /// Whether the number was a secret before. Outside a report it must be longer, because in a
    /// whole session a short number appears again by chance.
    fn is_known_number(&self, number: &str) -> bool {
        let min_length = if self.is_for_report {
            MIN_SECRET_DIGITS
        } else {
            known::MIN_LENGTH
        };
        number.len() >= min_length && self.known.read().contains(number)
    }

    /// What the next value holds.
    fn content_of_next(&self, open: &[OpenContainer], is_container: bool) -> ValueContent {
        let Some((level, outer)) = open.split_last() else {
            return ValueContent::Anything;
        };
        let key = level.key.as_deref();
        let is_named = key_of(outer).is_some_and(|key| NAMED_SCHEMAS.contains(&key));
        match (level.holds, key) {
            (ValueContent::Secrets, Some(key @ ("type" | "scheme")))
                if !self.is_custom_key(key) =>
            {
                ValueContent::Anything
            }
            (ValueContent::Secrets, _) => ValueContent::Secrets,
            (ValueContent::SecretSchema, Some(key)) if VALUE_KEYS.contains(&key) => {
                ValueContent::Secrets
            }
            (_, Some(key)) if level.secret_name.is_some() && is_value_key(key) => {
                ValueContent::Secrets
            }
            (_, Some(key)) if self.is_secret_key(key) => {
                if is_container && is_named {
                    ValueContent::SecretSchema
                } else {
                    ValueContent::Secrets
                }
            }
            _ => ValueContent::Anything,
        }
    }
}

/// The secret's name, if `object` is a pair such as `{"name":"DB_PASSWORD","value":…}`.
pub(crate) fn secret_name_in(object: Json) -> Option<String> {
    let values = object.members().filter(|(key, _)| is_name_key(key));
    let mut strings = values.filter_map(|(_, value)| value.string());
    strings
        .find(|name| names::is_identifier(name) && names::is_secret_key(name))
        .map(Cow::into_owned)
}

/// The content of a string token.
fn string_in(token: &str) -> Cow<'_, str> {
    Json::parse(token)
        .ok()
        .and_then(Json::string)
        .unwrap_or_default()
}

/// The place of the text inside a string that stands at `place`.
fn inside(place: TextPlace) -> TextPlace {
    match place {
        TextPlace::Payload => TextPlace::Nested(1),
        TextPlace::Nested(depth) => TextPlace::Nested(depth + 1),
    }
}

/// `name`, `Key`, `ParameterKey`, `header` and the like.
fn is_name_key(key: &str) -> bool {
    let endings = ["name", "key", "header", "field", "param", "variable"];
    endings.iter().any(|ending| ends_in(key, ending)) || matches!(key, "k" | "id" | "label")
}

fn is_value_key(key: &str) -> bool {
    ends_in(key, "value") || matches!(key, "v" | "val" | "values")
}

fn ends_in(key: &str, ending: &str) -> bool {
    let start = key.len().saturating_sub(ending.len());
    key.as_bytes()[start..].eq_ignore_ascii_case(ending.as_bytes())
}

/// Whether a value only describes a secret, as the column types `text` and `varchar(80)` do.
fn describes_secret(value: &str) -> bool {
    names::is_ordinary_word(value.split('(').next().unwrap_or_default())
}

fn is_credential_header(name: &str) -> bool {
    ["authorization", "cookie", "x-api-key"]
        .iter()
        .any(|ending| ends_in(name, ending))
}

/// Whether the array inside `outer` lists names.
fn is_name_list(outer: &[OpenContainer]) -> bool {
    let nearest_key = outer
        .iter()
        .rev()
        .take(2)
        .find_map(|level| level.key.as_deref());
    nearest_key.is_some_and(|key| NAME_LISTS.contains(&key))
}

/// The key of the member that is being read.
fn key_of<'a>(open: &'a [OpenContainer]) -> Option<&'a str> {
    open.last()?.key.as_deref()
}

/// Whether the position is inside the params, result or error of a message.
fn is_in_message_body(open: &[OpenContainer]) -> bool {
    let first = open.iter().take(3).find_map(|level| level.key.as_deref());
    first.is_some_and(|key| matches!(key, "params" | "result" | "error"))
}

/// Whether the next value is one by which messages are paired and paged.
fn is_protocol_value(open: &[OpenContainer], place: TextPlace) -> bool {
    if place != TextPlace::Payload || open.len() > 5 {
        return false;
    }
    let path: Vec<&str> = open
        .iter()
        .filter_map(|level| level.key.as_deref())
        .collect();
    matches!(
        path[..],
        ["jsonrpc" | "id" | "method"]
            | ["error", "code"]
            | [
                "params",
                "cursor" | "requestId" | "taskId" | meta::PROGRESS_TOKEN
            ]
            | [
                "result",
                "nextCursor" | "taskId" | "resultType" | "protocolVersion"
            ]
            | ["result", "task", "taskId"]
            | [
                _,
                "_meta",
                meta::PROGRESS_TOKEN | meta::SUBSCRIPTION_ID | meta::PROTOCOL_VERSION
            ]
    )
}

/// Moves hits from their places in a string's content to their places in `literal`, its JSON.
fn in_literal(mut hits: Vec<SecretHit>, literal: &str) -> impl Iterator<Item = SecretHit> {
    let ranges = hits.iter_mut().map(|hit| &mut hit.range);
    let mut edges: Vec<_> = ranges
        .flat_map(|range| [&mut range.start, &mut range.end])
        .collect();
    edges.sort_unstable();
    // `decoded` in the content is the same place as `at` in the literal.
    let mut decoded = 0;
    let mut at = 1;
    for edge in edges {
        while decoded < *edge && at + 1 < literal.len() {
            let (literal_length, decoded_length) = next_unit(&literal.as_bytes()[at..]);
            at += literal_length;
            decoded += decoded_length;
        }
        *edge = at;
    }
    hits.into_iter().map(|hit| SecretHit {
        quote: hit.quote.replace('\\', r"\\").replace('"', r#"\""#),
        ..hit
    })
}

/// The length of the byte or escape that `rest` starts with, before and after [`Json::string`] has
/// decoded it.
fn next_unit(rest: &[u8]) -> (usize, usize) {
    let unit = |at: usize| {
        let digits = rest.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    match (unit(0), unit(6)) {
        (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, 4),
        // Each of a lone surrogate's three bytes becomes U+FFFD.
        (Some(unit), _) => (6, char::from_u32(unit.into()).map_or(9, char::len_utf8)),
        _ if rest.starts_with(b"\\") => (2, 1),
        _ => (1, 1),
    }
}
