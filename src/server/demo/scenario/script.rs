//! A scenario's script, and the functions that build its steps.

use std::time::Duration;

use serde_json::{Value, json};

use super::error::ScenarioError;
use crate::protocol::{Era, INITIALIZE, JsonRpcId, LISTEN, Revision, jsonrpc, meta};

/// The steps that are still to come.
#[derive(Clone)]
pub(super) struct ScenarioScript {
    steps: std::vec::IntoIter<ScenarioStep>,
    speed: f64,
}

/// One thing that a client or the server does.
#[derive(Clone)]
pub(super) enum ScenarioStep {
    /// From a client to the server.
    ClientSends(ScenarioClient, Value),
    /// From the server, about this request.
    ServerSends(ScriptedRequestKey, Value),
    /// The client closes this request's stream. On stdio there is none.
    CloseStream(ScriptedRequestKey),
    /// The client sends the server SIGTERM. Over HTTP it cannot.
    TerminateServer,
    /// A stdio server sends a request on a real connection, and gets nothing back.
    StallLookup,
    Pause(Duration),
}

/// A request, by its client's name and its id.
pub(super) type ScriptedRequestKey = (&'static str, Value);

/// A client in a script.
#[derive(Clone, Copy)]
pub(super) struct ScenarioClient {
    pub(super) name: &'static str,
    pub(super) version: &'static str,
    pub(super) revision: Revision,
}

impl ScenarioScript {
    pub(super) fn new(steps: Vec<ScenarioStep>, speed: f64) -> Self {
        Self {
            steps: steps.into_iter(),
            speed,
        }
    }

    /// The next step. A pause is returned only when it is over.
    pub(super) async fn next(&mut self) -> Option<ScenarioStep> {
        let step = self.steps.next()?;
        if let ScenarioStep::Pause(length) = step {
            tokio::time::sleep(length.div_f64(self.speed)).await;
        }
        Some(step)
    }
}

/// Checks that the other side's message arrived as it was written.
pub(super) fn expect(message: &Value, received: Option<&[u8]>) -> Result<(), ScenarioError> {
    let expected = message.to_string();
    match received.map(String::from_utf8_lossy) {
        Some(received) if received == expected => Ok(()),
        received => Err(ScenarioError::UnexpectedMessage {
            expected,
            received: received.unwrap_or("nothing".into()).into(),
        }),
    }
}

pub(super) fn pause(millis: u64) -> ScenarioStep {
    ScenarioStep::Pause(Duration::from_millis(millis))
}

/// The `serverInfo` of the server in every script.
pub(super) fn server_info() -> Value {
    json!({ "name": "gateway", "version": "1.4.0" })
}

/// Steps in which this client sends something.
impl ScenarioClient {
    pub(super) fn requests(
        self,
        id: impl Into<Value>,
        method: &str,
        mut params: Value,
    ) -> ScenarioStep {
        if self.is_modern() {
            params["_meta"][meta::PROTOCOL_VERSION] = self.revision.as_str().into();
            params["_meta"][meta::CLIENT_INFO] = self.info();
            params["_meta"][meta::CLIENT_CAPABILITIES] = json!({});
        }
        let message = jsonrpc::request(&to_id(id), method, Some(&params));
        ScenarioStep::ClientSends(self, to_value(&message))
    }

    pub(super) fn notifies(self, name: &str, params: Value) -> ScenarioStep {
        ScenarioStep::ClientSends(self, notification(name, params))
    }

    pub(super) fn initializes(self, id: u32) -> ScenarioStep {
        let params = json!({
            "protocolVersion": self.revision.as_str(),
            "capabilities": {},
            "clientInfo": self.info(),
        });
        self.requests(id, INITIALIZE, params)
    }

    pub(super) fn listens(self, id: &str) -> ScenarioStep {
        self.requests(
            id,
            LISTEN,
            json!({ "notifications": { "toolsListChanged": true } }),
        )
    }

    pub(super) fn calls(self, id: u32, tool: &str, arguments: Value) -> ScenarioStep {
        self.requests(
            id,
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        )
    }

    pub(super) fn cancels(self, id: impl Into<Value>) -> ScenarioStep {
        self.notifies("cancelled", json!({ "requestId": id.into() }))
    }

    pub(super) fn closes_stream(self, id: impl Into<Value>) -> ScenarioStep {
        ScenarioStep::CloseStream((self.name, id.into()))
    }

    pub(super) fn is_modern(self) -> bool {
        self.revision.era() == Era::Modern
    }

    fn info(self) -> Value {
        json!({ "name": self.name, "version": self.version })
    }
}

/// Steps in which the server sends something to this client.
impl ScenarioClient {
    /// A result. A modern one gets `resultType` and the server's name, unless it has its own.
    pub(super) fn gets(self, id: u32, mut result: Value) -> ScenarioStep {
        if self.is_modern()
            && let Some(members) = result.as_object_mut()
        {
            members.entry("resultType").or_insert("complete".into());
            members
                .entry("_meta")
                .or_insert(json!({ meta::SERVER_INFO: server_info() }));
        }
        self.receives(id, to_value(&jsonrpc::result(Some(&to_id(id)), &result)))
    }

    pub(super) fn gets_error(self, id: u32, code: i64, message: &str) -> ScenarioStep {
        let error = json!({ "code": code, "message": message });
        self.receives(id, to_value(&jsonrpc::error(Some(&to_id(id)), &error)))
    }

    /// The request's id is also its progress token.
    pub(super) fn gets_progress(self, id: u32, progress: u32, total: u32) -> ScenarioStep {
        let params = json!({ "progressToken": id, "progress": progress, "total": total });
        self.receives(id, notification("progress", params))
    }

    pub(super) fn gets_acknowledgement(self, id: &str) -> ScenarioStep {
        let params = json!({
            "_meta": { meta::SUBSCRIPTION_ID: id },
            "notifications": { "toolsListChanged": true },
        });
        self.receives(id, notification("subscriptions/acknowledged", params))
    }

    fn receives(self, id: impl Into<Value>, message: Value) -> ScenarioStep {
        ScenarioStep::ServerSends((self.name, id.into()), message)
    }
}

/// The message with the method `notifications/NAME`.
fn notification(name: &str, params: Value) -> Value {
    to_value(&jsonrpc::notification(
        &format!("notifications/{name}"),
        Some(&params),
    ))
}

/// A script writes its ids as numbers or strings.
fn to_id(id: impl Into<Value>) -> JsonRpcId {
    match id.into() {
        Value::String(text) => JsonRpcId::from(text.as_str()),
        number => JsonRpcId::from(number.as_u64().unwrap_or_default()),
    }
}

/// Parses a message that `jsonrpc` has built, so that the two sides can look into it.
fn to_value(message: &str) -> Value {
    serde_json::from_str(message).unwrap_or_default()
}
