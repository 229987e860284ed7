//! The export of the official Inspector's Network tab: one entry for each HTTP exchange.
//!
//! An entry's `duration` ends at the head of the response. The body of a stream has no times, and
//! a stream that was still open has no body.

use std::borrow::Cow;
use std::time::SystemTime;

use tiny_sort::stable::sort_by_key;

use crate::protocol::{Json, LISTEN, SseDecoder};
use crate::recording::import::draft::{
    DraftEvent, DraftRecording, SourcePosition, masked_error, payload,
};
use crate::recording::import::time;
use crate::recording::import::values::{self, JsonPiece, LocatedJson};
use crate::recording::{
    EventBody, EventSource, HttpHead, Marker, MissingData, Payload, TransportKind, redact,
};

/// What the Inspector writes in place of a header's secret value.
const REDACTED: &str = "[REDACTED]";

/// One HTTP exchange.
struct NetworkEntry<'a> {
    entry: LocatedJson<'a>,
    method: Cow<'a, str>,
    url: Cow<'a, str>,
    sent: SystemTime,
    /// When the head of the response came, or the request failed.
    answered: SystemTime,
    status: Option<u16>,
}

impl<'a> NetworkEntry<'a> {
    fn of(entry: LocatedJson<'a>) -> Option<Self> {
        let [method, url, timestamp, headers, took, status] = entry.json.pick([
            "method",
            "url",
            "timestamp",
            "requestHeaders",
            "duration",
            "responseStatus",
        ]);
        headers?;
        let sent = time::of(timestamp?)?;
        let took = took.and_then(time::millis).unwrap_or_default();
        Some(Self {
            entry,
            method: method?.string()?,
            url: url?.string()?,
            sent,
            answered: sent.checked_add(took)?,
            status: status.and_then(|status| status.number()),
        })
    }

    fn is_login_step(&self) -> bool {
        self.entry.json.get_string("category").as_deref() == Some("auth")
    }

    /// The text of the member `key` with its line, unless the text is empty.
    fn text(&self, key: &str) -> Option<(u32, Cow<'a, str>)> {
        let member = self.entry.get(key)?;
        let text = member.json.string().filter(|text| !text.is_empty())?;
        Some((member.line, text))
    }

    /// The headers under `key`, with credentials masked. `logins` counts the earlier login steps.
    fn headers(&self, key: &str, logins: usize) -> Vec<(String, String)> {
        let mut headers = Vec::new();
        for (name, value) in self.entry.json.get(key).into_iter().flat_map(Json::members) {
            let name = name.to_lowercase();
            let value = match value.string().as_deref() {
                // A login brings a new token, so the tokens before and after a login must not look
                // equal.
                Some(REDACTED) => redact::fingerprint(&format!("{name} {logins}")),
                Some(value) => redact::header(&name, value, false),
                None => continue,
            };
            headers.push((name, value));
        }
        headers
    }
}

/// The events of one session, each with the time that orders it.
struct NetworkReader<'a> {
    draft: DraftRecording<'a>,
    events: Vec<(SystemTime, DraftEvent<'a>)>,
    exchange_number: u64,
    /// How many login steps there have been.
    logins: usize,
    /// Whether the server has answered a POST with success. Before that, a GET stream means
    /// HTTP+SSE.
    has_accepted_post: bool,
}

