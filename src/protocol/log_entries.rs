//! Splits a server's log into entries. An error and its stack trace are one entry.
//!
//! A line joins an entry only if its form says so. Any other line begins a new entry, so that an
//! ordinary line is never hidden behind an error.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::stderr::{
    EXCEPTION, LogReader, LogSeverity, TRACE_LINE, is_decoration, log_pattern, visible_text,
};

/// The level or the time with which a logger begins an entry. Some loggers indent these.
static LOG_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    log_pattern(r"^\[?(\d{2,4}[-:/]\d\d|(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL|FATAL)\b)")
});

/// The place of an uncaught error, which Node prints above the line of source code.
static NODE_PLACE: LazyLock<Regex> = LazyLock::new(|| {
    log_pattern(r"^((node:|file://|\[eval\])\S*|(/|[A-Z]:\\).*\.[cm]?[jt]s):\d+$")
});

/// The lines of a trace that are not indented, besides those of [`TRACE_LINE`].
static TRACE_PART: LazyLock<Regex> = LazyLock::new(|| {
    log_pattern(concat!(
        r"^(Node\.js v\d|\[signal SIG|note: Some details|runtime stack:|Stack backtrace:",
        r"|Caused by:|[\w./-]+\.\S+\(.*\)$)",
    ))
});

/// The last line of a Python traceback. The name of an exception need not end in `Error`.
static PYTHON_EXCEPTION: LazyLock<Regex> =
    LazyLock::new(|| log_pattern(r"^([\w<>]+\.)*_?[A-Z]\w*(: |:?$)"));

/// An exception with its package, which Java's loggers print below their own message.
static JAVA_EXCEPTION: LazyLock<Regex> =
    LazyLock::new(|| log_pattern(r"^(\w+\.)+[\w$]*(Error|Exception)(: |$)"));

/// Each line that states a warning has one of these. Pino's level for a warning is 40.
static WARNING_WORD: LazyLock<Regex> = LazyLock::new(|| log_pattern(r#"(?i)warn|[:"] ?40\b"#));

/// What a line is to the entries of its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LineRole {
    /// The line begins an entry that states no error and no warning.
    BeginsPlain,
    /// The line begins an error, a warning or a trace.
    BeginsProblem,
    Continues,
    /// The line continues the entry, and names its error better than the lines before it.
    NamesError,
}

/// Gives each line of one log its role, in order.
#[derive(Default)]
pub(crate) struct LogEntries {
    reader: LogReader,
    /// `None` before the first line.
    entry: Option<OpenEntry>,
}

/// What the lines of the current entry have shown so far.
#[derive(Default)]
struct OpenEntry {
    has_text: bool,
    is_problem: bool,
    has_exception: bool,
    /// A trace has begun whose exception comes at its end.
    awaits_exception: bool,
    /// The next line is source code.
    awaits_source: bool,
    /// Python has announced the traceback of a further exception.
    awaits_traceback: bool,
    /// The exception that was already read is the cause of the later ones, so it stays the error.
    has_root_cause: bool,
}

/// A line without its colours, and without the box that is drawn around it.
struct VisibleLine<'a> {
    text: &'a str,
    is_indented: bool,
    /// Whether the line is inside a box, where the `rich` library shows source code.
    is_boxed: bool,
    severity: LogSeverity,
    continues_error: bool,
}

impl VisibleLine<'_> {
    fn matches(&self, pattern: &Regex) -> bool {
        pattern.is_match(self.text.as_bytes())
    }

    fn begins_traceback(&self) -> bool {
        self.text.starts_with("Traceback (most recent")
            || self
                .text
                .starts_with("Exception Group Traceback (most recent")
    }

    fn begins_goroutine(&self) -> bool {
        self.text.starts_with("goroutine ") && self.text.ends_with("]:")
    }

    fn is_node_place(&self) -> bool {
        !self.is_indented && self.matches(&NODE_PLACE)
    }
}

