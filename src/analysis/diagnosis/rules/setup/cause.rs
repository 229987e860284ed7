//! A cause that a check has named, and that stands until the client recovers.

use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::thresholds::LONG_PAUSE;
use crate::analysis::model::{EventId, History, HttpExchangeId, SessionView};
use crate::recording::EventSource;

/// The content of a finding that is reported at the cursor.
#[derive(Clone)]
pub(super) struct NamedCause {
    pub(super) rule: Rule,
    pub(super) side: EventSource,
    pub(super) severity: Severity,
    pub(super) message: String,
    pub(super) advice: &'static str,
    /// The evidence besides the event at which the cause was named.
    pub(super) evidence: Option<EventId>,
}

impl NamedCause {
    /// An error of the server or of its deployment.
    pub(super) fn in_server(rule: Rule, message: String, advice: &'static str) -> Self {
        Self {
            rule,
            side: EventSource::Server,
            severity: Severity::Error,
            message,
            advice,
            evidence: None,
        }
    }

    /// An error of the client or of its settings.
    pub(super) fn in_client(rule: Rule, message: String, advice: &'static str) -> Self {
        Self {
            side: EventSource::Client,
            ..Self::in_server(rule, message, advice)
        }
    }

    pub(super) fn citing(self, event: EventId) -> Self {
        Self {
            evidence: Some(event),
            ..self
        }
    }

    pub(super) fn into_warning(self) -> Self {
        Self {
            severity: Severity::Warning,
            ..self
        }
    }
}

/// The latest cause that a check has named, with the event at which the cause was named.
#[derive(Default)]
pub(super) struct LatestCause(History<Option<(EventId, NamedCause)>>);

impl LatestCause {
    pub(super) fn current(&self) -> Option<&NamedCause> {
        let (_, cause) = self.0.latest()?.as_ref()?;
        Some(cause)
    }

    /// Names the cause for which `exchange` failed. A client's retries keep the first description.
    pub(super) fn set(
        &mut self,
        event: EventId,
        exchange: HttpExchangeId,
        cause: NamedCause,
        sink: &mut FindingSink,
    ) {
        sink.mark_symptom(exchange, cause.rule);
        let is_repeat = self
            .current()
            .is_some_and(|known| known.advice == cause.advice && known.severity >= cause.severity);
        if !is_repeat {
            self.0.push(event, Some((event, cause)));
        }
    }

    /// Takes the cause back, because the client has recovered as it should.
    pub(super) fn clear(&mut self, event: EventId) {
        if self.current().is_some() {
            self.0.push(event, None);
        }
    }

    /// Keeps the cause as a warning, because a request has failed although later ones work.
    pub(super) fn lower_to_warning(&mut self, event: EventId) {
        if let Some(Some((named_at, cause))) = self.0.latest()
            && cause.severity == Severity::Error
        {
            let softened = (*named_at, cause.clone().into_warning());
            self.0.push(event, Some(softened));
        }
    }

    /// Reports the cause, once the client has had its chance to recover.
    pub(super) fn report(&self, view: SessionView, sink: &mut FindingSink) {
        let Some(Some((event, cause))) = self.0.last_before(view.cursor().next_event) else {
            return;
        };
        if view.cursor().is_final || view.since(*event) >= LONG_PAUSE {
            sink.finding(cause.severity, cause.rule, cause.side, *event)
                .citing(cause.evidence)
                .caused_by(cause.advice)
                .report(&cause.message, cause.advice);
        }
    }
}
