//! What `mcptick show` prints: the timeline of a session, or one call with all that belongs to it.
//!
//! Read [`ShownSession`] first. Rows and calls are taken from it as plain data without secrets.
//! The same data is then written as text or as JSON. Only the text is ever shortened.

mod call;
mod call_text;
mod follow;
mod labels;
mod library_frames;
mod name;
mod row;
mod session;
#[cfg(test)]
mod tests;
mod timeline;

pub(crate) use call::ShownCall;
pub(crate) use call_text::details_text;
pub(crate) use follow::RowFollower;
pub(crate) use labels::RequestLabels;
pub(crate) use name::RecordingName;
pub(crate) use row::{RowColumns, ShownRow};
pub(crate) use session::ShownSession;
pub(crate) use timeline::ShownTimeline;

/// How much of a text is printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TextLength {
    /// The most useful parts. The text says what is left out.
    Short,
    Whole,
}
