//! Reading a long recording on a second thread, while the calling thread uses its events.
//!
//! The reading thread parses lines into an [`EventBatch`] and sends it over a channel. The calling
//! thread visits the events and sends the batch back, so that its memory is used again.

use std::borrow::Cow;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{io, thread};

use super::{Event, EventBody, LineLocation, Payload, RecordingReader};
use crate::protocol::{ArenaPosition, JsonArena};

/// This many events are read on the calling thread first, so a short recording starts no thread.
const EVENTS_WITHOUT_THREAD: usize = 4096;
/// Small enough for a batch to stay in the CPU's cache between the two threads.
const BATCH_BYTES: usize = 128 << 10;
/// How many full batches may wait for the calling thread.
const MAX_WAITING_BATCHES: usize = 4;

/// Consecutive lines of a recording. They own their data, so they can move between threads.
#[derive(Default)]
struct EventBatch {
    lines: Vec<BatchedLine>,
    /// The parsed JSON payloads of all the lines, in one buffer.
    payloads: JsonArena,
}

/// One line of an [`EventBatch`].
struct BatchedLine {
    location: LineLocation,
    /// `None` for a damaged line. If `payload` is set, the event's own payload is empty.
    event: Option<Event<'static>>,
    /// Where the event's JSON payload is in [`EventBatch::payloads`].
    payload: Option<ArenaPosition>,
}

impl RecordingReader {
    /// Calls `visit` with every line that [`Self::next`] would return now.
    pub(crate) fn read_all(
        &mut self,
        mut visit: impl FnMut(LineLocation, Option<&Event>),
    ) -> io::Result<()> {
        for _ in 0..EVENTS_WITHOUT_THREAD {
            let Some((location, event)) = self.next()? else {
                return Ok(());
            };
            visit(location, event.as_ref());
        }
        thread::scope(|scope| {
            let (full_sender, full_batches) = mpsc::sync_channel(MAX_WAITING_BATCHES);
            let (used_sender, used_batches) = mpsc::channel();
            let reading_thread = thread::Builder::new()
                .spawn_scoped(scope, || send_batches(self, full_sender, used_batches))?;
            for mut batch in full_batches {
                batch.visit_lines(&mut visit);
                _ = used_sender.send(batch);
            }
            reading_thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

/// The work of the reading thread: fills and sends batches until the reader has no more lines.
fn send_batches(
    reader: &mut RecordingReader,
    full_batches: SyncSender<EventBatch>,
    used_batches: Receiver<EventBatch>,
) -> io::Result<()> {
    loop {
        let mut batch = used_batches.try_recv().unwrap_or_default();
        let filled = batch.fill(reader);
        // The lines that came before an error are sent too.
        if full_batches.send(batch).is_err() {
            return Ok(());
        }
        let may_have_more = filled?;
        if !may_have_more {
            return Ok(());
        }
    }
}

impl EventBatch {
    /// Replaces the lines with the next ones, and returns whether the reader may have more.
    fn fill(&mut self, reader: &mut RecordingReader) -> io::Result<bool> {
        // Cleared here because memory is freed fastest by the thread that allocated it.
        self.lines.clear();
        self.payloads.clear();
        let mut bytes = 0;
        while bytes < BATCH_BYTES {
            let Some((location, event)) = reader.next()? else {
                return Ok(false);
            };
            let json = event.as_ref().and_then(|event| event.json);
            self.lines.push(BatchedLine {
                location,
                payload: json.map(|json| self.payloads.put(json)),
                event: event.map(without_json_payload),
            });
            bytes += location.len as usize + 1;
        }
        Ok(true)
    }

    /// Calls `visit` with each line, after putting its JSON payload back into its event.
    fn visit_lines(&mut self, visit: &mut impl FnMut(LineLocation, Option<&Event>)) {
        for line in &mut self.lines {
            let Some(stored) = &line.payload else {
                visit(line.location, line.event.as_ref());
                continue;
            };
            let json = self.payloads.get(stored);
            let mut event: Option<Event> = line.event.take();
            if let Some(event) = &mut event
                && let EventBody::Payload(payload) = &mut event.body
            {
                payload.bytes = json.text().as_bytes().into();
                event.json = Some(json);
            }
            visit(line.location, event.as_ref());
        }
    }
}

/// An event that borrows nothing. A JSON payload is left out, because the batch stores it.
fn without_json_payload(event: Event) -> Event<'static> {
    let body = match event.body {
        EventBody::Marker(marker) => EventBody::Marker(marker),
        EventBody::Payload(payload) => EventBody::Payload(Payload {
            bytes: match event.json {
                Some(_) => Cow::Owned(Vec::new()),
                None => Cow::Owned(payload.bytes.into_owned()),
            },
            eol: payload.eol,
            cut: payload.cut,
            sse: payload.sse,
            is_torn: payload.is_torn,
            is_redacted: payload.is_redacted,
            is_partial: payload.is_partial,
            is_untimed: payload.is_untimed,
        }),
    };
    Event {
        t: event.t,
        from: event.from,
        exchange_number: event.exchange_number,
        body,
        json: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_ahead_gives_the_same_events_as_reading_one_by_one() {
        let lines = [
            r#""from":"client","msg":{"id":1,"params":{"a":[true]}},"eol":"crlf""#,
            r#""from":"server","conn":2,"msg":[7],"sse_id":"a","redacted":true"#,
            r#""from":"stderr","text":"é\n","cut":9"#,
            r#""from":"recorder","event":"error","message":"gone""#,
            "damaged",
        ];
        let lines = lines
            .iter()
            .cycle()
            .take(3 * EVENTS_WITHOUT_THREAD)
            .enumerate();
        let lines: String = lines
            .map(|(t, line)| format!("{{\"t\":{t},{line}}}\n"))
            .collect();
        let file = format!("{{\"mcptick\":1}}\n{lines}");
        let mut ahead = RecordingReader::from_bytes(file.as_bytes()).unwrap();
        let mut plain = RecordingReader::from_bytes(file.as_bytes()).unwrap();
        let inner = |event: &Event| Some(event.json?.get("params")?.get("a")?.compact());
        let compare = |location, event: Option<&Event>| {
            let (place, expected) = plain.next().unwrap().unwrap();
            assert_eq!((location, event), (place, expected.as_ref()));
            assert_eq!(event.and_then(inner), expected.as_ref().and_then(inner));
        };
        ahead.read_all(compare).unwrap();
        assert!(plain.next().unwrap().is_none());
    }
}
