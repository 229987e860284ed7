//! The events of a recording. Read [`Event`] and [`EventBody`] first.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::TransportKind;
use super::fault::FaultEvent;
use super::launch::LaunchFacts;
use super::sample::TreeSample;
use super::stacks::Stacks;
use crate::platform;
use crate::protocol::{Eol, FramedLine, Json, JsonRpcId, MAX_MESSAGE, SseEvent, SseFields};

/// One line of a recording, after the header.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Event<'a> {
    /// The time since the recording started.
    pub(crate) t: Duration,
    pub(crate) from: EventSource,
    /// The number of the HTTP exchange that the event belongs to. Its key in the file is `conn`.
    pub(crate) exchange_number: Option<u64>,
    pub(crate) body: EventBody<'a>,
    /// The payload as JSON, if reading the line has already parsed it.
    pub(crate) json: Option<Json<'a>>,
}

/// Who caused an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum EventSource {
    Client,
    Server,
    Stderr,
    Recorder,
}

impl EventSource {
    pub(crate) const ALL: [Self; 4] = [Self::Client, Self::Server, Self::Stderr, Self::Recorder];

    /// The value of `from` in a recording.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Server => "server",
            Self::Stderr => "stderr",
            Self::Recorder => "recorder",
        }
    }

    /// The side that receives what this one sends.
    pub(crate) fn peer(self) -> Self {
        if self == Self::Client {
            Self::Server
        } else {
            Self::Client
        }
    }
}

/// What an event holds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum EventBody<'a> {
    Payload(Payload<'a>),
    Marker(Marker),
}

/// The exact bytes of one line, HTTP body or SSE data field.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Payload<'a> {
    pub(crate) bytes: Cow<'a, [u8]>,
    pub(crate) eol: Eol,
    /// The original length, if `bytes` is only the start.
    pub(crate) cut: Option<u64>,
    /// The `id`, `event` and `retry` of an SSE event.
    pub(crate) sse: SseFields,
    /// The stream broke off inside this SSE event or HTTP body, so it is not a message.
    pub(crate) is_torn: bool,
    /// A credential in the bytes was replaced.
    pub(crate) is_redacted: bool,
    /// The imported file held only a part of the message, such as the id and the method.
    pub(crate) is_partial: bool,
    /// The imported file gave the payload's place in the order, but not its time.
    pub(crate) is_untimed: bool,
}

impl Payload<'_> {
    /// Adds the next chunk of a body, or only counts it once the body is too long to keep.
    pub(crate) fn extend(&mut self, chunk: &[u8]) {
        let held = self.bytes.len();
        let room = MAX_MESSAGE.saturating_sub(held);
        self.bytes
            .to_mut()
            .extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            self.cut = Some(self.cut.unwrap_or(held as u64) + chunk.len() as u64);
        }
    }

    /// Whether the bytes are all that was sent, and unchanged. Only then may a rule judge the
    /// content.
    pub(crate) fn is_exact(&self) -> bool {
        self.cut.is_none() && !(self.is_torn || self.is_redacted || self.is_partial)
    }

    /// Whether this is an SSE comment, empty event or event of another type, and so not a message.
    pub(crate) fn only_maintains_stream(&self) -> bool {
        let is_other_event = self
            .sse
            .event
            .as_ref()
            .is_some_and(|event| event != "message");
        is_other_event || self.bytes.trim_ascii().is_empty() || self.bytes.starts_with(b":")
    }
}

