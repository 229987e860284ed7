//! Go's stacks, which a Go program prints on stderr when SIGQUIT ends it.

use std::time::{Duration, Instant};

use super::limits::MAX_DUMP_BYTES;
use super::stderr::NewStderr;
use crate::platform::dump_signal;
use crate::recording::{FrameOrigin, LineStore, StackFrame, ThreadStack};

/// No line marks the end of the dump, so a pause of this length counts as its end.
const END_OF_DUMP: Duration = Duration::from_millis(500);
/// The MCP SDKs for Go.
const FRAMEWORK_MODULES: [&str; 3] = [
    "github.com/modelcontextprotocol/go-sdk/",
    "github.com/mark3labs/mcp-go/",
    "github.com/metoro-io/mcp-golang",
];

/// Ends a Go program, and returns its goroutines. An error is a note for the user.
pub(super) fn take(
    pid: u32,
    store: &LineStore,
    deadline: Instant,
) -> Result<Vec<ThreadStack>, String> {
    let mut stderr = NewStderr::new(store);
    dump_signal::send_quit(pid).map_err(|error| format!("SIGQUIT cannot be sent: {error}."))?;
    let mut dump = String::new();
    let mut wait_until = deadline;
    while let Some(line) = stderr.next_line(wait_until)
        && (dump.len() as u64) < MAX_DUMP_BYTES
    {
        if !dump.is_empty() || line.starts_with("goroutine ") {
            dump.push_str(&line);
            dump.push('\n');
            wait_until = deadline.min(Instant::now() + END_OF_DUMP);
        }
    }
    let threads = parse(&dump);
    if threads.is_empty() {
        return Err("The program printed no stacks after SIGQUIT. \
            It may handle that signal itself, or GOTRACEBACK may be `none`."
            .to_owned());
    }
    Ok(threads)
}

pub(super) fn parse(dump: &str) -> Vec<ThreadStack> {
    let mut threads: Vec<ThreadStack> = Vec::new();
    // A frame has two lines: the call, and then the file after a tab.
    let mut call = "";
    for line in dump.lines() {
        if let Some(thread) = parse_title(line) {
            threads.push(thread);
        } else if let Some(place) = line.strip_prefix('\t')
            && let Some(thread) = threads.last_mut()
        {
            thread.frames.extend(parse_frame(call, place));
        }
        call = line;
    }
    let roots = SourceRoots::of(&threads);
    // The runtime's own goroutines, such as the garbage collector's, are always there.
    let is_runtime = |frame: &StackFrame| frame.function.starts_with("runtime.");
    threads.retain(|thread| !thread.frames.iter().all(is_runtime));
    for thread in &mut threads {
        for frame in &mut thread.frames {
            frame.origin = roots.origin_of(frame);
        }
    }
    threads
}

/// Parses `goroutine 7 gp=0xc000 m=nil [chan receive, 2 minutes]:`.
fn parse_title(line: &str) -> Option<ThreadStack> {
    let (number, rest) = line.strip_prefix("goroutine ")?.split_once(' ')?;
    let (_, state) = rest.strip_suffix("]:")?.split_once('[')?;
    Some(ThreadStack {
        name: format!("goroutine {number}"),
        state: state.to_owned(),
        ..ThreadStack::default()
    })
}

/// Parses `main.(*T).run(0x1)` and `/src/main.go:12 +0x1d`. A `created by` line is not a frame.
fn parse_frame(call: &str, place: &str) -> Option<StackFrame> {
    let (function, _arguments) = call.strip_suffix(')')?.rsplit_once('(')?;
    let (file, rest) = place.rsplit_once(':')?;
    Some(StackFrame {
        function: function.to_owned(),
        file: file.to_owned(),
        line: rest.split(' ').next()?.parse().ok(),
        origin: FrameOrigin::default(),
    })
}

/// The starts of the paths of the standard library and of the program, as the dump shows them.
#[derive(Default)]
struct SourceRoots {
    /// Empty in a build with `-trimpath`, whose paths are import paths.
    standard: String,
    /// The module of `main.main`, if the path shows which that is.
    program: Option<String>,
}

impl SourceRoots {
    fn of(threads: &[ThreadStack]) -> Self {
        let mut roots = Self::default();
        for frame in threads.iter().flat_map(|thread| &thread.frames) {
            let file = &frame.file;
            if frame.function.starts_with("runtime.")
                && let Some(root) = file.strip_suffix("runtime/proc.go")
            {
                roots.standard = root.to_owned();
            } else if frame.function == "main.main" {
                // `go install` builds a program in the module cache, like a library.
                let end = file.find("@v").or(file.find('/').filter(|end| *end > 0));
                roots.program = end.map(|end| file[..=end].to_owned());
            }
        }
        roots
    }

    fn origin_of(&self, frame: &StackFrame) -> FrameOrigin {
        let file = &frame.file;
        let first_folder = file.split('/').next().unwrap_or_default();
        let is_in_program = self
            .program
            .as_ref()
            .is_some_and(|root| file.starts_with(root));
        let is_standard = if self.standard.is_empty() {
            !first_folder.contains('.') && !is_in_program
        } else {
            file.starts_with(&self.standard)
        };
        let is_installed_program = is_in_program
            && self
                .program
                .as_ref()
                .is_some_and(|root| root.ends_with('@'));
        let is_in_module = |module: &&str| frame.function.starts_with(module);
        if frame.function.starts_with("main.") || is_installed_program {
            FrameOrigin::Own
        } else if FRAMEWORK_MODULES.iter().any(is_in_module) {
            FrameOrigin::Framework
        } else if is_standard || file.starts_with(['_', '<']) {
            FrameOrigin::Runtime
        } else if file.contains("@v") || file.contains("/vendor/") {
            FrameOrigin::Library
        } else {
            FrameOrigin::Own
        }
    }
}
