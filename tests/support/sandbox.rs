//! A scratch directory that is home, data directory and working directory in one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;
use rustix::process::Signal;
use tempfile::TempDir;

use super::findings::ToleratedFinding;
use super::process::{self, Running};
use super::{Host, MCPTICK, Outcome, Recording, Terminal, eventually};

/// A scratch home. Its methods take mcptick's arguments as one line, quoted as for a shell.
pub(crate) struct Sandbox {
    directory: TempDir,
    variables: Vec<(&'static str, String)>,
    pub(super) tolerated_findings: Mutex<Vec<ToleratedFinding>>,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        process::let_children_receive_signals();
        Self {
            directory: TempDir::new().unwrap(),
            variables: Vec::new(),
            tolerated_findings: Mutex::default(),
        }
    }

    /// Sets a variable for all that is started here.
    pub(crate) fn with_env(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.to_owned()));
        self
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Runs mcptick to its end, and checks that no process outlives it.
    #[track_caller]
    pub(crate) fn run(&self, line: &str) -> Outcome {
        self.start(line).finish()
    }

    /// Like [`Self::run`], with more environment variables.
    #[track_caller]
    pub(crate) fn run_with(&self, env: &[(&str, &str)], line: &str) -> Outcome {
        let mut command = self.command(line);
        command.envs(env.iter().copied());
        self.run_program(command)
    }

    /// Like [`Self::run`], for another program.
    #[track_caller]
    pub(crate) fn run_program(&self, command: Command) -> Outcome {
        Running::start(self, command).finish()
    }

    pub(crate) fn start(&self, line: &str) -> Running<'_> {
        Running::start(self, self.command(line))
    }

    pub(crate) fn start_on_pipes(&self, line: &str) -> Host {
        Host::start(self.command(line))
    }

    pub(crate) fn start_on_terminal(&self, line: &str) -> Terminal<'_> {
        Terminal::start(self, &self.command(line))
    }

    /// A script under job control, as at a prompt. `$MCPTICK` is the program.
    pub(crate) fn start_shell_on_terminal(&self, script: &str) -> Terminal<'_> {
        Terminal::start(
            self,
            self.program("sh")
                .args(["-mc", script])
                .env("MCPTICK", MCPTICK),
        )
    }

    /// A script, in which `$MCPTICK` is the program.
    pub(crate) fn shell(&self, script: &str) -> Command {
        let mut command = self.program("sh");
        command.args(["-c", script]).env("MCPTICK", MCPTICK);
        command
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.program(MCPTICK);
        command.args(shlex::split(line).unwrap());
        command
    }

    /// Any program, set to run here and to inherit nothing but `PATH`.
    pub(crate) fn program(&self, path: &str) -> Command {
        let mut command = Command::new(path);
        command.current_dir(self.directory.path()).env_clear();
        command
            .env("HOME", self.directory.path())
            .env("MCPTICK_HOME", self.path("data"));
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("TERM", "xterm-256color");
        command.envs(self.variables.iter().cloned());
        command
    }

    /// The recordings in the data directory.
    pub(crate) fn recordings(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path("data/recordings"))
            .into_iter()
            .flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    /// The only recording in the data directory.
    #[track_caller]
    pub(crate) fn recording(&self) -> Recording {
        let paths = self.recordings();
        assert_eq!(paths.len(), 1, "{paths:?}");
        Recording::read(&paths[0])
    }

    /// Waits until the recording of the running session meets a condition.
    #[track_caller]
    pub(crate) fn wait_for_recording(&self, condition: impl Fn(&Recording) -> bool) {
        eventually(|| {
            let recording = Recording::read(self.recordings().first().ok_or("no recording")?);
            if condition(&recording) {
                Ok(())
            } else {
                Err(recording.to_string())
            }
        });
    }

    /// Signals the server of the session in progress.
    #[track_caller]
    pub(crate) fn signal_server(&self, which: Signal) {
        let pid = self.recording().events("spawn").last().unwrap()["pid"]
            .as_u64()
            .unwrap();
        process::signal(pid.try_into().unwrap(), which).unwrap();
    }

    /// The live processes that were started here. They inherit the working directory, so this finds
    /// them whatever became of their parent or group, and never counts a zombie.
    pub(crate) fn processes(&self) -> Vec<u32> {
        process::working_in(&self.directory.path().canonicalize().unwrap())
    }

    #[track_caller]
    pub(crate) fn assert_no_process_is_left(&self) {
        // SIGKILL takes effect a moment after it is sent.
        eventually(|| match self.processes().as_slice() {
            [] => Ok(()),
            left => Err(format!("processes {left:?} outlive mcptick")),
        });
    }
}

/// Kills leftover processes, even after a failure. For an interop test, also checks the recordings.
impl Drop for Sandbox {
    fn drop(&mut self) {
        for pid in self.processes() {
            _ = process::signal(pid, Signal::KILL);
        }
        if env!("CARGO_CRATE_NAME") == "interop" && !std::thread::panicking() {
            self.assert_only_tolerated_findings();
        }
    }
}
