//! Payloads that are not valid messages. "Noise" is a payload that holds no message at all.

use std::borrow::Cow;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{RuleContext, UnansweredCalls};
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::quoted;
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::model::{CurrentHttpExchange, EventId, EventKind, PairedMessage};
use crate::protocol::{Eol, Json, JsonToken, Message, Revision};
use crate::recording::{EventSource, Marker, MissingData, Payload, RecordingMode, TransportKind};
use crate::text;

/// `stdout-noise` for output that is not meant as a message, and `invalid-message` for the rest.
#[derive(Default)]
pub(super) struct BadPayloads {
    /// The kind of noise that the server is in the middle of, if that kind takes several lines.
    ongoing_noise: Option<NoiseKind>,
    /// The server's last payload that could not be read and may have been an answer.
    unreadable_answer: Option<EventId>,
    /// The last such payload on stdout. Its finding also explains why a request timed out.
    reported_answer: Option<EventId>,
    /// Whether the server has written a part of a line and then paused.
    has_unfinished_line: bool,
}

/// What a server has written to stdout in place of a message.
#[derive(Clone, Copy, PartialEq, Hash)]
enum NoiseKind {
    Blank,
    Text,
    /// Text without a newline, and then a message on the same line.
    TextBeforeMessage,
    JsonLog,
    PrettyJson,
    ContentLength,
}

impl NoiseKind {
    fn of(line: &str) -> Self {
        const HEADER: &str = "content-length:";
        let line = line.trim();
        if line.is_empty() {
            Self::Blank
        } else if line == "{" || line == "[" {
            Self::PrettyJson
        } else if line
            .get(..HEADER.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(HEADER))
        {
            Self::ContentLength
        } else if Json::parse(line).is_ok_and(Json::is_object) {
            Self::JsonLog
        } else if let Some(start) = line.find("{\"")
            && line.contains("\"jsonrpc\"")
            && (line.contains("\"result\"") || line.contains("\"error\""))
            && Json::parse(&line[start..]).is_ok()
        {
            Self::TextBeforeMessage
        } else {
            Self::Text
        }
    }

    fn spans_lines(self) -> bool {
        matches!(self, Self::PrettyJson | Self::ContentLength)
    }

    fn description(self) -> &'static str {
        match self {
            Self::Blank => "a blank line",
            Self::Text => "text",
            Self::TextBeforeMessage => "text and an answer on one line",
            Self::JsonLog => "JSON that is not a message",
            Self::PrettyJson => "JSON spread over several lines",
            Self::ContentLength => "Content-Length framing",
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Blank => {
                "End each message with exactly one newline. Strict clients report a \
                 parse error."
            }
            Self::Text | Self::TextBeforeMessage => {
                "Only messages belong on stdout. Send print, console.log and the \
                 output of child processes to stderr."
            }
            Self::JsonLog => "Only messages belong on stdout. Point the logger at stderr.",
            Self::PrettyJson => {
                "Write each message on one line, without indentation, and send \
                 everything else to stderr."
            }
            Self::ContentLength => {
                "That is the Language Server Protocol's framing. MCP has one \
                 message per line, and no headers."
            }
        }
    }
}

/// `flaw` is a clause such as `it is not valid JSON`. A flaw about newlines has its own advice.
fn report_invalid_message(context: &RuleContext, flaw: &str, sink: &mut FindingSink) {
    sink.error(Rule::INVALID_MESSAGE, context.from, context.event)
        .caused_by(flaw)
        .report(
            format_args!(
                "The {} sent an invalid message: {flaw}. It begins {}.",
                context.from.name(),
                quoted(context.folded.text)
            ),
            if flaw.contains("newline") {
                "End each message with a newline, and flush the output. A peer reads whole lines."
            } else {
                "A strict peer drops such a message, and may leave a request waiting. Each message \
                 is one JSON-RPC 2.0 object in UTF-8."
            },
        );
}

