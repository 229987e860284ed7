//! What the commands that connect without a TUI share: their flags, Ctrl-C, and output on stderr.

use std::path::PathBuf;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::failure::{CommandError, code};
use super::lasting::LastingArg;
use super::target::TargetArgs;
use super::{call_details, json_input, oauth, output, timeout_cause, timer};
use crate::analysis::hosts::RACE;
use crate::analysis::show::RecordingName;
use crate::client::{Answerer, CallError, Client, ClientLog, ConnectError, Options, Target};
use crate::config::ConfiguredServer;
use crate::platform::StopSignals;
use crate::protocol::Json;
use crate::recording::Destination;
use crate::runner::answers::PreparedAnswers;
use crate::runner::lasting::crash_finding;
use crate::runner::one_shot::{OneShotClient, OneShotPlan, ProgressReporter, WaitStatus};
use crate::text;
use crate::transport::lasting::CommandKind;

const ANSWERS_EXAMPLE: &str = r#"{"elicitation": {"name": "Ada"}, "sampling": "Paris"}"#;

// A server, and the answers to its questions. A doc comment would become a part of the help.
#[derive(clap::Args)]
pub(super) struct ClientArgs {
    /// Answers to elicitation and sampling, as JSON; without them, questions are declined
    #[arg(long, value_name = "FILE")]
    answers: Option<PathBuf>,
    #[command(flatten)]
    pub(super) target: TargetArgs,
}

// `ClientArgs` and `--session`, which names a running session in place of the server.
#[derive(clap::Args)]
pub(super) struct OneShotArgs {
    #[command(flatten)]
    lasting: LastingArg,
    #[command(flatten)]
    pub(super) client: ClientArgs,
}

impl ClientArgs {
    pub(super) fn options(&self) -> Result<Options, CommandError> {
        let mut options = self.target.options()?;
        options.answerer = Some(answerer(self.read_answers()?.as_deref()));
        options.oauth = oauth::on_terminal(options.oauth);
        Ok(options)
    }

    /// The text of the `--answers` file, once it has been checked.
    pub(super) fn read_answers(&self) -> Result<Option<String>, CommandError> {
        let Some(file) = &self.answers else {
            return Ok(None);
        };
        let file = file.display();
        let json = json_input::object("--answers", Some(&format!("@{file}")))?;
        PreparedAnswers::parse(Json::from(&*json)).map_err(|error| {
            CommandError::usage(format!("{file}: {error}; write it like {ANSWERS_EXAMPLE}"))
        })?;
        Ok(Some(json.get().to_owned()))
    }
}

/// Gives the answers that [`ClientArgs::read_answers`] has read, and declines other questions.
pub(super) fn answerer(answers: Option<&str>) -> Answerer {
    let answers = answers.and_then(|text| PreparedAnswers::parse(Json::parse(text).ok()?).ok());
    answers.unwrap_or_default().into_answerer(output::note)
}

impl OneShotArgs {
    /// Whether the arguments name a session, or a server that can be used.
    pub(super) fn names_server(&self) -> bool {
        self.lasting.is_given() || self.client.target.target().is_ok()
    }

    /// The session or the server, with the server's entry if it is in a config file.
    pub(super) fn target_and_entry(
        &self,
    ) -> Result<(Target, Option<ConfiguredServer>), CommandError> {
        match self.lasting.open(&self.client.target, CommandKind::Shell)? {
            Some(session) => Ok((Target::Session(session), None)),
            None => self.client.target.target_and_entry(),
        }
    }

