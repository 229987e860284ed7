//! The server's process tree at each sample.
//!
//! A sample lists only what changed. [`SampleLog`] adds the samples up, and notes what no single
//! sample shows, such as when a lock was first seen. It does not judge; `blocked` does that.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{EventId, History};
use crate::recording::sample::{
    HiddenReason, ProcessSample, RecordedMicros, RunState, SocketProtocol, SocketSample, TreeSample,
};

/// The most processes that are kept of one tree.
const MAX_PROCESSES: usize = 256;
/// The most sockets, and the most locks, that are kept of one process.
const MAX_HANDLES: usize = 128;
/// Times are kept within this range, so that sums and differences of them cannot overflow.
const MAX_MICROS: RecordedMicros = 1 << 60;

/// A thread that computes all the time may still sleep this long, as for garbage collection.
const MIN_PAUSE: RecordedMicros = 50_000;

/// A time since the start of the session, on the clock that samples use.
pub(super) fn micros(time: Duration) -> RecordedMicros {
    let micros = RecordedMicros::try_from(time.as_micros());
    micros.unwrap_or(MAX_MICROS).min(MAX_MICROS)
}

/// The tree after each sample of a session.
#[derive(Default)]
pub(super) struct SampleLog {
    pub(super) trees: History<SampledTree>,
    /// A new server has started, so the next sample starts from an empty tree.
    is_outdated: bool,
}

/// The whole tree at one sample.
pub(super) struct SampledTree {
    pub(super) time: RecordedMicros,
    pub(super) root: Option<u32>,
    /// Sorted by pid. Trees share what has not changed.
    pub(super) processes: Arc<[Arc<TrackedProcess>]>,
    pub(super) more_processes: u64,
    pub(super) unread_stdin: u64,
    pub(super) cannot_see: Option<HiddenReason>,
    pub(super) phase: ServerPhase,
}

/// Whether the server is starting or stopping. Both can be true, if the client leaves early.
#[derive(Clone, Copy)]
pub(super) struct ServerPhase {
    /// The server has not answered anything yet.
    pub(super) is_starting: bool,
    /// The client has asked the server to stop.
    pub(super) is_stopping: bool,
}

/// The start of something for which the system gives no time. It began after `absent`, and at
/// `first` at the latest.
#[derive(Clone, Copy)]
pub(super) struct FirstSighting {
    /// The first sample that showed it.
    pub(super) first: RecordedMicros,
    /// The sample before that one.
    pub(super) absent: Option<RecordedMicros>,
}

/// A process, with what the earlier samples add to its latest one.
pub(super) struct TrackedProcess {
    pub(super) facts: ProcessSample,
    pub(super) seen: FirstSighting,
    /// `None` unless the process is computing.
    pub(super) busy: Option<BusyPeriod>,
    /// One for each of `facts.sockets`.
    pub(super) sockets: Vec<SocketTrace>,
    /// One for each of `facts.locks`.
    pub(super) locks: Vec<FirstSighting>,
}

/// A time in which a process has been computing without a break.
#[derive(Clone, Copy)]
pub(super) struct BusyPeriod {
    pub(super) seen: FirstSighting,
    /// The CPU time and the share of a core, both at the first sample of the period.
    pub(super) cpu_ms: u64,
    pub(super) cpu_percent: u32,
    /// That sample's estimate of when the computing began.
    pub(super) since: Option<RecordedMicros>,
    /// When the latest of any further threads began to compute.
    pub(super) joined: Option<RecordedMicros>,
    /// Whether the main thread was asleep at the first sample, while another thread ran.
    pub(super) is_in_worker: bool,
    /// Whether a sample has shown that the computing stops now and then.
    pub(super) has_paused: bool,
}

/// What several samples show about a socket.
#[derive(Clone, Copy)]
pub(super) struct SocketTrace {
    pub(super) seen: FirstSighting,
    /// The socket has sent again since an earlier sample.
    pub(super) has_sent_again: bool,
    /// The socket sent again before anything came back, as a heartbeat or a stream of logs does.
    pub(super) is_one_way: bool,
}

