//! Takes one call to its end: under its deadline, and through retries, input rounds and a task.
//!
//! Start reading at [`start_call`]. Fetching a list is here too, because a list is made of calls,
//! and a call of a tool may need the list of tools first.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{broadcast, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::call::{Call, CallSnapshot, Late, TaskState};
use super::connection::{CancelCause, RequestHandle, RequestUpdate};
use super::deadline::Deadline;
use super::error::CallError;
use super::input::{self, InputResponse};
use super::log::ClientLog;
use super::pause::PauseScope;
use super::reply::{Listing, Reply, RpcError};
use super::request::Request;
use super::session::ConnectedSession;
use super::stopwatch::{Stopwatch, StopwatchEvent};
use crate::protocol::{
    Era, InterimResult, Json, JsonMembers, ListKind, MAX_MESSAGE, MAX_PAGES, Progress,
    ResponseBody, TaskSnapshot, TaskStatus, code, meta,
};
use crate::recording::Marker;
use crate::text;

/// How many progress reports wait for a slow reader before it misses the oldest.
const PROGRESS_BACKLOG: usize = 64;
/// More input rounds than any real call has. The limit stops a server that asks forever.
const MAX_ROUNDS: usize = 100;
/// The time between two polls of a task, unless the server names an interval.
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The shortest time between two polls, whatever interval the server names.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How many polls in a row may fail with a network error or HTTP 5xx and still be repeated.
const MAX_FAILED_POLLS: u32 = 5;
/// How long a cancelled call waits for the response to its `tasks/cancel`.
const TASK_CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

type CallResult = Result<Reply, CallError>;

/// Starts a call, and spawns a tokio task that drives it.
///
/// The request is sent before this returns, unless the tools must be listed first. So requests go
/// out in the order of the calls.
pub(super) fn start_call(session: &Arc<ConnectedSession>, mut request: Request) -> Call {
    let running = session.register_call(&request);
    let default_deadline = if request.is_listen() {
        Deadline::NONE
    } else {
        request = request.with_meta(meta::PROGRESS_TOKEN, &running.id.into());
        session.options().deadline
    };
    let deadline = request.deadline.unwrap_or(default_deadline);
    let (progress_sender, progress) = broadcast::channel(PROGRESS_BACKLOG);
    let (snapshot_sender, snapshot) = watch::channel(CallSnapshot::default());
    let call = Call {
        id: running.id,
        cancel: running.cancel.clone(),
        progress,
        snapshot,
    };
    let mut driver = CallDriver {
        session: running.session.clone(),
        call_id: running.id,
        deadline,
        clock: Stopwatch::start(&session.log().pauses, running.id),
        expires_at: deadline.time_left(Duration::ZERO),
        cancel: running.cancel.clone(),
        progress: progress_sender,
        snapshot: snapshot_sender.clone(),
        abandoned: None,
    };
    let first = driver.send_if_ready(request);
    tokio::spawn(async move {
        let outcome = driver.run(first).await;
        driver.record_failure(&outcome);
        let abandoned = driver.abandoned.take();
        // The wait for a late answer must not keep the session, or the progress channel, open.
        drop(driver);
        snapshot_sender.send_modify(|snapshot| snapshot.outcome = Some(outcome));
        drop(running);
        if let Some(handle) = abandoned {
            publish_late_answer(handle, snapshot_sender).await;
        }
    });
    call
}

/// Waits for the answer to a cancelled request, for as long as the [`Call`] exists.
async fn publish_late_answer(mut handle: RequestHandle, snapshot: watch::Sender<CallSnapshot>) {
    let cancelled_at = Instant::now();
    let response = tokio::select! {
        response = handle.response() => response,
        () = snapshot.closed() => return,
    };
    let answer = match response {
        Ok(reply) => Ok(reply),
        Err(CallError::Rpc(error)) => Err(error),
        Err(_) => return,
    };
    let late = Late {
        answer,
        after: cancelled_at.elapsed(),
    };
    snapshot.send_modify(|snapshot| snapshot.late = Some(late));
}

