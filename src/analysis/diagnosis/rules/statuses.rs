//! HTTP error statuses, and clients that ignore them.

use std::collections::BTreeMap;
use std::fmt::Display;

use foldhash::HashMap;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    RequestMessage, ResponseMessage, RuleContext, UnansweredCalls,
};
use crate::analysis::diagnosis::cors;
use crate::analysis::diagnosis::failure::RequestFailure;
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::hash::hash_of;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{quoted, request_name};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::model::{
    CurrentHttpExchange, EventId, HttpExchange, HttpExchangeId, HttpMethod,
};
use crate::protocol::{DISCOVER, INITIALIZE, Message, SESSION_ID, code};
use crate::recording::{EventSource, Marker};
use crate::text;

/// Whether the request's body has a JSON-RPC request with this method.
fn carries(context: &RuleContext, http: CurrentHttpExchange, method: &str) -> bool {
    http.record
        .calls
        .iter()
        .any(|request| &*context.call(*request).method == method)
}

/// `session-expired`: the client used a session id again after a 404.
#[derive(Default)]
pub(super) struct SessionExpired {
    /// The first 404 for each session id, by the id's hash.
    expired: HashMap<u64, EventId>,
}

impl RuleCheck for SessionExpired {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let Some(http) = context.http_at_head(context.from) else {
            return;
        };
        let Some(session_id) = http.request.header(SESSION_ID).map(hash_of) else {
            return;
        };
        let method = http.record.method;
        // A GET also gets 404 from a server that has no such route.
        if context.from != EventSource::Client
            && http.record.status == Some(404)
            && method == HttpMethod::Post
        {
            self.expired.entry(session_id).or_insert(context.event);
        } else if context.from == EventSource::Client
            && method != HttpMethod::Delete
            && let Some(refusal) = self.expired.get(&session_id)
        {
            sink.warning(Rule::SESSION_EXPIRED, EventSource::Client, context.event)
                .citing([*refusal])
                .report(
                    "The client used a session id again after a request with that id had got 404.",
                    "After a 404, send initialize without the id to start a new session. If \
                     sessions expire too soon, look for server restarts or a load balancer \
                     without sticky sessions.",
                );
        }
    }
}

/// `auth-loop`: a second 401 for the same token, or a 401 without `WWW-Authenticate`.
#[derive(Default)]
pub(super) struct AuthLoop {
    /// By the hash of the `Authorization` header.
    rejected_tokens: HashMap<u64, RejectedToken>,
    /// The first 401 without `WWW-Authenticate`, until the client finds out how to log in.
    refusal_without_challenge: Option<EventId>,
    /// Whether the client has found out how to log in, and so did not need the header.
    has_found_login: bool,
}

/// A token that the server has answered with 401.
struct RejectedToken {
    first_refusal: EventId,
    /// Whether the refused request was `server/discover`, and no `initialize` has followed yet. A
    /// client may take that refusal for a sign of a legacy server, and try `initialize` once.
    may_fall_back: bool,
}

/// Whether the current event shows that the client has found out how to log in.
fn finds_login(context: &RuleContext) -> bool {
    if let Some(Marker::Auth { step, .. }) = context.marker() {
        return step == "discovery";
    }
    let Some(http) = context.http_at_head(EventSource::Server) else {
        return false;
    };
    http.record.status == Some(200)
        && (http.is_login_discovery() || http.request.header("authorization").is_some())
}

