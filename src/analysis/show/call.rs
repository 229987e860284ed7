//! One call with all that belongs to it, as data without secrets.

use serde::Serialize;
use serde_json::value::RawValue;

use super::labels;
use super::row::{ShownRow, message_text};
use super::session::{Millis, ShownFinding, ShownSession};
use crate::analysis::model::{CallId, CallStderr, EventId, EventKind, RowKind, TimelineRow};
use crate::analysis::timeline::{self, CallStory, EventSummary};
use crate::protocol::Json;
use crate::recording::Marker;
use crate::text;

/// One call, as `show --id` prints it. The field names are keys in JSON.
#[derive(Serialize)]
pub(crate) struct ShownCall {
    path: String,
    #[serde(flatten)]
    pub(super) row: ShownRow,
    /// The client's name and version.
    pub(super) client: Option<String>,
    /// The id of the server's process.
    pub(super) pid: Option<u32>,
    pub(super) deadline_ms: Option<Millis>,
    /// How long the call waited for input from the client or the user.
    pub(super) input_ms: Option<Millis>,
    /// The status of the call's task.
    pub(super) task: Option<String>,
    pub(super) request: Option<ShownPayload>,
    /// The final answer, or until then the last interim result.
    pub(super) response: Option<ShownPayload>,
    pub(super) progress: Vec<CallEvent>,
    /// Rounds, polls, cancellations, HTTP heads and the like.
    pub(super) events: Vec<CallEvent>,
    pub(super) stderr: Vec<String>,
    /// How many earlier lines of stderr were not examined.
    pub(super) earlier_stderr_lines: usize,
    pub(super) stacks: Option<ShownStacks>,
    /// The other rows of the same connection that began while the call ran.
    pub(super) meanwhile: Vec<ShownRow>,
    pub(super) findings: Vec<ShownFinding>,
    /// The labels of the other requests that have the same JSON-RPC id.
    pub(super) same_id: Vec<String>,
    /// How many different secrets were replaced.
    redacted: usize,
}

/// A payload as its sender wrote it, without the white space of JSON.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum ShownPayload {
    Json(Box<RawValue>),
    Text(String),
}

/// The stacks during a call, as escaped text. JSON has only the whole text.
#[derive(Serialize)]
#[serde(transparent)]
pub(super) struct ShownStacks {
    pub(super) whole: String,
    #[serde(skip)]
    pub(super) short: String,
    /// How many frames only the whole text has.
    #[serde(skip)]
    pub(super) frames_left_out: usize,
}

/// Something that happened in a call.
#[derive(Serialize)]
pub(super) struct CallEvent {
    /// The number of the event's line in the recording.
    event: u32,
    /// The time since the request.
    pub(super) after_ms: Option<Millis>,
    pub(super) from: &'static str,
    /// The text is escaped.
    pub(super) title: String,
    /// Set for a request or a response.
    pub(super) message: Option<ShownPayload>,
}

impl ShownCall {
    /// The call that `request` begins or continues. `path` names the recording.
    pub(crate) fn new(request: CallId, session: &ShownSession, path: &str) -> Self {
        let view = &session.view;
        let redact = |text: &str| session.redaction.text(text);
        let call = view.session().call_of(request);
        let record = view.session().call(call);
        let story = CallStory::new(view, session.payloads, call);
        let status = &story.status;
        let describe = |events: &[EventId]| {
            let events = events.iter();
            events
                .map(|event| CallEvent::new(*event, call, session))
                .collect()
        };
        let mut by_call = session.findings.by_call(&session.findings.list);
        let findings = by_call.remove(&call).unwrap_or_default();
        let same_id = labels::with_same_id(request, view).into_iter();
        let has_input_time = status.is_measured && status.state.last_input_wait.is_some();
        let process = view.before(story.request).process();
        // The deadline, the cause of a wait and the stacks have fields of their own.
        let mut events = story.other_events.clone();
        events.retain(|event| {
            !matches!(
                session.payloads.marker(*event),
                Some(Marker::Deadline { .. } | Marker::Sample(_) | Marker::Stacks(_))
            )
        });
        let mut shown = Self {
            path: redact(path),
            row: ShownRow::of_request(call, session),
            client: view.client_of_call(call).map(redact),
            pid: process.and_then(|process| process.pid),
            deadline_ms: record.limit().map(Millis),
            input_ms: if has_input_time {
                Some(Millis(status.input_time()))
            } else {
                None
            },
            task: status.state.task.map(|(_, summary)| redact(summary)),
            request: ShownPayload::of(story.request, call, session),
            response: story
                .response
                .and_then(|event| ShownPayload::of(event, call, session)),
            progress: describe(&story.progress),
            events: describe(&events),
            stderr: stderr_lines(&story.stderr, session),
            earlier_stderr_lines: story.stderr.earlier_lines,
            stacks: ShownStacks::during(call, session),
            meanwhile: rows_during(call, &story.other_events, session),
            findings: findings
                .into_iter()
                .map(|finding| session.finding(finding))
                .collect(),
            same_id: same_id.map(|other| session.label(other)).collect(),
            redacted: 0,
        };
        shown.redacted = session.redaction.count();
        shown
    }
}

