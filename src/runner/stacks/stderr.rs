//! Reads the server's new lines of stderr from the recording. Node and Go answer a signal there.

use std::io::{BufRead as _, BufReader, Read as _};
use std::time::{Duration, Instant};

use super::limits::MAX_DUMP_BYTES;
use crate::recording::{Event, EventBody, EventSource, LineStore, Marker, OffsetReader};
use crate::text;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The lines of stderr that are recorded after this value was made.
pub(super) struct NewStderr {
    input: BufReader<OffsetReader>,
    /// The start of a line of the recording that is still being written.
    unfinished: Vec<u8>,
    has_server_ended: bool,
}

impl NewStderr {
    pub(super) fn new(store: &LineStore) -> Self {
        Self {
            input: BufReader::new(store.read_from_end()),
            unfinished: Vec::new(),
            has_server_ended: false,
        }
    }

    /// Waits for the next line. `None` at `deadline`, or when no line is left of a server that ended.
    pub(super) fn next_line(&mut self, deadline: Instant) -> Option<String> {
        while Instant::now() < deadline {
            let mut input = self.input.by_ref().take(MAX_DUMP_BYTES);
            let count = input.read_until(b'\n', &mut self.unfinished).ok()?;
            if count == 0 {
                if self.has_server_ended {
                    return None;
                }
                std::thread::sleep(POLL_INTERVAL);
            } else if self.unfinished.ends_with(b"\n") {
                let line = std::mem::take(&mut self.unfinished);
                let Some(event) = Event::decode(&line) else {
                    continue;
                };
                match event.body {
                    EventBody::Payload(payload) if event.from == EventSource::Stderr => {
                        return Some(text::lossy(&payload.bytes).into_owned());
                    }
                    EventBody::Marker(Marker::Exit(_) | Marker::End) => {
                        self.has_server_ended = true;
                    }
                    _ => {}
                }
            }
        }
        None
    }
}
