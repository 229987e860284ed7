//! Finds the request that a response, a cancel or a progress report refers to.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::connection::VERSION_HEADER;
use super::http_exchange::{endpoint_key, is_redirect};
use super::{CallId, CallRecord, EventId, HttpMethod, NameId};
use crate::protocol::{JsonRpcId, Revision, SESSION_ID};
use crate::recording::{EventSource, HttpHead};

/// A space of JSON-RPC ids, as the server sees it: a stdio process, a legacy HTTP session, or all
/// sessionless clients with one credential. Several connections can share a scope. Scope 0 is that
/// of stdio, and of HTTP clients that have neither a session nor a credential.
pub(crate) type IdScope = u32;

/// A JSON-RPC id or a progress token, with the side that chose it.
type PairingKey = (IdScope, EventSource, JsonRpcId);

/// The requests that share a key, oldest first.
type RequestsWithKey = SmallVec<[CallId; 4]>;

/// When this many requests share a key, the cancelled ones are dropped and cannot be answered late.
const MAX_REQUESTS_WITH_KEY: usize = 256;

/// How many progress tokens are remembered, at least, after their requests have been answered.
const REMEMBERED_TOKENS: usize = 4096;

/// Where an event travelled.
#[derive(Clone, Copy)]
pub(super) struct EventRoute {
    pub(super) from: EventSource,
    /// The number that the recording gives to the event's HTTP exchange.
    pub(super) exchange_number: Option<u64>,
}

/// The requests that have had no response yet, including the cancelled ones.
#[derive(Default)]
pub(super) struct PendingRequests {
    by_id: HashMap<PairingKey, RequestsWithKey>,
    /// Large ids as a JavaScript peer would round them.
    by_rounded_id: HashMap<PairingKey, RequestsWithKey>,
    by_token: HashMap<PairingKey, RequestsWithKey>,
    /// The latest request with each progress token, answered or not. When this table is full it
    /// replaces `older_tokens`, so that old tokens are forgotten.
    recent_tokens: HashMap<PairingKey, CallId>,
    older_tokens: HashMap<PairingKey, CallId>,
    /// The id and the progress token of each request.
    keys: HashMap<CallId, (PairingKey, Option<PairingKey>)>,
    exchanges: HashMap<u64, OpenExchange>,
    /// By session id or credential.
    scopes: HashMap<String, IdScope>,
    /// The scope of each HTTP+SSE endpoint.
    endpoints: HashMap<String, IdScope>,
    /// The requests whose stream broke off, by the id of its last SSE event.
    resumable: HashMap<(IdScope, String), Vec<CallId>>,
    /// The requests that the client will send again unchanged.
    to_resend: HashMap<JsonRpcId, RequestsWithKey>,
    /// The method of a notification that the client will send again.
    notification_to_resend: Option<NameId>,
}

/// What pairing needs to know about an HTTP exchange while it is open.
#[derive(Default)]
pub(super) struct OpenExchange {
    scope: IdScope,
    pub(super) request_head: EventId,
    pub(super) is_post: bool,
    /// The requests in the body, or those whose stream the exchange resumes.
    pub(super) requests: Vec<CallId>,
    /// In the modern era, closing the stream cancels its request. In the legacy era it does not.
    pub(super) is_modern: bool,
    pub(super) status: Option<u16>,
    /// mcptick's own client was refused. It will log in and ask again, or record that it failed.
    pub(super) awaits_login: bool,
    /// The method of the notification in the body.
    notification: Option<NameId>,
    pub(super) has_response_body: bool,
    /// The response is compressed, and no message could be read from it.
    pub(super) is_unreadable: bool,
    pub(super) last_event_id: Option<String>,
}

impl OpenExchange {
    /// Whether the client will send the same requests again, after a redirect or a login.
    pub(super) fn will_be_resent(&self) -> bool {
        self.awaits_login || self.status.is_some_and(is_redirect)
    }

    /// Whether the requests may still be answered on another HTTP exchange.
    pub(super) fn continues_elsewhere(&self) -> bool {
        let is_resumable = !self.is_modern && self.last_event_id.is_some();
        self.will_be_resent() || is_resumable || self.status == Some(202)
    }
}

impl PendingRequests {
    pub(super) fn open_exchange(&mut self, number: u64, head: &HttpHead, event: EventId) {
        let scope = self.scope_of_head(head);
        let last_event_id = head.header("last-event-id").map(str::to_owned);
        let resumed = last_event_id
            .clone()
            .and_then(|id| self.resumable.remove(&(scope, id)));
        let exchange = OpenExchange {
            scope,
            request_head: event,
            is_post: HttpMethod::of(head) == HttpMethod::Post,
            requests: resumed.unwrap_or_default(),
            is_modern: head.header(VERSION_HEADER).is_some_and(Revision::is_modern),
            last_event_id,
            ..OpenExchange::default()
        };
        self.exchanges.insert(number, exchange);
    }

