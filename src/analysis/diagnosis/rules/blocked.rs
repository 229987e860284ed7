//! A server that cannot continue because of its client.

use std::collections::BTreeSet;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    RequestMessage, ResponseMessage, RuleContext, UnansweredCalls, has_timed_out, is_own_client,
};
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::thresholds::LONG_PAUSE;
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::analysis::model::{CallId, CallRecord, Outcome, SessionView};
use crate::recording::{EventSource, Marker};

/// `stderr-blocked`: nobody reads the server's stderr, and the pipe is full.
#[derive(Default)]
pub(super) struct StderrBlocked;

impl RuleCheck for StderrBlocked {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        if context.marker() == Some(&Marker::StderrBlocked) {
            sink.error(Rule::STDERR_BLOCKED, EventSource::Client, context.event)
                .report(
                    "The client does not read the server's stderr. The pipe is full, so the \
                     server stops at its next log line.",
                    "Read stderr in the client, or let the server inherit it or write to a file. \
                     Logging less only postpones this.",
                );
        } else if context.server.stderr.is_blocked {
            for &call in context.folded.stopped {
                sink.mark_explained(call);
            }
        }
    }

    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        if unanswered.server.stderr.is_blocked {
            for (call, _) in unanswered.sent_by_client() {
                sink.mark_explained(call);
            }
        }
    }
}

/// `waiting-on-client`: a call is stuck behind a question that the client has not answered.
///
/// A question is a server's request for roots, sampling or elicitation.
#[derive(Default)]
pub(super) struct WaitingOnClient {
    /// The open questions, oldest first.
    questions: BTreeSet<CallId>,
}

fn is_question(record: &CallRecord) -> bool {
    record.from == EventSource::Server
        && matches!(
            &*record.method,
            "roots/list" | "sampling/createMessage" | "elicitation/create"
        )
}

/// Whether a person or a model must answer the question, so that a long wait can be normal.
fn needs_user_or_model(question: &CallRecord) -> bool {
    &*question.method != "roots/list"
}

/// Whether a client's call has made no progress for a while, with this question open.
fn is_stuck_behind(view: SessionView, call: CallId, question: CallId) -> bool {
    let record = view.session().call(call);
    let asked = view.session().call(question).request;
    record.from == EventSource::Client
        && !record.is_listen()
        && view.since(asked.max(record.request)) >= LONG_PAUSE
        && view
            .last_progress(call)
            .is_none_or(|progress| progress < asked || view.since(progress) >= LONG_PAUSE)
}

/// Whether the client should have answered a question by now. mcptick's own client has shown the
/// question to its user, so there any wait is the user's choice.
fn is_overdue(view: SessionView, question: CallId) -> bool {
    let record = view.session().call(question);
    !needs_user_or_model(record)
        || (view.since(record.request) >= SIGNIFICANT_WAIT && !is_own_client(view, question))
}

impl WaitingOnClient {
    /// Reports a call that has ended, if it was stuck behind a question that `is_to_blame` accepts.
    fn check_ended_call(
        &self,
        view: SessionView,
        call: CallId,
        is_to_blame: impl Fn(CallId) -> bool,
        sink: &mut FindingSink,
    ) {
        let session = view.session();
        let is_old = |question: &CallId| view.since(session.call(*question).request) >= LONG_PAUSE;
        let is_cause = |question: &CallId| {
            session.connection_of_call(*question) == session.connection_of_call(call)
                && is_to_blame(*question)
                && is_stuck_behind(view, call, *question)
        };
        // A question that was asked during the call is the more likely cause.
        let asked_later = self.questions.range(call..).copied().take_while(is_old);
        let oldest_earlier = self.questions.range(..call).copied().take(1);
        if let Some(question) = asked_later.chain(oldest_earlier).find(is_cause) {
            Self::report(view, Severity::Warning, call, question, sink);
            sink.mark_explained(question);
            sink.mark_explained(call);
        }
    }

    fn report(
        view: SessionView,
        severity: Severity,
        call: CallId,
        question: CallId,
        sink: &mut FindingSink,
    ) {
        let call = view.session().call(call);
        let question = view.session().call(question);
        let waited = view.since(question.request);
        let advice = if needs_user_or_model(question) {
            "See whether the host is showing a prompt. A client that cannot ask its user must \
             not declare the capability, and must still answer, at least with an error."
        } else {
            "A client that declares roots must answer, at least with an empty list. The server \
             should also limit this wait."
        };
        sink.finding(
            severity,
            Rule::WAITING_ON_CLIENT,
            EventSource::Client,
            question.request,
        )
        .citing([call.request])
        .with_duration(waited)
        .caused_by(&question.method)
        .report(
            format_args!(
                "{} is stuck behind the server's {}, which the client has left unanswered for {}.",
                request_name(call),
                request_name(question),
                time(waited)
            ),
            advice,
        );
    }
}

impl RuleCheck for WaitingOnClient {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let view = context.view;
        for &stopped in context.folded.stopped {
            let is_timeout = has_timed_out(view, stopped);
            let is_to_blame = |question| is_timeout || is_overdue(view, question);
            if self.questions.contains(&stopped) {
                // The server has given up on its own question.
                let is_stuck =
                    |call: &CallId| *call < stopped && is_stuck_behind(view, *call, stopped);
                if let Some(call) = view.open_calls().into_iter().rfind(is_stuck) {
                    self.check_ended_call(view, call, is_to_blame, sink);
                }
                self.questions.remove(&stopped);
            } else {
                self.check_ended_call(view, stopped, is_to_blame, sink);
            }
        }
    }

    fn on_request(&mut self, _: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        if is_question(request.record) {
            self.questions.insert(request.call);
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if self.questions.remove(&response.call) || self.questions.is_empty() {
            return;
        }
        let has_failed = context.view.status(response.call).outcome != Outcome::Ok;
        // The server may also have stopped waiting for the roots, and answered without them.
        let answered_without = |question| {
            let question = context.call(question);
            !needs_user_or_model(question)
                && question.request > response.record.request
                && context.since(question.request) >= SIGNIFICANT_WAIT
        };
        self.check_ended_call(
            context.view,
            response.call,
            |question| has_failed || answered_without(question),
            sink,
        );
    }

    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        for (call, _) in unanswered.sent_by_client() {
            if !sink.is_explained(call) {
                self.check_ended_call(unanswered.view, call, |_| true, sink);
            }
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        if view.cursor().is_final {
            return;
        }
        let open = view.open_calls();
        // While a person or a model may still be working on the answer, the finding only informs.
        for (severity, may_take_long) in [(Severity::Warning, false), (Severity::Info, true)] {
            let oldest_question = open.iter().find(|call| {
                let record = view.session().call(**call);
                is_question(record) && needs_user_or_model(record) == may_take_long
            });
            if let Some(&question) = oldest_question
                && let Some(&call) = open
                    .iter()
                    .find(|call| is_stuck_behind(view, **call, question))
            {
                Self::report(view, severity, call, question, sink);
            }
        }
    }

    fn on_restart(&mut self) {
        self.questions.clear();
    }
}
