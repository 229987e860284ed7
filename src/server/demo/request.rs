//! One request to the demo server, with the means to answer it in its own era.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::client::DemoClient;
use super::outcome::{MethodError, MethodResult, notify, tool_result};
use super::state::DemoState;
use crate::protocol::{Era, JsonRpcError, JsonRpcId, PROGRESS, Revision, code, jsonrpc, meta};
use crate::server::front::{Outbox, ServerOutput, log_level_rank};

/// A request that is being answered.
pub(super) struct DemoRequest {
    pub(super) client: Arc<DemoClient>,
    pub(super) id: JsonRpcId,
    pub(super) method: String,
    pub(super) params: Value,
    pub(super) revision: Revision,
    pub(super) cancelled: CancellationToken,
    /// Takes the response, and the notifications about this request.
    pub(super) outbox: Outbox,
}

impl DemoRequest {
    pub(super) fn new(
        client: Arc<DemoClient>,
        id: JsonRpcId,
        method: &str,
        params: Value,
        outbox: Outbox,
    ) -> Self {
        // The front has refused any other version in `_meta`.
        let revision = if params["_meta"][meta::PROTOCOL_VERSION].is_string() {
            Revision::FIRST_MODERN
        } else {
            client.legacy_settings.lock().revision
        };
        Self {
            cancelled: client.link.closed.child_token(),
            client,
            id,
            method: method.to_owned(),
            params,
            revision,
            outbox,
        }
    }

    pub(super) fn state(&self) -> &DemoState {
        &self.client.state
    }

    pub(super) fn era(&self) -> Era {
        self.revision.era()
    }

    /// A parameter that must be present and be a string.
    pub(super) fn required_string(&self, name: &str) -> Result<&str, JsonRpcError> {
        let text = self.params[name].as_str();
        text.ok_or_else(|| JsonRpcError::invalid_params(format!("`{name}` must be a string")))
    }

    /// The capabilities that the client has declared.
    pub(super) fn capabilities(&self) -> Value {
        match self.era() {
            Era::Legacy => self.client.legacy_settings.lock().capabilities.clone(),
            Era::Modern => self.params["_meta"][meta::CLIENT_CAPABILITIES].clone(),
        }
    }

    /// The error for a client that did not declare these capabilities.
    pub(super) fn missing_capability(&self, capabilities: Value) -> MethodError {
        let message = format!("The client did not declare the capability {capabilities}");
        match self.era() {
            // The legacy era has no error code for a missing capability.
            Era::Legacy => MethodError::ToolFailed(message),
            Era::Modern => JsonRpcError::new(code::MISSING_CAPABILITY, message)
                .with_data(json!({ "requiredCapabilities": capabilities }))
                .into(),
        }
    }

    /// The position in `LOG_LEVELS` of the lowest level that the client wants, if it wants logs.
    pub(super) fn log_level(&self) -> Option<usize> {
        match self.era() {
            Era::Legacy => Some(self.client.legacy_settings.lock().log_level),
            Era::Modern => log_level_rank(&self.params["_meta"][meta::LOG_LEVEL]).ok(),
        }
    }

    /// Runs `work`, but stops without a response when the request is cancelled.
    pub(super) async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> MethodResult<T> {
        self.cancelled
            .run_until_cancelled(work)
            .await
            .ok_or(MethodError::NoResponse)
    }

    pub(super) fn report_progress(&self, done: u32, total: u32, message: &str) {
        if let Some(token) = self.params["_meta"].get(meta::PROGRESS_TOKEN) {
            let params = json!({
                "progressToken": token,
                "progress": done,
                "total": total,
                "message": message,
            });
            notify(&self.outbox, PROGRESS, &params);
        }
    }

    /// Adds the caching hints that the modern era requires of lists and resources.
    pub(super) fn with_cache_hints(&self, mut result: Value) -> Value {
        if self.era() == Era::Modern {
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
        }
        result
    }

    /// Sends the response, unless the result says that there is none.
    pub(super) fn respond(self, result: MethodResult) {
        let mut result = match result {
            Ok(result) | Err(MethodError::InputRequired(result)) => result,
            Err(MethodError::ToolFailed(text)) => tool_result(&text, true),
            Err(MethodError::JsonRpc(error)) => {
                return self
                    .outbox
                    .send(ServerOutput::error_response(Some(&self.id), &error));
            }
            Err(MethodError::NoResponse) => return,
        };
        if self.era() == Era::Modern {
            if result["resultType"].is_null() {
                result["resultType"] = "complete".into();
            }
            result["_meta"][meta::SERVER_INFO] = server_info();
        }
        self.outbox.send(ServerOutput::Response {
            body: jsonrpc::result(Some(&self.id), &result).into(),
            error_code: None,
            http_status: None,
        });
    }
}

pub(super) fn server_info() -> Value {
    json!({ "name": "mcptick-demo", "version": env!("CARGO_PKG_VERSION") })
}
