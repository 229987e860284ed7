//! Answers that the recording lacks. They let a client use the mock even if it does not send
//! exactly what the recorded client sent.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::request_key::RequestKey;
use super::script::{MockScript, ScriptEntry, ServerAction};
use super::summary::ResponseSummary;
use crate::protocol::{
    ACKNOWLEDGED, DISCOVER, Era, INITIALIZE, Json, JsonMembers, JsonRpcError, JsonRpcId, LISTEN,
    ListKind, Revision, code, jsonrpc, meta, schema,
};
use crate::recording::redact::Redactor;

/// What the mock does in the server's place, and what it tells the user about that on stderr.
pub(super) struct MadeUpAnswer {
    pub(super) action: ServerAction,
    pub(super) note: Option<String>,
}

impl MadeUpAnswer {
    /// A JSON-RPC error. Its reason also goes to stderr.
    pub(super) fn error(id: &JsonRpcId, code: i64, reason: String) -> Self {
        let error = JsonRpcError::new(code, format!("mcptick mock: {reason}"));
        let summary = ResponseSummary::Error { code: Some(code) };
        Self {
            action: ServerAction::respond(error.response(Some(id)), summary),
            note: Some(reason),
        }
    }
}

/// A live request for which no entry of the script can be used.
pub(super) struct UnmatchedRequest<'a> {
    pub(super) id: &'a JsonRpcId,
    pub(super) era: Era,
    pub(super) key: &'a RequestKey,
    pub(super) params: Option<Json<'a>>,
    /// The name of the live client, if one of the recorded clients has it too.
    pub(super) recorded_name: Option<&'a str>,
}

/// The answer to a request that matches no entry.
pub(super) fn answer(script: &MockScript, request: &UnmatchedRequest) -> MadeUpAnswer {
    let UnmatchedRequest { id, era, key, .. } = *request;
    let is_era_missing = if key.method == DISCOVER {
        !script.served_modern_era(request.recorded_name)
    } else {
        era == Era::Modern && !script.supports_modern_era
    };
    if is_era_missing {
        let reason = format!(
            "the recording shows only the legacy era, which starts with initialize, and not {}",
            Revision::FIRST_MODERN
        );
        let mut refusal = MadeUpAnswer::error(id, code::METHOD_NOT_FOUND, reason);
        if let ServerAction::Respond { error_status, .. } = &mut refusal.action {
            // This status makes a modern HTTP client fall back to `initialize`.
            *error_status = Some(400);
        }
        // Most clients probe first, so a refused probe is not worth a note.
        if key.method == DISCOVER {
            refusal.note = None;
        }
        return refusal;
    }
    let mut result = match (&*key.method, key.list_kind()) {
        (LISTEN, _) if era == Era::Modern => return acknowledgement(key),
        ("ping" | "logging/setLevel", _) => json!({}),
        (INITIALIZE, _) => initialize_result(script, request.params),
        (DISCOVER, _) => discover_result(script),
        (_, Some(kind)) if key.params["cursor"].is_null() => {
            json!({ kind.key(): items_used(script, kind, request.recorded_name) })
        }
        _ => return no_match_error(script, id, era, key),
    };
    let describes_server = key.list_kind().is_some() || key.is_handshake();
    if era == Era::Modern {
        result["resultType"] = "complete".into();
        if describes_server {
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
        }
    }
    let summary = ResponseSummary::Result(JsonMembers::default());
    let mut answer = MadeUpAnswer {
        action: ServerAction::respond(jsonrpc::result(Some(id), &result), summary),
        note: None,
    };
    if describes_server {
        let method = &key.method;
        answer.note = Some(format!(
            "the recording has no {method}, so its answer is made up from the rest"
        ));
    }
    answer
}

/// Refuses a legacy request if its entry has a result that only a modern client understands.
pub(super) fn refuse_modern_result(
    id: &JsonRpcId,
    era: Era,
    entry: &ScriptEntry,
) -> Option<MadeUpAnswer> {
    if era == entry.era {
        return None;
    }
    let result_type = entry.result()?.get("resultType")?.string()?;
    if result_type == "complete" {
        return None;
    }
    let reason = format!(
        "{} was recorded with a result of type {result_type}, which needs a client that speaks {}",
        entry.key.title(),
        Revision::FIRST_MODERN
    );
    Some(MadeUpAnswer::error(id, code::INVALID_REQUEST, reason))
}

