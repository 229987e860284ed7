//! The mock's script: what a recorded server did, sorted by the message that caused it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::message_text::MessageText;
use super::request_key::RequestKey;
use super::summary::{ChangeTopic, ResponseSummary};
use crate::analysis::model::ConnectionId;
use crate::protocol::{DISCOVER, Era, INITIALIZE, Json, JsonBuf, JsonMembers, JsonRpcId, meta};
use crate::recording::Exit;
use crate::server::front::HttpErrorResponse;

/// The most recorded requests that an unmatched request is compared with. Without a limit, a long
/// recording would make each such error slow.
const MAX_COMPARED_REQUESTS: usize = 200;

/// All that the mock keeps of a recording.
pub(super) struct MockScript {
    /// In recorded order.
    pub(super) entries: Vec<Arc<ScriptEntry>>,
    pub(super) lifecycle: RecordedLifecycle,
    /// Whether the server served requests of the modern era.
    pub(super) supports_modern_era: bool,
    /// The protocol versions that either side named, including those that mcptick does not know.
    pub(super) versions: HashSet<String>,
    /// Whether a recorded client left the required `clientCapabilities` out of a request's `_meta`.
    pub(super) accepts_missing_capabilities: bool,
    /// The `clientInfo` names of the clients of an HTTP recording.
    pub(super) client_names: HashSet<Arc<str>>,
    /// Those of `client_names` that were served in the modern era.
    modern_client_names: HashSet<Arc<str>>,
    by_key: HashMap<(Era, RequestKey), Vec<RepeatedEntries>>,
    /// Only the entries whose params are not known exactly.
    inexact_by_subject: HashMap<MethodAndSubject, Vec<RepeatedEntries>>,
    /// The positions of all entries that are requests.
    requests_by_subject: HashMap<MethodAndSubject, Vec<usize>>,
}

/// What the recorded server did at its start and at its end.
#[derive(Default)]
pub(super) struct RecordedLifecycle {
    /// What it did before it got any message.
    pub(super) on_start: TimedActions,
    /// What it did after its stdin had closed.
    pub(super) on_eof: TimedActions,
    /// Whether it was still running long after its stdin had closed.
    pub(super) ignores_eof: bool,
}

/// A method, and the tool, prompt or resource that the request names.
type MethodAndSubject = (String, Option<String>);

fn method_and_subject(key: &RequestKey) -> MethodAndSubject {
    (key.method.clone(), key.subject().map(Into::into))
}

/// One client of a shared HTTP recording. A stdio recording has one client, the default value.
#[derive(Clone, Default, PartialEq)]
pub(super) struct RecordedSender {
    /// The name in its `clientInfo`.
    pub(super) name: Option<Arc<str>>,
    pub(super) connection: Option<ConnectionId>,
}

/// The name in a request's `clientInfo`, wherever its era puts that.
pub(super) fn client_name(method: &str, params: Option<Json>) -> Option<String> {
    let info = match method {
        INITIALIZE => params?.get("clientInfo")?,
        _ => params?.at(&["_meta", meta::CLIENT_INFO])?,
    };
    Some(info.get_string("name")?.into_owned())
}

/// The entries for a message that one recorded client sent one or more times.
pub(super) struct RepeatedEntries {
    /// The connection is set only for a list request, because each connection may get another
    /// list. The repeats of other messages are counted over all connections of a client.
    pub(super) sender: RecordedSender,
    /// Positions in [`MockScript::entries`], in recorded order. There is at least one.
    pub(super) positions: Vec<usize>,
}

/// One message of a recorded client, and all that the server did because of it.
pub(super) struct ScriptEntry {
    pub(super) key: RequestKey,
    pub(super) era: Era,
    pub(super) sender: RecordedSender,
    /// The recorded id. A notification has none.
    pub(super) id: Option<JsonRpcId>,
    pub(super) line_number: u32,
    /// Whether the params were redacted or left out, so that they cannot be compared.
    pub(super) has_inexact_params: bool,
    pub(super) on_message: TimedActions,
    /// What the server did when the client cancelled the request.
    pub(super) on_cancel: TimedActions,
    /// What the server did to this request when its stdin closed.
    pub(super) on_eof: TimedActions,
    /// Whether the server went on with `on_message` after the request was cancelled.
    pub(super) ignores_cancel: bool,
}

/// Actions in order, each with the pause before it.
#[derive(Default)]
pub(super) struct TimedActions {
    pub(super) steps: Vec<(Duration, ServerAction)>,
    /// The recorded time of the cause.
    pub(super) start: Duration,
    /// The recorded time from which the next pause counts.
    last_time: Duration,
}

