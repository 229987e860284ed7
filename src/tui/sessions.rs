//! The open sessions and launches, and the event loop. One of them is on the screen, and the others keep
//! running.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use futures_util::StreamExt as _;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::app::SessionApp;
use super::client_state::ClientState;
use super::feed::RecordingFeed;
use super::input::{LoopInput, Navigation, SessionId, SessionUpdate};
use super::launch::LaunchApp;
use super::launch_feed::LaunchMembership;
use super::navigation::NavigationOptions;
use super::panes::session_bar::SessionLabel;
use super::screen_app::{LoopEffect, ScreenApp};
use super::signals::stop_on;
use super::ui::Ui;
use super::{rerun, terminal};
use crate::client::ConnectError;
use crate::config::LastArguments;
use crate::platform::StopSignals;
use crate::recording::RecordingReader;
use crate::recording::redact::Credentials;
use crate::runner::controller::ClientConfig;

/// How long background work may go on between two frames, if the user does nothing.
const WORK_PER_FRAME: Duration = Duration::from_millis(50);

/// A controller's task. The task ends when its server is gone. It returns an error if the client
/// never connected.
type ControllerTask = JoinHandle<Option<ConnectError>>;

/// All that is needed to open a session.
pub(crate) struct SessionSetup {
    pub(crate) reader: RecordingReader,
    /// The file that `reader` reads, if it has a name.
    pub(crate) recording: Option<PathBuf>,
    /// Makes the user the client of the session.
    pub(crate) client: Option<ClientConfig>,
    /// Where the client's last arguments for each tool are kept.
    pub(crate) last_arguments: LastArguments,
    /// What the server was given, which an export must not show.
    pub(crate) credentials: Credentials,
    /// Completes if the session continues in another recording, which then replaces this session.
    pub(crate) successor: Option<BoxFuture<'static, PathBuf>>,
    /// Takes the requests to rerun the recording.
    pub(crate) reruns: Option<rerun::RerunSender>,
    /// Whether the session was picked on the home screen, so that going back leads there.
    pub(crate) is_from_home: bool,
}

impl From<RecordingReader> for SessionSetup {
    fn from(reader: RecordingReader) -> Self {
        Self {
            reader,
            recording: None,
            client: None,
            last_arguments: LastArguments::default(),
            credentials: Credentials::new(),
            successor: None,
            reruns: None,
            is_from_home: false,
        }
    }
}

/// All that is needed to open a launch.
pub(crate) struct LaunchSetup {
    pub(crate) id: String,
    /// The recordings that the launch has so far, each with its path.
    pub(crate) recordings: Vec<(PathBuf, RecordingReader)>,
    /// The paths of the recordings that join later.
    pub(crate) joining: BoxStream<'static, PathBuf>,
}

/// One open session or launch. Dropping a session makes its controller shut the server down.
struct OpenSession {
    id: SessionId,
    app: Box<dyn ScreenApp>,
    subject: OpenSubject,
    /// A reason to leave that came while the session was not on the screen. The reason applies when
    /// the session is next shown.
    pending_navigation: Option<Navigation>,
    /// Waits for a session's successor, or for the servers that join a launch.
    _watcher: Option<AbortOnDropHandle<()>>,
}

/// What an [`OpenSession`] shows. The paths are canonical, and `None` for a file without a name.
#[derive(PartialEq)]
enum OpenSubject {
    Recording(Option<PathBuf>),
    /// A session in which the user is the client.
    Connection(Option<PathBuf>),
    /// The launch with this id.
    Launch(String),
    /// A server that was picked in this open launch.
    ServerOf(SessionId),
}

impl OpenSession {
    fn label(&mut self, is_current: bool) -> SessionLabel {
        let mut label = self.app.label(self.id, is_current);
        if let OpenSubject::Connection(recording) = &self.subject {
            label.own_recording.clone_from(recording);
        }
        label
    }

    fn update_in_background(&mut self, update: SessionUpdate) {
        if let Some(navigation) = self.app.on_update(update) {
            self.pending_navigation = Some(navigation);
        }
    }
}

