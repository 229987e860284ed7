//! The secrets that a session has shown so far. They are replaced even where they have no name.

use std::collections::{BTreeSet, VecDeque};
use std::ops::{Bound, Range};
use std::sync::Arc;

use foldhash::HashMap;
use tiny_sort::stable::sort_by_key;

use super::hit::SecretHit;
use super::names;

/// The oldest secrets are forgotten when all together take more bytes than this.
const CAPACITY: usize = 8 << 20;
/// About what the collections below need for each secret, beside its text.
const OVERHEAD: usize = 96;
/// Of a longer secret only the start is kept.
const MAX_LENGTH: usize = 4096;
/// A shorter secret would be found by chance inside other words.
pub(super) const MIN_LENGTH: usize = 6;
/// A shorter piece of a secret tells too little to be worth hiding.
const MIN_PIECE: usize = 4;

/// How sure it is that a value is a credential.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SecretCertainty {
    /// Its own name says so, as in `"password":"swordfish"`.
    Named,
    /// The value may also be a user name beside a password, or a word of a sentence.
    Likely,
}

/// How sure it is that the value of a key named `name` is the secret itself.
pub(super) fn certainty_of(name: &str) -> SecretCertainty {
    if names::is_vague(name) {
        SecretCertainty::Likely
    } else {
        SecretCertainty::Named
    }
}

/// A set of secrets that can be searched for in a text. Its memory is limited.
#[derive(Default)]
pub(super) struct KnownSecrets {
    sorted: BTreeSet<Arc<str>>,
    oldest_first: VecDeque<Arc<str>>,
    /// How many secrets start with each group of bytes. One look-up here rules out most places in a
    /// text.
    starts: HashMap<[u8; MIN_PIECE], usize>,
    size: usize,
}

impl KnownSecrets {
    /// Remembers a secret, unless it is so ordinary that it would also be found in text that has no
    /// secret.
    pub(super) fn add(&mut self, secret: &str, certainty: SecretCertainty) {
        let secret = &secret[..secret.floor_char_boundary(MAX_LENGTH)];
        let is_plain = secret.len() < MIN_LENGTH || is_word(secret);
        let is_path = secret.starts_with('/') && !secret.contains(['+', '=']);
        if secret.len() < 3
            || self.sorted.contains(secret)
            || (certainty == SecretCertainty::Likely && (is_plain || is_path))
            || names::is_ordinary_word(secret)
            || names::is_secret_word(secret)
            || super::has_fingerprint(secret)
        {
            return;
        }
        self.insert(secret);
        // The secret as it is written in JSON, in JSON inside a string, in a URL, and in a test's
        // regex.
        let escaped = json_escaped(secret);
        self.insert(&json_escaped(&escaped));
        self.insert(&escaped);
        self.insert(&percent_encoded(secret));
        self.insert(&regex::escape(secret));
        // A private key is printed, and compared, line by line.
        for line in secret
            .lines()
            .filter(|line| line.len() >= 16 && !line.starts_with("-----"))
        {
            self.insert(line);
        }
    }

