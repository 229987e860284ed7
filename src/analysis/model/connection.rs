//! Connections: telling apart the clients and server processes that share one recording.
//!
//! On stdio, each server process is a connection. On HTTP, each `initialize` begins one, and later
//! requests name it by its session id or its HTTP+SSE endpoint. A modern client has no session, so
//! it is known only by its credential and its `clientInfo`. A request that shows too little joins
//! the latest connection with the same credential and era.

use std::hash::{BuildHasher as _, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::http_exchange::endpoint_key;
use super::identity::{IdentityHistory, era_of_version};
use super::{ConnectionId, EventId, History, MessageId, PeerIdentity};
use crate::protocol::{Era, INITIALIZE, Json, ListKind, Revision, SESSION_ID};
use crate::recording::HttpHead;

/// The header in which an HTTP client names its revision.
pub(super) const VERSION_HEADER: &str = "mcp-protocol-version";

/// How the messages of a connection are known to belong together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ConnectionKind {
    /// One server process on stdio. An import that has no HTTP heads counts as one too.
    #[default]
    Process,
    /// A legacy Streamable HTTP session, with an `Mcp-Session-Id`.
    HttpSession,
    /// The stream of an HTTP+SSE client, with the requests that are posted to its endpoint.
    SseStream,
    /// A modern HTTP client, or a legacy client whose server gives no session id.
    Sessionless,
}

/// All that is known of one connection.
#[derive(Default)]
pub(super) struct ConnectionRecord {
    kind: ConnectionKind,
    /// The event at which the connection was first seen.
    opened: EventId,
    /// Whether a client has been seen to own the connection. Until then, any client may take it.
    has_client: bool,
    pub(super) identity: IdentityHistory,
    pages: HashMap<ListKind, History<ListPage>>,
}

/// One result of a list request.
struct ListPage {
    message: MessageId,
    /// Whether the request had no cursor, and so began a new listing.
    is_first: bool,
}

/// A connection at a cursor.
#[derive(Clone, Copy)]
pub(crate) struct ConnectionView<'a> {
    id: ConnectionId,
    record: &'a ConnectionRecord,
    next_event: EventId,
}

impl<'a> ConnectionView<'a> {
    pub(crate) fn id(self) -> ConnectionId {
        self.id
    }

    pub(crate) fn kind(self) -> ConnectionKind {
        self.record.kind
    }

    pub(crate) fn identity(self) -> Option<&'a PeerIdentity> {
        self.record.identity.before(self.next_event)
    }

    /// `None` until the server has accepted a revision.
    pub(crate) fn era(self) -> Option<Era> {
        self.identity()?.era()
    }

    /// The accepted revision, if mcptick knows it.
    pub(crate) fn revision(self) -> Option<Revision> {
        Revision::named(self.identity()?.revision.as_deref()?)
    }

    /// The connection just before the first handshake from `event` on, or as it is if there is none.
    pub(super) fn until_next_handshake(self, event: EventId) -> Self {
        let handshake = self.record.identity.next_handshake(event, self.next_event);
        Self {
            next_event: handshake.unwrap_or(self.next_event),
            ..self
        }
    }

    /// The responses that make up the latest listing of `kind`. Empty if there has been none.
    pub(crate) fn listing(self, kind: ListKind) -> Vec<MessageId> {
        let Some(history) = self.record.pages.get(&kind) else {
            return Vec::new();
        };
        let pages = history.all_before(self.next_event);
        let first = pages.iter().rposition(|(_, page)| page.is_first);
        let listing = &pages[first.unwrap_or(0)..];
        listing.iter().map(|(_, page)| page.message).collect()
    }
}

/// What a JSON-RPC request says about the client that sent it.
pub(super) struct RequestOrigin<'a> {
    pub(super) method: &'a str,
    pub(super) era: Era,
    /// The `clientInfo` in the request's `_meta`.
    pub(super) client_info: Option<Json<'a>>,
}

