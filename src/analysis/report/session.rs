//! The facts that a report gives about one session, in no particular format.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tiny_sort::stable::sort_by_key;

use super::calls::CallTimes;
use super::host_table::HostTable;
use super::line_numbers::LineNumbers;
use super::pending::{self, ReportedRequest};
use super::probes::ProbeResult;
use super::request::RequestSummary;
use super::stacks::CitedStacks;
use crate::analysis::diagnosis::{Analysis, Finding, apply_launch};
use crate::analysis::host_tools::ServerTools;
use crate::analysis::hosts;
use crate::analysis::launch::Launch;
use crate::analysis::loaded::Recording;
use crate::analysis::model::{
    BlockedOn, Cursor, EventId, EventKind, FirstTurn, FirstTurnEnd, Outcome, PeerIdentity,
    PhaseOwner, PhaseTotal, SessionView, StatisticsCache, ToolStatistics, TurnPhase,
};
use crate::platform::shell;
use crate::recording::{EventSource, MissingData, RecordingMode};
use crate::{protocol, text};

/// The most line numbers that one list shows.
const LISTED_LINES: usize = 10;

/// The report on one session. It borrows nothing, so the session can be dropped to free memory.
#[derive(Default)]
pub(crate) struct Report {
    /// The recording's path, or a label if there is no file.
    pub(super) path: String,
    /// The session's number within its file, if the file holds several.
    pub(crate) number: Option<usize>,
    /// The line at which the session starts, if the file holds several.
    pub(crate) from_line: Option<u32>,
    /// The server's name in the host's config.
    pub(super) server_name: Option<String>,
    /// The start of a host that the session belongs to.
    pub(crate) launch: Option<Arc<Launch>>,
    /// Why the session cannot be checked.
    pub(crate) problem: Option<String>,
    pub(crate) findings: Vec<Finding>,
    /// How many findings were left out, because they are from before the server's latest restart.
    pub(super) past_findings: usize,
    pub(super) stacks: CitedStacks,
    /// Empty, except in a report of `mcptick doctor`.
    pub(super) probes: Vec<ProbeResult>,
    /// `None`, except in a report of `mcptick doctor` on a server with tools.
    pub(super) host_table: Option<HostTable>,
    pub(super) state: ReportedState,
    pub(super) peers: PeerSummary,
    /// The format that the session was imported from.
    pub(super) source: Option<String>,
    pub(super) lacks: Vec<MissingData>,
    started: Option<SystemTime>,
    pub(super) duration: Option<Duration>,
    /// Whether the recording shows how long calls took.
    pub(super) has_durations: bool,
    pub(super) lines: LineNumbers,
    pub(super) damaged_lines: Vec<u32>,
    oversized_lines: Vec<u32>,
    /// The outcomes that occurred, each with its number of calls.
    pub(super) outcomes: Vec<(Outcome, usize)>,
    pub(super) first_turn: Option<FirstTurnSummary>,
    pub(super) tools: Vec<ToolStatistics>,
    pub(super) calls: CallTimes,
    /// What the server was waiting for during the slowest of `calls`.
    pub(super) slowest_cause: Option<BlockedOn>,
    /// The requests that a live recording is waiting for.
    pub(super) pending: Vec<ReportedRequest>,
    /// How many different secrets were replaced.
    pub(super) redacted: usize,
    /// The same count, including the secrets in `calls`. Those are shown only if `--max-call` is
    /// exceeded.
    pub(super) redacted_with_calls: usize,
}

/// The state of the recording when the report was made.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum ReportedState {
    Live,
    Ended,
    /// Nothing writes to the recording any more, but the recorder did not finish.
    CutOff,
    /// The recording could not be read.
    #[default]
    Unread,
}

/// Who took part in the session, and how they talked.
#[derive(Default)]
pub(super) struct PeerSummary {
    pub(super) server: Option<String>,
    pub(super) client: Option<String>,
    pub(super) transport: Option<&'static str>,
    pub(super) revision: Option<String>,
}

