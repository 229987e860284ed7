//! How a server's process ends.

use std::fmt;

use super::wrong_startup::withdraw_noise;
use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{ResponseMessage, RuleContext, UnansweredCalls};
use crate::analysis::diagnosis::evidence::unreadable_input;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{join_with_and, quoted, request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::startup::cause_of_error;
use crate::analysis::hosts::{RACE, SIGNIFICANT_WAIT};
use crate::analysis::model::{EventId, History, SessionView};
use crate::platform;
use crate::recording::{EventSource, Exit, Marker, MissingData, TransportKind};

/// `server-crash`: the server could not start, exited without being asked to, or failed at
/// shutdown.
#[derive(Default)]
pub(super) struct ServerCrash {
    /// The signals that were sent to the server.
    signals: Vec<i32>,
    /// The exit that was reported as a crash.
    crash: Option<(EventId, Exit)>,
}

/// Whether `signal` ended the process. A shell reports that as the exit code 128 + `signal`.
fn died_of(exit: Exit, signal: i32) -> bool {
    exit.signal == Some(signal) || exit.code == signal.checked_add(128)
}

impl ServerCrash {
    /// How many of the unanswered calls the message names.
    const MAX_NAMED_CALLS: usize = 3;

    /// Whether an exit is a failure, and not the normal end of a server that was asked to stop.
    fn is_crash(&self, context: &RuleContext, exit: Exit) -> bool {
        let session = context.session();
        // The recorder ends a Go server to get its stacks, and Go then exits with code 2.
        if let Some(shutdown) = context.server.shutdown
            && session.event(shutdown.event).from == EventSource::Recorder
        {
            return false;
        }
        // A part of a recording may have left out the closing of stdin.
        let may_lack_shutdown = !session.lacks(MissingData::Process)
            && (session.lacks(MissingData::Start) || session.may_lack_messages(context.event));
        // A signal to the whole process group may be recorded after the end of stdout.
        let died_of_sent_signal = self.signals.iter().any(|signal| died_of(exit, *signal));
        let was_asked_to_stop = context.server.shutdown.is_some()
            || may_lack_shutdown
            || died_of_sent_signal
            || context
                .view
                .process()
                .is_some_and(|process| process.was_told_to_stop);
        let is_orderly = died_of_sent_signal
            || platform::signal::ENDING
                .iter()
                .any(|signal| died_of(exit, *signal))
            || (exit.signal.is_none() && exit.code.is_none_or(|code| code == 0));
        // `wrong-startup` reports a server that waited in vain and then failed at the end of stdin.
        let is_wrong_startup =
            context.server.shutdown.is_some()
                && context.folded.lost.last().is_some_and(|call| {
                    context.since(context.call(*call).request) >= SIGNIFICANT_WAIT
                })
                && context.server.cause_of_silence(context.view).is_some();
        let is_normal_end = was_asked_to_stop && is_orderly;
        !is_normal_end && !is_wrong_startup
    }

    fn report(context: &RuleContext, exit: Exit, sink: &mut FindingSink) {
        let lost_calls = match context.view.process() {
            Some(process) => &process.orphans[..],
            None => &[],
        };
        let stderr = context.server.stderr.about_exit(context.view);
        let startup_cause = context.server.cause_of_exit(context.view);
        let unreadable = stderr
            .error
            .and_then(|error| unreadable_input(context.session(), error));
        let cause = match &startup_cause {
            _ if unreadable.is_some() => unreadable,
            // Another process sent the signal, whatever stderr had said before.
            _ if died_of(exit, platform::signal::KILL) => None,
            Some(cause) => Some((cause.summary.clone(), cause.advice)),
            None => None,
        };
        let message = fmt::from_fn(|f| {
            let when = if context.server.shutdown.is_some() {
                "while shutting down"
            } else {
                "unexpectedly"
            };
            write!(f, "The server {exit} {when}")?;
            if let Some(spawned) = context.server.spawned {
                write!(f, ", {} after it started", time(context.since(spawned)))?;
            }
            let mut names: Vec<_> = lost_calls
                .iter()
                .take(Self::MAX_NAMED_CALLS)
                .map(|call| request_name(context.call(*call)).to_string())
                .collect();
            if lost_calls.len() > names.len() {
                names.push(format!("{} more", lost_calls.len() - names.len()));
            }
            if !names.is_empty() {
                write!(f, ", and left {} unanswered", join_with_and(names))?;
            }
            write!(f, ".{stderr}")?;
            if stderr.event().is_none() && !context.session().lacks(MissingData::Process) {
                f.write_str(" Its stderr was empty.")?;
            }
            if let Some((summary, advice)) = &cause {
                write!(f, " {summary}")?;
                // With advice to use an absolute path, say where a relative path started.
                if advice.contains("absolute")
                    && let Some(directory) = &context.session().header().cwd
                {
                    write!(f, " The working directory was {}.", quoted(directory))?;
                }
            }
            Ok(())
        });
        let has_sent_nothing = context.server.first_message.is_none();
        let advice = if let Some((_, advice)) = &cause {
            advice
        } else if died_of(exit, platform::signal::KILL) {
            "Another process killed the server. Look for a memory limit or a supervisor's timeout."
        } else if exit.code == Some(0) && has_sent_nothing && stderr.error.is_none() {
            "A stdio server should run until its stdin closes. Check that the command starts the \
             server and waits for it, and that any wrapper passes stdin on."
        } else if exit.code == Some(0) && stderr.error.is_none() {
            "A stdio server should run until its stdin closes. Check that nothing ends its main \
             loop early."
        } else if context.server.stderr.mentions_probe {
            "Its stderr names server/discover, so the probe is the likely trigger."
        } else if has_sent_nothing {
            "The server never sent a message. Run its command by itself, in the same directory \
             and environment."
        } else {
            "Read the server's stderr, and see what the client sent last: that is the likely \
             trigger."
        };
        if let Some(cause) = &startup_cause {
            withdraw_noise(context.server, cause, sink);
        }
        sink.error(Rule::SERVER_CRASH, EventSource::Server, context.event)
            .citing(stderr.event())
            .citing(startup_cause.and_then(|cause| cause.event))
            .citing(lost_calls.iter().map(|call| context.call(*call).request))
            .caused_by((exit.code, exit.signal))
            .report(message, advice);
    }
}

impl RuleCheck for ServerCrash {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        match context.marker() {
            Some(Marker::Signal { signal }) => {
                self.signals.push(*signal);
                // A signal to the whole process group may kill the server before it is recorded.
                if let Some((crash, exit)) = self.crash
                    && died_of(exit, *signal)
                    && context.since(crash) < RACE
                {
                    sink.withdraw(Rule::SERVER_CRASH, EventSource::Server, crash);
                }
            }
            Some(Marker::Exit(exit)) if self.is_crash(context, *exit) => {
                self.crash = Some((context.event, *exit));
                Self::report(context, *exit, sink);
            }
            Some(Marker::Error { message })
                if context.view.transport() == TransportKind::Stdio
                    && context.view.process().is_none() =>
            {
                // A host's log has only the system's error. mcptick's own error has advice already.
                let advice = match cause_of_error(message) {
                    Some(cause) if !message.starts_with("cannot start") => cause.advice,
                    _ => "Check the command, its directory and the PATH that the client gives it.",
                };
                sink.error(Rule::SERVER_CRASH, EventSource::Server, context.event)
                    .report(
                        format_args!("The server could not be started: {}.", quoted(message)),
                        advice,
                    );
            }
            _ => {}
        }
    }

    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        if let Some((crash, _)) = self.crash
            && unanswered.cause.is_some_and(|(cause, _)| cause == crash)
            && unanswered.server.shutdown.is_none()
        {
            for &call in &unanswered.calls {
                sink.mark_explained(call);
            }
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}

/// `server-lingers`: the server is still alive 5 s after its stdin closed, with nothing in flight.
#[derive(Default)]
pub(super) struct ServerLingers {
    /// `None` while there is no running process whose stdin is closed.
    closed_stdin: History<Option<ClosedStdin>>,
}

/// A running server whose stdin the client has closed.
#[derive(Clone, Copy)]
struct ClosedStdin {
    closed: EventId,
    /// The last response since then, or else `closed`.
    idle_since: EventId,
}

impl ServerLingers {
    fn check(&self, view: SessionView, exit: Option<EventId>, sink: &mut FindingSink) {
        let Some(Some(stdin)) = self.closed_stdin.last_before(view.cursor().next_event) else {
            return;
        };
        if view.since(stdin.idle_since) < SIGNIFICANT_WAIT {
            return;
        }
        let open: Vec<_> = view
            .open_calls()
            .into_iter()
            .map(|call| view.session().call(call))
            .collect();
        if open
            .iter()
            .any(|record| record.from == EventSource::Client && !record.is_listen())
        {
            return;
        }
        let likely_reason = match open
            .iter()
            .find(|record| record.from == EventSource::Server)
        {
            Some(record) => format!(" Its own {} was still unanswered.", request_name(record)),
            None => String::new(),
        };
        let lingered = view.since(stdin.closed);
        sink.warning(Rule::SERVER_LINGERS, EventSource::Server, stdin.closed)
            .citing(exit)
            .with_duration(lingered)
            .report(
                format_args!(
                    "The server was still running {} after its stdin closed, though it had no \
                     request to answer.{likely_reason}",
                    time(lingered)
                ),
                "Exit at the end of stdin: stop timers, close pools and give up on requests to \
                 the client. Otherwise a host must kill the server, or leaves it running.",
            );
    }
}

impl RuleCheck for ServerLingers {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let event = context.event;
        match context.marker() {
            Some(Marker::Eof) if context.from == EventSource::Client => {
                let is_running = context
                    .view
                    .process()
                    .is_some_and(|process| process.exit.is_none());
                let is_wrong_startup = context.server.cause_of_silence(context.view).is_some();
                if is_running && !context.server.stderr.is_blocked && !is_wrong_startup {
                    let stdin = ClosedStdin {
                        closed: event,
                        idle_since: event,
                    };
                    self.closed_stdin.push(event, Some(stdin));
                }
            }
            Some(Marker::Exit(_)) => {
                self.check(context.view_before(), Some(event), sink);
                self.closed_stdin.push(event, None);
            }
            Some(Marker::Spawn { .. } | Marker::StderrBlocked) => {
                self.closed_stdin.push(event, None)
            }
            _ => {}
        }
    }

    fn on_response(&mut self, context: &RuleContext, _: &ResponseMessage, _: &mut FindingSink) {
        if let Some(Some(mut stdin)) = self.closed_stdin.latest().copied() {
            stdin.idle_since = context.event;
            self.closed_stdin.push(context.event, Some(stdin));
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        self.check(view, None, sink);
    }
}
