//! A server whose startup held up the host's first turn, or came too late for it.
//!
//! [`Launch`] makes the judgement. A recording alone counts as a launch with one server.

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::finding::{Finding, Severity};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::hosts::HostId;
use crate::analysis::launch::{Lane, Launch, LaunchMember, TurnFault};
use crate::analysis::model::{EventId, SessionView};
use crate::recording::EventSource;

/// How many requests of the startup a finding cites.
const MAX_EVIDENCE: usize = 8;
const START_SOONER: &str = "Answer the handshake and tools/list at once, and load models, indexes \
    and connections afterwards. If the server starts through npx or uvx, install it beforehand.";

/// `held-first-turn` and `missed-first-turn`.
#[derive(Default)]
pub(super) struct SlowForFirstTurn;

impl RuleCheck for SlowForFirstTurn {
    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        let mut clients = view
            .connections()
            .filter_map(|connection| connection.identity()?.client.as_deref());
        if !clients.any(|client| HostId::of_client(client).is_some()) {
            return;
        }
        for launch in Launch::each_in(&LaunchMember::of(&view)) {
            for lane in &launch.lanes {
                if let Some(finding) = finding_of(&launch, lane, 0) {
                    sink.warning(finding.rule, finding.side, finding.events[0])
                        .citing(finding.events)
                        .lasting(lane.waited)
                        .report(finding.message, finding.advice);
                }
            }
        }
    }
}

/// The finding about a lane's fault, if the slowest step of its startup is in `member`.
fn finding_of(launch: &Launch, lane: &Lane, member: usize) -> Option<Finding> {
    let slowest = lane.slowest_step().filter(|step| step.member == member)?;
    let mut events = vec![slowest.request];
    events.extend(requests_of(lane, member).filter(|request| *request != slowest.request));
    events.truncate(MAX_EVIDENCE);
    let (rule, advice) = match (lane.fault?, launch.unused_setting(lane)) {
        (TurnFault::Held, _) => (Rule::HELD_FIRST_TURN, START_SOONER.to_owned()),
        (TurnFault::Missed, None) => (Rule::MISSED_FIRST_TURN, START_SOONER.to_owned()),
        (TurnFault::Missed, Some(setting)) => (
            Rule::MISSED_FIRST_TURN,
            format!(
                "{START_SOONER} To make {} wait instead, use {setting}.",
                launch.host_name()
            ),
        ),
    };
    Some(Finding {
        rule,
        severity: Severity::Warning,
        side: EventSource::Server,
        events,
        duration: Some(lane.waited),
        message: launch.fault_message(lane)?,
        advice,
        count: 1,
        places: Vec::new(),
        blocked_on: None,
    })
}

/// The requests of a lane's startup that are in the recording `member`.
fn requests_of(lane: &Lane, member: usize) -> impl Iterator<Item = EventId> {
    let steps = lane
        .startup()
        .iter()
        .filter(move |step| step.member == member);
    steps.map(|step| step.request)
}

/// Replaces what the recording `member` showed alone about the first turn by what its launch shows.
pub(crate) fn apply_launch(launch: &Launch, member: usize, findings: &mut Vec<Finding>) {
    let Some(lane) = launch.lane_of(member) else {
        return;
    };
    let alone = findings.iter().position(|finding| {
        is_about_first_turn(finding)
            && requests_of(lane, member).any(|request| finding.events.first() == Some(&request))
    });
    // A shared proxy's finding may also stand for other launches.
    if alone.is_some_and(|position| findings[position].count > 1) {
        return;
    }
    let cause = alone.and_then(|position| findings.remove(position).blocked_on);
    if let Some(mut finding) = finding_of(launch, lane, member) {
        if let Some(cause) = cause {
            finding.set_cause(*cause);
        }
        let position = findings.partition_point(|other| other.severity > finding.severity);
        findings.insert(position, finding);
        drop_closed_early_behind_first_turn(findings);
    }
}

/// Removes `closed-early` where the host only exited before a slow server was ready.
pub(in crate::analysis::diagnosis) fn drop_closed_early_behind_first_turn(
    findings: &mut Vec<Finding>,
) {
    let about_first_turn = findings
        .iter()
        .filter(|finding| is_about_first_turn(finding));
    let cited: Vec<_> = about_first_turn
        .flat_map(|finding| finding.events.clone())
        .collect();
    findings.retain(|finding| {
        let is_cited = finding
            .events
            .first()
            .is_some_and(|request| cited.contains(request));
        !(finding.rule == Rule::CLOSED_EARLY && is_cited)
    });
}

fn is_about_first_turn(finding: &Finding) -> bool {
    matches!(
        finding.rule,
        Rule::HELD_FIRST_TURN | Rule::MISSED_FIRST_TURN
    )
}
