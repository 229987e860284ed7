//! The main loop of a run, which takes the plan's steps one after another.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::call::CallPlayer;
use super::replies;
use super::requests::DELIVERY_LIMIT;
use super::server_values::ServerValues;
use super::state::{LiveConnection, PlayState, PlayedCall, PlayedCallState};
use super::written::StepResults;
use crate::analysis::links::LinkIndex;
use crate::analysis::model::SharedName;
use crate::client::{CallError, ClientLog, ConnectError, Loss, Options, ScriptedClient, Target};
use crate::protocol::{INITIALIZE, INITIALIZED, JsonBuf, jsonrpc};
use crate::runner::replay::pace::{LONGEST_WAIT, ReplayPace, pause};
use crate::runner::replay::plan::{
    CallIndex, CallPhase, CallRole, ConnectionIndex, HANDSHAKE_DEADLINE, LeaveMethod, PlanStep,
    ReplayPlan, StepAction,
};
use crate::transport::Connector;

/// How long a server may take to exit after a recorded signal, before its stdin is closed too.
const EXIT_LIMIT_AFTER_SIGNAL: Duration = Duration::from_secs(2);

/// What the replay knows about a finished run, in addition to the new recording.
#[derive(Debug)]
pub(crate) struct PlayedRun {
    /// One for each call of the plan.
    pub(crate) calls: Vec<PlayedCall>,
    /// The values that the links had in this run.
    pub(crate) captured: HashMap<LinkIndex, JsonBuf>,
    /// What the steps of a test file have captured and answered.
    pub(crate) steps: StepResults,
    pub(crate) was_interrupted: bool,
}

/// How far a run has come, for a progress bar.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ReplayProgress {
    /// How many of the plan's calls have been sent.
    pub(crate) sent: usize,
    pub(crate) total: usize,
    /// The method of the last call. It comes from the recording, and is not escaped.
    pub(crate) method: SharedName,
}

/// Plays `plan` and records it in `log`. No server is left running afterwards. The caller finishes
/// the recording.
///
/// A recording's plan uses only the `options` for logging in.
pub(crate) async fn play(
    plan: &Arc<ReplayPlan>,
    target: &Target,
    options: &Options,
    pace: ReplayPace,
    log: &ClientLog,
    interrupted: &CancellationToken,
    on_progress: impl FnMut(ReplayProgress),
) -> Result<PlayedRun, ConnectError> {
    let run = Arc::new(PlayState::new(plan.clone(), pace, log.clone()));
    let connector = target.connector(options, log, false);
    let mut player = StepPlayer {
        run: run.clone(),
        connector: &*connector,
        options,
        log,
        connections: HashMap::new(),
        sessionless_values: Arc::default(),
        tasks: JoinSet::new(),
    };
    let result = interrupted
        .run_until_cancelled(player.take_all_steps(on_progress))
        .await;
    player.tasks.shutdown().await;
    for connection in player.connections.values() {
        connection.client.close().await;
    }
    let was_interrupted = result.transpose()?.is_none();
    run.check_connected(was_interrupted)?;
    let calls = run.calls.iter().map(|call| call.played.lock().clone());
    Ok(PlayedRun {
        calls: calls.collect(),
        captured: run.captured.all(),
        steps: run.written.results(),
        was_interrupted,
    })
}

/// Takes the steps of a plan, and owns the connections and tasks that they start.
struct StepPlayer<'a> {
    run: Arc<PlayState>,
    connector: &'a dyn Connector,
    options: &'a Options,
    log: &'a ClientLog,
    connections: HashMap<ConnectionIndex, Arc<LiveConnection>>,
    /// Without a session, a cursor or task id is valid on every connection.
    sessionless_values: Arc<Mutex<ServerValues>>,
    tasks: JoinSet<()>,
}

