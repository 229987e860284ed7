//! Indexes a recording off the UI thread, and follows it while it grows.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::Input;
use crate::diagnosis::Analysis;
use crate::recording::{Reader, State, Store};
use crate::session::{Cursor, Session};

/// How long the indexer may keep the index from the UI.
const SLICE: Duration = Duration::from_millis(15);

/// A session that is being indexed. Clones share it.
#[derive(Clone)]
pub(super) struct Feed {
    index: Arc<Mutex<Index>>,
    pub(super) store: Store,
}

pub(super) struct Index {
    pub(super) analysis: Analysis,
    /// `None` until the indexer first catches up.
    pub(super) state: Option<State>,
    /// Why the session is incomplete, if reading or recording it failed.
    pub(super) failure: Option<String>,
    /// A time in the recording, and when that was here.
    anchor: (Duration, Instant),
}

impl Feed {
    pub(super) fn new(reader: &Reader) -> Self {
        Self { index: Arc::new(Mutex::new(Index::new(reader))), store: reader.store() }
    }

    pub(super) fn start(mut reader: Reader, inbox: Sender<Input>) -> Self {
        let feed = Self::new(&reader);
        let indexer = feed.clone();
        std::thread::spawn(move || {
            // Once this is the last handle, nobody is looking.
            while Arc::strong_count(&indexer.index) > 1 {
                let mut index = indexer.lock();
                let before = (index.session().len(), index.state, index.failure.is_some());
                let has_more = index.read(&mut reader);
                let after = (index.session().len(), index.state, index.failure.is_some());
                let is_over = index.failure.is_some() || index.state == Some(State::Ended);
                MutexGuard::unlock_fair(index);
                if (before != after && inbox.send(Input::Grew).is_err()) || (is_over && !has_more) {
                    return;
                } else if !has_more {
                    reader.wait();
                }
            }
        });
        feed
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Index> {
        self.index.lock()
    }

    pub(super) fn damaged_lines(&self) -> Vec<u32> {
        let index = self.lock();
        let session = index.session();
        session.damaged().iter().map(|event| session.frame(*event).location.line).collect()
    }
}

impl Index {
    pub(super) fn new(reader: &Reader) -> Self {
        let analysis = Analysis::new(reader.header().clone());
        Self { analysis, state: None, failure: None, anchor: (Duration::ZERO, Instant::now()) }
    }

    pub(super) fn session(&self) -> &Session {
        self.analysis.session()
    }

    /// Folds in events for one slice of time, and says whether more are waiting.
    pub(super) fn read(&mut self, reader: &mut Reader) -> bool {
        let started = Instant::now();
        let has_more = loop {
            match reader.next() {
                Ok(Some((location, event))) => self.analysis.push(location, event.as_ref()),
                Ok(None) => {
                    self.state = Some(reader.state());
                    self.failure = reader.halt().map(|halt| halt.to_string());
                    break false;
                }
                Err(error) => {
                    (self.state, self.failure) = (Some(State::CutOff), Some(error.to_string()));
                    break false;
                }
            }
            if started.elapsed() > SLICE {
                break true;
            }
        };
        // The anchor only ever moves the clock forward, so timers never run backwards.
        let last = self.session().time_after(self.session().len());
        if last > self.live_now() {
            self.anchor = (last, Instant::now());
        }
        has_more
    }

    /// The cursor at the end of the session.
    pub(super) fn end(&self) -> Cursor {
        let events = self.session().len();
        let is_live = self.state == Some(State::Live);
        let now = if is_live { self.live_now() } else { self.session().time_after(events) };
        Cursor { events, now, is_final: self.state.is_some() && !is_live }
    }

    fn live_now(&self) -> Duration {
        self.anchor.0 + self.anchor.1.elapsed()
    }
}
