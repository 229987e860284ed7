//! What a server writes before its first message, and the choice among the possible causes.

use std::sync::{LazyLock, OnceLock};

use regex::bytes::Regex;

use super::cause::StartupCause;
use super::command::{missing_script, wrong_flags};
use super::errors::cause_of_error;
use crate::analysis::diagnosis::phrases::{quoted, quoted_error};
use crate::analysis::model::EventId;
use crate::protocol::{LogReader, LogSeverity, log_pattern};
use crate::text;

/// How many lines of a starting server are searched for signs.
const MAX_LINES: usize = 2000;

/// A kind of line that shows what a starting server does in place of serving stdio. If several
/// kinds appear, the first in this list is the cause.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SignKind {
    /// A shell is running a script that is written in another language.
    ShellRunsScript,
    Prompt,
    Login,
    HttpServer,
    Usage,
    /// npm warns that the package needs another version of Node.js.
    WrongEngine,
}

static SIGNS: LazyLock<[(SignKind, Regex); 6]> = LazyLock::new(|| {
    [
        (
            SignKind::ShellRunsScript,
            r"\d+: (import|const|var|from|use strict): (command )?not found|^import-im\d|\.[cm]?js: (line )?\d+: [Ss]yntax error",
        ),
        (
            SignKind::Prompt,
            r"(?i)ok to proceed\?|[(\[]y(es)?/no?[)\]/]|press (enter|return|any key) to (cont|start|proc|acc)|^(\S+ )?(password|passphrase)( for .*)?:$|^(please )?enter .{1,60}[:?]($| Traceback)|EOF when reading a line|terminal is required to read",
        ),
        (
            SignKind::Login,
            r"(?i)authori[sz]e .* by visiting|(visit|open|go to) .*\b(to|and) (authori[sz]e|authenticate|log ?in|sign in|enter the code)|waiting for (authori[sz]ation|authentication|login)|to sign in, use a web browser",
        ),
        (
            SignKind::HttpServer,
            concat!(
                r"(?i)\b(listening|running|serving|started|starting|available|ready)\b.*",
                r"(https?://(localhost|127\.|0\.0\.0\.0|\[::|\*|\+)|\bport\W{0,6}\d{2,5}\b",
                r#"|(localhost|127\.0\.0\.1|0\.0\.0\.0|\]|[ ="]):\d{2,5}\b)|\blistening (on|at) \d{2,5}\b"#,
                r"|transport\W{1,4}(sse|http|streamable)",
            ),
        ),
        (SignKind::Usage, r"(?i)^usage( of \S+)?:|^usage$"),
        (SignKind::WrongEngine, r"EBADENGINE +required|Unsupported engine"),
    ]
    .map(|(kind, pattern)| (kind, log_pattern(pattern)))
});

/// Words that show that a port is not the one on which the server speaks MCP.
static OTHER_PORT: LazyLock<Regex> = LazyLock::new(|| {
    log_pattern(concat!(
        r"(?i)metrics|prometheus|dashboard|health|debugger|inspector|devtools|pprof|oauth|callback",
        r"|admin|\bui\b|websocket|bridge|connect|upstream|backend|database|redis|postgres|ollama|\?$",
    ))
});

/// Words by which a server says that it speaks MCP on stdio.
static SERVES_STDIO: LazyLock<Regex> = LazyLock::new(|| {
    log_pattern(
        r"(?i)\b(on|over|via|using|with|transport|mode)[ :='\x22(]+stdio|(^|[ (])stdio (transport|server|mode)",
    )
});

/// A line of a starting server's output.
struct OutputLine {
    /// `None` if the line does not come from a recording.
    event: Option<EventId>,
    text: String,
    is_on_stdout: bool,
}

impl OutputLine {
    /// A cause whose evidence is this line.
    fn cause(&self, summary: String, advice: &'static str) -> StartupCause {
        StartupCause {
            summary,
            advice,
            event: self.event,
            explains_stdout: self.is_on_stdout,
        }
    }
}

/// The lines that may explain why the current server process has not sent a message.
#[derive(Default)]
pub(in crate::analysis::diagnosis) struct StartupOutput {
    /// The strongest sign so far, with its line.
    sign: Option<(SignKind, OutputLine)>,
    stdout_reader: LogReader,
    stdout_error: Option<OutputLine>,
    line_count: usize,
    /// The server has said that it serves stdio, so any port is an additional one.
    serves_stdio: bool,
    /// The server has written a message, or something that was meant as one.
    has_started: bool,
    /// The mistakes in the command. They are cached, because rules ask at each line of output.
    missing_script: OnceLock<Option<StartupCause>>,
    wrong_flags: OnceLock<Option<StartupCause>>,
}

impl StartupOutput {
    pub(in crate::analysis::diagnosis) fn on_message(&mut self) {
        self.has_started = true;
    }

    /// Reads a line of stderr, or a line of stdout that is not a message.
    pub(in crate::analysis::diagnosis) fn push(
        &mut self,
        event: Option<EventId>,
        raw: &str,
        is_on_stdout: bool,
    ) {
        if self.has_started || self.line_count == MAX_LINES {
            return;
        }
        self.line_count += 1;
        let has_message = raw.contains("\"jsonrpc\"");
        // A prompt has no newline, so an answer may follow it on the same line.
        let text = match raw.split_once('{') {
            Some((before_message, _)) if has_message => before_message,
            _ => raw,
        };
        self.read_line(event, text, is_on_stdout);
        let has_prompted = matches!(self.sign, Some((SignKind::Prompt, _)));
        self.has_started = is_on_stdout && has_message && !has_prompted;
    }

