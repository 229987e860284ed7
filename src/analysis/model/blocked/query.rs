//! The questions about causes that a view answers, and the choice of the sample for each.

use std::collections::BTreeSet;

use super::blocked_on::BlockedOn;
use super::clues::MILLISECOND;
use super::ties::{TiedSample, asked_at};
use super::wording::suggest_stacks;
use crate::analysis::model::samples::{SampledTree, micros};
use crate::analysis::model::{CallId, EventId, HttpExchangeId, SessionView};
use crate::recording::EventSource;
use crate::recording::sample::RecordedMicros;

/// A call that is still running must have waited this long before a sample describes it.
const MIN_WAIT: RecordedMicros = 800 * MILLISECOND;
/// The same for a call that ended without an answer, perhaps at a short deadline.
const MIN_FAILED_WAIT: RecordedMicros = 50 * MILLISECOND;

/// The sample that describes a call, and the time up to which it holds.
#[derive(Clone, Copy)]
struct ChosenSample<'a> {
    event: EventId,
    tree: &'a SampledTree,
    until: RecordedMicros,
}

impl<'a> SessionView<'a> {
    /// What the server is waiting for during a call. For a call that has ended, it is what the
    /// server was waiting for. `None` if no sample was taken while the call waited for the server.
    pub(crate) fn blocked_on(&self, call: CallId) -> Option<BlockedOn> {
        self.blocked_on_all(&[call]).pop()?
    }

    /// [`Self::blocked_on`] for each of `calls`. Calls that are in flight share most of the work.
    pub(crate) fn blocked_on_all(&self, calls: &[CallId]) -> Vec<Option<BlockedOn>> {
        let mut tied: Option<TiedSample> = None;
        let mut causes = Vec::new();
        for &call in calls {
            let Some(ChosenSample { event, tree, until }) = self.sample_for(call) else {
                causes.push(None);
                continue;
            };
            tied.take_if(|tied| tied.event != event || tied.until != until);
            let tied = tied.get_or_insert_with(|| TiedSample::new(*self, event, tree, until));
            let mut cause = tied.cause_of(call);
            if let Some(cause) = &mut cause
                && self.stacks_during(call).is_none()
            {
                suggest_stacks(cause);
            }
            causes.push(cause);
        }
        causes
    }

    /// What the server was waiting for while an HTTP exchange without a call, such as the GET of
    /// HTTP+SSE, brought nothing.
    pub(crate) fn blocked_on_exchange(&self, exchange: HttpExchangeId) -> Option<BlockedOn> {
        let session = self.session();
        let exchange = self.http_exchange(exchange);
        let end = exchange.end.unwrap_or(self.cursor().next_event);
        let (event, tree) = session.samples.trees.all_before(end).last()?;
        if *event < exchange.request_head || !exchange.calls.is_empty() {
            return None;
        }
        let until = exchange
            .end
            .map_or(self.cursor().now, |end| session.event(end).time());
        let sample = TiedSample::new(*self, *event, tree, micros(until).max(tree.time));
        sample.cause_since(micros(session.event(exchange.request_head).time()))
    }

    /// The sample from which [`Self::blocked_on`] takes the cause of a call.
    pub(crate) fn sample_of(&self, call: CallId) -> Option<EventId> {
        Some(self.sample_for(call)?.event)
    }

    /// The events that a part of the recording needs, so that `calls` keep their causes: the samples,
    /// and the requests of the other calls that the same clues could belong to.
    pub(crate) fn evidence_for_causes(&self, calls: &[CallId]) -> BTreeSet<EventId> {
        let session = self.session();
        let mut evidence = BTreeSet::new();
        let mut visited = BTreeSet::new();
        for &call in calls {
            let Some(ChosenSample { event, tree, until }) = self.sample_for(call) else {
                continue;
            };
            let end = self.end_of_wait(call);
            // A sample lists only changes, so it needs all the earlier ones of its server.
            let spawned = self.before(event).spawned();
            for (sample, _) in session.samples.trees.all_before(end).iter().rev() {
                if *sample < spawned || !evidence.insert(*sample) {
                    break;
                }
            }
            if !visited.insert(event) {
                continue;
            }
            let tied = TiedSample::new(*self, event, tree, until);
            let origins = tied.clues.iter().flat_map(|clue| &clue.origins);
            let others = origins.chain(&tied.waiting).copied();
            // A cancelled call may have left its work running.
            let stopped = session.recently_stopped.all_before(event).last();
            for other in others.chain(stopped.map(|(_, call)| *call)) {
                let request = session.call(other).request;
                if request >= spawned {
                    evidence.insert(request);
                }
            }
        }
        evidence
    }

    /// The event that ended a call, or else the next event.
    fn end_of_wait(&self, call: CallId) -> EventId {
        let end = self.session().call(call).first_end();
        end.unwrap_or(EventId::MAX).min(self.cursor().next_event)
    }

    fn sample_for(&self, call: CallId) -> Option<ChosenSample<'a>> {
        let session = self.session();
        let end = self.end_of_wait(call);
        let mut trees = session.samples.trees.all_before(end);
        let record = session.call(call);
        if trees.is_empty() || record.from != EventSource::Client || record.is_listen() {
            return None;
        }
        let status = self.status(call);
        let has_ended = end < self.cursor().next_event;
        let is_answered = has_ended && status.answer == Some(end);
        let mut until = micros(self.cursor().now);
        if has_ended {
            until = micros(session.event(end).time());
        }
        let min_wait = if has_ended && !is_answered {
            MIN_FAILED_WAIT
        } else {
            MIN_WAIT
        };
        let earliest = asked_at(*self, call) + min_wait;
        trees = &trees[trees.partition_point(|(_, tree)| tree.time < earliest)..];
        let (_, first) = trees.first()?;

        // A shutdown changes what the processes do, so the samples from before it are better.
        if !first.phase.is_stopping {
            trees = &trees[..trees.partition_point(|(_, tree)| !tree.phase.is_stopping)];
        }
        // Just before an answer the wait is already over, so the middle of the wait says more.
        if is_answered {
            let middle = first.time.midpoint(until);
            trees = &trees[..trees.partition_point(|(_, tree)| tree.time <= middle)];
        }
        let shows_something =
            |tree: &SampledTree| tree.cannot_see.is_some() || tree.living().next().is_some();
        let (event, tree) = trees.iter().rfind(|(_, tree)| shows_something(tree))?;
        if is_answered {
            until = tree.time;
        }
        Some(ChosenSample {
            event: *event,
            tree,
            until: until.max(tree.time),
        })
    }
}
