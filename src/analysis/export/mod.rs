//! Writes a session, or a part of it, in another format.
//!
//! Read [`SessionExcerpt`] first. Each format is a module with a `write` function that takes one.
//!
//! Redaction comes first and makes a new session, so no format can show what was replaced. Only
//! the findings come from the exact session, because rules do not judge a redacted payload.

mod error;
mod excerpt;
mod failures;
mod format;
pub(crate) mod har;
pub(crate) mod html;
mod lines;
pub(crate) mod markdown;
pub(crate) mod native;
pub(crate) mod otlp;
mod selection;
mod story_text;
mod test_file;
#[cfg(test)]
mod tests;

pub(crate) use error::ExportError;
pub(crate) use excerpt::{RedactedRecording, SessionExcerpt};
pub(crate) use format::{ExportFormat, FormatOptions};
pub(crate) use selection::RowSelection;