/// Whether the event is noise. That includes a JSON log line that has `id` and `result` by chance.
pub(super) fn is_noise(context: &RuleContext) -> bool {
    let is_invalid_and_unpaired =
        |paired: &PairedMessage| paired.call.is_none() && paired.envelope.flaw.is_some();
    context.session().event(context.event).kind == EventKind::Noise
        || (context
            .folded
            .messages
            .first()
            .is_some_and(is_invalid_and_unpaired)
            && !context.folded.text.contains("\"jsonrpc\""))
}

/// Whether the event came from the server's stdout. A host's log has no HTTP exchanges, so there
/// only the transport shows this.
fn is_on_stdout(context: &RuleContext) -> bool {
    context.from == EventSource::Server
        && !context.is_over_http()
        && !matches!(
            context.view.transport(),
            TransportKind::Http | TransportKind::Sse
        )
}

/// The error with which a host rejected a line, if the payload stands for such a line. A host's
/// log has only the error, and not the line.
fn host_rejection<'a>(context: &RuleContext<'a>, payload: &Payload) -> Option<Cow<'a, str>> {
    if !payload.is_partial || !context.folded.messages.is_empty() {
        return None;
    }
    Json::parse(context.folded.text)
        .ok()?
        .get_string("rejected")
}

/// Whether a payload of noise was certainly noise before an import or a redaction changed it.
fn was_noise_originally(context: &RuleContext, payload: &Payload) -> bool {
    let text = context.folded.text.trim_ascii_start();
    if payload.is_partial {
        !text.starts_with(['{', '['])
    } else if payload.is_redacted {
        is_on_stdout(context) && payload.cut.is_none() && !text.contains("jsonrpc")
    } else {
        false
    }
}

/// Whether the response must hold the answer to a JSON-RPC request.
fn must_hold_answer(http: CurrentHttpExchange) -> bool {
    http.record.status == Some(200) && !http.record.calls.is_empty()
}

/// Whether a payload was meant as a message. A proxy also sees logins, error pages and empty
/// bodies.
fn was_meant_as_message(context: &RuleContext) -> bool {
    match context.http() {
        Some(http) if context.from == EventSource::Client => http.accepts_event_stream(),
        Some(http) => http.record.is_event_stream || must_hold_answer(http),
        None => !context.is_over_http(),
    }
}

/// Reports an answer whose Content-Type is not one of the two that a client reads.
fn check_content_type(context: &RuleContext, sink: &mut FindingSink) {
    let Some(http) = context.http() else {
        return;
    };
    let Some(head) = http.response else {
        return;
    };
    let session = context.session();
    if !must_hold_answer(http) || http.record.is_event_stream || session.lacks(MissingData::Headers)
    {
        return;
    }
    let problem = match head.header("content-type") {
        Some(content_type) if content_type.to_lowercase().contains("application/json") => return,
        Some(content_type) => format!("Content-Type {}", quoted(content_type)),
        // Another tool may have kept only some headers.
        None if head.headers.is_empty() || session.header().mode == RecordingMode::Import => return,
        None => "no Content-Type".to_owned(),
    };
    sink.error(Rule::INVALID_MESSAGE, EventSource::Server, context.event)
        .citing(http.record.response_head)
        .caused_by(&problem)
        .report(
            format_args!("The server sent an answer with {problem}."),
            "Send application/json or text/event-stream. The specification allows no other type, \
             and the official SDKs reject the answer.",
        );
}

