//! Waits on `subscriptions/listen`: a server that does not acknowledge the listen, and a client
//! that waits although the server did.

use std::time::Duration;

use foldhash::HashSet;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    NotificationMessage, RequestMessage, ResponseMessage, RuleContext, is_own_client,
};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::thresholds::{LONG_PAUSE, ONE_SECOND};
use crate::analysis::hosts::{ListenLimit, SIGNIFICANT_WAIT};
use crate::analysis::model::{
    CallId, EventId, InvalidAcknowledgement, RowKind, SessionView, TimelineRow,
};
use crate::protocol::{ACKNOWLEDGED, DISCOVER, INITIALIZE, LISTEN, meta};
use crate::recording::{EventSource, TransportKind};

/// A client that opened its session with a listen, has no valid acknowledgement, and has asked for
/// nothing since. Claude Code waits like this before it asks for a server's tools.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AcknowledgementWait {
    pub(crate) listen: CallId,
    pub(crate) waited: Duration,
    /// How long this client waits, if that has been measured.
    pub(crate) limit: Option<ListenLimit>,
}

impl AcknowledgementWait {
    /// The wait that is going on at the cursor, once it has lasted 2 s.
    pub(crate) fn at(view: &SessionView) -> Option<Self> {
        let listen = view.opening_listen()?;
        let waited = view.since(view.session().call(listen).request);
        let is_leaving = view
            .process()
            .is_some_and(|process| process.was_told_to_stop);
        let is_waiting = view.status(listen).in_flight && view.owes_acknowledgement(listen);
        if !is_waiting || is_leaving || waited <= LONG_PAUSE || is_own_client(*view, listen) {
            return None;
        }
        Some(Self {
            listen,
            waited,
            limit: listen_limit(*view, listen),
        })
    }

    /// How much longer the client waits by default, if its limit is known and has not passed.
    pub(crate) fn time_left(&self) -> Option<Duration> {
        self.limit?.default_wait().checked_sub(self.waited)
    }
}

/// How long the client of a listen waits for the acknowledgement, if that has been measured.
fn listen_limit(view: SessionView, listen: CallId) -> Option<ListenLimit> {
    ListenLimit::of(view.client_of_call(listen)?, view.transport())
}

/// A sentence about what the recording shows in place of a valid acknowledgement.
pub(crate) fn why_unacknowledged(view: &SessionView, listen: CallId) -> &'static str {
    let is_stdio = view.transport() == TransportKind::Stdio;
    let is_response_head = |event| view.session().event(event).from == EventSource::Server;
    match view.invalid_acknowledgement(listen) {
        Some((_, InvalidAcknowledgement::NoId)) => {
            "An acknowledgement came, but without the subscriptionId in its _meta."
        }
        Some((_, InvalidAcknowledgement::OtherId)) => {
            "An acknowledgement came, but its subscriptionId is not the listen's id."
        }
        None if is_stdio && view.last_heard().is_none() => {
            "Nothing came from the server: no acknowledgement, or a slow start."
        }
        None if is_stdio => "The server sent no acknowledgement.",
        None if view.http_events_of(listen).any(is_response_head) => {
            "The response's headers came, but no acknowledgement."
        }
        None => "No response headers came either, as when a proxy buffers the stream.",
    }
}

/// A wait on a listen that the client has just ended.
#[derive(Clone, Copy)]
struct EndedWait {
    listen: CallId,
    waited: Duration,
    end: EventId,
}

impl EndedWait {
    /// The timeline's row for the silence before the end, or else the listen's own row.
    fn row(self, view: SessionView) -> TimelineRow {
        let gap = TimelineRow {
            event: self.end,
            kind: RowKind::Gap,
        };
        if view.rows().binary_search(&gap).is_ok() {
            gap
        } else {
            view.row_of(self.listen)
        }
    }

    /// A sentence about the `MCP_TIMEOUT` that would cause this wait. Empty if none would.
    fn timeout_sentence(self, view: SessionView) -> String {
        if let Some(limit) = listen_limit(view, self.listen)
            && let Some(setting) = limit.setting_that_explains(self.waited)
        {
            format!(
                " In {limit} this wait matches MCP_TIMEOUT={}.",
                setting.as_millis()
            )
        } else {
            String::new()
        }
    }
}

/// `listen-wait`: the client had a valid acknowledgement, asked for nothing for a while, then
/// cancelled the listen and continued.
#[derive(Default)]
pub(super) struct ListenWait {
    /// A wait that the client ended by cancelling the listen. It counts if a request follows.
    cancelled: Option<EndedWait>,
    /// A wait that the client ended by opening another listen. It counts if the cancel follows.
    reopened: Option<EndedWait>,
}

