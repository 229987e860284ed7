//! What the commands that connect without a TUI share: their flags, Ctrl-C, and output on stderr.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::failure::{CommandError, code};
use super::target::TargetArgs;
use super::{json_input, named_cause, oauth, output, stacks, timer};
use crate::client::{CallError, Client, ClientLog, ConnectError, Options, Target};
use crate::platform::StopSignals;
use crate::protocol::Json;
use crate::recording::Destination;
use crate::runner::answers::PreparedAnswers;
use crate::runner::one_shot::{OneShotClient, OneShotPlan, ProgressReporter, WaitStatus};
use crate::text;

const ANSWERS_EXAMPLE: &str = r#"{"elicitation": {"name": "Ada"}, "sampling": "Paris"}"#;

#[derive(clap::Args)]
pub(super) struct OneShotArgs {
    /// Answers to elicitation and sampling, as JSON; without them, questions are declined
    #[arg(long, value_name = "FILE")]
    answers: Option<PathBuf>,
    #[command(flatten)]
    pub(super) target: TargetArgs,
}

impl OneShotArgs {
    pub(super) fn options(&self) -> Result<Options, CommandError> {
        let mut options = self.target.options()?;
        let answers = match &self.answers {
            Some(file) => read_answers(file)?,
            None => PreparedAnswers::default(),
        };
        options.answerer = Some(answers.into_answerer(output::note));
        options.oauth = oauth::on_terminal(options.oauth);
        Ok(options)
    }
}

fn read_answers(file: &Path) -> Result<PreparedAnswers, CommandError> {
    let file = file.display();
    let json = json_input::object("--answers", Some(&format!("@{file}")))?;
    PreparedAnswers::parse(Json::from(&*json)).map_err(|error| {
        CommandError::usage(format!("{file}: {error}; write it like {ANSWERS_EXAMPLE}"))
    })
}

/// Shows notes and a live timer on stderr.
pub(super) struct StderrReporter;

impl ProgressReporter for StderrReporter {
    fn note(&self, message: &str) {
        output::note(message);
    }

    async fn wait<T>(
        &self,
        label: &str,
        status: &Mutex<Option<WaitStatus>>,
        work: impl Future<Output = T>,
    ) -> T {
        let describe_status = || match &*status.lock() {
            Some(WaitStatus::Progress(progress)) => timer::describe(progress),
            Some(WaitStatus::Task(task)) => format!("task {task}"),
            None => String::new(),
        };
        timer::show_with(label, describe_status, work).await
    }
}

/// Connects to the server that `args` name, does `work`, and shuts the server down.
pub(super) async fn run(
    args: &OneShotArgs,
    work: impl AsyncFnOnce(&OneShotClient<StderrReporter>) -> Result<(), CommandError>,
) -> Result<(), CommandError> {
    let options = args.options()?;
    run_with(&args.target, args.target.target()?, options, false, work).await
}

/// Like [`run`], with the caller's target and options. `force_login` ignores any stored tokens.
pub(super) async fn run_with(
    args: &TargetArgs,
    target: Target,
    options: Options,
    force_login: bool,
    work: impl AsyncFnOnce(&OneShotClient<StderrReporter>) -> Result<(), CommandError>,
) -> Result<(), CommandError> {
    // The cause of a timeout comes from the recording, so --no-record keeps a temporary one.
    let log = ClientLog::new(
        args.session
            .recorder(&target, &Destination::SpoolIfPossible)?,
    );
    let stack_watcher = args
        .stacks
        .watch_client(log.recorder(), options.connect_timeout);
    let result = supervise(&log, async |interrupted| {
        let plan = OneShotPlan {
            target: &target,
            options,
            force_login,
            log_level: args.session.log_level()?,
            log: &log,
        };
        let ran = plan.run(StderrReporter, interrupted, async |one_shot| {
            let result = work(one_shot).await;
            report_stray_output(result, &one_shot.client)
        });
        match ran.await {
            Ok(Some(Err(failure))) if failure.code == code::DEADLINE => {
                Err(named_cause::with_cause(failure, log.recorder()))
            }
            Ok(Some(result)) => result,
            Ok(None) => Err(CallError::Cancelled.into()),
            Err(error @ ConnectError::TimedOut { .. }) => {
                let failure = CommandError::to_connect(error, &target);
                Err(named_cause::with_cause(failure, log.recorder()))
            }
            Err(error) => Err(CommandError::to_connect(error, &target)),
        }
    })
    .await;
    if let Some(watcher) = &stack_watcher {
        stacks::print_latest(watcher);
    }
    result
}

/// Mentions what the server sent beside its answers, which often explains a timeout.
fn report_stray_output(
    result: Result<(), CommandError>,
    client: &Client,
) -> Result<(), CommandError> {
    let clues = client.clues();
    match (result, &clues.last_stray) {
        (Err(failure), _) if failure.code == code::DEADLINE => Err(failure.and(clues)),
        (Ok(()), Some(stray)) => {
            let count = text::count(usize::try_from(clues.strays).unwrap_or(usize::MAX), "line");
            output::note(&format!(
                "the server also sent {count} of noise or stray answers, such as: {}",
                text::escape(stray)
            ));
            Ok(())
        }
        (result, _) => result,
    }
}

/// Runs `session` with a token that is cancelled on Ctrl-C.
pub(super) async fn with_interrupt<T>(
    session: impl AsyncFnOnce(&CancellationToken) -> Result<T, CommandError>,
) -> Result<T, CommandError> {
    let interrupted = CancellationToken::new();
    let mut signals = StopSignals::listen()?;
    let session = session(&interrupted);
    // The first signal cancels the work. The second ends the runtime, which kills the server.
    let second_signal = async {
        signals.next().await;
        interrupted.cancel();
        signals.next_urgent().await;
        Err(CommandError::interrupted_shutdown())
    };
    tokio::select! {
        result = session => result,
        result = second_signal => result,
    }
}

/// Like [`with_interrupt`], and ends the recording afterwards. A timeout's message says
/// how to open it.
pub(super) async fn supervise<T>(
    log: &ClientLog,
    session: impl AsyncFnOnce(&CancellationToken) -> Result<T, CommandError>,
) -> Result<T, CommandError> {
    let result = with_interrupt(session).await;
    let recorder = log.recorder();
    recorder.finish();
    if let Some(problem) = recorder.why_incomplete() {
        output::note(&format!("the recording is incomplete: {problem}"));
    }
    result.map_err(|failure| match recorder.path() {
        Some(path) if matches!(failure.code, code::DEADLINE | code::NO_CONNECTION) => failure.and(
            format_args!("\nSee the session: {}", output::open_command(path)),
        ),
        _ => failure,
    })
}

/// The failure for `error`. With `--json`, a server's error is also printed as the result.
pub(super) async fn print_error(error: CallError, as_json: bool) -> CommandError {
    if as_json
        && let CallError::Rpc(rpc_error) = &error
        && let Err(failure) = output::json(rpc_error.json()).await
    {
        return failure;
    }
    error.into()
}
