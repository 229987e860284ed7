//! Where checks put their findings.
//!
//! The log merges repeats of one cause, and remembers the event at which each finding became known,
//! so that playback shows what was known at that time. A check writes through a [`FindingSink`].

use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::Hash;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::finding::{Finding, FindingKey, Severity};
use super::hash::hash_of;
use super::rule::Rule;
use super::wait_cause::add_wait_cause;
use crate::analysis::model::{CallId, EventId, History, HttpExchangeId, SessionView, TimelineRow};
use crate::recording::EventSource;
use crate::text;

/// The most causes of one rule that get their own findings. Further causes share one finding, so
/// that the list stays readable.
const MAX_CAUSES: usize = 25;
/// The most events that a finding cites.
pub(super) const MAX_EVIDENCE: usize = 20;

/// All that the checks have reported.
#[derive(Default)]
pub(super) struct FindingLog {
    entries: Vec<LoggedFinding>,
    /// The position in `entries` of each finding that has not been withdrawn.
    positions: HashMap<FindingKey, usize>,
    /// How many findings each rule has, for [`MAX_CAUSES`].
    cause_counts: HashMap<Rule, usize>,
    /// The event at which a row got a mark, by the row, the entry's position and the severity.
    marks: BTreeMap<(TimelineRow, usize, Severity), EventId>,
    /// The calls whose failure a rule has explained, so that no more general rule reports them.
    explained: HashSet<CallId>,
    /// The rule that names why an HTTP exchange failed. Later evidence may name another rule.
    symptoms: HashMap<HttpExchangeId, History<Rule>>,
}

/// One finding, and how it changed over time.
struct LoggedFinding {
    key: FindingKey,
    /// The texts and evidence of the worst case so far. Each worse case adds a version.
    versions: History<Finding>,
    /// The first cited event of each case.
    cases: History<EventId>,
    /// The further events that cases cite, each with the position of its case.
    further_events: History<(usize, EventId)>,
    /// The event at which a check took the finding back.
    withdrawn: Option<EventId>,
}

impl FindingLog {
    /// The findings that were known before the event `end`, merged with those of `other`.
    pub(super) fn findings_with(&self, other: &Self, end: EventId) -> Vec<Finding> {
        let mut merged: Vec<(FindingKey, Finding)> = Vec::new();
        for entry in self.entries.iter().chain(&other.entries) {
            let Some(mut finding) = entry.finding_before(end) else {
                continue;
            };
            let Some((_, known)) = merged.iter_mut().find(|(key, _)| *key == entry.key) else {
                merged.push((entry.key, finding));
                continue;
            };
            if is_worse(finding.severity, finding.duration, known) {
                std::mem::swap(known, &mut finding);
            }
            known.count += finding.count;
            add_evidence(&mut known.events, finding.events);
        }
        merged.into_iter().map(|(_, finding)| finding).collect()
    }

    /// The events of each case of a finding that was known before the event `end`.
    pub(super) fn cases(&self, key: FindingKey, end: EventId) -> Vec<Vec<EventId>> {
        let mut cases = Vec::new();
        for entry in &self.entries {
            if entry.key != key || entry.was_withdrawn_before(end) {
                continue;
            }
            let first_case = cases.len();
            let first_events = entry.cases.all_before(end).iter();
            cases.extend(first_events.map(|(_, event)| vec![*event]));
            for (_, (position, event)) in entry.further_events.all_before(end) {
                cases[first_case + position].push(*event);
            }
        }
        cases
    }

    /// The first event of each of the [`cases`](Self::cases), without a copy of them.
    pub(super) fn first_events(
        &self,
        key: FindingKey,
        end: EventId,
    ) -> impl Iterator<Item = EventId> {
        self.entries
            .iter()
            .filter(move |entry| entry.key == key && !entry.was_withdrawn_before(end))
            .flat_map(move |entry| entry.cases.all_before(end))
            .map(|(_, event)| *event)
    }

    /// The first event of a finding's last case that was known before the event `end`.
    pub(super) fn last_case(&self, key: FindingKey, end: EventId) -> Option<EventId> {
        let entry = self
            .entries
            .iter()
            .rfind(|entry| entry.key == key && !entry.cases.all_before(end).is_empty())?;
        entry.cases.last_before(end).copied()
    }

    /// The marks that a row of the timeline had before the event `end`.
    pub(super) fn marks(
        &self,
        row: TimelineRow,
        end: EventId,
    ) -> impl Iterator<Item = (Rule, Severity)> {
        let marks = self
            .marks
            .range((row, 0, Severity::Info)..=(row, usize::MAX, Severity::Error));
        marks.filter_map(move |((_, position, severity), marked_at)| {
            let entry = &self.entries[*position];
            let is_shown = *marked_at < end && !entry.was_withdrawn_before(end);
            is_shown.then_some((entry.key.rule, *severity))
        })
    }

