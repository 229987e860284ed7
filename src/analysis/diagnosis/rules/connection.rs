//! Sessions in which no client could get through to the server.

use foldhash::HashMap;

use super::credentials::{CredentialProblem, is_login_step};
use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    NotificationMessage, RequestMessage, ResponseMessage, RuleContext, UnansweredCalls,
    offered_revisions,
};
use crate::analysis::diagnosis::failure::RequestFailure;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{quoted, request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::thresholds::LONG_PAUSE;
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::analysis::model::{CallId, EventId, History, HttpMethod, Outcome, Session, SessionView};
use crate::protocol::{self, DISCOVER, INITIALIZE, INITIALIZED, Json, ListKind, Revision, code};
use crate::recording::{EventSource, Marker, MissingData, RecordingMode, TransportKind};

const MORE_TIME_TO_CONNECT: &str = "If the server is only slow to start, raise --connect-timeout.";

/// `no-connection`: the last attempt to reach the server failed, and nothing worked after it.
///
/// A client may recover from any refusal, so the check decides at the cursor. It judges the
/// recording as a whole, because a client that tries again often does so on a new connection.
#[derive(Default)]
pub(super) struct NoConnection {
    /// The problem that the client has not recovered from, if there is one.
    problems: History<Option<ConnectionProblem>>,
    /// The HTTP error of the latest call, as long as no call has been answered. This is separate
    /// from `problems`, because a list that works does not mean that calls work.
    refused_calls: History<Option<ConnectionProblem>>,
    /// What is known to be wrong with the client's credentials.
    credentials: History<Option<CredentialProblem>>,
    /// Whether a handshake has succeeded.
    has_connected: bool,
    /// Whether the server has handled a request other than the handshake.
    has_worked: bool,
    has_answered_call: bool,
    /// The revision that each unanswered `initialize` or `server/discover` asks for.
    requested_revisions: HashMap<CallId, String>,
    /// The session's first request, if that is `server/discover` and nothing has followed it.
    lone_probe: Option<CallId>,
    /// The handshake that was answered only after mcptick had given up, and the event of giving up.
    late_handshake: Option<(CallId, EventId)>,
    /// Whether the user stopped the client while it was connecting.
    was_interrupted: bool,
}

/// A failure that may mean that the session does not work.
struct ConnectionProblem {
    failure: RequestFailure,
    kind: ConnectionProblemKind,
}

/// How far the session had come when it failed.
#[derive(Clone, Copy, PartialEq)]
enum ConnectionProblemKind {
    /// The request failed before the session had done any work.
    NeverWorked,
    /// The session had worked, and then the server could no longer be used.
    StoppedWorking,
    /// Other requests worked, but calls got only HTTP errors.
    CallsRefused,
    LoginFailed,
    /// The server offered only revisions that the client had not asked for. The failure's message
    /// lists them.
    OtherRevision,
}

impl NoConnection {
    fn problem(&self) -> Option<&ConnectionProblem> {
        self.problems.latest()?.as_ref()
    }

    fn has_problem(&self, kind: ConnectionProblemKind) -> bool {
        self.problem().is_some_and(|problem| problem.kind == kind)
    }

    fn set_problem(
        &mut self,
        event: EventId,
        kind: ConnectionProblemKind,
        failure: RequestFailure,
    ) {
        self.problems
            .push(event, Some(ConnectionProblem { failure, kind }));
    }

    fn clear_problem(&mut self, event: EventId) {
        if self.problem().is_some() {
            self.problems.push(event, None);
        }
    }

    fn refused_call(&self) -> Option<&ConnectionProblem> {
        self.refused_calls.latest()?.as_ref()
    }

    fn clear_refused_call(&mut self, event: EventId) {
        if self.refused_call().is_some() {
            self.refused_calls.push(event, None);
        }
    }

    /// Follows what the client's requests and its login show about its credentials.
    fn note_credentials(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let known = self.credentials.latest().copied().flatten();
        let mut latest = known;
        if let Some(http) = context.http_at_head(EventSource::Client)
            && http.request.header("authorization").is_some()
        {
            latest = None;
        }
        // Once a login has begun, its outcome will show what is wrong with the credentials.
        let is_login = matches!(context.marker(), Some(Marker::Auth { .. }))
            || context
                .http_at_head(EventSource::Server)
                .is_some_and(|http| is_login_step(context, http));
        if is_login && known != Some(CredentialProblem::ClientRefused) {
            latest = None;
        }
        if let Some(problem) = CredentialProblem::at(context) {
            // Another check may find a better cause in the body, so the head is too early.
            if let Some(http) = context.http()
                && http.record.first_byte.or(http.record.end) == Some(context.event)
                && !sink.is_symptom(http.id)
            {
                sink.mark_symptom(http.id, Rule::NO_CONNECTION);
            }
            // A retry without credentials must not replace what a failed login has shown.
            if problem != CredentialProblem::NoneSent || latest.is_none() {
                latest = Some(problem);
            }
        }
        if latest != known {
            self.credentials.push(context.event, latest);
        }
    }

    fn credentials_at(&self, view: SessionView) -> Option<CredentialProblem> {
        *self.credentials.last_before(view.cursor().next_event)?
    }

    fn on_connected(&mut self, event: EventId) {
        self.has_connected = true;
        self.clear_problem(event);
    }

    fn on_request_handled(&mut self, event: EventId) {
        self.has_worked = true;
        self.clear_problem(event);
    }

    fn on_call_answered(&mut self, event: EventId) {
        self.has_answered_call = true;
        self.clear_refused_call(event);
    }

    /// Notes a call that got an HTTP error, as long as no call has been answered.
    fn on_call_failure(&mut self, context: &RuleContext, failure: &RequestFailure) {
        // A 401 is the start of a login, which is judged separately.
        let is_refusal = failure
            .status
            .is_some_and(|status| status >= 400 && status != 401);
        if is_ordinary_error(failure) {
            self.on_call_answered(context.event);
        } else if is_refusal
            && !self.has_answered_call
            && !context.session().lacks(MissingData::Start)
        {
            let problem = ConnectionProblem {
                failure: failure.clone(),
                kind: ConnectionProblemKind::CallsRefused,
            };
            self.refused_calls.push(context.event, Some(problem));
        }
    }

    /// A JSON-RPC error with the call's own id answers the call, whatever its HTTP status is.
    fn on_call_response(&mut self, context: &RuleContext, response: &ResponseMessage) {
        let is_own_error = response.id == Some(&response.record.id)
            && response
                .answer
                .error_code()
                .is_some_and(|error_code| error_code != code::UNSUPPORTED_VERSION);
        if is_own_error || response.answer.result().is_some() {
            self.on_call_answered(context.event);
        }
        if is_own_error
            && context
                .http()
                .is_some_and(|http| http.record.status == Some(400))
        {
            self.on_request_handled(context.event);
        }
    }

    /// Decides whether a failed request means that the session does not work.
    fn on_failure(
        &mut self,
        context: &RuleContext,
        failure: RequestFailure,
        sink: &mut FindingSink,
    ) {
        let session = context.session();
        let method = failure.method(session);
        let is_handshake = matches!(method, Some(INITIALIZE | DISCOVER));
        if method.is_some_and(protocol::is_call) {
            self.on_call_failure(context, &failure);
        }
        if !is_handshake && is_ordinary_error(&failure) {
            self.on_request_handled(context.event);
            return;
        }
        let (Some(request), Some(method)) = (failure.request, method) else {
            self.on_failure_without_request(context, failure);
            return;
        };
        let has_worked = self.has_worked || session.lacks(MissingData::Start);
        let is_problem = match method {
            INITIALIZE => true,
            DISCOVER => {
                would_show_fallback(context.view) && (!has_worked || affects_all_requests(&failure))
            }
            _ if has_worked => affects_all_requests(&failure) && is_essential(method),
            // A client continues without the other methods, such as a listen or a log level.
            _ => is_essential(method) || !self.has_connected,
        };
        if !is_problem {
            return;
        }
        // An HTTP error ends its request. Any other failure would leave the request `unanswered`.
        let is_http_error = failure.status.is_some_and(|status| status >= 400);
        if !is_http_error && (is_handshake || !has_worked) {
            sink.mark_explained(request);
        }
        let kind = if has_worked {
            ConnectionProblemKind::StoppedWorking
        } else {
            ConnectionProblemKind::NeverWorked
        };
        // After a fallback to HTTP+SSE, the same status means something new.
        let is_repeat = self.problem().is_some_and(|known| {
            failure.repeats(&known.failure, session)
                && context.view.before(known.failure.event).transport() == context.view.transport()
        });
        if !is_repeat {
            self.set_problem(context.event, kind, failure);
        }
    }

    /// Handles a failed notification, a failed GET of HTTP+SSE, or a failed step of a login that
    /// went through the proxy.
    fn on_failure_without_request(&mut self, context: &RuleContext, failure: RequestFailure) {
        let Some(http) = context.http() else {
            return;
        };
        if let Some(known) = self.problem() {
            if known.failure.status == Some(401)
                && is_login_step(context, http)
                && !failure.message.is_empty()
            {
                let failure = RequestFailure {
                    message: failure.message,
                    ..known.failure.clone()
                };
                self.set_problem(context.event, ConnectionProblemKind::LoginFailed, failure);
                return;
            }
            // The failure of a request says more than this one.
            if known.failure.request.is_some() {
                return;
            }
        }
        let ends_handshake =
            failure.notification.as_deref() == Some(INITIALIZED) && !self.has_worked;
        let opens_sse_stream = http.record.method == HttpMethod::Get
            && http.accepts_event_stream()
            && context.view.next_call() == CallId::FIRST;
        if ends_handshake || opens_sse_stream {
            self.set_problem(context.event, ConnectionProblemKind::NeverWorked, failure);
        }
    }

    /// Handles a handshake's result. `requested` is the revision that the client asked for.
    fn on_handshake_result(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        result: Json,
        requested: Option<String>,
    ) {
        let is_probe = response.method() == DISCOVER;
        let offered: Vec<_> = if is_probe {
            offered_revisions(result).collect()
        } else {
            result.get_string("protocolVersion").into_iter().collect()
        };
        let is_other_revision = requested.is_some_and(|requested| {
            !offered.is_empty() && offered.iter().all(|revision| *revision != requested)
        });
        let can_judge = if is_probe {
            would_show_fallback(context.view)
        } else {
            // A modern revision here is an `era-mismatch`.
            !offered.iter().any(|revision| Revision::is_modern(revision))
        };
        // A client that has closed stdin could not have continued in any revision.
        if is_other_revision && can_judge && context.server.shutdown.is_none() {
            let failure =
                RequestFailure::new(context.event, Some(response.call), &offered.join(", "));
            self.set_problem(context.event, ConnectionProblemKind::OtherRevision, failure);
            return;
        }
        // Starting a new session is the correct reaction to a 404.
        if self
            .refused_call()
            .is_some_and(|known| known.failure.status == Some(404))
        {
            self.clear_refused_call(context.event);
        }
        self.on_connected(context.event);
    }

    /// A client that sends another message has accepted the revision that it was offered.
    fn on_client_message(&mut self, event: EventId) {
        if self.has_problem(ConnectionProblemKind::OtherRevision) {
            self.on_connected(event);
        }
    }

    /// Forgets a redirect once the client has sent the redirected request again.
    fn note_followed_redirect(&mut self, context: &RuleContext) {
        if let Some(problem) = self.problem()
            && matches!(problem.failure.status, Some(300..=399))
            && let Some(request) = problem.failure.request
            && let Some(http) = context.http()
            && http.record.request_body == Some(context.event)
            && http.record.calls.contains(&request)
        {
            self.clear_problem(context.event);
        }
    }

    /// Forgets a refusal that the client has answered with a fallback to `initialize`, or to
    /// HTTP+SSE. From here on, only what becomes of that `initialize` counts.
    fn on_initialize(&mut self, context: &RuleContext) {
        let Some(problem) = self.problem() else {
            return;
        };
        let failure = &problem.failure;
        let is_fallback = failure.method(context.session()) == Some(DISCOVER)
            || context.view.before(failure.event).transport() != context.view.transport();
        if is_fallback
            && problem.kind == ConnectionProblemKind::NeverWorked
            && !affects_all_requests(failure)
        {
            self.clear_problem(context.event);
        }
    }

    /// Reports a handshake that was answered only after mcptick had given up on connecting.
    fn check_late_handshake(&self, view: SessionView, sink: &mut FindingSink) {
        let Some((call, given_up)) = self.late_handshake else {
            return;
        };
        if !view.cursor().is_final {
            return;
        }
        let record = view.session().call(call);
        let waited = view.before(given_up).since(record.request);
        sink.error(Rule::NO_CONNECTION, EventSource::Server, record.request)
            .citing([given_up])
            .with_duration(waited)
            .report(
                format_args!(
                    "The session never worked: mcptick gave up on {} after {}, and the answer \
                     came only during the shutdown.",
                    request_name(record),
                    time(waited)
                ),
                MORE_TIME_TO_CONNECT,
            );
    }

    /// Reports a session in which every call got an HTTP error.
    fn check_refused_calls(&self, view: SessionView, sink: &mut FindingSink) {
        let Some(Some(problem)) = self.refused_calls.last_before(view.cursor().next_event) else {
            return;
        };
        // The user may be granting a scope, or another call may still work.
        let may_recover = || {
            let is_call = |call| protocol::is_call(&view.session().call(call).method);
            problem.failure.status == Some(403)
                || view.since(problem.failure.event) < LONG_PAUSE
                || view.open_calls().into_iter().any(is_call)
        };
        if view.cursor().is_final || !may_recover() {
            problem.report(view.session(), self.credentials_at(view), sink);
        }
    }

    /// Reports a client that sent nothing but `server/discover`, and never got its answer.
    fn check_lone_probe(&self, view: SessionView, sink: &mut FindingSink) {
        let Some(probe) = self.lone_probe else {
            return;
        };
        if !view.cursor().is_final || !would_show_fallback(view) {
            return;
        }
        let record = view.session().call(probe);
        let status = view.status(probe);
        // mcptick's own client ends such a session only when it gives up, however soon that is.
        let has_given_up = view.session().header().mode == RecordingMode::Client
            && view.has_ended()
            && !self.was_interrupted
            && !view.process().is_some_and(|process| process.has_crashed());
        let is_overdue = status.took() >= SIGNIFICANT_WAIT;
        if status.outcome != Outcome::Unknown && (is_overdue || has_given_up) {
            let advice = if is_overdue {
                "If the server is older than 2026-07-28, the client must fall back to initialize."
            } else {
                MORE_TIME_TO_CONNECT
            };
            sink.error(Rule::NO_CONNECTION, EventSource::Server, record.request)
                .with_duration(status.took())
                .report(
                    format_args!(
                        "The session never worked: {} had no answer after {}, and the client \
                         tried nothing else.",
                        request_name(record),
                        time(status.took())
                    ),
                    advice,
                );
        }
    }
}

impl ConnectionProblem {
    /// Whether the client has had its chance to recover by the cursor.
    fn is_due(&self, view: SessionView) -> bool {
        let failure = &self.failure;
        match self.kind {
            // A recording that is cut off may only have missed the client's next message.
            ConnectionProblemKind::OtherRevision if view.cursor().is_final => {
                view.has_ended()
                    || view
                        .process()
                        .is_some_and(|process| process.was_told_to_stop)
            }
            _ if view.cursor().is_final => true,
            ConnectionProblemKind::LoginFailed => true,
            // The user may be logging in.
            _ if matches!(failure.status, Some(401 | 403)) => false,
            // The client may be trying something else.
            _ => {
                let is_retry = |call| view.session().call(call).request > failure.event;
                view.since(failure.event) >= LONG_PAUSE
                    && !view.open_calls().into_iter().any(is_retry)
            }
        }
    }

    fn needs_login(&self) -> bool {
        self.kind == ConnectionProblemKind::LoginFailed || self.failure.status == Some(401)
    }

    fn report(
        &self,
        session: &Session,
        mut credentials: Option<CredentialProblem>,
        sink: &mut FindingSink,
    ) {
        let failure = &self.failure;
        if !self.needs_login() && failure.status != Some(403) {
            credentials = None;
        }
        let description = failure.describe(session);
        let mut message = match self.kind {
            ConnectionProblemKind::NeverWorked => {
                format!("The session never worked: {description}.")
            }
            ConnectionProblemKind::StoppedWorking => {
                format!("The session stopped working: {description}.")
            }
            ConnectionProblemKind::CallsRefused => format!("No call ever worked: {description}."),
            ConnectionProblemKind::LoginFailed => {
                format!("The login failed: {}.", quoted(&failure.message))
            }
            ConnectionProblemKind::OtherRevision => format!(
                "The session never worked: the server offered only {}, and the client, which had \
                 asked for another revision, sent nothing more.",
                quoted(&failure.message)
            ),
        };
        let mut advice = self.advice(session);
        if let Some(problem) = credentials {
            message = format!("{message} {}", problem.sentence());
            advice = problem.advice();
        }
        let side = if self.needs_login() || credentials.is_some() {
            EventSource::Client
        } else {
            EventSource::Server
        };
        sink.error(Rule::NO_CONNECTION, side, failure.event)
            .citing(failure.request.map(|request| session.call(request).request))
            .report(message, advice);
        if let Some(request) = failure.request {
            sink.mark_explained(request);
        }
    }

    fn advice(&self, session: &Session) -> &'static str {
        let failure = &self.failure;
        if self.kind == ConnectionProblemKind::OtherRevision
            || failure.code == Some(code::UNSUPPORTED_VERSION)
        {
            return "The two sides have no revision in common. Upgrade the SDK of the older side.";
        }
        if self.needs_login() {
            return "The server wants a token that the client did not get. Log in again, or check \
                 the token, its audience and the client's registration.";
        }
        let is_after_handshake =
            failure.notification.is_some() || failure.method(session).is_some_and(is_essential);
        match failure.status {
            Some(300..=399) => {
                "The client did not follow the redirect. Give it the URL in the \
                 Location header."
            }
            Some(403) => {
                "Check the token's scopes, and the Host and Origin headers that the \
                 server allows."
            }
            Some(404) if is_after_handshake => {
                "The server does not know this session or path. Look for a restart, or for \
                 replicas that do not share their sessions."
            }
            Some(404 | 405) => {
                "Check the URL's path, which is often /mcp or /sse, and the \
                 transport that the client is set to."
            }
            Some(421) => {
                "The server does not accept this Host header. Add the name to its \
                 allowed hosts."
            }
            Some(400..=499) => {
                "Compare the request's headers and body with what the server expects."
            }
            Some(504) => {
                "A proxy or load balancer gave up on the server. Look at its time \
                 limit, and at what the server was waiting for."
            }
            Some(502 | 503) | None if !failure.is_json_rpc_error => {
                "Check that the server is running, that this is its address, and that any proxy \
                 on the way can reach it."
            }
            _ => "Look in the server's log at this moment.",
        }
    }
}

