//! Reads a server's log, line by line, to find the line that states an error.
//!
//! That line is often not the last: a stack trace, a version or a hint follows it. Read
//! [`LogReader`] first.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::json::Json;
use crate::text;

/// How many bytes of a line are read.
const MAX_READ_BYTES: usize = 16 << 10;
/// How many characters of a line, or of an error that takes several lines, are kept.
const MAX_KEPT_CHARS: usize = 400;

/// Compiles a pattern for log lines. Its classes and its case folding know only ASCII.
pub(crate) fn log_pattern(pattern: &str) -> Regex {
    let regex = RegexBuilder::new(pattern).unicode(false).build();
    regex.expect("the pattern is a constant, and tests compile it")
}

/// A terminal's codes for colours, cursor movement and links.
static TERMINAL_CODE: LazyLock<Regex> =
    LazyLock::new(|| log_pattern(r"\x1b\[[0-9;?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)"));

/// Parts of a stack trace, and the fixed text that runtimes print around an error.
pub(super) static TRACE_LINE: LazyLock<Regex> = LazyLock::new(|| {
    log_pattern(concat!(
        r#"^(at \S|File ".*", line \d|from \S+:\d+:in |\d+: (0x|<|\w+::|rust_|_)|#\d+ \S"#,
        r"|\.\.\. \d+ (more|common|lines)|--- End of |(Exception Group )?Traceback \(most recent",
        r"|During handling of the above|The above exception was|Require stack:|stack backtrace:",
        r"|note: run with `RUST_BACKTRACE|goroutine \d+ \[|created by \S|\S+\.go:\d+( \+0x\w+)?$",
        r"|[\w./*()-]+\((0x.*|\{0x.*|\.\.\.)?\)$|exit status \d+$|throw \w|raise \w|warnings\.warn\(",
        r"|(node:internal|file://|/)\S*:\d+$|(Base)?ExceptionGroup: |For further information visit",
        r"|(errno|code|syscall|path|requireStack|url|address|port|spawnargs): \S.*[,'\]\d]$",
        r"|npm (error|ERR!) *($|A complete log|Log files|\S+\.log$)|npm notice|\(Use `node --trace)",
    ))
});

/// An exception with its type, as Python, JavaScript, Java, .NET and Ruby print it.
pub(super) static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    log_pattern(concat!(
        r"^(Uncaught |Caused by: |\[cause\]: |---> |Unhandled exception\. |Exception in thread .* )?",
        r"[\w.$]*(Error|Exception)( \[\w+\]| \(\w+\))?(: |$)|\(\w+Error\)$",
    ))
});

/// The level of a log line: a word in capitals, or a word that punctuation sets apart.
static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
    const NAMES: &str =
        "trace|debug|dbug|info|notice|warn|warning|error|err|fail|fatal|crit|critical|severe|panic";
    let capitals = NAMES.to_uppercase();
    log_pattern(&format!(
        r#"\b({capitals})\b|(?i:(?:^|[\s\[])({NAMES})\s*[:\]]|level="?({NAMES})\b|^npm ({NAMES})\b)|\w(Warning):"#
    ))
});

/// Words that state a failure in a line without a level. A new phrase needs a word in [`ERROR_WORD`].
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    log_pattern(concat!(
        r"(?i)^(error|fatal|failed|cannot|could not|unable to|missing|invalid|unknown|unrecognized)\b",
        r"|\w*(error|exception)( \[\w+\])?: |\berror (while|in|during|loading|response)\b|panicked at",
        r"|not found|no such |no module named|permission denied|connection refused|can't (open|find)",
        r"|\b(cannot|could not|couldn't|unable to|failed to) \w|\b(is|are) (required|missing)\b",
        r"|\bnot (set|defined|installed|recognized|a tty)\b|must (be set|install)|please (set|provide)",
        r"|unbound variable|bad (option|interpreter)|segmentation fault|out of memory|already in use",
        r"|no solution found|no main manifest|format error|does not exist|verification failed|no required module",
    ))
});

