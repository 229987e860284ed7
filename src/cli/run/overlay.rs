//! What `run` adds to a host's command, and what it must know about each host to do so.

use std::ffi::OsString;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::{env, fs};

use tempfile::TempPath;
use url::Url;

use crate::analysis::hosts::HostId;
use crate::cli::host_process;
use crate::client::Command;
use crate::config::{ConfiguredServer, ConfiguredServers, HostContext};
use crate::platform::inspect;

/// The name of an overlay's file starts with this, and then the pid of `run`.
const FILE_PREFIX: &str = "mcptick-run-";
/// The variables that name the network's HTTP proxy, which is not a proxy of mcptick.
const PROXY_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];

/// What differs between hosts.
pub(super) trait HostAdapter {
    /// The servers that the host would start with this command line.
    fn servers(&self) -> ConfiguredServers;

    /// Why a server must be left without a proxy, as a clause that can follow "because".
    fn obstacle(&self, server: &ConfiguredServer) -> Option<String>;

    /// The servers outside [`Self::servers`] that get no proxy. Each has its name, and a reason as
    /// from [`Self::obstacle`].
    fn direct_servers(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Whether the host is told a proxy's URL in place of the server's. The host's OAuth login is
    /// bound to the server's URL, so that login then no longer works.
    fn replaces_urls(&self) -> bool;

    /// The additions that send the host to the proxies of `servers`.
    fn overlay(&self, servers: &[ProxiedEntry]) -> io::Result<Overlay>;
}

/// A server of the host, and the way to its proxy.
pub(super) struct ProxiedEntry {
    pub(super) server: ConfiguredServer,
    pub(super) route: Route,
}

/// How the host reaches a server's proxy.
pub(super) enum Route {
    /// The words to put before the server's command.
    Stdio { proxy: Vec<String> },
    /// The server's URL, and the same URL with the proxy's origin.
    Http { real: Url, local: Url },
}

impl ProxiedEntry {
    /// For a stdio server: `proxy`, and then the server's command as it is written.
    pub(super) fn command_behind(&self, proxy: &[String]) -> Vec<String> {
        [proxy, &self.server.own_words().unwrap_or_default()].concat()
    }
}

/// The host's command line as the user gave it, with the directory and variables that it gets.
pub(super) struct HostCommand {
    /// The words before the host's program, such as `npx -y`.
    pub(super) launcher: Vec<String>,
    /// The host's program, script or package, and its arguments.
    pub(super) words: Vec<String>,
    pub(super) context: HostContext,
}

impl HostCommand {
    pub(super) fn new(host: HostId, mut words: Vec<String>, context: HostContext) -> Self {
        let own_words = words.split_off(host_process::position_of(host, &words));
        Self {
            launcher: words,
            words: own_words,
            context,
        }
    }

    /// The words before `--`, after which the host reads no options.
    pub(super) fn options(&self) -> &[String] {
        self.words
            .split(|word| word == "--")
            .next()
            .unwrap_or_default()
    }

    pub(super) fn has_option(&self, names: &[&str]) -> bool {
        let mut options = self
            .options()
            .iter()
            .filter_map(|word| word.split('=').next());
        options.any(|option| names.contains(&option))
    }

    /// The value after each use of an option, written as `NAME VALUE` or `NAME=VALUE`.
    pub(super) fn values(&self, names: &[&str]) -> Vec<&str> {
        let mut values = Vec::new();
        let mut words = self.options().iter();
        while let Some(word) = words.next() {
            if names.contains(&word.as_str()) {
                values.extend(words.next().map(String::as_str));
            } else if let Some((name, value)) = word.split_once('=')
                && names.contains(&name)
            {
                values.push(value);
            }
        }
        values
    }

    /// The value of an environment variable, unless it is empty.
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        let value = self.context.variable(name)?;
        if value.is_empty() { None } else { Some(value) }
    }

    /// The context of a host that is told to work in `directory`.
    pub(super) fn context_in(&self, directory: Option<&str>) -> HostContext {
        let mut context = self.context.clone();
        if let Some(directory) = directory {
            let joined = context.directory.join(directory);
            context.directory = joined.canonicalize().unwrap_or(joined);
        }
        context
    }
}

/// Additions to a host's command.
#[derive(Default)]
pub(super) struct Overlay {
    pub(super) arguments: Vec<String>,
    /// How many of the host's own arguments stay before `arguments`.
    pub(super) position: usize,
    pub(super) variables: Vec<(String, String)>,
    /// A file that the additions name. It is removed when this value is dropped.
    file: Option<TempPath>,
}

impl Overlay {
    pub(super) fn set_variable(&mut self, name: &str, value: impl Into<String>) {
        self.variables.push((name.to_owned(), value.into()));
    }

    /// Writes a temporary file that only the user can read, and returns its path.
    pub(super) fn write_file(&mut self, suffix: &str, text: &str) -> io::Result<PathBuf> {
        remove_files_of_killed_runs(&env::temp_dir());
        let mut file = tempfile::Builder::new()
            .prefix(&format!("{FILE_PREFIX}{}-", std::process::id()))
            .suffix(suffix)
            .tempfile()?;
        file.write_all(text.as_bytes())?;
        Ok(self.file.insert(file.into_temp_path()).to_path_buf())
    }

    /// Keeps the host from sending its requests for our proxies to the network's HTTP proxy.
    pub(super) fn exempt_loopback(&mut self, command: &HostCommand) {
        let in_any_case = |name: &str| {
            let lower = command.variable(name);
            lower.or_else(|| command.variable(&name.to_uppercase()))
        };
        if PROXY_VARIABLES
            .iter()
            .all(|name| in_any_case(name).is_none())
        {
            return;
        }
        for name in ["no_proxy", "NO_PROXY"] {
            match command.variable(name).or_else(|| in_any_case("no_proxy")) {
                Some("*") => {}
                Some(exempt) => self.set_variable(name, format!("{exempt},127.0.0.1")),
                None => self.set_variable(name, "127.0.0.1"),
            }
        }
    }

    /// The user's command with these additions. `typed` has the words of `host` as the user gave
    /// them, which need not be UTF-8.
    pub(super) fn apply(&self, host: &HostCommand, typed: &[OsString]) -> Command {
        let mut words = typed.iter();
        let mut command = Command::new(words.next().cloned().unwrap_or_default())
            .args(words.by_ref().take(host.launcher.len() + self.position))
            .args(&self.arguments)
            .args(words);
        for (name, value) in &self.variables {
            command = command.env(name, value);
        }
        command
    }
}

/// A `run` that is killed leaves its overlay's file behind, which may hold a config's secrets.
fn remove_files_of_killed_runs(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let owner = pid_in(&entry.file_name().to_string_lossy());
        if owner.is_some_and(|pid| inspect::started_process(pid).is_none()) {
            _ = fs::remove_file(entry.path());
        }
    }
}

fn pid_in(file_name: &str) -> Option<u32> {
    let (pid, _) = file_name.strip_prefix(FILE_PREFIX)?.split_once('-')?;
    pid.parse().ok()
}
