//! A fault that a rule has chosen for one request.

use crate::protocol::{Era, JsonRpcError, JsonRpcId, jsonrpc};
use crate::proxy::recorder::RedactingRecorder;
use crate::recording::{EventSource, FaultAction, FaultEvent, FaultStep, Marker};

/// What the peers are told in the messages that the proxy makes up.
const EXPLANATION: &str = "injected by mcptick --fault";

/// A fault for one request, with all that is needed to apply and record it.
pub(in crate::proxy) struct ActiveFault {
    pub(in crate::proxy) action: FaultAction,
    /// The era that the request is written in.
    pub(in crate::proxy) era: Era,
    pub(super) id: JsonRpcId,
    pub(super) exchange_number: Option<u64>,
    pub(super) recorder: RedactingRecorder,
}

impl ActiveFault {
    pub(in crate::proxy) fn record(&self, step: FaultStep) {
        let marker = Marker::Fault(FaultEvent {
            id: self.id.clone(),
            step,
            action: self.action,
        });
        self.recorder.record_in_exchange(
            self.exchange_number,
            EventSource::Recorder,
            marker.into(),
        );
    }

    /// The notification that cancels the request.
    pub(in crate::proxy) fn cancellation(&self) -> String {
        jsonrpc::cancellation(&self.id, Some(EXPLANATION))
    }

    pub(super) fn error_response(&self, code: i64) -> String {
        JsonRpcError::new(code, format!("Error {EXPLANATION}")).response(Some(&self.id))
    }
}
