//! Node's stack, read through its inspector. The port is open only while the stack is read.

use std::error::Error;
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use super::programs::ServerProgram;
use super::stderr::NewStderr;
use crate::platform::dump_signal;
use crate::recording::{FrameOrigin, LineStore, StackFrame, ThreadStack};

/// How long Node may take to open the port, and to answer.
const ANSWER_TIME: Duration = Duration::from_secs(2);
/// How long a port that opens too late is still waited for, so that it can be closed.
const LATE_PORT_TIME: Duration = Duration::from_secs(24 * 60 * 60);
/// The MCP SDKs for Node.
const FRAMEWORK_PACKAGES: [&str; 4] = [
    "@modelcontextprotocol/sdk",
    "@modelcontextprotocol/server",
    "@modelcontextprotocol/core",
    "fastmcp",
];

/// The inspector interrupts running code to evaluate this, so the new error has that code's stack.
/// Unlike `Debugger.pause`, it cannot leave the server paused.
const READ_STACK: &str = "(() => {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 200;
  const stack = String(new Error().stack);
  Error.stackTraceLimit = limit;
  return { stack, resources: [...new Set(process.getActiveResourcesInfo?.())] };
})()";
/// If the signal has interrupted running code, Node opens the port once more at the next turn of its
/// event loop. So the port is closed now, and again after that turn.
const CLOSE_PORT: &str =
    "setImmediate(() => setImmediate(() => process._debugEnd())); process._debugEnd()";

/// The value of [`READ_STACK`].
#[derive(Deserialize)]
pub(super) struct InspectedThread {
    pub(super) stack: String,
    /// The kinds of things that keep the event loop alive, such as `Timeout`.
    pub(super) resources: Vec<String>,
}

/// The main thread of a Node process. An error is a note for the user.
pub(super) fn take(program: &ServerProgram, store: &LineStore) -> Result<ThreadStack, String> {
    if program.has_flag("--inspect") || program.has_flag("--disable-sigusr1") {
        return Err("Node was started with flags for the debugger, so no signal was sent.".into());
    }
    let mut stderr = NewStderr::new(store);
    dump_signal::send_user_signal(program.pid)
        .map_err(|error| format!("SIGUSR1 cannot be sent: {error}."))?;
    let Some(announced) = wait_for_port(&mut stderr, ANSWER_TIME) else {
        std::thread::spawn(move || {
            if let Some(Ok(url)) = wait_for_port(&mut stderr, LATE_PORT_TIME) {
                _ = inspect(&url);
            }
        });
        return Err(
            "Node did not open the debugger's port. Its main thread may be in a blocking call such \
             as execSync, or the program handles SIGUSR1 itself. If the port opens while mcptick \
             runs, mcptick closes the port."
                .to_owned(),
        );
    };
    let url = announced?;
    let inspected = inspect(&url).map_err(|error| {
        format!("The debugger did not answer: {error}. Its port may still be open: {url}")
    })?;
    // `npx` starts a link in `.bin`, which leads into the server's package.
    let script = program.command.get(1);
    let script = script.and_then(|script| std::fs::canonicalize(script).ok());
    let script = script.unwrap_or_default();
    Ok(parse(&inspected, &script.to_string_lossy()))
}

/// The inspector's URL, or a note why Node could not open the port. `None` if Node said neither.
fn wait_for_port(stderr: &mut NewStderr, limit: Duration) -> Option<Result<String, String>> {
    let deadline = Instant::now() + limit;
    loop {
        let line = stderr.next_line(deadline)?;
        if let Some((_, url)) = line.split_once("Debugger listening on ") {
            return Some(Ok(url.trim().to_owned()));
        } else if line.contains("Starting inspector on ") {
            return Some(Err(format!(
                "Node could not open the debugger's port: “{line}”."
            )));
        }
    }
}

