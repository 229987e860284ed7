//! How a probe can end.

use std::time::Duration;

use crate::analysis::diagnosis::{Rule, Severity};
use crate::client::{CallError, Loss, RpcError};
use crate::text;

pub(super) const BAD_REFUSAL: Rule = Rule("bad-refusal");
pub(super) const PIPELINING_REFUSED: Rule = Rule("pipelining-refused");
pub(super) const STOPPED_SERVING: Rule = Rule("stopped-serving");
pub(super) const REQUEST_FAILED: Rule = Rule("request-failed");

/// The rules that only a probe can report.
pub(crate) const RULES: &[Rule] = &[
    BAD_REFUSAL,
    PIPELINING_REFUSED,
    STOPPED_SERVING,
    REQUEST_FAILED,
];

/// What a probe saw. The texts are single lines in which a peer's words are escaped.
#[derive(Debug)]
pub(super) enum ProbeOutcome {
    /// The text says what was measured.
    Passed(String),
    /// The probe failed, unless the fault's severity is only `Info`.
    Found(ProbeFault),
    /// The text says why the probe does not apply.
    NotApplicable(String),
}

/// What a probe's function returns, so that `?` can end the probe with a fault.
pub(super) type ProbeReturn = Result<ProbeOutcome, ProbeFault>;

pub(super) fn not_applicable(why: impl Into<String>) -> ProbeReturn {
    Ok(ProbeOutcome::NotApplicable(why.into()))
}

/// A fault that a probe saw. It becomes a finding, unless a rule reports the same fault.
#[derive(Debug)]
pub(super) struct ProbeFault {
    pub(super) rule: Rule,
    pub(super) severity: Severity,
    pub(super) message: String,
    pub(super) advice: &'static str,
    pub(super) duration: Option<Duration>,
}

impl ProbeFault {
    pub(super) fn new(
        rule: Rule,
        severity: Severity,
        message: String,
        advice: &'static str,
    ) -> Self {
        Self {
            rule,
            severity,
            message,
            advice,
            duration: None,
        }
    }

    pub(super) fn with_duration(self, duration: Duration) -> Self {
        Self {
            duration: Some(duration),
            ..self
        }
    }

    /// The fault behind a request's `error`. `what` names the request.
    pub(super) fn of(what: &str, error: &CallError) -> Self {
        match error {
            CallError::TimedOut { after } => Self::new(
                Rule::UNANSWERED,
                Severity::Error,
                format!("{what} got no answer in {}", text::duration(*after)),
                "Answer every request, even with an error. A client waits until its timeout.",
            )
            .with_duration(*after),
            CallError::Lost(loss @ Loss { exit: Some(_), .. }) => Self::new(
                Rule::SERVER_CRASH,
                Severity::Error,
                format!("{what} got no answer: {}", first_line(loss)),
                "The server's stderr is in the recording. No message should end the process; \
                 if an SDK is at fault, upgrade it.",
            ),
            CallError::Lost(_)
            | CallError::Http(_)
            | CallError::Rpc(RpcError {
                http_status: Some(404 | 500..),
                ..
            }) => Self::new(
                STOPPED_SERVING,
                Severity::Error,
                format!("{what} failed: {}", first_line(error)),
                "Look in the server's log. No message should end a session or its handler.",
            ),
            _ => Self::new(
                REQUEST_FAILED,
                Severity::Warning,
                format!("{what} failed: {}", first_line(error)),
                "See the answer in the recording. For a tool, check --args.",
            ),
        }
    }
}

/// An error without the hints on its later lines. Errors have already escaped what they quote.
pub(super) fn first_line(error: &impl ToString) -> String {
    text::shorten(error.to_string().lines().next().unwrap_or_default(), 200).into_owned()
}
