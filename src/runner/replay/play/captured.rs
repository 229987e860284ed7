//! Takes the values of links from this run's results, and puts them into later requests.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::analysis::links::{self, LinkIndex};
use crate::protocol::{Json, JsonBuf, JsonEdit, Message};
use crate::runner::replay::plan::PlannedCall;

/// The values that the links have in this run so far.
#[derive(Default)]
pub(super) struct CapturedValues(Mutex<HashMap<LinkIndex, JsonBuf>>);

impl CapturedValues {
    /// Takes the values from the final result of a call.
    pub(super) fn capture(&self, call: &PlannedCall, result: Json) {
        for capture in &call.captures {
            let old_value = capture.recorded_value.view();
            let recorded = capture.recorded_result.view();
            if let Some(value) = capture.place.find(old_value, recorded, result) {
                self.0.lock().insert(capture.link, value);
            }
        }
    }

    /// `payload` with this run's values in it. `calls` has one call for each request in `payload`.
    pub(super) fn substitute(&self, payload: &str, calls: &[PlannedCall]) -> String {
        if calls.iter().all(|call| call.uses.is_empty()) {
            return payload.to_owned();
        }
        let values = self.0.lock();
        let new_value = |link| values.get(&link).cloned();
        let mut edit = JsonEdit::new(payload);
        let mut calls = calls.iter();
        for message in Message::all_in(payload) {
            if let Message::Request { params, .. } = message
                && let Some(call) = calls.next()
                && let Some(params) = params
                && let Some(new_params) = links::substitute(params, &call.uses, new_value)
            {
                edit.replace(params, &new_params);
            }
        }
        edit.finish()
    }

    pub(super) fn all(&self) -> HashMap<LinkIndex, JsonBuf> {
        self.0.lock().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::compare::tests::recording_of;
    use crate::runner::replay::plan::{ReplayPlan, StepAction};

    #[test]
    fn a_batch_item_that_is_not_a_request_does_not_shift_the_calls() {
        let script = r#"0 client call 1 create
            1 server result 1 {"structuredContent":{"id":"8f3a2b1c"}}
            2 client msg [{"jsonrpc":"2.0","id":null,"method":"notifications/x"},{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"get","arguments":{"id":"8f3a2b1c"}}}]
            3 server result 2 {}"#;
        let plan = ReplayPlan::for_session(&recording_of("old", script)).unwrap();
        let values = CapturedValues::default();
        let result = Json::parse(r#"{"structuredContent":{"id":"77c0d9e4"}}"#).unwrap();
        values.capture(&plan.calls[0], result);

        let batch = plan.steps.iter().find_map(|step| match &step.action {
            StepAction::Send { body, calls } if calls.start == 1 => Some(body),
            _ => None,
        });
        let batch = batch.unwrap();
        let sent = values.substitute(batch, &plan.calls[1..]);
        assert_eq!(sent, batch.replace("8f3a2b1c", "77c0d9e4"));
    }
}
