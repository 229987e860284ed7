//! What a command and a session say to each other: one JSON value on each line, called a frame.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt as _, BufReader, Lines, ReadHalf};

use crate::platform::local_socket::LocalStream;
use crate::protocol::Revision;
use crate::recording::redact::Credentials;
use crate::recording::{Marker, TransportKind};
use crate::transport::{HttpError, OutgoingMessage};

/// A frame from a command. `Join` to `Stop` are each the first frame on a new socket. The other
/// frames follow a `Join`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum CommandFrame {
    /// The answer is a `Welcome` or a `Refusal`, once the server is no longer starting.
    Join(CommandKind),
    /// The answer is `End`, once the server is ready.
    AwaitServer,
    RestartServer,
    /// Ends the command that sent the request with this id.
    CancelCommand(u64),
    /// The answer is `Credentials`.
    AskCredentials,
    /// The socket closes once the session has ended. This frame is the same in every version.
    Stop,
    Send(MessageFrame),
    /// Sends the last message of a new handshake. The answer is `Opened`.
    OpenSession(MessageFrame),
    /// Closes the HTTP response stream of the request with this number.
    CloseStream(u64),
    /// Records something that the command's client did or decided.
    Record(Marker),
    /// The answer is `End`. Closing the socket has the same effect.
    Leave,
}

/// The kind of a command, which decides how its user learns of a crash or a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum CommandKind {
    /// The TUI, whose user sees the recording.
    Screen,
    /// A command that prints the session's notes.
    Shell,
    /// A command that only reads the recording. The answer to its `Join` is `End`.
    Reader,
}

/// A frame from a session. Most are a `TransportReport`, which the session has already recorded.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum SessionFrame {
    Welcome(Welcome),
    /// Why the command cannot join. The text is escaped.
    Refusal(String),
    /// Something to tell the user. The text is escaped.
    Note(String),
    /// The names and values that the server was given, which reports must not show.
    Credentials(Credentials),
    Received {
        text: String,
        /// The full length, if the payload was too long to keep.
        cut: Option<u64>,
        request_number: Option<u64>,
    },
    Stderr(String),
    ClientMarker(Marker),
    ServerMarker(Marker),
    Sent(u64),
    Failed(u64, ErrorFrame),
    Broken(ErrorFrame),
    /// The answer to `OpenSession`: requests may follow now.
    Opened,
    /// No frame follows.
    End,
}

/// The outcome of the session's handshake.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Welcome {
    pub(crate) transport: TransportKind,
    pub(crate) revision: String,
    /// The result of `initialize` or `server/discover`, as the server wrote it.
    pub(crate) greeting: String,
}

/// An [`OutgoingMessage`] in a frame.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MessageFrame {
    body: String,
    number: Option<u64>,
    revision: Option<String>,
    mirrored: Vec<(String, String)>,
}

impl From<OutgoingMessage> for MessageFrame {
    fn from(message: OutgoingMessage) -> Self {
        Self {
            body: message.body,
            number: message.number,
            revision: message.revision.map(|revision| revision.to_string()),
            mirrored: message.mirrored,
        }
    }
}

impl From<MessageFrame> for OutgoingMessage {
    fn from(frame: MessageFrame) -> Self {
        Self {
            body: frame.body,
            number: frame.number,
            revision: frame.revision.as_deref().and_then(Revision::named),
            mirrored: frame.mirrored,
            ..Self::default()
        }
    }
}

/// An [`HttpError`] in a frame.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ErrorFrame {
    message: String,
    status: Option<u16>,
    body: String,
    session_expired: bool,
    was_answered: bool,
}

impl From<HttpError> for ErrorFrame {
    fn from(error: HttpError) -> Self {
        Self {
            message: error.to_string(),
            status: error.status,
            body: error.body,
            session_expired: error.session_expired,
            was_answered: error.was_answered,
        }
    }
}

impl From<ErrorFrame> for HttpError {
    fn from(frame: ErrorFrame) -> Self {
        let mut error = Self::other(frame.message);
        error.status = frame.status;
        error.body = frame.body;
        error.session_expired = frame.session_expired;
        error.was_answered = frame.was_answered;
        error
    }
}

/// A frame as its line, with the line's end.
pub(crate) fn encode(frame: &impl Serialize) -> String {
    // Frames hold only text and numbers, so this cannot fail.
    serde_json::to_string(frame).unwrap_or_default() + "\n"
}

/// Reads the frames that come on a socket.
pub(crate) struct FrameReader(Lines<BufReader<ReadHalf<LocalStream>>>);

impl FrameReader {
    pub(crate) fn new(input: ReadHalf<LocalStream>) -> Self {
        Self(BufReader::new(input).lines())
    }

    /// `None` once the other process has gone, or has written something that is not a frame.
    pub(crate) async fn next<F: DeserializeOwned>(&mut self) -> Option<F> {
        serde_json::from_str(&self.0.next_line().await.ok()??).ok()
    }
}
