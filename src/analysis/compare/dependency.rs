//! Decides whether the order of two calls can matter, as far as a recording shows.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;

use super::effect::StateEffect;
use super::mentions::MentionedNames;
use crate::analysis::loaded::Recording;
use crate::analysis::model::CallId;
use crate::protocol;

/// An argument that is shorter than this often appears in an earlier result by chance.
const MIN_REUSED_LENGTH: usize = 3;

/// Why a call must stay after an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum CallDependency {
    UsesResult,
    SharedArgument,
    SharedState,
}

impl CallDependency {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::UsesResult => "it uses a value from that call's result",
            Self::SharedArgument => "they share an argument, and one may change the server's state",
            Self::SharedState => "one may change the state that the other uses",
        }
    }
}

/// Whether the order of calls with this method can ever matter.
pub(super) fn can_depend(method: &str) -> bool {
    protocol::is_call(method) || is_subscription(method)
}

fn is_subscription(method: &str) -> bool {
    matches!(method, "resources/subscribe" | "resources/unsubscribe")
}

/// The values that a call uses and returns, and its effect on the server.
pub(super) struct CallUsage {
    effect: StateEffect,
    /// The strings and numbers in the call's arguments, or its URI.
    arguments: HashSet<ScalarValue>,
    mentions: MentionedNames,
    /// The strings and numbers in the call's result, and each word of those strings.
    result_words: HashSet<String>,
}

/// A string or a number in some JSON.
#[derive(PartialEq, Eq, Hash)]
struct ScalarValue {
    text: String,
    /// A number means the same in two calls only if it has the same key.
    key_of_number: Option<String>,
}

impl CallUsage {
    /// `is_read_only` is what the annotations of the call's tool say, if anything.
    pub(super) fn new(recording: &Recording, call: CallId, is_read_only: Option<bool>) -> Self {
        let mut mentions = MentionedNames::default();
        let mut arguments = HashSet::new();
        if let Some(params) = recording.payloads().call_params(call)
            && let Some(json) = params.view().get("arguments").or(params.view().get("uri"))
        {
            arguments = scalars_in(json.text(), |key, text| mentions.add(key, text));
        }
        let request = recording.session().call(call);
        let effect = if &*request.method == "tools/call" {
            let name = request.subject.as_deref().unwrap_or_default();
            match StateEffect::of_tool(name, is_read_only) {
                StateEffect::Unknown if mentions.has_writing_sql => StateEffect::Writes,
                effect => effect,
            }
        } else if is_subscription(&request.method) {
            StateEffect::Writes
        } else {
            StateEffect::Reads
        };
        Self {
            effect,
            arguments,
            mentions,
            result_words: result_words(recording, call),
        }
    }

    /// Why this call must stay after `earlier`. `None` if their order does not matter.
    pub(super) fn depends_on(&self, earlier: &Self) -> Option<CallDependency> {
        // A value that the earlier call only echoed did not come from the server.
        let is_from_result = |argument: &ScalarValue| {
            argument.text.len() >= MIN_REUSED_LENGTH
                && earlier.result_words.contains(&argument.text)
                && !earlier.arguments.contains(argument)
        };
        let effect = self.effect.max(earlier.effect);
        let writes = effect >= StateEffect::Writes;
        // A call without arguments, such as `save`, may be about anything.
        let lacks_arguments = self.arguments.is_empty() || earlier.arguments.is_empty();
        if self.arguments.iter().any(is_from_result) {
            Some(CallDependency::UsesResult)
        } else if effect == StateEffect::Reads {
            None
        } else if !self.arguments.is_disjoint(&earlier.arguments)
            || (writes && self.mentions.overlap(&earlier.mentions))
        {
            Some(CallDependency::SharedArgument)
        } else if effect == StateEffect::Switches || (writes && lacks_arguments) {
            Some(CallDependency::SharedState)
        } else {
            None
        }
    }
}

fn result_words(recording: &Recording, call: CallId) -> HashSet<String> {
    let mut words = HashSet::new();
    let Some(Ok(result)) = recording.final_answer(call) else {
        return words;
    };
    let is_separator = |c: char| c.is_whitespace() || "\"'`,;()[]{}".contains(c);
    for scalar in scalars_in(result.view().text(), |_, _| {}) {
        for word in scalar.text.split(is_separator) {
            words.insert(word.trim_matches(['.', ':']).to_owned());
        }
        words.insert(scalar.text);
    }
    words
}

/// The strings and numbers at any depth. The value of a `type` member, such as that of a content
/// block, is left out. `on_string` gets the key and the text of each string.
fn scalars_in(json: &str, mut on_string: impl FnMut(&str, &str)) -> HashSet<ScalarValue> {
    let root: Value = serde_json::from_str(json).unwrap_or_default();
    let mut scalars = HashSet::new();
    let mut pending = vec![("", &root)];
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::Object(members) => {
                pending.extend(members.iter().map(|(key, value)| (key.as_str(), value)));
            }
            Value::Array(items) => pending.extend(items.iter().map(|item| (key, item))),
            Value::String(text) if !text.is_empty() && key != "type" => {
                on_string(key, text);
                scalars.insert(ScalarValue {
                    text: text.clone(),
                    key_of_number: None,
                });
            }
            Value::Number(number) => {
                scalars.insert(ScalarValue {
                    text: number.to_string(),
                    key_of_number: Some(key.to_owned()),
                });
            }
            _ => {}
        }
    }
    scalars
}
