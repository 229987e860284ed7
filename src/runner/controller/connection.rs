//! The tasks that run on one connection: the user's calls, listings and subscriptions.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::burst::BurstOptions;
use super::history::{CallChain, RecentCalls, SentCall};
use super::messages::{ClientCommand, ClientEvent, ClientEventSink};
use super::resend::CallEndTime;
use crate::client::{CallError, Client, ListKind, Listing, Reply, Request};
use crate::protocol::Json;

/// The shortest time between two listings, so that a series of changes causes only one listing.
const RELIST_PAUSE: Duration = Duration::from_millis(300);
/// The longest pause before a broken `subscriptions/listen` is opened again.
const LONGEST_LISTEN_PAUSE: Duration = Duration::from_secs(30);

/// The tasks of one connection. Dropping this ends them.
pub(super) struct ConnectionTasks {
    client: Client,
    report: ClientEventSink,
    tasks: JoinSet<()>,
    /// Wakes the task that fetches each list.
    relist_signals: HashMap<ListKind, Arc<Notify>>,
    /// By URI. Dropping a guard ends its subscription.
    subscriptions: HashMap<String, DropGuard>,
    /// Cancels the calls that have been sent so far.
    cancel_all: CancellationToken,
    history: RecentCalls,
}

impl ConnectionTasks {
    /// Starts to fetch the server's lists. `tool_listings` gets each listing of the tools, or
    /// `None` for one that failed.
    pub(super) fn start(
        client: Client,
        report: ClientEventSink,
        history: RecentCalls,
        tool_listings: &mpsc::UnboundedSender<Option<Listing>>,
    ) -> Self {
        let mut connection = Self {
            client,
            report,
            tasks: JoinSet::new(),
            relist_signals: HashMap::new(),
            subscriptions: HashMap::new(),
            cancel_all: CancellationToken::new(),
            history,
        };
        // This comes first, so that no change can be missed between listing and listening.
        connection.listen_for_list_changes();
        for kind in ListKind::ALL {
            connection.keep_listed(kind, tool_listings.clone());
        }
        connection
    }

    fn relist_signal(&mut self, kind: ListKind) -> Arc<Notify> {
        self.relist_signals.entry(kind).or_default().clone()
    }

    /// Keeps a listen open. A change may be missed while it is broken, so the tools are then
    /// listed again.
    fn listen_for_list_changes(&mut self) {
        let client = self.client.clone();
        let relist_tools = self.relist_signal(ListKind::Tools);
        let mut listen = client.subscribe_to_lists();
        self.tasks.spawn(async move {
            let mut pause = RELIST_PAUSE;
            while let Some(subscription) = listen
                && let Ok(()) | Err(CallError::Http(_) | CallError::CancelledByServer) =
                    subscription.ended().await
            {
                pause = LONGEST_LISTEN_PAUSE.min(pause * 2);
                sleep(pause).await;
                listen = client.subscribe_to_lists();
                relist_tools.notify_one();
            }
        });
    }

    /// Starts the task that fetches a list each time its signal in `relist_signals` is given.
    fn keep_listed(
        &mut self,
        kind: ListKind,
        tool_listings: mpsc::UnboundedSender<Option<Listing>>,
    ) {
        let client = self.client.clone();
        let relist = self.relist_signal(kind);
        // Most users come for the tools, so those are listed even if the server declares none.
        if kind == ListKind::Tools || client.server().supports(&[kind.capability()]) {
            relist.notify_one();
        }
        self.tasks.spawn(async move {
            loop {
                relist.notified().await;
                let listing = client.list(kind).await.ok();
                if kind == ListKind::Tools {
                    _ = tool_listings.send(listing);
                }
                sleep(RELIST_PAUSE).await;
            }
        });
    }

    /// Waits for a task to end, and frees it. Returns `None` if there is no task.
    pub(super) async fn reap_task(&mut self) -> Option<()> {
        self.tasks.join_next().await.map(drop)
    }

    pub(super) fn execute(&mut self, command: ClientCommand) {
        match command {
            ClientCommand::Send(request) => self.send_for_user(request, BurstOptions::once(None)),
            ClientCommand::SendBurst(request, options) => self.send_for_user(request, options),
            ClientCommand::CancelAll => std::mem::take(&mut self.cancel_all).cancel(),
            ClientCommand::Notify(notification) => self.client.notify(&notification),
            ClientCommand::Cancel(id) => self.client.cancel(id),
            ClientCommand::List(kind) => self.relist_signal(kind).notify_one(),
            ClientCommand::SetLogLevel(level) => {
                let client = self.client.clone();
                self.tasks
                    .spawn(async move { _ = client.set_log_level(&level).await });
            }
            ClientCommand::Complete(request) => self.complete(request),
            ClientCommand::Subscribe(uri) => self.subscribe(uri),
            ClientCommand::Unsubscribe(uri) => {
                self.subscriptions.remove(&uri);
            }
            // These outlast a connection, so the controller's own task has handled them.
            ClientCommand::ApproveResend(_) | ClientCommand::Restart => {}
        }
    }

