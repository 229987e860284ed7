//! JSON-RPC ids that do not connect a response with exactly one request.

use std::collections::VecDeque;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    NotificationMessage, RequestMessage, ResponseMessage, RuleContext,
};
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::request_name;
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::hosts::RACE;
use crate::analysis::model::{CallId, EventId, Outcome};
use crate::protocol::{JsonRpcId, Message, ResponseBody, SESSION_ID, code};
use crate::recording::{EventSource, MissingData, TransportKind};
use crate::text;

/// `id-mismatch`: a response has a changed form of its request's id.
#[derive(Default)]
pub(super) struct IdMismatch;

impl RuleCheck for IdMismatch {
    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let record = response.record;
        if response.id == Some(&record.id) || !context.is_exact() {
            return;
        }
        // A request that was refused with an HTTP status may never have been read.
        let is_refused = context.http().is_some_and(|http| http.record.is_refused());
        let is_error_without_id = response.id.is_none() && response.answer.error().is_some();
        if is_refused || is_error_without_id {
            return;
        }
        let sent = record.id.json();
        let returned = response.id.map_or("null".to_owned(), JsonRpcId::json);
        let is_same_number = sent.trim_end_matches(".0") == returned.trim_end_matches(".0");
        let severity = if is_same_number {
            Severity::Warning
        } else {
            Severity::Error
        };
        sink.finding(severity, Rule::ID_MISMATCH, context.from, context.event)
            .citing([record.request])
            .caused_by(severity)
            .report(
                format_args!(
                    "{} was sent with id {} and answered with {}.",
                    text::shorten(&record.method, 60),
                    text::shorten(&sent, 40),
                    text::shorten(&returned, 40)
                ),
                "Echo the id exactly as it came, in type and spelling. A peer that compares \
                 strictly never sees this answer, and waits.",
            );
    }
}

/// `unknown-response`: a response to no request, a second response, or a reply to a notification.
#[derive(Default)]
pub(super) struct UnknownResponse {
    /// The latest requests to be answered, each with its response.
    recently_answered: VecDeque<(CallId, EventId)>,
    client: SentMessages,
    server: SentMessages,
    unclear_error: Option<UnclearError>,
}

/// What one side has sent that could cause a response without an id.
#[derive(Default)]
struct SentMessages {
    /// The side's last notification, until a later request from that side has been answered.
    last_notification: Option<EventId>,
    /// How many malformed payloads have not had their error yet. Such an error rightly has no id.
    malformed_count: usize,
}

/// An error without an id that came while requests were in flight.
///
/// The check assumes that the error rejects one of those requests. If every request still gets an
/// answer, the error was a reply to the notification.
struct UnclearError {
    event: EventId,
    notification: Option<EventId>,
    requests: Vec<CallId>,
}

/// The kinds of unknown response, which are reported separately.
#[derive(Hash)]
enum UnknownResponseKind {
    SecondResponse,
    UnknownId,
    NoId,
}

impl UnknownResponse {
    /// The most requests that the check compares a response with.
    const MAX_REQUESTS: usize = 256;
    const ADVICE: &str = "Send one response for each request, with its id, and none for a \
         notification, even an unknown one.";

    fn sent_by(&mut self, side: EventSource) -> &mut SentMessages {
        if side == EventSource::Client {
            &mut self.client
        } else {
            &mut self.server
        }
    }

    /// Looks for a malformed payload or a request that an error without an id may be about, and
    /// returns whether there is one.
    fn find_cause_of_error(
        &mut self,
        context: &RuleContext,
        error: ResponseBody,
        sink: &mut FindingSink,
    ) -> bool {
        let peer = self.sent_by(context.from.peer());
        if peer.malformed_count > 0 {
            peer.malformed_count -= 1;
            return true;
        }
        let notification = peer.last_notification;
        // A peer that says "unknown method" has read the message, and would have returned its id.
        if notification.is_some() && error.error_code() == Some(code::METHOD_NOT_FOUND) {
            return false;
        }
        let requests: Vec<_> = context
            .view
            .awaited_requests()
            .filter(|request| context.call(*request).from != context.from)
            .take(Self::MAX_REQUESTS)
            .collect();
        let age = |request: &CallId| context.since(context.call(*request).request);
        let Some(lowest_age) = requests.iter().map(age).min() else {
            return false;
        };
        // A rejection comes at once, so it is not about a request that had long been waiting.
        for request in &requests {
            if age(request) - lowest_age < RACE {
                sink.mark_explained(*request);
            }
        }
        self.unclear_error = Some(UnclearError {
            event: context.event,
            notification,
            requests,
        });
        true
    }

