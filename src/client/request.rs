//! Building requests. The caller's JSON is kept as text, so numbers and key order do not change.

use serde::Serialize;
use serde_json::Value;

use super::deadline::Deadline;
use super::error::InvalidParams;
use super::options::Options;
use crate::protocol::{
    Era, INITIALIZE, Json, JsonMembers, JsonRpcId, JsonText, LISTEN, Revision, jsonrpc, meta,
};
use crate::transport::OutgoingMessage;

/// A request that has not been sent yet.
///
/// Params and arguments are anything that serializes to a JSON object. Pass a
/// [`RawValue`](serde_json::value::RawValue) to send numbers and key order exactly as written.
#[derive(Clone, Debug)]
pub struct Request {
    pub(super) method: String,
    params: JsonMembers,
    pub(super) deadline: Option<Deadline>,
    pub(super) prefers_task: bool,
    /// The `Mcp-Param-*` headers that the tool's definition requires.
    param_headers: Vec<(String, String)>,
}

impl Request {
    /// A request without params.
    pub fn new(method: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            params: JsonMembers::default(),
            deadline: None,
            prefers_task: false,
            param_headers: Vec::new(),
        }
    }

    /// A request with params. Keys that they set in `_meta` win over the client's own.
    pub fn with_params(
        method: impl Into<String>,
        params: &(impl Serialize + ?Sized),
    ) -> Result<Self, InvalidParams> {
        Ok(Self {
            params: members_of(params)?,
            ..Self::new(method)
        })
    }

    /// A `tools/call`.
    pub fn tool(name: &str, arguments: &(impl Serialize + ?Sized)) -> Result<Self, InvalidParams> {
        let request = Self::new("tools/call").with_member("name", &Value::from(name));
        Ok(request.with_member("arguments", &members_of(arguments)?))
    }

    /// A `resources/read`.
    pub fn resource(uri: &str) -> Self {
        Self::new("resources/read").with_member("uri", &Value::from(uri))
    }

    /// A `prompts/get`.
    pub fn prompt(
        name: &str,
        arguments: &(impl Serialize + ?Sized),
    ) -> Result<Self, InvalidParams> {
        Ok(Self {
            method: "prompts/get".to_owned(),
            ..Self::tool(name, arguments)?
        })
    }

    /// Runs a tool as a task, if a 2025-11-25 server leaves that choice to the client. A tool that
    /// requires a task always runs as one, and in the modern era the server decides.
    #[must_use]
    pub fn prefer_task(self) -> Self {
        Self {
            prefers_task: true,
            ..self
        }
    }

    pub(super) fn subscribe(uri: &str) -> Self {
        Self::new("resources/subscribe").with_member("uri", &Value::from(uri))
    }

    pub(super) fn unsubscribe(uri: &str) -> Self {
        Self::new("resources/unsubscribe").with_member("uri", &Value::from(uri))
    }

    pub(super) fn set_log_level(level: &str) -> Self {
        Self::new("logging/setLevel").with_member("level", &Value::from(level))
    }

    /// Adds the `task` param, with which a 2025-11-25 request asks to run as a task.
    pub(super) fn with_task(self) -> Self {
        if self.asks_for_task() {
            self
        } else {
            self.with_member("task", &"{}")
        }
    }

    pub(super) fn asks_for_task(&self) -> bool {
        self.param("task").is_some()
    }

    /// Whether the request starts a task. Only in 2025-11-25 can a client ask for one.
    pub(super) fn starts_task_in(&self, revision: Option<Revision>) -> bool {
        revision == Some(Revision::V2025_11_25) && self.asks_for_task()
    }

    /// Whether the request asks for a later page of a list.
    pub(super) fn has_cursor(&self) -> bool {
        self.method.ends_with("/list") && self.param("cursor").is_some()
    }

    /// A recorded request, without the `_meta` keys that the client sets each time it sends.
    pub(crate) fn repeat(method: &str, params: Option<Json>) -> Self {
        let mut params = params.map(JsonMembers::from).unwrap_or_default();
        let mut kept = params
            .get("_meta")
            .map(JsonMembers::from)
            .unwrap_or_default();
        for key in meta::SET_BY_CLIENT {
            kept.remove(key);
        }
        params.remove("_meta");
        if !kept.is_empty() {
            params.set("_meta", kept.to_string());
        }
        Self {
            params,
            ..Self::new(method)
        }
    }

    /// An `initialize` that asks for `revision`.
    pub(crate) fn initialize(revision: Revision, options: &Options) -> Self {
        Self::new(INITIALIZE)
            .with_member("protocolVersion", &Value::from(revision.as_str()))
            .with_member("capabilities", &options.capabilities(revision))
            .with_member("clientInfo", &options.client_info())
    }

    /// A request with exactly these params.
    pub(super) fn verbatim(method: &str, params: Option<Json>) -> Self {
        Self {
            params: params.map(JsonMembers::from).unwrap_or_default(),
            ..Self::new(method)
        }
    }

    pub(crate) fn method(&self) -> &str {
        &self.method
    }

    /// The params as one line of JSON.
    pub(crate) fn params(&self) -> String {
        self.params.to_string()
    }

    /// The same request with other params.
    pub(crate) fn with_new_params(self, params: Json) -> Self {
        Self {
            params: params.into(),
            ..self
        }
    }

    /// Replaces the client's default deadline for this request.
    #[must_use]
    pub fn deadline(self, deadline: Deadline) -> Self {
        Self {
            deadline: Some(deadline),
            ..self
        }
    }

    /// Sets one param to a value that displays as JSON.
    pub(super) fn with_member(mut self, key: &str, json: &impl ToString) -> Self {
        self.params.set(key, json.to_string());
        self
    }

    pub(super) fn with_param_headers(self, param_headers: Vec<(String, String)>) -> Self {
        Self {
            param_headers,
            ..self
        }
    }

    /// The same request with this round's answers and state, and none from the round before.
    pub(super) fn for_next_round(
        mut self,
        responses: Option<JsonMembers>,
        state: Option<Json>,
    ) -> Self {
        self.params.remove("inputResponses");
        self.params.remove("requestState");
        if let Some(responses) = responses {
            self.params.insert("inputResponses", &responses);
        }
        if let Some(state) = state {
            self.params.set("requestState", state.compact());
        }
        self
    }

    pub(super) fn is_listen(&self) -> bool {
        self.method == LISTEN
    }

    /// The name of the tool, if this is a `tools/call`.
    pub(crate) fn tool_name(&self) -> Option<String> {
        if self.method != "tools/call" {
            return None;
        }
        Some(self.param("name")?.string()?.into_owned())
    }

    pub(super) fn param(&self, key: &str) -> Option<Json<'_>> {
        self.params.get(key)
    }

    /// Adds what every request must carry in `revision`.
    pub(super) fn in_revision(self, revision: Revision, options: &Options) -> Self {
        if revision.era() == Era::Legacy {
            return self;
        }
        self.with_meta(meta::PROTOCOL_VERSION, &revision.as_str().into())
            .with_meta(meta::CLIENT_INFO, &options.client_info())
            .with_meta(meta::CLIENT_CAPABILITIES, &options.capabilities(revision))
    }

    /// Sets a key of `_meta`, unless the caller has set that key.
    pub(super) fn with_meta(self, key: &str, value: &Value) -> Self {
        let mut request_meta = match self.params.get("_meta") {
            Some(json) if !json.is_object() => return self,
            json => json.map(JsonMembers::from).unwrap_or_default(),
        };
        if request_meta.get(key).is_none() {
            request_meta.set(key, value.to_string());
        }
        self.with_member("_meta", &request_meta)
    }

    pub(super) fn meta(&self, key: &str) -> Option<Json<'_>> {
        self.params.get("_meta")?.get(key)
    }

    /// The message for a transport, with `number` as its id. Without a number it is a notification.
    pub(super) fn outgoing(
        &self,
        number: Option<u64>,
        revision: Option<Revision>,
    ) -> OutgoingMessage {
        let mirrored = match revision.map(Revision::era) {
            Some(Era::Modern) => self.mirrored_headers(),
            Some(Era::Legacy) | None => Vec::new(),
        };
        OutgoingMessage {
            body: self.encode(number.map(JsonRpcId::from).as_ref()),
            number,
            revision,
            mirrored,
            ..OutgoingMessage::default()
        }
    }

    /// The HTTP headers in which a modern request repeats parts of its body.
    fn mirrored_headers(&self) -> Vec<(String, String)> {
        let mut headers = vec![("mcp-method".to_owned(), self.method.clone())];
        let name = match self.method.as_str() {
            "tools/call" | "prompts/get" => self.param("name"),
            "resources/read" => self.param("uri"),
            "tasks/get" | "tasks/update" | "tasks/cancel" => self.param("taskId"),
            _ => None,
        };
        if let Some(name) = name.and_then(Json::string) {
            headers.push(("mcp-name".to_owned(), name.into_owned()));
        }
        // The caller may have named another revision, and the header must agree with the body.
        if let Some(revision) = self.meta(meta::PROTOCOL_VERSION).and_then(Json::string) {
            headers.push(("mcp-protocol-version".to_owned(), revision.into_owned()));
        }
        headers.extend_from_slice(&self.param_headers);
        headers
    }

    /// The JSON-RPC text. Without an id it is a notification.
    pub(super) fn encode(&self, id: Option<&JsonRpcId>) -> String {
        let params: Option<&dyn JsonText> = if self.params.is_empty() {
            None
        } else {
            Some(&self.params)
        };
        match id {
            Some(id) => jsonrpc::request(id, &self.method, params),
            None => jsonrpc::notification(&self.method, params),
        }
    }
}

fn members_of(object: &(impl Serialize + ?Sized)) -> Result<JsonMembers, InvalidParams> {
    let raw = serde_json::value::to_raw_value(object).map_err(InvalidParams::Serialize)?;
    let json = Json::from(&*raw);
    if json.is_object() {
        Ok(json.into())
    } else {
        Err(InvalidParams::NotAnObject)
    }
}
