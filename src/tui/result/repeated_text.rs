//! Finds out whether the text of a result only repeats its `structuredContent`.

use tiny_sort::stable::sort_by;

use crate::protocol::Json;
use crate::protocol::schema::is_same_value;

/// Values that are nested deeper count as different, and so are shown in both forms.
const MAX_DEPTH: usize = 64;

/// How the content of a result repeats its `structuredContent`.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum RepeatedText {
    /// One text block has the same JSON.
    Whole,
    /// The text blocks have the value, or the items, of the only member `result`. Python's SDK
    /// wraps a return value in this way.
    Wrapped,
}

/// Compares the text blocks among `blocks` with `structured`.
pub(super) fn find(blocks: &[Json], structured: Json) -> Option<RepeatedText> {
    let mut texts = Vec::new();
    for block in blocks.iter().filter(|block| is_text(**block)) {
        texts.push(block.get_string("text")?);
    }
    if let [text] = &texts[..]
        && is_text_of(text, structured)
    {
        return Some(RepeatedText::Whole);
    }
    let value = structured.get("result")?;
    if texts.is_empty() || structured.members().count() > 1 {
        return None;
    }
    let has_value = matches!(&texts[..], [text] if is_text_of(text, value));
    let has_items = value.text().starts_with('[')
        && value.items().count() == texts.len()
        && value
            .items()
            .zip(&texts)
            .all(|(item, text)| is_text_of(text, item));
    if has_value || has_items {
        Some(RepeatedText::Wrapped)
    } else {
        None
    }
}

pub(super) fn is_text(block: Json) -> bool {
    block.get_string("type").is_some_and(|kind| kind == "text")
}

/// Whether `text` is the string `value`, or is `value` written as JSON.
fn is_text_of(text: &str, value: Json) -> bool {
    if let Some(string) = value.string() {
        return string == text;
    }
    Json::parse(text.trim()).is_ok_and(|json| are_equal(json, value, MAX_DEPTH))
}

/// The order of an object's members does not count.
fn are_equal(a: Json, b: Json, depth_left: usize) -> bool {
    let Some(depth_left) = depth_left.checked_sub(1) else {
        return false;
    };
    if a.is_object() && b.is_object() {
        let mut a: Vec<_> = a.members().collect();
        let mut b: Vec<_> = b.members().collect();
        sort_by(&mut a, |first, second| first.0.cmp(&second.0));
        sort_by(&mut b, |first, second| first.0.cmp(&second.0));
        let mut pairs = a.iter().zip(&b);
        a.len() == b.len() && pairs.all(|(a, b)| a.0 == b.0 && are_equal(a.1, b.1, depth_left))
    } else if a.text().starts_with('[') && b.text().starts_with('[') {
        let mut pairs = a.items().zip(b.items());
        a.items().count() == b.items().count() && pairs.all(|(a, b)| are_equal(a, b, depth_left))
    } else {
        is_same_value(a.text(), b.text())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_same_values_are_a_repetition() {
        use RepeatedText::{Whole, Wrapped};
        let cases: [(&[&str], &str, _); 9] = [
            (
                &["{ \"b\": [1.0], \"a\": 2 }"],
                r#"{"a":2,"b":[1]}"#,
                Some(Whole),
            ),
            (&["hello"], r#"{"result":"hello"}"#, Some(Wrapped)),
            (&["a", "2"], r#"{"result":["a",2]}"#, Some(Wrapped)),
            (&["{\"a\":2}"], r#"{"a":2,"b":1}"#, None),
            (
                &["{\"a\":9007199254740992}"],
                r#"{"a":9007199254740993}"#,
                None,
            ),
            (&["{\"a\":2}", "Done."], r#"{"a":2}"#, None),
            (&["hello"], r#"{"result":"hello","more":1}"#, None),
            (&["a"], r#"{"result":["a","b"]}"#, None),
            (&[], r#"{"result":[]}"#, None),
        ];
        for (texts, structured, expected) in cases {
            let block = |text| json!({ "type": "text", "text": text });
            let content = serde_json::Value::from_iter(texts.iter().map(block)).to_string();
            let blocks: Vec<_> = Json::parse(&content).unwrap().items().collect();
            let found = find(&blocks, Json::parse(structured).unwrap());
            assert_eq!(found, expected, "{content} {structured}");
        }
    }
}
