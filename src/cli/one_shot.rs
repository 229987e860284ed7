//! What `list`, `call` and `request` share: connect, show a timer, obey Ctrl-C, shut down.

use std::io::{self, IsTerminal as _, Write as _};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::failure::{Failure, code};
use super::output;
use super::target::TargetArgs;
use crate::client::{CallError, Client, ListKind, Listing, Log, Progress, Reply, Request};
use crate::platform::StopSignals;
use crate::recording::Destination;
use crate::text;

/// A quick answer needs no timer flashing up before it.
const TIMER_DELAY: Duration = Duration::from_millis(200);
const TICK: Duration = Duration::from_millis(100);

/// A connected client whose waits show on stderr.
pub(super) struct Run {
    pub(super) client: Client,
}

/// Connects, does `work`, and leaves no process behind however that ends.
pub(super) async fn run(
    args: &TargetArgs,
    work: impl AsyncFnOnce(&Run) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let target = args.target()?;
    let log = Log::new(args.session.recorder(&target, &Destination::Nowhere)?);
    let interrupted = CancellationToken::new();
    let (mut signals, interrupt) = (StopSignals::listen()?, interrupted.clone());
    let session = async {
        let connecting =
            Client::connect_with(target.dial(), args.session.options(), &log, &interrupted);
        let run = Run { client: with_timer("connecting", &Mutex::default(), connecting).await? };
        let result = interrupted.run_until_cancelled(work(&run)).await;
        with_timer(
            "waiting for the server to exit",
            &Mutex::default(),
            run.client.cancel_and_close(),
        )
        .await;
        result.unwrap_or_else(|| Err(CallError::Cancelled.into()))
    };
    // The first signal cancels politely. The second ends the runtime, which kills the server.
    let impatience = async {
        signals.next().await;
        interrupt.cancel();
        signals.next().await;
        Err(Failure::new(code::INTERRUPTED, "interrupted twice, so the server was killed"))
    };
    let result = tokio::select! { result = session => result, result = impatience => result };

    let recorder = log.recorder();
    recorder.finish();
    match (recorder.failure(), recorder.path(), result) {
        (Some(problem), _, result) => {
            output::note(&format!("the recording is incomplete: {problem}"));
            result
        }
        (None, Some(path), Err(failure)) if failure.code == code::DEADLINE => Err(Failure::new(
            failure.code,
            format!("{}\nSee the wait: {}", failure.message, super::open::command_for(path)),
        )),
        (.., result) => result,
    }
}

impl Run {
    pub(super) async fn send(&self, label: &str, request: Request) -> Result<Reply, CallError> {
        let mut call = self.client.send(request);
        let latest = Mutex::default();
        with_timer(label, &latest, async {
            while let Some(progress) = call.progress().await {
                *latest.lock() = Some(progress);
            }
            call.reply().await
        })
        .await
    }

    pub(super) async fn list(&self, kind: ListKind) -> Result<Listing, CallError> {
        with_timer(kind.method(), &Mutex::default(), self.client.list(kind)).await
    }
}

/// With `--json`, a server's error is the output too.
pub(super) fn print_error(error: CallError, as_json: bool) -> Failure {
    match &error {
        CallError::Rpc(refusal) if as_json => {
            output::json(refusal.json()).err().unwrap_or_else(|| error.into())
        }
        _ => error.into(),
    }
}

/// Awaits `work` while a line on stderr, if that is a terminal, shows how long it is taking.
async fn with_timer<T>(
    label: &str,
    progress: &Mutex<Option<Progress>>,
    work: impl Future<Output = T>,
) -> T {
    if !io::stderr().is_terminal() {
        return work.await;
    }
    let started = Instant::now();
    let tick = async {
        tokio::time::sleep(TIMER_DELAY).await;
        let line = StatusLine;
        loop {
            let progress = progress.lock().as_ref().map_or(String::new(), describe);
            line.show(&format!("{label}  {}{progress}", text::timer(started.elapsed())));
            tokio::time::sleep(TICK).await;
        }
    };
    tokio::select! { result = work => result, never = tick => never }
}

fn describe(progress: &Progress) -> String {
    const WIDTH: usize = 16;
    let bar = progress.fraction().map_or(String::new(), |fraction| {
        let done = (fraction * WIDTH as f64).round() as usize;
        format!("{}{} ", "█".repeat(done), "░".repeat(WIDTH - done))
    });
    format!("  {bar}{progress}")
}

/// The terminal's current line, which is blanked again on drop.
struct StatusLine;

impl StatusLine {
    fn show(&self, status: &str) {
        // A line that wrapped could not be overwritten.
        let columns =
            crossterm::terminal::size().ok().map(|size| size.0).filter(|columns| *columns > 0);
        let status = text::clip(&text::escape(status), usize::from(columns.unwrap_or(80)) - 1);
        _ = io::stderr().write_all(format!("\r{status}\x1b[K").as_bytes());
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.show("");
    }
}
