//! Requests that are refused for their URL, their transport or their headers.

use super::cause::{LatestCause, NamedCause};
use super::exchange::{
    HttpRefusal, accepted_exchange, announced_endpoint, follows_refused_post, has_sse_path,
    is_handshake, mark_earlier_tries, may_open_sse, posts_message, subject_of, time_open, url_of,
};
use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::RuleContext;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{mentions, quoted};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::analysis::model::{
    CallId, ConnectionKind, CurrentHttpExchange, HttpMethod, SessionView,
};
use crate::protocol::{Era, SESSION_ID};
use crate::recording::EventSource;

const USE_SSE: &str = "Set the client's transport to SSE, or give it the server's Streamable HTTP \
     URL, which often ends in /mcp.";
const USE_STREAMABLE: &str = "Set the client's transport to Streamable HTTP (often \"type\": \
     \"http\"), or give it the server's HTTP+SSE URL, which often ends in /sse.";
const FIX_PATH: &str = "Check the URL's path, and any prefix that a gateway adds or removes. \
     Streamable HTTP is often at /mcp or /mcp/, and the older HTTP+SSE transport at /sse.";

/// `host-refused`, `wrong-transport`, `wrong-header` and `wrong-path`, as far as one response
/// shows them.
#[derive(Default)]
pub(in crate::analysis::diagnosis::rules) struct RefusedSetup {
    cause: LatestCause,
    /// The `Origin` of the refused request. A client with another origin proves no recovery.
    origin: Option<String>,
    /// Whether the refused request was the client's first step. A client may try several.
    is_first_step: bool,
    /// Whether the server has accepted a POST that had no `Origin`.
    accepts_without_origin: bool,
}

impl RefusedSetup {
    fn set(
        &mut self,
        context: &RuleContext,
        http: CurrentHttpExchange,
        mut cause: NamedCause,
        sink: &mut FindingSink,
    ) {
        self.origin = http.request.header("origin").map(str::to_owned);
        self.is_first_step = is_handshake(context, http) || may_open_sse(http);
        // `no-connection` tells whether the session as a whole has failed, and makes this an error.
        if !self.is_first_step {
            cause = cause.into_warning();
        }
        let cause = cause.citing(http.record.request_head);
        self.cause.set(context.event, http.id, cause, sink);
    }

    /// Handles a response that shows that the client's first step now reaches the server.
    fn on_server_reached(&mut self, context: &RuleContext, http: CurrentHttpExchange) {
        if self.is_first_step && http.request.header("origin") == self.origin.as_deref() {
            self.cause.clear(context.event);
        }
    }

    fn on_refusal(&mut self, context: &RuleContext, refusal: &HttpRefusal, sink: &mut FindingSink) {
        let http = refusal.http;
        let is_post = posts_message(context, http);
        if sink.is_symptom(http.id) || !(is_post || may_open_sse(http)) {
            return;
        }
        if !is_post && context.view.next_call() != CallId::FIRST {
            self.on_fallback_refused(context, refusal, sink);
            return;
        }
        let cause = self
            .refused_host(refusal)
            .or_else(|| refused_media_type(refusal))
            .or_else(|| missing_session_id(context, refusal))
            .or_else(|| refused_url(context, refusal));
        match cause {
            Some(cause) if !refusal.is_ordinary => self.set(context, http, cause, sink),
            _ if is_handshake(context, http) => self.on_server_reached(context, http),
            _ => {}
        }
    }

    /// Handles the GET with which a client tries HTTP+SSE after its POST was refused.
    fn on_fallback_refused(
        &mut self,
        context: &RuleContext,
        refusal: &HttpRefusal,
        sink: &mut FindingSink,
    ) {
        let Some(rule) = self.cause.current().map(|cause| cause.rule) else {
            return;
        };
        if refusal.status == 401 {
            self.on_server_reached(context, refusal.http);
        } else if rule == Rule::WRONG_TRANSPORT
            && matches!(refusal.status, 404 | 405)
            && let Some(cause) = unknown_path(refusal)
        {
            mark_earlier_tries(context.session(), refusal.http.id, cause.rule, sink);
            self.set(context, refusal.http, cause, sink);
        } else {
            sink.mark_symptom(refusal.http.id, rule);
        }
    }