impl LogEntries {
    /// Reads the next line of the log.
    pub(crate) fn read(&mut self, raw: &str) -> LineRole {
        let visible = visible_text(raw);
        let is_plain = self.reader.can_skip(raw.as_bytes())
            && !WARNING_WORD.is_match(LogReader::start_of(raw).as_bytes());
        let judged = if is_plain {
            None
        } else {
            self.reader.read(raw)
        };
        let mut line = VisibleLine {
            text: visible.trim_matches(is_decoration),
            is_indented: visible.starts_with(is_decoration),
            is_boxed: visible.trim_start().starts_with('│'),
            severity: judged
                .as_ref()
                .map_or(LogSeverity::Plain, |line| line.severity),
            continues_error: judged.is_some_and(|line| line.is_continuation),
        };
        if let Some(entry) = &mut self.entry
            && let Some(role) = entry.add(&line)
        {
            return role;
        }

        // The reader may have taken the line for the rest of the last error.
        if line.continues_error {
            self.reader = LogReader::default();
            let judged = self.reader.read(raw);
            line.severity = judged.map_or(LogSeverity::Plain, |line| line.severity);
        }
        let entry = self.entry.insert(OpenEntry::beginning_with(&line));
        if entry.is_problem {
            LineRole::BeginsProblem
        } else {
            LineRole::BeginsPlain
        }
    }
}

impl OpenEntry {
    fn beginning_with(line: &VisibleLine) -> Self {
        let awaits_source = line.is_node_place();
        let awaits_exception = awaits_source || line.begins_traceback();
        Self {
            has_text: line.text.contains(char::is_alphanumeric),
            is_problem: awaits_exception
                || line.begins_goroutine()
                || line.severity != LogSeverity::Plain,
            has_exception: line.severity == LogSeverity::Error && line.matches(&EXCEPTION),
            awaits_exception,
            awaits_source,
            ..Self::default()
        }
    }

    /// Returns `None` if the line is not part of the entry.
    fn add(&mut self, line: &VisibleLine) -> Option<LineRole> {
        let is_source = std::mem::take(&mut self.awaits_source);
        if !line.text.contains(char::is_alphanumeric) {
            return Some(LineRole::Continues);
        }
        // A Rust panic begins with an empty line.
        if !self.has_text {
            let entry = Self::beginning_with(line);
            if !entry.is_problem {
                return None;
            }
            *self = entry;
            return Some(LineRole::Continues);
        }
        if self.is_problem && line.is_boxed {
            return Some(LineRole::Continues);
        }
        if line.matches(&LOG_PREFIX) || line.is_node_place() {
            return None;
        }
        if line.begins_goroutine() {
            self.is_problem = true;
            return Some(LineRole::Continues);
        }
        if self.is_problem {
            return self.add_to_problem(line, is_source);
        }
        // A member of indented JSON is data, whatever its words.
        let is_problem = line.begins_traceback()
            || (line.severity != LogSeverity::Plain && !line.text.starts_with('"'));
        if line.is_indented && !is_problem {
            Some(LineRole::Continues)
        } else {
            None
        }
    }

    fn add_to_problem(&mut self, line: &VisibleLine, is_source: bool) -> Option<LineRole> {
        if line.begins_traceback() {
            let is_announced = std::mem::take(&mut self.awaits_traceback);
            if self.has_exception && !is_announced && !line.is_indented {
                return None;
            }
            self.awaits_exception = true;
            return Some(LineRole::Continues);
        }
        if line.text.starts_with("The above exception was") {
            self.has_root_cause = true;
            self.awaits_traceback = true;
        } else if line.text.starts_with("During handling of the above") {
            self.awaits_traceback = true;
        } else if line.text.starts_with("File \"") {
            self.awaits_source = true;
        }
        if line.matches(&TRACE_LINE) {
            return Some(LineRole::Continues);
        }
        if self.is_exception(line, is_source) {
            self.has_exception = true;
            self.awaits_exception = false;
            if self.has_root_cause {
                return Some(LineRole::Continues);
            }
            return Some(LineRole::NamesError);
        }
        if is_source || line.is_indented || line.continues_error || line.matches(&TRACE_PART) {
            Some(LineRole::Continues)
        } else {
            None
        }
    }

    /// Whether the line names the exception of this entry's trace, or a cause of it.
    fn is_exception(&self, line: &VisibleLine, is_source: bool) -> bool {
        if line.matches(&EXCEPTION) {
            self.awaits_exception
                || line.is_indented
                || line.text.starts_with("Caused by")
                || (!self.has_exception && line.matches(&JAVA_EXCEPTION))
        } else {
            // A frame has no source line if Python cannot read the file.
            let is_source = is_source && line.is_indented;
            self.awaits_exception && !is_source && line.matches(&PYTHON_EXCEPTION)
        }
    }
}
