//! The text of the Process tab: the server's processes, and the calls that wait for each.
//!
//! The model says what a call waits for. This file only shows the answer beside the sampled facts.

use super::causes;
use super::timeline_rows::time_of_event;
use crate::analysis::model::{BlockedOn, CallId, ProcessNode, ProcessTree, SessionView};
use crate::analysis::timeline;
use crate::platform::shell;
use crate::recording::sample::{
    LockSample, ProcessSample, RunState, SocketProtocol, SocketSample, SocketState, StdinUse,
    ThreadWait,
};
use crate::recording::{RecordingMode, TransportKind};
use crate::text;
use crate::tui::pager::document::StyledText;
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;

/// How many calls are explained, the oldest first.
const MAX_CALLS: usize = 20;
/// How many sockets are listed for one process, the most recently active first.
const MAX_SOCKETS: usize = 5;
/// A process that is deeper in the tree is indented no further.
const MAX_DEPTH: usize = 8;
const MAX_COMMAND_CHARACTERS: usize = 200;

/// The title and the text of the tree's panel at the scene's moment.
pub(super) fn title_and_text(scene: &Scene) -> (String, StyledText) {
    let view = &scene.view;
    let Some(tree) = view.processes() else {
        return (
            "Processes".to_owned(),
            StyledText::of_note(why_no_sample(view)),
        );
    };
    let calls = sampled_calls(&tree, view);
    let mut title = format!("Processes at {}s", time_of_event(view, tree.sample));
    if view.process().is_some_and(|process| process.exit.is_some()) {
        title += "; the server has ended since";
    } else if !calls.iter().any(|(call, _)| view.status(*call).in_flight) {
        title += "; the wait has ended since";
    }

    let mut document = StyledText::default();
    if let Some(reason) = &tree.unseen {
        let note = format!("mcptick cannot see all that the server waits for: {reason}.");
        document.line(StyleRole::Warning, &note);
    }
    for node in &tree.nodes {
        add_process(node, &calls, view, &mut document);
    }
    for (call, cause) in &calls {
        let record = view.session().call(*call);
        document.heading(&format!(
            "id {}  {}",
            timeline::id_label(record),
            timeline::request_label(record)
        ));
        causes::add_explanation(cause, &mut document);
    }
    (title, document)
}

fn why_no_sample(view: &SessionView) -> &'static str {
    let is_own_recording = matches!(
        view.session().header().mode,
        RecordingMode::Client | RecordingMode::Proxy
    );
    if !is_own_recording {
        "No samples. mcptick looks at the server's processes only as the client or the proxy."
    } else if view.transport() == TransportKind::Stdio {
        "No samples so far. mcptick looks at the server's processes once a request has waited \
         about a second."
    } else {
        "No samples so far. mcptick looks at an HTTP server's processes once a request has waited \
         about a second, but only if the server is your own process and listens on loopback."
    }
}

/// The calls that waited when the latest sample was taken, each with its cause.
fn sampled_calls(tree: &ProcessTree, view: &SessionView) -> Vec<(CallId, BlockedOn)> {
    let mut waiting = view.before(tree.sample).open_calls();
    waiting.retain(|call| !view.session().call(*call).is_listen());
    waiting.truncate(MAX_CALLS);
    let mut calls = Vec::new();
    for (call, cause) in waiting.iter().zip(view.blocked_on_all(&waiting)) {
        if let Some(cause) = cause {
            calls.push((*call, cause));
        }
    }
    calls
}

