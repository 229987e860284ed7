//! Reproduces a failure on a live server, and runs the candidates of the search.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use super::choice::{self, FailureFilter};
use super::failure::{Failure, FailureRank};
use super::parts::{PartCounts, PlanParts};
use super::search::{self, Candidate, CandidateRunner, FailureRate};
use super::tools::CalledTools;
use super::waits::Waits;
use crate::analysis::compare::CallEnding;
use crate::client::{ClientLog, Target};
use crate::recording::{Destination, Recorder};
use crate::runner::replay::plan::ReplayPlan;
use crate::runner::replay::run::{JudgedRun, Replay, ReplayError};
use crate::text;

/// The first run leaves out the stalls after this many. They probably follow from the first one.
const MAX_FIRST_STALLS: usize = 3;
/// The fewest runs with the recorded waits before a stall is believed to be only a slow answer.
const MIN_CONFIRMING_RUNS: usize = 2;

/// The user's choices for one search.
pub(crate) struct ShrinkOptions {
    pub(crate) failure: Option<FailureFilter>,
    /// How many runs may pass before the failure counts as not reproduced.
    pub(crate) attempts: NonZeroUsize,
    /// How many runs are played at once.
    pub(crate) jobs: NonZeroUsize,
    pub(crate) budget: Option<Duration>,
}

/// Why a search ended early.
#[derive(Debug)]
pub(crate) enum ShrinkStop {
    Interrupted,
    OutOfTime,
    Error(ReplayError),
}

/// One search. What it has found so far can be read at any time.
pub(crate) struct Shrinker<'a> {
    pub(super) replay: &'a Replay,
    pub(super) options: ShrinkOptions,
    pub(super) parts: PlanParts<'a>,
    /// Cancelled on Ctrl-C, and when the budget is used up.
    stop: CancellationToken,
    state: Mutex<ShrinkState>,
}

/// What a search knows so far.
#[derive(Default)]
pub(super) struct ShrinkState {
    pub(super) runs: usize,
    /// The smallest run that had the failure.
    pub(super) best: Option<FailedRun>,
    /// How reliably `best` fails, once the search is complete.
    pub(super) rate: Option<FailureRate>,
    /// The failures that were seen while reproducing, and not chosen.
    pub(super) other_failures: Vec<Failure>,
    /// Whether a result differed from the recording while reproducing.
    pub(super) saw_other_results: bool,
}

/// One run of a candidate.
pub(super) struct CandidateRun {
    pub(super) run: JudgedRun,
    pub(super) plan: Arc<ReplayPlan>,
    pub(super) counts: PartCounts,
    failures: Vec<Failure>,
    pub(super) candidate: Candidate,
    waits: Waits,
}

impl CandidateRun {
    /// Whether a call missed a shortened deadline, and so may only be slow.
    pub(super) fn needs_confirming(&self) -> bool {
        self.waits != Waits::Recorded && self.failures.iter().any(Failure::is_stall)
    }
}

/// A run that had the failure which is being shrunk.
pub(super) struct FailedRun {
    /// The failure as it occurred in this run.
    pub(super) failure: Failure,
    pub(super) played: CandidateRun,
}

