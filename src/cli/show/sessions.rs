//! Finds and reads the sessions that `mcptick show` prints.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::path::PathBuf;

use serde::Serialize;

use crate::analysis::diagnosis::Analysis;
use crate::analysis::live_index;
use crate::analysis::loaded::Recording;
use crate::analysis::model::Cursor;
use crate::analysis::report::{Report, ReportRedaction, ci_log};
use crate::analysis::show::{RequestLabels, ShownSession};
use crate::cli::failure::CommandError;
use crate::cli::input::{InputError, InputPath};
use crate::cli::output;
use crate::recording::LineStore;
use crate::recording::import::FoundSession;
use crate::text;

/// If the input has more sessions than this, only the last ones are shown.
const MAX_SESSIONS: usize = 64;

/// A session that has been read to its end.
pub(super) struct SavedSession {
    pub(super) recording: Recording,
    pub(super) store: LineStore,
    /// If the session is live, the moment at which it was read.
    pub(super) end: Cursor,
    labels: RequestLabels,
}

/// The sessions in `paths`. An unreadable input gets only a note, unless no input can be read.
pub(super) fn find(paths: &[PathBuf], follows: bool) -> Result<Vec<FoundSession>, CommandError> {
    let mut sessions = VecDeque::new();
    let mut problems = Vec::new();
    let mut left_out = 0;
    for path in paths {
        let mut input = InputPath::new(path)?;
        if follows {
            input = input.following();
        }
        for item in input.sessions() {
            match item {
                Ok(found) => sessions.push_back(found),
                Err(problem) => problems.push(CommandError::from(problem)),
            }
            if sessions.len() > MAX_SESSIONS {
                sessions.pop_front();
                left_out += 1;
            }
        }
    }
    let failure = if sessions.is_empty() {
        problems.pop()
    } else {
        None
    };
    for problem in &problems {
        output::note(&problem.message);
    }
    if left_out > 0 {
        let count = text::count(left_out, "session");
        output::note(&format!(
            "left out the first {count}; `mcptick check` names them all"
        ));
    }
    match failure {
        Some(failure) => Err(failure),
        None => Ok(sessions.into()),
    }
}

impl SavedSession {
    /// Reads the session, and lets `redaction` learn its secrets.
    pub(super) fn read(
        found: FoundSession,
        redaction: &ReportRedaction,
    ) -> Result<Self, InputError> {
        let name = found.name();
        let recording = Recording::read(&*name, found.reader).map_err(|error| InputError {
            path: name,
            why: error.to_string(),
        })?;
        let store = recording.store();
        redaction.learn(recording.session(), &store);
        Ok(Self {
            labels: RequestLabels::of(&recording.view()),
            end: live_index::at_present(recording.view().cursor(), recording.session(), &store),
            store,
            recording,
        })
    }

    pub(super) fn shown<'a>(&'a self, redaction: &'a ReportRedaction) -> ShownSession<'a> {
        let analysis = &self.recording.analysis;
        ShownSession::new(analysis, self.end, &self.store, &self.labels, redaction)
    }

    /// The session's name in a command.
    pub(super) fn file(&self, redaction: &ReportRedaction) -> String {
        redaction.text(&self.recording.name)
    }
}

/// The report on a session, without secrets.
pub(super) fn report(
    name: &str,
    analysis: &Analysis,
    end: Cursor,
    store: &LineStore,
    redaction: &ReportRedaction,
) -> Report {
    let mut report = Report::at(redaction.text(name), analysis, end);
    report.redact(redaction, analysis.session(), store);
    report
}

/// One escaped line. `text::escape` writes JSON's own escapes, so the value stays the same.
pub(super) fn json_line(value: &impl Serialize) -> Result<String, CommandError> {
    let json = serde_json::to_string(value).map_err(CommandError::usage)?;
    Ok(text::escape(&json).into_owned())
}

/// Prints escaped lines, none of which a CI runner reads as a command. Returns `Break` once the
/// reader has closed the pipe.
pub(super) async fn print(lines: &str) -> Result<ControlFlow<()>, CommandError> {
    output::verbatim_of_many(ci_log::escape_commands(lines)).await
}
