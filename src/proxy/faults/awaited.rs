//! The faults that wait for an answer on one stream from the server.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::active::ActiveFault;
use super::injector::single_message;
use crate::protocol::{ACKNOWLEDGED, JsonRpcId, Message, meta};
use crate::recording::{FaultAction, FaultStep};
use crate::text;

/// The faults whose answers will come on one stream: a server's stdout, or an HTTP response.
#[derive(Default)]
pub(in crate::proxy) struct AwaitedAnswers {
    /// By [`key_of`] the request's id.
    faults: Mutex<HashMap<String, Arc<ActiveFault>>>,
    /// Cancelled when a fault closes the stream from the server.
    pub(in crate::proxy) close_stream: CancellationToken,
}

/// What to do with a message from the server.
pub(in crate::proxy) enum Treatment {
    Pass,
    /// Pass it on after this time, and record [`FaultStep::Released`] just before.
    Delay(Duration, Arc<ActiveFault>),
    Drop,
    /// Send this message in its place.
    Replace(String),
    /// Pass nothing more on, because the stream has been cut.
    CloseStream,
}

impl AwaitedAnswers {
    /// Waits for the answer to a request that is about to go to the server, and starts the fault's
    /// timer. `cancel` is called if the fault is to cancel the request.
    pub(in crate::proxy) fn add(
        self: &Arc<Self>,
        fault: Arc<ActiveFault>,
        cancel: impl FnOnce(&ActiveFault) + Send + 'static,
    ) {
        self.faults.lock().insert(key_of(&fault.id), fault.clone());
        let (FaultAction::Cut { ms } | FaultAction::Cancel { ms }) = fault.action else {
            return;
        };
        let weak = Arc::downgrade(self);
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(ms)).await;
            let Some(answers) = weak.upgrade() else {
                return;
            };
            if !answers.remove(&fault) {
                return;
            }
            fault.record(FaultStep::Applied);
            match fault.action {
                FaultAction::Cut { .. } => answers.close_stream.cancel(),
                _ => cancel(&fault),
            }
        });
    }

    /// Says whether the fault was still waiting. A later request may have taken its id.
    fn remove(&self, fault: &Arc<ActiveFault>) -> bool {
        let mut faults = self.faults.lock();
        let key = key_of(&fault.id);
        let is_waiting = faults
            .get(&key)
            .is_some_and(|waiting| Arc::ptr_eq(waiting, fault));
        if is_waiting {
            faults.remove(&key);
        }
        is_waiting
    }

    /// Applies the fault that waits for this payload, if there is one.
    pub(in crate::proxy) fn treat(&self, payload: &[u8]) -> Treatment {
        if self.close_stream.is_cancelled() {
            return Treatment::CloseStream;
        }
        let Some(fault) = self.take_answered(payload) else {
            return Treatment::Pass;
        };
        let treatment = match fault.action {
            FaultAction::Delay { ms } => Treatment::Delay(Duration::from_millis(ms), fault.clone()),
            FaultAction::Drop => Treatment::Drop,
            FaultAction::Error { code } => Treatment::Replace(fault.error_response(code)),
            FaultAction::Cut { .. } => Treatment::CloseStream,
            // The answer came before the time of the cancel.
            FaultAction::Cancel { .. } | FaultAction::Status { .. } | FaultAction::Unknown => {
                return Treatment::Pass;
            }
        };
        fault.record(FaultStep::Applied);
        if matches!(treatment, Treatment::CloseStream) {
            self.close_stream.cancel();
        }
        treatment
    }

    /// Removes the fault of the request that a payload answers. For a listen, that is the
    /// acknowledgement, though the listen can still be cancelled afterwards.
    fn take_answered(&self, payload: &[u8]) -> Option<Arc<ActiveFault>> {
        if self.faults.lock().is_empty() {
            return None;
        }
        let text = text::lossy(payload);
        let (id, is_acknowledgement) = match single_message(&text)? {
            Message::Response { id, .. } => (id?, false),
            Message::Notification { method, params } if method == ACKNOWLEDGED => {
                let id = params?.at(&["_meta", meta::SUBSCRIPTION_ID])?;
                (JsonRpcId::of(id), true)
            }
            _ => return None,
        };
        let key = key_of(&id);
        let mut faults = self.faults.lock();
        if is_acknowledgement && matches!(faults.get(&key)?.action, FaultAction::Cancel { .. }) {
            return None;
        }
        faults.remove(&key)
    }
}

/// The same text for `1`, `"1"` and `1.0`, since some servers answer with another form of the id.
fn key_of(id: &JsonRpcId) -> String {
    id.respellings().first().unwrap_or(id).to_string()
}
