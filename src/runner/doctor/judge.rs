//! Combines what the probes saw with what the rules found.
//!
//! A probe fails if and only if a warning or an error is attributed to it.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use tiny_sort::stable::sort_by_key;

use super::outcome::{ProbeFault, ProbeOutcome, STOPPED_SERVING};
use super::probe::Probe;
use crate::analysis::diagnosis::{Analysis, Finding, Findings, Rule, RuleProperty, Severity};
use crate::analysis::model::{Cursor, EventId, EventKind, Session};
use crate::analysis::report::{ProbeResult, ProbeStatus};
use crate::recording::EventSource;

/// The record of one probe that has run.
pub(super) struct ProbeRecord {
    pub(super) probe: Probe,
    pub(super) outcome: ProbeOutcome,
    /// The events that were recorded while the probe ran.
    pub(super) events: Range<EventId>,
    pub(super) took: Duration,
}

/// Gives the result of each probe, and the findings to report. These are the rules' findings
/// without those that the probes caused on purpose, plus the faults that only a probe saw.
pub(super) fn judge(
    analysis: &Analysis,
    records: &[ProbeRecord],
) -> (Vec<ProbeResult>, Vec<Finding>) {
    let session = analysis.session();
    let known = analysis.findings(Cursor {
        next_event: session.next_event(),
        now: session.last_time_before(session.next_event()),
        is_final: true,
    });
    let mut findings = known.list.clone();
    findings.retain(|finding| !is_caused_by_probes(finding, &known, records));
    let has_no_probe = |finding: &Finding| {
        !records
            .iter()
            .any(|record| record.is_about(finding, &known))
    };
    let mut probe_findings = Vec::new();
    let mut results = Vec::new();
    for record in records {
        let is_attributed = |finding: &&Finding| match record.probe {
            Probe::OtherRules => has_no_probe(finding),
            _ => record.is_about(finding, &known),
        };
        let mut attributed: Vec<_> = findings.iter().filter(is_attributed).collect();
        if let ProbeOutcome::Found(fault) = &record.outcome
            && !attributed.iter().any(|finding| covers(finding, fault))
        {
            probe_findings.push(record.finding(session, fault));
            attributed.push(&probe_findings[probe_findings.len() - 1]);
        }
        attributed.retain(|finding| finding.severity > Severity::Info);
        results.push(record.result(&attributed));
    }
    findings.extend(probe_findings);
    sort_by_key(&mut findings, |finding| {
        (Reverse(finding.severity), finding.events.first().copied())
    });
    (results, findings)
}

/// Whether a rule's finding already reports the fault that a probe saw.
fn covers(finding: &Finding, fault: &ProbeFault) -> bool {
    let is_its_cause = if fault.rule == Rule::UNANSWERED {
        finding.rule.is(RuleProperty::StdioCause)
    } else {
        fault.rule == STOPPED_SERVING && finding.rule == Rule::STREAM_DROPPED
    };
    (finding.rule == fault.rule || is_its_cause) && finding.severity >= fault.severity
}

/// Whether the probes caused this finding on purpose, by acting as an unusual client.
fn is_caused_by_probes(finding: &Finding, known: &Findings, records: &[ProbeRecord]) -> bool {
    let is_expected_refusal = |event: &EventId| {
        records
            .iter()
            .find(|record| record.events.contains(event))
            .is_some_and(|record| record.probe.expects_refusal() && !record.has_failed())
    };
    match finding.rule {
        // The user chose the arguments.
        Rule::ARGUMENTS_INVALID => false,
        // The first connection worked, and a server may refuse the later handshakes.
        Rule::NO_CONNECTION => true,
        // The `cors` probe names an origin that the server need not allow.
        Rule::HTTP_ERROR | Rule::HOST_REFUSED => {
            known.all_evidence(finding).iter().all(is_expected_refusal)
        }
        // The `schemas` probe reports this with the severity that it has for a host.
        Rule::NOTHING_OFFERED => true,
        _ => finding.side == EventSource::Client,
    }
}

impl ProbeRecord {
    fn has_failed(&self) -> bool {
        matches!(&self.outcome, ProbeOutcome::Found(fault) if fault.severity > Severity::Info)
    }

    /// Whether a rule's finding is attributed to this probe.
    fn is_about(&self, finding: &Finding, known: &Findings) -> bool {
        let is_during_probe = |event: &EventId| self.events.contains(event);
        match self.outcome {
            ProbeOutcome::NotApplicable(_) => false,
            _ if finding.rule.is(RuleProperty::ProbeEnding) => {
                self.has_failed() && known.all_evidence(finding).iter().any(is_during_probe)
            }
            _ => self.probe.rules().contains(&finding.rule),
        }
    }

    /// The probe's result, given the warnings and errors that are attributed to it.
    fn result(&self, attributed: &[&Finding]) -> ProbeResult {
        let (status, detail) = match (&self.outcome, attributed.first()) {
            (ProbeOutcome::NotApplicable(why), _) => (ProbeStatus::NotApplicable, why),
            (ProbeOutcome::Found(fault), _) if self.has_failed() => {
                (ProbeStatus::Failed, &fault.message)
            }
            (_, Some(worst)) => (ProbeStatus::Failed, &worst.message),
            (ProbeOutcome::Found(fault), None) => (ProbeStatus::Passed, &fault.message),
            (ProbeOutcome::Passed(measured), None) => (ProbeStatus::Passed, measured),
        };
        let mut rules: Vec<_> = attributed.iter().map(|finding| finding.rule).collect();
        rules.sort_unstable();
        rules.dedup();
        ProbeResult {
            name: self.probe.name(),
            status,
            detail: detail.clone(),
            rules,
            took: self.took,
        }
    }

    /// A finding for `fault`. It cites the probe's first request, or else the latest event.
    fn finding(&self, session: &Session, fault: &ProbeFault) -> Finding {
        let is_request = |event: &EventId| session.event(*event).kind == EventKind::Request;
        let evidence = self
            .events
            .start
            .until(self.events.end)
            .find(is_request)
            .or(self.events.end.previous());
        Finding {
            rule: fault.rule,
            severity: fault.severity,
            side: EventSource::Server,
            events: evidence.into_iter().collect(),
            duration: fault.duration,
            message: format!("In the {} probe, {}.", self.probe.name(), fault.message),
            advice: fault.advice.to_owned(),
            count: 1,
            places: Vec::new(),
            blocked_on: None,
            key: None,
        }
    }
}