/// Sends all the requests of one call, and enforces the call's deadline and cancellation.
///
/// A method that returns `Err(CancelCause)` was interrupted by one of those two. Its caller must
/// then tell the server, or record the cause with [`Self::give_up`].
struct CallDriver {
    session: Arc<ConnectedSession>,
    /// The id of the call's first request, which also identifies the whole call.
    call_id: u64,
    deadline: Deadline,
    clock: Stopwatch,
    /// The time on `clock` at which the deadline passes.
    expires_at: Option<Duration>,
    cancel: CancellationToken,
    progress: broadcast::Sender<Progress>,
    snapshot: watch::Sender<CallSnapshot>,
    /// The request that was cancelled, whose answer may still come.
    abandoned: Option<RequestHandle>,
}

/// How far the first request of a call got before the call's tokio task started.
enum FirstRequest {
    Sent(Request, RequestHandle),
    /// The tools must be listed before the request can be sent.
    NeedsTools(Request),
    Failed(CallError),
}

impl CallDriver {
    fn log(&self) -> &ClientLog {
        self.session.log()
    }

    fn send(&self, id: u64, request: &Request) -> RequestHandle {
        self.session.send_request(id, self.call_id, request)
    }

    fn send_follow_up(&self, request: &Request) -> RequestHandle {
        self.session.send_follow_up(self.call_id, request)
    }

    fn send_if_ready(&self, request: Request) -> FirstRequest {
        let tools = &self.session.tools;
        if tools.needs_listing(&request, self.session.connection.tool_change_count()) {
            return FirstRequest::NeedsTools(request);
        }
        match tools.adapt(&request) {
            Ok(request) => {
                let handle = self.send(self.call_id, &request);
                FirstRequest::Sent(request, handle)
            }
            Err(error) => FirstRequest::Failed(error),
        }
    }

    /// Takes the call from its first request to its final result.
    async fn run(&mut self, first: FirstRequest) -> CallResult {
        let (mut request, mut handle) = match first {
            FirstRequest::Sent(request, handle) => (request, handle),
            FirstRequest::NeedsTools(request) => {
                let request = self.adapt_to_tool(&request, false).await?;
                let handle = self.send(self.call_id, &request);
                (request, handle)
            }
            FirstRequest::Failed(error) => return Err(error),
        };
        let mut id = self.call_id;
        let mut rounds = 0;
        loop {
            let reply = self.response_with_retry(handle, id, &mut request).await?;
            let (requests, state) = match InterimResult::of(reply.view(), request.asks_for_task()) {
                None => return self.check_result_type(reply),
                Some(InterimResult::Task(task)) => return self.follow_task(task).await,
                Some(InterimResult::InputRequired { requests, state }) => (requests, state),
            };
            if requests.is_none() && state.is_none() {
                return Err(invalid_answer(
                    "input_required with neither inputRequests nor requestState",
                ));
            }
            rounds += 1;
            if rounds == MAX_ROUNDS {
                return Err(invalid_answer(&format!(
                    "input_required {MAX_ROUNDS} times in a row, which is the limit; \
                     the recording shows what it keeps asking for"
                )));
            }
            let mut responses = None;
            if let Some(requests) = requests {
                match self.answer_input_requests(requests.members()).await {
                    Ok(answered) => responses = Some(answered?),
                    Err(cause) => return Err(self.give_up(cause)),
                }
            }
            request = request.for_next_round(responses, state);
            id = self.log().next_id();
            handle = self.send(id, &request);
        }
    }

    /// Rejects a modern result whose `resultType` is unknown.
    fn check_result_type(&self, reply: Reply) -> CallResult {
        match reply.get_string("resultType") {
            Some(kind) if self.session.era() == Era::Modern && kind != "complete" => Err(
                invalid_answer(&format!("a result of the unknown type \"{kind}\"")),
            ),
            _ => Ok(reply),
        }
    }

    /// Records a failure that a reader of the recording could not tell from the messages alone.
    fn record_failure(&self, outcome: &CallResult) {
        if let Err(error) = outcome
            && (error.is_http_failure() || matches!(error, CallError::Invalid { .. }))
        {
            self.log().record(Marker::Failed {
                id: self.call_id.into(),
                message: error.to_string(),
            });
        }
    }

    // One request and its retry

