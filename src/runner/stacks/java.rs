//! Java's stacks, which the JDK's `jcmd` asks the JVM for.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use super::dump_command::{self, DumpError};
use super::programs::ServerProgram;
use crate::recording::{FrameOrigin, StackFrame, ThreadStack};

// A frame does not say which jar its class is from, so only the package tells whose code it is.
const RUNTIME_PACKAGES: [&str; 6] = ["java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin."];
const FRAMEWORK_PACKAGES: [&str; 3] = [
    "io.modelcontextprotocol.",
    "org.springframework.ai.mcp.",
    "io.quarkiverse.mcp.",
];
const LIBRARY_PACKAGES: [&str; 22] = [
    "ch.qos.",
    "com.fasterxml.",
    "com.google.",
    "com.mysql.",
    "com.zaxxer.",
    "io.grpc.",
    "io.ktor.",
    "io.micrometer.",
    "io.netty.",
    "io.quarkus.",
    "io.vertx.",
    "jakarta.",
    "kotlinx.",
    "okhttp3.",
    "okio.",
    "org.apache.",
    "org.eclipse.",
    "org.hibernate.",
    "org.jboss.",
    "org.postgresql.",
    "org.springframework.",
    "reactor.",
];

/// The threads of a JVM. An error is a note for the user.
pub(super) fn take(program: &ServerProgram, deadline: Instant) -> Result<Vec<ThreadStack>, String> {
    // Such a JVM can answer jcmd with a dump on stdout, which would break the session.
    if program.has_flag("-XX:+DisableAttachMechanism") {
        return Err("The JVM was started with -XX:+DisableAttachMechanism.".to_owned());
    }
    let mut command = Command::new(jcmd_for(program));
    command.args([&program.pid.to_string(), "Thread.print"]);
    match dump_command::output_of(&mut command, deadline) {
        Ok(output) => Ok(parse(&output)),
        Err(DumpError::NotInstalled) => Err(
            "Java's stacks need jcmd, which is neither beside `java` nor on the PATH. \
             Install a JDK; a JRE does not have jcmd."
                .to_owned(),
        ),
        Err(DumpError::Failed(reason)) => Err(format!("jcmd failed: “{reason}”.")),
    }
}

/// The `jcmd` of the server's own JDK, or else the one on the PATH.
fn jcmd_for(program: &ServerProgram) -> PathBuf {
    let name = format!("jcmd{}", std::env::consts::EXE_SUFFIX);
    if let Some(java) = &program.executable {
        let beside = java.with_file_name(&name);
        if beside.is_file() {
            return beside;
        }
    }
    name.into()
}

pub(super) fn parse(output: &str) -> Vec<ThreadStack> {
    let mut threads: Vec<ThreadStack> = Vec::new();
    // The report of a deadlock comes last, and repeats threads.
    let lines = output
        .lines()
        .take_while(|line| !line.starts_with("Found one Java-level deadlock"));
    for line in lines {
        if let Some(title) = line.strip_prefix('"') {
            let name = title.rsplit_once('"').map_or(title, |(name, _)| name);
            threads.push(ThreadStack {
                name: name.to_owned(),
                ..ThreadStack::default()
            });
        } else if let Some(thread) = threads.last_mut() {
            let line = line.trim();
            if let Some(state) = line.strip_prefix("java.lang.Thread.State: ") {
                thread.state = state.to_owned();
            } else if let Some(call) = line.strip_prefix("at ") {
                thread.frames.extend(parse_frame(call));
            }
        }
    }
    // The JVM's own threads, such as the garbage collector's, have no frames.
    threads.retain(|thread| !thread.frames.is_empty());
    threads
}

/// Parses `java.lang.Thread.run(java.base@17/Thread.java:840)`.
fn parse_frame(call: &str) -> Option<StackFrame> {
    let (function, place) = call.strip_suffix(')')?.split_once('(')?;
    let place = place.rsplit('/').next()?;
    let (file, line) = match place.split_once(':') {
        Some((file, line)) => (file, line.parse().ok()),
        None => (place, None),
    };
    let is_in = |packages: &[&str]| packages.iter().any(|name| function.starts_with(name));
    let origin = if is_in(&RUNTIME_PACKAGES) {
        FrameOrigin::Runtime
    } else if is_in(&FRAMEWORK_PACKAGES) {
        FrameOrigin::Framework
    } else if is_in(&LIBRARY_PACKAGES) {
        FrameOrigin::Library
    } else {
        FrameOrigin::Own
    };
    Some(StackFrame {
        function: function.to_owned(),
        file: file.to_owned(),
        line,
        origin,
    })
}
