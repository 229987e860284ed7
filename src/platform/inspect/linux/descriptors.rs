//! The command line and the open file descriptors of one process.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read as _;
use std::path::Path;

use procfs::ProcResult;
use procfs::process::{FDInfo, FDPermissions, FDTarget, Process};
use rustix::fs::{Mode, OFlags};

use crate::platform::inspect::listed::PipeId;

/// The words of a process's command line. Empty for a process that has ended.
pub(super) fn command_of(process: &Process) -> Vec<String> {
    // `Process::cmdline` fails on an argument that is not UTF-8.
    let mut bytes = Vec::new();
    if let Ok(mut file) = process.open_relative("cmdline") {
        _ = file.read_to_end(&mut bytes);
    }
    let text = String::from_utf8_lossy(&bytes);
    // A process that sets its own title leaves many zero bytes at the end.
    let words = text.trim_end_matches('\0').split_terminator('\0');
    words.map(str::to_owned).collect()
}

/// What a process has open, by the numbers of its descriptors.
#[derive(Default)]
pub(super) struct OpenDescriptors {
    pid: i32,
    by_number: BTreeMap<i32, FDInfo>,
}

impl OpenDescriptors {
    pub(super) fn read(process: &Process) -> ProcResult<Self> {
        let mut by_number = BTreeMap::new();
        for descriptor in process.fd()?.map_while(Result::ok) {
            by_number.insert(descriptor.fd, descriptor);
        }
        if by_number.is_empty() {
            // The list may be readable while its entries are not. This read fails in that case.
            process.exe().map(drop).or_else(only_if_denied)?;
        }
        Ok(Self {
            pid: process.pid,
            by_number,
        })
    }

    pub(super) fn target(&self, number: i32) -> Option<&FDTarget> {
        Some(&self.by_number.get(&number)?.target)
    }

    /// The ids of the sockets.
    pub(super) fn sockets(&self) -> BTreeSet<u64> {
        let mut ids = BTreeSet::new();
        for descriptor in self.by_number.values() {
            if let FDTarget::Socket(id) = descriptor.target {
                ids.insert(id);
            }
        }
        ids
    }

    /// The descriptors of files, each with its path.
    pub(super) fn files(&self) -> Vec<(i32, &Path)> {
        let mut files = Vec::new();
        for (number, descriptor) in &self.by_number {
            if let FDTarget::Path(path) = &descriptor.target {
                files.push((*number, path.as_path()));
            }
        }
        files
    }

    /// The descriptors through which the process can read `pipe`.
    pub(super) fn readers_of(&self, pipe: PipeId) -> Vec<i32> {
        let mut numbers = Vec::new();
        for (number, descriptor) in &self.by_number {
            if matches!(descriptor.target, FDTarget::Pipe(id) if id == pipe)
                && descriptor.mode().contains(FDPermissions::READ)
            {
                numbers.push(*number);
            }
        }
        numbers
    }

    /// How many bytes lie unread in `pipe`. Zero if the process does not have the pipe.
    ///
    /// The pipe is opened only for this question, and is never read. To keep a copy of our own end
    /// instead would keep the server from seeing the end of its stdin.
    pub(super) fn unread_bytes(&self, pipe: PipeId) -> u64 {
        let Some(number) = self.readers_of(pipe).first().copied() else {
            return 0;
        };
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let path = format!("/proc/{}/fd/{number}", self.pid);
        let opened = rustix::fs::open(path, flags, Mode::empty());
        match opened {
            // The number may have been given to another file since it was listed.
            Ok(end) if rustix::fs::fstat(&end).is_ok_and(|stat| stat.st_ino == pipe) => {
                rustix::io::ioctl_fionread(end).unwrap_or(0)
            }
            _ => 0,
        }
    }

    pub(super) fn is_nonblocking_socket(&self, socket: u64) -> bool {
        let mut descriptors = self.by_number.values();
        let Some(descriptor) = descriptors
            .find(|descriptor| matches!(descriptor.target, FDTarget::Socket(id) if id == socket))
        else {
            return false;
        };
        let details = self.details(descriptor.fd);
        let flags = details.lines().find_map(|line| line.strip_prefix("flags:"));
        flags
            .and_then(|flags| u32::from_str_radix(flags.trim(), 8).ok())
            .is_some_and(|flags| OFlags::from_bits_retain(flags).contains(OFlags::NONBLOCK))
    }

    /// Whether an `epoll` of the process watches the pipe or socket with this id.
    pub(super) fn has_event_loop_on(&self, id: u64) -> bool {
        let entry = format!(" ino:{id:x} ");
        for (number, descriptor) in &self.by_number {
            if matches!(&descriptor.target, FDTarget::AnonInode(kind) if kind == "[eventpoll]")
                && self.details(*number).contains(&entry)
            {
                return true;
            }
        }
        false
    }

    /// The text of `/proc/PID/fdinfo/NUMBER`, which the `procfs` crate does not parse.
    pub(super) fn details(&self, number: i32) -> String {
        fs::read_to_string(format!("/proc/{}/fdinfo/{number}", self.pid)).unwrap_or_default()
    }
}

/// Keeps an error only if it says that permission is missing.
fn only_if_denied(error: procfs::ProcError) -> ProcResult<()> {
    match error {
        procfs::ProcError::PermissionDenied(_) => Err(error),
        _ => Ok(()),
    }
}
