//! The `--stacks` flag.

use std::sync::Arc;
use std::time::Duration;

use clap::builder::PossibleValue;

use crate::recording::redact::Redactor;
use crate::recording::{Recorder, StackAction};
use crate::runner::stacks::{StackOptions, watch_for_stalls};

#[derive(clap::Args)]
pub(super) struct StackArgs {
    /// Record where the server's code is when a request stalls; Python and Java need no ACTION
    #[arg(
        long,
        value_name = "ACTION",
        num_args = 0..=1,
        require_equals = true,
        value_delimiter = ','
    )]
    stacks: Option<Vec<StackAction>>,
}

impl clap::ValueEnum for StackAction {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let help = match self {
            Self::NodeInspector => "Also open Node's debugger port for a moment",
            Self::GoQuit => "Also END a Go server with SIGQUIT, which prints its stacks",
        };
        Some(PossibleValue::new(self.name()).help(help))
    }
}

impl StackArgs {
    /// `None` without the flag.
    pub(super) fn options(&self, connect_timeout: Option<Duration>) -> Option<StackOptions> {
        Some(StackOptions {
            consent: self.stacks.clone()?,
            connect_timeout,
        })
    }

    /// Starts to add stacks to a client's recording, if the flag is given.
    pub(super) fn watch_client(&self, recorder: &Recorder, connect_timeout: Option<Duration>) {
        if let Some(options) = self.options(connect_timeout) {
            watch_for_stalls(recorder, options, None);
        }
    }

    /// Starts to add stacks to a proxy's recording, if the flag is given.
    pub(super) fn watch_proxy(&self, recorder: &Recorder, redactor: Option<Arc<Redactor>>) {
        if let Some(options) = self.options(None) {
            watch_for_stalls(recorder, options, redactor);
        }
    }
}
