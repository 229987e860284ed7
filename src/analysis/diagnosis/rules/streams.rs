//! HTTP response streams that end too soon, or deliver their events too late.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    NotificationMessage, ResponseMessage, RuleContext, UnansweredCalls,
};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{mentions, quoted, request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::thresholds::{LONG_PAUSE, ONE_SECOND};
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::analysis::model::{
    CallId, CallRecord, ClientEvidence, CurrentHttpExchange, EventId, HttpExchangeId, HttpMethod,
    IdScope, Outcome, SessionView,
};
use crate::protocol::{ACKNOWLEDGED, CANCELLED, JsonRpcId, PROGRESS};
use crate::recording::{EventSource, Marker, Payload, TransportKind};

/// The client's requests that the current event leaves without a stream to be answered on.
fn requests_cut_off(context: &RuleContext) -> Vec<CallId> {
    if context.from == EventSource::Client || !context.is_close_or_error() {
        return Vec::new();
    }
    let Some(http) = context.http() else {
        return Vec::new();
    };
    if http.record.status != Some(200) {
        return Vec::new();
    }
    let session = context.session();
    let before = context.view_before();
    // With HTTP+SSE, one GET stream brings all of a client's answers.
    let mut requests: Vec<_> = if http.record.method == HttpMethod::Get
        && context.view.transport() == TransportKind::Sse
    {
        before
            .awaited_requests()
            .filter(|request| session.connection_of_call(*request) == context.folded.connection)
            .collect()
    } else {
        http.record.calls.to_vec()
    };
    requests.retain(|&request| {
        let record = session.call(request);
        let is_awaited =
            before.status(request).in_flight && before.response_message(request).is_none();
        // A server is right to close the streams of a session that the client has ended.
        let has_client_left = before.abandoned_at(request).is_some();
        record.from == EventSource::Client && !record.is_listen() && is_awaited && !has_client_left
    });
    requests
}

/// `stream-dropped`: a response stream ended without its response, and was not resumed.
#[derive(Default)]
pub(super) struct StreamDropped {
    /// The calls whose stream has ended and has not been resumed.
    dropped: HashMap<CallId, DroppedStream>,
    /// The calls that each resuming GET has taken over.
    resumed: HashMap<HttpExchangeId, Vec<(CallId, DroppedStream)>>,
    /// The latest SSE `retry` field on each open stream.
    retry_delays: HashMap<HttpExchangeId, Duration>,
    /// The calls whose HTTP response shows why they got no answer.
    flaws: HashMap<CallId, ResponseFlaw>,
}

/// Why an HTTP response with status 200 did not answer its request.
enum ResponseFlaw {
    /// The body was not a stream, and it ended normally.
    NoAnswerInBody { is_empty: bool },
    /// The answer came in an SSE event of this name, which clients skip.
    EventName(String),
}

/// A stream that ended before it brought a call's answer.
#[derive(Clone, Copy)]
struct DroppedStream {
    /// Only a GET in the same scope can resume the stream.
    scope: IdScope,
    end: EventId,
    /// How long the server told the client to wait before it resumes. A server can make the client
    /// poll in this way.
    retry_delay: Duration,
}

impl DroppedStream {
    /// Whether the client should have resumed the stream more than `grace` ago.
    fn is_overdue(&self, view: SessionView, grace: Duration) -> bool {
        view.since(self.end) >= self.retry_delay.saturating_add(grace)
    }
}

impl StreamDropped {
    fn report(&self, view: SessionView, call: CallId, end: EventId, sink: &mut FindingSink) {
        if sink.is_explained(call) {
            return;
        }
        sink.mark_explained(call);
        let record = view.session().call(call);
        let name = request_name(record);
        let lasted = view.before(end).since(record.request);
        let flaw = self.flaws.get(&call);
        let builder = sink
            .error(Rule::STREAM_DROPPED, EventSource::Server, record.request)
            .citing([end])
            .with_duration(lasted)
            .caused_by(flaw.map(std::mem::discriminant));
        match flaw {
            Some(ResponseFlaw::NoAnswerInBody { is_empty }) => {
                let body = if *is_empty {
                    "an empty body"
                } else {
                    "no answer in its body"
                };
                builder.report(
                    format_args!("{name} got HTTP 200 with {body} after {}.", time(lasted)),
                    "The body must hold the JSON-RPC response. Look for a handler that ends the \
                     HTTP response before it has written one.",
                );
            }
            Some(ResponseFlaw::EventName(event_name)) => builder.report(
                format_args!(
                    "The answer to {name} came in an SSE event named {}, which clients skip.",
                    quoted(event_name)
                ),
                "Name the event “message”, or leave out its event line.",
            ),
            None => {
                // The one stream of HTTP+SSE may have been idle since long before the request.
                let was_brief = lasted < SIGNIFICANT_WAIT
                    && view.transport() != TransportKind::Sse
                    && view.session().is_timed();
                let advice = if was_brief {
                    "Look for an error in the server's log, or for a handler that ends the \
                     stream before it has answered."
                } else {
                    "Look for an error in the server's log, or for an idle timeout in a proxy or \
                     load balancer. SSE comments keep a quiet stream open."
                };
                builder.report(
                    format_args!(
                        "The response stream of {name} ended after {} without its response, and \
                         was not resumed.",
                        time(lasted)
                    ),
                    advice,
                );
            }
        }
    }

    fn on_stream_payload(
        &mut self,
        context: &RuleContext,
        http: CurrentHttpExchange,
        payload: &Payload,
    ) {
        if let Some(millis) = payload.sse.retry {
            self.retry_delays
                .insert(http.id, Duration::from_millis(millis));
        }
        if let Some(event_name) = &payload.sse.event {
            for request in context.folded.skipped_responses(context.view) {
                let flaw = ResponseFlaw::EventName(event_name.to_string());
                self.flaws.insert(context.session().call_of(request), flaw);
            }
        }
    }

    fn on_stream_end(&mut self, context: &RuleContext, http: CurrentHttpExchange) {
        let session = context.session();
        let retry_delay = self.retry_delays.remove(&http.id);
        let is_empty = http.response_header("content-length") == Some("0");
        let was_whole_body = context.marker() == Some(&Marker::Close)
            && http.response_header("content-type").is_some()
            && !http.record.is_event_stream;
        for request in requests_cut_off(context) {
            if !session.is_round(request) {
                continue;
            }
            let call = session.call_of(request);
            if is_empty || was_whole_body {
                self.flaws
                    .insert(call, ResponseFlaw::NoAnswerInBody { is_empty });
            }
            let stream = DroppedStream {
                scope: context.folded.scope,
                end: context.event,
                retry_delay: retry_delay.unwrap_or_default(),
            };
            self.dropped.insert(call, stream);
        }
        for (call, mut stream) in self.resumed.remove(&http.id).unwrap_or_default() {
            if context.from != EventSource::Client && context.view_before().status(call).in_flight {
                stream.end = context.event;
                stream.retry_delay = retry_delay.unwrap_or(stream.retry_delay);
                self.dropped.insert(call, stream);
            }
        }
    }

    /// Moves the dropped calls of a scope to the GET that resumes their stream.
    fn on_resumption(&mut self, context: &RuleContext, http: CurrentHttpExchange) {
        let taken_over = self
            .dropped
            .extract_if(|_, stream| stream.scope == context.folded.scope);
        self.resumed.entry(http.id).or_default().extend(taken_over);
    }
}

impl RuleCheck for StreamDropped {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        if let Some(http) = context.http() {
            if let Some(payload) = context.payload() {
                self.on_stream_payload(context, http, payload);
            } else if context.is_close_or_error() {
                self.on_stream_end(context, http);
            } else if http.record.response_head == Some(context.event)
                && http.record.is_event_stream
                && http.is_resumption()
            {
                self.on_resumption(context, http);
            }
        }
        for call in context.folded.stopped {
            if let Some(stream) = self.dropped.remove(call)
                && stream.is_overdue(context.view, SIGNIFICANT_WAIT)
            {
                self.report(context.view, *call, stream.end, sink);
            }
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        _: &mut FindingSink,
    ) {
        let call = context.session().call_of(response.call);
        self.dropped.remove(&call);
        self.flaws.remove(&call);
    }

    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        // A client needs a moment to resume.
        let grace = if unanswered.is_recording_complete() {
            ONE_SECOND
        } else {
            SIGNIFICANT_WAIT
        };
        for &call in &unanswered.calls {
            let Some(stream) = self.dropped.get(&call) else {
                continue;
            };
            if unanswered.cause.is_some() || stream.is_overdue(unanswered.view, grace) {
                self.report(unanswered.view, call, stream.end, sink);
            } else if !stream.retry_delay.is_zero() {
                // The recording ends while the client waits as it was told to.
                sink.mark_explained(call);
            }
        }
    }
}

