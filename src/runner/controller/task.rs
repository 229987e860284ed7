//! The controller's own task, which connects, serves commands, and connects again after a restart.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::burst::BurstOptions;
use super::connection::ConnectionTasks;
use super::messages::{
    ClientCommand, ClientEvent, ClientEventSink, ConnectionState, PendingQuestion,
};
use super::resend::Resender;
use super::restart::RestartTracker;
use crate::client::{
    Answer, Answerer, Client, ClientLog, ConnectError, Deadline, ListKind, Listing, LoginAnswer,
    Options, Request, Target,
};
use crate::platform;
use crate::recording::Recorder;
use crate::runner::watch::FileWatcher;
use crate::transport::Connector;

/// All that a controller needs to start.
pub(crate) struct ClientConfig {
    pub(crate) target: Target,
    pub(crate) options: Options,
    pub(crate) log: ClientLog,
    pub(crate) log_level: Option<String>,
    /// The calls to make on the first connection, in order of time.
    pub(crate) scheduled_calls: Vec<ScheduledCall>,
    /// A change to the watched files restarts the server.
    pub(crate) watcher: Option<FileWatcher>,
    /// Whether such a restart also sends the last call again.
    pub(crate) auto_resend: bool,
}

/// A call that the controller makes without a command.
pub(crate) struct ScheduledCall {
    /// Counted from when the connection is ready.
    pub(crate) delay: Duration,
    pub(crate) request: Request,
    pub(crate) cancel_after: Option<Duration>,
}

/// Sends commands to a running controller. Dropping it shuts the server down.
pub(crate) struct ClientHandle {
    commands: mpsc::UnboundedSender<ClientCommand>,
    pub(crate) default_deadline: Deadline,
    /// The log level that the server is asked for at the start.
    pub(crate) first_log_level: Option<String>,
    /// Records the stacks that the user asks for. `None` until a controller has been started, and
    /// if another process writes the recording.
    pub(crate) recorder: Option<Recorder>,
    /// Shared with the controller. `None` if no files are watched.
    auto_resend: Option<Arc<AtomicBool>>,
}

impl ClientHandle {
    /// A handle, and the receiver of its commands.
    pub(crate) fn new(
        default_deadline: Deadline,
    ) -> (Self, mpsc::UnboundedReceiver<ClientCommand>) {
        let (commands, receiver) = mpsc::unbounded_channel();
        let handle = Self {
            commands,
            default_deadline,
            first_log_level: None,
            recorder: None,
            auto_resend: None,
        };
        (handle, receiver)
    }

    pub(crate) fn send(&self, command: ClientCommand) {
        _ = self.commands.send(command);
    }

    /// Whether a change to the server's files repeats the last call. `None` if none are watched.
    pub(crate) fn auto_resend(&self) -> Option<bool> {
        Some(self.auto_resend.as_ref()?.load(Ordering::Relaxed))
    }

    /// Switches [`Self::auto_resend`], and returns its new value.
    pub(crate) fn toggle_auto_resend(&self) -> Option<bool> {
        Some(!self.auto_resend.as_ref()?.fetch_not(Ordering::Relaxed))
    }
}

impl ClientConfig {
    /// Starts the controller. Its task ends when the server is gone, and returns the last error if
    /// the server was never reached.
    pub(crate) fn start(
        self,
        on_event: impl Fn(ClientEvent) + Send + Sync + 'static,
    ) -> (ClientHandle, JoinHandle<Option<ConnectError>>) {
        let report: ClientEventSink = Arc::new(on_event);
        let options = report_questions(self.options, &report);
        let auto_resend = Arc::new(AtomicBool::new(self.auto_resend));

        let (mut handle, receiver) = ClientHandle::new(options.deadline);
        handle.first_log_level = self.log_level.clone();
        if !self.log.is_joined() {
            handle.recorder = Some(self.log.recorder().clone());
        }
        if self.watcher.is_some() {
            handle.auto_resend = Some(auto_resend.clone());
        }
        let task = ClientTask {
            connector: self.target.connector(&options, &self.log, false),
            options,
            log: self.log,
            log_level: self.log_level,
            scheduled_calls: self.scheduled_calls,
            commands: CommandQueue {
                receiver,
                watcher: self.watcher,
                restarts: RestartTracker::default(),
                resender: Resender::new(auto_resend),
            },
            report,
            quit: CancellationToken::new(),
        };
        (handle, tokio::spawn(task.run()))
    }
}