/// An event without a payload. `docs/recording-format.md` describes each one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub(crate) enum Marker {
    Spawn {
        #[serde(skip_serializing_if = "Option::is_none")]
        pid: Option<u32>,
    },
    Eof,
    Exit(Exit),
    Signal {
        signal: i32,
    },
    StderrBlocked,
    /// The user stopped the client while it was connecting.
    Interrupted,
    /// The side wrote the start of a line, `bytes` long, and then stopped.
    UnfinishedLine {
        bytes: u64,
    },
    Error {
        #[serde(default)]
        message: String,
    },
    Deadline {
        id: JsonRpcId,
        ms: u64,
        /// The deadline that the call was given, if `ms` is less.
        #[serde(skip_serializing_if = "Option::is_none")]
        limit_ms: Option<u64>,
    },
    DeadlineExpired {
        id: JsonRpcId,
    },
    /// The client gave up on a call, and sent no message that says so at the same time.
    Cancel {
        id: JsonRpcId,
    },
    /// The client gave up on a call because its response can no longer arrive.
    Failed {
        id: JsonRpcId,
        #[serde(default)]
        message: String,
    },
    /// A call's deadline is paused from here until the same event with `done`.
    AwaitingUser {
        id: JsonRpcId,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        done: bool,
    },
    /// The transport that the client tries now. The last such event names the one that it uses.
    Transport {
        #[serde(default)]
        transport: TransportKind,
    },
    /// A step of a login. It never holds a token, code or secret.
    Auth {
        #[serde(default)]
        step: String,
        #[serde(default)]
        message: String,
    },
    /// What the server's processes did while a request waited.
    Sample(Box<TreeSample>),
    Stacks(Box<Stacks>),
    /// A host has connected to an HTTP proxy that was already running.
    Launch(Box<LaunchFacts>),
    /// A step of a fault that the proxy injects.
    Fault(FaultEvent),
    /// The head is in an `Arc`, because the model shares the head while its HTTP exchange is open.
    Http(Arc<HttpHead>),
    Close,
    /// Events were lost here.
    Gap,
    Alive,
    End,
    /// An event that a later version added.
    #[serde(other)]
    Unknown,
}

/// The head of an HTTP request (`method` and `url`) or response (`status`).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct HttpHead {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<u16>,
    #[serde(default)]
    pub(crate) headers: Vec<(String, String)>,
}

impl HttpHead {
    /// The value of the first header with this name, in any case.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let found = self
            .headers
            .iter()
            // Nearly every recorded name is in lowercase, and `==` is much quicker.
            .find(|(key, _)| key == name || key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    pub(crate) fn is_compressed(&self) -> bool {
        self.header("content-encoding")
            .is_some_and(|coding| !coding.eq_ignore_ascii_case("identity"))
    }
}

/// How a server process ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exit {
    /// The exit code, if the process exited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<i32>,
    /// The signal that killed the process, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.signal, self.code) {
            (Some(signal), _) => write!(f, "was killed by {}", platform::signal::name(signal)),
            (_, Some(code)) => write!(f, "exited with code {code}"),
            _ => f.write_str("exited"),
        }
    }
}

impl<'a> From<Payload<'a>> for EventBody<'a> {
    fn from(payload: Payload<'a>) -> Self {
        Self::Payload(payload)
    }
}

impl From<Marker> for EventBody<'_> {
    fn from(marker: Marker) -> Self {
        Self::Marker(marker)
    }
}

impl<'a> From<FramedLine<'a>> for Payload<'a> {
    fn from(FramedLine { bytes, eol, cut }: FramedLine<'a>) -> Self {
        Self {
            bytes,
            eol,
            cut,
            ..Self::default()
        }
    }
}

impl<'a> From<&'a str> for EventBody<'a> {
    fn from(line: &'a str) -> Self {
        Self::Payload(Payload {
            bytes: line.as_bytes().into(),
            ..Payload::default()
        })
    }
}

impl From<SseEvent> for Payload<'_> {
    fn from(SseEvent { data, fields, cut }: SseEvent) -> Self {
        Self {
            bytes: data.into(),
            sse: fields,
            cut,
            ..Self::default()
        }
    }
}

impl From<std::process::ExitStatus> for Exit {
    fn from(status: std::process::ExitStatus) -> Self {
        let (code, signal) = platform::code_and_signal(status);
        Self { code, signal }
    }
}
