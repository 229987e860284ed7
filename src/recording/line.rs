//! A buffer for one line of a recording, whose memory is limited even if the line never ends.

use std::io::{self, BufRead};

use memchr::memchr;

use crate::protocol::MAX_MESSAGE;

/// Room for the largest message in base64, or with every byte escaped.
pub(super) const MAX_LINE: u64 = 2 * MAX_MESSAGE as u64 + (1 << 20);

/// The part of a line that has been read so far. If the line is too long, only its length is kept.
#[derive(Default)]
pub(super) struct LineBuffer<const LIMIT: u64 = MAX_LINE> {
    bytes: Vec<u8>,
    len: u64,
    has_end: bool,
}

impl<const LIMIT: u64> LineBuffer<LIMIT> {
    /// Reads up to the end of the line, or to the end of the input if that comes first.
    pub(super) fn fill(&mut self, input: &mut impl BufRead) -> io::Result<()> {
        while !self.has_end {
            let chunk = match input.fill_buf() {
                Ok([]) => break,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                chunk => chunk?,
            };
            let end = memchr(b'\n', chunk);
            let taken = end.map_or(chunk.len(), |end| end + 1);
            self.len += taken as u64;
            self.has_end = end.is_some();
            if self.is_too_long() {
                self.bytes = Vec::new();
            } else {
                self.bytes.extend_from_slice(&chunk[..taken]);
            }
            input.consume(taken);
        }
        Ok(())
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(64 << 10);
        self.len = 0;
        self.has_end = false;
    }

    /// The line with its newline. It is empty if the line is too long.
    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// How many bytes of the file the line takes.
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    /// Whether the newline has been read.
    pub(super) fn has_end(&self) -> bool {
        self.has_end
    }

    pub(super) fn is_blank(&self) -> bool {
        !self.is_too_long() && self.bytes.trim_ascii().is_empty()
    }

    fn is_too_long(&self) -> bool {
        self.len > LIMIT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_after_one_that_is_too_long_are_read() {
        for chunk in 1..16 {
            let mut input = io::BufReader::with_capacity(chunk, &b"abc\nabcd\n \nab"[..]);
            let mut line = LineBuffer::<4>::default();
            for expected in [
                (&b"abc\n"[..], 4, true, false),
                (b"", 5, true, false),
                (b" \n", 2, true, true),
                (b"ab", 2, false, false),
            ] {
                line.clear();
                line.fill(&mut input).unwrap();
                assert_eq!(
                    (line.bytes(), line.len(), line.has_end(), line.is_blank()),
                    expected
                );
            }
        }
    }
}
