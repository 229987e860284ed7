//! The proxy for a stdio server. It relays the server's streams, its signals and its exit.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Weak;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::faults::FaultInjector;
use super::pipe::RelayedPipe;
use super::recorder::RedactingRecorder;
use super::stdio_faults::StdioFaults;
use crate::platform::{self, ProxiedServer, Signals, inspect, relay};
use crate::recording::{EventSource, Exit, Marker};
use crate::transport::Command;
use crate::transport::sampling::SampledServer;

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// How long a stream must be unchanged to count as stalled. Also how long it must stay open after
/// the server's exit to count as held by a descendant.
const STALL_TIME: Duration = Duration::from_millis(500);
/// How long the `exit` event waits for the server's last output, so that it is recorded after that.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(100);

/// Runs the server between our own standard streams, until it has exited and all is passed on.
pub(crate) async fn relay(
    server: &Command,
    recorder: &RedactingRecorder,
    injector: Option<FaultInjector>,
) -> io::Result<Exit> {
    let mut signals = Signals::relayed()?;
    let [our_stdin, our_stdout, our_stderr] = relay::take_standard_streams()?;
    let (stdin_reader, stdin_writer) = io::pipe()?;
    let (stdout_reader, stdout_writer) = io::pipe()?;
    let (stderr_reader, stderr_writer) = io::pipe()?;
    relay::shrink_pipe(&stderr_reader);
    let mut command = server.prepare();
    command
        .stdin(stdin_reader)
        .stdout(stdout_writer)
        .stderr(stderr_writer);
    let spawned = ProxiedServer::spawn(command, &stdin_writer, &stdout_reader).await;
    let mut child = spawned
        .map_err(|error| server.explain(&error))
        .inspect_err(|error| recorder.record_error(error.to_string()))?;
    recorder.record(EventSource::Server, Marker::Spawn { pid: child.id() });
    let stdin_id = inspect::pipe_id(&stdin_writer);
    if let Some(sampled) = SampledServer::started(server, child.id(), stdin_id) {
        recorder.sample_waits(sampled);
    }

    let to_server = relay::into_file(stdin_writer);
    let faults = injector.map(|injector| StdioFaults::new(injector, recorder));
    let (request_filter, answer_filter) = match &faults {
        Some(faults) => (
            Some(faults.for_requests(&to_server)?),
            Some(faults.for_answers(&our_stdout)?),
        ),
        None => (None, None),
    };
    let stdin = RelayedPipe::start(
        EventSource::Client,
        our_stdin,
        to_server,
        recorder,
        request_filter,
    );
    let stdout = RelayedPipe::start(
        EventSource::Server,
        relay::into_file(stdout_reader),
        our_stdout,
        recorder,
        answer_filter,
    );
    let stderr = RelayedPipe::start(
        EventSource::Stderr,
        relay::into_file(stderr_reader),
        our_stderr,
        recorder,
        None,
    );
    let mut stalls = pin!(record_stalls(
        [
            (EventSource::Client, &stdin),
            (EventSource::Server, &stdout),
            (EventSource::Stderr, &stderr)
        ],
        recorder
    ));

    let mut was_signalled = false;
    let exit = loop {
        let signal = tokio::select! {
            // A signal to the whole group is recorded before the exit that it causes.
            biased;
            signal = signals.next() => signal,
            () = wait_for_cut(faults.as_ref()) => return kill_for_cut(child, recorder).await,
            status = child.wait() => break Exit::from(status?),
            never = &mut stalls => match never {},
        };
        recorder.record(EventSource::Client, Marker::Signal { signal });
        child.forward(signal).await;
        was_signalled = true;
    };
    // The server exited by itself, so the processes that it leaves behind are not ended.
    drop(child);
    let mut drained =
        pin!(async { tokio::join!(wait_until_drained(&stdout), wait_until_drained(&stderr)) });
    let mut is_drained = timeout(LAST_OUTPUT_WAIT, &mut drained).await.is_ok();
    recorder.record(EventSource::Server, Marker::Exit(exit));
    if !is_drained {
        tokio::select! {
            _ = drained => is_drained = true,
            signal = signals.next() => recorder.record(EventSource::Client, Marker::Signal { signal }),
            never = stalls => match never {},
        }
    }
    // A client that has sent a signal waits for the exit, and no longer for its answers.
    if let Some(faults) = &faults
        && is_drained
        && !was_signalled
    {
        tokio::select! {
            () = faults.wait_for_delayed_answers() => {}
            signal = signals.next() => recorder.record(EventSource::Client, Marker::Signal { signal }),
        }
    }
    let [stdin, stdout, stderr] = [&stdin, &stdout, &stderr].map(Weak::upgrade);
    for pipe in [&stdin, &stdout, &stderr].into_iter().flatten() {
        pipe.flush();
    }
    // The client must see the exit now, and must still get the output of a descendant that holds
    // the streams.
    if is_drained {
        if stdout.is_some() {
            let message = "a descendant of the server keeps stdout open; the rest is not recorded";
            recorder.record_error(message);
        }
        // Stdin is of use only to a descendant that can answer on stdout.
        let stdin = if stdout.is_some() { stdin } else { None };
        for pipe in [stdin, stdout, stderr].into_iter().flatten() {
            _ = pipe.hand_over();
        }
    }
    Ok(exit)
}