impl BadPayloads {
    /// What is wrong with a payload as a whole, although messages could be read from it.
    fn payload_flaw(&self, context: &RuleContext, payload: &Payload) -> Option<&'static str> {
        let text = context.folded.text;
        let lacks_newline = context.from == EventSource::Server
            && payload.eol == Eol::None
            && self.has_unfinished_line;
        let allows_batches = || {
            context
                .revision()
                .is_none_or(|revision| revision == Revision::V2025_03_26)
        };
        if context.folded.event.json.is_none() && text.as_bytes() != &*payload.bytes {
            Some("it is not valid UTF-8")
        } else if text.starts_with('\u{feff}') {
            Some("it starts with a byte order mark")
        } else if text.trim_ascii_start().starts_with('[') && !allows_batches() {
            Some("it is a batch, which only revision 2025-03-26 allows")
        } else if lacks_newline && self.ongoing_noise != Some(NoiseKind::ContentLength) {
            Some("no newline ever ended it")
        } else {
            None
        }
    }

    /// Reports the flaws of a payload from which messages could be read.
    fn on_messages(&mut self, context: &RuleContext, payload: &Payload, sink: &mut FindingSink) {
        let payload_flaw = self.payload_flaw(context, payload);
        for paired in context.folded.messages {
            let Some(flaw) = payload_flaw.or(paired.envelope.flaw) else {
                continue;
            };
            report_invalid_message(context, flaw, sink);
            if let Message::Request { .. } = paired.envelope.message
                && let Some(request) = paired.call
            {
                sink.mark_explained(request);
            }
        }
        if context.from == EventSource::Server {
            self.ongoing_noise = None;
            self.has_unfinished_line = false;
        }
    }

    /// Reports a payload that holds no message.
    fn on_noise(&mut self, context: &RuleContext, payload: &Payload, sink: &mut FindingSink) {
        let line = context.folded.text;
        let is_stdout = is_on_stdout(context);
        let mentions_json_rpc = line.contains("\"jsonrpc\"") || line.contains("'jsonrpc'");
        let looks_like_message =
            mentions_json_rpc && line.trim_ascii_start().starts_with(['{', '[']);
        let is_json = Json::parse(line).is_ok();
        // A process that is killed may stop in the middle of a line.
        let may_be_torn = payload.eol == Eol::None && !line.ends_with('}');
        if looks_like_message && !is_json && may_be_torn && !context.is_over_http() {
            return;
        }
        let may_be_answer =
            mentions_json_rpc && (!line.contains("\"method\"") || line.contains("\"result\""));
        if context.from == EventSource::Server
            && (may_be_answer || NoiseKind::of(line) == NoiseKind::ContentLength)
        {
            self.unreadable_answer = Some(context.event);
            if is_stdout {
                self.reported_answer = Some(context.event);
            }
        }

        // A log line in another encoding is still a log line.
        let is_log_line = is_stdout && !mentions_json_rpc && line.contains(char::is_alphabetic);
        if line.as_bytes() != &*payload.bytes && !is_log_line {
            report_invalid_message(context, "it is not valid UTF-8", sink);
        } else if is_stdout && (self.ongoing_noise.is_some() || !looks_like_message) {
            self.report_stdout_noise(context, sink);
        } else if was_meant_as_message(context) && !line.trim().is_empty() {
            let flaw = if is_json {
                "it is not a request, a response or a notification"
            } else if line.contains("}{") && line.matches("\"jsonrpc\"").count() > 1 {
                "it is several messages with no newline between them"
            } else if line.contains("'jsonrpc'") {
                "it has single quotes, as a printed Python dict has, so it is not valid JSON"
            } else {
                "it is not valid JSON"
            };
            report_invalid_message(context, flaw, sink);
            // Outside a stream, this body was the only place for the answers.
            if context.from == EventSource::Server
                && let Some(http) = context.http()
                && !http.record.is_event_stream
            {
                for &call in &http.record.calls {
                    sink.mark_explained(call);
                }
            }
        }
    }

    fn report_stdout_noise(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let line = context.folded.text;
        let kind = self.ongoing_noise.unwrap_or_else(|| NoiseKind::of(line));
        self.ongoing_noise = kind.spans_lines().then_some(kind);
        let (severity, sample) = match kind {
            NoiseKind::Blank => (Severity::Info, String::new()),
            _ => (Severity::Error, format!(": {}", quoted(line))),
        };
        sink.finding(
            severity,
            Rule::STDOUT_NOISE,
            EventSource::Server,
            context.event,
        )
        .caused_by(kind)
        .report(
            format_args!("The server wrote {} to stdout{sample}.", kind.description()),
            kind.advice(),
        );
    }
}

