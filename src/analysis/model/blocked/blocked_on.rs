//! The answer to the question why a call waits.

use serde::Serialize;

use crate::analysis::model::EventId;
use crate::recording::sample::HiddenReason;

/// What the server was waiting for during one call. The texts are not escaped.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BlockedOn {
    pub(crate) kind: BlockedKind,
    /// The process that waits. For [`BlockedKind::Child`] it is the child.
    pub(crate) pid: Option<u32>,
    /// The sample that is the evidence.
    pub(crate) sample: EventId,
    /// A few words for a row, such as `child sleep 600`.
    pub(crate) brief: String,
    /// Full sentences, with the measured times.
    pub(crate) sentence: String,
    pub(crate) advice: Option<String>,
    /// `false` if the evidence fits this cause but does not prove it for this call.
    pub(crate) is_certain: bool,
    pub(crate) details: WaitDetails,
}

/// The kinds of cause. Scripts depend on their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockedKind {
    Network,
    Child,
    Cpu,
    FileLock,
    Stopped,
    NotReading,
    Idle,
    /// mcptick cannot see the process, or cannot tell which wait belongs to the call.
    Unknown,
}

/// Why a cause is [`BlockedKind::Unknown`]. Scripts depend on these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum WhyUnknown {
    CannotSee,
    CannotTell,
    /// The server waits for a disk, a terminal or a pipe.
    OtherWait,
}

/// The facts of a cause, for scripts. The field names are keys in JSON reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct WaitDetails {
    pub(crate) address: Option<String>,
    pub(crate) port: Option<u16>,
    pub(crate) sent_bytes: Option<u64>,
    pub(crate) received_bytes: Option<u64>,
    /// How long the wait had lasted.
    pub(crate) age_ms: Option<u64>,
    /// The command of a child, or of a lock's holder.
    pub(crate) command: Option<String>,
    /// The locked file.
    pub(crate) path: Option<String>,
    /// The pid of a lock's holder.
    pub(crate) holder: Option<u32>,
    pub(crate) cpu_percent: Option<u32>,
    pub(crate) unread_bytes: Option<u64>,
    /// What a child waits for in turn, in words.
    pub(crate) waits_for: Option<String>,
    /// Set for [`BlockedKind::Unknown`].
    pub(crate) unknown: Option<WhyUnknown>,
    /// Why mcptick cannot see.
    pub(crate) reason: Option<HiddenReason>,
    /// The kinds that mcptick cannot choose between.
    pub(crate) possible_kinds: Option<Vec<&'static str>>,
}

impl BlockedKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Network => "network",
            Self::Child => "child",
            Self::Cpu => "cpu",
            Self::FileLock => "file-lock",
            Self::Stopped => "stopped",
            Self::NotReading => "not-reading",
            Self::Idle => "idle",
            Self::Unknown => "unknown",
        }
    }
}

impl BlockedOn {
    /// Every text that may quote a process, so that a report can redact them.
    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let details = &mut self.details;
        let optional = [
            &mut self.advice,
            &mut details.address,
            &mut details.command,
            &mut details.path,
            &mut details.waits_for,
        ];
        [&mut self.brief, &mut self.sentence]
            .into_iter()
            .chain(optional.into_iter().flatten())
    }
}
