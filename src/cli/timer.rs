//! A live timer on stderr, for waits outside the TUI.

use std::io::{self, IsTerminal as _, Write as _};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::client::Progress;
use crate::text;

pub(super) const SHUTTING_DOWN: &str = "waiting for the server to exit";

/// A quick answer needs no timer flashing up before it.
const TIMER_DELAY: Duration = Duration::from_millis(200);
const TICK: Duration = Duration::from_millis(100);

pub(super) async fn show<T>(label: &str, work: impl Future<Output = T>) -> T {
    show_with_progress(label, &Mutex::default(), work).await
}

/// Awaits `work` while a line on stderr, if that is a terminal, shows how long it is taking.
pub(super) async fn show_with_progress<T>(
    label: &str,
    progress: &Mutex<Option<Progress>>,
    work: impl Future<Output = T>,
) -> T {
    if !io::stderr().is_terminal() {
        return work.await;
    }
    let started = Instant::now();
    let tick = async {
        tokio::time::sleep(TIMER_DELAY).await;
        let line = StatusLine;
        loop {
            let progress = progress.lock().as_ref().map_or(String::new(), describe);
            line.show(&format!("{label}  {}{progress}", text::timer(started.elapsed())));
            tokio::time::sleep(TICK).await;
        }
    };
    tokio::select! { result = work => result, never = tick => never }
}

fn describe(progress: &Progress) -> String {
    const WIDTH: usize = 16;
    let bar = progress.fraction().map_or(String::new(), |fraction| {
        let done = (fraction * WIDTH as f64).round() as usize;
        format!("{}{} ", "█".repeat(done), "░".repeat(WIDTH - done))
    });
    format!("  {bar}{progress}")
}

/// The terminal's current line, which is blanked again on drop.
struct StatusLine;

impl StatusLine {
    fn show(&self, status: &str) {
        // A line that wrapped could not be overwritten.
        let columns =
            crossterm::terminal::size().ok().map(|size| size.0).filter(|columns| *columns > 0);
        let status = text::clip(&text::escape(status), usize::from(columns.unwrap_or(80)) - 1);
        _ = io::stderr().write_all(format!("\r{status}\x1b[K").as_bytes());
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.show("");
    }
}
