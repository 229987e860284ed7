//! A child that has our console. This process only waits for it.

use std::io;
use std::process::ExitStatus;

use tokio::process::Command;

use super::relay::spawn_dependent;
use super::signals::Signals;
use crate::platform::Child;

/// The child shares our console, so it receives each event itself. We listen only so that an
/// event does not end this process.
pub(crate) struct ForegroundChild {
    child: Child,
    _signals: Signals,
}

impl ForegroundChild {
    pub(crate) async fn spawn(command: Command) -> io::Result<Self> {
        Ok(Self {
            _signals: Signals::relayed()?,
            child: spawn_dependent(command)?,
        })
    }

    pub(crate) fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }
}
