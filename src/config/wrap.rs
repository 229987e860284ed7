//! Routes a host's servers through the proxy, and back, by changing the host's files.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::error::{ConfigError, ConfigErrorCause, ConfigLocation};
use super::file::ConfigFile;
use super::hosts::{self, ConfigScope, HostContext, Trust};
use super::parsed::ParsedFiles;
use super::rewrite::{EntryEdit, EntryEditor};
use super::server::ConfiguredServer;
use super::tree::ConfigFormat;
use crate::analysis::hosts::HostId;

/// An entry's command line before and after, without credentials.
pub(crate) struct CommandChange {
    pub(crate) before: String,
    pub(crate) after: String,
}

/// Changes to config files that are not saved yet. Each file is then replaced once.
#[derive(Default)]
pub(crate) struct ConfigEdits {
    files: Vec<EditedFile>,
}

struct EditedFile {
    original: ConfigFile,
    text: String,
    /// Where copies of the original go.
    backups: Vec<PathBuf>,
}

impl ConfigEdits {
    /// Puts the words of `proxy` before the server's command. A copy of the file goes to `backup`.
    pub(crate) fn wrap(
        &mut self,
        server: &ConfiguredServer,
        proxy: &[String],
        backup: &Path,
    ) -> Result<CommandChange, ConfigError> {
        server.check_wrapping()?;
        let (change, file) = self.edit(server, |editor| editor.wrap(proxy))?;
        file.backups.push(backup.to_owned());
        Ok(change)
    }

    /// Points a wrapped entry at another copy of mcptick.
    pub(crate) fn set_proxy_path(
        &mut self,
        server: &ConfiguredServer,
        program: &str,
    ) -> Result<CommandChange, ConfigError> {
        let (change, _) = self.edit(server, |editor| editor.set_proxy_path(program))?;
        Ok(change)
    }

    /// Undoes [`Self::wrap`]. The backup only shows how an empty `args` was written,
    /// and may be gone.
    pub(crate) fn unwrap(
        &mut self,
        server: &ConfiguredServer,
        backup: &Path,
    ) -> Result<CommandChange, ConfigError> {
        let args = ConfigFile::read(backup).map(|original| server.editor(&original.text).args());
        let (change, _) = self.edit(server, |editor| editor.unwrap(args.unwrap_or_default()))?;
        Ok(change)
    }

    /// Writes the backups, and replaces the files that have changed.
    pub(crate) fn save(self) -> Result<(), ConfigError> {
        let changed = || {
            self.files
                .iter()
                .filter(|file| file.text != file.original.text)
        };
        for file in changed() {
            for backup in &file.backups {
                file.original.back_up(backup)?;
            }
        }
        changed().try_for_each(|file| file.original.replace(&file.text))
    }

    fn edit(
        &mut self,
        server: &ConfiguredServer,
        edit: impl FnOnce(EntryEditor) -> Option<EntryEdit>,
    ) -> Result<(CommandChange, &mut EditedFile), ConfigError> {
        if server.source.inline_text.is_some() {
            return Err(server.place.error(ConfigErrorCause::InVariable));
        }
        let has_the_entry = |file: &EditedFile| server.source.is_at(&file.original.path);
        let position = match self.files.iter().position(has_the_entry) {
            Some(position) => position,
            None => {
                let original = ConfigFile::read(server.file())?;
                original.check_replacing()?;
                self.files.push(EditedFile {
                    text: original.text.clone(),
                    original,
                    backups: Vec::new(),
                });
                self.files.len() - 1
            }
        };
        let file = &mut self.files[position];
        let edit = edit(server.editor(&file.text))
            .ok_or_else(|| server.place.error(ConfigErrorCause::NotEditable))?;
        file.text = edit.text;
        let change = CommandChange {
            before: super::command_line(&edit.before),
            after: super::command_line(&edit.after),
        };
        Ok((change, file))
    }
}

impl ConfiguredServer {
    /// Where `wrap` copies the entry's file. Each entry has its own path, so wrapping another entry
    /// never replaces this backup.
    pub(crate) fn backup_path(&self, data_dir: &Path) -> PathBuf {
        let path = self.file();
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let hash = Sha256::digest(format!("{}\0{}", path.display(), self.keys.join("\0")));
        let id: String = hash
            .iter()
            .take(6)
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let name = path.file_name().unwrap_or_default().display();
        data_dir.join("backups").join(format!("{id}-{name}"))
    }

    /// Whether the other server has the same entry in the same file.
    pub(crate) fn is_same_entry(&self, other: &Self) -> bool {
        self.keys == other.keys && self.source.is_at(other.file())
    }

    /// Fails if the host could not start the server after wrapping.
    fn check_wrapping(&self) -> Result<(), ConfigError> {
        self.entry.as_ref().map_err(ConfigError::clone)?;
        if self.host == Some(HostId::VsCode) && self.raw()["dev"]["debug"].is_object() {
            return Err(self.place.error(ConfigErrorCause::Debugged));
        }
        let other = self.args_elsewhere.clone();
        match other.or_else(|| self.partial_override()) {
            Some(other) => Err(self.place.error(ConfigErrorCause::SplitCommand(other))),
            None => Ok(()),
        }
    }

    /// An entry in a trusted project of Codex that overrides only `command` or only `args`. Codex
    /// would merge it with the other half of the wrapped command line.
    fn partial_override(&self) -> Option<ConfigLocation> {
        if self.host != Some(HostId::Codex) || self.scope == ConfigScope::Project {
            return None;
        }
        let files = ParsedFiles::default();
        for (project, trust) in hosts::codex_projects(&HostContext::current(), &files) {
            let path = project.join(".codex/config.toml");
            if trust != Trust::Given || self.source.is_at(&path) {
                continue;
            }
            let config = files.optional(Some(path), ConfigFormat::Toml);
            if let Some(entry) = config.root.at(&self.keys)
                && entry.get("command").is_some() != entry.get("args").is_some()
            {
                return Some(config.file.place(entry.start));
            }
        }
        None
    }

    fn editor<'a>(&'a self, text: &'a str) -> EntryEditor<'a> {
        EntryEditor {
            text,
            format: self.source.dialect.format,
            keys: &self.keys,
        }
    }
}
