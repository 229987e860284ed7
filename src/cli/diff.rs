//! `mcptick diff`: compares two recordings.

use std::path::PathBuf;

use serde::Serialize;

use super::failure::{CommandError, code};
use super::recording_choice::RecordingChoice;
use super::{input, output, redaction, screen};
use crate::analysis::compare::{Comparison, IgnoredPaths};
use crate::analysis::report::{ReportRedaction, ci_log};
use crate::protocol::PathPattern;
use crate::{text, tui};

#[derive(clap::Args)]
pub(super) struct DiffArgs {
    /// The earlier recording, or - for stdin
    a: PathBuf,
    /// The later recording
    #[arg(
        required_unless_present = "recording_choice",
        conflicts_with = "recording_choice"
    )]
    b: Option<PathBuf>,
    #[command(flatten)]
    choice: RecordingChoice,
    /// How to print the differences
    #[arg(long, value_enum, default_value = "text")]
    format: DiffFormat,
    /// Show the two side by side instead of printing
    #[arg(long, conflicts_with = "format")]
    pub(super) tui: bool,
    #[command(flatten)]
    ignore: IgnoreArgs,
    #[command(flatten)]
    redaction: redaction::ReportArgs,
}

// The `--ignore-path` flag, which `replay` has too.
#[derive(clap::Args)]
pub(super) struct IgnoreArgs {
    /// Leave out a value that always changes, by its path as differences print it; * is any key or index and
    /// ** any depth, as in '**.timestamp' (repeatable)
    #[arg(long = "ignore-path", value_name = "PATH")]
    paths: Vec<PathPattern>,
}

impl IgnoreArgs {
    pub(super) fn ignored_paths(&self) -> IgnoredPaths {
        self.paths.iter().cloned().collect()
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DiffFormat {
    Text,
    Json,
}

/// What `--format json` prints.
#[derive(Serialize)]
struct DiffJson<'a> {
    a: &'a str,
    b: &'a str,
    #[serde(flatten)]
    comparison: &'a Comparison,
    redacted: usize,
}

pub(super) async fn run(args: DiffArgs) -> Result<(), CommandError> {
    let later = args.choice.one(args.b.as_deref())?;
    if args.a == *"-" && later == *"-" {
        return Err(CommandError::usage(
            "only one of the two recordings can come from stdin",
        ));
    }
    let mut a = input::session(&args.a)?;
    let mut b = input::session(&later)?;
    let redaction = if args.tui {
        ReportRedaction::none()
    } else {
        args.redaction
            .redaction_with(&args.choice.credentials().await?)
    };
    for recording in [&mut a, &mut b] {
        redaction.learn(recording.session(), &recording.store());
        recording.name = redaction.text(&recording.name);
    }
    let ignore = args.ignore.ignored_paths();
    let comparison = Comparison::new(a, b, ignore.clone());
    let differs = comparison.differs;
    let notes: Vec<_> = ignore.unmatched_notes().collect();

    if args.tui {
        screen::require_terminal("diff --tui", "without --tui it prints the differences")?;
        screen::exit_result(tui::show_comparison(comparison).await?)?;
    } else {
        output::verbatim(report(comparison, args.format, &redaction)?).await?;
    }
    for note in notes {
        output::note(&ci_log::escape_commands(&note));
    }
    if differs {
        Err(CommandError::new(code::REFUSED, ""))
    } else {
        Ok(())
    }
}

/// The report as it is printed: redacted, escaped, and safe for a CI log.
fn report(
    mut comparison: Comparison,
    format: DiffFormat,
    redaction: &ReportRedaction,
) -> Result<String, CommandError> {
    comparison.redact(&|text| redaction.text(text));
    let escaped = match format {
        DiffFormat::Text => {
            let mut report = comparison.to_text();
            if let Some(note) = redaction.note() {
                report = format!("{report}\n{note}");
            }
            text::escape_block(&report)
        }
        DiffFormat::Json => {
            let [a, b] = comparison
                .recordings
                .each_ref()
                .map(|recording| &*recording.name);
            let report = DiffJson {
                a,
                b,
                comparison: &comparison,
                redacted: redaction.count(),
            };
            // `text::escape` writes JSON escapes, so the JSON value stays the same.
            text::escape(&serde_json::to_string(&report).map_err(CommandError::usage)?).into_owned()
        }
    };
    Ok(ci_log::escape_commands(&escaped))
}
