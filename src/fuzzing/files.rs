//! Checks of whole files: reading, the model, the rules and the timeline's filter.

use std::fmt::Write as _;
use std::io::Write as _;

use tempfile::NamedTempFile;

use crate::analysis::diagnosis::Analysis;
use crate::analysis::loaded::Recording;
use crate::analysis::model::{Cursor, RowKind};
use crate::analysis::timeline::EventSummary;
use crate::analysis::timeline::filter::RowFilter;
use crate::recording::import::SessionSearch;
use crate::recording::{Event, Header, RecordingMode, RecordingReader, SpoolWriter, TransportKind};

fn temporary_file(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

/// Playback shows what was known live, and the events are the same after being written again.
pub fn recording(input: &[u8]) {
    let file = temporary_file(input);
    let Ok(mut reader) = RecordingReader::open(file.path()) else {
        return;
    };
    let mut live = Analysis::new(reader.header().clone());
    let mut states_seen_live = Vec::new();
    while let Some((location, event)) = reader.next().unwrap() {
        live.push(location, event.as_ref());
        let next_event = live.session().next_event();
        let cursor = Cursor {
            next_event,
            now: live.session().last_time_before(next_event),
            is_final: false,
        };
        // After the session's end, playback may differ: it also knows any line that wrongly follows.
        if !live.session().at(cursor).has_ended() {
            states_seen_live.push((cursor, describe_state(&live, cursor)));
        }
    }
    for (cursor, state) in states_seen_live {
        assert_eq!(describe_state(&live, cursor), state, "at {cursor:?}");
    }

    // The search for joined recordings ends the first recording where the reader ended.
    let Ok(mut joined) = RecordingReader::each_in(file.reopen().unwrap(), u64::MAX) else {
        return;
    };
    assert_eq!(joined.len() > 1, reader.early_stop().is_some());
    let first = Recording::read("", joined.remove(0)).unwrap();
    assert_eq!(first.session().next_event(), live.session().next_event());
    assert_same_after_writing(&first);
    assert_can_be_shown(&first, input);
}

fn assert_same_after_writing(recording: &Recording) {
    let mut lines = Vec::new();
    for event in recording.session().next_event().all_before() {
        lines.push(recording.payloads().line(event).unwrap());
    }
    let events = lines.iter().map(|line| Event::decode(line));
    let header = Header::new(RecordingMode::Import, TransportKind::Stdio);
    let mut spool = SpoolWriter::new().unwrap();
    let mut copy = spool.add(&header, 1, (2..).zip(events.clone())).unwrap();
    for event in events {
        assert_eq!(copy.next().unwrap().unwrap().1, event);
    }
}

/// The outcomes of the calls and the findings at one moment, as text.
fn describe_state(analysis: &Analysis, cursor: Cursor) -> String {
    let view = analysis.session().at(cursor);
    let mut text = String::new();
    for call in view.next_call().all_before() {
        writeln!(text, "{:?}", view.status(call).outcome).unwrap();
    }
    for finding in analysis.findings(cursor).list {
        let facts = (finding.rule, finding.severity, finding.events);
        writeln!(text, "{facts:?} {}", finding.message).unwrap();
    }
    text
}

/// Every session found in a file, in any format or archive, can be checked and shown.
pub fn import(input: &[u8]) {
    let file = temporary_file(input);
    for found in SessionSearch::new(file.path()).flatten() {
        assert_can_be_shown(&Recording::read("", found.reader).unwrap(), input);
    }
}

/// Time runs forward, findings cite lines that the file has, and no text acts on a terminal.
fn assert_can_be_shown(recording: &Recording, source: &[u8]) {
    let session = recording.session();
    let events = || session.next_event().all_before();
    let positions = events().chain([session.next_event()]);
    assert!(
        positions
            .map(|next| session.last_time_before(next))
            .is_sorted()
    );
    for event in events() {
        let summary = EventSummary::read(recording.payloads(), event);
        assert!(!(summary.title + &summary.excerpt).contains(char::is_control));
    }
    let is_compressed = source.starts_with(b"PK") || source.starts_with(b"\x1f\x8b");
    if is_compressed {
        return;
    }
    let line_numbers = 1..=source.split(|byte| *byte == b'\n').count();
    for finding in recording.findings() {
        for event in finding.events {
            assert!(line_numbers.contains(&(session.event(event).location.line as usize)));
        }
    }
}

/// A query keeps the rows that all of its terms keep, and `-term` keeps those that `term` drops.
pub fn filter(input: &[u8]) {
    let Ok(query) = str::from_utf8(input) else {
        return;
    };
    assert_eq!(rows_kept_by(query), rows_kept_by_each_term(query));
}

fn rows_kept_by_each_term(query: &str) -> Option<Vec<bool>> {
    let mut kept_by_all = rows_kept_by("").unwrap();
    for term in query.split_whitespace() {
        let kept_by_term = rows_kept_by(term)?;
        if term.starts_with(char::is_alphabetic) {
            let dropped = kept_by_term.iter().map(|is_kept| !is_kept).collect();
            assert_eq!(rows_kept_by(&format!("-{term}")), Some(dropped));
        }
        for (is_kept, is_kept_by_term) in kept_by_all.iter_mut().zip(kept_by_term) {
            *is_kept &= is_kept_by_term;
        }
    }
    Some(kept_by_all)
}

/// For each row of a sample recording, whether `query` keeps the row. `None` for an invalid query.
fn rows_kept_by(query: &str) -> Option<Vec<bool>> {
    thread_local! {
        static SAMPLE: Recording = {
            let file = temporary_file(include_bytes!("../../recordings/cancel-deadline-crash.jsonl"));
            Recording::read("", RecordingReader::open(file.path()).unwrap()).unwrap()
        };
    }
    let filter = RowFilter::parse(query).ok()?;
    SAMPLE.with(|sample| {
        let view = sample.view();
        let rows = view.rows().iter().filter(|row| row.kind != RowKind::Gap);
        let kept = rows.map(|row| filter.matches(*row, &view, sample.payloads()));
        Some(kept.collect())
    })
}
