//! mcpsnoop's JSON Lines: one numbered frame a line.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tiny_sort::stable::sort_by_key;

use crate::protocol::{Json, JsonRpcId};
use crate::recording::import::draft::{
    DraftEvent, DraftRecording, ImportedMessageKind, SourcePosition, message, post_head,
};
use crate::recording::import::values::{JsonPiece, LocatedJson, items_or_pieces};
use crate::recording::import::{abridged, time};
use crate::recording::{EventSource, HttpHead, Marker, MissingData, Payload, TransportKind};

/// How far ahead of its request a response may have been written, in frames and in time.
const MAX_FRAMES_AHEAD: usize = 64;
const MAX_TIME_AHEAD: Duration = Duration::from_secs(1);

/// One line of the file. "Frame" is mcpsnoop's word for it.
struct SnoopFrame<'a> {
    session: Cow<'a, str>,
    /// The frame's number within its session.
    seq: Option<u64>,
    at: SourcePosition,
    /// `None` for a frame about the session itself.
    from: Option<EventSource>,
    content: Option<Json<'a>>,
    /// The `conn_id`, which differs between HTTP clients.
    client: &'a str,
    status: Option<u16>,
    is_truncated: bool,
    is_redacted: bool,
    json: Json<'a>,
}

impl<'a> SnoopFrame<'a> {
    fn of(LocatedJson { line, json }: LocatedJson<'a>) -> Option<Self> {
        let [session, seq, ts, direction, raw, text, client, status] = json.pick([
            "session_id",
            "seq",
            "ts",
            "direction",
            "raw",
            "text",
            "conn_id",
            "status",
        ]);
        let from = match &*direction?.string()? {
            "c2s" => Some(EventSource::Client),
            "s2c" => Some(EventSource::Server),
            "stderr" => Some(EventSource::Stderr),
            _ if seq.is_some() && session.is_some() => None,
            _ => return None,
        };
        let [truncated, redacted] = json.pick(["truncated", "redacted"]);
        Some(Self {
            session: session.and_then(Json::string).unwrap_or_default(),
            seq: seq.and_then(Json::number),
            at: SourcePosition {
                line,
                time: ts.and_then(time::of),
            },
            from,
            content: raw
                .into_iter()
                .chain(text)
                .find(|content| !matches!(content.text(), "null" | "\"\"")),
            client: client.map_or("", Json::text),
            status: status.and_then(Json::number).filter(|status| *status > 0),
            is_truncated: truncated.is_some_and(Json::is_true),
            is_redacted: redacted.is_some_and(Json::is_true),
            json,
        })
    }

    fn event(&self) -> Option<DraftEvent<'a>> {
        let from = self.from?;
        let mut payload = message(self.content?);
        payload.is_redacted |= self.is_redacted;
        if self.is_truncated && from != EventSource::Stderr {
            payload = partial(payload);
        }
        Some(DraftEvent::new(self.at, from, payload))
    }

    /// Whether the frame may have held a message, of which too little is left to pair it.
    fn is_lost(&self) -> bool {
        if !self.is_truncated
            || !matches!(self.from, Some(EventSource::Client | EventSource::Server))
        {
            return false;
        }
        let Some(event) = self.event() else {
            return true;
        };
        let start = event
            .sent()
            .and_then(|payload| payload.bytes.trim_ascii_start().first());
        event.message_kind().is_none() && matches!(start, Some(b'{' | b'['))
    }
}

/// What is known of a payload whose end was cut off.
fn partial(start: Payload<'_>) -> Payload<'_> {
    if ImportedMessageKind::of(&start).is_none()
        && let Some(message) =
            abridged::read_cut_json(String::from_utf8_lossy(&start.bytes).trim_start())
    {
        return message;
    }
    Payload {
        is_partial: true,
        ..start
    }
}

/// The lines of one session.
#[derive(Default)]
struct SnoopSession<'a> {
    frames: Vec<SnoopFrame<'a>>,
    damaged_lines: Vec<u32>,
}

