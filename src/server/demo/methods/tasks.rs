//! The `tasks/*` methods, and the start of a task.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::protocol::{Era, JsonRpcError, Revision, code, meta};
use crate::server::demo::input;
use crate::server::demo::outcome::{MethodError, MethodResult};
use crate::server::demo::request::DemoRequest;
use crate::server::demo::task::{DemoTask, DemoTaskStatus, DemoTaskStore};

/// The name of the modern era's tasks extension.
pub(super) const EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// Turns a tool call into a task. Returns the task, and the result that tells the client of it.
pub(super) fn create(
    request: &DemoRequest,
    expected_duration: Duration,
) -> MethodResult<(Arc<DemoTask>, Value)> {
    require_support(request)?;
    let is_legacy = request.era() == Era::Legacy;
    if is_legacy && !request.params["task"].is_object() {
        let message = "This tool must be called as a task";
        return Err(JsonRpcError::new(code::METHOD_NOT_FOUND, message).into());
    }
    let id = request.state().fresh_id();
    // A legacy task ends with its session. A modern task outlives its connection.
    let task = Arc::new(if is_legacy {
        let link = &request.client.link;
        DemoTask::new(
            id,
            expected_duration,
            Some(link.outbox.clone()),
            link.closed.child_token(),
        )
    } else {
        DemoTask::new(id, expected_duration, None, CancellationToken::new())
    });
    store(request).insert(task.clone());
    let mut result = task.to_json();
    if is_legacy {
        result = json!({ "task": result });
    } else {
        result["resultType"] = "task".into();
    }
    Ok((task, result))
}

pub(super) fn get(request: &DemoRequest) -> MethodResult {
    Ok(find(request)?.to_json())
}

/// Answers `tasks/result` once the task has ended. Until then, the task's input requests are sent
/// on this request's stream.
pub(super) async fn result(request: &DemoRequest) -> MethodResult {
    let task = find(request)?;
    let related = json!({ meta::RELATED_TASK: { "taskId": task.id } });
    let mut changes = task.state.subscribe();
    let wait_for_end = async {
        loop {
            let status = changes.borrow_and_update().status.clone();
            match status {
                DemoTaskStatus::Working => _ = changes.changed().await,
                DemoTaskStatus::InputRequired(mut input_request) => {
                    input_request.params["_meta"] = related.clone();
                    tokio::select! {
                        answer = input::send_legacy(request, &input_request) => task.answer(answer),
                        // The task was cancelled, or answered through another `tasks/result`.
                        _ = changes.changed() => {}
                    }
                }
                DemoTaskStatus::Done(mut result) => {
                    result["_meta"] = related;
                    return Ok(result);
                }
                DemoTaskStatus::Cancelled => {
                    return Err(JsonRpcError::invalid_params("The task was cancelled").into());
                }
            }
        }
    };
    request.unless_cancelled(wait_for_end).await?
}

/// Answers `tasks/update`, with which a modern client gives a task its input.
pub(super) fn update(request: &DemoRequest) -> MethodResult {
    let task = find(request)?;
    let answers = request.params["inputResponses"].as_object();
    let answers = answers
        .ok_or_else(|| JsonRpcError::invalid_params("`inputResponses` must be an object"))?;
    let status = task.state.borrow().status.clone();
    if let DemoTaskStatus::InputRequired(input_request) = status
        && let Some(answer) = answers.get(input_request.key)
    {
        task.answer(Ok(answer.clone()));
    }
    Ok(json!({}))
}

pub(super) fn cancel(request: &DemoRequest) -> MethodResult {
    let task = find(request)?;
    let was_running = task.cancel();
    match request.era() {
        Era::Modern => Ok(json!({})),
        Era::Legacy if was_running => Ok(task.to_json()),
        Era::Legacy => Err(JsonRpcError::invalid_params("The task has already ended").into()),
    }
}

/// Fails unless the client's revision has tasks and, in the modern era, it declared the extension.
pub(super) fn require_support(request: &DemoRequest) -> Result<(), MethodError> {
    if request.revision < Revision::V2025_11_25 {
        let message = format!("Revision {} has no tasks", request.revision);
        return Err(JsonRpcError::new(code::METHOD_NOT_FOUND, message).into());
    }
    if request.era() == Era::Modern && !request.capabilities()["extensions"][EXTENSION].is_object()
    {
        return Err(request.missing_capability(json!({ "extensions": { EXTENSION: {} } })));
    }
    Ok(())
}

fn store(request: &DemoRequest) -> &DemoTaskStore {
    match request.era() {
        Era::Legacy => &request.client.tasks,
        Era::Modern => &request.state().tasks,
    }
}

fn find(request: &DemoRequest) -> MethodResult<Arc<DemoTask>> {
    require_support(request)?;
    let id = request.required_string("taskId")?;
    let task = store(request).find(id);
    Ok(task.ok_or_else(|| JsonRpcError::invalid_params(format!("Unknown task: {id}")))?)
}
