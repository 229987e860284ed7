//! One row of the timeline, as a line of text or a JSON object.

use serde::Serialize;
use unicode_width::UnicodeWidthStr as _;

use super::session::{Millis, ShownCause, ShownSession};
use crate::analysis::model::{
    CallId, EventId, EventKind, MessageId, Outcome, RowKind, TimelineRow, TurnPhase,
};
use crate::analysis::timeline::{self, EventSummary, SummaryTone};
use crate::protocol::{Json, JsonRpcId};
use crate::recording::EventSource;
use crate::text;

/// The most characters that a row has of a call's arguments, or of a result that is fine.
const MAX_VALUE_CHARS: usize = 60;
/// An argument keeps at least this many characters, so that a long one does not hide the next.
const MIN_ARGUMENT_CHARS: usize = 10;
/// The most characters of an error, and of the text of an event.
const MAX_TEXT_CHARS: usize = 160;
/// A longer id or title does not widen its column.
const MAX_ID_WIDTH: usize = 12;
const MAX_TITLE_WIDTH: usize = 36;

/// A call, a block of stderr or another event. The field names are keys in JSON.
#[derive(Serialize)]
pub(crate) struct ShownRow {
    /// `call`, `stderr` or `event`.
    kind: &'static str,
    /// The number of the row's first line in the recording.
    pub(super) event: u32,
    pub(super) time_ms: Option<Millis>,
    from: &'static str,
    #[serde(flatten)]
    pub(super) call: Option<CallFacts>,
    /// The method with its subject, or else what happened. The text is escaped.
    pub(super) title: String,
    /// The start of the arguments, of the answer or of the event's text. The text is escaped.
    summary: String,
    /// The rules that have a finding on this row, the most severe first.
    pub(super) rules: Vec<&'static str>,
}

/// What only the row of a call has.
#[derive(Serialize)]
pub(super) struct CallFacts {
    id: JsonRpcId,
    /// What `--id` takes.
    pub(super) label: String,
    method: String,
    /// The tool, prompt or resource.
    name: Option<String>,
    pub(super) outcome: &'static str,
    pub(super) duration_ms: Option<Millis>,
    pub(super) blocked_on: Option<ShownCause>,
}

/// The widths of the columns.
pub(crate) struct RowColumns {
    time: usize,
    id: usize,
    title: usize,
    outcome: usize,
}

impl ShownRow {
    pub(super) fn new(row: TimelineRow, session: &ShownSession) -> Self {
        let event = session.view.session().event(row.event);
        let marks = session.findings.marks(row);
        let mut shown = Self {
            kind: "event",
            event: session.line_of(row.event),
            time_ms: session.time_of(row.event),
            from: event.from.name(),
            call: None,
            title: String::new(),
            summary: String::new(),
            rules: marks.into_iter().map(|(rule, _)| rule.0).collect(),
        };
        if let RowKind::Call(call) = row.kind {
            shown.describe_call(call, session);
        } else {
            shown.describe_event(row.event, session);
        }
        shown
    }

    /// The row of a call. A later round or a poll gets the row of the call that it continues.
    pub(crate) fn of_request(request: CallId, session: &ShownSession) -> Self {
        let call = session.view.session().call_of(request);
        Self::new(session.view.row_of(call), session)
    }

    fn describe_event(&mut self, event: EventId, session: &ShownSession) {
        if session.view.session().event(event).kind == EventKind::Stderr {
            self.kind = "stderr";
        }
        let summary = EventSummary::of_row(&session.view, session.payloads, event);
        self.title = one_line(&session.redaction.text(&summary.title), MAX_TEXT_CHARS);
        // The title of an ordinary message already has the main facts of its payload.
        if summary.tone != SummaryTone::Text {
            self.summary = one_line(&session.redaction.text(&summary.excerpt), MAX_TEXT_CHARS);
        }
    }

    fn describe_call(&mut self, call: CallId, session: &ShownSession) {
        let request = session.view.session().call(call);
        let status = session.view.status(call);
        let redact = |text: &str| session.redaction.text(text);
        let cause = session.view.blocked_on(call);
        let cause = cause.map(|cause| session.cause(cause));

        let mut parts = Vec::new();
        parts.extend(arguments(call, session));
        parts.extend(answer(call, status.outcome, session));
        parts.extend(timeline::remark(&status).map(|remark| format!("({remark})")));
        if status.outcome != Outcome::Ok {
            if let Some(progress) = status.progress {
                let progress = one_line(&redact(&progress.to_string()), MAX_VALUE_CHARS);
                parts.push(format!("(progress {progress})"));
            }
            if let Some(shown) = &cause {
                parts.push(format!("({})", text::escape(&shown.cause.brief)));
            }
        }
        self.kind = "call";
        self.title = one_line(&redact(&timeline::request_label(request)), MAX_TEXT_CHARS);
        self.summary = parts.join(" ");
        self.call = Some(CallFacts {
            id: request.id.clone(),
            label: session.label(call),
            method: redact(&request.method),
            name: request.subject.as_deref().map(redact),
            outcome: status.client_outcome().name(),
            duration_ms: if status.is_measured {
                Some(Millis(status.took()))
            } else {
                None
            },
            blocked_on: cause,
        });
    }

