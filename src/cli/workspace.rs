//! Everything that one run of the TUI has open: the sessions, their servers, and the home screen.

use std::path::{Path, PathBuf};

use futures_util::future::{join, join_all};
use tokio::task::JoinHandle;

use super::connection_plan::ConnectionPlan;
use super::failure::CommandError;
use super::replay::rerun;
use super::{named, output, screen, timer};
use crate::config::ConfiguredServers;
use crate::platform::StopSignals;
use crate::recording::{Recorder, RecordingReader};
use crate::tui::rerun::RerunSender;
use crate::tui::{
    HomeChoice, HomeScreen, LaunchSetup, Navigation, OpenSessions, SessionId, SessionSetup,
};

/// Opens and closes sessions as the user navigates, and shuts their servers down at the end.
pub(super) struct Workspace {
    sessions: OpenSessions,
    clients: Vec<ClientSession>,
    /// One task for each opened recording. It returns the paths of the recordings of its reruns.
    reruns: Vec<JoinHandle<Vec<PathBuf>>>,
    /// Made when it is first needed, because it reads every recording.
    home: Option<HomeScreen>,
}

/// A session in which the user is the client.
struct ClientSession {
    id: SessionId,
    recorder: Recorder,
    /// Ends when the server is gone and the recording is complete.
    shutdown: JoinHandle<Option<CommandError>>,
    /// Only a server that was named on the command line decides the exit code.
    is_from_home: bool,
}

/// Shows the home screen. With `waits_for_next`, the next session to start is opened.
pub(super) async fn start_at_home(waits_for_next: bool) -> Result<(), CommandError> {
    let workspace = Workspace {
        home: Some(HomeScreen::new(waits_for_next)),
        ..Workspace::new()
    };
    workspace.run(|_| {}).await
}

/// Shows the launch `id`, which `home` has found. Going back from the launch leads to `home`.
pub(super) async fn start_at_launch(id: String, home: HomeScreen) -> Result<(), CommandError> {
    let mut workspace = Workspace::new();
    workspace.open_launch(id, &home)?;
    workspace.home = Some(home);
    workspace.run(|_| {}).await
}

impl Workspace {
    pub(super) fn new() -> Self {
        Self {
            sessions: OpenSessions::new(true),
            clients: Vec::new(),
            reruns: Vec::new(),
            home: None,
        }
    }

    /// Opens the recording `name`, which the user may rerun.
    pub(super) fn open(
        &mut self,
        name: String,
        mut setup: SessionSetup,
    ) -> Result<SessionId, CommandError> {
        setup.reruns = Some(self.start_reruns(name));
        let (id, _) = self.sessions.open(setup)?;
        Ok(id)
    }

    fn start_reruns(&mut self, name: String) -> RerunSender {
        let (requests, task) = rerun::start(name);
        self.reruns.push(task);
        requests
    }

    fn open_launch(&mut self, id: String, home: &HomeScreen) -> Result<(), CommandError> {
        let (paths, joining) = home.recordings_of(&id);
        let mut recordings = Vec::new();
        for path in paths {
            let reader = open_reader(&path)?;
            recordings.push((path, reader));
        }
        let setup = LaunchSetup {
            id,
            recordings,
            joining,
        };
        Ok(self.sessions.open_launch(setup)?)
    }

    /// Opens a session in which the user is the client.
    pub(super) fn connect(
        &mut self,
        plan: ConnectionPlan,
        is_from_home: bool,
    ) -> Result<(), CommandError> {
        let ConnectionPlan {
            client,
            last_arguments,
            credentials,
        } = plan;
        let recorder = client.log.recorder().clone();
        let recording = client.log.path().map(Into::into);
        let reader = client
            .log
            .reader()
            .map_err(|error| CommandError::usage(format!("cannot read the recording: {error}")))?;
        let target = client.target.clone();
        let (id, controller) = self.sessions.open(SessionSetup {
            client: Some(client),
            last_arguments,
            credentials,
            recording,
            is_from_home,
            ..reader.into()
        })?;
        let task_recorder = recorder.clone();
        let shutdown = tokio::spawn(async move {
            let error = controller?.await.ok().flatten();
            task_recorder.finish();
            error.map(|error| CommandError::to_connect(error, &target))
        });
        self.clients.push(ClientSession {
            id,
            recorder,
            shutdown,
            is_from_home,
        });
        Ok(())
    }

    /// Runs until the user quits. Then calls `before_shutdown`, and stops every server.
    pub(super) async fn run(
        mut self,
        before_shutdown: impl FnOnce(&OpenSessions),
    ) -> Result<(), CommandError> {
        let mut is_at_home = self.sessions.is_empty();
        let last_navigation = loop {
            if is_at_home {
                let home = self.home.take().unwrap_or_else(|| HomeScreen::new(false));
                let (mut home, sessions, choice) = home
                    .show(ConfiguredServers::discover(), self.sessions)
                    .await?;
                self.sessions = sessions;
                if let HomeChoice::Leave(navigation) = choice {
                    break navigation;
                }
                match self.open_choice(choice, &home) {
                    Ok(()) => is_at_home = false,
                    Err(failure) => home.show_error(failure.message),
                }
                self.home = Some(home);
            } else {
                let (sessions, navigation) = self.sessions.show().await?;
                self.sessions = sessions;
                match navigation {
                    Navigation::Quit | Navigation::Interrupted => break navigation,
                    Navigation::SpawnFailed if self.home.is_none() => break navigation,
                    Navigation::Home => is_at_home = true,
                    Navigation::IntoServer(path) => {
                        let reruns = self.start_reruns(path.to_string_lossy().into_owned());
                        self.sessions.open_picked_server(Some(reruns))?;
                    }
                    _ => is_at_home = self.close_current(navigation).await,
                }
            }
        };
        before_shutdown(&self.sessions);
        self.shut_down().await?;
        screen::exit_result(last_navigation)
    }

