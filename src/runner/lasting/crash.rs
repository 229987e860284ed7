//! The finding about a crash of a session's server.

use crate::analysis::diagnosis::Rule;
use crate::analysis::loaded::Recording;
use crate::client::ClientLog;

/// Lines to append to a message, if the latest server process has crashed. This reads the recording.
pub(crate) fn crash_finding(log: &ClientLog) -> Option<String> {
    let recording = Recording::read("", log.reader().ok()?).ok()?;
    let spawned = recording.view().process()?.spawned;
    // One finding stands for all the crashes of a recording, so earlier processes are left out.
    let events = recording.session().next_event().all_before();
    let latest = recording.with_only(events.filter(|event| *event >= spawned));
    let mut findings = latest.findings().into_iter();
    let crash = findings.find(|finding| finding.rule == Rule::SERVER_CRASH)?;
    Some(format!(
        "\n{}: {}\n{}",
        crash.rule, crash.message, crash.advice
    ))
}
