//! The ways in which a run can fail, and when two failures are the same.

use std::collections::HashMap;

use tiny_sort::stable::sort_by_key;

use crate::analysis::compare::CallEnding;
use crate::analysis::diagnosis::{Finding, Rule, RuleProperty, Severity};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, EventKind};
use crate::protocol;
use crate::recording::{EventSource, Marker};
use crate::runner::replay::plan::{CallRole, ReplayPlan};
use crate::runner::replay::replayed_call::ReplayedCall;
use crate::runner::replay::run::JudgedRun;
use crate::text;

/// How many words of two messages are compared.
const COMPARED_WORDS: usize = 16;
/// Words with which a line of stderr reports an error.
const ERROR_WORDS: [&str; 4] = ["error", "exception", "fatal", "panic"];

/// One thing that went wrong in a run.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub(super) kind: FailureKind,
    pub(super) rank: FailureRank,
    /// One escaped line; not redacted.
    pub(super) description: String,
}

/// What went wrong. A `call` is one of the recording that is being shrunk.
#[derive(Clone, Debug)]
pub(super) enum FailureKind {
    Stall {
        call: CallId,
    },
    /// An error or an `isError` result.
    Error {
        call: CallId,
        /// Without the words that change from run to run.
        message: String,
    },
    Finding {
        rule: Rule,
        severity: Severity,
        places: Vec<String>,
        /// What the finding is about, in words that are the same in every run. The first is the
        /// one that its message describes.
        subjects: Vec<String>,
    },
}

/// How likely a failure is to be the one that the user means. The most likely comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FailureRank {
    CrashOrStall,
    /// The call did not fail in the recording.
    NewError,
    ErrorFinding,
    RecordedError,
    /// The server says that the call itself is wrong, as it did in the recording.
    RecordedRejection,
    /// A warning, or a refusal of an optional request. It is shrunk only if the user names it.
    Minor,
}

impl FailureRank {
    /// The best rank among the failures that the recording itself has.
    pub(super) fn of_recording(recording: &Recording, plan: &ReplayPlan) -> Self {
        let mut best = Self::Minor;
        for call in &plan.calls {
            let ending = CallEnding::new(recording, call.recorded);
            if call.role == CallRole::Ordinary && ending.has_stalled() {
                return Self::CrashOrStall;
            }
            if ending.has_failed() {
                best = best.min(Self::of_recorded_error(&call.method, &ending));
            }
        }
        for finding in recording.findings() {
            if finding.side == EventSource::Server && !finding.rule.is(RuleProperty::Symptom) {
                best = best.min(Self::of_finding(&finding));
            }
        }
        best
    }

    fn of_recorded_error(method: &str, ending: &CallEnding) -> Self {
        if !ending.is_rejected() {
            Self::RecordedError
        } else if protocol::is_call(method) {
            Self::RecordedRejection
        } else {
            Self::Minor
        }
    }

    fn of_finding(finding: &Finding) -> Self {
        if finding.severity < Severity::Error {
            Self::Minor
        } else if finding.rule == Rule::SERVER_CRASH {
            Self::CrashOrStall
        } else {
            Self::ErrorFinding
        }
    }
}

