//! Decides whether a call has become much slower than it was in the recording.

use std::time::Duration;

use crate::analysis::compare::ComparedCall;

/// How many times as long a call must take to count as much slower.
const MIN_FACTOR: f64 = 3.0;
/// A smaller increase can come from a busy machine, even if the factor is large.
const MIN_INCREASE: Duration = Duration::from_millis(250);
/// The same for a call that may have waited for the server to start.
const MIN_INCREASE_AT_START: Duration = Duration::from_secs(1);

/// How many times as long the call took in the new run, if that is more than noise.
pub(super) fn factor(call: &ComparedCall, is_at_start: bool) -> Option<u32> {
    let before = call.a.as_ref()?.answer_time()?;
    let after = call.b.as_ref()?.answer_time()?;
    factor_of(before, after, is_at_start)
}

fn factor_of(before: Duration, after: Duration, is_at_start: bool) -> Option<u32> {
    let min_increase = if is_at_start {
        MIN_INCREASE_AT_START
    } else {
        MIN_INCREASE
    };
    // Some logs count in whole milliseconds, so a recorded time can be 0.
    let factor = after.div_duration_f64(before.max(Duration::from_millis(1)));
    if factor >= MIN_FACTOR && after.saturating_sub(before) >= min_increase {
        Some(factor as u32)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_factor_and_a_large_increase_together_count() {
        let cases = [
            (1, 200, false, None),
            (1000, 2500, false, None),
            (10, 900, true, None),
            (10, 900, false, Some(90)),
            (0, 400, false, Some(400)),
            (500, 2000, true, Some(4)),
            (900, 10, false, None),
        ];
        for (before, after, is_at_start, expected) in cases {
            let [before, after] = [before, after].map(Duration::from_millis);
            assert_eq!(
                factor_of(before, after, is_at_start),
                expected,
                "{before:?} → {after:?}"
            );
        }
    }
}
