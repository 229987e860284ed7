//! Finds the recordings of the servers that join a launch while `show --follow` runs.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tiny_sort::stable::sort;

use super::sessions;
use crate::analysis::launch::{launch_id, proxy_header};
use crate::cli::output;
use crate::recording::import::FoundSession;

/// How often the directories are listed.
const SEARCH_INTERVAL: Duration = Duration::from_millis(250);

/// Watches the directories of live launches. The default watches nothing.
#[derive(Default)]
pub(super) struct JoiningServers {
    launch_ids: HashSet<String>,
    directories: BTreeSet<PathBuf>,
    /// The files that are followed, or are known not to belong to the launches.
    seen: HashSet<PathBuf>,
    last_search: Option<Instant>,
}

impl JoiningServers {
    /// Watches each launch that has a live recording among `sessions`.
    pub(super) fn of(sessions: &mut [FoundSession]) -> Self {
        let mut joining = Self::default();
        for session in sessions {
            let path = PathBuf::from(&session.path);
            if session.reader.is_being_written()
                && let Some(id) = launch_id(session.reader.header())
                && let Some(directory) = path.parent()
            {
                joining.launch_ids.insert(id.to_owned());
                joining.directories.insert(directory.to_owned());
            }
            joining.seen.insert(path);
        }
        joining
    }

    pub(super) fn is_watching(&self) -> bool {
        !self.launch_ids.is_empty()
    }

    /// The sessions that have joined since the last search. Empty if that search was just now.
    pub(super) fn new_sessions(&mut self) -> Vec<FoundSession> {
        if self
            .last_search
            .is_some_and(|last| last.elapsed() < SEARCH_INTERVAL)
        {
            return Vec::new();
        }
        self.last_search = Some(Instant::now());
        let mut joined = Vec::new();
        for directory in &self.directories {
            for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
                let path = entry.path();
                if self.seen.contains(&path) || is_empty(&path) {
                    continue;
                }
                if let Some(header) = proxy_header(&path)
                    && launch_id(&header).is_some_and(|id| self.launch_ids.contains(id))
                {
                    joined.push(path.clone());
                }
                self.seen.insert(path);
            }
        }
        sort(&mut joined);
        sessions::find(&joined, true).unwrap_or_else(|problem| {
            output::note(&problem.message);
            Vec::new()
        })
    }
}

/// A recording is empty for a moment, until its header is written.
fn is_empty(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.len() == 0)
}
