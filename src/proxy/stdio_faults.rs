//! `--fault` on stdio. Each line is passed on whole, so that a fault can put its line
//! between two others.

use std::fs::File;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

use super::faults::{AwaitedAnswers, FaultInjector, Treatment};
use super::pipe::{PipeFilter, write_all};
use super::recorder::RedactingRecorder;
use crate::protocol::MAX_MESSAGE;
use crate::recording::FaultStep;

/// The faults of one server process.
#[derive(Clone)]
pub(super) struct StdioFaults {
    injector: FaultInjector,
    recorder: RedactingRecorder,
    answers: Arc<AwaitedAnswers>,
    /// The delayed answers that have not been written yet.
    delayed: TaskTracker,
    /// The pipes have threads of their own, and the timers run here.
    runtime: Handle,
}

/// An output that a pipe's thread shares with the timers.
type SharedOutput = Arc<Mutex<File>>;
/// Applies the faults to one line, and writes what is left to the output.
type LineHandler = fn(&StdioFaults, &[u8], &SharedOutput) -> io::Result<()>;

impl StdioFaults {
    pub(super) fn new(injector: FaultInjector, recorder: &RedactingRecorder) -> Self {
        Self {
            injector,
            recorder: recorder.clone(),
            answers: Arc::default(),
            delayed: TaskTracker::new(),
            runtime: Handle::current(),
        }
    }

    pub(super) fn for_requests(&self, to_server: &File) -> io::Result<Box<dyn PipeFilter>> {
        self.filter(to_server, Self::on_client_line)
    }

    pub(super) fn for_answers(&self, to_client: &File) -> io::Result<Box<dyn PipeFilter>> {
        self.filter(to_client, Self::on_server_line)
    }

    /// Waits until the fault `cut` applies, which must end the server's process.
    pub(super) async fn wait_for_cut(&self) {
        self.answers.close_stream.cancelled().await;
    }

    pub(super) async fn wait_for_delayed_answers(&self) {
        self.delayed.close();
        self.delayed.wait().await;
    }

    fn filter(&self, output: &File, handle_line: LineHandler) -> io::Result<Box<dyn PipeFilter>> {
        Ok(Box::new(LineFilter {
            faults: self.clone(),
            handle_line,
            output: Arc::new(Mutex::new(output.try_clone()?)),
            line: Vec::new(),
        }))
    }

    fn on_client_line(&self, line: &[u8], to_server: &SharedOutput) -> io::Result<()> {
        // The lock keeps a cancel from overtaking its request.
        let output = to_server.lock();
        if let Some(fault) = self.injector.choose(line, None, &self.recorder) {
            // A timer must not keep the server's stdin open.
            let to_server = Arc::downgrade(to_server);
            self.answers.add(fault, move |fault| {
                let line = fault.cancellation() + "\n";
                tokio::task::spawn_blocking(move || {
                    if let Some(output) = to_server.upgrade() {
                        _ = write_all(&output.lock(), line.as_bytes());
                    }
                });
            });
        }
        write_all(&output, line)
    }

    fn on_server_line(&self, line: &[u8], to_client: &SharedOutput) -> io::Result<()> {
        match self.answers.treat(line) {
            Treatment::Pass => write_all(&to_client.lock(), line),
            Treatment::Replace(error) => write_all(&to_client.lock(), (error + "\n").as_bytes()),
            Treatment::Drop | Treatment::CloseStream => Ok(()),
            Treatment::Delay(delay, fault) => {
                let line = line.to_vec();
                let to_client = to_client.clone();
                self.delayed.spawn(async move {
                    tokio::time::sleep(delay).await;
                    fault.record(FaultStep::Released);
                    let write = move || write_all(&to_client.lock(), &line);
                    _ = tokio::task::spawn_blocking(write).await;
                });
                Ok(())
            }
        }
    }
}

/// Collects the bytes of one direction into lines.
struct LineFilter {
    faults: StdioFaults,
    handle_line: LineHandler,
    output: SharedOutput,
    /// The line that has not ended yet.
    line: Vec<u8>,
}

impl PipeFilter for LineFilter {
    fn pass(&mut self, chunk: &[u8]) -> io::Result<()> {
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(part);
            // An oversized line goes on in pieces, which are not messages and so get no fault.
            if part.ends_with(b"\n") || self.line.len() > MAX_MESSAGE {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let _runtime = self.faults.runtime.enter();
        let line = std::mem::take(&mut self.line);
        (self.handle_line)(&self.faults, &line, &self.output)
    }
}
