//! The timeline of a session. If there are too many rows, it keeps those that matter most.

use std::cmp::Reverse;

use serde::Serialize;
use tiny_sort::stable::sort_by_key;

use super::row::{RowColumns, ShownRow, needs_attention};
use super::session::{ShownFinding, ShownSession};
use super::{RecordingName, TextLength};
use crate::analysis::diagnosis::Severity;
use crate::analysis::model::{RowKind, TimelineRow};
use crate::analysis::report::Report;
use crate::analysis::timeline::filter::RowFilter;
use crate::analysis::timeline::{EventSummary, SummaryTone};
use crate::text;

/// One in this many of the printed rows goes to the last rows of the session, whatever they show.
const SHARE_OF_LATEST_ROWS: usize = 4;
/// How many findings a short text names, and the most characters that it has of each.
const MAX_FINDINGS: usize = 3;
const MAX_FINDING_CHARS: usize = 300;
const MAX_PAST_FINDING_CHARS: usize = 120;

/// The rows and findings of a session. The field names are keys in JSON.
#[derive(Serialize)]
pub(crate) struct ShownTimeline {
    path: String,
    /// The peers, the transport and the numbers of requests, in one escaped line.
    overview: String,
    /// What the reader should know about the recording itself.
    notes: Vec<String>,
    rows: Vec<ShownRow>,
    findings: Vec<ShownFinding>,
    /// How many different secrets were replaced.
    redacted: usize,
    /// For each of `rows`, how many rows were left out just before it.
    #[serde(skip)]
    left_out_before: Vec<usize>,
    /// How many of the rows that were left out show a problem.
    #[serde(skip)]
    problems_left_out: usize,
}

/// How important a row is. When rows must be left out, a later variant is kept first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RowRank {
    Event,
    Call,
    Problem,
    Finding(Severity),
    InFlight,
}

impl ShownTimeline {
    /// At most `max_rows` of the rows that match `filter`. `report` is the report on the session.
    pub(crate) fn new(
        session: &ShownSession,
        report: &Report,
        filter: &RowFilter,
        max_rows: usize,
    ) -> Self {
        let mut matching = session.view.rows().to_vec();
        matching.retain(|row| filter.matches(*row, &session.view, session.payloads));
        let (positions, problems_left_out) = choose(&matching, max_rows, session);
        let mut rows = Vec::new();
        let mut left_out_before = Vec::new();
        let mut next = 0;
        for position in positions {
            rows.push(ShownRow::new(matching[position], session));
            left_out_before.push(position - next);
            next = position + 1;
        }
        let findings = report.findings.iter();
        let mut findings: Vec<_> = findings.map(|finding| session.finding(finding)).collect();
        sort_by_key(&mut findings, |finding| finding.past);
        Self {
            path: report.name(),
            overview: report.overview(),
            notes: report.caveats().chain(report.problem.clone()).collect(),
            rows,
            findings,
            redacted: session.redaction.count(),
            left_out_before,
            problems_left_out,
        }
    }

    /// The escaped text. `name` is for the commands that the text suggests, and `filter` is the
    /// filter as the user wrote it.
    pub(crate) fn text(&self, name: &RecordingName, filter: &str, length: TextLength) -> String {
        let mut lines = vec![self.path.clone(), self.overview.clone()];
        lines.extend(self.notes.iter().map(|note| text::escape(note).into()));
        let columns = RowColumns::fit(&self.rows);
        for (row, left_out) in self.rows.iter().zip(&self.left_out_before) {
            if *left_out > 0 {
                lines.push(format!("  … {}", text::count(*left_out, "row")));
            }
            lines.push(row.line(&columns));
        }
        if self.rows.is_empty() && !filter.is_empty() {
            lines.push(format!("No row matches \"{}\".", text::escape(filter)));
        }
        if length == TextLength::Whole {
            lines.extend(self.findings.iter().map(ShownFinding::line));
        } else {
            let is_wanted = |finding: &&ShownFinding| {
                filter.is_empty()
                    || self
                        .rows
                        .iter()
                        .any(|row| row.rules.contains(&finding.rule))
            };
            for finding in self.findings.iter().filter(is_wanted).take(MAX_FINDINGS) {
                let limit = if finding.past {
                    MAX_PAST_FINDING_CHARS
                } else {
                    MAX_FINDING_CHARS
                };
                lines.push(text::shorten(&finding.line(), limit).into());
            }
        }
        lines.extend(self.next_steps(name, filter));
        lines.join("\n")
    }

    /// What the text leaves out, each with the command that prints it.
    fn next_steps(&self, name: &RecordingName, filter: &str) -> Vec<String> {
        let mut lines = Vec::new();
        let left_out: usize = self.left_out_before.iter().sum();
        if left_out > 0 {
            let mut flags = vec!["--all"];
            if !filter.is_empty() {
                flags.extend(["--filter", filter]);
            }
            lines.push(format!(
                "Left out {}, {} with a problem: {}",
                text::count(left_out, "row"),
                self.problems_left_out,
                name.command("show", &flags)
            ));
        }
        if !self.findings.is_empty() {
            let past = match self.findings.iter().filter(|finding| finding.past).count() {
                0 => String::new(),
                count => format!(" ({count} from before the last restart)"),
            };
            lines.push(format!(
                "{} in all{past}, with advice: {}",
                text::count(self.findings.len(), "finding"),
                name.command("check", &[])
            ));
        }
        if self.rows.iter().any(|row| row.call.is_some()) {
            let show = name.command("show", &["--id", "ID"]);
            lines.push(format!("To see one call in full: {show}"));
        }
        lines
    }
}

/// The positions of at most `max_rows` of `rows`, in order and ending with the last row. The number
/// says how many of the other rows show a problem.
fn choose(rows: &[TimelineRow], max_rows: usize, session: &ShownSession) -> (Vec<usize>, usize) {
    if rows.len() <= max_rows {
        return ((0..rows.len()).collect(), 0);
    }
    let latest = rows.len() - max_rows.div_ceil(SHARE_OF_LATEST_ROWS);
    let mut earlier: Vec<_> = (0..latest)
        .map(|position| (rank(rows[position], session), position))
        .collect();
    earlier.sort_unstable_by_key(|ranked| Reverse(*ranked));
    let (kept, left_out) = earlier.split_at(max_rows - (rows.len() - latest));
    let mut positions: Vec<_> = kept.iter().map(|(_, position)| *position).collect();
    positions.sort_unstable();
    positions.extend(latest..rows.len());
    let problems = left_out.partition_point(|(rank, _)| *rank >= RowRank::Problem);
    (positions, problems)
}

fn rank(row: TimelineRow, session: &ShownSession) -> RowRank {
    let own_rank = if let RowKind::Call(call) = row.kind {
        let status = session.view.status(call);
        if !needs_attention(status.client_outcome()) {
            RowRank::Call
        } else if status.in_flight {
            RowRank::InFlight
        } else {
            RowRank::Problem
        }
    } else {
        match EventSummary::of_row(&session.view, session.payloads, row.event).tone {
            SummaryTone::Warning | SummaryTone::Error => RowRank::Problem,
            SummaryTone::Text | SummaryTone::Dim | SummaryTone::Stream => RowRank::Event,
        }
    };
    match session.findings.marks(row).first() {
        Some((_, severity)) if *severity > Severity::Info => {
            own_rank.max(RowRank::Finding(*severity))
        }
        _ => own_rank,
    }
}
