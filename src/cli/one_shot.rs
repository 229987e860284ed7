//! What `list`, `call` and `request` share: connect, show a timer, obey Ctrl-C, shut down.

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::failure::{Failure, code};
use super::target::TargetArgs;
use super::{output, timer};
use crate::client::{CallError, Client, ListKind, Listing, Log, Reply, Request};
use crate::platform::StopSignals;
use crate::recording::Destination;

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
        let run = Run { client: timer::show("connecting", connecting).await? };
        let result = interrupted.run_until_cancelled(work(&run)).await;
        timer::show(timer::SHUTTING_DOWN, run.client.cancel_and_close()).await;
        result.unwrap_or_else(|| Err(CallError::Cancelled.into()))
    };
    // The first signal cancels politely. The second ends the runtime, which kills the server.
    let impatience = async {
        signals.next().await;
        interrupt.cancel();
        signals.next().await;
        Err(Failure::impatience())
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
        timer::show_with_progress(label, &latest, async {
            while let Some(progress) = call.progress().await {
                *latest.lock() = Some(progress);
            }
            call.reply().await
        })
        .await
    }

    pub(super) async fn list(&self, kind: ListKind) -> Result<Listing, CallError> {
        timer::show(kind.method(), self.client.list(kind)).await
    }
}

/// With `--json`, a server's error is the output too.
pub(super) async fn print_error(error: CallError, as_json: bool) -> Failure {
    let printed = match &error {
        CallError::Rpc(refusal) if as_json => output::json(refusal.json()).await,
        _ => Ok(()),
    };
    printed.err().unwrap_or_else(|| error.into())
}
