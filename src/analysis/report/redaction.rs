//! Keeps secrets out of a report, since reports end up in CI logs and bug reports.
//!
//! A report quotes errors, stderr and values, often shortened and without the key that labels them
//! as secret. So a [`ReportRedaction`] first learns the secrets of the session, and then goes
//! through the report's texts. Verdicts and comparisons are made before that, from the true values.
//!
//! A command gets its redaction from `cli::redaction::ReportArgs`. For a [`Report`], the command
//! calls [`Report::redact`]. For any other report, the command calls [`ReportRedaction::learn`]
//! with each session, passes its texts through [`ReportRedaction::text`], and adds
//! [`ReportRedaction::note`].

use super::host_table::HostTable;
use super::request::RequestSummary;
use super::session::Report;
use crate::analysis::diagnosis::Finding;
use crate::analysis::model::{BlockedOn, EventId, Session, SharedName};
use crate::recording::LineStore;
use crate::recording::redact::Redactor;
use crate::text;

/// How many of the events that a finding cites are parsed in full to find secrets.
const CITED_EVENTS: usize = 32;
/// A session with fewer events than this is quick to read again.
const SHORT_SESSION: usize = 10_000;

/// The redaction of one report. With `--no-redact` it is [`ReportRedaction::none`], and changes nothing.
pub(crate) struct ReportRedaction(Option<Redactor>);

impl ReportRedaction {
    /// A redaction that starts with the secrets that `redactor` already knows.
    pub(crate) fn new(redactor: Redactor) -> Self {
        Self(Some(redactor.for_report()))
    }

    pub(crate) fn none() -> Self {
        Self(None)
    }

    /// Learns the secrets of a whole session. It reads the recording again, but parses few lines.
    pub(crate) fn learn(&self, session: &Session, store: &LineStore) {
        self.learn_from(EventId::FIRST, session, store);
    }

    /// Like [`Self::learn`], for the events from `first` on.
    pub(crate) fn learn_from(&self, first: EventId, session: &Session, store: &LineStore) {
        let (Some(redactor), Some(last)) = (&self.0, session.next_event().previous()) else {
            return;
        };
        if first > last {
            return;
        }
        let first = session.event(first).location;
        let last = session.event(last).location;
        // If the file cannot be read again, the report is still searched for secrets by their names
        // and shapes.
        _ = store.for_each_line(first, last, |line| redactor.learn_quickly(line));
    }

    /// Learns a value as a secret, whatever its name and shape.
    pub(crate) fn learn_secret(&self, value: &str) {
        if let Some(redactor) = &self.0 {
            redactor.learn_secret(value);
        }
    }

    /// `text` without its secrets. The text may already be escaped or shortened. JSON stays valid.
    pub(crate) fn text(&self, text: &str) -> String {
        match &self.0 {
            Some(redactor) => redactor.text(text),
            None => text.to_owned(),
        }
    }

    /// Like [`Self::text`], for a whole message. The protocol's own keys and ids stay as they are.
    pub(crate) fn payload(&self, payload: &str) -> String {
        match &self.0 {
            Some(redactor) => redactor.quoted_payload(payload),
            None => payload.to_owned(),
        }
    }

    /// Replaces the secrets in a finding's texts.
    pub(crate) fn finding(&self, finding: &mut Finding) {
        self.apply(&mut finding.message);
        self.apply(&mut finding.advice);
        self.apply_to_cause(finding.blocked_on.as_deref_mut());
    }

    /// How many different secrets have been replaced so far. JSON reports give it as `redacted`.
    pub(crate) fn count(&self) -> usize {
        self.0.as_ref().map_or(0, Redactor::distinct_secret_count)
    }

    /// The sentence that tells the reader about the redaction, unless there was no secret.
    pub(crate) fn note(&self) -> Option<String> {
        note(self.count())
    }

    fn apply(&self, text: &mut String) {
        *text = self.text(text);
    }

    fn apply_to_cause(&self, cause: Option<&mut BlockedOn>) {
        for text in cause.into_iter().flat_map(BlockedOn::texts_mut) {
            self.apply(text);
        }
    }

    fn apply_to_name(&self, name: &mut SharedName) {
        *name = self.text(name).into();
    }

    fn apply_to_request(&self, request: &mut RequestSummary) {
        self.apply_to_name(&mut request.method);
        if let Some(subject) = &mut request.subject {
            self.apply_to_name(subject);
        }
    }

    /// Learns from an event, and from the request that it belongs to.
    fn learn_event(&self, event: EventId, session: &Session, store: &LineStore) {
        let Some(redactor) = &self.0 else { return };
        if event >= session.next_event() {
            return;
        }
        let request = session
            .event(event)
            .call
            .map(|call| session.call(call).request);
        for event in request.into_iter().chain([event]) {
            redactor.learn(
                &store
                    .line(session.event(event).location)
                    .unwrap_or_default(),
            );
        }
    }
}

/// The sentence that says that `count` secrets were replaced, unless there were none.
pub(super) fn note(count: usize) -> Option<String> {
    if count == 0 {
        return None;
    }
    let values = text::count(count, "value");
    Some(format!(
        "Redacted {values}; --no-redact shows the exact text."
    ))
}

impl Report {
    /// Replaces the secrets in all that came from `session`, whose lines are in `store`.
    pub(crate) fn redact(
        &mut self,
        redaction: &ReportRedaction,
        session: &Session,
        store: &LineStore,
    ) {
        // Most reports quote nothing, and then a long recording need not be read again.
        let messages = self.findings.iter().map(|finding| &finding.message);
        let details = self.probes.iter().map(|probe| &probe.detail);
        let has_quotes = messages
            .chain(details)
            .any(|text| text.contains(['“', '"']));
        let has_causes = self.slowest_cause.is_some()
            || self.stacks.texts_mut().next().is_some()
            || self
                .pending
                .iter()
                .any(|pending| pending.blocked_on.is_some());
        if has_quotes || has_causes || session.next_event().index() < SHORT_SESSION {
            redaction.learn(session, store);
        }
        for finding in &self.findings {
            for event in finding.events.iter().take(CITED_EVENTS) {
                redaction.learn_event(*event, session, store);
            }
        }

        for finding in &mut self.findings {
            redaction.finding(finding);
        }
        for stacks in self.stacks.texts_mut() {
            redaction.apply(stacks);
        }
        for probe in &mut self.probes {
            redaction.apply(&mut probe.detail);
        }
        for text in self.host_table.iter_mut().flat_map(HostTable::texts_mut) {
            redaction.apply(text);
        }
        for tool in &mut self.tools {
            redaction.apply_to_name(&mut tool.name);
        }
        for peer in [
            &mut self.peers.server,
            &mut self.peers.client,
            &mut self.server_name,
        ]
        .into_iter()
        .flatten()
        {
            redaction.apply(peer);
        }
        if let Some(summary) = &mut self.first_turn {
            let totals = summary
                .totals
                .iter_mut()
                .filter_map(|(_, request)| request.as_mut());
            for request in totals.chain(&mut summary.result) {
                redaction.apply_to_request(request);
            }
        }
        for pending in &mut self.pending {
            redaction.apply_to_request(&mut pending.request);
            redaction.apply_to_cause(pending.blocked_on.as_mut());
        }
        self.redacted = redaction.count();
        if let Some(request) = self.calls.slowest_mut() {
            redaction.apply_to_request(request);
        }
        redaction.apply_to_cause(self.slowest_cause.as_mut());
        self.redacted_with_calls = redaction.count();
    }
}
