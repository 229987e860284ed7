//! The UI's end of the operator: the orders that it gives and the reports that it gets.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::{mpsc, oneshot};

use super::workbench::reload::News;
use super::workbench::volley::{Landing, Volley};
use crate::client::{
    Answer, CallError, Deadline, ListKind, LoginAnswer, LoginPrompt, Question, Request,
};

#[derive(Debug)]
pub(super) enum Order {
    Send(Request),
    /// Sends a request as the volley says.
    Fire(Request, Volley),
    Notify(Request),
    /// Sends a `completion/complete`, whose values come back as a report.
    Complete(Request),
    Cancel(u64),
    /// Cancels what the user has sent, and sends no more of any burst.
    CancelAll,
    List(ListKind),
    Subscribe(String),
    Unsubscribe(String),
    SetLogLevel(String),
    Restart,
}

pub(super) enum Report {
    Link(Link),
    /// The id of the request that the user just sent.
    Sent(u64),
    Failed(CallError),
    Landed(Landing),
    Reloaded(News),
    Asked(Query),
    Completions(Result<Vec<String>, String>),
    /// A resource, and why subscribing to it failed.
    NotSubscribed(String, String),
}

/// Something that waits for the user, with the way to answer it.
pub(super) enum Query {
    Question(Question, oneshot::Sender<Answer>),
    Login(LoginPrompt, oneshot::Sender<LoginAnswer>),
}

impl Query {
    /// Whether its asker has stopped waiting.
    pub(super) fn is_withdrawn(&self) -> bool {
        match self {
            Self::Question(_, reply) => reply.is_closed(),
            Self::Login(_, reply) => reply.is_closed(),
        }
    }
}

/// The state of the connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Link {
    Connecting,
    Ready,
    /// With the reason, unless the recording tells it.
    Down(Option<String>),
}

/// Dropping it ends the session.
pub(super) struct Remote {
    orders: mpsc::UnboundedSender<Order>,
    pub(super) link: Link,
    pub(super) default_deadline: Deadline,
    pub(super) log_level: Option<String>,
    pub(super) subscribed: HashSet<String>,
    /// Whether a change to the server's files repeats the last call; `None` if none are watched.
    pub(super) resends: Option<Arc<AtomicBool>>,
}

impl Remote {
    pub(super) fn new(default_deadline: Deadline) -> (Self, mpsc::UnboundedReceiver<Order>) {
        let (orders, taken) = mpsc::unbounded_channel();
        (
            Self {
                orders,
                link: Link::Connecting,
                default_deadline,
                log_level: None,
                subscribed: HashSet::new(),
                resends: None,
            },
            taken,
        )
    }

    pub(super) fn order(&self, order: Order) {
        _ = self.orders.send(order);
    }
}
