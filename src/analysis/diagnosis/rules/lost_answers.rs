//! What a client does when an injected fault keeps an answer from it.

use std::collections::VecDeque;
use std::fmt;

use foldhash::HashMap;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    NotificationMessage, RequestMessage, ResponseMessage, RuleContext,
};
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::hash::hash_of;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::analysis::model::{CallId, EventId, HttpMethod, Outcome, SessionView};
use crate::protocol::{CANCELLED, DISCOVER, Era, INITIALIZE, Json, JsonRpcId, schema};
use crate::recording::{EventSource, FaultAction, FaultEvent, FaultStep, Marker, TransportKind};

/// How many of the latest faults are watched for a reaction.
const MAX_WATCHED: usize = 1000;

/// `never-gave-up` and `ran-twice`.
#[derive(Default)]
pub(super) struct LostAnswers {
    /// A hash of what each request of the client asks for. Empty without fault rules.
    request_hashes: HashMap<CallId, u64>,
    all: Vec<LostAnswer>,
    /// The positions in `all` of the lost answers to which the client may still react.
    watched: VecDeque<usize>,
    /// For a request that repeats a tool call, the position of that call in `all`.
    repeats: HashMap<CallId, usize>,
}

/// A request whose answer the client did not get, or did not get in time.
struct LostAnswer {
    request: CallId,
    action: FaultAction,
    /// The event at which the proxy applied the fault.
    applied: EventId,
    /// The client cancelled the request or sent it again, or something else ended its wait.
    wait_end: Option<EventId>,
    /// The client went away, in a way that cancels nothing.
    left: Option<EventId>,
}

impl LostAnswer {
    fn has_stopped_waiting(&self) -> bool {
        self.wait_end.is_some() || self.left.is_some()
    }

    /// Notes that the client has closed its stream, its session or the server's stdin.
    fn on_client_left(&mut self, context: &RuleContext) {
        let record = context.call(self.request);
        // For a handshake, and for a modern request over HTTP, leaving is the only way to cancel.
        let is_cancel = matches!(&*record.method, INITIALIZE | DISCOVER)
            || (record.era == Era::Modern && context.is_over_http());
        if is_cancel {
            self.wait_end.get_or_insert(context.event);
        } else {
            self.left.get_or_insert(context.event);
        }
    }

    /// Notes whether a marker ends the wait: the client has left, or the answer's stream has ended.
    fn on_marker(&mut self, context: &RuleContext, marker: &Marker) {
        let session = context.session();
        let is_from_client = context.from == EventSource::Client;
        let is_same_client = context.folded.connection == session.connection_of_call(self.request);
        let own_exchange = session
            .event(context.call(self.request).request)
            .http_exchange;
        let http = context.http();
        let is_own_stream = http.is_some_and(|http| {
            if context.view.transport() == TransportKind::Sse {
                is_same_client && http.record.method == HttpMethod::Get
            } else {
                Some(http.id) == own_exchange
            }
        });
        let is_delete = http.is_some_and(|http| http.record.method == HttpMethod::Delete);
        let has_left = match marker {
            Marker::Eof | Marker::Signal { .. } => true,
            Marker::Close => is_own_stream,
            Marker::Http(_) => is_delete && is_same_client,
            _ => false,
        };
        // After `drop`, the proxy keeps the response to a POST open when the server ends it.
        let is_kept_open = self.action == FaultAction::Drop
            && http.is_some_and(|http| http.record.method == HttpMethod::Post);
        let has_stream_ended = match marker {
            Marker::Eof | Marker::Exit(_) => true,
            Marker::Close if context.from == EventSource::Recorder => {
                is_own_stream && context.view.transport() == TransportKind::Sse
            }
            Marker::Close | Marker::Error { .. } => is_own_stream && !is_kept_open,
            _ => false,
        };
        if is_from_client && has_left {
            self.on_client_left(context);
        } else if has_stream_ended && !self.is_delay() && self.left.is_none() {
            self.wait_end.get_or_insert(context.event);
        }
    }

    fn is_delay(&self) -> bool {
        matches!(self.action, FaultAction::Delay { .. })
    }

