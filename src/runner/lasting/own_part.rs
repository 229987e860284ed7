//! The part of a recording that one command is judged by.

use std::collections::BTreeSet;

use crate::analysis::diagnosis::{Finding, Rule};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, EventId, EventKind, SessionView};
use crate::client::ClientLog;
use crate::protocol::{DISCOVER, INITIALIZE};
use crate::recording::EventSource;

/// A command's own calls, with all that they need. Outside a lasting session, this is the whole
/// recording.
pub(crate) struct OwnPart {
    pub(crate) recording: Recording,
    log: ClientLog,
}

impl OwnPart {
    pub(crate) fn of(whole: Recording, log: &ClientLog) -> Self {
        let recording = if log.is_joined() {
            let view = whole.view();
            let events = view.with_dependencies(&own_events(&view, log));
            whole.with_only(events.into_iter())
        } else {
            whole
        };
        Self {
            recording,
            log: log.clone(),
        }
    }

    /// Whether another command made this call. Such a call is kept if it overlaps an own call.
    pub(crate) fn is_of_other_command(&self, call: CallId) -> bool {
        let request = self.recording.session().call(call);
        request.from == EventSource::Client
            && !is_handshake(&request.method)
            && !self.log.is_own(&request.id)
    }

    /// Whether a finding, whose evidence has these `calls`, is only about other commands. A crash
    /// concerns every command.
    pub(crate) fn is_about_other_commands(
        &self,
        finding: &Finding,
        calls: &BTreeSet<CallId>,
    ) -> bool {
        finding.rule != Rule::SERVER_CRASH
            && !calls.is_empty()
            && calls.iter().all(|call| self.is_of_other_command(*call))
    }
}

fn is_handshake(method: &str) -> bool {
    matches!(method, DISCOVER | INITIALIZE)
}

/// The command's requests, and what the server wrote outside any call since the first of them or
/// while it started.
fn own_events(view: &SessionView, log: &ClientLog) -> BTreeSet<EventId> {
    let session = view.session();
    let requests = || {
        let all = view.next_call().all_before().map(|call| session.call(call));
        all.filter(|request| request.from == EventSource::Client)
    };
    let mut events: BTreeSet<_> = requests()
        .filter(|request| log.is_own(&request.id))
        .map(|request| request.request)
        .collect();
    let Some(first_own) = events.first().copied() else {
        return events;
    };
    let process = view.before(first_own).process();
    let spawned = process.map_or(EventId::FIRST, |process| process.spawned);
    let first_work = requests()
        .find(|request| request.request >= spawned && !is_handshake(&request.method))
        .map_or(first_own, |request| request.request);
    for event in session.next_event().all_before() {
        let indexed = session.event(event);
        let is_in_time = event >= first_own || (spawned..first_work).contains(&event);
        if is_in_time && indexed.call.is_none() && indexed.kind != EventKind::Bookkeeping {
            events.insert(event);
        }
    }
    events
}
