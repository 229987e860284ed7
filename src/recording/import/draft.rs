//! What an importer produces: a [`DraftRecording`], which can still be changed before
//! it is written.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use tiny_sort::stable::sort;

use crate::protocol::{
    self, DISCOVER, Era, INITIALIZE, Json, JsonMembers, JsonRpcId, LISTEN, Message,
};
use crate::recording::redact;
use crate::recording::time::StartTime;
use crate::recording::{
    Event, EventBody, EventSource, Header, HttpHead, Marker, MissingData, OpenError, Payload,
    RecordingMode, RecordingReader, SpoolWriter, TransportKind,
};

/// The JSON that other tools write in place of a secret, whatever type the secret had.
const REDACTED: &str = r#""[REDACTED]""#;

/// The line of the imported file that shows an event, and the event's time if the file gives it.
#[derive(Clone, Copy)]
pub(super) struct SourcePosition {
    pub(super) line: u32,
    pub(super) time: Option<SystemTime>,
}

/// An event of a [`DraftRecording`].
pub(super) struct DraftEvent<'a> {
    pub(super) at: SourcePosition,
    pub(super) from: EventSource,
    pub(super) exchange_number: Option<u64>,
    /// `None` for a line that could not be read.
    pub(super) body: Option<EventBody<'a>>,
}

/// The kind of a message, with its id and method. Importers need these to sort messages
/// into sessions.
#[derive(PartialEq)]
pub(super) enum ImportedMessageKind {
    Request(JsonRpcId, String),
    Response(JsonRpcId),
    Notification(String),
}

/// One imported session.
pub(super) struct DraftRecording<'a> {
    pub(super) header: Header,
    pub(super) events: Vec<DraftEvent<'a>>,
    /// Whether the times are in a zone that the imported file does not name.
    pub(super) is_local_time: bool,
}

impl SourcePosition {
    pub(super) fn untimed(line: u32) -> Self {
        Self { line, time: None }
    }
}

impl ImportedMessageKind {
    /// The kind of the first message in `payload`.
    pub(super) fn of(payload: &Payload) -> Option<Self> {
        Some(
            match Message::all_in(str::from_utf8(&payload.bytes).ok()?).next()? {
                Message::Request { id, method, .. } => Self::Request(id, method.into()),
                Message::Response { id, .. } => Self::Response(id?),
                Message::Notification { method, .. } => Self::Notification(method.into()),
            },
        )
    }
}

impl<'a> DraftEvent<'a> {
    pub(super) fn new(
        at: SourcePosition,
        from: EventSource,
        body: impl Into<EventBody<'a>>,
    ) -> Self {
        Self {
            at,
            from,
            exchange_number: None,
            body: Some(body.into()),
        }
    }

    pub(super) fn damaged(line: u32) -> Self {
        Self {
            at: SourcePosition::untimed(line),
            from: EventSource::Recorder,
            exchange_number: None,
            body: None,
        }
    }

    /// The payload, if the client or the server sent it.
    pub(super) fn sent(&self) -> Option<&Payload<'a>> {
        match (&self.body, self.from) {
            (Some(EventBody::Payload(payload)), EventSource::Client | EventSource::Server) => {
                Some(payload)
            }
            _ => None,
        }
    }

    /// The kind of the message that the client or the server sent in this event.
    pub(super) fn message_kind(&self) -> Option<ImportedMessageKind> {
        ImportedMessageKind::of(self.sent()?)
    }

    /// Whether the event is a call or a listen of the modern era.
    fn is_modern_call(&self) -> bool {
        let text = self
            .sent()
            .and_then(|payload| str::from_utf8(&payload.bytes).ok());
        let Some(Message::Request { method, params, .. }) =
            text.and_then(|text| Message::all_in(text).next())
        else {
            return false;
        };
        (protocol::is_call(&method) || method == LISTEN)
            && Era::of_request(&method, params) == Era::Modern
    }

    pub(super) fn marker(&self) -> Option<&Marker> {
        if let Some(EventBody::Marker(marker)) = &self.body {
            Some(marker)
        } else {
            None
        }
    }
}

