//! The verdict on one call of a replay, and the words that a report uses for it.

use serde::Serialize;

use super::plan::CallRole;
use super::play::PlayedCallState;
use super::slowdown;
use crate::analysis::compare::{CallEnding, CallVerdict, ComparedCall, IgnoredPaths, PairedCall};
use crate::analysis::model::{CallId, Outcome};
use crate::analysis::report::ReportRedaction;
use crate::recording::EventSource;
use crate::text;

/// One call in the recording (`a`) and in the new run (`b`).
#[derive(Clone, Debug, Serialize)]
pub(super) struct ReplayedCall {
    #[serde(flatten)]
    pub(super) compared: ComparedCall,
    /// Why the new run has no answer to the call; escaped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cause: Option<String>,
    /// How many times as long the call took, if it has become much slower.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) times_slower: Option<u32>,
}

impl ReplayedCall {
    /// Judges a call of the client. The verdict uses two things that the recordings do not show:
    /// the call's `role` in the plan, and the `state` in which the replay left it.
    pub(super) fn of_client(
        mut paired: PairedCall,
        role: CallRole,
        state: &PlayedCallState,
        is_at_start: bool,
        ignore: &IgnoredPaths,
    ) -> Self {
        // The client goes on to `initialize` after a failed probe, however the probe fails.
        let is_failed_probe = role == CallRole::Probe
            && paired.b.is_some()
            && paired.endings().all(|ending| ending.outcome != Outcome::Ok);
        let cause = if is_failed_probe {
            None
        } else {
            missing_answer_cause(&paired, state)
        };
        let mut differences = Vec::new();
        if let (PlayedCallState::Overdue(limit), Some(ending)) = (state, &mut paired.b) {
            ending.cut_off_at(*limit);
        } else if !is_failed_probe {
            differences = paired.differences(ignore);
        }

        let had_stalled = paired.a.as_ref().is_some_and(CallEnding::has_stalled);
        let verdict = match &paired.b {
            None => CallVerdict::OnlyInA,
            Some(_) if is_failed_probe => CallVerdict::Same,
            Some(_) if cause.is_some() && had_stalled => CallVerdict::StillUnanswered,
            Some(_) if cause.is_some() && role != CallRole::Listen => CallVerdict::Differs,
            Some(new) => match paired.verdict(&differences) {
                CallVerdict::Unknown if new.outcome == Outcome::Unanswered => CallVerdict::Differs,
                verdict => verdict,
            },
        };
        let compared = paired.with_verdict(verdict, differences);
        let times_slower = match cause {
            None => slowdown::factor(&compared, is_at_start),
            Some(_) => None,
        };
        Self {
            compared,
            cause,
            times_slower,
        }
    }

    /// Judges a request that the server sent to the client.
    pub(super) fn of_server(paired: PairedCall, ignore: &IgnoredPaths) -> Self {
        let differences = paired.differences(ignore);
        let verdict = match paired.verdict(&differences) {
            // The recorded client did not answer, so the replay did not answer either.
            CallVerdict::StillUnanswered => CallVerdict::Same,
            verdict => verdict,
        };
        Self {
            compared: paired.with_verdict(verdict, differences),
            cause: None,
            times_slower: None,
        }
    }

    /// The call's id in the model of the recording that was replayed.
    pub(super) fn recorded_call(&self) -> Option<CallId> {
        self.compared.a.as_ref().map(|ending| ending.call)
    }

    /// The call's id in the model of the new run.
    pub(super) fn new_call(&self) -> Option<CallId> {
        self.compared.b.as_ref().map(|ending| ending.call)
    }

    pub(super) fn redact(&mut self, redaction: &ReportRedaction) {
        self.compared.redact(&|text| redaction.text(text));
        self.cause = self.cause.as_deref().map(|cause| redaction.text(cause));
    }

    pub(super) fn fails(&self) -> bool {
        !matches!(
            self.compared.verdict,
            CallVerdict::Same | CallVerdict::Fixed | CallVerdict::Unknown
        )
    }

    /// The verdict, in a replay's words.
    pub(super) fn label(&self) -> &'static str {
        match (self.compared.verdict, self.compared.from) {
            (CallVerdict::OnlyInA, EventSource::Client) => "not sent",
            (CallVerdict::OnlyInA, _) => "not asked",
            (CallVerdict::OnlyInB, _) => "new",
            (CallVerdict::Unknown, _) => "not compared",
            (verdict, _) => verdict.label(),
        }
    }

    /// Such as `tools/call echo, id 2`; escaped.
    pub(super) fn name(&self) -> String {
        let id = self
            .compared
            .endings()
            .next()
            .map_or("", |ending| &ending.id);
        let id = text::shorten(id, 40);
        format!("{}, id {}", self.compared.title(), text::escape(&id))
    }

    /// Such as `unanswered after 20.0s → ok in 12ms`.
    pub(super) fn outcomes(&self) -> String {
        if let (Some(recorded), Some(cause)) = (&self.compared.a, &self.cause) {
            return format!("{} → {cause}", recorded.describe());
        }
        match self.times_slower {
            Some(factor) => format!("{}, {factor} times slower", self.compared.outcomes()),
            None => self.compared.outcomes(),
        }
    }

    /// What is wrong with the call. Runs with the same fault get the same text, so it has no times.
    pub(super) fn symptom(&self) -> String {
        let call = &self.compared;
        let fault = match (&call.a, &call.b, call.differences.first()) {
            _ if call.verdict == CallVerdict::StillUnanswered => "unanswered".to_owned(),
            _ if call.verdict == CallVerdict::StillFailing => self.label().to_owned(),
            (Some(old), Some(new), _) if old.outcome != new.outcome => new.outcome.name().into(),
            (.., Some(difference)) => format!("differs at {}", difference.path),
            _ => self.label().to_owned(),
        };
        let subject = match &call.subject {
            Some(subject) => format!("{subject}, "),
            None => String::new(),
        };
        let id = match &call.a {
            Some(recorded) => format!("id {}", recorded.id),
            None => "unrecorded".to_owned(),
        };
        text::escape(&format!("{} {fault} ({subject}{id})", call.method)).into()
    }
}

/// Why the new run has no answer to a call, unless the replayed client itself is the reason.
fn missing_answer_cause(paired: &PairedCall, state: &PlayedCallState) -> Option<String> {
    let left_in_recording = paired.a.as_ref().is_some_and(CallEnding::client_left);
    let left_in_replay = paired.b.as_ref().is_some_and(CallEnding::client_left);
    let new_outcome = paired.b.as_ref().map(|ending| ending.outcome);
    match state {
        // The client left again, and that is what ended the call.
        PlayedCallState::Overdue(_) if left_in_recording => None,
        PlayedCallState::Lost(_) if left_in_recording && left_in_replay => None,
        PlayedCallState::Overdue(limit) => {
            Some(format!("no answer within {}", text::duration(*limit)))
        }
        PlayedCallState::Lost(cause) if new_outcome != Some(Outcome::Error) => {
            Some(text::escape(cause).into())
        }
        _ if new_outcome.is_none() => {
            Some("the server was gone, or had stopped answering".to_owned())
        }
        _ => None,
    }
}
