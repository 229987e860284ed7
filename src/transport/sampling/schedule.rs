//! When to look at the processes, and which looks to record.
//!
//! A request's first look, and its last look before a deadline, are *required*: they are always
//! recorded. The *routine* looks between them, and their samples, become rarer as the wait gets
//! longer, so a stall of hours costs little time and space.
//!
//! Nothing here reads a clock. All times are on the recording's clock.

use std::time::Duration;

use super::waits::{AwaitedRequest, OpenWaits};

/// How long a request waits before the first look.
const FIRST_LOOK_AFTER: Duration = Duration::from_secs(1);
/// How long before a deadline the last look begins.
const LAST_LOOK_BEFORE: Duration = Duration::from_millis(350);
/// The time over which a required look measures the use of the CPU.
const CPU_WINDOW: Duration = Duration::from_millis(200);
const MIN_LOOK_INTERVAL: Duration = Duration::from_millis(250);
const MAX_LOOK_INTERVAL: Duration = Duration::from_secs(5);
/// The pause after a look is at least this many times as long as the look took.
const PAUSE_PER_COST: u32 = 30;
/// Like [`PAUSE_PER_COST`], for the pause before a required look.
const REQUIRED_PAUSE_PER_COST: u32 = 4;
/// Even without a change, a sample is recorded this often, or after a quarter of the time waited.
const MIN_REPEAT_INTERVAL: Duration = Duration::from_secs(2);

/// A look that is to be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PlannedLook {
    pub(super) at: Duration,
    /// For a required look, how long to measure the CPU first. A routine look measures from the
    /// look before it.
    pub(super) cpu_window: Option<Duration>,
}

/// The facts about earlier looks and samples that decide when the next one is due.
#[derive(Default)]
pub(super) struct LookSchedule {
    last_look: Duration,
    /// How long the last look took.
    last_cost: Duration,
    last_sample: Duration,
    /// When the last required look was taken.
    last_required: Duration,
    /// How many samples have been recorded since then.
    sample_count: u32,
}

impl LookSchedule {
    /// The next look, if no request is answered before it. `None` if no request waits.
    pub(super) fn next_look(&self, waits: &mut OpenWaits, now: Duration) -> Option<PlannedLook> {
        let mut required_at = Duration::MAX;
        let mut next_expiry = Duration::MAX;
        let mut has_sampled_wait = false;
        for wait in waits.for_server() {
            if wait.is_sampled {
                has_sampled_wait = true;
            } else {
                required_at = required_at.min(wait.since + FIRST_LOOK_AFTER);
            }
            required_at = required_at.min(self.last_look_at(wait).unwrap_or(Duration::MAX));
            next_expiry = next_expiry.min(wait.expires_at.unwrap_or(Duration::MAX));
        }
        let required_at =
            required_at.max(self.last_look + self.last_cost * REQUIRED_PAUSE_PER_COST);
        let routine_at = self.last_look + self.routine_interval();
        // A routine look must not delay a required one.
        let routine_end = routine_at + self.last_cost * (REQUIRED_PAUSE_PER_COST + 1);
        if has_sampled_wait && routine_end < required_at {
            return Some(PlannedLook {
                at: routine_at,
                cpu_window: None,
            });
        }
        if required_at == Duration::MAX {
            return None;
        }
        let time_left = next_expiry.saturating_sub(required_at.max(now));
        Some(PlannedLook {
            at: required_at,
            cpu_window: Some((time_left / 2).clamp(CPU_WINDOW / 4, CPU_WINDOW)),
        })
    }

    fn routine_interval(&self) -> Duration {
        let waited = self.last_look.saturating_sub(self.last_required);
        let interval = (waited / 10).clamp(MIN_LOOK_INTERVAL, MAX_LOOK_INTERVAL);
        interval.max(self.last_cost * PAUSE_PER_COST)
    }

    /// Notes a look that ended at `now` and took `cost`. Returns whether to record it.
    pub(super) fn on_look(
        &mut self,
        waits: &mut OpenWaits,
        now: Duration,
        cost: Duration,
        has_changed: bool,
    ) -> bool {
        self.last_look = now;
        self.last_cost = cost;
        let mut is_required = false;
        let mut has_sampled_wait = false;
        for wait in waits.for_server() {
            if !wait.is_sampled && wait.since + FIRST_LOOK_AFTER <= now {
                wait.is_sampled = true;
                is_required = true;
            }
            if self.last_look_at(wait).is_some_and(|at| at <= now) {
                wait.expires_at = None;
                is_required = true;
            }
            has_sampled_wait |= wait.is_sampled;
        }
        if is_required {
            self.last_required = now;
            self.sample_count = 0;
        } else if !has_sampled_wait || !self.is_sample_due(now, has_changed) {
            return false;
        }
        self.last_sample = now;
        self.sample_count += 1;
        true
    }

    /// Whether a routine look is recorded.
    fn is_sample_due(&self, now: Duration, has_changed: bool) -> bool {
        let waited = now.saturating_sub(self.last_required);
        if now >= self.last_sample + (waited / 4).max(MIN_REPEAT_INTERVAL) {
            return true;
        }
        // The number of allowed samples grows by 8 each time that the wait doubles, and by one every
        // two minutes. A quiet wait uses fewer, so even a late change is recorded at once.
        let seconds = waited.as_secs_f64();
        let allowed_samples = 4.0 + 8.0 * (1.0 + seconds / 4.0).log2() + seconds / 120.0;
        has_changed && f64::from(self.sample_count) < allowed_samples
    }

    /// When the last look before a request's deadline begins. That is earlier if looks are slow, as
    /// on a loaded machine, but never before half of the time has passed.
    fn last_look_at(&self, wait: &AwaitedRequest) -> Option<Duration> {
        let expires_at = wait.expires_at?;
        let half = expires_at.saturating_sub(wait.since) / 2;
        let lead = LAST_LOOK_BEFORE + self.last_cost * 3;
        Some(expires_at.saturating_sub(lead.min(half)))
    }
}