    /// Waits for the response to one request. If the error shows that a retry can succeed, the
    /// request is sent once more under the same `id`.
    async fn response_with_retry(
        &mut self,
        handle: RequestHandle,
        id: u64,
        request: &mut Request,
    ) -> CallResult {
        let renewal_count = self.session.renewal_count();
        match self.response_or_cancel(handle, request).await {
            Err(CallError::Http(error)) if error.session_expired => {
                let session = self.session.clone();
                // Spawned, so that cancelling this call cannot leave the renewal half done.
                let renewal = tokio::spawn(async move { session.renew(renewal_count).await });
                let Ok(renewed) = self.wait_between_requests(renewal).await? else {
                    return Err(CallError::Http(error));
                };
                renewed?;
                // A cursor is not valid in the new session.
                if request.has_cursor() {
                    return Err(CallError::Http(error));
                }
            }
            // The tool's definition may have changed. Without mirrored headers this code has a
            // meaning of the server's own, and the tool may have run, so there is no retry.
            Err(CallError::Rpc(error))
                if error.code == Some(code::HEADER_MISMATCH)
                    && request.tool_name().is_some()
                    && self.session.tools.mirrors_headers =>
            {
                *request = self.adapt_to_tool(request, true).await?;
            }
            Err(CallError::Rpc(error)) if self.rejects_a_supported_revision(&error) => {}
            outcome => return outcome,
        }
        let retry = self.send(id, request);
        self.response_or_cancel(retry, request).await
    }

    /// Whether a modern server rejects our revision, and yet lists that revision as supported.
    fn rejects_a_supported_revision(&self, error: &RpcError) -> bool {
        let ours = self.session.server.revision.as_str();
        self.session.era() == Era::Modern
            && error
                .supported_revisions()
                .is_some_and(|names| names.iter().any(|name| name == ours))
    }

    /// Adds what the tool's definition requires. The tools are listed first, if the cache is out of
    /// date or `force_listing` is set.
    async fn adapt_to_tool(
        &mut self,
        request: &Request,
        force_listing: bool,
    ) -> Result<Request, CallError> {
        // The listing gets at most half of the time that is left, so that a server that never lists
        // its tools still gets the call.
        let deadline = match self.expires_at {
            Some(expiry) => Deadline::after(expiry.saturating_sub(self.clock.elapsed()) / 2),
            None => Deadline::NONE,
        };
        let session = self.session.clone();
        let refresh = refresh_tools(&session, request, force_listing, deadline);
        self.wait_between_requests(refresh).await?;
        session.tools.adapt(request)
    }

    /// Waits for the response to one request, and cancels the request if the call is stopped first.
    async fn response_or_cancel(
        &mut self,
        mut handle: RequestHandle,
        request: &Request,
    ) -> CallResult {
        let cause = match self.response_with_progress(&mut handle).await {
            Ok(outcome) => return outcome,
            Err(cause) => cause,
        };
        if !handle.cancel(cause) {
            // The response came first, and is already in the recording.
            return handle.response().await;
        }
        if request.starts_task_in(Some(self.session.server.revision)) {
            self.cancel_task_once_created(handle).await;
        } else {
            self.abandoned = Some(handle);
        }
        Err(self.error_for(cause))
    }

    /// Waits for the response to one request, and passes its progress on to the [`Call`].
    async fn response_with_progress(
        &mut self,
        handle: &mut RequestHandle,
    ) -> Result<CallResult, CancelCause> {
        loop {
            match self.wait(handle.next_update()).await? {
                RequestUpdate::Ended(outcome) => return Ok(outcome),
                RequestUpdate::Sent => self.record_deadline(),
                RequestUpdate::Progress(progress) => {
                    self.renew_deadline();
                    _ = self.progress.send(progress);
                }
            }
        }
    }

    // The deadline and cancellation

    /// Awaits `work`, unless the call is cancelled or its deadline passes first.
    async fn wait<T>(&mut self, work: impl Future<Output = T>) -> Result<T, CancelCause> {
        let mut work = pin!(work);
        loop {
            // The clock is polled before the work, so that a flood of progress cannot starve it.
            let event = tokio::select! {
                biased;
                () = self.cancel.cancelled() => return Err(CancelCause::Caller),
                event = self.clock.next_event(self.expires_at) => event,
                output = &mut work => return Ok(output),
            };
            let has_resumed = match event {
                StopwatchEvent::Expired => return Err(CancelCause::Deadline),
                StopwatchEvent::Paused => false,
                StopwatchEvent::Resumed => true,
            };
            self.log().record(Marker::AwaitingUser {
                id: self.call_id.into(),
                done: has_resumed,
            });
            if has_resumed {
                self.record_deadline();
            }
        }
    }

