//! Ends a server and its descendants when this process dies without doing so, as after `kill -9`.
//!
//! The kernel's parent-death signal is not enough: it reaches only the direct child, which is
//! often `sh` or `npx` and not the server.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt as _;
use std::os::unix::process::CommandExt as _;

use super::helper::HelperScript;

/// What happens to the direct child when this process dies. Its descendants always get `ShutDown`.
#[derive(Clone, Copy)]
pub(super) enum OnOurDeath {
    /// SIGKILL at once.
    Kill,
    /// Half a second to see that its stdin has closed, then SIGTERM, then SIGKILL.
    ShutDown,
}

/// A process that waits for our death. Dropping this ends the watch and leaves the server alone.
pub(super) struct Watchdog {
    _helper: HelperScript,
}

impl Watchdog {
    /// `pipes` are our ends of the server's stdin and stdout. They show which processes belong to
    /// the server, even after their parent has exited.
    pub(super) fn start(server: u32, pipes: [BorrowedFd; 2], mode: OnOurDeath) -> Option<Self> {
        let spawned = spawn(server, pipes, mode).inspect_err(|error| {
            tracing::warn!("cannot start the watchdog, so a kill would leave the server: {error}");
        });
        Some(Self {
            _helper: spawned.ok()?,
        })
    }
}

fn spawn(server: u32, pipes: [BorrowedFd; 2], mode: OnOurDeath) -> io::Result<HelperScript> {
    let mut command = HelperScript::command("watchdog", include_str!("watchdog.sh"));
    command.arg(server.to_string());
    for pipe in pipes {
        command.arg(
            File::from(pipe.try_clone_to_owned()?)
                .metadata()?
                .ino()
                .to_string(),
        );
    }
    command.arg(match mode {
        OnOurDeath::Kill => "kill",
        OnOurDeath::ShutDown => "shut-down",
    });
    // In a group of its own, it survives a kill of our whole group.
    HelperScript::spawn(command.process_group(0))
}
