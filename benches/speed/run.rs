//! What `run` adds to the start of a host with ten servers, against one start of Node.js.
//!
//! The host is a stand-in for Claude Code. It starts its servers together, and is ready when each
//! has answered `server/discover`.

use std::fs;
use std::io::{self, BufRead as _, BufReader, Write as _};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Map, Value, json};

use crate::figure::{self, Goal, in_turns};
use crate::{process, protocol};

const RUNS: usize = 41;
const SERVERS: usize = 10;
/// The host's own config file, in the home directory.
const CONFIG: &str = ".claude.json";
const READY: &str = "ready";

#[derive(Clone, Copy)]
enum Start {
    HostUnderRun,
    Host,
    Node,
}

pub(crate) fn run() -> io::Result<()> {
    let home = tempfile::tempdir()?;
    let home = home.path();
    write_config(home)?;
    let host = process::playing("host")?;
    let starts = [Start::HostUnderRun, Start::Host, Start::Node];
    let [under_run, alone, node] = in_turns(RUNS, starts, |start| match start {
        Start::HostUnderRun => {
            let mut run = process::mcptick(home);
            run.env_remove("CLAUDE_CONFIG_DIR");
            run.args(["run", "--as", "claude-code"]);
            let took = time_until_ready(process::targeting(&mut run, &host))?;
            let recordings = home.join("recordings");
            let count = fs::read_dir(&recordings)?.count();
            assert_eq!(count, SERVERS, "every server must be recorded");
            fs::remove_dir_all(recordings)?;
            Ok(took)
        }
        Start::Host => time_until_ready(process::playing("host")?.current_dir(home)),
        Start::Node => {
            let script = format!("console.log('{READY}')");
            time_until_ready(Command::new("node").args(["-e", &script]))
        }
    })?;
    figure::plain("a host's start with ten servers, ms", alone);
    figure::ratio(
        "what run adds to that start, ms",
        [under_run - alone, node],
        "start of Node",
        Goal::AtMost(1.0),
    );
    Ok(())
}

fn write_config(home: &Path) -> io::Result<()> {
    let entry = json!({ "command": std::env::current_exe()?, "args": ["--play", "stdio-server"] });
    let servers: Map<_, _> = (0..SERVERS)
        .map(|number| (format!("server-{number}"), entry.clone()))
        .collect();
    fs::write(
        home.join(CONFIG),
        json!({ "mcpServers": servers }).to_string(),
    )
}

/// The milliseconds until a command says that it is ready. Its shutdown is not timed.
fn time_until_ready(command: &mut Command) -> io::Result<f64> {
    let started = Instant::now();
    let (mut child, input, output) = process::piped(command.stderr(Stdio::null()))
        .map_err(|error| io::Error::other(format!("cannot start {command:?}: {error}")))?;
    let line = BufReader::new(output).lines().next().transpose()?;
    let took = started.elapsed().as_secs_f64() * 1e3;
    assert_eq!(line.as_deref(), Some(READY), "{command:?} must get ready");
    drop(input);
    child.wait()?;
    Ok(took)
}

/// Plays the host until its stdin is closed. As in Claude Code, `--mcp-config` replaces its servers.
pub(crate) fn host(options: &[&str]) -> io::Result<()> {
    let given = options
        .iter()
        .find_map(|option| option.strip_prefix("--mcp-config="));
    let mut config: Value = serde_json::from_slice(&fs::read(given.unwrap_or(CONFIG))?)?;
    let entries: Map<_, _> = serde_json::from_value(config["mcpServers"].take())?;
    let discover = protocol::request(1, "server/discover", json!({})) + "\n";
    let mut servers = Vec::new();
    for (_, mut entry) in entries {
        let program: String = serde_json::from_value(entry["command"].take())?;
        let arguments: Vec<String> = serde_json::from_value(entry["args"].take())?;
        let (child, mut input, output) = process::piped(Command::new(program).args(arguments))?;
        input.write_all(discover.as_bytes())?;
        servers.push((child, input, BufReader::new(output)));
    }
    for (_, _, output) in &mut servers {
        if output.read_line(&mut String::new())? == 0 {
            return Err(io::Error::other("a server ended without an answer"));
        }
    }
    println!("{READY}");
    io::copy(&mut io::stdin(), &mut io::sink())?;
    for (mut child, input, _) in servers {
        drop(input);
        child.wait()?;
    }
    Ok(())
}
