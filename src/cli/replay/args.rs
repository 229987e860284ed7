//! The arguments of `mcptick replay`. The TUI's rerun takes the same flags.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use crate::analysis::loaded::Recording;
use crate::analysis::report::{Policy, ReportRedaction};
use crate::cli::diff::IgnoreArgs;
use crate::cli::recording_choice::RecordingChoice;
use crate::cli::target::TargetArgs;
use crate::cli::{redaction, verdict};
use crate::client::{Options, Target};
use crate::runner::replay::{DeadlinePolicy, Replay, ReplayCriteria, ReplayPace, ReplayPlan};
use crate::server::speed::Speed;
use crate::text;

pub(in crate::cli) const AFTER_HELP: &str = "\
The recorded requests are really sent, so the server's tools really run again.
The replay fails if a call differs, or if the new run has a new finding that would fail check.
Without a server, the recording's own command or URL is used once you have confirmed it.";

#[derive(clap::Args)]
pub(in crate::cli) struct ReplayArgs {
    /// The recording, or - for stdin
    #[arg(required_unless_present = "recording_choice")]
    pub(super) file: Option<PathBuf>,
    #[command(flatten)]
    pub(super) choice: RecordingChoice,
    /// Divide the client's pauses by N; cancels keep their time
    #[arg(long, value_name = "N|max", default_value = "1")]
    speed: Speed,
    /// How long each request may take, or none [default: from the recording, at least 10s]
    #[arg(long, value_name = "DURATION", value_parser = parse_deadline)]
    deadline: Option<DeadlinePolicy>,
    #[command(flatten)]
    ignore: IgnoreArgs,
    /// Replay this many times, and keep the recordings of the runs that fail
    #[arg(long, value_name = "N")]
    pub(super) repeat: Option<NonZeroUsize>,
    /// Play this many of those runs at once
    #[arg(
        long,
        short,
        value_name = "J",
        default_value = "1",
        requires = "repeat"
    )]
    pub(super) jobs: NonZeroUsize,
    #[command(flatten)]
    pub(super) verdict: verdict::VerdictArgs,
    #[command(flatten)]
    pub(super) redaction: redaction::ReportArgs,
    /// Use the recording's own command or URL without asking
    #[arg(long, short)]
    pub(super) yes: bool,
    #[command(flatten)]
    pub(super) target: TargetArgs<ReplayRecordArgs>,
}

// Where the new run is recorded. A doc comment here would become a part of the help.
#[derive(clap::Args)]
pub(super) struct ReplayRecordArgs {
    /// Record the new run here; with --repeat, the run's number is added to the name
    #[arg(long, value_name = "FILE", conflicts_with = "no_record")]
    pub(super) record: Option<PathBuf>,
    /// Keep no recording
    #[arg(long)]
    pub(super) no_record: bool,
}

impl ReplayArgs {
    /// A replay of `plan` with the speed, deadline, login and ignored paths that the flags give.
    pub(super) fn replay(
        &self,
        recorded: Arc<Recording>,
        plan: Arc<ReplayPlan>,
        target: Target,
        policy: Policy,
        redaction: ReportRedaction,
    ) -> Replay {
        Replay {
            recorded,
            plan,
            target,
            options: Options {
                oauth: self.target.oauth(),
                ..Options::default()
            },
            pace: ReplayPace {
                speed: self.speed,
                deadline: self.deadline.unwrap_or_default(),
            },
            criteria: Arc::new(ReplayCriteria {
                ignore: self.ignore.ignored_paths(),
                policy,
            }),
            redaction: Arc::new(redaction),
            stacks: self.target.stacks.options(None),
        }
    }
}

pub(super) fn parse_deadline(text: &str) -> Result<DeadlinePolicy, String> {
    Ok(text::parse_limit(text)?.map_or(DeadlinePolicy::Unlimited, DeadlinePolicy::Fixed))
}