impl StepPlayer<'_> {
    async fn take_all_steps(
        &mut self,
        mut on_progress: impl FnMut(ReplayProgress),
    ) -> Result<(), ConnectError> {
        let plan = self.run.plan.clone();
        let mut progress = ReplayProgress {
            total: plan.sent_calls().count(),
            ..ReplayProgress::default()
        };
        for step in &plan.steps {
            self.take_step(step).await?;
            if let StepAction::Send { calls, .. } = &step.action
                && let Some(last) = plan.calls[calls.clone()].last()
            {
                progress.sent += calls.len();
                progress.method = last.method.clone();
                on_progress(progress.clone());
            }
        }
        Ok(())
    }

    async fn take_step(&mut self, step: &PlanStep) -> Result<(), ConnectError> {
        let run = self.run.clone();
        for (call, phase) in &step.waits_for {
            run.wait_for_phase(*call, *phase).await;
        }
        let think_time = pause(run.pace.speed.scale(step.pause));
        let Some(connection) = self.connections.get(&step.connection).cloned() else {
            match step.action {
                StepAction::Connect { is_sessionless } => {
                    think_time.await;
                    self.connect(step.connection, is_sessionless)?;
                }
                StepAction::Negotiate => self.negotiate(step.connection).await?,
                _ => {}
            }
            return Ok(());
        };
        connection.dead.run_until_cancelled(think_time).await;
        match &step.action {
            StepAction::Finish => self.finish(step.connection, &connection).await,
            StepAction::StopCall(call) => {
                run.calls[*call].stop_step.cancel();
                run.wait_for_phase(*call, CallPhase::Ended).await;
            }
            StepAction::Connect { .. } | StepAction::Negotiate => {}
            _ if connection.dead.is_cancelled() => {}
            StepAction::Handshake(request) => self.handshake(&connection, request).await?,
            StepAction::Notify { body, .. } => self.send(&connection, body, 0..0).await,
            StepAction::Send { body, calls } => self.send(&connection, body, calls.clone()).await,
            StepAction::AwaitReply { reply, within } => {
                let think_time = run.pace.speed.scale(run.plan.replies[*reply].pause);
                let sent = run.replies_sent[*reply].cancelled();
                let wait = timeout(within.saturating_add(think_time), sent);
                connection.dead.run_until_cancelled(wait).await;
            }
            StepAction::Leave { method, in_flight } => {
                self.wait_before_leaving(in_flight).await;
                self.leave(step.connection, &connection, *method).await;
            }
        }
        // Frees the tasks that have ended.
        while self.tasks.try_join_next().is_some() {}
        Ok(())
    }

    fn connect(
        &mut self,
        index: ConnectionIndex,
        is_sessionless: bool,
    ) -> Result<(), ConnectError> {
        let client = ScriptedClient::open(self.connector, Options::default(), self.log)?;
        let server_requests = client.requests();
        let server_values = if is_sessionless {
            self.sessionless_values.clone()
        } else {
            Arc::default()
        };
        let connection = Arc::new(LiveConnection::new(client, server_values));
        self.run.on_connect();
        self.connections.insert(index, connection.clone());
        let run = self.run.clone();
        self.tasks.spawn(async move {
            tokio::select! {
                Some(loss) = connection.client.gone_within(LONGEST_WAIT) => {
                    run.on_loss(&connection, &loss);
                }
                () = replies::answer_all(&run, index, &connection, server_requests) => {}
            }
            connection.dead.cancel();
        });
        Ok(())
    }

    /// Opens a connection on which the client itself answers the server's requests.
    async fn negotiate(&mut self, index: ConnectionIndex) -> Result<(), ConnectError> {
        let mut options = self.options.clone();
        options.answerer = Some(self.run.written.answerer(None));
        let client = ScriptedClient::negotiate(self.connector, options, self.log).await?;
        let connection = Arc::new(LiveConnection::new(client, Arc::default()));
        self.run.on_negotiated();
        self.connections.insert(index, connection.clone());
        self.tasks.spawn(async move {
            connection.client.gone_within(LONGEST_WAIT).await;
            connection.dead.cancel();
        });
        Ok(())
    }

    /// Makes a handshake that is not in the recording. There is no recorded answer to compare its
    /// answer with, so any failure is a failure to connect.
    async fn handshake(
        &self,
        connection: &LiveConnection,
        request: &str,
    ) -> Result<(), ConnectError> {
        let Some(mut pending) = connection.client.send(request).await else {
            return Ok(());
        };
        let limit = self.run.pace.deadline.limit(HANDSHAKE_DEADLINE);
        let answer = pending.answer(limit).await;
        self.run.on_answer(&answer);
        answer.map_err(handshake_error)?;
        let initialized = jsonrpc::notification(INITIALIZED, None);
        _ = timeout(DELIVERY_LIMIT, connection.client.send(&initialized)).await;
        Ok(())
    }

    /// Sends a recorded payload, and starts a task for each of the `calls` that it begins.
    async fn send(
        &mut self,
        connection: &Arc<LiveConnection>,
        body: &str,
        calls: Range<CallIndex>,
    ) {
        let run = self.run.clone();
        // On stdio a client may send a message before `initialize` is answered. Over HTTP that
        // message needs the session id from the answer.
        let initialize = *connection.initialize.lock();
        if let Some(initialize) = initialize
            && !connection.is_stdio()
        {
            run.wait_for_phase(initialize, CallPhase::Ended).await;
        }
        let planned_calls = &run.plan.calls[calls.clone()];
        for source in planned_calls.iter().flat_map(|call| &call.depends_on) {
            run.wait_for_phase(*source, CallPhase::Settled).await;
        }
        let client = &connection.client;
        let Some((body, headers)) = self.prepare(connection, body, calls.clone()).await else {
            return;
        };
        // Subscribes before sending, so that a listen cannot miss its acknowledgement.
        let mut notifications = Some(client.notifications());
        let sent = timeout(DELIVERY_LIMIT, client.send_all(&body, &headers)).await;
        for (index, pending) in calls.zip(sent.unwrap_or_default()) {
            let planned = &run.plan.calls[index];
            *run.calls[index].sent_at.lock() = Some(Instant::now());
            *run.calls[index].played.lock() = PlayedCall {
                state: PlayedCallState::InFlight,
                sent_text: Some(body.clone()),
            };
            if &*planned.method == INITIALIZE {
                *connection.initialize.lock() = Some(index);
            }
            let notifications = if planned.role == CallRole::Listen {
                notifications.take()
            } else {
                None
            };
            let run = run.clone();
            let connection = connection.clone();
            self.tasks.spawn(async move {
                let player = CallPlayer::new(&run, &connection, index, pending);
                player.play(notifications).await;
            });
        }
    }

    /// The payload with this run's values in it, and its headers. `None` if a test's step lacks a value.
    async fn prepare(
        &self,
        connection: &LiveConnection,
        body: &str,
        calls: Range<CallIndex>,
    ) -> Option<(Arc<str>, Vec<(String, String)>)> {
        let (run, client) = (&self.run, &connection.client);
        let planned_calls = &run.plan.calls[calls.clone()];
        let mut headers = Vec::new();
        if let Some(call) = planned_calls.first() {
            if let Some(step) = &call.written {
                let body = run.written.begin(calls.start, step, &call.id, client)?;
                let headers = connection
                    .param_headers
                    .for_request(client, &call.method, &body)
                    .await;
                return Some((body.into(), headers));
            }
            headers = connection
                .param_headers
                .for_call(client, call, &run.captured)
                .await;
        }
        let body = run.captured.substitute(body, planned_calls);
        Some((connection.with_new_values(&body).into(), headers))
    }

    /// Gives each call as much time as it had in the recording before the client left, whatever
    /// the speed. A call that ends sooner is not waited for any longer.
    async fn wait_before_leaving(&self, in_flight: &[(CallIndex, Duration)]) {
        for &(call, recorded_time) in in_flight {
            let sent_at = *self.run.calls[call].sent_at.lock();
            if let Some(sent_at) = sent_at
                && sent_at.elapsed() < recorded_time
            {
                let deadline = sent_at + recorded_time.min(LONGEST_WAIT);
                _ = timeout_at(deadline, self.run.wait_for_phase(call, CallPhase::Ended)).await;
            }
        }
    }

    async fn leave(
        &mut self,
        index: ConnectionIndex,
        connection: &LiveConnection,
        method: LeaveMethod,
    ) {
        connection.is_closing.store(true, Relaxed);
        match method {
            LeaveMethod::CloseInput => connection.client.close_input(),
            LeaveMethod::Signal(signal) => {
                connection.was_signalled.store(true, Relaxed);
                connection.client.signal(signal);
            }
            LeaveMethod::EndSession => {
                connection.client.close().await;
                self.connections.remove(&index);
            }
        }
    }

    /// Waits for every answer that is still expected on a connection, and then closes it.
    async fn finish(&mut self, index: ConnectionIndex, connection: &LiveConnection) {
        for (call, planned) in self.run.plan.calls.iter().enumerate() {
            if planned.connection != index {
                continue;
            }
            let last_phase = if planned.role == CallRole::Listen {
                CallPhase::Begun
            } else {
                CallPhase::Settled
            };
            self.run.wait_for_phase(call, last_phase).await;
        }
        connection.is_closing.store(true, Relaxed);
        if connection.was_signalled.load(Relaxed) && connection.is_stdio() {
            connection.client.gone_within(EXIT_LIMIT_AFTER_SIGNAL).await;
        }
        connection.client.close().await;
        self.connections.remove(&index);
    }
}

fn handshake_error(error: CallError) -> ConnectError {
    match error {
        CallError::Rpc(error) => ConnectError::Refused {
            method: INITIALIZE,
            error,
        },
        CallError::Http(error) => ConnectError::Http(error),
        CallError::Lost(loss) => ConnectError::Lost(loss),
        CallError::TimedOut { after } => ConnectError::TimedOut {
            after,
            was_listening: true,
            clues: Default::default(),
        },
        _ => ConnectError::Lost(Loss::default()),
    }
}
