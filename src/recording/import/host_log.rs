//! What the logs of hosts have in common: one file shows many starts and stops of many servers.
//!
//! An importer reads the lines, and tells a [`HostLog`] what they say. The `HostLog` keeps one
//! [`ServerRun`] for each start of each server.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use super::abridged;
use super::cancels::add_cancelled_ids;
use super::draft::{
    DraftEvent, DraftRecording, ImportedMessageKind, SourcePosition, masked_error, post_head,
};
use crate::protocol::{INITIALIZE, JsonRpcId};
use crate::recording::{EventSource, Exit, Marker, MissingData, TransportKind};

/// Whether an error says that the server's end of a pipe is gone.
pub(super) fn is_broken_pipe(error: &str) -> bool {
    matches!(
        error.trim_start_matches("Error: "),
        "write EPIPE" | "write EOF" | "read ECONNRESET"
    )
}

/// The runs of all servers in one log.
pub(super) struct HostLog<'a> {
    source: &'static str,
    transport: TransportKind,
    runs: Vec<ServerRun<'a>>,
    /// Each server's runs, as positions in `runs`.
    servers: HashMap<&'a str, Vec<usize>>,
}

/// One server from its start to its end. Each run becomes one session.
pub(super) struct ServerRun<'a> {
    pub(super) draft: DraftRecording<'a>,
    /// Whether the host has begun to stop the server, so that its exit is not a crash.
    is_stopping: bool,
    /// Whether the connection is closed, so that later times do not count as waiting.
    is_closed: bool,
    /// Whether the host has sent `initialize`.
    has_initialize: bool,
    /// Whether the server has sent any response.
    has_answered: bool,
    /// The requests that have no response yet, each with its sender.
    open_requests: HashSet<(EventSource, JsonRpcId)>,
    /// The last line that shows that the host was still logging.
    last_line: Option<SourcePosition>,
    /// Whether the draft has an `exit` event.
    has_exit: bool,
}

impl<'a> HostLog<'a> {
    pub(super) fn new(source: &'static str, transport: TransportKind) -> Self {
        Self {
            source,
            transport,
            runs: Vec::new(),
            servers: HashMap::new(),
        }
    }

    /// Adds a run for a start of `server` that the log shows.
    pub(super) fn start(&mut self, server: &'a str, at: SourcePosition) -> &mut ServerRun<'a> {
        if self.servers.contains_key(server) {
            self.run(server).note_time(at);
        }
        let run = self.begin(server);
        run.draft
            .push(at, EventSource::Server, Marker::Spawn { pid: None });
        run
    }

    /// Adds a run, to which the server's later lines belong.
    fn begin(&mut self, server: &'a str) -> &mut ServerRun<'a> {
        self.servers
            .entry(server)
            .or_default()
            .push(self.runs.len());
        self.add_separate_run(server)
    }

    /// Adds a run, to which the server's later lines do not belong.
    pub(super) fn add_separate_run(&mut self, server: &'a str) -> &mut ServerRun<'a> {
        let mut draft = DraftRecording::new(self.source, self.transport);
        if !server.is_empty() {
            draft.header.name = Some(server.into());
        }
        let position = self.runs.len();
        self.runs.push(ServerRun {
            draft,
            is_stopping: false,
            is_closed: false,
            has_initialize: false,
            has_answered: false,
            open_requests: HashSet::new(),
            last_line: None,
            has_exit: false,
        });
        &mut self.runs[position]
    }

    pub(super) fn has_run(&self, server: &str) -> bool {
        self.servers.contains_key(server)
    }

    /// A server's latest run. A log may start in the middle of one.
    pub(super) fn run(&mut self, server: &'a str) -> &mut ServerRun<'a> {
        match self.servers.get(server).and_then(|runs| runs.last()) {
            Some(&position) => &mut self.runs[position],
            None => self.begin(server),
        }
    }

    /// Adds a message, as the log shows it in `text`, to the run that it belongs to.
    pub(super) fn message(
        &mut self,
        server: &'a str,
        at: SourcePosition,
        from: EventSource,
        text: &'a str,
    ) {
        let Some(message) = abridged::read(text) else {
            return self
                .run(server)
                .draft
                .push(at, EventSource::Recorder, Marker::Gap);
        };
        let run = match ImportedMessageKind::of(&message) {
            Some(ImportedMessageKind::Request(id, method)) => {
                let is_initialize = method == INITIALIZE && from == EventSource::Client;
                let is_new_run = is_initialize && self.run(server).has_initialize;
                let request = (from, id);
                let run = if is_new_run {
                    self.begin(server)
                } else {
                    self.run_of_request(server, &request)
                };
                if is_initialize {
                    run.has_initialize = true;
                    // If the transport closed before the handshake, it belonged to an earlier
                    // process.
                    run.is_closed = run.has_exit;
                }
                // The host still sends requests, so the process that it was stopping was an earlier
                // one.
                run.is_stopping &= from != EventSource::Client;
                run.open_requests.insert(request);
                run
            }
            Some(ImportedMessageKind::Response(id)) => {
                let run = self.run_of_response(server, (from.peer(), id));
                run.has_answered |= from == EventSource::Server;
                run
            }
            _ => self.run(server),
        };
        if from == EventSource::Server {
            run.note_server_message();
        }
        run.draft.push(at, from, message);
    }

    /// The run to which a request belongs.
    ///
    /// A host may run two processes of a server at once, and send both the same ids.
    fn run_of_request(
        &mut self,
        server: &'a str,
        request: &(EventSource, JsonRpcId),
    ) -> &mut ServerRun<'a> {
        if let Some(&[.., previous, latest]) = self.servers.get(server).map(Vec::as_slice) {
            let other = &self.runs[previous];
            let fits_other =
                other.has_initialize && !other.is_closed && !other.open_requests.contains(request);
            if fits_other && self.runs[latest].open_requests.contains(request) {
                return &mut self.runs[previous];
            }
        }
        self.run(server)
    }

    /// The run to which the response to `request` belongs.
    ///
    /// A host may start a server again while the last process is still answering.
    fn run_of_response(
        &mut self,
        server: &'a str,
        request: (EventSource, JsonRpcId),
    ) -> &mut ServerRun<'a> {
        let mut recent = self
            .servers
            .get(server)
            .into_iter()
            .flatten()
            .rev()
            .take(2)
            .copied();
        match recent.find(|position| self.runs[*position].open_requests.remove(&request)) {
            Some(position) => &mut self.runs[position],
            None => self.run(server),
        }
    }

    /// The sessions of all runs, in the order of their starts.
    pub(super) fn finish(self) -> Vec<DraftRecording<'a>> {
        let mut drafts = Vec::new();
        for mut run in self.runs {
            if let Some(at) = run.last_line {
                run.draft.push(at, EventSource::Recorder, Marker::Alive);
            }
            add_cancelled_ids(&mut run.draft);
            drafts.push(run.draft);
        }
        drafts
    }
}

impl ServerRun<'_> {
    /// Notes that the host was still logging at `at`, so a response would have been logged too.
    pub(super) fn note_time(&mut self, at: SourcePosition) {
        if !self.is_closed {
            self.last_line = Some(at);
        }
    }

