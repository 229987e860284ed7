//! How long a call may take.

use std::time::Duration;

/// How long a call may take before it is cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadline {
    limit: Option<Duration>,
    /// The hard maximum, if progress renews the limit.
    max: Option<Duration>,
}

impl Deadline {
    /// The call may take any time.
    pub const NONE: Self = Self {
        limit: None,
        max: None,
    };

    /// The call may take `limit`, whatever progress it reports.
    pub const fn after(limit: Duration) -> Self {
        Self {
            limit: Some(limit),
            max: None,
        }
    }

    /// Each progress report starts `limit` again, but the call never takes longer than `max`.
    pub const fn renewed_by_progress(limit: Duration, max: Duration) -> Self {
        Self {
            limit: Some(limit),
            max: Some(max),
        }
    }

    pub(crate) fn limit(self) -> Option<Duration> {
        self.limit
    }

    /// The longest that progress may keep a call alive, if progress renews the limit.
    pub(crate) fn max(self) -> Option<Duration> {
        self.max
    }

    /// The same policy with another limit.
    pub(crate) fn with_limit(self, limit: Option<Duration>) -> Self {
        Self {
            limit,
            max: self.max.zip(limit).map(|(max, limit)| max.max(limit)),
        }
    }

    pub(crate) fn is_renewed_by_progress(self) -> bool {
        self.max.is_some()
    }

    /// The time left for a call that has run for `elapsed`, if its limit starts now.
    pub(super) fn time_left(self, elapsed: Duration) -> Option<Duration> {
        let until_max = self
            .max
            .map_or(Duration::MAX, |max| max.saturating_sub(elapsed));
        Some(self.limit?.min(until_max))
    }
}