    /// Handles a response that the model could not pair with a request.
    fn on_unpaired(
        &mut self,
        context: &RuleContext,
        id: Option<&JsonRpcId>,
        answer: ResponseBody,
        sink: &mut FindingSink,
    ) {
        let session = context.session();
        // A resumed stream may repeat responses, and a damaged line may have been the request.
        let is_excused = match context.http() {
            Some(http) => http.record.is_refused() || http.is_resumption(),
            None => context.is_over_http(),
        };
        if is_excused || !session.damaged().is_empty() {
            return;
        }
        if id.is_none()
            && answer.error().is_some()
            && self.find_cause_of_error(context, answer, sink)
        {
            return;
        }
        let answered_before = self.recently_answered.iter().rev().find(|(request, _)| {
            let record = session.call(*request);
            record.from != context.from && Some(&record.id) == id
        });
        let (kind, evidence, problem) = if let Some(&(request, first_response)) = answered_before {
            let problem = format!(
                "answered {} a second time",
                request_name(session.call(request))
            );
            (
                UnknownResponseKind::SecondResponse,
                Some(first_response),
                problem,
            )
        } else if session.lacks(MissingData::Start) {
            return;
        } else if let Some(id) = id {
            let problem = format!(
                "answered id {}, which no open request has",
                text::shorten(&id.json(), 40)
            );
            (UnknownResponseKind::UnknownId, None, problem)
        } else {
            let notification = self.sent_by(context.from.peer()).last_notification;
            let problem = match notification {
                Some(_) => "replied to a notification",
                None => "sent a response without an id, though nothing had been asked",
            };
            (UnknownResponseKind::NoId, notification, problem.to_owned())
        };
        sink.error(Rule::UNKNOWN_RESPONSE, context.from, context.event)
            .citing(evidence)
            .caused_by(kind)
            .report(
                format_args!("The {} {problem}.", context.from.name()),
                Self::ADVICE,
            );
    }
}

impl RuleCheck for UnknownResponse {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let messages = context.folded.messages;
        let is_noise = super::framing::is_noise(context);
        let is_batch = !messages.is_empty() && context.folded.text.starts_with('[');
        if is_noise || is_batch || messages.iter().any(|paired| paired.envelope.flaw.is_some()) {
            self.sent_by(context.from).malformed_count += 1;
        }
        if is_noise {
            return;
        }
        for paired in messages {
            if paired.call.is_none()
                && let Message::Response { id, answer } = &paired.envelope.message
            {
                self.on_unpaired(context, id.as_ref(), *answer, sink);
            }
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let record = response.record;
        self.sent_by(record.from)
            .last_notification
            .take_if(|notification| *notification < record.request);
        if let Some(error) = &mut self.unclear_error {
            error.requests.retain(|request| *request != response.call);
        }
        if let Some(error) = self
            .unclear_error
            .take_if(|error| error.requests.is_empty())
            && let Some(notification) = error.notification
        {
            sink.error(Rule::UNKNOWN_RESPONSE, context.from, error.event)
                .citing([notification])
                .caused_by(UnknownResponseKind::NoId)
                .report(
                    format_args!("The {} replied to a notification.", context.from.name()),
                    Self::ADVICE,
                );
        }
        if self.recently_answered.len() == Self::MAX_REQUESTS {
            self.recently_answered.pop_front();
        }
        self.recently_answered
            .push_back((response.call, context.event));
    }

    fn on_notification(
        &mut self,
        context: &RuleContext,
        _: &NotificationMessage,
        _: &mut FindingSink,
    ) {
        self.sent_by(context.from).last_notification = Some(context.event);
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}

/// `duplicate-id`: one client used an id again while that id was in flight.
#[derive(Default)]
pub(super) struct DuplicateId;

impl RuleCheck for DuplicateId {
    fn on_request(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        let Some(earlier) = request.same_id else {
            return;
        };
        if context.view.status(earlier).outcome == Outcome::Unknown {
            return;
        }
        // Without a session, two HTTP requests may come from clients that look the same.
        let is_one_client = context.view.transport() == TransportKind::Sse
            || context.http().is_none_or(|http| {
                http.request.header(SESSION_ID).is_some() || http.record.calls.contains(&earlier)
            });
        if is_one_client {
            let earlier_record = context.call(earlier);
            sink.error(Rule::DUPLICATE_ID, context.from, context.event)
                .citing([earlier_record.request])
                .report(
                    format_args!(
                        "{} took the id of {}, which was still in flight.",
                        request_name(request.record),
                        request_name(earlier_record)
                    ),
                    "Take ids from one counter for the whole connection. Otherwise an answer or \
                     a cancel may reach the wrong request.",
                );
            sink.mark_explained(earlier);
            sink.mark_explained(request.call);
        }
    }
}
