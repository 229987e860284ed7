//! Accepts the sockets of commands, and reads their frames.
//!
//! This runs in tasks of its own, so that a command learns the server's credentials even while the
//! session waits for its server to shut down.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::ReadHalf;
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use super::outbox::{CommandId, CommandOutbox};
use crate::platform::local_socket::{LocalListener, LocalStream};
use crate::recording::redact::Credentials;
use crate::transport::lasting::{CommandFrame, FrameReader, SessionFrame};

/// The pause after the system has refused a connection, for example for lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// What the session learns from one command's socket. The last event is always `Leave`.
pub(super) enum CommandEvent {
    Connected(CommandOutbox),
    Frame(CommandFrame),
}

/// Turns sockets into [`CommandEvent`]s. Clones pass their events to the same session.
#[derive(Clone)]
pub(super) struct Acceptor {
    pub(super) credentials: Arc<Credentials>,
    pub(super) events: mpsc::UnboundedSender<(CommandId, CommandEvent)>,
    /// The tasks that write to the sockets.
    pub(super) writers: TaskTracker,
}

impl Acceptor {
    /// Runs until the future is dropped.
    pub(super) async fn run(self, listener: LocalListener) {
        for command in 1.. {
            let Ok(stream) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let (input, output) = tokio::io::split(stream);
            let (outbox, writing) = CommandOutbox::new(output);
            self.writers.spawn(writing);
            tokio::spawn(self.clone().read_frames(command, input, outbox));
        }
    }

    async fn read_frames(
        self,
        command: CommandId,
        input: ReadHalf<LocalStream>,
        outbox: CommandOutbox,
    ) {
        let send = |event| _ = self.events.send((command, event));
        let mut input = FrameReader::new(input);
        let mut next = input.next().await;
        if matches!(next, Some(CommandFrame::AskCredentials)) {
            let credentials = Credentials::clone(&self.credentials);
            outbox.send(&SessionFrame::Credentials(credentials));
        }
        // Only the session keeps the outbox, so that it decides when the socket closes.
        send(CommandEvent::Connected(outbox));
        while let Some(frame) = next {
            send(CommandEvent::Frame(frame));
            next = input.next().await;
        }
        send(CommandEvent::Frame(CommandFrame::Leave));
    }
}
