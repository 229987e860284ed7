//! The wait for a server's first answer. "The probe" is `server/discover`, which a modern client
//! sends first in order to learn the server's era.

use std::time::Duration;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    RequestMessage, ResponseMessage, RuleContext, UnansweredCalls,
};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{join_with_and, mentions, request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::startup::StartupCause;
use crate::analysis::diagnosis::thresholds::{LONG_PAUSE, ONE_SECOND};
use crate::analysis::hosts::{HOSTS, HostId, LimitKind, RequestWait, SIGNIFICANT_WAIT};
use crate::analysis::model::{CallId, EventId, EventKind, History, PairedMessage, SessionView};
use crate::protocol::{self, DISCOVER, INITIALIZE, Message};
use crate::recording::{EventSource, Marker, RecordingMode};

/// `slow-start`: more than 10 s passed from the start of the process to its first answer.
#[derive(Default)]
pub(super) struct SlowStart {
    /// What was known at each moment of a wait for the first message.
    evidence: History<StartEvidence>,
    /// How often the evidence on the current process has been worked out, and when last.
    update_count: usize,
    last_update: Option<EventId>,
}

/// What a starting server's command and output say about its silence.
#[derive(Default, PartialEq)]
struct StartEvidence {
    /// Sentences that quote stderr.
    stderr: String,
    cause: Option<StartupCause>,
}

impl SlowStart {
    const LIMIT: Duration = Duration::from_secs(10);
    /// After this many updates, the evidence on a process is updated only once a second.
    const QUICK_UPDATES: usize = 1000;

    /// Reports the wait for the answer to `call`, if it was too long.
    fn check(
        view: SessionView,
        spawned: EventId,
        call: CallId,
        answer: Option<EventId>,
        evidence: &StartEvidence,
        sink: &mut FindingSink,
    ) {
        let took = view.since(spawned);
        let record = view.session().call(call);
        // A slow tool, or a client that sent its request late, is not a slow start.
        if took <= Self::LIMIT
            || protocol::is_call(&record.method)
            || view.since(record.request) < ONE_SECOND
        {
            return;
        }
        // Where messages are missing, only the answer to the handshake is known to be the first.
        let is_handshake_answer =
            answer.is_some() && matches!(&*record.method, INITIALIZE | DISCOVER);
        if view.session().may_lack_messages(view.cursor().next_event) && !is_handshake_answer {
            return;
        }
        let limits = Self::describe_limits(&view.wait_so_far(call), took);
        let state = if answer.is_some() {
            "sent its first answer"
        } else {
            "has answered nothing"
        };
        let (explanation, advice) = match &evidence.cause {
            Some(cause) => (format!(" {}", cause.summary), cause.advice),
            None => (
                evidence.stderr.clone(),
                "Answer the handshake first, and load models, indexes and connections \
                 afterwards. If the server starts through npx or uvx, install it beforehand.",
            ),
        };
        sink.warning(Rule::SLOW_START, EventSource::Server, record.request)
            .citing([spawned])
            .citing(answer)
            .with_proven_cause(evidence.cause.is_some())
            .with_duration(took)
            .report(
                format_args!(
                    "The server {state} {} after it was started.{limits}{explanation}",
                    time(took)
                ),
                advice,
            );
    }

    /// A sentence on the client's own limit if it is a host, or else on the limits that passed.
    fn describe_limits(wait: &RequestWait, took: Duration) -> String {
        if let Some(host) = wait.client.and_then(HostId::of_client) {
            let limits = wait.senders_limits();
            return match limits.iter().find(|own| own.limit.kind != LimitKind::Probe) {
                Some(own) if own.is_set_by_user => format!(" {host} is set to allow {own}."),
                Some(own) => format!(" By default {host} allows {own}."),
                None => String::new(),
            };
        }
        let mut passed = Vec::new();
        for host in HOSTS {
            if let Some(limit) = host.start_limit()
                && took > limit.length
            {
                passed.push(format!("{} ({})", host.name, time(limit.length)));
            }
        }
        format!(" By default {} would have given up.", join_with_and(passed))
    }
}

impl RuleCheck for SlowStart {
    fn on_event(&mut self, context: &RuleContext, _: &mut FindingSink) {
        if matches!(context.marker(), Some(Marker::Spawn { .. })) {
            self.evidence.push(context.event, StartEvidence::default());
            self.update_count = 0;
        }
        let kind = context.session().event(context.event).kind;
        if context.server.first_message.is_some()
            || context.server.spawned.is_none()
            || !matches!(
                kind,
                EventKind::Request | EventKind::Stderr | EventKind::Noise
            )
        {
            return;
        }
        if self.update_count >= Self::QUICK_UPDATES
            && self
                .last_update
                .is_some_and(|last| context.since(last) < ONE_SECOND)
        {
            return;
        }
        self.update_count += 1;
        self.last_update = Some(context.event);
        let Some(call) = context.view.next_call().previous() else {
            return;
        };
        let evidence = StartEvidence {
            stderr: context
                .server
                .stderr
                .about_call(context.view, call)
                .to_string(),
            cause: context.server.cause_of_silence(context.view),
        };
        if self.evidence.latest() != Some(&evidence) {
            self.evidence.push(context.event, evidence);
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if let Some(spawned) = context.server.spawned
            && context.server.response_count == 0
            && context.from == EventSource::Server
        {
            // The answer was written earlier, and only its newline is missing.
            if context.server.unfinished_line.is_some() {
                return;
            }
            let stderr = context
                .server
                .stderr
                .about_call(context.view, response.call);
            let evidence = StartEvidence {
                stderr: stderr.to_string(),
                cause: None,
            };
            Self::check(
                context.view,
                spawned,
                response.call,
                Some(context.event),
                &evidence,
                sink,
            );
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        let Some(process) = view.process() else {
            return;
        };
        if view.cursor().is_final || view.last_heard().is_some() {
            return;
        }
        // A listen without an acknowledgement looks the same, and has a rule of its own.
        if let Some(oldest) = view.open_calls().first()
            && !view.session().call(*oldest).is_listen()
            && let Some(evidence) = self.evidence.last_before(view.cursor().next_event)
        {
            Self::check(view, process.spawned, *oldest, None, evidence, sink);
        }
    }
}

/// `probe-stall`: the server did not answer the probe, or the probe killed the server.
///
/// A server that is only slow to start answers in the end, so the check decides at the cursor.
#[derive(Default)]
pub(super) struct ProbeStall {
    /// The probes that were not answered quickly, oldest first.
    probes: Vec<PendingProbe>,
}

/// A probe, and the events that show what became of it.
struct PendingProbe {
    call: CallId,
    /// The client stopped waiting, and sent `initialize`.
    given_up: Option<EventId>,
    /// The server answered that later `initialize`.
    overtaken: Option<EventId>,
    /// The server exited while the probe was in flight.
    server_exit: Option<EventId>,
    /// The event that showed that the probe had caused that exit.
    proved_fatal: Option<EventId>,
    /// The event that showed that the server was started wrongly, and answers no request at all.
    wrong_startup: Option<EventId>,
}

impl ProbeStall {
    /// What servers write to stderr when they fail on a first request that is not `initialize`.
    const REJECTION_WORDS: [&str; 6] = [
        "initialize request",
        "initialized request",
        "initializerequest",
        "unknown method",
        "unexpected method",
        "unsupported method",
    ];

    /// The probes that were sent to the current server process.
    fn current_probes(&mut self, context: &RuleContext) -> impl Iterator<Item = &mut PendingProbe> {
        let is_current = |probe: &&mut PendingProbe| {
            Some(context.call(probe.call).request) > context.server.spawned
        };
        self.probes.iter_mut().rev().take_while(is_current)
    }

    /// Decides for each probe in flight whether the probe caused the server's exit.
    fn on_unexpected_exit(&mut self, context: &RuleContext) {
        let stderr = &context.server.stderr;
        let stderr_says = |words| {
            stderr
                .likely_cause()
                .is_some_and(|line| mentions(&line.text, words))
        };
        let stderr_blames_probe = stderr.mentions_probe || stderr_says(&Self::REJECTION_WORDS);
        let has_only_logged_start =
            stderr_says(&["running", "started", "starting", "listening", "ready"])
                && !stderr_says(&["error", "fail", "already"]);
        // mcptick's own client needs no guess: it starts the server again without the probe.
        let has_no_other_cause = (stderr.last_line().is_none() || has_only_logged_start)
            && context.session().header().mode != RecordingMode::Client;
        let is_wrong_startup = context.server.cause_of_exit(context.view).is_some();
        for probe in self.current_probes(context) {
            if probe.overtaken.is_none() {
                let is_suspected = has_no_other_cause || probe.given_up.is_some();
                let was_fatal = stderr_blames_probe || (is_suspected && !is_wrong_startup);
                probe.server_exit = Some(context.event);
                probe.proved_fatal = was_fatal.then_some(context.event);
            }
        }
    }

    fn on_initialize_response(&mut self, context: &RuleContext, response: &ResponseMessage) {
        for probe in self.current_probes(context) {
            probe.overtaken.get_or_insert(context.event);
        }
        // The last probe may have gone to an earlier process. If the same server does better
        // without the probe, then the probe was the cause.
        let Some(last) = self.probes.last_mut() else {
            return;
        };
        let initialize_took = context.since(response.record.request);
        if last.server_exit.is_some() {
            last.proved_fatal.get_or_insert(context.event);
        } else if context.view.status(last.call).took() > initialize_took.saturating_add(ONE_SECOND)
        {
            last.overtaken.get_or_insert(context.event);
        }
    }
}

impl PendingProbe {
    /// Reports the probe if the events before the cursor show that it stalled.
    fn check(&self, view: SessionView, sink: &mut FindingSink) {
        let known =
            |event: Option<EventId>| event.filter(|event| *event < view.cursor().next_event);
        let record = view.session().call(self.call);
        let status = view.status(self.call);
        if status.answer.is_some() {
            return;
        }
        let mut waited = status.took();
        if let Some(given_up) = known(self.given_up) {
            waited = waited.min(view.before(given_up).since(record.request));
        }
        let server_exit = known(self.server_exit);
        let overtaken = known(self.overtaken);
        let outcome = if known(self.proved_fatal).is_some() {
            if waited < LONG_PAUSE {
                "killed the server".to_owned()
            } else {
                format!(
                    "got no answer for {}, and then the server died",
                    time(waited)
                )
            }
        } else if server_exit.is_some() {
            return;
        } else if let Some(overtaken) = overtaken {
            if waited < ONE_SECOND && view.since(overtaken) < ONE_SECOND {
                return;
            }
            format!(
                "was ignored: the client waited {} for it, and initialize was then answered",
                time(waited)
            )
        } else if !status.in_flight
            && waited >= SIGNIFICANT_WAIT
            && known(self.wrong_startup).is_none()
        {
            format!("got no answer for {}", time(waited))
        } else {
            return;
        };
        sink.warning(Rule::PROBE_STALL, EventSource::Server, record.request)
            .citing(server_exit.or(overtaken))
            .with_duration(waited)
            .report(
                format_args!(
                    "The probe {} {outcome}. Every modern client sends it first, so this happens \
                     at each start.",
                    request_name(record)
                ),
                "Answer unknown methods with error -32601, usually by upgrading the server's \
                 SDK. Until then, pin clients to the legacy handshake (mcptick: --protocol \
                 legacy).",
            );
    }
}

impl RuleCheck for ProbeStall {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        if self.probes.is_empty() {
            return;
        }
        if context.server.cause_of_silence(context.view).is_some() {
            for probe in self.current_probes(context) {
                probe.wrong_startup.get_or_insert(context.event);
            }
        }
        match context.marker() {
            Some(Marker::Exit(_)) if context.server.shutdown.is_none() => {
                self.on_unexpected_exit(context)
            }
            Some(Marker::Error { .. } | Marker::Failed { .. }) => {
                self.probes
                    .retain(|probe| !context.folded.lost.contains(&probe.call));
            }
            _ => {}
        }
        // Some servers refuse the probe with an error that has no id.
        let is_refusal = |paired: &PairedMessage| {
            paired.call.is_none()
                && matches!(paired.envelope.message, Message::Response { id: None, .. })
        };
        let is_waiting =
            |probe: &mut PendingProbe| probe.given_up.is_none() && probe.server_exit.is_none();
        if context.folded.messages.iter().any(is_refusal)
            && let Some(probe) = self.probes.pop_if(is_waiting)
        {
            sink.mark_explained(probe.call);
        }
    }

    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        if request.method == DISCOVER && context.from == EventSource::Client {
            self.probes.push(PendingProbe {
                call: request.call,
                given_up: None,
                overtaken: None,
                server_exit: None,
                proved_fatal: None,
                wrong_startup: None,
            });
        } else if request.method == INITIALIZE {
            for probe in self.current_probes(context) {
                probe.given_up.get_or_insert(context.event);
            }
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        _: &mut FindingSink,
    ) {
        if response.method() == DISCOVER && context.since(response.record.request) < ONE_SECOND {
            self.probes.retain(|probe| probe.call != response.call);
        } else if response.method() == INITIALIZE {
            self.on_initialize_response(context, response);
        }
    }

    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        for &call in &unanswered.calls {
            if self.probes.iter().any(|probe| probe.call == call) {
                sink.mark_explained(call);
            }
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        let next_call = view.next_call();
        for probe in self
            .probes
            .iter()
            .take_while(|probe| probe.call < next_call)
        {
            probe.check(view, sink);
        }
    }
}
