//! Splits a text into the parts that may be values of their own, and finds known values in a text.

use std::ops::Range;

use crate::text;

/// Only this many bytes of one string are searched.
const MAX_SEARCHED_BYTES: usize = 64 << 10;
/// A value inside a longer word is found only if it has at most this many boundaries.
const MAX_BOUNDARIES: usize = 32;
const WORD_SEPARATORS: &str = "\"'`,;()[]{}<>|*“”‘’";
const SEGMENT_SEPARATORS: &str = "/\\:?&=#@.";

/// The words of a text, without the quotes and punctuation around them. A path or URI is one word.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let searched = &text[..text.floor_char_boundary(MAX_SEARCHED_BYTES)];
    searched
        .split(|c: char| c.is_whitespace() || WORD_SEPARATORS.contains(c))
        .map(|word| word.trim_end_matches(['.', ':', '!', '?']))
        .filter(|word| !word.is_empty())
}

/// The parts of a word such as a path, a URI or `id=17`.
pub(super) fn segments(word: &str) -> impl Iterator<Item = &str> {
    word.split(|c| SEGMENT_SEPARATORS.contains(c))
        .filter(|segment| !segment.is_empty())
}

/// The bytes that `part` takes up in `text`, of which it must be a slice.
pub(super) fn range_of(part: &str, text: &str) -> Range<usize> {
    let start = text::offset(text, part);
    start..start + part.len()
}

/// The whole text, each of its words, and each segment of those words.
pub(super) fn parts(text: &str) -> Vec<Range<usize>> {
    let mut parts = vec![range_of(text, text)];
    for word in words(text) {
        // A fingerprint stands for a value that the recording does not have.
        if !word.starts_with("redacted:") {
            parts.push(range_of(word, text));
            parts.extend(segments(word).map(|segment| range_of(segment, text)));
        }
    }
    parts.dedup();
    parts
}

/// The parts of `text` for which `look_up` has a result, in order. The longest part wins, and no
/// part begins or ends between two letters or digits.
pub(super) fn find_all<T>(
    text: &str,
    mut look_up: impl FnMut(Range<usize>) -> Option<T>,
) -> Vec<(Range<usize>, T)> {
    if let Some(found) = look_up(0..text.len()) {
        return vec![(0..text.len(), found)];
    }
    let mut all_found = Vec::new();
    for word in words(text) {
        let word_range = range_of(word, text);
        let boundaries = boundaries(word, word_range.start);
        let mut searched_to = word_range.start;
        for (position, &start) in boundaries.iter().enumerate() {
            if start < searched_to {
                continue;
            }
            let near_ends = boundaries[position + 1..].iter().take(MAX_BOUNDARIES);
            let mut ends = std::iter::once(&word_range.end).chain(near_ends.rev());
            if let Some((end, found)) = ends.find_map(|&end| Some((end, look_up(start..end)?))) {
                all_found.push((start..end, found));
                searched_to = end;
            }
        }
    }
    all_found
}

/// The positions before the word's end at which a value may begin or end, plus `offset`.
fn boundaries(word: &str, offset: usize) -> Vec<usize> {
    let mut boundaries = Vec::new();
    let mut follows_alphanumeric = false;
    for (position, c) in word.char_indices() {
        // Only ASCII counts, because some languages put no space between an id and the next word.
        if !(follows_alphanumeric && c.is_ascii_alphanumeric()) {
            boundaries.push(offset + position);
        }
        follows_alphanumeric = c.is_ascii_alphanumeric();
    }
    boundaries
}
