//! Mistakes that the server's command line shows by itself.

use super::cause::StartupCause;

/// Programs that run the rest of their command line.
const WRAPPERS: [&str; 8] = [
    "sudo", "env", "exec", "cmd", "wsl", "nice", "nohup", "stdbuf",
];
/// Shells that run the script after `-c`.
const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "dash"];
/// Programs that read a script from stdin if they are given none.
const INTERPRETERS: [&str; 9] = [
    "python", "py", "node", "deno", "ruby", "perl", "php", "npx", "pwsh",
];

/// The program that a command line runs in the end, with its arguments.
struct InnerCommand {
    /// The file's name in lowercase, without its directory and without `.exe` or `.cmd`.
    program: String,
    arguments: Vec<String>,
}

impl InnerCommand {
    /// Looks through wrappers such as `sudo`, and through one `sh -c`.
    fn of(words: &[String]) -> Option<Self> {
        let outer = Self::without_wrappers(words)?;
        match &outer.arguments[..] {
            [flag, script, ..]
                if SHELLS.contains(&outer.program.as_str())
                    && flag.starts_with('-')
                    && flag.ends_with('c') =>
            {
                let last_command = script.rsplit("&&").next()?.rsplit(';').next()?;
                Self::without_wrappers(&shlex::split(last_command)?)
            }
            _ => Some(outer),
        }
    }

    /// The first word that is neither a wrapper nor a wrapper's option, with the words after it.
    fn without_wrappers(words: &[String]) -> Option<Self> {
        for (position, word) in words.iter().enumerate() {
            let name = word.rsplit(['/', '\\']).next()?.to_lowercase();
            let program = name.trim_end_matches(".exe").trim_end_matches(".cmd");
            let belongs_to_wrapper =
                word.starts_with('-') || word.contains('=') || word.eq_ignore_ascii_case("/c");
            if !belongs_to_wrapper && !WRAPPERS.contains(&program) {
                return Some(Self {
                    program: program.to_owned(),
                    arguments: words[position + 1..].to_vec(),
                });
            }
        }
        None
    }
}

/// The cause, if the command is an interpreter without a script.
pub(super) fn missing_script(words: &[String]) -> Option<StartupCause> {
    let InnerCommand { program, arguments } = InnerCommand::of(words)?;
    let name = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let has_no_script = arguments
        .iter()
        .all(|argument| matches!(argument.as_str(), "-u" | "-y" | "--yes" | "-i" | "-"));
    if !has_no_script || !(INTERPRETERS.contains(&name) || SHELLS.contains(&name)) {
        return None;
    }
    Some(cause(
        format!(
            "The command is `{program}` with no script or package to run, so `{program}` takes \
             the client's messages on stdin for a program."
        ),
        "Put the server's script or package in the arguments. In a host's config, check that \
         the key is spelled \"args\".",
    ))
}

/// The cause, if the command runs the server elsewhere and does not pass stdin on unchanged.
pub(super) fn wrong_flags(words: &[String]) -> Option<StartupCause> {
    let InnerCommand { program, arguments } = InnerCommand::of(words)?;
    match program.as_str() {
        "docker" | "podman" | "nerdctl" | "finch" | "docker-compose" | "podman-compose" => {
            container_flags(&program, &arguments)
        }
        "kubectl" | "oc" => kubectl_flags(&program, &arguments),
        "ssh" => ssh_flags(&arguments),
        _ => None,
    }
}

/// A cause in the command line. Any text on stdout is only an effect of such a cause.
fn cause(summary: String, advice: &'static str) -> StartupCause {
    StartupCause {
        explains_stdout: true,
        ..StartupCause::new(summary, advice)
    }
}

