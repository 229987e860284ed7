//! `mcptick show`: prints the timeline of recordings, or one call.

mod follow;
mod joining;
mod sessions;

use std::path::PathBuf;

use self::sessions::{SavedSession, print};
use super::failure::CommandError;
use super::recording_choice::RecordingChoice;
use super::{check, output, redaction};
use crate::analysis::launch::LaunchMember;
use crate::analysis::report::{self, ColourMode, ReportRedaction};
use crate::analysis::show::{RowColumns, ShownCall, ShownRow, ShownTimeline, TextLength};
use crate::analysis::timeline::filter::RowFilter;
use crate::text;

/// How many rows a short text has. Several sessions share them, but each gets `MIN_ROWS`.
const MAX_ROWS: usize = 40;
const MIN_ROWS: usize = 8;

#[derive(clap::Args)]
pub(super) struct ShowArgs {
    /// A recording, a launch's directory, a host's log or an archive, or - for stdin
    #[arg(value_name = "FILE", conflicts_with = "recording_choice")]
    path: Option<PathBuf>,
    #[command(flatten)]
    choice: RecordingChoice,
    /// Print one call whole, by its id as the timeline shows it, or last
    #[arg(long, value_name = "ID", allow_negative_numbers = true, conflicts_with_all = ["filter", "follow"])]
    id: Option<String>,
    /// Keep the rows that match, like 'tool:search took:>1s' or '-outcome:ok'
    #[arg(long, value_name = "TERMS", allow_hyphen_values = true)]
    filter: Vec<String>,
    /// Go on printing rows as they come, until the session ends
    #[arg(long, short)]
    follow: bool,
    /// Leave nothing out
    #[arg(long)]
    all: bool,
    /// Print JSON, which leaves nothing out
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    redaction: redaction::ReportArgs,
}

impl ShowArgs {
    fn query(&self) -> String {
        self.filter.join(" ").trim().to_owned()
    }

    /// A filter remembers what it has read, so each session needs its own.
    fn new_filter(&self) -> Result<RowFilter, CommandError> {
        RowFilter::parse(&self.query())
            .map_err(|error| CommandError::usage(format!("--filter: {error}")))
    }

    /// Whether the input stands for a whole launch, and not for one of its recordings.
    fn names_launch(&self) -> bool {
        self.path.as_ref().is_none_or(|path| path.is_dir())
    }

    fn length(&self) -> TextLength {
        if self.all {
            TextLength::Whole
        } else {
            TextLength::Short
        }
    }

    /// How many rows are printed of each of `session_count` sessions.
    fn max_rows(&self, session_count: usize) -> usize {
        if self.all || self.json {
            usize::MAX
        } else {
            (MAX_ROWS / session_count.max(1)).max(MIN_ROWS)
        }
    }
}

pub(super) async fn run(args: ShowArgs) -> Result<(), CommandError> {
    // A mistake in the filter is reported before any recording is read.
    args.new_filter()?;
    let paths = args.choice.all(args.path.as_slice())?;
    let found = sessions::find(&paths, args.follow)?;
    let credentials = args.choice.credentials().await?;
    let redaction = args.redaction.redaction_with(&credentials);
    if args.follow {
        return follow::run(found, &args, &redaction).await;
    }
    let mut sessions = Vec::new();
    for found in found {
        sessions.push(SavedSession::read(found, &redaction)?);
    }
    match &args.id {
        Some(id) => print_call(&sessions, id, &args, &redaction).await?,
        None => print_timelines(&sessions, &paths, &args, &redaction).await?,
    }
    if let Some(note) = redaction.note()
        && !args.json
    {
        output::text(&note).await?;
    }
    Ok(())
}

async fn print_timelines(
    sessions: &[SavedSession],
    paths: &[PathBuf],
    args: &ShowArgs,
    redaction: &ReportRedaction,
) -> Result<(), CommandError> {
    let mut reports = Vec::new();
    let mut members = Vec::new();
    for session in sessions {
        let recording = &session.recording;
        reports.push(sessions::report(
            &recording.name,
            &recording.analysis,
            session.end,
            &session.store,
            redaction,
        ));
        let mut member = LaunchMember::of(&recording.view());
        member.redact(|text| redaction.text(text));
        members.push(member);
    }
    check::join_launches(&mut reports, members, paths, args.redaction);

    let mut parts = Vec::new();
    let mut printed_launches = Vec::new();
    for (session, report) in sessions.iter().zip(&reports) {
        let filter = args.new_filter()?;
        if filter.depends_on_time() && !session.recording.session().has_durations() {
            return Err(CommandError::usage(format!(
                "{} does not show how long calls took, which the filter term took: needs",
                session.recording.name
            )));
        }
        let max_rows = args.max_rows(sessions.len());
        let timeline = ShownTimeline::new(&session.shown(redaction), report, &filter, max_rows);
        if args.json {
            parts.push(sessions::json_line(&timeline)?);
            continue;
        }
        if let Some(launch) = &report.launch
            && sessions.len() > 1
            && launch.lanes.len() > 1
            && !printed_launches.contains(&&launch.id)
        {
            printed_launches.push(&launch.id);
            parts.push(report::launch_text(launch, ColourMode::Plain));
        }
        let name = args.choice.name_of(&session.file(redaction));
        parts.push(timeline.text(&name, &args.query(), args.length()));
    }
    let separator = if args.json { "\n" } else { "\n\n" };
    print(&parts.join(separator)).await.map(drop)
}

async fn print_call(
    sessions: &[SavedSession],
    id: &str,
    args: &ShowArgs,
    redaction: &ReportRedaction,
) -> Result<(), CommandError> {
    let mut matches = Vec::new();
    for session in sessions {
        let shown = session.shown(redaction);
        if let Some(request) = shown.find_request(id) {
            matches.push((session.file(redaction), shown, request));
        }
    }
    let (file, shown, request) = match &matches[..] {
        [only] => only,
        [] => {
            return Err(CommandError::usage(format!(
                "no request has the id {}; without --id, the timeline shows each call's id",
                text::escape(id)
            )));
        }
        several => {
            let mut message = format!("{} sessions have that id; choose one:", several.len());
            for (file, shown, request) in several {
                let command = args.choice.name_of(file).command("show", &["--id", id]);
                let row = ShownRow::of_request(*request, shown).line(&RowColumns::FIXED);
                message += &format!("\n  {command}\n  {row}");
            }
            return Err(CommandError::usage(report::ci_log::escape_commands(
                &message,
            )));
        }
    };
    let call = ShownCall::new(*request, shown, file);
    let text = if args.json {
        sessions::json_line(&call)?
    } else {
        call.text(&args.choice.name_of(file), args.length())
    };
    print(&text).await.map(drop)
}
