//! The first line of a recording.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::launch::LaunchFacts;
use super::time::StartTime;

/// The format version that this build writes, and the newest that it reads.
pub(super) const VERSION: u64 = 1;

/// The first line of a recording, which says what was recorded and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Header {
    /// The format version. `parse_header` checks it before it parses the other keys.
    #[serde(skip_deserializing)]
    pub(super) mcptick: u64,
    pub(crate) started: StartTime,
    pub(crate) mode: RecordingMode,
    pub(crate) transport: TransportKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) command: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    /// The start of the host that the session belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) launch: Option<LaunchFacts>,
    /// The rules of `--fault`, as the user wrote them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) faults: Vec<String>,
    /// The format that an import was read from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<String>,
    /// What an import, or a part of a recording, does not show.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) lacks: Vec<MissingData>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reproduces: Option<ReproducedFailure>,
}

/// The failure that `mcptick shrink` reduced a session to: a finding, or a call that stalls or fails.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ReproducedFailure {
    /// The finding's rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rule: Option<String>,
    /// The call's JSON-RPC id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<serde_json::Value>,
    /// The deadline that a stalled call missed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deadline_ms: Option<u64>,
}

/// Something that an import, or a part of a recording, does not show: an item of `lacks`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MissingData {
    /// All times. The recording has only the order of the events.
    Times,
    /// The time between requests. Each request starts when the one before ends, and has its true
    /// duration.
    Pauses,
    /// All that the client sent.
    Client,
    /// All that the server sent.
    Server,
    /// What came before the first event.
    Start,
    /// What came after the last event.
    End,
    /// Some whole calls, and the events around them. The calls that are shown are complete.
    Exchanges,
    /// Some messages, anywhere.
    Messages,
    /// Some of the process's life: its stderr, the closing of its stdin, signals or its exit.
    Process,
    /// The content of some messages, which are marked partial.
    Content,
    /// HTTP headers.
    Headers,
    /// The closing of a response stream, which is how a modern HTTP call is cancelled.
    Cancels,
    /// A value that a later version added.
    #[serde(other)]
    Other,
}

impl MissingData {
    /// What is missing, in words that can follow "the recording lacks".
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Times => "times",
            Self::Pauses => "the times between requests",
            Self::Client => "the client's messages",
            Self::Server => "the server's messages",
            Self::Start => "the session's start",
            Self::End => "the session's end",
            Self::Exchanges => "some exchanges",
            Self::Messages => "some messages",
            Self::Process => "some process events",
            Self::Content => "the content of some messages",
            Self::Headers => "HTTP headers",
            Self::Cancels => "the cancels of HTTP calls",
            Self::Other => "more",
        }
    }
}

/// The role that mcptick had in the session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RecordingMode {
    Client,
    Proxy,
    Mock,
    Import,
    #[default]
    #[serde(other)]
    Unknown,
}

/// The transport of a recorded session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TransportKind {
    Stdio,
    Http,
    Sse,
    #[default]
    #[serde(other)]
    Unknown,
}

impl TransportKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::Http => "http",
            Self::Sse => "sse",
            Self::Unknown => "unknown transport",
        }
    }
}

impl Header {
    /// The header of a recording that starts now.
    pub(crate) fn new(mode: RecordingMode, transport: TransportKind) -> Self {
        Self {
            mcptick: VERSION,
            started: StartTime::at(SystemTime::now()),
            mode,
            transport,
            ..Self::default()
        }
    }

    /// The server's command line or URL.
    pub(crate) fn target(&self) -> Option<String> {
        let words = self
            .command
            .as_ref()
            .map(|words| words.iter().map(String::as_str));
        let line = words.map(crate::platform::shell::join);
        line.or_else(|| self.url.clone())
    }
}
