//! The commands that a controller takes, and the events that it reports.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::burst::{BurstCall, BurstOptions};
use super::restart::RestartReport;
use crate::client::{Answer, CallError, ListKind, LoginAnswer, LoginPrompt, Question, Request};

/// Something that the user wants the client to do.
#[derive(Debug)]
pub(crate) enum ClientCommand {
    Send(Request),
    /// Sends a request many times, or cancels it after a set time.
    SendBurst(Request, BurstOptions),
    Notify(Request),
    /// Sends a `completion/complete`. The values come back as [`ClientEvent::Completions`].
    Complete(Request),
    /// Cancels the request with this id.
    Cancel(u64),
    /// Cancels every call that the user has sent, and stops every burst.
    CancelAll,
    List(ListKind),
    Subscribe(String),
    Unsubscribe(String),
    SetLogLevel(String),
    /// Lets `--resend` repeat this destructive tool, now and after later changes.
    ApproveResend(String),
    Restart,
}

/// Something that the controller tells its user.
pub(crate) enum ClientEvent {
    Connection(ConnectionState),
    /// The server's process could not be started, and the controller has ended.
    SpawnFailed,
    /// The id of the request that the user has just sent.
    Sent(u64),
    /// A call ended without an answer, a cancel or a timeout.
    CallFailed(CallError),
    /// One call of the burst with this number has ended.
    BurstCallEnded {
        burst: usize,
        call: BurstCall,
    },
    /// The burst with this number sends no more calls, and none of them is in flight.
    BurstEnded {
        burst: usize,
    },
    Restarted(RestartReport),
    /// `--resend` needs the user's approval to repeat this destructive tool.
    ResendNeedsApproval(String),
    /// `--resend` has stopped, because this earlier call did not give a value that the last needs.
    ResendStopped(String),
    Question(PendingQuestion),
    /// The server's values for an argument, or why there are none.
    Completions(Result<Vec<String>, String>),
    SubscriptionEnded {
        uri: String,
        reason: String,
    },
}

/// The function that receives a controller's events.
pub(super) type ClientEventSink = Arc<dyn Fn(ClientEvent) + Send + Sync>;

/// A question or a login that waits for the user, with the channel for the answer.
pub(crate) enum PendingQuestion {
    Server(Question, oneshot::Sender<Answer>),
    Login(LoginPrompt, oneshot::Sender<LoginAnswer>),
}

impl PendingQuestion {
    /// Whether the asker has stopped waiting for the answer.
    pub(crate) fn is_withdrawn(&self) -> bool {
        match self {
            Self::Server(_, reply) => reply.is_closed(),
            Self::Login(_, reply) => reply.is_closed(),
        }
    }

    /// Sends the answer. To accept a login, give the URL that the browser ended at as a string.
    pub(crate) fn answer(self, answer: Answer) {
        match (self, answer) {
            (Self::Server(_, reply), answer) => _ = reply.send(answer),
            (Self::Login(_, reply), Answer::Accept(url)) => {
                let url = url.view().string().unwrap_or_default();
                _ = reply.send(LoginAnswer::Redirect(url.replace('\n', "")));
            }
            (Self::Login(_, reply), _) => _ = reply.send(LoginAnswer::Abort),
        }
    }
}

/// The state of the controller's connection to its server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ConnectionState {
    Connecting,
    Ready,
    /// Holds the reason, unless the recording already shows it.
    Down(Option<String>),
}
