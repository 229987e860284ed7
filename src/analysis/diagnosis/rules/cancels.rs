//! Giving up on a request, and what still comes for the request afterwards.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use foldhash::HashSet;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    NotificationMessage, RequestMessage, ResponseMessage, RuleContext, has_timed_out,
};
use crate::analysis::diagnosis::evidence::WaitEvidence;
use crate::analysis::diagnosis::failure::REQUEST_CANCELLED;
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{mentions, quoted, request_name, time, time_if_known};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::time_limit::PassedLimit;
use crate::analysis::hosts::{ProgressEffect, RACE};
use crate::analysis::model::{CallId, Party, StopCause};
use crate::protocol::{self, DISCOVER, Message, ResponseBody};
use crate::recording::{EventSource, RecordingMode};

/// `gave-up`: a call was stopped because it took too long. The model decides why a call stopped.
#[derive(Default)]
pub(super) struct GaveUp {
    /// The calls without a response that were sent without a progress token.
    without_token: HashSet<CallId>,
}

/// The reason that the cancel in the current event gives for stopping `call`.
fn stated_reason<'a>(context: &RuleContext<'a>, call: CallId) -> Option<Cow<'a, str>> {
    for paired in context.folded.messages {
        if let Message::Notification {
            params: Some(params),
            ..
        } = paired.envelope.message
            && paired
                .call
                .is_some_and(|request| context.session().call_of(request) == call)
            && let Some(reason) = params.get_string("reason")
        {
            return Some(reason);
        }
    }
    None
}

impl GaveUp {
    fn report(&self, context: &RuleContext, call: CallId, sink: &mut FindingSink) {
        let record = context.call(call);
        let waited = context.view.status(call).took();
        let is_from_client = record.from == EventSource::Client;
        // mcptick's own deadline is the user's choice, and says nothing about any host.
        let mode = context.session().header().mode;
        let stop = context.view.status(call).stop;
        let is_deadline = stop.is_some_and(|(_, cause)| cause == StopCause::Deadline);
        let is_own_deadline = (is_deadline && mode != RecordingMode::Import)
            || (is_from_client && mode == RecordingMode::Client);
        let limit = match context.view.wait_at_stop(call) {
            Some(wait) if !is_own_deadline => PassedLimit::of_timeout(&wait, !is_deadline),
            _ => PassedLimit::Unknown,
        };
        let could_progress_help = matches!(
            limit.progress_effect(),
            ProgressEffect::Renews | ProgressEffect::RenewsOnRequest
        );
        let evidence = WaitEvidence::new(context.view, context.server, call);
        let is_advancing = evidence.recent_progress().is_some();
        let message = fmt::from_fn(|f| {
            write!(
                f,
                "The {} gave up on {} after {}",
                record.from.name(),
                request_name(record),
                time_if_known(context.session(), waited)
            )?;
            if let Some(reason) = stated_reason(context, call) {
                write!(f, ", saying {}", quoted(&reason))?;
            }
            write!(f, ".{limit}")?;
            if is_advancing {
                f.write_str(" The work was advancing.")?;
            } else if could_progress_help
                && self.without_token.contains(&call)
                && !evidence.names_cause()
            {
                f.write_str(
                    " The request had no progressToken, so the server could not report progress.",
                )?;
            }
            if is_from_client {
                write!(f, "{evidence}")?;
            }
            Ok(())
        });

        let state = context.view_before().status(call).state;
        let slow_work_advice;
        let (side, advice) = if state.waits_on != Party::Receiver {
            (
                record.from,
                "The call was waiting for the client's input. Give the input sooner.",
            )
        } else if is_advancing {
            (record.from, limit.advice_for_slow_work(true))
        } else if !is_from_client {
            (
                EventSource::Client,
                "A client must answer every request from the server, at least with an error.",
            )
        } else if state.task.is_some() {
            (
                EventSource::Server,
                "The task had not ended. If the work really takes this long, raise the limit.",
            )
        } else if let Some(advice) = limit.own_advice()
            && !evidence.names_cause()
        {
            (EventSource::Server, advice)
        } else if evidence.stderr.is_steady && !evidence.names_cause() {
            slow_work_advice = format!(
                "New lines kept coming on stderr, so the work may only be slow. {}",
                limit.advice_for_slow_work(false)
            );
            (EventSource::Server, &*slow_work_advice)
        } else {
            (EventSource::Server, evidence.advice())
        };
        // A server that runs a task has not stalled. It has answered that the work continues.
        let has_server_stalled = record.from == EventSource::Client
            && side == EventSource::Server
            && state.task.is_none();
        let severity = if has_server_stalled {
            Severity::Error
        } else {
            Severity::Warning
        };
        sink.finding(severity, Rule::GAVE_UP, side, record.request)
            .citing([context.event])
            .citing(evidence.stderr.event())
            .with_proven_cause(evidence.is_conclusive())
            .with_duration(waited)
            .caused_by((&record.method, &record.subject))
            .report(message, advice);
    }
}

