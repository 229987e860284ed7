//! The stdio transport: one client on this process's stdin and stdout.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use bytes::Bytes;
use tokio::io::AsyncReadExt as _;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio_util::sync::CancellationToken;

use super::backend::{Backend, ClientHandler, ClientLink, ClientTransport, Outbox, ServerOutput};
use super::checks;
use crate::protocol::{FramedLine, JsonRpcError, LineSplitter, MAX_MESSAGE, Message, code};
use crate::recording::{EventSource, Exit, Marker, Payload, Recorder};
use crate::text;

const SUCCESS: Exit = Exit {
    code: Some(0),
    signal: None,
};

/// Serves until the backend exits or has finished after stdin closed, and returns how the process
/// is to exit. With a `recorder`, the session is recorded.
pub(crate) async fn serve_stdio(
    backend: Arc<dyn Backend>,
    recorder: Option<&Recorder>,
) -> io::Result<Exit> {
    let (sender, outputs) = mpsc::unbounded_channel::<ServerOutput>();
    let outbox: Outbox = Arc::new(sender);
    let handler = backend.clone().connect(ClientLink {
        transport: ClientTransport::Stdio,
        outbox: outbox.clone(),
        stderr: outbox.clone(),
        closed: CancellationToken::new(),
    });
    let front = StdioFront {
        backend,
        handler,
        outbox,
        recorder,
    };
    let reading = async {
        // An input that cannot be read counts as closed.
        _ = front.read_input().await;
        if let Some(recorder) = recorder {
            recorder.record(EventSource::Client, Marker::Eof);
        }
        front.handler.clone().close_input().await;
        // The exit goes through the queue, so that all earlier output is written first.
        front.outbox.send(ServerOutput::Exit(SUCCESS));
        std::future::pending().await
    };
    tokio::select! {
        exit = front.write_outputs(outputs) => exit,
        never = reading => never,
    }
}

/// What the reading half and the writing half of the transport share.
struct StdioFront<'a> {
    backend: Arc<dyn Backend>,
    handler: Arc<dyn ClientHandler>,
    outbox: Outbox,
    recorder: Option<&'a Recorder>,
}

impl StdioFront<'_> {
    async fn read_input(&self) -> io::Result<()> {
        let mut stdin = tokio::io::stdin();
        let mut buffer = vec![0; 64 << 10];
        let mut splitter = LineSplitter::new(MAX_MESSAGE);
        loop {
            let count = stdin.read(&mut buffer).await?;
            if count == 0 {
                break;
            }
            let mut chunk = &buffer[..count];
            while let Some(line) = splitter.next(&mut chunk) {
                self.receive(line).await;
            }
            if let Some(end) = self.handler.input_paused_until() {
                tokio::time::sleep_until(end).await;
            }
        }
        if let Some(line) = splitter.finish() {
            self.receive(line).await;
        }
        Ok(())
    }

    async fn receive(&self, line: FramedLine<'_>) {
        let payload = Payload::from(line);
        if let Some(recorder) = self.recorder {
            recorder.record(EventSource::Client, payload.clone());
        }
        let text = text::lossy(&payload.bytes);
        let mut has_message = false;
        for message in Message::all_in(&text) {
            has_message = true;
            checks::deliver_checked(&*self.backend, &self.handler, message, self.outbox.clone());
        }
        if !has_message && !text.trim().is_empty() {
            let error = match payload.cut {
                Some(_) => JsonRpcError::too_long(MAX_MESSAGE),
                None => JsonRpcError::new(code::PARSE_ERROR, "Parse error"),
            };
            self.outbox.send(ServerOutput::error_response(None, &error));
        }
        // Lets a running request see its cancellation or its answer before the input ends.
        tokio::task::yield_now().await;
    }

    async fn write_outputs(
        &self,
        mut outputs: UnboundedReceiver<ServerOutput>,
    ) -> io::Result<Exit> {
        while let Some(output) = outputs.recv().await {
            match output {
                ServerOutput::Line(line) | ServerOutput::Response { body: line, .. } => {
                    self.record(EventSource::Server, &line);
                    match write_line(io::stdout(), line).await {
                        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
                        written => written?,
                    }
                }
                ServerOutput::Stderr(line) => {
                    self.record(EventSource::Stderr, &line);
                    write_stderr(line).await;
                }
                ServerOutput::Exit(exit) => return Ok(exit),
                ServerOutput::OpenStream
                | ServerOutput::HttpError(_)
                | ServerOutput::EndStream
                | ServerOutput::Disconnect => {}
            }
        }
        Ok(SUCCESS)
    }

    fn record(&self, from: EventSource, line: &[u8]) {
        if let Some(recorder) = self.recorder {
            let payload = Payload {
                bytes: line.into(),
                ..Payload::default()
            };
            recorder.record(from, payload);
        }
    }
}

/// Writes a line to stderr. The server keeps running if stderr is closed.
pub(super) async fn write_stderr(line: Bytes) {
    _ = write_line(io::stderr(), line).await;
}

/// Writes a line on another thread, so that a client that does not read cannot block timers and
/// signals. A program gets the exact bytes; a terminal gets them with control characters escaped.
async fn write_line(
    mut stream: impl Write + IsTerminal + Send + 'static,
    line: Bytes,
) -> io::Result<()> {
    let write = move || {
        let mut bytes = if stream.is_terminal() {
            text::escape(&text::lossy(&line)).as_bytes().to_vec()
        } else {
            Vec::from(line)
        };
        bytes.push(b'\n');
        stream.write_all(&bytes)?;
        stream.flush()
    };
    tokio::task::spawn_blocking(write).await?
}