/// `cancel-collision`: one client's cancel ended another client's call that had the same id.
#[derive(Default)]
pub(super) struct CancelCollision {
    /// The cancels of the last second, oldest first.
    cancels: VecDeque<RecentCancel>,
}

/// A cancel over HTTP, which may still end calls that have its id.
struct RecentCancel {
    event: EventId,
    id: JsonRpcId,
    /// The client that sent the cancel, and the clients whose calls it has ended.
    clients: Vec<ClientEvidence>,
}

impl CancelCollision {
    /// Handles a request that the server has ended in the way that it ends a cancelled one.
    fn on_aborted(&mut self, context: &RuleContext, request: CallId, sink: &mut FindingSink) {
        let record = context.call(request);
        for cancel in &mut self.cancels {
            if cancel.id != record.id || cancel.event <= record.request {
                continue;
            }
            sink.mark_explained(request);
            let client = context.folded.client_of_request(context.view, request);
            if cancel
                .clients
                .iter()
                .any(|other| other.is_provably_not(&client))
            {
                sink.error(Rule::CANCEL_COLLISION, EventSource::Server, record.request)
                    .citing([cancel.event, context.event])
                    .report(
                        format_args!(
                            "{} was ended {} after a different client cancelled its own request \
                             with the same id.",
                            request_name(record),
                            time(context.since(cancel.event))
                        ),
                        "Ids are only unique within one client. Key the table of running \
                         requests by connection or session too, or give each relayed request a \
                         fresh id.",
                    );
            }
            cancel.clients.push(client);
        }
    }
}

