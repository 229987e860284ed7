//! Builds a span for the session, one for each request, and one for each notification with its own row.

use std::collections::HashMap;
use std::time::Duration;

use sha2::{Digest as _, Sha256};
use tiny_sort::stable::sort_by_key;
use url::Url;

use super::messages::{KeyValue, SpanContext, SpanEvent, SpanStatus, TraceSpan};
use super::traceparent;
use crate::analysis::diagnosis::Finding;
use crate::analysis::export::error::ExportError;
use crate::analysis::export::excerpt::{SessionExcerpt, WallClock};
use crate::analysis::model::{
    CallId, CallStatus, EventId, MessageId, MessageKind, MessageRecord, Outcome, RowKind,
};
use crate::protocol::{Json, JsonBuf, ResponseBody, SESSION_ID, meta};
use crate::recording::{EventSource, HttpHead, TransportKind};
use crate::text;

/// The most events in one span. OpenTelemetry's SDKs have the same default limit.
const MAX_EVENTS: usize = 128;
const MAX_ATTRIBUTE_CHARS: usize = 64_000;
const MAX_STATUS_CHARS: usize = 1_000;

/// The session's span, and then the others in the order of the timeline.
pub(super) fn all(
    excerpt: &SessionExcerpt,
    has_payloads: bool,
) -> Result<Vec<TraceSpan>, ExportError> {
    let mut builder = SpanBuilder {
        excerpt,
        clock: excerpt.wall_clock("a trace needs; use --format markdown or html")?,
        has_payloads,
        session_context: session_context(excerpt),
        call_contexts: HashMap::new(),
    };
    let mut by_row = Vec::new();
    for request in excerpt.requests() {
        by_row.push((excerpt.view.row_of(request), builder.request_span(request)));
    }
    for row in excerpt.rows.iter().filter(|row| row.kind == RowKind::Event) {
        for (position, message) in excerpt.session().messages_in(row.event).enumerate() {
            if message.kind == MessageKind::Notification {
                by_row.push((*row, builder.notification_span(message, position)));
            }
        }
    }
    sort_by_key(&mut by_row, |(row, _)| *row);

    let mut session_span = builder.session_span();
    for finding in excerpt.report().findings {
        let Some(&event) = finding.events.first() else {
            continue;
        };
        let row = excerpt.session().row_showing(event);
        let span = match by_row.binary_search_by_key(&row, |(row, _)| *row) {
            Ok(position) => &mut by_row[position].1,
            Err(_) => &mut session_span,
        };
        // Findings go first, so that the limit on events does not remove them.
        span.events
            .insert(0, builder.finding_event(&finding, event));
    }

    let mut spans = vec![session_span];
    spans.extend(by_row.into_iter().map(|(_, span)| span));
    for span in &mut spans {
        span.dropped_events_count = span.events.len().saturating_sub(MAX_EVENTS) as u32;
        span.events.truncate(MAX_EVENTS);
    }
    Ok(spans)
}

/// The ids of the session's span.
///
/// They are derived from facts that neither redaction nor a selection changes, so that sending a
/// session again makes no new trace.
fn session_context(excerpt: &SessionExcerpt) -> SpanContext {
    let session = excerpt.session();
    let first_call = excerpt.view.next_call().all_before().next();
    let first_time = first_call.map(|call| session.event(session.call(call).request).time());
    let digest = Sha256::digest(format!(
        "{} {:?} {:?}",
        session.header().started,
        session.header().name,
        first_time.map(|time| time.as_micros())
    ));
    SpanContext {
        trace_id: digest[..16].into(),
        span_id: digest[16..24].into(),
        trace_state: String::new(),
    }
}

/// Builds the spans of one excerpt.
struct SpanBuilder<'a> {
    excerpt: &'a SessionExcerpt<'a>,
    clock: WallClock,
    has_payloads: bool,
    session_context: SpanContext,
    /// The span of each call's first request, which is the parent of its follow-ups.
    call_contexts: HashMap<CallId, SpanContext>,
}

