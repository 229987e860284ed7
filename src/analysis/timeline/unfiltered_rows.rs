//! All rows of a session, without a copy of them.

use crate::analysis::model::{EventId, RowKind, SessionView, TimelineRow};

/// Which rows a list is made from.
#[derive(Clone, Copy, Default)]
pub(crate) struct RowScope {
    /// Whether each event has a row of its own.
    pub(crate) is_raw: bool,
    /// The rows of earlier events are left out.
    pub(crate) first_event: EventId,
}

/// Every row up to a cursor, in the order of time.
#[derive(Clone, Copy)]
pub(crate) enum UnfilteredRows<'a> {
    /// The usual timeline, in which a call and its events share a row.
    Grouped(&'a [TimelineRow]),
    /// The raw timeline, which has a row for each event from `start` up to `end`.
    Raw { start: usize, end: usize },
}

impl<'a> UnfilteredRows<'a> {
    pub(super) fn new(view: &SessionView<'a>, scope: RowScope) -> Self {
        if scope.is_raw {
            let end = view.cursor().next_event.index();
            let start = scope.first_event.index().min(end);
            Self::Raw { start, end }
        } else {
            let rows = view.rows();
            Self::Grouped(&rows[rows.partition_point(|row| row.event < scope.first_event)..])
        }
    }

    pub(super) fn len(self) -> usize {
        match self {
            Self::Grouped(rows) => rows.len(),
            Self::Raw { start, end } => end - start,
        }
    }

    pub(super) fn get(self, position: usize) -> Option<TimelineRow> {
        match self {
            Self::Grouped(rows) => rows.get(position).copied(),
            Self::Raw { start, end } if position < end - start => Some(TimelineRow {
                event: EventId::from_index(start + position),
                kind: RowKind::Event,
            }),
            Self::Raw { .. } => None,
        }
    }

    /// The position of `row`, or else of the first row that is not earlier.
    pub(super) fn position(self, row: TimelineRow) -> usize {
        match self {
            Self::Grouped(rows) => rows
                .binary_search(&row)
                .unwrap_or_else(|_| rows.partition_point(|other| other.event < row.event)),
            Self::Raw { start, .. } => row.event.index().saturating_sub(start),
        }
    }
}
