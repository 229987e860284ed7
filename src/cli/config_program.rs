//! The path of mcptick that goes into a host's config file.
//!
//! `npx`, `uvx` and similar tools run a program from a cache, which they may delete at any time. A
//! config file with such a path would later break the user's server, so it names a copy.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::failure::CommandError;
use super::proxy_words::data_dir;
use crate::platform;

/// A path of this program that stays valid after this process has ended.
pub(super) struct ConfigProgram {
    pub(super) path: PathBuf,
    /// The running program, if `path` is to be a copy of it.
    original: Option<PathBuf>,
}

impl ConfigProgram {
    /// Chooses the path, and writes nothing.
    pub(super) fn find() -> Result<Self, CommandError> {
        let called = platform::path_as_called()?;
        if !is_in_package_directory(&called) {
            return Ok(Self {
                path: called,
                original: None,
            });
        }
        let name = format!("mcptick{}", env::consts::EXE_SUFFIX);
        Ok(Self {
            path: data_dir()?.join("bin").join(name),
            original: Some(called),
        })
    }

    /// Makes sure that `path` is this version of the program. Returns whether it wrote the copy.
    pub(super) fn prepare(&self) -> Result<bool, CommandError> {
        let Some(original) = &self.original else {
            return Ok(false);
        };
        copy_if_different(original, &self.path).map_err(|error| {
            CommandError::usage(format!(
                "cannot copy mcptick to {}: {error}\n\
                 Close the hosts that use this file, or set MCPTICK_HOME to another directory.",
                self.path.display()
            ))
        })
    }
}

/// Whether a program is in `node_modules` or in a Python virtual environment. The caches of `npx`,
/// `pnpm dlx`, `bunx`, `uvx` and `pipx run` are all of these kinds, wherever the user has put them.
///
/// `pipx install` and `uv tool install` make a link outside the environment, and that link stays.
fn is_in_package_directory(program: &Path) -> bool {
    let is_in_node_modules = program.iter().any(|name| name == "node_modules");
    let environment = program.parent().and_then(Path::parent);
    is_in_node_modules || environment.is_some_and(|root| root.join("pyvenv.cfg").is_file())
}

/// Replaces the copy in one step, because a host may be running it or starting it.
fn copy_if_different(original: &Path, copy: &Path) -> io::Result<bool> {
    let bytes = fs::read(original)?;
    if fs::read(copy).is_ok_and(|existing| existing == bytes) {
        return Ok(false);
    }
    let directory = copy.parent().ok_or(io::ErrorKind::InvalidInput)?;
    platform::create_private_dir(directory)?;
    let temporary = tempfile::NamedTempFile::new_in(directory)?.into_temp_path();
    fs::write(&temporary, bytes)?;
    fs::set_permissions(&temporary, fs::metadata(original)?.permissions())?;
    temporary.persist(copy)?;
    Ok(true)
}