/// The first turn, with the requests that it refers to.
pub(super) struct FirstTurnSummary {
    pub(super) turn: FirstTurn,
    pub(super) totals: Vec<(PhaseTotal, Option<RequestSummary>)>,
    /// The call whose result ended the turn.
    pub(super) result: Option<RequestSummary>,
    /// Whether the client is a host, which may be waiting for its model while it seems idle.
    pub(super) has_model: bool,
    /// The name of the other server that the host waited for.
    pub(super) other_server: Option<String>,
}

impl Report {
    /// The report on all of `analysis`. `is_live` says that its recording is still being written.
    pub(crate) fn new(path: impl Into<String>, analysis: &Analysis, is_live: bool) -> Self {
        let session = analysis.session();
        let events = session.next_event();
        let end = Cursor {
            next_event: events,
            now: session.last_time_before(events),
            is_final: !is_live,
        };
        Self::at(path, analysis, end)
    }

    /// The report at `end`, which is after the last event of `analysis`.
    pub(crate) fn at(path: impl Into<String>, analysis: &Analysis, end: Cursor) -> Self {
        let session = analysis.session();
        let events = end.next_event;
        let is_live = !end.is_final;
        let view = session.at(end);
        let has_ended = view.has_ended();
        // The first message of a live recording may be still to come.
        let problem = if has_ended || !is_live {
            lack_of_messages(&view)
        } else {
            None
        };
        let line = |event| session.event(event).location.line;
        let identity = view.identity().cloned().unwrap_or_default();
        let mut report = Self {
            path: path.into(),
            server_name: session.header().name.clone(),
            started: session.started(),
            problem,
            findings: analysis.findings(view.cursor()).list,
            state: if has_ended {
                ReportedState::Ended
            } else if is_live {
                ReportedState::Live
            } else {
                ReportedState::CutOff
            },
            peers: PeerSummary {
                server: identity.server.or_else(|| session.header().name.clone()),
                client: identity.client,
                transport: Some(view.transport().name()),
                revision: identity.revision,
            },
            source: session.header().source.clone(),
            lacks: session.header().lacks.clone(),
            duration: if session.is_timed() {
                Some(view.cursor().now)
            } else {
                None
            },
            has_durations: session.has_durations(),
            lines: LineNumbers::new(events.all_before().map(line)),
            damaged_lines: session.damaged().iter().copied().map(line).collect(),
            oversized_lines: session
                .oversized_messages()
                .iter()
                .copied()
                .map(line)
                .collect(),
            first_turn: FirstTurnSummary::at(&view),
            tools: StatisticsCache::once_at(&view),
            ..Self::default()
        };
        report.stacks = CitedStacks::new(view, &report.findings);
        report.count_requests(&view);
        if report.state == ReportedState::Live {
            report.pending = ReportedRequest::all_at(&view);
        }
        report
    }

    /// The report on a session that could not be read.
    pub(crate) fn unreadable(path: impl Into<String>, problem: impl ToString) -> Self {
        Self {
            path: path.into(),
            problem: Some(problem.to_string()),
            ..Self::default()
        }
    }

    /// Turns this into the report of `mcptick doctor`. The probes open many connections, so
    /// `identity` says which one to name.
    pub(crate) fn with_probes(
        mut self,
        identity: PeerIdentity,
        probes: Vec<ProbeResult>,
        findings: Vec<Finding>,
    ) -> Self {
        self.peers.server = identity.server.or(self.peers.server);
        self.peers.revision = identity.revision;
        // Without a call, the first turn would span all the probes.
        if self.calls.is_empty() {
            self.first_turn = None;
        }
        self.probes = probes;
        self.findings = findings;
        self
    }

    /// Notes how many findings of `whole` are from before the restart with which this report begins.
    pub(crate) fn count_past_findings(&mut self, whole: &Recording) {
        let known = whole.known_findings();
        self.past_findings = known.list.len() - known.current().count();
    }

