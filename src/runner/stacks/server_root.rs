//! The first process of a session's server, and the tree that is below that process now.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::programs::ServerProgram;
use crate::analysis::model::SessionView;
use crate::platform::dump_signal;
use crate::recording::sample::{ProcessSample, RecordedMicros, RunState};
use crate::transport::sampling;

const SERVER_IS_GONE: &str = "The server's process has ended.";
/// How far the recorded and the real start of the same process can lie apart.
const START_TOLERANCE: Duration = Duration::from_secs(3);

/// The process that the recorder started, or the one that listens on the server's port.
#[derive(Clone)]
pub(super) struct ServerRoot {
    pid: u32,
    /// When the recording says that the process started.
    started: Option<SystemTime>,
    /// Whether the recorder started the process, and so records its stderr.
    pub(super) is_spawned: bool,
}

impl ServerRoot {
    /// An error says why the session has no such process.
    pub(super) fn of(view: SessionView) -> Result<Self, String> {
        let session = view.session();
        if let Some(process) = view.process()
            && let Some(pid) = process.pid
        {
            if process.exit.is_some() {
                return Err(SERVER_IS_GONE.to_owned());
            }
            let spawned = session.event(process.spawned).time();
            return Ok(Self {
                pid,
                started: session.started().and_then(|zero| zero.checked_add(spawned)),
                is_spawned: true,
            });
        }
        let tree = view.processes();
        let Some(root) = tree.as_ref().and_then(|tree| tree.nodes.first()) else {
            return Err(
                "No process of the server is known. An HTTP server is found only if it is your own \
                 process on loopback, and a request has waited for a second."
                    .to_owned(),
            );
        };
        Ok(Self {
            pid: root.facts.pid,
            started: wall_time(session.started(), root.facts.started),
            is_spawned: false,
        })
    }

    /// The living processes of the tree, parents first.
    ///
    /// A recording that another process writes may be from a container or another machine, where
    /// the pid means another process. With `is_foreign`, the root's start must therefore match.
    pub(super) fn programs(&self, is_foreign: bool) -> Result<Vec<ServerProgram>, String> {
        let now = SystemTime::now();
        let tree = sampling::tree_now(self.pid);
        let Some(root) = tree.iter().find(|process| process.pid == self.pid) else {
            return Err(SERVER_IS_GONE.to_owned());
        };
        if is_foreign && !self.has_start(wall_time(Some(now), root.started)) {
            return Err(format!(
                "On this machine, pid {} is not the server.",
                self.pid
            ));
        }
        let living = tree
            .into_iter()
            .filter(|process| process.state != RunState::Zombie);
        Ok(living.map(program_of).collect())
    }

    /// Whether the `real` start of a process agrees with the recorded start.
    fn has_start(&self, real: Option<SystemTime>) -> bool {
        let (Some(recorded), Some(real)) = (self.started, real) else {
            return false;
        };
        let difference = real.duration_since(recorded);
        difference.unwrap_or_else(|earlier| earlier.duration()) <= START_TOLERANCE
    }
}

fn wall_time(zero: Option<SystemTime>, micros: Option<RecordedMicros>) -> Option<SystemTime> {
    let offset = Duration::from_micros(micros?.unsigned_abs());
    if micros? < 0 {
        zero?.checked_sub(offset)
    } else {
        zero?.checked_add(offset)
    }
}

fn program_of(process: ProcessSample) -> ServerProgram {
    let first_word = process.command.first().map(PathBuf::from);
    ServerProgram {
        pid: process.pid,
        parent: process.parent,
        executable: dump_signal::executable(process.pid)
            .or(first_word.filter(|path| path.is_absolute())),
        command: process.command,
        stdin: process.stdin,
    }
}
