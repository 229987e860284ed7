//! Being asked to stop, by a key, by another process or by the loss of the terminal.

use std::io;

use super::signal::{HANG_UP, INTERRUPT, QUIT, TERMINATE};
use super::system::signals::{Signals, is_ignored};

/// The signals that ask this program to stop. While one of these exists, they no longer kill it.
pub(crate) struct StopSignals {
    signals: Signals,
    is_first: bool,
}

impl StopSignals {
    pub(crate) fn listen() -> io::Result<Self> {
        // `nohup` asks us to outlive the terminal.
        let hang_up = Some(HANG_UP).filter(|signal| !is_ignored(*signal));
        let signals = Signals::listen([INTERRUPT, QUIT, TERMINATE].into_iter().chain(hang_up))?;
        Ok(Self { signals, is_first: true })
    }

    /// Waits for one. A hang-up never counts as a second, because a terminal that closes sends two.
    pub(crate) async fn next(&mut self) {
        while self.signals.next().await == HANG_UP && !self.is_first {}
        self.is_first = false;
    }

    /// Waits for one, and says whether it is of a kind that a key sends.
    pub(crate) async fn next_is_from_keyboard(&mut self) -> bool {
        matches!(self.signals.next().await, INTERRUPT | QUIT)
    }
}
