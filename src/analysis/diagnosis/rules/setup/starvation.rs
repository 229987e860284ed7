//! Sessions that get no more answers once another session has opened.
//!
//! A server object answers on the transport that it was connected to last. If all sessions share
//! one object, the answers for an older session are dropped, or go to the newest session.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;

use super::exchange::{announced_endpoint, has_session};
use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{RequestMessage, ResponseMessage, RuleContext};
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::hash::hash_of;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::thresholds::ONE_SECOND;
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::analysis::model::{CallId, ConnectionId, EventId, Party, SessionView};
use crate::protocol::{INITIALIZE, Json, JsonRpcId, ListKind, Message};
use crate::recording::EventSource;

/// The most requests of silent sessions, and the most quick requests, that are remembered.
const MAX_REMEMBERED: usize = 1024;

const ADVICE: &str = "One server object serves all sessions, and answers only on the transport \
     that was connected last. Create a new server object and a new transport for each session.";

/// `shared-server`: an older session gets no answers, or its answer goes to another session.
#[derive(Default)]
pub(in crate::analysis::diagnosis::rules) struct StarvedSession {
    /// The latest message from the server in each session.
    last_heard: HashMap<ConnectionId, EventId>,
    /// The newest session, and the event that opened it.
    newest: Option<(ConnectionId, EventId)>,
    /// The first quick answer to each kind of request, by a hash of the request.
    quick_answers: HashMap<u64, EventId>,
    /// The hash of each call in flight, with its arguments.
    open_calls: HashMap<CallId, u64>,
    /// The requests that were sent in a session that had been silent since a newer one opened.
    suspects: BTreeMap<CallId, SuspectRequest>,
    /// How many of the `suspects` have not been cleared.
    suspect_count: usize,
}

/// A request that may never be answered, because a newer session has taken over the server.
struct SuspectRequest {
    connection: ConnectionId,
    /// The event that opened the newer session.
    newer_session: EventId,
    /// A hash of the method, the tool and the arguments.
    request_hash: u64,
    /// The first later message from the server in this session, which shows that it is served.
    cleared: Option<EventId>,
    /// The first answer that another session got after this request had waited for a second.
    other_served: Option<EventId>,
}

/// Whether a request takes the server no work.
fn is_cheap(method: &str) -> bool {
    method == "ping" || ListKind::of_method(method).is_some()
}

impl StarvedSession {
    fn on_server_message(&mut self, context: &RuleContext, connection: ConnectionId) {
        self.last_heard.insert(connection, context.event);
        if self.suspect_count == 0 {
            return;
        }
        for (call, suspect) in &mut self.suspects {
            if suspect.cleared.is_some() {
                continue;
            }
            if suspect.connection == connection {
                suspect.cleared = Some(context.event);
                self.suspect_count -= 1;
            } else if context.since(context.call(*call).request) >= ONE_SECOND {
                suspect.other_served.get_or_insert(context.event);
            }
        }
    }

    /// Reports a response that no request of its own session has, if an older session awaits it.
    fn check_stray_response(context: &RuleContext, id: &JsonRpcId, sink: &mut FindingSink) {
        let session = context.session();
        let Some(http) = context.http() else {
            return;
        };
        let receiver = http.record.connection;
        if http.record.is_refused() || http.is_resumption() || !has_session(context, receiver) {
            return;
        }
        let Some(request) = context.view.awaited_requests().find(|request| {
            let record = session.call(*request);
            let owner = session.connection_of_call(*request);
            record.id == *id
                && record.from == EventSource::Client
                && owner < receiver
                && has_session(context, owner)
        }) else {
            return;
        };
        let record = session.call(request);
        sink.mark_explained(request);
        sink.mark_symptom(http.id, Rule::SHARED_SERVER);
        if let Some(exchange) = session.event(record.request).http_exchange {
            sink.mark_symptom(exchange, Rule::SHARED_SERVER);
        }
        sink.error(Rule::SHARED_SERVER, EventSource::Server, record.request)
            .citing([context.event])
            .report(
                format_args!(
                    "The answer to {} went to another client's session, which had opened later.",
                    request_name(record)
                ),
                ADVICE,
            );
    }

    /// How long a suspect request has waited in vain, if that is long enough to judge it.
    fn wait_of(view: SessionView, call: CallId, suspect: &SuspectRequest) -> Option<Duration> {
        let end = view.cursor().next_event;
        let has_happened = |event: Option<EventId>| event.is_some_and(|event| event < end);
        let record = view.session().call(call);
        if record.request >= end || has_happened(suspect.cleared) {
            return None;
        }
        let status = view.status(call);
        if status.answer.is_some()
            || status.state.http_error.is_some()
            || status.state.waits_on != Party::Receiver
        {
            return None;
        }
        let waited = match view.abandoned_at(call) {
            Some(left) => status.took().min(view.before(left).since(record.request)),
            None => status.took(),
        };
        let is_overtaken = is_cheap(&record.method) && has_happened(suspect.other_served);
        let limit = if is_overtaken {
            ONE_SECOND
        } else {
            SIGNIFICANT_WAIT
        };
        if waited >= limit { Some(waited) } else { None }
    }