/// Makes the client report the server's questions and logins as events, and wait for the answers.
fn report_questions(mut options: Options, report: &ClientEventSink) -> Options {
    let report_question = report.clone();
    options.answerer = Some(Answerer::new(move |question| {
        let (reply, answer) = oneshot::channel();
        report_question(ClientEvent::Question(PendingQuestion::Server(
            question, reply,
        )));
        async { answer.await.unwrap_or(Answer::Cancel) }
    }));
    let report_login = report.clone();
    options.oauth = options.oauth.on_login(move |prompt| {
        if let (None, Ok(url)) = (&prompt.problem, prompt.url.parse()) {
            platform::open_browser(&url);
        }
        let (reply, answer) = oneshot::channel();
        report_login(ClientEvent::Question(PendingQuestion::Login(prompt, reply)));
        async { answer.await.unwrap_or(LoginAnswer::Abort) }
    });
    options
}

/// The user's commands, with a `Restart` added for each change to the watched files.
struct CommandQueue {
    receiver: mpsc::UnboundedReceiver<ClientCommand>,
    watcher: Option<FileWatcher>,
    restarts: RestartTracker,
    resender: Resender,
}

impl CommandQueue {
    /// Returns `None` once the handle has been dropped.
    async fn next(&mut self) -> Option<ClientCommand> {
        let next_change = async { Some(self.watcher.as_mut()?.changed().await) };
        let (command, change) = tokio::select! {
            biased;
            command = self.receiver.recv() => (command?, None),
            Some(change) = next_change => (ClientCommand::Restart, Some(change)),
        };
        match &command {
            // This is handled here, so that it also counts while the server is starting or down.
            ClientCommand::ApproveResend(tool) => self.resender.approve(tool),
            ClientCommand::Restart => {
                let changed_at = change.as_ref().map(|change| change.began.into());
                let is_loop = self.resender.on_restart(changed_at);
                let files = change.map(|change| change.files).unwrap_or_default();
                self.restarts.on_restart(files, is_loop);
            }
            _ => {}
        }
        Some(command)
    }

    /// Drops commands until one asks for a restart. Cancels `quit` if the handle is dropped first.
    async fn wait_for_restart(&mut self, quit: &CancellationToken) {
        while let Some(command) = self.next().await {
            if matches!(command, ClientCommand::Restart) {
                return;
            }
        }
        quit.cancel();
    }
}

/// The state that outlasts a single connection.
struct ClientTask {
    connector: Box<dyn Connector>,
    options: Options,
    log: ClientLog,
    /// The level that each new connection asks for.
    log_level: Option<String>,
    scheduled_calls: Vec<ScheduledCall>,
    commands: CommandQueue,
    report: ClientEventSink,
    quit: CancellationToken,
}

impl ClientTask {
    async fn run(mut self) -> Option<ConnectError> {
        let mut last_error = None;
        let mut has_connected = false;
        while !self.quit.is_cancelled() {
            self.report_state(ConnectionState::Connecting);
            match self.connect().await {
                Ok(client) => {
                    has_connected = true;
                    self.report_state(ConnectionState::Ready);
                    let next_state = self.serve(&client).await;
                    self.report_state(next_state.clone());
                    client.cancel_and_close().await;
                    if next_state == ConnectionState::Connecting {
                        self.restart_server_of_session().await;
                        continue;
                    }
                }
                Err(ConnectError::Interrupted) => continue,
                // Without a process there is nothing to inspect, unless a build may still make one.
                Err(error @ ConnectError::Spawn(_))
                    if !has_connected
                        && last_error.is_none()
                        && self.commands.watcher.is_none() =>
                {
                    (self.report)(ClientEvent::SpawnFailed);
                    return Some(error);
                }
                Err(error) => {
                    self.report_state(ConnectionState::Down(Some(error.to_string())));
                    if let Some(report) = self.commands.restarts.on_connect_error() {
                        (self.report)(ClientEvent::Restarted(report));
                    }
                    last_error = Some(error);
                }
            }
            self.wait_while_down().await;
        }
        if has_connected { None } else { last_error }
    }

    /// Waits for a restart. A lasting session can also restart its server for another reason.
    async fn wait_while_down(&mut self) {
        let is_back = async {
            self.connector.as_lasting()?.server_is_ready().await;
            Some(())
        };
        tokio::select! {
            () = self.commands.wait_for_restart(&self.quit) => {}
            Some(()) = is_back => return,
        }
        self.restart_server_of_session().await;
    }

    /// In a lasting session, the user can also cancel the call of a script.
    fn cancel_other_command(&self, id: u64) {
        if let Some(session) = self.connector.as_lasting().cloned() {
            tokio::spawn(async move { session.cancel_command(id).await });
        }
    }

