//! Finds the recordings that belong to one start of a host.
//!
//! A proxy that a host starts has the launch's id in its header. An HTTP proxy that was already
//! running has the id in an event, if it could find the host's process. A recording without an id
//! joins the launch whose client connected at the same time.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use tiny_sort::stable::sort_by_key;

use super::member::{LaunchMember, ServerStart};
use super::turn::LATE_START;
use crate::analysis::hosts;
use crate::recording::LaunchFacts;

/// A host connects to each server within this time of connecting to another one.
pub(super) const JOIN_WINDOW: Duration = Duration::from_secs(3);

/// The members that belong to one launch.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LaunchGroup {
    pub(crate) id: String,
    /// The zero of the launch's clock.
    pub(crate) start: SystemTime,
    /// Positions in the list of members, in order.
    pub(crate) members: Vec<usize>,
    /// For each shared proxy, its position and the time at which this launch connected to it.
    shared_starts: Vec<(usize, Duration)>,
    /// Whether the id comes from the recordings. Otherwise it was made from the start time.
    is_named: bool,
}

impl LaunchGroup {
    /// A launch with only one start of one member.
    pub(super) fn of_one(position: usize, member: &LaunchMember, start: &ServerStart) -> Self {
        let time = member.wall_time(start.time);
        let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH);
        let mut group = Self::empty(
            format!("{:x}", since_1970.unwrap_or_default().as_micros()),
            time,
        );
        group.add(position, member, start.time);
        group
    }

    /// A launch without members yet, whose id comes from a recording.
    fn named(facts: &LaunchFacts, start: SystemTime) -> Self {
        Self {
            is_named: true,
            ..Self::empty(facts.id.clone(), start)
        }
    }

    fn empty(id: String, start: SystemTime) -> Self {
        Self {
            id,
            start,
            members: Vec::new(),
            shared_starts: Vec::new(),
            is_named: false,
        }
    }

    fn add(&mut self, position: usize, member: &LaunchMember, time: Duration) {
        self.start = self.start.min(member.wall_time(time));
        self.members.push(position);
        self.members.sort_unstable();
        if member.is_shared {
            self.shared_starts.push((position, time));
        }
    }

    /// The start of a member that belongs to this launch, unless that start is still to come.
    pub(super) fn start_of<'a>(
        &self,
        position: usize,
        member: &'a LaunchMember,
    ) -> Option<&'a ServerStart> {
        member
            .starts
            .iter()
            .find(|start| !member.is_shared || self.shared_starts.contains(&(position, start.time)))
    }

    /// How far `start` is from the nearest start in this launch, if `start` can be part of it.
    fn distance(
        &self,
        members: &[LaunchMember],
        position: usize,
        start: &ServerStart,
    ) -> Option<Duration> {
        let member = &members[position];
        if self.members.contains(&position) || (self.is_named && !member.is_shared) {
            return None;
        }
        let time = member.wall_time(start.time);
        if time_between(time, self.start) > LATE_START {
            return None;
        }
        let mut distances = Vec::new();
        for &other_position in &self.members {
            let other = &members[other_position];
            let Some(other_start) = self.start_of(other_position, other) else {
                continue;
            };
            // A host starts a server twice only if the first process gave it no tools.
            if other.key == member.key && other_start.steps.iter().any(|step| step.lists_tools) {
                return None;
            }
            if other_start.client == start.client {
                distances.push(time_between(time, other.wall_time(other_start.time)));
            }
        }
        distances
            .into_iter()
            .min()
            .filter(|distance| *distance <= JOIN_WINDOW)
    }
}

/// The launches among `members`, oldest first. A shared proxy may be in several.
pub(crate) fn group(members: &[LaunchMember]) -> Vec<LaunchGroup> {
    let mut named = BTreeMap::<&str, LaunchGroup>::new();
    let mut unnamed = Vec::new();
    let mut unused = Vec::new();
    for (position, member) in members.iter().enumerate() {
        if member.starts.is_empty() {
            unused.extend(member.launch.as_ref().map(|facts| (position, facts)));
        }
        for start in member.starts.iter() {
            let Some(facts) = member.launch.as_ref().or(start.launch.as_ref()) else {
                if member.is_proxy && member.started.is_some() && start.client.is_some() {
                    unnamed.push((position, start));
                }
                continue;
            };
            let group = named
                .entry(&facts.id)
                .or_insert_with(|| LaunchGroup::named(facts, member.wall_time(start.time)));
            if !group.members.contains(&position) {
                group.add(position, member, start.time);
            }
        }
    }
    // The proxy of a server that the host never used does not move the launch's start.
    for (position, facts) in unused {
        let started = members[position].wall_time(Duration::ZERO);
        let group = named
            .entry(&facts.id)
            .or_insert_with(|| LaunchGroup::named(facts, started));
        group.members.push(position);
        group.members.sort_unstable();
    }

    let mut groups: Vec<_> = named.into_values().collect();
    sort_by_key(&mut unnamed, |(position, start)| {
        members[*position].wall_time(start.time)
    });
    for (position, start) in unnamed {
        let member = &members[position];
        let nearest = groups
            .iter_mut()
            .filter_map(|group| Some((group.distance(members, position, start)?, group)))
            .min_by_key(|(distance, _)| *distance);
        if let Some((_, group)) = nearest {
            group.add(position, member, start.time);
        } else if start.client.as_deref().is_some_and(hosts::is_host) {
            groups.push(LaunchGroup::of_one(position, member, start));
        }
    }
    groups.retain(|group| group.is_named || group.members.len() > 1);
    sort_by_key(&mut groups, |group| group.start);
    groups
}

pub(super) fn time_between(one: SystemTime, other: SystemTime) -> Duration {
    one.duration_since(other)
        .unwrap_or_else(|earlier| earlier.duration())
}
