//! `mcptick test`: runs test files against a server.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::builder::Resettable;
use parking_lot::Mutex;

use super::defaults::{ConfiguredDefaults, TimeLimit, parse_protocol};
use super::failure::{CommandError, code};
use super::lasting::LastingArg;
use super::replay::{failure_to_run, progress_bar, repeat_destination};
use super::session_args::BasicSessionArgs;
use super::target::TargetArgs;
use super::verdict::{ReportFormat, VerdictArgs};
use super::{one_shot, output, redaction, session_args, timer};
use crate::analysis::report::ci_log;
use crate::analysis::test_file::{TestFile, Variables, is_variable_name, untyped_value};
use crate::client::{Options, Target};
use crate::config;
use crate::recording::Destination;
use crate::runner::replay::test::{self, Test, TestReport, TestResults, TestSetup};
use crate::runner::replay::{DeadlinePolicy, RepeatOptions};
use crate::transport::lasting::CommandKind;

pub(super) const AFTER_HELP: &str = "\
The server's tools really run. Without --session, each file gets a server process or HTTP session
of its own.
`mcptick export FILE --format test` writes a test file from a recording.";

#[derive(clap::Args)]
#[command(
    override_usage = "mcptick test [OPTIONS] <FILE>... <URL|NAME | --session NAME | -- COMMAND>",
    // The files and the server share one list of words, which `take_files` splits.
    mut_arg("server", |arg| {
        arg.conflicts_with(Resettable::<clap::Id>::Reset).conflicts_with("command")
    }),
    mut_arg("words", |arg| {
        arg.value_name("FILE").help("The test files, and then the server's URL or configured name")
    }),
    mut_arg("protocol", |arg| {
        arg.help("auto, legacy, modern, or a revision such as 2025-06-18 [default: the file's, or auto]")
    }),
    mut_arg("deadline", |arg| {
        arg.help("How long each step may take, or none [default: the step's, or 60s]")
    }),
    mut_arg("record", |arg| {
        arg.help("Record here; with several runs, only failed ones are kept, with their number in the name")
    }),
    // `mut_arg` moves an argument to the end. This line changes nothing but keeps `command` last.
    mut_arg("command", |arg| arg),
)]
pub(super) struct TestArgs {
    /// A value for {{NAME}}, which reports hide; without =VALUE, that of the environment variable NAME
    #[arg(long = "var", value_name = "NAME[=VALUE]")]
    variables: Vec<String>,
    /// Run each test this many times, and keep the recordings of the runs that fail
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroUsize>,
    /// Run this many tests or repeats at once
    #[arg(long, short, value_name = "J", default_value = "1")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    verdict: VerdictArgs,
    #[command(flatten)]
    redaction: redaction::ReportArgs,
    #[command(flatten)]
    lasting: LastingArg,
    #[command(flatten)]
    target: TargetArgs<BasicSessionArgs>,
}

pub(super) async fn run(mut args: TestArgs) -> Result<(), CommandError> {
    let paths = args.take_files()?;
    let printer = args.verdict.clone().into_printer(&[])?;
    let given = args.given_variables()?;
    let built_in = config::portable_directories().into_iter();
    let variables: Variables = built_in
        .map(|(name, path)| (name.to_owned(), path))
        .chain(given.clone())
        .filter_map(|(name, value)| Some((name, untyped_value(&value)?)))
        .collect();
    let files = load_all(&paths, &variables)?;
    let target = match args.lasting.open(&args.target, CommandKind::Shell)? {
        Some(session) => Target::Session(session),
        None => args.target.target()?,
    };
    let defaults = ConfiguredDefaults::load()?;
    let mut default_deadline = defaults.deadline.unwrap_or(session_args::DEFAULT_DEADLINE);
    let mut credentials = redaction::credentials_of(&target);
    if let Target::Session(session) = &target {
        default_deadline = TimeLimit(session.settings.deadline);
        credentials = session
            .credentials(args.target.session.connect_timeout(&defaults))
            .await
            .map_err(|message| CommandError::new(code::NO_CONNECTION, message))?;
    }
    let redaction = args.redaction.redaction_with(&credentials);
    // A value is usually kept out of the file because it is a secret, and its name need not say so.
    for (_, value) in &given {
        redaction.learn_secret(value);
    }
    let setup = TestSetup {
        target,
        variables,
        deadline: match args.target.session.deadline {
            None => DeadlinePolicy::Planned,
            Some(TimeLimit(limit)) => {
                limit.map_or(DeadlinePolicy::Unlimited, DeadlinePolicy::Fixed)
            }
        },
        default_deadline: default_deadline.0.unwrap_or(Duration::MAX),
        policy: Arc::new(printer.policy),
        redaction: Arc::new(redaction),
        stacks: args.target.stacks.options(None),
    };
    let mut tests = Vec::new();
    for (path, file) in paths.iter().zip(files) {
        let options = args.client_options(&file, &defaults, &setup.target);
        tests.push(Test::new(path.to_string_lossy().into(), file, options));
    }

    let results = match &tests[..] {
        [test] if args.repeat.is_none() => vec![run_once(test, &setup, &args).await?],
        _ => run_all(&tests, &setup, &args).await?,
    };
    let report = TestReport {
        setup: &setup,
        tests: &tests,
        results: &results,
        repeat: args.repeat.map(usize::from),
    };
    print_report(&report, printer.format).await
}

