//! The server behind the stdio proxy.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd as _;
use std::process::ExitStatus;

use rustix::process::Pid;
use tokio::process::{Child, Command};

use super::watchdog::{OnOurDeath, Watchdog};
use super::witness::{self, GroupWitness};

/// A server that runs in the host's process group, as it would without the proxy. So it keeps the
/// host's terminal, and gets the signals for that group directly.
///
/// It is killed if we die while this value exists.
pub(crate) struct ProxiedServer {
    child: Child,
    witness: Option<GroupWitness>,
    watchdog: Option<Watchdog>,
}

impl ProxiedServer {
    /// `stdin` and `stdout` are our ends of the pipes that `command` has been given.
    pub(crate) async fn spawn(
        mut command: Command,
        stdin: &PipeWriter,
        stdout: &PipeReader,
    ) -> io::Result<Self> {
        let witness = GroupWitness::start().await.inspect_err(|error| {
            tracing::warn!("cannot start the witness, so a signal may arrive twice: {error}");
        });
        let child = command.spawn()?;
        let pipes = [stdin.as_fd(), stdout.as_fd()];
        let watchdog = child
            .id()
            .and_then(|pid| Watchdog::start(pid, pipes, OnOurDeath::Kill));
        Ok(Self {
            child,
            witness: witness.ok(),
            watchdog,
        })
    }

    pub(crate) fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Kills the server now. Its descendants are ended once this process has exited.
    pub(crate) async fn kill(mut self) -> io::Result<ExitStatus> {
        // Dropping the watchdog would end its watch.
        std::mem::forget(self.watchdog.take());
        self.child.start_kill()?;
        self.child.wait().await
    }

    /// Gives the server a signal that we have received, unless the server has received it too.
    pub(crate) async fn forward(&mut self, number: i32) {
        let pid = self
            .id()
            .and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        witness::forward(&mut self.witness, number, pid).await;
    }
}
