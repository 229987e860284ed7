//! How each tool has fared.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{EventIx, ExchangeIx, Outcome, Status, View};
use crate::recording::{Lack, Source};

/// Tallies of one session's tool calls. Keep it between frames: moving forward reads only what is
/// new or unanswered, while moving back starts again.
#[derive(Default)]
pub(crate) struct Statistics {
    events: EventIx,
    exchanges: ExchangeIx,
    /// The calls whose outcome may still change.
    unanswered: Vec<ExchangeIx>,
    tools: BTreeMap<Arc<str>, Tally>,
}

/// One tool at a cursor. A call's time leaves out its waits for the client's or the user's input.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ToolStatistics {
    /// As the client wrote it, so not yet escaped.
    pub(crate) name: Arc<str>,
    pub(crate) calls: usize,
    /// Those that occurred, in the order of [`Outcome::ALL`].
    pub(crate) outcomes: Vec<(Outcome, usize)>,
    /// Of the calls that were answered.
    pub(crate) times: Option<Times>,
    pub(crate) first: FirstCall,
    /// The median of the answered calls after the first.
    pub(crate) later: Option<Duration>,
    pub(crate) requests: Sizes,
    pub(crate) responses: Sizes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Times {
    pub(crate) p50: Duration,
    pub(crate) p95: Duration,
    pub(crate) max: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FirstCall {
    pub(crate) exchange: ExchangeIx,
    /// Without an answer, how long it has been waited for.
    pub(crate) took: Duration,
    pub(crate) is_answered: bool,
}

/// The lengths of some messages, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sizes {
    count: u64,
    pub(crate) total: u64,
    pub(crate) max: u64,
}

struct Tally {
    first: ExchangeIx,
    requests: Sizes,
    responses: Sizes,
    answered: Outcomes,
    /// Of the answered calls, sorted.
    times: Vec<Duration>,
    is_sorted: bool,
}

type Outcomes = [usize; Outcome::ALL.len()];

impl Sizes {
    pub(crate) fn mean(&self) -> Option<u64> {
        self.total.checked_div(self.count)
    }

    fn add(&mut self, size: u32) {
        self.count += 1;
        self.total += u64::from(size);
        self.max = self.max.max(size.into());
    }
}

impl Status<'_> {
    /// Its time without the waits for the client's or the user's input.
    pub(crate) fn time_at_receiver(&self) -> Duration {
        self.took().saturating_sub(self.time_away())
    }
}

impl Statistics {
    /// Every tool that has been called, by name. Each view must be of the same session.
    pub(crate) fn at(&mut self, view: &View) -> Vec<ToolStatistics> {
        if view.cursor().events < self.events {
            *self = Self::default();
        }
        self.take_in_requests(view);
        let mut open = BTreeMap::<&str, Outcomes>::new();
        self.unanswered.retain(|&call| {
            let (status, name) = (view.status(call), tool_of(view, call).unwrap_or_default());
            match (status.answer, self.tools.get_mut(name)) {
                (Some(answer), Some(tally)) => {
                    tally.add(&status, view.session().frame(answer).size)
                }
                _ => open.entry(name).or_default()[status.outcome as usize] += 1,
            }
            status.answer.is_none()
        });
        let summarize = |(name, tally): (&Arc<str>, &mut Tally)| {
            tally.summary(name, open.get(&**name).copied().unwrap_or_default(), view)
        };
        self.tools.iter_mut().map(summarize).collect()
    }

    fn take_in_requests(&mut self, view: &View) {
        let (session, begun) = (view.session(), view.exchange_count());
        for call in self.exchanges..begun {
            let Some(name) = tool_of(view, call) else { continue };
            let tally = self.tools.entry(name.into()).or_insert_with(|| Tally::new(call));
            tally.requests.add(session.frame(session.exchange(call).request).size);
            self.unanswered.push(call);
        }
        (self.events, self.exchanges) = (view.cursor().events, begun);
    }
}

impl Tally {
    fn new(first: ExchangeIx) -> Self {
        let (requests, responses, answered, times) = Default::default();
        Self { first, requests, responses, answered, times, is_sorted: true }
    }

    fn add(&mut self, status: &Status, response_size: u32) {
        self.answered[status.outcome as usize] += 1;
        self.times.push(status.time_at_receiver());
        self.is_sorted = false;
        self.responses.add(response_size);
    }

    fn summary(&mut self, name: &Arc<str>, open: Outcomes, view: &View) -> ToolStatistics {
        if !std::mem::replace(&mut self.is_sorted, true) {
            // The stable sort is linear on a sorted run with a short tail.
            self.times.sort();
        }
        let status = view.status(self.first);
        let (took, is_answered) = (status.time_at_receiver(), status.answer.is_some());
        let percentile = |percent| Some(self.times[rank(self.times.len(), percent)?]);
        let times =
            || Some(Times { p50: percentile(50)?, p95: percentile(95)?, max: percentile(100)? });
        let later = if is_answered { median_without(&self.times, took) } else { percentile(50) };
        let outcomes = Outcome::ALL.map(|it| (it, self.answered[it as usize] + open[it as usize]));
        let sizes =
            |sizes| if view.session().lacks(Lack::Content) { Sizes::default() } else { sizes };
        ToolStatistics {
            name: name.clone(),
            calls: outcomes.iter().map(|(_, count)| count).sum(),
            outcomes: outcomes.into_iter().filter(|(_, count)| *count > 0).collect(),
            times: times(),
            first: FirstCall { exchange: self.first, took, is_answered },
            later,
            requests: sizes(self.requests),
            responses: sizes(self.responses),
        }
    }
}

/// The tool that an exchange calls, unless it is only a later round.
fn tool_of<'a>(view: &View<'a>, exchange: ExchangeIx) -> Option<&'a str> {
    let call = view.session().exchange(exchange);
    (call.from == Source::Client && call.call.is_none() && &*call.method == "tools/call")
        .then(|| call.subject.as_deref().unwrap_or_default())
}

/// The position of a percentile by nearest rank, so that each figure is a time that occurred.
fn rank(count: usize, percent: usize) -> Option<usize> {
    (count * percent).div_ceil(100).checked_sub(1)
}

fn median_without(sorted: &[Duration], left_out: Duration) -> Option<Duration> {
    let middle = rank(sorted.len().saturating_sub(1), 50)?;
    Some(sorted[middle + usize::from(sorted[middle] >= left_out)])
}
