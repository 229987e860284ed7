//! Plays the client on the user's orders. What comes of them shows through the recording.

use std::sync::mpsc::Sender;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::Input;
use crate::client::{Client, ConnectError, Deadline, ListKind, Log, Options, Request, Target};
use crate::demo::Cue;

/// The client's side of `connect` and `demo`.
pub(crate) struct Operator {
    pub(crate) target: Target,
    pub(crate) options: Options,
    pub(crate) log: Log,
    /// Calls to make once the first connection is ready.
    pub(crate) opening: Vec<Cue>,
}

#[derive(Debug)]
pub(super) enum Order {
    Send(Request),
    Cancel(u64),
    Restart,
}

pub(super) enum Report {
    Link(Link),
    /// The id of the request that the user just sent.
    Sent(u64),
}

/// The state of the connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Link {
    Connecting,
    Ready,
    /// With the reason, if connecting failed.
    Down(Option<String>),
}

/// The UI's end of an operator. Dropping it ends the session.
pub(super) struct Remote {
    orders: mpsc::UnboundedSender<Order>,
    pub(super) link: Link,
    pub(super) default_deadline: Deadline,
}

impl Remote {
    pub(super) fn new(default_deadline: Deadline) -> (Self, mpsc::UnboundedReceiver<Order>) {
        let (orders, taken) = mpsc::unbounded_channel();
        (Self { orders, link: Link::Connecting, default_deadline }, taken)
    }

    pub(super) fn order(&self, order: Order) {
        _ = self.orders.send(order);
    }
}

impl Operator {
    /// The task ends when the server is gone, with the last error if it was never reached.
    pub(super) fn start(self, inbox: Sender<Input>) -> (Remote, JoinHandle<Option<ConnectError>>) {
        let quit = CancellationToken::new();
        let (remote, orders) = Remote::new(self.options.deadline);
        (remote, tokio::spawn(Desk { operator: self, orders, inbox, quit }.run()))
    }
}

struct Desk {
    operator: Operator,
    orders: mpsc::UnboundedReceiver<Order>,
    inbox: Sender<Input>,
    quit: CancellationToken,
}

impl Desk {
    async fn run(mut self) -> Option<ConnectError> {
        let (mut failure, mut was_reached) = (None, false);
        while !self.quit.is_cancelled() {
            self.report(Report::Link(Link::Connecting));
            match self.connect().await {
                Ok(client) => {
                    was_reached = true;
                    self.report(Report::Link(Link::Ready));
                    let is_wanted_gone = self.serve(&client).await;
                    let next = if is_wanted_gone { Link::Connecting } else { Link::Down(None) };
                    self.report(Report::Link(next));
                    client.cancel_and_close().await;
                    if is_wanted_gone {
                        continue;
                    }
                }
                Err(ConnectError::Interrupted) => continue,
                // Without a process there is nothing to look at.
                Err(error @ ConnectError::Spawn(_)) if !was_reached && failure.is_none() => {
                    _ = self.inbox.send(Input::Stop);
                    return Some(error);
                }
                Err(error) => {
                    self.report(Report::Link(Link::Down(Some(error.to_string()))));
                    failure = Some(error);
                }
            }
            restart_or_quit(&mut self.orders, &self.quit).await;
        }
        failure.filter(|_| !was_reached)
    }

    async fn connect(&mut self) -> Result<Client, ConnectError> {
        let Operator { target, options, log, .. } = &self.operator;
        let abort = self.quit.child_token();
        let connecting = Client::connect_with(target.dial(), options.clone(), log, &abort);
        tokio::pin!(connecting);
        tokio::select! {
            result = &mut connecting => return result,
            () = restart_or_quit(&mut self.orders, &self.quit) => abort.cancel(),
        }
        connecting.await
    }

    /// Carries out orders. Returns `false` if it is the server that ended the connection.
    async fn serve(&mut self, client: &Client) -> bool {
        let lister = client.clone();
        tokio::spawn(async move { lister.list(ListKind::Tools).await });
        let mut cues = std::mem::take(&mut self.operator.opening).into_iter().peekable();
        let ready = Instant::now();
        loop {
            let next_cue = cues.peek().map(|cue| ready + cue.at);
            tokio::select! {
                order = self.orders.recv() => match order {
                    Some(Order::Send(request)) => self.report(Report::Sent(fire(client, request, None))),
                    Some(Order::Cancel(id)) => client.cancel(id),
                    Some(Order::Restart) => return true,
                    None => {
                        self.quit.cancel();
                        return true;
                    }
                },
                () = sleep_until(next_cue.unwrap_or(ready)), if next_cue.is_some() => {
                    cues.next().into_iter().for_each(|cue| _ = fire(client, cue.request, cue.cancel_after));
                }
                _ = client.closed() => return false,
            }
        }
    }

    fn report(&self, report: Report) {
        _ = self.inbox.send(Input::Operator(report));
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

/// Sends a request and keeps it alive until it ends.
fn fire(client: &Client, request: Request, cancel_after: Option<Duration>) -> u64 {
    let call = client.send(request);
    let id = call.id();
    tokio::spawn(async move { timeout(cancel_after.unwrap_or(Duration::MAX), call.reply()).await });
    id
}
