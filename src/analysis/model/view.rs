//! The session as it was at one moment.

use std::time::Duration;

use super::call::CallNote;
use super::call_state::CallState;
use super::message::MessageRole;
use super::session::StartupStep;
use super::{
    CallId, CallRecord, CallStatus, CallStop, ConnectionId, ConnectionView, EventId, EventKind,
    HttpExchange, HttpExchangeId, InvalidAcknowledgement, MessageId, MessageKind, MessageRecord,
    Outcome, Party, PeerIdentity, RowKind, ServerProcess, Session, StopReason, TimelineRow,
};
use crate::analysis::hosts::RequestWait;
use crate::protocol::{ACKNOWLEDGED, CANCELLED, DISCOVER, Era, ListKind, TaskStatus};
use crate::recording::{
    EventSource, LaunchFacts, MissingData, RecordingMode, Stacks, TransportKind,
};

/// How many of a listen's first events are searched for its acknowledgement, and how many listens
/// in a row may open a session. The limit keeps a flood of either cheap to draw.
const LISTEN_SEARCH_LIMIT: usize = 64;

/// A moment in a session. A live view has its cursor at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cursor {
    /// The first event that has not happened yet.
    pub(crate) next_event: EventId,
    pub(crate) now: Duration,
    /// Nothing will follow, so whatever is pending stays unanswered.
    pub(crate) is_final: bool,
}

/// The party that the session is waiting for, with the calls that wait.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum WaitingOn {
    /// mcptick's own client has asked its user a question, or to log in.
    User(Vec<CallId>),
    /// The server has asked the client for something. That usually holds up the client's calls.
    Client(Vec<CallId>),
    Server(Vec<CallId>),
    /// No request waits for an answer, though acknowledged listens may be open.
    Nobody {
        listens: usize,
    },
}

/// A session at a cursor. It shows nothing that happened later.
///
/// This file has the methods for rows, calls, listens, HTTP exchanges, connections, the server's
/// process and stacks. Four subjects have their methods beside their own code:
///
/// | Subject | File | Start with |
/// |---|---|---|
/// | Blocks of stderr | `stderr.rs` | [`Self::stderr_of`] |
/// | The sampled processes | `process_tree.rs` | [`Self::processes`] |
/// | Why a call waits | `blocked/query.rs` | [`Self::blocked_on`] |
/// | A part of a session | `subset.rs` | [`Self::with_dependencies`] |
#[derive(Clone, Copy)]
pub(crate) struct SessionView<'a> {
    session: &'a Session,
    cursor: Cursor,
}

impl Session {
    /// The session as it was at `cursor`.
    pub(crate) fn at(&self, mut cursor: Cursor) -> SessionView<'_> {
        cursor.next_event = cursor.next_event.min(self.next_event());
        cursor.is_final |= self.end.is_some_and(|end| end < cursor.next_event);
        SessionView {
            session: self,
            cursor,
        }
    }

    /// The session just after `event`.
    pub(crate) fn after(&self, event: EventId) -> SessionView<'_> {
        self.at(Cursor {
            next_event: event.next(),
            now: self.event(event).time(),
            is_final: false,
        })
    }
}

