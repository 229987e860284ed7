//! The stdio transport: runs a server as a child process, and stops it again.

use std::io;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdin;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::sampling::SampledServer;
use super::{
    Command, Connector, MAX_QUEUED_REPORTS, OpenedLink, OutgoingMessage, TransportLink,
    TransportReport,
};
use crate::platform::signal::{KILL, TERMINATE};
use crate::platform::{self, Child, ProcessGroup, inspect};
use crate::protocol::{FramedLine, LineSplitter, MAX_MESSAGE};
use crate::recording::{EventSource, Exit, Marker, Payload, Recorder};

/// How long a server gets for each step of a shutdown: stdin closing, SIGTERM, SIGKILL.
const SHUTDOWN_STEP_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait for smaller steps: the last writes, an exit after stdout has closed, and the
/// exit of the server's own children.
const CLEANUP_TIMEOUT: Duration = Duration::from_millis(500);
/// How long stdout must be silent in the middle of a line before the silence is recorded.
const UNFINISHED_LINE_DELAY: Duration = Duration::from_millis(500);
/// How often to check what sends no event: that the server has read its stdin, or that its
/// children have exited.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The most bytes that are kept of one stderr line, so that an endless line cannot fill the memory.
pub(crate) const MAX_STDERR_LINE: usize = 1 << 20;

impl Connector for Command {
    fn connect(&self, recorder: &Recorder) -> io::Result<OpenedLink> {
        let mut command = self.prepare();
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (mut child, group) =
            ProcessGroup::spawn(command).map_err(|error| self.explain(&error))?;
        recorder.record(EventSource::Server, Marker::Spawn { pid: child.id() });

        let stdin = child.stdin().as_ref().and_then(inspect::pipe_id);
        let sampled_server = SampledServer::started(self, child.id(), stdin);

        let (reports, incoming) = mpsc::channel(MAX_QUEUED_REPORTS);
        let (queue, outgoing) = mpsc::unbounded_channel();
        let (signal_sender, signals) = mpsc::unbounded_channel();
        let closing = CancellationToken::new();
        let queued_bytes = Arc::<AtomicUsize>::default();
        let link = StdioLink {
            queue: Some(queue),
            queued_bytes: queued_bytes.clone(),
            signal_sender,
            recorder: recorder.clone(),
            sampled_server,
            _close_on_drop: closing.clone().drop_guard(),
        };
        let supervisor = ProcessSupervisor {
            child,
            group,
            signals,
            reports,
            closing,
        };
        tokio::spawn(supervisor.run(outgoing, queued_bytes));
        Ok((Box::new(link), incoming))
    }
}

/// The client's side of the connection. It passes everything on to the [`ProcessSupervisor`].
struct StdioLink {
    /// `None` once stdin is to be closed.
    queue: Option<mpsc::UnboundedSender<String>>,
    queued_bytes: Arc<AtomicUsize>,
    signal_sender: mpsc::UnboundedSender<i32>,
    recorder: Recorder,
    sampled_server: Option<SampledServer>,
    _close_on_drop: DropGuard,
}

impl TransportLink for StdioLink {
    fn send(&mut self, OutgoingMessage { body, .. }: OutgoingMessage) {
        let Some(queue) = &self.queue else { return };
        self.recorder.record(EventSource::Client, body.as_str());
        self.queued_bytes
            .fetch_add(body.len() + 1, Ordering::Relaxed);
        // This fails only if the server is gone. The client learns that when the reports end.
        _ = queue.send(body + "\n");
    }

    fn close_input(&mut self) {
        self.queue = None;
    }

    fn signal(&mut self, signal: i32) {
        _ = self.signal_sender.send(signal);
    }

    fn sampled_server(&self) -> Option<SampledServer> {
        self.sampled_server.clone()
    }

    fn backlog(&self) -> usize {
        self.queued_bytes.load(Ordering::Relaxed)
    }
}

/// The task that owns a server process, until the process and all its children have exited.
struct ProcessSupervisor {
    child: Child,
    group: ProcessGroup,
    /// The signals that the client asks to send to the server.
    signals: mpsc::UnboundedReceiver<i32>,
    reports: mpsc::Sender<TransportReport>,
    /// Cancelled when the server should be stopped.
    closing: CancellationToken,
}

impl ProcessSupervisor {
    async fn run(
        mut self,
        outgoing: mpsc::UnboundedReceiver<String>,
        queued_bytes: Arc<AtomicUsize>,
    ) {
        let pipes = (
            self.child.stdin().take(),
            self.child.stdout().take(),
            self.child.stderr().take(),
        );
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return;
        };
        let mut writer = StdinWriter {
            stdin,
            outgoing,
            queued_bytes,
            reports: self.reports.clone(),
            written_bytes: 0,
            has_server_read: false,
        };
        let mut readers = JoinSet::new();
        readers.spawn(read_lines(
            stderr,
            EventSource::Stderr,
            MAX_STDERR_LINE,
            self.reports.clone(),
        ));
        let reports = self.reports.clone();
        let closing = self.closing.clone();
        readers.spawn(async move {
            read_lines(stdout, EventSource::Server, MAX_MESSAGE, reports.clone()).await;
            _ = reports
                .send(TransportReport::event(EventSource::Server, Marker::Eof))
                .await;
            // Usually the server exits at once. If not, it is stopped, since it cannot answer.
            tokio::spawn(async move {
                sleep(CLEANUP_TIMEOUT).await;
                closing.cancel();
            });
        });

