//! All servers of a launch at one moment.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use tiny_sort::stable::{sort_by, sort_by_key};

use super::grouping::LaunchGroup;
use super::lane::{Lane, LaneState};
use super::member::LaunchMember;
use super::step::LaneStep;
use super::turn::TurnFacts;
use crate::analysis::hosts::{Host, HostId, LimitKind};

/// [`Launch::axis_end`] shows at least this much of a launch.
const MIN_AXIS: Duration = Duration::from_secs(10);

/// One start of a host, with a lane for each server. All times count from [`Launch::start`].
#[derive(Clone, Debug)]
pub(crate) struct Launch {
    pub(crate) id: String,
    pub(crate) start: SystemTime,
    /// The client's name and version.
    pub(crate) client: Option<String>,
    pub(crate) host: Option<&'static Host>,
    pub(crate) now: Duration,
    /// Whether the host has left, as far as the recordings show.
    pub(crate) is_final: bool,
    /// In the order of their names.
    pub(crate) lanes: Vec<Lane>,
    /// The servers that `mcptick run` left without a proxy.
    pub(crate) direct: Vec<String>,
    /// `None` if the host's first-turn rule is not known.
    pub(super) turn: Option<TurnFacts>,
}

impl Launch {
    /// The launch of `group`. `members` may be at an earlier cursor than when they were grouped.
    pub(crate) fn new(group: &LaunchGroup, members: &[LaunchMember]) -> Self {
        let own_members: Vec<_> = group
            .members
            .iter()
            .filter_map(|&position| Some((position, members.get(position)?)))
            .collect();
        // A shared proxy runs on after the host has left.
        let has_own_proxy = own_members.iter().any(|(_, member)| !member.is_shared);
        let clocks = || {
            let members = own_members.iter().map(|(_, member)| *member);
            members.filter(|member| !has_own_proxy || !member.is_shared)
        };
        // During playback, a member whose recording has not begun is at its time zero.
        let now = clocks()
            .filter(|member| !member.now.is_zero())
            .map(|member| launch_time(group, member, member.now))
            .max()
            .unwrap_or_default();
        let client = own_members
            .iter()
            .find_map(|(position, member)| group.start_of(*position, member)?.client.clone());
        let facts = own_members
            .iter()
            .find_map(|(_, member)| member.launch.as_ref());
        let host_id = match &client {
            Some(client) => HostId::of_client(client),
            None => facts.and_then(|facts| facts.host.as_ref()?.parse().ok()),
        };
        let host = host_id.map(HostId::facts);

        let mut by_name = own_members.clone();
        sort_by(&mut by_name, |(_, one), (_, other)| one.key.cmp(&other.key));
        let mut lanes: Vec<_> = by_name
            .chunk_by(|(_, one), (_, other)| one.key == other.key)
            .map(|members| build_lane(group, members))
            .collect();
        let steps = lanes.iter().flat_map(|lane| &lane.steps);
        let now = steps.map(|step| step.end).fold(now, Duration::max);
        let rule = host.and_then(|host| host.first_turn.as_ref());
        let turn = rule.map(|rule| TurnFacts::new(rule.value, &lanes, now));
        for lane in &mut lanes {
            lane.problem = turn.and_then(|turn| turn.problem_of(lane));
        }
        Self {
            id: group.id.clone(),
            start: group.start,
            client,
            host,
            now,
            is_final: clocks().all(|member| member.is_final),
            lanes,
            direct: facts.map(|facts| facts.direct.clone()).unwrap_or_default(),
            turn,
        }
    }

    /// Each start in one recording, as a launch without siblings. The member's position is 0.
    pub(crate) fn each_in(member: &LaunchMember) -> impl Iterator<Item = Self> {
        member.starts.iter().map(move |start| {
            let group = LaunchGroup::of_one(0, member, start);
            Self::new(&group, std::slice::from_ref(member))
        })
    }

    /// The lane of the member at this position.
    pub(crate) fn lane_of(&self, member: usize) -> Option<&Lane> {
        self.lanes
            .iter()
            .find(|lane| lane.members.contains(&member))
    }

    /// The requests that the host is waiting for, at all servers, oldest first.
    pub(crate) fn pending(&self) -> Vec<(&Lane, &LaneStep)> {
        let mut pending = Vec::new();
        for lane in &self.lanes {
            let open = lane.steps.iter().filter(|step| step.is_open);
            pending.extend(open.map(|step| (lane, step)));
        }
        sort_by_key(&mut pending, |(_, step)| step.start);
        pending
    }

    /// The end of the last step.
    pub(crate) fn end(&self) -> Duration {
        let steps = self.lanes.iter().flat_map(|lane| &lane.steps);
        steps.map(|step| step.end).max().unwrap_or(self.now)
    }

