//! A recording that has been read to its end, with its findings and access to its payloads.

use std::io;
use std::path::PathBuf;

use serde_json::Value;

use crate::analysis::diagnosis::{Analysis, Finding, Findings, Rule};
use crate::analysis::launch::{self, Launch, LaunchMember};
use crate::analysis::model::{
    CallId, Cursor, EventId, Outcome, PayloadReader, Session, SessionView,
};
use crate::analysis::timeline::request_label;
use crate::protocol::{Json, JsonBuf, TaskSnapshot};
use crate::recording::{
    Event, EventSource, Header, LineLocation, LineStore, RecordingReader, RecordingState, spool,
};
use crate::text;

/// A session that no longer grows, with the file that holds its lines.
pub(crate) struct Recording {
    /// The name to show, which is usually the path.
    pub(crate) name: String,
    pub(crate) analysis: Analysis,
    /// Whether the file was still being written when it was read.
    pub(crate) is_live: bool,
    /// The header as it was written.
    pub(crate) header_line: Vec<u8>,
    store: LineStore,
}

/// The lines that a growing session has so far. Another thread can read a [`Recording`] from them.
pub(crate) struct RecordingSnapshot {
    header: Header,
    header_line: Vec<u8>,
    store: LineStore,
    lines: Vec<LineLocation>,
    is_live: bool,
}

impl RecordingSnapshot {
    pub(crate) fn of(
        session: &Session,
        header_line: &[u8],
        store: LineStore,
        is_live: bool,
    ) -> Self {
        Self {
            header: session.header().clone(),
            header_line: header_line.to_vec(),
            store,
            lines: locations(session).collect(),
            is_live,
        }
    }

    /// Reads the lines again. A line that is no longer in the file counts as damaged.
    pub(crate) fn read(self, name: String) -> Recording {
        let mut analysis = Analysis::new(self.header);
        for location in self.lines {
            let line = self.store.line(location).unwrap_or_default();
            analysis.push(location, Event::decode(&line).as_ref());
        }
        Recording {
            name,
            analysis,
            is_live: self.is_live,
            header_line: self.header_line,
            store: self.store,
        }
    }
}

impl Recording {
    /// Reads all the events that `reader` has now.
    pub(crate) fn read(name: impl Into<String>, mut reader: RecordingReader) -> io::Result<Self> {
        let mut analysis = Analysis::new(reader.header().clone());
        reader.read_all(|location, event| analysis.push(location, event))?;
        Ok(Self {
            name: name.into(),
            analysis,
            is_live: reader.state() == RecordingState::Live,
            header_line: reader.header_line().to_vec(),
            store: reader.store(),
        })
    }

    /// A copy in which `edit` has changed each line, including the header. Line numbers stay.
    pub(crate) fn rewritten(&self, mut edit: impl FnMut(&[u8]) -> Vec<u8>) -> io::Result<Self> {
        let header_line = edit(&self.header_line);
        let header = serde_json::from_str(&text::lossy(&header_line))?;
        let mut lines = Vec::new();
        let store = self
            .store
            .edited(locations(self.session()), edit, |location, _| {
                lines.push(location);
            })
            .map_err(spool::explain)?;
        let snapshot = RecordingSnapshot {
            header,
            header_line,
            store,
            lines,
            is_live: self.is_live,
        };
        Ok(snapshot.read(self.name.clone()))
    }

    /// A copy that has only these events, which are in order. Line numbers stay.
    pub(crate) fn with_only(&self, events: impl Iterator<Item = EventId>) -> Self {
        let session = self.session();
        let snapshot = RecordingSnapshot {
            header: self.header().clone(),
            header_line: self.header_line.clone(),
            store: self.store(),
            lines: events.map(|event| session.event(event).location).collect(),
            is_live: self.is_live,
        };
        snapshot.read(self.name.clone())
    }

