//! `mcptick export`: writes a session in another format, or sends it to a tracing backend.

mod destination;
mod launch;
mod send;
mod trace_args;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use super::failure::CommandError;
use super::recording_choice::RecordingChoice;
use super::{input, output, redaction};
use crate::analysis::export::{
    ExportError, ExportFormat, FormatOptions, RedactedRecording, RowSelection, SessionExcerpt, otlp,
};
use crate::analysis::launch::siblings;
use crate::analysis::loaded;
use crate::{config, text};
pub(super) use destination::ExportDestination;
use trace_args::TraceArgs;

#[derive(clap::Args)]
pub(super) struct ExportArgs {
    /// A recording, the directory of one launch, or - for stdin
    #[arg(
        required_unless_present = "recording_choice",
        conflicts_with = "recording_choice",
        value_name = "FILE"
    )]
    path: Option<PathBuf>,
    #[command(flatten)]
    choice: RecordingChoice,
    /// The format to write; by default, the output file's extension decides
    #[arg(long, value_enum)]
    format: Option<ExportFormat>,
    /// Write to this file instead of stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Leave out what ended before this time since the session's start, like 1m30s
    #[arg(long, value_name = "TIME", value_parser = text::parse_duration)]
    from: Option<Duration>,
    /// Leave out what began after this time
    #[arg(long, value_name = "TIME", value_parser = text::parse_duration)]
    to: Option<Duration>,
    /// Keep the rows that match, like 'tool:search took:>1s' or '-outcome:ok'
    #[arg(long, value_name = "TERMS", allow_hyphen_values = true)]
    filter: Vec<String>,
    /// With --format test: expect the calls that failed to succeed, and allow no error finding
    #[arg(long)]
    must_succeed: bool,
    #[command(flatten)]
    redaction: redaction::ExportRedactionArgs,
    #[command(flatten)]
    traces: TraceArgs,
}

/// The values of `--format`.
impl clap::ValueEnum for ExportFormat {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::Mcptick,
            Self::Markdown,
            Self::Html,
            Self::Har,
            Self::Otlp,
            Self::Test,
        ]
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        let (name, help) = match self {
            Self::Mcptick => ("mcptick", "A recording (.jsonl)"),
            Self::Markdown => ("markdown", "A bug report (.md)"),
            Self::Html => ("html", "One self-contained page (.html)"),
            Self::Har => ("har", "For a browser's network panel (.har)"),
            Self::Otlp => ("otlp", "OpenTelemetry traces (.otlp.json)"),
            Self::Test => ("test", "A file for `mcptick test` (.toml)"),
        };
        Some(clap::builder::PossibleValue::new(name).help(help))
    }
}

pub(super) async fn run(args: ExportArgs) -> Result<(), CommandError> {
    let format = args.format()?;
    if args.must_succeed && format != ExportFormat::Test {
        return Err(CommandError::usage("--must-succeed is for --format test"));
    }
    let selection = RowSelection::new(args.from, args.to, &args.filter.join(" "))
        .map_err(CommandError::usage)?;
    let collector = args.traces.collector()?;
    let trace_options = args.traces.options()?;
    let given = args.choice.one(args.path.as_deref())?;
    let input = input::InputPath::new(&given)?;
    let destination = ExportDestination::new(args.output.as_deref(), input.file())?;
    let credentials = args.choice.credentials().await?;
    let redactor = args.redaction.redactor(format.is_redacted_by_default());

    let shows_launch = format.shows_launch();
    let path = if shows_launch && given.is_dir() {
        launch::main_recording(&given).unwrap_or_else(|| given.clone())
    } else {
        given.clone()
    };
    let recording = input::session(&path)?;
    let name = &recording.name;
    let cannot_export = |error| CommandError::usage(format!("cannot export {name}: {error}"));
    let redacted = redactor
        .map(|redactor| RedactedRecording::new(&recording, redactor.with_credentials(&credentials)))
        .transpose()
        .map_err(|error| cannot_export(ExportError::Io(error)))?;
    let mut excerpt =
        SessionExcerpt::new(&recording, redacted.as_ref(), &selection).map_err(cannot_export)?;
    if shows_launch {
        excerpt = excerpt.with_siblings(loaded::launch_members(&siblings(&path)));
    }
    if recording.is_live {
        output::note(&format!(
            "{name} is still being written; the export has the events so far"
        ));
    }

    if let Some(collector) = collector {
        let batches = otlp::batches(&excerpt, &trace_options).map_err(cannot_export)?;
        collector.send(&batches).await?;
    } else {
        let options = FormatOptions {
            traces: trace_options,
            only_call: None,
            must_succeed: args.must_succeed,
            directories: config::portable_directories(),
        };
        let render = |out: &mut dyn Write| {
            for note in format.write(&recording, &excerpt, &options, out)? {
                output::note(&note);
            }
            Ok(())
        };
        destination.write(render).map_err(|error| match error {
            ExportError::Io(_) => {
                CommandError::usage(format!("cannot write {destination}: {error}"))
            }
            _ => cannot_export(error),
        })?;
    }
    if let Some(redacted) = &redacted {
        let note = redaction::count_note(redacted.replaced_values, redacted.changed_lines);
        output::note(&note);
    }
    Ok(())
}

impl ExportArgs {
    /// The format that `--format` names, or else that `--endpoint` or the output file implies.
    fn format(&self) -> Result<ExportFormat, CommandError> {
        let format = if self.format.is_some() {
            self.format
        } else if self.traces.has_endpoint() {
            Some(ExportFormat::Otlp)
        } else {
            self.output.as_deref().and_then(ExportFormat::of_extension)
        };
        match (format, self.traces.given_flag()) {
            (None, _) => Err(CommandError::usage(format!(
                "choose --format mcptick, markdown, html, har, otlp or test, \
                 or an -o FILE that ends in {}",
                ExportFormat::EXTENSIONS
            ))),
            (Some(format), Some(flag)) if format != ExportFormat::Otlp => {
                Err(CommandError::usage(format!("{flag} is for --format otlp")))
            }
            (Some(format), _) => Ok(format),
        }
    }
}
