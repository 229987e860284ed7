//! Runs mcptick without a terminal, as a script does.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Once};

use rustix::process::{Pid, Signal};

use super::{Sandbox, assert_mentions, eventually};

/// A process that has been started, with its stdout and stderr in files of the sandbox.
pub(crate) struct Running<'a> {
    sandbox: &'a Sandbox,
    child: Child,
}

impl<'a> Running<'a> {
    pub(super) fn start(sandbox: &'a Sandbox, mut command: Command) -> Self {
        // Files, unlike pipes, neither fill up nor wait for a stray process to close them.
        let file = |name| File::create(sandbox.path(name)).unwrap();
        command
            .stdin(Stdio::null())
            .stdout(file("stdout"))
            .stderr(file("stderr"));
        Self {
            sandbox,
            child: command.spawn().unwrap(),
        }
    }

    pub(crate) fn signal(&self, which: Signal) {
        signal(self.child.id(), which).unwrap();
    }

    /// What the process has printed so far.
    pub(crate) fn stdout(&self) -> String {
        fs::read_to_string(self.sandbox.path("stdout")).unwrap()
    }

    /// Waits for the exit, and checks that no process outlives it.
    #[track_caller]
    pub(crate) fn finish(mut self) -> Outcome {
        let read = |name| fs::read_to_string(self.sandbox.path(name)).unwrap();
        let status = eventually(|| {
            let status = self.child.try_wait().unwrap();
            status.ok_or_else(|| format!("mcptick is still running; stderr:\n{}", read("stderr")))
        });
        self.sandbox.assert_no_process_is_left();
        Outcome {
            status,
            stdout: read("stdout"),
            stderr: read("stderr"),
        }
    }
}

/// How a process ended, and what it printed.
#[must_use = "check how it ended"]
pub(crate) struct Outcome {
    status: ExitStatus,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    /// Checks the exit code, and phrases among any number of notes on stderr.
    #[track_caller]
    pub(crate) fn exits(&self, code: i32, phrases: &[&str]) {
        assert_eq!(self.code(), Some(code), "{}{}", self.stdout, self.stderr);
        assert_mentions(&self.stderr, phrases);
    }

    pub(crate) fn code(&self) -> Option<i32> {
        self.status.code()
    }

    /// Checks for exit code 0, and returns stdout.
    #[track_caller]
    pub(crate) fn succeeds(&self) -> &str {
        assert!(
            self.status.success(),
            "{}; stderr:\n{}",
            self.status,
            self.stderr
        );
        &self.stdout
    }

    /// Checks for `code` and for a single message that has all of `phrases`, and returns stdout.
    #[track_caller]
    pub(crate) fn fails(&self, code: i32, phrases: &[&str]) -> &str {
        assert_eq!(self.status.code(), Some(code), "stderr:\n{}", self.stderr);
        let starts_message =
            |line: &&str| line.starts_with("mcptick:") || line.starts_with("error:");
        assert_eq!(
            self.stderr.lines().filter(starts_message).count(),
            1,
            "{}",
            self.stderr
        );
        assert_mentions(&self.stderr, phrases);
        &self.stdout
    }
}

pub(super) fn signal(pid: u32, which: Signal) -> rustix::io::Result<()> {
    rustix::process::kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), which)
}

/// Under `nohup` or a script's `&`, some signals are ignored, and every child would inherit that.
/// An empty handler has the same effect on this process, and is not inherited.
pub(super) fn let_children_receive_signals() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        for signal in [Signal::HUP, Signal::INT, Signal::QUIT].map(Signal::as_raw) {
            let probe = format!("ulimit -c 0; kill -{signal} $$");
            if Command::new("sh")
                .args(["-c", &probe])
                .status()
                .unwrap()
                .success()
            {
                signal_hook::flag::register(signal, Arc::default()).unwrap();
            }
        }
    });
}

/// The processes whose working directory is `directory`.
pub(super) fn working_in(directory: &Path) -> Vec<u32> {
    if cfg!(target_os = "linux") {
        let names = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .map(|entry| entry.file_name());
        names
            .filter_map(|name| name.to_str()?.parse().ok())
            .filter(|pid| {
                fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd == directory)
            })
            .collect()
    } else {
        let lsof = Command::new("lsof")
            .args(["-t", "-a", "-d", "cwd"])
            .arg(directory)
            .output();
        let pids = String::from_utf8(lsof.unwrap().stdout).unwrap();
        pids.lines().map(|pid| pid.parse().unwrap()).collect()
    }
}
