//! `mcptick list`

use unicode_width::UnicodeWidthStr;

use super::failure::{Failure, code};
use super::target::TargetArgs;
use super::{one_shot, output};
use crate::client::{ListKind, Reply};
use crate::text;

#[derive(clap::Args)]
pub(super) struct Args {
    /// What to list
    #[arg(value_enum, default_value = "tools")]
    kind: Kind,
    /// Print one JSON object that holds the items of every page, as the server wrote them
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Tools,
    Resources,
    Templates,
    Prompts,
}

pub(super) async fn run(args: Args) -> Result<(), Failure> {
    let kind = match args.kind {
        Kind::Tools => ListKind::Tools,
        Kind::Resources => ListKind::Resources,
        Kind::Templates => ListKind::Templates,
        Kind::Prompts => ListKind::Prompts,
    };
    one_shot::run(&args.target, async |run| {
        let listing = match run.list(kind).await {
            Ok(listing) => listing,
            Err(error) => return Err(one_shot::print_error(error, args.json).await),
        };
        if args.json {
            let items: Vec<_> = listing.items.iter().map(Reply::json).collect();
            output::json(&format!("{{\"{}\":[{}]}}", kind.key(), items.join(","))).await?;
        } else if listing.items.is_empty() {
            output::note(&format!("the server's answer to {} is empty", kind.method()));
        } else {
            output::text(&table(&listing.items)).await?;
        }
        let endless = "the list may be incomplete: the server's nextCursor repeats or never ends";
        listing.is_complete.then_some(()).ok_or(Failure::new(code::REFUSED, endless))
    })
    .await
}

/// One line for each item: how to refer to it, and the start of its description.
fn table(items: &[Reply]) -> String {
    let first_of = |item: &Reply, keys: &[&str]| {
        keys.iter().find_map(|key| item.get_string(key)).unwrap_or_default()
    };
    let row = |item| {
        let about = first_of(item, &["description", "title"]);
        let about = about.trim().lines().next().unwrap_or_default();
        (
            text::escape(&first_of(item, &["uri", "uriTemplate", "name"])).into_owned(),
            text::escape(about).into_owned(),
        )
    };
    let rows: Vec<_> = items.iter().map(row).collect();
    let widest = rows.iter().map(|(name, _)| name.width()).max().unwrap_or(0).min(60);
    let line = |(name, about): &(String, String)| {
        let padding = " ".repeat(widest.saturating_sub(name.width()));
        format!("{name}{padding}  {about}").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
