//! The faults that the proxy has injected, and the failures that they have caused.

use foldhash::{HashMap, HashSet};

use super::{CallId, EventId, HttpExchangeId, IndexedEvent};
use crate::protocol::JsonRpcId;
use crate::recording::FaultAction;

/// What the `fault` events of a session add up to.
#[derive(Default)]
pub(super) struct FaultLog {
    /// The latest request that a rule chose, by its HTTP exchange's number and its id.
    pub(super) matched: HashMap<(Option<u64>, JsonRpcId), CallId>,
    /// The calls that a rule chose.
    pub(super) chosen: HashSet<CallId>,
    /// The first fault that was applied to each call.
    pub(super) applied: HashMap<CallId, (EventId, FaultAction)>,
    /// The first fault that was applied to a request other than a call, such as the handshake.
    pub(super) first_in_setup: Option<EventId>,
    /// The requests that the server could not answer because of a fault.
    pub(super) failed_requests: HashSet<CallId>,
    /// The HTTP exchanges that a fault ended, and those that only a fault made the client send.
    pub(super) failed_exchanges: HashSet<HttpExchangeId>,
    /// Whether a fault has made the latest `initialize` fail. What the client sends next, such as a
    /// GET in search of HTTP+SSE, then fails, and the server is not to blame.
    pub(super) has_failed_initialize: bool,
    /// The fault that ended the server's process.
    pub(super) process_cut: Option<EventId>,
}

impl FaultLog {
    /// The client starts again, in this HTTP exchange.
    pub(super) fn on_handshake(&mut self, exchange: Option<HttpExchangeId>) {
        self.has_failed_initialize = false;
        if let Some(exchange) = exchange {
            self.failed_exchanges.remove(&exchange);
        }
    }

    /// The fault that was applied to a call before the event `end`.
    pub(super) fn action_on(&self, call: CallId, end: EventId) -> Option<FaultAction> {
        let (event, action) = self.applied.get(&call)?;
        if *event < end { Some(*action) } else { None }
    }

    /// Whether an event belongs to a request, an HTTP exchange or a process that a fault ended.
    pub(super) fn explains(&self, id: EventId, event: &IndexedEvent) -> bool {
        self.process_cut.is_some_and(|cut| cut <= id)
            || event
                .call
                .is_some_and(|request| self.failed_requests.contains(&request))
            || event
                .http_exchange
                .is_some_and(|exchange| self.failed_exchanges.contains(&exchange))
    }
}
