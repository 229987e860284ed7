//! A server that misuses its stdin or its stdout, as the timing of its answers shows.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use memchr::memmem::Finder;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    RequestMessage, ResponseMessage, RuleContext, UnansweredCalls, has_timed_out,
};
use crate::analysis::diagnosis::failure::SHUTDOWN_WORDS;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{mentions, request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::server_state::ServerProcessState;
use crate::analysis::diagnosis::thresholds::{LONG_PAUSE, ONE_SECOND};
use crate::analysis::hosts::{RACE, SIGNIFICANT_WAIT};
use crate::analysis::model::{CallId, EventId, SessionView};
use crate::protocol::{CANCELLED, Eol, ListKind};
use crate::recording::EventSource;

/// The closing of stdin, if the response came at that moment and had been overdue before.
fn released_by_end_of_input(context: &RuleContext, response: &ResponseMessage) -> Option<EventId> {
    let closed = context.server.stderr.closed_stdin?;
    let waited = context.view.before(closed).since(response.record.request);
    let has_given_up = has_timed_out(context.view, response.call);
    let was_overdue = waited >= SIGNIFICANT_WAIT || (has_given_up && waited >= LONG_PAUSE);
    // The longer the wait, the less likely it is that the work ended just then by chance.
    let margin = if has_given_up {
        waited / 20
    } else {
        waited / 50
    };
    let is_at_once = context.since(closed) <= margin.min(ONE_SECOND);
    let is_released = context.from == EventSource::Server
        && !response.record.is_listen()
        && was_overdue
        && is_at_once;
    if is_released { Some(closed) } else { None }
}

/// Takes back the findings that only describe the wait for a request.
fn withdraw_symptoms(request: EventId, sink: &mut FindingSink) {
    for rule in [Rule::GAVE_UP, Rule::LATE_RESPONSE, Rule::SLOW_START] {
        sink.withdraw(rule, EventSource::Server, request);
    }
}

/// `stdout-buffered`: the server's first answer came only when its stdin closed.
#[derive(Default)]
pub(super) struct StdoutBuffered {
    /// The first answer, once it has been reported.
    reported: Option<EventId>,
}

impl RuleCheck for StdoutBuffered {
    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if let Some(first_answer) = self.reported {
            return withdraw_symptoms(first_answer, sink);
        }
        let lacks_newline = context
            .payload()
            .is_some_and(|payload| payload.eol == Eol::None);
        if context.server.response_count > 0 || lacks_newline {
            return;
        }
        let Some(closed) = released_by_end_of_input(context, response) else {
            return;
        };
        let request = response.record.request;
        // A server that has sent a message while its stdin was open does flush its output.
        let has_flushed = context
            .server
            .first_message
            .is_some_and(|first| first < closed);
        let is_about_shutdown = response
            .answer
            .error_message()
            .is_some_and(|message| mentions(&message, &SHUTDOWN_WORDS));
        if has_flushed || is_about_shutdown {
            return;
        }
        self.reported = Some(context.event);
        withdraw_symptoms(request, sink);
        sink.error(Rule::STDOUT_BUFFERED, EventSource::Server, request)
            .citing([closed, context.event])
            .with_duration(context.since(request))
            .report(
                format_args!(
                    "{} got no answer for {}, and was answered {} after stdin closed. The server \
                     does not flush its stdout, or it reads all of stdin before it starts to work.",
                    request_name(response.record),
                    time(context.view.before(closed).since(request)),
                    time(context.since(closed))
                ),
                "Flush stdout after each message, in the server and in any filter behind it \
                 (Python: flush=True, or python -u). Handle each line of stdin as it arrives.",
            );
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}

/// Finds a JSON-RPC message that is quoted inside a JSON string.
static QUOTED_MESSAGE: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#"\"jsonrpc\""#));

/// `stdin-consumed`: a tool, or a child process of the tool, read the client's messages from stdin.
#[derive(Default)]
pub(super) struct StdinConsumed {
    /// The tool calls without a response.
    running: BTreeSet<CallId>,
    /// For each request without a response, the tool call that was running when it was sent.
    sent_during: HashMap<CallId, CallId>,
    /// The tool calls whose answer quotes a JSON-RPC message.
    with_quoted_message: HashSet<CallId>,
    /// The tool call that ended only when stdin closed. All later requests went to that tool.
    reader_of_all_input: Option<CallId>,
}

impl StdinConsumed {
    /// An answer that comes this soon after a message was caused by the message.
    const REACTION: Duration = Duration::from_millis(100);
    /// After a wait of this length, an answer at the moment of the cancel is not a coincidence.
    const LONG_WAIT: Duration = Duration::from_secs(25);

    fn report(
        view: SessionView,
        tool: CallId,
        evidence: &str,
        events: impl IntoIterator<Item = EventId>,
        sink: &mut FindingSink,
    ) {
        let record = view.session().call(tool);
        sink.error(Rule::STDIN_CONSUMED, EventSource::Server, record.request)
            .citing(events)
            .caused_by(&record.subject)
            .report(
                format_args!(
                    "{} {evidence}. The tool, or a child process that it starts, probably reads \
                     the server's stdin, and takes the client's messages.",
                    request_name(record)
                ),
                "Give each child process its own stdin (Python: stdin=subprocess.DEVNULL; Node: \
                 stdio \"ignore\"; shell: </dev/null), and never ask for input in a tool.",
            );
    }

    /// Reports a request that will get no answer, if a tool has taken the request from stdin.
    fn check_lost(
        &self,
        view: SessionView,
        server: &ServerProcessState,
        lost: CallId,
        sink: &mut FindingSink,
    ) {
        if self.reader_of_all_input.is_some_and(|tool| tool < lost) {
            return sink.mark_explained(lost);
        }
        let Some(&tool) = self.sent_during.get(&lost) else {
            return;
        };
        let Some(answer) = view.status(tool).answer else {
            return;
        };
        let session = view.session();
        let record = session.call(lost);
        if sink.is_explained(lost) || view.since(answer) < ONE_SECOND {
            return;
        }
        let name = request_name(record);
        let tool_had_waited = view
            .before(record.request)
            .since(session.call(tool).request);
        let reaction = view.before(answer).since(record.request);
        let needs_no_work =
            &*record.method == "ping" || &*record.method == ListKind::Tools.method();
        let evidence = if self.with_quoted_message.contains(&tool) {
            format!(
                "has a JSON-RPC message in its answer, and {name}, sent meanwhile, was never answered"
            )
        } else if tool_had_waited >= ONE_SECOND && reaction <= Self::REACTION {
            format!(
                "waited {} and ended the moment {name} was sent, which was never answered",
                time(tool_had_waited)
            )
        } else if needs_no_work && server.last_answered.is_some_and(|last| last > lost) {
            format!(
                "was running when {name} was lost: the server answered later requests, but never \
                 that one"
            )
        } else {
            return;
        };
        Self::report(view, tool, &evidence, [record.request, answer], sink);
        sink.mark_explained(lost);
    }

    /// Reports a tool call that was answered only when stdin closed.
    fn check_released(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let Some(closed) = released_by_end_of_input(context, response) else {
            return;
        };
        let view = context.view;
        let tool = response.call;
        let waited = view.before(closed).since(response.record.request);
        let stop = view.stop(tool);
        // Many servers end their handlers at a cancel or at the end of stdin, and answer with an error.
        let has_failed = response.answer.result().is_none_or(|result| {
            result
                .get("isError")
                .is_some_and(|is_error| is_error.is_true())
        });
        let is_apart_from_cancel =
            stop.is_none_or(|stop| view.before(closed).since(stop.event) > RACE);
        let is_proved = self.with_quoted_message.contains(&tool)
            || mentions(context.folded.text, &["eoferror", "eof when reading"]);
        // A tool that waits for an event may end normally when stdin closes.
        let has_done_harm = has_timed_out(view, tool)
            || self.sent_during.iter().any(|(later, during)| {
                let request = context.call(*later).request;
                *during == tool && view.before(closed).since(request) >= ONE_SECOND
            });
        let is_likely = has_done_harm
            && !has_failed
            && view.last_progress(tool).is_none()
            && !mentions(
                context.folded.text,
                &["cancel", "abort", "shut", "timed out"],
            )
            && (is_apart_from_cancel || waited >= Self::LONG_WAIT);
        // A server that answers a later request still gets its input.
        let has_kept_reading = context.server.last_answered.is_some_and(|last| last > tool);
        if context.server.response_count > 0 && (is_proved || (is_likely && !has_kept_reading)) {
            self.reader_of_all_input = Some(tool);
            withdraw_symptoms(response.record.request, sink);
            let evidence = format!(
                "got no answer for {}, and was answered {} after stdin closed",
                time(waited),
                time(context.since(closed))
            );
            Self::report(view, tool, &evidence, [closed, context.event], sink);
        }
    }
}

impl RuleCheck for StdinConsumed {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        for &call in context.folded.stopped {
            if has_timed_out(context.view, call) {
                self.check_lost(context.view, context.server, call, sink);
            }
        }
    }

    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        if context.from != EventSource::Client || context.server.spawned.is_none() {
            return;
        }
        if let Some(&tool) = self.running.last() {
            self.sent_during.insert(request.call, tool);
        }
        if request.method == "tools/call" {
            self.running.insert(request.call);
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let tool = response.call;
        self.sent_during.remove(&tool);
        if !self.running.remove(&tool) {
            return;
        }
        let text = context.folded.text;
        let stop = context.view.stop(tool);
        if (stop.is_some() || !self.sent_during.is_empty())
            && QUOTED_MESSAGE.find(text.as_bytes()).is_some()
        {
            self.with_quoted_message.insert(tool);
        }
        self.check_released(context, response, sink);
        if let Some(stop) = stop
            && self.reader_of_all_input.is_none()
            && self.with_quoted_message.contains(&tool)
            && text.contains(CANCELLED)
        {
            withdraw_symptoms(response.record.request, sink);
            let evidence = "was answered with the text of the client's own cancel";
            Self::report(
                context.view,
                tool,
                evidence,
                [stop.event, context.event],
                sink,
            );
        }
    }

    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        for (call, _) in unanswered.sent_by_client() {
            self.check_lost(unanswered.view, unanswered.server, call, sink);
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}
