//! The blocks of stderr at a cursor, and the blocks that belong to a call.

use std::time::Duration;

use super::stderr_log::between;
use super::{CallId, EventId, Outcome, PayloadReader, SessionView};
use crate::analysis::hosts::RACE;
use crate::protocol::{self, DISCOVER, INITIALIZE, LogLine, LogReader, LogSeverity};
use crate::recording::EventSource;

/// How many lines are read to find the words of a headline.
const MAX_HEADLINE_LINES: usize = 8;
/// Only the last blocks of a call are examined, up to these numbers of blocks and of lines.
const MAX_CALL_BLOCKS: usize = 1000;
const MAX_CALL_LINES: usize = 5000;
/// A line that comes this soon after a request is likely about that request.
pub(crate) const SOON_AFTER_REQUEST: Duration = Duration::from_secs(1);

/// Lines of stderr that belong together, as far as they had come at a cursor.
#[derive(Clone, Copy)]
pub(crate) struct StderrBlock<'a> {
    /// Never empty.
    pub(crate) lines: &'a [EventId],
    /// The line that names the error, unless that is the first line.
    error_line: Option<EventId>,
    /// In a flood of several entries, the first line of the newest.
    newest_entry: Option<EventId>,
}

impl StderrBlock<'_> {
    pub(crate) fn first(&self) -> EventId {
        self.lines[0]
    }

    pub(crate) fn last(&self) -> EventId {
        self.lines[self.lines.len() - 1]
    }

    /// The line at which the headline begins.
    pub(crate) fn headline_start(&self) -> EventId {
        let line = self.error_line.or(self.newest_entry);
        line.unwrap_or(self.first())
    }

    /// The error, the newest entry of a flood, or else the first line. The text is not escaped.
    pub(crate) fn headline(&self, payloads: PayloadReader) -> LogLine {
        let start = self.headline_start();
        let mut reader = LogReader::default();
        let mut headline: Option<LogLine> = None;
        for event in between(self.lines, start, EventId::MAX)
            .iter()
            .take(MAX_HEADLINE_LINES)
        {
            match reader.read(&payloads.text(*event).unwrap_or_default()) {
                Some(line) if headline.is_none() || line.is_continuation => headline = Some(line),
                Some(_) => break,
                None => {}
            }
        }
        let mut headline = headline.unwrap_or_else(|| LogLine {
            text: payloads.text(start).unwrap_or_default(),
            severity: LogSeverity::Plain,
            is_continuation: false,
        });
        if self.error_line.is_some() {
            headline.severity = LogSeverity::Error;
        }
        headline
    }

    /// All lines as they were written. The text is not escaped.
    pub(crate) fn text(&self, payloads: PayloadReader) -> String {
        let read = |event: &EventId| payloads.text(*event).unwrap_or_default();
        let lines: Vec<_> = self.lines.iter().map(read).collect();
        lines.join("\n")
    }
}

/// What the server wrote to stderr about one call.
#[derive(Default)]
pub(crate) struct CallStderr<'a> {
    /// Oldest first.
    pub(crate) blocks: Vec<StderrBlock<'a>>,
    /// How many lines came during the call, but too early to be examined.
    pub(crate) earlier_lines: usize,
}

