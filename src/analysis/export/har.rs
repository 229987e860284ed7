//! HAR 1.2, the format of a browser's network panel.
//!
//! Each HTTP exchange is one entry. A request or notification on stdio is shown as a made-up POST.

use std::io::Write;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use tiny_sort::stable::sort_by_key;
use url::Url;

use super::error::ExportError;
use super::excerpt::{SessionExcerpt, VERSION, WallClock};
use crate::analysis::model::{
    CallId, EventId, EventKind, HttpExchangeId, MessageId, MessageKind, Outcome,
};
use crate::analysis::report::millis;
use crate::analysis::timeline;
use crate::recording::{EventBody, EventSource, HttpHead, Marker, Payload};

pub(crate) fn write(excerpt: &SessionExcerpt, out: &mut dyn Write) -> Result<(), ExportError> {
    let clock = excerpt.wall_clock("HAR needs; use --format markdown or html")?;
    let creator = json!({"name": "mcptick", "version": VERSION});
    write!(out, r#"{{"log":{{"version":"1.2","creator":{creator},"#)?;
    if let Some(note) = excerpt.redaction_note() {
        write!(out, r#""comment":{},"#, json!(note))?;
    }
    write!(out, r#""entries":["#)?;
    // Entries are built one at a time, so that only one pair of bodies is in memory.
    let mut separator = "";
    for source in entry_sources(excerpt) {
        let entry = match source {
            HarEntrySource::Http(exchange, events) => HarEntry::of_http(excerpt, exchange, &events),
            HarEntrySource::Request(request) => HarEntry::of_request(excerpt, request),
            HarEntrySource::Notification(message) => HarEntry::of_notification(excerpt, message),
        };
        write!(out, "{separator}\n{}", entry.to_json(clock))?;
        separator = ",";
    }
    writeln!(out, "\n]}}}}")?;
    Ok(())
}

/// What an entry is made from.
enum HarEntrySource {
    /// An HTTP exchange, with those of its events that are exported.
    Http(HttpExchangeId, Vec<EventId>),
    /// A request that did not travel over HTTP.
    Request(CallId),
    /// A notification that did not travel over HTTP.
    Notification(MessageId),
}

/// The sources of all entries, in the order in which they began.
fn entry_sources(excerpt: &SessionExcerpt) -> Vec<HarEntrySource> {
    let session = excerpt.session();
    let is_outside_http = |event| session.event(event).http_exchange.is_none();
    let mut sources = Vec::new();
    for (exchange, mut events) in excerpt.view.events_by_http_exchange() {
        if events.iter().any(|event| excerpt.includes(*event)) {
            // A stream may also carry the messages of calls that are not exported.
            events.retain(|event| {
                let kind = session.event(*event).kind;
                matches!(kind, EventKind::Bookkeeping | EventKind::Lifecycle)
                    || excerpt.includes(*event)
            });
            let start = session.http_exchange(exchange).request_head;
            sources.push((start, HarEntrySource::Http(exchange, events)));
        }
    }
    for request in excerpt.requests() {
        let event = session.call(request).request;
        if is_outside_http(event) {
            sources.push((event, HarEntrySource::Request(request)));
        }
    }
    for message in session.messages() {
        let event = message.id.event;
        if message.kind == MessageKind::Notification
            && is_outside_http(event)
            && excerpt.includes(event)
        {
            sources.push((event, HarEntrySource::Notification(message.id)));
        }
    }
    sort_by_key(&mut sources, |(start, _)| *start);
    sources.into_iter().map(|(_, source)| source).collect()
}

/// The content of one HAR entry: a request and its response.
#[derive(Default)]
struct HarEntry {
    start: Duration,
    /// When the head of the response came.
    response_start: Option<Duration>,
    end: Duration,
    request: HttpHead,
    response: HttpHead,
    request_body: Vec<u8>,
    response_body: Vec<u8>,
    comment: String,
    error: Option<String>,
}

impl HarEntry {
    fn of_http(excerpt: &SessionExcerpt, id: HttpExchangeId, events: &[EventId]) -> Self {
        let payloads = excerpt.payloads();
        let exchange = excerpt.session().http_exchange(id);
        let time_of = |event| excerpt.session().event(event).time();
        let mut entry = Self {
            start: time_of(exchange.request_head),
            response_start: exchange.response_head.map(time_of),
            end: match events.last() {
                Some(last) if exchange.end.is_some() => time_of(*last),
                _ => excerpt.view.cursor().now,
            },
            request: payloads.request_head(id).unwrap_or_default(),
            response: payloads.response_head(id).unwrap_or_default(),
            ..Self::default()
        };
        if let Some(request) = exchange.calls.first() {
            entry.comment = describe_request(excerpt, *request);
        }
        if exchange.status.is_none() {
            entry.error = Some("no response".to_owned());
        }
        for event in events {
            payloads.with_event(*event, |event| match event.body {
                EventBody::Payload(payload) if event.from == EventSource::Client => {
                    entry.request_body.extend_from_slice(&payload.bytes);
                }
                EventBody::Payload(payload) => entry.append_to_response(&payload),
                EventBody::Marker(Marker::Error { message }) => entry.error = Some(message),
                EventBody::Marker(_) => {}
            });
        }
        entry
    }

    fn of_request(excerpt: &SessionExcerpt, request: CallId) -> Self {
        let session = excerpt.session();
        let record = session.call(request);
        let path = match &record.subject {
            Some(subject) => format!("{}/{subject}", record.method),
            None => record.method.to_string(),
        };
        let mut entry = Self::made_up_post(excerpt, session.request_message(request), &path);
        entry.comment = describe_request(excerpt, request);

        // In a call of several rounds, a request's own response is not the call's answer.
        let view = &excerpt.view;
        let answer = view.answer_message(request);
        if let Some(response) = view.response_message(request).or(answer) {
            let outcome = view.status(request).outcome;
            let is_error =
                matches!(outcome, Outcome::Error | Outcome::ToolError) && answer == Some(response);
            entry.response = json_head();
            entry.response.status = Some(if is_error { 500 } else { 200 });
            entry.response_body = message_body(excerpt, response);
            entry.end = session.event(response.event).time();
        } else {
            let call = view.status(session.call_of(request));
            entry.error = Some(call.outcome.name().to_owned());
            if call.outcome != Outcome::Unknown {
                entry.end = call.end;
            }
        }
        entry
    }

    fn of_notification(excerpt: &SessionExcerpt, message: MessageId) -> Self {
        let method = excerpt.session().message(message).method;
        let mut entry = Self::made_up_post(excerpt, message, method.unwrap_or_default());
        entry.response.status = Some(202);
        entry
    }

    /// A message as a POST to its receiver, under a host name that cannot exist.
    fn made_up_post(excerpt: &SessionExcerpt, message: MessageId, path: &str) -> Self {
        let event = excerpt.session().event(message.event);
        let mut request = json_head();
        request.method = Some("POST".to_owned());
        if let Ok(mut url) = Url::parse(&format!("http://{}.invalid", event.from.peer().name())) {
            url.set_path(path);
            request.url = Some(url.into());
        }
        Self {
            start: event.time(),
            end: event.time(),
            request,
            request_body: message_body(excerpt, message),
            ..Self::default()
        }
    }

    /// Adds a payload to the response's body. An SSE event gets its field names back.
    fn append_to_response(&mut self, payload: &Payload) {
        let body = &mut self.response_body;
        let mime_type = mime_type(&self.response).to_ascii_lowercase();
        if !mime_type.starts_with("text/event-stream") {
            body.extend_from_slice(&payload.bytes);
            return;
        }
        let retry = payload.sse.retry.map(|retry| retry.to_string());
        for (name, value) in [
            ("event", &payload.sse.event),
            ("id", &payload.sse.id),
            ("retry", &retry),
        ] {
            if let Some(value) = value {
                body.extend_from_slice(format!("{name}: {value}\n").as_bytes());
            }
        }
        let is_comment = payload.bytes.starts_with(b":");
        for line in payload.bytes.split(|byte| *byte == b'\n') {
            if !is_comment {
                body.extend_from_slice(b"data: ");
            }
            body.extend_from_slice(line);
            body.push(b'\n');
        }
        if !payload.is_torn {
            body.push(b'\n');
        }
    }

    fn to_json(&self, clock: WallClock) -> Value {
        let response_start = self.response_start.unwrap_or(self.end);
        let wait = millis(response_start.saturating_sub(self.start));
        let receive = millis(self.end.saturating_sub(response_start));
        json!({
            "startedDateTime": clock.rfc3339(self.start),
            "time": wait + receive,
            "request": self.request_json(),
            "response": self.response_json(),
            "cache": {},
            "timings": {"send": 0, "wait": wait, "receive": receive},
            "comment": self.comment,
            "_resourceType": "fetch",
        })
    }

    fn request_json(&self) -> Value {
        let url = self.request.url.as_deref().unwrap_or_default();
        let query = Url::parse(url).map(|url| name_value_list(url.query_pairs().into_owned()));
        let mut request = json!({
            "method": self.request.method.as_deref().unwrap_or("POST"),
            "url": url,
            "httpVersion": "",
            "cookies": [],
            "headers": name_value_list(self.request.headers.iter().cloned()),
            "queryString": query.unwrap_or_default(),
            "headersSize": -1,
            "bodySize": self.request_body.len(),
        });
        if !self.request_body.is_empty() {
            let text = String::from_utf8_lossy(&self.request_body);
            request["postData"] = json!({"mimeType": mime_type(&self.request), "text": text});
        }
        request
    }

    fn response_json(&self) -> Value {
        let body = &self.response_body;
        let mut content = json!({"size": body.len(), "mimeType": mime_type(&self.response)});
        if let Ok(text) = str::from_utf8(body) {
            content["text"] = text.into();
        } else {
            content["text"] = BASE64_STANDARD.encode(body).into();
            content["encoding"] = "base64".into();
        }
        let status = self.response.status.unwrap_or(0);
        let code = hyper::StatusCode::from_u16(status).ok();
        let reason = code.and_then(|code| code.canonical_reason());
        let mut response = json!({
            "status": status,
            "statusText": reason.unwrap_or_default(),
            "httpVersion": "",
            "cookies": [],
            "headers": name_value_list(self.response.headers.iter().cloned()),
            "content": content,
            "redirectURL": self.response.header("location").unwrap_or_default(),
            "headersSize": -1,
            "bodySize": body.len(),
        });
        if let Some(error) = &self.error {
            response["_error"] = error.as_str().into();
        }
        response
    }
}

/// The bytes of a message, without the rest of its batch.
fn message_body(excerpt: &SessionExcerpt, message: MessageId) -> Vec<u8> {
    let is_in_batch = excerpt.session().messages_in(message.event).count() > 1;
    let body = if is_in_batch {
        let json = excerpt.payloads().message(message);
        json.map(|json| json.view().text().into())
    } else {
        excerpt.payloads().bytes(message.event)
    };
    body.unwrap_or_default()
}

/// Words such as `tools/call echo (id 3): ok`.
fn describe_request(excerpt: &SessionExcerpt, request: CallId) -> String {
    let record = excerpt.session().call(request);
    let call = excerpt.session().call_of(request);
    format!(
        "{} (id {}): {}",
        timeline::request_label(record),
        timeline::id_label(record),
        excerpt.view.status(call).outcome.name()
    )
}

fn json_head() -> HttpHead {
    HttpHead {
        headers: vec![("content-type".into(), "application/json".into())],
        ..HttpHead::default()
    }
}

fn mime_type(head: &HttpHead) -> &str {
    head.header("content-type").unwrap_or("x-unknown")
}

fn name_value_list(pairs: impl Iterator<Item = (String, String)>) -> Vec<Value> {
    pairs
        .map(|(name, value)| json!({"name": name, "value": value}))
        .collect()
}
