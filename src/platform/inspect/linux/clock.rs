//! The clock ticks in which `/proc` counts time.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::platform::inspect::facts::RecordedMicros;
use crate::platform::inspect::listed::moment_before;

pub(super) fn ticks_to_ms(ticks: u64) -> u64 {
    ticks.saturating_mul(1000) / procfs::ticks_per_second().max(1)
}

/// When a process or thread started, given its start in ticks since the machine booted.
pub(super) fn start_moment(zero: Instant, start_ticks: u64) -> RecordedMicros {
    moment_before(zero, age(start_ticks))
}

/// How long ago a process or thread started.
pub(super) fn age(start_ticks: u64) -> Duration {
    let since_boot = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
    since_boot.saturating_sub(Duration::from_millis(ticks_to_ms(start_ticks)))
}
