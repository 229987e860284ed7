//! Writes the calls of a recording as a test file.
//!
//! Links become captures, secrets become variables, and each answer is expected again without the
//! values that another run will not repeat. Read [`TestExport`] first.

mod answers;
mod captures;
mod expectations;
mod placeholders;
mod selection;
#[cfg(test)]
mod tests;
mod toml;
mod writer;

pub(crate) use writer::TestExport;
