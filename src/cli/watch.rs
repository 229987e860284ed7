//! The `--watch` flag.

use std::path::{Path, PathBuf};

use super::failure::CommandError;
use crate::config;
use crate::runner::watch::FileWatcher;

#[derive(clap::Args)]
pub(super) struct WatchArgs {
    /// Restart the server when this file, or one in this directory, changes
    #[arg(long, value_name = "PATH", value_parser = existing_path)]
    watch: Vec<PathBuf>,
}

impl WatchArgs {
    /// Starts to watch, if the flag is given.
    pub(super) fn start(
        &self,
        recording: Option<&Path>,
    ) -> Result<Option<FileWatcher>, CommandError> {
        if self.watch.is_empty() {
            return Ok(None);
        }
        // mcptick's own writes must not restart the server.
        let own_paths = [config::data_dir(), recording.map(Into::into)]
            .into_iter()
            .flatten()
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        let watcher = FileWatcher::start(self.watch.clone(), own_paths);
        watcher.map(Some).map_err(CommandError::usage)
    }
}

/// Parses a `--watch` path into its canonical form.
fn existing_path(path: &str) -> Result<PathBuf, String> {
    std::fs::canonicalize(path)
        .map_err(|error| format!("{error}; if a build makes it, watch the directory above it"))
}
