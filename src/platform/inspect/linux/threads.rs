//! What the threads of one process run or sleep in.

use std::fs;
use std::time::{Duration, Instant};

use procfs::process::{FDTarget, Process, Syscall, Task};

use super::clock;
use super::descriptors::OpenDescriptors;
use crate::platform::inspect::facts::{RecordedMicros, RunState, ThreadWait};
use crate::platform::inspect::listed::moment_before;

/// Of a process with more threads, the main thread and the newest ones are read.
const MAX_THREADS: usize = 256;
/// A running thread that has used less CPU time has only just woken up, and is not busy.
const MIN_BUSY_TIME: Duration = Duration::from_millis(30);

/// Parts of the names of the kernel functions in which a thread sleeps. The whole names differ
/// between versions of Linux. The first match counts.
const KERNEL_FUNCTIONS: [(&str, ThreadWait); 22] = [
    ("do_wait", ThreadWait::Child),
    ("kernel_wait", ThreadWait::Child),
    ("nanosleep", ThreadWait::Timer),
    ("futex", ThreadWait::Futex),
    ("poll", ThreadWait::Poll),
    ("select", ThreadWait::Poll),
    ("io_cqring", ThreadWait::Poll),
    ("pipe_read", ThreadWait::PipeRead),
    ("pipe_write", ThreadWait::PipeWrite),
    ("wait_for_partner", ThreadWait::PipeOpen),
    ("fifo_open", ThreadWait::PipeOpen),
    ("lock_inode_wait", ThreadWait::FileLock),
    ("setlk", ThreadWait::FileLock),
    ("flock", ThreadWait::FileLock),
    ("tty_read", ThreadWait::Terminal),
    ("sk_wait_data", ThreadWait::Socket),
    ("sk_stream_wait", ThreadWait::Socket),
    ("unix_stream", ThreadWait::Socket),
    ("unix_wait", ThreadWait::Socket),
    ("more_packets", ThreadWait::Socket),
    ("sock_alloc_send", ThreadWait::Socket),
    ("inet_stream_connect", ThreadWait::Socket),
];

/// The threads of one process, taken together.
#[derive(Default)]
pub(super) struct ThreadSummary {
    /// The state that matters most among the threads. `None` if no thread could be read.
    pub(super) state: Option<RunState>,
    /// Each kind once, the main thread's first.
    pub(super) waits: Vec<ThreadWait>,
    pub(super) busy_since: Option<RecordedMicros>,
    pub(super) is_main_running: bool,
    /// The descriptor that each sleeping thread has passed to its system call.
    sleeping_on: Vec<(ThreadWait, i32)>,
}

impl ThreadSummary {
    pub(super) fn read(process: &Process, descriptors: &OpenDescriptors, zero: Instant) -> Self {
        let mut summary = Self::default();
        for id in thread_ids(process.pid) {
            let Ok(task) = process.task_from_tid(id) else {
                continue;
            };
            let Ok(stat) = task.stat() else { continue };
            let state = run_state(stat.state);
            if summary.state.is_none_or(|known| rank(state) > rank(known)) {
                summary.state = Some(state);
            }
            if state == RunState::Running {
                summary.is_main_running |= id == process.pid;
                let since = busy_since(&task, stat.starttime, zero);
                summary.busy_since = summary.busy_since.max(since);
            } else if state == RunState::Sleeping {
                summary.add_sleeping_thread(&task, descriptors);
            }
        }
        summary
    }

    /// The descriptors on which threads sleep in one kind of wait.
    pub(super) fn descriptors_in(&self, wanted: ThreadWait) -> Vec<i32> {
        let mut numbers = Vec::new();
        for (wait, number) in &self.sleeping_on {
            if *wait == wanted {
                numbers.push(*number);
            }
        }
        numbers
    }

    fn add_sleeping_thread(&mut self, task: &Task, descriptors: &OpenDescriptors) {
        let path = format!("/proc/{}/task/{}/wchan", task.pid, task.tid);
        let function = fs::read_to_string(path).unwrap_or_default();
        let descriptor = first_argument(task);
        let target = descriptor.and_then(|number| descriptors.target(number));
        let Some(wait) = wait_in(&function, target) else {
            return;
        };
        if !self.waits.contains(&wait) {
            self.waits.push(wait);
        }
        if let Some(descriptor) = descriptor {
            self.sleeping_on.push((wait, descriptor));
        }
    }
}

/// The main thread, and then the others from the newest on.
fn thread_ids(pid: i32) -> Vec<i32> {
    let mut ids = Vec::new();
    for entry in fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten()
    {
        if let Ok(id) = entry.file_name().to_string_lossy().parse::<i32>()
            && id != pid
        {
            ids.push(id);
        }
    }
    ids.push(pid);
    ids.reverse();
    ids.truncate(MAX_THREADS);
    ids
}

/// The state that a letter in `/proc/PID/stat` stands for.
pub(super) fn run_state(letter: char) -> RunState {
    match letter {
        'R' => RunState::Running,
        'S' | 'I' => RunState::Sleeping,
        'D' => RunState::Disk,
        'T' | 't' => RunState::Stopped,
        'Z' | 'X' => RunState::Zombie,
        _ => RunState::Unknown,
    }
}

/// A process has the state of its thread with the highest rank.
fn rank(state: RunState) -> u8 {
    match state {
        RunState::Unknown => 0,
        RunState::Zombie => 1,
        RunState::Sleeping => 2,
        RunState::Disk => 3,
        RunState::Running => 4,
        RunState::Stopped => 5,
    }
}

/// The earliest moment from which a running thread can have run, or waited for a core, without a pause.
fn busy_since(task: &Task, start_ticks: u64, zero: Instant) -> Option<RecordedMicros> {
    let times = task.schedstat().ok()?;
    let on_core = Duration::from_nanos(times.sum_exec_runtime);
    if on_core < MIN_BUSY_TIME {
        return None;
    }
    let runnable = on_core + Duration::from_nanos(times.run_delay);
    Some(moment_before(zero, runnable).max(clock::start_moment(zero, start_ticks)))
}

/// The first argument of the system call in which a thread sleeps, if it can be a descriptor.
fn first_argument(task: &Task) -> Option<i32> {
    match task.syscall().ok()? {
        Syscall::Blocked {
            argument_registers, ..
        } => argument_registers[0].try_into().ok(),
        _ => None,
    }
}

/// The kind of wait, from the kernel function and from what the call's first argument refers to.
fn wait_in(function: &str, target: Option<&FDTarget>) -> Option<ThreadWait> {
    // TCP sockets and terminals share one function.
    match (function, target) {
        ("wait_woken", Some(FDTarget::Socket(_))) => return Some(ThreadWait::Socket),
        ("wait_woken", Some(FDTarget::Path(path)))
            if path.starts_with("/dev/pts") || path.to_string_lossy().starts_with("/dev/tty") =>
        {
            return Some(ThreadWait::Terminal);
        }
        _ => {}
    }
    for (part, wait) in KERNEL_FUNCTIONS {
        if function.contains(part) {
            return Some(wait);
        }
    }
    None
}
