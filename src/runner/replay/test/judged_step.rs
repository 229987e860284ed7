//! The verdict on one step of a test.

use std::time::Duration;

use serde::Serialize;

use crate::analysis::model::CallId;

/// How one step went.
#[derive(Serialize)]
pub(super) struct JudgedStep {
    pub(super) name: String,
    pub(super) line: usize,
    pub(super) verdict: StepVerdict,
    /// How the call ended, or why it was not sent, in words.
    pub(super) ending: String,
    pub(super) outcome: Option<&'static str>,
    pub(super) took_ms: Option<f64>,
    pub(super) failures: Vec<StepFailure>,
    /// The call in the run's recording.
    #[serde(skip)]
    pub(super) call: Option<CallId>,
    /// How long the answer took, if there was one in time.
    #[serde(skip)]
    pub(super) answer_time: Option<Duration>,
}

/// Whether a step met its expectations.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum StepVerdict {
    Passed,
    Failed,
    /// The step was not sent, because of an earlier failure.
    Skipped,
}

/// One expectation that was not met.
#[derive(Serialize)]
pub(super) struct StepFailure {
    pub(super) line: usize,
    /// A path, or a key of the step such as `outcome`.
    pub(super) subject: String,
    pub(super) expected: String,
    pub(super) got: String,
}

impl JudgedStep {
    /// A name that no other step of the file has.
    pub(super) fn title(&self) -> String {
        format!("{}, line {}", self.name, self.line)
    }

    pub(super) fn fail(&mut self, line: usize, subject: &str, expected: String, got: String) {
        self.verdict = StepVerdict::Failed;
        self.failures.push(StepFailure {
            line,
            subject: subject.to_owned(),
            expected,
            got,
        });
    }
}
