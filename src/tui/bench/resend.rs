//! Sending the last call again after a change, unless the call itself makes the changes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::Instant;

use super::volley::Volley;
use crate::client::Request;

/// The requests that run the server's own code, unlike a ping or a listing.
const CALLS: [&str; 3] = ["tools/call", "prompts/get", "resources/read"];
/// How long after a call has ended a change may still be its work.
const JUST_AFTER: Duration = Duration::from_secs(2);
/// One such change may be the user's; this many in a row are a loop.
const ECHOES_OF_A_LOOP: usize = 2;

/// When a call ended, once it has.
pub(in crate::tui) type End = Arc<OnceLock<Instant>>;

#[derive(Default)]
pub(in crate::tui) struct Resender {
    is_on: Arc<AtomicBool>,
    last_call: Option<(Request, Volley)>,
    /// Whether the latest restart was for a change, and is yet to get its call.
    is_due: bool,
    /// Of the call that was resent since the last restart.
    end: Option<End>,
    /// How many resent calls in a row a change has followed.
    echoes: usize,
}

impl Resender {
    pub(in crate::tui) fn new(is_on: Arc<AtomicBool>) -> Self {
        Self { is_on, ..Self::default() }
    }

    pub(in crate::tui) fn note(&mut self, request: &Request, cancel_after: Option<Duration>) {
        if CALLS.contains(&request.method()) {
            self.last_call = Some((request.clone(), Volley::once(cancel_after)));
        }
    }

    /// Says whether this restart shows a loop, which turns resending off.
    pub(in crate::tui) fn restarting(&mut self, is_for_change: bool) -> bool {
        self.is_due = is_for_change;
        if let Some(end) = self.end.take() {
            let is_echo = is_for_change && end.get().is_none_or(|it| it.elapsed() < JUST_AFTER);
            self.echoes = if is_echo { self.echoes + 1 } else { 0 };
        }
        if self.echoes < ECHOES_OF_A_LOOP {
            return false;
        }
        self.echoes = 0;
        self.is_on.swap(false, Ordering::Relaxed)
    }

    /// Has `fire` send the last call on a new connection, if that is due.
    pub(in crate::tui) fn resend(&mut self, fire: impl FnOnce(Request, Volley) -> End) {
        if std::mem::take(&mut self.is_due) && self.is_on.load(Ordering::Relaxed) {
            self.end = self.last_call.clone().map(|(request, volley)| fire(request, volley));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_a_call() -> Resender {
        let mut resender = Resender::new(Arc::new(true.into()));
        resender.note(&Request::new("tools/call"), None);
        resender
    }

    /// The method of what a new connection gets, which ends at once.
    fn resent(resender: &mut Resender) -> Option<String> {
        let mut method = None;
        resender.resend(|request, _| {
            method = Some(request.method().to_owned());
            Arc::new(Instant::now().into())
        });
        method
    }

    #[tokio::test(start_paused = true)]
    async fn only_changes_that_follow_the_call_twice_in_a_row_are_a_loop() {
        let mut resender = after_a_call();
        for pause in [0, 10, 0, 10, 0] {
            assert!(!resender.restarting(true));
            assert!(resent(&mut resender).is_some());
            tokio::time::advance(Duration::from_secs(pause)).await;
        }
        assert!(!resender.restarting(true) && resent(&mut resender).is_some());
        assert!(resender.restarting(true) && resent(&mut resender).is_none());
    }

    #[test]
    fn a_restart_by_hand_resends_nothing_even_after_a_failed_reload() {
        let mut resender = after_a_call();
        resender.restarting(true);
        resender.restarting(false);
        assert_eq!(resent(&mut resender), None);
    }

    #[test]
    fn a_ping_does_not_replace_the_call() {
        let mut resender = after_a_call();
        resender.note(&Request::new("ping"), None);
        resender.restarting(true);
        assert_eq!(resent(&mut resender).unwrap(), "tools/call");
    }
}
