//! Describes one event in a line of text. That needs its payload, so only shown events are described.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use super::sample_text::sample_title;
use crate::analysis::model::{EventId, EventKind, PayloadReader, Session, SessionView};
use crate::protocol::{Json, JsonBuf, LogSeverity, PROGRESS, Progress};
use crate::recording::{
    Event, EventBody, EventSource, FaultAction, FaultEvent, FaultStep, Marker, MissingData,
    Payload, Stacks,
};
use crate::{platform, text};

/// More characters than the widest screen shows in one line.
const MAX_CHARS: usize = 500;
/// The cache is emptied when it holds this many summaries.
const MAX_CACHED: usize = 4096;

/// The style in which a text is shown, whatever the theme.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SummaryTone {
    Text,
    Dim,
    /// Something is going on, or is being waited for.
    Stream,
    Warning,
    Error,
}

/// One event in one line. The texts are escaped.
#[derive(Clone)]
pub(crate) struct EventSummary {
    pub(crate) tone: SummaryTone,
    /// What kind of event it is.
    pub(crate) title: String,
    /// The start of the payload, if the event has one.
    pub(crate) excerpt: String,
}

impl EventSummary {
    pub(crate) fn read(payloads: PayloadReader, event: EventId) -> Self {
        let session = payloads.session();
        let line = payloads.line(event).unwrap_or_default();
        match Event::decode(&line).map(|decoded| decoded.body) {
            Some(EventBody::Marker(marker)) => {
                let (tone, title) = describe_marker(session, event, &marker);
                Self::new(tone, &title, &[])
            }
            Some(EventBody::Payload(payload)) => {
                let (tone, title) = describe_payload(payloads, event, &payload);
                Self::new(tone, &title, &payload.bytes)
            }
            None => {
                let number = session.event(event).location.line;
                let title = if line.ends_with(b"\n") {
                    format!("line {number} is damaged")
                } else {
                    format!("line {number} is incomplete")
                };
                Self::new(SummaryTone::Error, &title, line.trim_ascii())
            }
        }
    }

    /// The summary of the row that `event` begins. A block of stderr shows its error line.
    pub(crate) fn of_row(view: &SessionView, payloads: PayloadReader, event: EventId) -> Self {
        let Some(block) = view.stderr_block(event) else {
            return Self::read(payloads, event);
        };
        let headline = block.headline(payloads);
        let tone = match headline.severity {
            LogSeverity::Plain => SummaryTone::Dim,
            LogSeverity::Warning => SummaryTone::Warning,
            LogSeverity::Error => SummaryTone::Error,
        };
        match block.lines.len() {
            1 => Self {
                tone,
                ..Self::read(payloads, event)
            },
            count => {
                let title = format!("stderr, {}", text::count(count, "line"));
                Self::new(tone, &title, headline.text.as_bytes())
            }
        }
    }

    fn new(tone: SummaryTone, title: &str, payload: &[u8]) -> Self {
        // A character takes at most four bytes.
        let start = &payload[..payload.len().min(4 * MAX_CHARS)];
        let one_line = |text: &str| text::escape(&text::shorten(text, MAX_CHARS)).into_owned();
        Self {
            tone,
            title: one_line(title),
            excerpt: one_line(&text::decode(start)),
        }
    }
}

/// The summaries of one session's recently shown events, so that a frame need not read the disk.
#[derive(Default)]
pub(crate) struct SummaryCache {
    /// By the event and, for a block of stderr, its last line so far.
    summaries: RefCell<HashMap<(EventId, Option<EventId>), EventSummary>>,
}

impl SummaryCache {
    pub(crate) fn get(&self, payloads: PayloadReader, event: EventId) -> EventSummary {
        self.get_or((event, None), || EventSummary::read(payloads, event))
    }

    /// See [`EventSummary::of_row`].
    pub(crate) fn of_row(
        &self,
        view: &SessionView,
        payloads: PayloadReader,
        event: EventId,
    ) -> EventSummary {
        let last_line = view.stderr_block(event).map(|block| block.last());
        self.get_or((event, last_line), || {
            EventSummary::of_row(view, payloads, event)
        })
    }

