//! A report as text for a terminal or a CI log. Colour only repeats what the words say.

use std::fmt;

use tiny_sort::stable::sort_by_key;
use unicode_width::UnicodeWidthStr as _;

use super::policy::{JudgedReport, ShownVerdict, Verdict};
use super::probes::{ProbeResult, ProbeStatus};
use super::session::{FirstTurnSummary, Report, ReportedState, list_lines};
use super::{ci_log, redaction};
use crate::analysis::diagnosis::{Finding, Severity};
use crate::analysis::model::{
    FirstTurn, FirstTurnEnd, MessageSizes, Outcome, PhaseOwner, PhaseSpan, ToolStatistics,
    TurnPhase,
};
use crate::text;

const BAR_WIDTH: usize = 60;
const NAME_WIDTH: usize = 40;
/// How many tools are listed, the slowest first.
const TOOL_ROWS: usize = 20;

/// Whether text is written with colours.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ColourMode {
    Plain,
    Coloured,
}

/// A text style. Its value is the terminal's SGR code.
#[derive(Clone, Copy)]
pub(super) enum SgrStyle {
    Bold = 1,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Blue = 34,
    Magenta = 35,
    Cyan = 36,
}

/// The counts over all sessions, which the last line of the output shows.
#[derive(Default)]
pub(crate) struct ReportTotals {
    verdicts: Vec<Verdict>,
    shown_verdicts: Vec<ShownVerdict>,
    severities: Vec<Severity>,
    ignored: usize,
}

impl ColourMode {
    /// `text` in a style, or unchanged in the plain mode.
    pub(super) fn paint(self, style: SgrStyle, text: &str) -> String {
        match self {
            Self::Plain => text.to_owned(),
            Self::Coloured => format!("\x1b[{}m{text}\x1b[0m", style as u8),
        }
    }
}

impl JudgedReport<'_> {
    pub(crate) fn text(&self, colours: ColourMode) -> String {
        let report = &self.report;
        let (style, verdict) = match self.shown_verdict() {
            ShownVerdict::Passed => (SgrStyle::Green, "PASS"),
            ShownVerdict::Live => (SgrStyle::Yellow, "LIVE"),
            ShownVerdict::Warned => (SgrStyle::Yellow, "WARN"),
            ShownVerdict::Failed => (SgrStyle::Red, "FAIL"),
            ShownVerdict::Unreadable => (SgrStyle::Red, "UNREADABLE"),
        };
        let heading = format!(
            "{} {}",
            colours.paint(style, verdict),
            colours.paint(SgrStyle::Bold, &report.name())
        );
        let mut body: Vec<String> = Vec::new();
        for fact in overview(report).into_iter().chain(report.caveats()) {
            body.push(text::escape(&fact).into());
        }
        for probe in &report.probes {
            body.push(probe_line(probe, colours));
        }
        for finding in &report.findings {
            body.extend(self.finding_lines(finding, colours));
        }
        if let Some(hosts) = &report.host_table {
            body.push(colours.paint(SgrStyle::Bold, &hosts.headline()));
            body.extend(table(&hosts.rows(), 0..0));
            body.extend(hosts.notes());
        }
        body.extend(report.figures(colours));
        if let Some(note) = redaction::note(report.redacted) {
            body.push(note);
        }
        ci_log::escape_commands(&body.iter().fold(heading, |text, line| text + "\n  " + line))
    }

    pub(super) fn finding_lines(&self, finding: &Finding, colours: ColourMode) -> Vec<String> {
        let style = match finding.severity {
            Severity::Error => SgrStyle::Red,
            Severity::Warning => SgrStyle::Yellow,
            Severity::Info => SgrStyle::Blue,
        };
        let label = colours.paint(
            style,
            &format!("{}[{}]", finding.severity.name(), finding.rule),
        );
        let place = self.report.at_line(self.report.lines_of(finding).next());
        let mut labels = self.report.finding_labels(finding, "see also", 1);
        if self.fails(finding) {
            labels.push("fails the check".to_owned());
        }
        let mut lines = vec![
            format!("{place}: {label} {}", labels.join(" · ")),
            format!("    {}", text::escape(&finding.message)),
        ];
        if !finding.advice.is_empty() {
            lines.push(format!("    → {}", text::escape(&finding.advice)));
        }
        lines
    }
}

