//! Stands in for a stdio server: its streams, its signals and its exit.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Weak;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::pipe::Pipe;
use crate::platform::relay::{self, RelayedSignals, Standard};
use crate::recording::{Exit, Marker, Recorder, Source};
use crate::transport::Command;

const POLL: Duration = Duration::from_millis(1);
/// After the exit, how long a stream must be quiet for us to leave although a grandchild holds it.
const QUIET_POLLS: u32 = 50;
/// How long the last of stderr may wait for a client that isn't reading it.
const STDERR_GRACE: Duration = Duration::from_secs(1);

/// Runs the server between our own standard streams, until it has exited and all is passed on.
pub(crate) async fn relay(server: &Command, recorder: &Recorder) -> io::Result<Exit> {
    let mut signals = RelayedSignals::listen()?;
    let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
    relay::shrink_pipe(&stderr.0);
    let mut command = server.prepare();
    command.stdin(stdin.0).stdout(stdout.1).stderr(stderr.1);
    let mut child = relay::spawn_dependent(command)
        .map_err(|error| server.explain(&error))
        .inspect_err(|error| {
            recorder.record(Source::Recorder, Marker::Error { message: error.to_string() });
        })?;
    recorder.record(Source::Server, Marker::Spawn { pid: child.id() });

    let start = |from, ours: Standard, theirs: OwnedFd| {
        let (input, output) = match (ours.open()?, File::from(theirs)) {
            (ours, theirs) if from == Source::Client => (ours, theirs),
            (ours, theirs) => (theirs, ours),
        };
        let (recorder, is_holding) = (recorder.clone(), false.into());
        io::Result::Ok(Pipe { from, input, output, ours, recorder, is_holding }.start())
    };
    start(Source::Client, Standard::Input, stdin.1.into())?;
    let stdout = start(Source::Server, Standard::Output, stdout.0.into())?;
    let stderr = start(Source::Stderr, Standard::Error, stderr.0.into())?;

    let status = loop {
        let signal = tokio::select! {
            status = child.wait() => break status?,
            signal = signals.next() => signal,
        };
        recorder.record(Source::Client, Marker::Signal { signal });
        _ = child.signal(signal);
    };
    tokio::select! {
        _ = async { tokio::join!(drained(stdout), timeout(STDERR_GRACE, drained(stderr))) } => {}
        _ = signals.next() => {}
    }
    let exit = Exit::from(status);
    recorder.record(Source::Server, Marker::Exit(exit));
    Ok(exit)
}

/// Waits until a stream is over, or has gone quiet.
async fn drained(pipe: Weak<Pipe>) {
    let mut quiet = 0;
    while quiet < QUIET_POLLS
        && let Some(is_busy) = pipe.upgrade().map(|pipe| pipe.is_busy())
    {
        quiet = if is_busy { 0 } else { quiet + 1 };
        sleep(POLL).await;
    }
}