/// Whether the recording would show the `initialize` that follows a refused `server/discover`. On
/// stdio, hosts start a separate process for each of the two.
fn would_show_fallback(view: SessionView) -> bool {
    view.transport() != TransportKind::Stdio
        || view.session().header().mode == RecordingMode::Client
}

/// Whether the server understood the request, so that the error is an ordinary answer to it.
fn is_ordinary_error(failure: &RequestFailure) -> bool {
    match (failure.status, failure.code) {
        (None, Some(error_code)) => error_code != code::UNSUPPORTED_VERSION,
        (None, None) => failure.is_json_rpc_error,
        (Some(400 | 404), Some(error_code)) => matches!(
            error_code,
            code::METHOD_NOT_FOUND
                | code::INVALID_PARAMS
                | code::RESOURCE_NOT_FOUND
                | code::MISSING_CAPABILITY
        ),
        _ => false,
    }
}

/// Whether every other request would fail in the same way.
fn affects_all_requests(failure: &RequestFailure) -> bool {
    !failure.is_json_rpc_error && matches!(failure.status, None | Some(401 | 502..=504))
}

/// Whether a session is useless while this method fails.
fn is_essential(method: &str) -> bool {
    protocol::is_call(method) || ListKind::of_method(method).is_some()
}

/// Whether an `error` event outside any HTTP exchange means that connecting failed. On stdio,
/// mcptick writes such events for other reasons, and a failed start is a `server-crash`.
fn error_means_failed_connection(view: SessionView) -> bool {
    view.transport() != TransportKind::Stdio
        || (view.session().header().mode == RecordingMode::Import && view.process().is_some())
}

