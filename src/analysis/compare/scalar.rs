//! Decides whether two strings, or two numbers, are the same.

use std::sync::LazyLock;

use regex::Regex;

use crate::protocol::Json;
use crate::recording::redact;
use crate::text;

/// What redaction writes in place of a secret.
static FINGERPRINT: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\[redacted:[^\]]*\]"));

/// Whether two strings or two numbers have the same value, however each is written.
pub(super) fn are_equal(a: Json, b: Json) -> bool {
    if let (Some(a), Some(b)) = (a.string(), b.string()) {
        return a == b;
    }
    match (ExactNumber::parse(a.text()), ExactNumber::parse(b.text())) {
        (Some(a), Some(b)) => a == b,
        _ => false,
    }
}

/// Whether two values may have been equal before one of them was redacted.
pub(super) fn differ_by_redaction(a: Json, b: Json) -> bool {
    may_be_redacted_form(a, b) || may_be_redacted_form(b, a)
}

fn may_be_redacted_form(redacted: Json, original: Json) -> bool {
    let Some(redacted) = redacted.string() else {
        return false;
    };
    if !redact::has_fingerprint(&redacted) {
        return false;
    }
    let kept_pieces: Vec<_> = FINGERPRINT.split(&redacted).collect();
    // If the whole value was redacted, the original may have had any type.
    kept_pieces == ["", ""]
        || original
            .string()
            .is_some_and(|original| has_pieces_in_order(&original, &kept_pieces))
}

/// Whether `text` consists of `pieces`, with anything between them.
fn has_pieces_in_order(text: &str, pieces: &[&str]) -> bool {
    let [first, middle @ .., last] = pieces else {
        return false;
    };
    let Some(mut rest) = text
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last))
    else {
        return false;
    };
    for piece in middle {
        match rest.split_once(piece) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

/// A number as `digits` times ten to the power of `exponent`. A float would round it.
#[derive(Default, PartialEq)]
struct ExactNumber {
    is_negative: bool,
    /// Without zeros at either end.
    digits: String,
    exponent: i128,
}

impl ExactNumber {
    /// `None` if the JSON text is not a number.
    fn parse(json: &str) -> Option<Self> {
        let unsigned = json.trim_start_matches('-');
        if !unsigned.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all_digits = format!("{whole}{fraction}");
        let significant = all_digits.trim_end_matches('0');
        let shift = (all_digits.len() - significant.len()) as i128 - fraction.len() as i128;
        Some(match significant.trim_start_matches('0') {
            "" => Self::default(),
            digits => Self {
                is_negative: json.starts_with('-'),
                digits: digits.to_owned(),
                exponent: i128::from(exponent.parse::<i64>().ok()?) + shift,
            },
        })
    }
}
