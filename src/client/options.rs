//! What to connect to, and how.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Command, Deadline, Era, Revision};
use crate::recording::{Header, Mode, TransportKind};
use crate::redact;
use crate::transport::Dial;

/// A server to connect to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Target {
    /// A process to start.
    Stdio(Command),
}

impl From<Command> for Target {
    fn from(command: Command) -> Self {
        Self::Stdio(command)
    }
}

impl Target {
    pub(crate) fn dial(&self) -> &dyn Dial {
        let Self::Stdio(command) = self;
        command
    }

    /// The header of a recording of this server, without credentials.
    pub(crate) fn header(&self) -> Header {
        let Self::Stdio(command) = self;
        let mut header = Header::new(Mode::Client, TransportKind::Stdio);
        header.command = Some(redact::command(command.words()));
        header.cwd = command.directory().map(|path| path.to_string_lossy().into_owned());
        header
    }
}

/// Which revisions to offer, and to accept in the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// Probe for the modern era, and fall back to the legacy one.
    #[default]
    Auto,
    /// Any revision of one era.
    Era(Era),
    /// Exactly this revision.
    Revision(Revision),
}

impl Protocol {
    pub(super) fn allows(self, revision: Revision) -> bool {
        match self {
            Self::Auto => true,
            Self::Era(era) => revision.era() == era,
            Self::Revision(pinned) => revision == pinned,
        }
    }

    /// The newest allowed revision of `era`.
    pub(super) fn newest(self, era: Era) -> Option<Revision> {
        Revision::ALL.into_iter().rfind(|revision| revision.era() == era && self.allows(*revision))
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Era(Era::Legacy) => f.write_str("legacy"),
            Self::Era(Era::Modern) => f.write_str("modern"),
            Self::Revision(revision) => revision.fmt(f),
        }
    }
}

/// How to connect. Start from `Options::default()` and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// [`Protocol::Auto`] by default.
    pub protocol: Protocol,
    /// The budget for starting the server and agreeing on a revision; 30 s by default. It never
    /// limits a call.
    pub connect_timeout: Option<Duration>,
    /// For requests without a deadline of their own; 60 s by default. It never limits connecting.
    pub deadline: Deadline,
    /// Where to record the session; nowhere by default. If the file exists, the name is numbered.
    pub record: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            protocol: Protocol::Auto,
            connect_timeout: Some(Duration::from_secs(30)),
            deadline: Deadline::after(Duration::from_secs(60)),
            record: None,
        }
    }
}

impl Options {
    pub(super) fn client_info(&self) -> Value {
        json!({ "name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION") })
    }

    pub(super) fn capabilities(&self) -> Value {
        json!({})
    }
}
