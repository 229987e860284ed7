//! From command-line flags to a client that the TUI can start.

use clap::Parser;

use super::failure::CommandError;
use super::redaction;
use super::session_args::SessionArgs;
use super::target::TargetArgs;
use super::typed_line;
use crate::client::{Options, Target};
use crate::config::LastArguments;
use crate::recording::Destination;
use crate::recording::redact::Credentials;
use crate::runner::controller::ClientConfig;

/// All that the TUI needs to connect to a server. The recording has started, but the server has not.
pub(super) struct ConnectionPlan {
    pub(super) client: ClientConfig,
    pub(super) last_arguments: LastArguments,
    /// What an export from the TUI must not show.
    pub(super) credentials: Credentials,
}

impl ConnectionPlan {
    pub(super) fn new(
        target: Target,
        options: Options,
        args: &SessionArgs,
    ) -> Result<Self, CommandError> {
        let log = args.basic.log(&target, &Destination::Spool)?;
        // Arguments may be private, so they are stored only if the session is recorded too.
        let last_arguments = if log.path().is_some() {
            LastArguments::on_disk(|| target.header())
        } else {
            LastArguments::default()
        };
        let credentials = redaction::credentials_of(&target);
        let client = ClientConfig {
            log_level: args.log_level_for(&target)?,
            target,
            options,
            log,
            scheduled_calls: Vec::new(),
            watcher: None,
            auto_resend: false,
        };
        Ok(Self {
            client,
            last_arguments,
            credentials,
        })
    }

    /// The plan that `mcptick connect` would make for `target` without any flags.
    pub(super) fn with_default_flags(target: Target) -> Result<Self, CommandError> {
        let ConnectLine { args } = typed_line::parse(&["connect"], "")?;
        Self::new(target, args.options()?, &args.session)
    }

    /// The plan for a server and flags that the user has typed in the TUI.
    pub(super) fn of_typed(typed: &str) -> Result<Self, CommandError> {
        let ConnectLine { args } = typed_line::parse(&["connect"], typed)?;
        let plan = Self::new(args.target()?, args.options()?, &args.session)?;
        let connect_timeout = plan.client.options.connect_timeout;
        args.stacks
            .watch_client(plan.client.log.recorder(), connect_timeout);
        Ok(plan)
    }
}

#[derive(Parser)]
#[command(disable_help_flag = true)]
struct ConnectLine {
    #[command(flatten)]
    args: TargetArgs,
}
