//! Answers what a server may request from the client: `ping`, roots, elicitation and sampling.
//!
//! A legacy server sends these as requests of its own. A modern server lists them in `inputRequests`.

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::options::Options;
use super::question::{Answer, Question, QuestionKind};
use super::reply::Reply;
use crate::protocol::{Era, Json, JsonMembers, JsonRpcError, code, meta};

/// The error code with which a client refuses a sampling request, by the specification.
const USER_REJECTED: i64 = -1;

/// The `result` of a server's request, as JSON on one line, or the `error`.
pub(super) type InputResult = Result<Reply, JsonRpcError>;

/// How a server's request is answered.
pub(super) enum InputResponse {
    Immediate(InputResult),
    /// The user is asked when this future is first polled.
    FromUser(BoxFuture<'static, InputResult>),
}

/// Whether a server's request with this method needs the user's answer.
pub(crate) fn is_question(method: &str) -> bool {
    matches!(method, "elicitation/create" | "sampling/createMessage")
}

/// Decides how to answer a server's request.
///
/// Only what the client declared in `era` is answered. So a client that declares the capabilities of
/// some host refuses what that host would refuse.
pub(super) fn respond(
    method: &str,
    params: Option<Json>,
    options: &Options,
    era: Era,
) -> InputResponse {
    let declared = options.capabilities_in(era);
    let kind = match method {
        "ping" => return InputResponse::Immediate(Ok(json!({}).into())),
        "roots/list" if declared["roots"].is_object() => {
            let roots: Value = options.roots.iter().map(|uri| root(uri)).collect();
            return InputResponse::Immediate(Ok(json!({ "roots": roots }).into()));
        }
        "elicitation/create" => elicitation_kind(params, &declared["elicitation"]),
        "sampling/createMessage" => sampling_kind(params, &declared["sampling"]),
        _ => Err(method_not_found()),
    };
    match kind.and_then(|kind| ask_user(kind, params, options)) {
        Ok(answer) => InputResponse::FromUser(answer),
        Err(refusal) => InputResponse::Immediate(Err(refusal)),
    }
}

fn ask_user(
    kind: QuestionKind,
    params: Option<Json>,
    options: &Options,
) -> Result<BoxFuture<'static, InputResult>, JsonRpcError> {
    let answerer = options.answerer.clone().ok_or_else(method_not_found)?;
    let params = params.ok_or_else(|| JsonRpcError::invalid_params("No params"))?;
    let question = Question {
        kind,
        params: params.into(),
    };
    // The answerer runs only when the future is polled, because our caller may hold a lock that the
    // answerer needs.
    Ok(Box::pin(async move {
        result_of(kind, answerer.ask(question).await)
    }))
}

fn method_not_found() -> JsonRpcError {
    JsonRpcError::new(code::METHOD_NOT_FOUND, "Method not found")
}

/// The kind of an elicitation, if the `declared` capability allows that kind.
fn elicitation_kind(params: Option<Json>, declared: &Value) -> Result<QuestionKind, JsonRpcError> {
    let modes = declared.as_object().ok_or_else(method_not_found)?;
    let allows_url = modes.contains_key("url");
    // A capability that names no mode allows forms.
    let allows_form = modes.contains_key("form") || !allows_url;
    let mode = params.and_then(|params| params.get_string("mode"));
    match mode.as_deref() {
        Some("url") if allows_url => Ok(QuestionKind::Url),
        Some("form") | None if allows_form => Ok(QuestionKind::Form),
        _ => Err(JsonRpcError::invalid_params(
            "That elicitation mode was not declared",
        )),
    }
}

/// Checks that the `declared` capability allows a sampling request with these params.
fn sampling_kind(params: Option<Json>, declared: &Value) -> Result<QuestionKind, JsonRpcError> {
    let features = declared.as_object().ok_or_else(method_not_found)?;
    let has_param = |key| {
        params
            .and_then(|params| params.get(key))
            .is_some_and(|value| !value.is_null())
    };
    if (has_param("tools") || has_param("toolChoice")) && !features.contains_key("tools") {
        return Err(JsonRpcError::invalid_params(
            "Sampling with tools was not declared",
        ));
    }
    Ok(QuestionKind::Sampling)
}

/// If the request's `params` name a related task, names that task in the `result` too.
pub(super) fn with_related_task(result: Reply, params: Option<&Reply>) -> Reply {
    let Some(task) = params.and_then(|params| params.get("_meta")?.get(meta::RELATED_TASK)) else {
        return result;
    };
    let mut members = JsonMembers::from(result.view());
    let mut result_meta = members
        .get("_meta")
        .map(JsonMembers::from)
        .unwrap_or_default();
    result_meta.set(meta::RELATED_TASK, task.compact());
    members.insert("_meta", &result_meta);
    Reply::from_text(&members.to_string())
}

/// The response that carries the user's `answer` to a question of this `kind`.
fn result_of(kind: QuestionKind, answer: Answer) -> InputResult {
    let result = match (kind, answer) {
        (QuestionKind::Form, Answer::Accept(content)) => {
            let mut result = JsonMembers::default();
            result.insert("action", &json!("accept"));
            result.set("content", content.view().compact());
            return Ok(Reply::from_text(&result.to_string()));
        }
        (QuestionKind::Sampling, Answer::Accept(reply)) => match reply.view().string() {
            Some(text) => json!({
                "role": "assistant",
                "content": { "type": "text", "text": text },
                "model": "mcptick-user",
                "stopReason": "endTurn",
            }),
            None => return Ok(Reply::from_text(&reply.view().compact())),
        },
        (QuestionKind::Sampling, _) => {
            return Err(JsonRpcError::new(
                USER_REJECTED,
                "User rejected sampling request",
            ));
        }
        (QuestionKind::Url, Answer::Accept(_)) => json!({ "action": "accept" }),
        (_, Answer::Decline) => json!({ "action": "decline" }),
        (_, Answer::Cancel) => json!({ "action": "cancel" }),
    };
    Ok(result.into())
}

/// An item of the `roots/list` result. Its name is the last segment of `uri`.
fn root(uri: &str) -> Value {
    let name = uri
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or_default();
    json!({ "uri": uri, "name": percent_encoding::percent_decode_str(name).decode_utf8_lossy() })
}
