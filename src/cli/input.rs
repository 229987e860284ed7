//! From a path on the command line to the session in it.

use std::io;
use std::path::Path;

use super::failure::Failure;
use crate::recording::{OpenError, Reader};
use crate::saved::Saved;

/// The one session that `path` names; `-` is stdin.
pub(super) fn session(path: &Path) -> Result<Saved, Failure> {
    let name = path.to_string_lossy();
    let reader = if path == "-" { Reader::to_the_end(io::stdin()) } else { Reader::open(path) };
    let saved = reader.and_then(|reader| Saved::read(&*name, reader).map_err(OpenError::from));
    saved.map_err(|error| Failure::usage(format!("cannot open {name}: {error}")))
}
