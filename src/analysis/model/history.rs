//! A list of values that remember when they arrived.

use super::EventId;

/// An append-only list of values, each with the event that brought it.
#[derive(Debug)]
pub(crate) struct History<T>(Vec<(EventId, T)>);

impl<T> Default for History<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> History<T> {
    pub(crate) fn push(&mut self, event: EventId, value: T) {
        // Most histories never get a second value, and a call can have several histories.
        if self.0.capacity() == 0 {
            self.0.reserve_exact(1);
        }
        self.0.push((event, value));
    }

    /// The values that arrived before the event `end`.
    pub(crate) fn all_before(&self, end: EventId) -> &[(EventId, T)] {
        // The fold and the rules ask about the present, which needs no search.
        if self.0.last().is_none_or(|(event, _)| *event < end) {
            return &self.0;
        }
        &self.0[..self.0.partition_point(|(event, _)| *event < end)]
    }

    /// The last value that arrived before the event `end`.
    pub(crate) fn last_before(&self, end: EventId) -> Option<&T> {
        self.all_before(end).last().map(|(_, value)| value)
    }

    pub(crate) fn latest(&self) -> Option<&T> {
        self.0.last().map(|(_, value)| value)
    }
}
