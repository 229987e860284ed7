//! A config file as text. It is written back in the encoding in which it was read.

use std::fs;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::error::{ConfigError, ConfigErrorCause, ConfigLocation};
use crate::platform::{self, Owner};
use crate::text;

/// The contents of a config file, as they were when it was read.
pub(super) struct ConfigFile {
    pub(super) path: PathBuf,
    /// The decoded text, without a BOM.
    pub(super) text: String,
    /// The bytes on disk.
    bytes: Vec<u8>,
    /// The offset of each newline in `text`.
    line_ends: Vec<usize>,
}

impl ConfigFile {
    pub(super) fn read(path: &Path) -> Result<Self, ConfigError> {
        let read = || {
            // Opening a named pipe would block.
            if !fs::metadata(path)?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            fs::read(path)
        };
        let bytes = read().map_err(|error| ConfigLocation::file(path).error(error))?;
        let Some(text) = text::decode_file(&bytes).map(String::from) else {
            let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            let line = Some(valid.split('\n').count());
            return Err(ConfigLocation {
                path: path.to_owned(),
                line,
            }
            .error(ConfigErrorCause::Encoding));
        };
        Ok(Self {
            bytes,
            ..Self::of_text(path, text)
        })
    }

    /// A file that is not on disk.
    pub(super) fn of_text(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        let text = text.into();
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        Self {
            path: path.into(),
            text,
            bytes: Vec::new(),
            line_ends,
        }
    }

    /// The line that holds this offset into the text.
    pub(super) fn place(&self, offset: usize) -> ConfigLocation {
        let line = self.line_ends.partition_point(|end| *end < offset) + 1;
        ConfigLocation {
            path: self.path.clone(),
            line: Some(line),
        }
    }

    /// Makes a file that is not there yet, with the usual permissions.
    pub(super) fn create(path: &Path, text: &str) -> Result<(), ConfigError> {
        let create = || {
            let mut file = fs::File::create_new(path)?;
            let written = file.write_all(text.as_bytes());
            if written.is_err() {
                // A partial file would make the next attempt fail.
                _ = fs::remove_file(path);
            }
            written
        };
        create().map_err(|error| unwritable(path, &error))
    }

    /// Saves a copy that only the file's owner can read.
    pub(super) fn back_up(&self, to: &Path) -> Result<(), ConfigError> {
        let owner =
            Owner::of(&self.path).map_err(|error| ConfigLocation::file(&self.path).error(error))?;
        let (existing, created): (Vec<_>, Vec<_>) = to
            .ancestors()
            .skip(1)
            .partition(|directory| directory.exists());
        write_privately(to, &self.bytes)?;
        // Without the right to change the copy's owner, it stays ours.
        _ = owner.apply_to(to);
        // Under `sudo`, new directories in the user's home must not shut that user out.
        let parent_owner = existing.first().and_then(|parent| Owner::of(parent).ok());
        if parent_owner.is_some_and(|parent_owner| parent_owner.is_same_user(owner)) {
            for directory in created {
                _ = owner.apply_to(directory);
            }
        }
        Ok(())
    }

    /// Fails if it is already clear that [`Self::replace`] would fail.
    pub(super) fn check_replacing(&self) -> Result<(), ConfigError> {
        if self.encode(&self.text) != self.bytes {
            return Err(ConfigLocation::file(&self.path).error(ConfigErrorCause::Encoding));
        }
        if fs::metadata(&self.path).is_ok_and(|file| file.permissions().readonly()) {
            let cause = io::Error::other("it is read-only; chmod u+w it first");
            return Err(unwritable(&self.path, &cause));
        }
        Ok(())
    }

    /// Replaces the text, and keeps the owner and the permissions. Where it can, it does so in one
    /// step, so that a host never reads half of the text.
    pub(super) fn replace(&self, text: &str) -> Result<(), ConfigError> {
        self.check_replacing()?;
        let replace_if_unchanged = || {
            // Renaming onto a symlink would replace the link.
            let path = self.path.canonicalize()?;
            let permissions = fs::metadata(&path)?.permissions();
            let bytes = self.encode(text);
            let staged = stage(&path, &bytes)?;
            let has_same_owner = Owner::of(&path)?.apply_to(staged.path()).is_ok();
            if fs::read(&path)? != self.bytes {
                return Ok(false);
            }
            if has_same_owner {
                staged.as_file().set_permissions(permissions)?;
                staged.persist(&path)?;
            } else {
                // Writing the staged file has shown that the disk has room for the text.
                drop(staged);
                overwrite(&path, &bytes)?;
            }
            Ok(true)
        };
        match replace_if_unchanged() {
            Ok(true) => Ok(()),
            Ok(false) => Err(ConfigLocation::file(&self.path).error(ConfigErrorCause::Changed)),
            Err(error) => Err(unwritable(&self.path, &error)),
        }
    }

    /// `text` in the file's encoding, with a BOM if the file has one.
    fn encode(&self, text: &str) -> Vec<u8> {
        let encode = |text: &str| match text::utf16_order(&self.bytes) {
            None => text.as_bytes().to_vec(),
            // `order` swaps the bytes or does not, so it serves for writing as well as for reading.
            Some(order) => text
                .encode_utf16()
                .flat_map(|u| order(u.to_le_bytes()).to_le_bytes())
                .collect(),
        };
        let bom = encode("\u{feff}");
        if self.bytes.starts_with(&bom) {
            [bom, encode(text)].concat()
        } else {
            encode(text)
        }
    }
}

/// Creates or replaces, in one step, a file that only its owner can read.
pub(super) fn write_privately(path: &Path, bytes: &[u8]) -> Result<(), ConfigError> {
    let write = || {
        if let Some(directory) = path.parent() {
            platform::create_private_dir(directory)?;
        }
        stage(path, bytes)?.persist(path)?;
        Ok(())
    };
    write().map_err(|error| unwritable(path, &error))
}

/// Writes `bytes` to a private temporary file beside `path`, and waits until they are on disk.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let staged = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    // Written through the plain file, so that an error does not mention the temporary name.
    staged.as_file().write_all(bytes)?;
    staged.as_file().sync_all()?;
    Ok(staged)
}

/// Writes into the existing file. This keeps the owner of a file that we share with another user.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = fs::File::options().write(true).open(path)?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

fn unwritable(path: &Path, error: &io::Error) -> ConfigError {
    ConfigLocation::file(path).error(ConfigErrorCause::Unwritable(error.to_string()))
}
