//! A recording that is read while it grows.

use std::io;
use std::time::{Duration, Instant};

use crate::analysis::diagnosis::Analysis;
use crate::analysis::model::{Cursor, Session};
use crate::recording::{Event, Header, LineLocation, LineStore, RecordingReader, RecordingState};

/// What has been read of a recording that may still grow, with the clock of that recording.
pub(crate) struct LiveIndex<T> {
    pub(crate) content: T,
    /// `None` until the end of the recording is first reached.
    pub(crate) state: Option<RecordingState>,
    /// The fraction of the recording that has been read, while the first read takes a noticeable time.
    pub(crate) progress: Option<f64>,
    /// Why the session is incomplete, if reading or recording it failed.
    pub(crate) failure: Option<String>,
    /// The recording's clock showed `clock_time` at the instant `clock_set_at`.
    clock_time: Duration,
    clock_set_at: Instant,
}

/// What events are read into: a session alone for a list, or a session with its findings.
pub(crate) trait IndexContent {
    fn new(header: Header) -> Self;
    fn push(&mut self, location: LineLocation, event: Option<&Event>);
    fn session(&self) -> &Session;
}

impl<T: IndexContent> LiveIndex<T> {
    pub(crate) fn new(reader: &RecordingReader) -> Self {
        Self {
            content: T::new(reader.header().clone()),
            state: None,
            progress: None,
            failure: None,
            clock_time: Duration::ZERO,
            clock_set_at: Instant::now(),
        }
    }

    pub(crate) fn session(&self) -> &Session {
        self.content.session()
    }

    /// Reads the next event. Returns false if there is none for now.
    pub(crate) fn read_event(&mut self, reader: &mut RecordingReader) -> bool {
        let error = match reader.next() {
            Ok(Some((location, event))) => {
                self.content.push(location, event.as_ref());
                return true;
            }
            Ok(None) => None,
            Err(error) => Some(error),
        };
        self.on_end_of_input(error, reader);
        false
    }

    /// The cursor at the end of the session. In a live session its time is the present.
    pub(crate) fn end(&self) -> Cursor {
        let next_event = self.session().next_event();
        let is_live = self.state == Some(RecordingState::Live);
        let mut now = self.session().last_time_before(next_event);
        if is_live {
            now = now.max(self.clock_now());
        }
        Cursor {
            next_event,
            now,
            is_final: self.state.is_some() && !is_live,
        }
    }

    /// Notes why the reader has no more events for now.
    pub(crate) fn on_end_of_input(&mut self, error: Option<io::Error>, reader: &RecordingReader) {
        self.progress = None;
        if let Some(error) = error {
            self.state = Some(RecordingState::CutOff);
            self.failure = Some(error.to_string());
        } else {
            self.state = Some(reader.state());
            self.failure = reader.early_stop().map(|early_stop| early_stop.to_string());
        }
        // The clock is only ever set forward, so that no timer runs backwards.
        let last_time = self.session().last_time_before(self.session().next_event());
        if last_time > self.clock_now() {
            self.clock_time = last_time;
            self.clock_set_at = Instant::now();
        }
    }

    fn clock_now(&self) -> Duration {
        self.clock_time + self.clock_set_at.elapsed()
    }
}

/// Moves the `end` of a live recording to the present. A call that hangs writes no events, so the
/// time of the last event would make its wait look short.
pub(crate) fn at_present(end: Cursor, session: &Session, store: &LineStore) -> Cursor {
    if end.is_final {
        return end;
    }
    let last_time = session.last_time_before(end.next_event);
    let now = end.now.max(last_time.saturating_add(store.unchanged_for()));
    Cursor { now, ..end }
}

impl IndexContent for Session {
    fn new(header: Header) -> Self {
        Self::new(header)
    }

    fn push(&mut self, location: LineLocation, event: Option<&Event>) {
        self.fold(location, event, |_, _| {});
    }

    fn session(&self) -> &Session {
        self
    }
}

impl IndexContent for Analysis {
    fn new(header: Header) -> Self {
        Self::new(header)
    }

    fn push(&mut self, location: LineLocation, event: Option<&Event>) {
        self.push(location, event);
    }

    fn session(&self) -> &Session {
        self.session()
    }
}
