//! `mcptick prune`

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::failure::Failure;
use super::output;
use crate::recording::Reader;
use crate::{config, text};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Delete the recordings that were last written longer ago than this, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    older_than: Duration,
    /// Only list what would be deleted
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn run(args: Args) -> Result<(), Failure> {
    let (mut deleted, mut bytes, mut failures) = (0, 0, 0);
    for path in config::recordings() {
        let Some(size) = size_if_stale(&path, args.older_than) else { continue };
        if args.dry_run {
            output::text(&path.to_string_lossy()).await?;
        } else if let Err(error) = fs::remove_file(&path) {
            output::note(&format!("cannot delete {}: {error}", path.display()));
            failures += 1;
            continue;
        }
        (deleted, bytes) = (deleted + 1, bytes + size);
    }
    let verb = if args.dry_run { "Would delete" } else { "Deleted" };
    output::text(&format!("{verb} {} ({})", text::count(deleted, "recording"), text::size(bytes)))
        .await?;
    (failures == 0).then_some(()).ok_or(Failure::usage(""))
}

/// `None` for a file that is recent, live, or no recording that this version knows.
fn size_if_stale(path: &Path, age: Duration) -> Option<u64> {
    let metadata = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
    let is_old = metadata.modified().ok()?.elapsed().ok()? >= age;
    (is_old && !Reader::open(path).ok()?.is_being_written()).then_some(metadata.len())
}
