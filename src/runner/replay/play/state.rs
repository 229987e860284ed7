//! The state that the tasks of one run share: of the whole run, of a call and of a connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::captured::CapturedValues;
use super::param_headers::ParamHeaders;
use super::server_values::ServerValues;
use super::written::WrittenSteps;
use crate::client::{CallError, ClientLog, ConnectError, Loss, Reply, ScriptedClient};
use crate::recording::{Marker, TransportKind};
use crate::runner::replay::pace::ReplayPace;
use crate::runner::replay::plan::{CallIndex, CallPhase, ReplayPlan};

/// After this many missed deadlines in a row, nothing more is sent on a connection.
const MAX_MISSED_DEADLINES: u32 = 3;

/// What the replay knows about a call, in addition to what the new recording shows.
#[derive(Clone, Debug, Default)]
pub(crate) struct PlayedCall {
    pub(crate) state: PlayedCallState,
    /// The exact text that carried the call's first request.
    pub(crate) sent_text: Option<Arc<str>>,
}

/// How far the replay got with a call.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum PlayedCallState {
    #[default]
    NotSent,
    InFlight,
    /// The call was answered, or stopped as in the recording.
    Ended,
    /// This deadline passed. An answer that came later does not count.
    Overdue(Duration),
    /// The call's process or stream ended before the answer, for this reason.
    Lost(String),
}

/// The state of one run.
pub(super) struct PlayState {
    pub(super) plan: Arc<ReplayPlan>,
    pub(super) pace: ReplayPace,
    log: ClientLog,
    /// One for each call of the plan.
    pub(super) calls: Vec<LiveCall>,
    /// One for each reply of the plan. It is cancelled when that reply has been sent.
    pub(super) replies_sent: Vec<CancellationToken>,
    pub(super) captured: CapturedValues,
    pub(super) written: WrittenSteps,
    /// Why the run's first request did not reach a server.
    unreachable: Mutex<Option<ConnectError>>,
    /// How the latest server process ended, if it ended without being told to.
    unexpected_exit: Mutex<Option<Loss>>,
    has_any_answer: AtomicBool,
}

/// The state of one call during a run.
#[derive(Default)]
pub(super) struct LiveCall {
    pub(super) sent_at: Mutex<Option<Instant>>,
    pub(super) phase: watch::Sender<CallPhase>,
    pub(super) played: Mutex<PlayedCall>,
    /// Cancelled when the plan reaches the step that stops this call. Only a listen waits for it.
    pub(super) stop_step: CancellationToken,
}

/// An open connection to the server.
pub(super) struct LiveConnection {
    pub(super) client: ScriptedClient,
    /// The cursors and task ids of this run. Sessionless connections share one set.
    pub(super) server_values: Arc<Mutex<ServerValues>>,
    pub(super) param_headers: ParamHeaders,
    missed_deadlines: AtomicU32,
    /// Cancelled when the server is gone, or has missed too many deadlines.
    pub(super) dead: CancellationToken,
    /// The client has begun to shut the connection down.
    pub(super) is_closing: AtomicBool,
    pub(super) was_signalled: AtomicBool,
    /// The latest `initialize` call that was sent on this connection.
    pub(super) initialize: Mutex<Option<CallIndex>>,
}

impl PlayState {
    pub(super) fn new(plan: Arc<ReplayPlan>, pace: ReplayPace, log: ClientLog) -> Self {
        Self {
            calls: plan.calls.iter().map(|_| LiveCall::default()).collect(),
            replies_sent: plan
                .replies
                .iter()
                .map(|_| CancellationToken::new())
                .collect(),
            written: WrittenSteps::new(plan.variables.clone()),
            plan,
            pace,
            log,
            captured: CapturedValues::default(),
            unreachable: Mutex::default(),
            unexpected_exit: Mutex::default(),
            has_any_answer: AtomicBool::new(false),
        }
    }

    /// Waits until a call has reached `phase`. Returns at once if the call was never sent.
    pub(super) async fn wait_for_phase(&self, call: CallIndex, phase: CallPhase) {
        let call = &self.calls[call];
        if call.sent_at.lock().is_some() {
            _ = call.phase.subscribe().wait_for(|now| *now >= phase).await;
        }
    }

    pub(super) fn record(&self, marker: Marker) {
        self.log.record(marker);
    }

    pub(super) fn on_connect(&self) {
        *self.unexpected_exit.lock() = None;
    }

    pub(super) fn on_negotiated(&self) {
        self.has_any_answer.store(true, Relaxed);
    }

    pub(super) fn on_answer(&self, answer: &Result<Reply, CallError>) {
        if matches!(answer, Ok(_) | Err(CallError::Rpc(_))) {
            self.has_any_answer.store(true, Relaxed);
        }
    }

    pub(super) fn on_loss(&self, connection: &LiveConnection, loss: &Loss) {
        if loss.exit.is_some() && !connection.is_closing.load(Relaxed) {
            *self.unexpected_exit.lock() = Some(loss.clone());
        }
    }

    pub(super) fn on_call_error(&self, call: CallIndex, error: &CallError) {
        let http_error = match error {
            CallError::Http(cause) => Some(cause),
            CallError::Lost(loss) => loss.cause.as_deref(),
            _ => None,
        };
        let Some(http_error) = http_error else { return };
        let is_unreachable = match http_error.status {
            None => !http_error.was_answered,
            Some(status) => status == 401,
        };
        if is_unreachable && self.plan.sent_calls().next() == Some(call) {
            *self.unreachable.lock() = Some(ConnectError::Http(http_error.clone()));
        }
    }

    /// Fails if the server could not be reached, or exited before its first answer. Such a run is
    /// a failure to connect, and not a difference from the recording.
    pub(super) fn check_connected(&self, was_interrupted: bool) -> Result<(), ConnectError> {
        if let Some(error) = self.unreachable.lock().take() {
            return Err(error);
        }
        if !was_interrupted
            && !self.has_any_answer.load(Relaxed)
            && let Some(loss) = self.unexpected_exit.lock().take()
        {
            return Err(ConnectError::Lost(loss));
        }
        Ok(())
    }
}

impl LiveConnection {
    pub(super) fn new(client: ScriptedClient, server_values: Arc<Mutex<ServerValues>>) -> Self {
        Self {
            client,
            server_values,
            param_headers: ParamHeaders::default(),
            missed_deadlines: AtomicU32::new(0),
            dead: CancellationToken::new(),
            is_closing: AtomicBool::new(false),
            was_signalled: AtomicBool::new(false),
            initialize: Mutex::default(),
        }
    }

    pub(super) fn is_stdio(&self) -> bool {
        self.client.transport() == TransportKind::Stdio
    }

    /// A recorded message, with the cursors and task ids of this run.
    pub(super) fn with_new_values(&self, message: &str) -> String {
        self.server_values.lock().substitute(message)
    }

    pub(super) fn on_answer_in_time(&self) {
        self.missed_deadlines.store(0, Relaxed);
    }

    pub(super) fn on_missed_deadline(&self, is_handshake: bool) {
        let in_a_row = self.missed_deadlines.fetch_add(1, Relaxed) + 1;
        if is_handshake || in_a_row >= MAX_MISSED_DEADLINES {
            self.dead.cancel();
        }
    }
}
