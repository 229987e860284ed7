//! A process that outlives the command that started it.

use std::fs::File;
use std::io;

use rustix::process::{Pid, Signal};
use tokio::process::Child;

/// Leaves the terminal and the process group of the parent, so that their signals do not come here.
pub(crate) fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    Ok(())
}

/// Closes stdin, stdout and stderr, so that a reader of a pipe does not wait for this process.
pub(crate) fn close_standard_streams() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stderr(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(())
}

/// Asks a child that has detached itself to shut down.
pub(crate) fn ask_to_stop(child: &Child) {
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        _ = rustix::process::kill_process(pid, Signal::TERM);
    }
}
