//! Findings that one run has and the other has not.

use std::collections::HashMap;

use serde::Serialize;

use super::call::is_complete;
use super::{Call, End};
use crate::diagnosis::{Finding, Rule, Severity};
use crate::recording::Source;
use crate::saved::Saved;

/// Rules that a slow machine or a race with a cancel can set off.
const UP_TO_TIMING: [Rule; 8] = [
    Rule::FIRST_CALL_SLOW,
    Rule::SLOW_START,
    Rule::WAITING_ON_CLIENT,
    Rule::HEAD_OF_LINE,
    Rule::LATE_RESPONSE,
    Rule::PROGRESS_AFTER_END,
    Rule::SERVER_LINGERS,
    Rule::STREAM_BUFFERED,
];

/// Names for one missing answer, of which the way that the wait ended picks one.
const MISSING_ANSWER: [Rule; 3] = [Rule::UNANSWERED, Rule::CLOSED_EARLY, Rule::GAVE_UP];

#[derive(Debug, Serialize)]
pub(crate) struct Lone {
    pub(super) change: Presence,
    pub(super) rule: &'static str,
    pub(super) severity: &'static str,
    side: &'static str,
    pub(super) message: String,
    pub(super) advice: String,
    /// Whether it makes the runs differ by itself.
    pub(super) counts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Presence {
    New,
    Gone,
}

pub(super) fn lone(a: &Saved, b: &Saved, calls: &[Call]) -> Vec<Lone> {
    let (mut gone, mut new) = (a.findings(), b.findings());
    // A message names ids and times, so it only says which of several findings is the same.
    for needs_same_message in [true, false] {
        gone.retain(|old| {
            let twin = new.iter().position(|it| {
                (it.rule, it.side) == (old.rule, old.side)
                    && (!needs_same_message || it.message == old.message)
            });
            twin.map(|twin| new.remove(twin)).is_none()
        });
    }
    keep_news(&mut gone, a, calls, |call| call.a.as_ref());
    keep_news(&mut new, b, calls, |call| call.b.as_ref());
    let new = new.into_iter().filter(|_| shows_all(a)).map(|it| Lone::of(it, Presence::New));
    let gone = gone.into_iter().filter(|_| shows_all(b)).map(|it| Lone::of(it, Presence::Gone));
    new.chain(gone).collect()
}

/// Drops one run's findings about a call that was not compared, or about an answer that both lack.
fn keep_news(
    findings: &mut Vec<Finding>,
    saved: &Saved,
    calls: &[Call],
    end: impl Fn(&Call) -> Option<&End>,
) {
    let session = saved.session();
    let calls: HashMap<_, _> =
        calls.iter().filter_map(|it| Some((end(it)?.exchange, it))).collect();
    findings.retain(|finding| {
        let about = finding.events.first().and_then(|event| session.frame(*event).exchange);
        let Some(about) = about.map(|leg| session.call_of(leg)) else { return true };
        match calls.get(&about) {
            Some(Call { a: Some(a), b: Some(b), verdict, .. }) => {
                let both_lack_it = !a.is_answered() && !b.is_answered() && !verdict.is_change();
                let is_worse = b.has_stalled() && !a.has_stalled();
                !both_lack_it || is_worse || !MISSING_ANSWER.contains(&finding.rule)
            }
            Some(_) => true,
            None => {
                let exchange = session.exchange(about);
                exchange.from != Source::Client || &*exchange.method == "ping"
            }
        }
    });
}

/// Whether every rule could have been set off.
pub(super) fn shows_all(saved: &Saved) -> bool {
    is_complete(saved) && saved.session().is_timed() && saved.header().lacks.is_empty()
}

impl Lone {
    fn of(finding: Finding, change: Presence) -> Self {
        Self {
            change,
            rule: finding.rule.0,
            severity: finding.severity.name(),
            side: finding.side.name(),
            counts: finding.severity > Severity::Info && !UP_TO_TIMING.contains(&finding.rule),
            message: finding.message,
            advice: finding.advice,
        }
    }
}
