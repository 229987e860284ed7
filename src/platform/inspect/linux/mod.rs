//! Linux: `/proc`, and the kernel's socket tables.

mod clock;
mod descriptors;
mod locks;
mod sock_diag;
mod sockets;
#[cfg(test)]
mod tests;
mod threads;

use std::collections::HashSet;
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;
use std::time::{Instant, SystemTime};

use procfs::ProcError;
use procfs::process::{FDTarget, Process};

use self::descriptors::OpenDescriptors;
use self::locks::LockTable;
use self::sockets::SocketTable;
use self::threads::ThreadSummary;
use super::facts::{HiddenReason, ProcessSample, RunState, StdinUse, ThreadWait};
use super::listed::{DescribedTree, ListedProcess, PipeId, PortOwner, StartedProcess};

/// Of a process's UDP sockets without a peer, how many may be checked for being a resolver's.
const MAX_RESOLVER_CHECKS: usize = 8;

/// Every process that this user can see. Times are on a clock that was zero at `zero`.
pub(crate) fn list_processes(zero: Instant) -> Vec<ListedProcess> {
    let mut listed = Vec::new();
    for process in all_processes() {
        let Ok(stat) = process.stat() else { continue };
        let children_ticks = u64::try_from(stat.cutime + stat.cstime).unwrap_or(0);
        listed.push(ListedProcess {
            pid: stat.pid.cast_unsigned(),
            parent: Some(stat.ppid.cast_unsigned()),
            session: Some(stat.session.cast_unsigned()),
            start_stamp: stat.starttime,
            started: clock::start_moment(zero, stat.starttime),
            state: threads::run_state(stat.state),
            cpu_ms: clock::ticks_to_ms(stat.utime + stat.stime),
            ended_children_cpu_ms: clock::ticks_to_ms(children_ticks),
            name: stat.comm,
        });
    }
    listed
}

/// How and when a process was started. `None` if the process has ended.
pub(crate) fn started_process(pid: u32) -> Option<StartedProcess> {
    let process = Process::new(pid.cast_signed()).ok()?;
    let stat = process.stat().ok()?;
    let stdin = match process.fd_from_fd(0).map(|descriptor| descriptor.target) {
        Ok(FDTarget::Pipe(id) | FDTarget::Socket(id)) => Some(id),
        _ => None,
    };
    let variables = process.environ().unwrap_or_default().into_iter();
    Some(StartedProcess {
        pid,
        parent: Some(stat.ppid.cast_unsigned()),
        start_stamp: stat.starttime,
        started: SystemTime::now().checked_sub(clock::age(stat.starttime))?,
        command: descriptors::command_of(&process),
        stdin,
        directory: process.cwd().ok(),
        variables: variables
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect(),
    })
}

fn all_processes() -> impl Iterator<Item = Process> {
    procfs::process::all_processes()
        .into_iter()
        .flatten()
        .flatten()
}

/// A process whose descriptors and threads have been read. Its sockets and locks are added later,
/// from the machine's tables.
struct OpenedProcess {
    process: Process,
    sample: ProcessSample,
    descriptors: OpenDescriptors,
    threads: ThreadSummary,
}

/// The details of `members`, in their order, without those that have ended since they were listed.
pub(crate) fn describe(
    members: &[&ListedProcess],
    stdin: Option<PipeId>,
    zero: Instant,
) -> DescribedTree {
    let mut opened = Vec::new();
    let mut socket_ids = HashSet::new();
    for member in members {
        if let Some(process) = OpenedProcess::read(member, zero) {
            socket_ids.extend(process.descriptors.sockets());
            opened.push(process);
        }
    }
    let sockets = SocketTable::read(&socket_ids, zero);
    let locks = LockTable::read();
    let mut tree = DescribedTree::default();
    for mut process in opened {
        process.add_sockets(&sockets);
        process.sample.locks =
            locks.wanted_by(&process.process, &process.descriptors, &process.threads);
        if let Some(stdin) = stdin {
            process.sample.stdin = process.stdin_use(stdin);
            if tree.unread_stdin == 0 {
                tree.unread_stdin = process.descriptors.unread_bytes(stdin);
            }
        }
        tree.processes.push(process.sample);
    }
    tree
}

impl OpenedProcess {
    fn read(member: &ListedProcess, zero: Instant) -> Option<Self> {
        let process = Process::new(member.pid.cast_signed()).ok()?;
        let mut sample = member.to_sample();
        let command = descriptors::command_of(&process);
        if !command.is_empty() {
            sample.command = command;
        }
        let descriptors = match OpenDescriptors::read(&process) {
            Ok(descriptors) => descriptors,
            Err(ProcError::PermissionDenied(_)) => {
                if member.state != RunState::Zombie {
                    sample.cannot_see = Some(HiddenReason::Permission);
                }
                OpenDescriptors::default()
            }
            Err(_) => return None,
        };
        if is_in_other_network(member.pid) {
            sample.cannot_see = Some(HiddenReason::Container);
        }
        let threads = ThreadSummary::read(&process, &descriptors, zero);
        sample.state = threads.state.unwrap_or(member.state);
        sample.waits.clone_from(&threads.waits);
        sample.busy_since = threads.busy_since;
        sample.is_main_asleep =
            threads.state == Some(RunState::Running) && !threads.is_main_running;
        Some(Self {
            process,
            sample,
            descriptors,
            threads,
        })
    }

