//! A report as a JUnit suite. It has a case for the recording, for each probe, and for each rule
//! with findings.

use tiny_sort::stable::sort_by_key;

use super::junit::{JunitCase, JunitProblem, JunitProblemKind, JunitSuite};
use super::plain::{ColourMode, probe_line};
use super::policy::{JudgedReport, ShownVerdict};
use super::probes::{ProbeResult, ProbeStatus};
use crate::analysis::diagnosis::{Finding, Severity};

impl JudgedReport<'_> {
    pub(crate) fn suite(&self) -> JunitSuite {
        let report = &self.report;
        let problem = match self.problem() {
            Some(problem) => Some(JunitProblem {
                kind: JunitProblemKind::Error,
                message: problem.to_owned(),
            }),
            None if self.shown_verdict() == ShownVerdict::Live => Some(JunitProblem {
                kind: JunitProblemKind::Skipped,
                message: report.live_notice(),
            }),
            None => None,
        };
        let recording = JunitCase {
            name: "recording".to_owned(),
            problem,
            details: self.text(ColourMode::Plain),
        };
        // CI servers tell cases apart by name, so a rule's findings share one.
        let mut findings: Vec<_> = report.findings.iter().collect();
        sort_by_key(&mut findings, |finding| finding.rule);
        let rules = findings
            .chunk_by(|a, b| a.rule == b.rule)
            .map(|of_one_rule| self.rule_case(of_one_rule));
        let probes = report.probes.iter().map(|probe| self.probe_case(probe));
        let cases = [recording].into_iter().chain(probes).chain(rules).collect();
        JunitSuite {
            name: report.name(),
            time: report.duration.unwrap_or_default(),
            cases,
        }
    }

    /// A failed probe is a JUnit failure only if it also fails the check.
    fn probe_case(&self, probe: &ProbeResult) -> JunitCase {
        let fails_the_check = self.report.findings.iter().any(|finding| {
            finding.severity > Severity::Info
                && probe.rules.contains(&finding.rule)
                && self.fails(finding)
        });
        let kind = match probe.status {
            ProbeStatus::NotApplicable | ProbeStatus::Ignored => Some(JunitProblemKind::Skipped),
            _ if fails_the_check => Some(JunitProblemKind::Failure),
            _ => None,
        };
        JunitCase {
            name: format!("probe {}", probe.name),
            problem: kind.map(|kind| JunitProblem {
                kind,
                message: probe.detail.clone(),
            }),
            details: probe_line(probe, ColourMode::Plain),
        }
    }

    /// The case for the findings of one rule. There must be at least one.
    fn rule_case(&self, findings: &[&Finding]) -> JunitCase {
        let failing = findings.iter().find(|finding| self.fails(finding));
        let lines = findings
            .iter()
            .flat_map(|finding| self.finding_lines(finding, ColourMode::Plain));
        JunitCase {
            name: findings[0].rule.to_string(),
            problem: failing.map(|finding| JunitProblem {
                kind: JunitProblemKind::Failure,
                message: finding.message.clone(),
            }),
            details: lines.collect::<Vec<_>>().join("\n"),
        }
    }
}