impl RuleCheck for NoConnection {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        if self.lone_probe.is_some() && context.server.has_failed_startup(context.view) {
            self.lone_probe = None;
        }
        self.note_credentials(context, sink);
        self.note_followed_redirect(context);
        if let Some(failure) = RequestFailure::of_http(context) {
            self.on_failure(context, failure, sink);
            return;
        }
        let session = context.session();
        let event = context.event;
        match context.marker() {
            // The server may have accepted a second try at the last step of the handshake.
            Some(Marker::Http(head)) if matches!(head.status, Some(200..=299)) => {
                if self
                    .problem()
                    .is_some_and(|known| known.failure.notification.is_some())
                    && let Some(http) = context.http()
                    && session.posted_notification(http.record) == Some(INITIALIZED)
                {
                    self.clear_problem(event);
                }
            }
            Some(Marker::Interrupted) => self.was_interrupted = true,
            Some(Marker::Auth { step, message }) if step == "failed" => {
                let request = self.problem().and_then(|known| known.failure.request);
                let failure = RequestFailure::new(event, request, message);
                self.set_problem(event, ConnectionProblemKind::LoginFailed, failure);
            }
            Some(Marker::Error { message })
                if !context.is_over_http()
                    && !self.has_connected
                    && !self.has_worked
                    && error_means_failed_connection(context.view) =>
            {
                let failure = RequestFailure::new(event, None, message);
                self.set_problem(event, ConnectionProblemKind::NeverWorked, failure);
            }
            _ => {}
        }
        // The messages that could not be recorded may have been the recovery.
        if session.has_lost_messages_at(event) {
            self.on_call_answered(event);
            self.on_request_handled(event);
        }
    }

    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        if context.from != EventSource::Client {
            return;
        }
        self.on_client_message(context.event);
        if protocol::is_call(request.method) {
            self.clear_refused_call(context.event);
        }
        if request.method == INITIALIZE {
            self.on_initialize(context);
        }
        self.late_handshake = None;
        let is_first_probe = request.method == DISCOVER && request.call == CallId::FIRST;
        self.lone_probe = is_first_probe.then_some(request.call);
        let revision = match request.method {
            DISCOVER => request.revision.clone(),
            INITIALIZE => request.param("protocolVersion").and_then(Json::string),
            _ => None,
        };
        if let Some(revision) = revision {
            self.requested_revisions
                .insert(request.call, revision.into_owned());
        }
    }

    fn on_notification(
        &mut self,
        context: &RuleContext,
        _: &NotificationMessage,
        _: &mut FindingSink,
    ) {
        if context.from == EventSource::Client {
            self.on_client_message(context.event);
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if context.from != EventSource::Server {
            return;
        }
        self.lone_probe = None;
        if protocol::is_call(response.method()) {
            self.on_call_response(context, response);
        }
        let requested = self.requested_revisions.remove(&response.call);
        if let Some(shutdown) = context.server.shutdown
            && response.record.request < shutdown.event
            && context
                .server
                .is_own_first_handshake(context.session(), response.record)
        {
            self.late_handshake
                .get_or_insert((response.call, shutdown.event));
            return;
        }
        if let Some(result) = response.answer.result() {
            if response.is_handshake() {
                self.on_handshake_result(context, response, result, requested);
            } else {
                self.on_request_handled(context.event);
            }
        } else if let Some(failure) = RequestFailure::of_response(context, response) {
            self.on_failure(context, failure, sink);
        }
    }

    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        if !self.has_problem(ConnectionProblemKind::LoginFailed) {
            return;
        }
        // The calls that had been refused were waiting for the login.
        for (call, _) in unanswered.sent_by_client() {
            if unanswered.view.status(call).state.http_error.is_some() {
                sink.mark_explained(call);
            }
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        if let Some(Some(problem)) = self.problems.last_before(view.cursor().next_event) {
            if problem.is_due(view) {
                problem.report(view.session(), self.credentials_at(view), sink);
            }
        } else {
            self.check_refused_calls(view, sink);
            self.check_lone_probe(view, sink);
            self.check_late_handshake(view, sink);
        }
    }
}
