//! Validates a JSON text and builds an index of the values in it, in one pass.
//!
//! The model and the rules look up about a dozen members of each message. With an index, no lookup
//! scans the text again. The scanner handles only ordinary messages. If it gives up, serde_json
//! decides whether the text is valid, and the value has no index.

use std::ops::Range;

use super::Json;

/// A text that is nested more deeply gets no index. This limits the scanner's recursion.
const MAX_DEPTH: u8 = 32;

/// A parser that indexes the text. It reuses one buffer, so it holds one index at a time.
#[derive(Default)]
pub(crate) struct JsonIndexer(Vec<IndexEntry>);

/// The position of one object member or array item, counted from the start of its container.
///
/// In an index, each entry is followed by the entries of all values inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct IndexEntry {
    /// The start and end of the key, without its quotes. An indexed key has no escape.
    key: [u16; 2],
    value: [u16; 2],
    /// How many of the following entries lie inside this value.
    descendants: u16,
}

impl IndexEntry {
    /// The top-level entries of `entries`, each with its descendants.
    pub(super) fn siblings(mut entries: &[Self]) -> impl Iterator<Item = (Self, &[Self])> {
        std::iter::from_fn(move || {
            let entry = *entries.split_off_first()?;
            Some((entry, entries.split_off(..usize::from(entry.descendants))?))
        })
    }

    pub(super) fn key(self) -> Range<usize> {
        self.key[0].into()..self.key[1].into()
    }

    pub(super) fn value(self) -> Range<usize> {
        self.value[0].into()..self.value[1].into()
    }
}

impl JsonIndexer {
    /// Accepts the same texts as [`Json::parse`], but the result is quicker to look into.
    pub(crate) fn parse<'a>(&'a mut self, text: &'a str) -> Option<Json<'a>> {
        self.0.clear();
        let value = text.trim_end_matches(['\n', '\r']);
        let mut scanner = IndexScanner {
            bytes: value.as_bytes(),
            entries: &mut self.0,
        };
        // Every offset and count is at most the length, so each of them fits in a `u16` too.
        if u16::try_from(value.len()).is_ok() && scanner.value(0, 0) == Some(value.len()) {
            return Some(Json {
                text: value,
                index: &self.0,
            });
        }
        Json::parse(text).ok()
    }
}

/// Each method takes the position at which to scan, and returns the position after what it scanned.
/// `None` means that the text is invalid or unusual.
struct IndexScanner<'a> {
    bytes: &'a [u8],
    entries: &'a mut Vec<IndexEntry>,
}

impl IndexScanner<'_> {
    #[inline(always)]
    fn value(&mut self, at: usize, depth: u8) -> Option<usize> {
        match self.bytes.get(at)? {
            b'"' => self.string(at),
            b'{' => self.container(at, b'}', depth),
            b'[' => self.container(at, b']', depth),
            b't' => self.keyword(at, b"true"),
            b'f' => self.keyword(at, b"false"),
            b'n' => self.keyword(at, b"null"),
            _ => self.number(at),
        }
    }

    /// Scans an object or array that ends with `close`, and adds an entry for each value in it.
    fn container(&mut self, start: usize, close: u8, depth: u8) -> Option<usize> {
        let span = |from: usize, to: usize| [(from - start) as u16, (to - start) as u16];
        let mut at = self.skip_spaces(start + 1);
        if let Some(end) = self.expect_byte(at, close) {
            return Some(end);
        }
        if depth == MAX_DEPTH {
            return None;
        }
        loop {
            let mut key = [0; 2];
            if close == b'}' {
                let key_start = self.expect_byte(at, b'"')?;
                let key_end = self.skip_plain_text(key_start);
                key = span(key_start, key_end);
                at = self.skip_spaces(self.expect_byte(key_end, b'"')?);
                at = self.skip_spaces(self.expect_byte(at, b':')?);
            }
            let position = self.entries.len();
            self.entries.push(IndexEntry::default());
            let end = self.value(at, depth + 1)?;
            let descendants = (self.entries.len() - position - 1) as u16;
            self.entries[position] = IndexEntry {
                key,
                value: span(at, end),
                descendants,
            };
            at = self.skip_spaces(end);
            match self.expect_byte(at, b',') {
                Some(next) => at = self.skip_spaces(next),
                None => return self.expect_byte(at, close),
            }
        }
    }

    #[inline(always)]
    fn string(&self, start: usize) -> Option<usize> {
        let mut at = self.skip_plain_text(start + 1);
        while let Some(escaped) = self.expect_byte(at, b'\\') {
            let length = match self.bytes.get(escaped..)? {
                [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 1,
                [b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 5,
                _ => return None,
            };
            at = self.skip_plain_text(escaped + length);
        }
        self.expect_byte(at, b'"')
    }

    /// Skips to the next quote, backslash or control character. It tests eight bytes at a time.
    #[inline(always)]
    fn skip_plain_text(&self, mut at: usize) -> usize {
        let repeated = |byte: u8| u64::from_le_bytes([byte; 8]);
        // Sets the top bit of each byte that is less than `bound`. The subtraction can also mark a
        // later byte by mistake, but only the first mark is used.
        let mark_below =
            |word: u64, bound: u8| word.wrapping_sub(repeated(bound)) & !word & repeated(0x80);
        let mark_equal = |word: u64, byte: u8| mark_below(word ^ repeated(byte), 1);
        while let Some(chunk) = self.bytes.get(at..).and_then(<[u8]>::first_chunk) {
            let word = u64::from_le_bytes(*chunk);
            let marks = mark_equal(word, b'"') | mark_equal(word, b'\\') | mark_below(word, b' ');
            if marks != 0 {
                return at + marks.trailing_zeros() as usize / 8;
            }
            at += 8;
        }
        self.skip_while(at, |byte| !matches!(byte, b'"' | b'\\' | ..b' '))
    }

    fn number(&self, start: usize) -> Option<usize> {
        let mut at = self.expect_byte(start, b'-').unwrap_or(start);
        at = self.expect_byte(at, b'0').or_else(|| self.digits(at))?;
        if let Some(fraction) = self.expect_byte(at, b'.') {
            at = self.digits(fraction)?;
        }
        match self.bytes.get(at..)? {
            [b'e' | b'E', b'+' | b'-', ..] => self.digits(at + 2),
            [b'e' | b'E', ..] => self.digits(at + 1),
            _ => Some(at),
        }
    }

    /// Scans one or more digits.
    fn digits(&self, start: usize) -> Option<usize> {
        let end = self.skip_while(start, |byte| byte.is_ascii_digit());
        if end > start { Some(end) } else { None }
    }

    fn keyword(&self, at: usize, word: &[u8]) -> Option<usize> {
        if self.bytes.get(at..)?.starts_with(word) {
            Some(at + word.len())
        } else {
            None
        }
    }

    fn expect_byte(&self, at: usize, byte: u8) -> Option<usize> {
        if self.bytes.get(at) == Some(&byte) {
            Some(at + 1)
        } else {
            None
        }
    }

    fn skip_spaces(&self, at: usize) -> usize {
        self.skip_while(at, |byte| byte == b' ')
    }

    fn skip_while(&self, mut at: usize, is_skipped: impl Fn(u8) -> bool) -> usize {
        while self.bytes.get(at).is_some_and(|byte| is_skipped(*byte)) {
            at += 1;
        }
        at
    }
}