    /// Like [`Self::wait`], for a time at which the call has no request in flight.
    async fn wait_between_requests<T>(
        &mut self,
        work: impl Future<Output = T>,
    ) -> Result<T, CallError> {
        self.wait(work).await.map_err(|cause| self.give_up(cause))
    }

    /// Ends a call that has no request to cancel. No message shows that, so a marker is recorded.
    fn give_up(&self, cause: CancelCause) -> CallError {
        self.log().record(cause.marker(self.call_id.into()));
        self.error_for(cause)
    }

    fn error_for(&self, cause: CancelCause) -> CallError {
        match cause {
            CancelCause::Caller => CallError::Cancelled,
            CancelCause::Deadline => CallError::TimedOut {
                after: self.expires_at.unwrap_or_default(),
            },
        }
    }

    /// Starts the deadline again after progress, if it is a deadline that progress renews.
    fn renew_deadline(&mut self) {
        if self.deadline.is_renewed_by_progress() {
            let elapsed = self.clock.elapsed();
            let time_left = self.deadline.time_left(elapsed);
            self.expires_at = time_left.map(|time_left| elapsed.saturating_add(time_left));
            self.record_deadline();
        }
    }

    /// Records how much time the call has left.
    fn record_deadline(&self) {
        let Some(expires_at) = self.expires_at else {
            return;
        };
        // Rounded up, or a deadline of 60 s would be recorded as 59.999 s.
        let micros = expires_at.saturating_sub(self.clock.elapsed()).as_micros();
        let ms = u64::try_from(micros.div_ceil(1000)).unwrap_or(u64::MAX);
        let limit = self.deadline.limit();
        let mut limit_ms = limit.and_then(|limit| u64::try_from(limit.as_millis()).ok());
        // The whole limit is recorded only if it differs from the time that is left.
        if limit_ms == Some(ms) {
            limit_ms = None;
        }
        self.log().record(Marker::Deadline {
            id: self.call_id.into(),
            ms,
            limit_ms,
        });
    }

    // Input requests

