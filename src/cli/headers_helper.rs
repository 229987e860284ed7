//! Runs the `headersHelper` of a server's entry: a shell command that prints headers as JSON.

use std::collections::BTreeMap;
use std::io::Read as _;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::failure::CommandError;
use crate::config::ConfiguredServer;
use crate::{platform, text};

/// The limit that Claude Code has.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_OUTPUT: u64 = 1024 * 1024;

/// The headers that the server's helper prints. A server without a helper has none.
pub(super) fn headers(
    server: &ConfiguredServer,
    url: &str,
) -> Result<BTreeMap<String, String>, CommandError> {
    let Some(line) = server.headers_helper() else {
        return Ok(BTreeMap::new());
    };
    let mut command = platform::shell::script(line);
    command
        .current_dir(&server.project)
        .env("CLAUDE_CODE_MCP_SERVER_NAME", &server.name)
        .env("CLAUDE_CODE_MCP_SERVER_URL", url);
    // No message quotes the output, which holds credentials.
    let headers = output_of(command).and_then(|output| {
        serde_json::from_str(&text::decode_file_lossy(&output))
            .map_err(|_| "did not print a JSON object of strings".to_owned())
    });
    headers.map_err(|cause| {
        let place = server.place();
        CommandError::usage(format!(
            "{place}: the headersHelper {cause}; run it by hand to see why"
        ))
    })
}

/// The stdout of `command`. The error is the rest of a sentence that begins with "the headersHelper".
fn output_of(mut command: std::process::Command) -> Result<Vec<u8>, String> {
    let deadline = Instant::now() + TIME_LIMIT;
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(|error| format!("cannot start: {error}"))?;
    let (sender, receiver) = mpsc::channel();
    if let Some(stdout) = child.stdout.take() {
        std::thread::spawn(move || {
            let mut output = Vec::new();
            _ = stdout.take(MAX_OUTPUT).read_to_end(&mut output);
            _ = sender.send(output);
        });
    }
    if let Ok(output) = receiver.recv_timeout(TIME_LIMIT) {
        while Instant::now() < deadline {
            match child.try_wait() {
                Ok(Some(status)) if status.success() => return Ok(output),
                Ok(Some(status)) => return Err(format!("failed ({status})")),
                _ => std::thread::sleep(Duration::from_millis(5)),
            }
        }
    }
    _ = child.kill();
    _ = child.wait();
    Err(format!("did not end within {}", text::duration(TIME_LIMIT)))
}
