//! Copies one stdio stream on a thread of its own. Nothing is queued, so a slow reader slows the
//! writer down as it would without the proxy.

use std::fs::File;
use std::io::{self, ErrorKind, Read as _, Write as _};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::recorder::RedactingRecorder;
use crate::platform::{relay, unread_bytes};
use crate::protocol::{LineSplitter, MAX_MESSAGE};
use crate::recording::{EventSource, Marker};
use crate::transport::MAX_STDERR_LINE;

const CHUNK_BYTES: usize = 64 << 10;
/// Small, so that a server blocks on a full stderr about as soon as it would without the proxy.
const STDERR_CHUNK_BYTES: usize = 4096;

/// One of the three standard streams, on its way through the proxy.
pub(super) struct RelayedPipe {
    from: EventSource,
    input: File,
    output: File,
    recorder: RedactingRecorder,
    splitter: Mutex<LineSplitter>,
    /// Counts each chunk twice: when it has been read, and when it has been passed on.
    step_count: AtomicU64,
}

/// Gets a pipe's bytes after they are recorded, and writes them to the output. It may change them.
pub(super) trait PipeFilter: Send {
    fn pass(&mut self, chunk: &[u8]) -> io::Result<()>;

    /// Passes on the bytes that are held because their line has not ended.
    fn flush(&mut self) -> io::Result<()>;
}

/// A snapshot of what a pipe is doing. If two snapshots are equal, no byte moved between them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct PipeActivity {
    step_count: u64,
    /// The length of the line that has not ended yet.
    pub(super) unfinished_bytes: u64,
    has_unread: bool,
}

impl PipeActivity {
    /// Whether a chunk has been read and is not yet passed on.
    pub(super) fn is_writing(self) -> bool {
        self.step_count % 2 == 1
    }

    pub(super) fn is_idle(self) -> bool {
        !self.is_writing() && !self.has_unread
    }
}

impl RelayedPipe {
    /// Copies until one end closes, and then closes the other. From then on, the returned handle
    /// cannot be upgraded.
    pub(super) fn start(
        from: EventSource,
        input: File,
        output: File,
        recorder: &RedactingRecorder,
        filter: Option<Box<dyn PipeFilter>>,
    ) -> Weak<Self> {
        let max_line = if from == EventSource::Stderr {
            MAX_STDERR_LINE
        } else {
            MAX_MESSAGE
        };
        let pipe = Arc::new(Self {
            from,
            input,
            output,
            recorder: recorder.clone(),
            splitter: Mutex::new(LineSplitter::new(max_line)),
            step_count: 0.into(),
        });
        let handle = Arc::downgrade(&pipe);
        std::thread::spawn(move || pipe.run(filter));
        handle
    }

    pub(super) fn activity(&self) -> PipeActivity {
        // In this order, a chunk that is read between these two lines shows in one of the values.
        let has_unread = unread_bytes(&self.input) > 0;
        let step_count = self.step_count.load(Ordering::Relaxed);
        PipeActivity {
            step_count,
            unfinished_bytes: self
                .splitter
                .try_lock()
                .map_or(0, |splitter| splitter.unfinished()),
            has_unread,
        }
    }

    /// Records the line that has not ended, if there is one.
    pub(super) fn flush(&self) {
        self.recorder
            .record_lines(self.from, self.splitter.lock().finish().into_iter());
    }

    /// Leaves the stream to a process that outlives the proxy.
    pub(super) fn hand_over(&self) -> io::Result<()> {
        relay::hand_over(&self.input, &self.output)
    }

    fn run(&self, mut filter: Option<Box<dyn PipeFilter>>) {
        let is_stderr = self.from == EventSource::Stderr;
        let chunk_bytes = if is_stderr {
            STDERR_CHUNK_BYTES
        } else {
            CHUNK_BYTES
        };
        let mut buffer = vec![0; chunk_bytes];
        let has_input_ended = loop {
            let chunk = self.read(&mut buffer);
            self.step_count.fetch_add(1, Ordering::Relaxed);
            let Some(chunk) = chunk else { break true };
            let mut rest = chunk;
            let mut splitter = self.splitter.lock();
            self.recorder
                .record_lines(self.from, std::iter::from_fn(|| splitter.next(&mut rest)));
            drop(splitter);
            let written = match &mut filter {
                None => write_all(&self.output, chunk),
                Some(filter) => filter.pass(chunk),
            };
            if written.is_err() {
                break false;
            }
            self.step_count.fetch_add(1, Ordering::Relaxed);
        };
        self.flush();
        if let Some(filter) = &mut filter {
            _ = filter.flush();
        }
        if !has_input_ended {
            let message = match self.from {
                EventSource::Client => "the server closed its stdin",
                EventSource::Server => "the client closed the server's stdout",
                _ => "the client closed the server's stderr",
            };
            self.recorder.record_error(message);
        } else if !is_stderr {
            self.recorder.record(self.from, Marker::Eof);
        }
    }

    /// The next bytes; `None` at the end.
    fn read<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        loop {
            match (&self.input).read(buffer) {
                Ok(0) => return None,
                Ok(count) => return Some(&buffer[..count]),
                // A host may hand us a stream that it has made non-blocking.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    relay::await_readable(&self.input)
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => return None,
            }
        }
    }
}

pub(super) fn write_all(mut output: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match output.write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == ErrorKind::WouldBlock => relay::await_writable(output),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
