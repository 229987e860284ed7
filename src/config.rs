//! Where mcptick keeps its files.

use std::path::PathBuf;

use directories::ProjectDirs;

use crate::recording::Header;

/// The directory for recordings and logs; `None` if the user has no home.
pub(crate) fn data_dir() -> Option<PathBuf> {
    match std::env::var_os("MCPTICK_HOME").filter(|home| !home.is_empty()) {
        Some(home) => Some(home.into()),
        None => ProjectDirs::from("", "", "mcptick").map(|dirs| dirs.data_local_dir().to_owned()),
    }
}

/// Where a recording goes unless the user says.
pub(crate) fn recording_path(header: &Header) -> Option<PathBuf> {
    Some(data_dir()?.join("recordings").join(recording_name(header)))
}

/// A file name that sorts by time.
pub(crate) fn recording_name(header: &Header) -> String {
    format!("{}Z.jsonl", header.started.split('.').next().unwrap_or_default().replace(':', ""))
}

/// The files in the directories where recordings go.
pub(crate) fn recordings() -> impl Iterator<Item = PathBuf> {
    // SDKs start a server with little more than HOME, so a proxy may not see XDG_DATA_HOME.
    let is_moved = std::env::var_os("MCPTICK_HOME").is_some_and(|home| !home.is_empty());
    let by_home_alone =
        std::env::home_dir().filter(|_| !is_moved).map(|home| home.join(".local/share/mcptick"));
    let mut directories: Vec<_> = [data_dir(), by_home_alone]
        .into_iter()
        .flatten()
        .filter_map(|data| data.join("recordings").canonicalize().ok())
        .collect();
    directories.dedup();
    let files = directories
        .into_iter()
        .filter_map(|directory| directory.read_dir().ok())
        .flatten()
        .flatten();
    files
        .map(|file| file.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))
}
