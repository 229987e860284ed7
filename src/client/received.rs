//! Parsing what a server sends. This is the slow part of receiving, and it needs no lock.

use super::notifications::Notification;
use super::reply::{Reply, RpcError};
use crate::protocol::{JsonRpcId, Message, PROGRESS, Progress};
use crate::recording::{EncodedEvent, EventBody, EventSource, Payload};

/// How many bytes of a payload are kept for an error message.
const EXCERPT_BYTES: usize = 1000;

/// A request that the server sent to the client.
pub(crate) struct ServerRequest {
    pub(crate) id: JsonRpcId,
    pub(crate) method: String,
    pub(crate) params: Option<Reply>,
    /// The number of our request on whose HTTP stream this request came.
    pub(super) request_number: Option<u64>,
}

/// A message from the server that does not borrow its payload.
pub(super) enum ReceivedMessage {
    Response(Option<JsonRpcId>, Result<Reply, RpcError>),
    Request(ServerRequest),
    /// A progress report with its progress token.
    Progress(JsonRpcId, Progress),
    Notification(Notification),
}

impl ReceivedMessage {
    fn new(message: Message, request_number: Option<u64>) -> Self {
        match message {
            Message::Response { id, answer } => Self::Response(id, Reply::of(answer)),
            Message::Request { id, method, params } => Self::Request(ServerRequest {
                id,
                method: method.into(),
                params: params.map(Into::into),
                request_number,
            }),
            Message::Notification { method, params } => {
                if method == PROGRESS
                    && let Some((token, progress)) = params.and_then(Progress::of)
                {
                    return Self::Progress(token, progress);
                }
                Self::Notification(Notification {
                    method: method.into(),
                    params: params.map(Into::into),
                })
            }
        }
    }
}

/// One line, HTTP body or SSE event from the server: parsed, and encoded for the recording.
pub(super) struct ParsedPayload {
    pub(super) event: EncodedEvent,
    pub(super) messages: Vec<ReceivedMessage>,
    /// The start of the payload, to show if it turns out to be noise or a stray response. `None` for
    /// an SSE event that only maintains its stream.
    pub(super) excerpt: Option<Vec<u8>>,
    /// The full length of the payload, if it was too long to keep.
    pub(super) oversized_length: Option<u64>,
    /// The number of our request on whose HTTP stream the payload came.
    pub(super) request_number: Option<u64>,
}

impl ParsedPayload {
    pub(super) fn new(
        payload: Payload,
        exchange_number: Option<u64>,
        request_number: Option<u64>,
    ) -> Self {
        let mut messages = Vec::new();
        let mut excerpt = None;
        let mut oversized_length = None;
        let only_maintains_stream = exchange_number.is_some() && payload.only_maintains_stream();
        if !only_maintains_stream {
            let text = String::from_utf8_lossy(&payload.bytes);
            for message in Message::all_in(&text) {
                messages.push(ReceivedMessage::new(message, request_number));
            }
            excerpt = Some(payload.bytes.iter().copied().take(EXCERPT_BYTES).collect());
            oversized_length = payload.cut;
        }
        Self {
            event: EncodedEvent::new(
                EventSource::Server,
                exchange_number,
                &EventBody::Payload(payload),
            ),
            messages,
            excerpt,
            oversized_length,
            request_number,
        }
    }
}
