//! How findings are marked outside the Findings tab, and where playback stops for them.

use ratatui::text::Span;

use crate::analysis::diagnosis::{Finding, Rule, Severity};
use crate::analysis::model::{Cursor, EventId};
use crate::text;
use crate::tui::theme::{StyleRole, Theme};

/// The sign of a severity, so that the user need not rely on its colour.
pub(in crate::tui) fn sign(severity: Severity) -> char {
    match severity {
        Severity::Info => 'i',
        Severity::Warning => '!',
        Severity::Error => '✗',
    }
}

/// The sign of a severity followed by `text`, in the severity's colour.
pub(in crate::tui) fn span(severity: Severity, text: &str, theme: &Theme) -> Span<'static> {
    let text = format!("{} {text}", sign(severity));
    Span::styled(
        text.trim_end().to_owned(),
        theme[StyleRole::of_severity(severity)].bold(),
    )
}

/// The label of a timeline row: the first of its rules, which is the most severe, and how many follow.
pub(in crate::tui) fn label(rules: &[(Rule, Severity)], theme: &Theme) -> Option<Span<'static>> {
    let ((rule, severity), others) = rules.split_first()?;
    let text = match others.len() {
        0 => rule.to_string(),
        count => format!("{rule} +{count}"),
    };
    Some(span(*severity, &text, theme))
}

/// A finding on one line.
pub(in crate::tui) fn headline(finding: &Finding) -> String {
    format!(
        "{} {}: {}",
        sign(finding.severity),
        finding.rule,
        finding.message
    )
}

/// The numbers of errors and warnings, as `2 errors` if `in_words` and otherwise as `✗2`.
pub(in crate::tui) fn count_spans<'a>(
    findings: impl Iterator<Item = &'a Finding> + Clone,
    in_words: bool,
    theme: &Theme,
) -> Vec<Span<'static>> {
    let mut spans = Vec::new();
    for severity in [Severity::Error, Severity::Warning] {
        let count = findings
            .clone()
            .filter(|finding| finding.severity == severity)
            .count();
        if count == 0 {
            continue;
        }
        let text = if in_words {
            format!(" {} ", text::count(count, severity.name()))
        } else {
            format!(" {}{count}", sign(severity))
        };
        spans.push(Span::styled(
            text,
            theme[StyleRole::of_severity(severity)].bold(),
        ));
    }
    spans
}

/// Identifies a finding from one frame to the next, while the list of findings changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FindingIdentity {
    pub(super) rule: Rule,
    first_event: Option<EventId>,
}

impl FindingIdentity {
    pub(super) fn of(finding: &Finding) -> Self {
        Self {
            rule: finding.rule,
            first_event: finding.events.first().copied(),
        }
    }
}

/// A position in the order in which playback reaches the findings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::tui) struct FindingPosition {
    next_event: EventId,
    /// Orders the findings that playback reaches at the same moment.
    finding: Option<FindingIdentity>,
}

impl FindingPosition {
    /// The moment at which the last event of a finding's evidence has happened.
    pub(in crate::tui) fn of(finding: &Finding) -> Self {
        let last_event = finding.events.iter().max();
        Self {
            next_event: last_event.map_or(EventId::FIRST, |last| last.next()),
            finding: Some(FindingIdentity::of(finding)),
        }
    }

    /// The position after the findings that the cursor has reached, and before all others.
    pub(in crate::tui) fn at(cursor: Cursor) -> Self {
        Self {
            next_event: cursor.next_event.next(),
            finding: None,
        }
    }

    /// The first event that has not happened at this position.
    pub(in crate::tui) fn next_event(self) -> EventId {
        self.next_event
    }

    /// The next or the previous finding. At either end, the search wraps around.
    pub(in crate::tui) fn neighbour(
        self,
        findings: &[Finding],
        forward: bool,
    ) -> Option<(Self, &Finding)> {
        let positions = findings.iter().map(|finding| (Self::of(finding), finding));
        // The first part of each key ranks the findings that need a wrap-around last.
        if forward {
            positions.min_by_key(|(position, _)| (*position <= self, *position))
        } else {
            positions.max_by_key(|(position, _)| (*position < self, *position))
        }
    }
}