impl Failure {
    /// The failures of a run of `plan`, the most likely ones first.
    pub(super) fn all_in(run: &JudgedRun, plan: &ReplayPlan, recorded: &Recording) -> Vec<Self> {
        let calls = &run.judgement.calls;
        let recorded_calls: HashMap<_, _> = calls
            .iter()
            .filter_map(|call| call.new_call().zip(call.recorded_call()))
            .collect();
        let mut failures = Vec::new();
        let mut lost_in_crash = Vec::new();
        for found in &run.judgement.findings {
            let finding = &found.finding;
            if finding.severity == Severity::Info {
                continue;
            }
            let cited = run.recording.known_findings().calls_of(finding);
            let titles = cited.iter().map(|call| match recorded_calls.get(call) {
                Some(call) => title(recorded, *call),
                None => title(&run.recording, *call),
            });
            failures.push(Self {
                kind: FailureKind::Finding {
                    rule: finding.rule,
                    severity: finding.severity,
                    places: finding.places.clone(),
                    subjects: subjects(&run.recording, finding, titles.collect()),
                },
                rank: FailureRank::of_finding(finding),
                description: format!("{}: {}", found.label(), text::escape(&finding.message)),
            });
            if finding.rule == Rule::SERVER_CRASH {
                lost_in_crash.extend(cited);
            }
        }
        let roles: HashMap<_, _> = plan
            .calls
            .iter()
            .map(|call| (call.recorded, call.role))
            .collect();
        for call in calls {
            let role = call.recorded_call().and_then(|call| roles.get(&call));
            let was_lost = call
                .new_call()
                .is_some_and(|new| lost_in_crash.contains(&new));
            if role == Some(&CallRole::Ordinary) && !was_lost {
                failures.extend(Self::of_call(call, &run.recording));
            }
        }
        sort_by_key(&mut failures, |failure| failure.rank);
        failures
    }

    fn of_call(judged: &ReplayedCall, run: &Recording) -> Option<Self> {
        let old = judged.compared.a.as_ref()?;
        // The judged ending is redacted, and redaction may change between two runs.
        let new = CallEnding::new(run, judged.new_call()?);
        let call = old.call;
        if judged.cause.is_some() || (new.has_stalled() && !old.client_left()) {
            return Some(Self {
                kind: FailureKind::Stall { call },
                rank: FailureRank::CrashOrStall,
                description: format!("{} gets no answer", judged.name()),
            });
        }
        if !new.has_failed() {
            return None;
        }
        let message = new.error_message().unwrap_or("an error");
        // The part before the colon has the error's code.
        let (code, words) = message.split_once(": ").unwrap_or((message, ""));
        let rank = if old.has_failed() {
            FailureRank::of_recorded_error(&judged.compared.method, &new)
        } else {
            FailureRank::NewError
        };
        Some(Self {
            kind: FailureKind::Error {
                call,
                message: format!("{code}: {}", stable_words(words)),
            },
            rank,
            description: format!("{} fails with {}", judged.name(), text::escape(message)),
        })
    }

    /// The recorded call that stalls or fails.
    pub(super) fn call(&self) -> Option<CallId> {
        match self.kind {
            FailureKind::Stall { call } | FailureKind::Error { call, .. } => Some(call),
            FailureKind::Finding { .. } => None,
        }
    }

    pub(super) fn is_stall(&self) -> bool {
        matches!(self.kind, FailureKind::Stall { .. })
    }

    /// Whether a shortened deadline can cause the failure.
    pub(super) fn depends_on_deadlines(&self) -> bool {
        match self.kind {
            FailureKind::Stall { .. } => true,
            FailureKind::Error { .. } => false,
            FailureKind::Finding { rule, .. } => rule.is(RuleProperty::Timing),
        }
    }

    /// Whether the failure is an error which says that something does not exist. A correct server
    /// gives the same error if the call that made the thing is removed.
    pub(super) fn is_not_found(&self) -> bool {
        let FailureKind::Error { message, .. } = &self.kind else {
            return false;
        };
        let message = message.to_lowercase();
        // `stable_words` has turned each apostrophe into a space.
        let phrases = [
            "not found",
            "no such",
            "not exist",
            "n t exist",
            "unknown",
            "keyerror",
        ];
        phrases.iter().any(|phrase| message.contains(phrase))
    }

