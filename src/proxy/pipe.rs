//! Copies one stream on a thread of its own, with nothing queued, so that back-pressure passes too.

use std::fs::File;
use std::io::{self, ErrorKind, Read as _, Write as _};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::platform::relay::{self, Standard};
use crate::platform::unread_bytes;
use crate::recording::{Marker, Recorder, Source};
use crate::transport::MAX_STDERR_LINE;
use crate::wire::{LineSplitter, MAX_MESSAGE};

const CHUNK: usize = 64 << 10;
/// So much can always be written to a pipe that polls as writable. Holding no more than this also
/// means that a server blocks on stderr about as soon as it would without us.
const STDERR_CHUNK: usize = 4096;
/// How long the client may leave stderr full before that is worth recording.
const BLOCKED_AFTER: Duration = Duration::from_millis(500);

pub(super) struct Pipe {
    pub(super) from: Source,
    pub(super) input: File,
    pub(super) output: File,
    /// Our own stream at one end, which must close when the other end does.
    pub(super) ours: Standard,
    pub(super) recorder: Recorder,
    /// Set while bytes have been read and not yet recorded and passed on.
    pub(super) is_holding: AtomicBool,
}

impl Pipe {
    /// The pipe lives, and keeps both of its ends open, until the stream is over.
    pub(super) fn start(self) -> Weak<Self> {
        let pipe = Arc::new(self);
        let handle = Arc::downgrade(&pipe);
        std::thread::spawn(move || pipe.run());
        handle
    }

    /// Unread bytes count too, since a loaded machine may be slow to wake the thread.
    pub(super) fn is_busy(&self) -> bool {
        unread_bytes(&self.input) > 0 || self.is_holding.load(Ordering::Relaxed)
    }

    fn run(&self) {
        let is_stderr = self.from == Source::Stderr;
        let mut splitter = LineSplitter::new(if is_stderr { MAX_STDERR_LINE } else { MAX_MESSAGE });
        let mut buffer = vec![0; if is_stderr { STDERR_CHUNK } else { CHUNK }];
        let has_ended = loop {
            let chunk = self.read(&mut buffer);
            self.is_holding.store(true, Ordering::Relaxed);
            let Some(chunk) = chunk else { break true };
            let mut rest = chunk;
            self.recorder.record_lines(self.from, std::iter::from_fn(|| splitter.next(&mut rest)));
            if is_stderr && !relay::await_writable(&self.output, Some(BLOCKED_AFTER)) {
                self.recorder.record(Source::Client, Marker::StderrBlocked);
            }
            if self.write(chunk).is_err() {
                break false;
            }
            self.is_holding.store(false, Ordering::Relaxed);
        };
        self.recorder.record_lines(self.from, splitter.finish().into_iter());
        if !has_ended {
            let message =
                format!("the reader of the {}'s output has closed its end", self.from.name());
            self.recorder.record(Source::Recorder, Marker::Error { message });
        } else if !is_stderr {
            self.recorder.record(self.from, Marker::Eof);
        }
        // Our own warnings need stderr, even after the server has closed its own.
        if !is_stderr {
            self.ours.release();
        }
    }

    /// The next bytes; `None` at the end.
    fn read<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        loop {
            match (&self.input).read(buffer) {
                Ok(read) => return Some(&buffer[..read]).filter(|chunk| !chunk.is_empty()),
                // A host may hand us a stream that it has made non-blocking.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    relay::await_readable(&self.input)
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => return None,
            }
        }
    }

    fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match (&self.output).write(bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    _ = relay::await_writable(&self.output, None)
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
