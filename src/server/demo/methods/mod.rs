//! The methods of the demo server: which ones each era has, and the simple ones among them.

mod prompts;
mod resources;
mod subscriptions;
mod tasks;
mod tools;

use serde_json::{Value, json};

pub(super) use self::tools::tool_definitions;
use super::outcome::MethodResult;
use super::request::{DemoRequest, server_info};
use super::subscribers::LISTS;
use crate::protocol::Era::{Legacy, Modern};
use crate::protocol::{JsonRpcError, Revision, code};
use crate::server::front::log_level_rank;

const INSTRUCTIONS: &str = "The first tools each misbehave in one way that real servers do. Call \
                            them to see how a hang, a late answer or a crash looks on the \
                            timeline. The others each show one part of the protocol.";

/// Runs the method that a request names.
pub(super) async fn handle(request: &DemoRequest) -> MethodResult {
    match (request.method.as_str(), request.era()) {
        ("initialize", Legacy) => Ok(initialize(request)),
        ("server/discover", Modern) => Ok(request.with_cache_hints(json!({
            "supportedVersions": [Revision::FIRST_MODERN.as_str()],
            "capabilities": capabilities(Revision::FIRST_MODERN),
            "instructions": INSTRUCTIONS,
        }))),
        ("ping", Legacy) => Ok(json!({})),
        ("logging/setLevel", Legacy) => {
            request.client.legacy_settings.lock().log_level =
                log_level_rank(&request.params["level"])?;
            Ok(json!({}))
        }
        ("tools/list", _) => page(
            request,
            "tools",
            &tool_definitions(request.state(), request.revision),
            usize::MAX,
        ),
        ("tools/call", _) => tools::call(request).await,
        ("resources/list", _) => page(request, "resources", &resources::list(request.state()), 2),
        ("resources/templates/list", _) => page(
            request,
            "resourceTemplates",
            &resources::templates(),
            usize::MAX,
        ),
        ("resources/read", _) => {
            Ok(request.with_cache_hints(json!({ "contents": [resources::read(request)?] })))
        }
        ("resources/subscribe", Legacy) => subscriptions::subscribe(request),
        ("resources/unsubscribe", Legacy) => subscriptions::unsubscribe(request),
        ("subscriptions/listen", Modern) => subscriptions::listen(request).await,
        ("prompts/list", _) => page(
            request,
            "prompts",
            &prompts::list(request.state()),
            usize::MAX,
        ),
        ("prompts/get", _) => prompts::get(request),
        ("completion/complete", _) => complete(request),
        ("tasks/get", _) => tasks::get(request),
        ("tasks/result", Legacy) => tasks::result(request).await,
        ("tasks/update", Modern) => tasks::update(request),
        ("tasks/cancel", _) => tasks::cancel(request),
        (method, _) => Err(JsonRpcError::new(
            code::METHOD_NOT_FOUND,
            format!("Method not found: {method}"),
        )
        .into()),
    }
}

fn initialize(request: &DemoRequest) -> Value {
    let asked = request.params["protocolVersion"]
        .as_str()
        .and_then(Revision::named);
    let revision = match asked {
        Some(asked) if asked.era() == Legacy => asked,
        _ => Revision::V2025_11_25,
    };
    let mut settings = request.client.legacy_settings.lock();
    settings.revision = revision;
    settings.capabilities = request.params["capabilities"].clone();
    request.client.subscriber.filter.lock().lists = LISTS.into();
    json!({
        "protocolVersion": revision.as_str(),
        "capabilities": capabilities(revision),
        "serverInfo": server_info(),
        "instructions": INSTRUCTIONS,
    })
}

fn capabilities(revision: Revision) -> Value {
    let mut capabilities = json!({
        "tools": { "listChanged": true },
        "resources": { "listChanged": true, "subscribe": true },
        "prompts": { "listChanged": true },
        "completions": {},
        "logging": {},
    });
    if revision == Revision::V2025_11_25 {
        capabilities["tasks"] = json!({ "cancel": {}, "requests": { "tools": { "call": {} } } });
    } else if revision == Revision::FIRST_MODERN {
        capabilities["extensions"] = json!({ tasks::EXTENSION: {} });
    }
    capabilities
}

/// The page of a list that the request's cursor names.
fn page(request: &DemoRequest, key: &str, items: &[Value], page_size: usize) -> MethodResult {
    let start = match &request.params["cursor"] {
        Value::Null => Some(0),
        cursor => cursor
            .as_str()
            .and_then(|text| text.strip_prefix("from-")?.parse().ok()),
    };
    let rest = start.and_then(|start: usize| items.get(start..));
    let rest = rest.ok_or_else(|| JsonRpcError::invalid_params("Invalid cursor"))?;
    let (shown, later) = rest.split_at(page_size.min(rest.len()));
    let mut result = json!({ key: shown });
    if !later.is_empty() {
        result["nextCursor"] = format!("from-{}", items.len() - later.len()).into();
    }
    Ok(request.with_cache_hints(result))
}

/// Answers `completion/complete`.
fn complete(request: &DemoRequest) -> MethodResult {
    let target = &request.params["ref"];
    let argument = &request.params["argument"];
    let (name, choices) = match target["type"].as_str() {
        Some("ref/prompt") if target["name"] == "review" => ("language", &prompts::LANGUAGES[..]),
        Some("ref/resource") if target["uri"] == resources::REPORT_TEMPLATE => {
            ("quarter", &resources::QUARTERS[..])
        }
        _ => {
            return Err(
                JsonRpcError::invalid_params(format!("Nothing to complete in {target}")).into(),
            );
        }
    };
    let typed = argument["value"]
        .as_str()
        .unwrap_or_default()
        .to_lowercase();
    let mut values: Vec<&str> = Vec::new();
    if argument["name"] == name {
        values.extend(choices.iter().filter(|choice| choice.starts_with(&typed)));
    }
    Ok(json!({ "completion": { "values": values, "total": values.len(), "hasMore": false } }))
}
