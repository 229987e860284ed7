//! A stdio server that runs, but was started in a way in which it cannot answer.

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    RequestMessage, RuleContext, UnansweredCalls, has_timed_out,
};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{request_name, time_if_known};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::server_state::ServerProcessState;
use crate::analysis::diagnosis::startup::StartupCause;
use crate::analysis::diagnosis::thresholds::ONE_SECOND;
use crate::analysis::model::{CallId, EventId, SessionView};
use crate::protocol::{DISCOVER, INITIALIZE};
use crate::recording::{EventSource, Marker};

/// `wrong-startup`: the server sent no message, and its command or its output shows why.
#[derive(Default)]
pub(super) struct WrongStartup {
    /// The first request that timed out before the server had sent a message.
    timed_out: Option<CallId>,
    /// The event at which that request was reported.
    reported_at: Option<EventId>,
    /// Whether the client's own messages come back on stdout.
    is_echoed: bool,
}

/// Takes back `stdout-noise` if the text on stdout is only a sign of the cause.
pub(super) fn withdraw_noise(
    server: &ServerProcessState,
    cause: &StartupCause,
    sink: &mut FindingSink,
) {
    if cause.explains_stdout
        && let Some(spawned) = server.spawned
    {
        sink.withdraw(Rule::STDOUT_NOISE, EventSource::Server, spawned);
    }
}

fn report(
    view: SessionView,
    server: &ServerProcessState,
    call: CallId,
    cause: &StartupCause,
    sink: &mut FindingSink,
) {
    let record = view.session().call(call);
    let waited = view.status(call).took();
    let stderr = server.stderr.about_call(view, call);
    let error = match stderr.error {
        Some(error) if Some(error.event) != cause.event => stderr.to_string(),
        _ => String::new(),
    };
    withdraw_noise(server, cause, sink);
    sink.error(Rule::WRONG_STARTUP, EventSource::Server, record.request)
        .citing(cause.event)
        .with_duration(waited)
        .caused_by(cause.advice)
        .report(
            format_args!(
                "{} got no answer for {}. {}{error}",
                request_name(record),
                time_if_known(view.session(), waited),
                cause.summary
            ),
            cause.advice,
        );
}

impl WrongStartup {
    /// Replaces the finding by `gave-up`. The server has sent a message after all, so it was only
    /// slow to start.
    fn replace_by_gave_up(
        context: &RuleContext,
        call: CallId,
        since: EventId,
        sink: &mut FindingSink,
    ) {
        sink.withdraw(Rule::WRONG_STARTUP, EventSource::Server, since);
        let record = context.call(call);
        sink.error(Rule::GAVE_UP, EventSource::Server, record.request)
            .citing([context.event])
            .caused_by((&record.method, &record.subject))
            .report(
                format_args!(
                    "The client gave up on {} before the server had finished starting.",
                    request_name(record)
                ),
                "Answer the handshake first, and do the slow part of the start afterwards.",
            );
    }
}

impl RuleCheck for WrongStartup {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let view = context.view;
        if self.is_echoed {
            for &call in context.folded.stopped {
                sink.mark_explained(call);
            }
            return;
        }
        if context.server.first_message.is_some() {
            if let (Some(call), Some(since)) = (self.timed_out.take(), self.reported_at) {
                Self::replace_by_gave_up(context, call, since, sink);
            }
            return;
        }
        for &call in context.folded.stopped {
            if has_timed_out(view, call) {
                self.timed_out.get_or_insert(call);
            }
        }
        // A prompt has no newline, so it may be recorded only after the client has given up.
        if let Some(call) = self.timed_out
            && let Some(cause) = context.server.cause_of_silence(view)
        {
            for &stopped in context.folded.stopped {
                sink.mark_explained(stopped);
            }
            withdraw_noise(context.server, &cause, sink);
            if self.reported_at.is_none() {
                self.reported_at = Some(context.event);
                sink.withdraw(
                    Rule::GAVE_UP,
                    EventSource::Server,
                    context.call(call).request,
                );
                report(view, context.server, call, &cause, sink);
            }
        }
    }

    fn on_request(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        let is_echo = context.from == EventSource::Server
            && context.server.first_message == Some(context.event)
            && matches!(request.method, INITIALIZE | DISCOVER)
            && !context.is_over_http();
        if is_echo {
            self.is_echoed = true;
            sink.error(Rule::WRONG_STARTUP, EventSource::Server, context.event)
                .report(
                    format_args!(
                        "The client's own {} came back on stdout. A terminal (TTY) between the \
                         two echoes its input.",
                        request_name(request.record)
                    ),
                    "Start the server without a terminal: remove -t from docker, podman, kubectl \
                     or ssh.",
                );
        }
    }

    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        let view = unanswered.view;
        if !self.is_echoed && self.reported_at.is_none() {
            let Some((call, record)) = unanswered.sent_by_client().last() else {
                return;
            };
            let Some(cause) = unanswered.server.cause_of_silence(view) else {
                return;
            };
            let is_too_soon = view.session().is_timed() && view.since(record.request) < ONE_SECOND;
            // `server-crash` names the cause of an exit.
            let has_crashed = unanswered.server.shutdown.is_none()
                && matches!(unanswered.cause, Some((_, Marker::Exit(_))));
            if is_too_soon || has_crashed || unanswered.server.stderr.is_blocked {
                return;
            }
            report(view, unanswered.server, call, &cause, sink);
        }
        for &call in &unanswered.calls {
            sink.mark_explained(call);
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}
