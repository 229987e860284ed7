//! Chooses the rows of the timeline that an export shows.

use std::time::Duration;

use super::error::ExportError;
use crate::analysis::model::{PayloadReader, RowKind, SessionView, TimelineRow};
use crate::analysis::timeline::filter::RowFilter;

/// Selects the rows that overlap a range of time and match a filter.
pub(crate) struct RowSelection {
    from: Option<Duration>,
    to: Option<Duration>,
    /// The filter as the user wrote it.
    query: String,
    filter: RowFilter,
}

impl RowSelection {
    /// The error is a message for the user.
    pub(crate) fn new(
        from: Option<Duration>,
        to: Option<Duration>,
        query: &str,
    ) -> Result<Self, String> {
        if from.zip(to).is_some_and(|(from, to)| from > to) {
            return Err("--from is later than --to; both count from the session's start".into());
        }
        let filter = RowFilter::parse(query).map_err(|error| format!("--filter: {error}"))?;
        Ok(Self {
            from,
            to,
            query: query.trim().to_owned(),
            filter,
        })
    }

    /// Words such as `from 3s up to 5s`. `None` if every row is selected.
    pub(super) fn description(&self) -> Option<String> {
        let mut phrases = Vec::new();
        if let Some(from) = self.from {
            phrases.push(format!("from {}", humantime::format_duration(from)));
        }
        if let Some(to) = self.to {
            phrases.push(format!("up to {}", humantime::format_duration(to)));
        }
        if !self.filter.is_empty() {
            phrases.push(format!("matching \"{}\"", self.query));
        }
        if phrases.is_empty() {
            None
        } else {
            Some(phrases.join(" "))
        }
    }

    /// The selected rows, in order.
    pub(super) fn rows(
        &self,
        view: &SessionView,
        payloads: PayloadReader,
    ) -> Result<Vec<TimelineRow>, ExportError> {
        let session = view.session();
        if (self.from.is_some() || self.to.is_some()) && !session.is_timed() {
            return Err(ExportError::Untimed(
                "--from and --to need; use --filter to choose a part",
            ));
        }
        if self.filter.depends_on_time() && !session.has_durations() {
            return Err(ExportError::Untimed("the filter term took: needs"));
        }
        let mut rows = view.rows().to_vec();
        rows.retain(|row| self.includes(*row, view, payloads));
        match self.description() {
            Some(description) if rows.is_empty() => Err(ExportError::NothingSelected(description)),
            _ => Ok(rows),
        }
    }

    fn includes(&self, row: TimelineRow, view: &SessionView, payloads: PayloadReader) -> bool {
        let start = view.session().event(row.event).time();
        let end = match row.kind {
            RowKind::Call(call) => view.status(call).end,
            RowKind::Event | RowKind::Gap => start,
        };
        let is_too_early = self.from.is_some_and(|from| end < from);
        let is_too_late = self.to.is_some_and(|to| start > to);
        let is_untimed_gap = row.kind == RowKind::Gap && !view.session().is_timed();
        if is_too_early || is_too_late || is_untimed_gap {
            return false;
        }
        self.filter.is_empty() || self.filter.matches(row, view, payloads)
    }
}
