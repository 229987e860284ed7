//! Scans the recordings again and again, so that the home screen stays up to date.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;

use crate::analysis::inventory::{RecordingScanner, Scan};
use crate::config;

/// The pause between two scans. It decides how soon a new session shows, and how often timers move.
pub(super) const SCAN_INTERVAL: Duration = Duration::from_millis(100);
/// A file system stores times in steps of up to this length, so a second change to a directory
/// may not change its time. Each change is therefore followed by another listing after this long.
const CHANGE_TIME_STEP: Duration = Duration::from_secs(2);
/// The longest time between two listings. Only a listing notices that an old file was rewritten.
const LISTING_INTERVAL: Duration = Duration::from_secs(300);

/// `None` until the first scan.
pub(super) type RecordingsReceiver = watch::Receiver<Option<Scan>>;

/// Keeps scanning on a thread of its own, until the returned receiver and all its clones are
/// dropped.
///
/// Without a `directory`, it scans the data directory.
pub(super) fn watch(directory: Option<PathBuf>) -> RecordingsReceiver {
    let (sender, receiver) = watch::channel(None);
    std::thread::spawn(move || {
        let mut watcher = DirectoryWatcher::default();
        while !sender.is_closed() {
            let started = Instant::now();
            let directories = match &directory {
                Some(directory) => vec![directory.clone()],
                None => config::recording_directories(),
            };
            let scan = watcher.next_scan(directories);
            if scan.is_some() && scan != *sender.borrow() {
                sender.send_replace(scan);
            }
            if watcher.is_complete {
                // With thousands of files a scan takes a while, and must not take a whole core.
                std::thread::sleep(SCAN_INTERVAL.max(started.elapsed() * 10));
            }
        }
    });
    receiver
}

/// Lists the directories only when they have changed, so that an idle screen costs the same with
/// any number of recordings.
#[derive(Default)]
struct DirectoryWatcher {
    scanner: RecordingScanner,
    /// The directories at the last listing, each with the time of its last change.
    directories: Vec<(PathBuf, Option<SystemTime>)>,
    /// When to list the directories again, even if they seem unchanged.
    next_listing: Option<Instant>,
    /// Whether every file of the last listing has been read.
    is_complete: bool,
    /// Whether a launch is waiting for a server. Its row then has a timer.
    has_starting_launch: bool,
}

impl DirectoryWatcher {
    /// The recordings in `directories`. `None` if nothing has changed since the last call.
    fn next_scan(&mut self, directories: Vec<PathBuf>) -> Option<Scan> {
        let directories: Vec<_> = directories.into_iter().map(with_change_time).collect();
        let has_changed = directories != self.directories;
        let is_due = self.next_listing.is_none_or(|due| due <= Instant::now());
        if has_changed || is_due || !self.is_complete {
            self.directories = directories;
            self.scan_all(has_changed);
        } else if !self.scanner.scan_active() && !self.has_starting_launch {
            return None;
        }
        let scan = self.scanner.result(self.is_complete);
        self.has_starting_launch = scan.launches.iter().any(|launch| launch.is_starting);
        Some(scan)
    }

    fn scan_all(&mut self, has_changed: bool) {
        let now = Instant::now();
        if has_changed {
            self.next_listing = Some(now + CHANGE_TIME_STEP);
        } else if self.next_listing.is_none_or(|due| due <= now) {
            self.next_listing = Some(now + LISTING_INTERVAL);
        }
        let directories = self.directories.iter();
        let paths = directories.flat_map(|(directory, _)| config::recordings_in(directory));
        self.is_complete = self.scanner.scan(paths.collect(), SCAN_INTERVAL);
    }
}

fn with_change_time(directory: PathBuf) -> (PathBuf, Option<SystemTime>) {
    let time = directory.metadata().and_then(|found| found.modified());
    (directory, time.ok())
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::io::Write as _;

    use super::*;

    const HEADER: &str = "{\"mcptick\":1}\n";
    const PING: &str = r#"{"t":1,"from":"client","msg":{"jsonrpc":"2.0","id":1,"method":"ping"}}"#;

    /// The result of one step in which no listing is due.
    fn look(watcher: &mut DirectoryWatcher, directory: &tempfile::TempDir) -> Option<Scan> {
        watcher.next_listing = Some(Instant::now() + LISTING_INTERVAL);
        watcher.next_scan(vec![directory.path().to_owned()])
    }

    #[test]
    fn only_a_change_gives_a_new_scan() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a.jsonl");
        fs::write(&path, HEADER).unwrap();
        let mut watcher = DirectoryWatcher::default();
        while !watcher.is_complete {
            look(&mut watcher, &directory);
        }
        assert_eq!(look(&mut watcher, &directory), None);

        // This writer holds no lock, and appending does not change the directory.
        let mut file = File::options().append(true).open(&path).unwrap();
        writeln!(file, "{PING}").unwrap();
        let scan = look(&mut watcher, &directory).unwrap();
        assert_eq!(scan.recordings[0].summary.as_ref().unwrap().requests, 1);
    }

    #[test]
    fn a_file_is_found_even_if_the_time_of_its_directory_stays_the_same() {
        let directory = tempfile::tempdir().unwrap();
        let directories = vec![directory.path().to_owned()];
        let mut watcher = DirectoryWatcher::default();
        watcher.next_scan(directories.clone());
        assert!(watcher.next_listing <= Some(Instant::now() + CHANGE_TIME_STEP));

        fs::write(directory.path().join("a.jsonl"), HEADER).unwrap();
        watcher.directories = vec![with_change_time(directory.path().to_owned())];
        watcher.next_listing = Some(Instant::now());
        watcher.next_scan(directories.clone());
        while !watcher.is_complete {
            watcher.next_scan(directories.clone());
        }
        assert_eq!(watcher.scanner.result(true).recordings.len(), 1);
    }
}
