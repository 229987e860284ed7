//! Builds JSON-RPC messages.
//!
//! A message is built as text, so that ids and payloads go out exactly as they were written.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::id::JsonRpcId;
use super::json::{JsonMembers, JsonText};
use super::{CANCELLED, code};

/// A request, which the peer answers under the same `id`.
pub(crate) fn request(id: &JsonRpcId, method: &str, params: Option<&dyn JsonText>) -> String {
    message(&[
        ("id", Some(id)),
        ("method", Some(&Value::from(method))),
        ("params", params),
    ])
}

/// A notification, which has no id and gets no response.
pub(crate) fn notification(method: &str, params: Option<&dyn JsonText>) -> String {
    message(&[("method", Some(&Value::from(method))), ("params", params)])
}

/// A successful response. Without an `id`, the response has `"id":null`.
pub(crate) fn result(id: Option<&JsonRpcId>, result: &dyn JsonText) -> String {
    message(&[("id", Some(id_or_null(id))), ("result", Some(result))])
}

/// An error response. Without an `id`, the response has `"id":null`.
pub(crate) fn error(id: Option<&JsonRpcId>, error: &dyn JsonText) -> String {
    message(&[("id", Some(id_or_null(id))), ("error", Some(error))])
}

/// The notification that cancels the request `id`.
pub(crate) fn cancellation(id: &JsonRpcId, reason: Option<&str>) -> String {
    let mut params = JsonMembers::default();
    params.insert("requestId", id);
    if let Some(reason) = reason {
        params.insert("reason", &Value::from(reason));
    }
    notification(CANCELLED, Some(&params))
}

fn id_or_null(id: Option<&JsonRpcId>) -> &dyn JsonText {
    match id {
        Some(id) => id,
        None => &Value::Null,
    }
}

/// A message with those of `members` that have a value.
fn message(members: &[(&str, Option<&dyn JsonText>)]) -> String {
    let mut text = String::from(r#"{"jsonrpc":"2.0""#);
    for (key, value) in members {
        if let Some(value) = value {
            text.extend([",\"", key, "\":", &value.json_text()]);
        }
    }
    text.push('}');
    text
}

/// The `error` member of a response that mcptick sends.
#[derive(Clone)]
pub(crate) struct JsonRpcError {
    pub(crate) code: i64,
    message: String,
    data: Option<Value>,
}

impl JsonRpcError {
    pub(crate) fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
        }
    }

    /// The error for a message of more than `limit` bytes.
    pub(crate) fn too_long(limit: usize) -> Self {
        let message = format!(
            "The message is over the limit of {} MiB; send less",
            limit >> 20
        );
        Self::new(code::INVALID_REQUEST, message)
    }

    /// The error for invalid params.
    pub(crate) fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_PARAMS, message)
    }

    /// Sets the error's `data` member.
    pub(crate) fn with_data(self, data: Value) -> Self {
        Self {
            data: Some(data),
            ..self
        }
    }

    /// The response that carries this error.
    pub(crate) fn response(&self, id: Option<&JsonRpcId>) -> String {
        error(id, self)
    }
}

impl JsonText for JsonRpcError {
    fn json_text(&self) -> Cow<'_, str> {
        let mut error = json!({ "code": self.code, "message": self.message });
        if let Some(data) = &self.data {
            error["data"] = data.clone();
        }
        error.to_string().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Json;

    #[test]
    fn ids_and_payloads_are_embedded_as_written() {
        let id = JsonRpcId::of(Json::parse("1.0").unwrap());
        let payload = Json::parse(r#"{"n": 1e400}"#).unwrap();
        assert_eq!(
            request(&id, "a\"b", Some(&payload)),
            r#"{"jsonrpc":"2.0","id":1.0,"method":"a\"b","params":{"n": 1e400}}"#
        );
        assert_eq!(
            result(Some(&id), &payload),
            r#"{"jsonrpc":"2.0","id":1.0,"result":{"n": 1e400}}"#
        );
    }

    #[test]
    fn missing_params_are_left_out_and_a_missing_id_is_null() {
        assert_eq!(notification("a", None), r#"{"jsonrpc":"2.0","method":"a"}"#);
        assert_eq!(
            error(None, &JsonRpcError::invalid_params("no")),
            r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32602,"message":"no"}}"#
        );
    }
}
