//! Reads a server and flags that the user has typed in the TUI.

use clap::Parser;

use super::failure::CommandError;
use super::target::is_url_without_scheme;
use crate::{platform, text};

/// Parses `typed` as the end of a command line that begins with `start`. A server's command needs
/// no `--` here.
pub(super) fn parse<T: Parser>(start: &[&str], typed: &str) -> Result<T, CommandError> {
    let words =
        platform::shell::split(typed).ok_or(CommandError::usage("a quote is not closed"))?;
    let is_command = match &words[..] {
        [] => false,
        [first, ..] if first.starts_with('-') || first.contains("://") => false,
        [only] if only.contains(':') && is_url_without_scheme(only) => false,
        // A single word is the name of a configured server, unless it is a path.
        [only] => only.contains(std::path::is_separator),
        _ => true,
    };
    let mut line: Vec<_> = start.iter().map(|word| word.to_string()).collect();
    if is_command {
        line.push("--".to_owned());
    }
    line.extend(words);
    T::try_parse_from(line).map_err(|error| {
        let message = error.to_string();
        let first_line = message.lines().next().unwrap_or_default();
        CommandError::usage(text::escape(first_line.trim_start_matches("error: ")))
    })
}
