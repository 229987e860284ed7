//! The system calls that the stdio proxy needs, so that neither peer notices the proxy.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsHandle as _, OwnedHandle};
use std::time::Duration;

use filedescriptor::{FileDescriptor, StdioDescriptor};
use process_wrap::tokio::CreationFlags;
use tokio::process::Command;

use super::process::{SIGNALLED, spawn_in_job};
use crate::platform::Child;

const POLL: Duration = Duration::from_millis(1);

/// The originals are closed, which also keeps a child from inheriting them.
pub(crate) fn take_standard_streams() -> io::Result<[File; 3]> {
    let null = File::options().read(true).write(true).open("NUL")?;
    let take = |stream| {
        let original = FileDescriptor::redirect_stdio(&null, stream);
        original
            .and_then(|original| original.as_file())
            .map_err(io::Error::other)
    };
    let stderr = io::stderr().as_handle().try_clone_to_owned()?.into();
    Ok([
        take(StdioDescriptor::Stdin)?,
        take(StdioDescriptor::Stdout)?,
        stderr,
    ])
}

pub(crate) fn into_file(pipe: impl Into<OwnedHandle>) -> File {
    pipe.into().into()
}

/// Windows cannot wait for a pipe, so this only sleeps.
pub(crate) fn await_readable(_stream: &File) {
    std::thread::sleep(POLL);
}

pub(crate) fn await_writable(_stream: &File) {
    std::thread::sleep(POLL);
}

pub(crate) fn can_print_at_once(_len: usize) -> bool {
    false
}

pub(crate) fn shrink_pipe(_pipe: &io::PipeReader) {}

/// Does nothing, since the server's descendants end with us.
pub(crate) fn hand_over(_input: &File, _output: &File) -> io::Result<()> {
    Ok(())
}

/// A host can only kill the proxy, so a job object ends the child and its descendants with it.
pub(crate) fn spawn_dependent(command: Command) -> io::Result<Child> {
    Ok(spawn_in_job(command, CreationFlags(0))?.into_inner())
}

/// Always fails.
pub(crate) fn spawn_stopped(_command: Command) -> io::Result<Child> {
    Err(io::Error::other(
        "Windows has no signal that stops a process",
    ))
}

/// Windows has no graceful signal, so this kills the child.
pub(crate) fn terminate(child: &mut Child) -> io::Result<()> {
    child.start_kill()
}

/// An mcptick that started us reads the code as that signal.
pub(crate) fn exit_by_signal(signal: i32) {
    std::process::exit((SIGNALLED | signal.cast_unsigned()).cast_signed());
}

/// There is no such limit.
pub(crate) fn survive_file_size_limit() -> io::Result<()> {
    Ok(())
}
