//! Splits the server's stderr into blocks, line by line.
//!
//! A block is one entry of the log, such as a line or an error with its trace. In a flood of plain
//! lines, all but the first few are one block too.

use std::time::Duration;

use super::EventId;
use crate::protocol::{LineRole, LogEntries};

/// A line that comes this long after the last one begins a new block, whatever its form.
const BLOCK_PAUSE: Duration = Duration::from_millis(500);
/// Plain entries with less time than this between them are a flood.
const FLOOD_PAUSE: Duration = Duration::from_millis(50);
/// How many entries of a flood get a block of their own.
const FLOOD_START: usize = 5;
/// A block ends after this many lines, whatever their form.
const MAX_BLOCK_LINES: usize = 2000;

/// All lines of stderr, with the places at which their blocks begin.
#[derive(Default)]
pub(super) struct StderrLog {
    pub(super) lines: Vec<EventId>,
    /// The first line of each block.
    pub(super) starts: Vec<EventId>,
    /// The lines that name the error of a block, and are not its first line.
    pub(super) error_lines: Vec<EventId>,
    /// The first lines of the entries that have joined a flood.
    pub(super) flood_entries: Vec<EventId>,
    entries: LogEntries,
    lines_in_block: usize,
    /// How many plain entries have come in a row.
    flood_length: usize,
}

impl StderrLog {
    /// Adds a line that came `pause` after the last one. Returns whether it begins a block.
    ///
    /// `is_interrupted` says that something else has happened since the last line.
    pub(super) fn push(
        &mut self,
        event: EventId,
        text: &str,
        pause: Duration,
        is_interrupted: bool,
    ) -> bool {
        if pause >= BLOCK_PAUSE || self.lines_in_block == MAX_BLOCK_LINES {
            self.end_block();
        }
        if pause >= FLOOD_PAUSE || is_interrupted {
            self.flood_length = 0;
        }
        let begins_block = match self.entries.read(text) {
            LineRole::BeginsPlain => {
                self.flood_length += 1;
                let joins_flood = self.flood_length > FLOOD_START + 1;
                if joins_flood {
                    self.flood_entries.push(event);
                }
                !joins_flood
            }
            LineRole::BeginsProblem => {
                self.flood_length = 0;
                true
            }
            LineRole::Continues => false,
            LineRole::NamesError => {
                self.error_lines.push(event);
                false
            }
        };
        if begins_block {
            self.starts.push(event);
            self.lines_in_block = 0;
        }
        self.lines.push(event);
        self.lines_in_block += 1;
        begins_block
    }

    /// Makes the next line begin a block.
    pub(super) fn end_block(&mut self) {
        self.entries = LogEntries::default();
        self.flood_length = 0;
    }

    /// The first line of the block that holds `line`.
    pub(super) fn start_of(&self, line: EventId) -> Option<EventId> {
        self.lines.binary_search(&line).ok()?;
        before(&self.starts, line.next()).last().copied()
    }
}

/// Those of `events`, which are in order, that come before `end`.
fn before(events: &[EventId], end: EventId) -> &[EventId] {
    &events[..events.partition_point(|event| *event < end)]
}

/// Those of `events`, which are in order, from `start` on and before `end`.
pub(super) fn between(events: &[EventId], start: EventId, end: EventId) -> &[EventId] {
    let events = before(events, end);
    &events[before(events, start).len()..]
}