    fn complete(&mut self, request: Request) {
        let client = self.client.clone();
        let report = self.report.clone();
        self.tasks.spawn(async move {
            let values = match client.send(request).reply().await {
                Ok(reply) => {
                    let list = reply
                        .get("completion")
                        .and_then(|completion| completion.get("values"));
                    let strings = list
                        .into_iter()
                        .flat_map(Json::items)
                        .filter_map(Json::string);
                    Ok(strings.map(Into::into).collect())
                }
                Err(error) => Err(error.to_string()),
            };
            report(ClientEvent::Completions(values));
        });
    }

    fn subscribe(&mut self, uri: String) {
        let client = self.client.clone();
        let report = self.report.clone();
        let unsubscribed = CancellationToken::new();
        self.subscriptions
            .insert(uri.clone(), unsubscribed.clone().drop_guard());
        self.tasks.spawn(async move {
            let subscription = async { client.subscribe(&uri).await?.ended().await };
            let reason = match unsubscribed.run_until_cancelled(subscription).await {
                Some(Ok(())) => "the server ended it".to_owned(),
                Some(Err(error)) => error.to_string(),
                None => return,
            };
            report(ClientEvent::SubscriptionEnded { uri, reason });
        });
    }

    /// Like [`Self::send`], and reports the id of the first request, so that the user can find it.
    fn send_for_user(&mut self, request: Request, options: BurstOptions) {
        let id = self.send(request, options);
        (self.report)(ClientEvent::Sent(id));
    }

    /// Starts a burst, which may be a single call. Returns the id of its first request.
    pub(super) fn send(&mut self, request: Request, options: BurstOptions) -> u64 {
        let (id, burst) = self.sender().start(request, options);
        self.tasks.spawn(async move { _ = burst.await });
        id
    }

    /// Repeats the calls of a chain one after another. `options` are for the last call.
    pub(super) fn resend(&mut self, chain: CallChain, options: BurstOptions) -> CallEndTime {
        let end_time = CallEndTime::default();
        let guard = EndTimeGuard(end_time.clone());
        let sender = self.sender();
        self.tasks.spawn(async move {
            let _guard = guard;
            sender.resend(chain, options).await;
        });
        end_time
    }

    fn sender(&self) -> CallSender {
        CallSender {
            client: self.client.clone(),
            report: self.report.clone(),
            stop: self.cancel_all.clone(),
            history: self.history.clone(),
        }
    }
}

/// All that a task needs to send the user's calls.
struct CallSender {
    client: Client,
    report: ClientEventSink,
    stop: CancellationToken,
    history: RecentCalls,
}

impl CallSender {
    /// Sends the first request of a burst. Returns its id, and a future that runs the burst.
    fn start(
        &self,
        request: Request,
        options: BurstOptions,
    ) -> (u64, impl Future<Output = Arc<SentCall>> + use<>) {
        let sent = self.history.add(&request);
        let client = self.client.clone();
        let first = client.send(request.clone());
        let id = first.id();
        let later = std::iter::repeat_with(move || client.send(request.clone()));
        let calls = std::iter::once(first).chain(later);

        let guard = BurstEndGuard {
            burst: options.number,
            report: self.report.clone(),
        };
        let report = self.report.clone();
        let stop = self.stop.clone();
        let burst = async move {
            let _guard = guard;
            let on_end = |call, ending: Option<Result<Reply, CallError>>| {
                match ending {
                    Some(Ok(reply)) => sent.set_result(reply.view()),
                    Some(Err(error)) => report(ClientEvent::CallFailed(error)),
                    None => {}
                }
                report(ClientEvent::BurstCallEnded {
                    burst: options.number,
                    call,
                });
            };
            options.run(calls, stop, on_end).await;
            sent
        };
        (id, burst)
    }

    async fn resend(&self, mut chain: CallChain, options: BurstOptions) {
        while let Some((call, request)) = chain.next_earlier() {
            let name = request
                .tool_name()
                .unwrap_or_else(|| request.method().to_owned());
            let repeated = self.send_and_wait(request, BurstOptions::once(None)).await;
            if self.stop.is_cancelled() {
                return;
            }
            // Without a new value the chain stops, because an old id may now name something else.
            if !chain.capture(call, &repeated) {
                (self.report)(ClientEvent::ResendStopped(name));
                return;
            }
        }
        self.send_and_wait(chain.last_request(), options).await;
    }

    async fn send_and_wait(&self, request: Request, options: BurstOptions) -> Arc<SentCall> {
        let (id, burst) = self.start(request, options);
        (self.report)(ClientEvent::Sent(id));
        burst.await
    }
}

/// Reports the end of a burst when dropped, and so also if the connection ends first.
struct BurstEndGuard {
    burst: usize,
    report: ClientEventSink,
}

impl Drop for BurstEndGuard {
    fn drop(&mut self) {
        (self.report)(ClientEvent::BurstEnded { burst: self.burst });
    }
}

/// Notes the time when dropped.
struct EndTimeGuard(CallEndTime);

impl Drop for EndTimeGuard {
    fn drop(&mut self) {
        self.0.get_or_init(Instant::now);
    }
}