/// One session for each `session_id`, and another each time that its numbering starts again.
pub(super) fn read<'a>(pieces: &[JsonPiece<'a>]) -> Vec<DraftRecording<'a>> {
    let mut sessions = Vec::<SnoopSession>::new();
    // For each `session_id`, its position in `sessions`.
    let mut positions = HashMap::new();
    let mut current = 0;
    for piece in items_or_pieces(pieces) {
        match piece.and_then(|value| SnoopFrame::of(value).ok_or(value.line)) {
            Ok(frame) => {
                current = *positions
                    .entry(frame.session.clone())
                    .or_insert(sessions.len());
                let first = sessions
                    .get(current)
                    .and_then(|session| session.frames.first());
                let starts_session = match first {
                    Some(first) => first.seq.is_some() && first.seq == frame.seq,
                    None => true,
                };
                if starts_session {
                    current = sessions.len();
                    positions.insert(frame.session.clone(), current);
                    sessions.push(SnoopSession::default());
                }
                sessions[current].frames.push(frame);
            }
            Err(line) => {
                if let Some(session) = sessions.get_mut(current) {
                    session.damaged_lines.push(line);
                }
            }
        }
    }
    sessions
        .into_iter()
        .map(|session| draft(session.frames, session.damaged_lines))
        .collect()
}

fn draft(mut frames: Vec<SnoopFrame<'_>>, damaged: Vec<u32>) -> DraftRecording<'_> {
    let mut draft = DraftRecording::new("mcpsnoop", TransportKind::Unknown);
    sort_by_key(&mut frames, |frame| frame.seq);
    if frames.first().is_some_and(|first| first.seq > Some(1)) {
        draft.mark_missing(MissingData::Start);
    }
    let skips = |pair: &[SnoopFrame]| pair[0].seq.zip(pair[1].seq).is_some_and(|(a, b)| b - a > 1);
    let after_gaps: HashSet<_> = frames
        .windows(2)
        .filter(|pair| skips(pair))
        .map(|pair| pair[1].seq)
        .collect();
    put_requests_first(&mut frames);

    let mut http = OpenPosts::default();
    for frame in &frames {
        if after_gaps.contains(&frame.seq) {
            draft.push(frame.at, EventSource::Recorder, Marker::Gap);
        }
        update_header(&mut draft, frame);
        match (draft.header.transport, frame.from) {
            (TransportKind::Http, Some(EventSource::Client | EventSource::Server)) => {
                draft.mark_missing(MissingData::Headers);
                http.add_frame(&mut draft, frame);
            }
            _ => {
                if let Some(event) = frame.event() {
                    draft.events.push(event);
                }
            }
        }
        if frame.is_lost() {
            draft.push(frame.at, EventSource::Recorder, Marker::Gap);
        }
    }
    draft.mark_cancels_missing();
    draft.add_damaged(damaged);
    draft
}

/// Copies what `frame` says about the server into the header.
fn update_header(draft: &mut DraftRecording, frame: &SnoopFrame) {
    let [transport, label] = frame.json.pick(["transport", "server_label"]);
    if let Some(name) = transport.and_then(Json::string) {
        draft.set_transport(&name);
    }
    let header = &mut draft.header;
    if header.name.is_none() {
        header.name = label.and_then(Json::string).map(Cow::into_owned);
    }
    // Only a frame about the session itself has the command or the URL.
    if frame.from.is_some() {
        return;
    }
    let Some(meta) = frame.content else { return };
    let string = |key| meta.get_string(key).map(Cow::into_owned);
    let words = meta
        .get("command")
        .into_iter()
        .flat_map(Json::items)
        .filter_map(Json::string);
    let words: Vec<_> = words.map(Cow::into_owned).collect();
    if !words.is_empty() {
        header.command = Some(words);
        header.cwd = string("cwd");
    }
    header.url = string("url").or(string("target")).or(header.url.take());
}

/// Moves a request before its response.
///
/// mcpsnoop writes the two directions independently, so a quick response can come first.
fn put_requests_first(frames: &mut [SnoopFrame]) {
    let mut kinds: Vec<_> = frames
        .iter()
        .map(|frame| frame.event()?.message_kind())
        .collect();
    let mut asked = HashMap::<_, usize>::new();
    let mut position = 0;
    while let Some(frame) = frames.get(position) {
        match &kinds[position] {
            Some(ImportedMessageKind::Request(id, _)) => {
                *asked.entry((frame.from, id.clone())).or_default() += 1
            }
            Some(ImportedMessageKind::Response(id)) => {
                let asker = frame.from.map(EventSource::peer);
                let is_its_request = |later: &usize| {
                    let delay = frames[*later].at.time.zip(frame.at.time);
                    let delay = delay.and_then(|(later, now)| later.duration_since(now).ok());
                    matches!(&kinds[*later], Some(ImportedMessageKind::Request(other, _)) if other == id)
                        && frames[*later].from == asker
                        && delay.is_none_or(|delay| delay < MAX_TIME_AHEAD)
                };
                if let Some(open @ 1..) = asked.get_mut(&(asker, id.clone())) {
                    *open -= 1;
                } else if let Some(late) = (position..frames.len())
                    .take(MAX_FRAMES_AHEAD)
                    .find(is_its_request)
                {
                    frames[position..=late].rotate_right(1);
                    kinds[position..=late].rotate_right(1);
                    continue;
                }
            }
            _ => {}
        }
        position += 1;
    }
}

/// Rebuilds the HTTP exchanges. Each POST gets its own, so that several clients may use
/// the same ids.
#[derive(Default)]
struct OpenPosts<'a> {
    count: u64,
    open: Vec<OpenPost<'a>>,
}

