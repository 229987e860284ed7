//! What the checks of this folder read in an HTTP exchange.

use std::fmt::{self, Display};
use std::time::Duration;

use url::Url;

use crate::analysis::diagnosis::context::RuleContext;
use crate::analysis::diagnosis::failure::RequestFailure;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{mentions, quoted, request_name};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::model::{
    ConnectionId, ConnectionKind, CurrentHttpExchange, HttpExchange, HttpExchangeId, HttpMethod,
    Session, SessionView,
};
use crate::protocol::{DISCOVER, INITIALIZE, SESSION_ID, code};
use crate::recording::EventSource;
use crate::text;

/// An HTTP error status, at the moment when its body has come or is known to be empty.
pub(super) struct HttpRefusal<'a> {
    pub(super) http: CurrentHttpExchange<'a>,
    pub(super) status: u16,
    /// The whole body, which may be HTML.
    body: &'a str,
    /// The server's explanation, which may be empty.
    explanation: String,
    /// Whether the body is a JSON-RPC error that shows that the server handled the request.
    pub(super) is_ordinary: bool,
    /// What was refused, such as `initialize (id 0)` or `a GET`.
    subject: String,
}

impl<'a> HttpRefusal<'a> {
    pub(super) fn at(context: &RuleContext<'a>) -> Option<Self> {
        let http = context.http()?;
        let record = http.record;
        if !record.is_refused() || record.first_byte.or(record.end) != Some(context.event) {
            return None;
        }
        let failure = RequestFailure::of_http(context);
        Some(Self {
            http,
            status: record.status?,
            body: match context.payload() {
                Some(_) => context.folded.text,
                None => "",
            },
            is_ordinary: matches!(
                failure.as_ref().and_then(|failure| failure.code),
                Some(code::METHOD_NOT_FOUND | code::INVALID_PARAMS | code::RESOURCE_NOT_FOUND)
            ),
            explanation: failure.map(|failure| failure.message).unwrap_or_default(),
            subject: subject_of(context, http),
        })
    }

    /// Whether the body has any of these lowercase phrases.
    pub(super) fn says(&self, phrases: &[&str]) -> bool {
        mentions(self.body, phrases)
    }

    /// Whether the body says that the request has no session that the server knows.
    pub(super) fn is_about_session(&self) -> bool {
        self.says(&["session", "not initialized", "no transport"])
    }
}

/// For example: `initialize (id 0) got HTTP 421: “Invalid Host header”`.
impl Display for HttpRefusal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} got HTTP {}", self.subject, self.status)?;
        if !self.explanation.is_empty() {
            write!(f, ": {}", quoted(&self.explanation))?;
        }
        Ok(())
    }
}

/// Names what an exchange carried, as in `initialize (id 0)`, or else its method, as in `a GET`.
pub(super) fn subject_of(context: &RuleContext, http: CurrentHttpExchange) -> String {
    if let Some(request) = http.record.calls.first() {
        return request_name(context.call(*request)).to_string();
    }
    if let Some(method) = context.session().posted_notification(http.record) {
        return text::shorten(method, 60).into_owned();
    }
    let method = http.request.method.as_deref().unwrap_or("request");
    format!("a {}", text::shorten(method, 20))
}

/// The method of the first JSON-RPC request in the exchange.
pub(super) fn posted_method<'a>(
    context: &RuleContext<'a>,
    http: CurrentHttpExchange,
) -> Option<&'a str> {
    Some(&context.call(*http.record.calls.first()?).method)
}

/// Whether the exchange carries `initialize` or `server/discover`.
pub(super) fn is_handshake(context: &RuleContext, http: CurrentHttpExchange) -> bool {
    matches!(posted_method(context, http), Some(INITIALIZE | DISCOVER))
}

/// Whether the exchange is a POST with a JSON-RPC request or notification.
pub(super) fn posts_message(context: &RuleContext, http: CurrentHttpExchange) -> bool {
    !http.record.calls.is_empty() || context.session().posted_notification(http.record).is_some()
}

/// Whether the exchange is a GET with which an HTTP+SSE client may begin. The GET of a Streamable
/// HTTP client follows a handshake, and names the session or the revision.
pub(super) fn may_open_sse(http: CurrentHttpExchange) -> bool {
    http.record.method == HttpMethod::Get
        && http.accepts_event_stream()
        && !http.is_resumption()
        && http.request.header(SESSION_ID).is_none()
        && http.request.header("mcp-protocol-version").is_none()
}

/// The exchange, if the event is the head of a response with a 2xx status.
pub(super) fn accepted_exchange<'a>(context: &RuleContext<'a>) -> Option<CurrentHttpExchange<'a>> {
    context
        .http_at_head(EventSource::Server)
        .filter(|http| matches!(http.record.status, Some(200..=299)))
}

/// Whether a connection is a session of Streamable HTTP or of HTTP+SSE.
pub(super) fn has_session(context: &RuleContext, connection: ConnectionId) -> bool {
    matches!(
        context.view.connection(connection).kind(),
        ConnectionKind::HttpSession | ConnectionKind::SseStream
    )
}

/// The address for POSTs, if the event is the `endpoint` event of HTTP+SSE.
pub(super) fn announced_endpoint<'a>(context: &RuleContext<'a>) -> Option<&'a str> {
    let is_endpoint = context.payload()?.sse.event.as_deref() == Some("endpoint");
    if is_endpoint && context.from == EventSource::Server {
        Some(context.folded.text.trim())
    } else {
        None
    }
}

pub(super) fn url_of(http: CurrentHttpExchange) -> Option<Url> {
    Url::parse(http.request.url.as_deref()?).ok()
}

/// Whether the path ends in `/sse`, which is the usual path of an HTTP+SSE stream.
pub(super) fn has_sse_path(url: &Url) -> bool {
    url.path().trim_end_matches('/').ends_with("/sse")
}

/// A URL without its query, which may hold a session id or a key.
pub(super) fn without_query(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The path prefix of `from`, such as `/tools/notes` in `/tools/notes/mcp`, if the path of `to`
/// does not begin with the same segment.
pub(super) fn lost_prefix<'a>(from: &'a Url, to: &Url) -> Option<&'a str> {
    let (prefix, _) = from.path().trim_end_matches('/').rsplit_once('/')?;
    let is_kept = from.path_segments()?.next() == to.path_segments()?.next();
    if prefix.is_empty() || is_kept {
        None
    } else {
        Some(prefix)
    }
}

/// Whether the exchange before this one is a POST with status 404 or 405, as on an HTTP+SSE server.
pub(super) fn follows_refused_post(view: SessionView, exchange: HttpExchangeId) -> bool {
    exchange.all_before().next_back().is_some_and(|previous| {
        let previous = view.http_exchange(previous);
        previous.method == HttpMethod::Post && matches!(previous.status, Some(404 | 405))
    })
}

/// How long an exchange was open, or has been open so far.
pub(super) fn time_open(view: SessionView, exchange: &HttpExchange) -> Duration {
    let until = exchange.end.map_or(view, |end| view.before(end));
    until.since(exchange.request_head)
}

/// Marks the handshakes that were refused just before the client fell back to the GET `fallback`.
pub(super) fn mark_earlier_tries(
    session: &Session,
    fallback: HttpExchangeId,
    rule: Rule,
    sink: &mut FindingSink,
) {
    // A client tries `server/discover` and `initialize`, at the most.
    for earlier in fallback.all_before().rev().take(2) {
        let exchange = session.http_exchange(earlier);
        if exchange.method == HttpMethod::Post && matches!(exchange.status, Some(404 | 405)) {
            sink.mark_symptom(earlier, rule);
        }
    }
}
