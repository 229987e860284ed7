//! Writes an export to stdout or a file.
//!
//! A file is private, replaces an older file only once it is complete, and is never the input.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, IsTerminal as _, Write};
use std::path::{Path, PathBuf};

use crate::analysis::export::ExportError;
use crate::cli::failure::CommandError;
use crate::platform::{self, FileId};
use crate::text;

/// Where an export is written.
pub(in crate::cli) enum ExportDestination {
    Stdout,
    File(PathBuf),
}

impl ExportDestination {
    /// Checks the destination and creates its directory. `input` is the file or directory to export.
    pub(in crate::cli) fn new(output: Option<&Path>, input: &Path) -> Result<Self, CommandError> {
        let destination = match output {
            Some(path) if path != "-" => Self::File(path.into()),
            _ => Self::Stdout,
        };
        if let Self::File(path) = &destination {
            // This comes first, because until then a path like `new/../old` leads nowhere.
            if let Some(directory) = path.parent() {
                platform::create_private_dir(directory).map_err(|error| {
                    CommandError::usage(format!("cannot create {}: {error}", directory.display()))
                })?;
            }
            if path.is_dir() {
                return Err(CommandError::usage(format!(
                    "{destination} is a directory; name a file in it"
                )));
            }
        }
        if destination.would_overwrite(input) {
            return Err(CommandError::usage(format!(
                "{destination} is the input, which is never overwritten; choose another -o FILE"
            )));
        }
        Ok(destination)
    }

    /// Whether the destination is the input under any name, or an existing file inside the input.
    fn would_overwrite(&self, input: &Path) -> bool {
        let written = match self {
            Self::Stdout => FileId::of(io::stdout()),
            Self::File(path) => FileId::at(path),
        };
        let read = if input == "-" {
            FileId::of(io::stdin())
        } else {
            FileId::at(input)
        };
        if written.is_none() {
            return false;
        }
        if let Self::File(path) = self
            && let Ok(path) = path.canonicalize()
            && let Ok(input) = input.canonicalize()
            && path.starts_with(input)
        {
            return true;
        }
        written == read
    }

    pub(in crate::cli) fn write(
        &self,
        render: impl FnOnce(&mut dyn Write) -> Result<(), ExportError>,
    ) -> Result<(), ExportError> {
        let result = match self {
            Self::Stdout if io::stdout().is_terminal() => write_escaped(render),
            Self::Stdout => write_buffered(io::stdout().lock(), render),
            // A pipe or a device must not be replaced by a file.
            Self::File(path) if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) => {
                write_buffered(File::options().write(true).open(path)?, render)
            }
            Self::File(path) => write_atomically(path, render),
        };
        match result {
            // A reader such as `head` closes the pipe once it has all that it wants.
            Err(ExportError::Io(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result,
        }
    }
}

impl fmt::Display for ExportDestination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stdout => f.write_str("stdout"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

/// Writes to stdout with control characters escaped, so that a peer's text cannot drive the terminal.
fn write_escaped(
    render: impl FnOnce(&mut dyn Write) -> Result<(), ExportError>,
) -> Result<(), ExportError> {
    let mut bytes = Vec::new();
    render(&mut bytes)?;
    let escaped = text::escape_block(&text::decode(&bytes));
    Ok(io::stdout().write_all(escaped.as_bytes())?)
}

/// Writes a temporary file beside `path`, and then renames it to `path`.
fn write_atomically(
    path: &Path,
    render: impl FnOnce(&mut dyn Write) -> Result<(), ExportError>,
) -> Result<(), ExportError> {
    // If the path is a symbolic link, its target is replaced and the link stays.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let directory = match path.parent() {
        Some(parent) if parent != "" => parent,
        _ => Path::new("."),
    };
    let temporary = tempfile::Builder::new()
        .prefix(".mcptick-")
        .tempfile_in(directory)?;
    write_buffered(temporary.as_file(), render)?;
    temporary.as_file().sync_all()?;
    temporary.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}

fn write_buffered(
    out: impl Write,
    render: impl FnOnce(&mut dyn Write) -> Result<(), ExportError>,
) -> Result<(), ExportError> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    render(&mut out)?;
    Ok(out.flush()?)
}
