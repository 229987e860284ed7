//! A file of JSON-RPC messages and nothing else, as `tee` writes it. The senders are inferred.

use std::collections::{HashMap, HashSet};

use crate::protocol::{
    CANCELLED, INITIALIZE, INITIALIZED, Json, JsonRpcId, Message, PROGRESS, meta,
};
use crate::recording::import::draft::{DraftEvent, DraftRecording, SourcePosition, message};
use crate::recording::import::values::{JsonPiece, LocatedJson, items_or_pieces};
use crate::recording::{EventSource, MissingData, TransportKind};

/// The sessions in the file. Unless the user named the file, most of its lines must be messages.
pub(super) fn read<'a>(pieces: &[JsonPiece<'a>], is_named: bool) -> Vec<DraftRecording<'a>> {
    let as_message = |value: LocatedJson<'a>| match first_in(value.json) {
        Some(_) => Ok(value),
        None => Err(value.line),
    };
    let lines: Vec<_> = items_or_pieces(pieces)
        .into_iter()
        .map(|line| line.and_then(as_message))
        .collect();
    let messages = lines.iter().flatten().count();
    // A page of documentation may quote a message or two.
    if messages == 0 || !(is_named || messages * 2 > lines.len()) {
        return Vec::new();
    }
    sessions(&lines).into_iter().map(draft).collect()
}

/// The message, or the first of a batch.
fn first_in(json: Json<'_>) -> Option<Json<'_>> {
    let first = json.items().next().unwrap_or(json);
    Message::all_in(first.text()).next()?;
    Some(first)
}

/// Starts a new session at each further `initialize` request, or at each further response to one.
fn sessions<'l, 'a>(lines: &'l [JsonPiece<'a>]) -> Vec<&'l [JsonPiece<'a>]> {
    let mut sessions = Vec::new();
    let mut start = 0;
    let mut has_request = false;
    let mut has_response = false;
    for (position, line) in lines.iter().enumerate() {
        let Ok(LocatedJson { json, .. }) = line else {
            continue;
        };
        let is_request = json
            .get_string("method")
            .is_some_and(|method| method == INITIALIZE);
        let is_response = json
            .get("result")
            .is_some_and(|result| result.get("protocolVersion").is_some());
        if (is_request && has_request) || (is_response && has_response) {
            sessions.push(&lines[start..position]);
            start = position;
            has_request = false;
            has_response = false;
        }
        has_request |= is_request;
        has_response |= is_response;
    }
    sessions.push(&lines[start..]);
    sessions
}

fn draft<'a>(lines: &[JsonPiece<'a>]) -> DraftRecording<'a> {
    let mut draft = DraftRecording::new("json-rpc", TransportKind::Unknown);
    let messages = || {
        lines
            .iter()
            .flatten()
            .filter_map(|value| first_in(value.json))
    };
    let is_plain_response =
        |message: &Json| message.get("method").is_none() && certain_sender(*message).is_none();
    let mut senders = SenderInference {
        certain_sides: messages().filter_map(certain_sender).collect(),
        answered: messages()
            .filter(is_plain_response)
            .filter_map(id_of)
            .collect(),
        ..SenderInference::default()
    };
    for line in lines {
        draft.events.push(match *line {
            Ok(LocatedJson { line, json }) => {
                let mut from = None;
                if json.is_object() {
                    from = Some(senders.infer(json));
                }
                // Each message of a batch is noted, because each may get a response of its own.
                for message in json.items() {
                    from.get_or_insert(senders.infer(message));
                }
                DraftEvent::new(
                    SourcePosition::untimed(line),
                    from.unwrap_or(EventSource::Client),
                    message(json),
                )
            }
            Err(line) => DraftEvent::damaged(line),
        });
    }
    for (side, lack) in [
        (EventSource::Client, MissingData::Client),
        (EventSource::Server, MissingData::Server),
    ] {
        if !draft.events.iter().any(|event| event.from == side) {
            draft.mark_missing(lack);
        }
    }
    draft
}

fn id_of(message: Json) -> Option<JsonRpcId> {
    message.get("id").map(JsonRpcId::of)
}

