//! Compares one call of run A with its counterpart in run B.

use std::time::Duration;

use serde::{Serialize, Serializer};

use super::content;
use super::difference::JsonDifference;
use super::ending::CallEnding;
use super::ignore::IgnoredPaths;
use super::pairing::CallPair;
use crate::analysis::links::{CallContext, LinkedValues};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallRecord, Outcome, SharedName};
use crate::protocol::{Era, JsonBuf, JsonMembers, PathStep};
use crate::recording::EventSource;
use crate::text;

/// If one run's answer comes no more than this before the other run's cancel, then chance decided
/// which of the two came first.
const RACE_MARGIN: Duration = Duration::from_secs(1);

/// How a call in run B relates to the same call in run A.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CallVerdict {
    Same,
    Differs,
    /// The call was unanswered in A, and B answered it without an error.
    Fixed,
    /// The call stalled in A, and B has no answer in time either.
    StillUnanswered,
    /// A is a recording that `shrink` reduced to this call's error, and the call fails in B too.
    /// Only a replay gives this verdict.
    StillFailing,
    OnlyInA,
    OnlyInB,
    /// One of the recordings does not show how the call ended.
    Unknown,
}

impl CallVerdict {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Differs => "differs",
            Self::Fixed => "fixed",
            Self::StillUnanswered => "still unanswered",
            Self::StillFailing => "still failing",
            Self::OnlyInA => "only in A",
            Self::OnlyInB => "only in B",
            Self::Unknown => "unknown",
        }
    }

    /// Whether the runs are known to disagree. A fix is a change too.
    pub(super) fn is_change(self) -> bool {
        !matches!(
            self,
            Self::Same | Self::StillUnanswered | Self::StillFailing | Self::Unknown
        )
    }

    /// The verdict that follows from the two endings, without a look at the content.
    fn of_endings(a: &CallEnding, b: &CallEnding) -> Self {
        // A result that was only partly recorded may have had `isError` in its missing part.
        let may_both_be_tool_errors = |partial: &CallEnding, other: &CallEnding| {
            partial.is_answered()
                && partial.outcome == Outcome::Ok
                && !partial.has_answer
                && other.outcome == Outcome::ToolError
        };
        if a.is_unknown()
            || b.is_unknown()
            || may_both_be_tool_errors(a, b)
            || may_both_be_tool_errors(b, a)
        {
            return Self::Unknown;
        }
        let is_same = if a.is_accepted_listen {
            b.is_accepted_listen
        } else if !a.is_answered() {
            return Self::after_no_answer(a, b);
        } else if let Some(cancelled_after) = b.cancelled_after() {
            is_race(cancelled_after, a)
        } else {
            b.is_answered() && a.outcome == b.outcome
        };
        if is_same { Self::Same } else { Self::Differs }
    }

    /// The verdict if the call was cancelled, was left by the client, or stalled in A.
    fn after_no_answer(a: &CallEnding, b: &CallEnding) -> Self {
        if b.is_rejected() && !a.is_rejected() {
            return Self::Differs;
        }
        if !b.is_answered() {
            return if a.has_stalled() {
                Self::StillUnanswered
            } else {
                Self::Same
            };
        }
        let raced_cancel = a.cancelled_after().is_some_and(|after| is_race(after, b));
        // The error might have come in A too, if the client had stayed a moment longer.
        let raced_departure =
            a.client_left() && b.has_failed() && is_race(a.took.unwrap_or_default(), b);
        if raced_cancel || raced_departure {
            Self::Same
        } else if b.has_failed() {
            Self::Differs
        } else {
            Self::Fixed
        }
    }
}

/// Whether a stop after `stopped_after` could have come before the answer of the other run.
fn is_race(stopped_after: Duration, answered: &CallEnding) -> bool {
    answered
        .took
        .is_none_or(|took| stopped_after <= took.saturating_add(RACE_MARGIN))
}

/// A call with its ending in each run, before it has a verdict.
///
/// `diff` uses [`Self::compare`]. A replay knows more than the recordings show, so it takes the
/// steps one by one and chooses its own verdict.
pub(crate) struct PairedCall<'a> {
    recordings: [&'a Recording; 2],
    linked: &'a LinkedValues,
    /// The request in A, or else the request in B.
    request: &'a CallRecord,
    pub(crate) a: Option<CallEnding>,
    pub(crate) b: Option<CallEnding>,
}

