//! The files that accumulate in the data directory: recordings, backups and remembered arguments.

use std::fs;
use std::path::{Path, PathBuf};

/// The deepest files are `arguments/SERVER/TOOL.json`.
const MAX_DEPTH: usize = 3;

/// The files in the directories where recordings go.
pub(crate) fn recordings() -> impl Iterator<Item = PathBuf> {
    recording_directories()
        .into_iter()
        .flat_map(|directory| recordings_in(&directory))
}

/// The directories where recordings go, as far as they exist.
pub(crate) fn recording_directories() -> Vec<PathBuf> {
    let mut directories: Vec<_> = data_dirs()
        .into_iter()
        .filter_map(|data| data.join("recordings").canonicalize().ok())
        .collect();
    directories.dedup();
    directories
}

/// The files in `directory` that are named like recordings.
pub(crate) fn recordings_in(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(directory).filter(|path| has_extension(path, "jsonl"))
}

/// The copies of config files that `wrap` has made.
pub(crate) fn backups() -> Vec<PathBuf> {
    let files = data_dirs()
        .into_iter()
        .flat_map(|data| entries(&data.join("backups")));
    files.filter(|path| is_named_by_hash(path)).collect()
}

/// The files that hold the last arguments of a tool, and those that were set aside as damaged.
pub(crate) fn remembered_arguments() -> Vec<PathBuf> {
    let servers = data_dirs()
        .into_iter()
        .flat_map(|data| entries(&data.join("arguments")));
    let files = servers
        .filter(|server| !server.is_symlink())
        .flat_map(|server| entries(&server));
    files.filter(|path| is_named_by_hash(path)).collect()
}

/// The size of all files in the data directory, in bytes.
pub(crate) fn data_size() -> u64 {
    data_dirs()
        .iter()
        .map(|data| size_of(data, MAX_DEPTH))
        .sum()
}

fn size_of(path: &Path, depth: usize) -> u64 {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => metadata.len(),
        Ok(_) if depth > 0 => entries(path).map(|entry| size_of(&entry, depth - 1)).sum(),
        _ => 0,
    }
}

/// The data directory, and the one that a proxy uses if it does not see `XDG_DATA_HOME`. SDKs
/// start a server with little more than `HOME`.
fn data_dirs() -> Vec<PathBuf> {
    let mut directories = Vec::from_iter(super::data_dir());
    if std::env::var_os("MCPTICK_HOME").is_none_or(|home| home.is_empty())
        && let Some(home) = std::env::home_dir()
    {
        directories.push(home.join(".local/share/mcptick"));
    }
    let mut existing: Vec<_> = directories
        .iter()
        .filter_map(|directory| directory.canonicalize().ok())
        .collect();
    existing.dedup();
    existing
}

/// The paths in `directory`. There are none if it cannot be read.
fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let listing = directory.read_dir().into_iter().flatten();
    listing.flatten().map(|entry| entry.path())
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension == wanted)
}

/// Our names for backups and arguments start with a hash. Any other file belongs to the user.
fn is_named_by_hash(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.get(..12)
        .is_some_and(|start| start.iter().all(u8::is_ascii_hexdigit))
}
