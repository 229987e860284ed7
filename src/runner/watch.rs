//! Notices when a server's files change.
//!
//! Each directory is watched by itself, so that ignored ones such as `node_modules` need no watch.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use notify::event::ModifyKind;
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

/// How long the files must stay unchanged, so that one save or build is one change.
const QUIET_TIME: Duration = Duration::from_millis(150);
/// The longest that a change is held back while the files keep changing.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

const IGNORED_NAMES: &[&str] = &[
    ".DS_Store",
    ".git",
    ".hg",
    ".idea",
    ".jj",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".venv",
    "__pycache__",
    "node_modules",
    "target",
    // Vim makes this file to test whether it may write in a directory.
    "4913",
    crate::config::SavedCalls::FILE_NAME,
];
/// Editors' temporary files, and logs. A server that writes a log would restart itself for ever.
const IGNORED_PREFIXES: &[&str] = &[".#", "#", ".tmp"];
const IGNORED_SUFFIXES: &[&str] = &["~", ".swp", ".swo", ".swx", ".tmp", ".pyc", ".log"];

/// The system refused to watch a path, usually because it has no more watches.
#[derive(Debug, thiserror::Error)]
#[error("cannot watch {}: {cause}; name a smaller directory or single files", path.display())]
pub(crate) struct WatchError {
    path: PathBuf,
    cause: notify::Error,
}

/// The files that one save or build changed.
pub(crate) struct FileChange {
    pub(crate) files: Vec<PathBuf>,
    /// When the first of them was seen to change.
    pub(crate) began: Instant,
}

/// Such as `server.py and 2 more`.
pub(super) fn describe_files(files: &[PathBuf]) -> Option<String> {
    let (first, others) = files.split_first()?;
    let name = first.file_name().unwrap_or_default().display();
    if others.is_empty() {
        Some(name.to_string())
    } else {
        Some(format!("{name} and {} more", others.len()))
    }
}

/// Watches files and directories until it is dropped.
pub(crate) struct FileWatcher {
    stop: Sender<WatcherMessage>,
    changes: tokio::sync::mpsc::UnboundedReceiver<FileChange>,
    /// How many changes have begun, and have not been taken from `changes`.
    begun: Arc<AtomicUsize>,
}

/// What the thread that collects changes receives.
enum WatcherMessage {
    Event(Event),
    Stop,
}

impl FileWatcher {
    /// Watches `roots`, which are canonical, except for what mcptick itself writes in `own`.
    pub(crate) fn start(roots: Vec<PathBuf>, own: Vec<PathBuf>) -> Result<Self, WatchError> {
        let (stop, messages) = mpsc::channel();
        let events = stop.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if let Some(event) = event.ok().filter(|event| !event.kind.is_access()) {
                _ = events.send(WatcherMessage::Event(event));
            }
        });
        let path = roots.first().cloned().unwrap_or_default();
        let watcher = watcher.map_err(|cause| WatchError { path, cause })?;
        let mut directories = WatchedDirectories {
            watcher,
            roots: roots.clone(),
            own,
        };
        for root in &roots {
            directories.add_root(root)?;
        }

        let (change_sender, changes) = tokio::sync::mpsc::unbounded_channel();
        let begun = Arc::<AtomicUsize>::default();
        let counter = begun.clone();
        std::thread::spawn(move || {
            while let Some(change) = directories.next_change(&messages, &counter) {
                if change_sender.send(change).is_err() {
                    return;
                }
            }
        });
        Ok(Self {
            stop,
            changes,
            begun,
        })
    }

    pub(crate) async fn changed(&mut self) -> FileChange {
        match self.changes.recv().await {
            Some(change) => {
                self.begun.fetch_sub(1, Ordering::Relaxed);
                change
            }
            None => std::future::pending().await,
        }
    }

    /// Whether a file has changed, and [`Self::changed`] has not returned that change yet.
    pub(crate) fn is_changing(&self) -> bool {
        self.begun.load(Ordering::Relaxed) > 0
    }
}

impl Drop for FileWatcher {
    fn drop(&mut self) {
        _ = self.stop.send(WatcherMessage::Stop);
    }
}

/// The system's watches, and the rules for which paths matter.
struct WatchedDirectories {
    watcher: RecommendedWatcher,
    /// The paths that the user named.
    roots: Vec<PathBuf>,
    /// The paths that mcptick itself writes.
    own: Vec<PathBuf>,
}

impl WatchedDirectories {
    /// Also watches the two directories above `root`. A save may replace a file, and a build may
    /// replace its whole directory, and only a watch further up sees that.
    fn add_root(&mut self, root: &Path) -> Result<(), WatchError> {
        let mut ancestors = root.ancestors().skip(1);
        let parent_result = match ancestors.next() {
            Some(parent) => self.add(parent),
            None => Ok(()),
        };
        if let Some(grandparent) = ancestors.next() {
            _ = self.add(grandparent);
        }
        if root.is_dir() {
            self.add_tree(root)
        } else {
            parent_result
        }
    }

