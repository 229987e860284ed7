//! The part of a session that is exported, and the facts about it that several formats show.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::error::ExportError;
use super::selection::RowSelection;
use crate::analysis::diagnosis::Analysis;
use crate::analysis::launch::{self, Launch, LaunchMember};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, EventId, PayloadReader, Session, SessionView, TimelineRow};
use crate::analysis::report::{Report, ReportRedaction};
use crate::recording::redact::Redactor;
use crate::text;

/// The version of mcptick, which most formats name.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The most characters that are shown of each of [`SessionExcerpt::facts`].
const MAX_FACT_CHARS: usize = 400;

/// A copy of a recording without its secrets.
pub(crate) struct RedactedRecording {
    recording: Recording,
    /// Redacts the texts that are shown beside the recording, such as findings.
    redaction: ReportRedaction,
    /// How many values were replaced.
    pub(crate) replaced_values: usize,
    /// How many lines had such a value.
    pub(crate) changed_lines: usize,
}

impl RedactedRecording {
    pub(crate) fn new(exact: &Recording, redactor: Redactor) -> io::Result<Self> {
        // A first pass learns the secrets, so that earlier mentions of them are replaced too.
        redactor.learn(&exact.header_line);
        for event in exact.session().next_event().all_before() {
            redactor.learn_quickly(&exact.payloads().line(event)?);
        }
        redactor.rewind();
        let recording = exact.rewritten(|line| redactor.line(line))?;
        let (replaced_values, changed_lines) = redactor.replacement_counts();
        Ok(Self {
            recording,
            redaction: ReportRedaction::new(redactor),
            replaced_values,
            changed_lines,
        })
    }

    /// `text` without the recording's secrets.
    pub(super) fn text(&self, text: &str) -> String {
        self.redaction.text(text)
    }
}

/// What a format writes: the selected rows of a recording, which may be redacted.
pub(crate) struct SessionExcerpt<'a> {
    /// The redacted copy if there is one, and otherwise the exact recording.
    pub(super) recording: &'a Recording,
    pub(super) view: SessionView<'a>,
    /// The analysis of the exact recording. The texts of its findings may hold secrets.
    pub(super) exact_analysis: &'a Analysis,
    pub(super) redacted: Option<&'a RedactedRecording>,
    /// The recording's file name. The directory is left out, because it may be private.
    pub(super) name: String,
    /// The description of the selection. `None` if the whole session is exported.
    part: Option<String>,
    pub(super) rows: Vec<TimelineRow>,
    /// The events that `rows` show.
    pub(super) events: BTreeSet<EventId>,
    /// The latest launch of several servers that the session is in. The session is its member 0.
    pub(super) launch: Option<Arc<Launch>>,
}

impl<'a> SessionExcerpt<'a> {
    /// If `redacted` is given, it must be a copy of `exact`, and is shown in its place.
    pub(crate) fn new(
        exact: &'a Recording,
        redacted: Option<&'a RedactedRecording>,
        selection: &RowSelection,
    ) -> Result<Self, ExportError> {
        let recording = redacted.map_or(exact, |redacted| &redacted.recording);
        let view = recording.view();
        let redact = |text: &str| match redacted {
            Some(redacted) => redacted.redaction.text(text),
            None => text.to_owned(),
        };
        let rows = selection.rows(&view, recording.payloads())?;
        let part = selection.description().as_deref().map(redact);
        let file_name = recording.name.rsplit(std::path::is_separator).next();
        Ok(Self {
            recording,
            view,
            exact_analysis: &exact.analysis,
            redacted,
            name: redact(file_name.unwrap_or_default()),
            part,
            events: rows.iter().flat_map(|row| view.events_in(*row)).collect(),
            rows,
            launch: None,
        })
    }

    /// Adds the launch that the session shares with some of `siblings`, if there is one.
    pub(crate) fn with_siblings(mut self, siblings: Vec<LaunchMember>) -> Self {
        let mut members = vec![LaunchMember::of(&self.view)];
        members.extend(siblings);
        if let Some(redacted) = self.redacted {
            for member in &mut members {
                member.redact(|text| redacted.redaction.text(text));
            }
        }
        self.launch = launch::group(&members)
            .iter()
            .filter(|group| group.members.contains(&0))
            .map(|group| Launch::new(group, &members))
            .rfind(|launch| launch.lanes.len() > 1)
            .map(Arc::new);
        self
    }

