//! Runs mcptick on a pseudo-terminal, as a person does. An emulator turns the output into a screen.

use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Instant;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::Signal;

use super::{Sandbox, TIMEOUT, process};

const ROWS: u16 = 45;
const COLUMNS: u16 = 160;
/// The escape that hides the cursor. The TUI ends each frame with it.
const END_OF_FRAME: &str = "\x1b[?25l";
const LEAVE_ALTERNATE_SCREEN: &str = "\x1b[?1049l";

/// A running program with its keyboard and its screen.
pub(crate) struct Terminal<'a> {
    sandbox: &'a Sandbox,
    child: Box<dyn Child + Send + Sync>,
    pty: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    emulator: vt100::Parser,
    received: Vec<u8>,
    initial_modes: String,
}

/// What a terminal saw, once mcptick has left it.
pub(crate) struct Transcript {
    /// What stays on the screen.
    pub(crate) screen: String,
    /// All that was written, escapes included.
    pub(crate) raw: String,
}

impl<'a> Terminal<'a> {
    pub(super) fn start(sandbox: &'a Sandbox, command: &Command) -> Self {
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        builder.env_clear();
        for (name, value) in command.get_envs() {
            builder.env(name, value.unwrap());
        }

        let size = PtySize {
            rows: ROWS,
            cols: COLUMNS,
            ..PtySize::default()
        };
        let pair = native_pty_system().openpty(size).unwrap();
        let mut reader = pair.master.try_clone_reader().unwrap();
        let (chunks, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(read @ 1..) = reader.read(&mut buffer) {
                if chunks.send(buffer[..read].to_vec()).is_err() {
                    break;
                }
            }
        });
        Self {
            sandbox,
            initial_modes: modes(&*pair.master),
            child: pair.slave.spawn_command(builder).unwrap(),
            keyboard: pair.master.take_writer().unwrap(),
            pty: pair.master,
            output,
            emulator: emulator(),
            received: Vec::new(),
        }
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub(crate) fn signal(&self, which: Signal) {
        process::signal(self.child.process_id().unwrap(), which).unwrap();
    }

    /// Waits for a line that has all of `phrases`.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, phrases: &[&str]) {
        self.wait_until(&format!("a line with {phrases:?}"), |screen| {
            screen
                .lines()
                .any(|line| phrases.iter().all(|phrase| line.contains(phrase)))
        });
    }

    /// Waits for a screen that meets `condition`, and returns it. Output is replayed piece by
    /// piece, so a test that falls behind still sees what was shown only briefly.
    #[track_caller]
    pub(crate) fn wait_until(&mut self, what: &str, condition: impl Fn(&str) -> bool) -> String {
        let started = Instant::now();
        loop {
            let screen = text_of(&self.emulator);
            if condition(&screen) {
                return screen;
            }
            assert!(self.receive(started).is_ok(), "never saw {what}:\n{screen}");
        }
    }

    #[track_caller]
    pub(crate) fn quit(mut self) -> Transcript {
        self.press("q");
        self.finish(0)
    }

    /// Waits for the exit with `code`, and checks that the terminal is as it was found and that no
    /// process is left.
    #[track_caller]
    pub(crate) fn finish(mut self, code: u32) -> Transcript {
        let started = Instant::now();
        let end = std::iter::repeat_with(|| self.receive(started)).find_map(Result::err);
        let screen = text_of(&self.emulator);
        assert_eq!(
            end,
            Some(RecvTimeoutError::Disconnected),
            "mcptick still runs:\n{screen}"
        );
        let status = self.child.wait().unwrap();
        assert_eq!(
            (status.exit_code(), status.signal()),
            (code, None),
            "{screen}"
        );

        self.assert_is_restored();
        self.sandbox.assert_no_process_is_left();
        Transcript {
            screen,
            raw: String::from_utf8(self.received).unwrap(),
        }
    }

    #[track_caller]
    pub(crate) fn assert_is_restored(&self) {
        let state = self.emulator.screen();
        assert!(!state.alternate_screen() && !state.hide_cursor() && !state.bracketed_paste());
        assert_eq!(state.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(modes(&*self.pty), self.initial_modes);
    }

    /// Closes the window, and waits until no process is left.
    #[track_caller]
    pub(crate) fn close(self) {
        let Self {
            sandbox,
            mut child,
            pty,
            keyboard,
            output,
            ..
        } = self;
        let mut screen = File::options()
            .write(true)
            .open(pty.tty_name().unwrap())
            .unwrap();
        drop((output, keyboard));
        // The thread that reads the output holds the terminal open until it gets another byte.
        screen.write_all(b"\0").unwrap();
        drop((screen, pty));
        sandbox.assert_no_process_is_left();
        child.wait().unwrap();
    }

    fn receive(&mut self, started: Instant) -> Result<(), RecvTimeoutError> {
        let left = TIMEOUT
            .checked_sub(started.elapsed())
            .ok_or(RecvTimeoutError::Timeout)?;
        let chunk = self.output.recv_timeout(left)?;
        self.emulator.process(&chunk);
        self.received.extend(chunk);
        Ok(())
    }
}

impl Transcript {
    /// The text of each frame that the TUI drew.
    pub(crate) fn frames(&self) -> Vec<String> {
        let mut emulator = emulator();
        let frames = self
            .raw
            .split_inclusive(END_OF_FRAME)
            .filter(|frame| frame.ends_with(END_OF_FRAME));
        let show = |frame: &str| {
            emulator.process(frame.as_bytes());
            text_of(&emulator)
        };
        frames.map(show).collect()
    }

    /// The TUI's last frame. Unlike a screen caught on the way, it is never half drawn.
    pub(crate) fn last_frame(&self) -> String {
        let mut emulator = emulator();
        emulator.process(
            self.raw
                .split_once(LEAVE_ALTERNATE_SCREEN)
                .unwrap()
                .0
                .as_bytes(),
        );
        text_of(&emulator)
    }
}

fn emulator() -> vt100::Parser {
    vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0)
}

fn text_of(emulator: &vt100::Parser) -> String {
    emulator.screen().contents()
}

/// The settings that raw mode changes.
fn modes(pty: &dyn MasterPty) -> String {
    let termios = pty.get_termios().unwrap();
    format!(
        "{:?}",
        (
            termios.input_flags,
            termios.output_flags,
            termios.local_flags
        )
    )
}
