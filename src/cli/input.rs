//! From a path on the command line to the sessions that it names.

use std::io::{self, IsTerminal as _};
use std::path::{Path, PathBuf};

use super::failure::CommandError;
use super::output;
use crate::analysis::loaded::Recording;
use crate::recording::import::{FoundSession, SearchError, SessionSearch};
use crate::text;

const STDIN: &str = "-";
/// If there are more sessions than this, only the last ones are listed.
const MAX_LISTED: usize = 40;

/// `FILE`, `DIRECTORY`, `ARCHIVE/ENTRY` or `-`, perhaps followed by `#N`.
pub(super) struct InputPath {
    /// The path without `#N`.
    path: PathBuf,
    number: Option<usize>,
    /// Whether the input is read while it grows.
    follows: bool,
}

/// What could not be read, and why.
pub(super) struct InputError {
    pub(super) path: String,
    pub(super) why: String,
}

/// The sessions that an [`InputPath`] names.
pub(super) enum SessionChoice {
    One(Box<FoundSession>),
    /// A description of each session.
    Several(Vec<String>),
}

/// The one session that `path` names; `-` is stdin.
pub(super) fn session(path: &Path) -> Result<Recording, CommandError> {
    let input = InputPath::new(path)?;
    let found = match input.choice()? {
        SessionChoice::One(found) => found,
        SessionChoice::Several(sessions) => return Err(input.ambiguity(&sessions)),
    };
    let name = found.name();
    Recording::read(&*name, found.reader).map_err(|error| {
        InputError {
            path: name,
            why: error.to_string(),
        }
        .into()
    })
}

impl InputPath {
    pub(super) fn new(given: &Path) -> Result<Self, CommandError> {
        if given.to_string_lossy().contains("://") && !given.exists() {
            return Err(CommandError::usage(format!(
                "{} is a URL, but a recording was expected; download it, and name the file",
                given.display()
            )));
        }
        let (path, number) = match split_number(given) {
            Some((path, number)) if !given.exists() => (path, Some(number)),
            _ => (given, None),
        };
        if path == STDIN && io::stdin().is_terminal() {
            return Err(CommandError::usage(
                "- reads a recording from a pipe, and stdin is the terminal; name a file",
            ));
        }
        Ok(Self {
            path: path.into(),
            number,
            follows: false,
        })
    }

    /// The same path, to be read while it grows. See [`SessionSearch::following`].
    pub(super) fn following(self) -> Self {
        Self {
            follows: true,
            ..self
        }
    }

    /// The same path, with `#number`.
    pub(super) fn numbered(self, number: usize) -> Self {
        Self {
            number: Some(number),
            ..self
        }
    }

    /// Whether the input can be read a second time.
    pub(super) fn is_on_disk(&self) -> bool {
        self.path != Path::new(STDIN) && (self.file().is_file() || self.file().is_dir())
    }

    /// The file or directory to open. If the path goes on inside an archive, that is the archive.
    pub(super) fn file(&self) -> &Path {
        self.path
            .ancestors()
            .find(|ancestor| ancestor.is_file())
            .unwrap_or(&self.path)
    }

    /// The sessions that the input names. If there are none, it yields at least one error.
    pub(super) fn sessions(&self) -> impl Iterator<Item = Result<FoundSession, InputError>> {
        let file = if self.path == Path::new(STDIN) {
            &self.path
        } else {
            self.file()
        };
        // Only the whole of a file shows how many sessions it has.
        let search = if self.follows && self.number.is_none() {
            SessionSearch::new(file).following()
        } else {
            SessionSearch::new(file)
        };
        // With `ARCHIVE/ENTRY`, keep what is below that entry, and errors of the archive itself.
        let mut search = search.filter(move |item| {
            let path = Path::new(match item {
                Ok(found) => &found.path,
                Err(problem) => &problem.path,
            });
            file == self.path || path.starts_with(&self.path) || (item.is_err() && path == file)
        });
        let mut sessions_seen = 0;
        let mut has_yielded = false;
        std::iter::from_fn(move || {
            for item in search.by_ref() {
                sessions_seen += usize::from(item.is_ok());
                let is_wanted = match (self.number, &item) {
                    (None, _) => true,
                    (Some(number), Ok(_)) => number == sessions_seen,
                    // With `#N`, only an error about the named path itself matters.
                    (Some(_), Err(problem)) => {
                        sessions_seen == 0 && self.path.starts_with(&problem.path)
                    }
                };
                if is_wanted {
                    has_yielded = true;
                    return Some(item.map_err(InputError::from));
                }
            }
            if has_yielded {
                return None;
            }
            has_yielded = true;
            Some(Err(self.no_such_session(sessions_seen)))
        })
    }

