//! Claude Desktop's `mcp-server-NAME.log`, and its `mcp.log`, which mixes all servers.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::claude_desktop_errors;
use crate::recording::import::draft::{DraftRecording, SourcePosition};
use crate::recording::import::host_log::{HostLog, is_broken_pipe};
use crate::recording::import::log_text::lines;
use crate::recording::import::{time, values};
use crate::recording::{EventSource, TransportKind};
use crate::text;

/// The log levels. A record has its level and its server's name in brackets, in either order.
const LEVELS: [&str; 6] = ["info", "error", "warn", "warning", "debug", "verbose"];
const FROM_CLIENT: &str = "Message from client:";
const FROM_SERVER: &str = "Message from server:";
const STARTING: &str = "Initializing server";
const STARTED: &str = "Server started and connected successfully";
const SERVER_CLOSED: &str = "Server transport closed";
const DISCONNECTED: &str = "Server disconnected";

/// The start of a record: `TIME [SERVER] [LEVEL] `, or `TIME [LEVEL] [SERVER] ` in `mcp.log`.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"([0-9]{4}-[0-9-]{5}T[0-9:.]+(?:Z|[+-][0-9:]+)) \[([^\]\n]+)\] \[([^\]\n]+)\] ")
});
/// The metadata that follows a record's message, or the brace that starts it.
static METADATA: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#" (?:\{ ?"?(?:metadata|context|stack)"?:.*|\{)$"#));
/// A string in single quotes, as Node prints the items of an array.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"'((?:[^'\\]|\\.)*)'"));

/// A record: a line that Claude Desktop wrote itself. The other lines are the server's stderr.
struct ClaudeDesktopLine<'a> {
    /// The text before the record on its line: stderr that did not end in a newline.
    before: &'a str,
    time: &'a str,
    server: &'a str,
    is_error: bool,
    /// Whether the record is from `mcp.log`, which has the level first and no stderr.
    is_mixed: bool,
    text: &'a str,
}

impl<'a> ClaudeDesktopLine<'a> {
    /// Everything in `line` that looks like a record. Stderr, or a string in a message, may also
    /// look like one.
    fn candidates(line: &'a str) -> impl Iterator<Item = Self> {
        PREFIX.captures_iter(line).filter_map(move |found| {
            let whole = found.get_match();
            let (_, [time, first, second]) = found.extract();
            let is_mixed = !LEVELS.contains(&second);
            let (server, level) = if is_mixed {
                (second, first)
            } else {
                (first, second)
            };
            if !LEVELS.contains(&level) {
                return None;
            }
            Some(Self {
                before: &line[..whole.start()],
                time,
                server,
                is_error: level == "error",
                is_mixed,
                text: &line[whole.end()..],
            })
        })
    }

    /// Whether only Claude Desktop writes such a record.
    fn is_unmistakable(&self) -> bool {
        let openings = [FROM_CLIENT, FROM_SERVER, STARTING, STARTED, SERVER_CLOSED];
        openings
            .iter()
            .any(|opening| self.text.starts_with(opening))
    }

    /// Whether the record is one of Claude Desktop's known errors. People often paste only those
    /// from a log.
    fn is_known_error(&self) -> bool {
        let logged = self.without_metadata();
        self.is_error
            && (claude_desktop_errors::is_rejection(logged)
                || logged.starts_with("spawn ")
                || logged.starts_with(DISCONNECTED))
    }

    fn without_metadata(&self) -> &'a str {
        METADATA
            .find(self.text)
            .map_or(self.text, |metadata| &self.text[..metadata.start()])
            .trim_end()
    }
}

/// Whether `text` is from a log of Claude Desktop.
pub(super) fn recognises(text: &str) -> bool {
    // A record after a quote is inside JSON, such as the result of a tool that read the log.
    let is_own = |record: ClaudeDesktopLine| {
        (record.is_unmistakable() || record.is_known_error()) && !record.before.contains('"')
    };
    lines(text).any(|(_, line)| {
        ClaudeDesktopLine::candidates(line)
            .next()
            .is_some_and(is_own)
    })
}

/// One session for each start of each server.
pub(super) fn read(text: &str) -> Vec<DraftRecording<'_>> {
    let mut servers = servers_in(text, ClaudeDesktopLine::is_unmistakable);
    if servers.is_empty() {
        servers = servers_in(text, ClaudeDesktopLine::is_known_error);
    }
    let record_in =
        |line| ClaudeDesktopLine::candidates(line).find(|record| servers.contains(record.server));

    let mut log = HostLog::new("claude-desktop", TransportKind::Stdio);
    // A line without a prefix is the stderr of this server.
    let mut stderr_owner = None;
    // The servers that are still running. A record of any server shows that time has passed for all
    // of them.
    let mut running = HashSet::new();
    let mut lines = lines(text).peekable();
    while let Some((number, line)) = lines.next() {
        let record = record_in(line);
        let stderr = record.as_ref().map_or(line, |record| record.before);
        if let Some(server) = stderr_owner
            && !stderr.trim().is_empty()
        {
            log.run(server).draft.push(
                SourcePosition::untimed(number),
                EventSource::Stderr,
                stderr,
            );
        }
        let Some(record) = record else { continue };
        stderr_owner = if record.is_mixed {
            None
        } else {
            Some(record.server)
        };

        let mut more_lines = String::new();
        let mut is_open = opens_block(record.text);
        while let Some((_, more)) = lines.next_if(|(_, line)| is_open && is_in_block(line)) {
            more_lines += more;
            is_open = !more.starts_with(['}', ']']) || opens_block(more);
        }
        let at = SourcePosition {
            line: number,
            time: time::parse(record.time),
        };
        if record.text.starts_with(STARTING) {
            // The app may have been killed since the last record, perhaps days ago.
            running.clear();
            log.start(record.server, at);
        }
        running.insert(record.server);
        for server in &running {
            log.run(server).note_time(at);
        }
        add_record(&mut log, &record, &more_lines, at);
    }
    log.finish()
}

