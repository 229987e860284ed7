//! How to connect, and what the client declares about itself.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::deadline::Deadline;
use super::oauth::OAuth;
use super::question::Answerer;
use crate::protocol::{Era, Revision};

/// The key under `extensions` by which a modern client declares that it follows tasks.
const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// Which revisions to offer, and to accept in the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// Try `server/discover` for the modern era, and fall back to the legacy era.
    #[default]
    Auto,
    /// Any revision of one era.
    Era(Era),
    /// Exactly this revision.
    Revision(Revision),
}

impl Protocol {
    pub(crate) fn allows(self, revision: Revision) -> bool {
        match self {
            Self::Auto => true,
            Self::Era(era) => revision.era() == era,
            Self::Revision(pinned) => revision == pinned,
        }
    }

    /// The newest allowed revision of `era`.
    pub(super) fn newest(self, era: Era) -> Option<Revision> {
        Revision::ALL
            .into_iter()
            .rfind(|revision| revision.era() == era && self.allows(*revision))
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
    /// The time limit for starting the server and agreeing on a revision; 30 s by default. It never
    /// limits a call.
    pub connect_timeout: Option<Duration>,
    /// The deadline of requests that have none of their own; 60 s by default. It never limits
    /// connecting.
    pub deadline: Deadline,
    /// Where to record the session; nowhere by default. If the file exists, a number is added to
    /// the name.
    pub record: Option<PathBuf>,
    /// How to log in to an HTTP server that asks for it, unless the endpoint has an `Authorization`
    /// header. The connect timeout and deadlines are paused while the user logs in.
    pub oauth: OAuth,
    /// Who answers elicitation and sampling. Without an answerer, neither is declared.
    pub answerer: Option<Answerer>,
    /// The `file://` URIs to give as roots. Without any, roots are not declared.
    pub roots: Vec<String>,
    /// The name that the client declares; `mcptick` by default.
    pub client_name: String,
    /// The version that the client declares; mcptick's by default.
    pub client_version: String,
    /// Capabilities to declare instead of those that the other options imply. A server that asks
    /// for anything else is refused.
    pub capabilities: Option<Value>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            protocol: Protocol::Auto,
            connect_timeout: Some(Duration::from_secs(30)),
            deadline: Deadline::after(Duration::from_secs(60)),
            record: None,
            oauth: OAuth::default(),
            answerer: None,
            roots: Vec::new(),
            client_name: env!("CARGO_PKG_NAME").to_owned(),
            client_version: env!("CARGO_PKG_VERSION").to_owned(),
            capabilities: None,
        }
    }
}

impl Options {
    pub(super) fn client_info(&self) -> Value {
        json!({ "name": self.client_name, "version": self.client_version })
    }

    /// The capabilities to declare in `revision`.
    pub(super) fn capabilities(&self, revision: Revision) -> Value {
        if let Some(capabilities) = &self.capabilities {
            return capabilities.clone();
        }
        let mut capabilities = json!({});
        if self.answerer.is_some() {
            if revision >= Revision::V2025_11_25 {
                capabilities["elicitation"] = json!({ "form": {}, "url": {} });
            } else if revision == Revision::V2025_06_18 {
                capabilities["elicitation"] = json!({});
            }
            capabilities["sampling"] = json!({});
        }
        if !self.roots.is_empty() {
            capabilities["roots"] = json!({});
        }
        if revision.era() == Era::Modern {
            capabilities["extensions"] = json!({ TASKS_EXTENSION: {} });
        }
        capabilities
    }

    /// The capabilities that the handshake of `era` declares, whichever revision the server chooses.
    pub(super) fn capabilities_in(&self, era: Era) -> Value {
        let offered = self.protocol.newest(era).or(Protocol::Auto.newest(era));
        offered
            .map(|revision| self.capabilities(revision))
            .unwrap_or_default()
    }

    pub(super) fn declares_modern_tasks(&self) -> bool {
        self.capabilities_in(Era::Modern)["extensions"][TASKS_EXTENSION].is_object()
    }
}
