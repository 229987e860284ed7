//! Test files: steps in TOML that say what to send to a server, and what to expect.
//!
//! Read [`TestFile`] and [`TestStep`] first. Nothing here contacts a server or opens a file.
//! `export/test_file` writes a test file, and `runner/replay/test` runs one.

mod expectation;
mod parse;
mod step;
mod table;
mod template;
#[cfg(test)]
mod tests;
mod value_parse;

pub(crate) use expectation::values_at;
pub(crate) use parse::VERSION;
pub(crate) use step::{TestFile, TestStep};
pub(crate) use table::Mistake;
pub(crate) use template::{Variables, escape_placeholders, is_variable_name, untyped_value};
