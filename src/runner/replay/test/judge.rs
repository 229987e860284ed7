//! Compares the recording of a run with what the steps expect.

use std::collections::HashMap;

use super::findings;
use super::judged_step::{JudgedStep, StepVerdict};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, Outcome, Party};
use crate::analysis::report::{Policy, ReportRedaction};
use crate::analysis::test_file::{TestFile, TestStep, Variables, values_at};
use crate::protocol::{Json, JsonBuf, PathPattern};
use crate::recording::EventSource;
use crate::runner::lasting::OwnPart;
use crate::runner::replay::findings::RunFinding;
use crate::runner::replay::plan::ReplayPlan;
use crate::runner::replay::play::{PlayedCallState, PlayedRun};
use crate::text;

/// The most characters that a report shows of one value.
const MAX_SHOWN: usize = 400;

/// The verdicts and findings of one run. Its texts are redacted and escaped.
pub(crate) struct TestJudgement {
    pub(super) steps: Vec<JudgedStep>,
    pub(super) findings: Vec<RunFinding>,
    pub(crate) was_interrupted: bool,
}

impl TestJudgement {
    /// An interrupted run gets no findings, and only the steps that had ended are judged.
    pub(super) fn new(
        file: &TestFile,
        plan: &ReplayPlan,
        played: &PlayedRun,
        run: &OwnPart,
        policy: &Policy,
        redaction: &ReportRedaction,
    ) -> Self {
        let recording = &run.recording;
        let mut calls_by_id = HashMap::new();
        for call in recording.view().next_call().all_before() {
            let request = recording.session().call(call);
            if request.from == EventSource::Client {
                calls_by_id.entry(&request.id).or_insert(call);
            }
        }
        let judge = StepJudge {
            recording,
            variables: &played.steps.variables,
            redaction,
        };
        let mut steps = Vec::new();
        for (index, step) in file.steps.iter().enumerate() {
            let state = &played.calls[index].state;
            let is_open = matches!(state, PlayedCallState::NotSent | PlayedCallState::InFlight);
            if played.was_interrupted && is_open {
                continue;
            }
            steps.push(match calls_by_id.get(&plan.calls[index].id) {
                Some(call) => judge.sent(step, *call, state, played.steps.asked.contains(&index)),
                None => judge.not_sent(step),
            });
        }
        let mut findings = Vec::new();
        if !played.was_interrupted {
            findings = findings::of_run(file, &mut steps, run, policy);
        }
        for found in &mut findings {
            redaction.finding(&mut found.finding);
        }
        Self {
            steps,
            findings,
            was_interrupted: played.was_interrupted,
        }
    }

    pub(super) fn fails(&self) -> bool {
        let mut verdicts = self.steps.iter().map(|step| step.verdict);
        verdicts.any(|verdict| verdict != StepVerdict::Passed)
            || self.findings.iter().any(RunFinding::fails)
    }
}

/// Judges the steps of one run.
struct StepJudge<'a> {
    recording: &'a Recording,
    variables: &'a Variables,
    redaction: &'a ReportRedaction,
}

