//! An HTTP request with its response.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{CallId, ConnectionId, EventId, HttpExchangeId};
use crate::recording::HttpHead;

/// The events of one HTTP exchange. The payload reader has its URL and headers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HttpExchange {
    pub(crate) connection: ConnectionId,
    pub(crate) method: HttpMethod,
    pub(crate) request_head: EventId,
    pub(crate) request_body: Option<EventId>,
    pub(crate) response_head: Option<EventId>,
    pub(crate) status: Option<u16>,
    /// Whether the server accepted the request and responds with an SSE stream.
    pub(crate) is_event_stream: bool,
    /// The first payload of the response.
    pub(crate) first_byte: Option<EventId>,
    /// The first close or error. The event's sender is the side that ended the exchange.
    pub(crate) end: Option<EventId>,
    /// The JSON-RPC requests in the request's body.
    pub(crate) calls: SmallVec<[CallId; 2]>,
}

/// The HTTP methods that MCP uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HttpMethod {
    Get,
    Post,
    Delete,
    Other,
}

/// The heads of an open HTTP exchange. The fold keeps them until the exchange ends.
pub(crate) struct HttpHeads {
    pub(crate) id: HttpExchangeId,
    pub(crate) request: Arc<HttpHead>,
    pub(crate) response: Option<Arc<HttpHead>>,
}

impl HttpMethod {
    pub(super) fn of(head: &HttpHead) -> Self {
        match head.method.as_deref() {
            Some("GET") => Self::Get,
            Some("POST") => Self::Post,
            Some("DELETE") => Self::Delete,
            _ => Self::Other,
        }
    }
}

impl HttpExchange {
    pub(super) fn new(event: EventId, head: &HttpHead, connection: ConnectionId) -> Self {
        Self {
            connection,
            method: HttpMethod::of(head),
            request_head: event,
            request_body: None,
            response_head: None,
            status: None,
            is_event_stream: false,
            first_byte: None,
            end: None,
            calls: SmallVec::new(),
        }
    }

    pub(super) fn set_response(&mut self, event: EventId, head: &HttpHead) {
        self.response_head = Some(event);
        self.status = head.status;
        let content_type = head.header("content-type").unwrap_or_default();
        self.is_event_stream = !self.is_refused()
            && content_type
                .to_ascii_lowercase()
                .contains("text/event-stream");
    }

    /// Whether the response tells the client to send the same request to another URL.
    pub(crate) fn is_redirected(&self) -> bool {
        self.status.is_some_and(is_redirect)
    }

    /// Whether the response has an error status.
    pub(crate) fn is_refused(&self) -> bool {
        self.status.is_some_and(|status| status >= 400)
    }

    /// The exchange as it was before the event `end`.
    pub(super) fn before(&self, end: EventId) -> Self {
        let mut earlier = self.clone();
        for event in [
            &mut earlier.request_body,
            &mut earlier.response_head,
            &mut earlier.first_byte,
            &mut earlier.end,
        ] {
            event.take_if(|event| *event >= end);
        }
        if earlier.request_body.is_none() {
            earlier.calls.clear();
        }
        if earlier.response_head.is_none() {
            earlier.status = None;
            earlier.is_event_stream = false;
        }
        earlier
    }
}

pub(super) fn is_redirect(status: u16) -> bool {
    matches!(status, 301 | 302 | 307 | 308)
}

/// The key under which an HTTP+SSE endpoint is found again.
///
/// The server may name its endpoint by a relative URL. Only the query, or else the last segment of
/// the path, is sure to appear unchanged in the URL that the client then posts to.
pub(super) fn endpoint_key(url: &str) -> String {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    if query.is_empty() {
        let segment = path.trim_end_matches('/').rsplit('/').next();
        format!("{}?", segment.unwrap_or_default())
    } else {
        format!("?{query}")
    }
}
