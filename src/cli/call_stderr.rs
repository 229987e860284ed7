//! Adds the stderr of a call that failed to the command's message.

use super::failure::CommandError;
use super::redaction;
use crate::analysis::hosts::RACE;
use crate::analysis::loaded::Recording;
use crate::analysis::model::{Outcome, TurnPhase};
use crate::analysis::report::ci_log;
use crate::analysis::show::{self, RequestLabels, ShownSession};
use crate::client::ClientLog;
use crate::recording::EventSource;

pub(super) async fn with_stderr(failure: CommandError, log: &ClientLog) -> CommandError {
    // The server of a session goes on running, and its stderr may come just after the answer.
    if log.is_joined() {
        tokio::time::sleep(RACE).await;
    }
    match stderr_of_failed_call(log) {
        Some(stderr) => failure.and(format_args!("\n{}", ci_log::escape_commands(&stderr))),
        None => failure,
    }
}

fn stderr_of_failed_call(log: &ClientLog) -> Option<String> {
    let recording = Recording::read("", log.reader().ok()?).ok()?;
    let view = recording.view();
    let session = view.session();
    let request = view.next_call().all_before().rfind(|request| {
        let record = session.call(*request);
        record.from == EventSource::Client
            && TurnPhase::of(&record.method) == TurnPhase::FirstCall
            && log.is_own(&record.id)
    })?;
    let call = session.call_of(request);
    if !matches!(
        view.status(call).outcome,
        Outcome::Error | Outcome::ToolError | Outcome::TimedOut
    ) {
        return None;
    }
    let store = recording.store();
    let redaction = redaction::ReportArgs::default().redaction();
    redaction.learn(session, &store);
    let labels = RequestLabels::of(&view);
    let shown = ShownSession::new(
        &recording.analysis,
        view.cursor(),
        &store,
        &labels,
        &redaction,
    );
    let file = log.path().map(|path| path.to_string_lossy());
    show::stderr_text(call, &shown, file.as_deref())
}
