//! The timeline and its events as text, which the Markdown and the HTML export share.

use std::ops::Range;
use std::time::Duration;

use super::excerpt::SessionExcerpt;
use crate::analysis::diagnosis::{Rule, Severity};
use crate::analysis::model::{EventId, Outcome, RowKind, TimelineRow};
use crate::analysis::timeline::{self, EventSummary, SummaryTone};
use crate::protocol::Json;
use crate::recording::{EventBody, EventSource, Marker};
use crate::text;

/// The most rows that show what the server was waiting for.
const MAX_CAUSES: usize = 200;

/// One row of the timeline, in words. The texts are escaped for a terminal.
pub(super) struct TimelineLine {
    pub(super) row: TimelineRow,
    pub(super) from: EventSource,
    /// When the row began and ended, if the recording shows that.
    pub(super) span: Option<Range<Duration>>,
    pub(super) id: String,
    pub(super) label: String,
    /// A remark on a call, or the start of an event's payload.
    pub(super) detail: String,
    pub(super) outcome: Option<Outcome>,
    pub(super) took: Option<Duration>,
    pub(super) tone: SummaryTone,
    /// The rules that have a finding on this row, the most severe first.
    pub(super) marks: Vec<(Rule, Severity)>,
}

impl TimelineLine {
    /// A line for each selected row.
    pub(super) fn all(excerpt: &SessionExcerpt) -> Vec<Self> {
        let findings = excerpt.exact_analysis.findings(excerpt.view.cursor());
        let line_of = |row: &TimelineRow| Self::new(excerpt, *row, findings.marks(*row));
        let mut lines: Vec<_> = excerpt.rows.iter().map(line_of).collect();
        Self::add_causes(&mut lines, excerpt);
        lines
    }

    /// Adds what the server was waiting for to the calls that did not go well.
    fn add_causes(lines: &mut [Self], excerpt: &SessionExcerpt) {
        let mut sampled = Vec::new();
        let mut calls = Vec::new();
        for line in lines {
            if let RowKind::Call(call) = line.row.kind
                && line.outcome != Some(Outcome::Ok)
                && calls.len() < MAX_CAUSES
                && excerpt.view.sample_of(call).is_some()
            {
                sampled.push(line);
                calls.push(call);
            }
        }
        for (line, cause) in sampled.into_iter().zip(excerpt.view.blocked_on_all(&calls)) {
            if let Some(cause) = cause {
                let detail = format!("{} {}", line.detail, text::escape(&cause.brief));
                line.detail = detail.trim_start().to_owned();
            }
        }
    }

    fn new(excerpt: &SessionExcerpt, row: TimelineRow, marks: Vec<(Rule, Severity)>) -> Self {
        let session = excerpt.session();
        let event = session.event(row.event);
        let mut span = event.time()..event.time();
        let mut line = Self {
            row,
            from: event.from,
            span: None,
            id: String::new(),
            label: String::new(),
            detail: String::new(),
            outcome: None,
            took: None,
            tone: SummaryTone::Dim,
            marks,
        };
        match row.kind {
            RowKind::Gap => {
                let silence = excerpt.view.before(row.event).silence();
                span.start -= silence;
                line.from = EventSource::Recorder;
                line.took = Some(silence);
                line.label = if session.may_lack_messages(row.event.next()) {
                    "nothing recorded".to_owned()
                } else {
                    "silence".to_owned()
                };
            }
            RowKind::Event => {
                let summary = EventSummary::of_row(&excerpt.view, excerpt.payloads(), row.event);
                line.label = summary.title;
                line.tone = summary.tone;
                // The title of an ordinary message already has the main facts of its payload.
                if summary.tone != SummaryTone::Text {
                    line.detail = summary.excerpt;
                }
            }
            RowKind::Call(call) => {
                let status = excerpt.view.status(call);
                line.id = timeline::id_label(session.call(call));
                line.label = timeline::request_label(session.call(call));
                line.detail = timeline::remark(&status).unwrap_or_default();
                line.outcome = Some(status.client_outcome());
                line.tone = tone_of(status.client_outcome());
                if status.is_measured {
                    span = status.start..status.end;
                    line.took = Some(status.took());
                }
            }
        }
        if session.is_timed() {
            line.span = Some(span);
        }
        line
    }

