//! Whether a client starts a new session after an injected 404.

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{RequestMessage, RuleContext};
use crate::analysis::diagnosis::hash::hash_of;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::request_name;
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::analysis::model::{CallId, EventId, History, HttpMethod, SessionView};
use crate::protocol::{INITIALIZE, SESSION_ID};
use crate::recording::EventSource;

/// `session-expired`, for a client that does nothing after the 404. `SessionExpired` reports a
/// client that goes on with the old session id.
#[derive(Default)]
pub(super) struct NoNewSession {
    /// `None` once the client has reacted.
    refusal: History<Option<InjectedRefusal>>,
}

/// A 404 that the proxy gave to a request in a session.
#[derive(Clone, Copy)]
struct InjectedRefusal {
    event: EventId,
    request: CallId,
    /// The hash of the session id.
    session_id: u64,
}

impl NoNewSession {
    fn open_refusal(&self) -> Option<InjectedRefusal> {
        self.refusal.latest().copied().flatten()
    }
}

impl RuleCheck for NoNewSession {
    fn on_event(&mut self, context: &RuleContext, _: &mut FindingSink) {
        if let Some(http) = context.http_at_head(EventSource::Recorder)
            && http.record.status == Some(404)
            && let Some(session_id) = http.request.header(SESSION_ID)
            && let Some(request) = http.record.calls.first()
        {
            let refusal = InjectedRefusal {
                event: context.event,
                request: *request,
                session_id: hash_of(session_id),
            };
            self.refusal.push(context.event, Some(refusal));
        } else if let Some(refusal) = self.open_refusal()
            && let Some(http) = context.http_at_head(EventSource::Client)
            && http.record.method != HttpMethod::Delete
            && http.request.header(SESSION_ID).map(hash_of) == Some(refusal.session_id)
        {
            self.refusal.push(context.event, None);
        }
    }

    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        if request.method == INITIALIZE && self.open_refusal().is_some() {
            self.refusal.push(context.event, None);
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        let Some(Some(refusal)) = self.refusal.last_before(view.cursor().next_event) else {
            return;
        };
        if !view.cursor().is_final && view.since(refusal.event) < SIGNIFICANT_WAIT {
            return;
        }
        sink.warning(Rule::SESSION_EXPIRED, EventSource::Client, refusal.event)
            .report(
                format_args!(
                    "The client did not initialize again after the injected 404 for {}.",
                    request_name(view.session().call(refusal.request))
                ),
                "A 404 says that the session has ended, as after a restart of the server. Send \
                 initialize without the session id to start a new one.",
            );
    }
}
