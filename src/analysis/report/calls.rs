//! The durations of a session's tool calls, resource reads and prompts, for `--max-call`.

use std::time::Duration;

use super::request::RequestSummary;
use crate::analysis::model::CallStatus;

/// How many of the calls that exceed the budget are cited.
const MAX_CITED_CALLS: usize = 20;

/// How long each call took, with details of the slowest calls only.
#[derive(Default)]
pub(super) struct CallTimes {
    /// The duration of each call, in microseconds.
    micros: Vec<u64>,
    /// The slowest call comes first.
    slowest: Vec<TimedCall>,
}

/// One of the slowest calls of a session.
pub(super) struct TimedCall {
    pub(super) request: RequestSummary,
    pub(super) took: Duration,
    /// How long the call waited for input from the client.
    pub(super) waited_for_input: Duration,
    pub(super) is_answered: bool,
}

impl CallTimes {
    /// Adds a call. `request` is only evaluated if the call is among the slowest.
    pub(super) fn add(&mut self, status: &CallStatus, request: impl FnOnce() -> RequestSummary) {
        let took = status.took();
        self.micros
            .push(took.as_micros().try_into().unwrap_or(u64::MAX));
        let rank = self.slowest.partition_point(|call| call.took >= took);
        if rank < MAX_CITED_CALLS {
            let call = TimedCall {
                request: request(),
                took,
                waited_for_input: status.input_time(),
                is_answered: status.answer.is_some(),
            };
            self.slowest.insert(rank, call);
            self.slowest.truncate(MAX_CITED_CALLS);
        }
    }

    /// The request of the slowest call, which is the only one that a finding names.
    pub(super) fn slowest_mut(&mut self) -> Option<&mut RequestSummary> {
        self.slowest.first_mut().map(|call| &mut call.request)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.micros.is_empty()
    }

    /// How many calls took longer than `budget`, and the slowest of them.
    pub(super) fn over(&self, budget: Duration) -> (usize, &[TimedCall]) {
        let is_over = |micros: &&u64| Duration::from_micros(**micros) > budget;
        let count = self.micros.iter().filter(is_over).count();
        (count, &self.slowest[..count.min(MAX_CITED_CALLS)])
    }
}
