//! The formats of an export, and the one function that writes any of them.

use std::io::Write;
use std::path::Path;

use super::error::ExportError;
use super::excerpt::SessionExcerpt;
use super::otlp::{self, TraceOptions};
use super::test_file::TestExport;
use super::{har, html, markdown, native};
use crate::analysis::loaded::Recording;
use crate::analysis::model::CallId;

/// A format in which a session can be exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExportFormat {
    Mcptick,
    Markdown,
    Html,
    Har,
    Otlp,
    Test,
}

/// The choices that only some formats use.
#[derive(Default)]
pub(crate) struct FormatOptions {
    pub(crate) traces: TraceOptions,
    /// This field and those after it are for a test file. [`TestExport`] describes them.
    pub(crate) only_call: Option<CallId>,
    pub(crate) must_succeed: bool,
    pub(crate) directories: Vec<(&'static str, String)>,
}

impl ExportFormat {
    /// The extensions that choose a format, for a message.
    pub(crate) const EXTENSIONS: &str = ".jsonl, .md, .html, .har, .otlp.json or .toml";

    pub(crate) fn of_extension(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let parts_from_the_end: Vec<_> = name.rsplit('.').collect();
        match parts_from_the_end[..] {
            ["otlp", _, ..] | ["json" | "jsonl", "otlp", ..] => Some(Self::Otlp),
            ["jsonl", _, ..] => Some(Self::Mcptick),
            ["md" | "markdown", _, ..] => Some(Self::Markdown),
            ["html" | "htm", _, ..] => Some(Self::Html),
            ["toml", _, ..] => Some(Self::Test),
            ["har", _, ..] => Some(Self::Har),
            _ => None,
        }
    }

    /// A copy in mcptick's own format is for `replay` and `mock`, which need the true values.
    pub(crate) fn is_redacted_by_default(self) -> bool {
        self != Self::Mcptick
    }

    /// Whether the format shows the other servers of the session's launch.
    pub(crate) fn shows_launch(self) -> bool {
        matches!(self, Self::Markdown | Self::Html)
    }

    /// Writes `excerpt`, which is a part of `exact`. Returns notes for the user.
    pub(crate) fn write(
        self,
        exact: &Recording,
        excerpt: &SessionExcerpt,
        options: &FormatOptions,
        out: &mut dyn Write,
    ) -> Result<Vec<String>, ExportError> {
        match self {
            Self::Mcptick => native::write(excerpt, out)?,
            Self::Markdown => markdown::write(excerpt, out)?,
            Self::Html => html::write(excerpt, out)?,
            Self::Har => har::write(excerpt, out)?,
            Self::Otlp => otlp::write(&otlp::batches(excerpt, &options.traces)?, out)?,
            Self::Test => {
                let export = TestExport {
                    exact,
                    excerpt,
                    only_call: options.only_call,
                    must_succeed: options.must_succeed,
                    directories: &options.directories,
                };
                let test = export.write()?;
                out.write_all(test.text.as_bytes())?;
                return Ok(test.notes);
            }
        }
        Ok(Vec::new())
    }
}