impl SpanBuilder<'_> {
    fn session_span(&self) -> TraceSpan {
        let view = &self.excerpt.view;
        let mut span = self.new_span(self.session_context.clone(), "mcp session", Duration::ZERO);
        span.end_time_unix_nano = self.clock.unix_nanos(view.cursor().now);
        span.kind = TraceSpan::KIND_INTERNAL;
        let identity = view.identity().cloned().unwrap_or_default();
        let server = identity.server.or(view.session().header().name.clone());
        set_attribute(&mut span, "mcp.protocol.version", identity.revision);
        set_attribute(&mut span, "mcptick.server", server);
        set_attribute(&mut span, "mcptick.client", identity.client);
        if let Some(redacted) = self.excerpt.redacted {
            let count = redacted.replaced_values.try_into().unwrap_or_default();
            span.attributes
                .push(KeyValue::int("mcptick.redacted", count));
        }
        span
    }

    fn request_span(&mut self, request: CallId) -> TraceSpan {
        let view = &self.excerpt.view;
        let record = view.session().call(request);
        let call = view.session().call_of(request);
        let params = self.excerpt.payloads().call_params(request);
        let params = params.as_ref().map(JsonBuf::view);
        let parent = self.call_contexts.get(&call);
        let mut span = self.message_span(
            view.session().request_message(request),
            &record.id.json(),
            params,
            parent.unwrap_or(&self.session_context),
        );
        if request == call {
            let context = SpanContext {
                trace_id: span.trace_id.clone(),
                span_id: span.span_id.clone(),
                trace_state: span.trace_state.clone(),
            };
            self.call_contexts.insert(call, context);
            span.events = self.notification_events(call);
        }

        // A follow-up that got no answer ended when its call did.
        let mut status = view.status(request);
        if status.answer.is_none() {
            status = view.status(call);
        }
        if status.outcome != Outcome::Unknown {
            let end = self.clock.unix_nanos(status.end);
            span.end_time_unix_nano = end.max(span.start_time_unix_nano);
        }
        set_attribute(&mut span, "jsonrpc.request.id", Some(record.id.to_string()));
        set_attribute(&mut span, "mcptick.outcome", Some(status.outcome.name()));

        let subject_key = match &*record.method {
            "tools/call" => Some("gen_ai.tool.name"),
            "prompts/get" => Some("gen_ai.prompt.name"),
            _ => None,
        };
        if let Some(key) = subject_key
            && let Some(subject) = &record.subject
        {
            span.name += &format!(" {subject}");
            set_attribute(&mut span, key, Some(subject));
        }
        let answer = self.excerpt.payloads().call_answer(request);
        if &*record.method == "tools/call" {
            set_attribute(&mut span, "gen_ai.operation.name", Some("execute_tool"));
            if self.has_payloads {
                let arguments = params.and_then(|params| params.get("arguments"));
                let arguments = arguments.map(Json::text);
                set_attribute(&mut span, "gen_ai.tool.call.arguments", arguments);
                if let Some(Ok(result)) = &answer
                    && status.outcome == Outcome::Ok
                {
                    let result = result.view().text();
                    set_attribute(&mut span, "gen_ai.tool.call.result", Some(result));
                }
            }
        }
        let error = answer.and_then(Result::err);
        describe_failure(&mut span, &status, error.as_ref().map(JsonBuf::view));
        span
    }

    /// `position` is the notification's place in its batch.
    fn notification_span(&self, message: MessageRecord, position: usize) -> TraceSpan {
        let params = self.excerpt.payloads().params(message.id);
        let params = params.as_ref().map(JsonBuf::view);
        let discriminator = match position {
            0 => String::new(),
            _ => format!("#{position}"),
        };
        self.message_span(message.id, &discriminator, params, &self.session_context)
    }

    /// A span with all that a request and a notification have in common.
    ///
    /// `discriminator` tells the message from the others in its batch. `default_parent` is the
    /// parent unless the message or its HTTP request names one.
    fn message_span(
        &self,
        message: MessageId,
        discriminator: &str,
        params: Option<Json>,
        default_parent: &SpanContext,
    ) -> TraceSpan {
        let session = self.excerpt.session();
        let event = session.event(message.event);
        let method = session.message(message).method.unwrap_or_default();
        let head = event
            .http_exchange
            .and_then(|exchange| self.excerpt.payloads().request_head(exchange))
            .unwrap_or_default();

        let mut links = possible_parents(params, &head, default_parent);
        let parent = links.remove(0);
        let context = SpanContext {
            span_id: self.span_id(message.event, discriminator),
            ..parent.clone()
        };
        let mut span = self.new_span(context, method, event.time());
        span.parent_span_id = parent.span_id;
        span.links = links;

        let connection = session.connection_of(message.event);
        let identity = self.excerpt.view.connection(connection).identity();
        let agreed = identity.and_then(|identity| identity.revision.as_deref());
        let stated = meta_string(params, meta::PROTOCOL_VERSION);
        let revision = stated.as_deref().or(agreed);
        set_attribute(&mut span, "mcp.method.name", Some(method));
        set_attribute(&mut span, "mcp.protocol.version", revision);
        set_attribute(&mut span, "mcp.session.id", head.header(SESSION_ID));
        if method.starts_with("resources/") || method.starts_with("notifications/resources/") {
            let uri = params.and_then(|params| params.get_string("uri"));
            set_attribute(&mut span, "mcp.resource.uri", uri);
        }
        set_attribute(&mut span, "mcptick.sender", Some(event.from.name()));
        let line = KeyValue::int("mcptick.line", event.location.line.into());
        span.attributes.push(line);
        self.describe_network(&mut span, event.from);
        span
    }

    /// An id that depends on the event's time and not on its line, which an export can change.
    fn span_id(&self, event: EventId, discriminator: &str) -> Vec<u8> {
        let session = self.excerpt.session();
        let time = session.event(event).time();
        let first_at_same_time = match time.checked_sub(Duration::from_micros(1)) {
            Some(just_before) => session.first_event_after(just_before),
            None => EventId::FIRST,
        };
        let order = event.index().saturating_sub(first_at_same_time.index());
        let digest = Sha256::new()
            .chain_update(&self.session_context.trace_id)
            .chain_update(format!("{} {order} {discriminator}", time.as_micros()))
            .finalize();
        digest[..8].into()
    }

    fn describe_network(&self, span: &mut TraceSpan, from: EventSource) {
        match self.excerpt.view.transport() {
            TransportKind::Stdio => set_attribute(span, "network.transport", Some("pipe")),
            TransportKind::Http | TransportKind::Sse => {
                set_attribute(span, "network.transport", Some("tcp"));
                set_attribute(span, "network.protocol.name", Some("http"));
            }
            TransportKind::Unknown => {}
        }
        if from == EventSource::Client
            && let Some(url) = &self.excerpt.recording.header().url
            && let Ok(url) = Url::parse(url)
        {
            let address = url.host_str().map(|host| host.trim_matches(['[', ']']));
            set_attribute(span, "server.address", address);
            if let Some(port) = url.port_or_known_default() {
                span.attributes
                    .push(KeyValue::int("server.port", port.into()));
            }
        }
    }

    /// A span event for each notification about a call, such as its progress or its cancel.
    fn notification_events(&self, call: CallId) -> Vec<SpanEvent> {
        let session = self.excerpt.session();
        let mut span_events = Vec::new();
        for event in self.excerpt.view.events_of(call) {
            for message in session.messages_in(event) {
                let is_about_other_call = message
                    .call
                    .is_some_and(|request| session.call_of(request) != call);
                if message.kind == MessageKind::Notification && !is_about_other_call {
                    let method = message.method.unwrap_or_default();
                    span_events.push(self.new_event(method, event));
                }
            }
        }
        span_events
    }

    fn finding_event(&self, finding: &Finding, event: EventId) -> SpanEvent {
        let mut span_event = self.new_event("mcptick.finding", event);
        span_event.attributes = vec![
            KeyValue::string("mcptick.finding.rule", &finding.rule.to_string()),
            KeyValue::string("mcptick.finding.severity", finding.severity.name()),
            KeyValue::string("mcptick.finding.side", finding.side.name()),
        ];
        // A finding's text may quote payloads and stderr.
        if self.has_payloads {
            span_event.attributes.extend([
                KeyValue::string("mcptick.finding.message", &finding.message),
                KeyValue::string("mcptick.finding.advice", &finding.advice),
            ]);
        }
        span_event
    }

    fn new_event(&self, name: &str, event: EventId) -> SpanEvent {
        let time = self.excerpt.session().event(event).time();
        SpanEvent {
            time_unix_nano: self.clock.unix_nanos(time),
            name: name.to_owned(),
            attributes: Vec::new(),
        }
    }

    /// A span that begins and ends at `time`.
    fn new_span(&self, context: SpanContext, name: &str, time: Duration) -> TraceSpan {
        TraceSpan {
            trace_id: context.trace_id,
            span_id: context.span_id,
            trace_state: context.trace_state,
            name: name.to_owned(),
            kind: TraceSpan::KIND_CLIENT,
            start_time_unix_nano: self.clock.unix_nanos(time),
            end_time_unix_nano: self.clock.unix_nanos(time),
            ..TraceSpan::default()
        }
    }
}