    /// Answers each input request in turn, and returns the `inputResponses`. The deadline is paused
    /// while the user is asked.
    async fn answer_input_requests(
        &mut self,
        requests: impl Iterator<Item = (impl AsRef<str>, Json<'_>)>,
    ) -> Result<Result<JsonMembers, CallError>, CancelCause> {
        let mut responses = JsonMembers::default();
        for (key, request) in requests {
            let method = request.get_string("method").unwrap_or_default();
            let params = request.get("params");
            let options = self.session.options();
            let result = match input::respond(&method, params, options, self.session.era()) {
                InputResponse::Immediate(result) => result,
                InputResponse::FromUser(answer) => {
                    let pause = self.log().pauses.begin(PauseScope::Call(self.call_id));
                    let result = self.wait(answer).await?;
                    drop(pause);
                    // Lets the clock see the end of the pause before the next request goes out.
                    self.wait(async {}).await?;
                    result
                }
            };
            let Ok(result) = result else {
                // `inputResponses` cannot carry an error, so a refusal ends the call.
                self.give_up(CancelCause::Caller);
                return Ok(Err(CallError::Declined {
                    method: method.into(),
                }));
            };
            responses.insert(key.as_ref(), &result.view());
        }
        Ok(Ok(responses))
    }

    // Tasks

    /// Follows a task to its end. If the client stops following it, the task is cancelled.
    async fn follow_task(&mut self, task: TaskSnapshot<'_>) -> CallResult {
        let era = self.session.era();
        if era == Era::Modern && !self.session.options().declares_modern_tasks() {
            return Err(invalid_answer(
                "a task, though the tasks extension was not declared",
            ));
        }
        let interval = self.on_task_status(&task, DEFAULT_POLL_INTERVAL);
        let followed = match era {
            Era::Legacy => self.follow_legacy_task(&task.id, interval).await,
            Era::Modern => self.follow_modern_task(&task.id, interval).await,
        };
        let error = match followed {
            Err(cause) => self.give_up(cause),
            Ok(Err(error @ (CallError::Declined { .. } | CallError::Http(_)))) => error,
            Ok(outcome) => return outcome,
        };
        let mut cancel = self.send_follow_up(&task_request("tasks/cancel", &task.id));
        _ = timeout(TASK_CANCEL_TIMEOUT, cancel.response()).await;
        Err(error)
    }

    /// For a call that was stopped before the server sent the id of its task: cancels the task when
    /// the id arrives.
    async fn cancel_task_once_created(&self, mut handle: RequestHandle) {
        // Weak, so that a server that never answers does not keep the session open.
        let session = Arc::downgrade(&self.session);
        let call_id = self.call_id;
        let cancelling = tokio::spawn(async move {
            let created = handle.response().await.ok()?;
            let request = task_request("tasks/cancel", &TaskSnapshot::of(created.get("task")?)?.id);
            let mut cancel = session.upgrade()?.send_follow_up(call_id, &request);
            cancel.response().await.ok()
        });
        _ = timeout(TASK_CANCEL_TIMEOUT, cancelling).await;
    }

    /// 2025-11-25: the response to `tasks/result` comes when the task ends, and the server's
    /// questions come on that request's stream. The polls beside it only fetch the status.
    async fn follow_legacy_task(
        &mut self,
        task_id: &str,
        mut interval: Duration,
    ) -> Result<CallResult, CancelCause> {
        let session = self.session.clone();
        let call_id = self.call_id;
        let result_request =
            task_request("tasks/result", task_id).with_meta(meta::PROGRESS_TOKEN, &call_id.into());
        let poll_request = task_request("tasks/get", task_id);
        let mut result = self.send_follow_up(&result_request);
        loop {
            let poll = async {
                sleep(interval).await;
                let mut handle = session.send_follow_up(call_id, &poll_request);
                handle.response().await
            };
            let polled = tokio::select! {
                biased;
                outcome = self.response_with_progress(&mut result) => {
                    if outcome.is_err() {
                        result.close_stream();
                    }
                    return outcome;
                }
                polled = poll => polled,
            };
            if let Ok(reply) = &polled
                && let Some(task) = TaskSnapshot::of(reply.view())
            {
                interval = self.on_task_status(&task, interval);
                if task.status == TaskStatus::Cancelled {
                    return Ok(Err(CallError::CancelledByServer));
                }
            }
        }
    }

    /// 2026-07-28: each poll returns the status and any input requests. The last returns the result.
    async fn follow_modern_task(
        &mut self,
        task_id: &str,
        mut interval: Duration,
    ) -> Result<CallResult, CancelCause> {
        let poll_request = task_request("tasks/get", task_id);
        let mut answered_keys = HashSet::new();
        let mut failed_polls = 0;
        loop {
            self.wait(sleep(interval)).await?;
            let reply = match self.send_task_request(&poll_request).await? {
                Ok(reply) => reply,
                // A task is meant to survive a broken connection.
                Err(CallError::Http(error))
                    if error.status.is_none_or(|status| status >= 500)
                        && failed_polls < MAX_FAILED_POLLS =>
                {
                    failed_polls += 1;
                    continue;
                }
                Err(error) => return Ok(Err(error)),
            };
            failed_polls = 0;
            let Some(task) = TaskSnapshot::of(reply.view()) else {
                return Ok(Err(invalid_answer(
                    "a tasks/get result without taskId or status",
                )));
            };
            interval = self.on_task_status(&task, interval);
            let answer = match task.status {
                TaskStatus::Completed => task.result.map(ResponseBody::Result),
                TaskStatus::Failed => task.error.map(ResponseBody::Error),
                TaskStatus::Cancelled => return Ok(Err(CallError::CancelledByServer)),
                TaskStatus::Working | TaskStatus::InputRequired => {
                    // An input request stays listed for a while after it has been answered.
                    let mut unanswered = Vec::new();
                    for (key, request) in task.input_requests.into_iter().flat_map(Json::members) {
                        if answered_keys.insert(key.to_string()) {
                            unanswered.push((key, request));
                        }
                    }
                    if let Err(error) = self.update_task(task_id, unanswered).await? {
                        return Ok(Err(error));
                    }
                    continue;
                }
            };
            return Ok(match answer {
                Some(answer) => Reply::of(answer).map_err(CallError::Rpc),
                None => Err(invalid_answer(&format!(
                    "a {} task with no result or error",
                    task.status_name
                ))),
            });
        }
    }

    /// Answers a modern task's input requests, and sends the answers with `tasks/update`.
    async fn update_task(
        &mut self,
        task_id: &str,
        requests: Vec<(impl AsRef<str>, Json<'_>)>,
    ) -> Result<Result<(), CallError>, CancelCause> {
        if requests.is_empty() {
            return Ok(Ok(()));
        }
        let responses = match self.answer_input_requests(requests.into_iter()).await? {
            Ok(responses) => responses,
            Err(error) => return Ok(Err(error)),
        };
        let request =
            task_request("tasks/update", task_id).with_member("inputResponses", &responses);
        Ok(self.send_task_request(&request).await?.map(drop))
    }

    /// Sends a request about the task and waits for its response. If the call is stopped meanwhile,
    /// the task is cancelled, and not this request.
    async fn send_task_request(&mut self, request: &Request) -> Result<CallResult, CancelCause> {
        let mut handle = self.send_follow_up(request);
        self.wait(handle.response()).await
    }

    /// Publishes a task's status, and returns the time until the next poll. A changed status counts
    /// as progress.
    fn on_task_status(&mut self, task: &TaskSnapshot, interval: Duration) -> Duration {
        let latest = Some(TaskState {
            id: task.id.to_string(),
            status: task.status_name.to_string(),
            message: task.message.as_deref().map(Into::into),
        });
        let has_changed = self.snapshot.borrow().task != latest;
        if has_changed {
            self.snapshot.send_modify(|snapshot| snapshot.task = latest);
            self.renew_deadline();
        }
        task.poll_interval
            .unwrap_or(interval)
            .max(MIN_POLL_INTERVAL)
    }
}

fn task_request(method: &str, task_id: &str) -> Request {
    Request::new(method).with_member("taskId", &Value::from(task_id))
}

/// `problem` follows the words "the server answered with", and may quote the server.
fn invalid_answer(problem: &str) -> CallError {
    CallError::Invalid {
        problem: text::escape(&text::shorten(problem, 200)).into_owned(),
    }
}

/// Lists the tools into the session's cache, unless another call has just done so.
///
/// The future is boxed, because listing starts calls, whose futures contain this one.
fn refresh_tools<'a>(
    session: &'a Arc<ConnectedSession>,
    request: &'a Request,
    force_listing: bool,
    deadline: Deadline,
) -> BoxFuture<'a, ()> {
    Box::pin(async move {
        let tools = &session.tools;
        let _lock = tools.fetch_lock.lock().await;
        let change_count = session.connection.tool_change_count();
        if !force_listing && !tools.needs_listing(request, change_count) {
            return;
        }
        let listing = fetch_list(session, ListKind::Tools, deadline).await;
        if listing.is_err() {
            // The call may work without a listing. If it does not, the server will say why.
            tools.mark_current(session.connection.tool_change_count());
        }
    })
}

