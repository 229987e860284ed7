//! `mcptick list`: prints what a server offers.

use super::failure::{CommandError, code};
use super::one_shot::OneShotArgs;
use super::{list_as, list_text, one_shot, output};
use crate::analysis::host_tools::ToolHandling;
use crate::client::{ListKind, Listing, Rejected, Reply};
use crate::protocol::{MAX_MESSAGE, MAX_PAGES};
use crate::runner::{server_tools, tool_call};
use crate::text;

#[derive(clap::Args)]
pub(super) struct ListArgs {
    /// tools (the default), resources, templates or prompts
    kind: Option<String>,
    /// Print one JSON object that holds the items of every page, as the server wrote them or, with --as, as the host hands them on
    #[arg(long)]
    json: bool,
    /// Print only this tool, with its whole description and its arguments
    #[arg(long, value_name = "NAME", conflicts_with = "host")]
    tool: Option<String>,
    /// With --as: the server's name in the host's config, which is part of each tool's name
    #[arg(long, value_name = "NAME", requires = "host")]
    name: Option<String>,
    #[command(flatten)]
    common: OneShotArgs,
}

pub(super) async fn run(mut args: ListArgs) -> Result<(), CommandError> {
    let kind = match args.kind.take().as_deref() {
        None | Some("tools") => ListKind::Tools,
        Some("resources") => ListKind::Resources,
        Some("templates") => ListKind::Templates,
        Some("prompts") => ListKind::Prompts,
        // The kind is optional, so this word may name the server.
        Some(word) if !args.common.names_server() => {
            args.common.client.target.words.insert(0, word.to_owned());
            ListKind::Tools
        }
        Some(word) => {
            return Err(CommandError::usage(format!(
                "cannot list \"{word}\"; choose from tools, resources, templates, prompts"
            )));
        }
    };
    if args.tool.is_some() && kind != ListKind::Tools {
        return Err(CommandError::usage("--tool is for the list of tools"));
    }
    let handling = tool_handling(&args, kind);
    let (target, entry) = args.common.target_and_entry()?;
    let mut options = args.common.options(&target)?;
    let configured_name = args.name.clone().or(target.header().name);
    // An entry can allow or exclude tools, but only for the host whose config has the entry.
    let entry = entry.filter(|entry| entry.host == args.common.client.target.host());
    if options.capabilities.is_none() {
        options.capabilities = handling.and_then(ToolHandling::capabilities);
    }
    let target_args = &args.common.client.target;
    one_shot::run_with(target_args, target, options, false, async |client| {
        let mut listing = match client.list(kind).await {
            Ok(listing) => listing,
            Err(error) => return Err(one_shot::print_error(error, args.json).await),
        };
        for Rejected { name, problem } in &listing.rejected {
            output::note(&text::escape(&format!(
                "left out the tool \"{name}\", which must not be called over HTTP: {problem}"
            )));
        }
        if let Some(name) = &args.tool {
            keep_only_tool(&mut listing, name)?;
        }
        if let Some(handling) = handling {
            let server = client.client.server();
            let mut tools =
                server_tools::from_listing(&listing, server, configured_name.as_deref());
            if let Some(entry) = &entry {
                tools.entry = entry.raw().clone();
            }
            list_as::print(handling, &tools, args.json).await?;
        } else {
            print_items(&listing.items, kind, &args).await?;
        }
        if listing.is_complete {
            Ok(())
        } else {
            Err(incomplete_list(kind))
        }
    })
    .await
}

/// Applies `--tool`. Fails if the list is complete and has no tool of that name.
fn keep_only_tool(listing: &mut Listing, name: &str) -> Result<(), CommandError> {
    if listing.is_complete
        && let Some(message) = tool_call::unknown_tool_message(name, &listing.items)
    {
        return Err(CommandError::new(code::REFUSED, message));
    }
    listing
        .items
        .retain(|tool| tool.get_string("name").as_deref() == Some(name));
    Ok(())
}

async fn print_items(items: &[Reply], kind: ListKind, args: &ListArgs) -> Result<(), CommandError> {
    if args.json {
        let items: Vec<_> = items.iter().map(Reply::json).collect();
        output::json(&format!("{{\"{}\":[{}]}}", kind.key(), items.join(","))).await
    } else if args.tool.is_some() {
        let tools: Vec<_> = items.iter().map(list_text::tool).collect();
        output::text(&tools.join("\n\n")).await
    } else if items.is_empty() {
        output::note(&format!(
            "the server's answer to {} is empty",
            kind.method()
        ));
        Ok(())
    } else {
        output::text(&list_text::table(items, kind)).await
    }
}

fn incomplete_list(kind: ListKind) -> CommandError {
    let message = format!(
        "the list may be incomplete: the server's nextCursor repeats, or goes on past the limit \
         of {MAX_PAGES} pages or {} MiB. `mcptick request {} --params` fetches a page by its cursor",
        MAX_MESSAGE >> 20,
        kind.method()
    );
    CommandError::new(code::REFUSED, message)
}

/// What the host of `--as` does to tools. `None` if other things are listed, or without `--as`.
fn tool_handling(args: &ListArgs, kind: ListKind) -> Option<&'static ToolHandling> {
    let host = args.common.client.target.host()?;
    if kind != ListKind::Tools {
        return None;
    }
    let handling = ToolHandling::of(host);
    if handling.is_none() {
        output::note(&format!(
            "what {host} does to tools is not known, so they are listed as the server wrote them"
        ));
    }
    handling
}
