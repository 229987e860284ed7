//! Why a file gives no session.

use std::io;

use crate::recording::{Event, OpenError};

/// Why no session could be read from a file, a directory or an archive.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ImportError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(
        "the file is not an mcptick recording, a log of Claude Code, Claude Desktop or VS Code, a \
         recording of mcpsnoop, the Inspector or mcp-recorder, or JSON-RPC lines. Make one with `mcptick connect --record FILE`"
    )]
    Unrecognised,
    #[error(
        "the file has the events of a recording, but not its first line. \
         Put that line, or {{\"mcptick\":1,\"lacks\":[\"start\"]}}, before them"
    )]
    MissingHeader,
    #[error(
        "the file has a recording's header, but not as its first line. Remove what precedes it; if the \
         file was indented or made an array, `jq -c 'arrays[], objects'` restores its lines"
    )]
    MisplacedHeader,
    #[error(
        "the directory or archive holds no recording or MCP log. Record one with `--record FILE`"
    )]
    NothingInside,
    #[error("this is a tar archive; unpack it and name the directory")]
    Tar,
    #[error(
        "the archive cannot be unpacked ({0}). Download it again, or unpack what is left of it yourself"
    )]
    Unpacking(String),
    #[error("the archive unpacks to more than {} MiB. If you trust it, unpack it yourself", .0 >> 20)]
    TooManyBytes(u64),
    #[error("the archive has more than {0} entries. If you trust it, unpack it yourself")]
    TooManyEntries(usize),
    #[error("the archive nests archives more than {0} deep. If you trust it, unpack it yourself")]
    TooDeep(usize),
    #[error("the file is over {} MiB, too much to import. Cut out the part that matters", .0 >> 20)]
    TooLargeToImport(u64),
}

impl From<io::Error> for ImportError {
    fn from(error: io::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|error| Self::Open(error.into()))
    }
}

impl ImportError {
    /// The error for a file in no known format. It gives specific advice if the file looks like a
    /// recording that was cut or reformatted.
    pub(super) fn unrecognised(start: &str) -> Self {
        // The first line may have been cut, so the second line is tried too.
        let has_events = start
            .lines()
            .take(2)
            .any(|line| Event::decode(line.as_bytes()).is_some());
        let without_spaces: String = start
            .chars()
            .filter(|c| !c.is_whitespace())
            .take(4096)
            .collect();
        if without_spaces.contains(r#"{"mcptick":1"#) {
            Self::MisplacedHeader
        } else if has_events {
            Self::MissingHeader
        } else {
            Self::Unrecognised
        }
    }
}