impl RuleCheck for GaveUp {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        for &call in context.folded.stopped {
            let is_timeout = has_timed_out(context.view, call);
            // `probe-stall` reports an unanswered `server/discover`.
            if is_timeout && &*context.call(call).method != DISCOVER && !sink.is_explained(call) {
                self.report(context, call, sink);
            }
        }
    }

    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        // An import may have lost the token.
        let is_partial = context.payload().is_some_and(|payload| payload.is_partial);
        if protocol::is_call(request.method) && request.progress_token.is_none() && !is_partial {
            self.without_token.insert(request.call);
        }
    }

    fn on_response(&mut self, _: &RuleContext, response: &ResponseMessage, _: &mut FindingSink) {
        self.without_token.remove(&response.call);
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}

/// Whether an answer is an error that only confirms that its request was cancelled.
pub(super) fn confirms_cancel(answer: ResponseBody) -> bool {
    answer.error_code() == Some(REQUEST_CANCELLED)
        || answer
            .error_message()
            .is_some_and(|message| mentions(&message, &["cancel", "abort"]))
}

/// `late-response`: a request was answered after its cancel or its deadline.
#[derive(Default)]
pub(super) struct LateResponse;

impl RuleCheck for LateResponse {
    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let session = context.session();
        let call = session.call_of(response.call);
        if context.view.stop(call).is_none() {
            return;
        }
        let status = context.view.status(call);
        let Some((lateness, stop_cause)) = status.lateness() else {
            return;
        };
        if status.answer != Some(context.event) || !session.is_round(response.call) {
            return;
        }
        // The answer was written in time, and was recorded only when stdout closed.
        if context.server.unfinished_line.is_some() {
            return;
        }
        let (severity, advice) = if confirms_cancel(response.answer) {
            (
                Severity::Info,
                "The answer only confirms the cancel, which does no harm. No reply was needed.",
            )
        } else if !session.is_timed() {
            (
                Severity::Info,
                "The answer and the cancel may have crossed on the wire, which the protocol \
                 allows.",
            )
        } else if lateness <= RACE {
            (
                Severity::Info,
                "The answer and the cancel crossed on the wire, which the protocol allows.",
            )
        } else {
            (
                Severity::Warning,
                "The work went on, and any side effects happened, although the caller had \
                 stopped waiting. Pass the cancel on to the handler, and send no answer after \
                 it.",
            )
        };
        // A harmless answer to an injected cancel is not worth a finding.
        if severity == Severity::Info && status.fault.is_some() {
            return;
        }
        let stop = match stop_cause {
            StopCause::Cancel => "it was cancelled",
            StopCause::Deadline => "its deadline",
        };
        let record = context.call(call);
        sink.finding(severity, Rule::LATE_RESPONSE, context.from, context.event)
            .citing([record.request])
            .with_duration(lateness)
            .caused_by((severity, &record.method, &record.subject))
            .report(
                format_args!(
                    "{} was answered {} after {stop}, having run for {}.",
                    request_name(record),
                    time_if_known(session, lateness),
                    time_if_known(session, status.took())
                ),
                advice,
            );
    }
}

/// `progress-after-end`: progress still comes long after a cancel or after the response.
#[derive(Default)]
pub(super) struct ProgressAfterEnd;

impl ProgressAfterEnd {
    /// Progress that comes sooner than this may have been sent before the end.
    const GRACE: Duration = Duration::from_millis(500);
}

impl RuleCheck for ProgressAfterEnd {
    fn on_notification(
        &mut self,
        context: &RuleContext,
        notification: &NotificationMessage,
        sink: &mut FindingSink,
    ) {
        let Some(request) = notification.token_owner else {
            return;
        };
        let view = context.view;
        let call = context.session().call_of(request);
        let status = view.status(call);
        let (ended_at, how_it_ended) = if let Some((stopped_at, _)) = status.stop {
            (stopped_at, "it was cancelled")
        } else if let Some(task_end) = view.task_end(call) {
            (
                context.session().event(task_end).time(),
                "its task had ended",
            )
        } else if status.answer.is_some() {
            (status.end, "it was answered")
        } else {
            return;
        };
        let elapsed = view.cursor().now.saturating_sub(ended_at);
        if elapsed > Self::GRACE {
            let record = context.call(call);
            sink.warning(Rule::PROGRESS_AFTER_END, context.from, record.request)
                .citing([context.event])
                .with_duration(elapsed)
                .caused_by((&record.method, &record.subject))
                .report(
                    format_args!(
                        "Progress for {} was still coming {} after {how_it_ended}, so the work \
                         had not stopped.",
                        request_name(record),
                        time(elapsed)
                    ),
                    "Stop the work and its progress timer when the request ends: pass the SDK's \
                     abort signal or cancel scope down to it.",
                );
        }
    }
}
