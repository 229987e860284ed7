//! `mcptick replay`: sends a recording's requests to a server again, and compares the answers.

mod args;
mod consent;
mod failure;
pub(super) mod rerun;
pub(super) mod shrink;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use self::args::ReplayRecordArgs;
pub(super) use self::args::{AFTER_HELP, ReplayArgs};
use self::failure::failure_for;
pub(super) use self::failure::failure_to_run;
use super::defaults::ConfiguredDefaults;
use super::failure::{CommandError, code};
use super::verdict::ReportFormat;
use super::{input, one_shot, output, redaction, session_args, timer};
use crate::analysis::report::ci_log;
use crate::client::{ClientLog, Target};
use crate::config;
use crate::recording::Destination;
use crate::runner::replay::{
    RepeatOptions, Replay, ReplayPlan, ReplayProgress, ReplayReport, ReplayResults, RunTally,
};

pub(super) async fn run(mut args: ReplayArgs) -> Result<(), CommandError> {
    let printer = args.verdict.clone().into_printer(&[])?;
    let file = args
        .choice
        .one_before(args.file.take(), &mut args.target.words)?;
    let mut recorded = input::session(&file)?;
    let plan = ReplayPlan::for_session(&recorded).map_err(|error| {
        CommandError::usage(format!("cannot replay {}: {error}", recorded.name))
    })?;
    let runs = args.repeat.map_or(1, usize::from);
    let warning = consent::warning(&recorded, &plan, runs);
    let target = consent::choose_target(&args.target, args.yes, &recorded, &warning)?;
    let mut credentials = args.choice.credentials().await?;
    credentials.extend(redaction::credentials_of(&target));
    let redaction = args.redaction.redaction_with(&credentials);
    redaction.learn(recorded.session(), &recorded.store());
    recorded.name = redaction.text(&recorded.name);

    let replay = args.replay(
        Arc::new(recorded),
        Arc::new(plan),
        target,
        printer.policy,
        redaction,
    );
    let record = &args.target.session;
    if args.repeat.is_some() {
        run_repeatedly(&replay, record, runs, args.jobs.into(), printer.format).await
    } else {
        run_once(&replay, record, printer.format).await
    }
}

async fn run_once(
    replay: &Replay,
    args: &ReplayRecordArgs,
    format: ReportFormat,
) -> Result<(), CommandError> {
    let started = Instant::now();
    let recorder = session_args::recorder(
        args.record.as_ref(),
        args.no_record,
        &replay.target,
        &Destination::Spool,
    )?;
    let log = ClientLog::new(recorder.clone());
    let status = Mutex::new(String::new());
    let on_progress = |progress: ReplayProgress| {
        let bar = progress_bar(progress.sent, progress.total);
        *status.lock() = format!("{bar} {}", progress.method);
    };
    let run = one_shot::with_interrupt_and_log(&log, async |interrupted| {
        let running = replay.run(&log, interrupted, on_progress);
        let result = timer::show_with("replaying", || status.lock().clone(), running).await;
        result.map_err(|error| failure_for(error, replay))
    })
    .await?;
    let report = ReplayReport {
        replay,
        results: ReplayResults::Single {
            judgement: &run.judgement,
            recording: recorder.path(),
        },
        took: started.elapsed(),
        was_interrupted: run.was_interrupted,
    };
    let result = print_report(&report, format).await;
    if let Some(path) = recorder.path() {
        output::note(&format!(
            "see the new run with: {}",
            output::open_command(path)
        ));
    }
    result
}

async fn run_repeatedly(
    replay: &Replay,
    args: &ReplayRecordArgs,
    runs: usize,
    jobs: usize,
    format: ReportFormat,
) -> Result<(), CommandError> {
    let started = Instant::now();
    let record = repeat_destination(args.record.as_ref(), args.no_record, &replay.target)?;
    let options = RepeatOptions { runs, jobs, record };
    let tally = Mutex::new(RunTally::default());
    let status = || {
        let tally = tally.lock();
        let bar = progress_bar(tally.runs, runs);
        format!("{bar}, {} failed", tally.failed_runs.len())
    };
    one_shot::with_interrupt(async |interrupted| {
        let running = options.run_all(replay, &tally, interrupted);
        let result = timer::show_with("replaying", status, running).await;
        result.map_err(|error| failure_for(error, replay))
    })
    .await?;
    let tally = tally.into_inner();
    let report = ReplayReport {
        replay,
        results: ReplayResults::Repeated(&tally),
        took: started.elapsed(),
        was_interrupted: tally.runs < runs,
    };
    print_report(&report, format).await
}

/// Where the failed ones of many runs are recorded, as `--record` and `--no-record` say.
pub(super) fn repeat_destination(
    record: Option<&PathBuf>,
    no_record: bool,
    target: &Target,
) -> Result<Option<PathBuf>, CommandError> {
    let records_by_default = !ConfiguredDefaults::load()?.no_record;
    Ok(match record {
        Some(path) => Some(path.clone()),
        None if records_by_default && !no_record => config::recording_path(&target.header()),
        None => None,
    })
}

/// Prints the report, and returns the failure that gives the command its exit code.
async fn print_report(report: &ReplayReport<'_>, format: ReportFormat) -> Result<(), CommandError> {
    output::verbatim(match format {
        ReportFormat::Text => report.text(),
        ReportFormat::Json => report.json(),
        ReportFormat::Junit => report.junit(),
    })
    .await?;
    if report.was_interrupted {
        return Err(CommandError::new(code::INTERRUPTED, ""));
    }
    for note in report.replay.criteria.ignore.unmatched_notes() {
        output::note(&ci_log::escape_commands(&note));
    }
    if report.has_failed() {
        return Err(format.failure(report.summary()));
    }
    Ok(())
}

pub(super) fn progress_bar(done: usize, total: usize) -> String {
    timer::describe(&crate::client::Progress {
        done: done as f64,
        total: Some(total as f64),
        message: None,
    })
}
