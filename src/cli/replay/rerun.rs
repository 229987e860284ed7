//! Runs the replays that the TUI asks for.
//!
//! The TUI asks the user and shows the result. This file reads what the user typed there, because
//! that text is the end of a `mcptick replay` command line.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Parser;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::{JoinHandle, spawn_blocking};

use super::args::ReplayArgs;
use super::consent;
use crate::analysis::compare::Comparison;
use crate::analysis::loaded::{Recording, RecordingSnapshot};
use crate::analysis::model::CallId;
use crate::analysis::report::ReportRedaction;
use crate::cli::failure::CommandError;
use crate::cli::session_args;
use crate::cli::typed_line;
use crate::client::{ClientLog, Target};
use crate::recording::Destination;
use crate::runner::replay::{ReplayError, ReplayPlan};
use crate::tui::rerun::{RerunChannels, RerunProposal, RerunRequest, RerunSender, RerunUpdate};

/// Starts a task that reruns the recording `name` on request. The task ends when the sender is
/// dropped and no server is left, and returns the paths of the recordings that it made.
pub(in crate::cli) fn start(name: String) -> (RerunSender, JoinHandle<Vec<PathBuf>>) {
    let (sender, requests) = mpsc::unbounded_channel();
    (sender, tokio::spawn(serve(name, requests)))
}

async fn serve(name: String, mut requests: UnboundedReceiver<RerunRequest>) -> Vec<PathBuf> {
    let mut new_recordings = Vec::new();
    while let Some(request) = requests.recv().await {
        let mut channels = request.channels;
        let rerun = match PlannedRerun::new(name.clone(), request.recording, request.call).await {
            Ok(rerun) => rerun,
            Err(failure) => {
                _ = channels.updates.send(RerunUpdate::Failed(failure.message));
                continue;
            }
        };
        _ = channels
            .updates
            .send(RerunUpdate::Proposal(rerun.proposal()));
        while let Some(typed) = channels.confirmations.recv().await {
            let update = match rerun.run(&typed, &channels, &mut new_recordings).await {
                Ok(comparison) => RerunUpdate::Done(Box::new(comparison)),
                Err(failure) => RerunUpdate::Failed(failure.message),
            };
            _ = channels.updates.send(update);
        }
    }
    new_recordings
}

/// A rerun that has its plan, and still needs the user's confirmation and a server.
struct PlannedRerun {
    recorded: Arc<Recording>,
    plan: Arc<ReplayPlan>,
    /// `None` for the whole session.
    only_call: Option<CallId>,
}

impl PlannedRerun {
    async fn new(
        name: String,
        recording: RecordingSnapshot,
        only_call: Option<CallId>,
    ) -> Result<Self, CommandError> {
        let planning = spawn_blocking(move || {
            let recorded = recording.read(name);
            let plan = match only_call {
                // The file may have been truncated or replaced since the TUI read it.
                Some(call) if call >= recorded.view().next_call() => {
                    return Err(CommandError::usage(
                        "the recording has changed; open it again",
                    ));
                }
                Some(call) => ReplayPlan::for_call(&recorded, call),
                None => ReplayPlan::for_session(&recorded),
            };
            let plan =
                plan.map_err(|error| CommandError::usage(format!("cannot rerun this: {error}")))?;
            Ok(Self {
                recorded: Arc::new(recorded),
                plan: Arc::new(plan),
                only_call,
            })
        });
        planning.await.map_err(CommandError::usage)?
    }

    fn proposal(&self) -> RerunProposal {
        let warning = consent::warning(&self.recorded, &self.plan, 1);
        let server = match consent::recorded_target(&self.recorded) {
            Ok(target) => Ok(format!(
                "The recording names {}",
                consent::describe(&target)
            )),
            Err(problem) => Err(format!("The recording {problem}.")),
        };
        RerunProposal {
            warning: format!("Careful: {warning}."),
            server,
        }
    }

    /// The server that the user typed, or else the recording's own.
    fn target(&self, args: &ReplayArgs) -> Result<Target, CommandError> {
        if let Some(target) = consent::given_target(&args.target, &self.recorded)? {
            return Ok(target);
        }
        match consent::recorded_target(&self.recorded) {
            Ok(target) => args.target.adjust(target),
            Err(_) => Err(CommandError::usage(
                "type a server first, such as: node server.js",
            )),
        }
    }

    /// Runs with the server and flags in `typed`, and adds the run's path to `new_recordings`.
    async fn run(
        &self,
        typed: &str,
        channels: &RerunChannels,
        new_recordings: &mut Vec<PathBuf>,
    ) -> Result<Comparison, CommandError> {
        let args = parse_typed(typed)?;
        let policy = args.verdict.clone().into_printer(&[])?.policy;
        let target = self.target(&args)?;
        let recorder = session_args::recorder(
            args.target.session.record.as_ref(),
            args.target.session.no_record,
            &target,
            &Destination::Spool,
        )?;
        let recorded = self.recorded.clone();
        let replay = args.replay(
            recorded,
            self.plan.clone(),
            target,
            policy,
            ReportRedaction::none(),
        );

        let log = ClientLog::new(recorder.clone());
        let on_progress = |progress| _ = channels.updates.send(RerunUpdate::Progress(progress));
        let mut run = match replay.run(&log, &channels.stop, on_progress).await {
            Ok(run) => run,
            Err(ReplayError::Connect { error, .. }) => {
                return Err(CommandError::to_connect(*error, &replay.target));
            }
            Err(error) => return Err(CommandError::usage(error)),
        };
        if let Some(path) = recorder.path() {
            run.recording.name = path.display().to_string();
            new_recordings.push(path.to_owned());
        }
        let only_call = self.only_call;
        let comparing = spawn_blocking(move || replay.comparison(run, only_call));
        comparing.await.map_err(CommandError::usage)
    }
}

#[derive(Parser)]
#[command(disable_help_flag = true)]
struct RerunCommandLine {
    #[command(flatten)]
    args: ReplayArgs,
}

/// Reads what was typed as the end of a `replay` command line.
fn parse_typed(typed: &str) -> Result<ReplayArgs, CommandError> {
    let parsed: RerunCommandLine = typed_line::parse(&["replay", "FILE"], typed)?;
    if parsed.args.repeat.is_some() {
        return Err(CommandError::usage(
            "--repeat works only with `mcptick replay`",
        ));
    }
    Ok(parsed.args)
}
