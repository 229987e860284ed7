//! A `sample` event in words. The texts are not escaped.

use crate::recording::sample::{ProcessSample, RunState, TreeSample};
use crate::text;

/// How many processes the one-line summary names.
const MAX_NAMED_PROCESSES: usize = 3;

/// What changed in a sample, in one line.
pub(super) fn sample_title(sample: &TreeSample) -> String {
    let mut parts: Vec<_> = sample
        .processes
        .iter()
        .take(MAX_NAMED_PROCESSES)
        .map(describe)
        .collect();
    if sample.processes.len() > MAX_NAMED_PROCESSES {
        parts.push(format!(
            "{} more",
            sample.processes.len() - MAX_NAMED_PROCESSES
        ));
    }
    if !sample.gone.is_empty() {
        parts.push(format!("{} ended", sample.gone.len()));
    }
    if sample.cannot_see.is_some() {
        parts.push("cannot see the server".to_owned());
    }
    if parts.is_empty() {
        parts.push("no change".to_owned());
    }
    if sample.unread_stdin > 0 {
        parts.push(format!(
            "{} unread in stdin",
            text::size(sample.unread_stdin)
        ));
    }
    format!("processes: {}", parts.join("; "))
}

/// One process in a few words, such as `python 4121 sleeping, 2 sockets`.
fn describe(process: &ProcessSample) -> String {
    let path = process.command.first().map_or("pid", String::as_str);
    let program = text::shorten(path.rsplit(['/', '\\']).next().unwrap_or(path), 40);
    let state = match process.state {
        RunState::Running => "running",
        RunState::Sleeping => "sleeping",
        RunState::Disk => "waiting for a disk",
        RunState::Stopped => "stopped",
        RunState::Zombie => "ended",
        RunState::Unknown => "in an unknown state",
    };
    let mut words = format!("{program} {} {state}", process.pid);
    if process.cpu_percent > 0 {
        words += &format!(", {}% CPU", process.cpu_percent);
    }
    for (count, noun) in [
        (process.sockets.len(), "socket"),
        (process.locks.len(), "lock"),
    ] {
        if count > 0 {
            words += &format!(", {}", text::count(count, noun));
        }
    }
    words
}
