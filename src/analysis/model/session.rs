//! The session's data, and the questions about it that need no cursor.

use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use super::connection::Connections;
use super::faults::FaultLog;
use super::fold_state::FoldState;
use super::identity::IdentityHistory;
use super::message::{BatchItem, Batches, MessageRole};
use super::names::NameTable;
use super::open_calls::OpenCalls;
use super::samples::SampleLog;
use super::stderr_log::StderrLog;
use super::{
    CallId, CallRecord, ConnectionId, EventId, EventKind, History, HttpExchange, HttpExchangeId,
    IndexedEvent, MessageId, MessageKind, MessageRecord, NameId, RowKind, ServerProcess,
    TimelineRow,
};
use crate::analysis::hosts::RequestWait;
use crate::protocol;
use crate::recording::{
    EventSource, Header, LaunchFacts, MissingData, RecordingMode, Stacks, TransportKind,
};

/// The index of one recording. [`Session::fold`] adds an event, and [`Session::at`] gives a view.
#[derive(Default)]
pub(crate) struct Session {
    pub(super) header: Header,
    pub(super) events: Vec<IndexedEvent>,
    pub(super) batches: Batches,
    /// Each notification with its method, in order. A field for the method would enlarge every event.
    pub(super) notifications: Vec<(MessageId, NameId)>,
    pub(super) calls: Vec<CallRecord>,
    pub(super) http_exchanges: Vec<HttpExchange>,
    pub(super) connections: Connections,
    pub(super) names: NameTable,
    pub(super) rows: Vec<TimelineRow>,

    pub(super) open_calls: OpenCalls,
    /// Each call at the moment when it was cancelled, timed out or answered late.
    pub(super) recently_stopped: History<CallId>,
    /// The requests whose HTTP stream or session the client ended without a cancel, and when.
    pub(super) abandoned: HashMap<CallId, EventId>,
    /// The calls that the client left too soon for the missing answer to mean anything.
    pub(super) early_departures: HashMap<CallId, ClientDeparture>,

    /// The peers of the latest handshake, whichever connection it was on.
    pub(super) identity: IdentityHistory,
    pub(super) process: History<ServerProcess>,
    pub(super) samples: SampleLog,
    /// The transport, where events correct the header.
    pub(super) transport: History<TransportKind>,
    /// The client's messages and the answers to them, from each server start up to the first call.
    pub(super) startup_steps: History<StartupStep>,
    /// The client's `server/discover` and `initialize` requests.
    pub(super) handshakes: History<CallId>,
    /// The hosts that connected to an HTTP proxy that was already running.
    pub(super) launches: History<LaunchFacts>,
    pub(super) faults: FaultLog,

    /// The events that end a silence. [`EventKind::Bookkeeping`] does so only if it cancels a call.
    pub(super) activity: Vec<EventId>,
    pub(super) client_payloads: Vec<EventId>,
    pub(super) server_payloads: Vec<EventId>,
    pub(super) stderr: StderrLog,
    pub(super) stacks: History<Stacks>,
    pub(super) damaged: Vec<EventId>,
    pub(super) missing: MissingParts,
    /// The event at which the recorder said that it had finished.
    pub(super) end: Option<EventId>,

    pub(super) state: FoldState,
}

/// An event of the time in which a client gets ready to make calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StartupStep {
    Preparation,
    /// The call that ends the startup.
    FirstCall,
}

/// The client went away while a call was in flight.
#[derive(Clone, Copy)]
pub(super) struct ClientDeparture {
    pub(super) left: EventId,
    /// The event at which the departure was certain. On stdio, the server can answer until it exits.
    pub(super) known_since: EventId,
}

/// The missing parts that events reveal. The header lists those that concern the whole session.
#[derive(Default)]
pub(super) struct MissingParts {
    /// The events at which messages were lost.
    pub(super) lost_messages: Vec<EventId>,
    /// The messages that were too long to keep. Each is in `lost_messages` too.
    pub(super) oversized: Vec<EventId>,
    /// The cancels whose request id an import lacks, with their senders.
    pub(super) cancels_without_id: Vec<(EventId, EventSource)>,
    pub(super) has_untimed_message: bool,
}

