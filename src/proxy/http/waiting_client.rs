//! The client of a POST that has a fault.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use crate::proxy::faults::ActiveFault;
use crate::recording::{FaultAction, FaultStep};

/// Lives as long as the client's side of the exchange. The server's side may end much earlier, so
/// this records when a client that is kept waiting goes away.
pub(super) struct WaitingClient {
    fault: Arc<ActiveFault>,
    /// Whether the fault holds back an answer that the client waits for.
    pub(super) is_kept_waiting: bool,
}

impl WaitingClient {
    pub(super) fn new(fault: Arc<ActiveFault>) -> Self {
        Self {
            fault,
            is_kept_waiting: false,
        }
    }

    /// Sends the client nothing more, and leaves its connection open.
    pub(super) async fn keep_waiting(&mut self) -> Infallible {
        self.is_kept_waiting = true;
        std::future::pending().await
    }

    /// The error that ends the client's connection, once the fault has closed the server's. If the
    /// fault is a cancel, only the server must notice it, so this never returns.
    pub(super) async fn after_stream_closed(&mut self) -> io::Error {
        if matches!(self.fault.action, FaultAction::Cancel { .. }) {
            match self.keep_waiting().await {}
        }
        io::ErrorKind::ConnectionAborted.into()
    }
}

impl Drop for WaitingClient {
    fn drop(&mut self) {
        if self.is_kept_waiting {
            self.fault.record(FaultStep::ClientLeft);
        }
    }
}
