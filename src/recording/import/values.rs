//! The JSON values in a text, each with its line number. A value may take one line or many.

use serde_json::value::RawValue;

use crate::protocol::Json;
use crate::text;

/// After this many values that failed to parse, each value must fit on its line. Otherwise every
/// failure could read to the end of the text, which would take quadratic time.
const MAX_LONG_FAILURES: usize = 32;

/// A JSON value, with the line of the file on which it starts.
#[derive(Clone, Copy)]
pub(super) struct LocatedJson<'a> {
    pub(super) line: u32,
    pub(super) json: Json<'a>,
}

/// A top-level object or array, or the number of a line that does not start one.
pub(super) type JsonPiece<'a> = Result<LocatedJson<'a>, u32>;

impl<'a> LocatedJson<'a> {
    /// The member `key`, unless it is `null`.
    pub(super) fn get(self, key: &str) -> Option<Self> {
        let member = self.json.get(key)?;
        if member.is_null() {
            return None;
        }
        self.locate(std::iter::once(member)).next()
    }

    pub(super) fn items(self) -> impl Iterator<Item = Self> {
        self.locate(self.json.items())
    }

    pub(super) fn members(self) -> impl Iterator<Item = Self> {
        self.locate(self.json.members().map(|(_, value)| value))
    }

    /// Gives each of `parts` its line number. They must be inside this value, and in order.
    fn locate(self, parts: impl Iterator<Item = Json<'a>>) -> impl Iterator<Item = Self> {
        let mut rest = self.json.text();
        let mut line = self.line;
        parts.map(move |json| {
            let (before, from_part) = rest.split_at(text::offset(rest, json.text()));
            rest = from_part;
            line += newlines(before);
            Self { line, json }
        })
    }
}

/// The items of the array, if the file is one array. Otherwise the pieces themselves.
pub(super) fn items_or_pieces<'a>(pieces: &[JsonPiece<'a>]) -> Vec<JsonPiece<'a>> {
    match pieces {
        [Ok(list)] if !list.json.is_object() => list.items().map(Ok).collect(),
        _ => pieces.to_vec(),
    }
}

/// The JSON value that `text` starts with, and what follows it.
pub(super) fn leading_value(text: &str) -> Option<(Json<'_>, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let json = values.next()?.ok()?.into();
    Some((json, &text[values.byte_offset()..]))
}

/// All top-level values of a text. If a value is cut off, its whole parts are found as values of
/// their own.
pub(super) fn top_level_values(mut rest: &str) -> Vec<JsonPiece<'_>> {
    let mut pieces = Vec::new();
    let mut line = 1;
    let mut failures = 0;
    loop {
        // In files that were joined with `cat`, the BOM of each further file lies between values.
        let start = rest.trim_start_matches(|c: char| c.is_whitespace() || ",\u{feff}".contains(c));
        line += newlines(&rest[..rest.len() - start.len()]);
        if start.is_empty() {
            return pieces;
        }
        let line_end = || start.find('\n').unwrap_or(start.len());
        let searched = if failures < MAX_LONG_FAILURES {
            start
        } else {
            &start[..line_end()]
        };
        let may_be_json = start.starts_with(['{', '[']);
        let value = if may_be_json {
            leading_value(searched)
        } else {
            None
        };
        let len = match value {
            Some((json, _)) => {
                pieces.push(Ok(LocatedJson { line, json }));
                line += newlines(json.text());
                json.text().len()
            }
            None => {
                pieces.push(Err(line));
                failures += usize::from(may_be_json);
                line_end()
            }
        };
        rest = &start[len..];
    }
}

fn newlines(text: &str) -> u32 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32
}