    /// Passes the user's restart on to a lasting session. Other servers start with each connection.
    async fn restart_server_of_session(&mut self) {
        if let Some(session) = self.connector.as_lasting()
            && !self.quit.is_cancelled()
        {
            tokio::select! {
                biased;
                () = session.restart_server() => {}
                () = self.commands.wait_for_restart(&self.quit) => {}
            }
        }
    }

    fn report_state(&self, state: ConnectionState) {
        (self.report)(ClientEvent::Connection(state));
    }

    /// Connects. A restart or the end of the session interrupts the attempt.
    async fn connect(&mut self) -> Result<Client, ConnectError> {
        let abort = self.quit.child_token();
        let connecting =
            Client::connect_with(&*self.connector, self.options.clone(), &self.log, &abort);
        tokio::pin!(connecting);
        tokio::select! {
            result = &mut connecting => return result,
            () = self.commands.wait_for_restart(&self.quit) => abort.cancel(),
        }
        connecting.await
    }

    /// Executes commands until the user or the server ends the connection. Returns the next state.
    async fn serve(&mut self, client: &Client) -> ConnectionState {
        let mut notifications = client.notifications();
        let (listing_sender, mut tool_listings) = mpsc::unbounded_channel();
        let history = self.commands.resender.history.clone();
        let mut tasks = ConnectionTasks::start(
            client.clone(),
            self.report.clone(),
            history,
            &listing_sender,
        );
        if let Some(level) = &self.log_level {
            tasks.execute(ClientCommand::SetLogLevel(level.clone()));
        }
        // A tool call waits for the new listing, in which the tool may be marked as destructive.
        if !self.commands.resender.calls_a_tool() {
            self.resend(&mut tasks);
        }
        let mut scheduled = std::mem::take(&mut self.scheduled_calls)
            .into_iter()
            .peekable();
        let ready_at = Instant::now();
        loop {
            let next_call_at = scheduled.peek().map(|call| ready_at + call.delay);
            tokio::select! {
                command = self.commands.next() => match command {
                    Some(ClientCommand::Restart) => return ConnectionState::Connecting,
                    Some(ClientCommand::ApproveResend(_)) => self.resend(&mut tasks),
                    Some(ClientCommand::Cancel(id)) if !self.log.is_own(&id.into()) => {
                        self.cancel_other_command(id);
                    }
                    Some(command) => {
                        self.remember(&command);
                        tasks.execute(command);
                    }
                    None => {
                        self.quit.cancel();
                        return ConnectionState::Connecting;
                    }
                },
                Some(listing) = tool_listings.recv() => {
                    self.on_tool_listing(listing.as_ref());
                    self.resend(&mut tasks);
                }
                Some(notification) = notifications.next() => {
                    relist_if_changed(&notification.method, &mut tasks);
                }
                () = sleep_until(next_call_at.unwrap_or(ready_at)), if next_call_at.is_some() => {
                    if let Some(call) = scheduled.next() {
                        tasks.send(call.request, BurstOptions::once(call.cancel_after));
                    }
                }
                Some(()) = tasks.reap_task() => {}
                loss = client.closed() => {
                    // The exit of a process shows in the recording, so it needs no reason here.
                    let reason = if loss.exit.is_some() { None } else { Some(loss.to_string()) };
                    return ConnectionState::Down(reason);
                }
            }
        }
    }

    /// Takes the server's tools, or `None` if listing them failed.
    fn on_tool_listing(&mut self, listing: Option<&Listing>) {
        if let Some(listing) = listing {
            self.commands.resender.on_listing(listing);
        }
        if let Some(report) = self.commands.restarts.on_listing(listing) {
            (self.report)(ClientEvent::Restarted(report));
        }
    }

    /// Repeats the last call if that is due, or asks the user for approval first.
    fn resend(&mut self, tasks: &mut ConnectionTasks) {
        let send = |chain, options| tasks.resend(chain, options);
        if let Some(tool) = self.commands.resender.resend(send) {
            (self.report)(ClientEvent::ResendNeedsApproval(tool));
        }
    }

    /// Keeps what the next connection needs to know of a command.
    fn remember(&mut self, command: &ClientCommand) {
        let resender = &mut self.commands.resender;
        match command {
            ClientCommand::SetLogLevel(level) => self.log_level = Some(level.clone()),
            ClientCommand::Send(request) => resender.remember(request, None),
            ClientCommand::SendBurst(request, options) => {
                resender.remember(request, options.cancel_after)
            }
            _ => {}
        }
    }
}

/// Fetches the lists again that a notification with this method says have changed.
fn relist_if_changed(method: &str, tasks: &mut ConnectionTasks) {
    for kind in ListKind::ALL {
        if method == format!("notifications/{}/list_changed", kind.capability()) {
            tasks.execute(ClientCommand::List(kind));
        }
    }
}
