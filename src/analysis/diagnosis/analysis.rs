//! A session together with its findings.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use tiny_sort::stable::sort_by_key;

use super::cited_calls::cited_calls;
use super::engine::RuleEngine;
use super::finding::{Finding, Severity};
use super::log::FindingLog;
use super::rule::{Rule, RuleProperty};
use super::rules::reconcile_first_turn;
use super::symptoms::KnownSymptoms;
use crate::analysis::model::{CallId, Cursor, EventId, Session, SessionView, TimelineRow};
use crate::recording::{Event, Header, LineLocation};

/// A session and its findings. Both grow as events are pushed.
#[derive(Default)]
pub(crate) struct Analysis {
    session: Session,
    engine: RuleEngine,
    log: FindingLog,
}

impl Analysis {
    pub(crate) fn new(header: Header) -> Self {
        Self {
            session: Session::new(header),
            ..Self::default()
        }
    }

    /// Adds the next line of the recording. `None` stands for a damaged line.
    pub(crate) fn push(&mut self, location: LineLocation, event: Option<&Event>) {
        self.session.fold(location, event, |session, folded| {
            self.engine.on_event(session, folded, &mut self.log);
        });
    }

    pub(crate) fn session(&self) -> &Session {
        &self.session
    }

    /// The findings that were known at `cursor`. This is cheap enough to call for each frame.
    pub(crate) fn findings(&self, cursor: Cursor) -> Findings<'_> {
        let view = self.session.at(cursor);
        let cursor_log = self.engine.at_cursor(view, &self.log);
        let mut list = self
            .log
            .findings_with(&cursor_log, view.cursor().next_event);
        let mut findings = Findings {
            list: Vec::new(),
            event_log: &self.log,
            cursor_log,
            view,
        };
        drop_no_connection_behind_stdio_cause(&mut list);
        drop_unanswered_behind_no_connection(&mut list);
        reconcile_first_turn(&mut list, &|finding| findings.cases(finding));
        let logs = [&self.log, &findings.cursor_log];
        KnownSymptoms { view, logs }.remove_from(&mut list);
        super::stack_place::add_stack_places(view, &mut list);
        sort_by_key(&mut list, |finding| {
            (Reverse(finding.severity), finding.events.first().copied())
        });
        findings.list = list;
        findings
    }
}

/// Removes `no-connection` if a rule for stdio names why the same request had no answer in time.
fn drop_no_connection_behind_stdio_cause(list: &mut Vec<Finding>) {
    let mut explained = Vec::new();
    for finding in list.iter() {
        if finding.rule.is(RuleProperty::StdioCause) && finding.severity == Severity::Error {
            explained.push(finding.events.first().copied());
        }
    }
    list.retain(|finding| {
        finding.rule != Rule::NO_CONNECTION || !explained.contains(&finding.events.first().copied())
    });
}

/// Removes the `unanswered` finding of a request that `no-connection` also names.
///
/// This cannot be decided when the request fails, because the client may still recover.
fn drop_unanswered_behind_no_connection(list: &mut Vec<Finding>) {
    let Some(no_connection) = list
        .iter()
        .find(|finding| finding.rule == Rule::NO_CONNECTION)
    else {
        return;
    };
    let cited = no_connection.events.clone();
    list.retain(|finding| {
        let is_cited = finding
            .events
            .first()
            .is_some_and(|request| cited.contains(request));
        let is_duplicate = finding.rule == Rule::UNANSWERED && finding.count == 1 && is_cited;
        !is_duplicate
    });
}

/// The findings at one cursor.
pub(crate) struct Findings<'a> {
    /// The most severe first, and otherwise in the order of their evidence.
    pub(crate) list: Vec<Finding>,
    /// What the events have proved.
    event_log: &'a FindingLog,
    /// What holds only at this cursor.
    cursor_log: FindingLog,
    view: SessionView<'a>,
}

impl Findings<'_> {
    /// The finding that names why the HTTP exchange of an event failed.
    pub(crate) fn cause_of(&self, event: EventId) -> Option<&Finding> {
        let symptoms = KnownSymptoms {
            view: self.view,
            logs: [self.event_log, &self.cursor_log],
        };
        self.list.get(symptoms.cause_of(event, &self.list)?)
    }

    /// The events of each case of a finding, without a limit. No case is empty, and the first
    /// event of a case is the one to look at.
    pub(crate) fn cases(&self, finding: &Finding) -> Vec<Vec<EventId>> {
        let Some(key) = finding.key else {
            return finding.events.iter().map(|event| vec![*event]).collect();
        };
        let end = self.view.cursor().next_event;
        let mut cases = self.event_log.cases(key, end);
        cases.extend(self.cursor_log.cases(key, end));
        cases
    }

    /// The events that a finding cites, and those of all its cases.
    pub(crate) fn all_evidence(&self, finding: &Finding) -> BTreeSet<EventId> {
        let mut events = BTreeSet::from_iter(self.cases(finding).into_iter().flatten());
        events.extend(&finding.events);
        events
    }

    /// Every call in the evidence of a finding.
    pub(crate) fn calls_of(&self, finding: &Finding) -> BTreeSet<CallId> {
        let events = self.all_evidence(finding).into_iter();
        events
            .flat_map(|event| cited_calls(self.view, finding, event))
            .collect()
    }

    /// For each call, those of `findings` that have the call in their evidence.
    pub(crate) fn by_call<'f>(&self, findings: &'f [Finding]) -> HashMap<CallId, Vec<&'f Finding>> {
        let mut by_call: HashMap<_, Vec<_>> = HashMap::new();
        for finding in findings {
            for call in self.calls_of(finding) {
                by_call.entry(call).or_default().push(finding);
            }
        }
        by_call
    }

    /// Whether all cases of a finding are from before the server's latest restart.
    pub(crate) fn is_past(&self, finding: &Finding) -> bool {
        let start = self.view.latest_start();
        let end = self.view.cursor().next_event;
        // A finding cites only its first cases, so the logs are asked about the last one.
        let last_logged = [self.event_log, &self.cursor_log]
            .into_iter()
            .filter_map(|log| log.last_case(finding.key?, end));
        let last = finding.events.iter().copied().chain(last_logged).max();
        last.is_some_and(|last| last < start)
    }

    /// The findings that are not [past](Self::is_past).
    pub(crate) fn current(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.list.iter().filter(|finding| !self.is_past(finding))
    }

    /// The rules that mark a row of the timeline, the most severe first.
    pub(crate) fn marks(&self, row: TimelineRow) -> Vec<(Rule, Severity)> {
        let end = self.view.cursor().next_event;
        let mut marks: Vec<_> = self.event_log.marks(row, end).collect();
        marks.extend(self.cursor_log.marks(row, end));
        // A finding that names the cause may have replaced the findings about its symptoms.
        marks.retain(|(rule, _)| {
            let may_be_replaced = rule.is(RuleProperty::Symptom) || *rule == Rule::CLOSED_EARLY;
            !may_be_replaced || self.list.iter().any(|finding| finding.rule == *rule)
        });
        sort_by_key(&mut marks, |(rule, severity)| (*rule, Reverse(*severity)));
        marks.dedup_by_key(|(rule, _)| *rule);
        sort_by_key(&mut marks, |(_, severity)| Reverse(*severity));
        marks
    }
}
