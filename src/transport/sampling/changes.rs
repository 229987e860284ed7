//! Turns a look at the whole tree into a sample that holds only what has changed.

use std::collections::BTreeMap;

use tiny_sort::stable::sort_by_key;

use crate::recording::sample::{ProcessSample, TreeSample};

/// From this share of a core on, a process counts as busy. A change to or from that is recorded.
const BUSY_PERCENT: u32 = 15;

/// The tree as the samples so far describe it.
#[derive(Default)]
pub(super) struct RecordedTree {
    /// The last sample, without its lists of processes.
    totals: TreeSample,
    processes: BTreeMap<u32, ProcessSample>,
}

impl RecordedTree {
    /// Whether `tree` has changed enough for a sample. Steady growth of CPU time does not count.
    pub(super) fn differs_from(&self, tree: &TreeSample) -> bool {
        if self.totals != totals_of(tree) || self.processes.len() != tree.processes.len() {
            return true;
        }
        tree.processes
            .iter()
            .any(|process| match self.processes.get(&process.pid) {
                Some(earlier) => essentials_of(earlier) != essentials_of(process),
                None => true,
            })
    }

    /// Makes `tree` the recorded tree, and returns a sample with the differences.
    pub(super) fn update(&mut self, tree: TreeSample) -> TreeSample {
        self.totals = totals_of(&tree);
        let mut sample = self.totals.clone();
        let mut earlier_processes = std::mem::take(&mut self.processes);
        for mut process in tree.processes {
            let earlier = earlier_processes.remove(&process.pid);
            if let Some(earlier) = &earlier {
                keep_earlier_times(&mut process, earlier);
            }
            if earlier.as_ref() != Some(&process) {
                sample.processes.push(process.clone());
            }
            self.processes.insert(process.pid, process);
        }
        sample.gone = earlier_processes.into_keys().collect();
        sample
    }
}

/// The facts about the whole tree, without its lists of processes.
fn totals_of(tree: &TreeSample) -> TreeSample {
    TreeSample {
        processes: Vec::new(),
        gone: Vec::new(),
        ..*tree
    }
}

/// A process without the measurements that differ a little at each look.
fn essentials_of(process: &ProcessSample) -> ProcessSample {
    let mut essentials = ProcessSample {
        started: None,
        cpu_ms: 0,
        cpu_percent: (process.cpu_percent >= BUSY_PERCENT).into(),
        busy_since: None,
        is_main_asleep: false,
        ..process.clone()
    };
    sort_by_key(&mut essentials.sockets, |socket| socket.id);
    for socket in &mut essentials.sockets {
        socket.opened = None;
        socket.last_sent = None;
        socket.last_received = None;
    }
    essentials
}

/// Each look gives a slightly different time for the same moment, so this keeps the first time.
fn keep_earlier_times(process: &mut ProcessSample, earlier: &ProcessSample) {
    /// If the start times differ by more than this, a new process has got the same pid.
    const SAME_START_MICROS: u64 = 100_000;
    if let (Some(now), Some(before)) = (process.started, earlier.started)
        && now.abs_diff(before) < SAME_START_MICROS
    {
        process.started = earlier.started;
    }
    for socket in &mut process.sockets {
        let Some(old) = earlier.sockets.iter().find(|old| old.id == socket.id) else {
            continue;
        };
        socket.opened = old.opened.or(socket.opened);
        if socket.sent == old.sent {
            socket.last_sent = old.last_sent;
        }
        if socket.received == old.received {
            socket.last_received = old.last_received;
        }
    }
    // Sockets that were active at about the same time may swap places from one look to the next.
    if essentials_of(process).sockets == essentials_of(earlier).sockets {
        process.sockets.clone_from(&earlier.sockets);
    }
}