/// Words that show that the program goes on after the problem.
static RECOVERY: LazyLock<Regex> = LazyLock::new(|| {
    log_pattern(concat!(
        r"(?i)\b(retry|retrying|falling back|using (the )?defaults?|skipping|ignoring|continuing",
        r"|optional|will be installed|locally)\b",
    ))
});

/// An error that only says that an earlier error has ended the program.
static CONSEQUENCE: LazyLock<Regex> = LazyLock::new(|| {
    log_pattern(concat!(
        r"(?i)(command failed|exited) with (exit )?(code|status)|startup failed\. exiting|ELIFECYCLE",
        r"|^\W*(error|fatal)\W+(exiting|aborting|shutting down)\W*$|^make.*\*\*\*",
    ))
});

/// Each line that states an error, or begins a frame of a Python traceback, has one of these words.
/// Plain words in lower case are found many times faster than the patterns above.
static ERROR_WORD: LazyLock<Regex> = LazyLock::new(|| {
    log_pattern(concat!(
        r#"err|exception|fail|fatal|crit|severe|panic|not |n't |no |unable|missing|invalid|unknown"#,
        r#"|unrecognized|denied|refused|required|must |please|unbound|bad |fault|of memory|in use"#,
        r#"|cannot|file "|:50|:60|: 50|: 60|"50|"60"#,
    ))
});

/// How much a line says about a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LogSeverity {
    Plain,
    Warning,
    Error,
}

/// A line that is worth quoting, without colours and without the JSON around its message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LogLine {
    pub(crate) text: String,
    pub(crate) severity: LogSeverity,
    /// The line continues an error. `text` is then the whole error, and replaces its earlier part.
    pub(crate) is_continuation: bool,
}

/// Judges the lines of one log, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct LogReader {
    /// The error that the next line may continue.
    open_error: Option<String>,
    /// Whether the last line was a frame of a Python traceback, which source code follows.
    expects_source: bool,
}

impl LogReader {
    /// Whether `raw` neither starts nor continues an error. This test is quick. The caller can skip
    /// such a line, or give it to a new reader later, with the same result.
    pub(crate) fn can_skip(&self, raw: &[u8]) -> bool {
        let start = &raw[..raw.len().min(MAX_READ_BYTES)];
        self.open_error.is_none()
            && !self.expects_source
            && !ERROR_WORD.is_match(&start.to_ascii_lowercase())
    }

    /// The part of a line that [`Self::read`] looks at.
    pub(crate) fn start_of(raw: &str) -> &str {
        &raw[..raw.floor_char_boundary(MAX_READ_BYTES)]
    }

    /// Reads the next line. Returns `None` for a blank line and for a part of a stack trace.
    pub(crate) fn read(&mut self, raw: &str) -> Option<LogLine> {
        let visible = visible_text(raw);
        let is_indented = visible.starts_with([' ', '\t', '-', '│']);
        let line = visible.trim_matches(is_decoration);
        if !line.contains(char::is_alphabetic) {
            return None;
        }
        let is_source = self.expects_source && is_indented && !EXCEPTION.is_match(line.as_bytes());
        self.expects_source = line.starts_with("File \"");
        if is_source || TRACE_LINE.is_match(line.as_bytes()) {
            self.open_error = None;
            return None;
        }
        let (line, severity) = match json_log_line(line) {
            Some(parsed) => parsed,
            None => {
                let line = shortened(line);
                let severity = severity_of(&line);
                (line, severity)
            }
        };
        let (text, severity, is_continuation) = match self.open_error.take() {
            Some(error) if continues(&error, &line, severity, is_indented) => {
                let rest = line
                    .trim_start_matches("npm error ")
                    .trim_start_matches("npm ERR! ");
                (
                    shortened(&format!("{error} {rest}")),
                    LogSeverity::Error,
                    true,
                )
            }
            _ => (line, severity, false),
        };
        if severity == LogSeverity::Error {
            self.open_error = Some(text.clone());
        }
        Some(LogLine {
            text,
            severity,
            is_continuation,
        })
    }
}

