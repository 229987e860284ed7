//! Finding the process of the host that started a proxy, and which host a command line starts.

use crate::analysis::hosts::HostId;
use crate::platform::inspect::{self, StartedProcess};

/// The most processes that may stand between a host and a proxy.
const MAX_LAUNCHERS: usize = 16;

const SHELLS: [&str; 9] = [
    "sh",
    "bash",
    "dash",
    "zsh",
    "fish",
    "ksh",
    "cmd",
    "powershell",
    "pwsh",
];
/// Programs that run a script, which is named by their first argument that is not an option.
const INTERPRETERS: [&str; 3] = ["node", "bun", "deno"];
/// Programs that only start another program. Claude Desktop uses `disclaimer` on macOS.
const LAUNCHERS: [&str; 18] = [
    "npx",
    "npx-cli",
    "npm",
    "npm-cli",
    "pnpm",
    "pnpx",
    "yarn",
    "bunx",
    "uv",
    "uvx",
    "cargo",
    "mise",
    "env",
    "timeout",
    "sudo",
    "time",
    "disclaimer",
    "mcptick",
];
/// The options of launchers and interpreters whose value is a package or a script.
const OPTIONS_WITH_VALUE: [&str; 5] = ["-p", "--package", "-r", "--require", "--import"];

/// The process that uses this process as its server: the nearest ancestor that is not a launcher.
/// `None` if the user typed the command into a shell.
pub(super) fn own_host() -> Option<StartedProcess> {
    let own = inspect::started_process(std::process::id())?;
    nearest_host(&own, inspect::started_process)
}

/// Walks up from `own`, past all launchers. `read` gives the process with a pid.
fn nearest_host(
    own: &StartedProcess,
    read: impl Fn(u32) -> Option<StartedProcess>,
) -> Option<StartedProcess> {
    let mut process = read(own.parent?)?;
    for _ in 0..MAX_LAUNCHERS {
        if is_interactive_shell(&process.command) {
            return None;
        }
        // A host writes to our stdin. A process that has the same stdin has only passed it on.
        let has_our_stdin = own.stdin.is_some() && process.stdin == own.stdin;
        if !has_our_stdin && !is_launcher(&process.command) {
            return Some(process);
        }
        process = read(process.parent?)?;
    }
    None
}

/// The known host that a command line starts.
pub(super) fn host_of(command: &[String]) -> Option<HostId> {
    HostId::of_program(&program_of(command))
}

/// The position of the word that starts `host`: its program, its script or its package. The words
/// before that one belong to a launcher, as in `npx -y @openai/codex`.
pub(super) fn position_of(host: HostId, command: &[String]) -> usize {
    let program = command.first().map(|word| file_stem(word));
    let program = program.as_deref().unwrap_or_default();
    let is_interpreter = INTERPRETERS.contains(&program);
    if !is_interpreter && !LAUNCHERS.contains(&program) {
        return 0;
    }
    for position in 1..command.len() {
        let word = &command[position];
        let is_option = word.starts_with('-') || word.contains('=');
        if is_option || OPTIONS_WITH_VALUE.contains(&command[position - 1].as_str()) {
            continue;
        }
        let is_script = is_interpreter && word.contains(['.', '/', '\\']);
        if is_script || names_host(word, host) {
            return position;
        }
    }
    0
}

/// Whether a word is the host's program, or a package such as `@google/gemini-cli@latest`.
fn names_host(word: &str, host: HostId) -> bool {
    let name = file_stem(word);
    let first_part = name.split(['-', '@']).next().unwrap_or_default();
    HostId::of_program(first_part) == Some(host)
}

/// The name of the program or script that a command line runs, without directory and extension.
fn program_of(command: &[String]) -> String {
    let Some((program, arguments)) = command.split_first() else {
        return String::new();
    };
    let name = file_stem(program);
    if INTERPRETERS.contains(&name.as_str())
        && let Some(script) = arguments.iter().find(|word| !word.starts_with('-'))
    {
        return file_stem(script);
    }
    name
}

/// A program's name in lowercase, without directory and extension, for a path of any system.
fn file_stem(path: &str) -> String {
    // npm replaces its command line with one word, such as `npm exec server`.
    if path.starts_with("npm ") {
        return "npm".to_owned();
    }
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    // The name of a login shell starts with a dash.
    stem.trim_start_matches('-').to_ascii_lowercase()
}

