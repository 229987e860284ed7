//! From command-line flags to a client that the TUI can start.

use clap::Parser;

use super::failure::CommandError;
use super::session_args::SessionArgs;
use super::target::TargetArgs;
use crate::client::{Options, Target};
use crate::config::LastArguments;
use crate::recording::Destination;
use crate::runner::controller::ClientConfig;

/// All that the TUI needs to connect to a server. The recording has started, but the server has not.
pub(super) struct ConnectionPlan {
    pub(super) client: ClientConfig,
    pub(super) last_arguments: LastArguments,
}

impl ConnectionPlan {
    pub(super) fn new(
        target: Target,
        options: Options,
        args: &SessionArgs,
    ) -> Result<Self, CommandError> {
        let log = args.log(&target, &Destination::Spool)?;
        // Arguments may be private, so they are stored only if the session is recorded too.
        let last_arguments = if log.path().is_some() {
            LastArguments::on_disk(|| target.header())
        } else {
            LastArguments::default()
        };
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
        })
    }

    /// The plan that `mcptick connect` would make for `target` without any flags.
    pub(super) fn with_default_flags(target: Target) -> Result<Self, CommandError> {
        #[derive(Parser)]
        struct DefaultFlags {
            #[command(flatten)]
            args: TargetArgs,
        }
        let flags = DefaultFlags::try_parse_from(["mcptick"]).map_err(CommandError::usage)?;
        Self::new(target, flags.args.options()?, &flags.args.session)
    }
}
