//! What the server sends, and the ways in which a request can end.

use std::sync::Arc;

use serde_json::{Value, json};

pub(super) use crate::wire::code;
use crate::wire::{Id, Json};

/// What the server wants from its transport.
#[derive(Clone)]
pub(super) enum Output {
    /// Anything but a response, and not always a message.
    Line(String),
    /// A response, and its code if it is an error.
    Response(String, Option<i64>),
    /// Close the connection, but not the stream that it carries.
    HangUp,
    Crash,
}

/// Where outputs go. It never waits, whatever the client does.
pub(super) trait Sink: Send + Sync {
    fn send(&self, output: Output);

    fn notify(&self, method: &str, params: Value) {
        let message = json!({ "jsonrpc": "2.0", "method": method, "params": params });
        self.send(Output::Line(message.to_string()));
    }
}

pub(super) type Outbox = Arc<dyn Sink>;

pub(super) type Outcome<T = Value> = Result<T, Stop>;

/// Why a request ends short of its usual result.
#[derive(Clone)]
pub(super) enum Stop {
    Refused(Refusal),
    /// A tool's own failure, which is a result with `isError`.
    Failed(String),
    /// The client is to ask again, with what this result asks for.
    InputRequired(Value),
    /// There will be no response.
    Silent,
}

/// A JSON-RPC error.
#[derive(Clone)]
pub(super) struct Refusal {
    pub(super) code: i64,
    message: String,
    data: Option<Value>,
}

impl Refusal {
    pub(super) fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_PARAMS, message)
    }

    pub(super) fn with(self, data: Value) -> Self {
        Self { data: Some(data), ..self }
    }

    pub(super) fn response(&self, id: Option<&Id>) -> String {
        let mut error = json!({ "code": self.code, "message": self.message });
        if let Some(data) = &self.data {
            error["data"] = data.clone();
        }
        response(id, "error", &error)
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// Written as text, so that the id goes back exactly as it came.
pub(super) fn response(id: Option<&Id>, key: &str, value: &Value) -> String {
    let id = id.map_or_else(|| "null".to_owned(), Id::json);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}}}"#)
}

pub(super) fn tool_result(text: &str, is_error: bool) -> Value {
    json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
}

/// JSON from the client, or null if it is missing or is more than a `Value` can hold.
pub(super) fn value(json: Option<Json>) -> Value {
    json.and_then(|json| serde_json::from_str(json.text()).ok()).unwrap_or_default()
}
