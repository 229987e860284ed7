//! The life of a session: it starts the server, lets commands join, restarts the server when it is
//! told to, and ends.

use std::collections::HashMap;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, Interval, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::acceptor::{Acceptor, CommandEvent};
use super::crash::crash_finding;
use super::outbox::{CommandId, CommandOutbox};
use super::router::Router;
use crate::client::{Client, ClientLog, ConnectError, Options, Target};
use crate::platform::local_socket::LocalListener;
use crate::recording::redact::Credentials;
use crate::runner::watch::{FileWatcher, describe_files};
use crate::text;
use crate::transport::TransportReport;
use crate::transport::lasting::{ClaimedName, CommandFrame, CommandKind, SessionFrame};

/// How often the session checks that it is in use and can be reached.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// How long a session that has ended waits for commands to read their last frames.
const LAST_FRAMES_TIMEOUT: Duration = Duration::from_secs(1);

/// The server that a session holds, and how to talk to it.
pub(crate) struct SessionPlan {
    pub(crate) name: String,
    pub(crate) target: Target,
    pub(crate) options: Options,
    pub(crate) log: ClientLog,
    /// A change to the watched files restarts the server.
    pub(crate) watcher: Option<FileWatcher>,
    /// The session ends when no command has used it for this long.
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) credentials: Credentials,
    /// Puts a failed restart into words for the commands.
    pub(crate) explain: fn(ConnectError, &Target) -> String,
}

/// A session, in the process that holds its server.
pub(crate) struct SessionProcess {
    plan: SessionPlan,
    claimed: ClaimedName,
    acceptor: AbortOnDropHandle<()>,
    server: ServerState,
    /// Whether a server has completed its handshake.
    has_started: bool,
    /// Every open socket.
    outboxes: HashMap<CommandId, CommandOutbox>,
    events: mpsc::UnboundedReceiver<(CommandId, CommandEvent)>,
    writers: TaskTracker,
    /// The commands that join when the server is no longer starting.
    joining: Vec<(CommandId, CommandKind)>,
    /// The commands that are told when the server is ready.
    awaiting_server: Vec<CommandId>,
    /// A crash that no command has reported yet.
    unreported_crash: Option<String>,
    /// The latest restart, if no command has reported it yet.
    unreported_restart: Option<String>,
    last_used: Instant,
    checks: Interval,
}

/// Whether commands can use the session's server.
enum ServerState {
    Starting,
    Ready(Router, mpsc::UnboundedReceiver<TransportReport>),
    /// Holds the failure, which every command reports. This state lasts until a watched file
    /// changes or the user asks for a restart.
    Down(String),
}

/// Why the server is shut down. Each holds the words that follow "the server was".
enum Shutdown {
    Restart(String),
    Stop(String),
}

impl SessionProcess {
    pub(crate) fn new(plan: SessionPlan, claimed: ClaimedName, listener: LocalListener) -> Self {
        let (event_sender, events) = mpsc::unbounded_channel();
        let writers = TaskTracker::new();
        let acceptor = Acceptor {
            credentials: Arc::new(plan.credentials.clone()),
            events: event_sender,
            writers: writers.clone(),
        };
        let mut checks = tokio::time::interval(CHECK_INTERVAL);
        checks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        Self {
            plan,
            claimed,
            acceptor: AbortOnDropHandle::new(tokio::spawn(acceptor.run(listener))),
            server: ServerState::Starting,
            has_started: false,
            outboxes: HashMap::new(),
            events,
            writers,
            joining: Vec::new(),
            awaiting_server: Vec::new(),
            unreported_crash: None,
            unreported_restart: None,
            last_used: Instant::now(),
            checks,
        }
    }

    /// Runs until the session ends, and leaves no process of the server.
    ///
    /// `on_started` is called after the first handshake. Only a failure before that is an error.
    pub(crate) async fn run(
        &mut self,
        interrupted: &CancellationToken,
        on_started: impl FnOnce(&Client) -> io::Result<()>,
    ) -> Result<(), ConnectError> {
        let log = self.plan.log.clone();
        let options = self.plan.options.clone();
        let connector = self.plan.target.connector(&options, &log, false);
        let mut on_started = Some(on_started);
        loop {
            let abort = CancellationToken::new();
            let mut connecting = pin!(Client::connect_with(
                &*connector,
                options.clone(),
                &log,
                &abort
            ));
            let (connected, early_shutdown) = tokio::select! {
                connected = &mut connecting => (connected, None),
                shutdown = self.serve(interrupted) => {
                    abort.cancel();
                    (connecting.await, Some(shutdown))
                }
            };
            let (client, shutdown) = match (connected, early_shutdown) {
                (connected, Some(shutdown)) => (connected.ok(), shutdown),
                (Err(error), None) if !self.has_started => return Err(error),
                (Err(error), None) => {
                    self.on_failed_restart(error);
                    (None, self.serve(interrupted).await)
                }
                (Ok(client), None) => {
                    if let Some(on_started) = on_started.take() {
                        self.unreported_restart = None;
                        // Nobody would know of a session whose `mcptick start` has been killed.
                        if on_started(&client).is_err() {
                            interrupted.cancel();
                        }
                    }
                    self.on_ready(&client);
                    (Some(client), self.serve(interrupted).await)
                }
            };
            self.before_shutdown(&shutdown);
            if let Some(client) = client {
                client.cancel_and_close().await;
            }
            match shutdown {
                Shutdown::Restart(_) => {}
                Shutdown::Stop(_) if !self.has_started => return Err(ConnectError::Interrupted),
                Shutdown::Stop(_) => return Ok(()),
            }
        }
    }