/// Acknowledges a listen with the filter that it asked for.
fn acknowledgement(key: &RequestKey) -> MadeUpAnswer {
    let filter = key
        .params
        .get("notifications")
        .cloned()
        .unwrap_or_else(|| json!({}));
    // The playback puts in the id of the listen.
    let params = json!({ "notifications": filter, "_meta": { meta::SUBSCRIPTION_ID: null } });
    let message = jsonrpc::notification(ACKNOWLEDGED, Some(&params));
    MadeUpAnswer {
        action: ServerAction::SendListenStatus(message.into()),
        note: None,
    }
}

/// An error that names the most similar recorded request, and how it differs.
fn no_match_error(script: &MockScript, id: &JsonRpcId, era: Era, key: &RequestKey) -> MadeUpAnswer {
    // The reason goes to the client's log, where the secrets of the recording must not appear.
    let redactor = Redactor::new(&[], Vec::new()).for_report();
    let live = key.redacted(&redactor);
    let mut reason = format!("the recording has no such {}", live.title());
    let mut code = code::METHOD_NOT_FOUND;
    if let Some(nearest) = script.nearest(key) {
        let recorded = nearest.key.redacted(&redactor);
        let difference = if nearest.key == *key && nearest.era != era {
            "it was made after initialize, in the legacy era".to_owned()
        } else {
            live.describe_differences(&recorded)
        };
        reason += &format!(
            ". The nearest is {} on line {}: {difference}",
            recorded.title(),
            nearest.line_number
        );
        if nearest.key.method == key.method {
            code = code::INVALID_PARAMS;
        }
    }
    MadeUpAnswer::error(id, code, reason)
}

fn initialize_result(script: &MockScript, params: Option<Json>) -> Value {
    let requested =
        params.and_then(|params| Revision::named(&params.get_string("protocolVersion")?));
    let revision = match requested {
        Some(revision) if revision.era() == Era::Legacy => revision,
        _ => Revision::V2025_11_25,
    };
    let mut result = capabilities_and_instructions(script);
    result["protocolVersion"] = revision.as_str().into();
    result["serverInfo"] = server_info(script);
    result
}

fn discover_result(script: &MockScript) -> Value {
    let mut result = capabilities_and_instructions(script);
    result["supportedVersions"] = json!([Revision::FIRST_MODERN.as_str()]);
    result["_meta"] = json!({ meta::SERVER_INFO: server_info(script) });
    result
}

/// What the handshakes of both eras have in common. It comes from the other era's handshake, or
/// else from the methods that the recorded client used.
fn capabilities_and_instructions(script: &MockScript) -> Value {
    let recorded = |name| {
        let mut handshakes = script.requests().filter(|entry| entry.key.is_handshake());
        handshakes.find_map(|entry| schema::value_of(entry.result()?.get(name)?))
    };
    let capabilities = recorded("capabilities").unwrap_or_else(|| capabilities_used(script));
    let mut result = json!({ "capabilities": capabilities });
    if let Some(instructions) = recorded("instructions") {
        result["instructions"] = instructions;
    }
    result
}

fn capabilities_used(script: &MockScript) -> Value {
    let mut capabilities = json!({});
    for capability in ListKind::ALL.map(ListKind::capability) {
        if script
            .requests()
            .any(|entry| entry.key.method.split('/').next() == Some(capability))
        {
            capabilities[capability] = json!({});
        }
    }
    capabilities
}

fn server_info(script: &MockScript) -> Value {
    let recorded = script.requests().find_map(|entry| {
        let result = entry.result()?;
        let in_meta = result
            .get("_meta")
            .and_then(|result_meta| result_meta.get(meta::SERVER_INFO));
        schema::value_of(in_meta.or(result.get("serverInfo"))?)
    });
    recorded
        .unwrap_or_else(|| json!({ "name": "mcptick-mock", "version": env!("CARGO_PKG_VERSION") }))
}

/// List items, with names only, for what the recorded client of this name used. Without a name,
/// for what any recorded client used.
fn items_used(script: &MockScript, kind: ListKind, client_name: Option<&str>) -> Vec<Value> {
    let names_used = |method: &str| -> BTreeSet<_> {
        script
            .requests()
            .filter(|entry| entry.key.method == method)
            .filter(|entry| client_name.is_none() || entry.sender.name.as_deref() == client_name)
            .filter_map(|entry| entry.key.subject())
            .collect()
    };
    let tool = |name| json!({ "name": name, "inputSchema": { "type": "object" } });
    let resource = |uri| json!({ "uri": uri, "name": uri });
    let prompt = |name| json!({ "name": name });
    match kind {
        ListKind::Tools => names_used("tools/call").into_iter().map(tool).collect(),
        ListKind::Resources => names_used("resources/read")
            .into_iter()
            .map(resource)
            .collect(),
        ListKind::Prompts => names_used("prompts/get").into_iter().map(prompt).collect(),
        ListKind::Templates => Vec::new(),
    }
}