    pub(super) fn session(&self) -> &'a Session {
        self.view.session()
    }

    pub(super) fn payloads(&self) -> PayloadReader<'a> {
        self.recording.payloads()
    }

    /// Whether the whole session is exported.
    pub(super) fn is_whole(&self) -> bool {
        self.part.is_none()
    }

    /// Whether an event is exported. The whole session also has the events that no row shows.
    pub(super) fn includes(&self, event: EventId) -> bool {
        self.is_whole() || self.events.contains(&event)
    }

    /// The requests of the selected calls, including later rounds and polls.
    pub(super) fn requests(&self) -> impl Iterator<Item = CallId> {
        self.view.next_call().all_before().filter(|request| {
            let row = self.view.row_of(self.session().call_of(*request));
            self.rows.binary_search(&row).is_ok()
        })
    }

    /// The number of an event's line in the recording.
    pub(super) fn line_number(&self, event: EventId) -> u32 {
        self.session().event(event).location.line
    }

    /// The report on the whole session, with only the findings that concern the selected rows.
    pub(super) fn report(&self) -> Report {
        let mut report = Report::new(&self.name, &self.recording.analysis, self.recording.is_live);
        if let Some(redacted) = self.redacted {
            report.findings = self.exact_analysis.findings(self.view.cursor()).list;
            for finding in &mut report.findings {
                redacted.redaction.finding(finding);
            }
        }
        if let Some(launch) = &self.launch {
            report.join_launch(launch.clone(), 0);
        }
        if !self.is_whole() {
            let known = self.exact_analysis.findings(self.view.cursor());
            let is_included = |finding: &_| !known.all_evidence(finding).is_disjoint(&self.events);
            report.findings.retain(is_included);
        }
        report
    }

    /// What the reader should know about the export itself. The notes are escaped.
    pub(super) fn notes(&self, report: &Report) -> Vec<String> {
        let mut notes: Vec<_> = report.caveats().collect();
        if let Some(problem) = &report.problem {
            notes.push(format!("Nothing to judge: {problem}"));
        }
        if let Some(part) = &self.part {
            notes.push(format!(
                "Only rows {part} are shown, with their findings. \
                 The figures cover the whole session."
            ));
        }
        notes.extend(self.redaction_note());
        notes.iter().map(|note| text::escape(note).into()).collect()
    }

    pub(super) fn redaction_note(&self) -> Option<String> {
        let values = text::count(self.redacted?.replaced_values, "value");
        Some(format!("Redacted: {values}."))
    }

    /// The client, the server's address, the start and the file, as labels with escaped values.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let header = self.recording.header();
        let mut facts = Vec::new();
        let mut add = |label, value: &str| {
            let value = text::escape(&text::shorten(value, MAX_FACT_CHARS)).into_owned();
            facts.push((label, value));
        };
        if let Some(identity) = self.view.identity()
            && let Some(client) = &identity.client
        {
            add("Client", client);
        }
        match header.target() {
            Some(command) if header.command.is_some() => add("Command", &command),
            Some(url) => add("URL", &url),
            None => {}
        }
        let started = header.started.to_string();
        if !started.is_empty() {
            add("Started", &started);
        }
        if self.name != "-" {
            add("Recording", &self.name);
        }
        facts
    }

    /// The clock for a format that needs dates. `needed_by` ends the error message.
    pub(super) fn wall_clock(&self, needed_by: &'static str) -> Result<WallClock, ExportError> {
        if !self.session().is_timed() {
            return Err(ExportError::Untimed(needed_by));
        }
        let started = self.session().started();
        match started.map(|time| time.duration_since(SystemTime::UNIX_EPOCH)) {
            Some(Ok(start_since_epoch)) => Ok(WallClock { start_since_epoch }),
            _ => Err(ExportError::Undated(needed_by)),
        }
    }
}

/// Turns a time since the start of the session into a date and time.
#[derive(Clone, Copy)]
pub(super) struct WallClock {
    start_since_epoch: Duration,
}

impl WallClock {
    pub(super) fn unix_nanos(self, time: Duration) -> u64 {
        let since_epoch = self.start_since_epoch.saturating_add(time);
        since_epoch.as_nanos().try_into().unwrap_or(u64::MAX)
    }

    pub(super) fn rfc3339(self, time: Duration) -> String {
        let date = SystemTime::UNIX_EPOCH + Duration::from_nanos(self.unix_nanos(time));
        humantime::format_rfc3339_micros(date).to_string()
    }
}
