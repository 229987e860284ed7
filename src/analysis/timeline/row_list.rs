//! The rows that a screen lists, with or without a filter.

use super::filtered_rows::FilteredRows;
use super::unfiltered_rows::{RowScope, UnfilteredRows};
use crate::analysis::model::{SessionView, TimelineRow};

/// A list of rows that can be read by position. It only borrows the rows.
#[derive(Clone, Copy)]
pub(crate) enum RowList<'a> {
    Unfiltered(UnfilteredRows<'a>),
    Filtered(&'a FilteredRows),
}

impl<'a> RowList<'a> {
    pub(crate) fn unfiltered(view: &SessionView<'a>, scope: RowScope) -> Self {
        Self::Unfiltered(UnfilteredRows::new(view, scope))
    }

    pub(crate) fn len(self) -> usize {
        match self {
            Self::Unfiltered(rows) => rows.len(),
            Self::Filtered(rows) => rows.len(),
        }
    }

    pub(crate) fn get(self, position: usize) -> Option<TimelineRow> {
        match self {
            Self::Unfiltered(rows) => rows.get(position),
            Self::Filtered(rows) => rows.get(position),
        }
    }

    /// The position of `row`. If the row is not listed, that of the next row, or of the last.
    pub(crate) fn position(self, row: TimelineRow, view: &SessionView) -> usize {
        let position = match self {
            Self::Unfiltered(rows) => rows.position(row),
            Self::Filtered(rows) => rows.position(row, view),
        };
        position.min(self.len().saturating_sub(1))
    }
}
