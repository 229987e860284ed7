//! A request in flight: its handle, and the task that minds its deadline.

use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::connection::{Exchange, Stop, Update};
use super::{CallError, Client, Deadline, Loss, Progress, Reply, Request, RpcError};
use crate::wire::meta;

/// How many progress reports wait for a caller who isn't reading them. The recording has them all.
const PROGRESS_BACKLOG: usize = 256;

/// A request in flight. Dropping it cancels the request.
#[derive(Debug)]
#[must_use = "dropping a call cancels it"]
pub struct Call {
    id: u64,
    cancel: CancellationToken,
    progress: mpsc::Receiver<Progress>,
    ending: watch::Receiver<Ending>,
}

/// An answer that came after its call was cancelled or timed out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Late {
    /// What the server said.
    pub answer: Result<Reply, RpcError>,
    /// How long after we gave up.
    pub after: Duration,
}

#[derive(Debug, Default)]
struct Ending {
    outcome: Option<Result<Reply, CallError>>,
    late: Option<Late>,
}

impl Call {
    pub(super) fn start(client: Client, request: &Request) -> Self {
        let shared = &client.0;
        let id = shared.connection.log().next_id();
        let deadline = request.deadline.unwrap_or(shared.options.deadline);
        let request = request.clone().with_meta(meta::PROGRESS_TOKEN, &id.into());
        let request = request.in_revision(shared.server.revision, &shared.options);
        let exchange = shared.connection.request(id, &request);

        let awaited = shared.awaited.token();
        let cancel = shared.cancel_all.child_token();
        shared.cancellers.lock().insert(id, cancel.clone());
        let (reports, progress) = mpsc::channel(PROGRESS_BACKLOG);
        let (publish, ending) = watch::channel(Ending::default());
        let mut minder = Minder::new(exchange, deadline, cancel.clone());
        tokio::spawn(async move {
            let outcome = minder.run(reports).await;
            let gave_up = matches!(outcome, Err(CallError::Cancelled | CallError::TimedOut(_)));
            publish.send_modify(|ending| ending.outcome = Some(outcome));
            client.0.cancellers.lock().remove(&id);
            drop((awaited, client));
            if gave_up {
                tokio::select! {
                    late = minder.late() => publish.send_modify(|ending| ending.late = late),
                    () = publish.closed() => {}
                }
            }
        });
        Self { id, cancel, progress, ending }
    }

    /// The JSON-RPC id.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Tells the server to stop, unless the call has ended.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Waits for the next progress report; `None` once the call has ended.
    pub async fn progress(&mut self) -> Option<Progress> {
        self.progress.recv().await
    }

    /// Waits for the call to end. A tool's own failure is a reply: see [`Reply::is_tool_error`].
    pub async fn reply(&self) -> Result<Reply, CallError> {
        let mut ending = self.ending.clone();
        let ended = ending.wait_for(|ending| ending.outcome.is_some()).await;
        let outcome = ended.ok().and_then(|ending| ending.outcome.clone());
        outcome.unwrap_or_else(|| Err(CallError::Lost(Loss::default())))
    }

    /// Waits for an answer after a cancel or deadline; `None` once none can come.
    ///
    /// A well-behaved server sends none, so this may wait until the connection closes.
    pub async fn late(&self) -> Option<Late> {
        let mut ending = self.ending.clone();
        ending.wait_for(|ending| ending.late.is_some()).await.ok()?.late.clone()
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// Follows one exchange to its end.
struct Minder {
    exchange: Exchange,
    deadline: Deadline,
    cancel: CancellationToken,
    started: Instant,
    /// When the deadline passes, counted from `started`.
    expires: Option<Duration>,
}

impl Minder {
    fn new(exchange: Exchange, deadline: Deadline, cancel: CancellationToken) -> Self {
        let mut minder =
            Self { exchange, deadline, cancel, started: Instant::now(), expires: None };
        minder.start_countdown();
        minder
    }

    fn start_countdown(&mut self) {
        let elapsed = self.started.elapsed();
        let Some(left) = self.deadline.left(elapsed) else { return };
        self.expires = Some(elapsed.saturating_add(left));
        self.exchange.record_deadline(left);
    }

    async fn run(&mut self, reports: mpsc::Sender<Progress>) -> Result<Reply, CallError> {
        let why = loop {
            let left = self.expires.map(|expires| expires.saturating_sub(self.started.elapsed()));
            // Checked outside the select, so that a flood of progress cannot starve the deadline.
            if left == Some(Duration::ZERO) {
                break Stop::Deadline;
            }
            tokio::select! {
                biased;
                () = self.cancel.cancelled() => break Stop::Cancel,
                update = self.exchange.next() => match update {
                    Update::Answer(answer) => return Ok(answer?),
                    Update::Lost(loss) => return Err(CallError::Lost(loss)),
                    Update::Progress(progress) => {
                        if self.deadline.is_renewed_by_progress() {
                            self.start_countdown();
                        }
                        _ = reports.try_send(progress);
                    }
                },
                () = sleep(left.unwrap_or_default()), if left.is_some() => {}
            }
        };
        if !self.exchange.stop(why) {
            return Ok(self.exchange.answer().await.map_err(CallError::Lost)??);
        }
        Err(match why {
            Stop::Cancel => CallError::Cancelled,
            Stop::Deadline => CallError::TimedOut(self.expires.unwrap_or_default()),
        })
    }

    async fn late(&mut self) -> Option<Late> {
        let gave_up = Instant::now();
        let answer = self.exchange.answer().await.ok()?;
        Some(Late { answer, after: gave_up.elapsed() })
    }
}
