//! Adds up the runs of one test.

use std::path::PathBuf;
use std::time::Duration;

use super::judge::TestJudgement;
use super::judged_step::StepVerdict;
use crate::runner::replay::tally::RunTally;

/// The runs of one test.
#[derive(Default)]
pub(crate) struct TestResults {
    pub(crate) tally: RunTally,
    /// The latest run that reached the server, with the path of its recording.
    pub(super) latest: Option<(TestJudgement, Option<PathBuf>)>,
    pub(super) took: Duration,
}

impl TestResults {
    pub(crate) fn add(
        &mut self,
        run: usize,
        judgement: TestJudgement,
        path: Option<PathBuf>,
        took: Duration,
    ) {
        let has_failed_step = judgement
            .steps
            .iter()
            .any(|step| step.verdict == StepVerdict::Failed);
        for step in &judgement.steps {
            if let Some(took) = step.answer_time {
                self.tally.add_latency(step.title(), took);
            }
            // A step that was not sent after an earlier failure is only a result of that failure.
            if step.verdict == StepVerdict::Skipped && !has_failed_step {
                self.tally.add_symptom(run, step.ending.clone(), Vec::new);
            }
            for failure in &step.failures {
                let name = format!("{}, line {}: {}", step.name, failure.line, failure.subject);
                self.tally.add_symptom(run, name, || {
                    vec![
                        format!("expected {}", failure.expected),
                        format!("got      {}", failure.got),
                    ]
                });
            }
        }
        self.tally.add_findings(run, &judgement.findings);
        if !judgement.was_interrupted {
            self.tally.count_run(run, judgement.fails(), path.clone());
        }
        self.latest = Some((judgement, path));
        self.took += took;
    }

    pub(super) fn has_runs(&self) -> bool {
        self.tally.runs > 0
    }

    pub(super) fn has_failed(&self) -> bool {
        !self.tally.failed_runs.is_empty()
    }
}
