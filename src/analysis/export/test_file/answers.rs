//! Collects the answers that the recorded client gave to the server's questions.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::loaded::Recording;
use crate::analysis::model::CallId;
use crate::protocol::{Json, JsonMembers};
use crate::recording::EventSource;

/// The answers during one call, as JSON and in order.
#[derive(Default)]
pub(super) struct RecordedAnswers {
    elicitation: Vec<String>,
    sampling: Vec<String>,
}

impl RecordedAnswers {
    /// The answers of each of the `steps` that has any.
    pub(super) fn by_call(
        recording: &Recording,
        steps: &BTreeSet<CallId>,
    ) -> BTreeMap<CallId, Self> {
        let session = recording.session();
        let view = recording.view();
        let mut by_call = BTreeMap::<CallId, Self>::new();
        for call in view.next_call().all_before() {
            let request = session.call(call);
            if request.from == EventSource::Client {
                let params = recording.payloads().call_params(call);
                let responses = params
                    .as_ref()
                    .and_then(|all| all.view().get("inputResponses"));
                for (_, response) in responses.into_iter().flat_map(Json::members) {
                    by_call
                        .entry(session.call_of(call))
                        .or_default()
                        .add(response);
                }
            } else if matches!(
                &*request.method,
                "elicitation/create" | "sampling/createMessage"
            ) {
                // A legacy server does not say for which call it asks.
                let open = view.before(request.request).open_calls();
                let Some(asking) = open.into_iter().rfind(|open| steps.contains(open)) else {
                    continue;
                };
                let answers = by_call.entry(asking).or_default();
                match recording.final_answer(call) {
                    Some(Ok(result)) => answers.add(result.view()),
                    _ if request.method.starts_with("sampling") => {
                        answers.sampling.push("null".into())
                    }
                    _ => answers.elicitation.push("\"cancel\"".into()),
                }
            }
        }
        by_call
    }

    fn add(&mut self, response: Json) {
        let mut members = JsonMembers::from(response);
        members.remove("_meta");
        if response.get("action").is_some() {
            self.elicitation.push(members.to_string());
        } else if response.get("role").is_some() {
            self.sampling.push(members.to_string());
        }
    }

    /// The value of a step's `answers`.
    pub(super) fn json(&self) -> String {
        let mut members = JsonMembers::default();
        for (key, answers) in [
            ("elicitation", &self.elicitation),
            ("sampling", &self.sampling),
        ] {
            if !answers.is_empty() {
                members.set(key, format!("[{}]", answers.join(",")));
            }
        }
        members.to_string()
    }
}
