//! The system calls that the stdio proxy needs, so that neither peer notices the proxy.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;

use process_wrap::tokio::CommandWrap;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::Signal;
use tokio::process::Command;
use tokio::signal::unix::{self, SignalKind};

use crate::platform::Child;

/// Unbuffered handles on our stdin, stdout and stderr. No other handle on stdin or stdout is left,
/// so dropping one closes the stream. Stderr stays open for our own warnings.
pub(crate) fn take_standard_streams() -> io::Result<[File; 3]> {
    let streams = [
        duplicate(io::stdin())?,
        duplicate(io::stdout())?,
        duplicate(io::stderr())?,
    ];
    // Descriptors 0 and 1 must stay in use, or the next file that is opened would get one of them.
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        rustix::stdio::dup2_stdin(&null)?;
        rustix::stdio::dup2_stdout(&null)?;
    }
    Ok(streams)
}

fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

pub(crate) fn into_file(pipe: impl Into<OwnedFd>) -> File {
    pipe.into().into()
}

/// Waits until a read would not block.
pub(crate) fn await_readable(stream: &File) {
    _ = rustix::event::poll(&mut [PollFd::new(stream, PollFlags::IN)], None);
}

/// Waits until a write would not block.
pub(crate) fn await_writable(stream: &File) {
    _ = rustix::event::poll(&mut [PollFd::new(stream, PollFlags::OUT)], None);
}

/// Whether it is certain that a write of `len` bytes to stdout would not block now.
pub(crate) fn can_print_at_once(len: usize) -> bool {
    /// On every system, a pipe that is writable takes this many bytes.
    const MIN_PIPE_BUF: usize = 512;
    let stdout = io::stdout();
    let mut polled = [PollFd::new(&stdout, PollFlags::OUT)];
    len <= MIN_PIPE_BUF
        && rustix::event::poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0].revents().contains(PollFlags::OUT)
}

/// Makes a pipe hold as little as it can, where the system allows that.
pub(crate) fn shrink_pipe(_pipe: &io::PipeReader) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(_pipe, 4096);
}

/// Starts `cat` to go on copying a stream after this process has exited.
pub(crate) fn hand_over(input: &File, output: &File) -> io::Result<()> {
    let mut cat = std::process::Command::new("cat");
    cat.stdin(input.try_clone()?)
        .stdout(output.try_clone()?)
        .stderr(Stdio::null());
    cat.spawn().map(drop)
}

/// Starts a child in our own process group. On Linux it is killed when this thread dies.
pub(crate) fn spawn_dependent(command: Command) -> io::Result<Child> {
    let mut command = CommandWrap::from(command);
    #[cfg(target_os = "linux")]
    command.wrap(process_wrap::tokio::PropagateThreadDeath::new(
        Signal::KILL.as_raw(),
    )?);
    command.spawn()
}

/// Like [`spawn_dependent`], and stops the child with SIGSTOP.
pub(crate) fn spawn_stopped(mut command: Command) -> io::Result<Child> {
    // When we die, the system sends SIGHUP and SIGCONT to a stopped group that has no other parent.
    command.process_group(0);
    let child = spawn_dependent(command)?;
    child.signal(Signal::STOP.as_raw())?;
    Ok(child)
}

/// Asks a child from [`spawn_dependent`] to exit.
pub(crate) fn terminate(child: &mut Child) -> io::Result<()> {
    child.signal(Signal::TERM.as_raw())
}

/// Ends this process by a signal, as if nothing had ever handled it. It returns only if that fails.
pub(crate) fn exit_by_signal(signal: i32) {
    _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// Makes a write beyond `ulimit -f` fail instead of killing us. A child does not inherit this.
pub(crate) fn survive_file_size_limit() -> io::Result<()> {
    // The handler stays for the life of the process.
    unix::signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map(drop)
}
