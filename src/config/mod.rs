//! Where mcptick keeps its files, and the servers in its own and the hosts' config files.

mod calls;
mod definition;
mod entry;
mod entry_reader;
mod env_file;
mod error;
mod file;
mod hosts;
mod last_arguments;
mod parsed;
pub(crate) mod pasted;
pub(crate) mod plugins;
mod rewrite;
mod server;
mod servers;
mod settings;
mod stored;
mod template;
#[cfg(test)]
mod tests;
mod tree;
mod wrap;

use std::path::{Path, PathBuf};

use directories::ProjectDirs;

pub(crate) use self::calls::{SavedCall, SavedCalls};
pub(crate) use self::entry::ResolvedServer;
pub(crate) use self::error::{ConfigError, ConfigErrors, ConfigLocation};
pub(crate) use self::hosts::{
    ClaudeApprovals, ConfigScope, HostContext, HostEnvironment, OPENCODE_CONTENT,
};
pub(crate) use self::last_arguments::LastArguments;
pub(crate) use self::server::ConfiguredServer;
pub(crate) use self::servers::{ConfiguredServers, ServerSearch};
pub(crate) use self::settings::{Setting, settings_path, theme_files};
pub(crate) use self::stored::{
    backups, data_size, recording_directories, recordings, recordings_in, remembered_arguments,
};
pub(crate) use self::wrap::{CommandChange, ConfigEdits};
use crate::recording::Header;
use crate::recording::redact;

/// The directory for recordings and logs; `None` if the user has no home.
pub(crate) fn data_dir() -> Option<PathBuf> {
    directory(ProjectDirs::data_local_dir)
}

/// The directory that holds `config.toml`.
fn config_dir() -> Option<PathBuf> {
    directory(ProjectDirs::config_dir)
}

fn directory(usual: fn(&ProjectDirs) -> &Path) -> Option<PathBuf> {
    match std::env::var_os("MCPTICK_HOME").filter(|home| !home.is_empty()) {
        Some(home) => Some(home.into()),
        None => ProjectDirs::from("", "", "mcptick").map(|dirs| usual(&dirs).to_owned()),
    }
}

/// Where a recording goes without `--record`.
pub(crate) fn recording_path(header: &Header) -> Option<PathBuf> {
    Some(data_dir()?.join("recordings").join(recording_name(header)))
}

/// A file name that sorts by time.
pub(crate) fn recording_name(header: &Header) -> String {
    let started = header.started.format("%FT%H%M%S").unwrap_or_default();
    format!("{started}Z.jsonl")
}

/// The directories that differ between machines, each with the name that a test file has for it.
/// The project is the Git repository around the working directory, or else that directory.
pub(crate) fn portable_directories() -> Vec<(&'static str, String)> {
    let working = std::env::current_dir().unwrap_or_default();
    let repository = repository_root(&working);
    let home = std::env::home_dir().unwrap_or_default();
    [
        ("project", repository.unwrap_or(&working)),
        ("home", home.as_path()),
    ]
    .into_iter()
    // The root directory would match every path.
    .filter(|(_, path)| path.parent().is_some())
    .filter_map(|(name, path)| Some((name, path.to_str()?.to_owned())))
    .collect()
}

/// The top of the Git work tree that holds `directory`.
fn repository_root(directory: &Path) -> Option<&Path> {
    directory
        .ancestors()
        .find(|parent| parent.join(".git").exists())
}

/// Words as one line for a shell, with credentials masked.
pub(crate) fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    crate::platform::shell::join(redact::command(words).iter().map(String::as_str))
}
