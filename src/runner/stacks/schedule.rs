//! Decides when `--stacks` takes the stacks: once for each stall.
//!
//! A stall is the time in which a call waits for the server without any progress.

use std::time::Duration;

use crate::analysis::model::{CallId, SessionView, WaitingOn};
use crate::protocol::{DISCOVER, INITIALIZE};
use crate::recording::StackAction;

/// How long a stall lasts before the stacks are taken.
const LONG_STALL: Duration = Duration::from_secs(5);
/// How long a stall without a deadline lasts before the server is ended for its stacks. Hosts
/// usually give up after twice this time.
const STALL_BEFORE_QUIT: Duration = Duration::from_secs(30);
/// How long before a deadline the stacks are taken, so that they are there before the cancel.
const DEADLINE_LEAD: Duration = Duration::from_secs(2);

/// What `--stacks` asks for.
#[derive(Clone, Debug, Default)]
pub(crate) struct StackOptions {
    /// The actions that the user has agreed to.
    pub(crate) consent: Vec<StackAction>,
    /// The time limit of the handshake, which the recording does not show.
    pub(crate) connect_timeout: Option<Duration>,
}

impl StackOptions {
    /// Whether a stall needs stacks now. `last_taken` is when stacks were last taken.
    pub(super) fn is_due(&self, view: SessionView, last_taken: Option<Duration>) -> bool {
        let WaitingOn::Server(calls) = view.waiting_on() else {
            return false;
        };
        calls
            .into_iter()
            .any(|call| self.is_due_for(view, call, last_taken))
    }

    fn is_due_for(&self, view: SessionView, call: CallId, last_taken: Option<Duration>) -> bool {
        let status = view.status(call);
        let mut stall_start = status.start;
        if let Some(progress) = view.last_progress(call) {
            stall_start = stall_start.max(view.session().event(progress).time());
        }
        if let Some(wait) = &status.state.last_input_wait {
            stall_start = stall_start.max(wait.end);
        }
        let before_deadline = self.time_before_deadline(view, call);
        let ends_server = self.consent.contains(&StackAction::GoQuit);
        // A task is meant to take long. A server is not ended while its call still has time.
        let long_stall = if status.state.task.is_some() {
            None
        } else if !ends_server {
            Some(stall_start + LONG_STALL)
        } else if before_deadline.is_none() {
            Some(stall_start + STALL_BEFORE_QUIT)
        } else {
            None
        };
        let Some(due) = long_stall.into_iter().chain(before_deadline).min() else {
            return false;
        };
        let has_stacks = last_taken.is_some_and(|taken| taken >= stall_start.min(due));
        !has_stacks && view.cursor().now >= due
    }

    /// The last moment at which stacks can be taken before the client gives up on `call`.
    fn time_before_deadline(&self, view: SessionView, call: CallId) -> Option<Duration> {
        let record = view.session().call(call);
        let status = view.status(call);
        let is_handshake = matches!(&*record.method, INITIALIZE | DISCOVER);
        let (deadline, limit) = if is_handshake && status.deadline.is_none() {
            let limit = self.connect_timeout?;
            let start = match view.process() {
                Some(process) => view.session().event(process.spawned).time(),
                None => status.start,
            };
            (start.saturating_add(limit), limit)
        } else {
            (status.deadline?, record.limit()?)
        };
        Some(deadline.saturating_sub(DEADLINE_LEAD.min(limit / 2)))
    }
}
