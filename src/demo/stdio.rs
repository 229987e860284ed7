//! The demo server on stdin and stdout.

use std::io::{self, BufRead as _, Write as _};

use tokio::sync::mpsc;

use super::server::{Output, Server};

/// Serves until stdin closes or a tool crashes, and returns the exit code.
pub(crate) async fn serve() -> io::Result<u8> {
    let (lines, mut input) = mpsc::channel(64);
    // A thread of its own, because a blocked read of stdin would hold up the runtime's shutdown.
    std::thread::spawn(move || {
        let mut read = io::stdin().lock().split(b'\n').map_while(Result::ok);
        _ = read.try_for_each(|line| lines.blocking_send(line));
    });
    let (outbox, mut output) = mpsc::unbounded_channel();
    let mut server = Server::default();
    let mut is_reading = true;
    _ = writeln!(io::stderr(), "demo server ready on stdio");
    loop {
        tokio::select! {
            biased;
            Some(next) = output.recv() => match next {
                Output::Line(line) => io::stdout().write_all((line + "\n").as_bytes())?,
                Output::Exit(code) => return Ok(code),
            },
            line = input.recv(), if is_reading => match line {
                Some(line) => server.receive(&String::from_utf8_lossy(&line), &outbox),
                None => {
                    is_reading = false;
                    // Queued behind the calls just started, so piped-in fast ones are answered.
                    let outbox = outbox.clone();
                    tokio::spawn(async move { outbox.send(Output::Exit(0)) });
                }
            },
        }
    }
}
