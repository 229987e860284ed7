//! Scans the recordings again and again, so that the home screen stays up to date.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::analysis::inventory::{RecordingScanner, Scan};
use crate::config;

/// The pause between two scans. It decides how soon a new session shows, and how often timers move.
pub(super) const SCAN_INTERVAL: Duration = Duration::from_millis(100);

/// `None` until the first scan.
pub(super) type RecordingsReceiver = watch::Receiver<Option<Scan>>;

/// Keeps scanning on a thread of its own, until the result and all its clones are dropped.
///
/// Without a `directory`, it scans the data directory.
pub(super) fn watch(directory: Option<PathBuf>) -> RecordingsReceiver {
    let (sender, receiver) = watch::channel(None);
    std::thread::spawn(move || {
        let mut scanner = RecordingScanner::default();
        while !sender.is_closed() {
            let started = Instant::now();
            let paths = match &directory {
                Some(directory) => config::recordings_in(directory).collect(),
                None => config::recordings().collect(),
            };
            let is_complete = scanner.scan(paths, SCAN_INTERVAL);
            let scan = Some(scanner.result(is_complete));
            if scan != *sender.borrow() {
                sender.send_replace(scan);
            }
            if is_complete {
                // With thousands of files a scan takes a while, and must not take a whole core.
                std::thread::sleep(SCAN_INTERVAL.max(started.elapsed() * 10));
            }
        }
    });
    receiver
}
