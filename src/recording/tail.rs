//! Reading the new events of a recording that this process writes, from another thread.
//!
//! Unlike a `RecordingReader`, a tail does not keep the recording from ending, and uses only
//! limited time and memory. So every session can have a tail.

use std::io::{self, BufRead as _, BufReader, Read as _};
use std::time::{Duration, Instant};

use memchr::memmem;

use super::recorder::WeakRecorder;
use super::{Event, LineStore, Recorder};
use crate::protocol::JsonIndexer;

/// A longer line is not decoded.
const MAX_LINE_BYTES: u64 = 8 << 20;
/// A line's `from` lies within this many bytes of its start.
const PREFIX_BYTES: usize = 48;

/// Follows a recording from the moment at which the tail was made.
pub(crate) struct RecordingTail {
    recorder: WeakRecorder,
    store: LineStore,
    started: Instant,
    /// The start of the first line that has not been read.
    offset: u64,
}

/// One line that a tail has read. Lines of stderr are left out.
pub(crate) enum TailLine<'a> {
    Event(Event<'a>),
    /// A payload from the server that is too long to decode.
    LongServerPayload,
}

/// How far one call of [`RecordingTail::read`] got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TailProgress {
    /// Every event up to this time on the recording's clock has been read.
    ReadUntil(Duration),
    /// The recording has ended, or cannot be read.
    Ended,
}

impl RecordingTail {
    /// `None` if the recorder writes no file.
    pub(crate) fn of(recorder: &Recorder) -> Option<Self> {
        Some(Self {
            recorder: recorder.downgrade(),
            store: recorder.store()?,
            started: recorder.started().into_std(),
            offset: recorder.live_length()?,
        })
    }

    /// The moment at which the recording's clock was zero.
    pub(crate) fn started(&self) -> Instant {
        self.started
    }

    /// The recorder, unless its last owner has dropped it.
    pub(crate) fn recorder(&self) -> Option<Recorder> {
        self.recorder.upgrade()
    }

    /// Calls `visit` with each new line. After `time_limit`, the rest is left for the next call.
    pub(crate) fn read(
        &mut self,
        time_limit: Duration,
        visit: impl FnMut(TailLine),
    ) -> TailProgress {
        let now = self.started.elapsed();
        let Some(end) = self.recorder().and_then(|recorder| recorder.live_length()) else {
            return TailProgress::Ended;
        };
        if self.offset == end {
            return TailProgress::ReadUntil(now);
        }
        match self.read_lines(end, now + time_limit, visit) {
            Ok(last_time) if self.offset < end => TailProgress::ReadUntil(last_time),
            Ok(_) => TailProgress::ReadUntil(now),
            Err(_) => TailProgress::Ended,
        }
    }

    /// Reads up to the offset `end`, or until `stop_at`. Returns the time of the last event.
    fn read_lines(
        &mut self,
        end: u64,
        stop_at: Duration,
        mut visit: impl FnMut(TailLine),
    ) -> io::Result<Duration> {
        let unread = self.store.read_from(self.offset).take(end - self.offset);
        let mut input = BufReader::with_capacity(64 << 10, unread);
        let mut indexer = JsonIndexer::default();
        let mut line = Vec::new();
        let mut last_time = Duration::ZERO;
        while self.offset < end && self.started.elapsed() < stop_at {
            line.clear();
            let length = input
                .by_ref()
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)?;
            if length == 0 {
                // Another program has truncated the file.
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.offset += length as u64;
            let prefix = &line[..length.min(PREFIX_BYTES)];
            if !line.ends_with(b"\n") {
                self.offset += input.skip_until(b'\n')? as u64;
                if memmem::find(prefix, br#""from":"server""#).is_some() {
                    visit(TailLine::LongServerPayload);
                }
            } else if memmem::find(prefix, br#""from":"stderr""#).is_none()
                && let Some(event) = Event::decode_indexed(&line, &mut indexer)
            {
                last_time = event.t;
                visit(TailLine::Event(event));
            }
        }
        Ok(last_time)
    }
}
