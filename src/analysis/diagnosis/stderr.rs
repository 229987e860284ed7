//! What the server wrote to stderr lately, and which of those lines belong to a request or an exit.

use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::sync::OnceLock;

use super::phrases::{mentions, quoted, quoted_error, time};
use super::thresholds::{LONG_PAUSE, ONE_SECOND};
use crate::analysis::hosts::SIGNIFICANT_WAIT;
use crate::analysis::model::{CallId, EventId, SOON_AFTER_REQUEST, Session, SessionView};
use crate::protocol::{DISCOVER, INITIALIZE, LogLine, LogReader, LogSeverity};

/// How many errors, and how many other lines, are kept.
const MAX_LINES: usize = 200;
/// An error is the likely cause only if at most this many events lie between the error and the
/// last line of stderr.
const MAX_TRACE_LENGTH: usize = 150;
/// A wait with this many lines, which still come at its end, shows that work is going on.
const STEADY_LINES: usize = 3;

/// The last things that the current server process wrote to stderr.
#[derive(Default)]
pub(super) struct StderrTail {
    reader: LogReader,
    /// Errors have their own list, so that a flood of other lines cannot push an error out.
    errors: VecDeque<StderrLine>,
    others: VecDeque<OtherLine>,
    last_request: Option<SentRequest>,
    /// The closing of stdin and the first signal. Later lines are about the shutdown.
    pub(super) closed_stdin: Option<EventId>,
    pub(super) first_signal: Option<EventId>,
    /// Whether stderr has mentioned `server/discover` since the server's last message.
    pub(super) mentions_probe: bool,
    /// Whether the pipe has filled up since the server's last message, because nobody reads it.
    pub(super) is_blocked: bool,
}

/// A request of the client, with what is needed to judge an error about reading it.
#[derive(Clone, Copy)]
pub(super) struct SentRequest {
    pub(super) call: CallId,
    pub(super) is_ascii: bool,
}

/// One line on stderr, or one error that took several lines.
#[derive(Clone)]
pub(super) struct StderrLine {
    pub(super) event: EventId,
    pub(super) text: String,
    pub(super) severity: LogSeverity,
    /// The request that was sent less than 1 s before the line, and was still open.
    pub(super) after_request: Option<SentRequest>,
}

/// A line that states no error. Few of these are ever quoted, so most are read only on demand.
struct OtherLine {
    event: EventId,
    after_request: Option<SentRequest>,
    raw: String,
    /// Holds `None` for a line that is not worth quoting.
    line: OnceLock<Option<StderrLine>>,
}

impl OtherLine {
    /// The parsed line, unless the line is not worth quoting.
    fn read(&self) -> Option<&StderrLine> {
        let read = || Some(self.with_text(LogReader::default().read(&self.raw)?));
        self.line.get_or_init(read).as_ref()
    }

    fn with_text(&self, line: LogLine) -> StderrLine {
        StderrLine {
            event: self.event,
            text: line.text,
            severity: line.severity,
            after_request: self.after_request,
        }
    }
}

/// Adds a line, and drops the oldest line if the list is full.
fn push_within_limit<T>(lines: &mut VecDeque<T>, line: T) {
    if lines.len() == MAX_LINES {
        lines.pop_front();
    }
    lines.push_back(line);
}

impl StderrTail {
    pub(super) fn on_request(&mut self, request: SentRequest) {
        self.last_request = Some(request);
    }

    /// Adds the line of `event`, which is the last event of `view`.
    pub(super) fn push(&mut self, view: SessionView, event: EventId, raw: &str) {
        self.mentions_probe |= raw.contains(DISCOVER);
        let after_request = self.last_request.filter(|request| {
            view.since(view.session().call(request.call).request) < SOON_AFTER_REQUEST
                && view.status(request.call).in_flight
        });
        let mut other = OtherLine {
            event,
            after_request,
            raw: String::new(),
            line: OnceLock::new(),
        };
        if self.reader.can_skip(raw.as_bytes()) {
            other.raw.push_str(LogReader::start_of(raw));
            return push_within_limit(&mut self.others, other);
        }
        let Some(line) = self.reader.read(raw) else {
            return;
        };
        if line.is_continuation
            && let Some(error) = self.errors.back_mut()
        {
            error.text = line.text;
        } else if line.severity == LogSeverity::Error {
            push_within_limit(&mut self.errors, other.with_text(line));
        } else {
            other.line = OnceLock::from(Some(other.with_text(line)));
            push_within_limit(&mut self.others, other);
        }
    }

    /// The lines that state no error and are worth quoting, oldest first.
    fn others(&self) -> impl DoubleEndedIterator<Item = &StderrLine> {
        self.others.iter().filter_map(OtherLine::read)
    }

    pub(super) fn last_line(&self) -> Option<&StderrLine> {
        let last_of_each = [self.errors.back(), self.others().next_back()];
        last_of_each
            .into_iter()
            .flatten()
            .max_by_key(|line| line.event)
    }