impl Session {
    pub(crate) fn new(header: Header) -> Self {
        let mut session = Self {
            header,
            ..Self::default()
        };
        session.connections.ignores_credentials = session.header.mode == RecordingMode::Client;
        session
    }

    pub(crate) fn header(&self) -> &Header {
        &self.header
    }

    /// The wall-clock time from which the times of the events count, if the recording has it.
    pub(crate) fn started(&self) -> Option<SystemTime> {
        self.header.started.time()
    }

    // Events

    /// The id that the next event will get.
    pub(crate) fn next_event(&self) -> EventId {
        EventId::from_index(self.events.len())
    }

    pub(crate) fn event(&self, event: EventId) -> &IndexedEvent {
        &self.events[event.index()]
    }

    /// The time of the last event before `end`.
    pub(crate) fn last_time_before(&self, end: EventId) -> Duration {
        end.previous()
            .map_or(Duration::ZERO, |last| self.event(last).time())
    }

    /// The first event that is later than `now`.
    pub(crate) fn first_event_after(&self, now: Duration) -> EventId {
        EventId::from_index(self.events.partition_point(|event| event.time() <= now))
    }

    /// The events that end a silence, in order.
    pub(crate) fn activity(&self) -> &[EventId] {
        &self.activity
    }

    /// The lines that could not be read.
    pub(crate) fn damaged(&self) -> &[EventId] {
        &self.damaged
    }

    /// The method of a message, if the message is a notification.
    pub(super) fn notification_method(&self, message: MessageId) -> Option<&str> {
        let found = self
            .notifications
            .binary_search_by_key(&message, |(id, _)| *id);
        let (_, name) = self.notifications[found.ok()?];
        Some(&self.names[name])
    }

    // Messages