    /// Whether `other`, from another run, is this failure again.
    ///
    /// A race may hit another call of the same tool each time. An error of such a call counts only
    /// if the recording does not have it, since a recorded error may be the right answer.
    pub(super) fn recurs_as(&self, other: &Self, recorded: &Recording) -> bool {
        let has_same_title = |a: CallId, b: CallId| title(recorded, a) == title(recorded, b);
        match (&self.kind, &other.kind) {
            (FailureKind::Stall { call }, FailureKind::Stall { call: other_call }) => {
                has_same_title(*call, *other_call)
            }
            (
                FailureKind::Error { call, message },
                FailureKind::Error {
                    call: other_call,
                    message: other_message,
                },
            ) => {
                let may_be_other_call = other.rank == FailureRank::NewError
                    && !self.is_not_found()
                    && has_same_title(*call, *other_call);
                message == other_message && (call == other_call || may_be_other_call)
            }
            (
                FailureKind::Finding {
                    rule,
                    severity,
                    places,
                    subjects,
                },
                FailureKind::Finding {
                    rule: other_rule,
                    severity: other_severity,
                    places: other_places,
                    subjects: other_subjects,
                },
            ) => {
                rule == other_rule
                    && severity <= other_severity
                    && has_first_of(other_places, places)
                    && has_first_of(other_subjects, subjects)
            }
            _ => false,
        }
    }
}

/// Whether `texts` has the first of `wanted`. True if `wanted` is empty.
fn has_first_of(texts: &[String], wanted: &[String]) -> bool {
    wanted.first().is_none_or(|first| texts.contains(first))
}

/// Such as `tools/call echo`; not escaped.
fn title(recording: &Recording, call: CallId) -> String {
    let request = recording.session().call(call);
    let subject = request.subject.as_deref().unwrap_or_default();
    format!("{} {subject}", request.method)
}

/// What a finding is about: an exit, lines of noise, or else the calls with these `titles`.
///
/// Many crashes have the same exit code. They are told apart by the error on stderr, or else by the
/// call that was lost.
fn subjects(run: &Recording, finding: &Finding, titles: Vec<String>) -> Vec<String> {
    let mut exit = None;
    let mut error_line = None;
    let mut noise = Vec::new();
    for &event in &finding.events {
        let words = || stable_words(&run.payloads().text(event).unwrap_or_default());
        match run.session().event(event).kind {
            EventKind::Noise => noise.push(words()),
            EventKind::Stderr if reports_error(&words()) => error_line = Some(words()),
            EventKind::Lifecycle => {
                if let Some(Marker::Exit(status)) = run.payloads().marker(event) {
                    exit = Some(status);
                }
            }
            _ => {}
        }
    }
    match (exit, error_line) {
        (Some(exit), Some(line)) => vec![format!("{exit} after {line}")],
        (Some(exit), None) => {
            let during = titles.iter().map(|title| format!("{exit} during {title}"));
            during.chain([exit.to_string()]).collect()
        }
        (None, _) if noise.is_empty() => titles,
        (None, _) => noise,
    }
}

fn reports_error(line: &str) -> bool {
    let line = line.to_lowercase();
    ERROR_WORDS.iter().any(|word| line.contains(word))
}

/// The first words of a message. Each word with a digit, such as an id or a time, becomes `#`.
fn stable_words(message: &str) -> String {
    let is_separator = |c: char| !c.is_alphanumeric() && c != '-' && c != '_';
    let mut words: Vec<&str> = Vec::new();
    for word in message.split(is_separator).filter(|word| !word.is_empty()) {
        if !word.contains(|c: char| c.is_ascii_digit()) {
            words.push(word);
        } else if words.last() != Some(&"#") {
            words.push("#");
        }
    }
    words.truncate(COMPARED_WORDS);
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_about_a_missing_thing_is_recognized() {
        for (words, expected) in [
            ("Note 17 not found", true),
            ("Table 'notes' doesn't exist", true),
            ("That note doesn’t exist", true),
            ("The note already exists", false),
        ] {
            let failure = Failure {
                kind: FailureKind::Error {
                    call: CallId::from_index(0),
                    message: format!("tool error: {}", stable_words(words)),
                },
                rank: FailureRank::NewError,
                description: String::new(),
            };
            assert_eq!(failure.is_not_found(), expected, "{words}");
        }
    }
}
