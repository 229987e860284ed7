//! The `Mcp-Param-*` headers of a tool call over HTTP.
//!
//! A recording from stdio has no such headers, and those of a call with a linked value may be out
//! of date. To work them out, the replay lists the server's tools, as an HTTP client would have done.

use std::collections::{HashMap, HashSet};

use tokio::sync::OnceCell;

use super::captured::CapturedValues;
use super::requests::{self, DELIVERY_LIMIT, param};
use crate::client::ScriptedClient;
use crate::protocol::schema::{ExactValue, MirroredArgument};
use crate::protocol::{Era, Json, MAX_PAGES};
use crate::recording::TransportKind;
use crate::runner::replay::plan::PlannedCall;

/// For each tool's name, the arguments that must be repeated in a header.
type ArgumentsByTool = HashMap<String, Vec<MirroredArgument>>;

/// Gives the headers for the calls of one connection. It lists the tools at most once.
#[derive(Default)]
pub(super) struct ParamHeaders {
    tools: OnceCell<ArgumentsByTool>,
}

impl ParamHeaders {
    pub(super) async fn for_call(
        &self,
        client: &ScriptedClient,
        call: &PlannedCall,
        captured: &CapturedValues,
    ) -> Vec<(String, String)> {
        let request = &captured.substitute(&call.first.body, std::slice::from_ref(call));
        // Recorded headers would have the old values of the arguments.
        if let Some(recorded) = &call.headers
            && (recorded.is_empty() || *request == call.first.body)
        {
            return recorded.clone();
        }
        if !call.is_modern {
            return Vec::new();
        }
        self.for_request(client, &call.method, request).await
    }

    /// The headers for `request`, which is the text that is sent.
    pub(super) async fn for_request(
        &self,
        client: &ScriptedClient,
        method: &str,
        request: &str,
    ) -> Vec<(String, String)> {
        if client.transport() != TransportKind::Http || method != "tools/call" {
            return Vec::new();
        }
        let params = Json::parse(request)
            .ok()
            .and_then(|json| json.get("params"));
        if Era::of_request(method, params) != Era::Modern {
            return Vec::new();
        }
        let tools = self.tools.get_or_init(|| list_tools(client, request)).await;
        let name = param(request, "name").and_then(Json::string);
        let Some(mirrored) = name.and_then(|name| tools.get(&*name)) else {
            return Vec::new();
        };
        let Some(arguments) = param(request, "arguments") else {
            return Vec::new();
        };
        let headers = mirrored
            .iter()
            .filter_map(|argument| argument.header(arguments));
        headers.collect()
    }
}

/// Reads every page of `tools/list`, with the `_meta` of the request `meta_source`.
async fn list_tools(client: &ScriptedClient, meta_source: &str) -> ArgumentsByTool {
    let mut tools = ArgumentsByTool::new();
    let mut cursor = None;
    let mut seen_cursors = HashSet::new();
    for _ in 0..MAX_PAGES {
        let request = requests::extra_request(client, "tools/list", meta_source, cursor);
        let Some(mut pending) = client.send(&request).await else {
            break;
        };
        let Ok(page) = pending.answer(Some(DELIVERY_LIMIT)).await else {
            break;
        };
        if let Some(listed) = page.get("tools") {
            tools.extend(listed.items().filter_map(mirrored_arguments));
        }
        let Some(next) = page.get("nextCursor") else {
            break;
        };
        if next.is_null() || !seen_cursors.insert(next.compact()) {
            break;
        }
        cursor = Some(next.compact());
    }
    tools
}

/// A tool's name, and the arguments that its schema marks for headers.
fn mirrored_arguments(tool: Json) -> Option<(String, Vec<MirroredArgument>)> {
    let name = tool.get_string("name")?.into_owned();
    let schema = ExactValue::from(tool.get("inputSchema")?);
    Some((name, MirroredArgument::all_in(&schema).ok()?))
}
