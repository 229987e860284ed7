//! Plays the client on the user's orders. What comes of them shows through the recording.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::remote::{Link, Order, Query, Remote, Report};
use super::{Ending, Input};
use crate::client::{
    Answer, Answerer, CallError, Client, ConnectError, ListKind, Log, LoginAnswer, Options,
    Request, Target,
};
use crate::demo::Cue;
use crate::platform;
use crate::transport::Dial;
use crate::wire::Json;

/// The least time from one listing to the next, so that a burst of changes costs one more.
const RELIST_PAUSE: Duration = Duration::from_millis(300);
/// The most that reopening a broken listen is put off.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The client's side of `connect` and `demo`.
pub(crate) struct Operator {
    pub(crate) target: Target,
    pub(crate) options: Options,
    pub(crate) log: Log,
    pub(crate) log_level: Option<String>,
    /// Calls to make once the first connection is ready.
    pub(crate) opening: Vec<Cue>,
}

impl Operator {
    /// The task ends when the server is gone, with the last error if it was never reached.
    pub(super) fn start(
        mut self,
        inbox: Sender<Input>,
    ) -> (Remote, JoinHandle<Option<ConnectError>>) {
        let outbox = Outbox(inbox);
        self.options = outbox.ask_the_user(self.options);
        let (mut remote, orders) = Remote::new(self.options.deadline);
        remote.log_level.clone_from(&self.log_level);
        let server = self.target.dialer(&self.options, &self.log, false);
        let desk = Desk { operator: self, server, orders, outbox, quit: CancellationToken::new() };
        (remote, tokio::spawn(desk.run()))
    }
}

/// The way to the UI.
#[derive(Clone)]
struct Outbox(Sender<Input>);

impl Outbox {
    fn report(&self, report: Report) {
        _ = self.0.send(Input::Operator(report));
    }

    /// Has questions and logins put on the screen.
    fn ask_the_user(&self, mut options: Options) -> Options {
        let outbox = self.clone();
        options.answerer = Some(Answerer::new(move |question| {
            let (reply, answer) = oneshot::channel();
            outbox.report(Report::Asked(Query::Question(question, reply)));
            async { answer.await.unwrap_or(Answer::Cancel) }
        }));
        let outbox = self.clone();
        options.oauth = options.oauth.on_login_prompt(move |prompt| {
            if let (None, Ok(url)) = (&prompt.problem, prompt.url.parse()) {
                platform::open_browser(&url);
            }
            let (reply, answer) = oneshot::channel();
            outbox.report(Report::Asked(Query::Login(prompt, reply)));
            async { answer.await.unwrap_or(LoginAnswer::Abort) }
        });
        options
    }
}

struct Desk {
    operator: Operator,
    server: Box<dyn Dial>,
    orders: mpsc::UnboundedReceiver<Order>,
    outbox: Outbox,
    quit: CancellationToken,
}

impl Desk {
    async fn run(mut self) -> Option<ConnectError> {
        let (mut failure, mut was_reached) = (None, false);
        while !self.quit.is_cancelled() {
            self.outbox.report(Report::Link(Link::Connecting));
            match self.connect().await {
                Ok(client) => {
                    was_reached = true;
                    self.outbox.report(Report::Link(Link::Ready));
                    let next = self.serve(&client).await;
                    self.outbox.report(Report::Link(next.clone()));
                    client.cancel_and_close().await;
                    if next == Link::Connecting {
                        continue;
                    }
                }
                Err(ConnectError::Interrupted) => continue,
                // Without a process there is nothing to look at.
                Err(error @ ConnectError::Spawn(_)) if !was_reached && failure.is_none() => {
                    _ = self.outbox.0.send(Input::Leave(Ending::Interrupted));
                    return Some(error);
                }
                Err(error) => {
                    self.outbox.report(Report::Link(Link::Down(Some(error.to_string()))));
                    failure = Some(error);
                }
            }
            restart_or_quit(&mut self.orders, &self.quit).await;
        }
        failure.filter(|_| !was_reached)
    }

    async fn connect(&mut self) -> Result<Client, ConnectError> {
        let Operator { options, log, .. } = &self.operator;
        let abort = self.quit.child_token();
        let connecting = Client::connect_with(&*self.server, options.clone(), log, &abort);
        tokio::pin!(connecting);
        tokio::select! {
            result = &mut connecting => return result,
            () = restart_or_quit(&mut self.orders, &self.quit) => abort.cancel(),
        }
        connecting.await
    }