impl TestArgs {
    /// Removes the files from the words, so that only the server is left.
    fn take_files(&mut self) -> Result<Vec<PathBuf>, CommandError> {
        let mut files = std::mem::take(&mut self.target.words);
        if files.is_empty() {
            return Err(CommandError::usage(
                "no test file given; write it like: mcptick test orders.toml -- node server.js",
            ));
        }
        if !self.target.is_given() && !self.lasting.is_given() && files.len() > 1 {
            let server = files.pop_if(|last| !last.ends_with(".toml"));
            self.target.words.extend(server);
        }
        Ok(files.into_iter().map(PathBuf::from).collect())
    }

    /// The names and values of `--var`.
    fn given_variables(&self) -> Result<Vec<(String, String)>, CommandError> {
        let mut given = Vec::new();
        for word in &self.variables {
            let (name, value) = match word.split_once('=') {
                Some((name, value)) => (name, Some(value.to_owned())),
                None => (word.as_str(), None),
            };
            if !is_variable_name(name) {
                return Err(CommandError::usage(
                    "write --var as NAME=VALUE, with letters, digits, _ and - in the name",
                ));
            }
            let value = value.or_else(|| std::env::var(name).ok()).ok_or_else(|| {
                CommandError::usage(format!(
                    "the variable {name} is not set; export it, or pass --var {name}=VALUE"
                ))
            })?;
            given.push((name.to_owned(), value));
        }
        Ok(given)
    }

    fn client_options(
        &self,
        file: &TestFile,
        defaults: &ConfiguredDefaults,
        target: &Target,
    ) -> Options {
        let session = &self.target.session;
        let in_file = file
            .protocol
            .as_deref()
            .and_then(|name| parse_protocol(name).ok());
        let connect_timeout = session.connect_timeout(defaults);
        if let Target::Session(running) = target {
            return Options {
                protocol: in_file.unwrap_or_default(),
                connect_timeout,
                ..session_args::declared_options(running)
            };
        }
        Options {
            protocol: session
                .protocol
                .or(in_file)
                .or(defaults.protocol)
                .unwrap_or_default(),
            connect_timeout,
            roots: session.root.clone(),
            oauth: self.target.oauth(),
            ..Options::default()
        }
    }
}

/// Reads every file, so that one message has all mistakes.
fn load_all(paths: &[PathBuf], variables: &Variables) -> Result<Vec<TestFile>, CommandError> {
    let mut files = Vec::new();
    let mut mistakes = Vec::new();
    for path in paths {
        match test::load(path, variables) {
            Ok(file) => files.push(file),
            Err(lines) => mistakes.extend(lines),
        }
    }
    let message = match &mistakes[..] {
        [] => return Ok(files),
        [only] => only.clone(),
        all => format!("{} mistakes:\n  {}", all.len(), all.join("\n  ")),
    };
    Err(CommandError::usage(ci_log::escape_commands(&message)))
}

/// A single run is recorded like any other session, whether it passes or fails.
async fn run_once(
    test: &Test,
    setup: &TestSetup,
    args: &TestArgs,
) -> Result<TestResults, CommandError> {
    let started = Instant::now();
    let log = args
        .target
        .session
        .log(&setup.target, &Destination::Spool)?;
    let path = log.path().map(ToOwned::to_owned);
    let judgement = one_shot::with_interrupt_and_log(&log, async |interrupted| {
        let running = test.run(setup, &log, interrupted);
        let result = timer::show("testing", running).await;
        result.map_err(|error| failure_to_run(error, &setup.target, &setup.redaction))
    })
    .await?;
    let mut results = TestResults::default();
    results.add(1, judgement, path, started.elapsed());
    Ok(results)
}

async fn run_all(
    tests: &[Test],
    setup: &TestSetup,
    args: &TestArgs,
) -> Result<Vec<TestResults>, CommandError> {
    let session = &args.target.session;
    let repeat = args.repeat.unwrap_or(NonZeroUsize::MIN);
    let options = RepeatOptions {
        runs: tests.len().saturating_mul(repeat.get()),
        jobs: args.jobs.get(),
        record: repeat_destination(session.record.as_ref(), session.no_record, &setup.target)?,
    };
    let results = Mutex::new(Vec::from_iter(tests.iter().map(|_| TestResults::default())));
    let status = || {
        let results = results.lock();
        let done = results.iter().map(|test| test.tally.runs).sum();
        let failed: usize = results
            .iter()
            .map(|test| test.tally.failed_runs.len())
            .sum();
        format!("{}, {failed} failed", progress_bar(done, options.runs))
    };
    one_shot::with_interrupt(async |interrupted| {
        let running = Test::run_all(tests, repeat, &options, setup, &results, interrupted);
        let result = timer::show_with("testing", status, running).await;
        result.map_err(|error| failure_to_run(error, &setup.target, &setup.redaction))
    })
    .await?;
    Ok(results.into_inner())
}

/// Prints the report, and returns the failure that gives the command its exit code.
async fn print_report(report: &TestReport<'_>, format: ReportFormat) -> Result<(), CommandError> {
    output::verbatim(match format {
        ReportFormat::Text => report.text(),
        ReportFormat::Json => report.json(),
        ReportFormat::Junit => report.junit(),
    })
    .await?;
    if report.was_interrupted() {
        Err(CommandError::new(code::INTERRUPTED, ""))
    } else if report.has_failed() {
        Err(format.failure(report.summary()))
    } else {
        Ok(())
    }
}
