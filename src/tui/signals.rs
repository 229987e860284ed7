//! Turns the signals that stop a program into an input.

use std::sync::mpsc::Sender;

use tokio_util::task::AbortOnDropHandle;

use super::input::{LoopInput, Navigation};
use super::terminal;
use crate::platform::StopSignals;

/// Ends the screen at the first stop signal, unless the returned handle has been dropped by then.
pub(super) fn stop_on(
    mut signals: StopSignals,
    input_sender: Sender<LoopInput>,
) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        // While the user's own editor has the terminal, ctrl-c is meant for that editor.
        while signals.next_is_from_keyboard().await && terminal::editor_has_terminal() {}
        _ = input_sender.send(LoopInput::Leave(Navigation::Interrupted));
    }))
}
