//! Reads the messages of an event for a consumer that must send them again, as the mock does.
//!
//! The fold pairs a message only with a request that is in flight. A faulty server also sends a
//! second response, or progress after the response. This reader finds the requests of those too.

use std::cell::OnceCell;

use foldhash::HashMap;

use super::ids::{CallId, ConnectionId, EventId};
use super::message::MessageKind;
use super::payloads::PayloadReader;
use crate::protocol::{CANCELLED, Envelope, Json, JsonRpcId, Message, PROGRESS, meta};
use crate::recording::{EventSource, Payload};
use crate::text;

/// One message of an event, parsed and also as it was written.
pub(crate) struct ParsedMessage<'a> {
    pub(crate) message: Message<'a>,
    /// The message without the rest of its batch. The bytes may be invalid UTF-8.
    pub(crate) bytes: &'a [u8],
    /// The request that the message is, answers or names, even if that request had already ended.
    pub(crate) request: Option<CallId>,
}

/// Splits the payloads of a finished session into [`ParsedMessage`]s.
pub(crate) struct MessageReader<'a> {
    payloads: PayloadReader<'a>,
    /// Built when the first message needs it, because it takes a pass over all requests.
    requests: OnceCell<RequestsByName>,
}

/// The requests of a session, oldest first, by connection, sender and name.
type RequestsByName = HashMap<(ConnectionId, EventSource, RequestName), Vec<CallId>>;

/// The two ways in which a message can name a request.
#[derive(PartialEq, Eq, Hash)]
enum RequestName {
    Id(JsonRpcId),
    ProgressToken(JsonRpcId),
}

impl<'a> MessageReader<'a> {
    pub(crate) fn new(payloads: PayloadReader<'a>) -> Self {
        Self {
            payloads,
            requests: OnceCell::new(),
        }
    }

    /// Passes each message of an event to `visit`. `payload` must be that event's payload.
    pub(crate) fn read(
        &self,
        event: EventId,
        payload: &Payload,
        mut visit: impl FnMut(ParsedMessage),
    ) {
        let text = text::lossy(&payload.bytes);
        let json = Envelope::parse(&text);
        let originals = match json {
            Some(json) if !json.is_object() => messages_of_batch(&payload.bytes),
            _ => vec![&*payload.bytes],
        };
        let records = self.payloads.session().messages_in(event);
        for ((record, envelope), bytes) in records.zip(Envelope::all_in_json(json)).zip(originals) {
            let message = envelope.message;
            let request = record
                .call
                .or_else(|| self.request_named_by(&message, event, record.from));
            visit(ParsedMessage {
                message,
                bytes,
                request,
            });
        }
    }

    /// The request that a message names, for a message that the fold did not pair.
    fn request_named_by(
        &self,
        message: &Message,
        event: EventId,
        from: EventSource,
    ) -> Option<CallId> {
        let by_id = |sender, id| self.latest_request(event, sender, RequestName::Id(id));
        let (method, params) = match message {
            Message::Request { .. } => return None,
            Message::Response { id, .. } => return by_id(from.peer(), id.clone()?),
            Message::Notification { method, params } => (&**method, (*params)?),
        };
        if let Some(listen_id) = params.at(&["_meta", meta::SUBSCRIPTION_ID]) {
            return by_id(EventSource::Client, JsonRpcId::of(listen_id));
        }
        match method {
            PROGRESS => {
                let token = JsonRpcId::of(params.get(meta::PROGRESS_TOKEN)?);
                self.latest_request(event, from.peer(), RequestName::ProgressToken(token))
            }
            CANCELLED => {
                // A side cancels its own requests, except that a server also ends a client's listen.
                let id = JsonRpcId::of(params.get("requestId")?);
                by_id(from, id.clone()).or_else(|| by_id(EventSource::Client, id))
            }
            _ => None,
        }
    }

    /// The last request with this name that was sent before `event`, on the same connection.
    fn latest_request(
        &self,
        event: EventId,
        sender: EventSource,
        name: RequestName,
    ) -> Option<CallId> {
        let session = self.payloads.session();
        let by_name = self.requests.get_or_init(|| self.index_requests());
        let requests = by_name.get(&(session.connection_of(event), sender, name))?;
        let earlier = requests.partition_point(|request| session.call(*request).request < event);
        requests[..earlier].last().copied()
    }

    fn index_requests(&self) -> RequestsByName {
        let session = self.payloads.session();
        let mut by_name = RequestsByName::default();
        for event in session.next_event().all_before() {
            let mut records = session.messages_in(event);
            if !records.any(|record| record.kind == MessageKind::Request) {
                continue;
            }
            let text = self.payloads.text(event).unwrap_or_default();
            for (record, message) in session.messages_in(event).zip(Message::all_in(&text)) {
                if let Message::Request { id, params, .. } = message
                    && let Some(request) = record.call
                    // A request that is sent again is listed only once.
                    && session.call(request).request == event
                {
                    let mut add = |name| {
                        let key = (session.connection_of(event), record.from, name);
                        by_name.entry(key).or_default().push(request);
                    };
                    add(RequestName::Id(id));
                    if let Some(params) = params
                        && let Some(token) = params.at(&["_meta", meta::PROGRESS_TOKEN])
                    {
                        add(RequestName::ProgressToken(JsonRpcId::of(token)));
                    }
                }
            }
        }
        by_name
    }
}

/// The bytes of each message in a batch. Items that are not messages are left out.
fn messages_of_batch(payload: &[u8]) -> Vec<&[u8]> {
    let text = text::aligned(payload);
    let mut messages = Vec::new();
    for item in Envelope::parse(&text).into_iter().flat_map(Json::items) {
        if item.is_object() && Message::all_in(item.text()).next().is_some() {
            messages.push(&payload[item.range_in(&text)]);
        }
    }
    messages
}
