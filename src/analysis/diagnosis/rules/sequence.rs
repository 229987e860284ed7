//! Requests that depend on an earlier answer: that of the handshake, a page or an input round.

use foldhash::HashMap;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    NotificationMessage, RequestMessage, ResponseMessage, RuleContext,
};
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::hash::hash_of;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{mentions, quoted, request_name};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::analysis::model::{CallId, ConnectionId};
use crate::protocol::{INITIALIZE, INITIALIZED, InterimResult, Json, ListKind, SESSION_ID, code};
use crate::recording::{EventSource, Marker};

/// `before-initialized`: a request was sent before `initialize` had been answered.
#[derive(Default)]
pub(super) struct BeforeInitialized {
    /// The connections whose `initialize` is in flight.
    handshakes: HashMap<ConnectionId, OpenHandshake>,
    /// The unanswered requests that did not wait, each with whether `notifications/initialized`
    /// had been sent before it.
    early_requests: HashMap<CallId, bool>,
}

/// An `initialize` that is in flight.
struct OpenHandshake {
    call: CallId,
    /// Whether the client has already sent `notifications/initialized`.
    has_sent_initialized: bool,
}

impl BeforeInitialized {
    /// `consequence` continues the message, if the early request did harm.
    fn report(
        context: &RuleContext,
        request: CallId,
        consequence: Option<&str>,
        sink: &mut FindingSink,
    ) {
        let record = context.call(request);
        let (severity, advice) = match consequence {
            Some(_) => (
                Severity::Warning,
                "Wait for the answer to initialize, then send notifications/initialized, and \
                 only then other requests.",
            ),
            None => (
                Severity::Info,
                "Most servers accept this, so it is rarely the cause of a missing answer. The \
                 specification still asks clients to wait.",
            ),
        };
        sink.finding(
            severity,
            Rule::BEFORE_INITIALIZED,
            EventSource::Client,
            record.request,
        )
        .citing([context.event])
        .report(
            format_args!(
                "{} was sent before initialize had been answered{}.",
                request_name(record),
                consequence.unwrap_or_default()
            ),
            advice,
        );
    }
}