    /// Whether the row shows a warning, an error or a call that still waits, or has a finding.
    pub(super) fn needs_attention(&self) -> bool {
        matches!(self.tone, SummaryTone::Warning | SummaryTone::Error)
            || self.outcome == Some(Outcome::Pending)
            || !self.marks.is_empty()
    }

    /// The row's start in seconds. Empty if the time is not known.
    pub(super) fn time(&self) -> String {
        match &self.span {
            Some(span) => text::seconds(span.start),
            None => String::new(),
        }
    }

    pub(super) fn arrow(&self) -> &'static str {
        match self.from {
            EventSource::Client => "→",
            EventSource::Server => "←",
            EventSource::Stderr | EventSource::Recorder => "·",
        }
    }
}

fn tone_of(outcome: Outcome) -> SummaryTone {
    match outcome {
        Outcome::Ok => SummaryTone::Text,
        Outcome::Cancelled | Outcome::Unknown => SummaryTone::Dim,
        Outcome::Pending | Outcome::Streaming | Outcome::InputRequired => SummaryTone::Stream,
        Outcome::ToolError | Outcome::Late => SummaryTone::Warning,
        Outcome::Error | Outcome::TimedOut | Outcome::Unanswered => SummaryTone::Error,
    }
}

/// The range of time that the bars of a waterfall chart cover. It is never empty.
pub(super) struct TimeAxis(pub(super) Range<Duration>);

impl TimeAxis {
    /// `None` if the lines have no times, or all have the same time.
    pub(super) fn of(lines: &[TimelineLine]) -> Option<Self> {
        let spans = || lines.iter().filter_map(|line| line.span.as_ref());
        let start = spans().map(|span| span.start).min()?;
        let end = spans().map(|span| span.end).max()?;
        if start < end {
            Some(Self(start..end))
        } else {
            None
        }
    }

    /// Where a time lies on the axis, from 0 to 1.
    pub(super) fn fraction(&self, time: Duration) -> f64 {
        let Range { start, end } = self.0;
        let fraction = time.saturating_sub(start).div_duration_f64(end - start);
        fraction.min(1.0)
    }
}

/// An event's line number, time, sender and title, in one escaped line.
pub(super) fn caption(excerpt: &SessionExcerpt, event: EventId) -> String {
    let indexed = excerpt.session().event(event);
    let title = EventSummary::read(excerpt.payloads(), event).title;
    let mut parts = vec![format!("line {}", excerpt.line_number(event))];
    if excerpt.session().is_timed() {
        parts.push(format!("{}s", text::seconds(indexed.time())));
    }
    if title != indexed.from.name() {
        parts.push(indexed.from.name().to_owned());
    }
    parts.push(title);
    parts.join(" · ")
}

/// How a JSON payload is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JsonLayout {
    AsWritten,
    Indented,
}

/// At most `limit` characters of an event's payload or HTTP headers, with control characters escaped.
pub(super) fn content(
    excerpt: &SessionExcerpt,
    event: EventId,
    layout: JsonLayout,
    limit: usize,
) -> Option<String> {
    let payloads = excerpt.payloads();
    let content = payloads.with_event(event, |event| match event.body {
        EventBody::Payload(payload) => {
            let text = text::decode(&payload.bytes);
            if layout == JsonLayout::Indented
                && text.len() <= limit
                && let Ok(json) = Json::parse(&text)
            {
                return Some(json.pretty());
            }
            Some(text.to_string())
        }
        EventBody::Marker(Marker::Http(head)) => {
            let headers = head.headers.iter();
            let lines = headers.map(|(name, value)| format!("{name}: {value}\n"));
            Some(lines.collect())
        }
        EventBody::Marker(Marker::Stacks(stacks)) => Some(timeline::stack_block(&stacks)),
        EventBody::Marker(_) => None,
    })??;
    let content = content.trim_end();
    let shown = text::escape_block(&text::shorten(content, limit));
    let is_shortened = content.chars().nth(limit).is_some();
    if is_shortened {
        let size = text::size(excerpt.session().event(event).size.into());
        Some(format!("{shown} ({size} in all)"))
    } else {
        Some(shown)
    }
}
