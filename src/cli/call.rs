//! `mcptick call`

use std::time::Duration;

use serde_json::Value;
use serde_json::value::RawValue;

use super::failure::{Failure, code};
use super::one_shot::{self, OneShotArgs, Run};
use super::target::key_value;
use super::{json_input, output};
use crate::client::{CallError, ListKind, Reply, Request};
use crate::schema::Schema;
use crate::text;
use crate::wire::{Json, Members};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The tool's name
    tool: String,
    /// The arguments: a JSON object, @FILE, or @- for stdin
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    /// One argument, over those in --args. V is JSON, unless the tool's schema wants a string or V is no JSON
    #[arg(long, value_name = "K=V", value_parser = key_value)]
    arg: Vec<(String, String)>,
    /// Run it as a task, if the server is of 2025-11-25 and leaves the choice to the client
    #[arg(long)]
    task: bool,
    /// Print the result or error exactly as the server wrote it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    common: OneShotArgs,
}

pub(super) async fn run(args: Args) -> Result<(), Failure> {
    let base = json_input::object("--args", args.args.as_deref())?;
    one_shot::run(&args.common, async |run| {
        // The list is fetched only when needed, so that a plain call is the server's first work.
        let is_ambiguous = args.arg.iter().any(|(_, value)| Json::parse(value).is_ok());
        let tools = if is_ambiguous { tools_for_typing(run).await? } else { None };
        let tool = tools
            .iter()
            .flatten()
            .find(|tool| tool.get_string("name").as_ref() == Some(&args.tool));
        let arguments = merge(&base, &args.arg, tool).map_err(Failure::usage)?;
        let mut request = Request::tool(&args.tool, &arguments).map_err(Failure::usage)?;
        if args.task && run.client.server().supports(&["tasks", "requests", "tools", "call"]) {
            request = request.as_task();
        }

        let failure = match run.send(&format!("tools/call {}", args.tool), request).await {
            Ok(reply) => {
                match args.json {
                    true => output::json(reply.json()).await?,
                    false => output::text(&readable(&reply)).await?,
                }
                if !reply.is_tool_error() {
                    return Ok(());
                }
                Failure::new(code::REFUSED, "the tool reported an error")
            }
            Err(error @ CallError::Rpc(_)) => one_shot::print_error(error, args.json).await,
            Err(error) => return Err(error.into()),
        };
        let tools = if is_ambiguous { tools } else { tools_for_advice(run).await };
        Err(tools.and_then(|tools| unknown_tool(&args.tool, &tools)).unwrap_or(failure))
    })
    .await
}

async fn tools_for_typing(run: &Run) -> Result<Option<Vec<Reply>>, Failure> {
    match run.list(ListKind::Tools).await {
        Ok(listing) => Ok(Some(listing.items)),
        Err(CallError::Rpc(error)) => {
            output::note(&format!(
                "tools/list failed with {error}, so each --arg that can be JSON is JSON"
            ));
            Ok(None)
        }
        Err(error) => {
            let Failure { code, message } = error.into();
            Err(Failure::new(
                code,
                format!("tools/list, which --arg needs and --args doesn't: {message}"),
            ))
        }
    }
}

/// A suggestion is not worth a long wait for the error that it goes with.
async fn tools_for_advice(run: &Run) -> Option<Vec<Reply>> {
    let listing = tokio::time::timeout(Duration::from_secs(3), run.list(ListKind::Tools)).await;
    Some(listing.ok()?.ok()?.items)
}

/// Lays each `--arg` over `--args`, typed by the tool's schema.
pub(super) fn merge(
    base: &RawValue,
    pairs: &[(String, String)],
    tool: Option<&Reply>,
) -> serde_json::Result<Box<RawValue>> {
    let definition: Value = tool.and_then(|tool| tool.parse().ok()).unwrap_or_default();
    let schema = Schema::new(&definition["inputSchema"]);
    let mut arguments = Members::from(Json::from(base));
    for (key, value) in pairs {
        let wants_string =
            schema.properties().any(|it| it.name == key && it.schema.kind() == Some("string"));
        let json = Json::parse(value).ok().filter(|_| !wants_string);
        arguments.set(key, json.map_or_else(|| Value::from(&**value).to_string(), Json::compact));
    }
    RawValue::from_string(arguments.to_string())
}

pub(super) fn unknown_tool(wanted: &str, tools: &[Reply]) -> Option<Failure> {
    let names: Vec<_> = tools.iter().filter_map(|tool| tool.get_string("name")).collect();
    if names.iter().any(|name| name == wanted) {
        return None;
    }
    let advice = match text::nearest(wanted, names.iter().map(String::as_str)) {
        Some(nearest) => format!("did you mean \"{}\"?", text::escape(nearest)),
        None => {
            format!("`mcptick list` shows the {} that it has", text::count(names.len(), "tool"))
        }
    };
    Some(Failure::new(code::REFUSED, format!("the server has no tool \"{wanted}\"; {advice}")))
}

/// A tool's result as people want to read it: text as text, and other blocks in a line each.
fn readable(reply: &Reply) -> String {
    let blocks: Vec<_> =
        reply.get("content").into_iter().flat_map(Json::items).map(describe_block).collect();
    if !blocks.is_empty() {
        return blocks.join("\n");
    }
    reply
        .get("structuredContent")
        .or(Json::parse(reply.json()).ok())
        .map(Json::pretty)
        .unwrap_or_default()
}

fn describe_block(block: Json) -> String {
    let inner = block.get("resource").unwrap_or(block);
    if let Some(text) = inner.get_string("text") {
        return text.into_owned();
    }
    let data = inner.get_string("data").or_else(|| inner.get_string("blob"));
    let size =
        data.map(|base64| text::size(base64.trim_end_matches('=').len() as u64 * 3 / 4).into());
    let facts =
        [block.get_string("type"), inner.get_string("uri"), inner.get_string("mimeType"), size];
    match facts.into_iter().flatten().collect::<Vec<_>>() {
        facts if facts.len() > 1 => format!("[{}]", facts.join(", ")),
        _ => block.compact(),
    }
}
