//! The `PATH` for the programs that mcptick starts.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use super::FileId;

/// The user's own `PATH`, if `uvx` has changed it.
///
/// `uvx mcptick` puts a virtual environment first on `PATH`. Its `python` has none of the user's
/// packages, so `python server.py` would fail. The directory moves to the end, where `mcptick` is
/// still found.
pub(crate) fn search_path_before_uvx() -> Option<OsString> {
    // uv sets this variable for each program that it runs.
    env::var_os("UV")?;
    let mut directories: Vec<PathBuf> = env::split_paths(&env::var_os("PATH")?).collect();
    let scripts = directories.first()?;
    let program = scripts.join(format!("mcptick{}", env::consts::EXE_SUFFIX));
    let environment = scripts.parent()?;
    // `uv run` activates the environment of the user's project, and that one must stay first.
    let is_activated = env::var_os("VIRTUAL_ENV").is_some_and(|active| active == environment);
    let is_from_uvx = FileId::at(&program)? == FileId::at(&env::current_exe().ok()?)?
        && environment.join("pyvenv.cfg").is_file()
        && !is_activated;
    if !is_from_uvx {
        return None;
    }
    directories.rotate_left(1);
    env::join_paths(directories).ok()
}
