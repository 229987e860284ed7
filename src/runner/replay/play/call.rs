//! Follows one call through its input rounds or its task, until it is answered, stopped or overdue.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::captured::CapturedValues;
use super::requests::{self, param};
use super::state::{LiveCall, LiveConnection, PlayState, PlayedCallState};
use crate::client::{CallError, Loss, Notifications, Reply, ScriptedRequest};
use crate::protocol::{
    ACKNOWLEDGED, INITIALIZE, InterimResult, Json, JsonBuf, JsonMembers, TaskSnapshot, TaskStatus,
};
use crate::recording::Marker;
use crate::runner::replay::pace::{DeadlinePolicy, LONGEST_WAIT, pause, with_margin};
use crate::runner::replay::plan::{
    CallIndex, CallPhase, CallRole, PlannedCall, PlannedRequest, PlannedStop, PlannedStopKind,
};
use crate::server::speed::Speed;
use crate::text;

/// How long the next step waits for a listen to be acknowledged.
const ACKNOWLEDGEMENT_LIMIT: Duration = Duration::from_secs(5);
/// The time between polls of a task whose server names no interval.
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A test's step ends after this many rounds, in case a server never stops asking.
const MAX_ROUNDS: usize = 100;
/// The shortest time between polls, at any `--speed`.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Does for one call what the recorded client did after it had sent the first request.
pub(super) struct CallPlayer<'a> {
    run: &'a PlayState,
    connection: &'a LiveConnection,
    planned: &'a PlannedCall,
    index: CallIndex,
    /// The request whose answer would end the call, while there is one.
    awaited: Option<ScriptedRequest>,
    /// The id of the task that the server started in this run, as JSON.
    task_id: Option<String>,
}

impl<'a> CallPlayer<'a> {
    pub(super) fn new(
        run: &'a PlayState,
        connection: &'a LiveConnection,
        index: CallIndex,
        first_request: ScriptedRequest,
    ) -> Self {
        Self {
            run,
            connection,
            planned: &run.plan.calls[index],
            index,
            awaited: Some(first_request),
            task_id: None,
        }
    }

    /// Plays the call to its end. Only a listen has `notifications`, in which it looks for its
    /// acknowledgement.
    pub(super) async fn play(mut self, notifications: Option<Notifications>) {
        match notifications {
            Some(notifications) => self.play_listen(notifications).await,
            None => self.play_call().await,
        }
        self.advance_to(CallPhase::Settled);
    }

