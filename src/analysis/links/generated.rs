//! Tells from one recording which values another run will probably not repeat.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::name::{self, CallContext, ValueName};
use super::scalars::{self, Scalar};
use super::shape::{self, MIN_ID_WITHOUT_DIGIT, TIMESTAMP, ValueShape};
use super::words;
use crate::protocol::{Json, PathStep};
use crate::text;

/// A longer number is more likely an id or a time than a count.
const MAX_COUNT_DIGITS: usize = 3;

/// A date, a time of day, a measured time such as `12ms`, or a redacted secret.
static VARYING_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let date_or_time = r"\b\d{4}-\d\d-\d\d\b|\b\d\d?:\d\d:\d\d(\.\d+)?";
    let duration = r"\b\d+(\.\d+)? ?(ns|us|µs|ms|s|secs?|seconds?|milliseconds?)\b";
    text::pattern(&format!(r"{date_or_time}|{duration}|\[redacted[^\]]*\]"))
});

/// Knows the ids that a session's server has made, and the values that its client has chosen.
#[derive(Default)]
pub(crate) struct GeneratedValues {
    ids: HashSet<String>,
    /// The strings, words and numbers in requests.
    sent: HashSet<String>,
    /// Those of `sent` that a key marks as an id.
    sent_ids: HashSet<String>,
}

impl GeneratedValues {
    /// Learns the params of a request, from which the values of links have been taken out.
    pub(crate) fn on_request(&mut self, params: Json) {
        scalars::for_each(params, "params", |scalar| {
            if name::has_id_key(scalar.path) {
                self.sent_ids.insert(scalar.text.to_owned());
            }
            let parts = words::parts(scalar.text).into_iter();
            self.sent
                .extend(parts.map(|part| scalar.text[part].to_owned()));
        });
    }

    pub(crate) fn on_result(&mut self, context: &CallContext, result: Json) {
        scalars::for_each(result, "result", |scalar| {
            if self.is_generated_id(scalar.path, scalar.text) {
                self.ids.insert(scalar.text.to_owned());
            }
            for range in words::parts(scalar.text) {
                if self.is_new_id(context, scalar, range.clone()) {
                    self.ids.insert(scalar.text[range].to_owned());
                }
            }
        });
    }

    /// Whether the text at `range` is the id that the server gave to something that it created.
    fn is_new_id(&self, context: &CallContext, scalar: Scalar, range: Range<usize>) -> bool {
        let text = &scalar.text[range.clone()];
        if !context.creates || self.sent_ids.contains(text) {
            return false;
        }
        let has_id_name = if text.len() == scalar.text.len() {
            name::has_id_key(scalar.path)
        } else {
            name::has_id_label(scalar.text, range.start)
        };
        match ValueShape::of(text) {
            None => false,
            Some(ValueShape::Number) => has_id_name,
            Some(_) if self.sent.contains(text) => false,
            Some(ValueShape::Word) => has_id_name && text.len() >= MIN_ID_WITHOUT_DIGIT,
            Some(ValueShape::Code | ValueShape::Unique) => {
                has_id_name || ValueName::of(context, scalar, range).is_created
            }
        }
    }

    /// Learns the value of a link.
    pub(crate) fn on_link(&mut self, value: Json) {
        self.ids.insert(scalars::plain_text(value).into_owned());
    }

    fn is_generated_id(&self, path: &[PathStep], text: &str) -> bool {
        name::has_id_key(path) && shape::has_digit(text) && !self.sent_ids.contains(text)
    }

    /// Whether the whole string or number at `path` is generated.
    pub(crate) fn is_generated(&self, path: &[PathStep], value: Json) -> bool {
        let text = scalars::plain_text(value);
        let is_time = name::has_measurement_key(path) && shape::has_digit(&text);
        let whole_part = text.split('.').next().unwrap_or_default();
        self.is_generated_id(path, &text)
            || is_time
            || (scalars::is_number(value)
                && shape::is_unix_time(whole_part)
                && !self.sent.contains(&*text))
    }

    /// The generated parts of a string. They may overlap.
    pub(crate) fn parts_of(&self, text: &str) -> Vec<Range<usize>> {
        // A redacted secret, which begins with `[`, varies even if the client has sent it.
        let times = TIMESTAMP
            .find_iter(text)
            .chain(VARYING_TEXT.find_iter(text));
        let mut parts: Vec<_> = times
            .filter(|found| found.as_str().starts_with('[') || !self.sent.contains(found.as_str()))
            .map(|found| found.range())
            .collect();
        for word in words::words(text) {
            if name::is_count(text, words::range_of(word, text)) && word.len() <= MAX_COUNT_DIGITS {
                continue;
            }
            if self.ids.contains(word) {
                parts.push(words::range_of(word, text));
            }
            for segment in words::segments(word) {
                let range = words::range_of(segment, text);
                let is_numbered = text[..range.start].ends_with('#') && shape::has_digit(segment);
                let looks_generated =
                    is_numbered || shape::looks_random(segment) || shape::is_unix_time(segment);
                if self.ids.contains(segment) || (looks_generated && !self.sent.contains(segment)) {
                    parts.push(range);
                }
            }
        }
        parts
    }
}