/// The sender of a message that only one side may send.
pub(super) fn certain_sender(message: Json) -> Option<EventSource> {
    let [method, result] = message.pick(["method", "result"]);
    let Some(method) = method.and_then(Json::string) else {
        let has = |key| result.is_some_and(|result| result.get(key).is_some());
        let is_plain = result?
            .members()
            .all(|(key, _)| key == "_meta" || key == "resultType");
        if has("roots") || has("action") || (has("model") && has("role")) {
            return Some(EventSource::Client);
        }
        if is_plain || has("task") || has("taskId") || has("tasks") {
            return None;
        }
        return Some(EventSource::Server);
    };
    match &*method {
        "ping" | CANCELLED | PROGRESS => None,
        method if method.contains("tasks/") => None,
        "roots/list" | "sampling/createMessage" | "elicitation/create" => Some(EventSource::Server),
        INITIALIZED | "notifications/roots/list_changed" => Some(EventSource::Client),
        method if method.starts_with("notifications/") => Some(EventSource::Server),
        _ => Some(EventSource::Client),
    }
}

/// Works out who sent each message, from the messages before it.
#[derive(Default)]
struct SenderInference {
    /// The sides that are certainly in the file.
    certain_sides: HashSet<EventSource>,
    /// The ids of the responses that either side may have sent.
    answered: HashSet<JsonRpcId>,
    /// For each id, the sides that have an open request with it. The flag says whether an empty
    /// result could answer that request.
    open: HashMap<JsonRpcId, Vec<(EventSource, bool)>>,
    /// The ids that each side has used for its requests.
    used: HashSet<(EventSource, JsonRpcId)>,
    /// Who chose each progress token.
    tokens: HashMap<JsonRpcId, EventSource>,
}

impl SenderInference {
    /// The sender of the next message, which is noted for those that follow.
    fn infer(&mut self, message: Json) -> EventSource {
        let [method, params] = message.pick(["method", "params"]);
        let method = method.and_then(Json::string);
        let id = id_of(message);
        let from = certain_sender(message).unwrap_or_else(|| self.guess(message));
        match (method, id) {
            (Some(method), Some(id)) => {
                if let Some(token) =
                    params.and_then(|params| params.at(&["_meta", meta::PROGRESS_TOKEN]))
                {
                    self.tokens.insert(JsonRpcId::of(token), from);
                }
                let has_content = method == INITIALIZE
                    || method.ends_with("/list")
                    || crate::protocol::is_call(&method);
                self.used.insert((from, id.clone()));
                self.open.entry(id).or_default().push((from, !has_content));
            }
            (None, Some(id)) => self
                .open
                .entry(id)
                .or_default()
                .retain(|(asker, _)| *asker == from),
            _ => {}
        }
        from
    }

    /// The likelier sender of a message that either side may send.
    fn guess(&self, message: Json) -> EventSource {
        let [method, params, result] = message.pick(["method", "params", "result"]);
        let param = |key| params?.get(key).map(JsonRpcId::of);
        let open = |id: Option<JsonRpcId>| {
            id.and_then(|id| self.open.get(&id))
                .into_iter()
                .flatten()
                .rev()
        };
        let only_side = match self.certain_sides.len() {
            1 => self.certain_sides.iter().next().copied(),
            _ => None,
        };
        match (method.and_then(Json::string).as_deref(), id_of(message)) {
            (None, id) => {
                let is_empty = result.is_some_and(|result| result.members().next().is_none());
                let fitting = open(id.clone())
                    .find(|(_, accepts_empty_result)| *accepts_empty_result || !is_empty);
                let answerer = |(asker, _): &(EventSource, bool)| asker.peer();
                let any = open(id).next().map(answerer);
                fitting
                    .map(answerer)
                    .or(only_side)
                    .or(any)
                    .unwrap_or(EventSource::Server)
            }
            (Some(CANCELLED), _) => {
                let asker = open(param("requestId")).next().map(|(asker, _)| *asker);
                asker.or(only_side).unwrap_or(EventSource::Client)
            }
            (Some(_), None) => {
                let asker = param("progressToken").and_then(|token| self.tokens.get(&token));
                asker
                    .map(|asker| asker.peer())
                    .or(only_side)
                    .unwrap_or(EventSource::Server)
            }
            (Some(_), Some(id)) => match only_side {
                Some(side) if !self.answered.contains(&id) => side,
                // Each side counts its own ids.
                _ if self.used.contains(&(EventSource::Client, id)) => EventSource::Server,
                _ => EventSource::Client,
            },
        }
    }
}