/// The one-letter switches before the first argument that is not an option. `switches` are the
/// letters that take no value. Long names for stdin, the terminal and detaching count as letters.
fn leading_switches(arguments: &[String], switches: &str) -> String {
    const LONG_SWITCHES: [&str; 8] = [
        "--rm",
        "--init",
        "--privileged",
        "--read-only",
        "--publish-all",
        "--no-deps",
        "--service-ports",
        "--quiet",
    ];
    let mut found = String::new();
    let mut expects_value = false;
    for argument in arguments {
        if !argument.starts_with('-') {
            if !expects_value {
                break;
            }
            expects_value = false;
            continue;
        }
        expects_value = false;
        match argument.trim_end_matches("=true") {
            "--interactive" => found.push('i'),
            "--tty" => found.push('t'),
            "--detach" => found.push('d'),
            long if long.starts_with("--") => {
                expects_value = !argument.contains('=') && !LONG_SWITCHES.contains(&long);
            }
            short => {
                let letters = &short[1..];
                let rest = letters.trim_start_matches(|letter| switches.contains(letter));
                if !rest.starts_with('=') {
                    found += &letters[..letters.len() - rest.len()];
                }
                expects_value = rest.len() == 1;
            }
        }
    }
    found
}

/// The mistake in a command of Docker or of a program with the same flags.
fn container_flags(program: &str, arguments: &[String]) -> Option<StartupCause> {
    let position = arguments
        .iter()
        .position(|word| matches!(word.as_str(), "run" | "exec" | "start" | "up"))?;
    let before = &arguments[..position];
    // Docker's own MCP gateway is a stdio server, and not a container.
    if before.iter().any(|word| word == "mcp") && !before.iter().any(|word| word == "compose") {
        return None;
    }
    let action = arguments[position].as_str();
    let has_compose_word = before.iter().any(|word| word == "compose");
    let name = if has_compose_word {
        format!("{program} compose {action}")
    } else {
        format!("{program} {action}")
    };
    let is_compose = has_compose_word || program.ends_with("compose");
    let letters = if action == "start" { "ai" } else { "itdPqT" };
    let switches = leading_switches(&arguments[position + 1..], letters);
    if action == "up" {
        Some(cause(
            format!("`{name}` does not connect the client to a container's stdin and stdout."),
            "Use `compose run --rm -T SERVICE`.",
        ))
    } else if switches.contains('d') {
        Some(cause(
            format!(
                "`{name}` has -d, so the container is detached from the client's stdin and stdout."
            ),
            "Remove -d, and use -i.",
        ))
    } else if !switches.contains('i') && !is_compose {
        Some(missing_stdin(&name))
    } else if switches.contains('t') {
        Some(has_terminal(&name))
    } else {
        None
    }
}

fn kubectl_flags(program: &str, arguments: &[String]) -> Option<StartupCause> {
    let own = arguments.split(|word| word == "--").next()?;
    let action = own
        .iter()
        .find(|word| matches!(word.as_str(), "exec" | "run" | "attach"))?;
    let has = |letter: char, long: &str| {
        own.iter().any(|word| {
            let is_switches = word.starts_with('-') && word[1..].chars().all(|c| "itq".contains(c));
            word.trim_end_matches("=true") == long || (is_switches && word.contains(letter))
        })
    };
    let name = format!("{program} {action}");
    if !has('i', "--stdin") {
        Some(missing_stdin(&name))
    } else if has('t', "--tty") {
        Some(has_terminal(&name))
    } else {
        None
    }
}

fn ssh_flags(arguments: &[String]) -> Option<StartupCause> {
    let switches = leading_switches(arguments, "46AaCfGgKkMNnqsTtVvXxYy");
    if let Some(letter) = switches.chars().find(|letter| "nfN".contains(*letter)) {
        Some(cause(
            format!("`ssh` has -{letter}, so the client's stdin does not reach the server."),
            "Use `ssh -T HOST COMMAND`, without -n, -f and -N.",
        ))
    } else if switches.matches('t').count() > 1 {
        Some(has_terminal("ssh"))
    } else {
        None
    }
}

fn missing_stdin(name: &str) -> StartupCause {
    cause(
        format!("`{name}` has no -i, so the server gets an empty stdin and never sees a request."),
        "Add -i, before the name of the image, container or pod. Do not add -t.",
    )
}

fn has_terminal(name: &str) -> StartupCause {
    cause(
        format!(
            "`{name}` has -t, which asks for a terminal (TTY). A terminal echoes and changes the \
             messages."
        ),
        "Remove -t. A stdio server needs plain pipes.",
    )
}