fn add_process(
    node: &ProcessNode,
    calls: &[(CallId, BlockedOn)],
    view: &SessionView,
    document: &mut StyledText,
) {
    let process = node.facts;
    let depth = node.depth.min(MAX_DEPTH);
    let branch = match depth {
        0 => String::new(),
        _ => "  ".repeat(depth - 1) + "└ ",
    };
    document
        .add(StyleRole::Border, &branch)
        .add(StyleRole::Number, &format!("{} ", process.pid))
        .line(StyleRole::Strong, &command_line(&process.command));

    let margin = "  ".repeat(depth + 1);
    let mut add_line = |role, line: &str| {
        document.add(role, &margin).line(role, line);
    };
    add_line(StyleRole::Text, &describe_state(process));
    for (call, cause) in calls {
        if cause.pid == Some(process.pid) {
            let record = view.session().call(*call);
            let line = format!(
                "▶ id {} {}: {}",
                timeline::id_label(record),
                timeline::request_label(record),
                cause.brief
            );
            add_line(causes::role(cause), &line);
        }
    }
    if process.cannot_see.is_some() {
        add_line(StyleRole::Warning, "cannot see further");
    }
    for lock in &process.locks {
        add_line(StyleRole::Dim, &describe_lock(lock));
    }
    for socket in process.sockets.iter().take(MAX_SOCKETS) {
        add_line(StyleRole::Dim, &describe_socket(socket));
    }
    let unlisted = process.sockets.len().saturating_sub(MAX_SOCKETS) as u64;
    let unlisted = unlisted.saturating_add(process.more_sockets);
    if unlisted > 0 {
        add_line(StyleRole::Dim, &format!("more sockets: {unlisted}"));
    }
}

fn command_line(words: &[String]) -> String {
    let line = shell::join(words.iter().map(String::as_str));
    text::shorten(&line, MAX_COMMAND_CHARACTERS).into_owned()
}

/// Such as `asleep; threads wait for events, a child; reads the server's stdin`.
fn describe_state(process: &ProcessSample) -> String {
    let mut state = match process.state {
        RunState::Running => "running",
        RunState::Sleeping => "asleep",
        RunState::Disk => "waits for a disk",
        RunState::Stopped => "stopped",
        RunState::Zombie => "ended",
        RunState::Unknown => "state unknown",
    }
    .to_owned();
    if process.cpu_percent > 0 {
        state += &format!(", {}% CPU", process.cpu_percent);
    }
    let waits: Vec<_> = process
        .waits
        .iter()
        .copied()
        .filter_map(describe_wait)
        .collect();
    if !waits.is_empty() && process.state != RunState::Stopped {
        state += &format!("; threads wait for {}", waits.join(", "));
    }
    if process.stdin == Some(StdinUse::Reading) {
        state += "; reads the server's stdin";
    }
    state
}

fn describe_wait(wait: ThreadWait) -> Option<&'static str> {
    Some(match wait {
        ThreadWait::Child => "a child",
        ThreadWait::Timer => "a timer",
        ThreadWait::Futex => "a lock or queue",
        ThreadWait::Poll => "events",
        ThreadWait::PipeRead => "a pipe",
        ThreadWait::PipeWrite => "room in a full pipe",
        ThreadWait::PipeOpen => "a named pipe to open",
        ThreadWait::Socket => "a socket",
        ThreadWait::FileLock => "a file lock",
        ThreadWait::Terminal => "a terminal",
        ThreadWait::Unknown => return None,
    })
}

fn describe_lock(lock: &LockSample) -> String {
    let mut line = if lock.is_waiting {
        format!("waits for the lock on {}", lock.path)
    } else {
        format!("has {} open, which is locked", lock.path)
    };
    if let Some(holder) = lock.holder {
        line += &format!(
            "; the holder is {holder} {}",
            command_line(&lock.holder_command)
        );
    }
    line
}

/// Such as `tcp to 203.0.113.7:443, sent 612 B, received 0 B`.
fn describe_socket(socket: &SocketSample) -> String {
    let protocol = match socket.protocol {
        SocketProtocol::Tcp => "tcp",
        SocketProtocol::Udp => "udp",
        SocketProtocol::Unix => "unix",
        SocketProtocol::Unknown => "socket",
    };
    let direction = if socket.is_accepted { "from" } else { "to" };
    let mut line = format!("{protocol} {direction} {}", socket.peer());
    line += match socket.state {
        SocketState::Connecting => ", connecting",
        SocketState::HalfClosed => ", sending has ended",
        SocketState::Closed => ", closed by the peer",
        SocketState::Connected | SocketState::Unknown => "",
    };
    if let Some(sent) = socket.sent {
        line += &format!(", sent {}", text::size(sent));
    }
    if let Some(received) = socket.received {
        line += &format!(", received {}", text::size(received));
    }
    line
}
