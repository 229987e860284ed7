//! Chooses the fault for each request of the client.

use std::sync::Arc;

use parking_lot::Mutex;

use super::active::ActiveFault;
use crate::analysis::fault_rule::FaultRule;
use crate::analysis::timeline::filter::PassingRequest;
use crate::protocol::{Envelope, Era, Message};
use crate::proxy::recorder::RedactingRecorder;
use crate::recording::FaultStep;
use crate::text;

/// The rules of one proxy. Clones share their counts.
#[derive(Clone)]
pub(crate) struct FaultInjector {
    rules: Arc<Mutex<Vec<FaultRule>>>,
}

impl FaultInjector {
    pub(crate) fn new(rules: Vec<FaultRule>) -> Self {
        Self {
            rules: Arc::new(Mutex::new(rules)),
        }
    }

    /// The rules as the user wrote them.
    pub(crate) fn rule_texts(&self) -> Vec<String> {
        let rules = self.rules.lock();
        rules.iter().map(|rule| rule.text.clone()).collect()
    }

    /// The fault for a payload that the client has sent, if it is a request that a rule chooses.
    ///
    /// Every rule counts the request, and the first rule that chooses it decides the action.
    pub(in crate::proxy) fn choose(
        &self,
        payload: &[u8],
        exchange_number: Option<u64>,
        recorder: &RedactingRecorder,
    ) -> Option<Arc<ActiveFault>> {
        let text = text::lossy(payload);
        let Message::Request { id, method, params } = single_message(&text)? else {
            return None;
        };
        let subject = params.and_then(|params| {
            params
                .get_string("name")
                .or_else(|| params.get_string("uri"))
        });
        let request = PassingRequest {
            id: &id,
            method: &method,
            subject: subject.as_deref(),
            text: &text,
        };
        let mut action = None;
        for rule in self.rules.lock().iter_mut() {
            if rule.chooses(&request) && action.is_none() {
                action = Some(rule.action);
            }
        }
        let fault = ActiveFault {
            action: action?,
            era: Era::of_request(&method, params),
            id,
            exchange_number,
            recorder: recorder.clone(),
        };
        fault.record(FaultStep::Matched);
        Some(Arc::new(fault))
    }
}

/// The message in a payload, unless the payload is a batch.
pub(super) fn single_message(payload: &str) -> Option<Message<'_>> {
    let object = Envelope::parse(payload).filter(|json| json.is_object());
    Some(Envelope::all_in_json(object).next()?.message)
}
