//! `mcptick connect`

use futures_util::FutureExt as _;

use super::failure::Failure;
use super::session_args::SessionArgs;
use super::target::TargetArgs;
use super::{open, output, timer};
use crate::client::{Log, Options, Target};
use crate::demo::Cue;
use crate::platform::StopSignals;
use crate::recording::{Destination, Reader};
use crate::tui::{self, Ending, Operator};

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

/// Connects with the usual flags, and comes back to the home screen.
pub(super) async fn from_home(target: Target) -> Result<Ending, Failure> {
    #[derive(clap::Parser)]
    struct Usual {
        #[command(flatten)]
        args: TargetArgs,
    }
    let Usual { args } = clap::Parser::try_parse_from(["mcptick"]).map_err(Failure::usage)?;
    drive(target, args.options()?, &args.session, Vec::new(), true).await
}

pub(super) async fn operate(
    target: Target,
    options: Options,
    args: &SessionArgs,
    opening: Vec<Cue>,
) -> Result<(), Failure> {
    open::conclude(drive(target, options, args, opening, false).await?)
}

async fn drive(
    target: Target,
    options: Options,
    args: &SessionArgs,
    opening: Vec<Cue>,
    has_home: bool,
) -> Result<Ending, Failure> {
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
    let farewell =
        tui::run(reader, Some(operator), has_home.then(|| std::future::pending().boxed()), None)
            .await?;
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
    if let Some(path) = recorder.path().filter(|_| farewell.ending != Ending::Back) {
        output::note(&format!("recorded; play it back with: {}", open::command_for(path)));
    }
    Ok(farewell.ending)
}
