//! Which findings count, and which of them fail a session.

use std::cmp::Reverse;
use std::time::Duration;

use tiny_sort::stable::sort_by_key;

use super::probes::ProbeStatus;
use super::session::{Report, ReportedState};
use crate::analysis::diagnosis::{Finding, Rule, Severity};
use crate::analysis::model::{EventId, FirstTurnEnd, PhaseOwner};
use crate::recording::EventSource;
use crate::recording::redact;
use crate::text;

const MAX_FIRST_TURN: Rule = Rule("max-first-turn");
const MAX_CALL: Rule = Rule("max-call");
/// The rules under which an exceeded time budget is reported.
pub(crate) const BUDGETS: [Rule; 2] = [MAX_FIRST_TURN, MAX_CALL];

/// What the user's options say should fail a session.
#[derive(Default)]
pub(crate) struct Policy {
    /// The lowest severity that fails.
    pub(crate) failing_severity: Option<Severity>,
    /// Findings of these rules fail at any severity.
    pub(crate) failing_rules: Vec<Rule>,
    pub(crate) ignored: Vec<Rule>,
    pub(crate) max_first_turn: Option<Duration>,
    pub(crate) max_call: Option<Duration>,
}

/// The result of checking a session, which decides the exit code. Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Passed,
    Failed,
    /// There was nothing to judge.
    Unreadable,
}

/// The verdict as the report shows it. A session shows as passed only if no doubt is left.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ShownVerdict {
    Failed,
    Unreadable,
    /// A probe failed, but only by rules that do not fail the check.
    Warned,
    /// Nothing has failed so far, but the recording is still being written.
    Live,
    Passed,
}

/// A report to which a policy has been applied, ready to be written.
pub(crate) struct JudgedReport<'a> {
    pub(crate) report: Report,
    /// How many findings the policy removed.
    pub(super) ignored: usize,
    policy: &'a Policy,
}

impl Policy {
    /// Adds findings for exceeded budgets, and removes those of ignored rules.
    pub(crate) fn judge(&self, mut report: Report) -> JudgedReport<'_> {
        let lacks_clock = self.max_first_turn.is_some() && report.duration.is_none();
        if lacks_clock || (self.max_call.is_some() && !report.has_durations) {
            report
                .problem
                .get_or_insert("the recording has no times to compare with the budget".to_owned());
        }
        let first_turn = self
            .max_first_turn
            .and_then(|budget| slow_first_turn(&report, budget));
        let calls = self.max_call.and_then(|budget| slow_calls(&report, budget));
        if calls
            .as_ref()
            .is_some_and(|finding| redact::has_fingerprint(&finding.message))
        {
            report.redacted = report.redacted.max(report.redacted_with_calls);
        }
        report
            .findings
            .extend([first_turn, calls].into_iter().flatten());
        let ignored = report
            .findings
            .extract_if(.., |finding| self.ignored.contains(&finding.rule))
            .count();
        for probe in &mut report.probes {
            probe.ignore(&self.ignored);
        }
        sort_by_key(&mut report.findings, |finding| Reverse(finding.severity));
        JudgedReport {
            report,
            ignored,
            policy: self,
        }
    }
}

impl JudgedReport<'_> {
    pub(crate) fn verdict(&self) -> Verdict {
        // A finding, such as a crash at the start, says more than "no message came".
        if self
            .report
            .findings
            .iter()
            .any(|finding| self.fails(finding))
        {
            Verdict::Failed
        } else if self.report.problem.is_some() {
            Verdict::Unreadable
        } else {
            Verdict::Passed
        }
    }

    pub(super) fn shown_verdict(&self) -> ShownVerdict {
        let mut probes = self.report.probes.iter();
        match self.verdict() {
            Verdict::Failed => ShownVerdict::Failed,
            Verdict::Unreadable => ShownVerdict::Unreadable,
            _ if probes.any(|probe| probe.status == ProbeStatus::Failed) => ShownVerdict::Warned,
            _ if self.report.state == ReportedState::Live => ShownVerdict::Live,
            Verdict::Passed => ShownVerdict::Passed,
        }
    }

    /// Why there was nothing to judge.
    pub(crate) fn problem(&self) -> Option<&str> {
        if self.verdict() == Verdict::Unreadable {
            self.report.problem.as_deref()
        } else {
            None
        }
    }

    /// Whether this finding fails the check.
    pub(crate) fn fails(&self, finding: &Finding) -> bool {
        self.policy
            .failing_severity
            .is_some_and(|least| finding.severity >= least)
            || self.policy.failing_rules.contains(&finding.rule)
            || BUDGETS.contains(&finding.rule)
    }
}

