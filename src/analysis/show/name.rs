//! How the commands that a text suggests name its recording.

use crate::platform::shell;
use crate::text;

/// The arguments by which a command line names a recording.
pub(crate) enum RecordingName {
    File(String),
    /// The name of a running session of `mcptick start`.
    Session(String),
}

impl RecordingName {
    /// An escaped command line, such as `mcptick show --session dev --id 5`.
    pub(crate) fn command(&self, subcommand: &str, flags: &[&str]) -> String {
        let mut words = vec!["mcptick", subcommand];
        match self {
            Self::File(path) => words.push(path),
            Self::Session(name) => words.extend(["--session", name]),
        }
        words.extend(flags);
        text::escape(&shell::join(words)).into_owned()
    }
}
