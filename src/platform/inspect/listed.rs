//! What the functions of every system take and return.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use super::facts::{HiddenReason, ProcessSample, RecordedMicros, RunState};

/// The facts about a process that are cheap enough to read for every process of the machine.
#[derive(Clone, Debug, Default)]
pub(crate) struct ListedProcess {
    pub(crate) pid: u32,
    pub(crate) parent: Option<u32>,
    pub(crate) session: Option<u32>,
    /// The start in the system's own units. It tells apart two processes that had the same pid.
    pub(crate) start_stamp: u64,
    pub(crate) started: RecordedMicros,
    /// The program's file name, which the system may have shortened.
    pub(crate) name: String,
    /// The state of the main thread.
    pub(crate) state: RunState,
    pub(crate) cpu_ms: u64,
    /// The CPU time of the children that have ended and that the process has collected.
    pub(crate) ended_children_cpu_ms: u64,
}

impl ListedProcess {
    /// A sample with these facts. Its command is the name alone.
    pub(super) fn to_sample(&self) -> ProcessSample {
        ProcessSample {
            pid: self.pid,
            parent: self.parent,
            command: vec![self.name.clone()],
            started: Some(self.started),
            state: self.state,
            cpu_ms: self.cpu_ms,
            ..ProcessSample::default()
        }
    }
}

/// How and when a process was started. Nothing here is masked, so the command and the variables
/// must not be recorded.
pub(crate) struct StartedProcess {
    pub(crate) pid: u32,
    pub(crate) parent: Option<u32>,
    /// The start in the system's own units, which is the same each time that it is read.
    pub(crate) start_stamp: u64,
    pub(crate) started: SystemTime,
    pub(crate) command: Vec<String>,
    /// The id of its stdin, if that is a pipe or a socket and the system tells.
    pub(crate) stdin: Option<PipeId>,
    pub(crate) directory: Option<PathBuf>,
    pub(crate) variables: BTreeMap<String, String>,
}

/// The details of some processes. Nothing in them is masked or shortened yet.
#[derive(Debug, Default)]
pub(crate) struct DescribedTree {
    pub(crate) processes: Vec<ProcessSample>,
    /// The bytes in the server's stdin pipe that no process has read yet.
    pub(crate) unread_stdin: u64,
}

/// The number by which the system knows a pipe. Both ends have the same number.
pub(crate) type PipeId = u64;

/// The pid of the process that listens on a port, or why it cannot be named. `None` if nothing
/// listens there.
pub(crate) type PortOwner = Option<Result<u32, HiddenReason>>;

/// The moment `age` ago, on a clock that was zero at `zero`.
pub(super) fn moment_before(zero: Instant, age: Duration) -> RecordedMicros {
    let micros = |time: Duration| i64::try_from(time.as_micros()).unwrap_or(i64::MAX);
    micros(zero.elapsed()) - micros(age)
}

/// Whether a socket that is bound to `bound` takes connections to `wanted`. `None` stands for
/// `localhost`, which may be any loopback address.
pub(super) fn accepts(bound: IpAddr, wanted: Option<IpAddr>) -> bool {
    let bound = bound.to_canonical();
    match wanted {
        _ if bound.is_unspecified() => true,
        Some(wanted) => bound == wanted.to_canonical(),
        None => bound.is_loopback(),
    }
}