impl Verdict {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unreadable => "unreadable",
        }
    }
}

/// The finding for a first turn that exceeds `--max-first-turn`.
fn slow_first_turn(report: &Report, budget: Duration) -> Option<Finding> {
    let summary = report.first_turn.as_ref()?;
    let turn = &summary.turn;
    if turn.took() <= budget {
        return None;
    }
    let took = text::duration(turn.took());
    let (largest, request) = summary.totals.iter().max_by_key(|(total, _)| total.took)?;
    let what = match turn.ending {
        FirstTurnEnd::Answered(..) => format!("The first result took {took}"),
        _ => format!("No result had come after {took}"),
    };
    let part = match (&summary.other_server, largest.owner) {
        (Some(name), PhaseOwner::OtherServer) => format!("the host's wait for {name}"),
        (_, owner) => format!("the {}'s: {}", owner.name(), largest.phase.label(owner)),
    };
    let mut events: Vec<_> = request
        .iter()
        .chain(&summary.result)
        .map(|request| request.event)
        .collect();
    events.dedup();
    let is_server_slow = turn.time_of(PhaseOwner::Server) >= turn.took() / 2;
    Some(Finding {
        rule: MAX_FIRST_TURN,
        severity: Severity::Error,
        side: if is_server_slow {
            EventSource::Server
        } else {
            EventSource::Client
        },
        events: if events.is_empty() {
            vec![EventId::FIRST]
        } else {
            events
        },
        duration: Some(turn.took()),
        message: format!(
            "{what}, over the budget of {}. The largest part, {}, is {part}.",
            humantime::format_duration(budget),
            text::duration(largest.took),
        ),
        advice: "Shorten that part, or raise --max-first-turn.".to_owned(),
        count: 1,
        places: Vec::new(),
        blocked_on: None,
        key: None,
    })
}

/// The finding for the calls that exceed `--max-call`.
fn slow_calls(report: &Report, budget: Duration) -> Option<Finding> {
    let (count, slow) = report.calls.over(budget);
    let worst = slow.first()?;
    let verb = if worst.is_answered {
        "took"
    } else {
        "had no answer after"
    };
    let mut message = format!(
        "{} {verb} {}, over the budget of {}.",
        worst.request.title(),
        text::duration(worst.took),
        humantime::format_duration(budget),
    );
    if !worst.waited_for_input.is_zero() {
        message += &format!(
            " For {} of that time, the call waited for input from the client.",
            text::duration(worst.waited_for_input)
        );
    }
    let mut finding = Finding {
        rule: MAX_CALL,
        severity: Severity::Error,
        side: if worst.waited_for_input > worst.took / 2 {
            EventSource::Client
        } else {
            EventSource::Server
        },
        events: slow.iter().map(|call| call.request.event).collect(),
        duration: Some(worst.took),
        message,
        advice: "Find what the call waits for (`mcptick open` shows the server's stderr beside \
                 it), or raise --max-call."
            .to_owned(),
        count,
        places: Vec::new(),
        blocked_on: None,
        key: None,
    };
    if let Some(cause) = &report.slowest_cause {
        if let Some(advice) = &cause.advice {
            finding.advice = format!("{advice} If the time is needed, raise --max-call.");
        }
        finding.set_cause(cause.clone());
    }
    Some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::diagnosis::Analysis;

    #[test]
    fn a_recording_without_messages_is_unreadable_unless_it_is_live() {
        let policy = Policy::default();
        let shown = |is_live| {
            policy
                .judge(Report::new("a", &Analysis::default(), is_live))
                .shown_verdict()
        };
        assert!(shown(true) == ShownVerdict::Live);
        assert!(shown(false) == ShownVerdict::Unreadable);
    }
}
