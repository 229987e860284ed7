//! Finds requests that became slower or faster by more than noise.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::call::ComparedCall;
use super::ending::serialize_millis;

/// A median must change by this much, and also by half of the shorter time.
const MIN_MEDIAN_CHANGE: Duration = Duration::from_millis(100);
/// The slowest call must change by this much. It is more, because one slow call among many is often
/// only chance.
const MIN_SLOWEST_CHANGE: Duration = Duration::from_secs(1);

/// A change in how long the calls with one method and subject took.
#[derive(Debug, Serialize)]
pub(super) struct LatencyShift {
    /// The method and subject.
    pub(super) request: String,
    /// How many of the calls were answered in both runs.
    pub(super) calls: usize,
    /// `median` or `slowest`.
    pub(super) measure: &'static str,
    #[serde(rename = "a_ms", serialize_with = "serialize_millis")]
    pub(super) a: Duration,
    #[serde(rename = "b_ms", serialize_with = "serialize_millis")]
    pub(super) b: Duration,
    /// The times in A and in B, the shortest first.
    #[serde(skip)]
    pub(super) times: [Vec<Duration>; 2],
}

/// The shifts among the calls that both runs answered, with one at most for each method and
/// subject.
pub(super) fn find_shifts(calls: &[ComparedCall]) -> Vec<LatencyShift> {
    let mut times_by_request = BTreeMap::<String, [Vec<Duration>; 2]>::new();
    for call in calls {
        let times = [&call.a, &call.b].map(|ending| ending.as_ref()?.answer_time());
        if let [Some(in_a), Some(in_b)] = times {
            let [times_a, times_b] = times_by_request.entry(call.title()).or_default();
            times_a.push(in_a);
            times_b.push(in_b);
        }
    }
    times_by_request
        .into_iter()
        .filter_map(|(request, times)| LatencyShift::new(request, times))
        .collect()
}

impl LatencyShift {
    /// `None` if the change is only noise. Both lists have the same length, which is at least 1.
    fn new(request: String, mut times: [Vec<Duration>; 2]) -> Option<Self> {
        for times_of_run in &mut times {
            times_of_run.sort_unstable();
        }
        let calls = times[0].len();
        let at_rank = |rank: usize| [times[0][rank], times[1][rank]];
        let has_changed =
            |[a, b]: [Duration; 2], minimum: Duration| a.abs_diff(b) >= minimum.max(a.min(b) / 2);

        let [lower_a, lower_b] = at_rank(calls / 4);
        let [upper_a, upper_b] = at_rank(calls - 1 - calls / 4);
        let middle_halves_overlap = lower_a <= upper_b && lower_b <= upper_a;
        let medians = at_rank((calls - 1) / 2);
        let slowest = at_rank(calls - 1);
        let (measure, [a, b]) = if has_changed(medians, MIN_MEDIAN_CHANGE) && !middle_halves_overlap
        {
            ("median", medians)
        } else if has_changed(slowest, MIN_SLOWEST_CHANGE) {
            ("slowest", slowest)
        } else {
            return None;
        };
        Some(Self {
            request,
            calls,
            measure,
            a,
            b,
            times,
        })
    }
}
