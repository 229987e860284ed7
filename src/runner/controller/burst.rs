//! Sending one request many times, several at once, or with a cancel after a set time.

use std::time::Duration;

use futures_util::stream::{self, StreamExt as _};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use crate::analysis::model::Outcome;
use crate::client::{Call, CallError, Reply};

/// How often, and how, a request is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BurstOptions {
    /// Tells this burst's calls from those of an earlier burst that is still running.
    pub(crate) number: usize,
    pub(crate) times: usize,
    pub(crate) at_once: usize,
    pub(crate) cancel_after: Option<Duration>,
}

/// How one call of a burst ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BurstCall {
    /// The id of its request.
    pub(crate) id: u64,
    pub(crate) outcome: Outcome,
    pub(crate) duration: Duration,
}

impl BurstOptions {
    /// The options for a single call.
    pub(crate) fn once(cancel_after: Option<Duration>) -> Self {
        Self {
            number: 0,
            times: 1,
            at_once: 1,
            cancel_after,
        }
    }

    /// Runs the burst. Each item that is taken from `calls` sends one request.
    ///
    /// `on_end` gets each call as it ends. A successful call comes with its result, and a call
    /// with the outcome `Unanswered` comes with its error.
    /// `stop` cancels the calls in flight, and no more are sent after that.
    pub(super) async fn run(
        self,
        calls: impl Iterator<Item = Call>,
        stop: CancellationToken,
        on_end: impl Fn(BurstCall, Option<Result<Reply, CallError>>),
    ) {
        // The count and `stop` are checked first, so that no extra request is sent.
        let calls = (0..self.times)
            .take_while(|_| !stop.is_cancelled())
            .zip(calls);
        let mut ends = stream::iter(calls)
            .map(|(_, call)| self.wait_for(call, Instant::now(), &stop))
            .buffer_unordered(self.at_once);
        while let Some((call, ending)) = ends.next().await {
            on_end(call, ending);
        }
    }

    async fn wait_for(
        self,
        call: Call,
        sent: Instant,
        stop: &CancellationToken,
    ) -> (BurstCall, Option<Result<Reply, CallError>>) {
        let limit = self.cancel_after.unwrap_or(Duration::MAX);
        _ = stop.run_until_cancelled(timeout(limit, call.reply())).await;
        // This does nothing if the answer came first, so the outcome agrees with the recording.
        call.cancel();
        let (outcome, ending) = match call.reply().await {
            Ok(reply) if reply.is_tool_error() => (Outcome::ToolError, None),
            Ok(reply) => (Outcome::Ok, Some(Ok(reply))),
            Err(CallError::Rpc(_)) => (Outcome::Error, None),
            Err(CallError::Cancelled | CallError::CancelledByServer) => (Outcome::Cancelled, None),
            Err(CallError::TimedOut { .. }) => (Outcome::TimedOut, None),
            Err(error) => (Outcome::Unanswered, Some(Err(error))),
        };
        let ended = BurstCall {
            id: call.id(),
            outcome,
            duration: sent.elapsed(),
        };
        (ended, ending)
    }
}
