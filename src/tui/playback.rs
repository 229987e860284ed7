//! Moves the cursor through a session. Playback only reads the recording, and runs nothing.

use std::time::Duration;

use super::keys::PlaybackAction;
use crate::analysis::model::{Cursor, EventId, GAP, Session};

const SPEEDS: [f64; 10] = [0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0, 256.0];
/// The position of 1.0 in [`SPEEDS`].
const NORMAL_SPEED: usize = 3;
/// How many seeks it takes to cross the whole session.
const SEEKS_PER_SESSION: u32 = 40;
/// How much of each end of a skipped gap is still played.
const GAP_EDGE: Duration = Duration::from_millis(400);

/// The events that playback moves through: those of a session, or the steps of a launch.
pub(super) trait EventTimes {
    /// The events at which a step stops, in order.
    fn activity(&self) -> &[EventId];
    fn time_of(&self, event: EventId) -> Duration;
    fn first_event_after(&self, now: Duration) -> EventId;
    /// The time of the event before `end`, or else zero.
    fn last_time_before(&self, end: EventId) -> Duration;
}

impl EventTimes for Session {
    fn activity(&self) -> &[EventId] {
        self.activity()
    }

    fn time_of(&self, event: EventId) -> Duration {
        self.event(event).time()
    }

    fn first_event_after(&self, now: Duration) -> EventId {
        self.first_event_after(now)
    }

    fn last_time_before(&self, end: EventId) -> Duration {
        self.last_time_before(end)
    }
}

/// The moment of a session that is on the screen, and how that moment moves.
pub(super) struct Playback {
    /// `None` at the end of the session, which keeps moving if the session is live.
    position: Option<Cursor>,
    pub(super) is_playing: bool,
    pub(super) skips_gaps: bool,
    /// A position in [`SPEEDS`].
    speed: usize,
}

impl Default for Playback {
    fn default() -> Self {
        Self {
            position: None,
            is_playing: false,
            skips_gaps: false,
            speed: NORMAL_SPEED,
        }
    }
}

impl Playback {
    pub(super) fn cursor(&self, end: Cursor) -> Cursor {
        self.position.unwrap_or(end)
    }

    pub(super) fn position(&self) -> Option<Cursor> {
        self.position
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.position.is_none()
    }

    pub(super) fn speed(&self) -> f64 {
        SPEEDS[self.speed]
    }

    /// Moves playback, or changes its speed. With `is_raw`, a step stops at every event, and not
    /// only at the events of [`EventTimes::activity`].
    pub(super) fn apply(
        &mut self,
        action: PlaybackAction,
        events: &impl EventTimes,
        end: Cursor,
        is_raw: bool,
    ) {
        use PlaybackAction::*;
        let here = self.cursor(end);
        let activity = events.activity();
        let seen = activity.partition_point(|event| *event < here.next_event);
        let seek = (end.now / SEEKS_PER_SESSION).max(Duration::from_micros(1));
        match action {
            Toggle if self.is_at_end() && end.is_final => {
                self.position = Some(Cursor::default());
                self.is_playing = true;
            }
            Toggle if self.is_at_end() => self.position = Some(end),
            Toggle => self.is_playing = !self.is_playing,
            SeekBack => self.go_to(here.now.saturating_sub(seek), events, end),
            SeekForward => self.go_to(here.now + seek, events, end),
            StepBack if is_raw => {
                self.step_to(here.next_event.previous().unwrap_or_default(), events, end)
            }
            StepForward if is_raw => self.step_to(here.next_event.next(), events, end),
            StepBack => {
                // From the middle of a gap, the first step goes back to the start of the gap.
                let is_at_event = seen > 0 && events.time_of(activity[seen - 1]) == here.now;
                let target = seen.checked_sub(if is_at_event { 2 } else { 1 });
                let next_event = target.map_or(EventId::FIRST, |target| activity[target].next());
                self.step_to(next_event, events, end);
            }
            StepForward => {
                let next_event = activity
                    .get(seen)
                    .map_or(end.next_event, |event| event.next());
                self.step_to(next_event, events, end);
            }
            Slower => self.speed = self.speed.saturating_sub(1),
            Faster => self.speed = (self.speed + 1).min(SPEEDS.len() - 1),
            SkipGaps => self.skips_gaps = !self.skips_gaps,
            Start => self.position = Some(Cursor::default()),
            End => self.go_to_end(),
        }
    }

    /// Moves on by the real time that has passed, if playback is running.
    pub(super) fn advance(&mut self, elapsed: Duration, events: &impl EventTimes, end: Cursor) {
        let Some(here) = self.position else {
            return;
        };
        if !self.is_playing {
            return;
        }
        let mut now = here.now + elapsed.mul_f64(self.speed());
        if self.skips_gaps {
            let activity = events.activity();
            let seen = activity.partition_point(|event| *event < here.next_event);
            let time_of =
                |position: usize| activity.get(position).map(|event| events.time_of(*event));
            let gap_start = seen.checked_sub(1).and_then(time_of).unwrap_or_default();
            let gap_end = time_of(seen).unwrap_or(end.now);
            if gap_end.saturating_sub(gap_start) >= GAP && now >= gap_start + GAP_EDGE {
                now = now.max(gap_end - GAP_EDGE);
            }
        }
        self.go_to(now, events, end);
    }

    pub(super) fn pause_at(&mut self, position: Cursor) {
        self.position = Some(position);
        self.is_playing = false;
    }

    pub(super) fn go_to_end(&mut self) {
        self.position = None;
        self.is_playing = false;
    }

    pub(super) fn go_to(&mut self, now: Duration, events: &impl EventTimes, end: Cursor) {
        if now >= end.now {
            return self.go_to_end();
        }
        self.position = Some(Cursor {
            next_event: events.first_event_after(now),
            now,
            is_final: false,
        });
    }

    /// Pauses just after the event that comes before `next_event`.
    pub(super) fn step_to(&mut self, next_event: EventId, events: &impl EventTimes, end: Cursor) {
        self.go_to_end();
        if next_event < end.next_event {
            self.position = Some(Cursor {
                next_event,
                now: events.last_time_before(next_event),
                is_final: false,
            });
        }
    }
}