impl<'a> Shrinker<'a> {
    pub(crate) fn new(replay: &'a Replay, tools: &'a CalledTools, options: ShrinkOptions) -> Self {
        Self {
            replay,
            options,
            parts: PlanParts::new(&replay.recorded, &replay.plan, tools),
            stop: CancellationToken::new(),
            state: Mutex::default(),
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, ShrinkState> {
        self.state.lock()
    }

    /// How many calls the recording has, without its handshake.
    pub(super) fn recorded_calls(&self) -> usize {
        self.parts.count(&self.parts.graph.whole()).calls
    }

    /// A short line for a progress display.
    pub(crate) fn status(&self) -> String {
        let state = self.state();
        let runs = text::count(state.runs, "run");
        match &state.best {
            Some(best) => format!(
                "{runs}, {} left",
                text::count(best.played.counts.calls, "call")
            ),
            None => format!("{runs}, not reproduced yet"),
        }
    }

    /// Searches until nothing more can be removed, or until no attempt has reproduced a failure.
    /// `on_note` gets a redacted line for each bit of progress. No server is left running.
    pub(crate) async fn run(
        &self,
        interrupted: &CancellationToken,
        on_note: &dyn Fn(&str),
    ) -> Result<(), ShrinkStop> {
        let stop_when_due = async {
            let budget = self.options.budget.unwrap_or(Duration::MAX);
            _ = tokio::time::timeout(budget, interrupted.cancelled()).await;
            self.stop.cancel();
            std::future::pending().await
        };
        let search = async {
            if !self.shrink(Waits::ShortDeadlines, on_note).await? {
                on_note("that call was only slow; starting again with the recorded deadlines");
                self.state().best = None;
                self.shrink(Waits::Recorded, on_note).await?;
            }
            Ok(())
        };
        let result = tokio::select! { result = search => result, never = stop_when_due => never };
        match result {
            Err(ShrinkStop::Interrupted) if !interrupted.is_cancelled() => {
                Err(ShrinkStop::OutOfTime)
            }
            result => result,
        }
    }

    /// Returns false if the result does not fail with the recorded waits.
    async fn shrink(&self, waits: Waits, on_note: &dyn Fn(&str)) -> Result<bool, ShrinkStop> {
        let Replay { recorded, plan, .. } = self.replay;
        let Some(first) = self.reproduce(waits).await? else {
            return Ok(true);
        };
        let failure = first.failure.clone();
        let description = self.replay.redaction.text(&failure.description);
        on_note(&format!("reproduced: {description}"));
        let mut runner = SameFailureRunner {
            shrinker: self,
            waits: if failure.is_stall() && waits != Waits::Recorded {
                self.waits_for_stall()
            } else {
                first.played.waits
            },
            failure: &failure,
            on_note,
        };
        let start = first.played.candidate.clone();
        self.state().best = Some(first);

        let protected = choice::protected_calls(&failure, recorded, plan);
        let groups = self.parts.groups(failure.call(), &protected);
        let jobs = self.options.jobs.get();
        let (smallest, rate) =
            search::minimize(&self.parts.graph, &groups, start, jobs, &runner).await?;

        let needs_confirming =
            matches!(&self.state().best, Some(best) if best.played.needs_confirming());
        if needs_confirming {
            on_note("running the result once more, with the recorded deadlines");
            runner.waits = Waits::Recorded;
            let tries = rate.tries().max(MIN_CONFIRMING_RUNS);
            match search::first_failing(&runner, &[smallest], tries, jobs).await? {
                Some((_, run)) => runner.keep(run),
                None => return Ok(false),
            }
        }
        self.state().rate = Some(rate);
        Ok(true)
    }

    fn waits_for_stall(&self) -> Waits {
        match self.replay.target {
            Target::Stdio(_) => Waits::ShortDeadlinesAndExit,
            Target::Http(_) | Target::Session(_) => Waits::ShortDeadlines,
        }
    }

    /// Plays the whole session until it fails. Every other attempt is a quick one, without the
    /// pauses and with `waits`. The rest have the recorded timing.
    async fn reproduce(&self, waits: Waits) -> Result<Option<FailedRun>, ShrinkStop> {
        let Replay { recorded, plan, .. } = self.replay;
        let graph = &self.parts.graph;
        let has_stalled = |call: &_| CallEnding::new(recorded, *call).has_stalled();
        let later_stalls = plan.recorded_calls().filter(has_stalled);
        let later_stalls = later_stalls.skip(MAX_FIRST_STALLS);
        let mut slow_parts = self.parts.pauses();
        slow_parts.extend(later_stalls.filter_map(|call| self.parts.part_of(call)));
        let quick = graph.without(&graph.whole(), &slow_parts);

        let whole = graph.whole();
        let recorded_rank = FailureRank::of_recording(recorded, plan);

        let mut attempts = 0..self.options.attempts.get();
        // The first run is alone, so that a mistake in the server's command shows only once.
        let mut jobs = 1;
        while !attempts.is_empty() {
            let runs = attempts.by_ref().take(jobs).map(|attempt| {
                if attempt % 2 == 0 {
                    self.play(&quick, waits)
                } else {
                    self.play(&whole, Waits::Recorded)
                }
            });
            for result in join_all(runs).await {
                if let Some(played) = result?
                    && let Some(failed) = self.choose_failure(played, recorded_rank)
                {
                    return Ok(Some(failed));
                }
            }
            jobs = self.options.jobs.get();
        }
        Ok(None)
    }

    /// Also notes the run's other failures, for the report.
    fn choose_failure(&self, played: CandidateRun, rank: FailureRank) -> Option<FailedRun> {
        let recorded = &self.replay.recorded;
        let chosen = choice::choose(&played.failures, self.options.failure.as_ref(), rank).cloned();
        let mut state = self.state();
        let filter_for = |failure: &Failure| choice::filter_for(failure, recorded);
        let has_short_deadlines = played.needs_confirming();
        for failure in &played.failures {
            let mut known = state.other_failures.iter();
            let is_doubtful = has_short_deadlines && failure.depends_on_deadlines();
            if !is_doubtful && !known.any(|known| filter_for(known) == filter_for(failure)) {
                state.other_failures.push(failure.clone());
            }
        }
        let mut calls = played.run.judgement.calls.iter();
        state.saw_other_results |= calls.any(|call| !call.compared.differences.is_empty());
        let failure = chosen?;
        let is_other = |other: &Failure| !failure.recurs_as(other, recorded);
        state.other_failures.retain(is_other);
        Some(FailedRun { failure, played })
    }

    /// Plays a candidate. `None` if it cannot be played, or if its process ended without an answer.
    async fn play(
        &self,
        candidate: &Candidate,
        waits: Waits,
    ) -> Result<Option<CandidateRun>, ShrinkStop> {
        if self.stop.is_cancelled() {
            return Err(ShrinkStop::Interrupted);
        }
        let Some(mut plan) = self.parts.plan_for(candidate) else {
            return Ok(None);
        };
        waits.apply(&mut plan, &self.replay.recorded);
        let replay = self.replay.with_plan(plan);
        let recorder =
            Recorder::create(&Destination::Spool, &replay.target.header()).map_err(|error| {
                let path = std::env::temp_dir();
                ShrinkStop::Error(ReplayError::CreateRecording { path, error })
            })?;
        let result = replay
            .run(&ClientLog::new(recorder), &self.stop, drop)
            .await;
        let mut state = self.state();
        let has_started_before = state.runs > 0 && matches!(replay.target, Target::Stdio(_));
        let run = match result {
            Ok(run) if run.was_interrupted => return Err(ShrinkStop::Interrupted),
            Ok(run) => Some(run),
            // The next run starts a new process. Nothing starts an HTTP server again.
            Err(ReplayError::Connect { .. }) if has_started_before => None,
            Err(error) => return Err(ShrinkStop::Error(error)),
        };
        state.runs += 1;
        Ok(run.map(|run| CandidateRun {
            failures: Failure::all_in(&run, &replay.plan, &replay.recorded),
            run,
            plan: replay.plan,
            counts: self.parts.count(candidate),
            candidate: candidate.clone(),
            waits,
        }))
    }
}

/// Runs candidates on the live server. A run fails only if it has `failure` again.
struct SameFailureRunner<'a> {
    shrinker: &'a Shrinker<'a>,
    failure: &'a Failure,
    waits: Waits,
    on_note: &'a dyn Fn(&str),
}

impl CandidateRunner for SameFailureRunner<'_> {
    type Run = FailedRun;
    type Stop = ShrinkStop;

    async fn run(&self, candidate: &Candidate) -> Result<Option<FailedRun>, ShrinkStop> {
        let Some(played) = self.shrinker.play(candidate, self.waits).await? else {
            return Ok(None);
        };
        let recorded = &self.shrinker.replay.recorded;
        let mut failures = played.failures.iter();
        let Some(failure) = failures.find(|other| self.failure.recurs_as(other, recorded)) else {
            return Ok(None);
        };
        // A call that fails for lack of an argument would make a confusing test.
        let edited = self.shrinker.parts.edited_calls(candidate);
        let has_broken_a_call = played.failures.iter().any(|other| {
            other.rank == FailureRank::NewError
                && other.call() != failure.call()
                && other.call().is_some_and(|call| edited.contains(&call))
        });
        if has_broken_a_call {
            return Ok(None);
        }
        let failure = failure.clone();
        Ok(Some(FailedRun { failure, played }))
    }

    fn keep(&self, run: FailedRun) {
        let calls = run.played.counts.calls;
        let previous = self.shrinker.state().best.replace(run);
        if previous.is_some_and(|previous| calls < previous.played.counts.calls) {
            (self.on_note)(&format!("still fails with {}", text::count(calls, "call")));
        }
    }
}
