//! File locks: who waits for which file, and who holds it.
//!
//! `/proc/locks` is parsed here, because the `procfs` crate does not tell waiters from holders.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use procfs::process::Process;
use tiny_sort::stable::sort_by_key;

use super::descriptors::{OpenDescriptors, command_of};
use super::threads::ThreadSummary;
use crate::platform::inspect::facts::{LockSample, ThreadWait};

/// Of a process with more open files, only the newest descriptors are checked for locks.
const MAX_FILES: usize = 1024;
/// The byte that SQLite locks while it waits for the readers of a database to finish.
const SQLITE_PENDING_BYTE: u64 = 1 << 30;

/// A file, as its device's major and minor number and its inode.
type FileKey = (u32, u32, u64);

/// One line of `/proc/locks`.
#[derive(Clone, Debug, PartialEq)]
struct LockEntry {
    /// A waiter has the number of the lock for which it waits.
    number: u64,
    is_waiter: bool,
    is_write: bool,
    /// `None` for an OFD lock, which belongs to an open file and not to a process.
    pid: Option<u32>,
    file: FileKey,
    first_byte: u64,
}

impl LockEntry {
    /// Parses a line such as `3: -> FLOCK ADVISORY WRITE 812 fe:01:4711 0 EOF`.
    fn parse(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split_whitespace().collect();
        let [
            number,
            ..,
            kind,
            _mode,
            access,
            pid,
            file,
            first_byte,
            _last_byte,
        ] = words[..]
        else {
            return None;
        };
        if !["FLOCK", "POSIX", "OFDLCK"].contains(&kind) {
            return None;
        }
        let (major, rest) = file.split_once(':')?;
        let (minor, inode) = rest.split_once(':')?;
        Some(Self {
            number: number.trim_end_matches(':').parse().ok()?,
            is_waiter: words.contains(&"->"),
            is_write: access == "WRITE",
            pid: pid.parse().ok().filter(|pid| *pid != 0),
            file: (
                u32::from_str_radix(major, 16).ok()?,
                u32::from_str_radix(minor, 16).ok()?,
                inode.parse().ok()?,
            ),
            first_byte: first_byte.parse().ok()?,
        })
    }

    /// Whether both lines describe one lock. The numbers of two listings are unrelated.
    fn is_same_lock(&self, other: &Self) -> bool {
        (self.is_write, self.pid, self.file, self.first_byte)
            == (other.is_write, other.pid, other.file, other.first_byte)
    }
}

/// What `/proc/PID/fdinfo` says about one open file.
#[derive(Default)]
struct OpenFile {
    mount_id: Option<i32>,
    /// Linux lists it since version 5.14.
    inode: Option<u64>,
    /// The locks that are held through this descriptor, also if a parent took them.
    own_locks: Vec<LockEntry>,
}

impl OpenFile {
    fn parse(details: &str) -> Self {
        let mut file = Self::default();
        for line in details.lines() {
            match line.split_once(':') {
                Some(("mnt_id", value)) => file.mount_id = value.trim().parse().ok(),
                Some(("ino", value)) => file.inode = value.trim().parse().ok(),
                Some(("lock", value)) => file.own_locks.extend(LockEntry::parse(value)),
                _ => {}
            }
        }
        file
    }
}

/// The machine's file locks and their waiters.
pub(super) struct LockTable {
    by_file: HashMap<FileKey, Vec<LockEntry>>,
}

impl LockTable {
    pub(super) fn read() -> Self {
        let mut by_file = HashMap::<_, Vec<_>>::new();
        let text = fs::read_to_string("/proc/locks").unwrap_or_default();
        for entry in text.lines().filter_map(LockEntry::parse) {
            by_file.entry(entry.file).or_default().push(entry);
        }
        Self { by_file }
    }

    /// The open files of a process whose locks it waits for, or may be polling for.
    pub(super) fn wanted_by(
        &self,
        process: &Process,
        descriptors: &OpenDescriptors,
        threads: &ThreadSummary,
    ) -> Vec<LockSample> {
        let pid = process.pid.cast_unsigned();
        let sleeping_on = threads.descriptors_in(ThreadWait::FileLock);
        let mut samples: Vec<LockSample> = Vec::new();
        if self.by_file.is_empty() && sleeping_on.is_empty() {
            return samples;
        }
        let devices = devices_by_mount(process);
        let mut files = Vec::new();
        let mut own_locks = Vec::new();
        for (number, path) in descriptors.files().into_iter().rev().take(MAX_FILES) {
            let mut file = OpenFile::parse(&descriptors.details(number));
            own_locks.append(&mut file.own_locks);
            files.push((number, path, self.entries_of(&file, &devices)));
        }
        for (number, path, entries) in files {
            let waiter = entries
                .iter()
                .find(|entry| entry.is_waiter && entry.pid == Some(pid));
            // The kernel names no pid for the waiter of an OFD lock, but the thread's call has the file.
            let is_waiting = waiter.is_some() || sleeping_on.contains(&number);
            let held = if is_waiting {
                awaited_lock(entries, waiter)
            } else {
                foreign_lock(entries, pid, &own_locks)
            };
            if !is_waiting && held.is_none() {
                continue;
            }
            let mut sample = LockSample {
                path: path.to_string_lossy().into_owned(),
                is_waiting,
                ..LockSample::default()
            };
            if let Some(holder) = holder_of(held, path) {
                sample.holder = Some(holder.pid.cast_unsigned());
                sample.holder_command = command_of(&holder);
            }
            if !samples.contains(&sample) {
                samples.push(sample);
            }
        }
        sort_by_key(&mut samples, |sample| !sample.is_waiting);
        samples
    }