    /// Notes that the connection has ended, whichever side ended it.
    pub(super) fn close(&mut self) {
        self.is_closed = true;
    }

    /// The host has begun to stop the server.
    pub(super) fn stop(&mut self) {
        self.is_stopping = true;
        self.close();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    pub(super) fn has_answered(&self) -> bool {
        self.has_answered
    }

    /// Whether `initialize` has been sent, and the server has answered nothing.
    pub(super) fn is_in_handshake(&self) -> bool {
        self.has_initialize && !self.has_answered
    }

    /// The time of the last line that was logged while the connection was open.
    pub(super) fn last_seen(&self) -> Option<SystemTime> {
        self.last_line?.time
    }

    /// Notes that the process has ended. This adds an `exit` event only if the host was not
    /// stopping the process.
    pub(super) fn note_exit(&mut self, at: SourcePosition, code: Option<i32>) {
        // A broken pipe may be logged before the exit code is.
        if !self.is_stopping && (!self.has_exit || code.is_some()) {
            self.remove_exit();
            self.has_exit = true;
            self.draft.push(
                at,
                EventSource::Server,
                Marker::Exit(Exit { code, signal: None }),
            );
        }
        self.close();
    }

    /// The server has sent a message, so any exit that was logged was that of an earlier process.
    fn note_server_message(&mut self) {
        self.remove_exit();
        self.is_closed = false;
    }

    fn remove_exit(&mut self) {
        if self.has_exit {
            self.has_exit = false;
            self.draft
                .events
                .retain(|event| !matches!(event.marker(), Some(Marker::Exit(_))));
        }
    }

    /// Removes the `spawn` event, because the run has no process: the server is remote, or its
    /// command could not be started.
    pub(super) fn remove_spawn(&mut self) {
        self.draft
            .events
            .retain(|event| !matches!(event.marker(), Some(Marker::Spawn { .. })));
    }

    /// The host has logged an error, after which the server may still work.
    pub(super) fn note_error(&mut self, at: SourcePosition, logged: &str) {
        self.draft
            .push(at, EventSource::Server, masked_error(logged));
    }

    /// Starting or reaching the server failed.
    pub(super) fn fail(&mut self, at: SourcePosition, logged: &str) {
        if self.is_stopping || self.is_closed {
            return;
        }
        if logged.starts_with("spawn ") {
            self.draft.header.transport = TransportKind::Stdio;
            self.remove_spawn();
        }
        self.note_error(at, logged);
        self.stop();
    }

    /// An HTTP connection has failed, and the host has dropped every open request.
    ///
    /// The log does not show the HTTP exchanges, so those requests are put into one exchange that
    /// fails here.
    pub(super) fn lose_connection(&mut self, at: SourcePosition, logged: &str) {
        const EXCHANGE_NUMBER: Option<u64> = Some(1);
        let mut open = HashMap::new();
        for (position, event) in self.draft.events.iter().enumerate() {
            match (event.message_kind(), event.from) {
                (Some(ImportedMessageKind::Request(id, _)), EventSource::Client) => {
                    open.insert(id, position)
                }
                (Some(ImportedMessageKind::Response(id)), EventSource::Server) => open.remove(&id),
                _ => None,
            };
        }
        let Some(&first) = open.values().min() else {
            return self.fail(at, logged);
        };
        let events = &mut self.draft.events;
        for position in open.into_values() {
            events[position].exchange_number = EXCHANGE_NUMBER;
        }

        events.insert(
            first,
            DraftEvent {
                exchange_number: EXCHANGE_NUMBER,
                ..DraftEvent::new(events[first].at, EventSource::Client, post_head())
            },
        );
        events.push(DraftEvent {
            exchange_number: EXCHANGE_NUMBER,
            ..DraftEvent::new(at, EventSource::Server, masked_error(logged))
        });
        self.draft.mark_missing(MissingData::Headers);
        self.stop();
    }

    /// The host has started another session, so the log does not show how the open requests ended.
    pub(super) fn abandon(&mut self, at: SourcePosition) {
        self.draft.push(at, EventSource::Recorder, Marker::Gap);
        self.stop();
    }
}
