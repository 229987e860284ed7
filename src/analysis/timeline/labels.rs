//! Short texts that describe a call.

use crate::analysis::model::{CallRecord, CallStatus, Outcome, StopCause};
use crate::text;

/// The most characters that are shown of a JSON-RPC id.
const MAX_ID: usize = 80;

/// For a late answer, words such as `+1.0s after cancel`.
pub(crate) fn lateness(status: &CallStatus) -> Option<String> {
    if !status.is_measured {
        return None;
    }
    let (delay, cause) = status.lateness()?;
    let cause = match cause {
        StopCause::Cancel => "cancel",
        StopCause::Deadline => "deadline",
    };
    Some(format!("+{} after {cause}", text::duration(delay)))
}

/// The most useful fact about a call besides its outcome, if there is one.
pub(crate) fn remark(status: &CallStatus) -> Option<String> {
    let state = &status.state;
    if let Some(action) = status.fault {
        Some(format!("fault: {action}"))
    } else if let Some(lateness) = lateness(status) {
        Some(lateness)
    } else if let Some(code) = state.http_error {
        match status.outcome {
            Outcome::Error => Some(format!("HTTP {code}")),
            _ => Some(format!("after HTTP {code}")),
        }
    } else if state.task.is_some() {
        Some("task".to_owned())
    } else if state.retries > 0 {
        Some(text::count(state.retries + 1, "round"))
    } else {
        None
    }
}

/// The request's JSON-RPC id, shortened and escaped.
pub(crate) fn id_label(request: &CallRecord) -> String {
    text::escape(&text::shorten(&request.id.to_string(), MAX_ID)).into_owned()
}

/// The request's method, and the tool, prompt or resource that it names. The text is escaped.
pub(crate) fn request_label(request: &CallRecord) -> String {
    match &request.subject {
        Some(subject) => text::escape(&format!("{} {subject}", request.method)).into_owned(),
        None => text::escape(&request.method).into_owned(),
    }
}
