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

/// Where a recording goes unless the user says: named so that it sorts by time.
pub(crate) fn recording_path(header: &Header) -> Option<PathBuf> {
    let started = header.started.split('.').next()?.replace(':', "");
    Some(data_dir()?.join("recordings").join(format!("{started}Z.jsonl")))
}