/// The lines of stderr that belong to a call, without secrets. They are not escaped.
pub(super) fn stderr_lines(stderr: &CallStderr, session: &ShownSession) -> Vec<String> {
    let mut lines = Vec::new();
    for block in &stderr.blocks {
        let text = session.redaction.payload(&block.text(session.payloads));
        lines.extend(text.lines().map(str::to_owned));
    }
    lines
}

/// The other rows of the call's connection that began while the call ran. A listen gets none,
/// because it lasts for the whole session.
fn rows_during(call: CallId, own_events: &[EventId], session: &ShownSession) -> Vec<ShownRow> {
    let view = &session.view;
    let model = view.session();
    if model.call(call).is_listen() {
        return Vec::new();
    }
    let status = view.status(call);
    let connection = model.connection_of_call(call);
    let rows = view.rows();
    let later = &rows[rows.partition_point(|row| *row <= view.row_of(call))..];
    let is_during = |row: &&TimelineRow| match status.answer {
        Some(answer) => row.event < answer,
        None => model.event(row.event).time() <= status.end,
    };
    let is_other = |row: &&TimelineRow| {
        row.kind != RowKind::Gap
            && model.event(row.event).kind != EventKind::Stderr
            && own_events.binary_search(&row.event).is_err()
            && model.call_in(**row) != Some(call)
            && model.connection_of(row.event) == connection
    };
    let others = later.iter().take_while(is_during).filter(is_other);
    others.map(|row| ShownRow::new(*row, session)).collect()
}

impl ShownStacks {
    pub(super) fn during(call: CallId, session: &ShownSession) -> Option<Self> {
        let (_, stacks) = session.view.stacks_during(call)?;
        let (short, frames_left_out) = timeline::short_stack_block(stacks);
        Some(Self {
            whole: session.redaction.text(&timeline::stack_block(stacks)),
            short: session.redaction.text(&short),
            frames_left_out,
        })
    }
}

impl ShownPayload {
    /// What `event` holds for `call`. If the event is a batch, that is only the call's own message.
    fn of(event: EventId, call: CallId, session: &ShownSession) -> Option<Self> {
        let model = session.view.session();
        let mut messages = model.messages_in(event);
        let own =
            messages.find(|message| message.call.is_some_and(|own| model.call_of(own) == call));
        let text = match own.and_then(|message| message_text(message.id, session)) {
            Some(text) => text,
            None => session.redaction.payload(&session.payloads.text(event)?),
        };
        let compact = Json::parse(&text).map(Json::compact);
        Some(match compact.and_then(RawValue::from_string) {
            Ok(json) => Self::Json(json),
            Err(_) => Self::Text(text),
        })
    }
}

impl CallEvent {
    fn new(event: EventId, call: CallId, session: &ShownSession) -> Self {
        let model = session.view.session();
        let indexed = model.event(event);
        let start = model.event(model.call(call).request).time();
        let mut title = EventSummary::read(session.payloads, event).title;
        let mut message = None;
        if matches!(indexed.kind, EventKind::Request | EventKind::Response) {
            message = ShownPayload::of(event, call, session);
            if let Some(request) = indexed.call {
                let method = text::escape(&model.call(request).method);
                title += &format!(" {method}, id {}", session.label(request));
            }
        }
        let time = session.time_of(event);
        Self {
            event: session.line_of(event),
            after_ms: time.map(|time| Millis(time.0.saturating_sub(start))),
            from: indexed.from.name(),
            title: session.redaction.text(&title),
            message,
        }
    }
}