    /// The row as one escaped line.
    pub(crate) fn line(&self, columns: &RowColumns) -> String {
        let time = self.time_ms.map(Millis::as_seconds).unwrap_or_default();
        let arrow = if self.from == EventSource::Client.name() {
            '→'
        } else if self.from == EventSource::Server.name() {
            '←'
        } else {
            '·'
        };
        let mut line = format!("{time:>width$} {arrow} ", width = columns.time);
        if let Some(call) = &self.call {
            let took = call.duration_ms.map(|took| text::duration(took.0));
            line += &format!(
                "{} {} {} {:>6}",
                text::pad(&call.label, columns.id),
                text::pad(&self.title, columns.title),
                text::pad(call.outcome, columns.outcome),
                took.unwrap_or_default()
            );
        } else {
            line += &format!("{} {}", text::pad("", columns.id), self.title);
        }
        if !self.summary.is_empty() {
            line += &format!("  {}", self.summary);
        }
        for rule in &self.rules {
            line += &format!(" [{rule}]");
        }
        line.trim_end().to_owned()
    }
}

impl RowColumns {
    /// For rows that are printed one by one.
    pub(crate) const FIXED: Self = Self {
        time: 8,
        id: 3,
        title: 26,
        outcome: 10,
    };

    pub(crate) fn fit(rows: &[ShownRow]) -> Self {
        let mut columns = Self {
            time: 0,
            id: 0,
            title: 0,
            outcome: 0,
        };
        for row in rows {
            let time = row.time_ms.map(Millis::as_seconds).unwrap_or_default();
            columns.time = columns.time.max(time.len());
            if let Some(call) = &row.call {
                columns.id = columns.id.max(call.label.width().min(MAX_ID_WIDTH));
                columns.title = columns.title.max(row.title.width().min(MAX_TITLE_WIDTH));
                columns.outcome = columns.outcome.max(call.outcome.len());
            }
        }
        columns
    }
}

/// Whether the outcome means that a call did not go well, or has not ended.
pub(super) fn needs_attention(outcome: Outcome) -> bool {
    !matches!(outcome, Outcome::Ok | Outcome::Streaming)
}

fn one_line(text: &str, limit: usize) -> String {
    text::escape(&text::shorten(text.trim(), limit)).into_owned()
}

/// A message's JSON without secrets. Secrets are replaced before anything is cut, because a cut may
/// separate a value from the key that marks it as secret.
pub(super) fn message_text(message: MessageId, session: &ShownSession) -> Option<String> {
    let json = session.payloads.message(message)?;
    Some(session.redaction.payload(json.view().text()))
}

/// The arguments of a tool or a prompt. If they are too long, the longest values are cut first.
fn arguments(call: CallId, session: &ShownSession) -> Option<String> {
    let message = message_text(session.view.session().request_message(call), session)?;
    let arguments = Json::parse(&message).ok()?.at(&["params", "arguments"])?;
    // Each member takes at least one character, so more members cannot fit.
    let members = arguments.members().take(MAX_VALUE_CHARS);
    let members: Vec<_> = members.map(|(key, value)| (key, value.compact())).collect();
    if members.is_empty() {
        return None;
    }
    let line_with = |limit: usize| {
        let parts = members.iter().map(|(key, value)| {
            let key = text::shorten(key, MAX_VALUE_CHARS);
            format!("\"{key}\":{}", text::shorten(value, limit))
        });
        format!("{{{}}}", Vec::from_iter(parts).join(","))
    };
    let mut lines = (MIN_ARGUMENT_CHARS..=MAX_VALUE_CHARS).rev().map(line_with);
    let fitting = lines.find(|line| line.chars().count() <= MAX_VALUE_CHARS);
    Some(one_line(
        &fitting.unwrap_or_else(|| line_with(MIN_ARGUMENT_CHARS)),
        MAX_VALUE_CHARS,
    ))
}

/// The start of an error, or of the result of a tool.
fn answer(call: CallId, outcome: Outcome, session: &ShownSession) -> Option<String> {
    let method = &session.view.session().call(call).method;
    if outcome == Outcome::Ok && TurnPhase::of(method) != TurnPhase::FirstCall {
        return None;
    }
    let message = message_text(session.view.answer_message(call)?, session)?;
    let message = Json::parse(&message).ok()?;
    let answer = match message.get("error").filter(|error| !error.is_null()) {
        Some(error) => match (error.get("code"), error.get_string("message")) {
            (Some(code), Some(text)) => format!("{} {text}", code.text()),
            _ => error.compact(),
        },
        None => result_text(message.get("result")?)?,
    };
    let limit = if needs_attention(outcome) {
        MAX_TEXT_CHARS
    } else {
        MAX_VALUE_CHARS
    };
    let words: Vec<_> = answer.split_whitespace().take(limit).collect();
    Some(format!("=> {}", one_line(&words.join(" "), limit)))
}

/// The first text of a tool's result, or else its structured content.
fn result_text(result: Json) -> Option<String> {
    // The answer to the poll of a task has the tool's result inside.
    let result = result.get("result").unwrap_or(result);
    let mut blocks = result.get("content").into_iter().flat_map(Json::items);
    match blocks.find_map(|block| block.get_string("text")) {
        Some(text) => Some(text.into_owned()),
        None => result.get("structuredContent").map(Json::compact),
    }
}