/// Fetches every page of a list, each page under `deadline`.
pub(super) async fn fetch_list(
    session: &Arc<ConnectedSession>,
    kind: ListKind,
    deadline: Deadline,
) -> Result<Listing, CallError> {
    match fetch_pages(session, kind, deadline).await {
        // The cursor expired with the session, so the new session starts from the first page.
        Err(CallError::Http(error)) if error.session_expired => {
            fetch_pages(session, kind, deadline).await
        }
        listing => listing,
    }
}

async fn fetch_pages(
    session: &Arc<ConnectedSession>,
    kind: ListKind,
    deadline: Deadline,
) -> Result<Listing, CallError> {
    let change_count = session.connection.tool_change_count();
    let mut listing = Listing::new();
    let mut seen_cursors = HashSet::new();
    let mut total_bytes = 0;
    let mut request = Request::new(kind.method());
    loop {
        let page = start_call(session, request.deadline(deadline))
            .reply()
            .await?;
        let Some(cursor) = listing.add_page(kind, &page) else {
            break;
        };
        request = Request::new(kind.method()).with_member("cursor", &cursor);
        total_bytes += page.json().len();
        let is_new_cursor = seen_cursors.insert(cursor);
        if !is_new_cursor || seen_cursors.len() >= MAX_PAGES || total_bytes > MAX_MESSAGE {
            listing.is_complete = false;
            break;
        }
    }
    if kind == ListKind::Tools {
        session.tools.store(&mut listing, change_count);
    }
    Ok(listing)
}