fn is_launcher(command: &[String]) -> bool {
    let program = program_of(command);
    if SHELLS.contains(&program.as_str()) {
        return command.iter().skip(1).any(|word| is_command_option(word));
    }
    // A scenario of the demo plays the host itself.
    let is_demo = program == "mcptick" && command.iter().any(|word| word == "--scenario");
    LAUNCHERS.contains(&program.as_str()) && !is_demo
}

/// Whether a shell's argument is `-c`, or another spelling of that option.
fn is_command_option(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let is_short_option = word.starts_with('-') && word.len() <= 4 && word.ends_with('c');
    is_short_option || word == "/c" || word == "-command"
}

fn is_interactive_shell(command: &[String]) -> bool {
    SHELLS.contains(&program_of(command).as_str())
        && command.iter().skip(1).all(|word| word.starts_with('-'))
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    /// The host's command, given the proxy's ancestors from its parent upwards. A `<` before a
    /// command says that it has the proxy's stdin.
    fn host_among(ancestors: &[&str]) -> Option<String> {
        let process = |pid: u32, line: &str| StartedProcess {
            pid,
            parent: Some(pid + 1),
            start_stamp: 0,
            started: SystemTime::UNIX_EPOCH,
            command: shlex::split(line.trim_start_matches('<')).unwrap(),
            stdin: line.starts_with('<').then_some(7),
            directory: None,
            variables: Default::default(),
        };
        let read = |pid: u32| Some(process(pid, ancestors.get(pid as usize - 1)?));
        nearest_host(&process(0, "<mcptick proxy"), read).map(|host| host.command.join(" "))
    }

    #[test]
    fn the_host_is_found_behind_launchers() {
        for launchers in [
            &[][..],
            &["/bin/sh -c 'mcptick proxy'"],
            &["sh -c mcptick", "'npm exec mcptick'", "bash -lc npx"],
            &["node /usr/lib/npm/bin/npx-cli.js x", "cmd.exe /d /c npx"],
            &["<python3 start_server.py"],
        ] {
            let ancestors = [launchers, &["claude -p", "-zsh"]].concat();
            assert_eq!(host_among(&ancestors).unwrap(), "claude -p");
        }
    }

    #[test]
    fn a_client_that_a_host_started_is_a_host_of_its_own() {
        for client in ["python3 client.py", "sh client.sh"] {
            assert_eq!(
                host_among(&[client, "bash -c x", "claude"]).unwrap(),
                client
            );
        }
    }

    #[test]
    fn a_command_typed_into_a_shell_has_no_host() {
        assert_eq!(host_among(&["-zsh", "code"]), None);
        assert_eq!(host_among(&["timeout 5", "/bin/bash -i", "tmux"]), None);
    }

    #[test]
    fn a_host_is_known_by_its_program_or_script() {
        let host = |line| host_of(&shlex::split(line).unwrap());
        assert_eq!(host("/opt/bin/claude -p"), Some(HostId::ClaudeCode));
        assert_eq!(host(r"'C:\bin\codex.exe'"), Some(HostId::Codex));
        assert_eq!(
            host("node --max-old-space-size=8 /lib/gemini.js"),
            Some(HostId::Gemini)
        );
        assert_eq!(host("vim claude"), None);
    }

    #[test]
    fn the_hosts_own_words_begin_after_its_launcher() {
        for (host, line, position) in [
            (HostId::Codex, "codex exec codex", 0),
            (HostId::Codex, "./start.sh codex", 0),
            (HostId::Codex, "node --no-warnings bin/cli.js codex", 2),
            (HostId::Codex, "npx -y @openai/codex@0.177.3 exec", 2),
            (HostId::Codex, "env HOME=/srv/codex timeout 5 codex", 4),
            (HostId::Opencode, "bun x opencode-ai", 2),
            (
                HostId::ClaudeCode,
                "npx -p @anthropic-ai/claude-code claude -p hi",
                3,
            ),
        ] {
            let words = shlex::split(line).unwrap();
            assert_eq!(position_of(host, &words), position, "{line}");
        }
    }
}