    /// The cause, if the server does not allow the request's `Host` or `Origin`.
    fn refused_host(&self, refusal: &HttpRefusal) -> Option<NamedCause> {
        let may_be_host_check = matches!(refusal.status, 400 | 403 | 421 | 500);
        let names_origin = refusal.says(&[
            "invalid origin",
            "origin header",
            "origin not",
            "origin is not",
            "allowed origin",
            "forbidden origin",
            "cross-origin",
            "by cors",
        ]);
        let names_host = refusal.says(&[
            "invalid host",
            "host header",
            "host not allowed",
            "host is not allowed",
            "allowed host",
            "allowedhost",
            "allowed_host",
            "untrusted host",
            "rebinding",
        ]);
        let only_origin_differs = refusal.status == 403
            && self.accepts_without_origin
            && !refusal.says(&["token", "key", "scope", "auth", "permission"])
            && refusal.http.response_header("www-authenticate").is_none();
        if let Some(origin) = refusal.http.request.header("origin")
            && may_be_host_check
            && (names_origin || (only_origin_differs && !names_host))
        {
            return Some(NamedCause::in_server(
                Rule::HOST_REFUSED,
                format!(
                    "The server does not allow the Origin {}: {refusal}.",
                    quoted(origin)
                ),
                "Add that origin, with its scheme and port, to the server's allowed origins \
                 (allowed_origins in the Python SDK, allowedOrigins in the TypeScript SDK).",
            ));
        }
        if refusal.status != 421 && !(may_be_host_check && names_host) {
            return None;
        }
        Some(NamedCause::in_server(
            Rule::HOST_REFUSED,
            format!("The server does not allow the Host header that reaches it: {refusal}."),
            "This guards against DNS rebinding, and often allows only localhost. Add the name \
             and port that the client or the reverse proxy sends to the allowed hosts \
             (allowed_hosts in the Python SDK, allowedHosts in the TypeScript SDK).",
        ))
    }

    fn on_accepted(
        &mut self,
        context: &RuleContext,
        http: CurrentHttpExchange,
        sink: &mut FindingSink,
    ) {
        let is_first_get = may_open_sse(http) && context.view.next_call() == CallId::FIRST;
        if (is_handshake(context, http) || is_first_get)
            && http.record.status == Some(200)
            && let Some(media_type) = http.response_header("content-type")
            && mentions(media_type, &["text/html"])
            && let Some(url) = url_of(http)
        {
            let message = format!(
                "The path {} serves a web page and not MCP: {} got HTTP 200 with HTML.",
                quoted(url.path()),
                subject_of(context, http)
            );
            let advice = "Check the URL's path, which is often /mcp or /sse. If the page is a \
                 login form, a gateway in front of the server wants credentials.";
            let cause = NamedCause::in_client(Rule::WRONG_PATH, message, advice);
            self.set(context, http, cause, sink);
        } else if posts_message(context, http) {
            self.accepts_without_origin |= http.request.header("origin").is_none();
            self.on_server_reached(context, http);
        }
    }
}

/// The cause, if the server refuses the request's `Accept` or `Content-Type`.
fn refused_media_type(refusal: &HttpRefusal) -> Option<NamedCause> {
    let request = refusal.http.request;
    let is_about = |status, phrase| {
        refusal.status == status || (refusal.status == 400 && refusal.says(&[phrase]))
    };
    let accept = request.header("accept").unwrap_or_default();
    let content_type = request.header("content-type").unwrap_or_default();
    if refusal.http.record.method != HttpMethod::Post {
        return None;
    }
    let (name, is_right, advice) = if is_about(406, "accept ") {
        (
            "Accept",
            mentions(accept, &["application/json"]) && mentions(accept, &["text/event-stream"]),
            "Send Accept: application/json, text/event-stream with every POST. Many servers do \
             not take */* for these.",
        )
    } else if is_about(415, "content-type") {
        (
            "Content-Type",
            content_type.eq_ignore_ascii_case("application/json"),
            "Send exactly Content-Type: application/json with every POST.",
        )
    } else {
        return None;
    };
    let sent = match request.header(name) {
        Some(value) => format!("{name}: {}", quoted(value)),
        None => format!("no {name} header"),
    };
    if is_right {
        return Some(NamedCause::in_server(
            Rule::WRONG_HEADER,
            format!("The client sent {sent}, which is right, and yet {refusal}."),
            "A gateway or an adapter in front of the server drops or rewrites this header. Make \
             it pass the header on unchanged.",
        ));
    }
    let message = format!("The client sent {sent}, so {refusal}.");
    Some(NamedCause::in_client(Rule::WRONG_HEADER, message, advice))
}

/// The cause, if the server wants a session id, and a legacy request after the first step has none.
fn missing_session_id(context: &RuleContext, refusal: &HttpRefusal) -> Option<NamedCause> {
    let http = refusal.http;
    let is_modern = |call: &CallId| context.call(*call).era == Era::Modern;
    if refusal.status != 400
        || !refusal.is_about_session()
        || !posts_message(context, http)
        || is_handshake(context, http)
        || http.request.header(SESSION_ID).is_some()
        || http.record.calls.iter().any(is_modern)
    {
        return None;
    }
    let connection = context.view.connection(http.record.connection);
    let has_handshake = connection
        .identity()
        .is_some_and(|identity| identity.handshake.is_some());
    match connection.kind() {
        ConnectionKind::HttpSession => Some(NamedCause::in_client(
            Rule::WRONG_HEADER,
            format!("The client did not send back the session id that it was given: {refusal}."),
            "Copy the Mcp-Session-Id header of the response to initialize into every later \
             request.",
        )),
        ConnectionKind::Sessionless if has_handshake => Some(NamedCause::in_server(
            Rule::SESSION_LOST,
            format!(
                "The server wants a session, but its response to initialize had no \
                 Mcp-Session-Id header: {refusal}."
            ),
            "A gateway may strip that header from responses: make it pass the header on. If the \
             server is meant to be stateless, turn its sessions off.",
        )),
        ConnectionKind::Sessionless => Some(NamedCause::in_client(
            Rule::WRONG_HEADER,
            format!("The client has no session, because it skipped initialize: {refusal}."),
            "Send initialize first, and copy the Mcp-Session-Id header of its response into \
             every later request.",
        )),
        ConnectionKind::Process | ConnectionKind::SseStream => None,
    }
}