    fn read_line(&mut self, event: Option<EventId>, raw: &str, is_on_stdout: bool) {
        let line_with = |text| OutputLine {
            event,
            text,
            is_on_stdout,
        };
        if is_on_stdout
            && let Some(line) = self.stdout_reader.read(raw)
            && line.severity == LogSeverity::Error
        {
            self.stdout_error = Some(line_with(line.text));
        }
        let Some(line) = LogReader::default().read(raw) else {
            return;
        };
        let bytes = line.text.as_bytes();
        self.serves_stdio |= SERVES_STDIO.is_match(bytes);
        for (kind, pattern) in SIGNS.iter() {
            let is_stronger = self.sign.as_ref().is_none_or(|(known, _)| kind < known);
            let is_other_port = || {
                *kind == SignKind::HttpServer
                    && (line.severity != LogSeverity::Plain || OTHER_PORT.is_match(bytes))
            };
            if is_stronger && pattern.is_match(bytes) && !is_other_port() {
                self.sign = Some((*kind, line_with(line.text)));
                return;
            }
        }
    }

    /// Why a server that still runs has not sent a message.
    pub(in crate::analysis::diagnosis) fn cause_of_silence(
        &self,
        command: &[String],
    ) -> Option<StartupCause> {
        if self.has_started {
            return None;
        }
        let script = self.missing_script.get_or_init(|| missing_script(command));
        let flags = self.wrong_flags.get_or_init(|| wrong_flags(command));
        script
            .clone()
            .or_else(|| self.cause_of_sign(SignKind::Usage))
            .or_else(|| flags.clone())
    }

    /// Why a server has exited. `error` is the line of stderr that states the error.
    pub(in crate::analysis::diagnosis) fn cause_of_exit(
        &self,
        command: &[String],
        error: Option<&str>,
    ) -> Option<StartupCause> {
        let stated = error.and_then(cause_of_error);
        if self.has_started {
            return stated;
        }
        let sign = match &self.sign {
            // A server that fails with an error has not failed because it listens on a port.
            Some((SignKind::HttpServer, _)) if error.is_some() => None,
            _ => self.cause_of_sign(SignKind::WrongEngine),
        };
        missing_script(command)
            .or_else(|| self.cause_of_sign(SignKind::ShellRunsScript))
            .or(stated)
            .or_else(|| self.cause_of_stdout_error())
            .or(sign)
            .or_else(|| wrong_flags(command))
    }

    /// The cause that the last error on stdout points to.
    fn cause_of_stdout_error(&self) -> Option<StartupCause> {
        let line = self.stdout_error.as_ref()?;
        let known = cause_of_error(&line.text)?;
        let summary = format!(
            "Its stdout said {}. {}",
            quoted_error(&line.text),
            known.summary
        );
        Some(line.cause(summary, known.advice))
    }

    /// The cause that the strongest sign shows, unless that sign comes after `weakest`.
    fn cause_of_sign(&self, weakest: SignKind) -> Option<StartupCause> {
        let (kind, line) = self.sign.as_ref()?;
        if *kind > weakest {
            return None;
        }
        let quote = quoted(&line.text);
        let (summary, advice) = match kind {
            SignKind::ShellRunsScript => (
                format!(
                    "A shell ran the script, because the script has no #! line (shebang): {quote}."
                ),
                "Begin the script with a line such as `#!/usr/bin/env node`, or name the \
                 interpreter in the command.",
            ),
            SignKind::Prompt => (
                format!(
                    "The command showed a prompt that waits for input: {quote}. Nobody can answer \
                     a prompt, because stdin carries the client's messages."
                ),
                "Turn the prompt off with a flag (npx -y) or a variable, or run the command once \
                 in a terminal and answer there.",
            ),
            SignKind::Login => (
                format!("The server waits for a login before it answers: {quote}."),
                "Run the command once in a terminal and log in there, so that the server stores \
                 its credentials.",
            ),
            SignKind::HttpServer if self.serves_stdio => return None,
            SignKind::HttpServer => (
                format!(
                    "The server said {quote}, so it is probably an HTTP server that was started \
                     as a stdio server."
                ),
                "Select the server's stdio transport, often with --stdio or --transport stdio. \
                 Or start the server yourself, and give the client its URL in place of the \
                 command.",
            ),
            SignKind::Usage => (
                format!("The program printed its usage text, and did not start a server: {quote}."),
                "Add the subcommand or the arguments that start the MCP server on stdio. Give \
                 each argument as a separate word.",
            ),
            SignKind::WrongEngine => (
                format!("npm warned that the package needs another Node.js version: {quote}."),
                "Give the full path of a current npx, and put its directory first in the \
                 server's PATH.",
            ),
        };
        Some(line.cause(summary, advice))
    }
}

/// The cause and the advice for a start that has just failed, as escaped text, for a caller that
/// has the server's last output and no recording.
pub(crate) fn explain_failed_start(
    command: &[String],
    last_lines: &[String],
    error: Option<&str>,
    has_exited: bool,
) -> Option<String> {
    let mut output = StartupOutput::default();
    for line in last_lines {
        output.push(None, line, false);
    }
    let cause = if has_exited {
        output.cause_of_exit(command, error)
    } else {
        output.cause_of_silence(command)
    }?;
    Some(format!("{} {}", text::escape(&cause.summary), cause.advice))
}
