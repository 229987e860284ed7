//! Splits a byte stream into lines, and notes how each line ended so that a recording is exact.

use std::borrow::Cow;

/// How a line ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Eol {
    #[default]
    Lf,
    Crlf,
    /// The stream ended in the middle of the line.
    None,
}

/// One line, without its ending.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct FramedLine<'a> {
    pub(crate) bytes: Cow<'a, [u8]>,
    pub(crate) eol: Eol,
    /// The line's full length, if the line was over the limit and `bytes` is only its start.
    pub(crate) cut: Option<u64>,
}

/// Splits a byte stream into lines, holding at most `limit` bytes of each.
pub(crate) struct LineSplitter {
    limit: usize,
    /// The start of the unfinished line, up to `limit` bytes.
    buffer: Vec<u8>,
    /// The length of the unfinished line, including the bytes that were dropped.
    line_len: u64,
    ends_with_cr: bool,
}

impl LineSplitter {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            limit,
            buffer: Vec::new(),
            line_len: 0,
            ends_with_cr: false,
        }
    }

    /// Removes bytes from `chunk` up to the next line ending, and returns the line. If `chunk` has
    /// no line ending, its bytes are kept for the next call and the result is `None`.
    pub(crate) fn next<'a>(&mut self, chunk: &mut &'a [u8]) -> Option<FramedLine<'a>> {
        let Some(newline) = memchr::memchr(b'\n', chunk) else {
            self.append(std::mem::take(chunk));
            return None;
        };
        let part = &chunk[..newline];
        *chunk = &chunk[newline + 1..];

        // Most lines lie within one chunk, and need no copy.
        if self.line_len == 0 && part.len() <= self.limit {
            let (bytes, eol) = match part.strip_suffix(b"\r") {
                Some(bytes) => (bytes, Eol::Crlf),
                None => (part, Eol::Lf),
            };
            return Some(FramedLine {
                bytes: bytes.into(),
                eol,
                cut: None,
            });
        }
        self.append(part);
        let eol = if self.ends_with_cr {
            Eol::Crlf
        } else {
            Eol::Lf
        };
        Some(self.take_line(eol))
    }

    /// The length of the line that has not ended yet.
    pub(crate) fn unfinished(&self) -> u64 {
        self.line_len
    }

    /// The unfinished line at the end of the stream, if there is one.
    pub(crate) fn finish(&mut self) -> Option<FramedLine<'static>> {
        if self.line_len == 0 {
            return None;
        }
        Some(self.take_line(Eol::None))
    }

    fn append(&mut self, part: &[u8]) {
        let room = self.limit - self.buffer.len();
        self.buffer.extend_from_slice(&part[..part.len().min(room)]);
        self.line_len += part.len() as u64;
        if let Some(last) = part.last() {
            self.ends_with_cr = *last == b'\r';
        }
    }

    fn take_line(&mut self, eol: Eol) -> FramedLine<'static> {
        // The CR of a CRLF was counted, but is not part of the line.
        let len = self.line_len - u64::from(eol == Eol::Crlf);
        let mut bytes = std::mem::take(&mut self.buffer);
        bytes.truncate(usize::try_from(len).unwrap_or(usize::MAX));
        *self = Self::new(self.limit);
        let was_cut = len > bytes.len() as u64;
        FramedLine {
            cut: if was_cut { Some(len) } else { None },
            bytes: bytes.into(),
            eol,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn split(stream: &[u8], chunk_size: usize, limit: usize) -> Vec<FramedLine<'_>> {
        let mut splitter = LineSplitter::new(limit);
        let mut lines = Vec::new();
        for mut chunk in stream.chunks(chunk_size) {
            lines.extend(std::iter::from_fn(|| splitter.next(&mut chunk)));
        }
        lines.extend(splitter.finish());
        lines
    }

    #[test]
    fn a_long_line_is_cut_and_the_next_is_whole() {
        let line = |bytes: &[u8], eol, cut| FramedLine {
            bytes: bytes.to_vec().into(),
            eol,
            cut,
        };
        let expected = [
            line(b"abcd", Eol::Crlf, Some(7)),
            line(b"wxyz", Eol::Crlf, None),
        ];
        assert_eq!(split(b"abcdefg\r\nwxyz\r\n", 3, 4), expected);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn lines_rejoin_to_the_stream(
            stream in prop::collection::vec(prop::sample::select(&b"\r\na\xff"[..]), 0..40),
            chunk_size in 1..8_usize,
        ) {
            let mut rejoined = Vec::<u8>::new();
            for line in split(&stream, chunk_size, 100) {
                prop_assert!(!line.bytes.contains(&b'\n'));
                rejoined.extend(&*line.bytes);
                rejoined.extend(match line.eol {
                    Eol::Lf => &b"\n"[..],
                    Eol::Crlf => b"\r\n",
                    Eol::None => b"",
                });
            }
            prop_assert_eq!(rejoined, stream);
        }
    }
}