/// The servers that have a record for which `is_own` is true.
fn servers_in<'a>(text: &'a str, is_own: fn(&ClaudeDesktopLine<'a>) -> bool) -> HashSet<&'a str> {
    let records =
        lines(text).filter_map(|(_, line)| ClaudeDesktopLine::candidates(line).find(is_own));
    records.map(|record| record.server).collect()
}

/// Whether a record goes on in the next line, with its metadata or a list of issues.
fn opens_block(line: &str) -> bool {
    line.trim_end().ends_with(['{', '['])
}

fn is_in_block(line: &str) -> bool {
    line.is_empty() || line.starts_with([' ', '\t', '}', ']'])
}

/// Adds what `record` says to `log`. `more_lines` are the lines on which the record continues.
fn add_record<'a>(
    log: &mut HostLog<'a>,
    record: &ClaudeDesktopLine<'a>,
    more_lines: &str,
    at: SourcePosition,
) {
    let server = record.server;
    let logged = record.without_metadata();
    for (opening, from) in [
        (FROM_CLIENT, EventSource::Client),
        (FROM_SERVER, EventSource::Server),
    ] {
        if let Some(rest) = record.text.strip_prefix(opening).map(str::trim_start) {
            // A whole message may itself hold what looks like metadata.
            let whole = values::leading_value(rest).map(|(json, _)| json.text());
            let abridged = logged.get(opening.len()..).unwrap_or_default().trim_start();
            return log.message(server, at, from, whole.unwrap_or(abridged));
        }
    }
    if record.is_error {
        return add_error(log, record, more_lines, at);
    }
    let run = log.run(server);
    if logged.starts_with("Shutting down") || logged.contains("intentional") {
        run.stop();
    } else if logged.starts_with("Client transport closed") {
        // The app logs the same lines whichever side closed first, so only their order shows it.
        if !run.is_closed() {
            run.stop();
        }
    } else if let Some(how) = logged.strip_prefix(SERVER_CLOSED) {
        if how.starts_with(" (") {
            // The app gives its own reason for closing, in the parentheses.
            run.stop();
        } else if how.contains("unexpectedly") || run.is_in_handshake() {
            run.note_exit(at, None);
        } else {
            run.close();
        }
    } else if let Some(rest) = record.text.strip_prefix("Using MCP server command: ") {
        run.draft.header.command = command(&format!("{rest}{more_lines}"));
    }
}

/// Like [`add_record`], for a record whose level is `error`.
fn add_error<'a>(
    log: &mut HostLog<'a>,
    record: &ClaudeDesktopLine<'a>,
    more_lines: &str,
    at: SourcePosition,
) {
    let run = log.run(record.server);
    let logged = record.without_metadata();
    if claude_desktop_errors::is_rejection(logged) {
        let line = claude_desktop_errors::line(logged, &format!("{}{more_lines}", record.text));
        run.draft.push(at, EventSource::Server, line);
    } else if logged.starts_with("spawn ") {
        run.fail(at, logged);
    } else if logged.starts_with(DISCONNECTED)
        || logged.starts_with(SERVER_CLOSED)
        || is_broken_pipe(logged)
    {
        run.note_exit(at, None);
    } else if run.has_answered() {
        // Cowork and Code sessions start their own process of the server. That process can fail
        // while the process of the chat works.
        if logged.starts_with("Couldn't start") {
            log.add_separate_run(record.server).note_error(at, logged);
        }
    } else if logged.starts_with("Couldn't start") || (run.draft.has_start() && !run.is_stopping())
    {
        run.note_error(at, logged);
    }
}

/// The command in `PROGRAM with args and path: { metadata: { args: [ 'a', 'b' ], paths: […] } }`.
fn command(text: &str) -> Option<Vec<String>> {
    let (program, rest) = text.split_once(" with args")?;
    let args = rest.split_once("args: [")?.1;
    let args = args.split_once("paths:").map_or(args, |(args, _)| args);
    let args = QUOTED
        .captures_iter(args)
        .map(|arg| arg[1].replace(r"\\", r"\"));
    Some([program.to_owned()].into_iter().chain(args).collect())
}
