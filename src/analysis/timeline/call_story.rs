//! Gathers all that a session knows about one call. Each front end puts the story into words.

use crate::analysis::model::{
    BlockedOn, CallId, CallStatus, CallStderr, EventId, PayloadReader, SessionView,
};
use crate::protocol::PROGRESS;

/// One call at a cursor. [`Findings::by_call`](crate::analysis::diagnosis::Findings::by_call) has
/// its findings.
pub(crate) struct CallStory<'a> {
    pub(crate) call: CallId,
    pub(crate) status: CallStatus<'a>,
    pub(crate) request: EventId,
    /// The final answer, or until then the last interim result.
    pub(crate) response: Option<EventId>,
    /// The progress notifications, oldest first.
    pub(crate) progress: Vec<EventId>,
    /// The rest, in order: later rounds, polls, a cancel, HTTP heads, the sample and the stacks.
    pub(crate) other_events: Vec<EventId>,
    pub(crate) stderr: CallStderr<'a>,
    /// What the server's process was waiting for.
    pub(crate) cause: Option<BlockedOn>,
}

impl<'a> CallStory<'a> {
    pub(crate) fn new(view: &SessionView<'a>, payloads: PayloadReader, call: CallId) -> Self {
        Self {
            stderr: view.stderr_of(call, payloads),
            cause: view.blocked_on(call),
            ..Self::without_stderr_and_cause(view, call)
        }
    }

    /// Leaves out the two parts that take long to find when many calls overlap.
    pub(crate) fn without_stderr_and_cause(view: &SessionView<'a>, call: CallId) -> Self {
        let request = view.session().call(call).request;
        let response = view.latest_response(call);
        let mut progress = Vec::new();
        for message in view.messages_of(call) {
            if message.method == Some(PROGRESS) {
                progress.push(message.id.event);
            }
        }
        // One event may be a batch with several progress notifications.
        progress.dedup();

        let mut other_events = view.events_in(view.row_of(call));
        other_events.extend(view.stacks_during(call).map(|(event, _)| event));
        other_events.sort_unstable();
        other_events.dedup();
        other_events.retain(|event| {
            *event != request && Some(*event) != response && progress.binary_search(event).is_err()
        });
        Self {
            call,
            status: view.status(call),
            request,
            response,
            progress,
            other_events,
            stderr: CallStderr::default(),
            cause: None,
        }
    }
}
