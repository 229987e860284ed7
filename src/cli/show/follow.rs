//! `mcptick show --follow`: prints the rows and findings of live sessions as they come.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::ShowArgs;
use super::joining::JoiningServers;
use super::sessions::{self, json_line, print};
use crate::analysis::diagnosis::Analysis;
use crate::analysis::live_index::{self, LiveIndex};
use crate::analysis::model::Cursor;
use crate::analysis::report::ReportRedaction;
use crate::analysis::show::{RequestLabels, RowColumns, RowFollower, ShownSession, ShownTimeline};
use crate::analysis::timeline::filter::RowFilter;
use crate::cli::failure::CommandError;
use crate::cli::output;
use crate::recording::import::FoundSession;
use crate::recording::{LineStore, RecordingReader, RecordingState};
use crate::text;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a launch is watched after its last recording has ended. A host may end the process
/// that got the probe before it starts the next one.
const NEXT_SERVER_WAIT: Duration = Duration::from_secs(1);
/// How many events are read of one session before its rows are printed.
const MAX_EVENTS_PER_STEP: usize = 100_000;

/// A session that is read while it grows.
struct FollowedSession {
    file: String,
    /// Starts each line of text if several sessions are followed.
    prefix: String,
    reader: RecordingReader,
    index: LiveIndex<Analysis>,
    store: LineStore,
    labels: RequestLabels,
    filter: RowFilter,
    follower: RowFollower,
}

/// A row or a finding as a line of JSON.
#[derive(Serialize)]
struct JsonLine<'a, T> {
    path: &'a str,
    /// A row has its own kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    #[serde(flatten)]
    item: T,
}

pub(super) async fn run(
    mut found: Vec<FoundSession>,
    args: &ShowArgs,
    redaction: &ReportRedaction,
) -> Result<(), CommandError> {
    let mut joining = if args.names_launch() {
        JoiningServers::of(&mut found)
    } else {
        JoiningServers::default()
    };
    let mut session_count = found.len();
    let mut followed = Vec::new();
    for found in found {
        let mut session = FollowedSession::new(found, args, redaction)?;
        if !args.json {
            let text = session.timeline_so_far(args, session_count, redaction);
            if print(&text).await?.is_break() {
                return Ok(());
            }
        }
        followed.push(session);
    }
    let mut last_followed = Instant::now();
    loop {
        for found in joining.new_sessions() {
            followed.push(FollowedSession::new(found, args, redaction)?);
            session_count += 1;
        }
        for session in &mut followed {
            session.read(redaction);
            let lines = session.new_lines(args.json, session_count > 1, redaction)?;
            if !lines.is_empty() && print(&lines.join("\n")).await?.is_break() {
                return Ok(());
            }
            last_followed = Instant::now();
        }
        for session in followed.extract_if(.., |session| session.has_ended()) {
            session.report_end();
        }
        let may_be_joined = joining.is_watching() && last_followed.elapsed() < NEXT_SERVER_WAIT;
        if followed.is_empty() && !may_be_joined {
            break;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    if let Some(note) = redaction.note() {
        output::note(&note);
    }
    Ok(())
}

impl FollowedSession {
    fn new(
        found: FoundSession,
        args: &ShowArgs,
        redaction: &ReportRedaction,
    ) -> Result<Self, CommandError> {
        let file = redaction.text(&found.name());
        let name = found.reader.header().name.as_ref().unwrap_or(&file);
        let prefix = format!("{}: ", text::escape(&redaction.text(name)));
        Ok(Self {
            file,
            prefix,
            index: LiveIndex::new(&found.reader),
            store: found.reader.store(),
            reader: found.reader,
            labels: RequestLabels::default(),
            filter: args.new_filter()?,
            follower: RowFollower::default(),
        })
    }

    /// Reads the new events, and learns their labels and secrets.
    fn read(&mut self, redaction: &ReportRedaction) {
        let first_new = self.index.session().next_event();
        for _ in 0..MAX_EVENTS_PER_STEP {
            if !self.index.read_event(&mut self.reader) {
                break;
            }
        }
        let session = self.index.session();
        redaction.learn_from(first_new, session, &self.store);
        self.labels.update(&session.at(self.index.end()));
    }

    /// Reads all that the recording has so far, and returns it as `show` alone prints it.
    fn timeline_so_far(
        &mut self,
        args: &ShowArgs,
        session_count: usize,
        redaction: &ReportRedaction,
    ) -> String {
        while self.index.state.is_none() {
            self.read(redaction);
        }
        let analysis = &self.index.content;
        let cursor = self.end();
        let report = sessions::report(&self.file, analysis, cursor, &self.store, redaction);
        let shown = ShownSession::new(analysis, cursor, &self.store, &self.labels, redaction);
        self.follower = RowFollower::after(&shown);
        let max_rows = args.max_rows(session_count);
        ShownTimeline::new(&shown, &report, &self.filter, max_rows).text(
            &args.choice.name_of(&self.file),
            &args.query(),
            args.length(),
        )
    }

    /// The rows and findings that are new since the last time.
    fn new_lines(
        &mut self,
        as_json: bool,
        is_one_of_several: bool,
        redaction: &ReportRedaction,
    ) -> Result<Vec<String>, CommandError> {
        let analysis = &self.index.content;
        let cursor = self.end();
        let shown = ShownSession::new(analysis, cursor, &self.store, &self.labels, redaction);
        let path = &self.file;
        let prefix = if is_one_of_several { &*self.prefix } else { "" };
        let mut lines = Vec::new();
        for item in self.follower.new_rows(&shown, &self.filter) {
            lines.push(if as_json {
                json_line(&JsonLine {
                    path,
                    kind: None,
                    item,
                })?
            } else {
                format!("{prefix}{}", item.line(&RowColumns::FIXED))
            });
        }
        for item in self.follower.new_findings(&shown) {
            lines.push(if as_json {
                json_line(&JsonLine {
                    path,
                    kind: Some("finding"),
                    item,
                })?
            } else {
                format!("{prefix}{}", item.line())
            });
        }
        Ok(lines)
    }

    fn end(&self) -> Cursor {
        live_index::at_present(self.index.end(), self.index.session(), &self.store)
    }

    fn has_ended(&self) -> bool {
        matches!(
            self.index.state,
            Some(RecordingState::Ended | RecordingState::CutOff)
        )
    }

    /// Says why the session cannot be followed further, unless it has ended normally.
    fn report_end(&self) {
        if let Some(failure) = &self.index.failure {
            output::note(&format!("{}: {failure}", self.file));
        } else if self.index.state == Some(RecordingState::CutOff) {
            output::note(&format!(
                "{} was cut off: its recorder did not finish",
                self.file
            ));
        }
    }
}