    /// The rule that had named the cause behind an HTTP exchange before the event `end`.
    pub(super) fn cause_of(&self, exchange: HttpExchangeId, end: EventId) -> Option<Rule> {
        self.symptoms.get(&exchange)?.last_before(end).copied()
    }

    /// The position of the entry for `key`. The entry is added if there is none.
    fn position_of(&mut self, mut key: FindingKey) -> usize {
        let cause_count = self.cause_counts.entry(key.rule).or_default();
        if *cause_count >= MAX_CAUSES && !self.positions.contains_key(&key) {
            key.cause = 0;
        }
        *self.positions.entry(key).or_insert_with(|| {
            *cause_count += 1;
            self.entries.push(LoggedFinding {
                key,
                versions: History::default(),
                cases: History::default(),
                further_events: History::default(),
                withdrawn: None,
            });
            self.entries.len() - 1
        })
    }
}

impl LoggedFinding {
    fn was_withdrawn_before(&self, end: EventId) -> bool {
        self.withdrawn.is_some_and(|withdrawn| withdrawn < end)
    }

    /// Adds one case. `events` must not be empty.
    fn add_case(&mut self, known_at: EventId, events: &[EventId]) {
        let position = self.cases.all_before(known_at.next()).len();
        self.cases.push(known_at, events[0]);
        for event in &events[1..] {
            self.further_events.push(known_at, (position, *event));
        }
    }

    /// The finding as it was before the event `end`, with its count and its evidence.
    fn finding_before(&self, end: EventId) -> Option<Finding> {
        if self.was_withdrawn_before(end) {
            return None;
        }
        let mut finding = self.versions.last_before(end)?.clone();
        let cases = self.cases.all_before(end);
        finding.count = cases.len();
        add_evidence(&mut finding.events, cases.iter().map(|(_, event)| *event));
        Some(finding)
    }
}

/// Whether a case is more severe than a known finding, or as severe with a longer wait.
fn is_worse(severity: Severity, duration: Option<Duration>, known: &Finding) -> bool {
    (severity, duration) > (known.severity, known.duration)
}

/// Adds the events that `evidence` lacks, up to [`MAX_EVIDENCE`] in all.
fn add_evidence(evidence: &mut Vec<EventId>, more: impl IntoIterator<Item = EventId>) {
    for event in more.into_iter().take(MAX_EVIDENCE) {
        if evidence.len() < MAX_EVIDENCE && !evidence.contains(&event) {
            evidence.push(event);
        }
    }
}

/// A check's access to the log. All that the check writes counts as known from `known_at` on.
pub(super) struct FindingSink<'a> {
    log: &'a mut FindingLog,
    /// Another log, whose explained calls count too.
    earlier_log: Option<&'a FindingLog>,
    view: SessionView<'a>,
    /// The last event of the view.
    known_at: EventId,
}

impl<'a> FindingSink<'a> {
    pub(super) fn new(
        log: &'a mut FindingLog,
        earlier_log: Option<&'a FindingLog>,
        view: SessionView<'a>,
        known_at: EventId,
    ) -> Self {
        Self {
            log,
            earlier_log,
            view,
            known_at,
        }
    }

    /// Begins a finding about `event`, with `side` at fault.
    ///
    /// Two findings of one cause about the same row of the timeline count as one case.
    pub(super) fn finding(
        &mut self,
        severity: Severity,
        rule: Rule,
        side: EventSource,
        event: EventId,
    ) -> FindingBuilder<'_, 'a> {
        FindingBuilder {
            sink: self,
            severity,
            key: FindingKey {
                rule,
                side,
                cause: 0,
            },
            events: vec![event],
            row: None,
            duration: None,
            places: Vec::new(),
            has_proven_cause: false,
        }
    }

    pub(super) fn error(
        &mut self,
        rule: Rule,
        side: EventSource,
        event: EventId,
    ) -> FindingBuilder<'_, 'a> {
        self.finding(Severity::Error, rule, side, event)
    }

    pub(super) fn warning(
        &mut self,
        rule: Rule,
        side: EventSource,
        event: EventId,
    ) -> FindingBuilder<'_, 'a> {
        self.finding(Severity::Warning, rule, side, event)
    }

    pub(super) fn info(
        &mut self,
        rule: Rule,
        side: EventSource,
        event: EventId,
    ) -> FindingBuilder<'_, 'a> {
        self.finding(Severity::Info, rule, side, event)
    }

    /// Takes back the findings of a rule that first appeared at the event `since` or later.
    pub(super) fn withdraw(&mut self, rule: Rule, side: EventSource, since: EventId) {
        let log = &mut *self.log;
        for entry in log.entries.iter_mut().rev() {
            if !entry.cases.all_before(since).is_empty() {
                break;
            }
            if entry.key.rule == rule && entry.key.side == side && entry.withdrawn.is_none() {
                entry.withdrawn = Some(self.known_at);
                log.positions.remove(&entry.key);
                // Otherwise a client that retries often would use up the rule's causes.
                if let Some(count) = log.cause_counts.get_mut(&rule) {
                    *count = count.saturating_sub(1);
                }
            }
        }
    }

