//! The messages that a replay makes itself, and the recorded ones that it must edit.

use std::time::Duration;

use crate::client::ScriptedClient;
use crate::protocol::{Json, JsonMembers, JsonRpcId, jsonrpc, meta};

/// How long an HTTP server may take to accept a notification, or to answer an extra `tools/list`.
pub(super) const DELIVERY_LIMIT: Duration = Duration::from_secs(10);

/// One member of a message's `params`.
pub(super) fn param<'a>(message: &'a str, key: &str) -> Option<Json<'a>> {
    Json::parse(message).ok()?.at(&["params", key])
}

/// A message whose `params` have been changed by `edit`.
pub(super) fn edit_params(message: &str, edit: impl FnOnce(&mut JsonMembers)) -> String {
    let mut message = Json::parse(message)
        .map(JsonMembers::from)
        .unwrap_or_default();
    let mut params = message
        .get("params")
        .map(JsonMembers::from)
        .unwrap_or_default();
    edit(&mut params);
    message.set("params", params.to_string());
    message.to_string()
}

/// The notification that cancels the request `id`: the `recorded` one, if that names this id.
pub(super) fn cancel_notification(id: &JsonRpcId, recorded: Option<String>) -> String {
    if let Some(recorded) = recorded
        && param(&recorded, "requestId").is_some_and(|named| named.text() == id.json())
    {
        return recorded;
    }
    jsonrpc::cancellation(id, None)
}

/// A request that is not in the recording. It takes its `_meta` from the recorded request
/// `meta_source`. `cursor` is JSON.
pub(super) fn extra_request(
    client: &ScriptedClient,
    method: &str,
    meta_source: &str,
    cursor: Option<String>,
) -> String {
    let mut params = JsonMembers::default();
    if let Some(cursor) = cursor {
        params.set("cursor", cursor);
    }
    let mut request_meta = param(meta_source, "_meta")
        .map(JsonMembers::from)
        .unwrap_or_default();
    request_meta.remove(meta::PROGRESS_TOKEN);
    if !request_meta.is_empty() {
        params.set("_meta", request_meta.to_string());
    }
    jsonrpc::request(&extra_id(client), method, Some(&params))
}

/// The recorded request `round`, which answered the input requests in `recorded_result`, changed
/// to fit the `input_requests` and `state` that the server sent this time.
pub(super) fn input_round(
    round: &str,
    recorded_result: Option<&str>,
    input_requests: Option<Json>,
    state: Option<Json>,
) -> String {
    let recorded_result = recorded_result.and_then(|result| Json::parse(result).ok());
    let recorded_state = recorded_result.and_then(|result| result.get_string("requestState"));
    // If the recorded client changed or dropped the state, the replay repeats that mistake.
    let returned_same_state = param(round, "requestState").and_then(Json::string) == recorded_state;

    let old_keys = keys_of(recorded_result.and_then(|result| result.get("inputRequests")));
    let new_keys = keys_of(input_requests);
    let only_old = old_keys.iter().filter(|key| !new_keys.contains(key));
    let only_new = new_keys.iter().filter(|key| !old_keys.contains(key));

    edit_params(round, |params| {
        if returned_same_state {
            match state {
                Some(state) => params.set("requestState", state.compact()),
                None => params.remove("requestState"),
            }
        }
        let Some(mut responses) = params.get("inputResponses").map(JsonMembers::from) else {
            return;
        };
        // The server may make new keys in each run. They are paired with the old keys in order.
        for (old_key, new_key) in only_old.zip(only_new) {
            if let Some(response) = responses.get(old_key).map(Json::compact) {
                responses.remove(old_key);
                responses.set(new_key, response);
            }
        }
        params.set("inputResponses", responses.to_string());
    })
}

/// A copy of the `first` request of a test's step, with a new id and with this round's answers.
pub(super) fn written_round(
    client: &ScriptedClient,
    first: &str,
    responses: &JsonMembers,
    state: Option<Json>,
) -> String {
    let round = edit_params(first, |params| {
        if !responses.is_empty() {
            params.insert("inputResponses", responses);
        }
        if let Some(state) = state {
            params.set("requestState", state.compact());
        }
    });
    let mut round = Json::parse(&round)
        .map(JsonMembers::from)
        .unwrap_or_default();
    round.insert("id", &extra_id(client));
    round.to_string()
}

fn extra_id(client: &ScriptedClient) -> JsonRpcId {
    JsonRpcId::from(format!("replay:{}", client.unused_id()).as_str())
}

pub(super) fn keys_of(object: Option<Json>) -> Vec<String> {
    let members = object.into_iter().flat_map(Json::members);
    members.map(|(key, _)| key.into_owned()).collect()
}
