//! VS Code's `mcpServer.*.log`, which is also the text of a server's Output panel.

use std::sync::LazyLock;

use regex::Regex;

use super::draft::{Draft, Stamp, payload};
use super::host_log::{HostLog, Run, lines, pattern};
use super::{time, values};
use crate::recording::{Source, TransportKind};

const FROM_CLIENT: &str = "[editor -> server]";
const FROM_SERVER: &str = "[server -> editor]";
const STDERR: &str = "[server stderr]";
const STATE: &str = "Connection state: ";

static RECORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([0-9]{4}-[0-9-]{5}[ T][0-9:.,]+Z?) \[[A-Za-z]+\] "));

/// A line's time and words.
fn record(line: &str) -> Option<(&str, &str)> {
    let (prefix, [time]) = RECORD.captures(line)?.extract();
    Some((time, &line[prefix.len()..]))
}

pub(super) fn recognises(text: &str) -> bool {
    let is_own = |words: &str| {
        [FROM_CLIENT, FROM_SERVER, STDERR].iter().any(|opening| words.starts_with(opening))
            || words.strip_prefix(STATE).is_some_and(|state| {
                ["Starting", "Running", "Stopped", "Error"].iter().any(|it| state.starts_with(it))
            })
    };
    lines(text).filter_map(|(_, line)| record(line)).any(|(_, words)| is_own(words))
}

pub(super) fn read(text: &str) -> Vec<Draft<'_>> {
    let mut log = HostLog::new("vscode", TransportKind::Unknown);
    let (mut server, mut stderr_time) = ("", None);
    for (number, line) in lines(text).filter(|(_, line)| !line.trim().is_empty()) {
        let Some((time, words)) = record(line) else {
            // Stderr that came in one piece has only one prefix.
            if stderr_time.is_some() {
                let at = Stamp { line: number, time: stderr_time };
                log.run(server).draft.push(at, Source::Stderr, line);
            }
            continue;
        };
        let at = Stamp { line: number, time: time::parse(time) };
        stderr_time = at.time.filter(|_| words.starts_with(STDERR));
        let starting = words.strip_prefix("Starting server ");
        if let Some(name) = starting.filter(|_| !words.trim_end().ends_with("extension host")) {
            server = name.trim();
            log.start(server, at);
        } else if let Some(message) = words.strip_prefix(FROM_CLIENT) {
            log.message(server, at, Source::Client, message.trim());
        } else if let Some(message) = words.strip_prefix(FROM_SERVER) {
            log.message(server, at, Source::Server, message.trim());
        } else {
            take(log.run(server), words, at);
        }
    }
    let mut drafts = log.finish();
    drafts.iter_mut().for_each(|draft| draft.is_local_time = true);
    drafts
}

fn take<'a>(run: &mut Run<'a>, words: &'a str, at: Stamp) {
    run.see(at);
    if let Some(line) = words.strip_prefix(STDERR) {
        run.draft.header.transport = TransportKind::Stdio;
        run.draft.push(at, Source::Stderr, line.strip_prefix(' ').unwrap_or(line));
    } else if let Some(quoted) = words.strip_prefix("Failed to parse message: ") {
        let line = values::leading(quoted).and_then(|(json, _)| json.string());
        let line = line.as_deref().unwrap_or(quoted).trim_end_matches(['\r', '\n']);
        run.draft.push(at, Source::Server, payload(line.to_owned()));
    } else if words.starts_with("Stopping server") {
        run.stop();
    } else if let Some((_, code)) = words.split_once("Error Process exited with code") {
        run.draft.header.transport = TransportKind::Stdio;
        // Windows has codes past the signed range.
        let code = code.split_whitespace().next().and_then(|code| code.parse::<i64>().ok());
        run.die(at, code.map(|code| code as i32));
    } else if let Some(state) = words.strip_prefix(STATE) {
        match state.strip_prefix("Error") {
            Some(error) => run.fail(at, error.trim()),
            None if state.starts_with("Stopped") => run.close(),
            None => {}
        }
    }
}