impl RuleCheck for AuthLoop {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        if let Some(refusal) = self.refusal_without_challenge
            && finds_login(context)
        {
            sink.withdraw(Rule::AUTH_LOOP, EventSource::Server, refusal);
            self.refusal_without_challenge = None;
            self.has_found_login = true;
        }
        let Some(http) = context.http_at_head(EventSource::Server) else {
            return;
        };
        if http.record.status != Some(401) || cors::is_preflight(http.request) {
            return;
        }
        if http.response_header("www-authenticate").is_none() && !self.has_found_login {
            self.refusal_without_challenge.get_or_insert(context.event);
            sink.warning(Rule::AUTH_LOOP, EventSource::Server, context.event)
                .report(
                    "The server answered 401 without a WWW-Authenticate header, and the client \
                     did not find out how to log in.",
                    "Send WWW-Authenticate: Bearer resource_metadata=\"…\" with every 401, or \
                     serve /.well-known/oauth-protected-resource.",
                );
        }
        let Some(token) = http.request.header("authorization") else {
            return;
        };
        let rejected = self
            .rejected_tokens
            .entry(hash_of(token))
            .or_insert(RejectedToken {
                first_refusal: context.event,
                may_fall_back: carries(context, http, DISCOVER),
            });
        if rejected.may_fall_back && carries(context, http, INITIALIZE) {
            rejected.may_fall_back = false;
        } else if rejected.first_refusal < http.record.request_head {
            sink.warning(Rule::AUTH_LOOP, EventSource::Client, context.event)
                .citing([rejected.first_refusal])
                .report(
                    "The client sent the same token again after a 401, and was refused again.",
                    "After a 401, refresh the token or log in again. If fresh tokens fail too, \
                     compare their audience with the server's URL.",
                );
        }
    }
}

/// `http-error`: a 4xx or 5xx status that is not a normal part of a login or of era negotiation.
#[derive(Default)]
pub(super) struct HttpErrorStatus {
    /// The refused exchanges that have not ended.
    open_refusals: BTreeMap<HttpExchangeId, OpenRefusal>,
    /// The first refusal that may be a normal step of era negotiation. If the client then
    /// connects, the findings from that event on are taken back.
    maybe_negotiation: Option<EventId>,
    /// Whether only a successful handshake takes those findings back, and not any result. That is
    /// so if the status says nothing about the era.
    needs_handshake: bool,
}

/// What the check knows about an HTTP error whose exchange has not ended.
struct OpenRefusal {
    /// Whether the heads alone show that the status is normal.
    is_expected: bool,
    /// Whether the body has come. Only its first part is judged.
    is_judged: bool,
}

/// Whether an error status is a normal part of the protocol, or is left to another rule.
fn is_expected(http: CurrentHttpExchange, error_code: Option<i64>) -> bool {
    match http.record.status {
        _ if cors::is_preflight(http.request) => true,
        Some(401) => true,
        Some(403) => http.response_header("www-authenticate").is_some(),
        Some(404) => {
            http.is_login_discovery()
                || error_code == Some(code::METHOD_NOT_FOUND)
                || http.request.header(SESSION_ID).is_some()
        }
        Some(405) => http.record.method != HttpMethod::Post,
        _ => error_code == Some(code::UNSUPPORTED_VERSION),
    }
}

impl HttpErrorStatus {
    /// Judges a refusal at its body, or at its end if it has no body.
    fn judge(&mut self, context: &RuleContext, http: CurrentHttpExchange, sink: &mut FindingSink) {
        let session = context.session();
        let error_code =
            context
                .folded
                .messages
                .iter()
                .find_map(|paired| match paired.envelope.message {
                    Message::Response { answer, .. } => answer.error_code(),
                    _ => None,
                });
        if is_expected(http, error_code)
            || http
                .record
                .calls
                .iter()
                .any(|call| sink.is_explained(*call))
        {
            return;
        }
        let is_handshake = carries(context, http, DISCOVER) || carries(context, http, INITIALIZE);
        let is_era_unknown = context
            .view
            .connection(context.folded.connection)
            .era()
            .is_none();
        self.needs_handshake = !matches!(http.record.status, Some(400 | 404..=406 | 415));
        let is_negotiation = is_handshake || (is_era_unknown && !self.needs_handshake);
        if is_negotiation {
            self.maybe_negotiation.get_or_insert(context.event);
        } else {
            self.maybe_negotiation = None;
        }

        let subject = match (
            http.record.calls.first(),
            session.posted_notification(http.record),
        ) {
            (Some(request), _) => request_name(session.call(*request)).to_string(),
            (None, Some(method)) => text::shorten(method, 60).into_owned(),
            (None, None) => format!(
                "A {}",
                text::shorten(http.request.method.as_deref().unwrap_or("HTTP"), 20)
            ),
        };
        let body = RequestFailure::of_http(context)
            .map(|failure| failure.message)
            .unwrap_or_default();
        Self::report(http.record, subject, &body, is_negotiation, sink);
    }

