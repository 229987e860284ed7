//! Which exchanges were in flight at any point, without scanning the whole session.

use std::collections::BTreeSet;

use super::{EventIx, ExchangeIx, History};

/// The fewest new exchanges between two checkpoints.
const SPACING: usize = 256;

#[derive(Default)]
pub(super) struct OpenSet {
    current: BTreeSet<ExchangeIx>,
    checkpoints: History<Checkpoint>,
}

struct Checkpoint {
    open: Box<[ExchangeIx]>,
    /// The first exchange that began after it.
    next: ExchangeIx,
}

impl OpenSet {
    pub(super) fn insert(&mut self, exchange: ExchangeIx, event: EventIx) {
        self.current.insert(exchange);
        let last = self.checkpoints.latest().map_or(0, |checkpoint| checkpoint.next);
        // Spacing them by their own size keeps their total linear in the session.
        if (exchange - last) as usize >= SPACING.max(self.current.len()) {
            let open = self.current.iter().copied().collect();
            self.checkpoints.push(event, Checkpoint { open, next: exchange + 1 });
        }
    }

    pub(super) fn remove(&mut self, exchange: ExchangeIx) {
        self.current.remove(&exchange);
    }

    pub(super) fn take_all(&mut self) -> BTreeSet<ExchangeIx> {
        std::mem::take(&mut self.current)
    }

    /// A superset of what was open after `events` events, by which `begun` exchanges had begun.
    pub(super) fn candidates(
        &self,
        events: EventIx,
        begun: ExchangeIx,
    ) -> impl Iterator<Item = ExchangeIx> {
        let checkpoint = self.checkpoints.after(events);
        let older = checkpoint.into_iter().flat_map(|checkpoint| &checkpoint.open).copied();
        older.chain(checkpoint.map_or(0, |checkpoint| checkpoint.next)..begun)
    }
}