    fn scope_of_head(&mut self, head: &HttpHead) -> IdScope {
        if !self.endpoints.is_empty()
            && let Some(url) = &head.url
            && let Some(scope) = self.endpoints.get(&endpoint_key(url))
        {
            return *scope;
        }
        match head.header(SESSION_ID).or(head.header("authorization")) {
            Some(owner) => self.scope_of_owner(owner.to_owned()),
            None => 0,
        }
    }

    /// The scope of a session id, a credential or a stream. A new owner gets the next number.
    fn scope_of_owner(&mut self, owner: String) -> IdScope {
        let next = self.scopes.len() as IdScope + 1;
        *self.scopes.entry(owner).or_insert(next)
    }

    /// Makes the route's stream the one that answers what is posted to `endpoint`.
    pub(super) fn set_endpoint(&mut self, route: EventRoute, endpoint: &str) {
        let scope = self.scope_of_owner(format!("stream {:?}", route.exchange_number));
        self.endpoints.insert(endpoint_key(endpoint), scope);
        if let Some(exchange) = self.exchange_mut(route) {
            exchange.scope = scope;
        }
    }

    pub(super) fn scope(&self, route: EventRoute) -> IdScope {
        self.exchange(route).map_or(0, |exchange| exchange.scope)
    }

    pub(super) fn exchange(&self, route: EventRoute) -> Option<&OpenExchange> {
        self.exchanges.get(&route.exchange_number?)
    }

    pub(super) fn exchange_mut(&mut self, route: EventRoute) -> Option<&mut OpenExchange> {
        self.exchanges.get_mut(&route.exchange_number?)
    }

    /// Removes the route's HTTP exchange, and remembers the requests that may go on elsewhere.
    pub(super) fn close_exchange(&mut self, route: EventRoute) -> Option<OpenExchange> {
        let exchange = self.exchanges.remove(&route.exchange_number?)?;
        let mut unanswered = exchange.requests.clone();
        unanswered.retain(|request| self.contains(*request));
        if exchange.will_be_resent() {
            for request in unanswered {
                let ((_, _, id), _) = &self.keys[&request];
                self.to_resend.entry(id.clone()).or_default().push(request);
            }
            self.notification_to_resend = exchange.notification;
        } else if let Some(id) = &exchange.last_event_id
            && !unanswered.is_empty()
        {
            self.resumable
                .insert((exchange.scope, id.clone()), unanswered);
        }
        Some(exchange)
    }

    /// Whether the request has had no response yet.
    pub(super) fn contains(&self, request: CallId) -> bool {
        self.keys.contains_key(&request)
    }

    /// Notes a notification, and says whether the client is only sending it again.
    pub(super) fn note_notification(&mut self, route: EventRoute, method: NameId) -> bool {
        if route.from != EventSource::Client {
            return false;
        }
        let Some(exchange) = self.exchange_mut(route) else {
            return false;
        };
        exchange.notification = Some(method);
        self.notification_to_resend
            .take_if(|expected| *expected == method)
            .is_some()
    }

    /// The earlier request that a request with this id repeats, after a redirect or a login.
    pub(super) fn take_resent(&mut self, id: &JsonRpcId, calls: &[CallRecord]) -> Option<CallId> {
        let (id, requests) = self.to_resend.remove_entry(id)?;
        let mut awaited = still_awaited(&requests, calls);
        let request = awaited.next()?;
        let others: RequestsWithKey = awaited.collect();
        if !others.is_empty() {
            self.to_resend.insert(id, others);
        }
        self.remove(request);
        Some(request)
    }

    /// The requests that wait to be sent again.
    pub(super) fn awaiting_resend(&mut self, calls: &[CallRecord]) -> Vec<CallId> {
        self.to_resend
            .retain(|_, requests| still_awaited(requests, calls).next().is_some());
        self.to_resend
            .values()
            .flat_map(|requests| still_awaited(requests, calls))
            .collect()
    }

    pub(super) fn insert(
        &mut self,
        route: EventRoute,
        id: JsonRpcId,
        token: Option<JsonRpcId>,
        request: CallId,
        calls: &[CallRecord],
    ) {
        let id = self.key(route, route.from, id);
        let token = token.map(|token| self.key(route, route.from, token));
        for (table, key) in self.tables_with_keys(id.clone(), token.clone()) {
            let requests = table.entry(key).or_default();
            // Checking only at each doubling keeps an insertion cheap.
            if requests.len() >= MAX_REQUESTS_WITH_KEY && requests.len().is_power_of_two() {
                *requests = still_awaited(requests, calls).collect();
            }
            requests.push(request);
        }
        if let Some(token) = &token {
            if self.recent_tokens.len() >= REMEMBERED_TOKENS {
                std::mem::swap(&mut self.recent_tokens, &mut self.older_tokens);
                self.recent_tokens.clear();
            }
            self.recent_tokens.insert(token.clone(), request);
        }
        self.keys.insert(request, (id, token));
        if route.from == EventSource::Client
            && let Some(exchange) = self.exchange_mut(route)
        {
            exchange.requests.push(request);
        }
    }

