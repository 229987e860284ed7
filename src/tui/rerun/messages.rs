//! The messages between the rerun dialog and the task that runs the rerun.

use std::sync::mpsc::Sender;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

use crate::analysis::compare::Comparison;
use crate::analysis::loaded::RecordingSnapshot;
use crate::analysis::model::CallId;
use crate::runner::replay::ReplayProgress;

/// The channel to the task that reruns one recording.
pub(crate) type RerunSender = UnboundedSender<RerunRequest>;

/// Asks to prepare a rerun. Nothing may be run before a confirmation has come.
pub(crate) struct RerunRequest {
    pub(crate) recording: RecordingSnapshot,
    /// `None` for the whole session.
    pub(crate) call: Option<CallId>,
    pub(crate) channels: RerunChannels,
}

/// The task's ends of its channels to the dialog.
pub(crate) struct RerunChannels {
    pub(crate) updates: Sender<RerunUpdate>,
    /// The server that the user had typed at each confirmation. The channel closes when the dialog
    /// closes.
    pub(crate) confirmations: UnboundedReceiver<String>,
    /// Cancelled when the user stops the run.
    pub(crate) stop: CancellationToken,
}

/// Something that the task tells the dialog.
pub(crate) enum RerunUpdate {
    Proposal(RerunProposal),
    Progress(ReplayProgress),
    /// Nothing ran, or the run failed. If there has been a proposal, the user may confirm again.
    Failed(String),
    Done(Box<Comparison>),
}

/// What the user is asked to confirm.
pub(crate) struct RerunProposal {
    /// Says what will be sent, and which tools will be called.
    pub(crate) warning: String,
    /// The recording's own server in full, or why that server cannot be used.
    pub(crate) server: Result<String, String>,
}