impl ListenWait {
    /// The wait that the current event ends, if the client was silent on an acknowledged listen.
    fn ended_wait(context: &RuleContext) -> Option<EndedWait> {
        let before = context.view_before();
        let waited = before.since(before.last_startup_step()?);
        let listen = before.next_call().previous()?;
        if waited <= LONG_PAUSE
            || !context.call(listen).is_listen()
            || is_own_client(before, listen)
            || before.acknowledgement(listen).is_none()
        {
            return None;
        }
        let open = before.open_calls();
        if !open.contains(&listen) || !open.iter().all(|call| context.call(*call).is_listen()) {
            return None;
        }
        Some(EndedWait {
            listen,
            waited,
            end: context.event,
        })
    }

    fn report(view: SessionView, wait: EndedWait, sink: &mut FindingSink) {
        let record = view.session().call(wait.listen);
        let advice = if listen_limit(view, wait.listen).is_some() {
            "Claude Code goes on as soon as it has a valid acknowledgement. Look for buffering \
             between the place of this recording and the host."
        } else {
            "The server is not at fault: a listen stays open until it is cancelled. Make the \
             client go on when the acknowledgement has come."
        };
        sink.warning(Rule::LISTEN_WAIT, EventSource::Client, record.request)
            .citing(view.acknowledgement(wait.listen))
            .citing([wait.end])
            .with_duration(wait.waited)
            .marking(wait.row(view))
            .report(
                format_args!(
                    "The client sent nothing for {} while only {} was open, then cancelled it \
                     and went on. The server had acknowledged it and had no request to \
                     answer.{}",
                    time(wait.waited),
                    request_name(record),
                    wait.timeout_sentence(view)
                ),
                advice,
            );
    }
}

