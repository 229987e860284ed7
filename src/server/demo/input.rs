//! Asking the client for input in the middle of a call.
//!
//! A legacy call sends a request and waits. A modern call stops with `input_required`. When the
//! client retries, the tool runs again from its start, and this time finds the answer in the params.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use super::input_request::DemoInputRequest;
use super::outcome::{MethodError, MethodResult};
use super::request::DemoRequest;
use crate::protocol::{Era, JsonRpcError};

/// Creates an input request, if the client has declared the capability to answer it.
pub(super) fn prepare(
    request: &DemoRequest,
    key: &'static str,
    method: &'static str,
    params: Value,
) -> MethodResult<DemoInputRequest> {
    let capability = method.split('/').next().unwrap_or_default();
    let declared = &request.capabilities()[capability];
    let (is_declared, needed) = match params["mode"].as_str() {
        // An empty `elicitation` capability means forms only.
        Some("form") if *declared == json!({}) => (true, json!({})),
        Some(mode) => (declared[mode].is_object(), json!({ mode: {} })),
        None => (declared.is_object(), json!({})),
    };
    if !is_declared {
        return Err(request.missing_capability(json!({ capability: needed })));
    }
    Ok(DemoInputRequest {
        key,
        method,
        params,
    })
}

/// Sends a legacy input request on the stream of `request`. An error says why the client refused.
pub(super) async fn send_legacy(
    request: &DemoRequest,
    input_request: &DemoInputRequest,
) -> Result<Value, String> {
    let DemoInputRequest { method, params, .. } = input_request;
    let answer = request
        .client
        .send_request(&request.outbox, method, params)
        .await;
    answer.map_err(|error| {
        let reason = error["message"].as_str().unwrap_or("no reason given");
        format!("The client refused {method}: {reason}")
    })
}

/// Asks for input in a call that asks only once, and so needs no `requestState`.
pub(super) async fn ask_once(
    request: &DemoRequest,
    input_request: DemoInputRequest,
) -> MethodResult {
    if request.params.get("requestState").is_some() {
        return Err(JsonRpcError::invalid_params("This call was given no requestState").into());
    }
    ask(request, &input_request, None).await
}

async fn ask(
    request: &DemoRequest,
    input_request: &DemoInputRequest,
    request_state: Option<String>,
) -> MethodResult {
    if request.era() == Era::Legacy {
        let answer = request
            .unless_cancelled(send_legacy(request, input_request))
            .await?;
        return answer.map_err(MethodError::ToolFailed);
    }
    if let Some(answer) = request.params["inputResponses"].get(input_request.key) {
        return Ok(answer.clone());
    }
    let input_requests = input_request.as_input_requests();
    let mut result = json!({ "resultType": "input_required", "inputRequests": input_requests });
    if let Some(request_state) = request_state {
        result["requestState"] = request_state.into();
    }
    Err(MethodError::InputRequired(result))
}

/// Several input requests in one call. The earlier answers travel in a signed `requestState`.
pub(super) struct InputSequence<'a> {
    request: &'a DemoRequest,
    answers: Map<String, Value>,
}

impl<'a> InputSequence<'a> {
    /// Starts with the answers of the earlier rounds, if there were any.
    pub(super) fn resume(request: &'a DemoRequest) -> Result<Self, JsonRpcError> {
        let params = &request.params;
        let is_first_round =
            params.get("requestState").is_none() && params.get("inputResponses").is_none();
        let answers = if is_first_round {
            Map::new()
        } else {
            earlier_answers(request).ok_or_else(|| {
                JsonRpcError::invalid_params("The requestState is missing or was altered")
            })?
        };
        Ok(Self { request, answers })
    }

    pub(super) async fn ask(&mut self, input_request: DemoInputRequest) -> MethodResult {
        if let Some(answer) = self.answers.get(input_request.key) {
            return Ok(answer.clone());
        }
        let payload = STANDARD.encode(json!(self.answers).to_string());
        let request_state = format!("{payload}.{}", self.request.state().sign(&payload));
        let answer = ask(self.request, &input_request, Some(request_state)).await?;
        self.answers
            .insert(input_request.key.to_owned(), answer.clone());
        Ok(answer)
    }
}

/// The answers in a request's `requestState`, if its signature is right.
fn earlier_answers(request: &DemoRequest) -> Option<Map<String, Value>> {
    let (payload, signature) = request.params["requestState"].as_str()?.split_once('.')?;
    if request.state().sign(payload) != signature {
        return None;
    }
    serde_json::from_slice(&STANDARD.decode(payload).ok()?).ok()
}
