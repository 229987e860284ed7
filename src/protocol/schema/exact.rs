//! Converts JSON text to a `serde_json::Value` without forgetting how it was written.
//!
//! The validator needs a `Value`. But a `Value` rounds numbers, and cannot hold very large numbers
//! or very deep nesting.

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;

use serde_json::Value;

use super::pointer_to;
use crate::protocol::Json;

/// The deepest nesting that serde_json accepts.
const MAX_DEPTH: usize = 127;

/// A `Value`, together with the original text of each part that the `Value` would change.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ExactValue {
    value: Value,
    /// The text of each part that `value` would print differently, by its JSON Pointer.
    original_texts: HashMap<String, String>,
    /// The parts for which `value` has only a placeholder, by their JSON Pointers.
    placeholders: BTreeMap<String, ValueLimit>,
}

/// Why a `Value` cannot hold a part of a JSON text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueLimit {
    /// A number is beyond the range of a 64-bit float.
    TooLarge,
    /// An object or array is nested more deeply than serde_json accepts.
    TooDeep,
}

impl ExactValue {
    /// The JSON text at `pointer`, on one line and with its numbers as they were written.
    pub(crate) fn json_at(&self, pointer: &str) -> Option<String> {
        Some(self.print(self.value.pointer(pointer)?, pointer))
    }

    /// The pointer of each part that the `Value` cannot hold, with the reason.
    pub(crate) fn placeholders(&self) -> impl Iterator<Item = (&str, ValueLimit)> {
        self.placeholders
            .iter()
            .map(|(pointer, limit)| (pointer.as_str(), *limit))
    }

    pub(super) fn has_placeholder_at(&self, pointer: &str) -> bool {
        self.placeholders.contains_key(pointer)
    }

    /// Prints `part`, which lies at `pointer`.
    fn print(&self, part: &Value, pointer: &str) -> String {
        if let Some(text) = self.original_texts.get(pointer) {
            return text.clone();
        }
        let mut printed = Vec::new();
        match part {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    printed.push(self.print(item, &format!("{pointer}/{index}")));
                }
                format!("[{}]", printed.join(","))
            }
            Value::Object(members) => {
                for (key, member) in members {
                    let member = self.print(member, &pointer_to(pointer, key));
                    printed.push(format!("{}:{member}", Value::from(key.as_str())));
                }
                format!("{{{}}}", printed.join(","))
            }
            scalar => scalar.to_string(),
        }
    }

    /// Converts `json`, which lies at `pointer`, and notes what the conversion loses.
    fn convert(&mut self, json: Json, pointer: &str, depth: usize) -> Value {
        match json.text().as_bytes().first() {
            Some(b'[' | b'{') if depth == MAX_DEPTH => {
                self.placeholders
                    .insert(pointer.to_owned(), ValueLimit::TooDeep);
                self.original_texts
                    .insert(pointer.to_owned(), json.compact());
                Value::Null
            }
            Some(b'[') => json
                .items()
                .enumerate()
                .map(|(index, item)| self.convert(item, &format!("{pointer}/{index}"), depth + 1))
                .collect(),
            Some(b'{') => {
                // Of duplicate keys the last counts. The others must not be converted, or their
                // text would be noted under the same pointer.
                let last_values: HashMap<_, _> = json.members().collect();
                let mut members = serde_json::Map::new();
                for (key, _) in json.members() {
                    members.entry(&*key).or_insert_with(|| {
                        self.convert(last_values[&key], &pointer_to(pointer, &key), depth + 1)
                    });
                }
                members.into()
            }
            _ => self.convert_scalar(json, pointer),
        }
    }

    fn convert_scalar(&mut self, json: Json, pointer: &str) -> Value {
        let text = json.text();
        let approximation = match (serde_json::from_str::<Value>(text), json.string()) {
            (Ok(Value::Number(number)), _) if number.to_string() != text => number.into(),
            (Ok(value), _) => return value,
            (Err(_), Some(with_lone_surrogate)) => with_lone_surrogate.into(),
            (Err(_), None) => {
                self.placeholders
                    .insert(pointer.to_owned(), ValueLimit::TooLarge);
                let nearest = if text.starts_with('-') {
                    f64::MIN
                } else {
                    f64::MAX
                };
                nearest.into()
            }
        };
        self.original_texts
            .insert(pointer.to_owned(), text.to_owned());
        approximation
    }
}