impl StepJudge<'_> {
    fn not_sent(&self, step: &TestStep) -> JudgedStep {
        let mut needed = step.needed_variables();
        let reason = match needed.find(|name| !self.variables.contains_key(*name)) {
            Some(name) => format!("{name} was not captured"),
            None => "the server was gone, or had stopped answering".to_owned(),
        };
        JudgedStep {
            name: self.show(step.title()),
            line: step.line,
            verdict: StepVerdict::Skipped,
            ending: format!("not sent: {reason}"),
            outcome: None,
            took_ms: None,
            failures: Vec::new(),
            call: None,
            answer_time: None,
        }
    }

    fn sent(
        &self,
        step: &TestStep,
        call: CallId,
        state: &PlayedCallState,
        was_asked: bool,
    ) -> JudgedStep {
        let status = self.recording.view().status(call);
        let took = text::duration(status.took());
        let is_stopped = matches!(status.outcome, Outcome::Cancelled | Outcome::Late);
        let (outcome, ending) = match state {
            PlayedCallState::Overdue(limit) => {
                let limit = text::duration(*limit);
                (Outcome::Unanswered, format!("no answer within {limit}"))
            }
            PlayedCallState::Lost(cause) if status.answer.is_none() => {
                (Outcome::Unanswered, self.show(cause))
            }
            _ if is_stopped => (
                status.outcome,
                format!("{} after {took}", status.outcome.name()),
            ),
            _ if status.state.waits_on != Party::Receiver && status.answer.is_none() => (
                Outcome::InputRequired,
                "input-required, which was refused".to_owned(),
            ),
            _ => (
                status.outcome,
                format!("{} in {took}", status.outcome.name()),
            ),
        };
        let is_answered = matches!(outcome, Outcome::Ok | Outcome::ToolError | Outcome::Error);
        let mut judged = JudgedStep {
            verdict: StepVerdict::Passed,
            ending,
            outcome: Some(outcome.name()),
            took_ms: Some(status.took().as_micros() as f64 / 1e3),
            call: Some(call),
            answer_time: if is_answered {
                Some(status.took())
            } else {
                None
            },
            ..self.not_sent(step)
        };
        let answer = self.recording.final_answer(call);
        let answer = answer.as_ref().map(as_json);
        if !step.outcomes.contains(&outcome) {
            let names: Vec<_> = step.outcomes.iter().map(|outcome| outcome.name()).collect();
            let got = match answer {
                Some(answer) if is_answered => {
                    format!("{}: {}", outcome.name(), self.summary(answer))
                }
                _ => judged.ending.clone(),
            };
            judged.fail(step.line, "outcome", names.join(" or "), got);
            // The other expectations would only repeat this failure.
            return judged;
        }

        self.check_values(step, answer, &mut judged);
        if let Some(limit) = step.within
            && status.took() > limit
        {
            let expected = format!("at most {}", text::duration(limit));
            judged.fail(step.line, "within", expected, took);
        }
        let messages = self.recording.view().messages_of(call).into_iter();
        let progress = messages.filter(|message| message.method == Some("notifications/progress"));
        let progress = progress.count();
        if progress < step.min_progress {
            let expected = format!(
                "at least {}",
                text::count(step.min_progress, "notification")
            );
            judged.fail(step.line, "min_progress", expected, progress.to_string());
        }
        if !was_asked && let Some((line, _)) = &step.answers {
            judged.fail(*line, "answers", "a question".to_owned(), "none".to_owned());
        }
        judged
    }

    fn check_values(
        &self,
        step: &TestStep,
        answer: Option<Result<Json, Json>>,
        judged: &mut JudgedStep,
    ) {
        for capture in &step.captures {
            if !self.variables.contains_key(&capture.name) {
                let expected = match &capture.regex {
                    Some(regex) => format!("to match {regex}, for {}", capture.name),
                    None => format!("a value for {}", capture.name),
                };
                let got = self.shown_values(&capture.path, answer);
                judged.fail(
                    capture.line,
                    &capture.path.to_string(),
                    self.show(&expected),
                    got,
                );
            }
        }
        for expectation in &step.expectations {
            let path = &expectation.path;
            let values = answer.map(|answer| values_at(path, answer));
            // If a value was not captured, the step that should have captured it has failed.
            if expectation.is_met(&values.unwrap_or_default(), self.variables) == Some(false) {
                let expected = self.show(&expectation.describe(self.variables));
                let got = self.shown_values(path, answer);
                judged.fail(expectation.line, &path.to_string(), expected, got);
            }
        }
    }

    /// The values at a path. The whole answer is redacted first, since its keys mark the secrets.
    fn shown_values(&self, path: &PathPattern, answer: Option<Result<Json, Json>>) -> String {
        let Some(answer) = answer else {
            return "no answer".to_owned();
        };
        let (Ok(exact) | Err(exact)) = answer;
        let redacted = self.redaction.text(exact.text());
        let values = match Json::parse(&redacted) {
            Ok(json) if answer.is_ok() => values_at(path, Ok(json)),
            Ok(json) => values_at(path, Err(json)),
            Err(_) => Vec::new(),
        };
        if values.is_empty() && !values_at(path, answer).is_empty() {
            return "a redacted value".to_owned();
        }
        if values.is_empty() {
            return format!("no value, in {}", self.show(&exact.compact()));
        }
        let texts: Vec<_> = values.iter().map(|value| value.view().compact()).collect();
        self.show(&texts.join(", "))
    }

    /// The text of a result that has one, or else the whole answer.
    fn summary(&self, answer: Result<Json, Json>) -> String {
        let (Ok(json) | Err(json)) = answer;
        let first_block = json
            .get("content")
            .and_then(|content| content.items().next());
        let text = first_block.and_then(|block| block.get("text"));
        self.show(&text.unwrap_or(json).compact())
    }

    /// `text`, redacted, shortened and escaped for a report.
    fn show(&self, text: &str) -> String {
        text::escape(&text::shorten(&self.redaction.text(text), MAX_SHOWN)).into_owned()
    }
}

fn as_json(answer: &Result<JsonBuf, JsonBuf>) -> Result<Json<'_>, Json<'_>> {
    answer.as_ref().map(JsonBuf::view).map_err(JsonBuf::view)
}
