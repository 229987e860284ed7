//! The `endpoint` event of HTTP+SSE: it never comes, or names an address that does not work.

use url::Url;

use super::cause::{LatestCause, NamedCause};
use super::exchange::{
    HttpRefusal, accepted_exchange, announced_endpoint, follows_refused_post, has_sse_path,
    lost_prefix, mark_earlier_tries, may_open_sse, time_open, url_of, without_query,
};
use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{ResponseMessage, RuleContext};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{quoted, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::analysis::model::{
    CallId, ConnectionId, CurrentHttpExchange, EventId, History, HttpExchangeId, HttpMethod,
    SessionView,
};
use crate::protocol::SESSION_ID;
use crate::recording::{EventSource, Marker};

/// `wrong-path` for an endpoint that does not work. For one that never comes, `wrong-transport` or
/// `stream-buffered`.
#[derive(Default)]
pub(in crate::analysis::diagnosis::rules) struct SseEndpoint {
    cause: LatestCause,
    /// The latest endpoint, until a POST to it is accepted.
    untried: Option<AnnouncedEndpoint>,
    /// The GET with which the recording's first client waits for its endpoint.
    waiting: History<Option<WaitingStream>>,
}

/// The address for POSTs that an `endpoint` event has named, with the stream of that event.
struct AnnouncedEndpoint {
    event: EventId,
    connection: ConnectionId,
    stream: HttpExchangeId,
    stream_url: Url,
    url: Url,
}

/// A GET on which no `endpoint` event has come yet.
#[derive(Clone, Copy)]
struct WaitingStream {
    exchange: HttpExchangeId,
    /// Whether the path or the response looks like Streamable HTTP.
    is_streamable: bool,
}

impl SseEndpoint {
    fn on_endpoint(
        &mut self,
        context: &RuleContext,
        http: CurrentHttpExchange,
        endpoint: &str,
        sink: &mut FindingSink,
    ) {
        let Some(stream_url) = url_of(http) else {
            return;
        };
        let Ok(url) = stream_url.join(endpoint) else {
            return;
        };
        if url.origin() != stream_url.origin() {
            let message = format!(
                "The HTTP+SSE stream at {} announced the endpoint {}, which is on another \
                 origin, and nothing was posted to it.",
                quoted(&without_query(&stream_url)),
                quoted(&without_query(&url))
            );
            let advice = "Clients refuse an endpoint on another origin. Announce a relative path, \
                 or set the server's base URL to the address that clients use.";
            let cause = NamedCause::in_server(Rule::WRONG_PATH, message, advice);
            mark_earlier_tries(context.session(), http.id, cause.rule, sink);
            self.cause.set(context.event, http.id, cause, sink);
        }
        self.untried = Some(AnnouncedEndpoint {
            event: context.event,
            connection: http.record.connection,
            stream: http.id,
            stream_url,
            url,
        });
    }

    fn on_refusal(&mut self, context: &RuleContext, refusal: &HttpRefusal, sink: &mut FindingSink) {
        let http = refusal.http;
        let Some(endpoint) = &self.untried else {
            return;
        };
        if http.record.connection != endpoint.connection
            || http.record.method != HttpMethod::Post
            || !matches!(refusal.status, 404 | 405)
            || refusal.is_about_session()
        {
            return;
        }
        let stream_path = quoted(endpoint.stream_url.path());
        let path = quoted(endpoint.url.path());
        let (problem, advice) = match lost_prefix(&endpoint.stream_url, &endpoint.url) {
            Some(prefix) => (
                format!("which lacks the path prefix {}", quoted(prefix)),
                "The server does not know the prefix under which it is mounted or proxied. Put \
                 the prefix into its message path or root path, or route the announced path to \
                 the server too.",
            ),
            None => (
                "where nothing takes a POST".to_owned(),
                "Use the same path in the endpoint event and in the route that handles the \
                 messages. Look for a prefix that is missing or added twice.",
            ),
        };
        let message = format!(
            "The HTTP+SSE stream at {stream_path} announced the endpoint {path}, {problem}: \
             {refusal}."
        );
        let cause = NamedCause::in_server(Rule::WRONG_PATH, message, advice).citing(endpoint.event);
        sink.mark_symptom(endpoint.stream, Rule::WRONG_PATH);
        self.cause.set(context.event, http.id, cause, sink);
    }

    /// Follows the wait for an endpoint, as long as no client has had a request accepted.
    fn note_wait(&mut self, context: &RuleContext, http: CurrentHttpExchange) {
        let waiting = self.waiting.latest().copied().flatten();
        let is_waiting_stream = waiting.is_some_and(|stream| stream.exchange == http.id);
        let has_other_outcome = announced_endpoint(context).is_some()
            || matches!(context.marker(), Some(Marker::Error { .. }) if http.response.is_none())
            || (http.response.is_some() && !http.record.is_event_stream);
        let is_fallback =
            !context.server.has_sent_result && follows_refused_post(context.view, http.id);
        let has_posted = context.view.next_call() != CallId::FIRST && !is_fallback;
        if has_posted || (is_waiting_stream && has_other_outcome) {
            if waiting.is_some() {
                self.waiting.push(context.event, None);
            }
            return;
        }
        let begins = http.record.request_head == context.event && may_open_sse(http);
        if begins || (is_waiting_stream && http.record.response_head == Some(context.event)) {
            let looks_streamable = http.response_header(SESSION_ID).is_some()
                || url_of(http).is_some_and(|url| !has_sse_path(&url));
            let stream = WaitingStream {
                exchange: http.id,
                is_streamable: looks_streamable && !is_fallback,
            };
            self.waiting.push(context.event, Some(stream));
        }
    }

    fn report_wait(view: SessionView, stream: WaitingStream, sink: &mut FindingSink) {
        let exchange = view.http_exchange(stream.exchange);
        let waited = time_open(view, &exchange);
        if waited < SIGNIFICANT_WAIT {
            return;
        }
        let waited_text = time(waited);
        if stream.is_streamable && exchange.response_head.is_some() {
            sink.error(
                Rule::WRONG_TRANSPORT,
                EventSource::Client,
                exchange.request_head,
            )
            .with_duration(waited)
            .report(
                format_args!(
                    "The client is set to HTTP+SSE, and waited {waited_text} for an endpoint \
                         event. The stream opened and named none, as on a Streamable HTTP server."
                ),
                "Set the client's transport to Streamable HTTP (often \"type\": \"http\"). If \
                     the server does speak HTTP+SSE, a proxy buffers the stream.",
            );
            return;
        }
        mark_earlier_tries(view.session(), stream.exchange, Rule::STREAM_BUFFERED, sink);
        let what_came = match exchange.response_head {
            Some(_) => "only the response's headers came",
            None => "not even the response's headers came",
        };
        sink.error(
            Rule::STREAM_BUFFERED,
            EventSource::Server,
            exchange.request_head,
        )
        .with_duration(waited)
        .report(
            format_args!(
                "The client waited {waited_text} for the endpoint event of HTTP+SSE, which a \
                     server sends at once, and {what_came}."
            ),
            "A reverse proxy or compression middleware may buffer the stream. Turn that off \
                 for this path (proxy_buffering off, or X-Accel-Buffering: no). If the server \
                 speaks only Streamable HTTP, set the client to that transport.",
        );
    }
}

impl RuleCheck for SseEndpoint {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let Some(http) = context.http() else {
            return;
        };
        self.note_wait(context, http);
        if let Some(endpoint) = announced_endpoint(context) {
            if http.record.method == HttpMethod::Get {
                self.on_endpoint(context, http, endpoint, sink);
            }
        } else if let Some(refusal) = HttpRefusal::at(context) {
            self.on_refusal(context, &refusal, sink);
        } else if !context.folded.messages.is_empty() && http.record.method == HttpMethod::Get {
            // The client has posted to the endpoint, even if that did not pass through the proxy.
            self.cause.clear(context.event);
        } else if accepted_exchange(context).is_some() && http.record.method == HttpMethod::Post {
            self.untried = None;
            self.cause.clear(context.event);
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        _: &mut FindingSink,
    ) {
        if response.answer.result().is_some() {
            self.cause.clear(context.event);
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        self.cause.report(view, sink);
        if let Some(Some(stream)) = self.waiting.last_before(view.cursor().next_event) {
            Self::report_wait(view, *stream, sink);
        }
    }
}
