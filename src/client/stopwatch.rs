//! A clock for budgets, which stands still while a person is being waited for.

use std::future::pending;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::pause::{Pauses, Scope};

pub(super) struct Stopwatch {
    pauses: watch::Receiver<Vec<Scope>>,
    call: u64,
    /// The time that was counted before the last pause.
    banked: Duration,
    /// `None` while it is paused.
    running_since: Option<Instant>,
}

pub(super) enum Tick {
    Paused,
    Resumed,
    Expired,
}

impl Stopwatch {
    /// Starts timing a call; connecting counts as call 0.
    pub(super) fn start(pauses: &Pauses, call: u64) -> Self {
        Self {
            pauses: pauses.watch(),
            call,
            banked: Duration::ZERO,
            running_since: Some(Instant::now()),
        }
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.banked + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Waits for the next change, or until `limit` has been counted. It is cancel-safe.
    pub(super) async fn tick(&mut self, limit: Option<Duration>) -> Tick {
        loop {
            let is_paused =
                self.pauses.borrow_and_update().iter().any(|scope| scope.covers(self.call));
            if is_paused == self.running_since.is_some() {
                self.banked = self.elapsed();
                self.running_since = (!is_paused).then(Instant::now);
                return if is_paused { Tick::Paused } else { Tick::Resumed };
            }
            let left =
                limit.filter(|_| !is_paused).map(|limit| limit.saturating_sub(self.elapsed()));
            let expiry = async {
                match left {
                    Some(Duration::ZERO) => {}
                    Some(left) => sleep(left).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                Ok(()) = self.pauses.changed() => {}
                () = expiry => return Tick::Expired,
            }
        }
    }

    pub(super) async fn run_out(&mut self, limit: Option<Duration>) {
        while !matches!(self.tick(limit).await, Tick::Expired) {}
    }
}