    /// The line that best explains a failure: a recent error, or else the last line.
    pub(super) fn likely_cause(&self) -> Option<&StderrLine> {
        let last = self.last_line()?;
        match self.errors.back() {
            Some(error) if last.event.index() - error.event.index() <= MAX_TRACE_LENGTH => {
                Some(error)
            }
            _ => Some(last),
        }
    }

    /// The lines that belong to the end of the process, which is at the cursor.
    pub(super) fn about_exit(&self, view: SessionView) -> StderrQuote<'_> {
        let mut quote = StderrQuote::default();
        if let Some(error) = self.errors.back() {
            let has_served_since =
                view.last_heard().is_some() && view.since(error.event) > SIGNIFICANT_WAIT;
            if !has_served_since {
                quote.error = Some(error);
            } else if self
                .last_line()
                .is_some_and(|last| last.event == error.event)
            {
                quote.earlier = Some((error, view.since(error.event)));
            }
        }
        quote.last = self.others().next_back();
        quote
    }

    /// The lines that the server wrote while `call` waited, except those about other requests.
    pub(super) fn about_call(&self, view: SessionView, call: CallId) -> StderrQuote<'_> {
        let session = view.session();
        let record = session.call(call);
        // The first request waits for all that the server does at its start.
        let start = if matches!(&*record.method, INITIALIZE | DISCOVER) {
            EventId::FIRST
        } else {
            record.request
        };
        let mut end = view.cursor().next_event;
        for shutdown in [self.closed_stdin, self.first_signal].into_iter().flatten() {
            // A client that pipes its requests closes stdin at once, and the work goes on.
            if view.before(shutdown).since(record.request) >= ONE_SECOND {
                end = end.min(shutdown);
            }
        }
        let belongs = |line: &&StderrLine| {
            (start..end).contains(&line.event) && !line.is_about_another(view, call)
        };
        let mut quote = StderrQuote {
            error: self.errors.iter().rfind(belongs),
            last: self.others().rfind(belongs),
            ..StderrQuote::default()
        };
        if let (None, Some(last)) = (quote.error, quote.last) {
            let recent_lines = self.others().rev().filter(belongs).take(STEADY_LINES);
            let mut texts: Vec<_> = recent_lines.map(|line| &line.text).collect();
            texts.dedup();
            let waited = view.since(record.request);
            quote.is_steady = texts.len() == STEADY_LINES
                && last.severity == LogSeverity::Plain
                && !mentions(&last.text, &["retry", "waiting", "heartbeat", "alive"])
                && waited >= LONG_PAUSE
                && view.since(last.event) < waited / 3;
        }
        if quote.error.is_none()
            && let Some(error) = self.errors.iter().rfind(|line| line.event < start)
            && error
                .after_request
                .is_none_or(|request| !is_call(session, request.call))
        {
            quote.earlier = Some((error, view.since(error.event)));
        }
        quote
    }
}

fn is_call(session: &Session, request: CallId) -> bool {
    crate::protocol::is_call(&session.call(request).method)
}

impl StderrLine {
    /// Whether the line came just after a later request than `call`, and does not name `call`.
    fn is_about_another(&self, view: SessionView, call: CallId) -> bool {
        self.after_request
            .is_some_and(|other| view.is_about_later_call(call, other.call, &self.text))
    }
}

/// The lines of stderr that a finding quotes. It displays as nothing, or as sentences that each
/// begin with a space.
#[derive(Default)]
pub(super) struct StderrQuote<'a> {
    /// The line that states an error.
    pub(super) error: Option<&'a StderrLine>,
    /// The last line that states no error.
    last: Option<&'a StderrLine>,
    /// An error from before the failure or the request, with its age. It may be unrelated.
    earlier: Option<(&'a StderrLine, std::time::Duration)>,
    /// Whether new lines kept coming until the end of the wait, with no error among them.
    pub(super) is_steady: bool,
}

impl StderrQuote<'_> {
    /// The event of the most important line.
    pub(super) fn event(&self) -> Option<EventId> {
        let earlier = self.earlier.map(|(line, _)| line);
        Some(self.error.or(self.last).or(earlier)?.event)
    }
}

impl Display for StderrQuote<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.error, self.last) {
            (Some(error), Some(last)) if last.event > error.event => write!(
                f,
                " Its stderr said {}, and last {}.",
                quoted_error(&error.text),
                quoted(&last.text)
            )?,
            (Some(error), _) => write!(f, " Its stderr last said {}.", quoted_error(&error.text))?,
            (None, Some(last))
                if self
                    .earlier
                    .is_none_or(|(error, _)| error.event < last.event) =>
            {
                write!(f, " Its stderr last said {}.", quoted(&last.text))?
            }
            (None, _) => {}
        }
        match self.earlier {
            Some((error, age)) => write!(
                f,
                " Earlier, {} before the end, its stderr had said {}.",
                time(age),
                quoted_error(&error.text)
            ),
            None => Ok(()),
        }
    }
}