    /// Adds what a launch shows about this session, which is its member at `position`.
    pub(crate) fn join_launch(&mut self, launch: Arc<Launch>, position: usize) {
        apply_launch(&launch, position, &mut self.findings);
        if let (Some(summary), Some(started)) = (&mut self.first_turn, self.started)
            && let Some((lane, wait)) = launch.wait_for_sibling_of(position, started)
        {
            summary.count_to_other_server(&lane.name, wait);
        }
        self.launch = Some(launch);
    }

    /// Adds the table of what each host does to the server's tools.
    pub(crate) fn add_host_table(&mut self, server: &ServerTools) {
        if !server.definitions.is_empty() {
            self.host_table = Some(HostTable::new(server));
        }
    }

    /// Counts the outcomes of all requests, and notes the times of the calls.
    fn count_requests(&mut self, view: &SessionView) {
        let session = view.session();
        let mut slowest = None;
        let mut outcomes = Outcome::ALL.map(|outcome| (outcome, 0));
        for call in view.next_call().all_before() {
            if session.call_of(call) != call {
                continue;
            }
            let record = session.call(call);
            let status = view.status(call);
            outcomes[status.outcome as usize].1 += 1;
            if status.is_measured
                && record.from == EventSource::Client
                && protocol::is_call(&record.method)
            {
                self.calls.add(&status, || RequestSummary::of(view, call));
                if slowest.is_none_or(|(took, _)| status.took() > took) {
                    slowest = Some((status.took(), call));
                }
            }
        }
        self.slowest_cause = slowest.and_then(|(_, call)| view.blocked_on(call));
        self.outcomes = outcomes
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .collect();
    }

    /// The path, and the session's number if the file holds several.
    pub(crate) fn name(&self) -> String {
        let path = self.at_line(None);
        match self.number {
            Some(number) => format!("{path}#{number}"),
            None => path,
        }
    }

    pub(super) fn requests(&self) -> usize {
        self.outcomes.iter().map(|(_, count)| count).sum()
    }

    pub(super) fn line_of(&self, event: EventId) -> Option<u32> {
        self.lines.of(event)
    }

    /// The line numbers of a finding's evidence.
    pub(super) fn lines_of(&self, finding: &Finding) -> impl Iterator<Item = u32> {
        finding
            .events
            .iter()
            .filter_map(|event| self.line_of(*event))
    }

    /// `PATH:LINE`, escaped.
    pub(super) fn at_line(&self, line: Option<u32>) -> String {
        let path = text::escape(&self.path);
        line.map_or_else(|| path.to_string(), |line| format!("{path}:{line}"))
    }

    /// What the reader should know about the recording itself.
    pub(crate) fn caveats(&self) -> impl Iterator<Item = String> {
        let state = match self.state {
            ReportedState::Live => Some(self.live_notice()),
            ReportedState::CutOff => {
                Some("The recording was cut off: its recorder did not finish.".into())
            }
            ReportedState::Ended | ReportedState::Unread => None,
        };
        [state, self.past_notice(), self.origin(), self.damage()]
            .into_iter()
            .flatten()
    }

    /// Says that past findings were left out, and how to see them.
    fn past_notice(&self) -> Option<String> {
        if self.past_findings == 0 {
            return None;
        }
        Some(format!(
            "Left out {} from before the server's last restart: {}",
            text::count(self.past_findings, "finding"),
            shell::join(["mcptick", "check", &self.path])
        ))
    }

    /// Why a live recording has no verdict yet.
    pub(super) fn live_notice(&self) -> String {
        let pending = pending::describe(&self.pending);
        format!(
            "The recording is still being written, so this is only the result so far. {pending}"
        )
    }

    /// Sentences about the format that the session was imported from, and what the recording lacks.
    fn origin(&self) -> Option<String> {
        let mut sentences = Vec::new();
        if let Some(source) = &self.source {
            sentences.push(format!("Imported from {source}."));
        }
        if !self.lacks.is_empty() {
            let lacks: Vec<_> = self.lacks.iter().map(|lack| lack.words()).collect();
            sentences.push(format!("The recording lacks {}.", lacks.join(", ")));
        }
        join_sentences(&sentences)
    }

