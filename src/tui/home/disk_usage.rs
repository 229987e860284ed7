//! Tells the user when the data directory has become large.

use std::time::Duration;

use tokio::sync::watch;

use super::watcher::RecordingsReceiver;
use crate::{config, text};

/// From this many bytes on, the home screen shows the size.
const LARGE: u64 = 100_000_000;
const MEASURE_INTERVAL: Duration = Duration::from_secs(3);

/// The line to show; `None` while the directory is small.
pub(super) type SizeNote = watch::Receiver<Option<String>>;

/// Measures on a thread of its own whenever `recordings` have changed, until the returned receiver
/// is dropped.
pub(super) fn watch(mut recordings: RecordingsReceiver) -> SizeNote {
    let (sender, receiver) = watch::channel(None);
    recordings.mark_changed();
    std::thread::spawn(move || {
        while !sender.is_closed() {
            let has_changed = recordings.borrow_and_update().has_changed();
            if has_changed {
                let note = note_for(config::data_size());
                if note != *sender.borrow() {
                    sender.send_replace(note);
                }
            }
            std::thread::sleep(MEASURE_INTERVAL);
        }
    });
    receiver
}

fn note_for(bytes: u64) -> Option<String> {
    if bytes < LARGE {
        return None;
    }
    let size = text::size(bytes);
    Some(format!(
        " The data directory holds {size}. Free space: mcptick prune --older-than 30d"
    ))
}
