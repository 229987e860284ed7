//! The frames that wait to be written to one command. A slow command delays no other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncWriteExt as _, WriteHalf};
use tokio::sync::mpsc;

use crate::platform::local_socket::LocalStream;
use crate::transport::lasting::{SessionFrame, encode};

/// A command for which this many bytes are queued gets no more notifications or stderr.
const MAX_QUEUED_BYTES: usize = 16 << 20;

/// Identifies a command's socket.
pub(super) type CommandId = u64;

/// Sends frames to one command. Clones share the queue.
#[derive(Clone)]
pub(super) struct CommandOutbox {
    lines: mpsc::UnboundedSender<String>,
    queued_bytes: Arc<AtomicUsize>,
}

impl CommandOutbox {
    /// An outbox, and the future that writes its frames until every clone is dropped.
    pub(super) fn new(mut output: WriteHalf<LocalStream>) -> (Self, impl Future<Output = ()>) {
        let (lines, mut queued) = mpsc::unbounded_channel::<String>();
        let queued_bytes = Arc::new(AtomicUsize::new(0));
        let outbox = Self {
            lines,
            queued_bytes: queued_bytes.clone(),
        };
        let writing = async move {
            while let Some(line) = queued.recv().await
                && output.write_all(line.as_bytes()).await.is_ok()
            {
                queued_bytes.fetch_sub(line.len(), Ordering::Relaxed);
            }
            _ = output.shutdown().await;
        };
        (outbox, writing)
    }

    pub(super) fn send(&self, frame: &SessionFrame) {
        let line = encode(frame);
        self.queued_bytes.fetch_add(line.len(), Ordering::Relaxed);
        _ = self.lines.send(line);
    }

    pub(super) fn note(&self, note: String) {
        self.send(&SessionFrame::Note(note));
    }

    /// Whether the command has stopped reading, as a suspended process does.
    pub(super) fn is_full(&self) -> bool {
        self.queued_bytes.load(Ordering::Relaxed) >= MAX_QUEUED_BYTES
    }
}
