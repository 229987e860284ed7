//! Sessions that the server does not know, although it has just issued or served them.

use foldhash::HashMap;

use super::cause::{LatestCause, NamedCause};
use super::exchange::{HttpRefusal, accepted_exchange, announced_endpoint, posted_method};
use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::RuleContext;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::time_if_known;
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::analysis::model::{
    ConnectionId, ConnectionKind, CurrentHttpExchange, EventId, HttpMethod, SessionView,
};
use crate::protocol::{INITIALIZE, SESSION_ID};
use crate::recording::{EventSource, Marker};

/// A load balancer without sticky sessions hardly sends more POSTs than this to one replica in a
/// row. If a session is lost later, the server has more likely ended it.
const MAX_POSTS_TO_ONE_REPLICA: usize = 3;

const SHARE_SESSIONS: &str = "Look for several replicas or workers that each keep their sessions \
     in memory. Route by session (sticky sessions), share the sessions, or run the server \
     stateless.";

/// `session-lost`: a session was unknown just after it was issued, or only now and then.
///
/// A session that is lost after a pause or an outage has expired, which the protocol allows.
#[derive(Default)]
pub(in crate::analysis::diagnosis::rules) struct SessionLost {
    cause: LatestCause,
    sessions: HashMap<ConnectionId, IssuedSession>,
    /// The latest sign that the server could not be reached, and so may have been restarted.
    last_outage: Option<EventId>,
    /// The event that issued the newest session.
    last_issued: Option<EventId>,
    /// How many sessions were lost early.
    lost_count: usize,
    /// Whether one restart that the recording does not show would explain all that was lost.
    may_be_restart: bool,
}

/// A session that the server has issued, and what became of the requests in that session.
struct IssuedSession {
    issued: EventId,
    /// The latest sign that the server knew the session.
    last_known: EventId,
    accepted_posts: usize,
    /// The first refusal that no outage explains, with its description.
    refusal: Option<(EventId, String)>,
    /// When the server last ended the session's GET stream, as it does when it stops.
    stream_ended: Option<EventId>,
}

/// Whether the request names its session: in a header, or in the endpoint of HTTP+SSE.
fn names_session(context: &RuleContext, http: CurrentHttpExchange) -> bool {
    http.request.header(SESSION_ID).is_some()
        || context.view.connection(http.record.connection).kind() == ConnectionKind::SseStream
}

impl SessionLost {
    fn on_issued(&mut self, context: &RuleContext, connection: ConnectionId) {
        self.last_issued = Some(context.event);
        // Starting a new session is the correct reaction to a lost one.
        if self.may_be_restart {
            self.cause.clear(context.event);
        }
        let session = IssuedSession {
            issued: context.event,
            last_known: context.event,
            accepted_posts: 0,
            refusal: None,
            stream_ended: None,
        };
        self.sessions.insert(connection, session);
    }

    fn on_accepted(
        &mut self,
        context: &RuleContext,
        http: CurrentHttpExchange,
        sink: &mut FindingSink,
    ) {
        let Some(session) = self.sessions.get_mut(&http.record.connection) else {
            return;
        };
        session.last_known = context.event;
        session.accepted_posts += 1;
        let Some((refused_at, refusal)) = &session.refusal else {
            if session.accepted_posts > MAX_POSTS_TO_ONE_REPLICA {
                self.cause.lower_to_warning(context.event);
            }
            return;
        };
        // A request that was sent before the refusal came may have reached the server before it.
        if http.record.request_head > *refused_at {
            let message = format!(
                "The server knows a session only now and then: {refusal}, and a later request in \
                 the same session was accepted."
            );
            let advice = "Requests reach several replicas or workers, and only one has the \
                 session. Route by session (sticky sessions), share the sessions, or run the \
                 server stateless.";
            let cause = NamedCause::in_server(Rule::SESSION_LOST, message, advice);
            self.may_be_restart = false;
            self.cause
                .set(context.event, http.id, cause.citing(*refused_at), sink);
        }
    }

