//! The arguments that each tool of one server was last called with.
//!
//! Each tool has a file of its own, so two mcptick processes never overwrite each other's changes,
//! and a damaged file affects only one tool. An argument with a credential is kept only in memory.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest as _, Sha256};

use super::calls::without_credentials;
use super::error::{ConfigError, ConfigErrorCause, ConfigLocation};
use super::file::write_privately;
use crate::protocol::{Json, JsonBuf};
use crate::recording::Header;
use crate::recording::redact;
use crate::text;

/// The last arguments of each tool. The default value keeps them only in memory.
#[derive(Default)]
pub(crate) struct LastArguments {
    directory: Option<PathBuf>,
    /// The directory in which version 0.1 kept the arguments, if it differs from `directory`. Its
    /// name is a hash of a text with unsalted fingerprints in it.
    old_directory: Option<PathBuf>,
    in_memory: HashMap<String, JsonBuf>,
}

impl LastArguments {
    /// The arguments in the data directory, for the server whose header `header` returns.
    pub(crate) fn on_disk(header: impl Fn() -> Header) -> Self {
        match super::data_dir() {
            Some(data) => Self::within(&data.join("arguments"), header),
            None => Self::default(),
        }
    }

    fn within(root: &Path, header: impl Fn() -> Header) -> Self {
        let server = || {
            let header = header();
            serde_json::json!([header.command, header.cwd, header.url]).to_string()
        };
        let directory = root.join(digest(&redact::without_fingerprints(&server())));
        let old = root.join(digest(&redact::without_salt(server)));
        let old_directory = if old == directory { None } else { Some(old) };
        Self {
            directory: Some(directory),
            old_directory,
            ..Self::default()
        }
    }

    /// The arguments that `tool` was last called with, if any.
    pub(crate) fn recall(&self, tool: &str) -> Result<Option<JsonBuf>, ConfigError> {
        if let Some(arguments) = self.in_memory.get(tool) {
            return Ok(Some(arguments.view().into()));
        }
        for directory in self.directory.iter().chain(&self.old_directory) {
            if let Some(arguments) = read(&file_of(tool, directory))? {
                return Ok(Some(arguments));
            }
        }
        Ok(None)
    }

    /// Stores the arguments. If writing them fails, they are still known for the rest of this run.
    pub(crate) fn remember(&mut self, tool: &str, arguments: Json) -> Result<(), ConfigError> {
        self.in_memory.insert(tool.to_owned(), arguments.into());
        let Some(directory) = &self.directory else {
            return Ok(());
        };
        let path = file_of(tool, directory);
        let earlier = read(&path);
        let (kept, left_out) = without_credentials(arguments);
        let kept = if left_out.is_empty() {
            arguments
        } else {
            kept.view()
        };
        write_privately(&path, kept.text().as_bytes())?;
        if let Some(old_directory) = &self.old_directory {
            // The new file replaces the old one. Removing the directory succeeds once it is empty.
            _ = fs::remove_file(file_of(tool, old_directory));
            _ = fs::remove_dir(old_directory);
        }
        // Report a damaged earlier file only now, so that the new arguments are stored anyway.
        earlier?;
        Ok(())
    }
}

fn file_of(tool: &str, directory: &Path) -> PathBuf {
    directory.join(digest(tool) + ".json")
}

/// Reads one tool's file. A damaged file is renamed, so it is reported once and never overwritten.
fn read(path: &Path) -> Result<Option<JsonBuf>, ConfigError> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(|error| ConfigLocation::file(path).error(error))?,
    };
    let text = text::decode_file(&bytes).unwrap_or_default();
    if let Some(json) = Json::parse(text.trim())
        .ok()
        .filter(|json| json.is_object())
    {
        return Ok(Some(json.into()));
    }
    let renamed = path.with_extension("damaged");
    fs::rename(path, &renamed).map_err(|error| ConfigLocation::file(path).error(error))?;
    Err(ConfigLocation::file(&renamed).error(ConfigErrorCause::DamagedAndRenamed))
}

/// A safe file name for any text.
fn digest(text: &str) -> String {
    Sha256::digest(text)[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_outlast_a_run_and_a_damaged_file_affects_one_tool() {
        let scratch = tempfile::tempdir().unwrap();
        let run = || LastArguments {
            directory: Some(scratch.path().into()),
            ..Default::default()
        };
        let exact = r#"{"b":1.0,"a":9007199254740993,"c":null}"#;
        for tool in ["../one", "two"] {
            run().remember(tool, Json::parse(exact).unwrap()).unwrap();
        }
        let damaged = file_of("two", scratch.path());
        fs::write(&damaged, "{\"b\":").unwrap();

        assert_eq!(
            run().recall("../one").unwrap().unwrap().view().text(),
            exact
        );
        let problem = run()
            .remember("two", Json::parse("{}").unwrap())
            .unwrap_err();
        assert!(problem.to_string().contains(".damaged"), "{problem}");
        assert_eq!(
            fs::read_to_string(damaged.with_extension("damaged")).unwrap(),
            "{\"b\":"
        );
        assert_eq!(run().recall("two").unwrap().unwrap().view().text(), "{}");
    }

    fn server_with(token: &'static str) -> impl Fn() -> Header {
        move || {
            let mut header = Header::default();
            header.command = Some(redact::command(["notes", "--token", token]));
            header
        }
    }

    #[test]
    fn a_credential_lasts_for_one_run_and_is_never_written() {
        let scratch = tempfile::tempdir().unwrap();
        for (sent, kept) in [
            (
                r#"{"note":"it is s3cret!","password":"s3cret!","n":1.0}"#,
                r#"{"n":1.0}"#,
            ),
            (
                r#"{"sql":"ALTER USER a PASSWORD 'x'","db":"shop"}"#,
                r#"{"db":"shop"}"#,
            ),
            (r#"{"name":"API_KEY","value":"x"}"#, "{}"),
        ] {
            let mut run = LastArguments::within(scratch.path(), server_with("one"));
            run.remember("tool", Json::parse(sent).unwrap()).unwrap();
            assert_eq!(run.recall("tool").unwrap().unwrap().view().text(), sent);
            // The name of the directory does not depend on the server's credential either.
            let next_run = LastArguments::within(scratch.path(), server_with("two"));
            assert_eq!(
                next_run.recall("tool").unwrap().unwrap().view().text(),
                kept
            );
        }
    }

    #[test]
    fn a_file_of_the_first_version_opens_whole_until_it_is_replaced() {
        let scratch = tempfile::tempdir().unwrap();
        let server = r#"[["notes","--token","[redacted:f52fbd]"],null,null]"#;
        let old = scratch.path().join(digest(server));
        let stored = r#"{"password":"x","n":1}"#;
        write_privately(&file_of("tool", &old), stored.as_bytes()).unwrap();

        let run = || LastArguments::within(scratch.path(), server_with("hunter2"));
        assert_eq!(run().recall("tool").unwrap().unwrap().view().text(), stored);
        run()
            .remember("tool", Json::parse(stored).unwrap())
            .unwrap();
        assert_eq!(
            run().recall("tool").unwrap().unwrap().view().text(),
            r#"{"n":1}"#
        );
        assert!(!old.exists());
    }
}