    /// Opens what the user has picked on the home screen.
    fn open_choice(&mut self, choice: HomeChoice, home: &HomeScreen) -> Result<(), CommandError> {
        match choice {
            HomeChoice::Resume(session) => self.sessions.select(session),
            HomeChoice::Open {
                path,
                follows_successor,
            } => {
                let home = if follows_successor { Some(home) } else { None };
                self.open_recording(path, home)?;
            }
            HomeChoice::Launch(id) => self.open_launch(id, home)?,
            HomeChoice::Connect(server) => self.connect(
                ConnectionPlan::with_default_flags(named::target(&server)?)?,
                true,
            )?,
            HomeChoice::ConnectTyped(typed) => {
                self.connect(ConnectionPlan::of_typed(&typed)?, true)?
            }
            HomeChoice::Leave(_) => {}
        }
        Ok(())
    }

    /// Opens a recording. With `home`, the recording is replaced once it turns out to be a host's
    /// probe or a part of a launch.
    fn open_recording(
        &mut self,
        path: PathBuf,
        home: Option<&HomeScreen>,
    ) -> Result<(), CommandError> {
        if let Some(session) = self.sessions.showing(&path) {
            self.sessions.select(session);
            return Ok(());
        }
        let reader = open_reader(&path)?;
        let name = path.to_string_lossy().into_owned();
        let setup = SessionSetup {
            successor: home.map(|home| home.wait_for_successor(&path)),
            recording: Some(path),
            is_from_home: true,
            ..reader.into()
        };
        self.open(name, setup)?;
        Ok(())
    }

    /// Closes the session that was on the screen. Returns true if the home screen comes next.
    async fn close_current(&mut self, navigation: Navigation) -> bool {
        let closed = self.sessions.close_current();
        let home = self.home.take();
        let failure = match (&navigation, &home) {
            (Navigation::ContinuedIn(next), Some(home)) => match home.launch_of(next) {
                Some(id) => self.open_launch(id, home).err(),
                None => self.open_recording(next.clone(), Some(home)).err(),
            },
            (Navigation::SpawnFailed, _) => self.take_failure(closed).await,
            _ => None,
        };
        self.home = home;
        if let (Some(failure), Some(home)) = (failure, &mut self.home) {
            home.show_error(failure.message);
            return true;
        }
        navigation == Navigation::Back || self.sessions.is_empty()
    }

    /// Waits for a closed session's client to end, and returns why it could not connect.
    async fn take_failure(&mut self, session: Option<SessionId>) -> Option<CommandError> {
        let position = self
            .clients
            .iter()
            .position(|client| Some(client.id) == session)?;
        self.clients.remove(position).shutdown.await.ok()?
    }

    /// Gives the terminal back, waits for every server to end, and says where the recordings are.
    async fn shut_down(self) -> Result<(), CommandError> {
        let Self {
            sessions,
            mut clients,
            reruns,
            ..
        } = self;
        let mut signals = StopSignals::listen()?;
        drop(sessions);
        output::release_notes();
        let shutdowns = join_all(clients.iter_mut().map(|client| &mut client.shutdown));
        let (failures, reruns) = tokio::select! {
            results = timer::show(timer::SHUTTING_DOWN, join(shutdowns, join_all(reruns))) => results,
            () = signals.next_urgent() => return Err(CommandError::interrupted_shutdown()),
        };
        for path in reruns.into_iter().flatten().flatten() {
            output::note(&format!(
                "see the rerun with: {}",
                output::open_command(&path)
            ));
        }
        let mut result = Ok(());
        for (client, failure) in clients.iter().zip(failures) {
            match failure.ok().flatten() {
                Some(failure) if client.is_from_home => output::note(&failure.message),
                Some(failure) => result = Err(failure),
                None => describe_recording(&client.recorder),
            }
        }
        result
    }
}

fn open_reader(path: &Path) -> Result<RecordingReader, CommandError> {
    RecordingReader::open(path)
        .map_err(|error| CommandError::usage(format!("cannot open {}: {error}", path.display())))
}

/// Says whether the recording is incomplete, and how to open it.
fn describe_recording(recorder: &Recorder) {
    if let Some(error) = recorder.why_incomplete() {
        output::note(&format!("the recording is incomplete: {error}"));
    }
    if let Some(command) = recorder.path().map(output::open_command) {
        output::note(&format!("recorded; play it back with: {command}"));
    }
}
