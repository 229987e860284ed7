//! How a call ended in one run, in the form in which a report shows it.

use std::time::Duration;

use serde::{Serialize, Serializer};

use super::answer_error::AnswerError;
use super::content;
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, Outcome, StopReason};
use crate::recording::FaultAction;
use crate::text;

/// What the model says about the end of one call. It stays usable without the recording.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct CallEnding {
    #[serde(skip)]
    pub(crate) call: CallId,
    /// The JSON-RPC id.
    pub(crate) id: String,
    #[serde(serialize_with = "serialize_outcome")]
    pub(crate) outcome: Outcome,
    /// The call's time without its waits for the client or the user. `None` if it is not known.
    #[serde(rename = "took_ms", serialize_with = "serialize_millis")]
    pub(super) took: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<AnswerError>,
    /// Why the sender stopped waiting, and how long after the request.
    #[serde(skip)]
    stop: Option<(StopReason, Duration)>,
    /// The call is a listen that the server did not refuse. How such a listen ends does not matter.
    #[serde(skip)]
    pub(super) is_accepted_listen: bool,
    /// The recording has the whole request.
    #[serde(skip)]
    pub(crate) has_params: bool,
    /// The call was answered in time, and the recording has the whole answer.
    #[serde(skip)]
    pub(super) has_answer: bool,
}

impl CallEnding {
    pub(crate) fn new(recording: &Recording, call: CallId) -> Self {
        let session = recording.session();
        let request = session.call(call);
        let status = recording.view().status(call);
        let stop = recording.view().stop(call).map(|stop| {
            let stopped_at = session.event(stop.event).time();
            (stop.reason, stopped_at.saturating_sub(status.start))
        });
        let mut ending = Self {
            call,
            id: request.id.to_string(),
            outcome: status.outcome,
            took: None,
            error: AnswerError::of_call(recording, call),
            stop,
            is_accepted_listen: request.is_listen() && status.outcome != Outcome::Error,
            has_params: content::is_whole(recording, request.request),
            has_answer: false,
        };
        let was_cut =
            status.outcome == Outcome::Unanswered && session.failed_by_fault(request.request);
        if was_cut || matches!(status.fault, Some(FaultAction::Status { .. })) {
            // An injected fault ended the call, so the server's own outcome is not known.
            ending.outcome = Outcome::Unknown;
            ending.error = None;
            ending.stop = None;
        }
        if ending.has_stalled() && ending.outcome == Outcome::Cancelled {
            ending.outcome = Outcome::TimedOut;
        }
        if session.has_durations() && !ending.is_unknown() {
            ending.took = Some(status.time_at_receiver());
        }
        if ending.is_answered()
            && let Some(answer) = status.answer
        {
            ending.has_answer = content::is_whole(recording, answer);
        }
        ending
    }

    /// Treats the call as unanswered after `limit`, even if the recording has a later answer.
    pub(crate) fn cut_off_at(&mut self, limit: Duration) {
        self.outcome = Outcome::Unanswered;
        self.took = Some(limit);
        self.has_answer = false;
    }

    /// Whether the answer came while the sender was still waiting for it.
    pub(crate) fn is_answered(&self) -> bool {
        !self.is_accepted_listen
            && matches!(
                self.outcome,
                Outcome::Ok | Outcome::ToolError | Outcome::Error | Outcome::InputRequired
            )
    }

    /// How long the answer took, if it came in time.
    pub(crate) fn answer_time(&self) -> Option<Duration> {
        if self.is_answered() { self.took } else { None }
    }

    /// Whether the call was never answered, or only after the sender's own time limit.
    pub(crate) fn has_stalled(&self) -> bool {
        let has_timed_out = self.stop.is_some_and(|(reason, _)| reason.is_timeout());
        let is_unanswered = self.outcome == Outcome::Unanswered && !self.client_left();
        !self.is_accepted_listen && (has_timed_out || is_unanswered)
    }

    /// Whether the call is unanswered because the client went away before an answer was due.
    pub(crate) fn client_left(&self) -> bool {
        self.outcome == Outcome::Unanswered
            && matches!(self.stop, Some((StopReason::ClientLeft, _)))
    }

    /// If the sender cancelled the call by choice, how long after the request that was.
    pub(super) fn cancelled_after(&self) -> Option<Duration> {
        match self.stop {
            Some((StopReason::Cancelled, after)) if !self.is_accepted_listen => Some(after),
            _ => None,
        }
    }

    /// Whether the recording does not show how the call ended.
    pub(super) fn is_unknown(&self) -> bool {
        matches!(self.outcome, Outcome::Pending | Outcome::Unknown)
    }

    /// Whether the call was answered in time, with an error or an `isError` result.
    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Error | Outcome::ToolError)
    }

    /// Whether the server said that the request itself is wrong, in time or late.
    pub(crate) fn is_rejected(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.is_rejection)
    }

    /// The start of the server's error, after its code; not escaped.
    pub(crate) fn error_message(&self) -> Option<&str> {
        self.error.as_ref().map(|error| error.message.as_str())
    }

    /// Such as `ok in 12ms` or `unanswered after 20.0s`.
    pub(crate) fn describe(&self) -> String {
        let name = if self.client_left() {
            "left by the client"
        } else {
            self.outcome.name()
        };
        match self.took {
            Some(took) if self.is_answered() => format!("{name} in {}", text::duration(took)),
            Some(took) => format!("{name} after {}", text::duration(took)),
            None => name.to_owned(),
        }
    }
}

fn serialize_outcome<S: Serializer>(outcome: &Outcome, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(outcome.name())
}

/// Writes a `Duration` or an `Option<Duration>` as milliseconds.
pub(super) fn serialize_millis<S: Serializer>(
    time: &(impl Copy + Into<Option<Duration>>),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let time: Option<Duration> = (*time).into();
    let millis = time.map(|time| time.as_micros() as f64 / 1e3);
    millis.serialize(serializer)
}
