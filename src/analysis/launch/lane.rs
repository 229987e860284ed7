//! One server in a launch: its steps on the launch's clock, and how far its startup has come.

use std::time::Duration;

use tiny_sort::stable::sort_by_key;

use super::step::LaneStep;
use crate::analysis::hosts::RACE;
use crate::analysis::model::{GAP, Outcome, TurnPhase};
use crate::recording::TransportKind;
use crate::text;

/// One configured server. A probe's own process or a second start shares the server's lane.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Lane {
    /// The text is escaped.
    pub(crate) name: String,
    /// The positions of the server's recordings among the members.
    pub(crate) members: Vec<usize>,
    pub(crate) start: Duration,
    /// In the order of their starts. They may overlap.
    pub(crate) steps: Vec<LaneStep>,
    pub(crate) state: LaneState,
    /// `None` until the startup has taken long enough for a warning.
    pub(crate) problem: Option<TurnProblem>,
    /// How long the host has waited for answers during the startup. Its own pauses do not count.
    pub(crate) waited: Duration,
    /// How many of the first steps make up the startup.
    startup_steps: usize,
    pub(super) transport: TransportKind,
    /// Whether the user told the host to wait longer for this server. `None` if that is not known.
    pub(super) waits_longer: Option<bool>,
    /// Whether the host had its first prompt when it started. `None` if that is not known.
    pub(super) prompt_at_start: Option<bool>,
    /// How long the first turn waits for this server, if the user has set a time.
    pub(super) first_turn_wait: Option<Duration>,
    /// The host's limit for this server's start, if the user has set one.
    pub(super) start_limit: Option<Duration>,
}

/// How far a server's startup has come. The times are on the launch's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum LaneState {
    /// The host has not asked the server anything.
    #[default]
    Unused,
    Starting,
    /// The server has listed its tools, or has answered all that the host asked at the start.
    Ready(Duration),
    /// The server exited, or answered with an error.
    Failed(Duration),
    /// The host stopped waiting, or exited.
    GivenUp(Duration),
}

/// What a slow startup did to the host's first turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TurnProblem {
    /// The host waited for the server.
    Held,
    /// The host went on without the server's tools.
    Missed,
}

impl LaneState {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Unused => "unused",
            Self::Starting => "starting",
            Self::Ready(_) => "ready",
            Self::Failed(_) => "failed",
            Self::GivenUp(_) => "given-up",
        }
    }

    /// When the startup ended.
    pub(crate) fn end(self) -> Option<Duration> {
        match self {
            Self::Unused | Self::Starting => None,
            Self::Ready(end) | Self::Failed(end) | Self::GivenUp(end) => Some(end),
        }
    }
}

impl TurnProblem {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Missed => "missed",
        }
    }
}

impl Lane {
    /// Works out the state from the steps. `crash` is when a process of the server exited by itself.
    pub(super) fn work_out_state(&mut self, crash: Option<Duration>) {
        sort_by_key(&mut self.steps, |step| step.start);
        self.startup_steps = count_startup_steps(&self.steps);
        let startup = &self.steps[..self.startup_steps];
        let last_step = deciding_step(startup);
        self.state = match (last_step, crash, self.steps.first()) {
            (Some(step), ..) => state_after(step),
            // A modern client may call a tool without any startup.
            (None, _, Some(call)) => LaneState::Ready(call.start),
            (None, Some(crash), None) => LaneState::Failed(crash),
            (None, None, None) => LaneState::Unused,
        };

        let end = last_step.map_or(Duration::ZERO, |step| step.end);
        let mut counted_until = Duration::ZERO;
        for step in startup {
            let step_end = step.end.min(end);
            self.waited += step_end.saturating_sub(step.start.max(counted_until));
            counted_until = counted_until.max(step_end);
        }
    }

    /// The steps up to the end of the startup.
    pub(crate) fn startup(&self) -> &[LaneStep] {
        &self.steps[..self.startup_steps]
    }

    /// The step of the startup that the host is waiting for, or else the one that took longest.
    pub(crate) fn slowest_step(&self) -> Option<&LaneStep> {
        let end = self.state.end().unwrap_or(Duration::MAX);
        self.startup()
            .iter()
            .filter(|step| step.end <= end)
            .max_by_key(|step| (step.is_open, step.took()))
    }

