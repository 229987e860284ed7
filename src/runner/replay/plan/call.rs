//! One call in a plan: its requests, how the client stopped it, and its deadline.

use std::sync::Arc;
use std::time::Duration;

use crate::analysis::links::{LinkIndex, LinkUse, ValuePlace};
use crate::analysis::model::{CallId, EventId, SharedName};
use crate::analysis::test_file::TestStep;
use crate::protocol::{JsonBuf, JsonRpcId};

/// Identifies one of the connections that a replay opens.
pub(crate) type ConnectionIndex = usize;
/// A position in a plan's calls.
pub(crate) type CallIndex = usize;

/// A recorded request, with the input rounds or the task that followed from it.
#[derive(Clone, Debug)]
pub(crate) struct PlannedCall {
    /// The call in the recording.
    pub(crate) recorded: CallId,
    pub(crate) connection: ConnectionIndex,
    pub(crate) id: JsonRpcId,
    pub(crate) method: SharedName,
    pub(crate) is_modern: bool,
    pub(crate) role: CallRole,
    pub(crate) first: PlannedRequest,
    /// The `Mcp-Param-*` headers, if the call was recorded over HTTP.
    pub(crate) headers: Option<Vec<(String, String)>>,
    /// The requests that repeat the first one, with answers to the server's input requests.
    pub(crate) rounds: Vec<PlannedRequest>,
    /// The call's `tasks/get` requests.
    pub(crate) polls: Vec<PlannedRequest>,
    /// The call's `tasks/update` and `tasks/result` requests.
    pub(crate) task_requests: Vec<PlannedRequest>,
    pub(crate) stop: Option<PlannedStop>,
    /// The event with the final answer.
    pub(crate) answer: Option<EventId>,
    /// How long the call took in the recording.
    pub(crate) took: Duration,
    /// The part of `took` in which the server waited for the client.
    pub(crate) think_time: Duration,
    /// How long the call may take, unless the user gives a deadline.
    pub(crate) deadline: Duration,
    /// The values to take from the call's result, for later calls.
    pub(crate) captures: Vec<PlannedCapture>,
    /// The places in the call's params that get such values.
    pub(crate) uses: Vec<LinkUse>,
    /// The calls that give those values. This call is not sent before they have ended.
    pub(crate) depends_on: Vec<CallIndex>,
    /// For a step of a test file, that step. Its requests are made when they are sent.
    pub(crate) written: Option<Arc<TestStep>>,
}

/// A value to take from a call's result.
#[derive(Clone, Debug)]
pub(crate) struct PlannedCapture {
    pub(crate) link: LinkIndex,
    pub(crate) place: ValuePlace,
    pub(crate) recorded_value: JsonBuf,
    pub(crate) recorded_result: JsonBuf,
}

/// Says whether a call needs special treatment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallRole {
    Ordinary,
    /// A `subscriptions/listen`. It needs an acknowledgement, but no answer.
    Listen,
    /// A `server/discover` after which the client fell back to `initialize`.
    Probe,
    /// A request about a task whose call had already ended. It is sent, but not judged.
    AfterCallEnded,
}

/// One request of a call.
#[derive(Clone, Debug)]
pub(crate) struct PlannedRequest {
    pub(crate) event: EventId,
    /// The message, on one line.
    pub(crate) body: String,
    /// The time since the call's previous response.
    pub(crate) pause: Duration,
    /// The recorded result, if it has a value that the client may send back, such as a cursor.
    pub(crate) result: Option<String>,
    /// Before this request, the client had polled until its task was no longer working.
    pub(crate) follows_polling: bool,
}

/// How and when the client stopped waiting for a call.
#[derive(Clone, Debug)]
pub(crate) struct PlannedStop {
    pub(crate) event: EventId,
    /// The time since the call's first request.
    pub(crate) offset: Duration,
    pub(crate) kind: PlannedStopKind,
    /// The client's `notifications/cancelled` or `tasks/cancel`.
    pub(crate) message: Option<String>,
}

/// What the replay does to stop a call, so that the new recording shows the same reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PlannedStopKind {
    Cancel,
    /// A cancel because the client's own time limit had passed.
    Timeout,
    /// mcptick was the client, and its deadline passed.
    Deadline,
    /// The client closed a legacy HTTP stream, which does not cancel the call.
    Disconnect,
}
