//! Taking over the terminal, and giving it back whatever happens.

use std::io::{self, BufWriter, IsTerminal as _, Stdout};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use crossterm::style::Print;
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use parking_lot::Mutex;
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};

use super::{Ending, Input};
use crate::platform;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);
/// That of the current screen. A blocked read cannot be ended, so one reader serves them all.
static INBOX: Mutex<Option<Sender<Input>>> = Mutex::new(None);
static HAS_MOUSE: AtomicBool = AtomicBool::new(false);
/// Held by whoever reads the keyboard.
static KEYBOARD: Mutex<()> = Mutex::new(());
/// Held while the keyboard is wanted for another program, so that the reader does not take it again.
static WANTED: Mutex<()> = Mutex::new(());
/// Stays set until the next key, because a signal is noticed some time after it was sent.
static IS_LENT: AtomicBool = AtomicBool::new(false);
static LISTEN: Once = Once::new();

/// Whether there is a terminal to draw on.
pub(crate) fn is_available() -> bool {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub(crate) fn is_on_screen() -> bool {
    IS_TAKEN.load(Ordering::SeqCst)
}

/// Whether another program has the terminal, or just had it.
pub(super) fn is_lent() -> bool {
    IS_LENT.load(Ordering::SeqCst)
}

/// The terminal, until this is dropped.
pub(super) struct Guard(Terminal<CrosstermBackend<BufWriter<Stdout>>>);

impl Guard {
    /// Switches to the alternate screen and starts to send the user's input to `inbox`.
    pub(super) fn enter(inbox: Sender<Input>) -> io::Result<Self> {
        let guard = Self(Terminal::new(CrosstermBackend::new(BufWriter::new(io::stdout())))?);
        *INBOX.lock() = Some(inbox);
        take()?;
        LISTEN.call_once(listen);
        Ok(guard)
    }

    /// Gives the terminal as it was found, keyboard included, to `borrower`.
    pub(super) fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        let _wanted = WANTED.lock();
        let _keyboard = loop {
            // The reader lets go of the keyboard only after an event.
            platform::announce_resize();
            if let Some(keyboard) = KEYBOARD.try_lock_for(Duration::from_millis(20)) {
                break keyboard;
            }
        };
        IS_LENT.store(true, Ordering::SeqCst);
        let had_mouse = HAS_MOUSE.load(Ordering::SeqCst);
        restore();
        let result = borrower();
        take()?;
        capture_mouse(had_mouse);
        execute!(io::stdout(), terminal::Clear(terminal::ClearType::All))?;
        // Forgets the last frame, so that the next is drawn in full.
        self.0.swap_buffers();
        Ok(result)
    }

    pub(super) fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> io::Result<()> {
        // After a panic in another thread, its message is on the screen and must stay.
        if is_on_screen() {
            self.0.draw(render)?;
        }
        Ok(())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        restore();
    }
}

/// Has the terminal report buttons, drags and the wheel, or keep them to itself.
pub(super) fn capture_mouse(is_wanted: bool) {
    if IS_TAKEN.load(Ordering::SeqCst) && HAS_MOUSE.swap(is_wanted, Ordering::SeqCst) != is_wanted {
        // crossterm's own command also asks for every movement, each of which would cost a frame.
        let modes = if is_wanted { "\x1b[?1002h\x1b[?1006h" } else { "\x1b[?1006l\x1b[?1002l" };
        _ = execute!(io::stdout(), Print(modes));
    }
}

/// Offers text to the clipboard of the terminal, wherever that runs.
pub(super) fn copy(text: &str) {
    if IS_TAKEN.load(Ordering::SeqCst) {
        _ = execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text));
    }
}

fn listen() {
    let send =
        |input| INBOX.lock().iter().zip([input]).for_each(|(inbox, input)| _ = inbox.send(input));
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        restore();
        report_panic(panic);
        send(Input::Leave(Ending::Interrupted));
    }));
    std::thread::spawn(move || {
        while let Ok(event) = read() {
            send(Input::Terminal(event));
        }
        send(Input::Leave(Ending::Interrupted));
    });
}

fn read() -> io::Result<Event> {
    drop(WANTED.lock());
    let _keyboard = KEYBOARD.lock();
    let event = event::read()?;
    if event.is_key() {
        IS_LENT.store(false, Ordering::SeqCst);
    }
    Ok(event)
}

fn take() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    IS_TAKEN.store(true, Ordering::SeqCst);
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)
}

/// Errors are ignored: they mean that the terminal is gone.
fn restore() {
    capture_mouse(false);
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        _ = terminal::disable_raw_mode();
    }
}