impl<'a> PairedCall<'a> {
    /// `None` if the pair names no call.
    pub(crate) fn new(
        a: &'a Recording,
        b: &'a Recording,
        pair: CallPair,
        linked: &'a LinkedValues,
    ) -> Option<Self> {
        let request = match pair.a {
            Some(call) => a.session().call(call),
            None => b.session().call(pair.b?),
        };
        Some(Self {
            recordings: [a, b],
            linked,
            request,
            a: pair.a.map(|call| CallEnding::new(a, call)),
            b: pair.b.map(|call| CallEnding::new(b, call)),
        })
    }

    pub(super) fn compare(self, ignore: &IgnoredPaths) -> ComparedCall {
        let differences = self.differences(ignore);
        let verdict = self.verdict(&differences);
        self.with_verdict(verdict, differences)
    }

    /// The endings of the runs that have the call.
    pub(crate) fn endings(&self) -> impl Iterator<Item = &CallEnding> {
        self.a.iter().chain(&self.b)
    }

    /// The differences in those parts of the call that both recordings have. A's side has the
    /// new value of each link, so it is what B should have.
    pub(crate) fn differences(&self, ignore: &IgnoredPaths) -> Vec<JsonDifference> {
        let (Some(a), Some(b)) = (&self.a, &self.b) else {
            return Vec::new();
        };
        let [recording_a, recording_b] = self.recordings;
        let eras_differ = is_modern(recording_a, a) != is_modern(recording_b, b);
        let comparable = |recording: &Recording, ending: &CallEnding| {
            let mut content = content::of_call(recording, ending.call);
            if !(a.has_params && b.has_params) {
                content.remove("params");
            }
            if !(a.has_answer && b.has_answer) {
                for key in ["inputRequests", "result", "error"] {
                    content.remove(key);
                }
            } else if eras_differ {
                remove_modern_members(&mut content);
            }
            content
        };
        let context = CallContext::of_recorded(recording_a, a.call);
        let mut in_a = comparable(recording_a, a);
        self.substitute_linked_values(&context, &mut in_a);
        let [in_a, in_b] = [in_a, comparable(recording_b, b)]
            .map(|content| content::to_json(&content.to_string()));
        let mut differences = JsonDifference::between(in_a.view(), in_b.view(), ignore);
        differences.retain_mut(|difference| {
            let (Some(expected), Some(actual)) = (&difference.a, &difference.b) else {
                return true;
            };
            let [expected, actual] = [expected.view(), actual.view()];
            // A linked id in the wrong place is a wrong result, although the id is generated.
            if self.linked.is_linked(expected) || self.linked.is_linked(actual) {
                difference.is_generated = false;
            }
            !self
                .linked
                .explains(&context, &difference.path, expected, actual)
        });
        differences
    }

    /// Replaces each linked value in A's `content` with the value that the link has in B.
    fn substitute_linked_values(&self, context: &CallContext, content: &mut JsonMembers) {
        if !self.linked.has_changes() {
            return;
        }
        for key in ["params", "inputRequests", "result", "error"] {
            let Some(json) = content.get(key) else {
                continue;
            };
            let expected = if key == "params" && self.request.from == EventSource::Client {
                self.linked.expected_params(context.call, json)
            } else {
                self.linked.expected(context, key, json)
            };
            if let Some(expected) = expected {
                content.insert(key, &expected);
            }
        }
    }

    /// The verdict that the two recordings support.
    pub(crate) fn verdict(&self, differences: &[JsonDifference]) -> CallVerdict {
        let [recording_a, recording_b] = self.recordings;
        match (&self.a, &self.b) {
            (Some(a), Some(b)) => match CallVerdict::of_endings(a, b) {
                CallVerdict::Fixed => CallVerdict::Fixed,
                _ if !differences.is_empty() => CallVerdict::Differs,
                verdict => verdict,
            },
            (Some(_), None) if content::has_all_messages(recording_b) => CallVerdict::OnlyInA,
            (None, Some(_)) if content::has_all_messages(recording_a) => CallVerdict::OnlyInB,
            _ => CallVerdict::Unknown,
        }
    }

