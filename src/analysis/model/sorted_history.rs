//! A sorted list that can be read as it was at any event.

use super::EventId;

/// A block is split in two when it reaches this many keys.
const BLOCK_SIZE: usize = 256;

/// A sorted list in which each key remembers the event that added it. Keys may come in any order.
///
/// Call [`Self::seek`] before reading. Positions then count only the keys that existed at that moment.
pub(crate) struct SortedHistory<K> {
    /// No block is empty.
    blocks: Vec<KeyBlock<K>>,
    moment: Option<SeekResult>,
}

/// The moment that a list was last moved to.
struct SeekResult {
    next_event: EventId,
    /// For each block, how many keys it and the blocks before it had at that moment.
    block_ends: Vec<usize>,
}

/// A run of neighbouring keys. The last three fields let a search skip most blocks.
struct KeyBlock<K> {
    keys: Vec<K>,
    /// The event that added each key.
    events: Vec<EventId>,
    last_key: K,
    earliest_event: EventId,
    latest_event: EventId,
}

impl<K> Default for SortedHistory<K> {
    fn default() -> Self {
        Self {
            blocks: Vec::new(),
            moment: None,
        }
    }
}

impl<K: Copy + Ord> SortedHistory<K> {
    /// A list of `keys`, which may be in any order, and which were all added by `event`.
    pub(crate) fn from_keys(mut keys: Vec<K>, event: EventId) -> Self {
        keys.sort_unstable();
        let events = [event; BLOCK_SIZE / 2];
        let block = |keys: &[K]| KeyBlock::new(keys, &events[..keys.len()]);
        Self {
            blocks: keys.chunks(events.len()).map(block).collect(),
            moment: None,
        }
    }

    /// Adds a key. The list then reads as empty until the next seek.
    pub(crate) fn insert(&mut self, key: K, event: EventId) {
        self.moment = None;
        let Some(last) = self.blocks.len().checked_sub(1) else {
            self.blocks.push(KeyBlock::new(&[key], &[event]));
            return;
        };
        let index = self.blocks[..last].partition_point(|block| block.last_key <= key);
        let block = &mut self.blocks[index];
        block.insert(key, event);
        if block.keys.len() == BLOCK_SIZE {
            let half = BLOCK_SIZE / 2;
            let lower = KeyBlock::new(&block.keys[..half], &block.events[..half]);
            let upper = KeyBlock::new(&block.keys[half..], &block.events[half..]);
            self.blocks.splice(index..=index, [lower, upper]);
        }
    }

    /// Moves to the moment just before `next_event`.
    pub(crate) fn seek(&mut self, next_event: EventId) {
        if let Some(moment) = &self.moment
            && moment.next_event == next_event
        {
            return;
        }
        let mut block_ends = Vec::with_capacity(self.blocks.len());
        let mut total = 0;
        for block in &self.blocks {
            total += block.count_added_before(next_event, block.keys.len());
            block_ends.push(total);
        }
        self.moment = Some(SeekResult {
            next_event,
            block_ends,
        });
    }

    pub(crate) fn len(&self) -> usize {
        self.keys_before_block(self.blocks.len())
    }

    pub(crate) fn get(&self, position: usize) -> Option<K> {
        let moment = self.moment.as_ref()?;
        let index = moment.block_ends.partition_point(|end| *end <= position);
        let (key, _) = self
            .blocks
            .get(index)?
            .entries()
            .filter(|(_, event)| *event < moment.next_event)
            .nth(position - self.keys_before_block(index))?;
        Some(key)
    }

    /// How many keys are less than `key`.
    pub(crate) fn position(&self, key: K) -> usize {
        let index = self.blocks.partition_point(|block| block.last_key < key);
        let mut position = self.keys_before_block(index);
        if let Some(block) = self.blocks.get(index)
            && let Some(moment) = &self.moment
        {
            let smaller = block.keys.partition_point(|other| *other < key);
            position += block.count_added_before(moment.next_event, smaller);
        }
        position
    }

    /// The keys that were added at the event `start` or later, in order. It needs no seek.
    pub(crate) fn added_since(&self, start: EventId) -> impl Iterator<Item = K> {
        self.blocks
            .iter()
            .filter(move |block| block.latest_event >= start)
            .flat_map(KeyBlock::entries)
            .filter(move |(_, event)| *event >= start)
            .map(|(key, _)| key)
    }

    fn keys_before_block(&self, index: usize) -> usize {
        match &self.moment {
            Some(moment) if index > 0 => moment.block_ends[index - 1],
            _ => 0,
        }
    }
}

impl<K: Copy + Ord> KeyBlock<K> {
    /// `keys` must be sorted and not empty.
    fn new(keys: &[K], events: &[EventId]) -> Self {
        Self {
            keys: keys.to_vec(),
            events: events.to_vec(),
            last_key: keys[keys.len() - 1],
            earliest_event: events.iter().copied().fold(EventId::MAX, EventId::min),
            latest_event: events.iter().copied().fold(EventId::FIRST, EventId::max),
        }
    }

    fn insert(&mut self, key: K, event: EventId) {
        let position = self.keys.partition_point(|other| *other <= key);
        self.keys.insert(position, key);
        self.events.insert(position, event);
        self.last_key = self.last_key.max(key);
        self.earliest_event = self.earliest_event.min(event);
        self.latest_event = self.latest_event.max(event);
    }

    fn entries(&self) -> impl Iterator<Item = (K, EventId)> {
        self.keys.iter().copied().zip(self.events.iter().copied())
    }

    /// How many of the block's first `prefix` keys were added before the event `end`.
    fn count_added_before(&self, end: EventId, prefix: usize) -> usize {
        if self.latest_event < end {
            prefix
        } else if self.earliest_event >= end {
            0
        } else {
            // The compiler can add twice as many `u32` at once as `count()`, which uses `usize`.
            let events = self.events[..prefix].iter();
            events.map(|event| u32::from(*event < end)).sum::<u32>() as usize
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, ..crate::testing::seeded() })]

        #[test]
        fn the_list_holds_the_earlier_keys_in_order(
            mut entries in prop::collection::vec((0..200_u8, (0..50_usize).prop_map(EventId::from_index)), 0..4 * BLOCK_SIZE),
            next_event in (0..52_usize).prop_map(EventId::from_index),
        ) {
            let mut list = SortedHistory::default();
            for (key, event) in &entries {
                list.insert(*key, *event);
            }
            list.seek(next_event);
            entries.sort_unstable();
            let mut earlier = Vec::new();
            let mut later = Vec::new();
            for (key, event) in entries {
                if event < next_event {
                    earlier.push(key);
                } else {
                    later.push(key);
                }
            }
            prop_assert_eq!(list.len(), earlier.len());
            prop_assert_eq!(&(0..).map_while(|position| list.get(position)).collect::<Vec<_>>(), &earlier);
            prop_assert_eq!(list.added_since(next_event).collect::<Vec<_>>(), later);
            for key in 0..=200 {
                prop_assert_eq!(list.position(key), earlier.partition_point(|other| *other < key));
            }
        }
    }
}
