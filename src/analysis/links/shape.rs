//! Tells from a value's own text how likely it is to appear twice by chance.

use std::sync::LazyLock;

use regex::Regex;

use super::name;
use super::scalars::{self, MAX_VALUE_BYTES, plain_text};
use super::words;
use crate::protocol::{Json, PathStep};
use crate::text;

/// A shorter id without a digit is more likely a fixed name, such as `general`.
pub(super) const MIN_ID_WITHOUT_DIGIT: usize = 10;
/// What programs print in place of a value that they do not have.
const MISSING_VALUES: [&str; 6] = ["", "nan", "nil", "none", "null", "undefined"];

static UUID: LazyLock<Regex> =
    LazyLock::new(|| text::pattern("(?i-u)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
/// A date with a time, as RFC 3339, HTTP or JavaScript's `Date` writes it.
pub(super) static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let date = [
        r"\d{4}-\d\d-\d\d[T ]",
        r"([A-Z][a-z]{2}, )?\d\d [A-Z][a-z]{2} \d{4} ",
        r"([A-Z][a-z]{2} ){2}\d\d \d{4} ",
    ]
    .join("|");
    let time = r"\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d:?\d\d)?";
    text::pattern(&format!("(?-u)({date}){time}"))
});
/// A URI, an absolute path with two segments, or a relative path to a file.
static LOCATION: LazyLock<Regex> = LazyLock::new(|| {
    let uri = r"[A-Za-z][A-Za-z0-9+.-]*://\S+|urn:\S+";
    let absolute = r"(~|[A-Za-z]:)?[/\\][^\s/\\][^\n/\\]*[/\\]\S[^\n]*";
    let relative = r"[^\s:=]+/[^\s/]+\.[A-Za-z][A-Za-z0-9]{0,4}";
    text::pattern(&format!("^({uri}|{absolute}|{relative})$"))
});

/// The kinds of value that can be linked. Each needs other evidence for a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ValueShape {
    /// A random id, a timestamp, a path or a URI. It is never equal by chance.
    Unique,
    /// Such as `ord_17` or `482913`. It may also be a common name, such as `utf-8`.
    Code,
    /// A small or round number, such as `2`, or a short code such as `v2`. Many different things
    /// have the same one.
    Number,
    /// A word without a digit.
    Word,
}

impl ValueShape {
    /// `None` for a text that cannot be an id, such as a sentence or a fraction.
    pub(super) fn of(text: &str) -> Option<Self> {
        if text.is_empty() || text.len() > MAX_VALUE_BYTES {
            return None;
        }
        if is_location(text) || is_timestamp(text) {
            return Some(Self::Unique);
        }
        let has_letter = text.contains(char::is_alphabetic);
        if text.contains(char::is_whitespace) {
            None
        } else if looks_random(text) {
            Some(Self::Unique)
        } else if text.bytes().all(|byte| byte.is_ascii_digit()) {
            let is_rare = text.len() >= 6 && !text.ends_with("000");
            Some(if is_rare { Self::Code } else { Self::Number })
        } else if !has_digit(text) {
            if has_letter { Some(Self::Word) } else { None }
        } else if has_letter && text.len() <= 2 {
            Some(Self::Number)
        } else if has_letter || text.len() >= 8 {
            Some(Self::Code)
        } else {
            None
        }
    }
}

pub(super) fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

pub(super) fn is_location(text: &str) -> bool {
    text.contains(['/', '\\', ':']) && LOCATION.is_match(text)
}

fn is_timestamp(text: &str) -> bool {
    text.contains(':')
        && TIMESTAMP
            .find(text)
            .is_some_and(|found| found.len() == text.len())
}