    /// Frees the name, and then closes the sockets, which lets `mcptick stop` return.
    pub(crate) async fn close(self) {
        let refusal = SessionFrame::Refusal(format!("session {} has ended", self.plan.name));
        for (command, _) in &self.joining {
            self.send(*command, &refusal);
        }
        drop(self.claimed);
        drop(self.acceptor);
        drop(self.outboxes);
        // An event that was not handled may hold an outbox.
        drop(self.events);
        self.writers.close();
        _ = timeout(LAST_FRAMES_TIMEOUT, self.writers.wait()).await;
    }

    /// Serves the commands until the server must be shut down. While the server is starting,
    /// dropping the future loses nothing.
    async fn serve(&mut self, interrupted: &CancellationToken) -> Shutdown {
        loop {
            let next_report = async {
                match &mut self.server {
                    ServerState::Ready(_, reports) => reports.recv().await,
                    _ => std::future::pending().await,
                }
            };
            let next_change = async { Some(self.plan.watcher.as_mut()?.changed().await) };
            tokio::select! {
                () = interrupted.cancelled() => return self.stop("got a signal"),
                Some((command, event)) = self.events.recv() => match event {
                    CommandEvent::Connected(outbox) => {
                        self.outboxes.insert(command, outbox);
                    }
                    CommandEvent::Frame(frame) => {
                        if let Some(shutdown) = self.on_frame(command, frame) {
                            return shutdown;
                        }
                    }
                },
                report = next_report => match (report, &mut self.server) {
                    (Some(report), ServerState::Ready(router, _)) => router.on_report(report),
                    _ => self.on_server_gone().await,
                },
                // A server that writes a watched file as it starts must not keep `start` waiting.
                Some(change) = next_change, if self.has_started => {
                    let files = describe_files(&change.files).unwrap_or_default();
                    let files = text::escape(&files);
                    return Shutdown::Restart(format!("restarted, because {files} changed"));
                }
                _ = self.checks.tick() => {
                    if self.claimed.is_lost() {
                        return self.stop("lost its files");
                    }
                    if self.is_idle() {
                        return self.stop("was idle");
                    }
                }
            }
        }
    }

    fn stop(&self, cause: &str) -> Shutdown {
        Shutdown::Stop(format!(
            "shut down, because session {} {cause}",
            self.plan.name
        ))
    }

    fn is_idle(&self) -> bool {
        let is_starting = matches!(self.server, ServerState::Starting);
        let has_waited = |limit| self.last_used.elapsed() >= limit;
        !is_starting && self.outboxes.is_empty() && self.plan.idle_timeout.is_some_and(has_waited)
    }

    // The server

    fn on_ready(&mut self, client: &Client) {
        let (connection, reports) = client.share();
        self.server = ServerState::Ready(Router::new(connection), reports);
        self.has_started = true;
        self.last_used = Instant::now();
        self.admit_waiting_commands();
        for command in std::mem::take(&mut self.awaiting_server) {
            self.send(command, &SessionFrame::End);
        }
    }

    fn on_failed_restart(&mut self, error: ConnectError) {
        let cause = (self.plan.explain)(error, &self.plan.target);
        let name = &self.plan.name;
        let failure = format!("the server of session {name} did not start again: {cause}");
        self.server = ServerState::Down(failure);
        self.admit_waiting_commands();
    }

    async fn on_server_gone(&mut self) {
        let ServerState::Ready(router, _) =
            std::mem::replace(&mut self.server, ServerState::Starting)
        else {
            return;
        };
        let mut loss = router.loss();
        // Reading a long recording must not hold up the acceptor.
        let log = self.plan.log.clone();
        let finding = tokio::task::spawn_blocking(move || crash_finding(&log)).await;
        let finding = finding.unwrap_or_default();
        // The waiting command prints the stderr of its own call, and the finding quotes the error.
        if router.has_waiting_command() && finding.is_some() {
            loss.clues.stderr.clear();
        }
        let crash = format!(
            "session {} has lost its server: {loss}{}",
            self.plan.name,
            finding.unwrap_or_default()
        );
        self.server = ServerState::Down(crash.clone());
        if !router.has_waiting_command() {
            self.unreported_crash = Some(crash);
        }
        router.end();
    }