/// The cause, if the client's first step goes to a URL that does not serve the client's transport.
fn refused_url(context: &RuleContext, refusal: &HttpRefusal) -> Option<NamedCause> {
    let http = refusal.http;
    let url = url_of(http)?;
    if may_open_sse(http) {
        let has_streamable_path = url.path().trim_end_matches('/').ends_with("/mcp");
        let is_streamable = match refusal.status {
            400 => refusal.is_about_session() || !context.folded.messages.is_empty(),
            404 => has_streamable_path,
            405 => true,
            _ => return None,
        };
        if !is_streamable {
            return unknown_path(refusal);
        }
        let message = format!(
            "The client is set to HTTP+SSE, but {} answers as a Streamable HTTP server does. \
             The client began without a POST, and {refusal}.",
            quoted(url.path())
        );
        let cause = NamedCause::in_client(Rule::WRONG_TRANSPORT, message, USE_STREAMABLE);
        return Some(cause);
    }
    let connection = context.view.connection(http.record.connection);
    if !is_handshake(context, http)
        || http.request.header(SESSION_ID).is_some()
        || connection.kind() == ConnectionKind::SseStream
    {
        return None;
    }
    let is_sse = match refusal.status {
        // The endpoint for POSTs of HTTP+SSE wants this parameter in its query.
        400 => refusal.says(&["session_id", "sessionid"]),
        404 | 405 => has_sse_path(&url),
        _ => return None,
    };
    if !is_sse {
        return unknown_path(refusal);
    }
    let message = format!(
        "The client is set to Streamable HTTP, but {} looks like a URL of the older HTTP+SSE \
         transport: {refusal}.",
        quoted(url.path())
    );
    Some(NamedCause::in_client(
        Rule::WRONG_TRANSPORT,
        message,
        USE_SSE,
    ))
}

/// The cause, if the server has no MCP endpoint at the request's path.
fn unknown_path(refusal: &HttpRefusal) -> Option<NamedCause> {
    if !matches!(refusal.status, 404 | 405) || refusal.is_about_session() {
        return None;
    }
    let message = format!(
        "The server has no MCP endpoint for this client at the path {}: {refusal}.",
        quoted(url_of(refusal.http)?.path())
    );
    Some(NamedCause::in_client(Rule::WRONG_PATH, message, FIX_PATH))
}

impl RuleCheck for RefusedSetup {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let Some(http) = context.http() else {
            return;
        };
        if let Some(refusal) = HttpRefusal::at(context) {
            self.on_refusal(context, &refusal, sink);
        } else if accepted_exchange(context).is_some() {
            self.on_accepted(context, http, sink);
        } else if announced_endpoint(context).is_some() && is_handshake(context, http) {
            let message = format!(
                "The client is set to Streamable HTTP, but the server speaks HTTP+SSE: it \
                 answered {} with an endpoint event.",
                subject_of(context, http)
            );
            let cause = NamedCause::in_client(Rule::WRONG_TRANSPORT, message, USE_SSE);
            self.set(context, http, cause, sink);
        } else if announced_endpoint(context).is_some() || is_server_reply(context) {
            self.on_server_reached(context, http);
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        // If the server accepted the GET, the refused POST was no mistake. `SseEndpoint` then
        // reports the wait.
        if self.cause.current().is_none() || !has_silent_fallback(view) {
            self.cause.report(view, sink);
        }
    }
}

/// Whether the client has fallen back to HTTP+SSE, and has waited long for the endpoint.
fn has_silent_fallback(view: SessionView) -> bool {
    let Some(last) = view.http_exchanges().last() else {
        return false;
    };
    let exchange = view.http_exchange(last);
    exchange.method == HttpMethod::Get
        && follows_refused_post(view, last)
        && (exchange.response_head.is_none() || exchange.is_event_stream)
        && exchange.first_byte.is_none()
        && time_open(view, &exchange) >= SIGNIFICANT_WAIT
}

/// Whether the event is a message of the server that belongs to a request.
fn is_server_reply(context: &RuleContext) -> bool {
    context.from == EventSource::Server
        && context.http().is_some_and(|http| !http.record.is_refused())
        && context
            .folded
            .messages
            .iter()
            .any(|paired| paired.call.is_some())
}
