//! Leaves out the findings that only describe a symptom, where another finding names the cause.
//!
//! A client may still recover when a request fails. So this is decided at the cursor: a symptom is
//! hidden for as long as the finding about its cause stands.

use super::finding::Finding;
use super::log::FindingLog;
use super::rule::RuleProperty;
use crate::analysis::model::{EventId, HttpExchangeId, SessionView};

/// The HTTP exchanges that checks have marked as symptoms, as they were known at a cursor.
#[derive(Clone, Copy)]
pub(super) struct KnownSymptoms<'a> {
    pub(super) view: SessionView<'a>,
    pub(super) logs: [&'a FindingLog; 2],
}

impl KnownSymptoms<'_> {
    /// The HTTP exchange of an event, and the exchange of the request of the event's call.
    fn exchanges_of(&self, event: EventId) -> impl Iterator<Item = HttpExchangeId> {
        let session = self.view.session();
        let event = session.event(event);
        let of_request = event
            .call
            .and_then(|call| session.event(session.call(call).request).http_exchange);
        event.http_exchange.into_iter().chain(of_request)
    }

    /// The position in `list` of the finding that names the cause behind an event.
    pub(super) fn cause_of(&self, event: EventId, list: &[Finding]) -> Option<usize> {
        let end = self.view.cursor().next_event;
        for exchange in self.exchanges_of(event) {
            for log in self.logs {
                if let Some(rule) = log.cause_of(exchange, end)
                    && let Some(position) = list.iter().position(|finding| finding.rule == rule)
                {
                    return Some(position);
                }
            }
        }
        None
    }

    /// The position in `list` of the finding that explains every case of `symptom`.
    fn explanation_of(&self, symptom: &Finding, list: &[Finding]) -> Option<usize> {
        let cause = self.cause_of(*symptom.events.first()?, list)?;
        if list[cause].rule == symptom.rule {
            return None;
        }
        let is_explained = |event: EventId| {
            self.exchanges_of(event).next().is_none() || self.cause_of(event, list).is_some()
        };
        let key = symptom.key?;
        let end = self.view.cursor().next_event;
        // A finding cites only its first cases, so the logs are asked for all of them.
        let cases = self.logs.iter().flat_map(|log| log.first_events(key, end));
        let mut events = symptom.events.iter().copied().chain(cases);
        if symptom.count == 1 || events.all(is_explained) {
            Some(cause)
        } else {
            None
        }
    }

    /// Removes the explained symptoms. A cause becomes as severe as its worst symptom, so that
    /// naming the cause never lets a session pass that would have failed.
    pub(super) fn remove_from(&self, list: &mut Vec<Finding>) {
        for position in (0..list.len()).rev() {
            if list[position].rule.is(RuleProperty::Symptom)
                && let Some(cause) = self.explanation_of(&list[position], list)
            {
                list[cause].severity = list[cause].severity.max(list[position].severity);
                list.remove(position);
            }
        }
    }
}