    fn add_tree(&mut self, top: &Path) -> Result<(), WatchError> {
        self.add(top)?;
        for entry in top.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && self.is_relevant(&path)
                && let Err(error) = self.add_tree(&path)
                && !is_gone_or_forbidden(&path)
            {
                return Err(error);
            }
        }
        Ok(())
    }

    fn add(&mut self, directory: &Path) -> Result<(), WatchError> {
        let added = self.watcher.watch(directory, RecursiveMode::NonRecursive);
        added.map_err(|cause| WatchError {
            path: directory.to_owned(),
            cause,
        })
    }

    /// A path that the user named is relevant, even inside a directory that is otherwise ignored.
    fn is_relevant(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| {
            let is_own = |own: &PathBuf| path.starts_with(own) && own.starts_with(root);
            path.strip_prefix(root).is_ok_and(|rest| {
                !rest.iter().any(|name| is_ignored(&name.to_string_lossy()))
                    && !self.own.iter().any(is_own)
            })
        })
    }

    /// Waits for the next change. Returns `None` once the watcher has been dropped.
    fn next_change(
        &mut self,
        messages: &Receiver<WatcherMessage>,
        begun: &AtomicUsize,
    ) -> Option<FileChange> {
        let mut changed = BTreeSet::new();
        // When the first and the last file were seen to change.
        let mut times: Option<(Instant, Instant)> = None;
        loop {
            let due = times.map(|(first, last)| (last + QUIET_TIME).min(first + LONGEST_WAIT));
            let left = due.map_or(Duration::MAX, |due| {
                due.saturating_duration_since(Instant::now())
            });
            if left.is_zero() {
                break;
            }
            match messages.recv_timeout(left) {
                Ok(WatcherMessage::Event(event)) => {
                    for path in self.follow(event) {
                        if changed.is_empty() {
                            begun.fetch_add(1, Ordering::Relaxed);
                        }
                        changed.insert(path);
                        let now = Instant::now();
                        times = Some((times.map_or(now, |(first, _)| first), now));
                    }
                }
                Err(RecvTimeoutError::Timeout) => break,
                Ok(WatcherMessage::Stop) | Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
        // An editor's temporary file is gone by now, so only files that exist are named, if any do.
        let (kept, gone): (Vec<_>, _) = changed.into_iter().partition(|path| path.exists());
        let began = times.map_or_else(Instant::now, |(first, _)| first);
        Some(FileChange {
            files: if kept.is_empty() { gone } else { kept },
            began,
        })
    }

    /// Watches the directories that an event created, and returns its relevant paths.
    fn follow(&mut self, event: Event) -> Vec<PathBuf> {
        let events_were_lost = event.need_rescan();
        let is_new = matches!(
            event.kind,
            EventKind::Create(_) | EventKind::Modify(ModifyKind::Name(_))
        );
        let mut changed = Vec::new();
        for root in self.roots.clone() {
            if events_were_lost || (is_new && event.paths.iter().any(|path| root.starts_with(path)))
            {
                _ = self.add_root(&root);
                if root.exists() {
                    changed.push(root);
                }
            }
        }
        for path in event.paths {
            if self.is_relevant(&path) {
                if is_new
                    && path
                        .symlink_metadata()
                        .is_ok_and(|metadata| metadata.is_dir())
                {
                    _ = self.add_tree(&path);
                }
                changed.push(path);
            }
        }
        changed
    }
}

/// Whether a directory has just been removed, or may not be read.
fn is_gone_or_forbidden(directory: &Path) -> bool {
    directory.read_dir().is_err_and(|error| {
        matches!(
            error.kind(),
            io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied
        )
    })
}

fn is_ignored(name: &str) -> bool {
    IGNORED_NAMES.contains(&name)
        || IGNORED_PREFIXES.iter().any(|start| name.starts_with(start))
        || IGNORED_SUFFIXES.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn scratch() -> (tempfile::TempDir, PathBuf) {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap().join("project");
        fs::create_dir(&top).unwrap();
        (directory, top)
    }

    /// The files that are reported as changed, up to the change that includes `path`.
    async fn changes_until(watch: &mut FileWatcher, path: &Path) -> Vec<PathBuf> {
        let mut all = Vec::new();
        while !all.iter().any(|changed| changed == path) {
            let change = tokio::time::timeout(Duration::from_secs(30), watch.changed());
            all.extend(change.await.expect("a change").files);
        }
        all
    }

    #[tokio::test]
    async fn noise_is_ignored_and_new_directories_are_followed() {
        let (_guard, top) = scratch();
        fs::create_dir(top.join("node_modules")).unwrap();
        let mut watch = FileWatcher::start(vec![top.clone()], vec![top.join("run.jsonl")]).unwrap();
        for noise in [
            "node_modules/a.js",
            "run.jsonl",
            ".a.py.swp",
            "out.log",
            "../beside",
        ] {
            fs::write(top.join(noise), "x").unwrap();
        }
        let directory = top.join("new");
        let file = directory.join("a.py");
        fs::create_dir(&directory).unwrap();
        assert_eq!(changes_until(&mut watch, &directory).await, [directory]);
        fs::write(&file, "x").unwrap();
        assert_eq!(changes_until(&mut watch, &file).await, [file]);
    }

    #[tokio::test]
    async fn a_file_is_followed_through_atomic_saves_and_a_clean_build() {
        let (_guard, top) = scratch();
        let file = top.join("server.js");
        fs::write(&file, "1").unwrap();
        let mut watch = FileWatcher::start(vec![file.clone()], Vec::new()).unwrap();
        for _ in 0..2 {
            fs::write(top.join("staged"), "2").unwrap();
            fs::rename(top.join("staged"), &file).unwrap();
            assert_eq!(
                changes_until(&mut watch, &file).await,
                std::slice::from_ref(&file)
            );
        }
        fs::remove_dir_all(&top).unwrap();
        changes_until(&mut watch, &file).await;
        fs::create_dir(&top).unwrap();
        fs::write(&file, "3").unwrap();
        changes_until(&mut watch, &file).await;
    }
}