    /// A call's time, or `None` if the recording's times are not real measurements.
    pub(super) fn measured(&self, time: Option<Duration>) -> Option<Duration> {
        if self.has_durations { time } else { None }
    }

    /// Sentences about the lines that could not be read.
    pub(crate) fn damage(&self) -> Option<String> {
        let mut sentences = Vec::new();
        for (lines, kind) in [
            (&self.damaged_lines, "damaged line"),
            (&self.oversized_lines, "oversized line"),
        ] {
            if !lines.is_empty() {
                let count = text::count(lines.len(), kind);
                sentences.push(format!(
                    "Skipped {count}: {}.",
                    list_lines(lines.iter().copied())
                ));
            }
        }
        join_sentences(&sentences)
    }
}

fn join_sentences(sentences: &[String]) -> Option<String> {
    if sentences.is_empty() {
        None
    } else {
        Some(sentences.join(" "))
    }
}

impl ReportedState {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Ended => "ended",
            Self::CutOff => "cut-off",
            Self::Unread => "unread",
        }
    }
}

impl FirstTurnSummary {
    /// Counts the idle time within `wait` as time in which the host waited for the server `name`.
    fn count_to_other_server(&mut self, name: &str, wait: Range<Duration>) {
        let before = self.turn.time_of(PhaseOwner::OtherServer);
        self.turn.count_to_other_server(wait);
        if self.turn.time_of(PhaseOwner::OtherServer) == before {
            return;
        }
        self.other_server = Some(name.to_owned());
        // Only the idle totals change, and they have no request.
        self.totals
            .retain(|(total, _)| total.phase != TurnPhase::Idle);
        let totals = self.turn.totals().into_iter();
        self.totals.extend(
            totals
                .filter(|total| total.phase == TurnPhase::Idle)
                .map(|total| (total, None)),
        );
        sort_by_key(&mut self.totals, |(total, _)| (total.phase, total.owner));
    }

    fn at(view: &SessionView) -> Option<Self> {
        let turn = FirstTurn::at(view)?;
        let with_request =
            |total: PhaseTotal| (total, total.call.map(|call| RequestSummary::of(view, call)));
        let result = match turn.ending {
            FirstTurnEnd::Answered(call, _) => Some(RequestSummary::of(view, call)),
            _ => None,
        };
        Some(Self {
            totals: turn.totals().into_iter().map(with_request).collect(),
            result,
            turn,
            has_model: view.session().header().mode != RecordingMode::Client
                && view
                    .identity()
                    .and_then(|peers| peers.client.as_deref())
                    .is_some_and(hosts::is_host),
            other_server: None,
        })
    }
}

/// Why the session cannot be checked, if it has no message. Such a session has no findings, but
/// must not pass.
fn lack_of_messages(view: &SessionView) -> Option<String> {
    let session = view.session();
    let is_message = |event| {
        let kind = &session.event(event).kind;
        matches!(
            kind,
            EventKind::Request | EventKind::Response | EventKind::Notification
        )
    };
    if session.next_event().all_before().any(is_message) {
        return None;
    }
    let event_count = session.next_event().index();
    let problem = if session.header().source.as_deref() == Some("vscode") {
        "the log holds no MCP message. VS Code logs them only once the server's log level is Debug"
    } else if event_count == 0 {
        "the recording has a header and no events. Did a client ever reach the server?"
    } else if event_count == session.damaged().len() {
        "every line after the header is damaged. Each should be one JSON event, as recorded"
    } else {
        "the recording holds no MCP message. Did the server start, and did a client reach it?"
    };
    Some(problem.to_owned())
}

/// `3, 8, 21`, with `…` in place of all after the first few.
pub(super) fn list_lines(lines: impl Iterator<Item = u32>) -> String {
    let mut listed: Vec<_> = lines
        .take(LISTED_LINES + 1)
        .map(|line| line.to_string())
        .collect();
    if let Some(more) = listed.get_mut(LISTED_LINES) {
        *more = "…".to_owned();
    }
    listed.join(", ")
}
