//! Starting a server, and ending it together with its child processes.

use std::any::Any;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::ExitStatus;

use process_wrap::tokio::{
    CommandWrap, CreationFlags, JobObject, JobObjectChild, JobObjectHandle, KillOnDrop,
};
use tokio::process::Command;

use crate::platform::{Child, signal};

const CREATE_NO_WINDOW: u32 = 0x0800_0000;
const STATUS_CONTROL_C_EXIT: u32 = 0xC000_013A;
/// A process that we end exits with this code plus the signal's number. The range is free for applications.
pub(super) const SIGNALLED: u32 = 0xE04D_4300;

/// Windows tries only `.exe`, so `PATHEXT` is applied here: `npx` is `npx.cmd`. The standard
/// library runs such a script through `cmd`, with its arguments escaped.
pub(crate) fn command(
    program: &OsStr,
    env: &[(OsString, OsString)],
    cwd: Option<&Path>,
) -> Command {
    let given = env
        .iter()
        .rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    let path = given
        .map(|(_, path)| path.clone())
        .or_else(|| std::env::var_os("PATH"));
    let cwd = std::path::absolute(cwd.unwrap_or(Path::new("."))).unwrap_or_default();
    Command::new(which::which_in(program, path, cwd).unwrap_or_else(|_| program.into()))
}

pub(crate) fn code_and_signal(status: ExitStatus) -> (Option<i32>, Option<i32>) {
    match status.code().map(i32::cast_unsigned) {
        Some(STATUS_CONTROL_C_EXIT) => (None, Some(signal::INTERRUPT)),
        Some(code) if code & !0xFF == SIGNALLED => (None, Some((code & 0xFF).cast_signed())),
        _ => (status.code(), None),
    }
}

/// Always zero, because the system call would block while another thread reads or writes.
pub(crate) fn unread_bytes<T>(_pipe: &T) -> u64 {
    0
}

/// A job object, which also ends when this process does, in whatever way.
pub(crate) struct ProcessGroup(Option<JobObjectHandle>);

impl ProcessGroup {
    pub(crate) fn spawn(command: Command) -> io::Result<(Child, Self)> {
        // A hidden console of its own keeps it from our screen, and from our Ctrl-C.
        let child = spawn_in_job(command, CreationFlags(CREATE_NO_WINDOW))?;
        let job = (&*child as &dyn Any)
            .downcast_ref()
            .map(JobObjectChild::job_handle)
            .cloned();
        // Without its wrapper, waiting for the child does not wait for its descendants.
        Ok((child.into_inner(), Self(job)))
    }

    /// Windows has no graceful signal, so every signal ends the whole job.
    pub(crate) fn signal(&mut self, number: i32) {
        if let Some(job) = self.0.take() {
            _ = job.terminate(SIGNALLED | number.cast_unsigned());
        }
    }

    pub(crate) fn is_empty(&mut self) -> bool {
        self.0.is_none()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(signal::KILL);
    }
}

pub(super) fn spawn_in_job(command: Command, flags: CreationFlags) -> io::Result<Child> {
    CommandWrap::from(command)
        .wrap(flags)
        .wrap(KillOnDrop)
        .wrap(JobObject)
        .spawn()
}
