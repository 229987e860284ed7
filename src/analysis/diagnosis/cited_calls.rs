//! Ties the evidence of a finding to calls.

use super::finding::Finding;
use super::rule::{Rule, RuleProperty};
use crate::analysis::model::{CallId, EventId, SessionView};

/// Whether a rule reports a missing answer, with or without its cause. The same problem can get
/// either kind of rule, because a cause may show only after a long wait or when stdin closes.
pub(crate) fn is_about_missing_answer(rule: Rule) -> bool {
    rule.is(RuleProperty::MissingAnswer) || rule.is(RuleProperty::HangCause)
}

/// The calls that `finding` is about, among those that have a message in `event`.
///
/// A finding cites whole events, and a batch has messages of several calls. A finding about a
/// missing answer is only about those calls of the batch that had no answer in time.
pub(crate) fn cited_calls(view: SessionView, finding: &Finding, event: EventId) -> Vec<CallId> {
    let session = view.session();
    let mut calls: Vec<_> = session
        .messages_in(event)
        .filter_map(|message| message.call)
        .collect();
    if calls.is_empty() {
        // An event without a message, such as a deadline, can still belong to a call.
        calls.extend(session.event(event).call);
    }
    for call in &mut calls {
        *call = session.call_of(*call);
    }
    if is_about_missing_answer(finding.rule) {
        let lacks_answer =
            |call: &CallId| view.answer_message(*call).is_none() || view.stop(*call).is_some();
        if calls.iter().any(lacks_answer) {
            calls.retain(lacks_answer);
        }
    }
    calls
}
