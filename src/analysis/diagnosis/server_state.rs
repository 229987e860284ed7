//! What several checks need to know about the current server process, and the model does not keep.

use super::startup::{StartupCause, StartupOutput};
use super::stderr::{SentRequest, StderrTail};
use super::tool_catalog::ToolCatalog;
use crate::analysis::model::{
    CallId, CallRecord, EventId, EventKind, FoldedEvent, Session, SessionView,
};
use crate::protocol::{DISCOVER, Eol, INITIALIZE, Message};
use crate::recording::{EventBody, EventSource, Marker, RecordingMode, TransportKind};

/// The state of the server at the latest event. Each server process starts with a new state.
#[derive(Default)]
pub(super) struct ServerProcessState {
    /// Whether the user stopped the client while it was connecting.
    was_interrupted: bool,
    pub(super) tools: ToolCatalog,
    pub(super) stderr: StderrTail,
    /// What the server wrote before its first message.
    pub(super) startup: StartupOutput,
    /// The marker for a pause in the middle of a line of stdout. `None` once that line has ended.
    pub(super) unfinished_line: Option<EventId>,
    /// The start of the process. `None` if the recording does not show it.
    pub(super) spawned: Option<EventId>,
    /// The first message that this process sent.
    pub(super) first_message: Option<EventId>,
    /// How many requests the server has answered, not counting the response that is being checked.
    pub(super) response_count: usize,
    /// The last of those requests.
    pub(super) last_answered: Option<CallId>,
    /// Whether this process or an earlier one has sent a result before its shutdown began.
    pub(super) has_sent_result: bool,
    /// The first thing that the client did to shut the server down.
    pub(super) shutdown: Option<ClientShutdown>,
    /// Whether the server has closed its stdout. Stopping such a server is no `shutdown`.
    has_closed_output: bool,
}

/// The client closed the server's stdin, or sent a signal.
#[derive(Clone, Copy)]
pub(super) struct ClientShutdown {
    pub(super) event: EventId,
    /// `None` if the client closed stdin.
    pub(super) signal: Option<i32>,
}

impl ServerProcessState {
    /// The state of the process that replaces this one at `event`.
    pub(super) fn restarted_at(&self, event: EventId) -> Self {
        Self {
            spawned: Some(event),
            has_sent_result: self.has_sent_result,
            ..Self::default()
        }
    }

    /// Updates the state before the checks see the event.
    pub(super) fn on_event(&mut self, session: &Session, folded: &FoldedEvent) {
        let event = folded.at;
        let kind = session.event(event).kind;
        match (&folded.event.body, folded.event.from) {
            (EventBody::Marker(Marker::Eof), EventSource::Server) => self.has_closed_output = true,
            (EventBody::Marker(Marker::Eof), EventSource::Client) => {
                self.stderr.closed_stdin.get_or_insert(event);
                self.on_shutdown(event, None);
            }
            (EventBody::Marker(Marker::Signal { signal }), _) => {
                self.stderr.first_signal.get_or_insert(event);
                self.on_shutdown(event, Some(*signal));
            }
            (EventBody::Marker(Marker::Interrupted), _) => self.was_interrupted = true,
            (EventBody::Marker(Marker::StderrBlocked), _) => self.stderr.is_blocked = true,
            (EventBody::Marker(Marker::UnfinishedLine { .. }), EventSource::Server) => {
                self.unfinished_line = Some(event);
            }
            _ if kind == EventKind::Stderr => {
                self.stderr.push(folded.view(session), event, folded.text);
                self.startup.push(Some(event), folded.text, false);
            }
            (EventBody::Payload(payload), EventSource::Server) => {
                if payload.eol != Eol::None {
                    self.unfinished_line = None;
                }
                if folded.messages.is_empty() {
                    self.startup.push(Some(event), folded.text, true);
                } else {
                    self.first_message.get_or_insert(event);
                    self.startup.on_message();
                    self.stderr.mentions_probe = false;
                    self.stderr.is_blocked = false;
                }
            }
            // Requests are kept to explain errors on stderr, which a server over HTTP does not show.
            (_, EventSource::Client) if folded.http.is_none() => {
                if let Some(paired) = folded.messages.last()
                    && let (Message::Request { .. }, Some(call)) =
                        (&paired.envelope.message, paired.call)
                {
                    let is_ascii = folded.text.is_ascii();
                    self.stderr.on_request(SentRequest { call, is_ascii });
                }
            }
            _ => {}
        }
    }

    /// Whether mcptick's own client needs the answer to `record` for its first connection. That
    /// client stops waiting only when it gives up, so the session has then failed.
    pub(super) fn is_own_first_handshake(&self, session: &Session, record: &CallRecord) -> bool {
        // The user, and not the connect timeout, ended the wait.
        if self.was_interrupted {
            return false;
        }
        !self.has_sent_result
            && session.header().mode == RecordingMode::Client
            && matches!(&*record.method, INITIALIZE | DISCOVER)
    }

    /// Why a stdio server that still runs has not sent a message, if its startup shows that.
    pub(super) fn cause_of_silence(&self, view: SessionView) -> Option<StartupCause> {
        if self.spawned.is_none() || view.transport() != TransportKind::Stdio {
            return None;
        }
        self.startup.cause_of_silence(command_of(view))
    }

    /// Whether the startup explains why the server has sent no message, whatever it was asked.
    pub(super) fn has_failed_startup(&self, view: SessionView) -> bool {
        if self.first_message.is_some() {
            false
        } else if view.process().is_some_and(|process| process.has_crashed()) {
            self.cause_of_exit(view).is_some()
        } else {
            self.cause_of_silence(view).is_some()
        }
    }

    /// Why the server has just exited, if a mistake in its startup shows that.
    pub(super) fn cause_of_exit(&self, view: SessionView) -> Option<StartupCause> {
        let error = self.stderr.about_exit(view).error;
        let error_text = error.map(|line| line.text.as_str());
        self.startup.cause_of_exit(command_of(view), error_text)
    }

    fn on_shutdown(&mut self, event: EventId, signal: Option<i32>) {
        if !self.has_closed_output && self.shutdown.is_none() {
            self.shutdown = Some(ClientShutdown { event, signal });
        }
    }
}

/// The server's command line. It is empty if the recording does not have it.
fn command_of<'a>(view: SessionView<'a>) -> &'a [String] {
    view.session()
        .header()
        .command
        .as_deref()
        .unwrap_or_default()
}