/// The address in an inspector's URL. The server wrote the URL, so only loopback is accepted.
pub(super) fn loopback_address(url: &str) -> Option<SocketAddr> {
    let (address, _) = url.strip_prefix("ws://")?.split_once('/')?;
    let address: SocketAddr = address.parse().ok()?;
    if address.ip().is_loopback() {
        Some(address)
    } else {
        None
    }
}

/// Reads the stack, and closes the port.
fn inspect(url: &str) -> Result<InspectedThread, Box<dyn Error>> {
    let address = loopback_address(url).ok_or("its address is not on loopback")?;
    let stream = TcpStream::connect_timeout(&address, ANSWER_TIME)?;
    stream.set_read_timeout(Some(ANSWER_TIME))?;
    stream.set_write_timeout(Some(ANSWER_TIME))?;
    let (mut socket, _) = tungstenite::client(url, stream)?;
    let answer = evaluate(&mut socket, READ_STACK);
    // Node ends the connection instead of answering.
    _ = evaluate(&mut socket, CLOSE_PORT);
    Ok(serde_json::from_value(answer?)?)
}

fn evaluate(socket: &mut WebSocket<TcpStream>, expression: &str) -> Result<Value, Box<dyn Error>> {
    let params = json!({ "expression": expression, "returnByValue": true });
    let request = json!({ "id": 1, "method": "Runtime.evaluate", "params": params });
    socket.send(Message::text(request.to_string()))?;
    // No domain is enabled, so the inspector sends nothing but the answer.
    let answer: Value = serde_json::from_str(socket.read()?.to_text()?)?;
    Ok(answer["result"]["result"]["value"].clone())
}

/// `script` is the file that Node was started with. Its package counts as the user's own code.
pub(super) fn parse(inspected: &InspectedThread, script: &str) -> ThreadStack {
    let frames: Vec<_> = inspected
        .stack
        .lines()
        .filter_map(|line| parse_frame(line, package_of(script)))
        // The first frames are those of the evaluated expression.
        .skip_while(|frame| frame.file == "<anonymous>")
        .collect();
    let state = if !frames.is_empty() {
        "running".to_owned()
    } else if inspected.resources.is_empty() {
        "no JavaScript is running".to_owned()
    } else {
        let resources = inspected.resources.join(", ");
        format!("no JavaScript is running, and the event loop has {resources}")
    };
    ThreadStack {
        name: "main thread".to_owned(),
        state,
        frames,
        omitted_frames: 0,
    }
}

/// Parses `at search (file:///app/server.js:12:5)`, or `at /app/server.js:12:5`.
fn parse_frame(line: &str, own_package: Option<&str>) -> Option<StackFrame> {
    let call = line.trim().strip_prefix("at ")?;
    let named = call
        .strip_suffix(')')
        .and_then(|call| call.split_once(" ("));
    let (function, place) = named.unwrap_or(("<anonymous>", call));
    let mut parts = place.rsplitn(3, ':');
    let (file, line) = match (parts.next(), parts.next(), parts.next()) {
        (Some(_column), Some(line), Some(file)) => (file, line.parse().ok()),
        _ => (place, None),
    };
    let file = file.trim_start_matches("async ");
    let file = file.strip_prefix("file://").unwrap_or(file);
    let origin = match package_of(file) {
        Some(package) if FRAMEWORK_PACKAGES.contains(&package) => FrameOrigin::Framework,
        Some(package) if Some(package) == own_package => FrameOrigin::Own,
        Some(_) => FrameOrigin::Library,
        None if line.is_none() || file.starts_with("node:") => FrameOrigin::Runtime,
        None => FrameOrigin::Own,
    };
    Some(StackFrame {
        function: function.to_owned(),
        file: file.to_owned(),
        line,
        origin,
    })
}

/// The installed package that a file belongs to, with its scope.
fn package_of(file: &str) -> Option<&str> {
    let (_, path) = file.rsplit_once("/node_modules/")?;
    let slashes_in_name = usize::from(path.starts_with('@'));
    let (end, _) = path.match_indices('/').nth(slashes_in_name)?;
    Some(&path[..end])
}