/// One probe of `mcptick doctor`: its status, name and detail, and the rules that failed it.
pub(super) fn probe_line(probe: &ProbeResult, colours: ColourMode) -> String {
    let status = match probe.status {
        ProbeStatus::Passed => colours.paint(SgrStyle::Green, "passed "),
        ProbeStatus::Failed => colours.paint(SgrStyle::Red, "failed "),
        ProbeStatus::Ignored => colours.paint(SgrStyle::Yellow, "ignored"),
        ProbeStatus::NotApplicable => "n/a    ".to_owned(),
    };
    let rules: String = probe
        .rules
        .iter()
        .map(|rule| format!(" [{rule}]"))
        .collect();
    format!(
        "{status} {:<14}  {}{rules}",
        probe.name,
        text::escape(&probe.detail)
    )
}

/// The parts of the text format, for exports that have a layout of their own. All are escaped.
impl Report {
    pub(crate) fn overview(&self) -> String {
        text::escape(&overview(self).unwrap_or_default()).into()
    }

    /// The server's own name. In a launch and in a host's log, its configured name comes first.
    pub(crate) fn server_label(&self) -> Option<String> {
        let has_lanes = self
            .launch
            .as_ref()
            .is_some_and(|launch| launch.lanes.len() > 1);
        let shows_name = has_lanes || self.source.is_some();
        match (&self.server_name, &self.peers.server) {
            (Some(name), Some(server))
                if shows_name && !format!("{server} ").starts_with(&format!("{name} ")) =>
            {
                Some(format!("{name} ({server})"))
            }
            (_, server) => server.clone(),
        }
    }

    /// Labels for a finding: its side, its count, and `lead` with its lines after the first `skip`.
    pub(crate) fn finding_labels(&self, finding: &Finding, lead: &str, skip: usize) -> Vec<String> {
        let mut labels = vec![format!("{} side", finding.side.name())];
        if finding.count > 1 {
            labels.push(format!("{} times", finding.count));
        }
        let lines = list_lines(self.lines_of(finding).skip(skip));
        if !lines.is_empty() {
            labels.push(format!("{lead} {lines}"));
        }
        labels
    }

    /// The lines about the first turn and the tools.
    pub(crate) fn figures(&self, colours: ColourMode) -> Vec<String> {
        let mut lines = match &self.first_turn {
            Some(summary) => first_turn(summary, colours),
            None => Vec::new(),
        };
        lines.extend(tools(self));
        lines
    }

    /// The first turn with its headline, and a row for each of its phases.
    pub(crate) fn first_turn(&self) -> Option<(&FirstTurn, String, Vec<Vec<String>>)> {
        self.first_turn
            .as_ref()
            .map(|summary| (&summary.turn, headline(summary), total_rows(summary)))
    }

    /// The column headings, then a row for each tool, the slowest first.
    pub(crate) fn tool_table(&self) -> Vec<Vec<String>> {
        let mut slowest: Vec<_> = self.tools.iter().collect();
        sort_by_key(&mut slowest, |tool| {
            std::cmp::Reverse(tool.times.map(|times| times.max).max(Some(tool.first.took)))
        });
        let headings = [
            "Tool", "calls", "p50", "p95", "max", "first", "later", "in", "out", "outcomes",
        ];
        let mut rows = vec![headings.map(str::to_owned).to_vec()];
        rows.extend(slowest.into_iter().map(|tool| tool_row(tool, self)));
        rows
    }
}

impl ReportTotals {
    pub(crate) fn add(&mut self, judged: &JudgedReport) {
        self.verdicts.push(judged.verdict());
        self.shown_verdicts.push(judged.shown_verdict());
        for finding in &judged.report.findings {
            self.severities.push(finding.severity);
        }
        self.ignored += judged.ignored;
    }

    /// The worst of the verdicts. A check of no session at all does not pass.
    pub(crate) fn verdict(&self) -> Verdict {
        self.verdicts
            .iter()
            .copied()
            .max()
            .unwrap_or(Verdict::Unreadable)
    }
}

