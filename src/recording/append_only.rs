//! Reading a file that should only grow, and noticing if it is truncated or overwritten.

use std::io::{self, Read};

use super::LineStore;

/// How many of the last bytes are compared. They include an event's time, so another file almost
/// never has the same bytes.
const COMPARED_BYTES: usize = 512;

/// A reader that fails if the bytes that it read last have changed in the file.
pub(super) struct AppendOnlyReader {
    store: LineStore,
    offset: u64,
    last_read: Vec<u8>,
}

impl AppendOnlyReader {
    pub(super) fn new(store: LineStore, offset: u64) -> Self {
        Self {
            store,
            offset,
            last_read: Vec::new(),
        }
    }

    fn is_unchanged(&self) -> io::Result<bool> {
        let in_file = &mut [0; COMPARED_BYTES][..self.last_read.len()];
        match self
            .store
            .read_from(self.offset - in_file.len() as u64)
            .read_exact(in_file)
        {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            read => read.map(|()| *in_file == self.last_read),
        }
    }
}

impl Read for AppendOnlyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.store.read_from(self.offset).read(buffer)?;
        // Checked after the read, so that no byte of a file that changed in between is returned.
        if !self.is_unchanged()? {
            return Err(io::Error::other(
                "the file was truncated or overwritten while it was read; open it again",
            ));
        }
        self.offset += read as u64;
        self.last_read
            .extend_from_slice(&buffer[read.saturating_sub(COMPARED_BYTES)..read]);
        self.last_read
            .drain(..self.last_read.len().saturating_sub(COMPARED_BYTES));
        Ok(read)
    }
}
