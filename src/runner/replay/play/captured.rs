//! Takes the values of links from this run's results, and puts them into later requests.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::analysis::links::{self, LinkIndex};
use crate::protocol::{Json, JsonBuf, JsonEdit};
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

    /// A payload with this run's values in the requests of `calls`. It is one request, or a batch.
    pub(super) fn substitute(&self, payload: &str, calls: &[PlannedCall]) -> String {
        let mut edit = JsonEdit::new(payload);
        if calls.iter().any(|call| !call.uses.is_empty())
            && let Ok(json) = Json::parse(payload)
        {
            let requests = if json.is_object() {
                vec![json]
            } else {
                let is_request = |item: &Json| item.get("method").and(item.get("id")).is_some();
                json.items().filter(is_request).collect()
            };
            let values = self.0.lock();
            for (request, call) in requests.into_iter().zip(calls) {
                if let Some(params) = request.get("params")
                    && let Some(new_params) =
                        links::substitute(params, &call.uses, |link| values.get(&link).cloned())
                {
                    edit.replace(params, &new_params);
                }
            }
        }
        edit.finish()
    }

    pub(super) fn all(&self) -> HashMap<LinkIndex, JsonBuf> {
        self.0.lock().clone()
    }
}
