//! A report as one line of JSON. Users' scripts depend on its keys.

use std::time::Duration;

use serde_json::{Value, json};

use super::ci_log;
use super::pending::ReportedRequest;
use super::policy::JudgedReport;
use super::probes::{ProbeResult, ProbeStatus};
use super::session::{FirstTurnSummary, Report};
use crate::analysis::diagnosis::Finding;
use crate::analysis::hosts::HostId;
use crate::analysis::launch::{Launch, TurnProblem};
use crate::analysis::model::{
    BlockedKind, BlockedOn, FirstTurnEnd, MessageSizes, Outcome, PhaseOwner, ToolStatistics,
};
use crate::recording::StartTime;
use crate::text;

impl JudgedReport<'_> {
    pub(crate) fn json(&self) -> String {
        let report = &self.report;
        let mut object = json!({
            "path": report.path,
            "name": report.server_name,
            "launch": report.launch.as_deref().map(launch),
            "events": report.lines.event_count - report.damaged_lines.len(),
            "requests": report.requests(),
            "outcomes": outcomes(&report.outcomes),
            "findings": Value::from_iter(report.findings.iter().map(|finding| self.finding(finding))),
            "verdict": self.verdict().name(),
            "error": report.problem,
            "ignored": self.ignored,
            "past": report.past_findings,
            "session": report.number,
            "source": report.source,
            "lacks": report.lacks,
            "state": report.state.name(),
            "damaged_lines": report.damaged_lines,
            "server": report.peers.server,
            "client": report.peers.client,
            "transport": report.peers.transport,
            "revision": report.peers.revision,
            "first_turn": report.first_turn.as_ref().map(|summary| first_turn(summary, report)),
            "pending": Value::from_iter(report.pending.iter().map(|request| pending(request, report))),
            "redacted": report.redacted,
            "tools": Value::from_iter(report.tools.iter().map(|statistics| tool(statistics, report))),
        });
        if !report.probes.is_empty() {
            object["probes"] = report.probes.iter().map(probe).collect();
        }
        if let Some(table) = &report.host_table {
            object["definitions"] = table.json();
        }
        // `text::escape` and `escape_commands` write JSON's own escapes, so the value stays the same.
        ci_log::escape_commands(&text::escape(&object.to_string()))
    }

    fn finding(&self, finding: &Finding) -> Value {
        let mut object = json!({
            "rule": finding.rule.0,
            "severity": finding.severity.name(),
            "side": finding.side.name(),
            "events": Value::from_iter(self.report.lines_of(finding)),
            "duration_ms": finding.duration.and_then(|wait| u64::try_from(wait.as_millis()).ok()),
            "message": finding.message,
            "advice": finding.advice,
            "count": finding.count,
            "fails": self.fails(finding),
        });
        add_cause(&mut object, finding.blocked_on.as_deref(), &self.report);
        if let Some(stacks) = self.report.stacks.of(finding) {
            object["stacks"] = stacks;
        }
        object
    }
}

fn launch(launch: &Launch) -> Value {
    let servers = launch.lanes.iter().map(|lane| {
        json!({
            "name": lane.name,
            "state": lane.state.name(),
            "start_ms": millis(lane.start),
            "end_ms": lane.state.end().map(millis),
            "waited_ms": millis(lane.waited),
            "first_turn": lane.problem.map(TurnProblem::name),
        })
    });
    json!({
        "id": launch.id,
        "started": StartTime::at(launch.start),
        "host": launch.host.and_then(|host| host.id).map(HostId::cli_name),
        "summary": launch.sentence(),
        "rule": launch.rule(),
        "servers": Value::from_iter(servers),
        "direct": launch.direct,
    })
}

fn pending(pending: &ReportedRequest, report: &Report) -> Value {
    let mut object = json!({
        "method": &*pending.request.method,
        "name": pending.request.subject.as_deref(),
        "side": pending.answering_side.name(),
        "duration_ms": millis(pending.waited),
        "event": report.line_of(pending.request.event),
    });
    add_cause(&mut object, pending.blocked_on.as_ref(), report);
    object
}

