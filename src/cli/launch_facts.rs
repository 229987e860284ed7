//! The facts about its host that a proxy records, so that the recordings of one launch belong
//! together.

use std::collections::HashSet;
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use super::host_process;
use crate::analysis::hosts::HostId;
use crate::platform::inspect::{self, StartedProcess};
use crate::recording::{EventSource, LaunchFacts, Marker, Recorder, StartTime};
use crate::transport::listener::Listener;

/// Finding the owner of a connection reads every process, so there is a pause after each search.
const SEARCH_PAUSE: Duration = Duration::from_millis(200);
/// How many connections may wait for their search. Further ones are not looked at.
const WAITING_CONNECTIONS: usize = 8;

/// The launch of the host that started this process as its server `name`.
pub(super) fn of_own_host(name: Option<&str>) -> Option<LaunchFacts> {
    Some(of_process(&host_process::own_host()?, name))
}

/// From now on, records a `launch` event when a known host first connects to `listener`.
pub(super) fn record_connecting_hosts(
    listener: &mut Listener,
    recorder: &Recorder,
    name: Option<String>,
) -> io::Result<()> {
    let port = listener.address()?.port();
    let (sender, peers) = mpsc::sync_channel(WAITING_CONNECTIONS);
    listener.report_peers(sender);
    let recorder = recorder.clone();
    thread::Builder::new().spawn(move || {
        let mut recorded = HashSet::new();
        for peer in peers {
            let process = inspect::connection_owner(peer, port).and_then(inspect::started_process);
            if let Some(process) = process
                && host_process::host_of(&process.command).is_some()
                && recorded.insert((process.pid, process.start_stamp))
            {
                let launch = of_process(&process, name.as_deref());
                recorder.record(EventSource::Recorder, Marker::Launch(Box::new(launch)));
            }
            thread::sleep(SEARCH_PAUSE);
        }
    })?;
    Ok(())
}

/// The launch of a host's process, with its settings for the server `name`. The id is made of the
/// pid and the start, so every proxy of that process finds the same id.
fn of_process(process: &StartedProcess, _name: Option<&str>) -> LaunchFacts {
    let host = host_process::host_of(&process.command);
    let mut launch = LaunchFacts {
        id: format!("{}-{:x}", process.pid, process.start_stamp),
        started: StartTime::at(process.started),
        pid: Some(process.pid),
        host: host.map(|host| host.cli_name().to_owned()),
        ..LaunchFacts::default()
    };
    if host == Some(HostId::ClaudeCode) {
        add_claude_settings(&mut launch, process);
    }
    launch
}

/// Adds the settings that Claude Code takes from its command line and its environment.
fn add_claude_settings(launch: &mut LaunchFacts, process: &StartedProcess) {
    let milliseconds = |name: &str| process.variables.get(name)?.trim().parse().ok();
    launch.waits_longer = process
        .command
        .iter()
        .any(|word| word == "--mcp-config" || word.starts_with("--mcp-config="));
    launch.start_limit_ms = milliseconds("MCP_TIMEOUT");
    launch.tool_limit_ms = milliseconds("MCP_TOOL_TIMEOUT");
}
