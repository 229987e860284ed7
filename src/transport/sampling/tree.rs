//! One look at all the processes of a server.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Instant;

use tiny_sort::stable::sort_by_key;

use super::members::{members_of, recorded_members};
use super::server::ServerPlace;
use crate::platform::inspect::{self, ListedProcess, PipeId};
use crate::recording::sample::{HiddenReason, ProcessSample, SocketSample, TreeSample};

/// The most sockets in one sample. Each process that has sockets gets an equal share.
const MAX_TREE_SOCKETS: usize = 128;
const MAX_PROCESS_SOCKETS: usize = 32;
const MAX_PROCESS_LOCKS: usize = 4;
/// CPU time is counted in steps of this size, so one step says nothing about the rate.
const CPU_STEP_MS: u64 = 10;

/// Programs that only pass on the work to a container, a virtual machine or another machine.
const RELAY_PROGRAMS: [(&str, HiddenReason); 12] = [
    ("docker", HiddenReason::Container),
    ("docker-compose", HiddenReason::Container),
    ("docker-proxy", HiddenReason::Container),
    ("com.docker.backend", HiddenReason::Container),
    ("podman", HiddenReason::Container),
    ("podman-remote", HiddenReason::Container),
    ("rootlessport", HiddenReason::Container),
    ("rootlesskit", HiddenReason::Container),
    ("nerdctl", HiddenReason::Container),
    ("kubectl", HiddenReason::Container),
    ("wsl", HiddenReason::Container),
    ("ssh", HiddenReason::Remote),
];

/// The processes of the server `root` at this moment, parents first. Their commands are not masked,
/// and their times count from now.
pub(crate) fn tree_now(root: u32) -> Vec<ProcessSample> {
    let stdin = inspect::standard_pipe(root, 0);
    let place = ServerPlace::Started { pid: root, stdin };
    let tree = TreeObserver::new(place, Instant::now()).look();
    tree.unwrap_or_default().processes
}

/// Looks at one server again and again.
pub(super) struct TreeObserver {
    place: ServerPlace,
    /// The moment at which the recording's clock was zero.
    zero: Instant,
    /// The root at the last look.
    root: Option<u32>,
    /// The members at the last look, by pid.
    previous: HashMap<u32, ListedProcess>,
    previous_at: Instant,
}

impl TreeObserver {
    pub(super) fn new(place: ServerPlace, zero: Instant) -> Self {
        Self {
            place,
            zero,
            root: None,
            previous: HashMap::new(),
            previous_at: zero,
        }
    }

    /// Notes the CPU times, so that the next look gives the use of the CPU from now on.
    pub(super) fn start_cpu_window(&mut self) {
        let listed = inspect::list_processes(self.zero);
        let listed_at = Instant::now();
        if let Some(Ok(root)) = self.find_root(&listed) {
            let members = self.members(root, &listed);
            self.remember(&members, listed_at);
        }
    }

    /// The whole tree, not yet masked. `None` if the server has no process, or is mcptick itself.
    pub(super) fn look(&mut self) -> Option<TreeSample> {
        let listed = inspect::list_processes(self.zero);
        let listed_at = Instant::now();
        let root = match self.find_root(&listed)? {
            Ok(root) => root,
            Err(reason) => {
                return Some(TreeSample {
                    cannot_see: Some(reason),
                    ..TreeSample::default()
                });
            }
        };
        let members = self.members(root, &listed);
        let recorded = recorded_members(&members);
        let mut tree = inspect::describe(&recorded, self.stdin(), self.zero);
        let cpu_percents = self.cpu_percents(&members, listed_at);
        let with_sockets = tree
            .processes
            .iter()
            .filter(|process| !process.sockets.is_empty());
        let max_sockets = (MAX_TREE_SOCKETS / with_sockets.count().max(1)).min(MAX_PROCESS_SOCKETS);
        self.remember(&members, listed_at);
        for process in &mut tree.processes {
            process.cpu_percent = cpu_percents.get(&process.pid).copied().unwrap_or(0);
            if let Some(member) = self.previous.get(&process.pid) {
                process.cannot_see = relay_reason(&member.name).or(process.cannot_see);
            }
            keep_active_sockets(process, max_sockets);
            process.locks.truncate(MAX_PROCESS_LOCKS);
        }
        Some(TreeSample {
            root: Some(root.pid),
            processes: tree.processes,
            more_processes: (members.len() - recorded.len()) as u64,
            unread_stdin: tree.unread_stdin,
            ..TreeSample::default()
        })
    }

    fn stdin(&self) -> Option<PipeId> {
        match self.place {
            ServerPlace::Started { stdin, .. } => stdin,
            ServerPlace::Loopback { .. } => None,
        }
    }