/// One thing that the recorded server did.
pub(super) enum ServerAction {
    Respond {
        response: MessageText,
        summary: ResponseSummary,
        /// The HTTP status, if it was 400 or more.
        error_status: Option<u16>,
    },
    /// The recording does not show what the response held, or whether one came.
    UnknownResponse,
    /// Keeps a late response late at any speed: waits for the client's cancellation, for at most
    /// the time that the response really took.
    AwaitCancel(Duration),
    SendProgress(MessageText),
    /// Sends the acknowledgement or the cancellation of this `subscriptions/listen`.
    SendListenStatus(MessageText),
    /// Sends a change notification to each open listen that asks for it.
    NotifyListens(MessageText, ChangeTopic),
    /// Sends a legacy `notifications/tasks/status`, which has these params.
    SendTaskStatus(MessageText, JsonBuf),
    /// Sends a request of the server's own, which had this id.
    SendRequest(JsonRpcId, MessageText),
    /// Waits for the client's response to the server's request with this recorded id.
    AwaitResponse(JsonRpcId),
    /// Cancels the server's request with this recorded id.
    CancelRequest(JsonRpcId, MessageText),
    /// Sends any other notification.
    Notify(MessageText),
    /// Writes a line that is not a message to stdout.
    WriteNoise(Bytes),
    WriteStderr(Bytes),
    /// Sends the head of an event stream.
    OpenStream,
    /// Sends an HTTP error whose body is not a JSON-RPC response.
    SendHttpError(HttpErrorResponse),
    /// Ends the HTTP stream without a response.
    EndStream,
    Exit(Exit),
}

impl ServerAction {
    /// Sends a response that has no HTTP status of its own.
    pub(super) fn respond(response: String, summary: ResponseSummary) -> Self {
        Self::Respond {
            response: response.into(),
            summary,
            error_status: None,
        }
    }
}

impl MockScript {
    pub(super) fn new(entries: Vec<ScriptEntry>, lifecycle: RecordedLifecycle) -> Self {
        let mut script = Self {
            entries: Vec::with_capacity(entries.len()),
            lifecycle,
            supports_modern_era: false,
            versions: HashSet::new(),
            accepts_missing_capabilities: false,
            client_names: HashSet::new(),
            modern_client_names: HashSet::new(),
            by_key: HashMap::new(),
            inexact_by_subject: HashMap::new(),
            requests_by_subject: HashMap::new(),
        };
        for entry in entries {
            script.push(entry);
        }
        script
    }

    fn push(&mut self, entry: ScriptEntry) {
        let position = self.entries.len();
        let groups = self
            .by_key
            .entry((entry.era, entry.key.clone()))
            .or_default();
        add_repeat(groups, &entry, position);
        if entry.has_inexact_params {
            let groups = self
                .inexact_by_subject
                .entry(method_and_subject(&entry.key))
                .or_default();
            add_repeat(groups, &entry, position);
        }
        if entry.id.is_some() {
            self.requests_by_subject
                .entry(method_and_subject(&entry.key))
                .or_default()
                .push(position);
        }
        if let Some(name) = &entry.sender.name {
            self.client_names.insert(name.clone());
        }
        // A refused `server/discover` is how a legacy server answers a modern client.
        if entry.era == Era::Modern && (entry.key.method != DISCOVER || entry.has_result()) {
            self.supports_modern_era = true;
            self.modern_client_names.extend(entry.sender.name.clone());
        }
        self.entries.push(Arc::new(entry));
    }

    /// Whether the server served the client of this name in the modern era. Without a name, whether
    /// it served any client in that era.
    pub(super) fn served_modern_era(&self, client_name: Option<&str>) -> bool {
        match client_name {
            Some(name) => self.modern_client_names.contains(name),
            None => self.supports_modern_era,
        }
    }

    /// The entries that can answer a message, grouped by recorded client. Those of the same era
    /// come first.
    pub(super) fn candidates(&self, era: Era, key: &RequestKey) -> Vec<&RepeatedEntries> {
        let recorded_in = |era| self.by_key.get(&(era, key.clone())).into_iter().flatten();
        let mut exact: Vec<_> = recorded_in(era).collect();
        // A modern result is a legacy result with more members, so it also serves a legacy client.
        if era == Era::Legacy {
            exact.extend(recorded_in(Era::Modern));
        }
        if !exact.is_empty() {
            return exact;
        }
        let inexact = self
            .inexact_by_subject
            .get(&method_and_subject(key))
            .or_else(|| self.inexact_by_subject.get(&(key.method.clone(), None)));
        inexact.into_iter().flatten().collect()
    }

