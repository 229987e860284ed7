//! The official Inspector's history: entries that each hold a message and perhaps its response.

use std::time::Duration;

use tiny_sort::stable::sort_by_key;

use super::json_rpc;
use crate::protocol::{DISCOVER, INITIALIZE, Json};
use crate::recording::import::draft::{DraftEvent, DraftRecording, SourcePosition, message};
use crate::recording::import::time;
use crate::recording::import::values::{JsonPiece, LocatedJson};
use crate::recording::{EventSource, TransportKind};

/// A message, with its response and the time that it took, if the Inspector has those.
struct InspectorEntry<'a> {
    at: SourcePosition,
    from: EventSource,
    message: Json<'a>,
    response: Option<LocatedJson<'a>>,
    took: Option<Duration>,
}

impl<'a> InspectorEntry<'a> {
    fn of(entry: LocatedJson<'a>) -> Option<Self> {
        let [timestamp, origin, kind, took] =
            entry
                .json
                .pick(["timestamp", "origin", "direction", "duration"]);
        if origin.is_none() && kind.is_none() {
            return None;
        }
        let LocatedJson {
            line,
            json: message,
        } = entry.get("message")?;
        message.get("jsonrpc")?;
        let from = match origin.and_then(Json::string).as_deref() {
            Some("client") => EventSource::Client,
            Some("server") => EventSource::Server,
            _ => json_rpc::certain_sender(message).unwrap_or(match message.get("method") {
                Some(_) => EventSource::Client,
                None => EventSource::Server,
            }),
        };
        let at = SourcePosition {
            line,
            time: timestamp.and_then(time::of),
        };
        Some(Self {
            at,
            from,
            message,
            response: entry.get("response"),
            took: took.and_then(time::millis),
        })
    }

    /// The entries in `value`: one entry, an array of them, or an object that holds such an array.
    fn all_in(value: LocatedJson<'a>) -> Vec<Self> {
        if let Some(entry) = Self::of(value) {
            return vec![entry];
        }
        let in_members = value.members().flat_map(LocatedJson::items);
        value
            .items()
            .chain(in_members)
            .filter_map(Self::of)
            .collect()
    }

    fn has_method(&self, method: &str) -> bool {
        self.message
            .get_string("method")
            .is_some_and(|own| own == method)
    }

    /// The events of the message and of its response.
    fn events(&self) -> impl Iterator<Item = DraftEvent<'a>> + use<'a> {
        let response = self.response.map(|LocatedJson { line, json }| {
            let time = self
                .at
                .time
                .zip(self.took)
                .and_then(|(sent, took)| sent.checked_add(took));
            DraftEvent::new(
                SourcePosition { line, time },
                self.from.peer(),
                message(json),
            )
        });
        [DraftEvent::new(self.at, self.from, message(self.message))]
            .into_iter()
            .chain(response)
    }
}

/// One session for each handshake.
pub(super) fn read<'a>(pieces: &[JsonPiece<'a>]) -> Vec<DraftRecording<'a>> {
    let mut entries: Vec<_> = pieces
        .iter()
        .flatten()
        .copied()
        .flat_map(InspectorEntry::all_in)
        .collect();
    let first_time = entries.first().and_then(|entry| entry.at.time);
    let last_time = entries.last().and_then(|entry| entry.at.time);
    // The Inspector may list the newest entry first.
    if let (Some(first), Some(last)) = (first_time, last_time)
        && first > last
    {
        entries.reverse();
    }
    if entries.iter().all(|entry| entry.at.time.is_some()) {
        sort_by_key(&mut entries, |entry| entry.at.time);
    }
    // `initialize` starts a new session, unless it follows the probe of the same client.
    let sessions =
        entries.chunk_by(|last, next| !next.has_method(INITIALIZE) || last.has_method(DISCOVER));
    let mut drafts: Vec<_> = sessions.map(draft).collect();
    if let Some(last) = drafts.last_mut() {
        last.add_damaged(pieces.iter().filter_map(|piece| piece.err()));
    }
    drafts
}

fn draft<'a>(entries: &[InspectorEntry<'a>]) -> DraftRecording<'a> {
    let mut draft = DraftRecording::new("inspector", TransportKind::Unknown);
    draft
        .events
        .extend(entries.iter().flat_map(InspectorEntry::events));
    if draft.events.iter().all(|event| event.at.time.is_some()) {
        sort_by_key(&mut draft.events, |event| event.at.time);
    }
    draft.mark_cancels_missing();
    draft
}
