//! What is wrong with a config file, and where. No message repeats a value, which may be a secret.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::text;

/// A file, or a line of one.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(super) path: PathBuf,
    pub(super) line: Option<usize>,
}

impl Place {
    pub(crate) fn file(path: &Path) -> Self {
        Self { path: path.to_owned(), line: None }
    }

    pub(super) fn problem(&self, cause: impl Into<Cause>) -> Problem {
        Problem { place: self.clone(), cause: cause.into() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let in_home = std::env::home_dir()
            .and_then(|home| Some(Path::new("~").join(self.path.strip_prefix(home).ok()?)));
        f.write_str(&text::escape(&in_home.as_ref().unwrap_or(&self.path).to_string_lossy()))?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// It displays as one line.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {}", text::escape(&cause.to_string()))]
pub(crate) struct Problem {
    place: Place,
    cause: Cause,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Cause {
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
    Shape { key: String, wanted: &'static str },
    #[error("the server has no \"command\" or \"url\"; add one")]
    NoTarget,
    #[error("the variable {0} is not set; export it")]
    Unset(String),
    #[error("the envFile cannot be used: {0}")]
    EnvFile(Box<Problem>),
    #[error("write this line as NAME=VALUE, and close any quote")]
    Assignment,
    #[error("the entry's layout cannot be edited safely, so nothing was changed; edit it by hand")]
    Layout,
    #[error("another program changed it just now, so nothing was written; try again")]
    Changed,
    #[error("this was damaged, so it was set aside")]
    SetAside,
    #[error(transparent)]
    SavedCall(#[from] super::calls::Fault),
}

impl Cause {
    pub(super) fn unknown_key(key: &str, known: &[&str]) -> Self {
        Self::Setting(format!("unknown key \"{key}\"; {}", text::suggest(key, known)))
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}
