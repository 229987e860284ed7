//! Servers that serve one client, and refuse the next.

use foldhash::HashSet;

use super::cause::{LatestCause, NamedCause};
use super::exchange::{HttpRefusal, has_session, may_open_sse, posted_method, posts_message};
use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{ResponseMessage, RuleContext};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::model::{ConnectionId, EventId, HttpMethod, SessionView};
use crate::protocol::{INITIALIZE, SESSION_ID};
use crate::recording::EventSource;

/// `shared-server`: a new session was refused because the server's one object was in use.
#[derive(Default)]
pub(in crate::analysis::diagnosis::rules) struct SecondSessionRefused {
    cause: LatestCause,
    /// The sessions whose handshake worked, and that their clients have not ended.
    open_sessions: HashSet<ConnectionId>,
    /// The result of the latest handshake.
    last_handshake: Option<EventId>,
    /// Whether the server has ever taken a session while another one was open.
    serves_several: bool,
}

impl SecondSessionRefused {
    fn cause_of(&self, context: &RuleContext, refusal: &HttpRefusal) -> Option<NamedCause> {
        let http = refusal.http;
        let is_initialize = posted_method(context, http) == Some(INITIALIZE);
        let begins_session = is_initialize || may_open_sse(http);
        if is_initialize && http.request.header(SESSION_ID).is_some() {
            if !refusal.says(&["already initialized"]) {
                return None;
            }
            let cause = NamedCause::in_client(
                Rule::WRONG_HEADER,
                format!("The client sent initialize with the id of an old session: {refusal}."),
                "Leave out Mcp-Session-Id to start a new session.",
            );
            return Some(cause);
        }
        let is_stated = (begins_session && refusal.says(&["already initialized"]))
            || ((begins_session || posts_message(context, http))
                && refusal.says(&["already connected to a transport", "cannot be reused"]));
        if is_stated {
            return Some(NamedCause::in_server(
                Rule::SHARED_SERVER,
                format!(
                    "The server uses one server object or transport for all clients, so it \
                     refuses a second one: {refusal}."
                ),
                "Create a new server object and a new transport for each session, or for each \
                 request if the server is stateless.",
            ));
        }
        let is_second = begins_session && self.open_sessions.len() == 1 && !self.serves_several;
        if !is_second || refusal.status != 500 {
            return None;
        }
        Some(NamedCause::in_server(
            Rule::SHARED_SERVER,
            format!("The first session opened, but a second one beside it did not: {refusal}."),
            "The usual cause is one server object that is connected to the transport of every \
             session; the server's log then says “Already connected to a transport”. Create a \
             new server object for each session.",
        ))
    }
}

impl RuleCheck for SecondSessionRefused {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let Some(http) = context.http() else {
            return;
        };
        let ends_sse_session =
            context.is_close_or_error() && may_open_sse(http) && http.record.is_event_stream;
        if http.record.method == HttpMethod::Delete || ends_sse_session {
            self.open_sessions.remove(&http.record.connection);
        }
        let Some(refusal) = HttpRefusal::at(context) else {
            return;
        };
        if let Some(mut cause) = self.cause_of(context, &refusal) {
            cause.evidence = self.last_handshake;
            self.cause.set(context.event, http.id, cause, sink);
        } else if may_open_sse(http)
            && let Some(cause) = self.cause.current()
        {
            // The client tries HTTP+SSE after its POST was refused.
            sink.mark_symptom(http.id, cause.rule);
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        _: &mut FindingSink,
    ) {
        if response.method() != INITIALIZE
            || response.answer.result().is_none()
            || context.from != EventSource::Server
        {
            return;
        }
        self.last_handshake = Some(context.event);
        let is_beside_another = !self.open_sessions.is_empty();
        let is_clients_fault = self
            .cause
            .current()
            .is_some_and(|cause| cause.side == EventSource::Client);
        // A session that opens only after the other one has ended does not disprove the cause.
        if is_beside_another || is_clients_fault {
            self.cause.clear(context.event);
        }
        self.serves_several |= is_beside_another;
        if has_session(context, response.connection) {
            self.open_sessions.insert(response.connection);
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        self.cause.report(view, sink);
    }
}
