//! Command lines as the user writes them, and the user's own programs.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

pub(crate) const DEFAULT_EDITOR: &str = "vi";
/// What the shell exits with if it finds no such program.
pub(crate) const NOT_FOUND: i32 = 127;

/// Words as one line, quoted so that it can be pasted into a shell.
pub(crate) fn join<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    // Quoting fails only for a NUL, which is allowed here.
    shlex::Quoter::new()
        .allow_nul(true)
        .join(words)
        .unwrap_or_default()
}

/// The words of a line; `None` if a quote is not closed.
pub(crate) fn split(line: &str) -> Option<Vec<String>> {
    shlex::split(line)
}

/// A command that opens a file in `editor`, which may have arguments. Its stdin is the terminal.
pub(crate) fn edit(editor: &str, file: &Path) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", &format!("{editor} \"$1\""), "sh"])
        .arg(file);
    shell.stdin(File::open("/dev/tty").map_or_else(|_| Stdio::inherit(), Stdio::from));
    shell
}

/// A command that runs `line` in the system's shell.
pub(crate) fn script(line: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line]);
    shell
}

/// A command that opens the URL which the caller adds as an argument.
pub(in crate::platform) fn opener() -> Command {
    Command::new(if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    })
}
