//! Missing answers that no more specific rule has explained.

use std::fmt::{self, Display};
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    RequestMessage, ResponseMessage, RuleContext, UnansweredCalls,
};
use crate::analysis::diagnosis::evidence::WaitEvidence;
use crate::analysis::diagnosis::failure::{SHUTDOWN_WORDS, is_shutdown_code};
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{mentions, quoted, request_name, time, time_if_known};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::server_state::{ClientShutdown, ServerProcessState};
use crate::analysis::diagnosis::thresholds::ONE_SECOND;
use crate::analysis::diagnosis::time_limit::PassedLimit;
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::analysis::model::{CallId, CallRecord, EventId, Party, SessionView};
use crate::platform;
use crate::recording::{EventSource, Marker, MissingData, RecordingMode, TransportKind};

/// `closed-early`: the client shut the server down while requests were in flight.
#[derive(Default)]
pub(super) struct ClosedEarly;

impl ClosedEarly {
    /// Reports a request if the shutdown came soon after the request. Returns whether it reported.
    ///
    /// `outcome` continues the sentence "…, which".
    fn check(
        view: SessionView,
        server: &ServerProcessState,
        shutdown: ClientShutdown,
        record: &CallRecord,
        outcome: impl Display,
        sink: &mut FindingSink,
    ) -> bool {
        let waited = view.before(shutdown.event).since(record.request);
        // The recorder signals a server only to get the stacks of a stall.
        let is_for_stacks = view.session().event(shutdown.event).from == EventSource::Recorder;
        if record.request >= shutdown.event || waited >= SIGNIFICANT_WAIT || is_for_stacks {
            return false;
        }
        if server.is_own_first_handshake(view.session(), record) {
            return false;
        }
        // A request that had stalled has a cause of its own, which a merged finding would hide.
        let stalled = (waited >= ONE_SECOND).then_some((&record.method, &record.subject));
        let action = match shutdown.signal {
            Some(signal) => format!("sent the server {}", platform::signal::name(signal)),
            None => "closed the server's stdin".to_owned(),
        };
        sink.warning(Rule::CLOSED_EARLY, EventSource::Client, record.request)
            .citing([shutdown.event])
            .caused_by(stalled)
            .with_duration(waited)
            .report(
                format_args!(
                    "The client {action} {} after sending {}, which {outcome}.",
                    time(waited),
                    request_name(record)
                ),
                "Keep stdin open until every answer has come. Closing it asks the server to shut \
                 down, and most servers then drop their work; `printf … | server` closes it at \
                 once.",
            );
        true
    }
}

impl RuleCheck for ClosedEarly {
    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let Some(shutdown) = context.server.shutdown else {
            return;
        };
        if context.from != EventSource::Server || response.record.is_listen() {
            return;
        }
        let Some(message) = response.answer.error_message() else {
            return;
        };
        // An error that is not about the shutdown would have come even without the shutdown.
        let is_about_shutdown =
            is_shutdown_code(response.answer.error_code()) || mentions(&message, &SHUTDOWN_WORDS);
        let was_awaited = context.view.status(response.call).stop.is_none();
        if was_awaited && is_about_shutdown {
            let outcome = format_args!("then failed with {}", quoted(&message));
            Self::check(
                context.view,
                context.server,
                shutdown,
                response.record,
                outcome,
                sink,
            );
        }
    }

    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        let Some(shutdown) = unanswered.server.shutdown else {
            return;
        };
        let elapsed = unanswered.view.since(shutdown.event);
        // A server that keeps working until it is killed has dropped nothing. It hangs.
        let kept_running = elapsed >= SIGNIFICANT_WAIT && shutdown.signal.is_none();
        let outcome = match unanswered.cause {
            Some((_, Marker::Exit(exit))) => {
                let was_killed = exit.code.is_none_or(|code| code > 128);
                if kept_running && was_killed {
                    return;
                }
                format!("was dropped: the server {exit} {} later", time(elapsed))
            }
            // The answer may have come just after the recording stopped.
            None if elapsed < SIGNIFICANT_WAIT => return,
            _ if kept_running => return,
            _ => format!(
                "had no answer {} later, though the server was still running",
                time(elapsed)
            ),
        };
        for (call, record) in unanswered.sent_by_client() {
            if !sink.is_explained(call)
                && Self::check(
                    unanswered.view,
                    unanswered.server,
                    shutdown,
                    record,
                    &outcome,
                    sink,
                )
            {
                sink.mark_explained(call);
            }
        }
    }
}