    fn get_or(
        &self,
        key: (EventId, Option<EventId>),
        read: impl FnOnce() -> EventSummary,
    ) -> EventSummary {
        let mut summaries = self.summaries.borrow_mut();
        if summaries.len() >= MAX_CACHED {
            summaries.clear();
        }
        summaries.entry(key).or_insert_with(read).clone()
    }
}

fn describe_payload(
    payloads: PayloadReader,
    event: EventId,
    payload: &Payload,
) -> (SummaryTone, String) {
    let session = payloads.session();
    let indexed = session.event(event);
    let may_lack_request =
        || session.lacks(MissingData::Start) || session.may_lack_messages(session.next_event());
    let (tone, title) = match indexed.kind {
        EventKind::Notification => {
            let title = describe_notification(payloads, event);
            return (SummaryTone::Text, title.unwrap_or_default());
        }
        EventKind::Stderr => (SummaryTone::Dim, "stderr"),
        EventKind::Request => (SummaryTone::Text, "request"),
        EventKind::Response if indexed.call.is_some() => (SummaryTone::Text, "response"),
        EventKind::Response if may_lack_request() => {
            (SummaryTone::Text, "response to an unrecorded request")
        }
        EventKind::Response => (SummaryTone::Error, "response to no request"),
        EventKind::Noise if payload.is_torn => (SummaryTone::Error, "the stream broke off in"),
        EventKind::Noise if payload.cut.is_some() => (SummaryTone::Error, "too long to keep"),
        EventKind::Noise => (SummaryTone::Warning, "not a message"),
        _ => (SummaryTone::Dim, "HTTP data without a message"),
    };
    (tone, title.to_owned())
}

/// The method of the event's first message, followed by the most useful values of its params.
fn describe_notification(payloads: PayloadReader, event: EventId) -> Option<String> {
    let message = payloads.session().messages_in(event).next()?;
    let method = message.method?;
    let mut words = vec![method.to_owned()];
    let params = payloads.params(message.id);
    match params.as_ref().map(JsonBuf::view) {
        Some(params) if method == PROGRESS => {
            words.extend(Progress::of(params).map(|(_, progress)| progress.to_string()));
        }
        Some(params) => {
            let values = params.pick(["level", "data", "uri", "reason", "status", "statusMessage"]);
            let as_text = |value: Json| value.string().map_or_else(|| value.compact(), Into::into);
            words.extend(values.into_iter().flatten().map(as_text));
        }
        None => {}
    }
    Some(words.join("  "))
}

/// Where the user's own code was, or else why there are no stacks.
fn describe_stacks(stacks: &Stacks) -> String {
    let threads = stacks.threads().count();
    if threads == 0 {
        return format!("no stacks. {}", stacks.first_note().unwrap_or_default());
    }
    let count = text::count(threads, "thread");
    match stacks.threads().find_map(|thread| thread.top_own_frame()) {
        Some(frame) => format!("stacks of {count}: {}", frame.short_label()),
        None => format!("stacks of {count}"),
    }
}

fn describe_fault(fault: &FaultEvent) -> (SummaryTone, String) {
    let FaultEvent { id, step, action } = fault;
    let what = match (step, action) {
        (FaultStep::Matched, _) => "a rule chose the request",
        (FaultStep::Released, _) => "the answer goes on to the client",
        (FaultStep::ClientLeft, _) => "the client closed its HTTP exchange",
        (FaultStep::Applied, FaultAction::Delay { .. }) => "the server's answer is held back",
        (FaultStep::Applied, FaultAction::Drop) => "the server's answer is not passed on",
        (FaultStep::Applied, FaultAction::Error { .. }) => "sent in place of the server's answer",
        (FaultStep::Applied, FaultAction::Cut { .. }) => "the connection ends without the answer",
        (FaultStep::Applied, FaultAction::Status { .. }) => "the server does not get the request",
        (FaultStep::Applied, FaultAction::Cancel { .. }) => "the server is told to stop",
        (FaultStep::Unknown, _) | (_, FaultAction::Unknown) => "this version does not know it",
    };
    let tone = if *step == FaultStep::Applied {
        SummaryTone::Warning
    } else {
        SummaryTone::Dim
    };
    (tone, format!("fault on id {id}, {action}: {what}"))
}

