//! What the screen of a launch shows at one moment, copied from the recordings of its servers.

use std::time::Duration;

use tiny_sort::stable::sort_by_key;

use crate::analysis::diagnosis::{self, Finding};
use crate::analysis::launch::{Lane, Launch};
use crate::analysis::model::{BlockedOn, CallId, PayloadReader, SessionView};
use crate::analysis::timeline::{self, SummaryCache};
use crate::recording::EventSource;
use crate::text;
use crate::tui::launch_feed::{LaunchMoment, MemberRecording};

/// How many of a server's last lines of stderr are shown.
const STDERR_LINES: usize = 8;

/// Everything that the panels of a launch read.
pub(super) struct LaunchScene<'a> {
    pub(super) launch: &'a Launch,
    /// One for each lane.
    pub(super) servers: Vec<ServerFacts>,
    /// The pending requests of all servers, oldest first.
    pub(super) pending: Vec<PendingRequest>,
}

/// What is known of one lane's server, beyond its steps.
#[derive(Default)]
pub(super) struct ServerFacts {
    /// The command or URL.
    pub(super) target: Option<String>,
    /// The most severe first.
    pub(super) findings: Vec<Finding>,
    /// The findings of processes that have been replaced. They are shown, but not counted.
    pub(super) past_findings: Vec<Finding>,
    /// Filled only for the selected server.
    pub(super) last_stderr: Vec<String>,
}

/// A request that has no answer yet.
pub(super) struct PendingRequest {
    /// A position among the launch's lanes.
    pub(super) lane: usize,
    /// The text is escaped.
    pub(super) label: String,
    pub(super) waited: Duration,
    /// Whether the server has asked, so that the host owes the answer.
    pub(super) is_from_server: bool,
    pub(super) cause: Option<BlockedOn>,
}

impl<'a> LaunchScene<'a> {
    pub(super) fn new(
        moment: &'a LaunchMoment,
        recordings: &[MemberRecording],
        selected_lane: usize,
    ) -> Self {
        let launch = &moment.launch;
        let mut scene = Self {
            launch,
            servers: Vec::new(),
            pending: Vec::new(),
        };
        for (position, lane) in launch.lanes.iter().enumerate() {
            let mut server = ServerFacts::default();
            for &member in &lane.members {
                let feed = &recordings[member].feed;
                let index = feed.lock();
                let view = index.session().at(moment.cursors[member]);
                let header = view.session().header();
                server.target = header.target();
                let mut findings = index.content.findings(view.cursor());
                let mut list = std::mem::take(&mut findings.list);
                diagnosis::apply_launch(launch, member, &mut list);
                let is_replaced = view.cursor().is_final && lane.has_started_again(member);
                for finding in list {
                    // A restart does not undo what the server did to the first turn.
                    if (is_replaced || findings.is_past(&finding))
                        && !diagnosis::is_about_first_turn(&finding)
                    {
                        server.past_findings.push(finding);
                    } else {
                        server.findings.push(finding);
                    }
                }
                if position == selected_lane && member == main_member(lane) {
                    let payloads = PayloadReader::new(view.session(), &feed.store);
                    server.last_stderr = last_stderr(&view, payloads);
                }
                scene.add_pending(position, member, &view);
            }
            sort_by_key(&mut server.findings, |finding| {
                std::cmp::Reverse(finding.severity)
            });
            scene.servers.push(server);
        }
        sort_by_key(&mut scene.pending, |request| {
            std::cmp::Reverse(request.waited)
        });
        scene
    }

    /// Adds what is pending in one recording of a lane, in both directions.
    fn add_pending(&mut self, lane: usize, member: usize, view: &SessionView) {
        let mut steps: Vec<_> = self.launch.lanes[lane].steps.iter().collect();
        steps.retain(|step| step.is_open && step.member == member);
        let calls: Vec<CallId> = steps.iter().map(|step| step.call).collect();
        for (step, cause) in steps.iter().zip(view.blocked_on_all(&calls)) {
            self.pending.push(PendingRequest {
                lane,
                label: step.label.clone(),
                waited: step.took(),
                is_from_server: false,
                cause,
            });
        }
        for call in view.open_calls() {
            let record = view.session().call(call);
            let status = view.status(call);
            if record.from == EventSource::Server && status.in_flight {
                self.pending.push(PendingRequest {
                    lane,
                    label: text::escape(&timeline::request_label(record)).into_owned(),
                    waited: status.took(),
                    is_from_server: true,
                    cause: None,
                });
            }
        }
    }
}

/// The main recording of a lane. This is the recording of the latest step, and so not the recording
/// of a probe.
pub(super) fn main_member(lane: &Lane) -> usize {
    let of_last_step = lane.steps.last().map(|step| step.member);
    of_last_step
        .or(lane.members.last().copied())
        .unwrap_or_default()
}

fn last_stderr(view: &SessionView, payloads: PayloadReader) -> Vec<String> {
    let events = view.stderr();
    let summaries = SummaryCache::default();
    events[events.len().saturating_sub(STDERR_LINES)..]
        .iter()
        .map(|event| summaries.get(payloads, *event).excerpt)
        .collect()
}