    /// Every message, in order.
    pub(crate) fn messages(&self) -> impl Iterator<Item = MessageRecord<'_>> {
        let events = self.next_event().all_before();
        events.flat_map(|event| self.messages_in(event))
    }

    /// The messages of one event: none for a marker or noise, and several for a batch.
    pub(crate) fn messages_in(&self, event: EventId) -> impl Iterator<Item = MessageRecord<'_>> {
        let count = match self.batches.items.get(&event) {
            Some(items) => items.len() as u32,
            None => u32::from(self.event(event).has_messages),
        };
        (0..count).map(move |position| self.message(MessageId { event, position }))
    }

    pub(crate) fn message(&self, id: MessageId) -> MessageRecord<'_> {
        let event = self.event(id.event);
        let item = match self.batches.items.get(&id.event) {
            Some(items) => items[id.position as usize],
            None => BatchItem {
                kind: event.kind,
                call: event.call,
            },
        };
        let request_method = item.call.map(|call| &*self.call(call).method);
        let (kind, method) = match item.kind {
            EventKind::Request => (MessageKind::Request, request_method),
            EventKind::Notification => (MessageKind::Notification, self.notification_method(id)),
            _ => (MessageKind::Response, request_method),
        };
        MessageRecord {
            id,
            kind,
            from: event.from,
            method,
            call: item.call,
        }
    }

    /// The response in `event` that belongs to `call`, or else the first response there.
    ///
    /// An error with a null id names no request, but its HTTP exchange can still tie it to a call.
    pub(crate) fn response_in(&self, event: EventId, call: CallId) -> Option<MessageId> {
        let responses = || {
            self.messages_in(event)
                .filter(|message| message.kind == MessageKind::Response)
        };
        let is_own = |message: &MessageRecord| {
            message
                .call
                .is_some_and(|request| self.call_of(request) == call)
        };
        let response = responses().find(is_own).or_else(|| responses().next())?;
        Some(response.id)
    }

    pub(crate) fn request_message(&self, call: CallId) -> MessageId {
        let event = self.call(call).request;
        self.batches.message(call, MessageRole::Request, event)
    }

    /// The message that ended a call. `None` if there is no answer, or it is not JSON-RPC.
    pub(super) fn answer_message(&self, call: CallId) -> Option<MessageId> {
        let (event, _) = self.call(call).answer?;
        if self.event(event).has_messages {
            Some(self.batches.message(call, MessageRole::Answer, event))
        } else {
            None
        }
    }

    // Calls

    pub(crate) fn call(&self, call: CallId) -> &CallRecord {
        &self.calls[call.index()]
    }

    /// The call that a request belongs to. Unless the request is a follow-up, that is its own id.
    pub(crate) fn call_of(&self, request: CallId) -> CallId {
        self.call(request).continues.unwrap_or(request)
    }

    /// Whether a request is a round of its call, and not a request about the call's task.
    ///
    /// When a round is cancelled or fails, so does the call. A failed poll need not end the call.
    pub(crate) fn is_round(&self, request: CallId) -> bool {
        self.call(request).method == self.call(self.call_of(request)).method
    }

    /// How long a call had been waiting at the time `now`, judged by the events before `end`.
    pub(super) fn wait_of(&self, call: CallId, end: EventId, now: Duration) -> RequestWait<'_> {
        let record = self.call(call);
        let since = |event| now.saturating_sub(self.event(event).time());
        let waited = since(record.request);
        let connection = self.connections.view(self.connection_of_call(call), end);
        let client = [connection.identity(), self.identity.before(end)]
            .into_iter()
            .find_map(|identity| identity?.client.as_deref());
        let spawned = self.process.last_before(end).map(|process| process.spawned);
        let exchange = self.event(record.request).http_exchange;
        let transport = self.transport_before(end);
        let may_lack_response_headers = match exchange {
            Some(exchange) => {
                let head = self.http_exchange(exchange).response_head;
                head.is_none_or(|head| head >= end)
            }
            // A host's log shows no HTTP exchanges.
            None => transport == TransportKind::Http,
        };
        RequestWait {
            method: &record.method,
            from: record.from,
            client,
            transport,
            waited,
            since_progress: match record.progress(end) {
                Some((event, _)) if event < self.next_event() => since(event),
                // The progress came in the event that is being added.
                Some(_) => Duration::ZERO,
                None => waited,
            },
            since_start: match spawned {
                Some(spawned) if spawned < record.request => since(spawned),
                _ => waited,
            },
            may_lack_response_headers,
            launch: self.header.launch.as_ref(),
        }
    }

    // HTTP exchanges and connections

    /// All that is known of an HTTP exchange so far.
    pub(crate) fn http_exchange(&self, exchange: HttpExchangeId) -> &HttpExchange {
        &self.http_exchanges[exchange.index()]
    }

    /// The method of the notification that the request's body begins with.
    pub(crate) fn posted_notification(&self, exchange: &HttpExchange) -> Option<&str> {
        let event = exchange.request_body?;
        self.notification_method(MessageId { event, position: 0 })
    }

    pub(crate) fn connection_of(&self, event: EventId) -> ConnectionId {
        let indexed = self.event(event);
        // A marker about a call, such as its deadline, is part of no HTTP exchange.
        let exchange = indexed.http_exchange.or_else(|| {
            let request = self.call(indexed.call?).request;
            self.event(request).http_exchange
        });
        match exchange {
            Some(exchange) => self.http_exchange(exchange).connection,
            None => self.connections.process_at(event),
        }
    }

    pub(crate) fn connection_of_call(&self, call: CallId) -> ConnectionId {
        self.connection_of(self.call(call).request)
    }

    pub(super) fn transport_before(&self, end: EventId) -> TransportKind {
        let detected = self.transport.last_before(end).copied();
        detected.unwrap_or(self.header.transport)
    }

    // Rows

    /// The row of the timeline that shows an event.
    pub(crate) fn row_showing(&self, event: EventId) -> TimelineRow {
        let own_row = TimelineRow {
            event: self.stderr.start_of(event).unwrap_or(event),
            kind: RowKind::Event,
        };
        match self.call_in(own_row) {
            Some(call) if self.rows.binary_search(&own_row).is_err() => TimelineRow {
                event: self.call(call).request,
                kind: RowKind::Call(call),
            },
            _ => own_row,
        }
    }

    /// The call that a row shows or belongs to.
    pub(crate) fn call_in(&self, row: TimelineRow) -> Option<CallId> {
        match row.kind {
            RowKind::Call(call) => Some(call),
            RowKind::Event => Some(self.call_of(self.event(row.event).call?)),
            RowKind::Gap => None,
        }
    }

    // Injected faults

    /// Whether an event belongs to a request, an HTTP exchange or a process that a fault ended.
    pub(crate) fn failed_by_fault(&self, event: EventId) -> bool {
        self.faults.explains(event, self.event(event))
    }

    /// Whether a fault was applied to a handshake, a list or the like before the event `end`.
    pub(crate) fn has_fault_in_setup(&self, end: EventId) -> bool {
        self.faults.first_in_setup.is_some_and(|fault| fault < end)
    }

    // What an import, or a part of a recording, does not show

    /// Whether the header says that the recording does not have this kind of data.
    pub(crate) fn lacks(&self, data: MissingData) -> bool {
        self.header.lacks.contains(&data)
    }

    /// The messages that were too long to keep.
    pub(crate) fn oversized_messages(&self) -> &[EventId] {
        &self.missing.oversized
    }

    /// Whether messages were lost at this event, or could not be read.
    pub(crate) fn has_lost_messages_at(&self, event: EventId) -> bool {
        self.missing.lost_messages.binary_search(&event).is_ok()
    }

    /// Whether the recording shows when each message was sent.
    pub(crate) fn is_timed(&self) -> bool {
        !(self.missing.has_untimed_message
            || self.lacks(MissingData::Times)
            || self.lacks(MissingData::Pauses))
    }

    /// Whether the recording shows how long each request took, even if not when it was sent.
    pub(crate) fn has_durations(&self) -> bool {
        self.is_timed() || self.lacks(MissingData::Pauses)
    }

    /// Whether the messages of `side` were recorded.
    pub(crate) fn has_side(&self, side: EventSource) -> bool {
        match side {
            EventSource::Client => !self.lacks(MissingData::Client),
            _ => !self.lacks(MissingData::Server),
        }
    }

    /// Whether a message may be missing anywhere before the event `end`.
    pub(crate) fn may_lack_messages(&self, end: EventId) -> bool {
        [
            MissingData::Client,
            MissingData::Server,
            MissingData::Messages,
            MissingData::Exchanges,
        ]
        .into_iter()
        .any(|data| self.lacks(data))
            || self
                .missing
                .lost_messages
                .first()
                .is_some_and(|loss| *loss < end)
    }

    /// Whether a call may have ended before the event `end` without the recording showing it.
    pub(super) fn may_hide_end_of(&self, call: &CallRecord, end: EventId) -> bool {
        let lost_messages = &self.missing.lost_messages;
        let next_loss =
            lost_messages.get(lost_messages.partition_point(|loss| *loss < call.request));
        let cancels = &self.missing.cancels_without_id;
        let first_later = cancels.partition_point(|(cancel, _)| *cancel < call.request);
        let next_cancel = cancels[first_later..]
            .iter()
            .find(|(_, from)| *from == call.from);
        let is_client_call = call.from == EventSource::Client && protocol::is_call(&call.method);
        !self.has_side(call.from.peer())
            || (is_client_call && self.lacks(MissingData::Cancels))
            || self.lacks(MissingData::Messages)
            || next_loss.is_some_and(|loss| *loss < end)
            || next_cancel.is_some_and(|(cancel, _)| *cancel < end)
    }
}