/// The open sessions, with the one queue of inputs that serves them and the home screen.
pub(crate) struct OpenSessions {
    open: Vec<OpenSession>,
    /// The position in `open` of the session that is, or last was, on the screen.
    current: usize,
    last_id: usize,
    input_sender: Sender<LoopInput>,
    inputs: Receiver<LoopInput>,
    has_home: bool,
    /// The terminal and the signal task are kept from the first screen to the last, so that no key
    /// or signal is lost.
    terminal: Option<terminal::TerminalGuard>,
    signal_task: Option<AbortOnDropHandle<()>>,
}

/// Shows one recording until the user quits, with no way to any other screen.
pub(crate) async fn run(reader: RecordingReader) -> io::Result<Navigation> {
    let mut sessions = OpenSessions::new(false);
    sessions.open(reader.into())?;
    let (_, navigation) = sessions.show().await?;
    Ok(navigation)
}

/// Like [`run`], for a launch and its servers.
pub(crate) async fn run_launch(setup: LaunchSetup) -> io::Result<Navigation> {
    let mut sessions = OpenSessions::new(false);
    sessions.open_launch(setup)?;
    loop {
        let navigation;
        (sessions, navigation) = sessions.show().await?;
        match navigation {
            Navigation::IntoServer(_) => sessions.open_picked_server(None)?,
            navigation => return Ok(navigation),
        }
    }
}

impl OpenSessions {
    pub(crate) fn new(has_home: bool) -> Self {
        let (input_sender, inputs) = mpsc::channel();
        Self {
            open: Vec::new(),
            current: 0,
            last_id: 0,
            input_sender,
            inputs,
            has_home,
            terminal: None,
            signal_task: None,
        }
    }

    /// Opens a session, which becomes the current one.
    pub(crate) fn open(
        &mut self,
        setup: SessionSetup,
    ) -> io::Result<(SessionId, Option<ControllerTask>)> {
        let id = self.next_id();
        let send_update = self.update_sender(id);
        let recording = setup.recording.and_then(|path| path.canonicalize().ok());
        let subject = match setup.client {
            Some(_) => OpenSubject::Connection(recording.clone()),
            None => OpenSubject::Recording(recording.clone()),
        };

        let start_feed = self.feed_starter(id);
        let feed = start_feed(setup.reader);
        let membership = match &subject {
            OpenSubject::Recording(Some(path)) => {
                LaunchMembership::among_siblings(path, &feed, start_feed)
            }
            _ => None,
        };

        let mut client = None;
        let mut controller_task = None;
        if let Some(config) = setup.client {
            let send = send_update.clone();
            let (handle, task) = config.start(move |event| send(SessionUpdate::Client(event)));
            client = Some(ClientState::new(
                handle,
                setup.last_arguments,
                std::env::current_dir().ok(),
            ));
            controller_task = Some(task);
        }
        let successor_task = setup.successor.map(|successor| {
            AbortOnDropHandle::new(tokio::spawn(async move {
                send_update(SessionUpdate::ContinuedIn(successor.await));
            }))
        });
        let navigation = self.navigation_options(setup.is_from_home, setup.reruns);
        let mut app = SessionApp::new(feed, Ui::new(client, navigation))?;
        app.ui.set_recording(recording);
        app.ui.set_credentials(setup.credentials);
        app.membership = membership;
        self.add(id, Box::new(app), subject, successor_task);
        Ok((id, controller_task))
    }