impl<'a> SessionView<'a> {
    /// The block that holds a line of stderr. `None` for any other event.
    pub(crate) fn stderr_block(&self, event: EventId) -> Option<StderrBlock<'a>> {
        let log = &self.session().stderr;
        let end = self.cursor().next_event;
        let start = log.start_of(event)?;
        let next_start = between(&log.starts, start.next(), end).first();
        let end = next_start.copied().unwrap_or(end);
        let lines = between(&log.lines, start, end);
        if lines.is_empty() {
            return None;
        }
        Some(StderrBlock {
            lines,
            error_line: between(&log.error_lines, start, end).last().copied(),
            newest_entry: between(&log.flood_entries, start, end).last().copied(),
        })
    }

    /// The blocks that began while a call ran or just after it, except those about other calls.
    ///
    /// A block that may be about several calls belongs to each of them.
    pub(crate) fn stderr_of(&self, call: CallId, payloads: PayloadReader) -> CallStderr<'a> {
        let starts = self.stderr_starts_during(call);
        let last = starts.last().copied().unwrap_or_default();
        let is_too_early =
            |start: &EventId| between(self.stderr(), *start, last).len() > MAX_CALL_LINES;
        let earlier_count = starts.len().saturating_sub(MAX_CALL_BLOCKS);
        let earlier_count = earlier_count.max(starts.partition_point(is_too_early));
        let (earlier, examined) = starts.split_at(earlier_count);
        let mut stderr = CallStderr::default();
        if let (Some(first), Some(end)) = (earlier.first(), examined.first()) {
            stderr.earlier_lines = between(self.stderr(), *first, *end).len();
        }
        for start in examined {
            if let Some(block) = self.stderr_block(*start)
                && self.is_about(block, call, payloads)
            {
                stderr.blocks.push(block);
            }
        }
        stderr
    }

    /// The first lines of the blocks that may belong to a call. This reads no payload.
    pub(crate) fn stderr_starts_during(&self, call: CallId) -> &'a [EventId] {
        let session = self.session();
        let record = session.call(call);
        if record.from != EventSource::Client || record.is_listen() {
            return &[];
        }
        let mut start = record.request;
        // The first request waits for all that the server does at its start.
        if matches!(&*record.method, INITIALIZE | DISCOVER) {
            let spawned = self.before(record.request).spawned();
            let is_first = call
                .previous()
                .is_none_or(|previous| session.call(previous).request < spawned);
            if is_first {
                start = spawned;
            }
        }
        // Stderr has its own pipe, so a line from before the answer may be read after it.
        let last_time = self.status(call).end.saturating_add(RACE);
        let end = session.first_event_after(last_time);
        let starts = between(self.so_far(&session.stderr.starts), start, end);
        let process = session.connections.process_at(record.request);
        let is_same_process = |event: &EventId| session.connections.process_at(*event) <= process;
        &starts[..starts.partition_point(is_same_process)]
    }

    /// Whether a block that began during a call, or just after it, is about that call.
    fn is_about(&self, block: StderrBlock, call: CallId, payloads: PayloadReader) -> bool {
        let session = self.session();
        if block.first() < session.call(call).request {
            return true;
        }
        let at_block_start = self.before(block.first());
        let mut running = at_block_start.open_calls();
        running.retain(|open| {
            let record = session.call(*open);
            record.from == EventSource::Client && !record.is_listen()
        });
        let is_running = running.contains(&call) || at_block_start.status(call).answer.is_none();
        if running.is_empty() {
            let newest = at_block_start.next_call().previous();
            let is_newest = newest.is_some_and(|request| session.call_of(request) == call);
            return is_running
                || is_newest
                || (at_block_start.has_just_failed(call)
                    && at_block_start.is_late_error_of(call, block, payloads));
        }
        if !is_running && !at_block_start.has_just_failed(call) {
            return false;
        }

        let mut others = running.clone();
        others.extend(
            call.previous()
                .filter(|last| at_block_start.has_just_failed(*last)),
        );
        others.retain(|other| *other != call);
        if others.is_empty() {
            return true;
        }
        let text = block.text(payloads);
        let names_other = others.iter().any(|other| self.is_named_in(*other, &text));
        if self.is_named_in(call, &text) {
            return is_running || !names_other;
        }
        let is_about_newest = running.last().is_some_and(|newest| {
            at_block_start.since(session.call(*newest).request) < SOON_AFTER_REQUEST
                && self.is_about_later_call(call, *newest, &text)
        });
        is_running && !names_other && !is_about_newest
    }

    /// Whether a block is about `call`, which has just failed, and not about a call after it.
    fn is_late_error_of(&self, call: CallId, block: StderrBlock, payloads: PayloadReader) -> bool {
        let session = self.session();
        let is_other_call = |request: &CallId| {
            session.call_of(*request) != call && protocol::is_call(&session.call(*request).method)
        };
        let Some(later) = call.until(self.next_call()).rfind(is_other_call) else {
            return true;
        };
        let text = block.text(payloads);
        if self.is_named_in(later, &text) {
            return false;
        }
        let is_error = block.headline(payloads).severity == LogSeverity::Error;
        self.is_named_in(call, &text) || (is_error && !self.has_just_failed(later))
    }

    /// Whether a call was answered with an error a moment ago.
    fn has_just_failed(&self, call: CallId) -> bool {
        let status = self.status(call);
        matches!(status.outcome, Outcome::Error | Outcome::ToolError)
            && self.cursor().now.saturating_sub(status.end) <= RACE
    }

    /// Whether `text` has the name of a call's tool, prompt or resource as a word.
    fn is_named_in(&self, call: CallId, text: &str) -> bool {
        let is_separator = |c: char| !c.is_alphanumeric() && c != '_' && c != '-';
        let subject = self.session().call(call).subject.as_ref();
        subject.is_some_and(|name| text.split(is_separator).any(|word| word == &**name))
    }

    /// Whether a text that came soon after the request `other` is about `other`, and not `call`.
    pub(crate) fn is_about_later_call(&self, call: CallId, other: CallId, text: &str) -> bool {
        let session = self.session();
        let other_record = session.call(other);
        if other <= call || self.is_named_in(call, text) || !protocol::is_call(&other_record.method)
        {
            return false;
        }
        let sent_later_by = self
            .before(other_record.request)
            .since(session.call(call).request);
        sent_later_by > RACE || self.status(other).answer.is_some()
    }
}