/// A hash of an `Authorization` header, or of its absence.
type Credential = u64;

/// A session's connections, and the tables that find the one for a request.
pub(super) struct Connections {
    /// Never empty, so that every event has a connection.
    records: Vec<ConnectionRecord>,
    /// Whether the first record is still only a placeholder, which the first connection replaces.
    has_placeholder: bool,
    processes: History<ConnectionId>,
    /// For each kind of list, the connections in the order in which they got a page of it.
    listers: HashMap<ListKind, History<ConnectionId>>,
    by_session_id: HashMap<String, ConnectionId>,
    by_endpoint: HashMap<String, ConnectionId>,
    /// The modern clients, by credential and a hash of the `clientInfo`.
    by_client_info: HashMap<(Credential, u64), ConnectionId>,
    latest: HashMap<(Credential, Era), ConnectionId>,
    /// In mcptick's own client, a new credential is only a login or a renewed token.
    pub(super) ignores_credentials: bool,
}

impl Default for Connections {
    fn default() -> Self {
        Self {
            records: vec![ConnectionRecord::default()],
            has_placeholder: true,
            processes: History::default(),
            listers: HashMap::default(),
            by_session_id: HashMap::default(),
            by_endpoint: HashMap::default(),
            by_client_info: HashMap::default(),
            latest: HashMap::default(),
            ignores_credentials: false,
        }
    }
}