    /// Opens a launch, which becomes the current screen.
    pub(crate) fn open_launch(&mut self, setup: LaunchSetup) -> io::Result<()> {
        let subject = OpenSubject::Launch(setup.id.clone());
        if let Some(position) = self.open.iter().position(|open| open.subject == subject) {
            self.current = position;
            return Ok(());
        }
        let id = self.next_id();
        let navigation = self.navigation_options(self.has_home, None);
        let mut app = LaunchApp::new(setup.id, navigation, self.feed_starter(id))?;
        for (path, reader) in setup.recordings {
            app.add(path, reader);
        }
        let send_update = self.update_sender(id);
        let mut joining = setup.joining;
        let watcher = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(path) = joining.next().await {
                send_update(SessionUpdate::ServerJoined(path));
            }
        }));
        self.add(id, Box::new(app), subject, Some(watcher));
        Ok(())
    }

    /// Follows a [`Navigation::IntoServer`]. The server replaces any other of the same launch.
    pub(crate) fn open_picked_server(
        &mut self,
        reruns: Option<rerun::RerunSender>,
    ) -> io::Result<()> {
        let subject = OpenSubject::ServerOf(self.open[self.current].id);
        let Some(server) = self.current_app().take_picked_server() else {
            return Ok(());
        };
        let ui = Ui::new(None, self.navigation_options(true, reruns));
        let app = SessionApp::of_server(server, ui)?;
        self.open.retain(|open| open.subject != subject);
        let id = self.next_id();
        self.add(id, Box::new(app), subject, None);
        Ok(())
    }

    fn next_id(&mut self) -> SessionId {
        self.last_id += 1;
        SessionId(self.last_id)
    }

    /// A function that queues an update for the session `id`.
    fn update_sender(&self, id: SessionId) -> impl Fn(SessionUpdate) + Clone + Send + use<> {
        let input_sender = self.input_sender.clone();
        move |update| _ = input_sender.send(LoopInput::Session(id, update))
    }

    /// A function that starts to follow a recording for the session `id`.
    fn feed_starter(
        &self,
        id: SessionId,
    ) -> impl Fn(RecordingReader) -> RecordingFeed + Send + use<> {
        let send_update = self.update_sender(id);
        move |reader| {
            let send = send_update.clone();
            RecordingFeed::start(reader, move || send(SessionUpdate::RecordingGrew))
        }
    }

    fn navigation_options(
        &self,
        has_way_back: bool,
        reruns: Option<rerun::RerunSender>,
    ) -> NavigationOptions {
        NavigationOptions {
            has_home: self.has_home,
            has_way_back,
            sessions: Vec::new(),
            reruns,
        }
    }

    fn add(
        &mut self,
        id: SessionId,
        app: Box<dyn ScreenApp>,
        subject: OpenSubject,
        watcher: Option<AbortOnDropHandle<()>>,
    ) {
        self.current = self.open.len();
        self.open.push(OpenSession {
            id,
            app,
            subject,
            pending_navigation: None,
            _watcher: watcher,
        });
    }

    /// The open launch in which the current session was picked.
    fn current_launch(&self) -> Option<SessionId> {
        match self.open.get(self.current)?.subject {
            OpenSubject::ServerOf(launch) if self.position(launch).is_some() => Some(launch),
            _ => None,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    fn position(&self, id: SessionId) -> Option<usize> {
        self.open.iter().position(|session| session.id == id)
    }

    /// Makes a session the current one.
    pub(crate) fn select(&mut self, id: SessionId) {
        self.current = self.position(id).unwrap_or(self.current);
    }

    /// The session that already shows this recording.
    pub(crate) fn showing(&self, recording: &Path) -> Option<SessionId> {
        let recording = recording.canonicalize().ok()?;
        let session = self.open.iter().find(|session| match &session.subject {
            OpenSubject::Recording(path) | OpenSubject::Connection(path) => {
                path.as_ref() == Some(&recording)
            }
            OpenSubject::Launch(_) | OpenSubject::ServerOf(_) => false,
        })?;
        Some(session.id)
    }

    pub(crate) fn close_current(&mut self) -> Option<SessionId> {
        if self.is_empty() {
            return None;
        }
        let closed = self.open.remove(self.current);
        self.current = self.current.saturating_sub(1);
        Some(closed.id)
    }

    /// The numbers of the lines of a session's recording that could not be read.
    pub(crate) fn damaged_lines(&self, id: SessionId) -> Vec<u32> {
        match self.position(id) {
            Some(position) => self.open[position].app.damaged_lines(),
            None => Vec::new(),
        }
    }

    pub(super) fn labels(&mut self) -> Vec<SessionLabel> {
        let sessions = self.open.iter_mut().enumerate();
        sessions
            .map(|(position, session)| session.label(position == self.current))
            .collect()
    }

    /// Shows the sessions, and switches between them, until the user goes anywhere else.
    pub(crate) async fn show(self) -> io::Result<(Self, Navigation)> {
        self.on_screen(|sessions, terminal| {
            loop {
                let count = sessions.open.len();
                match sessions.show_current(terminal) {
                    Navigation::NextSession => sessions.current = (sessions.current + 1) % count,
                    Navigation::PreviousSession => {
                        sessions.current = (sessions.current + count - 1) % count
                    }
                    Navigation::SwitchTo(id) => sessions.select(id),
                    Navigation::Back => {
                        let Some(launch) = sessions.current_launch() else {
                            return Navigation::Back;
                        };
                        sessions.close_current();
                        sessions.select(launch);
                    }
                    navigation => return navigation,
                }
            }
        })
        .await
    }

    /// Runs a screen on a thread of its own. Drawing and reading payloads block, which on the
    /// runtime's threads could delay a deadline.
    pub(super) async fn on_screen<T: Send + 'static>(
        mut self,
        screen: impl FnOnce(&mut Self, &mut terminal::TerminalGuard) -> T + Send + 'static,
    ) -> io::Result<(Self, T)> {
        if self.signal_task.is_none() {
            self.signal_task = Some(stop_on(StopSignals::listen()?, self.input_sender.clone()));
        }
        let thread = tokio::task::spawn_blocking(move || {
            let mut terminal = match self.terminal.take() {
                Some(terminal) => terminal,
                None => terminal::TerminalGuard::enter(self.input_sender.clone())?,
            };
            let result = screen(&mut self, &mut terminal);
            self.terminal = Some(terminal);
            Ok((self, result))
        });
        thread.await?
    }

    /// Waits for an input for the home screen. Meanwhile the sessions get their updates.
    pub(super) fn next_input(&mut self, timeout: Duration) -> Option<LoopInput> {
        let started = Instant::now();
        loop {
            let time_left = timeout.checked_sub(started.elapsed())?;
            match self.inputs.recv_timeout(time_left).ok()? {
                LoopInput::Session(id, update) => {
                    if let Some(position) = self.position(id) {
                        self.open[position].update_in_background(update);
                    }
                }
                input => return Some(input),
            }
        }
    }

    fn current_app(&mut self) -> &mut dyn ScreenApp {
        self.open[self.current].app.as_mut()
    }

    /// The event loop. It handles all queued inputs before it draws, so that many inputs cost one
    /// frame. Slow work, such as a search, is done in short steps while the queue is empty.
    fn show_current(&mut self, terminal: &mut terminal::TerminalGuard) -> Navigation {
        let Some(session) = self.open.get_mut(self.current) else {
            return Navigation::Home;
        };
        if let Some(navigation) = session.pending_navigation.take() {
            return navigation;
        }
        let labels = self.labels();
        self.current_app().navigation().sessions = labels;

        let mut last_wakeup = Instant::now();
        while terminal
            .draw(|frame| self.current_app().draw(frame))
            .is_ok()
        {
            let app = self.current_app();
            let timeout = if app.work() {
                Duration::ZERO
            } else {
                app.next_tick().unwrap_or(Duration::MAX)
            };
            let mut first_input = self.inputs.recv_timeout(timeout).ok();
            let elapsed = std::mem::replace(&mut last_wakeup, Instant::now()).elapsed();
            self.current_app().advance(elapsed);

            let mut user_is_waiting = false;
            loop {
                while let Some(input) = first_input.take().or_else(|| self.inputs.try_recv().ok()) {
                    user_is_waiting |= matches!(input, LoopInput::Terminal(_));
                    if let Some(navigation) = self.deliver(input, terminal) {
                        return navigation;
                    }
                }
                if user_is_waiting
                    || last_wakeup.elapsed() > WORK_PER_FRAME
                    || !self.current_app().work()
                {
                    break;
                }
            }
        }
        Navigation::Interrupted
    }

    /// Gives an input to the session that it is for. Returns where to go if the input ends the
    /// screen.
    fn deliver(
        &mut self,
        input: LoopInput,
        terminal: &mut terminal::TerminalGuard,
    ) -> Option<Navigation> {
        match input {
            LoopInput::Leave(navigation) => Some(navigation),
            LoopInput::Terminal(event) => {
                let app = self.current_app();
                for effect in app.on_terminal_event(event) {
                    match effect {
                        LoopEffect::Copy(text) => terminal::copy(&text),
                        LoopEffect::EditExternally(draft) => {
                            let edited = terminal.release_for_editor(|| draft.edit());
                            app.on_external_edit(edited.unwrap_or_else(|error| Err(error.into())));
                        }
                        LoopEffect::Leave(navigation) => return Some(navigation),
                    }
                }
                None
            }
            LoopInput::Session(id, update) => {
                let position = self.position(id)?;
                if position == self.current {
                    return self.current_app().on_update(update);
                }
                self.open[position].update_in_background(update);
                let label = self.open[position].label(false);
                self.current_app().navigation().sessions[position] = label;
                None
            }
        }
    }
}
