//! One run of a replay: play the plan, record it, and judge the new recording.
//!
//! `mcptick replay`, each run of `--repeat` and the TUI's rerun all use [`Replay::run`].

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::judge::{ReplayCriteria, RunJudgement};
use super::pace::ReplayPace;
use super::plan::ReplayPlan;
use super::play::{self, ReplayProgress};
use crate::analysis::compare::{CallEnding, Comparison};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, Outcome};
use crate::analysis::report::ReportRedaction;
use crate::client::{ClientLog, ConnectError, Options, Target};
use crate::runner::stacks::{StackOptions, watch_for_stalls};
use crate::text;

/// A recording, the plan made from it, and the server to play it against. It can be run any number
/// of times, also concurrently.
pub(crate) struct Replay {
    pub(crate) recorded: Arc<Recording>,
    pub(crate) plan: Arc<ReplayPlan>,
    pub(crate) target: Target,
    /// Only the options for logging in are used.
    pub(crate) options: Options,
    pub(crate) pace: ReplayPace,
    pub(crate) criteria: Arc<ReplayCriteria>,
    /// Applied to each judgement. It must already know the secrets of `recorded`.
    pub(crate) redaction: Arc<ReportRedaction>,
    /// If set, each run records the stacks of its stalls.
    pub(crate) stacks: Option<StackOptions>,
}

/// A run that has been played and judged.
pub(crate) struct JudgedRun {
    pub(crate) judgement: RunJudgement,
    pub(crate) was_interrupted: bool,
    /// The new recording.
    pub(crate) recording: Recording,
}

/// Why a run has no judgement.
#[derive(thiserror::Error)]
pub(crate) enum ReplayError {
    /// The server could not be started or reached. `log` has what it wrote until then.
    #[error("{error}")]
    Connect {
        error: Box<ConnectError>,
        log: ClientLog,
    },
    #[error("cannot record to {}: {error}; choose another --record, or fewer --jobs", path.display())]
    CreateRecording { path: PathBuf, error: io::Error },
    #[error("cannot compare the new run, because recording it failed: {0}")]
    ReadRecording(String),
    #[error(transparent)]
    Judge(#[from] tokio::task::JoinError),
}

impl ReplayError {
    /// In one of many runs, the escaped reason why this run failed. If no run has reached the server,
    /// the cause is probably a mistake in the command, so the error is returned.
    pub(super) fn into_failed_run(
        self,
        has_reached_server: bool,
        redaction: &ReportRedaction,
    ) -> Result<String, Self> {
        let Self::Connect { error, log } = &self else {
            return Err(self);
        };
        // The error quotes the server's stderr, which may hold a secret of this run.
        if let Ok(recording) = read_new_recording(log) {
            redaction.learn(recording.session(), &recording.store());
        }
        if !has_reached_server {
            return Err(self);
        }
        Ok(text::escape(&redaction.text(&error.to_string())).into_owned())
    }
}

impl std::fmt::Debug for ReplayError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}

impl Replay {
    /// The same replay with another plan for the same recording.
    pub(super) fn with_plan(&self, plan: ReplayPlan) -> Self {
        Self {
            recorded: self.recorded.clone(),
            plan: Arc::new(plan),
            target: self.target.clone(),
            options: self.options.clone(),
            pace: self.pace,
            criteria: self.criteria.clone(),
            redaction: self.redaction.clone(),
            stacks: self.stacks.clone(),
        }
    }

    /// Plays the plan into `log`, finishes that recording, and judges it.
    pub(crate) async fn run(
        &self,
        log: &ClientLog,
        interrupted: &CancellationToken,
        on_progress: impl FnMut(ReplayProgress),
    ) -> Result<JudgedRun, ReplayError> {
        if let Some(options) = &self.stacks {
            watch_for_stalls(log.recorder(), options.clone(), None);
        }
        let played = play::play(
            &self.plan,
            &self.target,
            &self.options,
            self.pace,
            log,
            interrupted,
            on_progress,
        )
        .await;
        log.recorder().finish();
        let played = played.map_err(|error| ReplayError::Connect {
            error: Box::new(error),
            log: log.clone(),
        })?;

        let log = log.clone();
        let plan = self.plan.clone();
        let recorded = self.recorded.clone();
        let criteria = self.criteria.clone();
        let redaction = self.redaction.clone();
        // Judging reads whole files. On this thread it would delay the timers of other runs.
        let judging = tokio::task::spawn_blocking(move || {
            let recording = read_new_recording(&log)?;
            let mut judgement = RunJudgement::new(&plan, &played, &recorded, &recording, &criteria);
            redaction.learn(recording.session(), &recording.store());
            judgement.redact(&redaction);
            Ok(JudgedRun {
                judgement,
                was_interrupted: played.was_interrupted,
                recording,
            })
        });
        judging.await?
    }

    /// A run as a comparison of two sessions, for showing them side by side. `only_call` is the
    /// call for which the plan was made, if it was made for one call. This reads both recordings.
    pub(crate) fn comparison(&self, run: JudgedRun, only_call: Option<CallId>) -> Comparison {
        let RunJudgement {
            mut calls,
            findings,
            linked,
            ..
        } = run.judgement;
        if only_call.is_some() {
            // What comes before a single call is of interest only if it failed.
            calls.retain(|call| {
                let is_answered = call
                    .compared
                    .b
                    .as_ref()
                    .is_some_and(CallEnding::is_answered);
                let has_failed = call
                    .compared
                    .endings()
                    .any(|ending| ending.outcome != Outcome::Ok)
                    && call.fails();
                call.recorded_call() == only_call || !is_answered || has_failed
            });
        }
        let calls = calls.into_iter().map(|call| call.compared).collect();
        let recordings = [self.recorded.clone(), Arc::new(run.recording)];
        let ignore = self.criteria.ignore.clone();
        let mut comparison = if only_call.is_none() && !run.was_interrupted {
            Comparison::of_sessions(recordings, calls, &linked, ignore)
        } else {
            Comparison::of_calls(recordings, calls, ignore)
        };
        let new_findings = findings
            .into_iter()
            .filter(|found| found.is_new || found.is_reproduced)
            .map(|found| {
                let fails = found.fails();
                (found.finding, fails)
            });
        comparison.replace_new_findings(new_findings);
        for (name, reason) in self.plan.skipped_requests(&self.recorded) {
            comparison.not_compared.push(format!("{name}: {reason}"));
        }
        comparison.was_interrupted = run.was_interrupted;
        comparison
    }
}

/// Reads the recording of a run that has ended.
pub(super) fn read_new_recording(log: &ClientLog) -> Result<Recording, ReplayError> {
    if let Some(problem) = log.recorder().failure() {
        return Err(ReplayError::ReadRecording(problem.to_string()));
    }
    let reader = log
        .reader()
        .map_err(|error| ReplayError::ReadRecording(error.to_string()))?;
    Recording::read("the new run", reader)
        .map_err(|error| ReplayError::ReadRecording(error.to_string()))
}