    /// Notes that a rule accounts for a call's failure, so that more general rules skip the call.
    pub(super) fn mark_explained(&mut self, call: CallId) {
        self.log.explained.insert(call);
    }

    /// Notes that `rule` names why an HTTP exchange failed. While that rule has a finding, the
    /// general findings about the exchange are left out.
    pub(super) fn mark_symptom(&mut self, exchange: HttpExchangeId, rule: Rule) {
        let causes = self.log.symptoms.entry(exchange).or_default();
        if causes.latest() != Some(&rule) {
            causes.push(self.known_at, rule);
        }
    }

    /// Whether a check has called [`Self::mark_symptom`] for an HTTP exchange.
    pub(super) fn is_symptom(&self, exchange: HttpExchangeId) -> bool {
        self.log.symptoms.contains_key(&exchange)
    }

    /// Whether a check has called [`Self::mark_explained`] for a call.
    pub(super) fn is_explained(&self, call: CallId) -> bool {
        self.log.explained.contains(&call)
            || self
                .earlier_log
                .is_some_and(|log| log.explained.contains(&call))
    }
}

/// A finding that is being built. [`FindingBuilder::report`] adds its texts and logs it.
#[must_use]
pub(super) struct FindingBuilder<'s, 'a> {
    sink: &'s mut FindingSink<'a>,
    severity: Severity,
    key: FindingKey,
    /// Never empty.
    events: Vec<EventId>,
    row: Option<TimelineRow>,
    duration: Option<Duration>,
    places: Vec<String>,
    has_proven_cause: bool,
}

impl FindingBuilder<'_, '_> {
    /// Adds events to the evidence.
    pub(super) fn citing(mut self, events: impl IntoIterator<Item = EventId>) -> Self {
        self.events.extend(events);
        self
    }

    /// Sets the wait that was measured.
    pub(super) fn with_duration(mut self, duration: Duration) -> Self {
        self.duration = Some(duration);
        self
    }

    /// Sets [`Finding::places`].
    pub(super) fn at_places(mut self, places: Vec<String>) -> Self {
        self.places = places;
        self
    }

    /// Says whether the messages or stderr show the cause. If so, samples do not change
    /// the advice.
    pub(super) fn with_proven_cause(mut self, is_proven: bool) -> Self {
        self.has_proven_cause = is_proven;
        self
    }

    /// Keeps the finding apart from those of the same rule that have another cause.
    pub(super) fn caused_by(mut self, cause: impl Hash) -> Self {
        self.key.cause = hash_of(cause);
        self
    }

    /// Marks this row of the timeline, in place of the row of the first event.
    pub(super) fn marking(mut self, row: TimelineRow) -> Self {
        self.row = Some(row);
        self
    }

    /// Logs the finding, unless the recording lacks what the rule needs, or the failure was injected.
    ///
    /// The texts are formatted only if this is the worst case of its cause so far.
    pub(super) fn report(self, message: impl Display, advice: impl Display) {
        let view = self.sink.view;
        let session = view.session();
        let known_at = self.sink.known_at;
        if !self.key.rule.can_judge(session, known_at.next()) {
            return;
        }
        let is_injected = |event: &EventId| session.failed_by_fault(*event);
        if self.events.iter().any(is_injected) && self.key.rule.reports_failure() {
            return;
        }
        let duration = if session.has_durations() {
            self.duration
        } else {
            None
        };
        let first_event = self.events[0];
        let row = self.row.unwrap_or_else(|| session.row_showing(first_event));

        let log = &mut *self.sink.log;
        let position = log.position_of(self.key);
        let entry = &mut log.entries[position];
        let marks_on_row = (row, position, Severity::Info)..=(row, position, Severity::Error);
        if log.marks.range(marks_on_row).next().is_none() {
            entry.add_case(known_at, &self.events);
        }
        log.marks
            .entry((row, position, self.severity))
            .or_insert(known_at);

        let worst = entry.versions.latest();
        if worst.is_none_or(|worst| is_worse(self.severity, duration, worst)) {
            let mut events = vec![first_event];
            add_evidence(&mut events, self.events);
            let mut finding = Finding {
                key: Some(self.key),
                rule: self.key.rule,
                severity: self.severity,
                side: self.key.side,
                events,
                duration,
                message: text::escape(&message.to_string()).into_owned(),
                advice: text::escape(&advice.to_string()).into_owned(),
                count: 1,
                places: self.places,
                blocked_on: None,
            };
            let own_advice = finding.advice.clone();
            add_wait_cause(&mut finding, view);
            if self.has_proven_cause {
                finding.advice = own_advice;
            }
            entry.versions.push(known_at, finding);
        }
    }
}
