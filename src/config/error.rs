//! What is wrong with a config file, and where. No message repeats a value, which may be a secret.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::text;

/// A file, or a line of one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ConfigLocation {
    pub(super) path: PathBuf,
    pub(super) line: Option<usize>,
}

impl ConfigLocation {
    pub(crate) fn file(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            line: None,
        }
    }

    /// An error at this place.
    pub(super) fn error(&self, cause: impl Into<ConfigErrorCause>) -> ConfigError {
        ConfigError {
            place: self.clone(),
            cause: cause.into(),
        }
    }
}

impl fmt::Display for ConfigLocation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let in_home = std::env::home_dir()
            .and_then(|home| Some(Path::new("~").join(self.path.strip_prefix(home).ok()?)));
        f.write_str(&text::escape(
            &in_home.as_ref().unwrap_or(&self.path).to_string_lossy(),
        ))?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        Ok(())
    }
}

/// A mistake in a config file, with its place. It displays as one line.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {}", text::escape(&cause.to_string()))]
pub(crate) struct ConfigError {
    place: ConfigLocation,
    cause: ConfigErrorCause,
}

/// Collects errors, so that reading can go on and one run reports them all.
#[derive(Clone, Debug, Default, thiserror::Error)]
pub(crate) struct ConfigErrors(Vec<ConfigError>);

impl ConfigErrors {
    /// Runs `read`, and returns its value unless `read` has added any errors.
    pub(crate) fn gather<T>(read: impl FnOnce(&mut Self) -> T) -> Result<T, Self> {
        let mut errors = Self::default();
        let value = read(&mut errors);
        errors.into_result().map(|()| value)
    }

    pub(crate) fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }

    pub(crate) fn add(&mut self, more: impl Into<Self>) {
        self.0.extend(more.into().0);
    }

    /// Returns the value of `result`. If it is an error, adds the error and returns `None`.
    pub(crate) fn ok_or_add<T>(&mut self, result: Result<T, impl Into<Self>>) -> Option<T> {
        result.map_err(|more| self.add(more)).ok()
    }
}

impl From<ConfigError> for ConfigErrors {
    fn from(error: ConfigError) -> Self {
        Self(vec![error])
    }
}

/// Lists the errors by file and line. One that was added several times is listed once.
impl fmt::Display for ConfigErrors {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let all: BTreeSet<_> = self
            .0
            .iter()
            .map(|error| (&error.place, error.to_string()))
            .collect();
        let indent = if all.len() > 1 { "\n  " } else { "" };
        if all.len() > 1 {
            write!(f, "{} mistakes:", all.len())?;
        }
        for (_, line) in &all {
            write!(f, "{indent}{line}")?;
        }
        Ok(())
    }
}

/// What is wrong in a config file.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum ConfigErrorCause {
    #[error("cannot read it: {0}")]
    Unreadable(String),
    #[error("cannot write it: {0}")]
    Unwritable(String),
    #[error("this is not valid UTF-8 or UTF-16; save the file as UTF-8")]
    Encoding,
    #[error("{0}; fix the syntax to use the servers in this file")]
    Syntax(String),
    #[error("{0}")]
    Setting(String),
    #[error("\"{key}\" must be {wanted}")]
    WrongType { key: String, wanted: &'static str },
    #[error("the server has no \"command\" or \"url\"; add one")]
    NoTarget,
    #[error("the variable {0} is not set; export it")]
    Unset(String),
    #[error("the envFile cannot be used: {0}")]
    EnvFile(Box<ConfigError>),
    #[error("the file that this value names cannot be used: {0}")]
    NamedFile(Box<ConfigError>),
    #[error("the entry is in a variable, and only a file can be changed; move the entry to a file")]
    InVariable,
    #[error("with dev.debug, VS Code starts only node or python; remove dev.debug first")]
    Debugged,
    #[error(
        "the host merges this entry with the one at {0}, which would break the proxy's command \
         line; give each of them both \"command\" and \"args\" first"
    )]
    SplitCommand(ConfigLocation),
    #[error("write this line as NAME=VALUE, and close any quote")]
    Assignment,
    #[error("the entry's layout cannot be edited safely, so nothing was changed; edit it by hand")]
    NotEditable,
    #[error("another program changed it just now, so nothing was written; try again")]
    Changed,
    #[error("the file was damaged, so it was set aside under this name")]
    DamagedAndRenamed,
    #[error(transparent)]
    SavedCall(#[from] SavedCallError),
}

/// What is wrong in the file of saved calls.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum SavedCallError {
    #[error("{0}; fix the syntax to use the calls in this file")]
    Syntax(String),
    #[error("the file must start with version = {0}")]
    NoVersion(i64),
    #[error("the file has version {found}, and this mcptick reads {supported}; upgrade mcptick")]
    Version { found: i64, supported: i64 },
    #[error("unknown key \"{0}\"; a call goes under [calls.NAME]")]
    StrayKey(String),
    #[error("unknown key \"{0}\"; a call has only \"tool\" and \"arguments\", and names no server")]
    UnknownKey(String),
    #[error("the call needs tool = \"NAME\"")]
    NoTool,
    #[error("write the arguments as a JSON object in a string, like arguments = '{{\"a\": 1}}'")]
    NoObject,
    #[error("the arguments are not valid JSON: {0}")]
    Json(String),
    #[error("no call is named \"{0}\"; {1}")]
    Unknown(String, String),
    #[error("this project has no such file; save a call in the TUI to make one")]
    NoFile,
}

impl ConfigErrorCause {
    pub(super) fn not_a_table(key: &str) -> Self {
        Self::WrongType {
            key: key.to_owned(),
            wanted: "a table of names and values",
        }
    }

    pub(super) fn unknown_key(key: &str, known: &[&str]) -> Self {
        Self::Setting(format!(
            "unknown key \"{key}\"; {}",
            text::suggest(key, known)
        ))
    }
}

impl From<io::Error> for ConfigErrorCause {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}