/// A POST whose response has not come yet.
struct OpenPost<'a> {
    exchange_number: u64,
    client: &'a str,
    request: Option<JsonRpcId>,
}

impl<'a> OpenPosts<'a> {
    fn add_frame(&mut self, draft: &mut DraftRecording<'a>, frame: &SnoopFrame<'a>) {
        let event = frame.event();
        let client = frame.client;
        let kind = event.as_ref().and_then(DraftEvent::message_kind);
        let marker = |from, marker: Marker| DraftEvent::new(frame.at, from, marker);
        let (exchange_number, events) = if frame.from == Some(EventSource::Client) {
            let request = if let Some(ImportedMessageKind::Request(id, _)) = kind {
                Some(id)
            } else {
                None
            };
            // A notification's 202 may have no frame.
            self.open
                .retain(|post| post.request.is_some() || post.client != client);

            self.count += 1;
            self.open.push(OpenPost {
                exchange_number: self.count,
                client,
                request,
            });
            (
                self.count,
                [Some(marker(EventSource::Client, post_head())), event, None],
            )
        } else if let Some(post) = self.ended_by(frame, kind) {
            let head = Marker::Http(
                HttpHead {
                    status: frame.status,
                    ..HttpHead::default()
                }
                .into(),
            );
            let head = marker(EventSource::Server, head);
            let close = marker(EventSource::Server, Marker::Close);
            (post, [Some(head), event, Some(close)])
        } else {
            // Of a response to an unknown POST, only a message is worth keeping.
            if let Some(event) = event.filter(|event| event.message_kind().is_some()) {
                draft.events.push(event);
            }
            return;
        };
        for mut event in events.into_iter().flatten() {
            event.exchange_number = Some(exchange_number);
            draft.events.push(event);
        }
    }

    /// The HTTP exchange that a frame from the server completes.
    fn ended_by(&mut self, frame: &SnoopFrame, kind: Option<ImportedMessageKind>) -> Option<u64> {
        let is_own = |post: &OpenPost| post.client == frame.client;
        let position = match (kind, frame.status) {
            (Some(ImportedMessageKind::Response(id)), _) => {
                let asked = |post: &OpenPost| post.request.as_ref() == Some(&id);
                let own = self
                    .open
                    .iter()
                    .position(|post| asked(post) && is_own(post));
                own.or_else(|| self.open.iter().position(asked))
            }
            // A 405 answers a GET, and a GET has no frame.
            (None, Some(status @ (202 | 400..))) if status != 405 => {
                self.open.iter().rposition(is_own)
            }
            _ => None,
        };
        Some(self.open.remove(position?).exchange_number)
    }
}
