//! Random access to the lines of a recording, so that payloads can stay on disk.

use std::fs::File;
use std::io::{self, BufRead as _, BufReader, BufWriter, Read, Write as _};
use std::sync::Arc;
use std::time::Duration;

use super::line::MAX_LINE;
use super::{Event, EventBody};
use crate::platform;

/// Where a line lies in its file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LineLocation {
    pub(super) offset: u64,
    pub(super) len: u32,
    /// Counted from 1, as editors do.
    pub(crate) line: u32,
}

/// A shared handle on a recording's file.
#[derive(Clone, Debug)]
pub(crate) struct LineStore(Arc<File>);

impl LineStore {
    pub(super) fn new(file: Arc<File>) -> Self {
        Self(file)
    }

    /// How long ago the file was last written. Zero if the system cannot tell.
    pub(crate) fn unchanged_for(&self) -> Duration {
        let modified = self.0.metadata().and_then(|metadata| metadata.modified());
        let elapsed = modified.ok().and_then(|time| time.elapsed().ok());
        elapsed.unwrap_or_default()
    }

    pub(super) fn file(&self) -> &File {
        &self.0
    }

    /// A reader that starts at `offset`, and is independent of other readers.
    pub(super) fn read_from(&self, offset: u64) -> OffsetReader {
        OffsetReader {
            store: self.clone(),
            offset,
        }
    }

    /// A reader of what is appended from now on. It may start in the middle of a line.
    pub(crate) fn read_from_end(&self) -> OffsetReader {
        self.read_from(self.0.metadata().map_or(0, |metadata| metadata.len()))
    }

    /// The line at `location`; `None` if the file has shrunk since it was indexed.
    pub(crate) fn line(&self, location: LineLocation) -> Option<Vec<u8>> {
        let mut line = vec![0; location.len as usize];
        self.read_from(location.offset).read_exact(&mut line).ok()?;
        Some(line)
    }

    /// Calls `visit` with each line from `first` to `last`, much faster than [`Self::line`] can.
    pub(crate) fn for_each_line(
        &self,
        first: LineLocation,
        last: LineLocation,
        mut visit: impl FnMut(&[u8]),
    ) -> io::Result<()> {
        let length = (last.offset + u64::from(last.len)).saturating_sub(first.offset);
        let mut input =
            BufReader::with_capacity(64 << 10, self.read_from(first.offset).take(length));
        let mut line = Vec::new();
        while input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? > 0 {
            visit(&line);
            line.clear();
        }
        Ok(())
    }

    /// The fraction of the file that lies before `location`.
    pub(crate) fn share_before(&self, location: LineLocation) -> Option<f64> {
        Some(location.offset as f64 / self.0.metadata().ok()?.len().max(1) as f64)
    }

    /// Copies `lines` to a temporary file, each as `edit` changes it.
    ///
    /// `on_written` is called with the new location and the new bytes of each line.
    pub(crate) fn edited(
        &self,
        lines: impl Iterator<Item = LineLocation>,
        mut edit: impl FnMut(&[u8]) -> Vec<u8>,
        mut on_written: impl FnMut(LineLocation, &[u8]),
    ) -> io::Result<Self> {
        let mut file = BufWriter::new(super::spool::file()?);
        let mut offset = 0;
        for location in lines {
            let line = edit(&self.whole_line(location)?);
            file.write_all(&line)?;
            let len = line.len().try_into().map_err(io::Error::other)?;
            on_written(
                LineLocation {
                    offset,
                    len,
                    ..location
                },
                &line,
            );
            offset += u64::from(len);
        }
        Ok(Self(Arc::new(file.into_inner()?)))
    }

    /// Like [`Self::line`], but a missing line is an error.
    pub(crate) fn whole_line(&self, location: LineLocation) -> io::Result<Vec<u8>> {
        self.line(location)
            .ok_or_else(|| io::Error::other("the recording shrank while it was read"))
    }

    /// The payload of the event at `location`.
    pub(crate) fn payload(&self, location: LineLocation) -> Option<Vec<u8>> {
        match Event::decode(&self.line(location)?)?.body {
            EventBody::Payload(payload) => Some(payload.bytes.into_owned()),
            EventBody::Marker(_) => None,
        }
    }
}

/// Reads a file from its own offset, and leaves the file's shared position alone.
pub(crate) struct OffsetReader {
    store: LineStore,
    offset: u64,
}

impl Read for OffsetReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = platform::read_at(&self.store.0, buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}
