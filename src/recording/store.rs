//! Random access to the lines of a recording, so that payloads can stay on disk.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use super::{Body, Event};
use crate::platform;

/// Where a line lies in its file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Location {
    pub(super) offset: u64,
    pub(super) len: u32,
    /// Counted from 1, as editors do.
    pub(crate) line: u32,
}

/// A shared handle on a recording's file.
#[derive(Clone, Debug)]
pub(crate) struct Store(Arc<File>);

impl Store {
    pub(super) fn new(file: Arc<File>) -> Self {
        Self(file)
    }

    pub(super) fn file(&self) -> &File {
        &self.0
    }

    /// Reads from `offset` on, independently of other readers.
    pub(super) fn read_from(&self, offset: u64) -> Tap {
        Tap { store: self.clone(), offset }
    }

    /// The line at `location`; `None` if the file has shrunk since it was indexed.
    pub(crate) fn line(&self, location: Location) -> Option<Vec<u8>> {
        let mut line = vec![0; location.len as usize];
        self.read_from(location.offset).read_exact(&mut line).ok()?;
        Some(line)
    }

    /// The payload of the event at `location`.
    pub(crate) fn payload(&self, location: Location) -> Option<Vec<u8>> {
        match Event::decode(&self.line(location)?)?.body {
            Body::Payload(payload) => Some(payload.bytes.into_owned()),
            Body::Marker(_) => None,
        }
    }
}

/// A reader with a position of its own.
pub(super) struct Tap {
    store: Store,
    offset: u64,
}

impl Read for Tap {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = platform::read_at(&self.store.0, buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}
