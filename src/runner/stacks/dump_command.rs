//! Runs a program that prints stacks, such as py-spy, with limits on its time and its output.

use std::fs::File;
use std::io::{self, Read as _, Seek as _};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::limits::MAX_DUMP_BYTES;
use crate::recording::spool;
use crate::text;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Why a command gave no stacks.
pub(super) enum DumpError {
    NotInstalled,
    /// The reason, in the command's own words if it gave one.
    Failed(String),
}

impl From<io::Error> for DumpError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// Runs `command` and returns its stdout. The command is killed at `deadline`.
pub(super) fn output_of(command: &mut Command, deadline: Instant) -> Result<String, DumpError> {
    // Unlike a pipe, a file cannot block the command, and needs no thread that reads it.
    let stdout = spool::file()?;
    let stderr = spool::file()?;
    command
        .stdin(Stdio::null())
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(DumpError::NotInstalled);
        }
        Err(error) => return Err(error.into()),
    };
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        let is_late = Instant::now() >= deadline;
        if is_late || stdout.metadata()?.len() > MAX_DUMP_BYTES {
            _ = child.kill();
            _ = child.wait();
            let reason = if is_late {
                "no result in time"
            } else {
                "too much output"
            };
            return Err(DumpError::Failed(reason.to_owned()));
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    let printed = read(stdout)?;
    if status.success() {
        return Ok(printed);
    }
    let output = read(stderr)? + &printed;
    let reason = match output.lines().find(|line| !line.trim().is_empty()) {
        Some(line) => line.trim().to_owned(),
        None => status.to_string(),
    };
    Err(DumpError::Failed(reason))
}

fn read(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_DUMP_BYTES).read_to_end(&mut bytes)?;
    Ok(text::lossy(&bytes).into_owned())
}