/// `unanswered`: a request was neither answered nor cancelled.
#[derive(Default)]
pub(super) struct UnansweredRequest {
    /// For each request without a response, how many responses the server had sent before it.
    responses_before: HashMap<CallId, usize>,
    /// The requests that got 202 on Streamable HTTP, where the answer belongs in that response.
    accepted: HashSet<CallId>,
}

impl UnansweredRequest {
    fn report(&self, unanswered: &UnansweredCalls, call: CallId, sink: &mut FindingSink) {
        let UnansweredCalls {
            view,
            server,
            cause,
            ..
        } = *unanswered;
        let session = view.session();
        let record = session.call(call);
        let is_from_server = record.from == EventSource::Server;
        let client_left = match server.shutdown {
            // A client cannot answer once it has closed the server's stdin.
            Some(shutdown) if is_from_server => Some(shutdown.event),
            _ => view.abandoned_at(call),
        };
        if is_from_server && client_left.is_some_and(|left| left < record.request) {
            // The server asked a client that had already left.
            return;
        }
        let waited = match client_left {
            _ if !session.is_timed() => Duration::ZERO,
            Some(left) => view.before(left).since(record.request),
            None => view.since(record.request),
        };
        let damaged = damaged_line_after(view, record.request);
        let severity = if is_excusable(unanswered, record, waited, client_left.is_some()) {
            Severity::Info
        } else if damaged.is_some() {
            Severity::Warning
        } else {
            Severity::Error
        };
        let was_accepted = self.accepted.contains(&call);
        let evidence = WaitEvidence::new(view, server, call);
        let limit = passed_limit(unanswered, call);

        let message = fmt::from_fn(|f| {
            write!(
                f,
                "{} was never answered nor cancelled. It had waited {} when ",
                request_name(record),
                time_if_known(session, waited)
            )?;
            match cause.map(|(_, marker)| marker) {
                _ if client_left.is_some() => f.write_str("the client left."),
                Some(Marker::Exit(exit)) => write!(f, "the server {exit}."),
                Some(Marker::Spawn { .. }) => f.write_str("the server was restarted."),
                Some(Marker::Failed { message, .. }) => {
                    write!(f, "mcptick gave up on it with {}.", quoted(message))
                }
                Some(Marker::Error { message }) => {
                    write!(f, "the connection failed with {}.", quoted(message))
                }
                Some(_) => f.write_str("the connection closed."),
                None => f.write_str("the recording stopped."),
            }?;
            write!(f, "{limit}")?;
            if was_accepted {
                f.write_str(" Its POST got 202 Accepted, which carries no answer.")?;
            } else if !is_from_server && !matches!(cause, Some((_, Marker::Error { .. }))) {
                self.describe_server(f, view, server, call, &evidence)?;
            }
            if let Some(damaged) = damaged {
                let line = session.event(damaged).location.line;
                write!(f, " Line {line} is damaged, and may have been the answer.")?;
            }
            Ok(())
        });
        let stderr = if is_from_server {
            None
        } else {
            evidence.stderr.event()
        };
        sink.finding(
            severity,
            Rule::UNANSWERED,
            record.from.peer(),
            record.request,
        )
        .citing(cause.map(|(event, _)| event))
        .citing(stderr)
        .with_proven_cause(evidence.is_conclusive())
        .with_duration(waited)
        .caused_by((&record.method, &record.subject))
        .report(
            message,
            advice(
                unanswered,
                record,
                severity,
                was_accepted,
                &evidence,
                &limit,
            ),
        );
    }

    /// Writes what the server did while `call` was waiting.
    fn describe_server(
        &self,
        f: &mut fmt::Formatter,
        view: SessionView,
        server: &ServerProcessState,
        call: CallId,
        evidence: &WaitEvidence,
    ) -> fmt::Result {
        let session = view.session();
        let is_process_recorded = server.spawned.is_some() && !session.lacks(MissingData::Process);
        let subject = if is_process_recorded {
            "The process was alive all that time, and"
        } else {
            "Meanwhile the server"
        };
        let other_answers = self
            .responses_before
            .get(&call)
            .map_or(0, |before| server.response_count - before);
        match (
            other_answers,
            server
                .last_answered
                .map(|last| request_name(session.call(last))),
        ) {
            (1, Some(last)) => write!(f, " {subject} answered only {last}.")?,
            (2.., Some(last)) => write!(
                f,
                " {subject} answered {other_answers} other requests, most recently {last}."
            )?,
            _ => write!(f, " {subject} answered nothing else.")?,
        }
        write!(f, "{evidence}")?;
        if is_process_recorded && server.stderr.last_line().is_none() {
            f.write_str(" Its stderr was empty.")?;
        } else if is_process_recorded && evidence.stderr.event().is_none() {
            f.write_str(" Its stderr said nothing about this request.")?;
        }
        Ok(())
    }
}