        let closing = self.closing.clone();
        let told_to_stop = async {
            closing.cancelled().await;
            // A last cancellation may still be queued. Give it a moment, but not longer, because
            // the server may never read it.
            sleep(CLEANUP_TIMEOUT).await;
        };
        let has_exited = tokio::select! {
            biased;
            () = self.wait_for_exit() => true,
            () = writer.run() => false,
            () = told_to_stop => false,
        };
        writer.report_if_reading().await;
        if !has_exited {
            self.report(EventSource::Client, Marker::Eof).await;
            drop(writer);
            self.stop_server().await;
        }
        let status = self.child.wait().await.ok();
        self.stop_descendants().await;
        // A process that left the group may hold the pipes open for ever.
        _ = timeout(SHUTDOWN_STEP_TIMEOUT, readers.join_all()).await;
        let exit = status.map(Exit::from).unwrap_or_default();
        self.report(EventSource::Server, Marker::Exit(exit)).await;
    }

    /// Waits until the server exits, and meanwhile sends the signals that the client asks for.
    async fn wait_for_exit(&mut self) {
        loop {
            tokio::select! {
                biased;
                _ = self.child.wait() => return,
                Some(signal) = self.signals.recv() => self.signal(signal).await,
            }
        }
    }

    async fn signal(&mut self, signal: i32) {
        self.report(EventSource::Client, Marker::Signal { signal })
            .await;
        self.group.signal(signal);
    }

    /// Waits for the server to exit now that its stdin is closed. If it does not, sends SIGTERM and
    /// then SIGKILL.
    async fn stop_server(&mut self) {
        // After `close_input`, the client wants to see what the server does on its own. So send no
        // signal until the link is dropped.
        self.closing
            .clone()
            .run_until_cancelled(self.wait_for_exit())
            .await;
        for signal in [TERMINATE, KILL] {
            if timeout(SHUTDOWN_STEP_TIMEOUT, self.child.wait())
                .await
                .is_ok()
            {
                return;
            }
            self.signal(signal).await;
        }
    }

    /// Stops the processes that the server started and left running.
    async fn stop_descendants(&mut self) {
        if self.group.is_empty() {
            return;
        }
        self.group.signal(TERMINATE);
        let all_exited = async {
            while !self.group.is_empty() {
                sleep(POLL_INTERVAL).await;
            }
        };
        _ = timeout(CLEANUP_TIMEOUT, all_exited).await;
        self.group.signal(KILL);
    }

    async fn report(&self, from: EventSource, marker: Marker) {
        _ = self
            .reports
            .send(TransportReport::event(from, marker))
            .await;
    }
}

/// Writes to the server, and notices when it starts to read.
struct StdinWriter {
    stdin: ChildStdin,
    outgoing: mpsc::UnboundedReceiver<String>,
    queued_bytes: Arc<AtomicUsize>,
    reports: mpsc::Sender<TransportReport>,
    written_bytes: u64,
    has_server_read: bool,
}

impl StdinWriter {
    /// Returns when the queue is closed and all its messages are written.
    async fn run(&mut self) {
        loop {
            let message = tokio::select! {
                message = self.outgoing.recv() => message,
                () = sleep(POLL_INTERVAL), if self.awaits_first_read() => {
                    self.report_if_reading().await;
                    continue;
                }
            };
            let Some(message) = message else { return };
            self.queued_bytes
                .fetch_sub(message.len(), Ordering::Relaxed);
            // A failed write means that the server closed its stdin; it may still be answering.
            if self.stdin.write_all(message.as_bytes()).await.is_ok() {
                self.written_bytes += message.len() as u64;
            }
        }
    }

    fn awaits_first_read(&self) -> bool {
        self.written_bytes > 0 && !self.has_server_read
    }

    /// Reports [`TransportReport::Listening`] once, when the pipe holds fewer bytes than were written.
    async fn report_if_reading(&mut self) {
        if self.awaits_first_read() && platform::unread_bytes(&self.stdin) < self.written_bytes {
            _ = self.reports.send(TransportReport::Listening).await;
            self.has_server_read = true;
        }
    }
}

/// Reports each line of `pipe` until the pipe closes. On stdout, it also reports a long silence in
/// the middle of a line, which usually means that the server forgot the newline.
async fn read_lines(
    mut pipe: impl AsyncRead + Unpin,
    from: EventSource,
    limit: usize,
    reports: mpsc::Sender<TransportReport>,
) {
    let report_of = |line: FramedLine| {
        let payload = Payload::from(FramedLine {
            bytes: line.bytes.into_owned().into(),
            ..line
        });
        match from {
            EventSource::Server => TransportReport::Received {
                payload,
                exchange_number: None,
                request_number: None,
            },
            _ => TransportReport::event(from, payload),
        }
    };
    let mut splitter = LineSplitter::new(limit);
    let mut buffer = vec![0; 64 << 10];
    loop {
        let unfinished_bytes = splitter.unfinished();
        let mut reading = pin!(pipe.read(&mut buffer));
        let read = tokio::select! {
            biased;
            read = &mut reading => read,
            () = async { sleep(UNFINISHED_LINE_DELAY).await }, if from == EventSource::Server && unfinished_bytes > 0 => {
                let marker = Marker::UnfinishedLine { bytes: unfinished_bytes };
                _ = reports.send(TransportReport::event(from, marker)).await;
                reading.await
            }
        };
        let length = match read {
            Ok(0) | Err(_) => break,
            Ok(length) => length,
        };
        let mut chunk = &buffer[..length];
        while let Some(line) = splitter.next(&mut chunk) {
            _ = reports.send(report_of(line)).await;
        }
    }
    if let Some(line) = splitter.finish() {
        _ = reports.send(report_of(line)).await;
    }
}