impl RuleCheck for ListenWait {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        if context.from != EventSource::Client || context.folded.stopped.is_empty() {
            return;
        }
        if let Some(wait) = self.reopened.take()
            && context.folded.stopped.contains(&wait.listen)
            && context.since(wait.end) < ONE_SECOND
        {
            Self::report(context.view, wait, sink);
        } else {
            self.cancelled = Self::ended_wait(context);
        }
    }

    fn on_request(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        if context.from != EventSource::Client {
            return;
        }
        // A handshake means that another client is starting, and not that this one continues.
        let is_handshake = matches!(request.method, DISCOVER | INITIALIZE);
        if let Some(wait) = self.cancelled.take()
            && !is_handshake
            && context.since(wait.end) < LONG_PAUSE
        {
            Self::report(context.view, wait, sink);
        } else if request.method == LISTEN {
            self.reopened = Self::ended_wait(context);
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}

/// `listen-unacknowledged`: a listen's first message was not a valid acknowledgement, or came late.
#[derive(Default)]
pub(super) struct ListenUnacknowledged {
    /// The listens on which no valid message has come yet.
    silent_listens: HashSet<CallId>,
    /// A wait that the client has just ended. If a request follows, the client's limit ended it.
    cancelled: Option<EndedWait>,
}

impl ListenUnacknowledged {
    /// `end` is the event that ended the wait, and `how_it_ended` follows the time in the message.
    fn report(
        view: SessionView,
        listen: CallId,
        end: Option<EventId>,
        how_it_ended: &str,
        sink: &mut FindingSink,
    ) {
        let record = view.session().call(listen);
        let waited = view.since(record.request);
        let invalid = view.invalid_acknowledgement(listen).map(|(event, _)| event);
        sink.warning(
            Rule::LISTEN_UNACKNOWLEDGED,
            EventSource::Server,
            record.request,
        )
        .citing(invalid)
        .citing(end)
        .with_duration(waited)
        .report(
            format_args!(
                "{} had no valid acknowledgement after {}{how_it_ended}. {}",
                request_name(record),
                time(waited),
                why_unacknowledged(&view, listen)
            ),
            Self::advice(view, listen),
        );
    }

    /// Replaces the general finding, now that the wait is known to have delayed the client.
    fn report_delayed_client(context: &RuleContext, wait: EndedWait, sink: &mut FindingSink) {
        let before = context.view.before(wait.end);
        let record = context.call(wait.listen);
        let invalid = before
            .invalid_acknowledgement(wait.listen)
            .map(|(event, _)| event);
        sink.withdraw(Rule::LISTEN_UNACKNOWLEDGED, EventSource::Server, wait.end);
        sink.warning(
            Rule::LISTEN_UNACKNOWLEDGED,
            EventSource::Server,
            record.request,
        )
        .citing(invalid)
        .citing([wait.end])
        .with_duration(wait.waited)
        .caused_by("delayed client")
        .marking(wait.row(context.view))
        .report(
            format_args!(
                "The client waited {} for a valid acknowledgement of {} and asked for \
                     nothing, then cancelled it and went on. {}{}",
                time(wait.waited),
                request_name(record),
                why_unacknowledged(&before, wait.listen),
                wait.timeout_sentence(before)
            ),
            Self::advice(before, wait.listen),
        );
    }

    fn advice(view: SessionView, listen: CallId) -> String {
        let mut advice = if view.invalid_acknowledgement(listen).is_some() {
            format!(
                "Put the listen's id, with its type, in the acknowledgement's _meta under {}. \
                 Check that no gateway drops or changes it.",
                meta::SUBSCRIPTION_ID
            )
        } else {
            let buffering = match view.transport() {
                TransportKind::Stdio => "Check that stdout is flushed.",
                _ => {
                    "If the server does, look for buffering on the way: a reverse proxy, \
                     compression, or a writer that is not flushed."
                }
            };
            format!(
                "Send {ACKNOWLEDGED} at once, with the listen's id as the subscriptionId in \
                 _meta. {buffering}"
            )
        };
        if listen_limit(view, listen).is_some() {
            advice.push_str(
                " Until then a lower MCP_TIMEOUT shortens the wait; long tool calls \
                 belong under MCP_TOOL_TIMEOUT.",
            );
        }
        advice
    }

    /// Whether a listen has waited too long, or has got an invalid acknowledgement.
    fn is_faulty(view: SessionView, listen: CallId) -> bool {
        // A server that is still starting has not read the listen yet, so it gets more time.
        let has_started = view.process().is_none() || view.last_heard().is_some();
        let limit = if has_started {
            LONG_PAUSE
        } else {
            SIGNIFICANT_WAIT
        };
        view.since(view.session().call(listen).request) > limit
            || view.invalid_acknowledgement(listen).is_some()
    }

    /// Reports a late acknowledgement on stdio. Over HTTP, that is `stream-buffered`.
    fn on_acknowledgement(context: &RuleContext, listen: CallId, sink: &mut FindingSink) {
        let record = context.call(listen);
        let waited = context.since(record.request);
        let had_started = context
            .server
            .first_message
            .is_some_and(|first| first < record.request);
        if context.http().is_none() && had_started && waited > LONG_PAUSE {
            sink.warning(
                Rule::LISTEN_UNACKNOWLEDGED,
                EventSource::Server,
                record.request,
            )
            .citing([context.event])
            .with_duration(waited)
            .report(
                format_args!(
                    "{} was acknowledged only after {}.",
                    request_name(record),
                    time(waited)
                ),
                Self::advice(context.view, listen),
            );
        }
    }
}

impl RuleCheck for ListenUnacknowledged {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        for &listen in context.folded.stopped.iter().chain(context.folded.lost) {
            if !self.silent_listens.remove(&listen) {
                continue;
            }
            let before = context.view_before();
            if context.from == EventSource::Client
                && let Some(wait) = AcknowledgementWait::at(&before)
                && wait.listen == listen
            {
                self.cancelled = Some(EndedWait {
                    listen,
                    waited: wait.waited,
                    end: context.event,
                });
            }
            if Self::is_faulty(before, listen) {
                Self::report(before, listen, Some(context.event), ", when it ended", sink);
            }
        }
    }

    fn on_request(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        if let Some(wait) = self.cancelled.take()
            && context.since(wait.end) < LONG_PAUSE
        {
            Self::report_delayed_client(context, wait, sink);
        }
        if request.method == LISTEN {
            self.silent_listens.insert(request.call);
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if response.record.is_listen()
            && self.silent_listens.remove(&response.call)
            && response.answer.result().is_some()
        {
            let how_it_ended = ", when a bare result ended it";
            Self::report(
                context.view,
                response.call,
                Some(context.event),
                how_it_ended,
                sink,
            );
        }
    }

    fn on_notification(
        &mut self,
        context: &RuleContext,
        notification: &NotificationMessage,
        sink: &mut FindingSink,
    ) {
        let Some(listen) = notification.call else {
            return;
        };
        if context.from != EventSource::Server || !self.silent_listens.remove(&listen) {
            return;
        }
        if notification.method == ACKNOWLEDGED {
            Self::on_acknowledgement(context, listen, sink);
        } else {
            let how_it_ended = ", when a notification came on it";
            Self::report(
                context.view,
                listen,
                Some(context.event),
                how_it_ended,
                sink,
            );
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        for listen in view.open_calls() {
            if view.owes_acknowledgement(listen)
                && view.first_notification(listen).is_none()
                && Self::is_faulty(view, listen)
            {
                Self::report(view, listen, None, "", sink);
            }
        }
    }

    fn on_restart(&mut self) {
        self.cancelled = None;
    }
}
