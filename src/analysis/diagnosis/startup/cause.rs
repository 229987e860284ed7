//! The result of judging a startup.

use crate::analysis::model::EventId;

/// What is wrong with the way in which a server was started.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::analysis::diagnosis) struct StartupCause {
    /// One or two whole sentences. They may quote the server, and are not escaped.
    pub(in crate::analysis::diagnosis) summary: String,
    pub(in crate::analysis::diagnosis) advice: &'static str,
    /// The line of output that `summary` quotes.
    pub(in crate::analysis::diagnosis) event: Option<EventId>,
    /// Whether the cause also accounts for the text that the server wrote to stdout.
    pub(in crate::analysis::diagnosis) explains_stdout: bool,
}

impl StartupCause {
    pub(super) fn new(summary: impl Into<String>, advice: &'static str) -> Self {
        Self {
            summary: summary.into(),
            advice,
            event: None,
            explains_stdout: false,
        }
    }
}