impl SampleLog {
    pub(super) fn on_restart(&mut self) {
        self.is_outdated = true;
    }

    pub(super) fn push(
        &mut self,
        event: EventId,
        now: Duration,
        sample: &TreeSample,
        phase: ServerPhase,
    ) {
        let previous = match self.trees.latest() {
            Some(tree) if !self.is_outdated => Some(tree),
            _ => None,
        };
        let seen = FirstSighting {
            first: micros(now),
            absent: previous.map(|tree| tree.time),
        };
        let mut processes = match previous {
            Some(tree) => tree.processes.clone(),
            None => Arc::default(),
        };
        // Every program computes while it starts. That says nothing about the first call.
        let has_just_started =
            previous.is_some_and(|tree| tree.phase.is_starting) && !phase.is_starting;
        let mut left_out = 0;
        if !(sample.processes.is_empty() && sample.gone.is_empty()) {
            (processes, left_out) = apply_changes(&processes, sample, seen, has_just_started);
        }
        let tree = SampledTree {
            time: seen.first,
            root: sample.root,
            processes,
            more_processes: sample.more_processes.saturating_add(left_out),
            unread_stdin: sample.unread_stdin,
            cannot_see: sample.cannot_see,
            phase,
        };
        self.trees.push(event, tree);
        self.is_outdated = false;
    }
}

/// The processes after `sample`, and how many of the sample's processes there was no room for.
fn apply_changes(
    before: &[Arc<TrackedProcess>],
    sample: &TreeSample,
    seen: FirstSighting,
    has_just_started: bool,
) -> (Arc<[Arc<TrackedProcess>]>, u64) {
    let mut by_pid: BTreeMap<_, _> = before
        .iter()
        .map(|process| (process.facts.pid, process.clone()))
        .collect();
    for pid in &sample.gone {
        by_pid.remove(pid);
    }
    let mut left_out = 0;
    for facts in &sample.processes {
        let earlier = by_pid.get(&facts.pid);
        if earlier.is_none() && by_pid.len() >= MAX_PROCESSES {
            left_out += 1;
            continue;
        }
        let mut process = TrackedProcess::new(facts, earlier.map(Arc::as_ref), seen);
        if has_just_started {
            process.busy = busy_period(&process.facts, None, seen);
        }
        by_pid.insert(facts.pid, Arc::new(process));
    }
    (by_pid.into_values().collect(), left_out)
}

impl SampledTree {
    pub(super) fn process(&self, pid: u32) -> Option<&TrackedProcess> {
        let position = self
            .processes
            .binary_search_by_key(&pid, |process| process.facts.pid);
        Some(&self.processes[position.ok()?])
    }

    /// The processes that have not ended.
    pub(super) fn living(&self) -> impl Iterator<Item = &TrackedProcess> {
        let processes = self.processes.iter().map(Arc::as_ref);
        processes.filter(|process| process.facts.state != RunState::Zombie)
    }

    pub(super) fn children(&self, pid: u32) -> impl Iterator<Item = &TrackedProcess> {
        self.living()
            .filter(move |child| child.facts.parent == Some(pid) && child.facts.pid != pid)
    }

    /// The parent of a process, then the parent's parent, and so on.
    pub(super) fn ancestors(
        &self,
        process: &TrackedProcess,
    ) -> impl Iterator<Item = &TrackedProcess> {
        let parent_of = |child: &TrackedProcess| self.process(child.facts.parent?);
        // In an edited file, the parents may form a circle.
        std::iter::successors(parent_of(process), move |child| parent_of(child))
            .take(self.processes.len())
    }

    pub(super) fn is_below(&self, process: &TrackedProcess, ancestor: u32) -> bool {
        self.ancestors(process)
            .any(|parent| parent.facts.pid == ancestor)
    }
}

