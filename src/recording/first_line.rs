//! Reading the first line of a file, which shows whether it is a recording that we can read.

use std::io::{self, BufRead, Read as _};

use super::Header;
use super::header::VERSION;
use crate::protocol::Json;

/// A header holds little more than a command line, so a longer first line is something else.
const MAX_HEADER_BYTES: u64 = 4 << 20;

/// Why a recording could not be opened.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("{0}")]
    Io(io::Error),
    #[error("the file is empty, so nothing was recorded in it")]
    Empty,
    #[error(
        "the file is not an mcptick recording, whose first line starts with {{\"mcptick\":1. \
         Make one with `mcptick connect --record FILE`"
    )]
    NotARecording,
    #[error(
        "the file has format version {0}, and this mcptick reads up to version {VERSION}. \
         Upgrade mcptick to open it"
    )]
    NewerVersion(u64),
    #[error(
        "the file's first line is damaged ({0}); repair that line, or replace it with {{\"mcptick\":1}}"
    )]
    DamagedHeader(serde_json::Error),
    #[error("the file's lines end in CR without LF; save it with LF or CRLF")]
    BareReturns,
}

impl From<io::Error> for OpenError {
    fn from(error: io::Error) -> Self {
        Self::Io(super::spool::explain(error))
    }
}

/// Reads up to the end of the first line that is not blank.
pub(crate) fn read_first_line(input: &mut (impl BufRead + ?Sized)) -> io::Result<Vec<u8>> {
    let mut input = input.take(MAX_HEADER_BYTES);
    let mut bytes = Vec::new();
    let mut start = 0;
    while input.read_until(b'\n', &mut bytes)? > 0 && trimmed(&bytes[start..]).is_empty() {
        start = bytes.len();
    }
    Ok(bytes)
}

/// `line` without a BOM and surrounding space. A recording in UTF-8 is read in place and is never
/// decoded as a whole, so its BOM is still there.
fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(line)
        .trim_ascii()
}

/// Parses the first line of a recording. The error says what else the line is.
pub(crate) fn parse_header(line: &[u8]) -> Result<Header, OpenError> {
    let line = String::from_utf8_lossy(trimmed(line));
    let version = match Json::parse(&line) {
        Ok(json) => json.get("mcptick").and_then(Json::number::<u64>),
        Err(_) if line.is_empty() => return Err(OpenError::Empty),
        Err(error) if line.starts_with(r#"{"mcptick""#) => {
            if line.contains("}\r{") {
                return Err(OpenError::BareReturns);
            }
            return Err(OpenError::DamagedHeader(error));
        }
        Err(_) => None,
    };
    match version {
        Some(1..=VERSION) => serde_json::from_str(&line).map_err(OpenError::DamagedHeader),
        Some(newer @ 1..) => Err(OpenError::NewerVersion(newer)),
        _ => Err(OpenError::NotARecording),
    }
}

/// The header's line as it was written, without a BOM and the blank lines before it.
pub(super) fn header_line(first_line: &[u8]) -> Vec<u8> {
    let line_end = if first_line.ends_with(b"\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    [trimmed(first_line), line_end.as_bytes()].concat()
}
