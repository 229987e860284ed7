//! Indexes a recording on a thread of its own, and follows the recording while it grows.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use crate::analysis::diagnosis::Analysis;
use crate::analysis::live_index::LiveIndex;
use crate::recording::{LineLocation, LineStore, RecordingReader, RecordingState};

/// How often the screen is redrawn during a long read.
const REPORT_INTERVAL: Duration = Duration::from_millis(80);
/// How many events are read between two checks of the time.
const EVENTS_PER_TIME_CHECK: usize = 64;

/// A session that is being indexed. Clones share the index.
#[derive(Clone)]
pub(super) struct RecordingFeed {
    index: Arc<Mutex<LiveIndex<Analysis>>>,
    pub(super) store: LineStore,
    /// The header as it was written.
    pub(super) header_line: Arc<[u8]>,
}

impl RecordingFeed {
    /// A feed that reads only when [`Self::read`] is called.
    pub(super) fn new(reader: &RecordingReader) -> Self {
        Self {
            index: Arc::new(Mutex::new(LiveIndex::new(reader))),
            store: reader.store(),
            header_line: reader.header_line().into(),
        }
    }

    /// Starts a thread that follows the recording. The thread calls `on_change` when the screen is
    /// outdated.
    pub(super) fn start(reader: RecordingReader, on_change: impl Fn() + Send + 'static) -> Self {
        let feed = Self::new(&reader);
        let indexer = feed.clone();
        std::thread::spawn(move || indexer.follow(reader, on_change));
        feed
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, LiveIndex<Analysis>> {
        self.index.lock()
    }

    /// The numbers of the lines that could not be read.
    pub(super) fn damaged_lines(&self) -> Vec<u32> {
        let index = self.lock();
        let session = index.session();
        session
            .damaged()
            .iter()
            .map(|event| session.event(*event).location.line)
            .collect()
    }

    /// Reads for about `duration`, and returns true if more is waiting. The index is locked for one
    /// event at a time, so that drawing a frame never waits longer than that.
    pub(super) fn read(&self, reader: &mut RecordingReader, duration: Duration) -> bool {
        let started = Instant::now();
        let mut last_location = LineLocation::default();
        loop {
            for _ in 0..EVENTS_PER_TIME_CHECK {
                match reader.next() {
                    Ok(Some((location, event))) => {
                        let mut index = self.lock();
                        index.content.push(location, event.as_ref());
                        MutexGuard::unlock_fair(index);
                        last_location = location;
                    }
                    result => {
                        let error = result.err();
                        self.lock().on_end_of_input(error, reader);
                        return false;
                    }
                }
            }
            // In a flood, this thread and the recorder can fill all cores, and keys would wait.
            std::thread::yield_now();
            if started.elapsed() >= duration {
                let mut index = self.lock();
                if index.state.is_none() {
                    index.progress = self.store.share_before(last_location);
                }
                return true;
            }
        }
    }

    fn follow(&self, mut reader: RecordingReader, on_change: impl Fn()) {
        let mut last_reported = None;
        // If this thread holds the last reference, the session has been closed.
        while Arc::strong_count(&self.index) > 1 {
            let has_more = self.read(&mut reader, REPORT_INTERVAL);
            let index = self.lock();
            let has_failed = index.failure.is_some();
            let has_ended = index.state == Some(RecordingState::Ended);
            // An event that is not in the session's `activity`, such as a heartbeat, causes no new
            // frame.
            let summary = Some((index.session().activity().len(), index.state, has_failed));
            drop(index);
            if has_more || summary != last_reported {
                on_change();
            }
            last_reported = summary;
            if !has_more {
                if has_failed || has_ended {
                    return;
                }
                reader.wait();
            }
        }
    }
}