    fn live(&self) -> &'a LiveCall {
        &self.run.calls[self.index]
    }

    fn advance_to(&self, phase: CallPhase) {
        if phase >= CallPhase::Ended {
            self.run.written.end(self.index);
        }
        let mut played = self.live().played.lock();
        if phase >= CallPhase::Ended && played.state == PlayedCallState::InFlight {
            played.state = PlayedCallState::Ended;
        }
        self.live().phase.send_modify(|now| *now = phase.max(*now));
    }

    /// `--speed` does not apply to a call that will be stopped, so that the stop comes at the same
    /// point of the call as in the recording.
    fn speed(&self) -> Speed {
        if self.planned.stop.is_some() {
            Speed::default()
        } else {
            self.run.pace.speed
        }
    }

    fn is_initialize(&self) -> bool {
        &*self.planned.method == INITIALIZE
    }

    async fn play_listen(&mut self, mut notifications: Notifications) {
        let live = self.live();
        let planned = self.planned;
        let watch_for_acknowledgement = async {
            let acknowledged = async {
                while let Some(notification) = notifications.next().await {
                    if notification.method == ACKNOWLEDGED {
                        break;
                    }
                }
            };
            _ = timeout(ACKNOWLEDGEMENT_LIMIT, acknowledged).await;
            live.phase.send_replace(CallPhase::Begun);
            pending().await
        };
        tokio::select! {
            biased;
            _ = self.next_answer() => {}
            () = live.stop_step.cancelled() => {
                if let Some(stop) = &planned.stop {
                    self.stop(stop).await;
                }
            }
            never = watch_for_acknowledgement => never,
        }
    }

    async fn play_call(&mut self) {
        let planned = self.planned;
        let limit = self.run.pace.deadline.limit(planned.deadline);
        let think_time = self.speed().scale(planned.think_time);
        let total_limit = limit.map(|limit| limit.saturating_add(think_time));
        let stop = self.stop_within(total_limit);
        let timer = self
            .awaited
            .as_ref()
            .map(|first| first.timeout(total_limit));
        let is_stdio = self.connection.is_stdio();
        let time_is_up = async {
            match (stop, timer) {
                (Some(stop), _) if is_stdio => pause(stop.offset).await,
                // An HTTP request needs a moment to be sent, before it can be stopped.
                (Some(stop), _) => {
                    sleep(stop.offset.clamp(Duration::from_millis(1), LONGEST_WAIT)).await;
                }
                (None, Some(timer)) => timer.await,
                (None, None) => {}
            }
        };
        let result = tokio::select! {
            biased;
            result = self.play_to_answer() => Some(result),
            () = time_is_up => None,
        };
        match (result, stop) {
            (Some(Ok(()) | Err(CallError::Rpc(_))), _) => self.connection.on_answer_in_time(),
            (Some(Err(error)), _) => self.on_error(&error).await,
            (None, Some(stop)) => {
                self.stop(stop).await;
                self.advance_to(CallPhase::Ended);
                // The recorded server answered after the stop, so this server may do so too.
                if planned.answer.is_some() {
                    _ = timeout(with_margin(planned.took), self.next_answer()).await;
                }
            }
            (None, None) => self.on_overdue(limit.unwrap_or_default()),
        }
    }

    /// The recorded stop, unless `limit` ends the call first.
    ///
    /// A recorded cancel is the client's own deadline, so it replaces the planned deadline. Only
    /// the user's `--deadline` can come before it.
    fn stop_within(&self, limit: Option<Duration>) -> Option<&'a PlannedStop> {
        let stop = self.planned.stop.as_ref()?;
        let deadline_applies = stop.kind == PlannedStopKind::Disconnect
            || matches!(self.run.pace.deadline, DeadlinePolicy::Fixed(_));
        if deadline_applies && limit.is_some_and(|limit| limit < stop.offset) {
            None
        } else {
            Some(stop)
        }
    }

    /// Waits for the answer to the awaited request. Never returns if there is no such request.
    async fn next_answer(&mut self) -> Result<Reply, CallError> {
        let Some(awaited) = &mut self.awaited else {
            return pending().await;
        };
        let answer = awaited.answer(None).await;
        self.awaited = None;
        self.run.on_answer(&answer);
        let asked_for_task = || param(&self.planned.first.body, "task").is_some();
        if let Ok(result) = &answer
            && !self.planned.captures.is_empty()
            && InterimResult::of(result.view(), asked_for_task()).is_none()
        {
            self.run.captured.capture(self.planned, result.view());
        }
        answer
    }

    /// Plays the rounds, and captures the values of a test's step from its final answer.
    async fn play_to_answer(&mut self) -> Result<(), CallError> {
        let answer = self.play_rounds().await;
        if let Some(step) = &self.planned.written {
            match &answer {
                Ok(Some(result)) => self.run.written.capture(step, Ok(result.view())),
                Err(CallError::Rpc(error)) => {
                    if let Ok(error) = Json::parse(error.json()) {
                        self.run.written.capture(step, Err(error));
                    }
                }
                _ => {}
            }
        }
        answer.map(drop)
    }

    /// Answers the server's input requests, or follows its task, and returns the final result.
    /// `None` if the call ends without one, because the recording or the step has no further input.
    async fn play_rounds(&mut self) -> Result<Option<Reply>, CallError> {
        let planned = self.planned;
        let asked_for_task = param(&self.first_request(), "task").is_some();
        let mut round = 0;
        loop {
            let result = self.next_answer().await?;
            if let Some(recorded) = self.recorded_result(round) {
                let mut server_values = self.connection.server_values.lock();
                server_values.learn(recorded, result.view());
            }
            let interim = match InterimResult::of(result.view(), asked_for_task) {
                Some(interim) if planned.role == CallRole::Ordinary => interim,
                _ => return Ok(Some(result.clone())),
            };
            self.advance_to(CallPhase::Begun);
            let is_written = planned.written.is_some();
            self.awaited = match interim {
                InterimResult::Task(task) if is_written => {
                    let is_legacy = result.get("task").is_some();
                    return self.follow_written_task(&task, is_legacy).await;
                }
                InterimResult::Task(task) => return self.follow_recorded_task(&task).await,
                InterimResult::InputRequired { requests, state } => {
                    let request = if is_written {
                        self.written_round(round, requests, state).await
                    } else {
                        self.recorded_round(round, requests, state).await
                    };
                    let Some(RoundRequest { body, headers }) = request else {
                        return Ok(None);
                    };
                    self.connection.client.send_all(&body, &headers).await.pop()
                }
            };
            round += 1;
        }
    }

    /// The interim result that the recording has for a round. Round 0 is the first request.
    fn recorded_result(&self, round: usize) -> Option<&'a str> {
        let mut requests = std::iter::once(&self.planned.first).chain(&self.planned.rounds);
        requests.nth(round)?.result.as_deref()
    }

    /// The request with which the recorded client answered the result of `round`.
    async fn recorded_round(
        &self,
        round: usize,
        input_requests: Option<Json<'_>>,
        state: Option<Json<'_>>,
    ) -> Option<RoundRequest> {
        let planned = self.planned;
        let Some(next) = planned.rounds.get(round) else {
            self.wait_for_stop().await;
            return None;
        };
        pause(self.speed().scale(next.pause)).await;
        let recorded_result = self.recorded_result(round);
        let body = requests::input_round(&next.body, recorded_result, input_requests, state);
        let captured = &self.run.captured;
        let body = captured.substitute(&body, std::slice::from_ref(planned));
        let LiveConnection {
            client,
            param_headers,
            ..
        } = self.connection;
        let headers = param_headers.for_call(client, planned, captured).await;
        Some(RoundRequest { body, headers })
    }

    /// The request with which a test's step answers the result of `round`.
    async fn written_round(
        &self,
        round: usize,
        input_requests: Option<Json<'_>>,
        state: Option<Json<'_>>,
    ) -> Option<RoundRequest> {
        if round == MAX_ROUNDS {
            return None;
        }
        let LiveConnection {
            client,
            param_headers,
            ..
        } = self.connection;
        let responses = self.input_responses(input_requests, &[]).await?;
        let body = requests::written_round(client, &self.first_request(), &responses, state);
        let headers = param_headers
            .for_request(client, &self.planned.method, &body)
            .await;
        Some(RoundRequest { body, headers })
    }

    /// Never returns if the recorded client stopped the call, so that the call is still open when
    /// the stop is due. Used where that client sent no further request.
    async fn wait_for_stop(&self) {
        if self.planned.stop.is_some() {
            pending::<()>().await;
        }
    }

    /// The text of the call's first request. A test's step has none in the plan.
    fn first_request(&self) -> Arc<str> {
        let sent_text = self.live().played.lock().sent_text.clone();
        match sent_text {
            Some(text) if self.planned.written.is_some() => text,
            _ => self.planned.first.body.as_str().into(),
        }
    }

    fn start_polling(&mut self, task: &TaskSnapshot) -> TaskPoller<'a> {
        let task_id = Value::from(&*task.id).to_string();
        self.task_id = Some(task_id.clone());
        TaskPoller {
            connection: self.connection,
            captured: &self.run.captured,
            planned: self.planned,
            first_request: self.first_request(),
            speed: self.speed(),
            task_id,
            polls_sent: 0,
            interval: task.poll_interval.unwrap_or(DEFAULT_POLL_INTERVAL),
            answered_keys: Vec::new(),
        }
    }

    /// Follows a task to its end, and answers its input requests as a test's step says.
    async fn follow_written_task(
        &mut self,
        task: &TaskSnapshot<'_>,
        is_legacy: bool,
    ) -> Result<Option<Reply>, CallError> {
        let mut poller = self.start_polling(task);
        if is_legacy {
            let request = poller.extra_request("tasks/result");
            return poller.ask(&request).await.map(Some);
        }
        loop {
            let input_requests = match poller.poll_until(PollGoal::InputOrEnd).await? {
                PolledStatus::Ended(result) => return Ok(result),
                PolledStatus::NeedsInput(None) => continue,
                PolledStatus::NeedsInput(Some(input_requests)) => input_requests,
            };
            let input_requests = Some(input_requests.view());
            let Some(responses) = self
                .input_responses(input_requests, &poller.answered_keys)
                .await
            else {
                return Ok(None);
            };
            poller
                .answered_keys
                .extend(requests::keys_of(input_requests));
            let update = requests::edit_params(&poller.extra_request("tasks/update"), |params| {
                params.insert("inputResponses", &responses);
            });
            poller.ask(&update).await?;
        }
    }

    /// A test's answers to the input requests that are not `answered` yet. `None` if one is refused.
    async fn input_responses(
        &self,
        input_requests: Option<Json<'_>>,
        answered: &[String],
    ) -> Option<JsonMembers> {
        let mut responses = JsonMembers::default();
        for key in requests::keys_of(input_requests) {
            if !answered.contains(&key) {
                let answerer = self.run.written.answerer(Some(self.index));
                let request = input_requests?.get(&key)?;
                let response = self
                    .connection
                    .client
                    .input_response(request, answerer)
                    .await?;
                responses.set(&key, response.view().compact());
            }
        }
        Some(responses)
    }

    /// Follows a task as the recorded client did, with as many polls as it takes this time.
    async fn follow_recorded_task(
        &mut self,
        task: &TaskSnapshot<'_>,
    ) -> Result<Option<Reply>, CallError> {
        let planned = self.planned;
        let mut poller = self.start_polling(task);
        for request in &planned.task_requests {
            let Some(responses) = param(&request.body, "inputResponses") else {
                return self.fetch_task_result(&mut poller, request).await.map(Some);
            };
            if let PolledStatus::Ended(result) = poller.poll_until(PollGoal::InputOrEnd).await? {
                return Ok(result);
            }
            pause(self.speed().scale(request.pause)).await;
            let keys = responses.members().map(|(key, _)| key.into_owned());
            poller.answered_keys.extend(keys);
            poller.ask(&request.body).await?;
        }
        if planned.polls.is_empty() && planned.answer.is_none() {
            self.wait_for_stop().await;
            return Ok(None);
        }
        match poller.poll_until(PollGoal::End).await? {
            PolledStatus::Ended(result) => Ok(result),
            PolledStatus::NeedsInput(_) => Ok(None),
        }
    }

    /// Sends a legacy `tasks/result`, which is answered when the task ends. If the recorded client
    /// went on polling while it waited, this does too.
    async fn fetch_task_result(
        &mut self,
        poller: &mut TaskPoller<'_>,
        request: &PlannedRequest,
    ) -> Result<Reply, CallError> {
        if request.follows_polling {
            poller.poll_until(PollGoal::InputOrEnd).await?;
        }
        pause(self.speed().scale(request.pause)).await;
        self.awaited = poller.send(&request.body).await;
        let last_poll = self.planned.polls.last();
        let keeps_polling = last_poll.is_some_and(|poll| poll.event > request.event);
        let polling = async {
            if keeps_polling {
                _ = poller.poll_until(PollGoal::End).await;
            }
            pending().await
        };
        tokio::select! {
            biased;
            answer = self.next_answer() => answer,
            never = polling => never,
        }
    }

    /// Stops the call as the recorded client did, in the form that this transport has for that.
    async fn stop(&mut self, stop: &PlannedStop) {
        let client = &self.connection.client;
        let id = self.planned.id.clone();
        // A notification shows the stop in the new recording, and may give a reason. A marker
        // before the notification would hide that reason.
        let sends_notification = self.awaited.is_some()
            && self.task_id.is_none()
            && !client.cancels_by_closing_stream()
            && !self.is_initialize();
        match stop.kind {
            PlannedStopKind::Timeout if sends_notification && stop.message.is_some() => {}
            PlannedStopKind::Timeout | PlannedStopKind::Deadline => {
                self.run.record(Marker::DeadlineExpired { id });
            }
            PlannedStopKind::Cancel if sends_notification => {}
            PlannedStopKind::Cancel => self.run.record(Marker::Cancel { id }),
            PlannedStopKind::Disconnect => {
                if let Some(awaited) = &self.awaited {
                    awaited.close_stream();
                }
                return;
            }
        }
        let recorded = stop.message.as_deref();
        let mut recorded = recorded.map(|message| self.connection.with_new_values(message));
        if let Some(task_id) = &self.task_id
            && self.planned.written.is_some()
        {
            let cancel =
                requests::extra_request(client, "tasks/cancel", &self.first_request(), None);
            recorded = Some(requests::edit_params(&cancel, |params| {
                params.set("taskId", task_id.clone())
            }));
        }
        if let Some(message) = &recorded
            && self.task_id.is_some()
            && param(message, "taskId").is_some()
        {
            if let Some(mut task_cancel) = client.send(message).await {
                _ = task_cancel.answer(Some(with_margin(Duration::ZERO))).await;
            }
        } else if let Some(awaited) = &self.awaited {
            if client.cancels_by_closing_stream() {
                awaited.close_stream();
            } else if !self.is_initialize() {
                let notification = requests::cancel_notification(awaited.id(), recorded);
                client.send(&notification).await;
            }
        }
    }

    async fn on_error(&self, error: &CallError) {
        self.run.on_call_error(self.index, error);
        if let CallError::Lost(loss) = error {
            self.run.on_loss(self.connection, loss);
            // A loss without a cause means that the client reused this request's id on the same
            // connection. The two answers cannot be told apart, so this waits about as long as the
            // answer took in the recording.
            if *loss == Loss::default() {
                let wait = sleep(with_margin(self.planned.took));
                self.connection.dead.run_until_cancelled(wait).await;
                return;
            }
        }
        let reason = error.to_string();
        let first_line = reason.lines().next().unwrap_or_default();
        self.live().played.lock().state = PlayedCallState::Lost(first_line.to_owned());
    }

    /// Notes a missed deadline. No cancel is sent, because the recorded client sent none.
    fn on_overdue(&self, limit: Duration) {
        if self.planned.role == CallRole::Probe {
            return;
        }
        // Without this marker, the end of the run would look like a cancel, or like a client that
        // left too soon.
        self.run.record(Marker::Failed {
            id: self.planned.id.clone(),
            message: format!("no answer within {}", text::duration(limit)),
        });
        self.live().played.lock().state = PlayedCallState::Overdue(limit);
        if self.planned.answer.is_some() {
            self.connection.on_missed_deadline(self.is_initialize());
        }
    }
}

