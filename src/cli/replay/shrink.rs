//! `mcptick shrink`: finds the few calls of a recording that still cause its failure.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::args::parse_deadline;
use super::consent;
use super::failure::failure_for;
use crate::analysis::compare::IgnoredPaths;
use crate::analysis::report::{Policy, ci_log};
use crate::cli::defaults::{TimeLimit, parse_limit};
use crate::cli::export::ExportDestination;
use crate::cli::failure::{CommandError, code};
use crate::cli::recording_choice::RecordingChoice;
use crate::cli::target::TargetArgs;
use crate::cli::{input, one_shot, output, redaction, timer};
use crate::client::{Options, Target};
use crate::platform::shell;
use crate::runner::replay::{
    CalledTools, DeadlinePolicy, FailureFilter, Replay, ReplayCriteria, ReplayPace, ReplayPlan,
    ShrinkOptions, ShrinkReport, ShrinkStop, Shrinker,
};

pub(in crate::cli) const AFTER_HELP: &str = "\
The recorded requests are really sent, many times. Arguments are removed only from tools that are
marked as read-only, or named with --remove-arguments.
A replay of OUT fails until the server is fixed.";

#[derive(clap::Args)]
pub(in crate::cli) struct ShrinkArgs {
    /// The recording, or - for stdin
    #[arg(required_unless_present = "recording_choice")]
    file: Option<PathBuf>,
    #[command(flatten)]
    choice: RecordingChoice,
    /// Write the recording of the smallest run here
    #[arg(long, short, value_name = "OUT")]
    output: PathBuf,
    /// Shrink this failure: stall, error, a rule, a tool or id:N [default: the most severe]
    #[arg(long, value_name = "NAME")]
    failure: Option<String>,
    /// Give up if this many runs do not reproduce the failure
    #[arg(long, value_name = "N", default_value = "20")]
    attempts: NonZeroUsize,
    /// Also call this tool without its optional arguments, though it is not marked as read-only
    #[arg(long, value_name = "TOOL")]
    remove_arguments: Vec<String>,
    /// Play this many runs at once
    #[arg(long, short, value_name = "J", default_value = "1")]
    jobs: NonZeroUsize,
    /// Stop after this time, or none, and keep the smallest run so far
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_limit)]
    budget: TimeLimit,
    /// How long each request may take [default: from the recording]
    #[arg(long, value_name = "DURATION", value_parser = parse_deadline)]
    deadline: Option<DeadlinePolicy>,
    #[command(flatten)]
    redaction: redaction::ReportArgs,
    /// Use the recording's own command or URL, and repeat destructive tools, without asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    target: TargetArgs<NoSessionArgs>,
}

// Only the smallest run is kept, so there is no `--record`.
#[derive(clap::Args)]
struct NoSessionArgs {}