/// A payload with exactly this text.
pub(super) fn payload<'a>(text: impl Into<Cow<'a, str>>) -> Payload<'a> {
    let bytes = match text.into() {
        Cow::Borrowed(text) => text.as_bytes().into(),
        Cow::Owned(text) => text.into_bytes().into(),
    };
    Payload {
        bytes,
        ..Payload::default()
    }
}

/// The head of a POST, for a format that shows an HTTP exchange but not its URL and headers.
pub(super) fn post_head() -> Marker {
    let head = HttpHead {
        method: Some("POST".into()),
        ..HttpHead::default()
    };
    Marker::Http(head.into())
}

/// An `error` event, with any credentials in its text masked.
pub(super) fn masked_error(text: &str) -> Marker {
    Marker::Error {
        message: redact::command(text.split(' ')).join(" "),
    }
}

/// A message that was rebuilt from what a log says about it. The log's text goes under `logged`.
pub(super) fn partial_message(message: String, logged: &str) -> Payload<'static> {
    let text = match Json::parse(&message) {
        Ok(json) => {
            let mut members = JsonMembers::from(json);
            members.insert("logged", &serde_json::Value::from(logged));
            members.to_string()
        }
        Err(_) => message,
    };
    Payload {
        is_partial: true,
        ..payload(text)
    }
}

