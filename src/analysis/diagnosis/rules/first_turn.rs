//! A server whose startup held up the host's first turn, or came too late for it.
//!
//! [`Launch`] makes the judgement. A recording alone counts as a launch with one server.

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::finding::{Finding, Severity};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::rule::{Rule, RuleProperty};

use crate::analysis::launch::{Lane, Launch, LaunchMember, TurnProblem};
use crate::analysis::model::{EventId, SessionView, TurnPhase};
use crate::recording::EventSource;

/// How many requests of the startup a finding cites.
const MAX_EVIDENCE: usize = 8;
const START_SOONER: &str = "Answer the handshake and tools/list at once, and load models, indexes \
    and connections afterwards. If the server starts through npx or uvx, install it beforehand.";

const ACKNOWLEDGE: &str = "Send a valid acknowledgement of the listen at once.";

/// `held-first-turn` and `missed-first-turn`.
#[derive(Default)]
pub(super) struct SlowForFirstTurn;

impl RuleCheck for SlowForFirstTurn {
    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        if !LaunchMember::has_known_host(&view) {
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
    let longest = lane.startup().iter().max_by_key(|step| step.took())?;
    let is_listen = longest.phase == TurnPhase::ListenWait;
    // With no other server to keep waiting, `listen-unacknowledged` says it all.
    if is_listen && launch.lanes.len() == 1 {
        return None;
    }
    let mut events = vec![slowest.request];
    events.extend(requests_of(lane, member).filter(|request| *request != slowest.request));
    events.truncate(MAX_EVIDENCE);
    let mut advice = if is_listen { ACKNOWLEDGE } else { START_SOONER }.to_owned();
    let rule = match lane.problem? {
        TurnProblem::Held => Rule::HELD_FIRST_TURN,
        TurnProblem::Missed => Rule::MISSED_FIRST_TURN,
    };
    if rule == Rule::MISSED_FIRST_TURN
        && let Some(setting) = launch.unused_setting(lane)
    {
        advice += &format!(
            " To make {} wait instead, use {setting}.",
            launch.host_name()
        );
    }
    Some(Finding {
        rule,
        severity: Severity::Warning,
        side: EventSource::Server,
        events,
        duration: Some(lane.waited),
        message: launch.problem_message(lane)?,
        advice,
        count: 1,
        places: Vec::new(),
        blocked_on: None,
        key: None,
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
        reconcile_first_turn(findings);
    }
}

/// Fits the findings about the first turn to the other findings about the same requests.
pub(in crate::analysis::diagnosis) fn reconcile_first_turn(findings: &mut Vec<Finding>) {
    let mut cited = Vec::new();
    for position in 0..findings.len() {
        if !is_about_first_turn(&findings[position]) {
            continue;
        }
        let requests = findings[position].events.clone();
        // A quicker start would not help a server that cannot answer at all.
        if let Some(cause) = findings
            .iter()
            .find(|other| other.rule.is(RuleProperty::HangCause) && is_about(other, &requests))
        {
            findings[position].advice = format!("Fix the cause that {} names.", cause.rule);
        }
        cited.extend(requests);
    }
    // The host only exited before a slow server was ready.
    findings.retain(|finding| !(finding.rule == Rule::CLOSED_EARLY && is_about(finding, &cited)));
}

fn is_about(finding: &Finding, requests: &[EventId]) -> bool {
    finding
        .events
        .first()
        .is_some_and(|event| requests.contains(event))
}

pub(crate) fn is_about_first_turn(finding: &Finding) -> bool {
    matches!(
        finding.rule,
        Rule::HELD_FIRST_TURN | Rule::MISSED_FIRST_TURN
    )
}