impl RuleCheck for CancelCollision {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        if !context.is_over_http() {
            return;
        }
        let expired = self
            .cancels
            .partition_point(|cancel| context.since(cancel.event) > ONE_SECOND);
        self.cancels.drain(..expired);
        // In the modern era, a client cancels a call by closing its stream.
        if context.marker().is_some() {
            for &call in context.folded.stopped {
                self.cancels.push_back(RecentCancel {
                    event: context.event,
                    id: context.call(call).id.clone(),
                    clients: vec![context.folded.client_of_request(context.view, call)],
                });
            }
        }
        if !self.cancels.is_empty() {
            for request in requests_cut_off(context) {
                self.on_aborted(context, request, sink);
            }
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if self.cancels.is_empty() {
            return;
        }
        let was_aborted = match context.view.status(response.call).outcome {
            Outcome::Error => super::cancels::confirms_cancel(response.answer),
            Outcome::ToolError => response
                .answer
                .result()
                .is_some_and(|result| mentions(result.text(), &["cancel", "abort"])),
            _ => false,
        };
        if was_aborted {
            self.on_aborted(context, response.call, sink);
        }
    }

    fn on_notification(
        &mut self,
        context: &RuleContext,
        notification: &NotificationMessage,
        _: &mut FindingSink,
    ) {
        if notification.method == CANCELLED
            && context.from == EventSource::Client
            && context.http().is_some()
            && let Some(params) = notification.params
            && let Some(id) = params.get("requestId")
        {
            self.cancels.push_back(RecentCancel {
                event: context.event,
                id: JsonRpcId::of(id),
                clients: vec![context.folded.client_of_notification(params)],
            });
        }
    }
}

/// `stream-buffered`: the events of a stream were held back, and then came all at once.
#[derive(Default)]
pub(super) struct StreamBuffered {
    /// The open response streams that have brought a notification.
    streams: HashMap<HttpExchangeId, StreamNotifications>,
}

/// The notifications that one stream has brought so far.
struct StreamNotifications {
    first: EventId,
    count: usize,
    progress_count: usize,
}

impl StreamBuffered {
    /// Events that are this close together were written at once.
    const TOGETHER: Duration = Duration::from_millis(50);
    const ADVICE: &str = "Something buffers the response: a reverse proxy, compression \
         middleware or an unflushed writer. Flush after each event, and send X-Accel-Buffering: \
         no.";

    fn check_acknowledgement(context: &RuleContext, listen: &CallRecord, sink: &mut FindingSink) {
        // A server that has answered nothing yet may still be starting.
        let limit = if context.server.response_count > 0 {
            LONG_PAUSE
        } else {
            SIGNIFICANT_WAIT
        };
        let held = context.since(listen.request);
        if held > limit {
            sink.warning(Rule::STREAM_BUFFERED, EventSource::Server, listen.request)
                .citing([context.event])
                .with_duration(held)
                .report(
                    format_args!(
                        "The acknowledgement of {} was held back for {}.",
                        request_name(listen),
                        time(held)
                    ),
                    Self::ADVICE,
                );
        }
    }
}

impl RuleCheck for StreamBuffered {
    fn on_event(&mut self, context: &RuleContext, _: &mut FindingSink) {
        if context.is_close_or_error()
            && let Some(http) = context.http()
        {
            self.streams.remove(&http.id);
        }
    }

    fn on_notification(
        &mut self,
        context: &RuleContext,
        notification: &NotificationMessage,
        sink: &mut FindingSink,
    ) {
        if context.from != EventSource::Server || !context.is_over_http() {
            return;
        }
        if let Some(http) = context.http() {
            let stream = self.streams.entry(http.id).or_insert(StreamNotifications {
                first: context.event,
                count: 0,
                progress_count: 0,
            });
            stream.count += 1;
            if notification.method == PROGRESS {
                stream.progress_count += 1;
            }
        }
        if notification.method == ACKNOWLEDGED
            && let Some(listen) = notification.call
        {
            Self::check_acknowledgement(context, context.call(listen), sink);
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let Some(http) = context.http() else {
            return;
        };
        let Some(stream) = self.streams.get(&http.id) else {
            return;
        };
        let held = context
            .view
            .before(stream.first)
            .since(response.record.request);
        let came_together = context.since(stream.first) < Self::TOGETHER
            && (stream.progress_count >= 2 || stream.count >= 3);
        if held >= ONE_SECOND && came_together && http.record.calls.contains(&response.call) {
            sink.warning(
                Rule::STREAM_BUFFERED,
                EventSource::Server,
                response.record.request,
            )
            .citing([stream.first, context.event])
            .with_duration(held)
            .report(
                format_args!(
                    "The stream of {} was silent for {}, and then {} notifications and the \
                     response came at once.",
                    request_name(response.record),
                    time(held),
                    stream.count
                ),
                Self::ADVICE,
            );
        }
    }
}
