//! `mcptick connect`

use super::failure::Failure;
use super::session_args::SessionArgs;
use super::target::TargetArgs;
use super::{open, output, timer};
use crate::client::{Log, Options, Target};
use crate::demo::Cue;
use crate::platform::StopSignals;
use crate::recording::{Destination, Reader};
use crate::tui::{self, Operator};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
}

pub(super) async fn run(args: Args) -> Result<(), Failure> {
    let target = args.target.target()?;
    open::require_terminal("connect", "`mcptick list`, `call` and `request` work without one")?;
    operate(target, args.target.options()?, &args.target.session, Vec::new()).await
}

pub(super) async fn operate(
    target: Target,
    options: Options,
    args: &SessionArgs,
    opening: Vec<Cue>,
) -> Result<(), Failure> {
    let recorder = args.recorder(&target, &Destination::Spool)?;
    let reader = Reader::of(&recorder)
        .map_err(|error| Failure::usage(format!("cannot read the recording: {error}")))?;
    let operator = Operator {
        target: target.clone(),
        options,
        log_level: args.log_level.clone(),
        log: Log::new(recorder.clone()),
        opening,
    };
    let farewell = tui::run(reader, Some(operator)).await?;
    let mut signals = StopSignals::listen()?;
    let shutdown = async { farewell.shutdown?.await.ok()? };
    let failure = tokio::select! {
        failure = timer::show(timer::SHUTTING_DOWN, shutdown) => failure,
        () = signals.next() => return Err(Failure::impatience()),
    };
    recorder.finish();
    if let Some(failure) = failure {
        return Err(Failure::to_connect(failure, &target));
    }
    if let Some(problem) = recorder.failure() {
        output::note(&format!("the recording is incomplete: {problem}"));
    }
    if let Some(path) = recorder.path() {
        output::note(&format!("recorded; play it back with: {}", open::command_for(path)));
    }
    open::conclude(farewell.was_interrupted)
}