impl From<Json<'_>> for ExactValue {
    fn from(json: Json) -> Self {
        let mut exact = Self::default();
        exact.value = exact.convert(json, "", 0);
        exact
    }
}

impl From<Value> for ExactValue {
    fn from(value: Value) -> Self {
        Self {
            value,
            ..Self::default()
        }
    }
}

impl Deref for ExactValue {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

/// Converts `json` to a `Value`. Returns `None` if it is too deep, or has too large a number.
///
/// Unlike serde_json, this accepts the lone surrogate that JavaScript leaves when it cuts a string
/// in the middle of an emoji.
pub(crate) fn value_of(json: Json) -> Option<Value> {
    // Unlike `from_str`, `parse` is compiled in serde_json, which is optimized for speed.
    json.text().parse().ok().or_else(|| {
        let exact = ExactValue::from(json);
        if exact.placeholders.is_empty() {
            Some(exact.value)
        } else {
            None
        }
    })
}

/// Whether two JSON texts mean the same scalar, as `1.10` and `11e-1` do. Nothing is rounded.
pub(crate) fn is_same_value(a: &str, b: &str) -> bool {
    if a == b {
        return true;
    }
    let (Ok(a), Ok(b)) = (Json::parse(a), Json::parse(b)) else {
        return false;
    };
    if let (Some(a), Some(b)) = (a.string(), b.string()) {
        // Different lone surrogates all decode to U+FFFD, so such strings may still differ.
        return a == b && !a.contains('\u{fffd}');
    }
    match (NormalizedNumber::of(a), NormalizedNumber::of(b)) {
        (Some(a), Some(b)) => a == b,
        _ => false,
    }
}

/// A decimal number in a form that is the same however the number is written. The default is zero.
#[derive(Default, PartialEq)]
struct NormalizedNumber {
    is_negative: bool,
    /// The digits, without zeros at either end.
    digits: String,
    /// The power of ten by which `digits` is multiplied.
    exponent: i64,
}

impl NormalizedNumber {
    fn of(json: Json) -> Option<Self> {
        let unsigned = json.text().trim_start_matches('-');
        if !unsigned.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        let digits = digits.trim_end_matches('0');
        let exponent = exponent
            .parse::<i64>()
            .ok()?
            .checked_add(whole.len() as i64 - digits.len() as i64)?;
        match digits.trim_start_matches('0') {
            "" => Some(Self::default()),
            digits => Some(Self {
                is_negative: json.text().starts_with('-'),
                digits: digits.to_owned(),
                exponent,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_of_duplicate_keys_is_printed() {
        let exact = ExactValue::from(Json::parse(r#"{"a":1e400,"b/":[1.10],"a":[-0]}"#).unwrap());
        assert_eq!(exact.json_at("").unwrap(), r#"{"a":[-0],"b/":[1.10]}"#);
        assert_eq!(exact.placeholders().count(), 0);
    }

    #[test]
    fn values_are_compared_without_rounding() {
        for (a, b) in [
            ("1.10", "11e-1"),
            ("100", "1E+2"),
            ("-0", "0.0"),
            (r#""\u0061""#, "\"a\""),
        ] {
            assert!(is_same_value(a, b), "{a} {b}");
        }
        for (a, b) in [
            ("1e30", "1000000000000000000000000000001"),
            ("1", "-1"),
            ("1", "\"1\""),
        ] {
            assert!(!is_same_value(a, b), "{a} {b}");
        }
    }
}
