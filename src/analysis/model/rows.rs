//! The rows of the timeline: a call with all its events, a block of stderr, a single event, or a silence.

use std::time::Duration;

use super::{CallId, EventId};

/// A silence at least this long gets a row of its own.
pub(crate) const GAP: Duration = Duration::from_secs(2);

/// One line of the timeline. Rows sort in the order in which they appear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TimelineRow {
    /// The event that made the row appear.
    pub(crate) event: EventId,
    pub(crate) kind: RowKind,
}

/// What a row shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RowKind {
    /// The silence that the row's event ended.
    Gap,
    Call(CallId),
    /// The event itself, or the block of stderr that it begins.
    Event,
}
