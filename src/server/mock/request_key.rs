//! What makes two requests the same for the mock, and how two requests differ.

use std::cmp::Reverse;

use serde_json::{Map, Value};

use crate::protocol::{DISCOVER, INITIALIZE, Json, JsonPath, ListKind, PathStep, schema};
use crate::recording::redact::Redactor;
use crate::text;

/// How many differences an error message names.
const MAX_DIFFERENCES: usize = 5;
/// How much of a value an error message shows.
const MAX_VALUE_LENGTH: usize = 80;

/// A client's request or notification, without all that may differ between clients or runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct RequestKey {
    pub(super) method: String,
    pub(super) params: Value,
}

impl RequestKey {
    pub(super) fn new(method: &str, params: Option<Json>) -> Self {
        let mut members = Map::new();
        if let Some(params) = params
            && !matches!(method, INITIALIZE | DISCOVER)
        {
            for (name, json) in params.members() {
                let value = match &*name {
                    _ if json.is_null() => continue,
                    "_meta" => continue,
                    "arguments" if json.is_object() && json.members().next().is_none() => continue,
                    // The value of `task` only says how long the client wants the task to be kept.
                    "task" => Map::new().into(),
                    _ => {
                        serde_json::from_str(json.text()).unwrap_or_else(|_| json.compact().into())
                    }
                };
                members.insert(name.into_owned(), value);
            }
        }
        Self {
            method: method.to_owned(),
            params: schema::canonical(&members.into()),
        }
    }

    /// The same key without its secrets, so that an error message can show it.
    pub(super) fn redacted(&self, redactor: &Redactor) -> Self {
        let params = redactor.text(&self.params.to_string());
        Self {
            method: self.method.clone(),
            params: serde_json::from_str(&params).unwrap_or_default(),
        }
    }

    pub(super) fn is_handshake(&self) -> bool {
        matches!(&*self.method, INITIALIZE | DISCOVER)
    }

    pub(super) fn list_kind(&self) -> Option<ListKind> {
        ListKind::of_method(&self.method)
    }

    /// The tool, prompt or resource that the request names.
    pub(super) fn subject(&self) -> Option<&str> {
        self.params["name"].as_str().or(self.params["uri"].as_str())
    }

    /// The method and the subject, for an error message.
    pub(super) fn title(&self) -> String {
        let title = match self.subject() {
            Some(subject) => format!("{} {subject}", self.method),
            None => self.method.clone(),
        };
        text::shorten(&title, 2 * MAX_VALUE_LENGTH).into_owned()
    }

    /// A score that is greater for a recorded request that is more like this one.
    pub(super) fn similarity(&self, recorded: &Self) -> impl Ord + use<> {
        (
            text_similarity(&self.method, &recorded.method),
            text_similarity(
                self.subject().unwrap_or_default(),
                recorded.subject().unwrap_or_default(),
            ),
            Reverse(self.param_differences(recorded).len()),
            text_similarity(&self.params.to_string(), &recorded.params.to_string()),
        )
    }

    /// Says in words how this request differs from a recorded one.
    pub(super) fn describe_differences(&self, recorded: &Self) -> String {
        if self.method != recorded.method {
            return "the method differs".to_owned();
        }
        if self.params["name"] != recorded.params["name"] {
            return "the name differs".to_owned();
        }
        let mut differences = self.param_differences(recorded);
        if differences.len() > MAX_DIFFERENCES {
            let hidden = differences.split_off(MAX_DIFFERENCES);
            differences.push(format!("and {} more", hidden.len()));
        }
        differences.join("; ")
    }

    fn param_differences(&self, recorded: &Self) -> Vec<String> {
        let mut found = Vec::new();
        let mut path = JsonPath::default();
        find_differences(
            &mut path,
            Some(&self.params),
            Some(&recorded.params),
            &mut found,
        );
        found
    }
}

/// From 0 for texts with nothing in common to 1000 for equal ones.
fn text_similarity(first: &str, second: &str) -> u32 {
    let first = text::shorten(first, 4 * MAX_VALUE_LENGTH);
    let second = text::shorten(second, 4 * MAX_VALUE_LENGTH);
    (strsim::sorensen_dice(&first, &second) * 1000.0) as u32
}

/// Adds a sentence to `found` for each place at or below `path` where the two values differ.
fn find_differences(
    path: &mut JsonPath,
    live: Option<&Value>,
    recorded: Option<&Value>,
    found: &mut Vec<String>,
) {
    if live == recorded {
        return;
    }
    if let Some(Value::Object(live)) = live
        && let Some(Value::Object(recorded)) = recorded
    {
        let only_recorded = recorded.keys().filter(|name| !live.contains_key(*name));
        for name in live.keys().chain(only_recorded) {
            path.push(PathStep::Key(name.clone()));
            find_differences(path, live.get(name), recorded.get(name), found);
            path.pop();
        }
        return;
    }
    let show = |value: Option<&Value>| match value {
        Some(value) => text::shorten(&value.to_string(), MAX_VALUE_LENGTH).into_owned(),
        None => "absent".to_owned(),
    };
    found.push(format!(
        "{path} is {}, and was {}",
        show(live),
        show(recorded)
    ));
}
