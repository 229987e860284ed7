//! `mcptick open`: opens recordings in the TUI.

use std::io::{self, Write as _};
use std::path::PathBuf;

use super::failure::CommandError;
use super::input::{InputPath, SessionChoice};
use super::screen::require_terminal;
use super::workspace::{self, Workspace};
use super::{lasting, output};
use crate::recording::import::FoundSession;
use crate::text;
use crate::tui::{self, HomeScreen, SessionSetup};

/// How many numbers of damaged lines are printed.
const MAX_LISTED_LINES: usize = 10;

#[derive(clap::Args)]
pub(super) struct OpenArgs {
    /// A recording, a launch's directory, a host's log or an archive, or - for stdin; FILE#N is one of its sessions
    #[arg(required_unless_present_any = ["latest", "session"])]
    file: Option<PathBuf>,
    /// Wait for the next session or launch to start, and follow it
    #[arg(long, conflicts_with = "file")]
    latest: bool,
    /// Follow this session of `mcptick start`, instead of a file
    #[arg(long, value_name = "NAME", conflicts_with_all = ["file", "latest"])]
    session: Option<String>,
}

pub(super) async fn run(args: OpenArgs) -> Result<(), CommandError> {
    let session_file = args.session.as_deref().map(lasting::recording);
    let Some(file) = session_file.transpose()?.or(args.file) else {
        require_terminal("open", "`mcptick proxy --record FILE` records without one")?;
        return workspace::start_at_home(true).await;
    };
    if file.is_dir() && tui::is_available() {
        let home = HomeScreen::of_directory(file.clone());
        if let Some(launch) = home.newest_launch().await {
            return workspace::start_at_launch(launch, home).await;
        }
    }
    let found = choose(InputPath::new(&file)?.following())?;
    let name = if found.path == "-" {
        "stdin".into()
    } else {
        text::escape(&found.name()).into_owned()
    };
    require_terminal("open", "`mcptick show` prints a recording as text")?;

    let mut workspace = Workspace::new();
    let setup = SessionSetup {
        recording: Some(file),
        credentials: lasting::credentials(args.session.as_deref()).await?,
        ..found.reader.into()
    };
    let session = workspace.open(name.clone(), setup)?;
    let mut damaged_lines = Vec::new();
    let result = workspace
        .run(|sessions| damaged_lines = sessions.damaged_lines(session))
        .await;
    if !damaged_lines.is_empty() {
        report_damaged_lines(&name, &damaged_lines);
    }
    result
}

fn report_damaged_lines(name: &str, lines: &[u32]) {
    let mut listed: Vec<_> = lines
        .iter()
        .take(MAX_LISTED_LINES)
        .map(u32::to_string)
        .collect();
    if lines.len() > MAX_LISTED_LINES {
        listed.push("…".to_owned());
    }
    let count = text::count(lines.len(), "damaged line");
    output::note(&format!("skipped {count} of {name}: {}", listed.join(", ")));
}

/// The session that `input` names. If it names several, the user is asked to pick one.
fn choose(input: InputPath) -> Result<FoundSession, CommandError> {
    let sessions = match input.choice()? {
        SessionChoice::One(found) => return Ok(*found),
        SessionChoice::Several(sessions) => sessions,
    };
    // The chosen session is read a second time, which a pipe does not allow.
    if !output::can_ask() || !input.is_on_disk() || !tui::is_available() {
        return Err(input.ambiguity(&sessions));
    }
    let listing = input.listing(&sessions);
    let last = sessions.len();
    write!(
        io::stderr(),
        "{listing}\nOpen which? FILE#N skips this question. [{last}] "
    )?;
    let mut answer = String::new();
    let has_answered = io::stdin().read_line(&mut answer)? > 0;
    match answer.trim().trim_start_matches('#') {
        "" if has_answered => choose(input.numbered(last)),
        answer => match answer.parse() {
            Ok(number) => choose(input.numbered(number)),
            Err(_) => Err(CommandError::usage(format!(
                "no session was chosen; answer 1 to {last}"
            ))),
        },
    }
}
