//! Decides which connection of the replay carries each recorded message.
//!
//! A recorded process or HTTP session gets one connection. Requests that belong to no session need
//! more care. They may come from many clients that use the same ids, and a recording does not
//! always show which client sent which. One connection cannot have two requests with the same id in
//! flight, so each such request goes to a connection on which its ids are free.

use std::collections::HashMap;

use super::call::ConnectionIndex;
use crate::analysis::loaded::Recording;
use crate::analysis::model::{
    CallId, ConnectionId, ConnectionKind, EventId, HttpExchangeId, PayloadReader, Session,
    SessionView,
};
use crate::protocol::{Era, INITIALIZE, JsonRpcId, SESSION_ID};
use crate::recording::TransportKind;

/// A group of sessionless connections, any of which can carry a request.
#[derive(Clone, PartialEq, Eq, Hash)]
enum SessionlessGroup {
    /// Modern requests need no handshake, so the group can get a new connection at any time.
    Modern,
    /// The connections whose `initialize` agreed on this revision, and got no session id.
    Legacy(Option<String>),
}

/// Assigns the connections of a replay, while the planner goes through the events in order.
pub(super) struct ConnectionAssigner<'a> {
    session: &'a Session,
    view: SessionView<'a>,
    payloads: PayloadReader<'a>,
    /// For each connection so far, whether it is without a session.
    is_sessionless: Vec<bool>,
    by_recorded: HashMap<ConnectionId, ConnectionIndex>,
    /// The connection that was made last for a process or by a handshake.
    latest: Option<ConnectionIndex>,
    groups: HashMap<SessionlessGroup, Vec<ConnectionIndex>>,
    /// Where the HTTP exchanges without a session went. The server's requests come on them.
    by_exchange: HashMap<HttpExchangeId, ConnectionIndex>,
    /// The event after which an id is free again on a connection; `None` if it never is.
    ids_in_use: HashMap<(ConnectionIndex, &'a JsonRpcId), Option<EventId>>,
}

impl<'a> ConnectionAssigner<'a> {
    pub(super) fn new(recording: &'a Recording) -> Self {
        Self {
            session: recording.session(),
            view: recording.view(),
            payloads: recording.payloads(),
            is_sessionless: Vec::new(),
            by_recorded: HashMap::new(),
            latest: None,
            groups: HashMap::new(),
            by_exchange: HashMap::new(),
            ids_in_use: HashMap::new(),
        }
    }

    pub(super) fn is_sessionless(&self, connection: ConnectionIndex) -> bool {
        self.is_sessionless[connection]
    }

    /// The connection that an event belongs to, if it has been assigned one.
    pub(super) fn existing(&self, event: EventId) -> Option<ConnectionIndex> {
        let exchange = self.session.event(event).http_exchange;
        let of_exchange = exchange.and_then(|exchange| self.by_exchange.get(&exchange));
        let recorded = self.session.connection_of(event);
        of_exchange.or(self.by_recorded.get(&recorded)).copied()
    }

    /// The connection of the process or session that an event belongs to. It is made if necessary.
    pub(super) fn begin(&mut self, event: EventId) -> ConnectionIndex {
        let recorded = self.session.connection_of(event);
        if let Some(connection) = self.by_recorded.get(&recorded) {
            return *connection;
        }
        let is_sessionless = self.kind_of(event) == ConnectionKind::Sessionless;
        let connection = self.add_connection(is_sessionless);
        if is_sessionless {
            let identity = self.view.connection(recorded).identity();
            let revision = identity.and_then(|identity| identity.revision.clone());
            let group = self.groups.entry(SessionlessGroup::Legacy(revision));
            group.or_default().push(connection);
        }
        self.by_recorded.insert(recorded, connection);
        self.latest = Some(connection);
        connection
    }

    /// The connection for a payload of the client's, which begins `calls`.
    pub(super) fn assign(&mut self, event: EventId, calls: &[CallId]) -> ConnectionIndex {
        let first_method = calls.first().map(|call| &*self.session.call(*call).method);
        let connection = match self.kind_of(event) {
            _ if first_method == Some(INITIALIZE) => self.begin(event),
            ConnectionKind::Process | ConnectionKind::SseStream => self.begin(event),
            ConnectionKind::Sessionless if self.is_modern(event, calls) => {
                self.assign_modern(event, calls)
            }
            ConnectionKind::Sessionless | ConnectionKind::HttpSession => {
                self.assign_legacy(event, calls)
            }
        };
        if self.is_sessionless[connection] {
            self.reserve(connection, calls);
        }
        connection
    }

    fn assign_modern(&mut self, event: EventId, calls: &[CallId]) -> ConnectionIndex {
        if let Some(connection) = self.free_in_group(&SessionlessGroup::Modern, event, calls) {
            return connection;
        }
        let connection = self.add_connection(true);
        let group = self.groups.entry(SessionlessGroup::Modern).or_default();
        group.push(connection);
        connection
    }

