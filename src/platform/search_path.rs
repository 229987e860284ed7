//! The `PATH` for the programs that mcptick starts.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use super::own_path::path_as_called;

/// The user's own `PATH`, if `uvx` has changed it.
///
/// `uvx mcptick` puts a virtual environment first on `PATH`. Its `python` has none of the user's
/// packages, so `python server.py` would fail. The directory moves to the end, where `mcptick` is
/// still found.
pub(crate) fn search_path_before_uvx() -> Option<OsString> {
    // uv sets this variable for each program that it runs.
    env::var_os("UV")?;
    let mut directories: Vec<PathBuf> = env::split_paths(&env::var_os("PATH")?).collect();
    let program = path_as_called().ok()?;
    let scripts = program.parent()?;
    let environment = scripts.parent()?;
    // `uv run` activates the environment of the user's project, and that one must stay first.
    let is_activated = env::var_os("VIRTUAL_ENV").is_some_and(|active| active == environment);
    let is_from_uvx = directories.first()? == scripts
        && program.file_stem()? == env!("CARGO_PKG_NAME")
        && environment.join("pyvenv.cfg").is_file()
        && !is_activated;
    if !is_from_uvx {
        return None;
    }
    directories.rotate_left(1);
    env::join_paths(directories).ok()
}
