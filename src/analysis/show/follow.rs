//! Decides when the rows of a growing session are printed. A printed line cannot be changed, so a
//! row is printed only once it is complete, or once it has lasted for a long time.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::row::ShownRow;
use super::session::{ShownFinding, ShownSession};
use crate::analysis::diagnosis::Rule;
use crate::analysis::model::{BlockedKind, CallId, EventId, Outcome, RowKind, TimelineRow};
use crate::analysis::timeline::filter::RowFilter;

/// A call or a block of stderr that is still going on is printed after this time.
const LONG_WAIT: Duration = Duration::from_secs(1);
/// A block of stderr counts as complete once no line has come for this time.
const STDERR_PAUSE: Duration = Duration::from_millis(200);

/// Remembers what has been printed of one session.
#[derive(Default)]
pub(crate) struct RowFollower {
    /// How many of the session's rows have been seen.
    rows_seen: usize,
    /// The rows that may still change, each with the state in which it was last printed.
    open_rows: BTreeMap<TimelineRow, Option<RowState>>,
    /// The printed findings, by their rule and their first evidence.
    findings_seen: HashSet<(Rule, Option<EventId>)>,
}

/// A row is printed again when this changes.
#[derive(Clone, Copy, PartialEq)]
enum RowState {
    Call(Outcome, Option<BlockedKind>),
    /// A block of stderr, with the time at which it was printed.
    Stderr {
        lines: usize,
        at: Duration,
    },
    Event,
}

/// What to do with a row now.
struct RowUpdate {
    /// `None` if it is too early to print the row.
    state: Option<RowState>,
    may_change: bool,
}

impl RowFollower {
    /// A follower for a session whose rows and findings so far have been printed.
    pub(crate) fn after(session: &ShownSession) -> Self {
        let mut follower = Self::default();
        follower.changed_rows(session, &RowFilter::default());
        follower.new_findings(session);
        follower
    }

    /// The rows that match `filter`, and are new or have changed since the last time.
    pub(crate) fn new_rows(&mut self, session: &ShownSession, filter: &RowFilter) -> Vec<ShownRow> {
        let rows = self.changed_rows(session, filter).into_iter();
        rows.map(|row| ShownRow::new(row, session)).collect()
    }

    pub(crate) fn new_findings(&mut self, session: &ShownSession) -> Vec<ShownFinding> {
        let mut new = Vec::new();
        for finding in &session.findings.list {
            let key = (finding.rule, finding.events.first().copied());
            if self.findings_seen.insert(key) {
                new.push(session.finding(finding));
            }
        }
        new
    }

    fn changed_rows(&mut self, session: &ShownSession, filter: &RowFilter) -> Vec<TimelineRow> {
        let rows = session.view.rows();
        let new_rows = rows.iter().skip(self.rows_seen);
        self.open_rows.extend(new_rows.map(|row| (*row, None)));
        self.rows_seen = rows.len();

        let mut changed = Vec::new();
        self.open_rows.retain(|row, printed| {
            let update = match row.kind {
                RowKind::Call(call) => call_update(call, session),
                RowKind::Event | RowKind::Gap => event_update(row.event, *printed, session),
            };
            if update.state.is_some()
                && update.state != *printed
                && filter.matches(*row, &session.view, session.payloads)
            {
                *printed = update.state;
                changed.push(*row);
            }
            update.may_change
        });
        changed
    }
}

fn call_update(call: CallId, session: &ShownSession) -> RowUpdate {
    let status = session.view.status(call);
    let mut cause = None;
    if status.in_flight {
        cause = session.view.blocked_on(call).map(|cause| cause.kind);
    }
    let is_due = !status.in_flight || status.took() >= LONG_WAIT;
    RowUpdate {
        state: if is_due {
            Some(RowState::Call(status.client_outcome(), cause))
        } else {
            None
        },
        // A call that was cancelled may still get a late answer.
        may_change: status.in_flight || (status.stop.is_some() && status.answer.is_none()),
    }
}

fn event_update(event: EventId, printed: Option<RowState>, session: &ShownSession) -> RowUpdate {
    let view = &session.view;
    let Some(block) = view.stderr_block(event) else {
        return RowUpdate {
            state: Some(RowState::Event),
            may_change: false,
        };
    };
    let now = view.cursor().now;
    let last_line = block.last();
    let may_change = !view.cursor().is_final && view.stderr().last() == Some(&last_line);
    let (printed_lines, waited) = match printed {
        Some(RowState::Stderr { lines, at }) => (lines, now.saturating_sub(at)),
        _ => (0, view.since(event)),
    };
    let is_due = !may_change || view.since(last_line) >= STDERR_PAUSE || waited >= LONG_WAIT;
    let lines = block.lines.len();
    let has_new_lines = is_due && lines != printed_lines;
    RowUpdate {
        state: if has_new_lines {
            Some(RowState::Stderr { lines, at: now })
        } else {
            None
        },
        may_change,
    }
}
