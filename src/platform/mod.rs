//! Everything that depends on the operating system. Only Unix is implemented.

pub(crate) mod relay;

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
use rustix::process::{Pid, Signal};
use tokio::signal::unix::{self, SignalKind};

/// Options that create a file which only its owner can read.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Creates a directory and its parents, for their owner alone.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Reads without moving the file's cursor, so that threads can share one handle.
pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

/// What a standard stream is connected to.
pub(crate) fn metadata_of(stream: impl AsFd) -> io::Result<Metadata> {
    File::from(stream.as_fd().try_clone_to_owned()?).metadata()
}

/// Whether they are one file, under whatever names and links.
pub(crate) fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Whether an open file has lost its last name, or never had one.
pub(crate) fn is_nameless(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
}

/// How many bytes written to a pipe still wait for its reader; zero where the system won't say.
pub(crate) fn unread_bytes(pipe: impl AsFd) -> u64 {
    rustix::io::ioctl_fionread(pipe).unwrap_or(0)
}

/// Shows a web address in the user's browser, which `BROWSER` may name. Says whether one started.
pub(crate) fn open_browser(url: &url::Url) -> bool {
    let system = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let opener = std::env::var_os("BROWSER").filter(|name| !name.is_empty());
    let mut command = std::process::Command::new(opener.unwrap_or(system.into()));
    command.arg(url.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // An opener would run other schemes as programs.
    let started = matches!(url.scheme(), "http" | "https").then(|| command.spawn().ok()).flatten();
    started.map(|mut opener| std::thread::spawn(move || opener.wait())).is_some()
}

/// The signal that ended a process.
pub(crate) fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// A signal as people know it: `SIGTERM`, or `signal 40`.
pub(crate) fn signal_name(number: i32) -> String {
    let name = match Signal::from_named_raw(number) {
        Some(Signal::HUP) => "SIGHUP",
        Some(Signal::INT) => "SIGINT",
        Some(Signal::QUIT) => "SIGQUIT",
        Some(Signal::ILL) => "SIGILL",
        Some(Signal::ABORT) => "SIGABRT",
        Some(Signal::FPE) => "SIGFPE",
        Some(Signal::KILL) => "SIGKILL",
        Some(Signal::SEGV) => "SIGSEGV",
        Some(Signal::PIPE) => "SIGPIPE",
        Some(Signal::TERM) => "SIGTERM",
        _ => return format!("signal {number}"),
    };
    name.to_owned()
}

pub(crate) type Child = Box<dyn ChildWrapper>;

/// A child and all that it starts. Dropping the group kills what is left of it.
pub(crate) struct ProcessGroup(Option<Pid>);

impl ProcessGroup {
    pub(crate) const TERMINATE: i32 = Signal::TERM.as_raw();
    pub(crate) const KILL: i32 = Signal::KILL.as_raw();

    pub(crate) fn spawn(command: tokio::process::Command) -> io::Result<(Child, Self)> {
        // A session of its own also takes /dev/tty away, through which it could draw on our screen.
        let child = CommandWrap::from(command).wrap(ProcessSession).spawn()?.into_inner();
        let leader = child.id().and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        Ok((child, Self(leader)))
    }

    pub(crate) fn signal(&self, number: i32) {
        if let (Some(leader), Some(signal)) = (self.0, Signal::from_named_raw(number)) {
            // It fails only when the group is already gone.
            _ = rustix::process::kill_process_group(leader, signal);
        }
    }

    pub(crate) fn is_empty(&mut self) -> bool {
        // Forget an empty group, because the system may give its number to another.
        self.0 = self.0.filter(|pid| rustix::process::test_kill_process_group(*pid).is_ok());
        self.0.is_none()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Self::KILL);
    }
}

/// The signals that ask this program to stop. While one of these exists, they no longer kill it.
pub(crate) struct StopSignals([unix::Signal; 4]);

impl StopSignals {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self([
            unix::signal(SignalKind::interrupt())?,
            unix::signal(SignalKind::terminate())?,
            unix::signal(SignalKind::hangup())?,
            unix::signal(SignalKind::quit())?,
        ]))
    }

    pub(crate) async fn next(&mut self) {
        self.next_is_from_keyboard().await;
    }

    /// Waits for one, and says whether it is of a kind that a key sends.
    pub(crate) async fn next_is_from_keyboard(&mut self) -> bool {
        let [interrupt, terminate, hangup, quit] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => true,
            _ = terminate.recv() => false,
            _ = hangup.recv() => false,
            _ = quit.recv() => true,
        }
    }
}

/// Tells this process that its terminal has another size, which ends a wait for a key.
pub(crate) fn announce_resize() {
    _ = signal_hook::low_level::raise(Signal::WINCH.as_raw());
}

/// The signals with which a process is ended from outside, as opposed to those of a fault in it.
pub(crate) const ENDING_SIGNALS: [i32; 5] = [
    Signal::HUP.as_raw(),
    Signal::INT.as_raw(),
    Signal::KILL.as_raw(),
    Signal::PIPE.as_raw(),
    Signal::TERM.as_raw(),
];
