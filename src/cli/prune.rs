//! `mcptick prune`: deletes old files from the data directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::failure::CommandError;
use super::output;
use crate::recording::RecordingReader;
use crate::{config, text};

#[derive(clap::Args)]
pub(super) struct PruneArgs {
    /// Delete the files that were last written longer ago than this, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    older_than: Duration,
    /// Only list what would be deleted
    #[arg(long)]
    dry_run: bool,
}

/// Deletes old files, and adds up what it has done.
struct Pruner {
    args: PruneArgs,
    bytes: u64,
    has_failed: bool,
}

pub(super) async fn run(args: PruneArgs) -> Result<(), CommandError> {
    let verb = if args.dry_run {
        "Would delete"
    } else {
        "Deleted"
    };
    let mut pruner = Pruner {
        args,
        bytes: 0,
        has_failed: false,
    };
    let recordings = pruner
        .prune(config::recordings().collect(), is_finished_recording)
        .await?;
    let backups = pruner.prune(config::backups(), |_| true).await?;
    let arguments = pruner
        .prune(config::remembered_arguments(), |_| true)
        .await?;

    let mut counts = vec![text::count(recordings, "recording")];
    if backups > 0 {
        counts.push(text::count(backups, "backup"));
    }
    if arguments > 0 {
        counts.push(format!(
            "the remembered arguments of {}",
            text::count(arguments, "tool")
        ));
    }
    output::text(&format!(
        "{verb} {} ({})",
        counts.join(", "),
        text::size(pruner.bytes)
    ))
    .await?;
    if pruner.has_failed {
        Err(CommandError::usage(""))
    } else {
        Ok(())
    }
}

impl Pruner {
    /// Deletes those of `files` that are old and pass `may_delete`, and returns their number.
    async fn prune(
        &mut self,
        files: Vec<PathBuf>,
        may_delete: fn(&Path) -> bool,
    ) -> Result<usize, CommandError> {
        let mut deleted = 0;
        for path in files {
            let Some(size) = size_if_old(&path, self.args.older_than) else {
                continue;
            };
            if !may_delete(&path) {
                continue;
            }
            if self.args.dry_run {
                output::text(&path.to_string_lossy()).await?;
            } else if let Err(error) = fs::remove_file(&path) {
                output::note(&format!("cannot delete {}: {error}", path.display()));
                self.has_failed = true;
                continue;
            }
            deleted += 1;
            self.bytes += size;
        }
        Ok(deleted)
    }
}

/// The size of a file that is at least `age` old. `None` for a newer file, a link or a directory.
fn size_if_old(path: &Path, age: Duration) -> Option<u64> {
    let metadata = fs::symlink_metadata(path)
        .ok()
        .filter(fs::Metadata::is_file)?;
    let is_old = metadata.modified().ok()?.elapsed().ok()? >= age;
    if is_old { Some(metadata.len()) } else { None }
}

/// False for a live recording, and for a file that this version cannot read.
fn is_finished_recording(path: &Path) -> bool {
    RecordingReader::open(path).is_ok_and(|mut reader| !reader.is_being_written())
}