/// A message that is a value in a JSON document, without the document's indentation.
pub(super) fn message(json: Json<'_>) -> Payload<'_> {
    let message = match json.string() {
        Some(text) => payload(text),
        None if json.text().contains('\n') => payload(json.compact()),
        None => payload(json.text()),
    };
    let is_redacted =
        json.text() == REDACTED || str::from_utf8(&message.bytes).is_ok_and(has_redacted_value);
    Payload {
        is_redacted,
        ..message
    }
}

/// Whether a whole string in `json` is [`REDACTED`]. A quote after a backslash starts no string.
fn has_redacted_value(json: &str) -> bool {
    json.match_indices(REDACTED)
        .any(|(at, _)| !json[..at].ends_with('\\'))
}

impl<'a> DraftRecording<'a> {
    /// An empty session from the format `source`. Its header says that it lacks `process`, because
    /// no other tool records all process events.
    pub(super) fn new(source: &str, transport: TransportKind) -> Self {
        let mut header = Header::new(RecordingMode::Import, transport);
        header.source = Some(source.into());
        header.lacks = vec![MissingData::Process];
        Self {
            header,
            events: Vec::new(),
            is_local_time: false,
        }
    }

    pub(super) fn push(
        &mut self,
        at: SourcePosition,
        from: EventSource,
        body: impl Into<EventBody<'a>>,
    ) {
        self.events.push(DraftEvent::new(at, from, body));
    }

    /// Adds an event that only a later line has revealed, at its place in the order of the lines.
    pub(super) fn insert(&mut self, event: DraftEvent<'a>) {
        let position = self
            .events
            .partition_point(|other| other.at.line <= event.at.line);
        self.events.insert(position, event);
    }

    /// Notes in the header that cancellations may be missing. A modern HTTP call is cancelled by
    /// closing its stream, so call this for a format that does not record a closed stream.
    pub(super) fn mark_cancels_missing(&mut self) {
        let mut sent = self
            .events
            .iter()
            .filter(|event| event.from == EventSource::Client);
        if self.header.transport != TransportKind::Stdio && sent.any(DraftEvent::is_modern_call) {
            self.mark_missing(MissingData::Cancels);
        }
    }

    /// Adds the lines that could not be read at their places, because each may have held an event.
    pub(super) fn add_damaged(&mut self, lines: impl IntoIterator<Item = u32>) {
        let mut damaged = lines.into_iter().map(DraftEvent::damaged).peekable();
        for event in std::mem::take(&mut self.events) {
            while let Some(line) = damaged.next_if(|line| line.at.line < event.at.line) {
                self.events.push(line);
            }
            self.events.push(event);
        }
        self.events.extend(damaged);
    }

    /// Notes in the header that the session does not show something.
    pub(super) fn mark_missing(&mut self, data: MissingData) {
        if !self.header.lacks.contains(&data) {
            self.header.lacks.push(data);
        }
    }

    /// Sets the transport from another tool's name for it. An unknown name changes nothing.
    pub(super) fn set_transport(&mut self, name: &str) {
        self.header.transport = match name.to_lowercase() {
            name if name == "stdio" => TransportKind::Stdio,
            name if name == "sse" => TransportKind::Sse,
            name if name.contains("http") => TransportKind::Http,
            _ => self.header.transport,
        };
    }

    /// Whether the session has a message or a failure to show.
    pub(super) fn has_message_or_failure(&self) -> bool {
        self.events.iter().any(|event| {
            event.sent().is_some()
                || matches!(event.marker(), Some(Marker::Exit(_) | Marker::Error { .. }))
        })
    }

    /// Whether the events start with a process or a handshake, and not in the middle of a session.
    pub(super) fn has_start(&self) -> bool {
        for event in &self.events {
            if let Some(Marker::Spawn { .. }) = event.marker() {
                return true;
            }
            match event.message_kind() {
                Some(ImportedMessageKind::Request(_, method)) => {
                    return matches!(&*method, INITIALIZE | DISCOVER);
                }
                Some(ImportedMessageKind::Response(_)) => return false,
                Some(ImportedMessageKind::Notification(_)) | None => {}
            }
        }
        false
    }

    /// Completes the header, writes the recording, and returns a reader for it.
    pub(super) fn write(mut self, spool: &mut SpoolWriter) -> Result<RecordingReader, OpenError> {
        if !self.has_start() {
            self.mark_missing(MissingData::Start);
        }
        if self
            .events
            .iter()
            .filter_map(DraftEvent::sent)
            .any(|payload| payload.is_partial)
        {
            self.mark_missing(MissingData::Content);
        }
        if self
            .events
            .iter()
            .any(|event| event.sent().is_some() && event.at.time.is_none())
        {
            self.mark_missing(MissingData::Times);
        }
        let Self {
            mut header,
            mut events,
            is_local_time,
        } = self;
        let start = events.iter().find_map(|event| event.at.time);
        // Without the pauses between the requests, the times show only how long each request took.
        let has_real_times = !header.lacks.contains(&MissingData::Pauses);
        if has_real_times {
            header.started = start.map(StartTime::at).unwrap_or_default();
        }
        if is_local_time {
            header.started = header.started.in_unknown_zone();
        }
        header.command = header.command.map(redact::command);
        header.url = header.url.as_deref().map(redact::url);
        sort(&mut header.lacks);

        let first_line = events.first().map_or(1, |event| event.at.line);
        let last_line = events
            .iter()
            .map(|event| event.at.line)
            .max()
            .unwrap_or(first_line);
        let end = DraftEvent::new(
            SourcePosition::untimed(last_line),
            EventSource::Recorder,
            Marker::End,
        );
        // A damaged last line stays after `end`, so that it is still seen as a cut-off line.
        let ends_damaged = events.last().is_some_and(|event| event.body.is_none());
        events.insert(events.len() - usize::from(ends_damaged), end);
        let mut t = Duration::ZERO;
        let events = events.into_iter().map(|mut event| {
            if let (Some(time), Some(start)) = (event.at.time, start) {
                // Times in a recording never go back.
                t = t.max(time.duration_since(start).unwrap_or_default());
            }
            if let Some(EventBody::Payload(payload)) = &mut event.body {
                payload.is_untimed = event.at.time.is_none() || !has_real_times;
            }
            let recorded = event.body.map(|body| Event {
                t,
                from: event.from,
                exchange_number: event.exchange_number,
                body,
                json: None,
            });
            (event.at.line, recorded)
        });
        spool.add(&header, first_line, events)
    }
}