    pub(crate) fn with_verdict(
        self,
        verdict: CallVerdict,
        differences: Vec<JsonDifference>,
    ) -> ComparedCall {
        ComparedCall {
            method: self.request.method.clone(),
            subject: self.request.subject.as_deref().map(str::to_owned),
            from: self.request.from,
            verdict,
            a: self.a,
            b: self.b,
            differences,
        }
    }
}

/// Whether the client that made a call speaks the modern era. Other clients of the recording may
/// speak another era.
fn is_modern(recording: &Recording, ending: &CallEnding) -> bool {
    recording.view().connection_of_call(ending.call).era() == Some(Era::Modern)
}

/// Removes what the modern era adds to many calls, so that a change of era is reported only once.
fn remove_modern_members(content: &mut JsonMembers) {
    content.remove("inputRequests");
    if let Some(result) = content.get("result")
        && result.is_object()
    {
        let mut result = JsonMembers::from(result);
        result.remove("ttlMs");
        result.remove("cacheScope");
        content.insert("result", &result);
    }
}

/// A call with its verdict. It serializes as the JSON reports show it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ComparedCall {
    #[serde(serialize_with = "serialize_str")]
    pub(crate) method: SharedName,
    /// The tool, prompt or resource that the request names.
    pub(crate) subject: Option<String>,
    /// The side that sent the request.
    #[serde(skip)]
    pub(crate) from: EventSource,
    pub(crate) verdict: CallVerdict,
    pub(crate) a: Option<CallEnding>,
    pub(crate) b: Option<CallEnding>,
    pub(crate) differences: Vec<JsonDifference>,
}

impl ComparedCall {
    /// The endings of the runs that have the call.
    pub(crate) fn endings(&self) -> impl Iterator<Item = &CallEnding> {
        self.a.iter().chain(&self.b)
    }

    /// Removes the differences that another section of the report shows. Returns true if the call
    /// differed only in those, so that nothing is left to report.
    pub(super) fn remove_differences(
        &mut self,
        is_shown_elsewhere: impl Fn(&[PathStep]) -> bool,
    ) -> bool {
        if self.differences.is_empty() {
            return false;
        }
        self.differences
            .retain(|difference| !is_shown_elsewhere(&difference.path));
        if self.differences.is_empty()
            && let (Some(a), Some(b)) = (&self.a, &self.b)
        {
            self.verdict = CallVerdict::of_endings(a, b);
        }
        self.verdict == CallVerdict::Same
    }

    pub(super) fn has_both_answers(&self) -> bool {
        self.endings().filter(|ending| ending.has_answer).count() == 2
    }

    /// The call's params and answer in each run. A run that lacks the call gets an empty object.
    pub(super) fn contents(&self, a: &Recording, b: &Recording) -> [JsonBuf; 2] {
        [(a, &self.a), (b, &self.b)].map(|(recording, ending)| match ending {
            Some(ending) => content::to_json(&content::of_call(recording, ending.call).to_string()),
            None => content::to_json("{}"),
        })
    }

    /// Such as `tools/call echo`; escaped.
    pub(crate) fn title(&self) -> String {
        let mut title = self.method.to_string();
        if let Some(subject) = &self.subject {
            title += &format!(" {subject}");
        }
        if self.from != EventSource::Client {
            title += " (from the server)";
        }
        text::escape(&title).into_owned()
    }

    /// Such as `unanswered after 20.0s → ok in 12ms`.
    pub(crate) fn outcomes(&self) -> String {
        let outcomes: Vec<_> = self.endings().map(CallEnding::describe).collect();
        outcomes.join(" → ")
    }

    /// B's error as an escaped line, if A has another error or none. When both runs have an
    /// answer, the differences already show the error.
    pub(crate) fn new_error(&self) -> Option<String> {
        let b = self.b.as_ref()?;
        let error = b.error.as_ref()?;
        let old_error = self.a.as_ref().and_then(|a| a.error.as_ref());
        let is_new = old_error.is_none_or(|old| old.message != error.message);
        if is_new && (b.is_answered() || b.is_rejected()) && !self.has_both_answers() {
            Some(format!("! {}", text::escape(&error.message)))
        } else {
            None
        }
    }

    /// The differences and the new error, as escaped lines without indentation.
    pub(crate) fn detail_lines(&self) -> Vec<String> {
        let mut lines = JsonDifference::describe_all(&self.differences);
        lines.extend(self.new_error());
        lines
    }
}

fn serialize_str<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(text)
}
