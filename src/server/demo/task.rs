//! A task of the demo server. One type serves revision 2025-11-25 and the modern tasks extension.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::input_request::DemoInputRequest;
use super::outcome::{notify, tool_result};
use crate::server::front::Outbox;

/// How many tasks one store keeps.
const MAX_TASKS: usize = 256;
/// How long the server promises to keep a task after its expected end.
const RETENTION: Duration = Duration::from_secs(3600);

/// The most recent tasks, oldest first.
#[derive(Default)]
pub(super) struct DemoTaskStore(Mutex<VecDeque<Arc<DemoTask>>>);

impl DemoTaskStore {
    /// Adds a task. If the store is full, cancels and forgets the oldest.
    pub(super) fn insert(&self, task: Arc<DemoTask>) {
        let mut tasks = self.0.lock();
        if tasks.len() == MAX_TASKS
            && let Some(oldest) = tasks.pop_front()
        {
            oldest.cancel();
        }
        tasks.push_back(task);
    }

    pub(super) fn find(&self, id: &str) -> Option<Arc<DemoTask>> {
        self.0.lock().iter().find(|task| task.id == id).cloned()
    }
}

/// A tool call that runs in the background, and that the client polls.
pub(super) struct DemoTask {
    pub(super) id: String,
    created: SystemTime,
    expected_duration: Duration,
    /// Where a legacy task announces its status. A modern task is only polled.
    legacy_outbox: Option<Outbox>,
    pub(super) state: watch::Sender<DemoTaskState>,
    pub(super) cancelled: CancellationToken,
}

/// The part of a task that changes.
pub(super) struct DemoTaskState {
    pub(super) status: DemoTaskStatus,
    message: String,
    updated: SystemTime,
    /// The client's answer to the latest input request, or why the client refused.
    answer: Option<Result<Value, String>>,
}

/// How far a task has come.
#[derive(Clone)]
pub(super) enum DemoTaskStatus {
    Working,
    InputRequired(DemoInputRequest),
    /// Holds the tool's result, which may have `isError`.
    Done(Value),
    Cancelled,
}

impl DemoTask {
    pub(super) fn new(
        id: String,
        expected_duration: Duration,
        legacy_outbox: Option<Outbox>,
        cancelled: CancellationToken,
    ) -> Self {
        let created = SystemTime::now();
        Self {
            id,
            created,
            expected_duration,
            legacy_outbox,
            state: watch::Sender::new(DemoTaskState {
                status: DemoTaskStatus::Working,
                message: "starting".to_owned(),
                updated: created,
                answer: None,
            }),
            cancelled,
        }
    }

    /// Says what the task is working on.
    pub(super) fn report(&self, message: &str) {
        self.set_status(DemoTaskStatus::Working, message);
    }

    /// Waits in the status `input_required` until [`Self::answer`] is called.
    pub(super) async fn ask(&self, input_request: DemoInputRequest) -> Result<Value, String> {
        self.state.send_modify(|state| state.answer = None);
        self.set_status(
            DemoTaskStatus::InputRequired(input_request),
            "waiting for input",
        );
        let mut changes = self.state.subscribe();
        let state = changes.wait_for(|state| state.answer.is_some()).await;
        state
            .ok()
            .and_then(|state| state.answer.clone())
            .unwrap_or(Ok(Value::Null))
    }

    pub(super) fn answer(&self, answer: Result<Value, String>) {
        self.state.send_modify(|state| state.answer = Some(answer));
        self.report("resuming");
    }

    /// Ends the task with the tool's text, or with the text of its failure.
    pub(super) fn finish(&self, result: Result<String, String>) {
        let is_error = result.is_err();
        let text = result.unwrap_or_else(|failure| failure);
        self.set_status(DemoTaskStatus::Done(tool_result(&text, is_error)), &text);
    }

    /// Returns false if the task had already ended.
    pub(super) fn cancel(&self) -> bool {
        self.cancelled.cancel();
        self.set_status(DemoTaskStatus::Cancelled, "cancelled")
    }

    /// Returns false, and changes nothing, if the task had already ended.
    fn set_status(&self, status: DemoTaskStatus, message: &str) -> bool {
        let is_set = self.state.send_if_modified(|state| {
            if matches!(
                state.status,
                DemoTaskStatus::Done(_) | DemoTaskStatus::Cancelled
            ) {
                return false;
            }
            state.status = status;
            state.message = message.to_owned();
            state.updated = SystemTime::now();
            true
        });
        if is_set && let Some(outbox) = &self.legacy_outbox {
            notify(outbox, "notifications/tasks/status", &self.to_json());
        }
        is_set
    }

    /// The task as `tasks/get` returns it.
    pub(super) fn to_json(&self) -> Value {
        let state = self.state.borrow();
        let is_legacy = self.legacy_outbox.is_some();
        let status = match &state.status {
            DemoTaskStatus::Working => "working",
            DemoTaskStatus::InputRequired(_) => "input_required",
            DemoTaskStatus::Done(result) if is_legacy && result["isError"] == true => "failed",
            DemoTaskStatus::Done(_) => "completed",
            DemoTaskStatus::Cancelled => "cancelled",
        };
        let ttl_key = if is_legacy { "ttl" } else { "ttlMs" };
        let poll_key = if is_legacy {
            "pollInterval"
        } else {
            "pollIntervalMs"
        };
        let timestamp = |time| humantime::format_rfc3339_millis(time).to_string();
        let mut task = json!({
            "taskId": self.id,
            "status": status,
            "statusMessage": state.message,
            "createdAt": timestamp(self.created),
            "lastUpdatedAt": timestamp(state.updated),
            ttl_key: (self.expected_duration + RETENTION).as_millis(),
            poll_key: (self.expected_duration / 10).as_millis().max(10),
        });
        match &state.status {
            // A legacy client gets these through `tasks/result`.
            _ if is_legacy => {}
            DemoTaskStatus::InputRequired(input_request) => {
                task["inputRequests"] = input_request.as_input_requests();
            }
            DemoTaskStatus::Done(result) => {
                task["result"] = result.clone();
                task["result"]["resultType"] = "complete".into();
            }
            DemoTaskStatus::Working | DemoTaskStatus::Cancelled => {}
        }
        task
    }
}