impl RuleCheck for UnansweredRequest {
    fn on_event(&mut self, context: &RuleContext, _: &mut FindingSink) {
        if let Some(http) = context.http()
            && http.record.status == Some(202)
            && context.view.transport() == TransportKind::Http
        {
            self.accepted.extend(&http.record.calls);
        }
    }

    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        self.responses_before
            .insert(request.call, context.server.response_count);
    }

    fn on_response(&mut self, _: &RuleContext, response: &ResponseMessage, _: &mut FindingSink) {
        self.responses_before.remove(&response.call);
    }

    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        for &call in &unanswered.calls {
            // mcptick's own client may have been waiting for its user to log in.
            let is_receivers_turn = unanswered.view.status(call).state.waits_on == Party::Receiver;
            if is_receivers_turn && !sink.is_explained(call) {
                self.report(unanswered, call, sink);
            }
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}

/// The limit of the client that ended the wait for a request, if one fits.
fn passed_limit(unanswered: &UnansweredCalls, call: CallId) -> PassedLimit {
    let view = unanswered.view;
    let session = view.session();
    let record = session.call(call);
    // mcptick's own client has no host's limits.
    if record.from != EventSource::Client
        || session.header().mode == RecordingMode::Client
        || !session.is_timed()
    {
        return PassedLimit::Unknown;
    }
    let shutdown = unanswered.server.shutdown.map(|shutdown| shutdown.event);
    match view.abandoned_at(call).or(shutdown) {
        Some(left) if left > record.request => {
            PassedLimit::of_unanswered(&view.wait_at(call, left), true)
        }
        _ => PassedLimit::of_unanswered(&view.wait_so_far(call), false),
    }
}

/// Whether a missing answer need not be a fault, because it was not due when the wait ended.
fn is_excusable(
    unanswered: &UnansweredCalls,
    record: &CallRecord,
    waited: Duration,
    has_client_left: bool,
) -> bool {
    let is_from_server = record.from == EventSource::Server;
    let needs_person = is_from_server && !matches!(&*record.method, "ping" | "roots/list");
    let was_sent_after_shutdown = unanswered
        .server
        .shutdown
        .is_some_and(|shutdown| shutdown.event < record.request);
    let has_given_up = has_client_left || unanswered.is_recording_complete();
    let session = unanswered.view.session();
    if has_given_up && unanswered.server.is_own_first_handshake(session, record) {
        return false;
    }
    let grace = if has_client_left || is_from_server {
        SIGNIFICANT_WAIT
    } else if unanswered.cause.is_some() {
        // The process or the stream has ended, so the answer could not have come later.
        Duration::ZERO
    } else if unanswered.is_recording_complete() {
        ONE_SECOND
    } else {
        SIGNIFICANT_WAIT
    };
    waited < grace || needs_person || was_sent_after_shutdown
}

/// The first damaged line after `event`. A damaged last line does not count: the recorder was
/// stopped while it wrote that line, and the request had waited until then.
fn damaged_line_after(view: SessionView, event: EventId) -> Option<EventId> {
    let damaged = view.session().damaged();
    let first = *damaged.get(damaged.partition_point(|line| *line < event))?;
    (first.next() < view.cursor().next_event).then_some(first)
}

fn advice(
    unanswered: &UnansweredCalls,
    record: &CallRecord,
    severity: Severity,
    was_accepted: bool,
    evidence: &WaitEvidence,
    limit: &PassedLimit,
) -> &'static str {
    if was_accepted {
        "On Streamable HTTP, 202 is only for notifications and responses. Answer a request in \
         its own POST, with 200 and JSON or an event stream."
    } else if severity == Severity::Info {
        "The answer may just not have been due yet. Record for longer to be sure."
    } else if record.from == EventSource::Server {
        "A client must answer every request from the server, at least with error -32601."
    } else if matches!(unanswered.cause, Some((_, Marker::Error { .. }))) {
        "Check that the server is running, and that this is its address."
    } else if let Some(advice) = limit.own_advice()
        && !evidence.names_cause()
    {
        advice
    } else if evidence.recent_progress().is_some() && !evidence.names_cause() {
        "The work was still advancing. Wait for longer, or run the work as a task."
    } else {
        evidence.advice()
    }
}
