//! The terminal: reading input, noticing that it has closed, and job control.

use std::io::{self, BufRead as _};
use std::time::Duration;

use crossterm::event::{self, Event};
use crossterm::execute;
use crossterm::style::Print;
use rustix::event::{PollFd, PollFlags};
use rustix::process::{self, Signal};
use signal_hook::consts::{SIGCONT, SIGSTOP, SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;
use signal_hook::low_level::raise;

use super::process::unread_bytes;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Waits for the user's input. On Windows, `None` means that none has come yet.
pub(crate) fn read_event() -> io::Result<Option<Event>> {
    event::read().map(Some)
}

/// Makes [`read_event`] return, by telling this process that its terminal has another size.
pub(crate) fn wake_reader() {
    _ = raise(SIGWINCH);
}

/// Turns the reports of mouse buttons, drags and the wheel on or off.
pub(crate) fn report_mouse(is_wanted: bool) -> io::Result<()> {
    // crossterm's own command also asks for every movement, each of which would cost a frame.
    let modes = if is_wanted {
        "\x1b[?1002h\x1b[?1006h"
    } else {
        "\x1b[?1006l\x1b[?1002l"
    };
    execute!(io::stdout(), Print(modes))
}

/// Whether a line on stderr's terminal may be drawn and erased, which a background job must not do.
pub(crate) fn allows_status_line() -> bool {
    is_foreground_of(io::stderr())
}

fn is_foreground_of(terminal: impl std::os::fd::AsFd) -> bool {
    let Ok(foreground) = rustix::termios::tcgetpgrp(terminal) else {
        // Without a controlling terminal, there is no background either.
        return true;
    };
    !is_outside_namespace("NSpgid:") && foreground == process::getpgrp()
}

/// The next line on stdin. It polls, because a blocking read could not be dropped: it would take
/// the line that is meant for the next prompt.
pub(crate) async fn typed_line() -> Option<Vec<u8>> {
    // A terminal counts only finished lines, and hands over one at a time.
    while unread_bytes(&io::stdin()) == 0 {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    let mut stdin = io::stdin().lock();
    let line = stdin.fill_buf().ok()?.to_vec();
    stdin.consume(line.len());
    Some(line)
}

/// Calls `callback` when stdout's terminal has been closed. SIGHUP is not enough: it may be ignored
/// or never sent, and [`read_event`] then waits forever.
pub(crate) fn on_loss(callback: impl FnOnce() + Send + 'static) {
    std::thread::spawn(|| {
        let stdout = io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
        _ = rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, None));
        if watched[0].revents().contains(PollFlags::HUP) {
            callback();
        }
    });
}

/// Whether there is a shell that could resume us. The job that leads its session has none.
pub(crate) fn can_suspend() -> bool {
    is_outside_namespace("NSsid:")
        || process::getsid(None).is_ok_and(|session| session != process::getpgrp())
}

/// Whether the leader of our group or session is outside our PID namespace, as in a sandbox on
/// Linux. Its id is 0 then, and `getpgrp` and `getsid` panic. `key` names a line of the status file.
fn is_outside_namespace(key: &str) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    innermost_id(&status, key) == Some("0")
}

fn innermost_id<'a>(status: &'a str, key: &str) -> Option<&'a str> {
    let ids = status.lines().find_map(|line| line.strip_prefix(key))?;
    ids.split_whitespace().next_back()
}

/// Stops this process and the rest of its pipeline, as Ctrl-Z does outside raw mode.
pub(crate) fn suspend() {
    _ = process::kill_current_process_group(Signal::STOP);
}

/// Calls `leave` when this process is about to stop, or finds itself in the background. When the
/// process is in the foreground again, calls `come_back` with the result of `leave`.
pub(crate) fn on_job_control<T: 'static>(leave: fn() -> T, come_back: fn(T)) -> io::Result<()> {
    let mut signals = Signals::new([SIGTSTP, SIGCONT])?;
    std::thread::spawn(move || {
        let mut saved_state = None;
        while let Some(signal) = signals.forever().next() {
            if signal == SIGCONT {
                // SIGSTOP cannot be handled, so after it this is the first chance to call `leave`.
                let saved_state = saved_state.take().unwrap_or_else(leave);
                await_foreground(&mut signals);
                come_back(saved_state);
            } else if can_suspend() {
                saved_state.get_or_insert_with(leave);
                _ = raise(SIGSTOP);
            }
        }
    });
    Ok(())
}

/// Waits until this process is in the foreground. It polls, because `fg` need not signal a job that is running.
fn await_foreground(signals: &mut Signals) {
    while !is_foreground_of(io::stdout()) {
        std::thread::sleep(POLL_INTERVAL);
        if signals.pending().any(|signal| signal == SIGTSTP) {
            _ = raise(SIGSTOP);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::innermost_id;

    #[test]
    fn the_last_id_is_the_one_in_our_namespace() {
        let status = "NSpid:\t900\t2\nNSpgid:\t880\t0\nNSsid:\t700\n";
        assert_eq!(innermost_id(status, "NSpgid:"), Some("0"));
        assert_eq!(innermost_id(status, "NSsid:"), Some("700"));
        assert_eq!(innermost_id("", "NSsid:"), None);
    }
}