/// The spans that a message could be a child of, the best first. The list is never empty.
fn possible_parents(
    params: Option<Json>,
    head: &HttpHead,
    default_parent: &SpanContext,
) -> Vec<SpanContext> {
    let mut parents = Vec::new();
    if let Some(value) = meta_string(params, "traceparent") {
        let state = meta_string(params, "tracestate");
        parents.extend(traceparent::parse(&value, state.as_deref()));
    }
    if let Some(value) = head.header("traceparent") {
        parents.extend(traceparent::parse(value, head.header("tracestate")));
    }
    parents.push(default_parent.clone());
    parents.dedup();
    parents
}

/// A string in the `_meta` of a message's params.
fn meta_string(params: Option<Json>, key: &str) -> Option<String> {
    Some(params?.get("_meta")?.get_string(key)?.into())
}

/// Sets the span's status and `error.type` if the call failed. `error` is the response's `error`.
fn describe_failure(span: &mut TraceSpan, status: &CallStatus, error: Option<Json>) {
    let error = error.map(ResponseBody::Error);
    let code = error.and_then(ResponseBody::error_code);
    let code = code.map(|code| code.to_string());
    set_attribute(span, "rpc.response.status_code", code.as_ref());
    let error_type = match status.outcome {
        Outcome::Error => {
            let http_status = status.state.http_error.map(|status| status.to_string());
            code.or(http_status).unwrap_or("_OTHER".to_owned())
        }
        Outcome::ToolError => "tool_error".to_owned(),
        Outcome::TimedOut => "timeout".to_owned(),
        Outcome::Late | Outcome::Unanswered => status.outcome.name().to_owned(),
        _ => return,
    };
    set_attribute(span, "error.type", Some(error_type));
    let message = error
        .and_then(ResponseBody::error_message)
        .unwrap_or_default();
    span.status = SpanStatus::error(text::shorten(&message, MAX_STATUS_CHARS).into());
}

/// Adds a string attribute, if there is a value for it.
fn set_attribute(span: &mut TraceSpan, key: &str, value: Option<impl AsRef<str>>) {
    if let Some(value) = value {
        let value = text::shorten(value.as_ref(), MAX_ATTRIBUTE_CHARS);
        span.attributes.push(KeyValue::string(key, &value));
    }
}
