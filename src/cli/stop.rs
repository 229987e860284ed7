//! `mcptick stop`: ends a lasting session.

use std::time::Duration;

use super::failure::{CommandError, code};
use super::{lasting, output, timer};

/// How long to wait for the session to end. That is enough even if its server must be killed.
const STOP_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub(super) struct StopArgs {
    /// The name that the session was started with
    name: String,
}

pub(super) async fn run(args: StopArgs) -> Result<(), CommandError> {
    let session = lasting::find(&args.name)?;
    let stopping = session.stop(STOP_TIMEOUT, output::note);
    timer::show(timer::SHUTTING_DOWN, stopping)
        .await
        .map_err(|message| CommandError::new(code::NO_CONNECTION, message))?;
    let mut report = format!("Stopped session {}.", session.name);
    let recording = &session.info.recording;
    if recording.exists() {
        report += &format!("\nIts recording is {}", recording.display());
    }
    output::text(&report).await
}
