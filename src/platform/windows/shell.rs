//! Command lines as the user writes them, and the user's own programs.

use std::fs::File;
use std::os::windows::process::CommandExt as _;
use std::path::Path;
use std::process::{Command, Stdio};

pub(crate) use crate::platform::windows_words::{join, split};

pub(crate) const DEFAULT_EDITOR: &str = "notepad";
pub(crate) const NOT_FOUND: i32 = 9009;

pub(crate) fn edit(editor: &str, file: &Path) -> Command {
    let mut shell = Command::new("cmd");
    // With /s, the outer quotes alone are taken off. In a variable, the path needs no escaping.
    shell
        .raw_arg(format!(r#"/d /s /c "{editor} "%MCPTICK_DRAFT%"""#))
        .env("MCPTICK_DRAFT", file);
    let keyboard = File::options().read(true).write(true).open("CONIN$");
    shell.stdin(keyboard.map_or_else(|_| Stdio::inherit(), Stdio::from));
    shell
}

pub(crate) fn script(line: &str) -> Command {
    let mut shell = Command::new("cmd");
    shell.raw_arg(format!(r#"/d /s /c "{line}""#));
    shell
}

/// Not `start`, because `cmd` would read the `&` in a URL as the end of the command.
pub(in crate::platform) fn opener() -> Command {
    let mut command = Command::new("rundll32");
    command.arg("url.dll,FileProtocolHandler");
    command
}
