//! The clock for deadlines and timeouts. It does not count the time of pauses.

use std::future::pending;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::pause::{ActivePauses, PauseScope};

/// If the client notices a passed limit later than this, its own process was suspended, as by
/// Ctrl-Z. The response may have arrived in time, so the client gets this much more time to read it.
const SUSPEND_GRACE: Duration = Duration::from_millis(500);

/// Measures the time of one call, without the pauses that cover the call.
pub(super) struct Stopwatch {
    pauses: watch::Receiver<Vec<PauseScope>>,
    call_id: u64,
    /// The time that was counted up to the last pause.
    counted: Duration,
    /// `None` during a pause.
    running_since: Option<Instant>,
    extension: Option<ExtendedLimit>,
}

/// A limit that passed while our process was suspended, and the later limit that replaces it.
#[derive(Clone, Copy)]
struct ExtendedLimit {
    original: Duration,
    extended: Duration,
}

/// What [`Stopwatch::next_event`] waits for.
pub(super) enum StopwatchEvent {
    Paused,
    Resumed,
    Expired,
}

impl Stopwatch {
    pub(super) fn start(pauses: &ActivePauses, call_id: u64) -> Self {
        Self {
            pauses: pauses.watch(),
            call_id,
            counted: Duration::ZERO,
            running_since: Some(Instant::now()),
            extension: None,
        }
    }

    pub(super) fn elapsed(&self) -> Duration {
        match self.running_since {
            Some(since) => self.counted + since.elapsed(),
            None => self.counted,
        }
    }

    /// Waits until a pause begins or ends, or until `limit` has been counted. It is cancel-safe.
    pub(super) async fn next_event(&mut self, limit: Option<Duration>) -> StopwatchEvent {
        loop {
            let is_paused = self
                .pauses
                .borrow_and_update()
                .iter()
                .any(|scope| scope.covers(self.call_id));
            if is_paused && self.running_since.is_some() {
                self.counted = self.elapsed();
                self.running_since = None;
                return StopwatchEvent::Paused;
            }
            if !is_paused && self.running_since.is_none() {
                self.running_since = Some(Instant::now());
                return StopwatchEvent::Resumed;
            }
            let time_left = match limit {
                Some(limit) if !is_paused => Some(self.time_left(limit)),
                _ => None,
            };
            if time_left == Some(Duration::ZERO) {
                return StopwatchEvent::Expired;
            }
            let expiry = async {
                match time_left {
                    Some(time_left) => sleep(time_left).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                Ok(()) = self.pauses.changed() => {}
                () = expiry => {}
            }
        }
    }

    /// Waits until `limit` has been counted. Without a limit it waits forever.
    pub(super) async fn expired(&mut self, limit: Option<Duration>) {
        while !matches!(self.next_event(limit).await, StopwatchEvent::Expired) {}
    }

    /// The time until `limit`. A limit that is noticed very late is extended, but only once.
    fn time_left(&mut self, limit: Duration) -> Duration {
        let elapsed = self.elapsed();
        self.extension
            .take_if(|extension| extension.original != limit);
        if self.extension.is_none() && elapsed.saturating_sub(limit) > SUSPEND_GRACE {
            self.extension = Some(ExtendedLimit {
                original: limit,
                extended: elapsed + SUSPEND_GRACE,
            });
        }
        let limit = self.extension.map_or(limit, |extension| extension.extended);
        limit.saturating_sub(elapsed)
    }
}
