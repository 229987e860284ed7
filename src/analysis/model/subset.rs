//! A part of a session, with all that the part needs in order to be checked or replayed alone.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::{CallId, EventId, EventKind, HttpExchangeId, MessageKind, RowKind, SessionView};
use crate::protocol::{DISCOVER, INITIALIZE, INITIALIZED, ListKind};
use crate::recording::EventSource;

impl SessionView<'_> {
    /// The `chosen` events and their dependencies.
    ///
    /// A call is always kept whole, with its HTTP exchanges and the other calls of its batches.
    /// Each server process that has a chosen event keeps its start, handshakes, tool lists and end.
    /// A call that was sampled keeps its samples, and the calls that waited beside it.
    /// The other processes are left out, so the part shows no crash that is not its own.
    pub(crate) fn with_dependencies(&self, chosen: &BTreeSet<EventId>) -> BTreeSet<EventId> {
        let mut needed: Vec<_> = chosen.iter().copied().collect();
        needed.extend(self.interruptions(chosen));
        needed.extend(self.context_of(chosen));
        let calls: BTreeSet<_> = chosen
            .iter()
            .flat_map(|event| self.calls_in(*event))
            .collect();
        let stacks = calls.iter().filter_map(|call| self.stacks_during(*call));
        needed.extend(stacks.map(|(event, _)| event));
        needed.extend(self.evidence_for_causes(&Vec::from_iter(calls)));
        self.with_whole_calls(needed)
    }

    /// What came during a chosen call and may explain its wait: the server's own requests, and
    /// anything that may have been meant as the answer.
    fn interruptions(&self, chosen: &BTreeSet<EventId>) -> Vec<EventId> {
        let session = self.session();
        let mut interruptions = Vec::new();
        let mut busy_until = None;
        for row in self.rows() {
            let event = session.event(row.event);
            match (row.kind, event.kind) {
                (RowKind::Call(call), _) if event.from == EventSource::Client => {
                    if !chosen.contains(&row.event) || session.call(call).is_listen() {
                        continue;
                    }
                    busy_until = busy_until.max(Some(self.status(call).end));
                }
                (RowKind::Call(_), _)
                | (RowKind::Event, EventKind::Noise | EventKind::Response)
                    if busy_until.is_some_and(|end| event.time() <= end) =>
                {
                    interruptions.push(row.event);
                }
                _ => {}
            }
        }
        interruptions
    }

    /// The events that set up and end the server processes in which `chosen` events happened.
    fn context_of(&self, chosen: &BTreeSet<EventId>) -> Vec<EventId> {
        let session = self.session();
        let process_of = |event| session.connections.process_at(event);
        let processes: HashSet<_> = chosen.iter().map(|event| process_of(*event)).collect();
        let next_event = self.cursor().next_event;
        let mut context = Vec::new();
        for event in next_event.all_before() {
            let indexed = session.event(event);
            let is_standalone_marker = indexed.call.is_none() && indexed.http_exchange.is_none();
            let is_needed = match indexed.kind {
                EventKind::Damaged => true,
                _ if session.end == Some(event) => true,
                // The last event of the recording shows how long the open calls had waited.
                EventKind::Bookkeeping => is_standalone_marker && event.next() == next_event,
                _ if !processes.contains(&process_of(event)) => false,
                EventKind::Lifecycle => {
                    is_standalone_marker && !self.is_unrelated_crash(event, chosen)
                }
                _ => self.is_setup(event),
            };
            if is_needed {
                context.push(event);
            }
        }
        for (event, _) in session.transport.all_before(next_event) {
            if session.event(*event).http_exchange.is_none() {
                context.push(*event);
            }
        }
        context
    }

    /// Whether an event is a crash, or the end of output before it, that hit no chosen call.
    fn is_unrelated_crash(&self, event: EventId, chosen: &BTreeSet<EventId>) -> bool {
        let session = self.session();
        let states = session.process.all_before(self.cursor().next_event);
        let later_states = &states[states.partition_point(|(changed, _)| *changed < event)..];
        let Some((changed, state)) = later_states.first() else {
            return false;
        };
        if *changed != event || !(state.has_closed_output || state.exit.is_some()) {
            return false;
        }
        let exited = later_states
            .iter()
            .take_while(|(_, later)| later.spawned == state.spawned)
            .find(|(_, later)| later.exit.is_some());
        exited.is_some_and(|(exit, process)| {
            // A listen is open for the whole session, so nearly every part has one.
            let hit_chosen_call = process.orphans.iter().any(|orphan| {
                let call = session.call(*orphan);
                chosen.contains(&call.request) && !call.is_listen()
            });
            process.has_crashed() && !chosen.contains(exit) && !hit_chosen_call
        })
    }

    /// Whether an event holds a part of a handshake, or a request for the tool list.
    fn is_setup(&self, event: EventId) -> bool {
        self.session().messages_in(event).any(|message| {
            let method = message.method.unwrap_or_default();
            message.kind != MessageKind::Response
                && (matches!(method, DISCOVER | INITIALIZE | INITIALIZED)
                    || method == ListKind::Tools.method())
        })
    }

    /// `events`, with every call and HTTP exchange that they touch, and all that those touch.
    fn with_whole_calls(&self, mut events: Vec<EventId>) -> BTreeSet<EventId> {
        let session = self.session();
        let mut by_call = HashMap::<CallId, Vec<EventId>>::default();
        let mut framing = HashMap::<HttpExchangeId, Vec<EventId>>::default();
        for event in self.cursor().next_event.all_before() {
            for call in self.calls_in(event) {
                by_call.entry(call).or_default().push(event);
            }
            let indexed = session.event(event);
            if let Some(exchange) = indexed.http_exchange
                && matches!(indexed.kind, EventKind::Bookkeeping | EventKind::Lifecycle)
            {
                framing.entry(exchange).or_default().push(event);
            }
        }

        let mut kept = BTreeSet::new();
        while let Some(event) = events.pop() {
            if !kept.insert(event) {
                continue;
            }
            // Each list is taken out of its table, so that it is visited only once.
            for call in self.calls_in(event) {
                if let Some(of_call) = by_call.remove(&call) {
                    events.extend(of_call);
                    events.extend(self.events_needed_by(call));
                }
            }
            if let Some(exchange) = session.event(event).http_exchange
                && let Some(of_exchange) = framing.remove(&exchange)
            {
                events.extend(of_exchange);
                for request in self.http_exchange(exchange).calls {
                    events.push(session.call(request).request);
                }
            }
        }
        kept
    }

    /// The events of a call. For a listen, the exit of the server is left out.
    pub(crate) fn events_needed_by(&self, call: CallId) -> Vec<EventId> {
        let session = self.session();
        let mut events = self.events_of(call);
        if session.call(call).is_listen()
            && let Some(lost) = session.call(call).lost
            && session.event(lost).http_exchange.is_none()
        {
            events.retain(|event| *event != lost);
        }
        events
    }

    /// The calls that an event belongs to. A call may be named more than once.
    fn calls_in(&self, event: EventId) -> impl Iterator<Item = CallId> {
        let session = self.session();
        let of_messages = session.messages_in(event).map(|message| message.call);
        of_messages
            .chain([session.event(event).call])
            .filter_map(move |request| Some(session.call_of(request?)))
    }
}
