//! What a rule reports.

use std::time::Duration;

use super::rule::Rule;
use crate::analysis::model::{BlockedOn, EventId};
use crate::recording::EventSource;

/// One problem in a session, with its evidence.
///
/// The message and the advice are single lines, in which any text from a peer is escaped.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    pub(crate) rule: Rule,
    pub(crate) severity: Severity,
    /// Who is at fault: the client or the server.
    pub(crate) side: EventSource,
    /// The evidence to show. The first event is the one to look at. The list has a limit, so a
    /// decision needs [`Findings::cases`](super::Findings::cases) instead.
    pub(crate) events: Vec<EventId>,
    /// The wait that was measured.
    pub(crate) duration: Option<Duration>,
    /// What happened. If it happened several times, this describes the worst case.
    pub(crate) message: String,
    /// What to try.
    pub(crate) advice: String,
    /// The number of cases.
    pub(crate) count: usize,
    /// For a message that breaks the protocol's schema, the fields at fault, such as
    /// `content.type`. Array positions are left out, so that two runs can be compared.
    pub(crate) places: Vec<String>,
    /// For a wait, what the server was waiting for. The message names this or a deeper cause.
    pub(crate) blocked_on: Option<Box<BlockedOn>>,
    /// The key of the finding's cases in the log. `None` if no rule made the finding.
    pub(crate) key: Option<FindingKey>,
}

/// Reports with the same key are merged into one finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FindingKey {
    pub(super) rule: Rule,
    pub(super) side: EventSource,
    /// A hash of the cause, or 0 if the check gave none.
    pub(super) cause: u64,
}

/// How serious a finding is. By default, only an error fails `check`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Severity {
    Info,
    Warning,
    Error,
}

impl Severity {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}