    /// Whether the host has started the server again since its last request in the recording
    /// `member`. A process that got only the probe belongs to the start that follows it.
    pub(crate) fn has_started_again(&self, member: usize) -> bool {
        let Some(last_own) = self.steps.iter().rposition(|step| step.member == member) else {
            return false;
        };
        let later = &self.steps[last_own + 1..];
        let mut own = self.steps.iter().filter(|step| step.member == member);
        if own.all(|step| step.is_probe)
            && let Some(next) = later.first()
            && !next.is_probe
        {
            return self.has_started_again(next.member);
        }
        later.iter().any(|step| step.phase <= TurnPhase::Lists)
    }

    /// The state in a few words, as in `ready after 420ms`. The time counts from the lane's start.
    pub(crate) fn status(&self) -> String {
        let since_start = |end: Duration| text::duration(end.saturating_sub(self.start));
        match self.state {
            LaneState::Unused => "not used".to_owned(),
            LaneState::Starting => format!("starting for {}", text::timer(self.waited)),
            LaneState::Ready(end) => format!("ready after {}", since_start(end)),
            LaneState::Failed(end) => format!("failed after {}", since_start(end)),
            LaneState::GivenUp(end) => format!("not ready after {}", since_start(end)),
        }
    }

    /// The status, and what the startup did to the first turn.
    pub(crate) fn summary(&self) -> String {
        let effect = match (self.problem, self.state) {
            (None, _) => "",
            (Some(TurnProblem::Held), LaneState::Starting) => " · holds the first turn",
            (Some(TurnProblem::Held), _) => " · held the first turn",
            (Some(TurnProblem::Missed), _) => " · missed the first turn",
        };
        self.status() + effect
    }

    /// For a bar of `width` cells from 0 to `axis_end`, the step in each cell.
    ///
    /// A short step gets a cell too, so that a quick call can be seen on a long axis.
    pub(crate) fn cells(&self, axis_end: Duration, width: usize) -> Vec<Option<&LaneStep>> {
        let mut cells = vec![None::<&LaneStep>; width];
        if width == 0 || axis_end.is_zero() {
            return cells;
        }
        let cell_at = |time: Duration| {
            let cell = time.div_duration_f64(axis_end) * width as f64;
            (cell as usize).min(width - 1)
        };
        for step in self.steps.iter().filter(|step| step.start <= axis_end) {
            let first = cell_at(step.start);
            let last = cell_at(step.end).max(first);
            for (cell, shown) in cells.iter_mut().enumerate().take(last + 1).skip(first) {
                // A longer step keeps the cell in which it starts, unless the new step is a call.
                let is_cell_taken = shown.is_some_and(|shown| {
                    cell_at(shown.start) == cell
                        && shown.took() > step.took()
                        && step.phase != TurnPhase::FirstCall
                });
                if !is_cell_taken {
                    *shown = Some(step);
                }
            }
        }
        cells
    }
}

/// How many of the first steps make up the startup.
///
/// The startup ends with the last page of the tools, with a call, or with a pause of the host.
fn count_startup_steps(steps: &[LaneStep]) -> usize {
    let mut busy_until = None::<Duration>;
    let mut tools_listed = None::<Duration>;
    for (position, step) in steps.iter().enumerate() {
        let has_paused = busy_until.is_some_and(|until| step.start.saturating_sub(until) > GAP);
        let has_all_tools = tools_listed.is_some_and(|end| step.start.saturating_sub(end) > RACE);
        if has_paused || has_all_tools || step.phase == TurnPhase::FirstCall {
            return position;
        }
        busy_until = busy_until.max(Some(step.end));
        if step.lists_tools {
            tools_listed = if step.outcome == Outcome::Ok {
                Some(step.end)
            } else {
                None
            };
        }
    }
    steps.len()
}

/// The step of a startup whose outcome is the outcome of the whole startup.
pub(super) fn deciding_step(startup: &[LaneStep]) -> Option<&LaneStep> {
    let tool_list = startup.iter().rfind(|step| step.lists_tools);
    tool_list.or_else(|| startup.iter().max_by_key(|step| (step.is_open, step.end)))
}

/// The state of a startup whose last step is `step`.
fn state_after(step: &LaneStep) -> LaneState {
    let is_needed = step.lists_tools || step.phase <= TurnPhase::Handshake;
    match step.outcome {
        _ if step.is_open => LaneState::Starting,
        Outcome::Ok => LaneState::Ready(step.end),
        Outcome::Error if !is_needed => LaneState::Ready(step.end),
        Outcome::Cancelled => LaneState::GivenUp(step.end),
        _ => LaneState::Failed(step.end),
    }
}