impl<'a> SessionView<'a> {
    pub(crate) fn session(&self) -> &'a Session {
        self.session
    }

    pub(crate) fn cursor(&self) -> Cursor {
        self.cursor
    }

    /// The view of the moment just before `event`.
    pub(crate) fn before(&self, event: EventId) -> Self {
        self.session.at(Cursor {
            next_event: event,
            now: self.time(event),
            is_final: false,
        })
    }

    /// The time from an event until the cursor.
    pub(crate) fn since(&self, event: EventId) -> Duration {
        self.cursor.now.saturating_sub(self.time(event))
    }

    /// Whether the recorder has said that it finished.
    pub(crate) fn has_ended(&self) -> bool {
        self.session.end.is_some_and(|end| self.has_happened(end))
    }

    fn time(&self, event: EventId) -> Duration {
        self.session.event(event).time()
    }

    fn has_happened(&self, event: EventId) -> bool {
        event < self.cursor.next_event
    }

    /// Those of `events`, which are in order, that have happened.
    pub(super) fn so_far(&self, events: &'a [EventId]) -> &'a [EventId] {
        &events[..events.partition_point(|event| self.has_happened(*event))]
    }

    // Rows

    pub(crate) fn rows(&self) -> &'a [TimelineRow] {
        let rows = &self.session.rows;
        &rows[..rows.partition_point(|row| self.has_happened(row.event))]
    }

    pub(crate) fn row_of(&self, call: CallId) -> TimelineRow {
        TimelineRow {
            event: self.session.call(call).request,
            kind: RowKind::Call(call),
        }
    }

    /// The events that a row of the timeline stands for, in order.
    pub(crate) fn events_in(&self, row: TimelineRow) -> Vec<EventId> {
        match row.kind {
            RowKind::Call(call) => {
                let mut events = self.events_needed_by(call);
                events.extend(self.sample_of(call));
                events.sort_unstable();
                events
            }
            RowKind::Event => match self.stderr_block(row.event) {
                Some(block) => block.lines.to_vec(),
                None => vec![row.event],
            },
            RowKind::Gap => Vec::new(),
        }
    }

    // Calls

    /// The id of the first request that has not been sent yet.
    pub(crate) fn next_call(&self) -> CallId {
        let was_sent = |call: &CallRecord| self.has_happened(call.request);
        let calls = &self.session.calls;
        // The rules ask about the present, which needs no search.
        if calls.last().is_none_or(was_sent) {
            return CallId::from_index(calls.len());
        }
        CallId::from_index(calls.partition_point(was_sent))
    }

    pub(crate) fn status(&self, call: CallId) -> CallStatus<'a> {
        let record = self.session.call(call);
        let next_event = self.cursor.next_event;
        let answer = record.answer.filter(|(event, _)| self.has_happened(*event));
        let stop = record.stop.filter(|(event, _)| self.has_happened(*event));
        let lost = record.lost.filter(|event| self.has_happened(*event));
        let state = match record.first_end().filter(|end| self.has_happened(*end)) {
            Some(end) => CallState::after(record.changes(end.next()), self.time(end)),
            None => CallState::after(record.changes(next_event), self.cursor.now),
        };
        let (outcome, end) = match (answer, stop) {
            // A listen's result only confirms its end, so the result is never late.
            (_, Some((event, _))) if record.is_listen() => (Outcome::Cancelled, Some(event)),
            (Some((event, _)), Some(_)) => (Outcome::Late, Some(event)),
            (Some((event, outcome)), None) => (outcome, Some(event)),
            (None, Some((event, StopReason::DeadlineExpired))) => (Outcome::TimedOut, Some(event)),
            (None, Some((event, _))) => (Outcome::Cancelled, Some(event)),
            (None, None) => (self.outcome_without_answer(record, &state, lost), lost),
        };
        let deadline = record.deadlines(next_event).last();
        CallStatus {
            outcome,
            in_flight: end.is_none() && !self.cursor.is_final,
            start: self.time(record.request),
            end: end.map_or(self.cursor.now, |event| self.time(event)),
            is_measured: self.session.has_durations() && outcome != Outcome::Unknown,
            stop: match stop {
                Some((event, reason)) if !record.is_listen() => {
                    Some((self.time(event), reason.cause()))
                }
                _ => None,
            },
            answer: answer.map(|(event, _)| event),
            progress: record.progress(next_event).map(|(_, progress)| progress),
            deadline: deadline.map(|(event, deadline)| self.time(*event) + deadline.left),
            state,
            fault: self.session.faults.action_on(call, next_event),
        }
    }

    /// The outcome of a call that was neither answered nor stopped.
    fn outcome_without_answer(
        &self,
        call: &CallRecord,
        state: &CallState,
        lost: Option<EventId>,
    ) -> Outcome {
        if call.is_listen() {
            return Outcome::Streaming;
        }
        if state.wants_input {
            return Outcome::InputRequired;
        }
        let is_over = lost.is_some() || self.cursor.is_final;
        match state.task {
            // The task ended, and the client never fetched its result.
            Some((TaskStatus::Completed, _)) if is_over => return Outcome::Ok,
            Some((TaskStatus::Failed, _)) if is_over => return Outcome::Error,
            _ => {}
        }
        let is_cut_short =
            self.cursor.is_final && lost.is_none() && self.session.lacks(MissingData::End);
        let end = lost.map_or(self.cursor.next_event, EventId::next);
        if is_cut_short || self.session.may_hide_end_of(call, end) {
            Outcome::Unknown
        } else if is_over {
            Outcome::Unanswered
        } else {
            Outcome::Pending
        }
    }

    /// The event after which a call's status no longer changes: its answer, or a fault after that.
    pub(crate) fn settled_at(&self, call: CallId) -> Option<EventId> {
        let answer = self.status(call).answer?;
        let faults = &self.session.faults;
        if !faults.chosen.contains(&call) {
            return Some(answer);
        }
        let (fault, _) = faults.applied.get(&call)?;
        Some(answer.max(*fault))
    }

    /// When and why the sender of a call stopped waiting for the answer.
    pub(crate) fn stop(&self, call: CallId) -> Option<CallStop> {
        if let Some((event, reason)) = self.session.call(call).stop
            && self.has_happened(event)
        {
            return Some(CallStop { event, reason });
        }
        let departure = self.session.early_departures.get(&call)?;
        if !self.has_happened(departure.known_since) {
            return None;
        }
        Some(CallStop {
            event: departure.left,
            reason: StopReason::ClientLeft,
        })
    }

    /// When the client ended a request's HTTP stream or session without cancelling the request.
    pub(crate) fn abandoned_at(&self, request: CallId) -> Option<EventId> {
        let event = self.session.abandoned.get(&request).copied();
        event.filter(|event| self.has_happened(*event))
    }

    /// How long a call had waited when `event` happened.
    pub(crate) fn wait_at(&self, call: CallId, event: EventId) -> RequestWait<'a> {
        self.session.wait_of(call, event.next(), self.time(event))
    }

    /// How long a call has waited at the cursor.
    pub(crate) fn wait_so_far(&self, call: CallId) -> RequestWait<'a> {
        self.session
            .wait_of(call, self.cursor.next_event, self.cursor.now)
    }

    /// How long a stopped call had waited, if a time limit may have stopped it.
    pub(crate) fn wait_at_stop(&self, call: CallId) -> Option<RequestWait<'a>> {
        let event = self.stop(call)?.event;
        // The only request that stops a call is `tasks/cancel`, which is never a timeout.
        if self.session.event(event).kind == EventKind::Request {
            return None;
        }
        Some(self.wait_at(call, event))
    }

    fn notes(&self, call: CallId) -> &'a [(EventId, CallNote)] {
        self.session.call(call).notes(self.cursor.next_event)
    }

    /// The later requests of a call, in order: its rounds, and the requests about its task.
    pub(crate) fn follow_ups(&self, call: CallId) -> Vec<CallId> {
        let follow_up = |(_, note): &(EventId, CallNote)| match note {
            CallNote::FollowUp(request) => Some(*request),
            _ => None,
        };
        self.notes(call).iter().filter_map(follow_up).collect()
    }

    /// Every event of a call, in order.
    pub(crate) fn events_of(&self, call: CallId) -> Vec<EventId> {
        let record = self.session.call(call);
        let answer = record.answer.map(|(event, _)| event);
        let own = [Some(record.request), answer, record.lost];
        let noted = self.notes(call).iter().map(|(event, _)| *event);
        let mut events: Vec<_> = noted.chain(own.into_iter().flatten()).collect();
        events.retain(|event| self.has_happened(*event));
        events.sort_unstable();
        events.dedup();
        events
    }

    /// Every message of a call and of its follow-ups, in order.
    pub(crate) fn messages_of(&self, call: CallId) -> Vec<MessageRecord<'a>> {
        let session = self.session;
        self.events_of(call)
            .into_iter()
            .flat_map(|event| session.messages_in(event))
            .filter(|message| {
                let request = message.call;
                request.is_some_and(|request| request == call || session.call_of(request) == call)
            })
            .collect()
    }

    /// The request's own response, which may be an interim result.
    pub(crate) fn response_message(&self, request: CallId) -> Option<MessageId> {
        let response = self.session.call(request).response;
        let event = response.filter(|event| self.has_happened(*event))?;
        let batches = &self.session.batches;
        Some(batches.message(request, MessageRole::Response, event))
    }

    /// The message that ended a call. `None` if there is no answer, or it is not JSON-RPC.
    pub(crate) fn answer_message(&self, call: CallId) -> Option<MessageId> {
        let answer = self.session.answer_message(call);
        answer.filter(|message| self.has_happened(message.event))
    }

    /// The first `notifications/cancelled` or `tasks/cancel` by which the sender cancelled a call.
    pub(crate) fn cancel_message(&self, call: CallId) -> Option<MessageId> {
        let sender = self.session.call(call).from;
        let cancel = self.messages_of(call).into_iter().find(|message| {
            message.from == sender
                && message.kind != MessageKind::Response
                && matches!(message.method, Some(CANCELLED | "tasks/cancel"))
        })?;
        Some(cancel.id)
    }

    /// A call's final answer, or until then its last interim result. Only payloads count.
    pub(crate) fn latest_response(&self, call: CallId) -> Option<EventId> {
        let session = self.session;
        if let Some(answer) = self.status(call).answer
            && session.event(answer).size > 0
        {
            return Some(answer);
        }
        let rounds = std::iter::once(call)
            .chain(self.follow_ups(call))
            .filter(|request| session.is_round(*request));
        let last_response = rounds
            .filter_map(|round| Some(self.response_message(round)?.event))
            .max();
        // The body of a refusal that asks for a login is a response too, but not a message.
        let last_refusal = self.events_of(call).into_iter().rfind(|event| {
            let event = session.event(*event);
            event.kind == EventKind::Response
                && !event.has_messages
                && event.call.is_some_and(|round| session.is_round(round))
        });
        last_response.max(last_refusal)
    }

    /// The event of a call's latest progress report.
    pub(crate) fn last_progress(&self, call: CallId) -> Option<EventId> {
        let (event, _) = self.session.call(call).progress(self.cursor.next_event)?;
        Some(event)
    }

    /// The event at which a call's task completed or failed.
    pub(crate) fn task_end(&self, call: CallId) -> Option<EventId> {
        let changes = self.session.call(call).changes(self.cursor.next_event);
        CallState::after(changes, self.cursor.now).task_end
    }

    /// The calls that no event has ended, oldest first.
    pub(crate) fn open_calls(&self) -> Vec<CallId> {
        self.each_open_call().collect()
    }

    fn each_open_call(&self) -> impl Iterator<Item = CallId> + use<'a> {
        let session = self.session;
        let next_event = self.cursor.next_event;
        let candidates = session.open_calls.candidates(next_event, self.next_call());
        candidates.filter(move |call| {
            let record = session.call(*call);
            record.continues.is_none() && record.is_open_before(next_event)
        })
    }

    /// The requests of open calls, follow-ups included, that have had no response.
    pub(crate) fn awaited_requests(&self) -> impl Iterator<Item = CallId> + use<'a> {
        let view = *self;
        self.each_open_call()
            .flat_map(move |call| std::iter::once(call).chain(view.follow_ups(call)))
            .filter(move |request| {
                view.response_message(*request).is_none() && view.status(*request).answer.is_none()
            })
    }

    /// Whether the response to a request must follow the modern era. It need not if the server's
    /// process had already agreed on a legacy revision.
    pub(crate) fn expects_modern_response(&self, request: CallId) -> bool {
        let record = self.session.call(request);
        if record.era != Era::Modern {
            return false;
        }
        let is_over_http = self.session.event(record.request).http_exchange.is_some();
        is_over_http
            || self
                .before(record.request)
                .connection_of_call(request)
                .era()
                != Some(Era::Legacy)
    }

    /// The name and version of the client on a call's connection, or else of the session's client.
    pub(crate) fn client_of_call(&self, call: CallId) -> Option<&'a str> {
        [self.connection_of_call(call).identity(), self.identity()]
            .into_iter()
            .find_map(|identity| identity?.client.as_deref())
    }

    /// The calls that were cancelled, timed out or answered late within `window`, newest first.
    pub(crate) fn recently_stopped(&self, window: Duration) -> impl Iterator<Item = CallId> {
        let since = self.cursor.now.saturating_sub(window);
        let recently_stopped = self
            .session
            .recently_stopped
            .all_before(self.cursor.next_event);
        recently_stopped
            .iter()
            .rev()
            .take_while(move |(event, _)| self.time(*event) >= since)
            .map(|(_, call)| *call)
    }

    /// Who has to act next. If several do, the user comes first, then the client.
    pub(crate) fn waiting_on(&self) -> WaitingOn {
        let mut user = Vec::new();
        let mut client = Vec::new();
        let mut server = Vec::new();
        let mut listens = 0;
        for call in self.open_calls() {
            let record = self.session.call(call);
            if self.owes_acknowledgement(call) {
                server.push(call);
            } else if record.is_listen() {
                listens += 1;
            } else if self.session.has_side(record.from.peer()) {
                match self.status(call).state.waits_on {
                    Party::User => user.push(call),
                    Party::Receiver if record.from == EventSource::Client => server.push(call),
                    Party::Receiver | Party::Client => client.push(call),
                }
            }
        }
        if !user.is_empty() {
            WaitingOn::User(user)
        } else if !client.is_empty() {
            WaitingOn::Client(client)
        } else if !server.is_empty() {
            WaitingOn::Server(server)
        } else {
            WaitingOn::Nobody { listens }
        }
    }

    // Listens. A `subscriptions/listen` stays open and needs no result. It does need one
    // acknowledgement, whose `subscriptionId` must be the id of the listen.

    /// The server's first notifications about a call, each with its method.
    fn first_notifications(&self, call: CallId) -> impl Iterator<Item = (EventId, &'a str)> {
        let session = self.session;
        let notes = self.notes(call).iter().take(LISTEN_SEARCH_LIMIT);
        notes
            .filter(|(_, note)| matches!(note, CallNote::Related))
            .flat_map(move |(event, _)| session.messages_in(*event))
            .filter(move |message| {
                message.from == EventSource::Server
                    && message.kind == MessageKind::Notification
                    && message.call.map(|request| session.call_of(request)) == Some(call)
            })
            .filter_map(|message| Some((message.id.event, message.method?)))
    }

    /// The server's first notification about a call, with its method.
    pub(crate) fn first_notification(&self, call: CallId) -> Option<(EventId, &'a str)> {
        self.first_notifications(call).next()
    }

    /// The valid acknowledgement of a listen.
    pub(crate) fn acknowledgement(&self, listen: CallId) -> Option<EventId> {
        let (event, _) = self
            .first_notifications(listen)
            .find(|(_, method)| *method == ACKNOWLEDGED)?;
        Some(event)
    }

    /// The first acknowledgement that was meant for a listen but does not name it.
    pub(crate) fn invalid_acknowledgement(
        &self,
        listen: CallId,
    ) -> Option<(EventId, InvalidAcknowledgement)> {
        let mut notes = self.notes(listen).iter().take(LISTEN_SEARCH_LIMIT);
        notes.find_map(|(event, note)| match note {
            CallNote::InvalidAcknowledgement(problem) => Some((*event, *problem)),
            _ => None,
        })
    }

    /// Whether the call is a listen, and the recording proves that it has no valid acknowledgement.
    pub(crate) fn owes_acknowledgement(&self, call: CallId) -> bool {
        self.session.call(call).is_listen()
            && self.acknowledgement(call).is_none()
            && !self.session.lacks(MissingData::Content)
            && !self.session.may_lack_messages(self.cursor.next_event)
    }

    /// The latest request, if it is a listen and only the probe and other listens came before it.
    pub(crate) fn opening_listen(&self) -> Option<CallId> {
        let listen = self.next_call().previous()?;
        if !self.session.call(listen).is_listen() {
            return None;
        }
        let last_other = listen
            .all_before()
            .rev()
            .take(LISTEN_SEARCH_LIMIT)
            .map(|call| self.session.call(call))
            .find(|call| !call.is_listen());
        match last_other {
            Some(other) if other.request >= self.spawned() && &*other.method != DISCOVER => None,
            _ => Some(listen),
        }
    }

    // HTTP exchanges

    /// The HTTP exchanges that have begun, in order.
    pub(crate) fn http_exchanges(&self) -> impl Iterator<Item = HttpExchangeId> + use<> {
        let exchanges = &self.session.http_exchanges;
        let begun = exchanges.partition_point(|exchange| self.has_happened(exchange.request_head));
        HttpExchangeId::from_index(begun).all_before()
    }

    pub(crate) fn http_exchange(&self, exchange: HttpExchangeId) -> HttpExchange {
        let whole = self.session.http_exchange(exchange);
        whole.before(self.cursor.next_event)
    }

    /// Every HTTP exchange with all of its events, in order. It scans the whole session.
    pub(crate) fn events_by_http_exchange(&self) -> Vec<(HttpExchangeId, Vec<EventId>)> {
        let mut exchanges: Vec<_> = self.http_exchanges().map(|id| (id, Vec::new())).collect();
        for event in self.cursor.next_event.all_before() {
            if let Some(exchange) = self.session.event(event).http_exchange {
                let (_, events) = &mut exchanges[exchange.index()];
                events.push(event);
            }
        }
        exchanges
    }

    /// The HTTP exchanges that carried a call, in order: retries, rounds, polls and resumed streams.
    pub(crate) fn http_exchanges_of(&self, call: CallId) -> Vec<HttpExchangeId> {
        let mut exchanges: Vec<_> = self
            .http_events_of(call)
            .filter_map(|event| self.session.event(event).http_exchange)
            .collect();
        exchanges.sort_unstable();
        exchanges.dedup();
        exchanges
    }

    /// The heads, first bytes and closes of the HTTP exchanges that carried a call, in order.
    pub(crate) fn http_events_of(&self, call: CallId) -> impl Iterator<Item = EventId> + use<'a> {
        self.notes(call).iter().filter_map(|(_, note)| match note {
            CallNote::Http(event) => Some(*event),
            _ => None,
        })
    }

    // Connections

    /// The connections that have been opened, in order.
    pub(crate) fn connections(&self) -> impl Iterator<Item = ConnectionView<'a>> + use<'a> {
        let view = *self;
        let next = self.session.connections.next_id(self.cursor.next_event);
        next.all_before().map(move |id| view.connection(id))
    }

    pub(crate) fn connection(&self, connection: ConnectionId) -> ConnectionView<'a> {
        let connections = &self.session.connections;
        connections.view(connection, self.cursor.next_event)
    }

    pub(crate) fn connection_of_call(&self, call: CallId) -> ConnectionView<'a> {
        self.connection(self.session.connection_of_call(call))
    }

    /// The clients that the server has accepted, in the order in which they connected. `None`
    /// unless there are several.
    pub(crate) fn sharing_clients(&self) -> Option<Vec<ConnectionView<'a>>> {
        // Stdio and mcptick's own client mean one client, which gets a new connection with
        // each restart.
        if self.transport() == TransportKind::Stdio
            || self.session().header().mode == RecordingMode::Client
        {
            return None;
        }
        let is_accepted = |connection: &ConnectionView| {
            connection.era().is_some() || !connection.listing(ListKind::Tools).is_empty()
        };
        let all: Vec<_> = self.connections().filter(is_accepted).collect();
        if all.len() < 2 {
            return None;
        }
        Some(all)
    }

    /// The client's `server/discover` and `initialize` requests, in order.
    pub(crate) fn handshakes(&self) -> &'a [(EventId, CallId)] {
        self.session.handshakes.all_before(self.cursor.next_event)
    }

    /// The hosts that connected to an HTTP proxy that was already running, in order.
    pub(crate) fn launches(&self) -> &'a [(EventId, LaunchFacts)] {
        self.session.launches.all_before(self.cursor.next_event)
    }

    /// The peers of the session as a whole. For anything about one call, ask its connection.
    pub(crate) fn identity(&self) -> Option<&'a PeerIdentity> {
        self.session.identity.before(self.cursor.next_event)
    }

    /// The responses of the latest listing of `kind`, on whichever connection got a page last.
    pub(crate) fn listing(&self, kind: ListKind) -> Vec<MessageId> {
        let connections = &self.session.connections;
        match connections.last_lister(kind, self.cursor.next_event) {
            Some(connection) => self.connection(connection).listing(kind),
            None => Vec::new(),
        }
    }

    /// The responses of the listing that applies to an event: the latest one on the event's own
    /// connection or, if that had none yet, the last one that it got afterwards.
    pub(crate) fn listing_for(&self, event: EventId, kind: ListKind) -> Vec<MessageId> {
        let id = self.session.connection_of(event);
        let before = self.before(event);
        let then = before.connection(id);
        let mut later = self.connection(id);
        let mut server_start = None;
        // Without process events, a new handshake is the only sign that the server was restarted.
        // Through a proxy, it may just as well come from another client.
        if before.process().is_none() && self.session.header.mode != RecordingMode::Proxy {
            server_start = then.identity().and_then(|identity| identity.handshake);
            later = later.until_next_handshake(event);
        }
        for connection in [then, later] {
            let mut pages = connection.listing(kind);
            pages.retain(|page| Some(*page) > server_start);
            if !pages.is_empty() {
                return pages;
            }
        }
        Vec::new()
    }

    pub(crate) fn transport(&self) -> TransportKind {
        self.session.transport_before(self.cursor.next_event)
    }

    // The server's process, and silences

    pub(crate) fn process(&self) -> Option<&'a ServerProcess> {
        self.session.process.last_before(self.cursor.next_event)
    }

    /// When the client first told the current server process to stop.
    pub(crate) fn told_to_stop_at(&self) -> Option<Duration> {
        let states = self.session.process.all_before(self.cursor.next_event);
        let (event, _) = states
            .iter()
            .rev()
            .take_while(|(_, process)| process.was_told_to_stop)
            .last()?;
        Some(self.time(*event))
    }

    /// The event at which the current server process started, or else the first event.
    pub(super) fn spawned(&self) -> EventId {
        self.process()
            .map_or(EventId::FIRST, |process| process.spawned)
    }

    /// The event at which the server was last started.
    ///
    /// A client may use one process for the probe, and a second for `initialize`. Those two count
    /// as one start.
    pub(crate) fn latest_start(&self) -> EventId {
        let spawned = self.spawned();
        let handshakes = self.handshakes();
        let (earlier, own) =
            handshakes.split_at(handshakes.partition_point(|(event, _)| *event < spawned));
        let is_probe = |call: &CallId| &*self.session.call(*call).method == DISCOVER;
        if let (Some((request, probe)), Some((_, first))) = (earlier.last(), own.first())
            && is_probe(probe)
            && !is_probe(first)
        {
            return self.before(*request).spawned();
        }
        spawned
    }

    /// All lines of stderr, in order.
    pub(crate) fn stderr(&self) -> &'a [EventId] {
        self.so_far(&self.session.stderr.lines)
    }

    /// How long nothing at all has happened.
    pub(crate) fn silence(&self) -> Duration {
        match self.so_far(&self.session.activity).last() {
            Some(last) => self.since(*last),
            None => self.cursor.now,
        }
    }

    /// How long ago the current server process last wrote something other than stderr.
    pub(crate) fn last_heard(&self) -> Option<Duration> {
        let last = *self.so_far(&self.session.server_payloads).last()?;
        if last >= self.spawned() {
            Some(self.since(last))
        } else {
            None
        }
    }

    /// The client's last message, or the last answer to it. `None` once the client has made a call.
    pub(crate) fn last_startup_step(&self) -> Option<EventId> {
        let steps = self
            .session
            .startup_steps
            .all_before(self.cursor.next_event);
        match steps.last()? {
            (event, StartupStep::Preparation) => Some(*event),
            (_, StartupStep::FirstCall) => None,
        }
    }

    // Stacks

    /// The latest stacks, with their event.
    pub(crate) fn stacks(&self) -> Option<(EventId, &'a Stacks)> {
        let all = self.session().stacks.all_before(self.cursor().next_event);
        all.last().map(|(event, stacks)| (*event, stacks))
    }

    /// The latest stacks that were taken while the client waited for the answer to `call`.
    pub(crate) fn stacks_during(&self, call: CallId) -> Option<(EventId, &'a Stacks)> {
        let session = self.session();
        let record = session.call(call);
        if record.from != EventSource::Client {
            return None;
        }
        let status = self.status(call);
        let end = status.stop.map_or(status.end, |(time, _)| time);
        let start_of =
            |(event, stacks): &(EventId, Stacks)| stacks.start(session.event(*event).time());
        // The event of a call that timed out can come after the deadline, since tools take time.
        // Stacks that were not complete before the answer may show what the server did next.
        let all = session
            .stacks
            .all_before(status.answer.unwrap_or(self.cursor().next_event));
        let latest = all.iter().rfind(|entry| start_of(entry) <= end)?;
        let (event, stacks) = latest;
        if *event > record.request && start_of(latest) >= status.start {
            Some((*event, stacks))
        } else {
            None
        }
    }

    /// The stacks that `event` holds, if it is a `stacks` event.
    pub(crate) fn stacks_in(&self, event: EventId) -> Option<&'a Stacks> {
        let (last, stacks) = self.session().stacks.all_before(event.next()).last()?;
        if *last == event { Some(stacks) } else { None }
    }
}