impl<'a> NetworkReader<'a> {
    /// Adds an event of the current exchange, and returns it.
    fn push(
        &mut self,
        line: u32,
        time: SystemTime,
        from: EventSource,
        body: impl Into<EventBody<'a>>,
    ) -> &mut DraftEvent<'a> {
        let at = SourcePosition {
            line,
            time: Some(time),
        };
        let mut event = DraftEvent::new(at, from, body);
        event.exchange_number = Some(self.exchange_number);
        let position = self.events.len();
        self.events.push((time, event));
        &mut self.events[position].1
    }

    /// Adds a request of a login, without its headers and bodies, which hold secrets.
    fn add_login_step(&mut self, entry: &NetworkEntry) {
        self.logins += 1;
        let is_discovery = entry.url.contains("/.well-known/") && entry.status == Some(200);
        let step = if is_discovery { "discovery" } else { "request" };
        let outcome = match entry.status {
            Some(status) => status.to_string(),
            None => "no response".to_owned(),
        };
        let marker = Marker::Auth {
            step: step.to_owned(),
            message: format!("{} {}: {outcome}", entry.method, redact::url(&entry.url)),
        };
        self.push(entry.entry.line, entry.sent, EventSource::Client, marker)
            .exchange_number = None;
    }

    fn add_exchange(&mut self, entry: &NetworkEntry<'a>) {
        self.exchange_number += 1;
        let line = entry.entry.line;
        if self.draft.header.url.is_none() {
            self.draft.header.url = Some(entry.url.to_string());
        }
        let request = HttpHead {
            method: Some(entry.method.to_string()),
            url: Some(redact::url(&entry.url)),
            status: None,
            headers: entry.headers("requestHeaders", self.logins),
        };
        self.push(
            line,
            entry.sent,
            EventSource::Client,
            Marker::Http(request.into()),
        );
        if let Some((line, body)) = entry.text("requestBody") {
            self.push(line, entry.sent, EventSource::Client, body_payload(body));
        }
        if let Some(status) = entry.status {
            self.has_accepted_post |= entry.method == "POST" && status < 300;
            self.add_response(entry);
        } else if let Some((line, error)) = entry.text("error") {
            if error.contains("prematurely closed") || error.contains("abort") {
                self.push(line, entry.answered, EventSource::Client, Marker::Close);
            } else {
                let marker = masked_error(&error);
                self.push(line, entry.answered, EventSource::Server, marker);
            }
        }
    }

    fn add_response(&mut self, entry: &NetworkEntry<'a>) {
        let head = HttpHead {
            status: entry.status,
            headers: entry.headers("responseHeaders", self.logins),
            ..HttpHead::default()
        };
        let content_type = head.header("content-type").unwrap_or_default();
        let is_stream = content_type.contains("text/event-stream");
        let (line, time) = (entry.entry.line, entry.answered);
        self.push(line, time, EventSource::Server, Marker::Http(head.into()));
        match entry.text("responseBody") {
            Some((line, body)) if is_stream => {
                let mut decoder = SseDecoder::new(body.len());
                let mut rest = body.as_bytes();
                while let Some(event) = decoder.next(&mut rest) {
                    let payload = Payload {
                        bytes: event.data.into(),
                        sse: event.fields,
                        ..Payload::default()
                    };
                    self.push(line, time, EventSource::Server, payload).at.time = None;
                }
            }
            Some((line, body)) => {
                self.push(line, time, EventSource::Server, body_payload(body));
            }
            None if is_stream => return self.add_open_stream(entry),
            // The Inspector has not kept the body.
            None if entry.status == Some(200) && entry.entry.get("responseBody").is_none() => {
                self.push(line, time, EventSource::Recorder, Marker::Gap);
            }
            None => {}
        }
        self.push(line, time, EventSource::Server, Marker::Close);
    }

    /// Notes what is lost with the body of a stream that had not ended.
    fn add_open_stream(&mut self, entry: &NetworkEntry) {
        let request = entry.text("requestBody");
        let method = request
            .as_ref()
            .and_then(|(_, body)| Json::parse(body).ok()?.get_string("method"));
        let stream = entry.entry.json.get("stream");
        let event_count = stream.and_then(|stream| stream.get("eventCount")?.number::<u64>());
        if method.is_some_and(|method| method != LISTEN) {
            let line = entry.entry.line;
            self.push(line, entry.answered, EventSource::Recorder, Marker::Gap);
        } else if entry.method == "GET" && !self.has_accepted_post {
            // With HTTP+SSE, this stream brings every answer.
            self.draft.header.transport = TransportKind::Sse;
            self.draft.mark_missing(MissingData::Server);
        } else if event_count != Some(0) {
            self.draft.mark_missing(MissingData::Exchanges);
        }
    }
}

fn body_payload(body: Cow<'_, str>) -> Payload<'_> {
    Payload {
        is_redacted: body.contains(REDACTED),
        ..payload(body)
    }
}

/// The file has one session, because the Inspector empties the tab each time that it connects.
pub(super) fn read<'a>(pieces: &[JsonPiece<'a>]) -> Vec<DraftRecording<'a>> {
    let items = values::items_or_pieces(pieces).into_iter().flatten();
    let mut entries: Vec<_> = items.filter_map(NetworkEntry::of).collect();
    if entries.is_empty() {
        return Vec::new();
    }
    sort_by_key(&mut entries, |entry| entry.sent);
    let mut reader = NetworkReader {
        draft: DraftRecording::new("inspector-network", TransportKind::Http),
        events: Vec::new(),
        exchange_number: 0,
        logins: 0,
        has_accepted_post: false,
    };
    for entry in &entries {
        if entry.is_login_step() {
            reader.add_login_step(entry);
        } else {
            reader.add_exchange(entry);
        }
    }
    let mut draft = reader.draft;
    sort_by_key(&mut reader.events, |(time, _)| *time);
    draft.events = reader.events.into_iter().map(|(_, event)| event).collect();
    // An export that was cut off has lost its last entries.
    if pieces.iter().any(Result::is_err) {
        draft.mark_missing(MissingData::End);
    }
    vec![draft]
}