    fn assign_legacy(&mut self, event: EventId, calls: &[CallId]) -> ConnectionIndex {
        // No handshake is made up for a session that the recorded server did not know either.
        let Some(connection) = self.existing(event).or(self.latest) else {
            return self.begin(event);
        };
        if !self.is_sessionless[connection] {
            return connection;
        }
        let revision = self.request_header(event, "mcp-protocol-version");
        let in_group = self.free_in_group(&SessionlessGroup::Legacy(revision), event, calls);
        if let Some(in_group) = in_group {
            return in_group;
        }
        // Revisions before 2025-06-18 have no version header, so any legacy connection may fit.
        let mut all = (0..self.is_sessionless.len()).rev();
        let modern = self.groups.get(&SessionlessGroup::Modern);
        let any_free = all.find(|other| {
            let is_modern = modern.is_some_and(|modern| modern.contains(other));
            self.is_sessionless[*other] && !is_modern && self.are_ids_free(*other, event, calls)
        });
        any_free.unwrap_or(connection)
    }

    fn add_connection(&mut self, is_sessionless: bool) -> ConnectionIndex {
        self.is_sessionless.push(is_sessionless);
        self.is_sessionless.len() - 1
    }

    /// The newest connection of a group on which `calls` can be sent at `event`.
    fn free_in_group(
        &self,
        group: &SessionlessGroup,
        event: EventId,
        calls: &[CallId],
    ) -> Option<ConnectionIndex> {
        let mut connections = self.groups.get(group)?.iter().copied();
        connections.rfind(|connection| self.are_ids_free(*connection, event, calls))
    }

    fn are_ids_free(&self, connection: ConnectionIndex, event: EventId, calls: &[CallId]) -> bool {
        let mut ids = calls.iter().flat_map(|call| self.ids_of(*call));
        ids.all(|id| match self.ids_in_use.get(&(connection, id)) {
            None => true,
            Some(free_after) => free_after.is_some_and(|free_after| free_after < event),
        })
    }

    /// Marks the ids of `calls` as in use on `connection`.
    fn reserve(&mut self, connection: ConnectionIndex, calls: &[CallId]) {
        for &call in calls {
            let status = self.view.status(call);
            // The replay does not wait for the late answer to a stopped call before it goes on.
            let free_after = if status.stop.is_some() {
                None
            } else {
                status.answer
            };
            for id in self.ids_of(call) {
                self.ids_in_use.insert((connection, id), free_after);
            }
            for exchange in self.view.http_exchanges_of(call) {
                self.by_exchange.insert(exchange, connection);
            }
        }
    }

    /// The JSON-RPC ids of a call's first request and of its follow-up requests.
    fn ids_of(&self, call: CallId) -> Vec<&'a JsonRpcId> {
        let mut requests = self.view.follow_ups(call);
        requests.push(call);
        let session = self.session;
        requests
            .into_iter()
            .map(|request| &session.call(request).id)
            .collect()
    }

    /// Whether an event is in an HTTP session that began before the recording did.
    pub(super) fn is_in_unknown_session(&self, event: EventId) -> bool {
        self.existing(event).is_none()
            && self.status_of(event).is_none_or(|status| status < 400)
            && self.kind_of(event) == ConnectionKind::HttpSession
            && self.request_header(event, SESSION_ID).is_some()
    }

    /// Whether the server refused an event's HTTP request, after which the client logged in or
    /// changed to HTTP+SSE.
    pub(super) fn is_failed_attempt(&self, event: EventId) -> bool {
        match self.status_of(event) {
            Some(401) => true,
            Some(400 | 404 | 405) => {
                self.view.transport() == TransportKind::Sse
                    && self.kind_of(event) != ConnectionKind::SseStream
            }
            _ => false,
        }
    }

    /// Whether a payload, which begins `calls`, comes from a modern client.
    fn is_modern(&self, event: EventId, calls: &[CallId]) -> bool {
        let connection = self.view.connection(self.session.connection_of(event));
        let is_modern_request = |call: &CallId| self.session.call(*call).era == Era::Modern;
        connection.era() == Some(Era::Modern) || calls.iter().any(is_modern_request)
    }

    fn kind_of(&self, event: EventId) -> ConnectionKind {
        self.view
            .connection(self.session.connection_of(event))
            .kind()
    }

    fn status_of(&self, event: EventId) -> Option<u16> {
        let exchange = self.session.event(event).http_exchange?;
        self.session.http_exchange(exchange).status
    }

    fn request_header(&self, event: EventId, name: &str) -> Option<String> {
        let head = self
            .payloads
            .request_head(self.session.event(event).http_exchange?)?;
        head.header(name).map(str::to_owned)
    }
}
