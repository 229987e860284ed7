//! The fold's reading of one event, which it hands to the rules so that they parse nothing again.

use super::connection::VERSION_HEADER;
use super::identity::{era_of_version, name_and_version};
use super::{
    CallId, ConnectionId, EventId, HttpExchange, HttpExchangeId, HttpHeads, HttpMethod, IdScope,
    Session, SessionView,
};
use crate::protocol::{Envelope, Era, INITIALIZE, Json, Message, meta};
use crate::recording::{Event, EventBody, HttpHead};

/// An event that has just been added to the session.
pub(crate) struct FoldedEvent<'a> {
    pub(crate) at: EventId,
    pub(crate) event: &'a Event<'a>,
    pub(crate) connection: ConnectionId,
    /// The space of JSON-RPC ids that the event travelled in.
    pub(crate) scope: IdScope,
    /// The HTTP exchange that the event is part of, up to the event that closes the exchange.
    pub(crate) http: Option<&'a HttpHeads>,
    /// The payload, with invalid UTF-8 replaced.
    pub(crate) text: &'a str,
    pub(crate) messages: &'a [PairedMessage<'a>],
    /// The calls that the event cancelled or timed out.
    pub(crate) stopped: &'a [CallId],
    /// The calls that can no longer be answered because of the event.
    pub(crate) lost: &'a [CallId],
}

/// A parsed message with the request that it belongs to.
pub(crate) struct PairedMessage<'a> {
    pub(crate) envelope: Envelope<'a>,
    /// The request that the message is, answers or refers to.
    pub(crate) call: Option<CallId>,
    /// For a progress report, the request with its token, even if that has had its response.
    pub(crate) token_owner: Option<CallId>,
    /// For a request, another request that is in flight under the same JSON-RPC id.
    pub(crate) with_same_id: Option<CallId>,
}

impl<'a> FoldedEvent<'a> {
    /// The session just after this event.
    pub(crate) fn view<'s>(&self, session: &'s Session) -> SessionView<'s> {
        session.after(self.at)
    }

    pub(crate) fn http_exchange(&self, session: &'a Session) -> Option<CurrentHttpExchange<'a>> {
        let heads = self.http?;
        Some(CurrentHttpExchange {
            id: heads.id,
            record: session.http_exchange(heads.id),
            request: &heads.request,
            response: heads.response.as_deref(),
        })
    }

    /// The revision that both peers must follow at this event, if they have clearly agreed on one.
    ///
    /// Over HTTP, each request names its revision in a header. On stdio, the handshake decides.
    pub(crate) fn revision_in_force(&self, view: SessionView<'a>) -> Option<&'a str> {
        if let Some(heads) = self.http {
            return heads.request.header(VERSION_HEADER);
        }
        let identity = view.connection(self.connection).identity()?;
        let session = view.session();
        if identity.is_modern()
            && let Some(handshake) = identity.handshake
            && let Some(request) = session.message(handshake).call
        {
            // A modern revision means nothing in answer to `initialize`, or once the client has
            // fallen back to `initialize` after its probe.
            let is_initialize =
                |call: CallId| call < view.next_call() && &*session.call(call).method == INITIALIZE;
            if &*session.call(request).method == INITIALIZE || is_initialize(request.next()) {
                return None;
            }
        }
        identity.revision.as_deref()
    }

    /// The era of [`Self::revision_in_force`].
    pub(crate) fn era_in_force(&self, view: SessionView<'a>) -> Option<Era> {
        self.revision_in_force(view).map(era_of_version)
    }

    /// The requests that this SSE event answers, if its name is not `message`. Clients skip such
    /// an event.
    pub(crate) fn skipped_responses(&self, view: SessionView) -> Vec<CallId> {
        let EventBody::Payload(payload) = &self.event.body else {
            return Vec::new();
        };
        if payload
            .sse
            .event
            .as_deref()
            .is_none_or(|name| name == "message")
        {
            return Vec::new();
        }
        let session = view.session();
        let mut requests = Vec::new();
        for message in Message::all_in(self.text) {
            if let Message::Response { id: Some(id), .. } = message {
                requests.extend(view.awaited_requests().filter(|request| {
                    session.call(*request).id == id
                        && session.connection_of_call(*request) == self.connection
                }));
            }
        }
        requests
    }

    /// What is certain about the client that sent `request`. This event must be on the stream of
    /// that request.
    pub(crate) fn client_of_request(&self, view: SessionView, request: CallId) -> ClientEvidence {
        // A legacy request does not name its client, so its connection may be a guess.
        let name = match view.session().call(request).era {
            Era::Modern => view
                .connection_of_call(request)
                .identity()
                .and_then(|identity| identity.client.clone()),
            Era::Legacy => None,
        };
        ClientEvidence {
            scope: self.scope,
            name,
        }
    }

    /// What is certain about the client that sent a notification with these params in this event.
    pub(crate) fn client_of_notification(&self, params: Json) -> ClientEvidence {
        let info = params.at(&["_meta", meta::CLIENT_INFO]);
        ClientEvidence {
            scope: self.scope,
            name: info.and_then(name_and_version),
        }
    }
}

/// The HTTP exchange of a [`FoldedEvent`], with its heads.
#[derive(Clone, Copy)]
pub(crate) struct CurrentHttpExchange<'a> {
    pub(crate) id: HttpExchangeId,
    pub(crate) record: &'a HttpExchange,
    pub(crate) request: &'a HttpHead,
    pub(crate) response: Option<&'a HttpHead>,
}

impl<'a> CurrentHttpExchange<'a> {
    pub(crate) fn response_header(self, name: &str) -> Option<&'a str> {
        self.response?.header(name)
    }

    /// Whether the client accepts an SSE stream, as it must in every MCP request.
    pub(crate) fn accepts_event_stream(self) -> bool {
        self.request
            .header("accept")
            .is_some_and(|types| types.contains("text/event-stream"))
    }

    /// Whether the request asks for the metadata that tells a client how to log in. That is never
    /// a POST.
    pub(crate) fn is_login_discovery(self) -> bool {
        let url = self.request.url.as_deref();
        self.record.method != HttpMethod::Post
            && url.is_some_and(|url| url.contains("/.well-known/"))
    }

    /// Whether the request asks to resume a stream that broke off.
    pub(crate) fn is_resumption(self) -> bool {
        self.request.header("last-event-id").is_some()
    }
}

/// What a message proves about its HTTP client. Unlike a connection, this involves no guess.
pub(crate) struct ClientEvidence {
    scope: IdScope,
    /// The name and version in the message's `clientInfo`.
    name: Option<String>,
}

impl ClientEvidence {
    /// Whether the two clients differ in their session, their credential or their name.
    pub(crate) fn is_provably_not(&self, other: &Self) -> bool {
        // Scope 0 is shared by all clients that have neither a session nor a credential.
        let scopes_differ = self.scope != 0 && other.scope != 0 && self.scope != other.scope;
        let names_differ = self.name.is_some() && other.name.is_some() && self.name != other.name;
        scopes_differ || names_differ
    }
}
