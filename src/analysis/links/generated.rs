//! Tells from one recording which values another run will probably not repeat.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::shape::{self, TIMESTAMP};
use super::{name, scalars, words};
use crate::protocol::{Json, PathStep};

/// A date, a time of day, a measured time such as `12ms`, or a redacted secret.
static VARYING_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let date_or_time = r"\b\d{4}-\d\d-\d\d\b|\b\d\d?:\d\d:\d\d(\.\d+)?";
    let duration = r"\b\d+(\.\d+)? ?(ns|us|µs|ms|s|secs?|seconds?|milliseconds?)\b";
    shape::pattern(&format!(r"{date_or_time}|{duration}|\[redacted[^\]]*\]"))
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

    pub(crate) fn on_result(&mut self, result: Json) {
        scalars::for_each(result, "result", |scalar| {
            if self.is_generated_id(scalar.path, scalar.text) {
                self.ids.insert(scalar.text.to_owned());
            }
        });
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
        let times = TIMESTAMP
            .find_iter(text)
            .chain(VARYING_TEXT.find_iter(text));
        let mut parts: Vec<_> = times
            .filter(|found| found.as_str().starts_with('[') || !self.sent.contains(found.as_str()))
            .map(|found| found.range())
            .collect();
        for word in words::words(text) {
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
