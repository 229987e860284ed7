//! Judges what each server's startup did to the host's first turn.

use std::time::Duration;

use super::lane::{Lane, LaneState, TurnProblem};
use crate::analysis::hosts::{FirstTurnRule, FirstTurnWait, RACE};
use crate::analysis::model::{GAP, TurnPhase};

/// A shorter startup is normal for a Node or Python server on a busy machine.
const SLOW_STARTUP: Duration = Duration::from_secs(3);
/// A host's clock for its wait starts a little after its first server, so a server that is later by
/// less than this may have been in time.
const DEADLINE_MARGIN: Duration = Duration::from_millis(250);
/// A shorter startup may have been in time, whatever the host's wait. On a busy machine, Codex has
/// still used servers that were ready after 1.5 s.
const MAY_BE_IN_TIME: Duration = Duration::from_millis(1750);
/// If the first call comes this long after a server was ready, the prompt most likely came late too.
const LATE_CALL: Duration = Duration::from_secs(30);
/// A server that starts this long after the first one was added or restarted by the user.
pub(super) const LATE_START: Duration = Duration::from_secs(30);

/// The facts about a whole launch from which each of its lanes is judged.
#[derive(Clone, Copy, Debug)]
pub(super) struct TurnFacts {
    pub(super) rule: FirstTurnRule,
    /// The start of the first server, from which the host's wait counts.
    first_start: Duration,
    /// The first call to any server. It shows that the first turn had begun.
    first_call: Option<Duration>,
    /// The longest startup among the servers that the first turn waited for.
    longest_wait: Duration,
    /// Whether the first turn is still waiting for a server.
    is_waiting: bool,
    now: Duration,
}

impl TurnFacts {
    pub(super) fn new(rule: FirstTurnRule, lanes: &[Lane], now: Duration) -> Self {
        let used = || lanes.iter().filter(|lane| lane.state != LaneState::Unused);
        let first_start = used().map(|lane| lane.start).min().unwrap_or_default();
        let mut facts = Self {
            rule,
            first_start,
            first_call: used()
                .flat_map(|lane| &lane.steps)
                .filter(|step| step.phase == TurnPhase::FirstCall)
                .map(|step| step.start)
                .min(),
            longest_wait: Duration::ZERO,
            is_waiting: false,
            now,
        };
        let awaited: Vec<_> = used()
            .filter(|lane| facts.is_in_first_turn(lane) && !facts.is_too_late(lane))
            .collect();
        let waits = awaited.iter().map(|lane| lane.waited);
        facts.longest_wait = waits.max().unwrap_or_default();
        facts.is_waiting = awaited.iter().any(|lane| lane.state == LaneState::Starting);
        facts
    }

    /// Whether the server is one of those that the host started at once.
    pub(super) fn is_in_first_turn(&self, lane: &Lane) -> bool {
        lane.state != LaneState::Unused && lane.start.saturating_sub(self.first_start) < LATE_START
    }

    /// The host's setting for a longer wait, if the header or the calls show that it is in use.
    pub(super) fn setting_for(&self, lane: &Lane) -> Option<(&'static str, FirstTurnWait)> {
        if lane
            .waits_longer
            .unwrap_or_else(|| self.first_call_followed(lane))
        {
            self.rule.longer
        } else {
            None
        }
    }

    /// Whether the host's first call came just after a slow server was ready.
    fn first_call_followed(&self, lane: &Lane) -> bool {
        let (LaneState::Ready(ready), Some(call)) = (lane.state, self.first_call) else {
            return false;
        };
        lane.waited >= SLOW_STARTUP && call >= ready && call - ready < GAP
    }

    /// How long the first turn waits for this server, with the user's settings.
    pub(super) fn wait_for(&self, lane: &Lane) -> FirstTurnWait {
        if let Some(wait) = lane.first_turn_wait {
            return FirstTurnWait::AtMost(wait);
        }
        self.setting_for(lane)
            .map_or(self.rule.wait, |(_, wait)| wait)
    }

    /// When the host goes on without the server. `None` if the host waits until it is ready.
    pub(super) fn deadline(&self, lane: &Lane) -> Option<Duration> {
        match self.wait_for(lane) {
            FirstTurnWait::AtMost(wait) => Some(self.first_start.saturating_add(wait)),
            FirstTurnWait::UntilReady => None,
        }
    }

    fn startup_end(&self, lane: &Lane) -> Duration {
        lane.state.end().unwrap_or(self.now)
    }

    /// When the host's first turn stopped waiting for the server, or else the time of the cursor.
    pub(super) fn wait_end(&self, lane: &Lane) -> Duration {
        let ends = self.deadline(lane).into_iter().chain(self.first_call);
        ends.fold(self.startup_end(lane), Duration::min)
    }

    /// Whether the first turn began before the server's startup ended.
    pub(super) fn is_too_late(&self, lane: &Lane) -> bool {
        self.wait_end(lane) < self.startup_end(lane)
    }

    /// Whether the host called a server before this server's startup had ended.
    pub(super) fn has_call_during(&self, lane: &Lane) -> bool {
        self.first_call
            .is_some_and(|call| call < self.startup_end(lane))
    }

    /// What the server's startup did to the first turn, if that deserves a warning.
    pub(super) fn problem_of(&self, lane: &Lane) -> Option<TurnProblem> {
        if !self.is_in_first_turn(lane) {
            return None;
        }
        let is_slow = lane.waited >= SLOW_STARTUP;
        if !self.is_too_late(lane) {
            // While another server is starting, it is not yet known which servers are the slowest.
            if self.is_waiting && lane.state != LaneState::Starting {
                return None;
            }
            // A server that was ready long before the slowest one kept nobody waiting.
            let is_among_slowest = lane.waited >= self.longest_wait / 2;
            return if is_slow && is_among_slowest {
                Some(TurnProblem::Held)
            } else {
                None
            };
        }
        if self.has_missed(lane) {
            Some(TurnProblem::Missed)
        } else {
            None
        }
    }

    /// Whether the host may have been waiting for its first prompt during all of the startup.
    pub(super) fn may_await_prompt(&self, lane: &Lane) -> bool {
        lane.prompt_at_start == Some(false)
            && self.deadline(lane).is_some()
            && !self.has_call_during(lane)
    }

    /// Whether a server that was too late by the host's rule deserves a warning.
    fn has_missed(&self, lane: &Lane) -> bool {
        // Other rules say why a server failed.
        if matches!(lane.state, LaneState::Failed(_)) || self.may_await_prompt(lane) {
            return false;
        }
        let is_slow = lane.waited >= SLOW_STARTUP;
        let FirstTurnWait::AtMost(wait) = self.wait_for(lane) else {
            return is_slow;
        };
        if matches!(lane.state, LaneState::GivenUp(_)) {
            return is_slow || lane.waited + RACE >= wait;
        }
        if self.has_call_during(lane) {
            return is_slow || lane.waited >= wait;
        }
        if lane.prompt_at_start == Some(true) {
            return lane.waited >= wait.saturating_add(DEADLINE_MARGIN).max(MAY_BE_IN_TIME);
        }
        let late_call = self.startup_end(lane).saturating_add(LATE_CALL);
        is_slow && self.first_call.is_none_or(|call| call < late_call)
    }
}