    /// `subject` names what was refused, and `body` is the server's explanation, which may be
    /// empty.
    fn report(
        exchange: &HttpExchange,
        subject: impl Display,
        body: &str,
        is_negotiation: bool,
        sink: &mut FindingSink,
    ) {
        let (Some(head), Some(status)) = (exchange.response_head, exchange.status) else {
            return;
        };
        let is_get = exchange.method == HttpMethod::Get;
        let message = if body.is_empty() {
            format!("{subject} got HTTP {status}.")
        } else {
            format!("{subject} got HTTP {status}: {}.", quoted(body))
        };
        let advice = match status {
            400..500 if is_get => {
                "A GET asks for the optional notification stream. A server \
                 without one must answer 405; clients report any other status as an error."
            }
            404 | 405 => "Check the URL's path, which is often /mcp or /sse.",
            429 => "The client is being rate limited. Slow down, and honour Retry-After.",
            502..=504 => {
                "A proxy or load balancer could not reach the server, or gave up on it. \
                 Look at its timeouts and at the server's health."
            }
            500.. => "Look in the server's log at this moment.",
            _ => "Compare the request's headers and body with what the server expects.",
        };
        let is_optional_stream = is_get && status < 500 && !is_negotiation;
        let severity = if is_optional_stream {
            Severity::Info
        } else {
            Severity::Warning
        };
        sink.finding(severity, Rule::HTTP_ERROR, EventSource::Server, head)
            .caused_by((status, is_negotiation))
            .report(message, advice);
    }

    fn withdraw_negotiation(&mut self, sink: &mut FindingSink) {
        if let Some(since) = self.maybe_negotiation.take() {
            sink.withdraw(Rule::HTTP_ERROR, EventSource::Server, since);
        }
    }
}

impl RuleCheck for HttpErrorStatus {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let Some(http) = context.http().filter(|http| http.record.is_refused()) else {
            return;
        };
        let refusal = self
            .open_refusals
            .entry(http.id)
            .or_insert_with(|| OpenRefusal {
                is_expected: is_expected(http, None),
                is_judged: false,
            });
        // The body may show that the status is normal, so the head alone is not judged.
        let is_body = context.payload().is_some() && context.from == EventSource::Server;
        if !refusal.is_judged && (is_body || context.is_close_or_error()) {
            refusal.is_judged = true;
            self.judge(context, http, sink);
        }
        if context.is_close_or_error() {
            self.open_refusals.remove(&http.id);
        }
    }

    fn on_request(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        if request.method == INITIALIZE && context.http().is_some() {
            self.withdraw_negotiation(sink);
        }
    }

    fn on_response(&mut self, _: &RuleContext, response: &ResponseMessage, sink: &mut FindingSink) {
        if response.answer.result().is_some() && (response.is_handshake() || !self.needs_handshake)
        {
            self.withdraw_negotiation(sink);
        }
    }

    /// Reports the calls that got an error status, and then neither a body nor a close.
    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        let session = unanswered.view.session();
        for (id, refusal) in &self.open_refusals {
            let exchange = session.http_exchange(*id);
            let mut calls = exchange.calls.clone();
            calls.retain(|call| unanswered.calls.contains(call));
            if let Some(first) = calls.first()
                && !refusal.is_expected
            {
                Self::report(
                    exchange,
                    request_name(session.call(*first)),
                    "",
                    false,
                    sink,
                );
            }
            for call in calls {
                sink.mark_explained(call);
            }
        }
    }

    fn on_restart(&mut self) {
        self.open_refusals.clear();
    }
}
