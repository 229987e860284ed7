//! The first turn: where the time went between the start of a session and its first useful result.
//!
//! [`waits`] collects every stretch of time in which one party waited for another. Those overlap, so
//! this module gives each moment to the wait with the highest priority.

mod span;
mod waits;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use tiny_sort::stable::sort_by_key;

use super::{CallId, EventId, GAP, SessionView};
use crate::recording::MissingData;
pub(crate) use span::{PhaseOwner, PhaseSpan, TurnPhase};
pub(crate) use waits::FirstTurnEnd;
use waits::FirstTurnWaits;

/// The start of a session, divided into spans that cover every moment.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FirstTurn {
    /// The start of the server's process, or else the first request.
    pub(crate) start: Duration,
    pub(crate) end: Duration,
    pub(crate) ending: FirstTurnEnd,
    /// In order. Each begins where the one before it ends, and none is empty.
    pub(crate) spans: Vec<PhaseSpan>,
}

/// The total of all spans that have one phase and one owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PhaseTotal {
    pub(crate) phase: TurnPhase,
    pub(crate) owner: PhaseOwner,
    pub(crate) took: Duration,
    /// The call of the longest of the spans.
    pub(crate) call: Option<CallId>,
}

impl FirstTurn {
    /// The first turn as of the view's cursor. Only the start of the session is read.
    ///
    /// `None` until a process has started or a request was sent, or if the recording cannot show it.
    pub(crate) fn at(view: &SessionView) -> Option<Self> {
        let session = view.session();
        if !session.is_timed()
            || session.lacks(MissingData::Start)
            || session.may_lack_messages(EventId::FIRST)
        {
            return None;
        }
        let waits = FirstTurnWaits::at(view)?;
        let mut spans = divide_into_spans(&waits);
        for span in &mut spans {
            if let Some(listen) = listen_behind_silence(span, &waits) {
                span.phase = TurnPhase::ListenWait;
                span.call = Some(listen);
            }
        }
        Some(Self {
            start: waits.start,
            end: waits.end,
            ending: waits.ending,
            spans,
        })
    }

    /// Makes [`PhaseOwner::OtherServer`] the owner of the client's idle time within `wait`.
    pub(crate) fn count_to_other_server(&mut self, wait: Range<Duration>) {
        let mut spans = Vec::new();
        for span in std::mem::take(&mut self.spans) {
            let start = wait.start.max(span.start);
            let end = wait.end.min(span.end);
            if span.phase != TurnPhase::Idle || start >= end {
                spans.push(span);
                continue;
            }
            let owner = PhaseOwner::OtherServer;
            let parts = [
                PhaseSpan { end: start, ..span },
                PhaseSpan {
                    start,
                    end,
                    owner,
                    ..span
                },
                PhaseSpan { start: end, ..span },
            ];
            spans.extend(parts.into_iter().filter(|part| part.start < part.end));
        }
        self.spans = spans;
    }

    pub(crate) fn took(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }

    pub(crate) fn time_of(&self, owner: PhaseOwner) -> Duration {
        self.spans
            .iter()
            .filter(|span| span.owner == owner)
            .map(PhaseSpan::took)
            .sum()
    }

    /// The total for each phase and owner, in the order of the phases.
    pub(crate) fn totals(&self) -> Vec<PhaseTotal> {
        let mut spans = self.spans.clone();
        sort_by_key(&mut spans, |span| {
            (span.phase, span.owner, Reverse(span.took()))
        });
        spans
            .chunk_by(|a, b| a.phase == b.phase && a.owner == b.owner)
            .map(|group| {
                let longest = group[0];
                PhaseTotal {
                    phase: longest.phase,
                    owner: longest.owner,
                    took: group.iter().map(PhaseSpan::took).sum(),
                    call: longest.call,
                }
            })
            .collect()
    }

    /// For a bar of `width` cells, the span at the middle of each cell.
    pub(crate) fn cells(&self, width: usize) -> impl Iterator<Item = &PhaseSpan> {
        (0..width).filter_map(move |cell| {
            let middle = self.start + self.took().mul_f64((cell as f64 + 0.5) / width as f64);
            self.spans
                .get(self.spans.partition_point(|span| span.end <= middle))
        })
    }
}

/// Gives each moment to the wait with the highest priority. A moment without a wait is idle.
fn divide_into_spans(waits: &FirstTurnWaits) -> Vec<PhaseSpan> {
    // Each time at which a wait begins or ends, with the index of that wait.
    let mut boundaries = vec![(waits.end, None)];
    for (index, wait) in waits.list.iter().enumerate() {
        if wait.span.start < wait.span.end {
            boundaries.push((wait.span.start, Some(index)));
            boundaries.push((wait.span.end, Some(index)));
        }
    }
    boundaries.sort_unstable();

    let mut spans = Vec::<PhaseSpan>::new();
    let mut ongoing = BTreeSet::<(_, usize)>::new();
    let mut start = waits.start;
    for (time, index) in boundaries {
        let end = time.min(waits.end);
        if start < end {
            let span = match ongoing.first() {
                Some((_, index)) => PhaseSpan {
                    start,
                    end,
                    ..waits.list[*index].span
                },
                None => PhaseSpan {
                    phase: TurnPhase::Idle,
                    owner: PhaseOwner::Client,
                    start,
                    end,
                    call: None,
                },
            };
            append_or_extend(&mut spans, span);
            start = end;
        }
        // A wait's first boundary adds it to the set, and its second removes it.
        if let Some(index) = index {
            let key = (waits.list[index].rank(), index);
            if !ongoing.remove(&key) {
                ongoing.insert(key);
            }
        }
    }
    spans
}

fn append_or_extend(spans: &mut Vec<PhaseSpan>, span: PhaseSpan) {
    if let Some(last) = spans.last_mut()
        && last.phase == span.phase
        && last.owner == span.owner
        && last.call == span.call
    {
        last.end = span.end;
    } else {
        spans.push(span);
    }
}

/// The listen that the client was waiting on during a long idle span.
///
/// The client must have sent no request since the listen, and must have ended the silence by
/// cancelling the listen and going on. In any other silence, its user or its model may have been busy.
fn listen_behind_silence(span: &PhaseSpan, waits: &FirstTurnWaits) -> Option<CallId> {
    if span.phase != TurnPhase::Idle || span.took() < GAP {
        return None;
    }
    // A cancel and the request that follows it are never exactly simultaneous.
    let is_at_end = |time: Duration| time.abs_diff(span.end) < GAP / 2;
    let listen = waits.cancelled_listens.iter().find(|listen| {
        listen.start <= span.start && is_at_end(listen.end) && is_at_end(listen.next_request)
    })?;
    Some(listen.call)
}