async fn wait_for_cut(faults: Option<&StdioFaults>) {
    match faults {
        Some(faults) => faults.wait_for_cut().await,
        None => std::future::pending().await,
    }
}

/// Kills the server for the fault `cut`. Nothing more is passed on.
async fn kill_for_cut(server: ProxiedServer, recorder: &RedactingRecorder) -> io::Result<Exit> {
    let signal = platform::signal::KILL;
    recorder.record(EventSource::Recorder, Marker::Signal { signal });
    let exit = Exit::from(server.kill().await?);
    recorder.record(EventSource::Server, Marker::Exit(exit));
    Ok(exit)
}

/// Waits until a stream is over or, if a descendant keeps it open, has nothing left to pass on.
async fn wait_until_drained(pipe: &Weak<RelayedPipe>) {
    let since = Instant::now();
    while let Some(activity) = pipe.upgrade().map(|pipe| pipe.activity())
        && (!activity.is_idle() || since.elapsed() < STALL_TIME)
    {
        // Most streams end at once, so the first polls are quick.
        let interval = (since.elapsed() / 10).clamp(MIN_POLL_INTERVAL, STALL_TIME / 10);
        sleep(interval).await;
    }
}

/// Records each stall once: a write to stderr that blocks, or a line that does not end.
async fn record_stalls(
    pipes: [(EventSource, &Weak<RelayedPipe>); 3],
    recorder: &RedactingRecorder,
) -> Infallible {
    let mut previous = [None; 3];
    let mut recorded = [None; 3];
    loop {
        sleep(STALL_TIME).await;
        for (position, (from, pipe)) in pipes.into_iter().enumerate() {
            let activity = pipe.upgrade().map(|pipe| pipe.activity());
            let is_unchanged = previous[position] == activity;
            previous[position] = activity;
            if !is_unchanged || recorded[position] == activity {
                continue;
            }
            let Some(activity) = activity else {
                continue;
            };
            recorded[position] = Some(activity);
            match from {
                EventSource::Stderr if activity.is_writing() => {
                    recorder.record(EventSource::Client, Marker::StderrBlocked)
                }
                EventSource::Client | EventSource::Server
                    if activity.is_idle() && activity.unfinished_bytes > 0 =>
                {
                    recorder.record(
                        from,
                        Marker::UnfinishedLine {
                            bytes: activity.unfinished_bytes,
                        },
                    );
                }
                _ => {}
            }
        }
    }
}
