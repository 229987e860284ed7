//! The `stacks` event: where the code of the server's processes was at one moment.
//!
//! Read [`Stacks`] first. `runner::stacks` takes the stacks; this file only has their format.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::platform::inspect::facts::is_default;

/// The stacks of the server's processes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Stacks {
    /// How long before the event mcptick began to take the stacks.
    pub(crate) took_ms: u64,
    pub(crate) processes: Vec<ProcessStacks>,
    /// Why no process is listed, or why some are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) note: Option<String>,
}

/// The threads of one process, or why they could not be read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ProcessStacks {
    pub(crate) pid: u32,
    pub(crate) runtime: StackRuntime,
    /// The threads that run the user's own code come first.
    pub(crate) threads: Vec<ThreadStack>,
    /// How many more threads the process had.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) omitted_threads: usize,
    /// Why there are no threads, or what taking the stacks did to the process. Full sentences.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) note: Option<String>,
    /// What the user must agree to before the threads can be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) needs: Option<StackAction>,
}

/// The stack of one thread or goroutine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ThreadStack {
    pub(crate) name: String,
    /// What the thread was doing, in the runtime's words.
    pub(crate) state: String,
    /// The innermost frame comes first.
    pub(crate) frames: Vec<StackFrame>,
    /// How many more frames the thread had.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) omitted_frames: usize,
}

/// One function call on a stack. It never holds arguments or variables, which may be secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StackFrame {
    pub(crate) function: String,
    pub(crate) file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) line: Option<u32>,
    pub(crate) origin: FrameOrigin,
}

/// Whose code a frame runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FrameOrigin {
    /// The server's own code.
    Own,
    /// An MCP SDK or an event loop: the code that waits for requests and calls the handlers.
    Framework,
    /// The language's runtime and standard library.
    Runtime,
    #[default]
    #[serde(other)]
    Library,
}

/// The language runtime of a process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum StackRuntime {
    Python,
    Node,
    Go,
    Java,
    /// A runtime that a later version added.
    #[default]
    #[serde(other)]
    Unknown,
}

/// A way to get stacks that changes the server, and so needs the user's consent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum StackAction {
    NodeInspector,
    GoQuit,
}

impl Stacks {
    /// An event that only says why there are no stacks.
    pub(crate) fn none_because(note: impl Into<String>) -> Self {
        Self {
            note: Some(note.into()),
            ..Self::default()
        }
    }

    /// When mcptick began to take the stacks, if their event has the time `recorded`.
    pub(crate) fn start(&self, recorded: Duration) -> Duration {
        recorded.saturating_sub(Duration::from_millis(self.took_ms))
    }

    /// The threads of all processes.
    pub(crate) fn threads(&self) -> impl Iterator<Item = &ThreadStack> {
        self.processes.iter().flat_map(|process| &process.threads)
    }

    /// The note of the first process that has one, or else the note of the event.
    pub(crate) fn first_note(&self) -> Option<&str> {
        let mut processes = self.processes.iter();
        let of_process = processes.find_map(|process| process.note.as_deref());
        of_process.or(self.note.as_deref())
    }

    /// The first action that would give more stacks if the user agreed to it.
    pub(crate) fn needed_action(&self) -> Option<StackAction> {
        self.processes.iter().find_map(|process| process.needs)
    }
}

impl ThreadStack {
    /// The innermost frame of the user's own code.
    ///
    /// An own frame that called the framework does not count. Such a frame only started the server,
    /// and is on the stack whatever the server is doing.
    pub(crate) fn top_own_frame(&self) -> Option<&StackFrame> {
        self.frames
            .iter()
            .take_while(|frame| frame.origin != FrameOrigin::Framework)
            .find(|frame| frame.origin == FrameOrigin::Own)
    }
}

impl StackFrame {
    /// Like the frame's `Display`, with only the last part of the file's path.
    pub(crate) fn short_label(&self) -> String {
        self.label(self.file.rsplit(['/', '\\']).next().unwrap_or_default())
    }

    fn label(&self, file: &str) -> String {
        match self.line {
            Some(line) => format!("{} ({file}:{line})", self.function),
            None => format!("{} ({file})", self.function),
        }
    }
}

impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.label(&self.file))
    }
}

impl StackRuntime {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Python => "Python",
            Self::Node => "Node",
            Self::Go => "Go",
            Self::Java => "Java",
            Self::Unknown => "unknown runtime",
        }
    }
}

impl StackAction {
    pub(crate) const ALL: [Self; 2] = [Self::NodeInspector, Self::GoQuit];

    /// The value of `--stacks` that agrees to the action.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::NodeInspector => "node-inspector",
            Self::GoQuit => "go-quit",
        }
    }

    /// What the user agrees to, in full sentences.
    pub(crate) fn warning(self) -> &'static str {
        match self {
            Self::NodeInspector => {
                "Node shows its stack only to a debugger. SIGUSR1 opens the debugger's port on \
                 127.0.0.1, and until that port is closed again, any local program can run code in \
                 the server."
            }
            Self::GoQuit => {
                "A Go program prints its stacks when it gets SIGQUIT. That signal also ends the \
                 server, with all calls that are in flight."
            }
        }
    }
}