impl RuleCheck for BadPayloads {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let is_from_server = context.from == EventSource::Server;
        if is_from_server && matches!(context.marker(), Some(Marker::UnfinishedLine { .. })) {
            self.has_unfinished_line = true;
        }
        for &call in context.folded.stopped {
            let record = context.call(call);
            if record.from == EventSource::Client && self.reported_answer > Some(record.request) {
                sink.mark_explained(call);
            }
        }
        let Some(payload) = context.payload() else {
            return;
        };
        let is_noise = is_noise(context);
        let has_messages = !is_noise && !context.folded.messages.is_empty();
        if is_from_server && has_messages {
            check_content_type(context, sink);
        }
        let can_judge = payload.is_exact() || (is_noise && was_noise_originally(context, payload));
        if let Some(error) = host_rejection(context, payload) {
            sink.error(Rule::STDOUT_NOISE, EventSource::Server, context.event)
                .report(
                    format_args!(
                        "The server wrote a line to stdout that is not a JSON-RPC message. The \
                         host rejected it with {}.",
                        quoted(&error)
                    ),
                    "Only valid messages belong on stdout. Send print, console.log, loggers and \
                     the output of child processes to stderr. To see the line itself, record the \
                     server with `mcptick wrap`.",
                );
        } else if !can_judge {
            // A payload that the recording has cut short may have been a valid answer.
            if is_noise && is_from_server && !payload.is_torn {
                self.unreadable_answer = Some(context.event);
            }
        } else if context.http().is_some_and(|http| http.record.is_refused()) {
            // The body of an HTTP error need not be JSON-RPC.
        } else if is_noise {
            self.on_noise(context, payload, sink);
        } else if has_messages {
            self.on_messages(context, payload, sink);
        }
    }

    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        let Some(unreadable) = self.unreadable_answer else {
            return;
        };
        for (call, record) in unanswered.sent_by_client() {
            if record.request < unreadable {
                sink.mark_explained(call);
            }
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}

/// `unsafe-integer`: a message has an integer above 2^53, which JavaScript cannot hold exactly.
#[derive(Default)]
pub(super) struct UnsafeInteger;

impl UnsafeInteger {
    /// The fewest digits that such an integer has.
    const MIN_DIGITS: usize = 16;

    /// A quick test that saves parsing nearly every message.
    fn may_have_long_number(text: &[u8]) -> bool {
        let is_digit = |byte: &&u8| byte.is_ascii_digit();
        // Any run of `MIN_DIGITS` digits covers one of these positions.
        for position in (0..text.len()).step_by(Self::MIN_DIGITS) {
            if text[position].is_ascii_digit() {
                let before = text[..position].iter().rev().take_while(is_digit);
                let after = text[position..].iter().take_while(is_digit);
                if before.count() + after.count() >= Self::MIN_DIGITS {
                    return true;
                }
            }
        }
        false
    }

    /// Whether a JSON number is an integer whose size is above 2^53.
    fn is_unsafe(number: &str) -> bool {
        let digits = number.trim_start_matches('-');
        digits.bytes().all(|byte| byte.is_ascii_digit())
            && digits.parse::<u64>().map_or(true, |value| value > 1 << 53)
    }
}

impl RuleCheck for UnsafeInteger {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let payload = context.folded.text;
        if context.folded.messages.is_empty() || !Self::may_have_long_number(payload.as_bytes()) {
            return;
        }
        let Ok(json) = Json::parse(payload) else {
            return;
        };
        let unsafe_number = json
            .tokens()
            .find(|(token, text)| *token == JsonToken::Number && Self::is_unsafe(text));
        if let Some((_, number)) = unsafe_number {
            sink.info(Rule::UNSAFE_INTEGER, context.from, context.event)
                .report(
                    format_args!(
                        "The {} sent the integer {}, which is past 2^53, so a JavaScript peer \
                         rounds it.",
                        context.from.name(),
                        text::shorten(number, 40)
                    ),
                    "Send large ids and amounts as strings.",
                );
        }
    }
}
