//! The error for a run that could not be played or judged.

use crate::analysis::report::ReportRedaction;
use crate::cli::failure::CommandError;
use crate::cli::redaction;
use crate::client::Target;
use crate::runner::replay::{Replay, ReplayError};

pub(super) fn failure_for(error: ReplayError, replay: &Replay) -> CommandError {
    failure_to_run(error, &replay.target, &replay.redaction)
}

/// The exit code and the redacted message for a run that could not be judged.
pub(in crate::cli) fn failure_to_run(
    error: ReplayError,
    target: &Target,
    redaction: &ReportRedaction,
) -> CommandError {
    match error {
        ReplayError::Connect { error, log } => {
            let failure = CommandError::to_connect(*error, target);
            redaction::of_failure(failure, redaction, &log)
        }
        other => CommandError::usage(other),
    }
}