    /// A copy that begins at the server's latest start. `None` if the recording itself begins there.
    pub(crate) fn since_latest_start(&self) -> Option<Self> {
        let start = self.view().latest_start();
        if start == EventId::FIRST {
            return None;
        }
        Some(self.with_only(start.until(self.session().next_event())))
    }

    pub(crate) fn session(&self) -> &Session {
        self.analysis.session()
    }

    pub(crate) fn header(&self) -> &Header {
        self.session().header()
    }

    /// The session at its end.
    pub(crate) fn view(&self) -> SessionView<'_> {
        let next_event = self.session().next_event();
        self.session().at(Cursor {
            next_event,
            now: self.session().last_time_before(next_event),
            is_final: !self.is_live,
        })
    }

    pub(crate) fn findings(&self) -> Vec<Finding> {
        self.known_findings().list
    }

    /// The findings, with access to their cases and marks.
    pub(crate) fn known_findings(&self) -> Findings<'_> {
        self.analysis.findings(self.view().cursor())
    }

    pub(crate) fn payloads(&self) -> PayloadReader<'_> {
        PayloadReader::new(self.session(), &self.store)
    }

    pub(crate) fn store(&self) -> LineStore {
        self.store.clone()
    }

    /// The call's result as `Ok`, or its error as `Err`. A modern task delivers these inside the
    /// answer to a poll, or inside a notification.
    pub(crate) fn final_answer(&self, call: CallId) -> Option<Result<JsonBuf, JsonBuf>> {
        let message = self.view().answer_message(call)?;
        let payloads = self.payloads();
        match payloads.answer(message) {
            Some(Ok(result)) => answer_in_task(result.view()).or(Some(Ok(result))),
            Some(Err(error)) => Some(Err(error)),
            None => answer_in_task(payloads.params(message)?.view()),
        }
    }

    /// The call whose stall or error a shrunk recording reproduces.
    pub(crate) fn reproduced_call(&self) -> Option<CallId> {
        let id = self.header().reproduces.as_ref()?.id.as_ref()?;
        let view = self.view();
        // Several connections may have used the id.
        view.next_call().all_before().rfind(|call| {
            let request = self.session().call(*call);
            request.from == EventSource::Client
                && serde_json::from_str::<Value>(&request.id.json()).is_ok_and(|own| own == *id)
                && view.status(*call).outcome != Outcome::Ok
        })
    }

    /// The rule whose finding the header names as the failure.
    pub(crate) fn reproduced_rule(&self) -> Option<Rule> {
        Rule::named(self.header().reproduces.as_ref()?.rule.as_deref()?)
    }

    /// A call in a few words, such as `tools/call echo, id 2`. The text is escaped.
    pub(crate) fn call_name(&self, call: CallId) -> String {
        let request = self.session().call(call);
        let id = request.id.to_string();
        format!("{}, id {}", request_label(request), text::escape(&id))
    }
}

/// The result or the error that a task object holds.
fn answer_in_task(json: Json) -> Option<Result<JsonBuf, JsonBuf>> {
    let task = TaskSnapshot::of(json)?;
    match task.result {
        Some(result) => Some(Ok(result.into())),
        None => Some(Err(task.error?.into())),
    }
}

/// The member of a launch in each of the files that can be read.
pub(crate) fn launch_members(paths: &[PathBuf]) -> Vec<LaunchMember> {
    let member = |path: &PathBuf| {
        let recording = Recording::read("", RecordingReader::open(path).ok()?).ok()?;
        Some(LaunchMember::of(&recording.view()))
    };
    paths.iter().filter_map(member).collect()
}

/// The launches in the files that can be read, oldest first.
pub(crate) fn launches_in(paths: &[PathBuf]) -> Vec<Launch> {
    let members = launch_members(paths);
    let groups = launch::group(&members);
    groups
        .iter()
        .map(|group| Launch::new(group, &members))
        .collect()
}

/// The place of each of a session's events in its file.
fn locations(session: &Session) -> impl Iterator<Item = LineLocation> {
    let events = session.next_event().all_before();
    events.map(|event| session.event(event).location)
}