impl RuleCheck for BeforeInitialized {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let Some(Marker::Exit(exit)) = context.marker() else {
            return;
        };
        let stderr = context.server.stderr.likely_cause();
        let stderr_blames_order = stderr.is_some_and(|line| mentions(&line.text, &["initializ"]));
        // A server that wrote to stderr and never answered `initialize` may have had another error.
        let has_no_other_cause =
            (self.handshakes.is_empty() || stderr.is_none()) && context.server.shutdown.is_none();
        if !stderr_blames_order && !has_no_other_cause {
            return;
        }
        for &request in context.folded.lost {
            if self.early_requests.contains_key(&request)
                && context.since(context.call(request).request) < SIGNIFICANT_WAIT
            {
                let consequence = format!(", and the server then {exit}");
                Self::report(context, request, Some(&consequence), sink);
            }
        }
    }

    fn on_request(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        // An HTTP client that knows its session or its revision has finished its handshake.
        let has_header = |name| {
            context
                .http()
                .is_some_and(|http| http.request.header(name).is_some())
        };
        if context.from != EventSource::Client
            || has_header(SESSION_ID)
            || has_header("mcp-protocol-version")
        {
            return;
        }
        let connection = context.folded.connection;
        if request.method == INITIALIZE {
            let handshake = OpenHandshake {
                call: request.call,
                has_sent_initialized: false,
            };
            self.handshakes.insert(connection, handshake);
        } else if let Some(handshake) = self.handshakes.get(&connection)
            && request.method != "ping"
            && !request.names_modern_revision()
        {
            self.early_requests
                .insert(request.call, handshake.has_sent_initialized);
            Self::report(context, request.call, None, sink);
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if self
            .handshakes
            .get(&response.connection)
            .is_some_and(|handshake| handshake.call == response.call)
        {
            self.handshakes.remove(&response.connection);
        }
        let Some(followed_initialized) = self.early_requests.remove(&response.call) else {
            return;
        };
        let Some(message) = response.answer.error_message() else {
            return;
        };
        let was_refused_as_early = match response.answer.error_code() {
            _ if mentions(&message, &["initializ", "not ready", "session"]) => true,
            Some(code::INVALID_REQUEST) => true,
            Some(code::METHOD_NOT_FOUND) => false,
            _ => !followed_initialized,
        };
        if was_refused_as_early {
            let consequence = format!(", and was refused with {}", quoted(&message));
            Self::report(context, response.call, Some(&consequence), sink);
        }
    }

    fn on_notification(
        &mut self,
        context: &RuleContext,
        notification: &NotificationMessage,
        _: &mut FindingSink,
    ) {
        if notification.method == INITIALIZED
            && let Some(handshake) = self.handshakes.get_mut(&context.folded.connection)
        {
            handshake.has_sent_initialized = true;
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}

/// `cursor-loop`: `nextCursor` leads back to an earlier page of the same listing.
#[derive(Default)]
pub(super) struct CursorLoop {
    /// For each listing, the page that each cursor leads to. Pages are counted from 0.
    pages: HashMap<(ConnectionId, ListKind), HashMap<u64, usize>>,
    /// The page that each unanswered list request asks for.
    requested_pages: HashMap<CallId, usize>,
}

fn cursor_hash(cursor: Option<Json>) -> Option<u64> {
    cursor?.string().map(hash_of)
}

impl RuleCheck for CursorLoop {
    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        let Some(kind) = ListKind::of_method(request.method) else {
            return;
        };
        if !context.is_exact() {
            return;
        }
        let pages = self
            .pages
            .entry((context.folded.connection, kind))
            .or_default();
        let page = match cursor_hash(request.param("cursor")) {
            Some(cursor) => *pages.entry(cursor).or_insert(1),
            None => {
                pages.clear();
                0
            }
        };
        self.requested_pages.insert(request.call, page);
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let Some(kind) = ListKind::of_method(response.method()) else {
            return;
        };
        let Some(page) = self.requested_pages.remove(&response.call) else {
            return;
        };
        let next_cursor = response
            .answer
            .result()
            .and_then(|result| result.get("nextCursor"));
        let Some(next_cursor) = cursor_hash(next_cursor) else {
            return;
        };
        let pages = self.pages.entry((response.connection, kind)).or_default();
        let next_page = *pages.entry(next_cursor).or_insert(page + 1);
        if next_page <= page && context.is_exact() {
            sink.error(Rule::CURSOR_LOOP, EventSource::Server, context.event)
                .caused_by(kind)
                .report(
                    format_args!(
                        "The nextCursor on page {} of {} leads back to page {}, so the list \
                         never ends.",
                        page + 1,
                        kind.method(),
                        next_page + 1
                    ),
                    "Honour the request's cursor, and leave nextCursor out on the last page. An \
                     empty string is a cursor too.",
                );
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}

/// `input-required-empty` for the server's half of an input round, and `request-state-altered` for
/// the client's half.
#[derive(Default)]
pub(super) struct InputRounds {
    /// For each call that waits for a retry, a hash of the `requestState` to be sent back.
    given_states: HashMap<CallId, Option<u64>>,
}

fn state_hash(state: Json) -> u64 {
    hash_of(state.string().unwrap_or_else(|| state.compact().into()))
}

impl RuleCheck for InputRounds {
    fn on_request(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        let session = context.session();
        if !session.is_round(request.call) {
            return;
        }
        let Some(given) = self.given_states.remove(&session.call_of(request.call)) else {
            return;
        };
        let sent_back = request.param("requestState").map(state_hash);
        if given == sent_back || !context.is_exact() {
            return;
        }
        let problem = match (given, sent_back) {
            (Some(_), Some(_)) => "changed the requestState that the server gave it",
            (Some(_), None) => "dropped the requestState that the server gave it",
            (None, _) => "has a requestState, though the server gave none",
        };
        sink.error(
            Rule::REQUEST_STATE_ALTERED,
            EventSource::Client,
            context.event,
        )
        .caused_by(problem)
        .report(
            format_args!("The retry {} {problem}.", request_name(request.record)),
            "Echo requestState exactly, without parsing it, and leave it out where there was \
                 none.",
        );
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if response.result_type.as_deref() != Some("input_required") || !context.is_exact() {
            return;
        }
        let interim = response
            .answer
            .result()
            .and_then(|result| InterimResult::of(result, false));
        let Some(InterimResult::InputRequired { requests, state }) = interim else {
            return;
        };
        if requests.is_none() && state.is_none() {
            sink.error(
                Rule::INPUT_REQUIRED_EMPTY,
                EventSource::Server,
                context.event,
            )
            .citing([response.record.request])
            .report(
                format_args!(
                    "{} was answered with input_required, but with neither inputRequests nor \
                         requestState, so the client cannot continue.",
                    request_name(response.record)
                ),
                "Include at least one of them. A gateway must relay both, and not only the \
                     resultType.",
            );
        } else {
            let call = context.session().call_of(response.call);
            self.given_states.insert(call, state.map(state_hash));
        }
    }
}
