//! A view of JSON that borrows the sender's own text.
//!
//! `serde_json::Value` rounds big numbers, merges duplicate keys and rejects lone surrogates and
//! deep nesting. An inspector must show all of these, so [`Json`] keeps the text, and uses
//! serde_json only to validate it.

mod arena;
mod edit;
mod index;
mod nesting;
mod path;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::Deserializer as _;
use serde::de::Visitor;
use serde_json::value::RawValue;

pub(crate) use arena::{ArenaPosition, JsonArena};
pub(crate) use edit::{JsonEdit, JsonMembers};
use index::IndexEntry;
pub(crate) use index::JsonIndexer;
pub(crate) use nesting::JsonEndFinder;
pub(crate) use path::{JsonPath, PathPattern, PathStep};

/// One valid JSON value, without space around it.
#[derive(Clone, Copy, Debug, Eq)]
pub(crate) struct Json<'a> {
    text: &'a str,
    /// The positions of the values inside this one. If the index is empty, a lookup scans `text`.
    index: &'a [IndexEntry],
}

impl PartialEq for Json<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// The lexical classes of JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JsonToken {
    Open,
    Close,
    Comma,
    Colon,
    String,
    Number,
    /// `true`, `false` or `null`.
    Keyword,
}

impl<'a> Json<'a> {
    /// Checks that `text` is one JSON value. Nothing is copied.
    pub(crate) fn parse(text: &'a str) -> Result<Self, serde_json::Error> {
        serde_json::from_str::<&RawValue>(text).map(Self::from)
    }

    /// Wraps text that is known to be one valid JSON value.
    fn from_valid(text: &'a str) -> Self {
        Self { text, index: &[] }
    }

