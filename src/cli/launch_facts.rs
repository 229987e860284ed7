//! The facts about its host that a proxy records, so that the recordings of one launch belong
//! together.

use std::collections::{BTreeMap, HashSet};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use super::host_process;
use crate::analysis::hosts::HostId;
use crate::config::{ConfiguredServer, ConfiguredServers, HostContext};
use crate::platform::inspect::{self, StartedProcess};
use crate::recording::{EventSource, LaunchFacts, Marker, Recorder, StartTime};
use crate::transport::listener::Listener;

/// How long Claude Code's first turn waits for servers, with `--print`.
pub(super) const CLAUDE_WAIT_VARIABLE: &str = "CLAUDE_CODE_MCP_STARTUP_WAIT_MS";
/// Finding the owner of a connection reads every process, so there is a pause after each search.
const SEARCH_PAUSE: Duration = Duration::from_millis(200);
/// How many connections may wait for their search. Further ones are not looked at.
const WAITING_CONNECTIONS: usize = 8;

/// The launch of the host that started this process as its server `name`.
pub(super) fn of_own_host(name: Option<&str>) -> Option<LaunchFacts> {
    Some(of_process(&host_process::own_host()?, name))
}

/// Reads the value of `proxy --launch`.
pub(super) fn parse(json: &str) -> serde_json::Result<Box<LaunchFacts>> {
    serde_json::from_str(json)
}

/// Adds the host's pid, which `run` could not know before it started the host.
pub(super) fn with_own_host(given: &LaunchFacts) -> LaunchFacts {
    LaunchFacts {
        pid: host_process::own_host().map(|host| host.pid),
        ..given.clone()
    }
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
fn of_process(process: &StartedProcess, name: Option<&str>) -> LaunchFacts {
    let host = host_process::host_of(&process.command);
    let mut launch = LaunchFacts {
        id: format!("{}-{:x}", process.pid, process.start_stamp),
        started: StartTime::at(process.started),
        pid: Some(process.pid),
        host: host.map(|host| host.cli_name().to_owned()),
        prompt_at_start: host.and_then(|host| {
            let program = host_process::position_of(host, &process.command);
            has_prompt_at_start(host, process.command.get(program..)?)
        }),
        ..LaunchFacts::default()
    };
    match host {
        // Claude Code's config file is not read: it can be large, and would delay each start.
        Some(HostId::ClaudeCode) => {
            add_claude_settings(&mut launch, &process.command, &process.variables);
        }
        Some(host) => {
            if let Some(server) = name.and_then(|name| configured_server(host, process, name)) {
                add_entry_settings(&mut launch, &server);
            }
        }
        None => {}
    }
    launch
}

/// The entry from which the host's process has started its server `name`.
fn configured_server(
    host: HostId,
    process: &StartedProcess,
    name: &str,
) -> Option<ConfiguredServer> {
    let context = HostContext {
        directory: process.directory.clone()?,
        variables: process.variables.clone(),
    };
    let mut servers = ConfiguredServers::of_host(host, &context)
        .servers
        .into_iter();
    servers.find(|server| server.name == name)
}

/// Whether a host has its first prompt when it starts. `words` are its program and arguments.
/// `None` if they do not show that, or if the host waits for all servers anyway.
pub(super) fn has_prompt_at_start(host: HostId, words: &[String]) -> Option<bool> {
    let has = |names: &[&str]| {
        let mut given = words.iter().filter_map(|word| word.split('=').next());
        given.any(|word| names.contains(&word))
    };
    // A word that follows an option counts as that option's value.
    let may_have_prompt = words.windows(2).any(|pair| {
        let takes_value = pair[0].starts_with('-') && pair[0] != "--" && !pair[0].contains('=');
        !takes_value && !pair[1].starts_with('-')
    });
    match host {
        // Another program sends the prompts, at any time.
        HostId::ClaudeCode if has(&["--input-format"]) => None,
        HostId::ClaudeCode if has(&["-p", "--print"]) => Some(true),
        HostId::Codex if has(&["exec", "e"]) => Some(true),
        HostId::Codex if has(&["app-server"]) => Some(false),
        HostId::ClaudeCode | HostId::Codex if !may_have_prompt => Some(false),
        _ => None,
    }
}

/// Adds the settings that a host takes from the server's entry.
pub(super) fn add_entry_settings(launch: &mut LaunchFacts, server: &ConfiguredServer) {
    let milliseconds = |limit: Option<Duration>| limit?.as_millis().try_into().ok();
    launch.waits_longer = server.is_required;
    launch.start_limit_ms = milliseconds(server.start_limit);
    launch.tool_limit_ms = milliseconds(server.tool_limit);
}

/// Adds the settings that Claude Code takes from its command line and its environment.
pub(super) fn add_claude_settings(
    launch: &mut LaunchFacts,
    command: &[String],
    variables: &BTreeMap<String, String>,
) {
    let milliseconds = |name: &str| variables.get(name)?.trim().parse().ok();
    let has_config = command
        .iter()
        .any(|word| word.split('=').next() == Some("--mcp-config"));
    launch.first_turn_wait_ms = milliseconds(CLAUDE_WAIT_VARIABLE);
    launch.waits_longer = has_config && launch.first_turn_wait_ms.is_none();
    launch.start_limit_ms = launch.start_limit_ms.or(milliseconds("MCP_TIMEOUT"));
    launch.tool_limit_ms = launch.tool_limit_ms.or(milliseconds("MCP_TOOL_TIMEOUT"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_shows_whether_the_prompt_is_there_at_the_start() {
        for (host, line, expected) in [
            (HostId::ClaudeCode, "claude -p hi", Some(true)),
            (HostId::ClaudeCode, "claude", Some(false)),
            (HostId::ClaudeCode, "claude --model opus -c", Some(false)),
            (HostId::ClaudeCode, "claude --model opus hi", None),
            (HostId::ClaudeCode, "claude -p --input-format=x", None),
            (HostId::Codex, "codex -c a=b exec hi", Some(true)),
            (HostId::Codex, "codex -p work", Some(false)),
            (HostId::Gemini, "gemini -p hi", None),
        ] {
            let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
            assert_eq!(has_prompt_at_start(host, &words), expected, "{line}");
        }
    }
}