impl Connections {
    /// The connection as it was before `next_event`.
    pub(super) fn view(&self, id: ConnectionId, next_event: EventId) -> ConnectionView<'_> {
        ConnectionView {
            id,
            record: &self.records[id.index()],
            next_event,
        }
    }

    /// The id after the last connection that was opened before the event `end`.
    pub(super) fn next_id(&self, end: EventId) -> ConnectionId {
        ConnectionId::from_index(self.records.partition_point(|record| record.opened < end))
    }

    /// The connection of an event that did not travel over HTTP.
    pub(super) fn process_at(&self, event: EventId) -> ConnectionId {
        let process = self.processes.last_before(event.next());
        process.copied().unwrap_or(ConnectionId::FIRST)
    }

    /// The last connection to get a page of this list before the event `end`.
    pub(super) fn last_lister(&self, kind: ListKind, end: EventId) -> Option<ConnectionId> {
        self.listers.get(&kind)?.last_before(end).copied()
    }

    /// Marks a connection as owned by a client, and returns its record.
    pub(super) fn occupy(&mut self, id: ConnectionId) -> &mut ConnectionRecord {
        self.has_placeholder = false;
        let record = &mut self.records[id.index()];
        record.has_client = true;
        record
    }

    pub(super) fn add_page(
        &mut self,
        id: ConnectionId,
        kind: ListKind,
        message: MessageId,
        is_first: bool,
    ) {
        let pages = self.records[id.index()].pages.entry(kind).or_default();
        pages.push(message.event, ListPage { message, is_first });
        let listers = self.listers.entry(kind).or_default();
        if listers.latest() != Some(&id) {
            listers.push(message.event, id);
        }
    }

    /// Opens the connection of a new server process.
    pub(super) fn on_spawn(&mut self, event: EventId) {
        let id = self.open(ConnectionKind::Process, event);
        self.processes.push(event, id);
    }

    /// The connection that the head of an HTTP request points to. The body may correct this.
    pub(super) fn on_request_head(&mut self, event: EventId, head: &HttpHead) -> ConnectionId {
        if let Some(id) = self.posted_to(head) {
            return id;
        }
        if let Some(session_id) = head.header(SESSION_ID) {
            if let Some(id) = self.by_session_id.get(session_id) {
                return *id;
            }
            // The session began before the recording did.
            let id = self.open(ConnectionKind::HttpSession, event);
            self.by_session_id.insert(session_id.to_owned(), id);
            return id;
        }
        let era = head
            .header(VERSION_HEADER)
            .map_or(Era::Legacy, era_of_version);
        let key = (self.credential(head), era);
        if let Some(id) = self.latest.get(&key) {
            return *id;
        }
        let id = self.open(ConnectionKind::Sessionless, event);
        self.latest.insert(key, id);
        id
    }

    /// The connection of an HTTP request whose body is now known. Its head pointed to `guess`.
    pub(super) fn on_request_body(
        &mut self,
        event: EventId,
        head: &HttpHead,
        guess: ConnectionId,
        origin: &RequestOrigin,
    ) -> ConnectionId {
        let is_initialize = origin.method == INITIALIZE;
        let is_modern_client = origin.era == Era::Modern && head.header(SESSION_ID).is_none();
        if !(is_initialize || is_modern_client) || self.posted_to(head).is_some() {
            return guess;
        }
        let credential = self.credential(head);
        let id = if is_initialize {
            self.take_or_open(event, guess, credential)
        } else if let Some(info) = origin.client_info {
            let [name, version] = info.pick(["name", "version"]);
            let client = hash((name.map(Json::text), version.map(Json::text)));
            match self.by_client_info.get(&(credential, client)) {
                Some(id) => *id,
                None => {
                    let id = self.take_or_open(event, guess, credential);
                    self.by_client_info.insert((credential, client), id);
                    id
                }
            }
        } else {
            match self.latest.get(&(credential, Era::Modern)) {
                Some(id) => *id,
                None => self.take_or_open(event, guess, credential),
            }
        };
        self.latest.insert((credential, origin.era), id);
        id
    }

    /// Notes the session id that a connection got in its handshake.
    pub(super) fn on_session_id(&mut self, id: ConnectionId, session_id: &str) {
        let record = &mut self.records[id.index()];
        if record.kind != ConnectionKind::SseStream {
            record.kind = ConnectionKind::HttpSession;
            self.by_session_id.insert(session_id.to_owned(), id);
        }
    }

    /// The connection of a stream that has named its endpoint. Its head pointed to `guess`.
    pub(super) fn on_endpoint(
        &mut self,
        event: EventId,
        guess: ConnectionId,
        endpoint: &str,
    ) -> ConnectionId {
        let id = if self.records[guess.index()].has_client {
            self.open(ConnectionKind::SseStream, event)
        } else {
            guess
        };
        self.occupy(id).kind = ConnectionKind::SseStream;
        self.by_endpoint.insert(endpoint_key(endpoint), id);
        id
    }

    /// The HTTP+SSE connection to whose endpoint a request goes.
    fn posted_to(&self, head: &HttpHead) -> Option<ConnectionId> {
        if self.by_endpoint.is_empty() {
            return None;
        }
        let key = endpoint_key(head.url.as_deref()?);
        self.by_endpoint.get(&key).copied()
    }

    /// A connection for a new client: `guess` if no client owns that yet, and otherwise a new one.
    fn take_or_open(
        &mut self,
        event: EventId,
        guess: ConnectionId,
        credential: Credential,
    ) -> ConnectionId {
        if self.records[guess.index()].has_client {
            return self.open(ConnectionKind::Sessionless, event);
        }
        // The head may have suggested the wrong era.
        for era in [Era::Legacy, Era::Modern] {
            if self.latest.get(&(credential, era)) == Some(&guess) {
                self.latest.remove(&(credential, era));
            }
        }
        guess
    }

    fn open(&mut self, kind: ConnectionKind, event: EventId) -> ConnectionId {
        if self.has_placeholder {
            self.has_placeholder = false;
            self.records.clear();
        }
        self.records.push(ConnectionRecord {
            kind,
            opened: event,
            ..ConnectionRecord::default()
        });
        ConnectionId::from_index(self.records.len() - 1)
    }

    fn credential(&self, head: &HttpHead) -> Credential {
        if self.ignores_credentials {
            0
        } else {
            hash(head.header("authorization"))
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}