    /// Where to end a picture that cannot be zoomed. It leaves out calls that came so much later
    /// that the startups would be too small to see.
    pub(crate) fn axis_end(&self) -> Duration {
        let startups = self.lanes.iter().flat_map(Lane::startup);
        let startups_end = startups.map(|step| step.end).max().unwrap_or_default();
        let limit = startups_end.saturating_mul(3).max(MIN_AXIS);
        let steps = self.lanes.iter().flat_map(|lane| &lane.steps);
        let shown = steps.filter(|step| step.start <= limit);
        let end = shown.map(|step| step.end).max();
        end.unwrap_or(self.now).min(limit)
    }

    /// The servers that are still starting, the one that has waited longest first.
    pub(crate) fn starting(&self) -> Vec<&Lane> {
        let is_starting = |lane: &&Lane| {
            lane.state == LaneState::Starting
                && self.turn.is_none_or(|turn| turn.is_in_first_turn(lane))
        };
        let mut lanes: Vec<_> = self.lanes.iter().filter(is_starting).collect();
        sort_by_key(&mut lanes, |lane| lane.start);
        lanes
    }

    /// The time until the host, by its defaults, stops waiting for a server that is starting.
    pub(crate) fn countdown(&self) -> Option<Duration> {
        let lanes = self.starting().into_iter();
        lanes
            .filter_map(|lane| {
                self.time_to_deadline(lane)
                    .or_else(|| self.time_to_limit(lane))
            })
            .max()
    }

    /// The time until the first turn begins without a server.
    pub(super) fn time_to_deadline(&self, lane: &Lane) -> Option<Duration> {
        let turn = self.turn?;
        if turn.is_too_late(lane) {
            return None;
        }
        turn.deadline(lane)?.checked_sub(self.now)
    }

    /// The time until the host gives up on a server that is starting.
    pub(super) fn time_to_limit(&self, lane: &Lane) -> Option<Duration> {
        let host = self.host?;
        let step = lane.slowest_step()?;
        let (limit, waited) = if step.lists_tools {
            (host.limit(LimitKind::List, lane.transport)?, step.took())
        } else {
            (host.start_limit()?, lane.waited)
        };
        lane.start_limit.unwrap_or(limit.length).checked_sub(waited)
    }

    /// Among the other servers with a problem, the one that the first turn waited for longest. The
    /// wait is on the clock of the session of `member`, which began at `started`.
    pub(crate) fn wait_for_sibling_of(
        &self,
        member: usize,
        started: SystemTime,
    ) -> Option<(&Lane, Range<Duration>)> {
        let turn = self.turn?;
        let lane = self
            .lanes
            .iter()
            .filter(|lane| lane.problem.is_some() && !lane.members.contains(&member))
            .max_by_key(|lane| turn.wait_end(lane))?;
        let session_time = |time| {
            let wall_time = self.start.checked_add(time)?;
            Some(wall_time.duration_since(started).unwrap_or_default())
        };
        Some((
            lane,
            session_time(lane.start)?..session_time(turn.wait_end(lane))?,
        ))
    }
}

/// A time on a member's clock, as a time on the launch's clock.
fn launch_time(group: &LaunchGroup, member: &LaunchMember, time: Duration) -> Duration {
    member
        .wall_time(time)
        .duration_since(group.start)
        .unwrap_or_default()
}

/// The lane of the members that have one name.
fn build_lane(group: &LaunchGroup, members: &[(usize, &LaunchMember)]) -> Lane {
    let mut lane = Lane::default();
    let mut starts = Vec::new();
    let mut crash = None;
    for &(position, member) in members {
        lane.name.clone_from(&member.name);
        lane.members.push(position);
        lane.transport = member.transport;
        let Some(start) = group.start_of(position, member) else {
            continue;
        };
        // The proxy learns the host's settings only if it knows the host's program.
        if let Some(facts) = member.launch.as_ref().or(start.launch.as_ref())
            && (facts.host.is_some() || facts.waits_longer)
        {
            lane.waits_longer = Some(facts.waits_longer);
            lane.prompt_at_start = facts.prompt_at_start;
            lane.first_turn_wait = facts.first_turn_wait_ms.map(Duration::from_millis);
            lane.start_limit = facts.start_limit_ms.map(Duration::from_millis);
        }
        let shift = |time| launch_time(group, member, time);
        starts.push(shift(start.time));
        crash = crash.or(start.crash.map(shift));
        lane.steps.extend(start.steps.iter().map(|step| LaneStep {
            start: shift(step.start),
            end: shift(step.end),
            member: position,
            ..step.clone()
        }));
    }
    lane.start = starts.into_iter().min().unwrap_or_default();
    lane.work_out_state(crash);
    lane
}
