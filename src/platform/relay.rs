//! What it takes to stand between two processes without being noticed.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use futures_util::future::select_all;
use process_wrap::tokio::CommandWrap;
use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use super::Child;

/// One of this process's standard streams.
#[derive(Clone, Copy)]
pub(crate) enum Standard {
    Input,
    Output,
    Error,
}

impl Standard {
    /// An unbuffered handle on the stream.
    pub(crate) fn open(self) -> io::Result<File> {
        let duplicate = match self {
            Self::Input => io::stdin().as_fd().try_clone_to_owned(),
            Self::Output => io::stdout().as_fd().try_clone_to_owned(),
            Self::Error => io::stderr().as_fd().try_clone_to_owned(),
        };
        duplicate.map(File::from)
    }

    /// Lets go of the stream, so that its other end sees it close once our handles are dropped.
    pub(crate) fn release(self) {
        // The number stays taken, or the next file that is opened would become the stream.
        if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
            _ = match self {
                Self::Input => rustix::stdio::dup2_stdin(null),
                Self::Output => rustix::stdio::dup2_stdout(null),
                Self::Error => rustix::stdio::dup2_stderr(null),
            };
        }
    }
}

/// Waits until a read would not block.
pub(crate) fn await_readable(stream: impl AsFd) {
    _ = rustix::event::poll(&mut [PollFd::new(&stream, PollFlags::IN)], None);
}

/// Waits until a write would not block.
pub(crate) fn await_writable(stream: impl AsFd) {
    _ = rustix::event::poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None);
}

/// Makes a pipe hold as little as it can, where the system allows that.
pub(crate) fn shrink_pipe(_pipe: impl AsFd) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(_pipe, 4096);
}

/// Starts a child in our own process group. On Linux it is killed when this thread dies.
pub(crate) fn spawn_dependent(command: tokio::process::Command) -> io::Result<Child> {
    let mut command = CommandWrap::from(command);
    #[cfg(target_os = "linux")]
    command.wrap(process_wrap::tokio::PropagateThreadDeath::new(Signal::KILL.as_raw())?);
    command.spawn()
}

/// Ends this process by a signal, as if nothing had ever handled it. It returns only if that fails.
pub(crate) fn die_of(signal: i32) {
    _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// Makes a write beyond `ulimit -f` fail instead of killing us. A child does not inherit this.
pub(crate) fn survive_file_size_limit() -> io::Result<()> {
    // The handler stays for the life of the process.
    unix::signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map(drop)
}

/// The signals that are meant for the process that we stand in for.
pub(crate) struct RelayedSignals(Vec<(i32, unix::Signal)>);

impl RelayedSignals {
    pub(crate) fn listen() -> io::Result<Self> {
        let listen = |signal: Signal| {
            Ok((signal.as_raw(), unix::signal(SignalKind::from_raw(signal.as_raw()))?))
        };
        let relayed =
            [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];
        // A child inherits that a signal is ignored, as under `nohup`, only if we leave it so.
        relayed
            .into_iter()
            .filter(|signal| !is_ignored(*signal))
            .map(listen)
            .collect::<io::Result<_>>()
            .map(Self)
    }

    pub(crate) async fn next(&mut self) -> i32 {
        if self.0.is_empty() {
            return std::future::pending().await;
        }
        let waits = self.0.iter_mut().map(|(number, signal)| {
            Box::pin(async {
                signal.recv().await;
                *number
            })
        });
        select_all(waits).await.0
    }
}

/// Only Linux tells without `unsafe`.
fn is_ignored(signal: Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal.as_raw() - 1) & 1 == 1)
}