    /// Reports a client that keeps waiting for an answer that will never come.
    fn report_wait(&self, view: SessionView, sink: &mut FindingSink) {
        let end = view.cursor().next_event;
        let is_endless = matches!(self.action, FaultAction::Drop | FaultAction::Cancel { .. });
        if !is_endless || self.applied >= end || self.wait_end.is_some_and(|event| event < end) {
            return;
        }
        let left = self.left.filter(|event| *event < end);
        let wait = match left {
            Some(left) => view.wait_at(self.request, left),
            None => view.wait_so_far(self.request),
        };
        if wait.waited < SIGNIFICANT_WAIT {
            return;
        }
        let limit_ahead = wait
            .senders_limits()
            .into_iter()
            .filter(|own| wait.time_against(&own.limit) < own.limit.length)
            .min_by_key(|own| own.limit.length);
        let is_over = left.is_some() || view.cursor().is_final;
        let severity = if is_over && limit_ahead.is_none() {
            Severity::Warning
        } else {
            Severity::Info
        };
        let record = view.session().call(self.request);
        let message = fmt::from_fn(|f| {
            write!(
                f,
                "After the injected {}, the client waited {} for {}, and did not cancel it or \
                 send it again.",
                self.action,
                time(wait.waited),
                request_name(record)
            )?;
            match limit_ahead {
                Some(limit) => write!(f, " Its limit of {limit} had not passed."),
                None => Ok(()),
            }
        });
        sink.finding(
            severity,
            Rule::NEVER_GAVE_UP,
            EventSource::Client,
            record.request,
        )
        .citing([self.applied])
        .citing(left)
        .with_duration(wait.waited)
        .caused_by((&record.method, &record.subject))
        .report(
            message,
            "Give every request a time limit, and cancel the request when the limit passes. If \
             the client has a longer limit, let the session run until then.",
        );
    }

    /// Reports that the server has run the tool a second time, for the request `repeat`.
    fn report_repeat(&self, context: &RuleContext, repeat: CallId, sink: &mut FindingSink) {
        let session = context.session();
        let first = context.call(self.request);
        let first_run = match context.view.status(session.call_of(self.request)).outcome {
            Outcome::Ok | Outcome::Late => "had already run",
            Outcome::Unanswered => "had already received",
            _ => return,
        };
        let name = first.subject.as_deref().unwrap_or_default();
        let tool = [repeat, self.request].into_iter().find_map(|request| {
            let connection = session.connection_of_call(request);
            context.server.tools.last_listed(connection, name)
        });
        let (severity, about_tool) = match tool {
            Some(tool) if is_safe_to_repeat(tool.definition.json()) => return,
            Some(_) => (
                Severity::Warning,
                "The tool is not marked as idempotent or read-only.",
            ),
            None => (
                Severity::Info,
                "The recording has no list that says whether the tool is idempotent.",
            ),
        };
        let second = context.call(repeat);
        sink.finding(
            severity,
            Rule::RAN_TWICE,
            EventSource::Client,
            second.request,
        )
        .citing([first.request, self.applied])
        .caused_by(name)
        .report(
            format_args!(
                "After the injected {}, the client sent {} with the same arguments, and the \
                 server ran it. The server {first_run} {}. {about_tool}",
                self.action,
                request_name(second),
                request_name(first)
            ),
            "A call without an answer may still have had its effects. Repeat a call only if the \
             tool has idempotentHint or readOnlyHint, or if the user agrees.",
        );
    }
}

fn is_safe_to_repeat(tool: Json) -> bool {
    let has_hint = |hint: &str| tool.at(&["annotations", hint]).is_some_and(Json::is_true);
    has_hint("idempotentHint") || has_hint("readOnlyHint")
}

impl LostAnswers {
    /// The position in `watched` of the latest lost answer that meets a condition.
    fn find_watched(&self, is_wanted: impl Fn(&LostAnswer) -> bool) -> Option<usize> {
        self.watched
            .iter()
            .rposition(|position| is_wanted(&self.all[*position]))
    }

    fn on_fault(&mut self, context: &RuleContext, fault: &FaultEvent, request: CallId) {
        if fault.step == FaultStep::Applied {
            return self.watch(context, fault.action, request);
        }
        let Some(index) = self.find_watched(|lost| lost.request == request) else {
            return;
        };
        let lost = &mut self.all[self.watched[index]];
        if fault.step == FaultStep::ClientLeft {
            lost.on_client_left(context);
        } else if fault.step == FaultStep::Released && !lost.has_stopped_waiting() {
            self.watched.remove(index);
        }
    }

