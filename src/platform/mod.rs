//! Everything that depends on the operating system.
//!
//! `unix` and `windows` have the same items in files of the same names. The doc comments are in `unix`.

pub(crate) mod inspect;
mod own_path;
mod per_system;
mod search_path;
pub(crate) mod signal;
mod stop;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
#[cfg(any(windows, test))]
#[path = "windows/words.rs"]
mod windows_words;

use std::process::Stdio;

pub(crate) use own_path::path_as_called;
pub(crate) use per_system::{PerSystem, is_same_variable};
pub(crate) use search_path::search_path_before_uvx;
pub(crate) use stop::StopSignals;
pub(crate) use system::files::{
    FileId, Owner, WriterLock, create_private_dir, is_nameless, nameless_log, open_directory_lock,
    private_file, read_at,
};
pub(crate) use system::foreground::ForegroundChild;
pub(crate) use system::process::{ProcessGroup, code_and_signal, command, unread_bytes};
pub(crate) use system::proxied::ProxiedServer;
pub(crate) use system::signals::Signals;
pub(crate) use system::{background, dump_signal, local_socket, relay, shell, terminal};

/// A running child process.
pub(crate) type Child = Box<dyn process_wrap::tokio::ChildWrapper>;

/// Opens a URL in the user's browser, which `BROWSER` may name. Returns whether a browser started.
pub(crate) fn open_browser(url: &url::Url) -> bool {
    // For other schemes, the system's opener could run a program.
    if !matches!(url.scheme(), "http" | "https") {
        return false;
    }
    let named = std::env::var_os("BROWSER").filter(|name| !name.is_empty());
    let mut command = named.map_or_else(shell::opener, std::process::Command::new);
    command
        .arg(url.as_str())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let Ok(mut opener) = command.spawn() else {
        return false;
    };
    std::thread::spawn(move || opener.wait());
    true
}
