//! Tells, in a finding about a wait, where the server's own code was during that wait.

use super::finding::{Finding, Severity};
use super::rule::RuleProperty;
use crate::analysis::model::{CallId, EventId, STACKS_HINT, SessionView};
use crate::recording::{FrameOrigin, StackFrame, Stacks};
use crate::text;

/// How many of a finding's events are searched for a call with stacks.
const MAX_SEARCHED_EVENTS: usize = 16;
/// How many threads are searched for frames of the server's own code.
const MAX_SEARCHED_THREADS: usize = 500;
/// How many places in the code one message names.
const MAX_NAMED_PLACES: usize = 3;

/// Names the place in the code in the message of each finding about a wait, and adds the stacks
/// to the evidence.
pub(super) fn add_stack_places(view: SessionView, findings: &mut [Finding]) {
    if view.stacks().is_none() {
        return;
    }
    for finding in findings {
        if finding.rule.is(RuleProperty::Wait)
            && finding.severity > Severity::Info
            && let Some((call, event, stacks)) = stacks_of(view, finding)
        {
            let mut sentence = describe(view, call, event, stacks);
            if let Some(note) = stacks.first_note() {
                sentence = format!("{sentence} {note}");
            }
            finding.message = format!("{} {}", finding.message, text::escape(&sentence));
            finding.events.push(event);
            // The advice may have been written at a deadline, before the stacks were recorded.
            finding.advice = finding.advice.replace(STACKS_HINT, "");
        }
    }
}

/// The first call of a finding during which stacks were taken.
fn stacks_of<'a>(
    view: SessionView<'a>,
    finding: &Finding,
) -> Option<(CallId, EventId, &'a Stacks)> {
    let session = view.session();
    finding
        .events
        .iter()
        .take(MAX_SEARCHED_EVENTS)
        .find_map(|event| {
            let call = session.call_of(session.event(*event).call?);
            let (event, stacks) = view.stacks_during(call)?;
            Some((call, event, stacks))
        })
}

/// A sentence about the stacks in `event`, which were taken while `call` waited.
fn describe(view: SessionView, call: CallId, event: EventId, stacks: &Stacks) -> String {
    let session = view.session();
    if stacks.threads().next().is_none() {
        return "There are no stacks.".to_owned();
    }
    let taken = stacks.start(session.event(event).time());
    let waited = text::duration(taken.saturating_sub(view.status(call).start));
    let places = own_places(stacks, session.call(call).subject.as_deref());
    match places.as_slice() {
        [] => format!(
            "After {waited}, no stack had a handler of the server's own code; \
             async code that waits is on no stack."
        ),
        [place] => format!("After {waited}, the server's own code was at {place}."),
        _ => {
            let shown = places.len().min(MAX_NAMED_PLACES);
            let mut list = places[..shown].join(", ");
            if places.len() > shown {
                list += &format!(" and {}", text::count(places.len() - shown, "more place"));
            }
            format!(
                "After {waited}, threads of the server's own code were at {list}; \
                 the stacks do not show which of them handles this request."
            )
        }
    }
}

/// For each thread, the innermost frame of the server's own code, without duplicates. If some
/// threads run a function that is named like the call's `subject`, only those threads count.
fn own_places(stacks: &Stacks, subject: Option<&str>) -> Vec<String> {
    let mut all = Vec::new();
    let mut of_subject = Vec::new();
    for thread in stacks.threads().take(MAX_SEARCHED_THREADS) {
        let Some(top) = thread.top_own_frame() else {
            continue;
        };
        let place = top.short_label();
        let is_handler = |frame| subject.is_some_and(|subject| is_named_like(frame, subject));
        if thread.frames.iter().any(is_handler) && !of_subject.contains(&place) {
            of_subject.push(place.clone());
        }
        if !all.contains(&place) {
            all.push(place);
        }
    }
    if of_subject.is_empty() {
        all
    } else {
        of_subject
    }
}

/// Whether a frame is in a function of the server's own code that is named like `subject`. For
/// example, `find_user` and `Tools.findUser` are named like `find-user`.
fn is_named_like(frame: &StackFrame, subject: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(['-', '_'], "");
    let function = frame.function.rsplit('.').next().unwrap_or_default();
    frame.origin == FrameOrigin::Own && letters(function) == letters(subject)
}