    /// The error for an input that names none of the file's `sessions`.
    fn no_such_session(&self, sessions: usize) -> InputError {
        let why = match self.number {
            Some(number) if sessions > 0 => {
                format!(
                    "it holds {}, counted from 1, so there is no #{number}",
                    text::count(sessions, "session")
                )
            }
            _ => "there is no such session; `mcptick check` names those in a file".to_owned(),
        };
        InputError {
            path: self.path.to_string_lossy().into(),
            why,
        }
    }

    /// The one session, or a description of each. If at least one session was found, the errors
    /// are only printed as notes.
    pub(super) fn choice(&self) -> Result<SessionChoice, CommandError> {
        let mut first = None;
        let mut lines = Vec::new();
        let mut problems = Vec::new();
        for item in self.sessions() {
            match item {
                Ok(found) => {
                    lines.push(self.describe(&found));
                    first.get_or_insert(found);
                }
                Err(problem) => problems.push(CommandError::from(problem)),
            }
        }
        let choice = match first {
            Some(found) if lines.len() == 1 => Ok(SessionChoice::One(Box::new(found))),
            Some(_) => Ok(SessionChoice::Several(lines)),
            None => Err(problems
                .pop()
                .unwrap_or_else(|| self.no_such_session(0).into())),
        };
        for problem in &problems {
            output::note(&problem.message);
        }
        choice
    }

    /// One line that tells a session from the others in the input.
    fn describe(&self, found: &FoundSession) -> String {
        let header = found.reader.header();
        let inside = Path::new(&found.path)
            .strip_prefix(&self.path)
            .ok()
            .and_then(Path::to_str);
        let facts = [
            inside.map(str::to_owned),
            found
                .number
                .map(|_| format!("line {}", found.reader.first_line())),
            header
                .name
                .clone()
                .or(header.target())
                .map(|server| text::shorten(&server, 60).into()),
            header.started.format("%F %T"),
        ];
        let facts: Vec<_> = facts
            .into_iter()
            .flatten()
            .filter(|fact| !fact.is_empty())
            .collect();
        text::escape(&facts.join(" · ")).into()
    }

    /// A numbered list of the descriptions in `sessions`.
    pub(super) fn listing(&self, sessions: &[String]) -> String {
        let hidden = sessions.len().saturating_sub(MAX_LISTED);
        let lines = (1..)
            .zip(sessions)
            .skip(hidden)
            .map(|(number, description)| format!("\n  #{number:<3} {description}"));
        let which = if hidden > 0 {
            format!(", of which the last {MAX_LISTED} are")
        } else {
            "".into()
        };
        let count = sessions.len();
        let path = self.path.to_string_lossy();
        let path = text::escape(&path);
        format!(
            "{path} holds {count} sessions{which}:{}",
            lines.collect::<String>()
        )
    }

    /// The error for an input with several sessions, where a command needs one.
    pub(super) fn ambiguity(&self, sessions: &[String]) -> CommandError {
        // `-#2` would be read as an option.
        let path = self.path.to_string_lossy();
        let path = if path == STDIN {
            "/dev/stdin".into()
        } else {
            text::escape(&path)
        };
        CommandError::usage(self.listing(sessions)).and(format_args!(
            "\nName one as {path}#{}. `mcptick check` shows the findings of each.",
            sessions.len()
        ))
    }
}

/// Splits `PATH#N`.
fn split_number(given: &Path) -> Option<(&Path, usize)> {
    let (path, number) = given.to_str()?.rsplit_once('#')?;
    Some((Path::new(path), number.parse().ok()?))
}

impl From<SearchError> for InputError {
    fn from(SearchError { path, error }: SearchError) -> Self {
        Self {
            path,
            why: error.to_string(),
        }
    }
}

impl From<InputError> for CommandError {
    fn from(InputError { path, why }: InputError) -> Self {
        Self::usage(text::escape(&format!("cannot open {path}: {why}")))
    }
}
