//! What the steps of a test file share during a run: variables, and answers to questions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::requests::edit_params;
use crate::analysis::model::Outcome;
use crate::analysis::test_file::{TestStep, Variables};
use crate::client::{Answer, Answerer, ScriptedClient};
use crate::protocol::{self, Json, JsonMembers, JsonRpcId, meta};
use crate::runner::answers::PreparedAnswers;
use crate::runner::replay::plan::CallIndex;

/// The values that the steps have captured in a run, and which steps were asked a question.
#[derive(Clone, Debug, Default)]
pub(crate) struct StepResults {
    pub(crate) variables: Variables,
    /// The steps that have given one of their answers.
    pub(crate) asked: BTreeSet<CallIndex>,
}

/// The state of a run's steps. Clones share it.
#[derive(Clone, Default)]
pub(super) struct WrittenSteps {
    results: Arc<Mutex<StepResults>>,
    /// The answers of the steps that are in flight.
    answers: Arc<Mutex<BTreeMap<CallIndex, PreparedAnswers>>>,
}

impl WrittenSteps {
    pub(super) fn new(variables: Variables) -> Self {
        let steps = Self::default();
        steps.results.lock().variables = variables;
        steps
    }

    /// Makes the step's answers available, and returns its request. `None` if a variable has no value.
    pub(super) fn begin(
        &self,
        index: CallIndex,
        step: &TestStep,
        id: &JsonRpcId,
        client: &ScriptedClient,
    ) -> Option<String> {
        let (params, answers) = {
            let variables = &self.results.lock().variables;
            let answers = match &step.answers {
                Some((_, answers)) => answers.fill(variables)?,
                None => "{}".to_owned(),
            };
            (step.params(variables)?, answers)
        };
        if let Ok(json) = Json::parse(&answers)
            && let Ok(answers) = PreparedAnswers::parse(json)
        {
            self.answers.lock().insert(index, answers);
        }
        let request = client.encode(id, step.method(), &params);
        if !protocol::is_call(step.method()) {
            return Some(request);
        }
        Some(edit_params(&request, |params| {
            let request_meta = params.get("_meta").map(JsonMembers::from);
            let mut request_meta = request_meta.unwrap_or_default();
            request_meta.insert(meta::PROGRESS_TOKEN, id);
            params.insert("_meta", &request_meta);
        }))
    }

    pub(super) fn end(&self, index: CallIndex) {
        self.answers.lock().remove(&index);
    }

    /// Takes the step's captures from its final answer, if that has the expected outcome.
    pub(super) fn capture(&self, step: &TestStep, answer: Result<Json, Json>) {
        let outcome = match answer {
            Ok(result) if result.get("isError").is_some_and(Json::is_true) => Outcome::ToolError,
            Ok(_) => Outcome::Ok,
            Err(_) => Outcome::Error,
        };
        if !step.outcomes.contains(&outcome) {
            return;
        }
        for capture in &step.captures {
            if let Some(value) = capture.find(answer) {
                let variables = &mut self.results.lock().variables;
                variables.insert(capture.name.clone(), value);
            }
        }
    }

    /// Answers questions with the answers of the step `only`, and declines the other questions.
    ///
    /// A legacy server does not say for which call it asks. So without `only`, the oldest step in
    /// flight that has a matching answer is used.
    pub(super) fn answerer(&self, only: Option<CallIndex>) -> Answerer {
        let steps = self.clone();
        Answerer::new(move |question| {
            let mut answers = steps.answers.lock();
            let found = answers
                .iter_mut()
                .filter(|(index, _)| only.is_none_or(|only| only == **index))
                .find_map(|(index, answers)| Some((*index, answers.take(&question)?)));
            drop(answers);
            let Some((index, answer)) = found else {
                return std::future::ready(Answer::Decline);
            };
            steps.results.lock().asked.insert(index);
            std::future::ready(answer)
        })
    }

    pub(super) fn results(&self) -> StepResults {
        self.results.lock().clone()
    }
}
