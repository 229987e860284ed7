//! Says in a few words what a live session is waiting for, or how a saved session went.

use super::scanner::{RecordingEntry, SessionSummary};
use crate::text;

/// How much attention a recording needs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StatusKind {
    /// A call or the server has failed, the recording was cut off, or a host waits for an
    /// acknowledgement.
    Problem,
    Pending,
    Idle,
    /// The session has ended, and nothing is known to have gone wrong.
    Ended,
}

impl RecordingEntry {
    /// Such as `2 pending, 4.0s on the server`. Of a file that was not read, it gives the size.
    pub(crate) fn status(&self) -> (StatusKind, String) {
        match &self.summary {
            Some(summary) => describe_session(summary, self.is_live),
            None => (StatusKind::Ended, text::size(self.size)),
        }
    }

    /// The client's name, or the number of clients if there are several.
    pub(crate) fn clients(&self) -> String {
        let summary = self.summary.as_ref();
        match summary.and_then(|summary| summary.client_count) {
            Some(count) => text::count(count, "client"),
            None => self.client().unwrap_or_default().to_owned(),
        }
    }
}

fn describe_session(summary: &SessionSummary, is_live: bool) -> (StatusKind, String) {
    if is_live && let Some(exit) = summary.crash {
        return (StatusKind::Problem, format!("the server {exit}"));
    }
    if let Some(wait) = &summary.acknowledgement_wait {
        let mut status = format!("listen ack owed {}", text::timer(wait.waited));
        if let Some(left) = wait.time_left() {
            status += &format!(", host waits {} more", text::timer(left));
        }
        return (StatusKind::Problem, status);
    }
    if let Some(pending) = &summary.pending {
        let longest = text::timer(pending.longest_wait);
        let status = format!(
            "{} pending, {longest} on the {}",
            pending.count, pending.party
        );
        return (StatusKind::Pending, status);
    }
    let requests = text::count(summary.requests, "request");
    if is_live {
        return (StatusKind::Idle, format!("idle after {requests}"));
    }
    let mut parts: Vec<_> = summary
        .failures
        .iter()
        .map(|(outcome, count)| format!("{count} {outcome}"))
        .collect();
    // A server that crashes before its handshake leaves no failed call.
    if let Some(exit) = summary.crash
        && exit.code != Some(0)
        && parts.is_empty()
    {
        parts.push(format!("the server {exit}"));
    }
    if summary.was_cut_off {
        parts.push("cut off".to_owned());
    }
    let kind = if parts.is_empty() {
        StatusKind::Ended
    } else {
        StatusKind::Problem
    };
    parts.push(format!("{requests} in {}", text::duration(summary.length)));
    (kind, parts.join(", "))
}
