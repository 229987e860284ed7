//! What a test file says.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::expectation::{Capture, Expectation};
use super::template::{Template, Variables};
use crate::analysis::diagnosis::Rule;
use crate::analysis::model::Outcome;
use crate::protocol::{Json, JsonMembers};

/// One test. Its steps share one session with the server.
#[derive(Debug, Default)]
pub(crate) struct TestFile {
    /// A value that `--protocol` accepts.
    pub(crate) protocol: Option<String>,
    /// Findings of these rules do not fail the test.
    pub(crate) allowed_findings: Vec<Rule>,
    pub(crate) steps: Vec<Arc<TestStep>>,
}

/// One call, with what is expected of it.
#[derive(Debug)]
pub(crate) struct TestStep {
    pub(crate) line: usize,
    pub(crate) name: Option<String>,
    pub(crate) request: StepRequest,
    /// The arguments of a tool, or the params of any other request.
    pub(crate) payload: Template,
    /// The line and the text of the answers to the server's questions.
    pub(crate) answers: Option<(usize, Template)>,
    /// The positions of the steps that must have ended before this one is sent.
    pub(crate) waits_for: Vec<usize>,
    /// How long to wait before the step is sent.
    pub(crate) pause: Duration,
    pub(crate) cancel_after: Option<Duration>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) captures: Vec<Capture>,
    /// The call must end in one of these ways.
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) expectations: Vec<Expectation>,
    /// The longest time that the call may take. Unlike `deadline`, this does not stop the call.
    pub(crate) within: Option<Duration>,
    /// The least number of progress notifications.
    pub(crate) min_progress: usize,
    /// The call must cause a finding of each of these rules.
    pub(crate) findings: Vec<Rule>,
}

/// What a step sends.
#[derive(Debug)]
pub(crate) enum StepRequest {
    Tool(String),
    Method(String),
}

impl TestStep {
    pub(crate) fn method(&self) -> &str {
        match &self.request {
            StepRequest::Tool(_) => "tools/call",
            StepRequest::Method(method) => method,
        }
    }

    /// The step's name, or else its tool or method; not escaped.
    pub(crate) fn title(&self) -> &str {
        let (StepRequest::Tool(subject) | StepRequest::Method(subject)) = &self.request;
        self.name.as_deref().unwrap_or(subject)
    }

    /// The variables without which the step cannot be sent.
    pub(crate) fn needed_variables(&self) -> impl Iterator<Item = &str> {
        let in_answers = self.answers.iter().flat_map(|(_, answers)| answers.names());
        self.payload.names().chain(in_answers)
    }

    /// The params of the request. `None` if a variable has no value.
    pub(crate) fn params(&self, variables: &Variables) -> Option<JsonMembers> {
        let payload = self.payload.fill(variables)?;
        let payload = Json::parse(&payload).ok()?;
        let StepRequest::Tool(tool) = &self.request else {
            return Some(payload.into());
        };
        let mut params = JsonMembers::default();
        params.insert("name", &Value::from(tool.as_str()));
        params.set("arguments", payload.compact());
        Some(params)
    }
}