/// What a terminal would show of a line: no colours, and only the last state of a progress bar.
pub(super) fn visible_text(raw: &str) -> String {
    let start = LogReader::start_of(raw).trim_end();
    if memchr::memchr2(b'\r', b'\x1b', start.as_bytes()).is_none() {
        return start.to_owned();
    }
    let last_state = start.rsplit('\r').next().unwrap_or_default();
    text::lossy(&TERMINAL_CODE.replace_all(last_state.as_bytes(), b"")).into_owned()
}

/// Whether a character is space, or a part of a box or tree that is drawn around the text.
pub(super) fn is_decoration(c: char) -> bool {
    c.is_whitespace() || matches!(c, '|' | '+' | '×' | '▶' | '\u{2500}'..='\u{257f}')
}

fn shortened(line: &str) -> String {
    text::shorten(line, MAX_KEPT_CHARS).into_owned()
}

/// Whether `line` is the next part of `error`, which came just before.
fn continues(error: &str, line: &str, severity: LogSeverity, is_indented: bool) -> bool {
    if error.ends_with(':') || error.eq_ignore_ascii_case("error") {
        return true;
    }
    if EXCEPTION.is_match(line.as_bytes()) {
        return false;
    }
    let are_both_from_npm = error.starts_with("npm ") && line.starts_with("npm ");
    // Pydantic puts the name of each field on a line of its own.
    let is_field_name = error.contains("validation error") && !line.contains(' ');
    let adds_detail = severity == LogSeverity::Error && stated_level(line).is_none();
    is_indented
        || are_both_from_npm
        || is_field_name
        || adds_detail
        || line.starts_with("Caused by")
}

fn severity_of(line: &str) -> LogSeverity {
    if EXCEPTION.is_match(line.as_bytes()) {
        return LogSeverity::Error;
    }
    match stated_level(line) {
        Some(LogSeverity::Error) if CONSEQUENCE.is_match(line.as_bytes()) => LogSeverity::Warning,
        Some(level) => level,
        None if !FAILURE.is_match(line.as_bytes()) => LogSeverity::Plain,
        None if RECOVERY.is_match(line.as_bytes()) || CONSEQUENCE.is_match(line.as_bytes()) => {
            LogSeverity::Warning
        }
        None => LogSeverity::Error,
    }
}

/// The first level that a line names.
fn stated_level(line: &str) -> Option<LogSeverity> {
    let captures = LEVEL.captures(line.as_bytes())?;
    let name = captures.iter().skip(1).flatten().next()?;
    Some(severity_named(&text::lossy(name.as_bytes())))
}

fn severity_named(level: &str) -> LogSeverity {
    match level.to_lowercase().as_str() {
        "warn" | "warning" | "40" => LogSeverity::Warning,
        "error" | "err" | "fail" | "fatal" | "crit" | "critical" | "severe" | "panic" | "50"
        | "60" => LogSeverity::Error,
        _ => LogSeverity::Plain,
    }
}

