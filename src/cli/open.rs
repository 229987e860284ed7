//! `mcptick open`

use std::io::{self, IsTerminal as _};
use std::path::{Path, PathBuf};

use super::failure::{Failure, code};
use super::output;
use crate::recording::Reader;
use crate::text;
use crate::tui::{self, Ending};

/// How many damaged lines are named.
const NAMED_LINES: usize = 10;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The recording, or - for stdin
    #[arg(required_unless_present = "latest")]
    file: Option<PathBuf>,
    /// Wait for the next session to start, and follow it
    #[arg(long, conflicts_with = "file")]
    latest: bool,
}

pub(super) async fn run(Args { file, .. }: Args) -> Result<(), Failure> {
    let Some(file) = file else {
        require_terminal("open", "`mcptick proxy --record FILE` records without one")?;
        return super::home::run(true).await;
    };
    let (name, reader) = match file.to_str() {
        Some("-") if io::stdin().is_terminal() => {
            return Err(Failure::usage(
                "- reads a recording from a pipe, and stdin is the terminal; name a file",
            ));
        }
        Some("-") => ("stdin".to_owned(), Reader::from_pipe(io::stdin())),
        _ => (file.display().to_string(), Reader::open(&file)),
    };
    let reader = reader.map_err(|error| Failure::usage(format!("cannot open {name}: {error}")))?;
    require_terminal("open", "a recording is JSON Lines, so `jq` reads it too")?;

    let farewell = tui::run(reader, None, None).await?;
    let damaged = farewell.damaged_lines;
    if !damaged.is_empty() {
        let named: Vec<_> = damaged.iter().take(NAMED_LINES).map(u32::to_string).collect();
        let more = if damaged.len() > NAMED_LINES { ", …" } else { "" };
        let count = text::count(damaged.len(), "damaged line");
        output::note(&format!("skipped {count} of {name}: {}{more}", named.join(", ")));
    }
    conclude(farewell.ending)
}

pub(super) fn conclude(ending: Ending) -> Result<(), Failure> {
    if ending == Ending::Interrupted { Err(Failure::new(code::INTERRUPTED, "")) } else { Ok(()) }
}

pub(super) fn require_terminal(command: &str, alternative: &str) -> Result<(), Failure> {
    let command = format!("mcptick {command}").trim_end().to_owned();
    let problem =
        format!("`{command}` needs a terminal to draw on (over ssh, pass -t); {alternative}");
    tui::is_available().then_some(()).ok_or(Failure::usage(problem))
}

/// The command that opens a recording, fit to paste into a shell.
pub(super) fn command_for(recording: &Path) -> String {
    let path = recording.to_string_lossy();
    format!("mcptick open {}", shlex::try_quote(&path).unwrap_or_default())
}
