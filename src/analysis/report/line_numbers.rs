//! The line on which each event of a session stands.

use crate::analysis::model::EventId;

/// The line number of each event. Nearly every event is on the line after the event before it, so
/// only the jumps are stored.
#[derive(Default)]
pub(super) struct LineNumbers {
    /// The first event of each run of consecutive lines, with its line.
    runs: Vec<(EventId, u32)>,
    pub(super) event_count: usize,
}

impl LineNumbers {
    /// `lines` has the line of each event, in order.
    pub(super) fn new(lines: impl Iterator<Item = u32>) -> Self {
        let mut numbers = Self::default();
        let mut expected = None;
        for line in lines {
            if expected != Some(line) {
                let event = EventId::from_index(numbers.event_count);
                numbers.runs.push((event, line));
            }
            expected = line.checked_add(1);
            numbers.event_count += 1;
        }
        numbers
    }

    pub(super) fn of(&self, event: EventId) -> Option<u32> {
        if event.index() >= self.event_count {
            return None;
        }
        let begun = self.runs.partition_point(|(first, _)| *first <= event);
        let (first, line) = self.runs[..begun].last()?;
        Some(line + (event.index() - first.index()) as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_may_jump_repeat_and_go_back() {
        let lines = [2, 3, 4, 9, 9, 10, 1, u32::MAX, u32::MAX];
        let numbers = LineNumbers::new(lines.into_iter());
        for index in 0..=lines.len() {
            let found = numbers.of(EventId::from_index(index));
            assert_eq!(found, lines.get(index).copied());
        }
    }
}