    /// The value exactly as it was written.
    pub(crate) fn text(self) -> &'a str {
        self.text
    }

    pub(crate) fn is_object(self) -> bool {
        self.text.starts_with('{')
    }

    pub(crate) fn is_null(self) -> bool {
        self.text == "null"
    }

    pub(crate) fn is_true(self) -> bool {
        self.text == "true"
    }

    /// The value as a number, if it is written in a form that `T` can parse.
    pub(crate) fn number<T: std::str::FromStr>(self) -> Option<T> {
        self.text.parse().ok()
    }

    /// A whole number that is not negative. JSON Schema also counts `12.0` as an integer.
    pub(crate) fn whole_number(self) -> Option<u64> {
        self.text
            .strip_suffix(".0")
            .unwrap_or(self.text)
            .parse()
            .ok()
    }

    /// The text of a string; a lone surrogate becomes U+FFFD.
    pub(crate) fn string(self) -> Option<Cow<'a, str>> {
        let [b'"', inner @ .., b'"'] = self.text.as_bytes() else {
            return None;
        };
        if !inner.contains(&b'\\') {
            return Some(Cow::Borrowed(&self.text[1..1 + inner.len()]));
        }
        let mut parser = serde_json::Deserializer::from_str(self.text);
        parser.deserialize_bytes(LossyString).ok().map(Cow::Owned)
    }

    /// The members of an object in their order, duplicates included; nothing for other values.
    pub(crate) fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        let mut entries = IndexEntry::siblings(self.index);
        let mut children = self.children('{');
        std::iter::from_fn(move || {
            if self.index.is_empty() || !self.is_object() {
                return Some((children.next()?.string()?, children.next()?));
            }
            let (entry, descendants) = entries.next()?;
            let key = Cow::Borrowed(&self.text[entry.key()]);
            Some((key, self.child(entry, descendants)))
        })
    }

    /// The items of an array; nothing for other values.
    pub(crate) fn items(self) -> impl Iterator<Item = Json<'a>> {
        let mut entries = IndexEntry::siblings(self.index);
        let mut children = self.children('[');
        std::iter::from_fn(move || {
            if self.index.is_empty() || self.is_object() {
                return children.next();
            }
            let (entry, descendants) = entries.next()?;
            Some(self.child(entry, descendants))
        })
    }

    /// The member or item that an entry of the index stands for.
    #[inline(always)]
    fn child(self, entry: IndexEntry, descendants: &'a [IndexEntry]) -> Self {
        Self {
            text: &self.text[entry.value()],
            index: descendants,
        }
    }

    /// Looks up several members in one pass. Of duplicate keys the last counts, as in every SDK.
    #[inline(always)]
    pub(crate) fn pick<const N: usize>(self, keys: [&str; N]) -> [Option<Json<'a>>; N] {
        let mut found = [None; N];
        if !self.is_object() {
            return found;
        }
        if self.index.is_empty() {
            self.scan_for(&keys, &mut found);
        } else {
            for (entry, descendants) in IndexEntry::siblings(self.index) {
                let key = &self.text.as_bytes()[entry.key()];
                // Testing the length and the first byte saves most calls of `memcmp`.
                let is_key = |wanted: &&str| {
                    let wanted = wanted.as_bytes();
                    wanted.len() == key.len() && wanted.first() == key.first() && wanted == key
                };
                if let Some(position) = keys.iter().position(is_key) {
                    found[position] = Some(self.child(entry, descendants));
                }
            }
        }
        found
    }

    /// [`Self::pick`] for a value that has no index.
    fn scan_for(self, keys: &[&str], found: &mut [Option<Json<'a>>]) {
        for (key, value) in self.members() {
            if let Some(position) = keys.iter().position(|wanted| *wanted == key) {
                found[position] = Some(value);
            }
        }
    }

    /// The member `key`, if this value is an object that has one.
    #[inline(always)]
    pub(crate) fn get(self, key: &str) -> Option<Json<'a>> {
        self.pick([key])[0]
    }

    /// The member `key`, if that member is a string.
    pub(crate) fn get_string(self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key)?.string()
    }

    /// The value that `keys` lead to, through nested objects.
    pub(crate) fn at(self, keys: &[&str]) -> Option<Json<'a>> {
        keys.iter().try_fold(self, |json, key| json.get(key))
    }

    /// The bytes that this value takes up in `whole`, the text from which it was parsed.
    pub(crate) fn range_in(self, whole: &str) -> Range<usize> {
        let start = crate::text::offset(whole, self.text);
        start..start + self.text.len()
    }

    /// The members at any depth whose value is a string. A key is as written, without its quotes.
    pub(crate) fn string_members(self) -> impl Iterator<Item = (&'a str, Json<'a>)> {
        let mut last_two = ["", ""];
        self.tokens().filter_map(move |(token, text)| {
            let [key, separator] = last_two;
            last_two = [separator, text];
            if token == JsonToken::String && separator == ":" {
                Some((key.trim_matches('"'), Self::from_valid(text)))
            } else {
                None
            }
        })
    }

    /// Every token with its text; only the space between them is dropped.
    pub(crate) fn tokens(self) -> impl Iterator<Item = (JsonToken, &'a str)> {
        let mut rest = self.text;
        std::iter::from_fn(move || {
            rest = rest.trim_ascii_start();
            let (token, len) = match rest.as_bytes().first()? {
                b'{' | b'[' => (JsonToken::Open, 1),
                b'}' | b']' => (JsonToken::Close, 1),
                b',' => (JsonToken::Comma, 1),
                b':' => (JsonToken::Colon, 1),
                b'"' => (JsonToken::String, value_len(rest.as_bytes())),
                b't' | b'f' | b'n' => (JsonToken::Keyword, value_len(rest.as_bytes())),
                _ => (JsonToken::Number, value_len(rest.as_bytes())),
            };
            let text = rest.get(..len)?;
            rest = &rest[len..];
            Some((token, text))
        })
    }

    /// The value on one line, without space between its tokens.
    pub(crate) fn compact(self) -> String {
        self.tokens().map(|(_, text)| text).collect()
    }

    /// Calls `emit` for each piece of [`Self::pretty`], so that the caller can colour the tokens.
    /// For space and line breaks, the token is `None`.
    pub(crate) fn lay_out(self, mut emit: impl FnMut(Option<JsonToken>, &str)) {
        // Deeper levels share the last indent, so the output stays linear in the input.
        const BREAK: &str = "\n                                                                ";
        let mut depth = 0_usize;
        let mut previous = JsonToken::Colon;
        for (token, text) in self.tokens() {
            if token == JsonToken::Close {
                depth = depth.saturating_sub(1);
            }
            let starts_line = match (previous, token) {
                (JsonToken::Open, JsonToken::Close) => false,
                (JsonToken::Open | JsonToken::Comma, _) | (_, JsonToken::Close) => true,
                _ => false,
            };
            if starts_line {
                emit(None, &BREAK[..BREAK.len().min(1 + 2 * depth)]);
            }
            emit(Some(token), text);
            match token {
                JsonToken::Open => depth += 1,
                JsonToken::Colon => emit(None, " "),
                _ => {}
            }
            previous = token;
        }
    }

    /// The value on indented lines.
    pub(crate) fn pretty(self) -> String {
        let mut out = String::with_capacity(self.text.len());
        self.lay_out(|_, text| out.push_str(text));
        out
    }

    /// The values directly inside a container that starts with `open`; keys count as values.
    fn children(self, open: char) -> impl Iterator<Item = Json<'a>> {
        let mut rest = self.text.strip_prefix(open).unwrap_or_default();
        std::iter::from_fn(move || {
            let start = rest
                .bytes()
                .position(|b| b > b' ' && b != b',' && b != b':')?;
            rest = &rest[start..];
            if rest.starts_with(['}', ']']) {
                return None;
            }
            let (child, after_child) = rest.split_at_checked(value_len(rest.as_bytes()))?;
            rest = after_child;
            Some(Self::from_valid(child))
        })
    }
}

