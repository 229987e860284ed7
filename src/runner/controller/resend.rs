//! Sending the last call again after a change, unless the call itself makes the changes.
//!
//! The calls whose results gave the last call its values are sent again before it.
//! A tool that is marked as destructive is repeated only after the user has approved it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::Instant;

use super::burst::BurstOptions;
use super::history::{CallChain, RecentCalls, SentCall};
use crate::client::{Listing, Request};
use crate::protocol::{self, Json};

/// How long it may take to notice a write. The time of a change is no more exact than this.
const TIME_TOLERANCE: Duration = Duration::from_millis(100);
/// How long after the end of a call a change may still have been made by that call.
const LONGEST_WRITE_DELAY: Duration = Duration::from_secs(2);
/// The total score at which changes in a row count as a loop: two changes that the call probably
/// made, or six that it may have made.
const LOOP_SCORE: usize = 6;
/// The score of a change that the call probably made.
const LIKELY_SCORE: usize = 3;
/// The score of a change that the call may have made.
const POSSIBLE_SCORE: usize = 1;

/// When a call ended, once it has.
pub(super) type CallEndTime = Arc<OnceLock<Instant>>;

/// The user's last call.
struct LastCall {
    request: Request,
    options: BurstOptions,
    /// The calls that had been answered when it was sent.
    earlier: Vec<Arc<SentCall>>,
}

impl LastCall {
    fn chain(&self) -> CallChain {
        CallChain::new(self.earlier.clone(), self.request.clone())
    }
}

/// Decides whether a new connection gets the last call again.
#[derive(Default)]
pub(super) struct Resender {
    is_on: Arc<AtomicBool>,
    pub(super) history: RecentCalls,
    last_call: Option<LastCall>,
    /// Whether a change caused the latest restart, and the last call has not been resent since.
    is_due: bool,
    /// The start and end of the call that was resent since the last restart.
    resent: Option<(Instant, CallEndTime)>,
    /// The time from the end of the resent call to the latest change.
    last_delay: Option<Duration>,
    /// The total score of the changes since the last one that the call did not make.
    loop_score: usize,
    /// The tools that were marked as destructive when they were last listed.
    destructive: HashSet<String>,
    /// The destructive tools that the user allows to be repeated.
    approved: HashSet<String>,
    /// Whether the last call was due, and is held back until the user approves its tool.
    awaits_approval: bool,
}

impl Resender {
    pub(super) fn new(is_on: Arc<AtomicBool>) -> Self {
        Self {
            is_on,
            ..Self::default()
        }
    }

    /// Keeps a request as the last call, if it runs the server's own code.
    pub(super) fn remember(&mut self, request: &Request, cancel_after: Option<Duration>) {
        if protocol::is_call(request.method()) {
            self.last_call = Some(LastCall {
                request: request.clone(),
                options: BurstOptions::once(cancel_after),
                earlier: self.history.answered(),
            });
            // The user's new call takes the place of one that was still to be resent.
            self.is_due = false;
            self.awaits_approval = false;
        }
    }

    /// Learns which tools are marked as destructive.
    pub(super) fn on_listing(&mut self, listing: &Listing) {
        for tool in &listing.items {
            let Some(name) = tool.get_string("name") else {
                continue;
            };
            if is_marked_destructive(tool.view()) {
                self.destructive.insert(name);
            } else {
                self.destructive.remove(&name);
            }
        }
    }

    /// Whether the last call, or a call that it depends on, is a tool call.
    pub(super) fn calls_a_tool(&self) -> bool {
        self.last_call.as_ref().is_some_and(|last| {
            last.request.tool_name().is_some() || last.chain().tools().next().is_some()
        })
    }

    /// Allows a destructive tool to be repeated for the rest of the session.
    pub(super) fn approve(&mut self, tool: &str) {
        self.approved.insert(tool.to_owned());
        if self.awaits_approval {
            self.awaits_approval = false;
            self.is_due = true;
        }
    }

    /// Notes a restart. `changed` is when the files changed, or `None` if the user asked for it.
    /// Returns true if the restart completes a loop, in which case resending is turned off.
    pub(super) fn on_restart(&mut self, changed: Option<Instant>) -> bool {
        self.is_due = changed.is_some();
        self.awaits_approval = false;
        if let Some((sent, end)) = self.resent.take() {
            let score = changed.and_then(|at| self.score_change(at, sent, end.get().copied()));
            self.loop_score = score.map_or(0, |score| self.loop_score + score);
        }
        if self.loop_score < LOOP_SCORE {
            return false;
        }
        self.loop_score = 0;
        self.is_on.swap(false, Ordering::Relaxed)
    }

    /// How likely it is that the resent call made a change. `None` if the user probably saved a
    /// file.
    fn score_change(
        &mut self,
        changed: Instant,
        sent: Instant,
        end: Option<Instant>,
    ) -> Option<usize> {
        let delay = end.map(|end| changed.saturating_duration_since(end));
        let last_delay = std::mem::replace(&mut self.last_delay, delay);
        match delay {
            _ if changed < sent => None,
            // The call is still running. But the user may also save a file during a slow call.
            None => Some(POSSIBLE_SCORE),
            Some(delay) if delay <= TIME_TOLERANCE => Some(LIKELY_SCORE),
            // A server that writes after its answer has the same delay each time. A user does not.
            Some(delay)
                if delay < LONGEST_WRITE_DELAY && delay.abs_diff(last_delay?) <= TIME_TOLERANCE =>
            {
                Some(POSSIBLE_SCORE)
            }
            Some(_) => None,
        }
    }

