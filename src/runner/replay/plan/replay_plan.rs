//! A plan and its steps.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::call::{CallIndex, ConnectionIndex, PlannedCall};
use crate::analysis::links::SessionLinks;
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, EventId, SharedName};
use crate::analysis::test_file::Variables;

/// A position in [`ReplayPlan::replies`].
pub(crate) type ReplyIndex = usize;

/// What a replay sends, and when. It owns every text that it sends, and playing does not change
/// it, so several runs can play one plan at the same time.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReplayPlan {
    pub(crate) steps: Vec<PlanStep>,
    pub(crate) calls: Vec<PlannedCall>,
    pub(crate) replies: Vec<PlannedReply>,
    /// The recorded requests that are not sent again.
    pub(crate) skipped: Vec<(CallId, SkipReason)>,
    /// The links of the recording, for judging a run. Playing needs only what each call holds.
    pub(crate) links: Arc<SessionLinks>,
    /// For a test file, the variables that have a value from the start.
    pub(crate) variables: Variables,
}

/// Why a recorded request is not sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SkipReason {
    #[error("only a part of it was recorded")]
    Partial,
    #[error("a part of it was redacted")]
    Redacted,
    #[error("it only led to a login, or to another transport")]
    FailedAttempt,
    #[error("an injected status kept it from the server")]
    InjectedStatus,
}

/// One thing that the client did, and what it had waited for.
#[derive(Clone, Debug)]
pub(crate) struct PlanStep {
    pub(crate) connection: ConnectionIndex,
    /// The phases that calls had reached since the previous step.
    pub(crate) waits_for: Vec<(CallIndex, CallPhase)>,
    /// The client's think time, counted from the last of `waits_for` or from the previous step.
    pub(crate) pause: Duration,
    pub(crate) action: StepAction,
}

/// How far a call has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CallPhase {
    #[default]
    Sent,
    /// The call has a first response, such as a task, or the listen is acknowledged.
    Begun,
    /// The call is answered, stopped, lost or overdue.
    Ended,
    /// The call has ended, and no late answer is expected.
    Settled,
}

/// What a step does.
#[derive(Clone, Debug)]
pub(crate) enum StepAction {
    /// Starts the server, or opens an HTTP connection to it.
    Connect {
        /// The server keeps no session for this HTTP connection.
        is_sessionless: bool,
    },
    /// Starts or reaches the server, and agrees on a revision. Only a test file's plan has this step.
    Negotiate,
    /// Makes a handshake that begins with this request, because the recording lacks its own.
    Handshake(String),
    /// Sends a notification, or any other payload that begins no call.
    Notify {
        body: String,
        /// The payload has `notifications/initialized`, and so is a part of the handshake.
        is_initialized: bool,
    },
    /// Sends a request or a batch, which begins these calls.
    Send {
        body: String,
        calls: Range<CallIndex>,
    },
    /// Waits until a call has been stopped. A listen is stopped by this step. Any other call is
    /// stopped by its own timer.
    StopCall(CallIndex),
    /// Waits until the server has sent one of its requests again, and has been answered.
    AwaitReply { reply: ReplyIndex, within: Duration },
    /// Begins to shut the connection down.
    Leave {
        method: LeaveMethod,
        /// The calls that were unanswered then, each with the time since it was sent.
        in_flight: Vec<(CallIndex, Duration)>,
    },
    /// Waits for the answers that are still expected, and shuts the connection down.
    Finish,
}

/// How the client told the server that it was leaving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LeaveMethod {
    CloseInput,
    Signal(i32),
    /// An HTTP `DELETE`.
    EndSession,
}

/// A request from the server, and the recorded client's response to it.
#[derive(Clone, Debug)]
pub(crate) struct PlannedReply {
    pub(crate) connection: ConnectionIndex,
    pub(crate) request: EventId,
    pub(crate) method: SharedName,
    /// As compact JSON; empty if the request had none.
    pub(crate) params: String,
    /// The response; `None` if the client never answered.
    pub(crate) body: Option<String>,
    /// How long the client took to answer.
    pub(crate) pause: Duration,
}

impl ReplayPlan {
    /// The calls that the steps send, in order.
    pub(crate) fn sent_calls(&self) -> impl Iterator<Item = CallIndex> {
        self.steps.iter().flat_map(|step| match &step.action {
            StepAction::Send { calls, .. } => calls.clone(),
            _ => 0..0,
        })
    }

    /// The same calls, as the recording knows them.
    pub(crate) fn recorded_calls(&self) -> impl Iterator<Item = CallId> {
        self.sent_calls().map(|call| self.calls[call].recorded)
    }

    pub(crate) fn makes_up_handshake(&self) -> bool {
        let mut actions = self.steps.iter().map(|step| &step.action);
        actions.any(|action| matches!(action, StepAction::Handshake(_)))
    }

    /// The escaped name of each request that is not sent again, and the reason.
    pub(crate) fn skipped_requests(
        &self,
        recording: &Recording,
    ) -> impl Iterator<Item = (String, String)> {
        self.skipped
            .iter()
            .map(|(call, reason)| (recording.call_name(*call), reason.to_string()))
    }
}