/// Whether a word has a part that no person would choose.
pub(super) fn looks_random(word: &str) -> bool {
    if word.len() < 8 {
        return false;
    }
    let has_letter = word.contains(|c: char| c.is_ascii_alphabetic());
    let is_random = |run: &str| {
        let changes = |is_in_class: fn(&u8) -> bool| {
            let pairs = run.as_bytes().array_windows();
            pairs
                .filter(|[a, b]| is_in_class(a) != is_in_class(b))
                .count()
        };
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        let is_hex = run.bytes().all(|byte| byte.is_ascii_hexdigit());
        (run.len() >= 6 && changes(u8::is_ascii_digit) >= 3)
            || (run.len() >= 8 && is_hex && digits > 0 && has_letter)
            || (run.len() >= 10 && changes(u8::is_ascii_uppercase) * 2 >= run.len())
            || (run.len() >= 16 && digits >= 2 && has_letter)
    };
    let mut runs = word.split(|c: char| !c.is_ascii_alphanumeric());
    runs.any(is_random) || UUID.is_match(word)
}

/// Whether another run can have `new` in place of the value `old`. If not, its result is wrong.
pub(super) fn can_replace(old: &str, new: &str) -> bool {
    if MISSING_VALUES.contains(&&*new.to_lowercase()) {
        return false;
    }
    if is_location(old) {
        return is_location(new);
    }
    // A random id may lack digits by chance, but then it keeps its length.
    ValueShape::of(new).is_some() && (has_digit(old) == has_digit(new) || old.len() == new.len())
}

/// Whether two values at `path` differ only in generated ids and timestamps.
pub(crate) fn differ_in_generated_values(path: &[PathStep], a: Json, b: Json) -> bool {
    let are_numbers = scalars::is_number(a) && scalars::is_number(b);
    if !are_numbers && (a.string().is_none() || b.string().is_none()) {
        return false;
    }
    let [a, b] = [a, b].map(plain_text);
    if name::has_id_key(path) && are_forms_of_one_id(&a, &b) {
        return true;
    }
    let [a, b] = [a, b].map(|text| TIMESTAMP.replace_all(&text, "0").into_owned());
    without_generated_values(&a, &b) == without_generated_values(&b, &a)
}

/// Whether two values that are marked as ids may be the same id in two runs.
fn are_forms_of_one_id(a: &str, b: &str) -> bool {
    let is_long = a.len() >= MIN_ID_WITHOUT_DIGIT && a.len() == b.len();
    (has_digit(a) || is_long) && can_replace(a, b)
}

/// The text without those segments that are generated, and that differ from the segment at the
/// same position in `other`.
fn without_generated_values(text: &str, other: &str) -> String {
    let mut rest = String::new();
    let mut copied_to = 0;
    let other_segments = words::words(other).flat_map(words::segments);
    for (segment, counterpart) in words::words(text)
        .flat_map(words::segments)
        .zip(other_segments)
    {
        let range = words::range_of(segment, text);
        // A small number after a label may be the id of something else, which is a wrong result.
        let is_labelled_id = name::has_id_label(text, range.start)
            && ValueShape::of(segment) != Some(ValueShape::Number)
            && are_forms_of_one_id(segment, counterpart);
        let are_ids = (is_labelled_id || looks_random(segment) || looks_random(counterpart))
            && can_replace(segment, counterpart)
            && can_replace(counterpart, segment);
        let before = &text[copied_to..range.start];
        // The fraction of a Unix time is a segment of its own.
        let is_fraction =
            copied_to > 0 && before == "." && segment.bytes().all(|byte| byte.is_ascii_digit());
        if are_ids || is_fraction || (is_unix_time(segment) && is_unix_time(counterpart)) {
            rest += before;
            copied_to = range.end;
        }
    }
    rest + &text[copied_to..]
}

/// Whether a text is a time from 2014 to 2033, in seconds or in a smaller unit.
pub(super) fn is_unix_time(text: &str) -> bool {
    // The range compares texts: it holds those that begin with 14 to 19.
    matches!(text.len(), 10 | 13 | 16 | 19)
        && text.bytes().all(|byte| byte.is_ascii_digit())
        && ("14".."2").contains(&text)
}
