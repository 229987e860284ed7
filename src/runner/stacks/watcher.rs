//! The thread behind `--stacks`. It follows a recording, and adds the stacks of each stall.
//!
//! It knows the session only from the recording, so it serves the client and the proxy alike.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::job::StackJob;
use super::schedule::StackOptions;
use crate::analysis::model::{Cursor, Session};
use crate::recording::redact::Redactor;
use crate::recording::{EventSource, Marker, Recorder, RecordingReader, RecordingState, Stacks};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The most `stacks` events that are added to one recording.
const MAX_EVENTS: usize = 100;

/// Adds stacks to `recorder` until the recording ends. A recorder without a file gets none.
pub(crate) fn watch_for_stalls(
    recorder: &Recorder,
    options: StackOptions,
    redactor: Option<Arc<Redactor>>,
) {
    if let Ok(reader) = RecordingReader::of(recorder) {
        let recorder = recorder.clone();
        std::thread::spawn(move || {
            if let Err(error) = follow(reader, &recorder, &options, redactor) {
                tracing::error!(%error, "no more stacks are taken");
            }
        });
    }
}

fn follow(
    mut reader: RecordingReader,
    recorder: &Recorder,
    options: &StackOptions,
    redactor: Option<Arc<Redactor>>,
) -> io::Result<()> {
    let mut session = Session::new(reader.header().clone());
    let mut last_taken = None;
    let mut events = 0;
    while events < MAX_EVENTS {
        std::thread::sleep(POLL_INTERVAL);
        let now = recorder.elapsed();
        while let Some((location, event)) = reader.next()? {
            session.fold(location, event.as_ref(), |_, _| {});
        }
        if reader.state() != RecordingState::Live {
            break;
        }
        let view = session.at(Cursor {
            next_event: session.next_event(),
            now,
            is_final: false,
        });
        if !options.is_due(view, last_taken) {
            continue;
        }
        last_taken = Some(now);
        events += 1;
        let _end_delay = recorder.delay_end();
        match StackJob::new(view, reader.store()) {
            Ok(job) => {
                job.redacted_by(redactor.clone())
                    .record(recorder, &options.consent);
            }
            Err(note) => {
                let marker = Marker::Stacks(Box::new(Stacks::none_because(note)));
                recorder.record(EventSource::Recorder, marker);
            }
        }
    }
    Ok(())
}
