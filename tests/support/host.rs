//! Runs mcptick on three pipes, as a host runs a stdio server.

use std::io::{self, BufRead as _, BufReader, PipeReader, Read, Write as _};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal};

use super::{TIMEOUT, eventually, process};

/// A running mcptick with its three pipes. A test closes a pipe by taking it.
pub(crate) struct Host {
    child: Child,
    pub(crate) stdin: Option<ChildStdin>,
    pub(crate) stdout: Option<Output>,
    pub(crate) stderr: Output,
}

impl Host {
    pub(crate) fn start(mut command: Command) -> Self {
        let stdout = io::pipe().unwrap();
        let stderr = io::pipe().unwrap();
        command
            .stdin(Stdio::piped())
            .stdout(stdout.1)
            .stderr(stderr.1);
        let mut child = command.spawn().unwrap();
        let output = |pipe| Output(BufReader::new(TimeoutReader(pipe)));
        let stdin = child.stdin.take();
        Self {
            child,
            stdin,
            stdout: Some(output(stdout.0)),
            stderr: output(stderr.0),
        }
    }

    pub(crate) fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.stdin
            .as_mut()
            .unwrap()
            .write_all(bytes.as_ref())
            .unwrap();
    }

    /// Sends more than a pipe holds, while the test reads on, and then closes stdin.
    pub(crate) fn send_in_background(&mut self, bytes: impl AsRef<[u8]> + Send + 'static) {
        let mut stdin = self.stdin.take().unwrap();
        std::thread::spawn(move || stdin.write_all(bytes.as_ref()));
    }

    pub(crate) fn stdout(&mut self) -> &mut Output {
        self.stdout.as_mut().unwrap()
    }

    pub(crate) fn signal(&self, which: Signal) {
        process::signal(self.child.id(), which).unwrap();
    }

    /// Signals the process group that mcptick leads.
    pub(crate) fn signal_group(&self, which: Signal) {
        rustix::process::kill_process_group(Pid::from_child(&self.child), which).unwrap();
    }

    /// Waits for the exit without closing any pipe.
    #[track_caller]
    pub(crate) fn wait(&mut self) -> ExitStatus {
        eventually(|| {
            self.child
                .try_wait()
                .unwrap()
                .ok_or("mcptick is still running".to_owned())
        })
    }

    /// Closes stdin, checks for exit code 0 and no more on stdout, and returns the rest of stderr.
    #[track_caller]
    pub(crate) fn disconnect(mut self) -> String {
        self.stdin = None;
        let stderr = String::from_utf8(self.stderr.rest()).unwrap();
        assert_eq!(self.wait().code(), Some(0), "{stderr}");
        assert_eq!(self.stdout().rest(), b"");
        stderr
    }
}

/// A stream from mcptick.
pub(crate) struct Output(BufReader<TimeoutReader>);

impl Output {
    #[track_caller]
    pub(crate) fn take(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    #[track_caller]
    pub(crate) fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line
    }

    /// Reads to the end of the stream.
    #[track_caller]
    pub(crate) fn rest(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).unwrap();
        bytes
    }
}

/// Reads a pipe with a timeout, so that silence fails a test instead of hanging it.
struct TimeoutReader(PipeReader);

impl Read for TimeoutReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let timeout = TIMEOUT.try_into().unwrap();
        match poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&timeout))? {
            0 => Err(io::ErrorKind::TimedOut.into()),
            _ => self.0.read(buffer),
        }
    }
}
