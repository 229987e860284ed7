//! Runs a replay or a test many times, to find a fault that appears in only some runs.

use std::path::{Path, PathBuf};

use futures_util::{StreamExt as _, stream};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::run::{Replay, ReplayError};
use super::tally::RunTally;
use crate::client::{ClientLog, Target};
use crate::recording::{Destination, Recorder};

/// How often to run a replay, and where to keep the runs that fail.
pub(crate) struct RepeatOptions {
    pub(crate) runs: usize,
    /// How many runs are played at once.
    pub(crate) jobs: usize,
    /// A directory, or a file name to which the run's number is added. `None` keeps no recording.
    pub(crate) record: Option<PathBuf>,
}

impl RepeatOptions {
    /// Plays the runs, and adds each to `tally` when it ends.
    pub(crate) async fn run_all(
        &self,
        replay: &Replay,
        tally: &Mutex<RunTally>,
        interrupted: &CancellationToken,
    ) -> Result<(), ReplayError> {
        let run_one = async |number: usize, log: ClientLog, stop: CancellationToken| {
            let result = replay.run(&log, &stop, drop).await;
            let path = log.recorder().path().map(Path::to_owned);
            let mut tally = tally.lock();
            match result {
                Ok(run) if run.was_interrupted => Ok(false),
                Ok(run) => {
                    tally.add_run(number, &run.judgement, path);
                    Ok(run.judgement.fails())
                }
                Err(error) => {
                    let cause = error.into_failed_run(tally.runs > 0, &replay.redaction)?;
                    tally.add_connect_failure(number, cause, path);
                    Ok(true)
                }
            }
        };
        self.for_each_run(&replay.target, interrupted, run_one)
            .await
    }

    /// Calls `run_one` with the number and a new recording for each run. The recording is kept if
    /// `run_one` returns true, which means that the run has failed. After an error no new run starts.
    pub(super) async fn for_each_run(
        &self,
        target: &Target,
        interrupted: &CancellationToken,
        run_one: impl AsyncFn(usize, ClientLog, CancellationToken) -> Result<bool, ReplayError>,
    ) -> Result<(), ReplayError> {
        let stop = interrupted.child_token();
        let numbers = (1..=self.runs).take_while(|_| !stop.is_cancelled());
        let mut results = stream::iter(numbers)
            .map(|number| self.record_run(target, number, &stop, &run_one))
            .buffer_unordered(self.jobs);
        // Every run is awaited, also after an error, so that each shuts its server down.
        let mut first_error = None;
        while let Some(result) = results.next().await {
            if let Err(error) = result {
                stop.cancel();
                first_error.get_or_insert(error);
            }
        }
        first_error.map_or(Ok(()), Err)
    }

    async fn record_run(
        &self,
        target: &Target,
        number: usize,
        stop: &CancellationToken,
        run_one: &impl AsyncFn(usize, ClientLog, CancellationToken) -> Result<bool, ReplayError>,
    ) -> Result<(), ReplayError> {
        // The recording of a lasting session has all the runs, and is always kept.
        if let Target::Session(session) = target {
            let log = ClientLog::joining(session)
                .map_err(|error| ReplayError::ReadRecording(error.to_string()))?;
            return run_one(number, log, stop.clone()).await.map(drop);
        }
        let recorder = self.create_recorder(target, number)?;
        let path = recorder.path().map(Path::to_owned);
        let has_failed = run_one(number, ClientLog::new(recorder), stop.clone()).await;
        if let Some(path) = path
            && !matches!(has_failed, Ok(true))
        {
            _ = std::fs::remove_file(path);
        }
        has_failed.map(drop)
    }

    fn create_recorder(&self, target: &Target, number: usize) -> Result<Recorder, ReplayError> {
        let path = self
            .record
            .as_deref()
            .map(|name| numbered_path(name, number));
        let destination = path.clone().map_or(Destination::Spool, Destination::File);
        Recorder::create(&destination, &target.header()).map_err(|error| {
            let path = path.unwrap_or_else(std::env::temp_dir);
            ReplayError::CreateRecording { path, error }
        })
    }
}

/// For run 17, `flake.jsonl` becomes `flake-17.jsonl`, and a directory gets a `run-17.jsonl`.
fn numbered_path(name: &Path, run: usize) -> PathBuf {
    if name.is_dir() || name.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return name.join(format!("run-{run}.jsonl"));
    }
    let mut file = name.file_stem().unwrap_or_default().to_owned();
    file.push(format!("-{run}."));
    file.push(name.extension().unwrap_or("jsonl".as_ref()));
    name.with_file_name(file)
}
