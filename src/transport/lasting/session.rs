//! A running session, as a command sees it.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::AsyncWriteExt as _;

use super::directory::{RequestIds, RunningSession, SessionError, VERSION};
use super::frames::{CommandFrame, CommandKind, FrameReader, SessionFrame, Welcome, encode};
use super::link::{MarkerSender, SessionSocket};
use crate::platform::local_socket;
use crate::recording::redact::Credentials;
use crate::recording::{Header, Recorder};
use crate::text;
use crate::transport::{Connector, OpenedLink};

/// What `mcptick start` was told, as far as the session's commands need it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SessionSettings {
    /// The header of the recording.
    pub(crate) header: Header,
    pub(crate) client_name: String,
    pub(crate) client_version: String,
    pub(crate) capabilities: Option<Value>,
    pub(crate) roots: Vec<String>,
    // The fields below are the defaults for the flags of each command.
    pub(crate) deadline: Option<Duration>,
    /// Set if progress renews the deadline.
    pub(crate) max_deadline: Option<Duration>,
    pub(crate) log_level: Option<String>,
    /// The text of the `--answers` file.
    pub(crate) answers: Option<String>,
}

/// A session of `mcptick start`, which a command uses in place of a server. Only the `mcptick`
/// program can make one.
#[derive(Clone, Debug)]
pub struct LastingSession {
    running: Arc<RunningSession>,
    pub(crate) settings: Arc<SessionSettings>,
    pub(crate) ids: Arc<RequestIds>,
    command_kind: CommandKind,
    on_note: fn(&str),
}

/// A command's new connection to a session.
pub(crate) struct JoinedSession {
    pub(crate) welcome: Welcome,
    pub(crate) link: OpenedLink,
    pub(crate) markers: MarkerSender,
}

impl LastingSession {
    /// `on_note` tells the user what the session has to say, such as that the server was restarted.
    pub(crate) fn open(
        running: RunningSession,
        command_kind: CommandKind,
        on_note: fn(&str),
    ) -> Result<Self, SessionError> {
        let settings = match SessionSettings::deserialize(&running.info.settings) {
            Ok(settings) if running.info.version == VERSION => settings,
            _ => {
                return Err(SessionError::OtherVersion {
                    name: running.name,
                    version: running.info.version,
                });
            }
        };
        Ok(Self {
            ids: Arc::new(RequestIds::open(&running.directory)?),
            running: Arc::new(running),
            settings: Arc::new(settings),
            command_kind,
            on_note,
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.running.name
    }

    pub(crate) fn recording(&self) -> &Path {
        &self.running.info.recording
    }

    /// Waits while the server starts, and joins. The error is a message for the user.
    pub(crate) async fn join(&self, limit: Option<Duration>) -> Result<JoinedSession, String> {
        let joining = async {
            let frame = CommandFrame::Join(self.command_kind);
            let mut socket = self.running.ask(&frame).await?;
            match socket.answer(self.on_note).await {
                Some(SessionFrame::Welcome(welcome)) => {
                    let (link, markers) =
                        socket.into_link(self.running.ended_message(), self.on_note);
                    Ok(JoinedSession {
                        welcome,
                        link,
                        markers,
                    })
                }
                Some(SessionFrame::Refusal(reason)) => Err(reason),
                _ => Err(self.running.ended_message()),
            }
        };
        self.running.within(limit, joining).await
    }

    /// Waits until the server is ready. Never returns if the session ends first.
    pub(crate) async fn server_is_ready(&self) {
        let answer = self.answer_to(&CommandFrame::AwaitServer).await;
        if !matches!(answer, Ok(SessionFrame::End)) {
            std::future::pending().await
        }
    }

    /// Returns once the restart has begun. If the session has ended, the next join says so.
    pub(crate) async fn restart_server(&self) {
        _ = self.answer_to(&CommandFrame::RestartServer).await;
    }

    /// Cancels the calls of the other command that sent the request with this id.
    pub(crate) async fn cancel_command(&self, id: u64) {
        _ = self.answer_to(&CommandFrame::CancelCommand(id)).await;
    }

    /// The names and values that the server was given, which reports must not show.
    pub(crate) async fn credentials(&self, limit: Option<Duration>) -> Result<Credentials, String> {
        self.running.credentials(limit).await
    }

    async fn answer_to(&self, frame: &CommandFrame) -> Result<SessionFrame, String> {
        let answer = self.running.ask(frame).await?.answer(self.on_note).await;
        answer.ok_or_else(|| self.running.ended_message())
    }
}

impl Connector for LastingSession {
    fn connect(&self, _recorder: &Recorder) -> io::Result<OpenedLink> {
        Err(io::Error::other(
            "a running session has only one connection to its server",
        ))
    }

    fn as_lasting(&self) -> Option<&LastingSession> {
        Some(self)
    }
}

impl RunningSession {
    /// Shuts the session down, and waits for its end. The error is a message for the user.
    pub(crate) async fn stop(&self, limit: Duration, on_note: fn(&str)) -> Result<(), String> {
        let stopping = async {
            let mut socket = self.ask(&CommandFrame::Stop).await?;
            while socket.answer(on_note).await.is_some() {}
            Ok(())
        };
        self.within(Some(limit), stopping).await
    }

    /// The names and values that the server was given. The error is a message for the user.
    pub(crate) async fn credentials(&self, limit: Option<Duration>) -> Result<Credentials, String> {
        let asking = async {
            let mut socket = self.ask(&CommandFrame::AskCredentials).await?;
            match socket.input.next().await {
                Some(SessionFrame::Credentials(credentials)) => Ok(credentials),
                _ => Err(self.ended_message()),
            }
        };
        self.within(limit, asking).await
    }

    /// Returns once no restart of the server is due or under way, or the session has ended.
    pub(crate) async fn wait_for_restart(&self) {
        if let Ok(mut socket) = self.ask(&CommandFrame::Join(CommandKind::Reader)).await {
            socket.input.next::<SessionFrame>().await;
        }
    }

    /// Connects, and sends the first frame.
    async fn ask(&self, frame: &CommandFrame) -> Result<SessionSocket, String> {
        let unreachable = |error| format!("cannot reach session {}: {error}", self.name);
        let stream = local_socket::connect(&self.directory).await;
        let (input, mut output) = tokio::io::split(stream.map_err(unreachable)?);
        let written = output.write_all(encode(frame).as_bytes()).await;
        written.map_err(unreachable)?;
        Ok(SessionSocket {
            input: FrameReader::new(input),
            output,
        })
    }

    fn ended_message(&self) -> String {
        format!("the process of session {} has ended", self.name)
    }

    /// Awaits `work` for at most `limit`. The error then says that the session did not answer.
    async fn within<T>(
        &self,
        limit: Option<Duration>,
        work: impl Future<Output = Result<T, String>>,
    ) -> Result<T, String> {
        let Some(limit) = limit else {
            return work.await;
        };
        let result = tokio::time::timeout(limit, work).await;
        result.unwrap_or_else(|_| {
            Err(format!(
                "session {} did not answer within {}: its server is slow to start or to stop, or \
                 its process {} is suspended",
                self.name,
                text::duration(limit),
                self.info.pid
            ))
        })
    }
}

impl SessionSocket {
    /// The next frame that is not a note.
    async fn answer(&mut self, on_note: fn(&str)) -> Option<SessionFrame> {
        loop {
            match self.input.next().await? {
                SessionFrame::Note(note) => on_note(&note),
                frame => return Some(frame),
            }
        }
    }
}