    /// Uses `send` to send the last call on a new connection, if that is due. If the user must
    /// approve one of the tools first, this sends nothing and returns the name of the tool.
    pub(super) fn resend(
        &mut self,
        send: impl FnOnce(CallChain, BurstOptions) -> CallEndTime,
    ) -> Option<String> {
        let was_due = std::mem::take(&mut self.is_due);
        if !was_due || !self.is_on.load(Ordering::Relaxed) {
            return None;
        }
        let last_call = self.last_call.as_ref()?;
        let chain = last_call.chain();
        let unapproved = chain
            .tools()
            .find(|tool| self.destructive.contains(tool) && !self.approved.contains(tool));
        if unapproved.is_some() {
            self.awaits_approval = true;
            return unapproved;
        }
        self.resent = Some((Instant::now(), send(chain, last_call.options)));
        None
    }
}

/// Whether a server marks the tool with this definition as destructive.
pub(crate) fn is_marked_destructive(definition: Json) -> bool {
    let has_hint = |name| {
        let hint = definition.at(&["annotations", name]);
        hint.is_some_and(Json::is_true)
    };
    has_hint("destructiveHint") && !has_hint("readOnlyHint")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resender_with_a_call() -> Resender {
        let mut resender = Resender::new(Arc::new(true.into()));
        resender.remember(&Request::new("tools/call"), None);
        resender
    }

    /// The method of the call that is resent on a new connection. The call ends at once.
    fn resent(resender: &mut Resender) -> Option<String> {
        let mut method = None;
        resender.resend(|chain, _| {
            method = Some(chain.last_request().method().to_owned());
            Arc::new(Instant::now().into())
        });
        method
    }

    /// The position of the change that turns resending off. Each of `changes` is the time in ms
    /// from the start of a call that lasts `took` ms.
    fn change_that_stops_resending(took: Option<u64>, changes: &[i64]) -> Option<usize> {
        let mut resender = resender_with_a_call();
        let now = Instant::now();
        resender.on_restart(Some(now));
        changes.iter().position(|offset| {
            let end = took.map(|took| (now + Duration::from_millis(took)).into());
            resender.resend(|_, _| Arc::new(end.unwrap_or_default()));
            let distance = Duration::from_millis(offset.unsigned_abs());
            resender.on_restart(Some(if *offset < 0 {
                now - distance
            } else {
                now + distance
            }))
        })
    }

    #[tokio::test(start_paused = true)]
    async fn quick_saves_are_no_loop() {
        assert_eq!(
            change_that_stops_resending(Some(5), &[500, 500, 500, 500]),
            None
        );
        assert_eq!(
            change_that_stops_resending(Some(5), &[300, 900, 600, 1200].repeat(20)),
            None
        );
        assert_eq!(change_that_stops_resending(Some(5), &[-20; 20]), None);
        assert_eq!(
            change_that_stops_resending(Some(5), &[2, 700].repeat(20)),
            None
        );
        assert_eq!(change_that_stops_resending(None, &[500, 900, 700]), None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_that_writes_is_stopped_whenever_it_does_so() {
        assert_eq!(change_that_stops_resending(Some(5), &[2; 20]), Some(1));
        assert_eq!(
            change_that_stops_resending(None, &[300, 900].repeat(10)),
            Some(5)
        );
        assert_eq!(
            change_that_stops_resending(Some(5), &[1000, 1020].repeat(10)),
            Some(6)
        );
    }

    #[test]
    fn a_restart_by_hand_resends_nothing_even_after_a_failed_reload() {
        let mut resender = resender_with_a_call();
        resender.on_restart(Some(Instant::now()));
        resender.on_restart(None);
        assert_eq!(resent(&mut resender), None);
    }

    #[test]
    fn a_destructive_tool_that_the_last_call_depends_on_needs_approval() {
        let mut resender = Resender::new(Arc::new(true.into()));
        let reset = Request::tool("reset", &serde_json::json!({})).unwrap();
        let result = Json::parse(r#"{"uri":"db://8f3a2b1c"}"#).unwrap();
        resender.history.add(&reset).set_result(result);
        resender.remember(&Request::resource("db://8f3a2b1c"), None);
        resender.destructive.insert("reset".to_owned());
        resender.on_restart(Some(Instant::now()));
        assert!(resender.calls_a_tool());
        assert_eq!(resent(&mut resender), None);
        resender.approve("reset");
        assert_eq!(resent(&mut resender).unwrap(), "resources/read");
    }

    #[test]
    fn a_ping_does_not_replace_the_call() {
        let mut resender = resender_with_a_call();
        resender.remember(&Request::new("ping"), None);
        resender.on_restart(Some(Instant::now()));
        assert_eq!(resent(&mut resender).unwrap(), "tools/call");
    }
}