    fn entries_of(&self, file: &OpenFile, devices: &HashMap<i32, (u32, u32)>) -> &[LockEntry] {
        if let Some(inode) = file.inode
            && let Some((major, minor)) = file.mount_id.and_then(|id| devices.get(&id))
            && let Some(entries) = self.by_file.get(&(*major, *minor, inode))
        {
            return entries;
        }
        &[]
    }
}

/// The device of each mount. `stat` on a file would tell it too, but can hang on a network drive.
fn devices_by_mount(process: &Process) -> HashMap<i32, (u32, u32)> {
    let mut devices = HashMap::new();
    for mount in process.mountinfo().into_iter().flatten() {
        if let Some((major, minor)) = mount.majmin.split_once(':')
            && let (Ok(major), Ok(minor)) = (major.parse(), minor.parse())
        {
            devices.insert(mount.mnt_id, (major, minor));
        }
    }
    devices
}

/// The held lock for which `waiter` waits. Without a waiter, any held lock of the file.
fn awaited_lock<'a>(entries: &'a [LockEntry], waiter: Option<&LockEntry>) -> Option<&'a LockEntry> {
    entries
        .iter()
        .find(|entry| !entry.is_waiter && waiter.is_none_or(|waiter| waiter.number == entry.number))
}

/// A lock of another process that would keep the process `pid` from using the file.
fn foreign_lock<'a>(
    entries: &'a [LockEntry],
    pid: u32,
    own_locks: &[LockEntry],
) -> Option<&'a LockEntry> {
    for entry in entries {
        let is_own = entry.pid == Some(pid) || own_locks.iter().any(|own| own.is_same_lock(entry));
        let waits_for_readers = own_locks.iter().any(|own| {
            own.file == entry.file && own.is_write && own.first_byte == SQLITE_PENDING_BYTE
        });
        if !entry.is_waiter && !is_own && (entry.is_write || waits_for_readers) {
            return Some(entry);
        }
    }
    None
}

/// The process that holds a lock on `path`.
fn holder_of(held: Option<&LockEntry>, path: &Path) -> Option<Process> {
    if let Some(pid) = held.and_then(|entry| entry.pid)
        && let Ok(process) = Process::new(pid.cast_signed())
        && process.is_alive()
    {
        return Some(process);
    }
    // An OFD lock names no process, and after a shell's `flock 9` the named process has ended.
    for process in procfs::process::all_processes().ok()?.flatten() {
        let descriptors = OpenDescriptors::read(&process).unwrap_or_default();
        for (number, open_path) in descriptors.files() {
            if open_path == path
                && !OpenFile::parse(&descriptors.details(number))
                    .own_locks
                    .is_empty()
            {
                return Some(process);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entries(text: &str) -> Vec<LockEntry> {
        text.lines().filter_map(LockEntry::parse).collect()
    }

    #[test]
    fn a_waiter_is_paired_with_the_lock_in_its_way() {
        let entries = entries(
            "1: POSIX  ADVISORY  WRITE 70 fe:01:9 0 9\n\
             2: POSIX  ADVISORY  WRITE 71 fe:01:9 10 19\n\
             2:  -> POSIX  ADVISORY  WRITE 72 fe:01:9 10 19\n\
             3: LEASE  ACTIVE    READ 73 fe:01:9 0 EOF\n\
             4: OFDLCK ADVISORY  READ -1 fe:01:9 20 EOF",
        );
        let pids: Vec<_> = entries.iter().map(|entry| entry.pid).collect();
        assert_eq!(pids, [Some(70), Some(71), Some(72), None]);
        assert_eq!(entries[0].file, (254, 1, 9));
        assert_eq!(awaited_lock(&entries, Some(&entries[2])), Some(&entries[1]));
    }

    #[test]
    fn an_inherited_lock_and_a_read_lock_keep_nobody_out() {
        let inherited = entries("1: FLOCK ADVISORY WRITE 70 fe:01:9 0 EOF");
        assert_eq!(foreign_lock(&inherited, 71, &inherited), None);
        assert_eq!(foreign_lock(&inherited, 71, &[]), Some(&inherited[0]));

        let reader = entries("1: POSIX ADVISORY READ 70 fe:01:9 1073741826 1073742335");
        assert_eq!(foreign_lock(&reader, 71, &[]), None);
        let committing = entries("1: POSIX ADVISORY WRITE 71 fe:01:9 1073741824 1073741825");
        assert_eq!(foreign_lock(&reader, 71, &committing), Some(&reader[0]));
    }
}