pub(in crate::cli) async fn run(mut args: ShrinkArgs) -> Result<(), CommandError> {
    if args.output.as_os_str() == "-" {
        return Err(CommandError::usage(
            "the report goes to stdout, so -o needs a file",
        ));
    }
    let file = args
        .choice
        .one_before(args.file.take(), &mut args.target.words)?;
    let mut recorded = input::session(&file)?;
    let input = input::InputPath::new(&file)?;
    let destination = ExportDestination::new(Some(&args.output), input.file())?;
    let plan = ReplayPlan::for_session(&recorded).map_err(|error| {
        CommandError::usage(format!("cannot shrink {}: {error}", recorded.name))
    })?;
    let failure = match &args.failure {
        Some(name) => {
            Some(FailureFilter::parse(name, &recorded, &plan).map_err(CommandError::usage)?)
        }
        None => FailureFilter::of_header(&recorded),
    };
    let options = ShrinkOptions {
        failure,
        attempts: args.attempts,
        jobs: args.jobs,
        budget: args.budget.0,
    };
    let mut tools = CalledTools::of(&recorded, &plan);
    for tool in &args.remove_arguments {
        let allowed = tools.allow_removing_arguments(tool);
        allowed.map_err(|error| CommandError::usage(format!("--remove-arguments: {error}")))?;
    }
    let warning = consent::shrink_warning(&recorded, &plan);
    let target = consent::choose_target(&args.target, args.yes, &recorded, &warning)?;
    let mut credentials = args.choice.credentials().await?;
    credentials.extend(redaction::credentials_of(&target));
    let redaction = args.redaction.redaction_with(&credentials);
    redaction.learn(recorded.session(), &recorded.store());
    recorded.name = redaction.text(&recorded.name);
    let replay = Replay {
        recorded: Arc::new(recorded),
        plan: Arc::new(plan),
        target,
        options: Options {
            oauth: args.target.oauth(),
            ..Options::default()
        },
        pace: ReplayPace {
            deadline: args.deadline.unwrap_or_default(),
            ..ReplayPace::default()
        },
        criteria: Arc::new(ReplayCriteria {
            ignore: IgnoredPaths::default(),
            policy: Policy::default(),
        }),
        redaction: Arc::new(redaction),
        stacks: args.target.stacks.options(None),
    };
    update_definitions(&mut tools, &replay).await?;
    consent::approve_destructive(&tools.destructive(), args.yes)?;
    if matches!(replay.target, Target::Http(_)) {
        output::note("this server is not restarted, so a run may see what earlier runs left in it");
    }
    let shrinker = Shrinker::new(&replay, &tools, options);
    shrink(&shrinker, &replay, &destination, &args.output).await
}

/// Asks the server, since a tool may have become destructive after the recording was made.
async fn update_definitions(tools: &mut CalledTools, replay: &Replay) -> Result<(), CommandError> {
    one_shot::with_interrupt(async |interrupted| {
        let asking = tools.ask_server(replay, interrupted);
        let has_listed = timer::show("listing the tools", asking).await;
        if interrupted.is_cancelled() {
            return Err(CommandError::new(code::INTERRUPTED, "interrupted"));
        }
        if !has_listed && tools.lacks_definitions() {
            output::note("the server did not list its tools, so none is known to be destructive");
        }
        Ok(())
    })
    .await
}

/// Searches, and writes the smallest run however the search ends.
async fn shrink(
    shrinker: &Shrinker<'_>,
    replay: &Replay,
    destination: &ExportDestination,
    path: &Path,
) -> Result<(), CommandError> {
    let started = Instant::now();
    let on_note = |note: &str| output::note(&ci_log::escape_commands(note));
    let result = one_shot::with_interrupt(async |interrupted| {
        let running = shrinker.run(interrupted, &on_note);
        Ok(timer::show_with("shrinking", || shrinker.status(), running).await)
    })
    .await;
    let stop = match result {
        Ok(result) => result.err(),
        Err(failure) if failure.code == code::INTERRUPTED => Some(ShrinkStop::Interrupted),
        Err(failure) => return Err(failure),
    };
    let report = ShrinkReport {
        shrinker,
        stop: stop.as_ref(),
        took: started.elapsed(),
    };
    let has_reproduced = report.has_reproduced();
    if has_reproduced {
        destination
            .write(|out| Ok(report.write_recording(out)?))
            .map_err(|error| CommandError::usage(format!("cannot write {destination}: {error}")))?;
        output::verbatim(report.text()).await?;
        let mut command = shell::join(["mcptick", "replay", &path.to_string_lossy()]);
        if let Some(runs) = report.runs_to_fail() {
            command += &format!(" --repeat {runs}");
        }
        output::note(&format!(
            "wrote {destination}; this fails until the server is fixed: {command} TARGET"
        ));
    } else if !matches!(stop, Some(ShrinkStop::Error(_))) {
        output::verbatim(report.text()).await?;
    }
    match stop {
        Some(ShrinkStop::Error(error)) => Err(failure_for(error, replay)),
        Some(ShrinkStop::Interrupted) => Err(CommandError::new(code::INTERRUPTED, "")),
        _ if has_reproduced => Ok(()),
        _ => Err(CommandError::new(
            code::REFUSED,
            format!("the failure was not reproduced, so {destination} was not written"),
        )),
    }
}
