//! macOS, Windows and other systems. They give the tree, commands, states and CPU time, but no
//! sockets, locks or pipes.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::facts::{HiddenReason, RunState};
use super::listed::{
    DescribedTree, ListedProcess, PipeId, PortOwner, StartedProcess, accepts, moment_before,
};

pub(crate) fn list_processes(zero: Instant) -> Vec<ListedProcess> {
    let Ok(mut system) = System::new() else {
        return Vec::new();
    };
    let wanted = ProcessRefreshKind::nothing().with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let mut listed = Vec::new();
    for (pid, process) in system.processes() {
        let start = SystemTime::UNIX_EPOCH + Duration::from_secs(process.start_time());
        listed.push(ListedProcess {
            pid: pid.as_u32(),
            parent: process.parent().map(Pid::as_u32),
            session: process.session_id().map(Pid::as_u32),
            start_stamp: process.start_time(),
            started: moment_before(zero, start.elapsed().unwrap_or_default()),
            name: process.name().to_string_lossy().into_owned(),
            state: run_state(process.status()),
            cpu_ms: process.accumulated_cpu_time(),
            ended_children_cpu_ms: 0,
        });
    }
    listed
}

pub(crate) fn started_process(pid: u32) -> Option<StartedProcess> {
    let mut system = System::new().ok()?;
    let wanted = ProcessRefreshKind::nothing()
        .with_cmd(UpdateKind::Always)
        .with_cwd(UpdateKind::Always)
        .with_environ(UpdateKind::Always);
    let pids = [Pid::from_u32(pid)];
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, wanted);
    let process = system.process(pids[0])?;
    let words = process.cmd().iter();
    let variables = process.environ().iter();
    Some(StartedProcess {
        pid,
        parent: process.parent().map(Pid::as_u32),
        start_stamp: process.start_time(),
        started: SystemTime::UNIX_EPOCH + Duration::from_secs(process.start_time()),
        command: words
            .map(|word| word.to_string_lossy().into_owned())
            .collect(),
        stdin: None,
        directory: process.cwd().map(Path::to_owned),
        variables: variables
            .filter_map(|variable| variable.to_str()?.split_once('='))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect(),
    })
}

fn run_state(status: ProcessStatus) -> RunState {
    match status {
        ProcessStatus::Sleep | ProcessStatus::Idle => RunState::Sleeping,
        ProcessStatus::Stop | ProcessStatus::Tracing | ProcessStatus::Suspended => {
            RunState::Stopped
        }
        ProcessStatus::Zombie | ProcessStatus::Dead => RunState::Zombie,
        ProcessStatus::UninterruptibleDiskSleep => RunState::Disk,
        // These systems also say `Run` of a process that sleeps.
        _ => RunState::Unknown,
    }
}

pub(crate) fn describe(
    members: &[&ListedProcess],
    _stdin: Option<PipeId>,
    _zero: Instant,
) -> DescribedTree {
    let pids: Vec<_> = members
        .iter()
        .map(|member| Pid::from_u32(member.pid))
        .collect();
    let Ok(mut system) = System::new() else {
        return DescribedTree::default();
    };
    let wanted = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, wanted);
    let mut tree = DescribedTree::default();
    for member in members {
        let Some(process) = system.process(Pid::from_u32(member.pid)) else {
            continue;
        };
        let mut sample = member.to_sample();
        if !process.cmd().is_empty() {
            let words = process.cmd().iter();
            sample.command = words
                .map(|word| word.to_string_lossy().into_owned())
                .collect();
        }
        sample.cannot_see = Some(HiddenReason::Unsupported);
        tree.processes.push(sample);
    }
    tree
}

pub(crate) fn pipe_id<T>(_pipe: &T) -> Option<PipeId> {
    None
}

pub(crate) fn standard_pipe(_pid: u32, _descriptor: i32) -> Option<PipeId> {
    None
}

pub(crate) fn port_owner(address: Option<IpAddr>, port: u16) -> PortOwner {
    let Ok(sockets) = listeners::get_all() else {
        return Some(Err(HiddenReason::Unsupported));
    };
    for socket in sockets {
        if socket.state == listeners::SocketState::Listen
            && socket.socket.port() == port
            && accepts(socket.socket.ip(), address)
        {
            return Some(Ok(socket.process.pid));
        }
    }
    None
}

pub(crate) fn connection_owner(source: SocketAddr, _port: u16) -> Option<u32> {
    let mut sockets = listeners::get_all().ok()?.into_iter();
    let socket = sockets.find(|socket| socket.socket == source)?;
    Some(socket.process.pid)
}
