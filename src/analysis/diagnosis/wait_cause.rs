//! Tells, in a finding about a wait, what the server's processes were waiting for.
//!
//! Only the texts and the evidence change. Whether there is a finding, and its rule, side and
//! severity, never depend on samples, so two runs with different samples have the same findings.

use super::finding::{Finding, Severity};
use super::phrases::FIND_THE_WAIT;
use super::rule::{Rule, RuleProperty};
use crate::analysis::model::{BlockedKind, BlockedOn, CallId, SessionView};
use crate::recording::EventSource;
use crate::text;

/// Adds the cause to `finding`, if the finding is about a wait and a sample shows the cause.
pub(super) fn add_wait_cause(finding: &mut Finding, view: SessionView) {
    if finding.rule == Rule::STREAM_BUFFERED {
        return add_stream_cause(finding, view);
    }
    let is_wait = finding.rule.is(RuleProperty::Wait);
    // Such a rule only knows that an answer is missing. The cause's advice replaces the rule's.
    let is_missing_answer = is_wait && finding.rule.is(RuleProperty::Symptom);
    // These rules replace a finding about a wait, and their own texts name the cause.
    let names_cause = finding.rule.is(RuleProperty::HangCause);
    let is_closed_early = finding.rule == Rule::CLOSED_EARLY;
    if (finding.side != EventSource::Server && !is_closed_early) || !(is_wait || names_cause) {
        return;
    }
    let Some(cause) = waiting_call(finding, view).and_then(|call| view.blocked_on(call)) else {
        return;
    };
    let is_definite = !matches!(cause.kind, BlockedKind::Idle | BlockedKind::Unknown);
    if names_cause {
        if is_definite {
            finding.events.push(cause.sample);
            finding.blocked_on = Some(Box::new(cause));
        }
        return;
    }
    if is_closed_early && cause.kind == BlockedKind::Unknown {
        return;
    }
    // A server that ignores the probe, or lacks a method, is idle for a known reason.
    if !is_definite && matches!(finding.rule, Rule::PROBE_STALL | Rule::LATE_RESPONSE) {
        return;
    }
    if finding.rule == Rule::HEAD_OF_LINE {
        finding.message += " About the slow call:";
    } else if finding.severity > Severity::Info
        && let Some(advice) = &cause.advice
    {
        let is_proven = is_missing_answer && is_definite && cause.is_certain;
        let is_better = finding.advice == FIND_THE_WAIT && cause.kind != BlockedKind::Unknown;
        if is_proven || is_better {
            finding.advice.clone_from(advice);
        } else if is_definite || (is_missing_answer && cause.kind == BlockedKind::Unknown) {
            finding.advice = format!("{} {advice}", finding.advice).trim().to_owned();
        }
    }
    finding.set_cause(cause);
}

/// Adds the cause to a finding about a GET stream on which nothing came.
fn add_stream_cause(finding: &mut Finding, view: SessionView) {
    let first_event = finding.events.first();
    let exchange = first_event.and_then(|event| view.session().event(*event).http_exchange);
    let Some(cause) = exchange.and_then(|exchange| view.blocked_on_exchange(exchange)) else {
        return;
    };
    match &cause.advice {
        Some(advice) if cause.is_certain => finding.advice.clone_from(advice),
        Some(advice) => finding.advice = format!("{} {advice}", finding.advice),
        None => {}
    }
    finding.set_cause(cause);
}

/// The call whose wait explains a finding.
fn waiting_call(finding: &Finding, view: SessionView) -> Option<CallId> {
    let session = view.session();
    let event = if finding.rule == Rule::HEAD_OF_LINE {
        // The slow call was sent before the one that it held up.
        *finding.events.iter().min()?
    } else {
        *finding.events.first()?
    };
    if event >= view.cursor().next_event {
        return None;
    }
    let in_batch = session
        .messages_in(event)
        .filter_map(|message| message.call);
    let unanswered = in_batch
        .map(|request| session.call_of(request))
        .find(|call| view.status(*call).answer.is_none());
    unanswered.or_else(|| Some(session.call_of(session.event(event).call?)))
}

impl Finding {
    /// Adds a cause to the message and the evidence.
    pub(crate) fn set_cause(&mut self, cause: BlockedOn) {
        self.message += &format!(" {}", text::escape(&cause.sentence));
        self.events.push(cause.sample);
        self.blocked_on = Some(Box::new(cause));
    }
}
