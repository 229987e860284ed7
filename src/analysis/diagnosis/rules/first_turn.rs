//! A server whose startup held up the host's first turn, or came too late for it.
//!
//! [`Launch`] makes the judgement. A recording alone counts as a launch with one server.

use std::collections::BTreeSet;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::finding::{Finding, Severity};
use crate::analysis::diagnosis::log::{FindingSink, MAX_EVIDENCE};
use crate::analysis::diagnosis::rule::{Rule, RuleProperty};

use crate::analysis::launch::{Lane, Launch, LaunchMember, TurnProblem};
use crate::analysis::model::{EventId, SessionView, TurnPhase};
use crate::recording::EventSource;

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
                        .citing(requests_of(lane, 0))
                        .with_duration(lane.waited)
                        .report(finding.message, finding.advice);
                }
            }
        }
    }
}

/// The finding about what a lane's startup did to the first turn. `None` if the slowest step of
/// that startup is not in the recording `member`.
fn finding_of(launch: &Launch, lane: &Lane, member: usize) -> Option<Finding> {
    let slowest = lane.slowest_step().filter(|step| step.member == member)?;
    let longest = lane.startup().iter().max_by_key(|step| step.took())?;
    let is_listen = longest.phase == TurnPhase::ListenWait;
    // With no other server to keep waiting, `listen-unacknowledged` is the only finding needed.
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

/// Judges the first turn again with all recordings of a launch. The result replaces the finding
/// that the recording `member` gave by itself.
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
        // The logs are not at hand here. The new finding has one case, and for the other findings
        // each cited event counts as a case.
        let cases_of = |finding: &Finding| match finding.key {
            None if is_about_first_turn(finding) => {
                let mut requests = vec![finding.events[0]];
                requests.extend(requests_of(lane, member));
                vec![requests]
            }
            _ => finding.events.iter().map(|event| vec![*event]).collect(),
        };
        reconcile_first_turn(findings, &cases_of);
    }
}

/// Gives the events of each case of a finding, as `Findings::cases` does.
type CasesOf<'a> = &'a dyn Fn(&Finding) -> Vec<Vec<EventId>>;

/// Fits the findings about the first turn to the other findings about the same requests.
pub(in crate::analysis::diagnosis) fn reconcile_first_turn(
    findings: &mut Vec<Finding>,
    cases_of: CasesOf,
) {
    let mut startup_requests = BTreeSet::new();
    for position in 0..findings.len() {
        if !is_about_first_turn(&findings[position]) {
            continue;
        }
        for requests in cases_of(&findings[position]) {
            // The advice must fit the message, which describes only the worst case.
            let is_described = requests.first() == findings[position].events.first();
            // A quicker start would not help a server that cannot answer at all.
            if is_described && let Some(rule) = hang_cause(findings, &requests, cases_of) {
                findings[position].advice = format!("Fix the cause that {rule} names.");
            }
            startup_requests.extend(requests);
        }
    }
    if startup_requests.is_empty() {
        return;
    }
    // A host that exits before a slow server is ready has made no mistake. So `closed-early` stays
    // only if one of its cases is about a request outside the startup.
    findings.retain(|finding| {
        if finding.rule != Rule::CLOSED_EARLY {
            return true;
        }
        let mut explained = cases_of(finding);
        explained.retain(|case| startup_requests.contains(&case[0]));
        explained.len() < finding.count
    });
}

/// The rule that names why one of `requests` got no answer.
fn hang_cause(findings: &[Finding], requests: &[EventId], cases_of: CasesOf) -> Option<Rule> {
    for finding in findings {
        if finding.rule.is(RuleProperty::HangCause)
            && cases_of(finding)
                .iter()
                .any(|case| requests.contains(&case[0]))
        {
            return Some(finding.rule);
        }
    }
    None
}

/// Whether a finding is `held-first-turn` or `missed-first-turn`.
pub(crate) fn is_about_first_turn(finding: &Finding) -> bool {
    matches!(
        finding.rule,
        Rule::HELD_FIRST_TURN | Rule::MISSED_FIRST_TURN
    )
}