    /// Whether a request with this hash had got a quick answer before the cursor.
    fn was_quick(&self, view: SessionView, request: u64) -> bool {
        let answer = self.quick_answers.get(&request);
        answer.is_some_and(|event| *event < view.cursor().next_event)
    }
}

impl RuleCheck for StarvedSession {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let Some(http) = context.http() else {
            return;
        };
        if context.from != EventSource::Server || http.record.is_refused() {
            return;
        }
        if announced_endpoint(context).is_some() {
            self.newest = Some((http.record.connection, context.event));
        }
        for paired in context.folded.messages {
            if paired.call.is_none()
                && let Message::Response { id: Some(id), .. } = &paired.envelope.message
            {
                Self::check_stray_response(context, id, sink);
            }
        }
        if !context.folded.messages.is_empty() {
            self.on_server_message(context, http.record.connection);
        }
    }

    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        let connection = context.session().connection_of_call(request.call);
        if context.from != EventSource::Client || !has_session(context, connection) {
            return;
        }
        let record = request.record;
        let request_hash = hash_of((
            &record.method,
            &record.subject,
            request.arguments.map(Json::text),
        ));
        self.open_calls.insert(request.call, request_hash);
        if let Some((newest, opened)) = self.newest
            && newest != connection
            && self
                .last_heard
                .get(&connection)
                .is_some_and(|heard| *heard < opened)
            && self.suspects.len() < MAX_REMEMBERED
        {
            let suspect = SuspectRequest {
                connection,
                newer_session: opened,
                request_hash,
                cleared: None,
                other_served: None,
            };
            if self.suspects.insert(request.call, suspect).is_none() {
                self.suspect_count += 1;
            }
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        _: &mut FindingSink,
    ) {
        let request_hash = self.open_calls.remove(&response.call);
        if response.answer.result().is_none() || !has_session(context, response.connection) {
            return;
        }
        let record = response.record;
        if response.method() == INITIALIZE {
            self.newest = Some((response.connection, context.event));
        } else if let Some(request_hash) = request_hash
            && context.since(record.request) < ONE_SECOND
            && self.quick_answers.len() < MAX_REMEMBERED
        {
            for request in [request_hash, hash_of((&record.method, &record.subject))] {
                self.quick_answers.entry(request).or_insert(context.event);
            }
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        let session = view.session();
        let mut starved = Vec::new();
        for (call, suspect) in &self.suspects {
            if !sink.is_explained(*call)
                && let Some(waited) = Self::wait_of(view, *call, suspect)
            {
                starved.push((*call, suspect, waited));
            }
        }
        if starved.is_empty() {
            return;
        }
        // If the newest session that waits is stuck too, the whole server may be blocked.
        let mut stuck = view.open_calls();
        stuck.retain(|call| {
            session.call(*call).from == EventSource::Client
                && view.status(*call).took() >= SIGNIFICANT_WAIT
                && !self.suspects.contains_key(call)
        });
        for (call, suspect, waited) in starved {
            let record = session.call(call);
            let end = view.cursor().next_event;
            let is_other_served = suspect.other_served.is_some_and(|event| event < end);
            if !stuck.is_empty() && !is_other_served {
                continue;
            }
            let (severity, evidence, advice) = if is_cheap(&record.method) {
                (Severity::Error, "takes the server no work", ADVICE)
            } else if self.was_quick(view, suspect.request_hash) {
                (Severity::Error, "was otherwise answered at once", ADVICE)
            } else if self.was_quick(view, hash_of((&record.method, &record.subject))) {
                (
                    Severity::Warning,
                    "was answered at once with other arguments",
                    "Unless these arguments make the call hang, one server object serves all \
                     sessions. Create a new server object for each session. `mcptick doctor` \
                     tells which it is.",
                )
            } else {
                continue;
            };
            if let Some(exchange) = session.event(record.request).http_exchange {
                sink.mark_symptom(exchange, Rule::SHARED_SERVER);
            }
            sink.finding(
                severity,
                Rule::SHARED_SERVER,
                EventSource::Server,
                record.request,
            )
            .citing([suspect.newer_session])
            .with_duration(waited)
            .report(
                format_args!(
                    "A session got nothing more from the server once another session had \
                         opened. {} had no answer after {}, although that request {evidence}.",
                    request_name(record),
                    time(waited)
                ),
                advice,
            );
        }
    }
}
