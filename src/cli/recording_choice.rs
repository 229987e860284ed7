//! `--latest` and `--session`, which choose a recording in place of a path.

use std::path::{Path, PathBuf};

use tiny_sort::stable::sort;

use super::failure::CommandError;
use super::{lasting, output};
use crate::analysis::inventory::{self, Scan};
use crate::analysis::launch;
use crate::analysis::show::RecordingName;
use crate::config;
use crate::recording::redact::Credentials;
use crate::text;

// A doc comment here would become a part of the help.
#[derive(clap::Args)]
#[group(id = "recording_choice", multiple = false)]
pub(super) struct RecordingChoice {
    /// Use the recording that was started last, instead of a file
    #[arg(long)]
    latest: bool,
    /// Use the recording of this session of `mcptick start`, instead of a file
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
}

impl RecordingChoice {
    pub(super) fn is_given(&self) -> bool {
        self.latest || self.session.is_some()
    }

    pub(super) fn is_session(&self) -> bool {
        self.session.is_some()
    }

    /// What the server of the chosen session was given. Empty without `--session`.
    pub(super) async fn credentials(&self) -> Result<Credentials, CommandError> {
        lasting::credentials(self.session.as_deref()).await
    }

    /// With `--session`, waits for a restart that has begun, or that a changed file is about to cause.
    pub(super) async fn wait_for_restart(&self) -> Result<(), CommandError> {
        match &self.session {
            Some(name) => lasting::wait_for_restart(name).await,
            None => Ok(()),
        }
    }

    /// How another command can name `file`, which is one of the chosen recordings.
    pub(super) fn name_of(&self, file: &str) -> RecordingName {
        match &self.session {
            Some(name) => RecordingName::Session(name.clone()),
            None => RecordingName::File(file.to_owned()),
        }
    }

    /// The recording that the flags choose, or else `file`.
    pub(super) fn one(&self, file: Option<&Path>) -> Result<PathBuf, CommandError> {
        let files = Vec::from_iter(file.map(Path::to_owned));
        let mut paths = self.paths(&files)?;
        let path = paths.swap_remove(0);
        if self.latest {
            let mut note = format!("using {}", path.display());
            if !paths.is_empty() {
                let others = text::count(paths.len(), "other recording");
                note += &format!("\nIts launch has {others}; `mcptick ls` lists them.");
            }
            output::note(&note);
        }
        Ok(path)
    }

    /// Like [`Self::one`], for a command whose file is followed by the words that name a server. If
    /// the flags choose the recording, what was parsed as the file is the first of those words.
    pub(super) fn one_before(
        &self,
        file: Option<PathBuf>,
        server_words: &mut Vec<String>,
    ) -> Result<PathBuf, CommandError> {
        if self.is_given()
            && let Some(word) = &file
            && !word.is_file()
        {
            server_words.insert(0, word.to_string_lossy().into());
            return self.one(None);
        }
        self.one(file.as_deref())
    }

    /// The recording that the flags choose with the rest of its launch, or else `files`.
    pub(super) fn all(&self, files: &[PathBuf]) -> Result<Vec<PathBuf>, CommandError> {
        let mut paths = self.paths(files)?;
        if self.is_given() {
            sort(&mut paths);
        }
        Ok(paths)
    }

    /// At least one path.
    fn paths(&self, files: &[PathBuf]) -> Result<Vec<PathBuf>, CommandError> {
        match (self.is_given(), files) {
            (true, []) => self.chosen(),
            (false, [first, ..]) => {
                refuse_name_of_session(first)?;
                Ok(files.to_vec())
            }
            _ => Err(CommandError::usage(
                "give one of a recording, --latest and --session",
            )),
        }
    }

    /// The recording that the flags choose, followed by the other recordings of its launch.
    fn chosen(&self) -> Result<Vec<PathBuf>, CommandError> {
        if let Some(name) = &self.session {
            return Ok(vec![lasting::recording(name)?]);
        }
        let recordings = inventory::newest_first(config::recordings());
        let Some(newest) = recordings.into_iter().next() else {
            return Err(CommandError::usage(
                "there is no recording yet; `mcptick run`, `connect` and `proxy` make one",
            ));
        };
        Ok(with_its_launch(newest.path))
    }
}

/// Fails if `file` does not exist, and is the name of a running session.
fn refuse_name_of_session(file: &Path) -> Result<(), CommandError> {
    if file.exists() {
        return Ok(());
    }
    let mut names = lasting::running().into_iter().map(|(name, _)| name);
    match names.find(|name| Path::new(name) == file) {
        Some(name) => Err(CommandError::usage(format!(
            "{name} is a session, not a file; write --session {name}"
        ))),
        None => Ok(()),
    }
}

/// `path`, followed by the other recordings of its launch.
fn with_its_launch(path: PathBuf) -> Vec<PathBuf> {
    let mut candidates = launch::siblings(&path);
    if candidates.is_empty() {
        return vec![path];
    }
    candidates.push(path.clone());
    let mut paths = vec![path.clone()];
    if let Some(launch) = Scan::of(candidates).launch_of(&path) {
        let others = launch.recordings.iter().filter(|other| **other != path);
        paths.extend(others.cloned());
    }
    paths
}
