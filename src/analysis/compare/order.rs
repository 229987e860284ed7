//! Finds calls that depend on each other, and that the two runs made in opposite orders.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::Serialize;

use super::call::ComparedCall;
use super::dependency::{self, CallDependency, CallUsage};
use super::effect::ReadOnlyHints;
use super::ending::CallEnding;
use crate::analysis::loaded::Recording;
use crate::analysis::model::EventId;
use crate::recording::EventSource;

/// A call may have moved ahead of very many others. Only this many of them are tested.
const MAX_TESTED_CALLS: usize = 256;

/// In A, `first` was answered before `second` was sent. In B the order is the opposite.
#[derive(Debug, Serialize)]
pub(super) struct OrderSwap {
    pub(super) first: SwappedCall,
    pub(super) second: SwappedCall,
    pub(super) dependency: CallDependency,
}

/// One of the two calls of an [`OrderSwap`], with its JSON-RPC id in each run.
#[derive(Debug, Serialize)]
pub(super) struct SwappedCall {
    /// The method and subject; escaped.
    pub(super) request: String,
    pub(super) a_id: String,
    pub(super) b_id: String,
}

/// A call that both runs answered.
struct AnsweredCall<'a> {
    call: &'a ComparedCall,
    a: &'a CallEnding,
    b: &'a CallEnding,
    /// From the request to the answer.
    events_in_a: Range<EventId>,
    events_in_b: Range<EventId>,
}

impl<'a> AnsweredCall<'a> {
    /// `None` unless both runs answered the call, and its order can matter.
    fn new(call: &'a ComparedCall, a: &Recording, b: &Recording) -> Option<Self> {
        if call.from != EventSource::Client || !dependency::can_depend(&call.method) {
            return None;
        }
        let events = |recording: &Recording, ending: &CallEnding| {
            let answer = recording.view().status(ending.call).answer?;
            Some(recording.session().call(ending.call).request..answer)
        };
        let ending_a = call.a.as_ref()?;
        let ending_b = call.b.as_ref()?;
        Some(Self {
            call,
            a: ending_a,
            b: ending_b,
            events_in_a: events(a, ending_a)?,
            events_in_b: events(b, ending_b)?,
        })
    }

    fn describe(&self) -> SwappedCall {
        SwappedCall {
            request: self.call.title(),
            a_id: self.a.id.clone(),
            b_id: self.b.id.clone(),
        }
    }
}

/// The pairs of dependent calls whose order has changed. `calls` must be in A's order. A call that
/// has moved past many others is reported once.
pub(super) fn find_swaps(a: &Recording, b: &Recording, calls: &[ComparedCall]) -> Vec<OrderSwap> {
    let answered: Vec<_> = calls
        .iter()
        .filter_map(|call| AnsweredCall::new(call, a, b))
        .collect();
    let mut hints = ReadOnlyHints::new(a, b);
    let mut usages = HashMap::new();
    let mut dependency_between = |first: &AnsweredCall, second: &AnsweredCall| {
        for call in [first, second] {
            usages.entry(call.a.call).or_insert_with(|| {
                let is_read_only = hints.of_call(call.a.call, call.b.call);
                CallUsage::new(a, call.a.call, is_read_only)
            });
        }
        usages[&second.a.call].depends_on(&usages[&first.a.call])
    };

    // The calls that came earlier in A, sorted by when B sent them.
    let mut earlier = BTreeMap::<(EventId, usize), &AnsweredCall>::new();
    let mut swaps = Vec::new();
    for (position, second) in answered.iter().enumerate() {
        let now_later = earlier
            .range((second.events_in_b.end, 0)..)
            .take(MAX_TESTED_CALLS);
        let swapped = now_later
            .filter(|(_, first)| first.events_in_a.end <= second.events_in_a.start)
            .find_map(|(key, first)| Some((*key, *first, dependency_between(first, second)?)));
        if let Some((key, first, dependency)) = swapped {
            earlier.remove(&key);
            swaps.push(OrderSwap {
                first: first.describe(),
                second: second.describe(),
                dependency,
            });
        } else {
            earlier.insert((second.events_in_b.start, position), second);
        }
    }
    swaps
}
