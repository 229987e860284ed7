//! What the recording adds to a command's message: the stderr of a failed call, and the stacks.

use super::lasting::CREDENTIALS_TIMEOUT;
use super::redaction;
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, Outcome, SessionView, TurnPhase};
use crate::analysis::report::ci_log;
use crate::analysis::show::{self, RecordingName, RequestLabels, ShownSession};
use crate::client::{ClientLog, Target};
use crate::recording::EventSource;

/// How the user can name the recording of `log` in another command. `None` if it is not kept.
pub(super) fn recording_name(log: &ClientLog) -> Option<RecordingName> {
    let is_running = || {
        log.reader()
            .is_ok_and(|mut reader| reader.is_being_written())
    };
    match log.session_name() {
        Some(name) if is_running() => Some(RecordingName::Session(name.to_owned())),
        _ => Some(RecordingName::File(log.path()?.to_string_lossy().into())),
    }
}

/// The stacks of the command's last stall and, if `with_stderr`, the stderr of its failed call.
/// The text is escaped, and has no secrets.
pub(super) async fn text(log: &ClientLog, target: &Target, with_stderr: bool) -> Option<String> {
    let recording = Recording::read("", log.reader().ok()?).ok()?;
    let view = recording.view();
    let calls = own_calls(&view, log);
    let failed = if with_stderr {
        failed_call(&view, &calls)
    } else {
        None
    };
    let mut latest_first = calls.iter().rev().copied();
    let stalled = latest_first.find(|call| view.stacks_during(*call).is_some());
    if failed.is_none() && stalled.is_none() {
        return None;
    }

    let store = recording.store();
    let credentials = match target {
        Target::Session(session) => session.credentials(Some(CREDENTIALS_TIMEOUT)).await.ok()?,
        _ => redaction::credentials_of(target),
    };
    let redaction = redaction::ReportArgs::default().redaction_with(&credentials);
    redaction.learn(view.session(), &store);
    let labels = RequestLabels::of(&view);
    let analysis = &recording.analysis;
    let shown = ShownSession::new(analysis, view.cursor(), &store, &labels, &redaction);
    let text = show::details_text(failed, stalled, &shown, recording_name(log).as_ref())?;
    Some(ci_log::escape_commands(&text))
}

/// The calls that this command made, oldest first.
fn own_calls(view: &SessionView, log: &ClientLog) -> Vec<CallId> {
    let session = view.session();
    let mut calls: Vec<_> = view.next_call().all_before().collect();
    calls.retain(|request| {
        let record = session.call(*request);
        record.from == EventSource::Client
            && session.call_of(*request) == *request
            && log.is_own(&record.id)
    });
    calls
}

/// The command's main call, if it has failed. The main call is the last call of a tool, resource or
/// prompt, or else the last request.
fn failed_call(view: &SessionView, calls: &[CallId]) -> Option<CallId> {
    let is_work =
        |call: &&CallId| TurnPhase::of(&view.session().call(**call).method) == TurnPhase::FirstCall;
    let call = *calls.iter().rfind(is_work).or(calls.last())?;
    let has_failed = matches!(
        view.status(call).outcome,
        Outcome::Error | Outcome::ToolError | Outcome::TimedOut | Outcome::Unanswered
    );
    if has_failed { Some(call) } else { None }
}
