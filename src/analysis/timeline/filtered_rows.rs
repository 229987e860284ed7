//! The rows that match a filter, sorted by time or by duration, at any cursor.
//!
//! Each row is examined once, in small steps, so that a long session never blocks the screen.
//! Nothing about a call changes after its answer, so its row is *settled* from then on. So is a
//! block of stderr after its last line. When the cursor moves, only the rows that are not yet
//! settled at that cursor are checked again.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use super::filter::RowFilter;
use super::unfiltered_rows::{RowScope, UnfilteredRows};
use crate::analysis::model::{
    Cursor, EventId, PayloadReader, RowKind, SessionView, SortedHistory, TimelineRow,
};

/// The work that one step may do. Checking a row without reading its payloads costs 1.
const STEP_BUDGET: usize = 1024;
/// The cost of reading a row's payloads, besides the cost of their length.
const READ_COST: usize = 12;
/// Reading this many bytes of a payload costs 1.
const BYTES_PER_COST: usize = 128;

/// A row with what it is sorted by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    /// The call's duration, or 0 if the rows are in the order of time.
    micros: Reverse<u64>,
    row: TimelineRow,
}

/// The matching rows of one session. Every method must be given the same filter.
#[derive(Default)]
pub(crate) struct FilteredRows {
    scope: RowScope,
    /// Whether only calls are listed, the slowest first.
    is_by_duration: bool,
    /// The positions of the examined rows among all rows. The range grows backwards first, since
    /// the newest rows are on screen.
    examined: Range<usize>,
    /// The settled rows that match, each with the event that settled it.
    settled: SortedHistory<SortKey>,
    /// The rows that a later event settled, whether they match or not, each with that event.
    settled_later: SortedHistory<TimelineRow>,
    /// The rows that the events before `checked_up_to` have not settled.
    open_rows: Vec<TimelineRow>,
    checked_up_to: EventId,
    /// The unsettled rows that match at `cursor`, each with its position in the whole list.
    unsettled: Vec<(usize, SortKey)>,
    /// `None` if `unsettled` is out of date.
    cursor: Option<Cursor>,
}

impl FilteredRows {
    pub(crate) fn new(scope: RowScope, is_by_duration: bool, view: &SessionView) -> Self {
        let end = UnfilteredRows::new(view, scope).len();
        Self {
            scope,
            is_by_duration,
            examined: end..end,
            ..Self::default()
        }
    }

    /// Examines a few more rows, those before the view's cursor first. Returns `false` if none is left.
    pub(crate) fn step(
        &mut self,
        filter: &RowFilter,
        view: &SessionView,
        payloads: PayloadReader,
    ) -> bool {
        let latest = latest_view(view);
        let all_rows = UnfilteredRows::new(&latest, self.scope);
        let rows_in_view = UnfilteredRows::new(view, self.scope).len();
        let mut cost = 0;
        while cost < STEP_BUDGET {
            let Range { start, end } = self.examined;
            let goes_back = start > 0 && end >= rows_in_view;
            let Some(row) = all_rows.get(if goes_back { start - 1 } else { end }) else {
                break;
            };
            if goes_back {
                self.examined.start -= 1;
            } else {
                self.examined.end += 1;
            }
            self.examine(row, filter, &latest, payloads);
            cost += if filter.reads_payloads() {
                cost_of_reading(row, &latest) * filter.searched_lines(row, &latest).len().max(1)
            } else {
                1
            };
        }
        cost > 0
    }

    /// The fraction of the view's rows that has been examined. `None` once all have been.
    pub(crate) fn progress(&self, view: &SessionView) -> Option<f64> {
        let total = UnfilteredRows::new(view, self.scope).len();
        let done = (self.examined.start..self.examined.end.min(total)).len();
        if done >= total {
            return None;
        }
        Some(done as f64 / total as f64)
    }

