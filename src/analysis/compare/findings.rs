//! Works out which findings only one of two runs has.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::call::ComparedCall;
use super::content;
use super::ending::CallEnding;
use crate::analysis::diagnosis::{
    Finding, RuleProperty, Severity, cited_calls, is_about_missing_answer,
};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, EventKind};
use crate::recording::{EventSource, Marker};

/// A finding that only one of the runs has.
#[derive(Debug, Serialize)]
pub(super) struct ChangedFinding {
    pub(super) change: FindingChange,
    pub(super) rule: &'static str,
    pub(super) severity: &'static str,
    side: &'static str,
    pub(super) message: String,
    pub(super) advice: String,
    /// Whether this finding alone makes the runs differ.
    pub(super) counts: bool,
}

/// Says whether only B has a finding, or only A.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum FindingChange {
    New,
    Gone,
}

impl ChangedFinding {
    pub(super) fn new(finding: Finding, change: FindingChange) -> Self {
        Self {
            change,
            rule: finding.rule.0,
            severity: finding.severity.name(),
            side: finding.side.name(),
            counts: finding.severity > Severity::Info && !finding.rule.is(RuleProperty::Timing),
            message: finding.message,
            advice: finding.advice,
        }
    }
}

/// The findings of two runs, sorted by which run has them.
pub(crate) struct MatchedFindings {
    /// Only A has these.
    gone: Vec<Finding>,
    /// Only B has these, or they are more severe in B.
    pub(crate) new: Vec<Finding>,
    /// Both runs have these. The messages are those of B.
    pub(crate) in_both: Vec<Finding>,
}

impl MatchedFindings {
    /// Matches each of A's findings with at most one of `findings_of_b`.
    pub(crate) fn new(a: &Recording, b: &Recording, findings_of_b: Vec<Finding>) -> Self {
        let mut matched = Self {
            gone: a.findings(),
            new: findings_of_b,
            in_both: Vec::new(),
        };
        // A message has ids and times in it, so the same problem can have two messages. Equal
        // messages are matched first, because they are the surest match.
        matched.move_matches(|old, new| old.message == new.message);
        matched.move_matches(|old, new| {
            let in_a = cited_subjects(a, old);
            let in_b = cited_subjects(b, new);
            (in_a == in_b || !in_a.is_disjoint(&in_b))
                && new.places.iter().all(|place| old.places.contains(place))
        });
        matched
    }

    /// Moves findings to `in_both` if they have the same rule and side, and `is_same(old, new)`.
    fn move_matches(&mut self, is_same: impl Fn(&Finding, &Finding) -> bool) {
        self.gone.retain(|old| {
            let position = self.new.iter().position(|new| {
                new.rule == old.rule
                    && new.side == old.side
                    && new.severity <= old.severity
                    && is_same(old, new)
            });
            if let Some(position) = position {
                self.in_both.push(self.new.remove(position));
            }
            position.is_none()
        });
    }
}

/// The calls and process exits that a finding cites, as texts that are the same in every run.
fn cited_subjects(recording: &Recording, finding: &Finding) -> HashSet<String> {
    let session = recording.session();
    let mut subjects = HashSet::new();
    for event in recording.known_findings().all_evidence(finding) {
        for call in cited_calls(recording.view(), finding, event) {
            let call = session.call(call);
            subjects.insert(format!("{} {:?}", call.method, call.subject));
        }
        if session.event(event).kind == EventKind::Lifecycle
            && let Some(Marker::Exit(exit)) = recording.payloads().marker(event)
        {
            subjects.insert(exit.to_string());
        }
    }
    subjects
}

/// The findings that are new in B, and then those that are gone. A finding is left out if the other
/// recording lacks what it would need to have that finding too.
pub(super) fn find_changes(
    a: &Recording,
    b: &Recording,
    calls: &[ComparedCall],
) -> Vec<ChangedFinding> {
    let MatchedFindings {
        mut gone, mut new, ..
    } = MatchedFindings::new(a, b, b.findings());
    retain_relevant(&mut gone, a, calls, |call| call.a.as_ref());
    retain_relevant(&mut new, b, calls, |call| call.b.as_ref());
    let mut changes = Vec::new();
    for (findings, change, other) in [(new, FindingChange::New, a), (gone, FindingChange::Gone, b)]
    {
        if can_show_every_finding(other) {
            changes.extend(
                findings
                    .into_iter()
                    .map(|finding| ChangedFinding::new(finding, change)),
            );
        }
    }
    changes
}

/// Removes one run's findings that are about a call which was not compared, or about an answer
/// that is missing in both runs. `ending_of` picks that run's side of a call.
fn retain_relevant(
    findings: &mut Vec<Finding>,
    recording: &Recording,
    calls: &[ComparedCall],
    ending_of: impl Fn(&ComparedCall) -> Option<&CallEnding>,
) {
    let session = recording.session();
    let compared: HashMap<_, _> = calls
        .iter()
        .filter_map(|call| Some((ending_of(call)?.call, call)))
        .collect();
    findings.retain(|finding| {
        let Some(&first_event) = finding.events.first() else {
            return true;
        };
        let is_relevant = |call: &CallId| match compared.get(call) {
            Some(call) => !(is_about_missing_answer(finding.rule) && is_unanswered_again(call)),
            None => {
                let request = session.call(*call);
                request.from != EventSource::Client || &*request.method == "ping"
            }
        };
        let cited = cited_calls(recording.view(), finding, first_event);
        cited.is_empty() || cited.iter().any(is_relevant)
    });
}

/// Whether neither run answered a call, and B did no worse than A.
fn is_unanswered_again(call: &ComparedCall) -> bool {
    let (Some(a), Some(b)) = (&call.a, &call.b) else {
        return false;
    };
    let is_worse = b.has_stalled() && !a.has_stalled();
    !a.is_answered() && !b.is_answered() && !call.verdict.is_change() && !is_worse
}

/// Whether the recording has all the messages and times that any rule needs.
pub(super) fn can_show_every_finding(recording: &Recording) -> bool {
    content::has_all_messages(recording)
        && recording.session().is_timed()
        && recording.header().lacks.is_empty()
}