    fn on_refusal(&mut self, context: &RuleContext, refusal: &HttpRefusal, sink: &mut FindingSink) {
        let http = refusal.http;
        let is_unknown_session = match refusal.status {
            404 => true,
            400 => refusal.is_about_session(),
            _ => false,
        };
        if !is_unknown_session || refusal.is_ordinary || sink.is_symptom(http.id) {
            return;
        }
        let Some(session) = self.sessions.get_mut(&http.record.connection) else {
            return;
        };
        let last_known = session.last_known;
        if self.last_outage.max(session.stream_ended) > Some(last_known) {
            return;
        }
        // A GET also gets 404 from a server that has no such route, so it proves nothing.
        if http.record.method != HttpMethod::Post || session.refusal.is_some() {
            let rule = self.cause.current().map(|cause| cause.rule);
            sink.mark_symptom(http.id, rule.unwrap_or(Rule::SESSION_LOST));
            return;
        }
        session.refusal = Some((context.event, refusal.to_string()));
        let is_soon = context.session().is_timed() && context.since(last_known) <= SIGNIFICANT_WAIT;
        let has_newer_session = self.last_issued > Some(last_known);
        let is_missing = refusal.says(&["missing session", "missing mcp-session", "is required"]);
        let cause = if is_missing && session.accepted_posts == 0 {
            NamedCause::in_server(
                Rule::SESSION_LOST,
                format!("The client sent its session id, but the id did not arrive: {refusal}."),
                "A gateway or proxy strips the Mcp-Session-Id header from requests, or the query \
                 from the endpoint of HTTP+SSE. Make it pass them on.",
            )
        } else if is_soon && has_newer_session && session.accepted_posts > MAX_POSTS_TO_ONE_REPLICA
        {
            NamedCause::in_server(
                Rule::SHARED_SERVER,
                format!("The server forgot a session as soon as another one opened: {refusal}."),
                "The server keeps one transport for all clients. Keep a transport and a server \
                 object for each session, in a map by session id.",
            )
        } else if is_soon && session.accepted_posts <= MAX_POSTS_TO_ONE_REPLICA {
            self.lost_count += 1;
            let age = time_if_known(context.session(), context.since(session.issued));
            let message =
                format!("The server did not know a session {age} after issuing it: {refusal}.");
            NamedCause::in_server(Rule::SESSION_LOST, message, SHARE_SESSIONS)
        } else {
            sink.mark_symptom(http.id, Rule::SESSION_LOST);
            return;
        };
        self.may_be_restart =
            cause.rule == Rule::SESSION_LOST && self.lost_count == 1 && session.accepted_posts > 0;
        self.cause
            .set(context.event, http.id, cause.citing(session.issued), sink);
    }

    /// Notes the signs that the server may have stopped or restarted.
    fn note_outage(&mut self, context: &RuleContext, http: CurrentHttpExchange) {
        let has_failed = matches!(context.marker(), Some(Marker::Error { .. }));
        if has_failed || matches!(http.record.status, Some(502..=504)) {
            self.last_outage = Some(context.event);
        } else if context.is_close_or_error()
            && http.record.method == HttpMethod::Get
            && http.record.is_event_stream
            && let Some(session) = self.sessions.get_mut(&http.record.connection)
        {
            // With HTTP+SSE, the session ends with its stream, whoever closes that.
            let is_sse_session = http.request.header(SESSION_ID).is_none();
            if context.from == EventSource::Server || is_sse_session {
                session.stream_ended = Some(context.event);
            }
        }
    }
}

impl RuleCheck for SessionLost {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let Some(http) = context.http() else {
            return;
        };
        self.note_outage(context, http);
        let is_accepted = accepted_exchange(context).is_some();
        let issues_id = is_accepted
            && posted_method(context, http) == Some(INITIALIZE)
            && http.response_header(SESSION_ID).is_some();
        if issues_id || announced_endpoint(context).is_some() {
            self.on_issued(context, http.record.connection);
        } else if !names_session(context, http) {
            // The model only guesses the connection of such a request.
        } else if http.record.method == HttpMethod::Delete {
            self.sessions.remove(&http.record.connection);
            if http.record.is_refused() {
                sink.mark_symptom(http.id, Rule::SESSION_LOST);
            }
        } else if is_accepted && http.record.method == HttpMethod::Post {
            self.on_accepted(context, http, sink);
        } else if let Some(refusal) = HttpRefusal::at(context) {
            self.on_refusal(context, &refusal, sink);
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        self.cause.report(view, sink);
    }
}
