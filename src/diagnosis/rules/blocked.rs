//! A server that cannot go on because of its client.

use super::{PAUSE, cancels};
use crate::diagnosis::context::Context;
use crate::diagnosis::log::Pen;
use crate::diagnosis::watch::{Ending, Now, Request, Response, Watch};
use crate::diagnosis::words::{named, time};
use crate::diagnosis::{Rule, Severity};
use crate::recording::{Marker, Source};
use crate::session::{EventIx, Exchange, ExchangeIx, FrameKind, Outcome, View};

/// `stderr-blocked`: nobody reads the server's stderr, and the pipe is full.
#[derive(Default)]
pub(super) struct StderrBlocked {
    since: Option<EventIx>,
}

impl Watch for StderrBlocked {
    fn event(&mut self, now: &Now, pen: &mut Pen) {
        if now.marker() == Some(&Marker::StderrBlocked) {
            self.since = Some(now.at);
            pen.error(Rule::STDERR_BLOCKED, Source::Client, now.at).say(
                "The client does not read the server's stderr. The pipe is full, so the server stops at its next log line.",
                "Read stderr in the client, or let the server inherit it or write to a file. Logging less only postpones this.",
            );
        } else if self.since.is_some() && now.view.session().frame(now.at).kind == FrameKind::Stderr
        {
            // What was in the pipe may still be recorded as the session is torn down.
            self.since = self.since.filter(|_| now.context.told_to_stop.is_some());
        }
    }

    fn unanswered(&self, ending: &Ending, pen: &mut Pen) {
        if self.since.is_some() {
            ending.clients_calls().for_each(|(call, _)| pen.explain(call));
        }
    }

    fn restart(&mut self) {
        self.since = None;
    }
}

/// `waiting-on-client`: a call is stuck behind a question that the client has not answered.
#[derive(Default)]
pub(super) struct WaitingOnClient {
    /// The server's open questions, oldest first.
    questions: Vec<ExchangeIx>,
}

fn is_question(exchange: &Exchange) -> bool {
    exchange.from == Source::Server
        && matches!(
            &*exchange.method,
            "roots/list" | "sampling/createMessage" | "elicitation/create"
        )
}

/// Whether a call has stood still for a while behind a question.
fn holds_up(view: View, question: ExchangeIx, call: ExchangeIx) -> bool {
    let [asked, stuck] = [question, call].map(|it| view.session().exchange(it));
    stuck.from == Source::Client
        && !stuck.is_listen()
        && view.since(asked.request.max(stuck.request)) >= PAUSE
        && view.last_progress(call).is_none_or(|it| it < asked.request || view.since(it) >= PAUSE)
}

impl WaitingOnClient {
    /// Blames the client if it held up a call that has now come to nothing.
    fn blame(&self, view: View, context: &Context, call: ExchangeIx, pen: &mut Pen) {
        let scope = |exchange| context.asked.get(&exchange).map(|asked| asked.scope);
        let is_cause = |question: &&ExchangeIx| {
            scope(**question) == scope(call) && holds_up(view, **question, call)
        };
        if let Some(&question) = self.questions.iter().find(is_cause) {
            Self::note(view, Severity::Warning, [question, call], pen);
            pen.explain(question);
            pen.explain(call);
        }
    }

    fn note(view: View, severity: Severity, pair: [ExchangeIx; 2], pen: &mut Pen) {
        let [question, call] = pair.map(|it| view.session().exchange(it));
        let waited = view.since(question.request);
        let advice = match &*question.method {
            "roots/list" => {
                "A client that declares roots must answer, if only with an empty list. The server should also limit this wait."
            }
            _ => {
                "See whether the host is showing a prompt. A client that cannot ask its user must not declare the capability, and must still answer, if only with an error."
            }
        };
        pen.note(severity, Rule::WAITING_ON_CLIENT, Source::Client, question.request)
            .citing([call.request])
            .lasting(waited)
            .caused_by(&question.method)
            .say(
                format_args!("{} is stuck behind the server's {}, which the client has left unanswered for {}.", named(call), named(question), time(waited)),
                advice,
            );
    }
}

impl Watch for WaitingOnClient {
    fn event(&mut self, now: &Now, pen: &mut Pen) {
        if self.questions.is_empty() {
            return;
        }
        let timeouts =
            now.step.stopped.iter().filter(|call| cancels::Timeout::of(now, **call).is_some());
        timeouts.for_each(|call| self.blame(now.view, now.context, *call, pen));
        self.questions.retain(|question| !now.step.stopped.contains(question));
    }

    fn request(&mut self, now: &Now, request: &Request, _: &mut Pen) {
        if is_question(now.exchange(request.exchange)) {
            self.questions.push(request.exchange);
        }
    }

    fn response(&mut self, now: &Now, response: &Response, pen: &mut Pen) {
        self.questions.retain(|question| *question != response.exchange);
        let has_failed = || {
            matches!(
                now.view.status(response.exchange).outcome,
                Outcome::Error | Outcome::ToolError
            )
        };
        if !self.questions.is_empty() && has_failed() {
            self.blame(now.view, now.context, response.exchange, pen);
        }
    }

    fn unanswered(&self, ending: &Ending, pen: &mut Pen) {
        for call in &ending.calls {
            if !pen.is_explained(*call) {
                self.blame(ending.view, ending.context, *call, pen);
            }
        }
    }

    fn standing(&self, view: View, pen: &mut Pen) {
        if view.cursor().is_final {
            return;
        }
        let open = view.open();
        for &question in open.iter().filter(|it| is_question(view.session().exchange(**it))) {
            let Some(&call) = open.iter().find(|call| holds_up(view, question, **call)) else {
                continue;
            };
            // A person or a model may be at work on the other questions.
            let is_roots = &*view.session().exchange(question).method == "roots/list";
            Self::note(
                view,
                if is_roots { Severity::Warning } else { Severity::Info },
                [question, call],
                pen,
            );
        }
    }

    fn restart(&mut self) {
        self.questions.clear();
    }
}
