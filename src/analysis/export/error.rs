//! The ways in which an export can fail.

use std::io;

/// Why a session could not be exported.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ExportError {
    #[error("{0}")]
    Io(#[from] io::Error),
    /// Holds the description of the selection.
    #[error("the timeline has no row {0}; `mcptick open` shows all rows")]
    NothingSelected(String),
    #[error("a test needs a request from the client, other than the handshake or a listen")]
    NoSteps,
    /// Holds the name of the request.
    #[error(
        "the recording has only a part of the request {0}; leave that request out with --filter, or record the session with `mcptick proxy`"
    )]
    PartialRequest(String),
    /// Holds the end of the sentence, which says what needs the times.
    #[error("the recording does not show when each message was sent, which {0}")]
    Untimed(&'static str),
    /// Holds the end of the sentence, which says what needs the date.
    #[error("the recording's header has no date in \"started\", which {0}")]
    Undated(&'static str),
}
