//! Takes over the terminal, and restores it on exit, on a panic and on suspension.
//!
//! The state is in statics, because signal handlers and the panic hook need it too.

pub(super) mod external;

use std::io::{self, BufWriter, IsTerminal as _, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste, Event};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use parking_lot::{Mutex, MutexGuard};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};

use super::input::{LoopInput, Navigation};
use crate::platform::terminal as system;

/// Whether the terminal is in raw mode and on the alternate screen.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);
/// Sends input to the current screen. A blocked read cannot be interrupted, so one reader thread
/// serves all screens.
static INPUT_SENDER: Mutex<Option<Sender<LoopInput>>> = Mutex::new(None);
/// Whether the terminal reports mouse events.
static HAS_MOUSE: AtomicBool = AtomicBool::new(false);
/// Held by whoever reads the keyboard.
static KEYBOARD: Mutex<()> = Mutex::new(());
/// Held while another program needs the keyboard, so that the reader thread does not take it again.
static KEYBOARD_WANTED: Mutex<()> = Mutex::new(());
/// Whether the user's editor has the terminal. It stays set until the next key, because a signal
/// that was meant for the editor may be noticed after the editor has exited.
static EDITOR_HAS_TERMINAL: AtomicBool = AtomicBool::new(false);
/// Held while the screen is drawn on, taken or restored.
static SCREEN: Mutex<()> = Mutex::new(());
/// Whether the process is suspended, and must take the terminal again when it is resumed.
static IS_SUSPENDED: AtomicBool = AtomicBool::new(false);
/// Whether the screen no longer shows the last frame.
static IS_STALE: AtomicBool = AtomicBool::new(false);
static START_LISTENING: Once = Once::new();

/// Whether there is a terminal to draw on.
pub(crate) fn is_available() -> bool {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Whether the interface has the terminal now.
pub(crate) fn is_on_screen() -> bool {
    IS_TAKEN.load(Ordering::SeqCst)
}

/// Whether the user's editor has the terminal, or just had it.
pub(super) fn editor_has_terminal() -> bool {
    EDITOR_HAS_TERMINAL.load(Ordering::SeqCst)
}

type BufferedBackend = CrosstermBackend<BufWriter<Box<dyn Write + Send>>>;

/// Holds the terminal, and restores it when dropped.
pub(super) struct TerminalGuard(Terminal<BufferedBackend>);

impl TerminalGuard {
    /// Switches to the alternate screen and starts to send the user's input to `input_sender`.
    pub(super) fn enter(input_sender: Sender<LoopInput>) -> io::Result<Self> {
        let guard = Self(Terminal::new(backend(io::stdout()))?);
        *INPUT_SENDER.lock() = Some(input_sender);
        let _screen = SCREEN.lock();
        take()?;
        START_LISTENING.call_once(start_listening);
        Ok(guard)
    }

    /// Restores the terminal and stops reading the keyboard while `run_editor` runs.
    pub(super) fn release_for_editor<T>(
        &mut self,
        run_editor: impl FnOnce() -> T,
    ) -> io::Result<T> {
        let _wanted = KEYBOARD_WANTED.lock();
        let _keyboard = loop {
            // The reader thread releases the keyboard only after an event.
            system::wake_reader();
            if let Some(keyboard) = KEYBOARD.try_lock_for(Duration::from_millis(20)) {
                break keyboard;
            }
        };
        EDITOR_HAS_TERMINAL.store(true, Ordering::SeqCst);
        release();
        let result = run_editor();
        let _screen = SCREEN.lock();
        take().map(|()| result)
    }

    pub(super) fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let _screen = SCREEN.lock();
        // The shell's prompt may be on the screen, or the message of another thread's panic.
        if !is_on_screen() {
            return Ok(());
        }
        if IS_STALE.swap(false, Ordering::SeqCst) {
            execute!(io::stdout(), terminal::Clear(terminal::ClearType::All))?;
            // Forgets the last frame, so that this one is drawn in full.
            self.0.swap_buffers();
        }
        self.0.draw(render).map(drop)
    }
}

impl Drop for TerminalGuard {
    fn drop(&mut self) {
        release();
        // ratatui shows the cursor once more, and panics if the terminal is gone and stderr with it.
        *self.0.backend_mut() = backend(io::sink());
    }
}