    /// The recorded request that is most like one that has no match.
    pub(super) fn nearest(&self, key: &RequestKey) -> Option<&ScriptEntry> {
        let compared: Vec<_> = match self.requests_by_subject.get(&method_and_subject(key)) {
            Some(positions) => positions
                .iter()
                .take(MAX_COMPARED_REQUESTS)
                .map(|position| &*self.entries[*position])
                .collect(),
            None => self
                .requests()
                .filter(|entry| entry.key.method == key.method)
                .take(MAX_COMPARED_REQUESTS)
                .chain(self.requests().take(MAX_COMPARED_REQUESTS))
                .collect(),
        };
        // Reversed, because `max_by_key` returns the last of equals.
        compared
            .into_iter()
            .rev()
            .max_by_key(|entry| key.similarity(&entry.key))
    }

    /// The entries that are requests, in recorded order.
    pub(super) fn requests(&self) -> impl Iterator<Item = &ScriptEntry> {
        self.entries
            .iter()
            .map(|entry| &**entry)
            .filter(|entry| entry.id.is_some())
    }
}

/// Adds an entry to the group of its sender.
fn add_repeat(groups: &mut Vec<RepeatedEntries>, entry: &ScriptEntry, position: usize) {
    let mut sender = entry.sender.clone();
    if entry.key.list_kind().is_none() {
        sender.connection = None;
    }
    match groups.iter_mut().rfind(|group| group.sender == sender) {
        Some(group) => group.positions.push(position),
        None => groups.push(RepeatedEntries {
            sender,
            positions: vec![position],
        }),
    }
}

impl ScriptEntry {
    /// An entry without any action.
    pub(super) fn new(key: RequestKey, era: Era) -> Self {
        Self {
            key,
            era,
            sender: RecordedSender::default(),
            id: None,
            line_number: 0,
            has_inexact_params: false,
            on_message: TimedActions::default(),
            on_cancel: TimedActions::default(),
            on_eof: TimedActions::default(),
            ignores_cancel: false,
        }
    }

    /// The members that [`ResponseSummary`] keeps, if the response is a result.
    pub(super) fn result(&self) -> Option<&JsonMembers> {
        let summary = self.on_message.actions().find_map(|action| match action {
            ServerAction::Respond { summary, .. } => Some(summary),
            _ => None,
        });
        match summary? {
            ResponseSummary::Result(members) => Some(members),
            ResponseSummary::Error { .. } => None,
        }
    }

    /// Whether the response has a `result`, and not an `error`.
    pub(super) fn has_result(&self) -> bool {
        self.result().is_some()
    }

    /// The HTTP status of the reply, if it was 400 or more.
    pub(super) fn error_status(&self) -> Option<u16> {
        self.on_message.actions().find_map(|action| match action {
            ServerAction::Respond { error_status, .. } => *error_status,
            ServerAction::SendHttpError(error) => Some(error.status),
            _ => None,
        })
    }
}

impl TimedActions {
    pub(super) fn starting_at(start: Duration) -> Self {
        Self {
            steps: Vec::new(),
            start,
            last_time: start,
        }
    }

    /// Adds an action that happened at `time`, or right after the last one if the time is unknown.
    pub(super) fn push(&mut self, time: Option<Duration>, action: ServerAction) {
        let time = time.unwrap_or(self.last_time);
        let pause = match action {
            // The time that the recorded client took to respond is not the server's.
            ServerAction::AwaitResponse(_) => Duration::ZERO,
            _ => time.saturating_sub(self.last_time),
        };
        self.last_time = time;
        self.steps.push((pause, action));
    }

    pub(super) fn actions(&self) -> impl Iterator<Item = &ServerAction> {
        self.steps.iter().map(|(_, action)| action)
    }

    /// Whether these actions end a client's wait for a response, in any way.
    pub(super) fn ends_wait(&self) -> bool {
        self.actions().any(|action| {
            matches!(
                action,
                ServerAction::Respond { .. }
                    | ServerAction::UnknownResponse
                    | ServerAction::SendHttpError(_)
                    | ServerAction::EndStream
                    | ServerAction::Exit(_)
            )
        })
    }

    /// The position in `steps` at which the server exits.
    pub(super) fn exit_position(&self) -> Option<usize> {
        self.actions()
            .position(|action| matches!(action, ServerAction::Exit(_)))
    }
}
