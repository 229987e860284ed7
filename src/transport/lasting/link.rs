//! A command's connection to a session that it has joined.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncWriteExt as _, WriteHalf};
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::frames::{CommandFrame, FrameReader, SessionFrame, encode};
use crate::platform::local_socket::LocalStream;
use crate::recording::{EventSource, Marker, Payload};
use crate::transport::{
    HttpError, MAX_QUEUED_REPORTS, OpenedLink, OutgoingMessage, TransportLink, TransportReport,
};

/// How long a command that leaves waits for the session to take its last frames.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

/// Sends markers for the session to record. They stay in order with the command's messages.
pub(crate) struct MarkerSender(mpsc::UnboundedSender<CommandFrame>);

impl MarkerSender {
    pub(crate) fn send(&self, marker: Marker) {
        _ = self.0.send(CommandFrame::Record(marker));
    }
}

/// Both halves of a socket to a session.
pub(super) struct SessionSocket {
    pub(super) input: FrameReader,
    pub(super) output: WriteHalf<LocalStream>,
}

impl SessionSocket {
    /// Starts the tasks that carry the frames. `ended_message` is reported if the session's
    /// process dies.
    pub(super) fn into_link(
        self,
        ended_message: String,
        on_note: fn(&str),
    ) -> (OpenedLink, MarkerSender) {
        let (frames, queued) = mpsc::unbounded_channel();
        let (reports, incoming) = mpsc::channel(MAX_QUEUED_REPORTS);
        let opened = Arc::new(Notify::new());
        let left = CancellationToken::new();
        let link = SessionLink {
            frames: frames.clone(),
            opened: opened.clone(),
            _leave_on_drop: left.clone().drop_guard(),
        };
        tokio::spawn(write_frames(queued, self.output));
        tokio::spawn(async move {
            let gave_up = async {
                left.cancelled().await;
                tokio::time::sleep(LEAVE_TIMEOUT).await;
            };
            let has_died = tokio::select! {
                said_end = read_frames(self.input, &reports, &opened, on_note) => !said_end,
                () = gave_up => false,
            };
            if has_died {
                let error = HttpError::other(ended_message);
                _ = reports.send(TransportReport::Broken(error)).await;
            }
            opened.notify_one();
        });
        ((Box::new(link), incoming), MarkerSender(frames))
    }
}

/// The sending half of a command's connection. It turns each call into a frame.
struct SessionLink {
    frames: mpsc::UnboundedSender<CommandFrame>,
    /// Notified when requests may follow a new handshake.
    opened: Arc<Notify>,
    _leave_on_drop: DropGuard,
}

impl TransportLink for SessionLink {
    fn send(&mut self, message: OutgoingMessage) {
        _ = self.frames.send(CommandFrame::Send(message.into()));
    }

    fn open_session(&mut self, initialized: OutgoingMessage) -> BoxFuture<'static, ()> {
        _ = self
            .frames
            .send(CommandFrame::OpenSession(initialized.into()));
        Box::pin(self.opened.clone().notified_owned())
    }

    fn close_stream(&mut self, number: u64) {
        _ = self.frames.send(CommandFrame::CloseStream(number));
    }
}

impl Drop for SessionLink {
    fn drop(&mut self) {
        _ = self.frames.send(CommandFrame::Leave);
    }
}

async fn write_frames(
    mut queued: mpsc::UnboundedReceiver<CommandFrame>,
    mut output: WriteHalf<LocalStream>,
) {
    while let Some(frame) = queued.recv().await {
        let written = output.write_all(encode(&frame).as_bytes()).await;
        if written.is_err() || matches!(frame, CommandFrame::Leave) {
            return;
        }
    }
}

/// Reports each frame. Returns `false` if the socket closes before the session has said `End`.
async fn read_frames(
    mut input: FrameReader,
    reports: &mpsc::Sender<TransportReport>,
    opened: &Notify,
    on_note: fn(&str),
) -> bool {
    let payload = |text: String, cut| Payload {
        bytes: text.into_bytes().into(),
        cut,
        ..Payload::default()
    };
    while let Some(frame) = input.next().await {
        let report = match frame {
            SessionFrame::Received {
                text,
                cut,
                request_number,
            } => TransportReport::Received {
                payload: payload(text, cut),
                exchange_number: None,
                request_number,
            },
            SessionFrame::Stderr(line) => {
                TransportReport::event(EventSource::Stderr, payload(line, None))
            }
            SessionFrame::ClientMarker(marker) => {
                TransportReport::event(EventSource::Client, marker)
            }
            SessionFrame::ServerMarker(marker) => {
                TransportReport::event(EventSource::Server, marker)
            }
            SessionFrame::Sent(number) => TransportReport::Sent(number),
            SessionFrame::Failed(number, error) => TransportReport::Failed(number, error.into()),
            SessionFrame::Broken(error) => TransportReport::Broken(error.into()),
            SessionFrame::Note(note) => {
                on_note(&note);
                continue;
            }
            SessionFrame::Opened => {
                opened.notify_one();
                continue;
            }
            SessionFrame::End => return true,
            SessionFrame::Welcome(_) | SessionFrame::Refusal(_) | SessionFrame::Credentials(_) => {
                continue;
            }
        };
        _ = reports.send(report).await;
    }
    false
}
