//! A session at one moment, with all that is needed to put it into words without its secrets.

use std::time::Duration;

use serde::{Serialize, Serializer};

use super::labels::RequestLabels;
use crate::analysis::diagnosis::{Analysis, Finding, Findings};
use crate::analysis::model::{BlockedOn, CallId, Cursor, EventId, PayloadReader, SessionView};
use crate::analysis::report::{self, ReportRedaction};
use crate::recording::LineStore;
use crate::text;

/// A session at one moment, from which rows, calls and findings are taken without their secrets.
pub(crate) struct ShownSession<'a> {
    pub(super) view: SessionView<'a>,
    pub(super) payloads: PayloadReader<'a>,
    pub(super) findings: Findings<'a>,
    labels: &'a RequestLabels,
    pub(super) redaction: &'a ReportRedaction,
}

/// A finding without secrets.
#[derive(Serialize)]
pub(crate) struct ShownFinding {
    pub(super) rule: &'static str,
    pub(super) severity: &'static str,
    side: &'static str,
    pub(super) message: String,
    pub(super) advice: String,
    pub(super) count: usize,
    /// Whether all its cases are from before the server's latest restart.
    pub(super) past: bool,
}

/// A duration that JSON shows in milliseconds.
#[derive(Clone, Copy)]
pub(super) struct Millis(pub(super) Duration);

/// What the server was waiting for, without secrets.
pub(super) struct ShownCause {
    pub(super) cause: BlockedOn,
    sample_line: u32,
}

impl<'a> ShownSession<'a> {
    /// `labels` and `redaction` must know the session up to `cursor`.
    pub(crate) fn new(
        analysis: &'a Analysis,
        cursor: Cursor,
        store: &'a LineStore,
        labels: &'a RequestLabels,
        redaction: &'a ReportRedaction,
    ) -> Self {
        Self {
            view: analysis.session().at(cursor),
            payloads: PayloadReader::new(analysis.session(), store),
            findings: analysis.findings(cursor),
            labels,
            redaction,
        }
    }

    /// See [`RequestLabels::find`].
    pub(crate) fn find_request(&self, wanted: &str) -> Option<CallId> {
        self.labels.find(wanted, &self.view)
    }

    pub(crate) fn label(&self, request: CallId) -> String {
        self.labels.label(request, self.view.session())
    }

    pub(super) fn line_of(&self, event: EventId) -> u32 {
        self.view.session().event(event).location.line
    }

    /// `None` if the recording has no times.
    pub(super) fn time_of(&self, event: EventId) -> Option<Millis> {
        let session = self.view.session();
        if !session.is_timed() {
            return None;
        }
        Some(Millis(session.event(event).time()))
    }

    pub(super) fn finding(&self, finding: &Finding) -> ShownFinding {
        ShownFinding {
            rule: finding.rule.0,
            severity: finding.severity.name(),
            side: finding.side.name(),
            message: self.redaction.text(&finding.message),
            advice: self.redaction.text(&finding.advice),
            count: finding.count,
            past: self.findings.is_past(finding),
        }
    }

    pub(super) fn cause(&self, mut cause: BlockedOn) -> ShownCause {
        for text in cause.texts_mut() {
            *text = self.redaction.text(text);
        }
        ShownCause {
            sample_line: self.line_of(cause.sample),
            cause,
        }
    }
}

impl ShownFinding {
    /// The severity, the rule and the message, in one escaped line.
    pub(crate) fn line(&self) -> String {
        let times = match self.count {
            0 | 1 => String::new(),
            count => format!(" ({count} times; the worst case)"),
        };
        let message = text::escape(&self.message);
        let past = if self.past { "past " } else { "" };
        format!("{past}{} {}{times}: {message}", self.severity, self.rule)
    }
}

impl Millis {
    /// Such as `12.034`.
    pub(super) fn as_seconds(self) -> String {
        format!("{}.{:03}", self.0.as_secs(), self.0.subsec_millis())
    }
}

impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        report::millis(self.0).serialize(serializer)
    }
}

impl Serialize for ShownCause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        report::cause_json(&self.cause, Some(self.sample_line)).serialize(serializer)
    }
}