    fn restart_advice(&self) -> String {
        if self.plan.watcher.is_some() {
            "The server starts again when a watched file changes.".to_owned()
        } else {
            let name = &self.plan.name;
            format!("For a new server, run `mcptick stop {name}` and `mcptick start {name} …`.")
        }
    }

    fn before_shutdown(&mut self, shutdown: &Shutdown) {
        let (Shutdown::Restart(what) | Shutdown::Stop(what)) = shutdown;
        let reason = format!("the server was {what}");
        if let ServerState::Ready(router, _) =
            std::mem::replace(&mut self.server, ServerState::Starting)
        {
            router.dismiss_all(&reason);
        }
        if matches!(shutdown, Shutdown::Restart(_)) {
            self.unreported_restart = Some(reason);
            self.admit_waiting_commands();
        }
    }

    // The commands

    fn on_frame(&mut self, command: CommandId, frame: CommandFrame) -> Option<Shutdown> {
        match frame {
            CommandFrame::Join(kind) => {
                // A command that follows an edit must not reach the old server.
                let watcher = self.plan.watcher.as_ref();
                if watcher.is_some_and(FileWatcher::is_changing) {
                    self.joining.push((command, kind));
                } else {
                    self.admit(command, kind);
                }
            }
            CommandFrame::AwaitServer => match self.server {
                ServerState::Ready(..) => self.send(command, &SessionFrame::End),
                _ => self.awaiting_server.push(command),
            },
            // The acceptor has already answered this frame.
            CommandFrame::AskCredentials => {}
            CommandFrame::RestartServer => {
                self.send(command, &SessionFrame::End);
                let what = "restarted by the user of `mcptick connect`";
                return Some(Shutdown::Restart(what.to_owned()));
            }
            CommandFrame::CancelCommand(id) => {
                if let ServerState::Ready(router, _) = &mut self.server {
                    let reason = "the user of `mcptick connect` cancelled the call";
                    router.dismiss_sender_of(&id.into(), reason);
                }
                self.send(command, &SessionFrame::End);
            }
            CommandFrame::Stop => {
                let failure = match &self.server {
                    ServerState::Down(failure) => Some(failure.clone()),
                    _ => self.unreported_crash.take(),
                };
                if let Some(failure) = failure {
                    self.send(command, &SessionFrame::Note(failure));
                }
                return Some(self.stop("was stopped"));
            }
            CommandFrame::Leave => {
                if let ServerState::Ready(router, _) = &mut self.server {
                    router.leave(command);
                }
                self.outboxes.remove(&command);
                self.last_used = Instant::now();
            }
            frame => {
                if let ServerState::Ready(router, _) = &mut self.server {
                    router.on_frame(command, frame);
                }
            }
        }
        None
    }

    fn admit_waiting_commands(&mut self) {
        for (command, kind) in std::mem::take(&mut self.joining) {
            self.admit(command, kind);
        }
    }

    /// Lets a command join, refuses it, or keeps it until the server is no longer starting. The
    /// command learns of a restart at once, so that it can say what it waits for.
    fn admit(&mut self, command: CommandId, kind: CommandKind) {
        let Some(outbox) = self.outboxes.get(&command) else {
            return;
        };
        let failure = match &self.server {
            ServerState::Starting | ServerState::Ready(..) => None,
            ServerState::Down(failure) => Some(failure),
        };
        // The TUI shows a crash and a restart in its timeline.
        if kind == CommandKind::Shell {
            let unreported = [self.unreported_crash.take(), self.unreported_restart.take()];
            for note in unreported.into_iter().flatten() {
                if Some(&note) != failure {
                    outbox.note(note);
                }
            }
        }
        if matches!(self.server, ServerState::Starting) {
            return self.joining.push((command, kind));
        }
        if kind == CommandKind::Reader {
            return self.send(command, &SessionFrame::End);
        }
        if let Some(problem) = self.plan.log.recorder().why_incomplete() {
            outbox.note(format!("the recording is incomplete: {problem}"));
        }
        if let Some(failure) = failure {
            let refusal = format!("{failure}\n{}", self.restart_advice());
            outbox.send(&SessionFrame::Refusal(refusal));
        } else if let ServerState::Ready(router, _) = &mut self.server {
            router.join(command, outbox.clone(), kind);
        }
    }

    fn send(&self, command: CommandId, frame: &SessionFrame) {
        if let Some(outbox) = self.outboxes.get(&command) {
            outbox.send(frame);
        }
    }
}
