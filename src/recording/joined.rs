//! Finding where each recording starts in a file that holds several, such as the output of `cat`.

use std::io::{self, BufRead};
use std::sync::LazyLock;

use memchr::memmem::Finder;
use memchr::{memchr, memchr_iter, memrchr};

use super::line::LineBuffer;
use super::{Event, OpenError, parse_header};

/// Finds the key that every header has.
static HEADER_KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""mcptick":"#));

/// A byte offset in a file, with the number of its line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FilePosition {
    pub(super) offset: u64,
    pub(super) line: u32,
}

impl FilePosition {
    pub(super) const START: Self = Self { offset: 0, line: 1 };

    /// The position after `bytes`, which start here.
    pub(super) fn after(self, bytes: &[u8]) -> Self {
        let lines = memchr_iter(b'\n', bytes)
            .count()
            .try_into()
            .unwrap_or(u32::MAX);
        Self {
            offset: self.offset + bytes.len() as u64,
            line: self.line.saturating_add(lines),
        }
    }

    /// The position after `line`, which starts here.
    pub(super) fn after_line(self, line: &LineBuffer) -> Self {
        let number = self.line.saturating_add(line.has_end().into());
        Self {
            offset: self.offset + line.len(),
            line: number,
        }
    }
}

/// Finds where each header but the first starts.
///
/// If there is no second header within `search_limit` bytes, the rest of the input is not read.
pub(super) fn later_headers(
    mut input: impl BufRead,
    search_limit: u64,
) -> io::Result<Vec<FilePosition>> {
    let mut position = FilePosition::START.after(&super::read_first_line(&mut input)?);
    let mut headers = Vec::new();
    // For a line that does not end within the buffer of `input`.
    let mut long_line = <LineBuffer>::default();
    while position.offset < search_limit || !headers.is_empty() {
        let chunk = input.fill_buf()?;
        if let Some(end) = memrchr(b'\n', chunk) {
            position = add_headers(&chunk[..=end], position, &mut headers);
            input.consume(end + 1);
        } else if chunk.is_empty() {
            break;
        } else {
            long_line.fill(&mut input)?;
            add_headers(long_line.bytes(), position, &mut headers);
            position = position.after_line(&long_line);
            long_line.clear();
        }
    }
    Ok(headers)
}

/// Adds the headers in `lines`, which start at `position`, and returns where the lines end.
fn add_headers(
    mut lines: &[u8],
    mut position: FilePosition,
    headers: &mut Vec<FilePosition>,
) -> FilePosition {
    while let Some(key) = HEADER_KEY.find(lines) {
        let start = memrchr(b'\n', &lines[..key]).map_or(0, |end| end + 1);
        let end = memchr(b'\n', &lines[key..]).map_or(lines.len(), |end| key + end + 1);
        if let Some(offset) = header_in(&lines[start..end]) {
            headers.push(position.after(&lines[..start + offset]));
        }
        position = position.after(&lines[..end]);
        lines = &lines[end..];
    }
    position.after(lines)
}

/// Where a header starts in `line`. After a recording that was cut off, that is in mid-line.
pub(super) fn header_in(line: &[u8]) -> Option<usize> {
    let brace = HEADER_KEY.find_iter(line).last()?.saturating_sub(1);
    let is_header = |at: &usize| {
        matches!(
            parse_header(&line[*at..]),
            Ok(_) | Err(OpenError::NewerVersion(_))
        )
    };
    let start = [0, brace].into_iter().find(is_header)?;
    // An event whose message only looks like a header is not a header.
    if Event::decode(line).is_some() {
        return None;
    }
    Some(start)
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use super::*;

    const HEADER: &str = "{\"mcptick\":1}\n";
    const EVENT_LIKE_A_HEADER: &str = "{\"t\":1,\"from\":\"server\",\"msg\":{\"mcptick\":1}}\n";

    #[test]
    fn headers_are_found_wherever_a_chunk_ends() {
        let whole = [HEADER, EVENT_LIKE_A_HEADER].concat();
        let file = [
            &whole,
            "{\"t\":",
            &whole,
            "{\"mode\":\"mock\",\"mcptick\":1}",
        ]
        .concat();
        let at = |offset: usize, line| FilePosition {
            offset: offset as u64,
            line,
        };
        for chunk in 1..=file.len() {
            let found = later_headers(BufReader::with_capacity(chunk, file.as_bytes()), u64::MAX);
            assert_eq!(
                found.unwrap(),
                [at(whole.len() + 5, 3), at(2 * whole.len() + 5, 5)]
            );
        }
    }

    #[test]
    fn a_limited_search_finds_all_headers_or_none() {
        let file = [HEADER, EVENT_LIKE_A_HEADER].concat().repeat(4);
        let count = |search_limit| {
            later_headers(BufReader::with_capacity(8, file.as_bytes()), search_limit)
                .unwrap()
                .len()
        };
        assert_eq!((count(20), count(70)), (0, 3));
    }
}