    /// Makes the list show the view's cursor.
    pub(crate) fn seek(&mut self, filter: &RowFilter, view: &SessionView, payloads: PayloadReader) {
        let latest = latest_view(view);
        if self.checked_up_to != latest.cursor().next_event {
            self.checked_up_to = latest.cursor().next_event;
            for row in std::mem::take(&mut self.open_rows) {
                self.examine(row, filter, &latest, payloads);
            }
        }

        // The list is rebuilt when the time changes only if the time matters.
        let mut cursor = view.cursor();
        if !filter.depends_on_time() {
            cursor.now = if self.is_by_duration {
                // Calls in flight move up once a second, so that the list stays readable.
                Duration::from_secs(cursor.now.as_secs())
            } else {
                Duration::ZERO
            };
        }
        if self.cursor == Some(cursor) {
            return;
        }
        self.cursor = Some(cursor);
        self.settled.seek(cursor.next_event);

        let has_begun = |row: &TimelineRow| row.event < cursor.next_event;
        let mut keys: Vec<_> = self
            .settled_later
            .added_since(cursor.next_event)
            .take_while(has_begun)
            .chain(self.open_rows.iter().copied().filter(has_begun))
            .filter_map(|row| self.key_if_matching(row, filter, view, payloads))
            .collect();
        keys.sort_unstable();
        self.unsettled = keys
            .into_iter()
            .enumerate()
            .map(|(unsettled_before, key)| (unsettled_before + self.settled.position(key), key))
            .collect();
    }

    pub(super) fn len(&self) -> usize {
        self.settled.len() + self.unsettled.len()
    }

    pub(super) fn get(&self, position: usize) -> Option<TimelineRow> {
        let search = self
            .unsettled
            .binary_search_by_key(&position, |(position, _)| *position);
        let key = match search {
            Ok(index) => self.unsettled[index].1,
            Err(unsettled_before) => self.settled.get(position - unsettled_before)?,
        };
        Some(key.row)
    }

    /// The position of `row`. If it is not listed, that of the next row in time, or 0 when sorted.
    pub(super) fn position(&self, row: TimelineRow, view: &SessionView) -> usize {
        if let Some((position, _)) = self.unsettled.iter().find(|(_, key)| key.row == row) {
            return *position;
        }
        if let Some(key) = self.key(row, view) {
            let position = self.count_before(key);
            if self.get(position) == Some(row) {
                return position;
            }
        }
        if self.is_by_duration {
            return 0;
        }
        // A gap sorts first among the rows of an event.
        let first_of_event = TimelineRow {
            kind: RowKind::Gap,
            ..row
        };
        self.count_before(SortKey {
            micros: Reverse(0),
            row: first_of_event,
        })
    }

    fn count_before(&self, key: SortKey) -> usize {
        self.settled.position(key) + self.unsettled.partition_point(|(_, other)| *other < key)
    }

    /// Adds a row to the settled rows or to the open rows. `latest` is the view of all events.
    fn examine(
        &mut self,
        row: TimelineRow,
        filter: &RowFilter,
        latest: &SessionView,
        payloads: PayloadReader,
    ) {
        self.cursor = None;
        // An unanswered call is checked too, so that its payloads are read now and not while drawing.
        let key = self.key_if_matching(row, filter, latest, payloads);
        let depends_on_answer = if self.is_by_duration {
            row.kind != RowKind::Event
        } else {
            filter.depends_on_answer(row)
        };
        let settled_at = match latest.session().call_in(row) {
            Some(call) if depends_on_answer => latest.settled_at(call),
            _ => match filter.searched_lines(row, latest).last() {
                // The newest block of stderr may still grow.
                Some(line) if latest.stderr().last() == Some(line) => None,
                Some(line) => Some(*line),
                None => Some(row.event),
            },
        };
        let Some(settled_at) = settled_at else {
            self.open_rows.push(row);
            return;
        };
        let settled_at = settled_at.max(row.event);
        if settled_at > row.event {
            self.settled_later.insert(row, settled_at);
        }
        if let Some(key) = key {
            self.settled.insert(key, settled_at);
        }
    }

    fn key_if_matching(
        &self,
        row: TimelineRow,
        filter: &RowFilter,
        view: &SessionView,
        payloads: PayloadReader,
    ) -> Option<SortKey> {
        let key = self.key(row, view)?;
        if filter.matches(row, view, payloads) {
            Some(key)
        } else {
            None
        }
    }

