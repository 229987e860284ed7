//! Being asked to stop, by a key, by another process or by the loss of the terminal.

use std::io;

use super::signal::{HANG_UP, INTERRUPT, QUIT, TERMINATE};
use super::system::signals::{Signals, is_ignored};

/// The signals that ask this program to stop. While one of these exists, they no longer kill it.
pub(crate) struct StopSignals(Signals);

impl StopSignals {
    pub(crate) fn listen() -> io::Result<Self> {
        // `nohup` asks us to outlive the terminal.
        let hang_up = Some(HANG_UP).filter(|signal| !is_ignored(*signal));
        Signals::listen([INTERRUPT, QUIT, TERMINATE].into_iter().chain(hang_up)).map(Self)
    }

    pub(crate) async fn next(&mut self) {
        self.0.next().await;
    }

    /// Waits for one that asks to cut a shutdown short. A hang-up never does, because a terminal
    /// that closes may send two, and may be missed before either comes.
    pub(crate) async fn impatience(&mut self) {
        while self.0.next().await == HANG_UP {}
    }

    /// Waits for one, and says whether it is of a kind that a key sends.
    pub(crate) async fn next_is_from_keyboard(&mut self) -> bool {
        matches!(self.0.next().await, INTERRUPT | QUIT)
    }
}