    /// The server's own process, or the reason why it cannot be seen. `None` if the server has no
    /// process, or is mcptick itself.
    fn find_root<'a>(
        &mut self,
        listed: &'a [ListedProcess],
    ) -> Option<Result<&'a ListedProcess, HiddenReason>> {
        let with_pid = |pid| listed.iter().find(|process| process.pid == pid);
        if let Some(root) = self.root.and_then(with_pid)
            && self.was_member(root)
        {
            return Some(Ok(root));
        }
        let pid = match self.place {
            ServerPlace::Started { pid, .. } => pid,
            ServerPlace::Loopback { address, port } => match inspect::port_owner(address, port)? {
                Ok(pid) => pid,
                Err(reason) => return Some(Err(reason)),
            },
        };
        if pid == std::process::id() {
            return None;
        }
        self.root = Some(pid);
        self.previous.clear();
        with_pid(pid).map(Ok)
    }

    fn was_member(&self, process: &ListedProcess) -> bool {
        let earlier = self.previous.get(&process.pid);
        earlier.is_some_and(|earlier| earlier.start_stamp == process.start_stamp)
    }

    fn members<'a>(
        &self,
        root: &'a ListedProcess,
        listed: &'a [ListedProcess],
    ) -> Vec<&'a ListedProcess> {
        // A server that mcptick started has a session of its own, or at least a stderr of its own.
        // Its descendants keep these when their parent ends.
        let is_started = matches!(self.place, ServerPlace::Started { .. });
        let stderr = if is_started {
            inspect::standard_pipe(root.pid, 2)
        } else {
            None
        };
        members_of(root, listed, |process| {
            self.was_member(process)
                || (is_started && process.session == Some(root.pid))
                || (stderr.is_some() && inspect::standard_pipe(process.pid, 2) == stderr)
        })
    }

    fn remember(&mut self, members: &[&ListedProcess], listed_at: Instant) {
        self.previous_at = listed_at;
        self.previous.clear();
        for member in members {
            self.previous.insert(member.pid, (*member).clone());
        }
    }

    /// Each member's share of one core since the last look, with its children that have ended.
    fn cpu_percents(&self, members: &[&ListedProcess], listed_at: Instant) -> HashMap<u32, u32> {
        let mut percents = HashMap::new();
        let window_ms = listed_at.duration_since(self.previous_at).as_millis() as u64;
        if self.previous.is_empty() || window_ms == 0 {
            return percents;
        }
        let total_ms = |process: &ListedProcess| process.cpu_ms + process.ended_children_cpu_ms;
        let mut used_ms: HashMap<_, _> = members
            .iter()
            .map(|member| (member.pid, total_ms(member)))
            .collect();
        for earlier in self.previous.values() {
            // All the time of an ended process has moved to its parent, also the time from before
            // the last look. If the parent has ended too, the time has moved further up.
            let mut ancestor = Some(earlier);
            for _ in 0..self.previous.len() {
                let Some(process) = ancestor else { break };
                if let Some(used) = used_ms.get_mut(&process.pid) {
                    *used = used.saturating_sub(total_ms(earlier));
                    break;
                }
                ancestor = process.parent.and_then(|parent| self.previous.get(&parent));
            }
        }
        for (pid, used) in used_ms {
            if used > CPU_STEP_MS {
                percents.insert(
                    pid,
                    u32::try_from(used * 100 / window_ms).unwrap_or(u32::MAX),
                );
            }
        }
        percents
    }
}

/// Why the work of the program `name` cannot be seen, if it is one of the [`RELAY_PROGRAMS`].
fn relay_reason(name: &str) -> Option<HiddenReason> {
    let name = name.strip_suffix(".exe").unwrap_or(name);
    let (_, reason) = RELAY_PROGRAMS
        .into_iter()
        .find(|(program, _)| *program == name)?;
    Some(reason)
}

/// Keeps the sockets for which the process most likely waits, and counts the others.
pub(super) fn keep_active_sockets(process: &mut ProcessSample, limit: usize) {
    sort_by_key(&mut process.sockets, |socket| Reverse(importance(socket)));
    process.more_sockets = process.sockets.len().saturating_sub(limit) as u64;
    process.sockets.truncate(limit);
}

/// A key by which the sockets that matter more are greater.
fn importance(socket: &SocketSample) -> impl Ord + use<> {
    let last_active = socket
        .opened
        .max(socket.last_sent)
        .max(socket.last_received);
    (
        !socket.is_accepted,
        // UDP sockets have no times.
        socket.is_dns(),
        socket.is_blocking,
        last_active,
        socket.id,
    )
}