/// The request that carries the input for a call's next round.
struct RoundRequest {
    body: String,
    headers: Vec<(String, String)>,
}

/// Sends the requests about one task. It repeats the recorded polls first, and then makes its own.
struct TaskPoller<'a> {
    connection: &'a LiveConnection,
    captured: &'a CapturedValues,
    planned: &'a PlannedCall,
    first_request: Arc<str>,
    speed: Speed,
    /// The task's id in this run, as JSON.
    task_id: String,
    polls_sent: usize,
    /// The interval that the server asks for.
    interval: Duration,
    /// The keys of the input requests that a `tasks/update` has answered.
    answered_keys: Vec<String>,
}

/// When to stop polling.
#[derive(Clone, Copy, PartialEq)]
enum PollGoal {
    End,
    /// Also when the task has an input request that has not been answered.
    InputOrEnd,
}

/// Why polling stopped.
enum PolledStatus {
    /// With the input requests, if the task lists them.
    NeedsInput(Option<JsonBuf>),
    /// With the task's result, if it has one.
    Ended(Option<Reply>),
}

impl TaskPoller<'_> {
    async fn poll_until(&mut self, goal: PollGoal) -> Result<PolledStatus, CallError> {
        loop {
            let result = self.poll_once().await?;
            let Some(task) = TaskSnapshot::of(result.view()) else {
                return Ok(PolledStatus::Ended(None));
            };
            self.interval = task.poll_interval.unwrap_or(self.interval);
            match task.status {
                TaskStatus::Working => {}
                TaskStatus::InputRequired => {
                    if goal == PollGoal::InputOrEnd && self.has_new_input_request(&task) {
                        return Ok(PolledStatus::NeedsInput(
                            task.input_requests.map(JsonBuf::from),
                        ));
                    }
                }
                _ => {
                    if let Some(result) = task.result {
                        self.captured.capture(self.planned, result);
                    }
                    return Ok(PolledStatus::Ended(task.result.map(Reply::from)));
                }
            }
        }
    }

    /// A legacy task does not list its input requests, so any of them may be new.
    fn has_new_input_request(&self, task: &TaskSnapshot) -> bool {
        let Some(input_requests) = task.input_requests else {
            return true;
        };
        let mut members = input_requests.members();
        members.any(|(key, _)| !self.answered_keys.contains(&key.into_owned()))
    }

    async fn poll_once(&mut self) -> Result<Reply, CallError> {
        let recorded = self.planned.polls.get(self.polls_sent);
        self.polls_sent += 1;
        let wait = recorded.map_or(self.interval, |poll| poll.pause);
        sleep(self.speed.scale(wait).max(MIN_POLL_INTERVAL)).await;
        let body = match recorded {
            Some(poll) => poll.body.clone(),
            None => self.extra_request("tasks/get"),
        };
        self.ask(&body).await
    }

    /// A request that is not in the recording. It gets the task's id when it is sent.
    fn extra_request(&self, method: &str) -> String {
        requests::extra_request(&self.connection.client, method, &self.first_request, None)
    }

    /// Sends a request about the task, and waits for its answer.
    async fn ask(&self, body: &str) -> Result<Reply, CallError> {
        match self.send(body).await {
            Some(mut request) => request.answer(None).await,
            None => Err(CallError::Lost(Loss::default())),
        }
    }

    /// Sends a request with this task's id in it.
    async fn send(&self, body: &str) -> Option<ScriptedRequest> {
        let mut body = self.connection.with_new_values(body);
        if param(&body, "taskId").map(Json::text) != Some(&self.task_id) {
            body =
                requests::edit_params(&body, |params| params.set("taskId", self.task_id.clone()));
        }
        self.connection.client.send(&body).await
    }
}