    /// `None` if the list is sorted by duration and the row has none.
    fn key(&self, row: TimelineRow, view: &SessionView) -> Option<SortKey> {
        let duration = if self.is_by_duration {
            duration_of(row, view)?
        } else {
            Duration::ZERO
        };
        let micros = Reverse(duration.as_micros().try_into().unwrap_or(u64::MAX));
        Some(SortKey { micros, row })
    }
}

/// How long a row's call took. A listen stays open for as long as it is wanted, so it has no duration.
pub(crate) fn duration_of(row: TimelineRow, view: &SessionView) -> Option<Duration> {
    let RowKind::Call(call) = row.kind else {
        return None;
    };
    let status = view.status(call);
    if !status.is_measured || view.session().call(call).is_listen() {
        return None;
    }
    Some(status.took())
}

/// The view of all events that the session has so far.
fn latest_view<'a>(view: &SessionView<'a>) -> SessionView<'a> {
    let session = view.session();
    let next_event = session.next_event();
    session.at(Cursor {
        next_event,
        now: session.last_time_before(next_event),
        is_final: false,
    })
}

fn cost_of_reading(row: TimelineRow, view: &SessionView) -> usize {
    let size_of = |event| view.session().event(event).size as usize;
    let mut bytes = size_of(row.event);
    if let RowKind::Call(call) = row.kind
        && let Some(answer) = view.status(call).answer
    {
        bytes += size_of(answer);
    }
    READ_COST + bytes / BYTES_PER_COST
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::analysis::model::Session;
    use crate::analysis::model::tests::scripts;
    use crate::recording::RecordingReader;
    use crate::testing::script;

    const QUERIES: &[&str] = &[
        "",
        "tool:a",
        "outcome:ok",
        "-outcome:pending",
        "took:>2s",
        "result",
        "-late",
        "x",
    ];

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn the_list_equals_the_result_of_checking_every_row(
            script in scripts(),
            query in prop::sample::select(QUERIES),
            (is_raw, is_by_duration) in prop::sample::select(&[(false, false), (true, false), (false, true)]),
            cleared in 0..4_usize,
            cursors in prop::collection::vec(any::<prop::sample::Index>(), 60),
        ) {
            let lines = format!("{{\"mcptick\":1}}\n{}", script::events(&script.join("\n")));
            let mut reader = RecordingReader::from_bytes(lines.as_bytes()).unwrap();
            let store = reader.store();
            let mut filter = RowFilter::parse(query).unwrap();
            filter.set_raw(is_raw);
            let scope = RowScope { is_raw, first_event: EventId::from_index(cleared) };
            let mut session = Session::default();
            let mut filtered = None;
            // The session grows between the seeks, and the list is created halfway.
            for cursor in cursors {
                let Some((location, event)) = reader.next().unwrap() else { break };
                session.push(location, event.as_ref());
                if session.next_event().index() < script.len() / 2 {
                    continue;
                }
                let next_event = EventId::from_index(cursor.index(session.next_event().index() + 1));
                let now = session.last_time_before(next_event);
                let view = session.at(Cursor { next_event, now, is_final: false });
                let payloads = PayloadReader::new(&session, &store);
                let filtered = filtered.get_or_insert_with(|| FilteredRows::new(scope, is_by_duration, &view));
                while filtered.step(&filter, &view, payloads) {}
                filtered.seek(&filter, &view, payloads);

                let all = UnfilteredRows::new(&view, scope);
                let mut expected: Vec<_> = (0..).map_while(|position| all.get(position)).collect();
                expected.retain(|row| filter.matches(*row, &view, payloads));
                if is_by_duration {
                    expected.retain(|row| duration_of(*row, &view).is_some());
                    expected.sort_by_key(|row| Reverse(duration_of(*row, &view)));
                }
                let listed: Vec<_> = (0..).map_while(|position| filtered.get(position)).collect();
                prop_assert_eq!(&listed, &expected);
                prop_assert_eq!((filtered.len(), filtered.progress(&view)), (expected.len(), None));
                for (position, row) in expected.into_iter().enumerate() {
                    prop_assert_eq!(filtered.position(row, &view), position);
                }
            }
        }
    }
}
