//! The error for a run that could not be played or judged.

use crate::cli::failure::CommandError;
use crate::cli::redaction;
use crate::runner::replay::{Replay, ReplayError};

/// The exit code and the redacted message for a run that could not be judged.
pub(super) fn failure_for(error: ReplayError, replay: &Replay) -> CommandError {
    match error {
        ReplayError::Connect { error, log } => {
            let failure = CommandError::to_connect(*error, &replay.target);
            redaction::of_failure(failure, &replay.redaction, &log)
        }
        other => CommandError::usage(other),
    }
}
