//! A live timer on stderr, for waits outside the TUI.

use std::io::{self, IsTerminal as _, Write as _};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::client::Progress;
use crate::platform::terminal;
pub(super) use crate::runner::one_shot::SHUTTING_DOWN;
use crate::text;

/// The timer appears after this long, so that it does not flash before a quick answer.
const TIMER_DELAY: Duration = Duration::from_millis(200);
const TICK: Duration = Duration::from_millis(100);

/// Whether a timer is on the terminal's current line.
static IS_SHOWN: AtomicBool = AtomicBool::new(false);
/// Whether a prompt needs that line.
static IS_PAUSED: AtomicBool = AtomicBool::new(false);

/// Awaits `work` while a line on stderr, if that is a terminal, shows how long it is taking.
pub(super) async fn show<T>(label: &str, work: impl Future<Output = T>) -> T {
    show_with(label, String::new, work).await
}

/// Like [`show`], with the current `status` after the time.
pub(super) async fn show_with<T>(
    label: &str,
    status: impl Fn() -> String,
    work: impl Future<Output = T>,
) -> T {
    if !io::stderr().is_terminal() {
        return work.await;
    }
    let started = Instant::now();
    let tick = async {
        tokio::time::sleep(TIMER_DELAY).await;
        let line = TimerLine;
        loop {
            line.show(&format!(
                "{label}  {}  {}",
                text::timer(started.elapsed()),
                status()
            ));
            tokio::time::sleep(TICK).await;
        }
    };
    tokio::select! { result = work => result, never = tick => never }
}

/// A progress bar and the progress in words.
pub(super) fn describe(progress: &Progress) -> String {
    const WIDTH: usize = 16;
    let bar = progress.fraction().map_or(String::new(), |fraction| {
        let done = (fraction * WIDTH as f64).round() as usize;
        format!("{}{} ", "━".repeat(done), "─".repeat(WIDTH - done))
    });
    format!("{bar}{progress}")
}

/// Makes room for other output. A timer that is still running comes back below it.
pub(super) fn erase() {
    if IS_SHOWN.swap(false, Ordering::Relaxed) && terminal::allows_status_line() {
        _ = io::stderr().write_all(b"\r\x1b[K");
    }
}

/// Keeps timers off the terminal until it is dropped.
pub(super) struct TimerPause(());

impl TimerPause {
    pub(super) fn new() -> Self {
        IS_PAUSED.store(true, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for TimerPause {
    fn drop(&mut self) {
        IS_PAUSED.store(false, Ordering::Relaxed);
    }
}

/// The terminal's current line, which is blanked again on drop.
struct TimerLine;

impl TimerLine {
    fn show(&self, status: &str) {
        if IS_PAUSED.load(Ordering::Relaxed) || !terminal::allows_status_line() {
            return;
        }
        IS_SHOWN.store(true, Ordering::Relaxed);
        // A line that wrapped could not be overwritten.
        let columns = crossterm::terminal::size()
            .ok()
            .map(|size| size.0)
            .filter(|columns| *columns > 0);
        let status = text::clip(
            &text::escape(status),
            usize::from(columns.unwrap_or(80)) - 1,
        );
        _ = io::stderr().write_all(format!("\r{status}\x1b[K").as_bytes());
    }
}

impl Drop for TimerLine {
    fn drop(&mut self) {
        erase();
    }
}