/// A [`Json`] that owns its text, and is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct JsonBuf(std::sync::Arc<str>);

impl JsonBuf {
    /// Borrows the value, in order to read it.
    pub(crate) fn view(&self) -> Json<'_> {
        Json::from_valid(&self.0)
    }
}

impl From<Json<'_>> for JsonBuf {
    fn from(json: Json) -> Self {
        Self(json.text.into())
    }
}

impl<'a> From<&'a RawValue> for Json<'a> {
    fn from(raw: &'a RawValue) -> Self {
        Self::from_valid(raw.get())
    }
}

/// A JSON value that can be put into a message exactly as it is written.
pub(crate) trait JsonText {
    /// The value as valid JSON text.
    fn json_text(&self) -> Cow<'_, str>;
}

impl JsonText for Json<'_> {
    fn json_text(&self) -> Cow<'_, str> {
        self.text.into()
    }
}

impl JsonText for JsonBuf {
    fn json_text(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.0)
    }
}

impl JsonText for serde_json::Value {
    fn json_text(&self) -> Cow<'_, str> {
        self.to_string().into()
    }
}

impl<T: JsonText + ?Sized> JsonText for &T {
    fn json_text(&self) -> Cow<'_, str> {
        T::json_text(self)
    }
}

/// The length of the first value in `valid`, which is a part of a valid JSON text.
fn value_len(valid: &[u8]) -> usize {
    if !matches!(valid.first(), Some(b'"' | b'{' | b'[')) {
        let ends_scalar = |b: &u8| matches!(b, b',' | b'}' | b']' | ..=b' ');
        return valid.iter().position(ends_scalar).unwrap_or(valid.len());
    }
    let mut at = 0;
    let mut depth = 0_usize;
    while let Some(byte) = valid.get(at) {
        at += 1;
        match byte {
            b'"' => at = string_end(valid, at),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 {
            break;
        }
    }
    at
}

/// The position just past the quote that closes the string in which `at` lies.
fn string_end(valid: &[u8], mut at: usize) -> usize {
    while let Some(found) = valid
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        at += found + 1;
        if valid[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    valid.len()
}

/// Reads a string as bytes, because serde_json then accepts lone surrogates instead of failing.
struct LossyString;

impl Visitor<'_> for LossyString {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}