/// The message and the error of a JSON log line, with its level. Pino's levels are numbers.
fn json_log_line(line: &str) -> Option<(String, LogSeverity)> {
    if !line.starts_with('{') {
        return None;
    }
    let object = Json::parse(line).ok()?;
    let first_of = |keys: &[&str]| keys.iter().find_map(|key| object.get(key));
    let message = first_of(&["msg", "message", "Message", "event", "@m", "fields"]);
    let error = first_of(&["err", "error", "exception", "Exception"]);
    let mut parts = Vec::new();
    for value in [message, error].into_iter().flatten() {
        parts.extend(value.string().or_else(|| value.get_string("message")));
    }
    parts.dedup();
    if parts.is_empty() {
        return None;
    }
    let text = shortened(&parts.join(": "));
    let severity = match first_of(&["level", "severity", "levelname", "LogLevel", "@l"]) {
        Some(level) => severity_named(level.text().trim_matches('"')),
        None if error.is_some_and(|error| !error.is_null()) => LogSeverity::Error,
        None => severity_of(&text),
    };
    Some((text, severity))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_error(log: &str) -> Option<String> {
        let mut reader = LogReader::default();
        let mut error = None;
        for raw in log.lines() {
            if !reader.can_skip(raw.as_bytes())
                && let Some(line) = reader.read(raw)
                && line.severity == LogSeverity::Error
            {
                error = Some(line.text);
            }
        }
        error
    }

    #[test]
    fn the_error_is_found_in_each_runtimes_output() {
        let cases = [
            (
                "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n    log(\"error: x\")\nKeyError: 'TOKEN'\nbye",
                "KeyError: 'TOKEN'",
            ),
            (
                "  | ExceptionGroup: unhandled errors (1 sub-exception)\n  +-+------ 1 ------\n    |   File \"a.py\", line 2, in f\n    |     g()\n    | ValueError: bad\n    +------",
                "ValueError: bad",
            ),
            (
                "core.ValidationError: 1 validation error for Settings\napi_key\n  Field required\n    For further information visit x",
                "core.ValidationError: 1 validation error for Settings api_key Field required",
            ),
            (
                "node:internal/loader:12\n  throw err;\n  ^\n\nError: Cannot find module 'x'\n    at f (a.js:1:1) {\n  code: 'MODULE_NOT_FOUND',\n}\n\nNode.js v20.1.0",
                "Error: Cannot find module 'x'",
            ),
            (
                "npm error code E404\nnpm error 404 Not Found - x\nnpm error A complete log of this run is in: /a.log",
                "npm error code E404 404 Not Found - x",
            ),
            (
                "panic: nil map\n\ngoroutine 1 [running]:\nmain.main()\n\t/a/main.go:5 +0x1d\nexit status 2",
                "panic: nil map",
            ),
            (
                "thread 'main' panicked at src/main.rs:2:5:\nno config\nnote: run with `RUST_BACKTRACE=1`",
                "thread 'main' panicked at src/main.rs:2:5: no config",
            ),
            (
                "Exception in thread \"main\" a.StartException: failed\n\tat a.B.c(B.java:1)\nCaused by: java.net.BindException: in use\n\t... 3 more",
                "Caused by: java.net.BindException: in use",
            ),
            (
                "Unhandled exception. System.IO.IOException: locked\n   at A.Main()",
                "Unhandled exception. System.IO.IOException: locked",
            ),
            (
                "  × No solution found when resolving:\n  ╰─▶ Because x was not found",
                "No solution found when resolving: Because x was not found",
            ),
            (
                "{\"level\":50,\"msg\":\"query\",\"err\":{\"message\":\"no table\"}}\n{\"level\":30,\"msg\":\"error count 1\"}",
                "query: no table",
            ),
            (
                "\x1b[31mERROR\x1b[0m no disk\nERROR:    Application startup failed. Exiting.",
                "ERROR no disk",
            ),
        ];
        for (log, error) in cases {
            assert_eq!(last_error(log).as_deref(), Some(error), "{log}");
        }
    }

    #[test]
    fn no_way_to_state_an_error_is_skipped() {
        let errors = "Fatal x,Cannot x,could not x,Unable to x,Missing x,Invalid x,Unknown x,\
            Unrecognized x,x panicked at y,x not found,x no such y,No module named x,\
            x Permission denied,x Connection refused,x can't open y,x couldn't y,x is required,\
            x not set,x must be set,please set x,x unbound variable,x bad option,Segmentation fault,\
            x out of memory,x already in use,x format error,x does not exist,x verification failed,\
            [crit] x,SEVERE x,ERR x,a.BException,{\"msg\":\"x\"\t\"level\": 60}";
        for error in errors.split(',') {
            assert!(last_error(&error.replace('\t', ",")).is_some(), "{error}");
        }
        assert!(LogReader::default().can_skip(b"INFO db: fetched 12 rows"));
    }

    #[test]
    fn ordinary_lines_are_no_errors() {
        let log = "INFO error handler installed\nFound 0 errors\n[debug] cache: not found\n\
                   .env not found, using defaults\na.py:5: UserWarning: x is not set\n\
                   {\"level\":\"info\",\"msg\":\"Error: none\"}\nnpm warn exec x was not found";
        assert_eq!(last_error(log), None);
    }
}