    pub(super) fn options(&self, target: &Target) -> Result<Options, CommandError> {
        let Target::Session(session) = target else {
            return self.client.options();
        };
        let mut options = self.client.target.session.options_in(session)?;
        let answers = self.client.read_answers()?;
        let answers = answers.as_ref().or(session.settings.answers.as_ref());
        options.answerer = Some(answerer(answers.map(String::as_str)));
        Ok(options)
    }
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
    let (target, _) = args.target_and_entry()?;
    let options = args.options(&target)?;
    run_with(&args.client.target, target, options, false, work).await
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
    let log = args
        .session
        .basic
        .log(&target, &Destination::SpoolIfPossible)?;
    args.stacks
        .watch_client(log.recorder(), options.connect_timeout);
    let result = with_interrupt(async |interrupted| {
        let plan = OneShotPlan {
            target: &target,
            options,
            force_login,
            log_level: args.session.log_level_for(&target)?,
            log: &log,
        };
        let ran = plan.run(StderrReporter, interrupted, async |one_shot| {
            let result = work(one_shot).await;
            report_stray_output(result, &one_shot.client, &log)
        });
        match ran.await {
            Ok(Some(Err(failure))) if failure.code == code::DEADLINE => {
                Err(timeout_cause::with_cause(failure, &log))
            }
            Ok(Some(Err(failure))) if failure.code == code::NO_CONNECTION && log.is_joined() => {
                Err(failure.and(crash_finding(&log).unwrap_or_default()))
            }
            Ok(Some(result)) => result,
            Ok(None) => Err(CallError::Cancelled.into()),
            Err(error) => Err(connect_failure(error, &target, &log)),
        }
    })
    .await;
    finish_recording(&log);
    let has_stacks = args.stacks.options(None).is_some();
    match result {
        Ok(()) => {
            if has_stacks && let Some(stacks) = call_details::text(&log, &target, false).await {
                output::note(&format!("the server stalled for a while\n{stacks}"));
            }
            Ok(())
        }
        Err(failure) => {
            let failure = with_details(failure, &log, &target).await;
            Err(with_view_command(
                failure,
                call_details::recording_name(&log),
            ))
        }
    }
}

/// Adds the stacks of a stall to `failure`, and the stderr of its call unless the message has that.
async fn with_details(failure: CommandError, log: &ClientLog, target: &Target) -> CommandError {
    let with_stderr = match failure.code {
        code::REFUSED => true,
        code::DEADLINE | code::NO_CONNECTION => log.is_joined(),
        _ => false,
    };
    // The server of a session goes on running, and its stderr may come just after the answer.
    if with_stderr && log.is_joined() {
        tokio::time::sleep(RACE).await;
    }
    match call_details::text(log, target, with_stderr).await {
        Some(details) => failure.and(format_args!("\n{details}")),
        None => failure,
    }
}

/// A failure to connect, with the cause of a timeout.
pub(super) fn connect_failure(
    error: ConnectError,
    target: &Target,
    log: &ClientLog,
) -> CommandError {
    let has_timed_out = matches!(error, ConnectError::TimedOut { .. });
    let failure = CommandError::to_connect(error, target);
    if has_timed_out {
        timeout_cause::with_cause(failure, log)
    } else {
        failure
    }
}

/// Reports the server's stderr and its stray lines on stdout, which often explain a timeout.
fn report_stray_output(
    result: Result<(), CommandError>,
    client: &Client,
    log: &ClientLog,
) -> Result<(), CommandError> {
    let mut clues = client.clues();
    let all_clues = clues.to_string();
    // In a session, the last lines of stderr may be about an earlier command.
    if log.is_joined() {
        clues.stderr.clear();
    }
    match result {
        Err(failure) if failure.code == code::DEADLINE => Err(failure.and(clues)),
        Err(failure) if failure.code == code::NO_CONNECTION => {
            match failure.message.strip_suffix(&all_clues) {
                Some(start) => Err(CommandError::new(failure.code, start).and(clues)),
                None => Err(failure),
            }
        }
        Err(failure) => Err(failure),
        Ok(()) => {
            note_stray_output(client);
            Ok(())
        }
    }
}

pub(super) fn note_stray_output(client: &Client) {
    let clues = client.clues();
    if let Some(stray) = &clues.last_stray {
        let count = text::count(usize::try_from(clues.strays).unwrap_or(usize::MAX), "line");
        output::note(&format!(
            "the server also sent {count} of noise or stray answers, such as: {}",
            text::escape(stray)
        ));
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

/// Like [`with_interrupt`], and ends the recording of `log` afterwards. After a timeout or a lost
/// connection, the message says how to read the recording.
pub(super) async fn with_interrupt_and_log<T>(
    log: &ClientLog,
    session: impl AsyncFnOnce(&CancellationToken) -> Result<T, CommandError>,
) -> Result<T, CommandError> {
    let result = with_interrupt(session).await;
    finish_recording(log);
    result.map_err(|failure| with_view_command(failure, call_details::recording_name(log)))
}

fn finish_recording(log: &ClientLog) {
    let recorder = log.recorder();
    recorder.finish();
    if let Some(problem) = recorder.why_incomplete() {
        output::note(&format!("the recording is incomplete: {problem}"));
    }
}

/// Says how to read the recording, after a timeout or a lost connection.
pub(super) fn with_view_command(
    failure: CommandError,
    name: Option<RecordingName>,
) -> CommandError {
    match name {
        Some(name) if matches!(failure.code, code::DEADLINE | code::NO_CONNECTION) => failure.and(
            format_args!("\nSee the session: {}", output::view_command(&name)),
        ),
        _ => failure,
    }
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