    pub(super) fn remove(&mut self, request: CallId) {
        let Some((id, token)) = self.keys.remove(&request) else {
            return;
        };
        for (table, key) in self.tables_with_keys(id, token) {
            let Entry::Occupied(mut entry) = table.entry(key) else {
                continue;
            };
            let requests = entry.get_mut();
            if let Some(position) = requests.iter().position(|other| *other == request) {
                requests.remove(position);
            }
            if requests.is_empty() {
                entry.remove();
            }
        }
    }

    /// Each table that lists a request with this id and token, and the request's key there.
    fn tables_with_keys(
        &mut self,
        id: PairingKey,
        token: Option<PairingKey>,
    ) -> impl Iterator<Item = (&mut HashMap<PairingKey, RequestsWithKey>, PairingKey)> {
        let (scope, sender, exact) = &id;
        let rounded = exact.rounded().map(|rounded| (*scope, *sender, rounded));
        [
            (&mut self.by_id, Some(id)),
            (&mut self.by_rounded_id, rounded),
            (&mut self.by_token, token),
        ]
        .into_iter()
        .filter_map(|(table, key)| Some((table, key?)))
    }

    /// The request that a response answers, even if the peer changed the id's type or rounded it.
    pub(super) fn answered_by(
        &self,
        route: EventRoute,
        id: Option<&JsonRpcId>,
        calls: &[CallRecord],
    ) -> Option<CallId> {
        match id.and_then(|id| self.requests_with_response_id(route, id)) {
            Some(requests) => still_awaited(requests, calls)
                .next()
                .or(requests.first().copied()),
            None => self.only_request_of_exchange(route),
        }
    }

    fn requests_with_response_id(&self, route: EventRoute, id: &JsonRpcId) -> Option<&[CallId]> {
        let sender = route.from.peer();
        let exact = self.requests_with_key(&self.by_id, route, sender, id.clone());
        if !exact.is_empty() {
            return Some(exact);
        }
        for respelled in id.respellings() {
            let requests = self.requests_with_key(&self.by_id, route, sender, respelled);
            if !requests.is_empty() {
                return Some(requests);
            }
        }
        let rounded = self.key(route, sender, id.rounded()?);
        Some(self.by_rounded_id.get(&rounded)?)
    }

    /// An HTTP error may lack the id, but it can only be about the request of its own exchange.
    fn only_request_of_exchange(&self, route: EventRoute) -> Option<CallId> {
        match self.exchange(route)?.requests[..] {
            [only] if route.from != EventSource::Client && self.contains(only) => Some(only),
            _ => None,
        }
    }

    /// An awaited request that already has the id which the route's sender is about to use.
    pub(super) fn with_same_id(
        &self,
        route: EventRoute,
        id: &JsonRpcId,
        calls: &[CallRecord],
    ) -> Option<CallId> {
        let requests = self.by_id.get(&self.key(route, route.from, id.clone()))?;
        still_awaited(requests, calls).next()
    }

    /// The request of `sender` that is in flight under `id`. `None` if there are several.
    pub(super) fn in_flight(
        &self,
        route: EventRoute,
        sender: EventSource,
        id: JsonRpcId,
        calls: &[CallRecord],
    ) -> Option<CallId> {
        let requests = self.requests_with_key(&self.by_id, route, sender, id);
        let mut awaited = still_awaited(requests, calls);
        match (awaited.next(), awaited.next()) {
            (Some(_), Some(_)) => None,
            (Some(only), None) => Some(only),
            (None, _) => requests.last().copied(),
        }
    }

    /// The latest request that asked for progress under `token`.
    pub(super) fn with_token(&self, route: EventRoute, token: JsonRpcId) -> Option<CallId> {
        self.requests_with_key(&self.by_token, route, route.from.peer(), token)
            .last()
            .copied()
    }

    /// The latest request that used `token`, even if the request has had its response.
    pub(super) fn last_with_token(&self, route: EventRoute, token: JsonRpcId) -> Option<CallId> {
        let key = self.key(route, route.from.peer(), token);
        let recent = self.recent_tokens.get(&key);
        recent.or_else(|| self.older_tokens.get(&key)).copied()
    }

    /// The requests with this key. If one of them is on the route's HTTP exchange, only that one.
    fn requests_with_key<'a>(
        &'a self,
        table: &'a HashMap<PairingKey, RequestsWithKey>,
        route: EventRoute,
        sender: EventSource,
        id: JsonRpcId,
    ) -> &'a [CallId] {
        let Some(requests) = table.get(&self.key(route, sender, id)) else {
            return &[];
        };
        let on_exchange = self.exchange(route).and_then(|exchange| {
            exchange
                .requests
                .iter()
                .find(|request| requests.contains(request))
        });
        on_exchange.map_or(requests, std::slice::from_ref)
    }

    fn key(&self, route: EventRoute, chooser: EventSource, id: JsonRpcId) -> PairingKey {
        (self.scope(route), chooser, id)
    }
}

/// The requests among `requests` whose call has not ended.
fn still_awaited(requests: &[CallId], calls: &[CallRecord]) -> impl Iterator<Item = CallId> {
    requests.iter().copied().filter(|request| {
        let call = calls[request.index()].continues.unwrap_or(*request);
        calls[call.index()].is_open()
    })
}