/// Adds the key `blocked_on`, if a sample was taken during the wait.
fn add_cause(object: &mut Value, cause: Option<&BlockedOn>, report: &Report) {
    if let Some(cause) = cause {
        object["blocked_on"] = cause_json(cause, report.line_of(cause.sample));
    }
}

/// What the server was waiting for. `sample_line` is the number of the line that shows it.
pub(crate) fn cause_json(cause: &BlockedOn, sample_line: Option<u32>) -> Value {
    let kind = match cause.kind {
        BlockedKind::Unknown => None,
        kind => Some(kind.name()),
    };
    let mut members = json!({
        "kind": kind,
        "pid": cause.pid,
        "summary": cause.brief,
        "certain": cause.is_certain,
        "event": sample_line,
    });
    if let Ok(Value::Object(details)) = serde_json::to_value(&cause.details) {
        for (key, value) in details {
            if !value.is_null() {
                members[key] = value;
            }
        }
    }
    members
}

fn probe(probe: &ProbeResult) -> Value {
    let status = match probe.status {
        ProbeStatus::Passed => "passed",
        ProbeStatus::Failed => "failed",
        ProbeStatus::Ignored => "ignored",
        ProbeStatus::NotApplicable => "not-applicable",
    };
    json!({
        "name": probe.name,
        "status": status,
        "rules": Value::from_iter(probe.rules.iter().map(|rule| rule.0)),
        "duration_ms": millis(probe.took),
        "detail": probe.detail,
    })
}

fn first_turn(summary: &FirstTurnSummary, report: &Report) -> Value {
    let FirstTurnSummary {
        turn,
        totals,
        result,
        other_server,
        ..
    } = summary;
    let (ending, outcome) = match turn.ending {
        FirstTurnEnd::Answered(_, outcome) => ("answered", Some(outcome.name())),
        FirstTurnEnd::NotYet => ("not-yet", None),
        FirstTurnEnd::Never => ("never", None),
        FirstTurnEnd::BeyondSearchLimit => ("out-of-sight", None),
    };
    let phases = totals.iter().map(|(total, request)| {
        json!({
            "phase": total.phase.name().replace(' ', "-"),
            "side": total.owner.name(),
            "duration_ms": millis(total.took),
            "event": request.as_ref().and_then(|request| report.line_of(request.event)),
        })
    });
    let result = result.as_ref().map(|request| {
        json!({
            "method": &*request.method,
            "name": request.subject.as_deref(),
            "outcome": outcome,
            "event": report.line_of(request.event),
        })
    });
    json!({
        "duration_ms": millis(turn.took()),
        "ending": ending,
        "result": result,
        "sides_ms": Value::from_iter(PhaseOwner::ALL.map(|side| (side.name(), millis(turn.time_of(side))))),
        "other_server": other_server,
        "phases": Value::from_iter(phases),
    })
}

fn tool(tool: &ToolStatistics, report: &Report) -> Value {
    let time = |time| report.measured(time).map(millis);
    let sizes = |sizes: MessageSizes| {
        sizes
            .mean()
            .map(|mean| json!({"mean": mean, "max": sizes.max, "total": sizes.total}))
    };
    json!({
        "name": &*tool.name,
        "count": tool.calls,
        "outcomes": outcomes(&tool.outcomes),
        "p50_ms": time(tool.times.map(|times| times.p50)),
        "p95_ms": time(tool.times.map(|times| times.p95)),
        "max_ms": time(tool.times.map(|times| times.max)),
        "first_ms": if tool.first.is_answered { time(Some(tool.first.took)) } else { None },
        "later_p50_ms": time(tool.later),
        "request_bytes": sizes(tool.requests),
        "response_bytes": sizes(tool.responses),
    })
}

fn outcomes(counts: &[(Outcome, usize)]) -> Value {
    counts
        .iter()
        .map(|(outcome, count)| (outcome.name(), *count))
        .collect()
}

/// Milliseconds with the recording's full precision, so that parts add up to their whole.
pub(crate) fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e3
}