    fn insert(&mut self, secret: &str) {
        if self.sorted.contains(secret) {
            return;
        }
        let secret: Arc<str> = secret.into();
        if let Some(start) = secret.as_bytes().first_chunk() {
            *self.starts.entry(*start).or_default() += 1;
        }
        self.size += secret.len() + OVERHEAD;
        self.sorted.insert(secret.clone());
        self.oldest_first.push_back(secret);
        while self.size > CAPACITY
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.size -= oldest.len() + OVERHEAD;
            self.sorted.remove(&oldest);
            if let Some(start) = oldest.as_bytes().first_chunk()
                && let Some(count) = self.starts.get_mut(start)
            {
                *count -= 1;
                if *count == 0 {
                    self.starts.remove(start);
                }
            }
        }
    }

    pub(super) fn contains(&self, secret: &str) -> bool {
        self.sorted.contains(secret)
    }

    /// Where `text` has a whole secret, or the start of one before an ellipsis.
    pub(super) fn find(&self, text: &str) -> Vec<SecretHit> {
        let mut hits = Vec::new();
        if self.starts.is_empty() {
            return hits;
        }
        let ellipses = ellipses(text);
        for (at, start) in text.as_bytes().array_windows().enumerate() {
            if !self.starts.contains_key(start) {
                continue;
            }
            if let Some(secret) = self.longest_at_start_of(&text[at..])
                && counts_at(text, at..at + secret.len())
            {
                hits.push(SecretHit::at(text, at..at + secret.len()));
            }
            let next = ellipses.partition_point(|ellipsis| ellipsis.start < at + MIN_PIECE);
            if let Some(ellipsis) = ellipses.get(next)
                && let Some(secret) = self.first_starting_with(&text[at..ellipsis.start])
                && counts_at(text, at..ellipsis.start)
            {
                hits.push(SecretHit::piece_of(secret, at..ellipsis.start));
            }
        }
        hits
    }

    /// Finds a short secret that stands alone or in quotes, and the rest of a secret
    /// after an ellipsis.
    ///
    /// This is too slow, and finds too much, for a whole session. It suits the few
    /// lines of a report.
    pub(super) fn find_in_report(&self, text: &str) -> Vec<SecretHit> {
        let mut hits = Vec::new();
        for quoted in text.split(['"', '\'', '“', '”', '\\']) {
            if self.contains(quoted) {
                let at = crate::text::offset(text, quoted);
                hits.push(SecretHit::at(text, at..at + quoted.len()));
            }
        }
        for ellipsis in ellipses(text) {
            let rest = &text[ellipsis.end..];
            let is_end = |c: char| c.is_whitespace() || "\"'”…\\,;)]}".contains(c);
            let piece = rest
                .split(is_end)
                .next()
                .unwrap_or_default()
                .trim_end_matches(['-', '+', '.']);
            if piece.len() >= MIN_PIECE
                && !is_word(piece)
                && let Some(secret) = self.sorted.iter().find(|secret| secret.contains(piece))
            {
                hits.push(SecretHit::piece_of(
                    secret,
                    ellipsis.end..ellipsis.end + piece.len(),
                ));
            }
        }
        hits
    }

    fn longest_at_start_of(&self, mut text: &str) -> Option<&str> {
        loop {
            let up_to_text = (Bound::Unbounded, Bound::Included(text));
            let nearest = self.sorted.range::<str, _>(up_to_text).next_back()?;
            if text.starts_with(&**nearest) {
                return Some(nearest);
            }
            // If `text` starts with a secret, then `nearest` starts with that secret too. So only
            // the start that they share is searched again.
            let shared = nearest
                .bytes()
                .zip(text.bytes())
                .take_while(|(a, b)| a == b)
                .count();
            text = &text[..text.floor_char_boundary(shared)];
        }
    }

    fn first_starting_with(&self, piece: &str) -> Option<&str> {
        let from_piece = (Bound::Included(piece), Bound::Unbounded);
        let nearest = self.sorted.range::<str, _>(from_piece).next()?;
        if nearest.starts_with(piece) {
            Some(nearest)
        } else {
            None
        }
    }
}

/// Whether the match at `range` counts. A plain word or a number counts only if it stands alone.
fn counts_at(text: &str, range: Range<usize>) -> bool {
    let found = &text[range.clone()];
    let before = &text[..range.start];
    let after = &text[range.end..];
    if is_word(found) && found.len() < MIN_LENGTH {
        return after.starts_with('…') && !before.ends_with(char::is_alphanumeric);
    }
    let is_number = found.bytes().all(|byte| byte.is_ascii_digit());
    if !is_word(found) && !is_number && found.len() >= MIN_LENGTH {
        return true;
    }
    let continues_word = |c: char| c.is_alphanumeric() || c == '_';
    let follows_escape = [r"\n", r"\r", r"\t"]
        .iter()
        .any(|escape| before.ends_with(escape));
    (follows_escape || !before.ends_with(continues_word)) && !after.starts_with(continues_word)
}

/// Whether `text` could be an ordinary word.
pub(super) fn is_word(text: &str) -> bool {
    text.len() < 16 && text.chars().all(char::is_alphabetic)
}

/// Where `text` has `…` or `...`, in order.
fn ellipses(text: &str) -> Vec<Range<usize>> {
    let found = text.match_indices('…').chain(text.match_indices("..."));
    let mut ranges: Vec<_> = found
        .map(|(at, ellipsis)| at..at + ellipsis.len())
        .collect();
    sort_by_key(&mut ranges, |range| range.start);
    ranges
}

fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn percent_encoded(text: &str) -> String {
    let mut encoded = String::with_capacity(text.len());
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}
