//! Changes to the recorded entries, so that a live client is not led to requests that have no answer.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::request_key::RequestKey;
use super::script::{ScriptEntry, ServerAction};
use super::summary::ResponseSummary;
use crate::protocol::{DISCOVER, Era, Json, ResponseBody, TaskSnapshot, jsonrpc};

/// Removes the entries that the mock cannot follow up, and adds those that a client may need.
pub(super) fn adapt_entries(entries: &mut Vec<ScriptEntry>) {
    remove_failed_attempts(entries);
    remove_misleading_probes(entries);
    let polls = final_task_polls(entries);
    entries.extend(polls);
}

/// Removes a request that was refused and then sent again after a login, or on another transport.
/// The mock can repeat neither of those.
fn remove_failed_attempts(entries: &mut Vec<ScriptEntry>) {
    let last_line_numbers: HashMap<_, _> = entries
        .iter()
        .map(|entry| (entry.key.clone(), entry.line_number))
        .collect();
    entries.retain(|entry| {
        let is_refused = match entry.error_status() {
            Some(404) => entry.key.is_handshake(),
            status => matches!(status, Some(401 | 403 | 405)),
        };
        !is_refused || last_line_numbers[&entry.key] == entry.line_number
    });
}

/// Removes a successful `server/discover` if all other requests are legacy, either in the whole
/// recording or from the probe's own client. The probe would make a live client modern, and the mock
/// could then answer none of its requests.
fn remove_misleading_probes(entries: &mut Vec<ScriptEntry>) {
    let mut eras = HashSet::new();
    let mut eras_by_client = HashSet::new();
    for entry in entries.iter() {
        if entry.id.is_some() && !entry.key.is_handshake() {
            eras.insert(entry.era);
            eras_by_client.insert((entry.sender.name.clone(), entry.era));
        }
    }
    let is_recording_legacy = eras.contains(&Era::Legacy) && !eras.contains(&Era::Modern);
    entries.retain(|entry| {
        if entry.key.method != DISCOVER || !entry.has_result() {
            return true;
        }
        let client_used = |era| eras_by_client.contains(&(entry.sender.name.clone(), era));
        let is_client_legacy = client_used(Era::Legacy) && !client_used(Era::Modern);
        !is_recording_legacy && !is_client_legacy
    });
}

/// A `tasks/get` for each task whose end the server announced in a notification. The recorded
/// client may not have polled again, but a live client may.
fn final_task_polls(entries: &[ScriptEntry]) -> Vec<ScriptEntry> {
    let mut polls = HashMap::new();
    for entry in entries {
        for action in entry.on_message.actions() {
            if let ServerAction::SendTaskStatus(_, status) = action
                && let Some(poll) = final_poll(entry, status.view())
            {
                polls.insert(poll.key.clone(), poll);
            }
        }
    }
    polls.into_values().collect()
}

/// A `tasks/get` that is answered with `status`, if that says that the task has ended.
fn final_poll(cause: &ScriptEntry, status: Json) -> Option<ScriptEntry> {
    let task = TaskSnapshot::of(status)?;
    if !matches!(&*task.status_name, "completed" | "failed" | "cancelled") {
        return None;
    }
    let key = RequestKey {
        method: "tasks/get".to_owned(),
        params: json!({ "taskId": task.id }),
    };
    let mut poll = ScriptEntry::new(key, cause.era);
    poll.sender = cause.sender.clone();
    let summary = ResponseSummary::of(ResponseBody::Result(status));
    let action = ServerAction::respond(jsonrpc::result(None, &status), summary);
    poll.on_message.push(None, action);
    Some(poll)
}
