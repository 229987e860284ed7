//! Reads payloads and markers from the recording's file, since the session does not hold them.

use std::io;

use super::{CallId, EventId, HttpExchangeId, MessageId, Session};
use crate::protocol::{Envelope, Json, JsonBuf, Message, ResponseBody};
use crate::recording::{Event, EventBody, HttpHead, LineLocation, LineStore, Marker};
use crate::text;

/// Fetches the content behind the model's ids. It costs nothing to create, and caches nothing.
///
/// A method returns `None` if the event is of another kind, or if its line cannot be read.
#[derive(Clone, Copy)]
pub(crate) struct PayloadReader<'a> {
    session: &'a Session,
    store: &'a LineStore,
}

impl<'a> PayloadReader<'a> {
    /// `store` must hold the lines that `session` was built from. Both may still be growing.
    pub(crate) fn new(session: &'a Session, store: &'a LineStore) -> Self {
        Self { session, store }
    }

    pub(crate) fn session(self) -> &'a Session {
        self.session
    }

    pub(crate) fn store(self) -> &'a LineStore {
        self.store
    }

    /// An event's line, as it was written.
    pub(crate) fn line(self, event: EventId) -> io::Result<Vec<u8>> {
        self.store.whole_line(self.session.event(event).location)
    }

    /// Decodes an event and passes it to `read`.
    pub(crate) fn with_event<T>(self, event: EventId, read: impl FnOnce(Event) -> T) -> Option<T> {
        Event::decode(&self.line(event).ok()?).map(read)
    }

    /// An event's payload, byte for byte.
    pub(crate) fn bytes(self, event: EventId) -> Option<Vec<u8>> {
        self.store.payload(self.session.event(event).location)
    }

    /// An event's payload, with invalid UTF-8 replaced.
    pub(crate) fn text(self, event: EventId) -> Option<String> {
        Some(text::lossy(&self.bytes(event)?).into_owned())
    }

    pub(crate) fn marker(self, event: EventId) -> Option<Marker> {
        self.with_event(event, |event| match event.body {
            EventBody::Marker(marker) => Some(marker),
            EventBody::Payload(_) => None,
        })?
    }

    /// Parses a message and passes it to `read`.
    pub(crate) fn with_message<T>(
        self,
        message: MessageId,
        read: impl FnOnce(Message) -> T,
    ) -> Option<T> {
        let payload = self.text(message.event)?;
        let parsed = Message::all_in(&payload).nth(message.position as usize)?;
        Some(read(parsed))
    }

    /// A message's own JSON as it was written, without the rest of its batch.
    pub(crate) fn message(self, message: MessageId) -> Option<JsonBuf> {
        let payload = self.text(message.event)?;
        let json = Envelope::parse(&payload)?;
        if json.is_object() {
            return Some(json.into());
        }
        // A batch may hold items that are not messages, and positions do not count those.
        let is_message =
            |item: &Json| item.is_object() && Message::all_in(item.text()).next().is_some();
        let item = json
            .items()
            .filter(is_message)
            .nth(message.position as usize)?;
        Some(item.into())
    }

    /// The params of a request or a notification.
    pub(crate) fn params(self, message: MessageId) -> Option<JsonBuf> {
        self.with_message(message, |message| match message {
            Message::Request { params, .. } | Message::Notification { params, .. } => {
                params.map(JsonBuf::from)
            }
            Message::Response { .. } => None,
        })?
    }

    /// The `result` of a response as `Ok`, or its `error` as `Err`.
    pub(crate) fn answer(self, message: MessageId) -> Option<Result<JsonBuf, JsonBuf>> {
        self.with_message(message, |message| match message {
            Message::Response { answer, .. } => Some(match answer {
                ResponseBody::Result(result) => Ok(result.into()),
                ResponseBody::Error(error) => Err(error.into()),
            }),
            Message::Request { .. } | Message::Notification { .. } => None,
        })?
    }

    pub(crate) fn result(self, message: MessageId) -> Option<JsonBuf> {
        self.answer(message)?.ok()
    }

    /// The method and the params of a request.
    pub(crate) fn request(self, request: CallId) -> Option<(String, Option<JsonBuf>)> {
        let message = self.session.request_message(request);
        self.with_message(message, |message| match message {
            Message::Request { method, params, .. } => {
                Some((method.into_owned(), params.map(JsonBuf::from)))
            }
            Message::Response { .. } | Message::Notification { .. } => None,
        })?
    }

    /// A handle with which another thread can read a message.
    pub(crate) fn stored(self, message: MessageId) -> StoredMessage {
        StoredMessage {
            store: self.store.clone(),
            location: self.session.event(message.event).location,
            position: message.position,
        }
    }

    /// The params of a request.
    pub(crate) fn call_params(self, request: CallId) -> Option<JsonBuf> {
        self.params(self.session.request_message(request))
    }

    /// The `result` or the `error` of the response that ended a call.
    pub(crate) fn call_answer(self, call: CallId) -> Option<Result<JsonBuf, JsonBuf>> {
        self.answer(self.session.answer_message(call)?)
    }

    pub(crate) fn request_head(self, exchange: HttpExchangeId) -> Option<HttpHead> {
        self.http_head(self.session.http_exchange(exchange).request_head)
    }

    pub(crate) fn response_head(self, exchange: HttpExchangeId) -> Option<HttpHead> {
        self.http_head(self.session.http_exchange(exchange).response_head?)
    }

    fn http_head(self, event: EventId) -> Option<HttpHead> {
        match self.marker(event)? {
            Marker::Http(head) => Some(HttpHead::clone(&head)),
            _ => None,
        }
    }
}

/// The place of one message in the recording's file. It can be read without the session.
pub(crate) struct StoredMessage {
    store: LineStore,
    location: LineLocation,
    position: u32,
}

impl StoredMessage {
    /// Passes the `result` or the `error` to `read`. `None` unless the message is a response.
    pub(crate) fn with_answer<T>(&self, read: impl FnOnce(ResponseBody) -> T) -> Option<T> {
        let payload = self.store.payload(self.location)?;
        let payload = text::lossy(&payload);
        let message = Message::all_in(&payload).nth(self.position as usize)?;
        match message {
            Message::Response { answer, .. } => Some(read(answer)),
            Message::Request { .. } | Message::Notification { .. } => None,
        }
    }
}
