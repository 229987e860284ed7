//! How a call changes before it ends: input rounds, task statuses and waits for the user.

use std::ops::Range;
use std::time::Duration;

use super::{EventId, History};
use crate::protocol::TaskStatus;

/// A change in what a call is waiting for.
#[derive(Debug, PartialEq)]
pub(super) enum Transition {
    /// The server has asked the client for input.
    InputWanted,
    InputGiven,
    /// The request was sent again, with input.
    NextRound,
    /// mcptick's own client began (`true`) or stopped (`false`) waiting for its user.
    WaitsForUser(bool),
    /// The task has a new status, with its summary.
    Task(TaskStatus, Box<str>),
    /// A request of the call got this HTTP error status.
    Refused(u16),
}

/// The party that has to act next in a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Party {
    /// The side that received the request.
    #[default]
    Receiver,
    /// The client, which owes input.
    Client,
    User,
}

/// A transition with the state after it. A task may have thousands of transitions, so the state is
/// stored and not worked out for each view.
#[derive(Debug, PartialEq)]
pub(super) struct StateChange {
    pub(super) transition: Transition,
    state: StoredState,
}

/// The sum of a call's transitions so far.
#[derive(Clone, Debug, Default, PartialEq)]
struct StoredState {
    wants_input: bool,
    waits_for_user: bool,
    retries: u32,
    http_error: Option<u16>,
    /// The position of the latest [`Transition::Task`].
    task: Option<u32>,
    task_end: Option<EventId>,
    /// The latest wait for the client or the user. The range is empty until the wait ends.
    input_wait: Option<Range<Duration>>,
    /// The total of the waits that have ended.
    input_time: Duration,
}

/// The state of a call at some moment.
#[derive(Debug, PartialEq)]
pub(crate) struct CallState<'a> {
    pub(crate) waits_on: Party,
    /// The latest wait for the client or the user.
    pub(crate) last_input_wait: Option<Range<Duration>>,
    /// How often the request was sent again with input.
    pub(crate) retries: usize,
    /// The status of the call's task, and its summary.
    pub(crate) task: Option<(TaskStatus, &'a str)>,
    pub(crate) http_error: Option<u16>,
    pub(super) task_end: Option<EventId>,
    /// The total of all waits for the client or the user.
    pub(super) input_time: Duration,
    pub(super) wants_input: bool,
    changes: &'a [(EventId, StateChange)],
}

impl History<StateChange> {
    /// Adds a transition that happened at the time `now`.
    pub(super) fn apply(&mut self, event: EventId, now: Duration, transition: Transition) {
        let mut state = match self.latest() {
            Some(change) => change.state.clone(),
            None => StoredState::default(),
        };
        let was_waiting = state.waits_for_input();
        match &transition {
            Transition::InputWanted => state.wants_input = true,
            Transition::InputGiven => state.wants_input = false,
            Transition::NextRound => {
                state.retries += 1;
                state.http_error = None;
            }
            Transition::WaitsForUser(is_waiting) => state.waits_for_user = *is_waiting,
            Transition::Task(status, _) => {
                state.task = Some(self.all_before(EventId::MAX).len() as u32);
                if matches!(status, TaskStatus::Completed | TaskStatus::Failed) {
                    state.task_end = Some(event);
                }
            }
            Transition::Refused(status) => state.http_error = Some(*status),
        }
        let is_waiting = state.waits_for_input();
        if is_waiting && !was_waiting {
            state.input_wait = Some(now..now);
        } else if was_waiting
            && !is_waiting
            && let Some(wait) = &mut state.input_wait
        {
            wait.end = now;
            state.input_time += now.saturating_sub(wait.start);
        }
        self.push(event, StateChange { transition, state });
    }
}

impl StoredState {
    fn waits_for_input(&self) -> bool {
        self.wants_input || self.waits_for_user
    }
}

impl<'a> CallState<'a> {
    /// The state after `changes`. A wait that has not ended lasts until `end`.
    pub(super) fn after(changes: &'a [(EventId, StateChange)], end: Duration) -> Self {
        let mut state = match changes.last() {
            Some((_, change)) => change.state.clone(),
            None => StoredState::default(),
        };
        if state.waits_for_input()
            && let Some(wait) = &mut state.input_wait
        {
            wait.end = end;
            state.input_time += end.saturating_sub(wait.start);
        }
        let waits_on = if state.waits_for_user {
            Party::User
        } else if state.wants_input {
            Party::Client
        } else {
            Party::Receiver
        };
        let task = state.task.and_then(|position| {
            let (_, change) = &changes[position as usize];
            match &change.transition {
                Transition::Task(status, summary) => Some((*status, &**summary)),
                _ => None,
            }
        });
        Self {
            waits_on,
            last_input_wait: state.input_wait,
            retries: state.retries as usize,
            task,
            http_error: state.http_error,
            task_end: state.task_end,
            input_time: state.input_time,
            wants_input: state.wants_input,
            changes,
        }
    }

    /// Every wait for the client or the user, in order.
    pub(crate) fn input_waits(&self) -> impl Iterator<Item = Range<Duration>> {
        let ended = self
            .changes
            .array_windows()
            .filter(|[(_, before), (_, after)]| {
                before.state.waits_for_input() && !after.state.waits_for_input()
            })
            .filter_map(|[_, (_, after)]| after.state.input_wait.clone());
        let ongoing = match self.waits_on {
            Party::Receiver => None,
            Party::Client | Party::User => self.last_input_wait.clone(),
        };
        ended.chain(ongoing)
    }
}
