//! Small named rules that turn a session into findings.

mod finding;
mod hosts;

use std::time::Duration;

pub(crate) use finding::{Finding, Rule, Severity};
pub(crate) use hosts::{HOSTS, Host};

use crate::recording::{Event, Header, Location};
use crate::session::{Cursor, ExchangeIx, Row, Session, View};

/// A session and its findings, which grow together.
#[derive(Default)]
pub(crate) struct Analysis {
    session: Session,
}

impl Analysis {
    pub(crate) fn new(header: Header) -> Self {
        Self { session: Session::new(header) }
    }

    /// Folds in the next line of the recording; `None` stands for a damaged one.
    pub(crate) fn push(&mut self, location: Location, event: Option<&Event>) {
        self.session.push(location, event);
    }

    pub(crate) fn session(&self) -> &Session {
        &self.session
    }

    /// What could be said at `cursor`. It is cheap enough to ask for each frame.
    pub(crate) fn findings(&self, _cursor: Cursor) -> Findings<'_> {
        Findings { list: Vec::new(), _analysis: self }
    }
}

/// The findings at one cursor.
pub(crate) struct Findings<'a> {
    /// The gravest first, and otherwise in the order of their evidence.
    pub(crate) list: Vec<Finding>,
    _analysis: &'a Analysis,
}

impl Findings<'_> {
    /// The rules that mark a row of the timeline, the gravest first.
    pub(crate) fn marks(&self, _row: Row) -> Vec<(Rule, Severity)> {
        Vec::new()
    }
}

/// A client that has been silent before its first call, with nothing open but a listen.
pub(crate) struct ListenWait {
    pub(crate) listen: ExchangeIx,
    pub(crate) silence: Duration,
    pub(crate) is_acknowledged: bool,
    /// A host that is known to wait like this, and the silence at which its default ends that.
    pub(crate) host: Option<(&'static Host, Duration)>,
}

impl ListenWait {
    /// The wait that is going on, once it has lasted 2 s.
    pub(crate) fn at(_view: &View) -> Option<Self> {
        None
    }
}