impl TrackedProcess {
    /// `earlier` is the last sample of the same pid, and `seen` stands for the current sample.
    fn new(facts: &ProcessSample, earlier: Option<&Self>, seen: FirstSighting) -> Self {
        let facts = within_limits(facts);
        let mut process = Self {
            facts: ProcessSample::default(),
            seen: earlier.map_or(seen, |earlier| earlier.seen),
            busy: busy_period(&facts, earlier.and_then(|earlier| earlier.busy), seen),
            sockets: Vec::new(),
            locks: Vec::new(),
        };
        for socket in &facts.sockets {
            let trace = earlier.and_then(|earlier| earlier.trace_after(socket));
            process.sockets.push(trace.unwrap_or(SocketTrace {
                seen,
                has_sent_again: false,
                is_one_way: false,
            }));
        }
        for lock in &facts.locks {
            let known = earlier.and_then(|earlier| {
                let mut locks = earlier.facts.locks.iter().zip(&earlier.locks);
                locks.find(|(old, _)| old.path == lock.path)
            });
            process.locks.push(known.map_or(seen, |(_, seen)| *seen));
        }
        process.facts = facts;
        process
    }

    /// The trace of `socket`, which is from a later sample, if this process already had it.
    fn trace_after(&self, socket: &SocketSample) -> Option<SocketTrace> {
        // A resolver opens a new socket for each attempt of one lookup.
        let is_same = |old: &SocketSample| match socket.protocol {
            SocketProtocol::Udp => old.protocol == socket.protocol && old.port == socket.port,
            _ => old.id == socket.id,
        };
        let position = self.facts.sockets.iter().position(is_same)?;
        let old = &self.facts.sockets[position];
        let mut trace = self.sockets[position];
        let has_received = socket.received != old.received;
        if old.last_sent.is_some() && socket.sent != old.sent {
            trace.has_sent_again = true;
            trace.is_one_way = old.last_sent > old.last_received && !has_received;
        } else if has_received {
            trace.is_one_way = false;
        }
        Some(trace)
    }

    /// When the process started, or else when it was first seen.
    pub(super) fn started(&self) -> RecordedMicros {
        self.facts.started.unwrap_or(self.seen.first)
    }
}

/// The period of computing that `facts` begin or continue.
fn busy_period(
    facts: &ProcessSample,
    earlier: Option<BusyPeriod>,
    seen: FirstSighting,
) -> Option<BusyPeriod> {
    // On a loaded machine, a busy loop gets only a small share of a core, but always wants one.
    let is_busy = match facts.state {
        RunState::Stopped | RunState::Zombie => false,
        RunState::Running => facts.cpu_percent >= 5 || earlier.is_some(),
        _ if earlier.is_some() => facts.cpu_percent >= 15,
        _ => facts.cpu_percent >= 40,
    };
    if !is_busy {
        return None;
    }
    let Some(mut period) = earlier else {
        return Some(BusyPeriod {
            seen,
            cpu_ms: facts.cpu_ms,
            cpu_percent: facts.cpu_percent,
            since: facts.busy_since,
            joined: None,
            is_in_worker: facts.is_main_asleep,
            has_paused: facts.state == RunState::Sleeping,
        });
    };
    // The estimate of the start moves forward by the length of each pause.
    let has_moved = matches!(
        (period.since, facts.busy_since),
        (Some(before), Some(now)) if now - before > MIN_PAUSE
    );
    period.has_paused |= has_moved || facts.state == RunState::Sleeping;
    if facts.busy_since > seen.absent {
        period.joined = facts.busy_since;
    }
    Some(period)
}

/// A copy of `facts` whose lists and times are within the limits.
fn within_limits(facts: &ProcessSample) -> ProcessSample {
    let limit = |time: &mut Option<RecordedMicros>| {
        *time = time.map(|time| time.clamp(-MAX_MICROS, MAX_MICROS));
    };
    let mut facts = facts.clone();
    let left_out = facts.sockets.len().saturating_sub(MAX_HANDLES);
    facts.more_sockets = facts.more_sockets.saturating_add(left_out as u64);
    facts.sockets.truncate(MAX_HANDLES);
    facts.sockets.shrink_to_fit();
    facts.locks.truncate(MAX_HANDLES);
    facts.locks.shrink_to_fit();
    limit(&mut facts.started);
    limit(&mut facts.busy_since);
    for socket in &mut facts.sockets {
        limit(&mut socket.opened);
        limit(&mut socket.last_sent);
        limit(&mut socket.last_received);
    }
    facts
}