    /// Carries out orders until the user or the server ends the connection, and says what follows.
    async fn serve(&mut self, client: &Client) -> Link {
        let mut notifications = client.notifications();
        let mut shift = Shift::begin(client.clone(), self.outbox.clone());
        self.operator
            .log_level
            .clone()
            .into_iter()
            .for_each(|level| shift.carry_out(Order::SetLogLevel(level)));
        let mut cues = std::mem::take(&mut self.operator.opening).into_iter().peekable();
        let ready = Instant::now();
        loop {
            let next_cue = cues.peek().map(|cue| ready + cue.at);
            tokio::select! {
                order = self.orders.recv() => match order {
                    Some(Order::Restart) => return Link::Connecting,
                    Some(order) => {
                        if let Order::SetLogLevel(level) = &order {
                            self.operator.log_level = Some(level.clone());
                        }
                        shift.carry_out(order);
                    }
                    None => {
                        self.quit.cancel();
                        return Link::Connecting;
                    }
                },
                Some(notification) = notifications.next() => {
                    let changed = |kind: &ListKind| notification.method == format!("notifications/{}/list_changed", kind.capability());
                    ListKind::ALL.into_iter().filter(changed).for_each(|kind| shift.carry_out(Order::List(kind)));
                }
                () = sleep_until(next_cue.unwrap_or(ready)), if next_cue.is_some() => {
                    cues.next().into_iter().for_each(|cue| _ = shift.fire(cue.request, cue.cancel_after));
                }
                Some(_) = shift.jobs.join_next() => {}
                // A process's end shows in the recording, and needs no words from here.
                loss = client.closed() => return Link::Down(loss.exit.is_none().then(|| loss.to_string())),
            }
        }
    }
}

/// Waits for the only orders that make sense without a connection.
async fn restart_or_quit(orders: &mut mpsc::UnboundedReceiver<Order>, quit: &CancellationToken) {
    loop {
        match orders.recv().await {
            Some(Order::Restart) => return,
            Some(_) => {}
            None => return quit.cancel(),
        }
    }
}

/// The work on one connection, which ends when this is dropped.
struct Shift {
    client: Client,
    outbox: Outbox,
    jobs: JoinSet<()>,
    /// Wakes the job that keeps each list fresh.
    stale: HashMap<ListKind, Arc<Notify>>,
    subscriptions: HashMap<String, DropGuard>,
}

impl Shift {
    fn begin(client: Client, outbox: Outbox) -> Self {
        let mut shift = Self {
            client,
            outbox,
            jobs: JoinSet::new(),
            stale: HashMap::new(),
            subscriptions: HashMap::new(),
        };
        let (client, tools) =
            (shift.client.clone(), shift.stale.entry(ListKind::Tools).or_default().clone());
        // Opened before the lists are fetched, so that no change can fall in between.
        let mut listen = client.listen_for_list_changes();
        shift.jobs.spawn(async move {
            let mut pause = RELIST_PAUSE;
            while let Some(call) = listen
                && let Ok(_) | Err(CallError::Http(_) | CallError::CancelledByServer) =
                    call.reply().await
            {
                pause = LONGEST_PAUSE.min(pause * 2);
                sleep(pause).await;
                listen = client.listen_for_list_changes();
                tools.notify_one();
            }
        });
        for kind in ListKind::ALL {
            let (client, stale) =
                (shift.client.clone(), shift.stale.entry(kind).or_default().clone());
            // Tools are what users come for, so they are asked for even if undeclared.
            if kind == ListKind::Tools || client.server().supports(&[kind.capability()]) {
                stale.notify_one();
            }
            shift.jobs.spawn(async move {
                loop {
                    stale.notified().await;
                    _ = client.list(kind).await;
                    sleep(RELIST_PAUSE).await;
                }
            });
        }
        shift
    }

    fn carry_out(&mut self, order: Order) {
        let (client, outbox) = (self.client.clone(), self.outbox.clone());
        match order {
            Order::Send(request) => outbox.report(Report::Sent(self.fire(request, None))),
            Order::Notify(notification) => client.notify(&notification),
            Order::Cancel(id) => client.cancel(id),
            Order::List(kind) => self.stale.entry(kind).or_default().notify_one(),
            Order::SetLogLevel(level) => {
                _ = self.jobs.spawn(async move { _ = client.set_log_level(&level).await })
            }
            Order::Complete(request) => {
                self.jobs.spawn(async move {
                    let values = client.send(request).reply().await.map(|reply| {
                        let values =
                            reply.get("completion").and_then(|completion| completion.get("values"));
                        values
                            .into_iter()
                            .flat_map(Json::items)
                            .filter_map(Json::string)
                            .map(Into::into)
                            .collect()
                    });
                    outbox.report(Report::Completions(values.map_err(|error| error.to_string())));
                });
            }
            Order::Subscribe(uri) => {
                let ended = CancellationToken::new();
                self.subscriptions.insert(uri.clone(), ended.clone().drop_guard());
                self.jobs.spawn(async move {
                    let subscribed = async { client.subscribe(&uri).await?.ended().await };
                    if let Some(ending) = ended.run_until_cancelled(subscribed).await {
                        let why = ending.map_or_else(
                            |error| error.to_string(),
                            |()| "the server ended it".to_owned(),
                        );
                        outbox.report(Report::NotSubscribed(uri, why));
                    }
                });
            }
            Order::Unsubscribe(uri) => _ = self.subscriptions.remove(&uri),
            Order::Restart => {}
        }
    }

    /// Sends a request and keeps it alive until it ends.
    fn fire(&mut self, request: Request, cancel_after: Option<Duration>) -> u64 {
        let (call, outbox) = (self.client.send(request), self.outbox.clone());
        let id = call.id();
        self.jobs.spawn(async move {
            if let Ok(Err(error)) =
                timeout(cancel_after.unwrap_or(Duration::MAX), call.reply()).await
            {
                outbox.report(Report::Failed(error));
            }
        });
        id
    }
}
