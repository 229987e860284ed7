//! `mcptick call`: calls one tool, and prints its result.

use std::time::Duration;

use serde_json::value::RawValue;

use super::failure::{CommandError, code};
use super::one_shot::{self, OneShotArgs};
use super::target::key_value;
use super::{json_input, output};
use crate::client::{CallError, Reply};
use crate::config::SavedCalls;
use crate::protocol::Json;
use crate::runner::tool_call::{ToolCallError, ToolCallPlan};
use crate::text;

#[derive(clap::Args)]
pub(super) struct CallArgs {
    /// The tool's name
    #[arg(required_unless_present = "saved")]
    tool: Option<String>,
    /// Take the tool and its arguments from this entry of mcptick-calls.toml
    #[arg(long, value_name = "NAME", conflicts_with = "args")]
    saved: Option<String>,
    /// The arguments: a JSON object, @FILE, or @- for stdin
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    /// One argument, which replaces that in --args or --saved. V is JSON, unless the tool's schema
    /// wants a string or V is not valid JSON
    #[arg(long, value_name = "K=V", value_parser = key_value)]
    arg: Vec<(String, String)>,
    /// Run the call as a task, if the server speaks 2025-11-25 and leaves the choice to the client
    #[arg(long)]
    task: bool,
    /// Cancel the call after this long, and say whether the server still answers
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    cancel_after: Option<Duration>,
    /// Print the result or error exactly as the server wrote it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    common: OneShotArgs,
}

impl CallArgs {
    fn tool_and_arguments(&mut self) -> Result<(String, Box<RawValue>), CommandError> {
        let Some(name) = &self.saved else {
            let arguments = json_input::object("--args", self.args.as_deref())?;
            return Ok((self.tool.take().unwrap_or_default(), arguments));
        };
        // With --saved there is no TOOL, so the first positional argument names the server.
        self.common
            .client
            .target
            .words
            .splice(..0, self.tool.take());
        let calls = SavedCalls::find(&std::env::current_dir()?);
        let call = calls
            .and_then(|calls| calls.take(name))
            .map_err(CommandError::usage)?;
        Ok((
            call.tool,
            json_input::object("--saved", Some(call.arguments.view().text()))?,
        ))
    }
}

pub(super) async fn run(mut args: CallArgs) -> Result<(), CommandError> {
    let (tool, arguments) = args.tool_and_arguments()?;
    let plan = ToolCallPlan {
        tool,
        arguments,
        overrides: args.arg,
        prefers_task: args.task,
        cancel_after: args.cancel_after,
    };
    one_shot::run(&args.common, async |client| {
        let outcome = plan.run(client).await?;
        let failure = match outcome.result {
            Ok(reply) => {
                if args.json {
                    output::json(reply.json()).await?;
                } else {
                    output::text(&result_text(&reply)).await?;
                }
                if !reply.is_tool_error() {
                    return Ok(());
                }
                CommandError::new(code::REFUSED, "the tool reported an error")
            }
            Err(error @ CallError::Rpc(_)) => one_shot::print_error(error, args.json).await,
            Err(error) => return Err(error.into()),
        };
        match plan.explain_unknown_tool(client, outcome.tools).await {
            Some(message) => Err(CommandError::new(code::REFUSED, message)),
            None => Err(failure),
        }
    })
    .await
}

impl From<ToolCallError> for CommandError {
    fn from(error: ToolCallError) -> Self {
        match error {
            ToolCallError::NoToolList(error) => {
                let Self { code, message } = error.into();
                Self::new(
                    code,
                    format!("tools/list, which --arg needs and --args doesn't: {message}"),
                )
            }
            ToolCallError::InvalidArguments(message) => Self::usage(message),
            ToolCallError::Cancelled(message) => Self::new(code::DEADLINE, message),
        }
    }
}

/// A tool's result as people want to read it: text as text, and other blocks in a line each.
fn result_text(reply: &Reply) -> String {
    let blocks: Vec<_> = reply
        .get("content")
        .into_iter()
        .flat_map(Json::items)
        .map(describe_block)
        .collect();
    if !blocks.is_empty() {
        return blocks.join("\n");
    }
    reply
        .get("structuredContent")
        .or(Json::parse(reply.json()).ok())
        .map(Json::pretty)
        .unwrap_or_default()
}

/// The text of a content block, or else its type, URI, media type and size.
fn describe_block(block: Json) -> String {
    let inner = block.get("resource").unwrap_or(block);
    if let Some(text) = inner.get_string("text") {
        return text.into_owned();
    }
    let data = inner
        .get_string("data")
        .or_else(|| inner.get_string("blob"));
    let size =
        data.map(|base64| text::size(base64.trim_end_matches('=').len() as u64 * 3 / 4).into());
    let facts = [
        block.get_string("type"),
        inner.get_string("uri"),
        inner.get_string("mimeType"),
        size,
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    if facts.len() > 1 {
        format!("[{}]", facts.join(", "))
    } else {
        block.compact()
    }
}
