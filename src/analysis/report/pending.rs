//! The requests that a live recording is still waiting for.

use std::time::Duration;

use super::request::RequestSummary;
use crate::analysis::model::{BlockedOn, Outcome, SessionView};
use crate::recording::EventSource;
use crate::text;

/// How many requests the text format lists. JSON has all of them.
const MAX_LISTED_REQUESTS: usize = 5;

/// A request that has no answer yet.
pub(super) struct ReportedRequest {
    pub(super) request: RequestSummary,
    /// The side that has to answer.
    pub(super) answering_side: EventSource,
    pub(super) waited: Duration,
    pub(super) blocked_on: Option<BlockedOn>,
}

impl ReportedRequest {
    /// The pending requests, oldest first. An acknowledged listen waits for nothing.
    pub(super) fn all_at(view: &SessionView) -> Vec<Self> {
        let mut all = Vec::new();
        let open = view.open_calls();
        let causes = view.blocked_on_all(&open);
        for (call, blocked_on) in open.into_iter().zip(causes) {
            let status = view.status(call);
            let answering_side = match status.outcome {
                Outcome::Streaming if view.acknowledgement(call).is_some() => continue,
                Outcome::Pending | Outcome::Streaming => view.session().call(call).from.peer(),
                Outcome::InputRequired => EventSource::Client,
                _ => continue,
            };
            all.push(Self {
                request: RequestSummary::of(view, call),
                answering_side,
                waited: status.took(),
                blocked_on,
            });
        }
        all
    }
}

/// A sentence that lists the pending requests.
pub(super) fn describe(all: &[ReportedRequest]) -> String {
    if all.is_empty() {
        return "No request is pending.".to_owned();
    }
    let mut listed = Vec::new();
    for pending in all.iter().take(MAX_LISTED_REQUESTS) {
        let cause = match &pending.blocked_on {
            Some(cause) => format!("; {}", text::escape(&cause.brief)),
            None => String::new(),
        };
        listed.push(format!(
            "{} ({}, waiting for the {}{cause})",
            pending.request.title(),
            text::duration(pending.waited),
            pending.answering_side.name()
        ));
    }
    if all.len() > MAX_LISTED_REQUESTS {
        listed.push(format!("and {} more", all.len() - MAX_LISTED_REQUESTS));
    }
    format!("Pending: {}.", listed.join(", "))
}
