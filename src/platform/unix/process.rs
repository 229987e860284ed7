//! Starting a server, and ending it together with its child processes.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt as _;
use std::path::Path;
use std::process::ExitStatus;

use process_wrap::tokio::{CommandWrap, ProcessSession};
use rustix::process::{Pid, Signal};
use tokio::process::Command;

use super::watchdog::{OnOurDeath, Watchdog};
use crate::platform::{Child, signal};

/// A command for `program`. Only Windows needs the environment and the directory to find the program.
pub(crate) fn command(
    program: &OsStr,
    _env: &[(OsString, OsString)],
    _cwd: Option<&Path>,
) -> Command {
    Command::new(program)
}

/// The code with which a process exited, or else the signal that ended it.
pub(crate) fn code_and_signal(status: ExitStatus) -> (Option<i32>, Option<i32>) {
    (status.code(), status.signal())
}

/// How many bytes written to a pipe still wait for its reader; zero if the system does not
/// say, as on macOS for the writing end.
pub(crate) fn unread_bytes(pipe: &impl AsFd) -> u64 {
    rustix::io::ioctl_fionread(pipe).unwrap_or(0)
}

/// A child process and its descendants. They are killed when this value is dropped, or when this
/// process dies.
pub(crate) struct ProcessGroup {
    leader: Option<Pid>,
    _watchdog: Option<Watchdog>,
}

impl ProcessGroup {
    pub(crate) fn spawn(command: Command) -> io::Result<(Child, Self)> {
        // In a new session the child has no /dev/tty, so it cannot draw on our screen.
        let mut child = CommandWrap::from(command)
            .wrap(ProcessSession)
            .spawn()?
            .into_inner();
        let leader = child
            .id()
            .and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        let watchdog = start_watchdog(&mut child);
        Ok((
            child,
            Self {
                leader,
                _watchdog: watchdog,
            },
        ))
    }

    /// Sends a signal to every process of the group.
    pub(crate) fn signal(&mut self, number: i32) {
        let (Some(leader), Some(signal)) = (self.leader, Signal::from_named_raw(number)) else {
            return;
        };
        // These fail only when the group is already gone.
        _ = rustix::process::kill_process_group(leader, signal);
        if signal == Signal::TERM {
            // A stopped process handles SIGTERM only after it continues.
            _ = rustix::process::kill_process_group(leader, Signal::CONT);
        }
    }

    /// Whether every process of the group has ended.
    pub(crate) fn is_empty(&mut self) -> bool {
        // Forget an empty group, because the system may give its number to another.
        self.leader = self
            .leader
            .filter(|pid| rustix::process::test_kill_process_group(*pid).is_ok());
        self.leader.is_none()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(signal::KILL);
    }
}

fn start_watchdog(child: &mut Child) -> Option<Watchdog> {
    let stdin = child.stdin().as_ref()?.as_fd().try_clone_to_owned().ok()?;
    let pid = child.id()?;
    let pipes = [stdin.as_fd(), child.stdout().as_ref()?.as_fd()];
    Watchdog::start(pid, pipes, OnOurDeath::ShutDown)
}
