//! One run of a test, and many runs of several.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::judge::TestJudgement;
use super::results::TestResults;
use crate::analysis::report::{Policy, ReportRedaction};
use crate::analysis::test_file::{TestFile, Variables};
use crate::client::{ClientLog, Options, Target};
use crate::runner::lasting::OwnPart;
use crate::runner::replay::pace::{DeadlinePolicy, ReplayPace};
use crate::runner::replay::plan::ReplayPlan;
use crate::runner::replay::play;
use crate::runner::replay::repeat::RepeatOptions;
use crate::runner::replay::run::{ReplayError, read_new_recording};
use crate::runner::stacks::{StackOptions, watch_for_stalls};

/// What all tests of one command share.
pub(crate) struct TestSetup {
    pub(crate) target: Target,
    pub(crate) variables: Variables,
    pub(crate) deadline: DeadlinePolicy,
    /// The deadline of a step that names none.
    pub(crate) default_deadline: Duration,
    pub(crate) policy: Arc<Policy>,
    pub(crate) redaction: Arc<ReportRedaction>,
    /// If set, each run records the stacks of its stalls.
    pub(crate) stacks: Option<StackOptions>,
}

/// A test file that is ready to run. It can be run any number of times, also concurrently.
pub(crate) struct Test {
    /// The file's path; not escaped.
    pub(super) name: String,
    file: Arc<TestFile>,
    options: Options,
}

impl Test {
    /// `options` say how to connect.
    pub(crate) fn new(name: String, file: TestFile, options: Options) -> Self {
        Self {
            name,
            file: Arc::new(file),
            options,
        }
    }

    fn plan(&self, setup: &TestSetup, log: &ClientLog) -> ReplayPlan {
        let mut plan = ReplayPlan::for_test(&self.file, setup.default_deadline);
        plan.variables = setup.variables.clone();
        // Other commands may have used the plan's own ids.
        if log.is_joined() {
            for call in &mut plan.calls {
                call.id = log.next_id().into();
            }
        }
        plan
    }

    /// Plays the steps into `log`, finishes that recording, and judges it.
    pub(crate) async fn run(
        &self,
        setup: &TestSetup,
        log: &ClientLog,
        interrupted: &CancellationToken,
    ) -> Result<TestJudgement, ReplayError> {
        if let Some(options) = &setup.stacks {
            watch_for_stalls(log.recorder(), options.clone(), None);
        }
        let pace = ReplayPace {
            deadline: setup.deadline,
            ..ReplayPace::default()
        };
        let (plan, options) = (Arc::new(self.plan(setup, log)), &self.options);
        let played = play::play(&plan, &setup.target, options, pace, log, interrupted, drop).await;
        log.recorder().finish();
        let played = played.map_err(|error| ReplayError::Connect {
            error: Box::new(error),
            log: log.clone(),
        })?;

        let (file, log) = (self.file.clone(), log.clone());
        let (policy, redaction) = (setup.policy.clone(), setup.redaction.clone());
        // Judging reads whole files. On this thread it would delay the timers of other runs.
        let judging = tokio::task::spawn_blocking(move || {
            let recording = read_new_recording(&log)?;
            redaction.learn(recording.session(), &recording.store());
            let run = OwnPart::of(recording, &log);
            Ok(TestJudgement::new(
                &file, &plan, &played, &run, &policy, &redaction,
            ))
        });
        judging.await?
    }

    /// Runs each test `repeat` times, and adds each run to the test's `results`. `options.runs` is
    /// the number of all these runs.
    pub(crate) async fn run_all(
        tests: &[Self],
        repeat: NonZeroUsize,
        options: &RepeatOptions,
        setup: &TestSetup,
        results: &Mutex<Vec<TestResults>>,
        interrupted: &CancellationToken,
    ) -> Result<(), ReplayError> {
        let run_one = async |number: usize, log: ClientLog, stop: CancellationToken| {
            let position = (number - 1) / repeat;
            let started = std::time::Instant::now();
            let result = tests[position].run(setup, &log, &stop).await;
            let path = log.path().map(ToOwned::to_owned);
            let mut all_results = results.lock();
            let has_reached_server = all_results.iter().any(TestResults::has_runs);
            let own_results = &mut all_results[position];
            let run = (number - 1) % repeat + 1;
            match result {
                Ok(judgement) if judgement.was_interrupted => Ok(false),
                Ok(judgement) => {
                    let has_failed = judgement.fails();
                    let kept = if has_failed { path } else { None };
                    own_results.add(run, judgement, kept, started.elapsed());
                    Ok(has_failed)
                }
                Err(error) => {
                    let cause = error.into_failed_run(has_reached_server, &setup.redaction)?;
                    own_results.tally.add_connect_failure(run, cause, path);
                    Ok(true)
                }
            }
        };
        options
            .for_each_run(&setup.target, interrupted, run_one)
            .await
    }
}
