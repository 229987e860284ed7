//! Python's stacks, which py-spy reads from the process's memory without pausing the process.

use std::process::Command;
use std::time::Instant;

use serde::Deserialize;

use super::dump_command::{self, DumpError};
use crate::recording::{FrameOrigin, StackFrame, ThreadStack};

/// The packages that wait for requests and call the handlers.
const FRAMEWORK_PACKAGES: [&str; 5] = ["mcp", "fastmcp", "uvicorn", "starlette", "trio"];
/// The files of the standard library that do the same.
const EVENT_LOOP_FILES: [&str; 3] = [
    "/asyncio/base_events.py",
    "/asyncio/runners.py",
    "/socketserver.py",
];
/// A process that runs can change while py-spy reads it. The dump then fails.
const ATTEMPTS: usize = 3;

/// A thread in the output of `py-spy dump --json`.
#[derive(Deserialize)]
struct DumpedThread {
    thread_id: u64,
    thread_name: Option<String>,
    active: bool,
    frames: Vec<DumpedFrame>,
}

#[derive(Deserialize)]
struct DumpedFrame {
    name: String,
    filename: String,
    line: i64,
}

/// The threads of a Python process. An error is a note for the user.
pub(super) fn take(pid: u32, deadline: Instant) -> Result<Vec<ThreadStack>, String> {
    let mut attempt = 1;
    loop {
        // Never `--locals`: variables hold secrets.
        let mut command = Command::new("py-spy");
        command.args(["dump", "--nonblocking", "--json", "--pid", &pid.to_string()]);
        match dump_command::output_of(&mut command, deadline) {
            Ok(output) => return parse(&output),
            Err(DumpError::NotInstalled) => {
                return Err("Python's stacks need py-spy, which is not on the PATH. \
                    Install it with `uv tool install py-spy` or `pip install py-spy`."
                    .to_owned());
            }
            Err(DumpError::Failed(reason)) if is_about_permission(&reason) => {
                return Err(format!(
                    "py-spy has no permission to read the process. While the server hangs, run \
                     `sudo py-spy dump --nonblocking --pid {pid}`. On Linux you can also allow \
                     py-spy until the next boot with `sudo sysctl kernel.yama.ptrace_scope=0`. \
                     A container needs `--cap-add SYS_PTRACE`."
                ));
            }
            Err(DumpError::Failed(reason)) => {
                if attempt == ATTEMPTS || Instant::now() >= deadline {
                    return Err(format!("py-spy failed: “{reason}”."));
                }
                attempt += 1;
            }
        }
    }
}

fn is_about_permission(reason: &str) -> bool {
    let reason = reason.to_lowercase();
    ["permission denied", "not permitted", "requires root"]
        .iter()
        .any(|words| reason.contains(words))
}

pub(super) fn parse(output: &str) -> Result<Vec<ThreadStack>, String> {
    let dumped: Vec<DumpedThread> = serde_json::from_str(output)
        .map_err(|error| format!("The output of py-spy cannot be read: {error}."))?;
    let mut threads = Vec::new();
    for thread in dumped {
        let mut frames = Vec::new();
        for frame in thread.frames {
            frames.push(StackFrame {
                origin: origin_of(&frame.filename),
                function: frame.name,
                file: frame.filename,
                line: u32::try_from(frame.line).ok().filter(|line| *line > 0),
            });
        }
        let state = if thread.active { "running" } else { "waiting" };
        threads.push(ThreadStack {
            name: thread
                .thread_name
                .unwrap_or_else(|| format!("thread {}", thread.thread_id)),
            state: state.to_owned(),
            frames,
            omitted_frames: 0,
        });
    }
    mark_installed_server(&mut threads);
    Ok(threads)
}

fn origin_of(file: &str) -> FrameOrigin {
    let path = file.replace('\\', "/").to_lowercase();
    if let Some(package) = package_of(file) {
        return if FRAMEWORK_PACKAGES.contains(&package) {
            FrameOrigin::Framework
        } else {
            FrameOrigin::Library
        };
    }
    let is_windows_library = file.contains(r"\Lib\") && path.contains("python");
    let is_standard = path.contains("/lib/python3") || path.contains("/lib64/python3");
    if is_standard || is_windows_library {
        if EVENT_LOOP_FILES.iter().any(|name| path.ends_with(name)) {
            FrameOrigin::Framework
        } else {
            FrameOrigin::Runtime
        }
    } else if path.starts_with("<frozen") || is_console_script(&path) {
        FrameOrigin::Runtime
    } else {
        FrameOrigin::Own
    }
}

/// Whether the file is one of those that pip writes to start a package's command.
fn is_console_script(path: &str) -> bool {
    let is_in_bin = path.rsplit('/').nth(1) == Some("bin");
    (is_in_bin && !path.ends_with(".py")) || path.ends_with(".exe/__main__.py")
}

/// The installed package or module that a file belongs to.
fn package_of(file: &str) -> Option<&str> {
    file.split(['/', '\\'])
        .skip_while(|part| !matches!(*part, "site-packages" | "dist-packages"))
        .nth(1)
}

/// A server that uvx or pip has installed lies among the libraries. Its package is the one in which
/// the main thread started.
fn mark_installed_server(threads: &mut [ThreadStack]) {
    let mut server_package = None;
    for thread in threads.iter() {
        // A thread has no name if the program has not imported `threading`.
        if thread.name != "MainThread" && threads.len() > 1 {
            continue;
        }
        let is_program = |frame: &&StackFrame| frame.origin != FrameOrigin::Runtime;
        if let Some(first) = thread.frames.iter().rfind(is_program)
            && first.origin == FrameOrigin::Library
        {
            server_package = package_of(&first.file).map(str::to_owned);
        }
    }
    let Some(server_package) = server_package else {
        return;
    };
    for thread in threads {
        for frame in &mut thread.frames {
            if package_of(&frame.file) == Some(&server_package) {
                frame.origin = FrameOrigin::Own;
            }
        }
    }
}
