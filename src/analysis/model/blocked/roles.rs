//! Which process of the tree is the server.
//!
//! The processes above the server are launchers, and are never a cause. The other processes are
//! helpers, until a clue shows that one of them began with a request.

use tiny_sort::stable::sort_by_key;

use crate::analysis::model::samples::{SampledTree, TrackedProcess};
use crate::recording::sample::{RecordedMicros, StdinUse, ThreadWait};

/// Programs that start the server as their child.
const LAUNCHERS: &[&str] = &[
    "ash",
    "bash",
    "bunx",
    "bundle",
    "cargo",
    "cmd",
    "conda",
    "dash",
    "doppler",
    "dotenv",
    "env",
    "fish",
    "go",
    "hatch",
    "make",
    "mcptick",
    "mise",
    "nice",
    "nohup",
    "npm",
    "npx",
    "op",
    "pdm",
    "pipenv",
    "pipx",
    "pixi",
    "pnpm",
    "pnpx",
    "poetry",
    "powershell",
    "pwsh",
    "sh",
    "sudo",
    "time",
    "timeout",
    "tini",
    "uv",
    "uvx",
    "yarn",
    "zsh",
];
/// Programs that a launch script runs before or beside the server.
const UTILITIES: &[&str] = &[
    "apt", "apt-get", "cat", "curl", "git", "grep", "nc", "pip", "pip3", "rustc", "sed", "sleep",
    "tail", "tee", "wget",
];
/// Programs whose children form a pipeline if they start together.
const SHELLS: &[&str] = &["ash", "bash", "dash", "fish", "ksh", "sh", "zsh"];
/// Children that start within this many microseconds have started together.
const STARTED_TOGETHER: RecordedMicros = 100_000;
/// The most launchers in a row that are looked through.
const MAX_LAUNCHERS: usize = 16;

/// The name of a process's program, without its directory and `.exe`.
pub(super) fn program(process: &TrackedProcess) -> &str {
    let Some(path) = process.facts.command.first() else {
        return "";
    };
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    name.strip_suffix(".exe").unwrap_or(name)
}

pub(super) fn reads_stdin(process: &TrackedProcess) -> bool {
    process.facts.stdin == Some(StdinUse::Reading)
}

/// Whether a process is a runtime whose threads poll even while its event loop is blocked.
pub(super) fn is_javascript(process: &TrackedProcess) -> bool {
    matches!(program(process), "node" | "bun" | "deno")
}

/// Those of `children` that their parent may be waiting for, with the most likely one last.
pub(super) fn awaited_children<'a>(
    tree: &SampledTree,
    mut children: Vec<&'a TrackedProcess>,
) -> Vec<&'a TrackedProcess> {
    let Some(newest) = children.iter().map(|child| child.started()).max() else {
        return children;
    };
    children.retain(|child| newest - child.started() <= STARTED_TOGETHER);
    // A stage of a pipeline that waits on a pipe is held up by another stage.
    let is_held_up = |child: &TrackedProcess| {
        let parent = tree.ancestors(child).next();
        let wait = child.facts.waits.first();
        parent.is_some_and(|parent| SHELLS.contains(&program(parent)))
            && matches!(wait, Some(ThreadWait::PipeRead | ThreadWait::PipeWrite))
            && child.busy.is_none()
            && !reads_stdin(child)
    };
    if !children.iter().all(|child| is_held_up(child)) {
        children.retain(|child| !is_held_up(child));
    }
    // The kernel's clock is too coarse to give the order, but pids count upwards.
    sort_by_key(&mut children, |child| child.facts.pid);
    children
}

/// The process that handles the requests. `ready` is the time of the server's first answer.
pub(super) fn find_server(
    tree: &SampledTree,
    ready: Option<RecordedMicros>,
) -> Option<&TrackedProcess> {
    let root = tree
        .living()
        .find(|process| Some(process.facts.pid) == tree.root);
    // The root may have ended and left the server behind.
    let mut server = root.or_else(|| tree.living().min_by_key(|process| process.started()))?;
    for _ in 0..MAX_LAUNCHERS {
        match launched_by(server, tree, ready) {
            Some(child) => server = child,
            None => break,
        }
    }
    Some(server)
}

/// The child that `parent` has launched, unless `parent` is the server itself.
fn launched_by<'a>(
    parent: &TrackedProcess,
    tree: &'a SampledTree,
    ready: Option<RecordedMicros>,
) -> Option<&'a TrackedProcess> {
    let is_from_startup =
        |child: &TrackedProcess| ready.is_none_or(|ready| child.started() < ready);
    let pid = parent.facts.pid;
    let child = tree
        .children(pid)
        .filter(|child| is_from_startup(child) && !UTILITIES.contains(&program(child)))
        .max_by_key(|child| {
            let has_stdin = child.facts.stdin.is_some();
            (reads_stdin(child), has_stdin, child.started())
        })?;
    // npm writes its arguments into the first word of its command line.
    let name = program(parent).split(' ').next().unwrap_or_default();
    let has_launcher_name = LAUNCHERS.contains(&name);
    if reads_stdin(parent) {
        // The only launcher that reads stdin itself is mcptick's proxy, which passes the bytes on.
        let is_proxy = name == "mcptick" && parent.facts.command.contains(&"proxy".to_owned());
        return if is_proxy { Some(child) } else { None };
    }
    let has_passed_stdin_on = parent.facts.stdin.is_none() || child.facts.stdin.is_some();
    let has_no_later_child = tree.children(pid).all(is_from_startup);
    if has_launcher_name && name != "mcptick" {
        // A server can be a shell script. Its children then begin with the requests.
        return if has_passed_stdin_on && has_no_later_child {
            Some(child)
        } else {
            None
        };
    }
    let has_descendant_reading_stdin = tree
        .living()
        .any(|other| reads_stdin(other) && is_from_startup(other) && tree.is_below(other, pid));
    let is_script_launcher = parent.facts.command.iter().take(2).any(|word| {
        let script = word.rsplit(['/', '\\']).next().unwrap_or(word);
        matches!(
            script,
            "npx" | "npx-cli.js" | "npm" | "npm-cli.js" | "pnpm" | "yarn" | "tsx"
        )
    });
    let only_waits_for_child = ready.is_some()
        && parent.facts.waits.first() == Some(&ThreadWait::Child)
        && child.facts.stdin.is_some()
        && has_no_later_child;
    if has_descendant_reading_stdin || is_script_launcher || only_waits_for_child {
        Some(child)
    } else {
        None
    }
}