fn backend(output: impl Write + Send + 'static) -> BufferedBackend {
    CrosstermBackend::new(BufWriter::new(Box::new(output)))
}

/// Restores the terminal and stops the process until the shell resumes it.
/// Returns whether that was possible.
pub(super) fn suspend() -> bool {
    let is_possible = is_on_screen() && system::can_suspend();
    if is_possible {
        restore_for_suspension();
        system::suspend();
    }
    is_possible
}

/// Turns the terminal's reports of buttons, drags and the wheel on or off.
pub(super) fn capture_mouse(is_wanted: bool) {
    if IS_TAKEN.load(Ordering::SeqCst) && HAS_MOUSE.swap(is_wanted, Ordering::SeqCst) != is_wanted {
        _ = system::report_mouse(is_wanted);
    }
}

/// Sends text to the terminal's clipboard with OSC 52, which also works over SSH.
pub(super) fn copy(text: &str) {
    if IS_TAKEN.load(Ordering::SeqCst) {
        _ = execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text));
    }
}

fn send(input: LoopInput) {
    if let Some(input_sender) = &*INPUT_SENDER.lock() {
        _ = input_sender.send(input);
    }
}

/// Starts the reader thread, and installs the handlers for panics, hang-ups and job control.
fn start_listening() {
    let leave = || send(LoopInput::Leave(Navigation::Interrupted));
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        restore();
        report_panic(panic);
        leave();
    }));
    std::thread::spawn(move || {
        while let Ok(event) = read_event() {
            if let Some(event) = event {
                send(LoopInput::Terminal(event));
            }
        }
        leave();
    });
    system::on_loss(leave);
    if let Err(error) = system::on_job_control(before_suspend, after_resume) {
        tracing::warn!(%error, "the screen cannot be restored after a suspension");
    }
}

fn read_event() -> io::Result<Option<Event>> {
    // Waits until no other program needs the keyboard.
    drop(KEYBOARD_WANTED.lock());
    let _keyboard = KEYBOARD.lock();
    let event = system::read_event()?;
    if event.as_ref().is_some_and(Event::is_key) {
        EDITOR_HAS_TERMINAL.store(false, Ordering::SeqCst);
    }
    Ok(event)
}

/// Restores the terminal for a suspension. Returns whether it must be taken again on resuming.
fn restore_for_suspension() -> bool {
    let _screen = SCREEN.lock();
    IS_SUSPENDED.fetch_or(is_on_screen(), Ordering::SeqCst);
    restore();
    IS_SUSPENDED.load(Ordering::SeqCst)
}

/// Restores the terminal before the process stops. The returned lock keeps the reader thread
/// waiting, because a job in the background is stopped if it reads the keyboard.
fn before_suspend() -> Option<MutexGuard<'static, ()>> {
    if !restore_for_suspension() {
        return None;
    }
    let wanted = KEYBOARD_WANTED.try_lock();
    system::wake_reader();
    wanted
}

fn after_resume(_wanted: Option<MutexGuard<()>>) {
    let _screen = SCREEN.lock();
    if IS_SUSPENDED.swap(false, Ordering::SeqCst) {
        // The size may have changed meanwhile. The event also causes a redraw.
        send(match take().and_then(|()| terminal::size()) {
            Ok((columns, rows)) => LoopInput::Terminal(Event::Resize(columns, rows)),
            Err(_) => LoopInput::Leave(Navigation::Interrupted),
        });
    }
}

/// Restores the terminal, and does not take it again when the process is resumed.
fn release() {
    let _screen = SCREEN.lock();
    IS_SUSPENDED.store(false, Ordering::SeqCst);
    restore();
}

fn take() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    IS_TAKEN.store(true, Ordering::SeqCst);
    IS_STALE.store(true, Ordering::SeqCst);
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)
}

/// Undoes [`take`]. Errors are ignored, because they mean that the terminal is gone.
fn restore() {
    capture_mouse(false);
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        _ = execute!(
            io::stdout(),
            DisableBracketedPaste,
            LeaveAlternateScreen,
            cursor::Show
        );
        _ = terminal::disable_raw_mode();
    }
}