    fn add_sockets(&mut self, table: &SocketTable) {
        let ids = self.descriptors.sockets();
        if !table.has_tcp && !ids.is_empty() {
            self.sample
                .cannot_see
                .get_or_insert(HiddenReason::Unsupported);
        }
        let mut blocking = HashSet::new();
        for descriptor in self.threads.descriptors_in(ThreadWait::Socket) {
            if let Some(FDTarget::Socket(id)) = self.descriptors.target(descriptor) {
                blocking.insert(*id);
            }
        }
        let mut checks_left = MAX_RESOLVER_CHECKS;
        for id in ids.into_iter().rev() {
            if let Some(mut socket) = table.get(id).cloned() {
                socket.is_blocking = blocking.contains(&id);
                self.sample.sockets.push(socket);
            } else if let Some(socket) = table.without_peer(id)
                && checks_left > 0
            {
                checks_left -= 1;
                if self.may_be_musl_resolver(id) {
                    self.sample.sockets.push(socket);
                }
            }
        }
    }

    /// Whether a UDP socket without a peer is used as musl's resolver uses one: the socket does not
    /// block, and a thread polls it outside any event loop. glibc's resolver connects its socket.
    fn may_be_musl_resolver(&self, socket: u64) -> bool {
        let has_glibc = || {
            let maps = fs::read_to_string(format!("/proc/{}/maps", self.process.pid));
            maps.is_ok_and(|maps| maps.contains("/libc.so.6") || maps.contains("/libc-2."))
        };
        self.threads.waits.contains(&ThreadWait::Poll)
            && self.descriptors.is_nonblocking_socket(socket)
            && !self.descriptors.has_event_loop_on(socket)
            && !has_glibc()
    }

    fn stdin_use(&self, stdin: PipeId) -> Option<StdinUse> {
        let stdin_descriptors = self.descriptors.readers_of(stdin);
        if stdin_descriptors.is_empty() {
            return None;
        }
        let sleeping_on = self.threads.descriptors_in(ThreadWait::PipeRead);
        let is_reading = stdin_descriptors.iter().any(|fd| sleeping_on.contains(fd));
        if is_reading || self.descriptors.has_event_loop_on(stdin) {
            Some(StdinUse::Reading)
        } else {
            Some(StdinUse::Open)
        }
    }
}

/// Whether a process has another network namespace, whose sockets our tables do not list.
fn is_in_other_network(pid: u32) -> bool {
    let ours = fs::read_link("/proc/self/ns/net");
    let theirs = fs::read_link(format!("/proc/{pid}/ns/net"));
    matches!((ours, theirs), (Ok(ours), Ok(theirs)) if ours != theirs)
}

/// The id of a pipe of which this process holds one end.
pub(crate) fn pipe_id(pipe: &impl AsFd) -> Option<PipeId> {
    Some(rustix::fs::fstat(pipe).ok()?.st_ino)
}

/// The pipe that a process has as its stdin (0), stdout (1) or stderr (2).
pub(crate) fn standard_pipe(pid: u32, descriptor: i32) -> Option<PipeId> {
    let process = Process::new(pid.cast_signed()).ok()?;
    match process.fd_from_fd(descriptor).ok()?.target {
        FDTarget::Pipe(id) => Some(id),
        _ => None,
    }
}

/// The user's process that listens on a TCP port of loopback. Without `address`, any loopback
/// address counts. If workers share the socket, this is the oldest process, which started them.
pub(crate) fn port_owner(address: Option<IpAddr>, port: u16) -> PortOwner {
    let listeners = sockets::listeners_on(address, port);
    if listeners.is_empty() {
        return None;
    }
    Some(oldest_owner(&listeners).ok_or(HiddenReason::Permission))
}

/// The user's process that has a TCP connection from `source` to a port of this machine.
pub(crate) fn connection_owner(source: SocketAddr, port: u16) -> Option<u32> {
    let sockets = sockets::connected_from(source, port);
    if sockets.is_empty() {
        return None;
    }
    oldest_owner(&sockets)
}

/// The user's oldest process that has one of `sockets` open.
fn oldest_owner(sockets: &HashSet<u64>) -> Option<u32> {
    let user = rustix::process::geteuid().as_raw();
    let mut owners = Vec::new();
    for process in all_processes() {
        if process.uid().is_ok_and(|uid| uid == user)
            && let Ok(descriptors) = OpenDescriptors::read(&process)
            && descriptors.sockets().iter().any(|id| sockets.contains(id))
            && let Ok(stat) = process.stat()
        {
            owners.push((stat.starttime, stat.pid.cast_unsigned()));
        }
    }
    owners.into_iter().min().map(|(_, pid)| pid)
}