/// Whether the client had asked the server's process to stop, up to and including `event`.
fn was_told_to_stop(session: &Session, event: EventId) -> bool {
    session
        .after(event)
        .process()
        .is_some_and(|process| process.was_told_to_stop)
}

fn describe_marker(session: &Session, event: EventId, marker: &Marker) -> (SummaryTone, String) {
    let from = session.event(event).from;
    let sender = from.name();
    match marker {
        Marker::Spawn { pid: Some(pid) } => {
            (SummaryTone::Dim, format!("server started, pid {pid}"))
        }
        Marker::Spawn { pid: None } => (SummaryTone::Dim, "server started".to_owned()),
        Marker::Eof if from == EventSource::Client => (
            SummaryTone::Dim,
            "client closed the server's stdin".to_owned(),
        ),
        Marker::Eof => (SummaryTone::Dim, "server closed its stdout".to_owned()),
        Marker::Exit(exit) => {
            let is_clean =
                exit.code == Some(0) || (exit.signal.is_some() && was_told_to_stop(session, event));
            let tone = if is_clean {
                SummaryTone::Dim
            } else {
                SummaryTone::Error
            };
            (tone, format!("server {exit}"))
        }
        Marker::Signal { signal } => (
            SummaryTone::Warning,
            format!(
                "{sender} sent the server {}",
                platform::signal::name(*signal)
            ),
        ),
        Marker::Stacks(stacks) => (SummaryTone::Stream, describe_stacks(stacks)),
        Marker::Fault(fault) => describe_fault(fault),
        Marker::Gap => (SummaryTone::Warning, "events were lost here".to_owned()),
        Marker::StderrBlocked => (
            SummaryTone::Warning,
            "the server's stderr is full and unread".to_owned(),
        ),
        Marker::UnfinishedLine { bytes } => (
            SummaryTone::Warning,
            format!(
                "{sender} wrote {} without a newline, so the message is not complete",
                text::size(*bytes)
            ),
        ),
        Marker::Error { message } => (SummaryTone::Error, format!("error: {message}")),
        Marker::Deadline { id, ms, .. } => {
            let left = text::duration(Duration::from_millis(*ms));
            (SummaryTone::Dim, format!("deadline for id {id} in {left}"))
        }
        Marker::DeadlineExpired { id } => {
            (SummaryTone::Warning, format!("deadline for id {id} passed"))
        }
        Marker::Http(head) => match head.status {
            Some(status @ 400..) => (SummaryTone::Error, format!("HTTP {status}")),
            Some(status) => (SummaryTone::Dim, format!("HTTP {status}")),
            None => {
                let method = head.method.as_deref().unwrap_or("HTTP");
                let url = head.url.as_deref().unwrap_or_default();
                (SummaryTone::Dim, format!("{method} {url}"))
            }
        },
        Marker::Failed { id, message } => (
            SummaryTone::Error,
            format!("id {id} failed: {}", message.replace('\n', " ")),
        ),
        Marker::Cancel { id } => (SummaryTone::Dim, format!("client gave up on id {id}")),
        Marker::AwaitingUser { done: false, .. } => {
            (SummaryTone::Stream, "waiting for the user".to_owned())
        }
        Marker::AwaitingUser { done: true, .. } => {
            (SummaryTone::Stream, "done waiting for the user".to_owned())
        }
        Marker::Transport { transport } => {
            (SummaryTone::Dim, format!("transport: {}", transport.name()))
        }
        Marker::Auth { step, message } => (SummaryTone::Stream, format!("OAuth {step}: {message}")),
        Marker::Close => (
            SummaryTone::Dim,
            format!("{sender} closed the HTTP exchange"),
        ),
        Marker::Sample(sample) => (SummaryTone::Dim, sample_title(sample)),
        Marker::Interrupted => (SummaryTone::Dim, "connecting was interrupted".to_owned()),
        Marker::Launch(_) => (SummaryTone::Dim, "a host connected".to_owned()),
        Marker::Alive => (SummaryTone::Dim, "recorder alive".to_owned()),
        Marker::End => (SummaryTone::Dim, "recording ended".to_owned()),
        Marker::Unknown => (
            SummaryTone::Dim,
            "an event that this version does not know".to_owned(),
        ),
    }
}