impl fmt::Display for ReportTotals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names = [
            (ShownVerdict::Failed, "failed"),
            (ShownVerdict::Unreadable, "unreadable"),
            (ShownVerdict::Warned, "with a failed probe"),
            (ShownVerdict::Live, "still live"),
            (ShownVerdict::Passed, "passed"),
        ];
        let verdicts = names.map(|(verdict, name)| {
            let count = self
                .shown_verdicts
                .iter()
                .filter(|other| **other == verdict)
                .count();
            (name, count)
        });
        let count = |severity| {
            self.severities
                .iter()
                .filter(|other| **other == severity)
                .count()
        };
        let findings = [
            text::count(count(Severity::Error), "error"),
            text::count(count(Severity::Warning), "warning"),
            counts([("info", count(Severity::Info)), ("ignored", self.ignored)]),
        ];
        let findings = findings.join(", ");
        let sessions = text::count(self.verdicts.len(), "session");
        write!(
            f,
            "{sessions}: {} · {}",
            counts(verdicts),
            findings.trim_end_matches([',', ' '])
        )
    }
}

/// `2 ok, 1 late`, without those that are 0.
fn counts(named: impl IntoIterator<Item = (&'static str, usize)>) -> String {
    let present = named.into_iter().filter(|(_, count)| *count > 0);
    present
        .map(|(name, count)| format!("{count} {name}"))
        .collect::<Vec<_>>()
        .join(", ")
}

fn outcomes(outcomes: &[(Outcome, usize)]) -> String {
    counts(
        outcomes
            .iter()
            .map(|(outcome, count)| (outcome.name(), *count)),
    )
}

/// One line with the server, transport, revision, duration and outcomes.
fn overview(report: &Report) -> Option<String> {
    if report.state == ReportedState::Unread {
        return None;
    }
    let peers = &report.peers;
    let mut requests = text::count(report.requests(), "request");
    if !report.outcomes.is_empty() {
        requests += &format!(": {}", outcomes(&report.outcomes));
    }
    let facts = [
        report.server_label(),
        peers.transport.map(str::to_owned),
        peers.revision.clone(),
        report.duration.map(text::duration),
        Some(requests),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    Some(facts.join(" · "))
}

/// The first turn's headline, its bar, and a row for each of its phases.
fn first_turn(summary: &FirstTurnSummary, colours: ColourMode) -> Vec<String> {
    let FirstTurnSummary { turn, totals, .. } = summary;
    let mut lines = vec![format!("First turn: {}", headline(summary))];
    if totals.is_empty() {
        return lines;
    }

    let cells: Vec<_> = turn.cells(BAR_WIDTH).collect();
    let run = |run: &[&PhaseSpan]| bar_segment(run[0].phase, run[0].owner, run.len(), colours);
    lines.push(format!(
        "  [{}]",
        cells.chunk_by(|a, b| a == b).map(run).collect::<String>()
    ));
    let rows = table(&total_rows(summary), 2..4).into_iter().zip(totals);
    for (row, (total, _)) in rows {
        lines.push(format!(
            "  {} {row}",
            bar_segment(total.phase, total.owner, 1, colours)
        ));
    }
    lines
}

fn headline(summary: &FirstTurnSummary) -> String {
    let FirstTurnSummary { turn, result, .. } = summary;
    let took = text::duration(turn.took());
    let result = result
        .as_ref()
        .map(|request| request.title())
        .unwrap_or_default();
    let mut line = match turn.ending {
        FirstTurnEnd::Answered(_, Outcome::Ok) => format!("{took} to the result of {result}"),
        FirstTurnEnd::Answered(_, outcome) => {
            format!("{took} to the {} of {result}", answer_noun(outcome))
        }
        FirstTurnEnd::NotYet => format!("no result yet after {took}"),
        FirstTurnEnd::Never => format!("no result in {took}"),
        FirstTurnEnd::BeyondSearchLimit => {
            format!("no result in the first {took}, where the breakdown stops")
        }
    };
    for owner in PhaseOwner::ALL {
        let time = turn.time_of(owner);
        if !time.is_zero() {
            line += &format!(
                " · {} {}",
                owner_label(summary, owner),
                text::duration(time)
            );
        }
    }
    line
}

/// The name under which the headline shows the time of `owner`.
fn owner_label(summary: &FirstTurnSummary, owner: PhaseOwner) -> String {
    let is_mostly_idle = summary.totals.iter().any(|(total, _)| {
        (total.phase, total.owner) == (TurnPhase::Idle, owner)
            && total.took > summary.turn.time_of(owner) / 2
    });
    match (owner, &summary.other_server) {
        (PhaseOwner::OtherServer, Some(name)) => format!("waiting for {name}"),
        (PhaseOwner::Client, _) if summary.has_model && is_mostly_idle => {
            "host or model".to_owned()
        }
        _ => owner.name().to_owned(),
    }
}

/// What the client may have been doing while it asked this server nothing.
fn idle_remark(summary: &FirstTurnSummary, owner: PhaseOwner) -> String {
    match (owner, &summary.other_server) {
        (PhaseOwner::OtherServer, Some(name)) => format!("the host waited for {name}"),
        (_, Some(_)) => "may be the model's or the user's time".to_owned(),
        _ if summary.has_model => {
            "may be the model's, the user's or another server's time".to_owned()
        }
        _ => String::new(),
    }
}

/// A row for each phase of the first turn: its name, owner, time, share and request.
fn total_rows(summary: &FirstTurnSummary) -> Vec<Vec<String>> {
    let FirstTurnSummary { turn, totals, .. } = summary;
    let rows = totals.iter().map(|(total, request)| {
        let title = request.as_ref().map(|request| request.title());
        vec![
            total.phase.label(total.owner).to_owned(),
            total.owner.name().to_owned(),
            text::duration(total.took),
            format!("{:.0}%", 100.0 * total.took.div_duration_f64(turn.took())),
            match title {
                Some(title) if total.phase == TurnPhase::ProcessStart => {
                    format!("with {title} waiting")
                }
                None if total.phase == TurnPhase::Idle => idle_remark(summary, total.owner),
                title => title.unwrap_or_default(),
            },
        ]
    });
    rows.collect()
}

fn answer_noun(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Error | Outcome::ToolError => "error",
        _ => "answer",
    }
}

/// A piece of the first turn's bar. Each phase has its own character, and each side its colour.
pub(super) fn bar_segment(
    phase: TurnPhase,
    owner: PhaseOwner,
    width: usize,
    colours: ColourMode,
) -> String {
    let style = match owner {
        PhaseOwner::Server => SgrStyle::Cyan,
        PhaseOwner::Client => SgrStyle::Magenta,
        PhaseOwner::User => SgrStyle::Green,
        PhaseOwner::OtherServer => SgrStyle::Yellow,
    };
    colours.paint(style, &phase.glyph(owner).repeat(width))
}

fn tools(report: &Report) -> Vec<String> {
    let tools = &report.tools;
    if tools.is_empty() {
        return Vec::new();
    }
    let mut rows = report.tool_table();
    rows.truncate(1 + TOOL_ROWS);
    let mut lines = table(&rows, 1..9);
    if let Some(more @ 1..) = tools.len().checked_sub(TOOL_ROWS) {
        lines.push(format!(
            "and {}; --format json lists all tools",
            text::count(more, "faster tool")
        ));
    }
    lines
}

fn tool_row(tool: &ToolStatistics, report: &Report) -> Vec<String> {
    let time = |time| report.measured(time).map_or("-".to_owned(), text::duration);
    let size = |sizes: MessageSizes| sizes.mean().map_or("-".to_owned(), text::size);
    let has_unknown = tool
        .outcomes
        .iter()
        .any(|(outcome, _)| *outcome == Outcome::Unknown);
    let first = match report.measured(Some(tool.first.took)) {
        Some(took) if tool.first.is_answered => text::duration(took),
        Some(took) if !has_unknown => format!(">{}", text::duration(took)),
        _ => "-".to_owned(),
    };
    let name = if tool.name.is_empty() {
        "(unknown)"
    } else {
        &tool.name
    };
    vec![
        text::clip(&text::escape(name), NAME_WIDTH),
        tool.calls.to_string(),
        time(tool.times.map(|times| times.p50)),
        time(tool.times.map(|times| times.p95)),
        time(tool.times.map(|times| times.max)),
        first,
        time(tool.later),
        size(tool.requests),
        size(tool.responses),
        outcomes(&tool.outcomes),
    ]
}

/// Aligns rows that have the same number of columns.
fn table(rows: &[Vec<String>], right_aligned: std::ops::Range<usize>) -> Vec<String> {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].width())
            .max()
            .unwrap_or(0)
    };
    let pad = |(column, cell): (usize, &String)| {
        let gap = " ".repeat(width(column) - cell.width());
        if right_aligned.contains(&column) {
            format!("{gap}{cell}  ")
        } else {
            format!("{cell}{gap}  ")
        }
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(pad).collect::<String>();
    rows.iter()
        .map(|row| line(row).trim_end().to_owned())
        .collect()
}
