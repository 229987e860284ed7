//! `mcptick connect`: opens the TUI as the client of a server.

use super::connection_plan::ConnectionPlan;
use super::failure::CommandError;
use super::lasting::{self, LastingArg};
use super::screen;
use super::session_args::SessionArgs;
use super::target::TargetArgs;
use super::watch::WatchArgs;
use super::workspace::Workspace;
use crate::client::{Options, Target};
use crate::runner::controller::ScheduledCall;
use crate::transport::lasting::CommandKind;

#[derive(clap::Args)]
pub(super) struct ConnectArgs {
    #[command(flatten)]
    watch: WatchArgs,
    /// Send the last call again after each restart by --watch
    #[arg(long, requires = "watch")]
    resend: bool,
    #[command(flatten)]
    lasting: LastingArg,
    #[command(flatten)]
    target: TargetArgs,
}

pub(super) async fn run(args: ConnectArgs) -> Result<(), CommandError> {
    let server = &args.target;
    let (target, options) = match args.lasting.open(server, CommandKind::Screen)? {
        Some(session) => {
            let options = server.session.options_in(&session)?;
            (Target::Session(session), options)
        }
        None => (server.target()?, server.options()?),
    };
    screen::require_terminal(
        "connect",
        "`mcptick list`, `call` and `request` work without one",
    )?;
    let mut plan = ConnectionPlan::new(target, options, &server.session)?;
    plan.credentials
        .extend(lasting::credentials(args.lasting.name()).await?);
    let client = &mut plan.client;
    server
        .stacks
        .watch_client(client.log.recorder(), client.options.connect_timeout);
    client.watcher = args.watch.start(client.log.path())?;
    client.auto_resend = args.resend;
    show(plan).await
}

/// Connects in the TUI, and sends `scheduled_calls` without the user's help.
pub(super) async fn run_with_calls(
    target: Target,
    options: Options,
    args: &SessionArgs,
    scheduled_calls: Vec<ScheduledCall>,
) -> Result<(), CommandError> {
    let mut plan = ConnectionPlan::new(target, options, args)?;
    plan.client.scheduled_calls = scheduled_calls;
    show(plan).await
}

async fn show(plan: ConnectionPlan) -> Result<(), CommandError> {
    let mut workspace = Workspace::new();
    workspace.connect(plan, false)?;
    workspace.run(|_| {}).await
}
