//! Why a stdio server did not start, judged by its command and by what it wrote.
//!
//! Read [`StartupOutput`] first. This module only names causes. The rules ask for a cause after a
//! startup has failed, so nothing that a working server writes can lead to a finding.
//!
//! A new error message of a runtime or a tool is a row in `errors.rs`. A mistake that the command
//! line shows goes in `command.rs`. Add a case for either to `tests/rules/startup.txt`.

mod cause;
mod command;
mod errors;
mod output;

pub(super) use cause::StartupCause;
pub(super) use errors::cause_of_error;
pub(super) use output::StartupOutput;
pub(crate) use output::explain_failed_start;