    /// Begins to watch how the client reacts to a fault on `request`.
    fn watch(&mut self, context: &RuleContext, action: FaultAction, request: CallId) {
        let is_refused = matches!(action, FaultAction::Status { .. });
        if is_refused || context.call(request).is_listen() {
            return;
        }
        let call = context.session().call_of(request);
        let earlier_stop = context.view_before().stop(call);
        self.watched.push_back(self.all.len());
        self.all.push(LostAnswer {
            request,
            action,
            applied: context.event,
            wait_end: earlier_stop.map(|stop| stop.event),
            left: None,
        });
        if self.watched.len() > MAX_WATCHED
            && let Some(oldest) = self.watched.pop_front()
        {
            self.all[oldest].wait_end.get_or_insert(context.event);
        }
    }
}

impl RuleCheck for LostAnswers {
    fn on_event(&mut self, context: &RuleContext, _: &mut FindingSink) {
        match context.marker() {
            Some(Marker::Fault(fault)) => {
                if let Some(request) = context.session().event(context.event).call {
                    self.on_fault(context, fault, request);
                }
            }
            Some(marker) => {
                for position in &self.watched {
                    self.all[*position].on_marker(context, marker);
                }
            }
            None => {}
        }
    }

    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        if context.session().header().faults.is_empty() || context.from != EventSource::Client {
            return;
        }
        let asked = hash_of((
            request.method,
            request.record.subject.as_deref(),
            request.arguments.and_then(schema::value_of),
            request.param("requestState").map(Json::text),
            request.param("inputResponses").map(Json::text),
        ));
        self.request_hashes.insert(request.call, asked);
        let client = context.view.client_of_call(request.call);
        let repeated = self.find_watched(|lost| {
            self.request_hashes.get(&lost.request) == Some(&asked)
                && context.view.client_of_call(lost.request) == client
                // A client that still waits for a delayed answer may want both calls.
                && (!lost.is_delay() || lost.has_stopped_waiting())
        });
        if let Some(position) = repeated.and_then(|index| self.watched.remove(index)) {
            self.all[position].wait_end.get_or_insert(context.event);
            if request.method == "tools/call" {
                self.repeats.insert(request.call, position);
            }
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        // After an injected cancel, whatever the server still answers reaches the client.
        let answered = self.find_watched(|lost| {
            lost.request == response.call && matches!(lost.action, FaultAction::Cancel { .. })
        });
        if let Some(position) = answered.and_then(|index| self.watched.remove(index)) {
            self.all[position].wait_end.get_or_insert(context.event);
        }
        if let Some(position) = self.repeats.remove(&response.call)
            && let Some(result) = response.final_result()
            && !result.get("isError").is_some_and(Json::is_true)
        {
            self.all[position].report_repeat(context, response.call, sink);
        }
    }

    fn on_notification(
        &mut self,
        context: &RuleContext,
        notification: &NotificationMessage,
        _: &mut FindingSink,
    ) {
        if notification.method != CANCELLED || context.from != EventSource::Client {
            return;
        }
        // The model pairs no cancel with a request that the server has answered.
        let id = notification
            .params
            .and_then(|params| params.get("requestId"))
            .map(JsonRpcId::of);
        let session = context.session();
        let has_id = |lost: &LostAnswer| Some(&context.call(lost.request).id) == id.as_ref();
        let is_same_client = |lost: &LostAnswer| {
            session.connection_of_call(lost.request) == context.folded.connection
        };
        // Without a session (scope 0), the connection of a notification is a guess.
        let cancelled = self
            .find_watched(|lost| has_id(lost) && is_same_client(lost))
            .or_else(|| self.find_watched(|lost| has_id(lost) && context.folded.scope == 0));
        if let Some(index) = cancelled {
            let lost = &mut self.all[self.watched[index]];
            lost.wait_end.get_or_insert(context.event);
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        for lost in &self.all {
            lost.report_wait(view, sink);
        }
    }
}
