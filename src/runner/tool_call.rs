//! Calling one tool with arguments from the command line.

use std::time::Duration;

use serde_json::Value;
use serde_json::value::RawValue;

use super::one_shot::{OneShotClient, ProgressReporter};
use crate::client::{CallError, ListKind, Reply, Request};
use crate::protocol::schema::{ExactValue, Schema};
use crate::protocol::{Json, JsonMembers};
use crate::text;

/// How long to wait after a cancellation, to see whether the server still answers.
const LATE_ANSWER_WAIT: Duration = Duration::from_secs(1);
/// How long the tool list may take when it is needed only to improve an error message.
const SUGGESTION_WAIT: Duration = Duration::from_secs(3);

/// A call of one tool, as the user described it.
pub(crate) struct ToolCallPlan {
    pub(crate) tool: String,
    /// A JSON object.
    pub(crate) arguments: Box<RawValue>,
    /// Single arguments as text, which replace those in `arguments`.
    pub(crate) overrides: Vec<(String, String)>,
    pub(crate) prefers_task: bool,
    pub(crate) cancel_after: Option<Duration>,
}

/// How a call ended, and what was learned about the server's tools on the way.
pub(crate) struct ToolCallOutcome {
    pub(crate) result: Result<Reply, CallError>,
    pub(crate) tools: KnownTools,
}

/// The server's tools, if the call needed them.
pub(crate) enum KnownTools {
    NotRequested,
    /// The server answered `tools/list` with an error.
    Refused,
    Listed(Vec<Reply>),
}

/// Why a [`ToolCallPlan`] has no outcome.
pub(crate) enum ToolCallError {
    /// The tool list was needed for the types of the overrides, and did not come.
    NoToolList(CallError),
    InvalidArguments(String),
    /// The call was cancelled as planned. The message says what the server did then.
    Cancelled(String),
}

impl ToolCallPlan {
    pub(crate) async fn run(
        &self,
        client: &OneShotClient<impl ProgressReporter>,
    ) -> Result<ToolCallOutcome, ToolCallError> {
        let tools = self.tools_if_needed(client).await?;
        let definition = match &tools {
            KnownTools::Listed(tools) => tools
                .iter()
                .find(|tool| tool.get_string("name").as_ref() == Some(&self.tool)),
            KnownTools::NotRequested | KnownTools::Refused => None,
        };
        let arguments = merge_arguments(&self.arguments, &self.overrides, definition)
            .map_err(|error| ToolCallError::InvalidArguments(error.to_string()))?;
        let mut request = Request::tool(&self.tool, &arguments)
            .map_err(|error| ToolCallError::InvalidArguments(error.to_string()))?;
        if self.prefers_task {
            request = request.prefer_task();
        }
        let label = format!("tools/call {}", self.tool);
        let result = match self.cancel_after {
            Some(delay) => send_and_cancel(client, &label, request, delay).await?,
            None => client.send(&label, request).await,
        };
        Ok(ToolCallOutcome { result, tools })
    }

    /// Fetches the tools only if an override could be JSON or a string. Otherwise the call is the
    /// first work that the server gets.
    async fn tools_if_needed(
        &self,
        client: &OneShotClient<impl ProgressReporter>,
    ) -> Result<KnownTools, ToolCallError> {
        let is_ambiguous = self
            .overrides
            .iter()
            .any(|(_, value)| Json::parse(value).is_ok());
        if !is_ambiguous {
            return Ok(KnownTools::NotRequested);
        }
        match client.list(ListKind::Tools).await {
            Ok(listing) => Ok(KnownTools::Listed(listing.items)),
            Err(CallError::Rpc(error)) => {
                client.reporter.note(&format!(
                    "tools/list failed with {error}, so each --arg that is valid JSON is sent as JSON"
                ));
                Ok(KnownTools::Refused)
            }
            Err(error) => Err(ToolCallError::NoToolList(error)),
        }
    }

    /// Explains a failed call, if the reason is that the server does not have the tool.
    pub(crate) async fn explain_unknown_tool(
        &self,
        client: &OneShotClient<impl ProgressReporter>,
        tools: KnownTools,
    ) -> Option<String> {
        let tools = match tools {
            KnownTools::Listed(tools) => tools,
            KnownTools::Refused => return None,
            KnownTools::NotRequested => {
                let listing = tokio::time::timeout(SUGGESTION_WAIT, client.list(ListKind::Tools));
                listing.await.ok()?.ok()?.items
            }
        };
        unknown_tool_message(&self.tool, &tools)
    }
}

/// Sends a request and cancels it after `delay`. Returns its result if that comes first.
async fn send_and_cancel(
    client: &OneShotClient<impl ProgressReporter>,
    label: &str,
    request: Request,
    delay: Duration,
) -> Result<Result<Reply, CallError>, ToolCallError> {
    let call = client.client.send(request);
    _ = client
        .wait(label, tokio::time::timeout(delay, call.reply()))
        .await;
    call.cancel();
    let result = call.reply().await;
    if !matches!(result, Err(CallError::Cancelled)) {
        return Ok(result);
    }
    let afterwards = match tokio::time::timeout(LATE_ANSWER_WAIT, call.late()).await {
        Ok(Some(late)) => format!("the server answered {} later", text::duration(late.after)),
        Ok(None) => "no answer followed".to_owned(),
        Err(_) => format!(
            "no answer followed within {}",
            text::duration(LATE_ANSWER_WAIT)
        ),
    };
    Err(ToolCallError::Cancelled(format!(
        "cancelled after {}; {afterwards}",
        text::duration(delay)
    )))
}

/// `base` with each of `overrides` set in it.
///
/// An override is JSON, unless the schema of `tool` wants a string or the text is not valid JSON.
pub(crate) fn merge_arguments(
    base: &RawValue,
    overrides: &[(String, String)],
    tool: Option<&Reply>,
) -> serde_json::Result<Box<RawValue>> {
    let definition = tool
        .map(|tool| ExactValue::from(tool.view()))
        .unwrap_or_default();
    let schema = Schema::new(&definition["inputSchema"]);
    let mut arguments = JsonMembers::from(Json::from(base));
    for (key, value) in overrides {
        let wants_string = schema
            .properties()
            .any(|property| property.name == key && property.schema.kind() == Some("string"));
        let json = match Json::parse(value) {
            Ok(json) if !wants_string => json.compact(),
            _ => Value::from(value.as_str()).to_string(),
        };
        arguments.set(key, json);
    }
    RawValue::from_string(arguments.to_string())
}

/// An error message with a suggestion, if none of `tools` is named `wanted`.
pub(crate) fn unknown_tool_message(wanted: &str, tools: &[Reply]) -> Option<String> {
    let names: Vec<_> = tools
        .iter()
        .filter_map(|tool| tool.get_string("name"))
        .collect();
    if names.iter().any(|name| name == wanted) {
        return None;
    }
    let advice = match text::nearest(wanted, names.iter().map(String::as_str)) {
        Some(nearest) => format!("did you mean \"{}\"?", text::escape(nearest)),
        None => {
            format!(
                "`mcptick list` shows the {} that it has",
                text::count(names.len(), "tool")
            )
        }
    };
    Some(format!("the server has no tool \"{wanted}\"; {advice}"))
}
