//! The server behind the stdio proxy.

use std::io::{self, PipeReader, PipeWriter};
use std::process::ExitStatus;

use tokio::process::Command;

use super::relay::spawn_dependent;
use crate::platform::Child;

/// Its job object ends when we do, so it needs no watchdog.
pub(crate) struct ProxiedServer(Child);

impl ProxiedServer {
    pub(crate) async fn spawn(
        command: Command,
        _stdin: &PipeWriter,
        _stdout: &PipeReader,
    ) -> io::Result<Self> {
        spawn_dependent(command).map(Self)
    }

    pub(crate) fn id(&self) -> Option<u32> {
        self.0.id()
    }

    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.wait().await
    }

    /// Kills the server and its descendants.
    pub(crate) async fn kill(mut self) -> io::Result<ExitStatus> {
        self.0.start_kill()?;
        self.0.wait().await
    }

    /// The server shares our console, so it has received the event itself.
    pub(crate) async fn forward(&mut self, _signal: i32) {}
}
