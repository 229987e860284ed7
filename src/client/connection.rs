//! One connection to a server. It sends and cancels requests, records what the transport reports,
//! and delivers each message to the request or the listener that it is for.
//!
//! It knows nothing about deadlines, retries or the handshake. Read [`ClientConnection`] and
//! [`RequestHandle`] first.
//!
//! Every decision is taken and recorded under one lock. So in a race between a response and a
//! cancellation, the recording shows the same winner that the caller saw.
//!
//! A request has an *id*, which is its JSON-RPC id, and a *number*, by which the transport knows it.
//! The two are equal unless a *script* chose the id. A script is the caller of a `ScriptedClient`.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{broadcast, mpsc};
use tokio_util::sync::CancellationToken;

use super::error::{CallError, Clues, Loss};
use super::input::{self, InputResponse, InputResult};
use super::log::{ClientLog, HANDSHAKE_CALL};
use super::notifications::{Notification, Notifications};
use super::options::Options;
use super::pause::PauseScope;
use super::received::{ParsedPayload, ReceivedMessage, ServerRequest};
use super::reply::{Reply, RpcError};
use super::request::Request;
use crate::protocol::{
    CANCELLED, Era, INITIALIZE, JsonRpcError, JsonRpcId, MAX_MESSAGE, Message, Progress, Revision,
    code, jsonrpc, meta,
};
use crate::recording::{EncodedEvent, EventBody, EventSource, Marker, TransportKind};
use crate::transport::{
    Connector, HttpError, OpenedLink, OutgoingMessage, TransportLink, TransportReport,
};

/// How many notifications wait for a slow reader before it misses the oldest.
const NOTIFICATION_BACKLOG: usize = 256;
/// From this size on, a payload is parsed on another thread, so that it delays no deadline.
const LARGE_PAYLOAD: usize = 256 << 10;
/// Once this many bytes are unsent, responses are dropped. A server that sends requests and never
/// reads the responses must not fill our memory.
const MAX_UNSENT_BYTES: usize = 16 << 20;
/// How many of the server's requests may wait for a response at one time.
const MAX_SERVER_REQUESTS: usize = 256;

/// The client's end of a connection. Dropping it starts a graceful shutdown.
pub(super) struct ClientConnection {
    core: Arc<ConnectionCore>,
}

/// The part of a connection that its request handles and its receiving task also hold.
struct ConnectionCore {
    log: ClientLog,
    options: Arc<Options>,
    transport: TransportKind,
    state: Mutex<LockedState>,
    notifications: broadcast::Sender<Notification>,
    /// Cancelled once the server has read our first message.
    server_listening: CancellationToken,
    /// Cancelled once the transport has nothing more to report.
    server_gone: CancellationToken,
}

/// All that the connection's one lock protects.
#[derive(Default)]
struct LockedState {
    /// `None` once the connection is closing.
    link: Option<Box<dyn TransportLink>>,
    /// Whether a script has closed the server's stdin, to see what the server does then.
    has_closed_input: bool,
    unanswered: HashMap<JsonRpcId, TrackedRequest>,
    /// The ids of the unanswered requests, by their numbers.
    ids_by_number: HashMap<u64, JsonRpcId>,
    /// The ids of the unanswered requests, by their progress tokens.
    ids_by_progress_token: HashMap<JsonRpcId, JsonRpcId>,
    /// `None` while `server/discover` is all that we have sent.
    era: Option<Era>,
    revision: Option<Revision>,
    /// The server's requests that came before the era was known.
    early_requests: Vec<ServerRequest>,
    /// Where the server's requests go if a script answers them.
    script: Option<mpsc::Sender<ServerRequest>>,
    /// Where a copy of each report goes if a lasting session shares the connection. The reader of
    /// the copies then decides who answers the server's questions.
    report_copies: Option<mpsc::UnboundedSender<TransportReport>>,
    questions: Vec<OpenQuestion>,
    /// How many `notifications/tools/list_changed` the server has sent.
    tool_change_count: u64,
    /// What is known so far about how the connection ends.
    loss: Loss,
}

/// A request of ours that has no response yet.
struct TrackedRequest {
    updates: mpsc::UnboundedSender<RequestUpdate>,
    number: u64,
    /// The call that the request is a part of.
    call_id: u64,
    progress_token: Option<JsonRpcId>,
    /// `notifications/cancelled` is forbidden for `initialize`, and for a request to start a task.
    allows_cancel_notification: bool,
    is_listen: bool,
    /// Cancelled when we stop waiting, so that the transport does not send the request again.
    abandoned: CancellationToken,
}

/// A request of the server that waits for the user's answer.
struct OpenQuestion {
    id: JsonRpcId,
    /// Cancelled when the server cancels its request, or is gone.
    withdrawn: CancellationToken,
}

/// Receives the progress and the response of one request. Dropping it ignores whatever else comes.
pub(super) struct RequestHandle {
    id: JsonRpcId,
    number: u64,
    updates: mpsc::UnboundedReceiver<RequestUpdate>,
    core: Arc<ConnectionCore>,
}

/// Something that happened to one request.
#[derive(Debug)]
pub(super) enum RequestUpdate {
    /// The request has been recorded as sent. The HTTP transport may send a request more than once.
    Sent,
    Progress(Progress),
    Ended(Result<Reply, CallError>),
}

/// Why the client stops waiting for a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CancelCause {
    Caller,
    Deadline,
}

impl CancelCause {
    /// The marker that records this for the call `id`.
    pub(super) fn marker(self, id: JsonRpcId) -> Marker {
        match self {
            Self::Caller => Marker::Cancel { id },
            Self::Deadline => Marker::DeadlineExpired { id },
        }
    }

    /// The `reason` in `notifications/cancelled`.
    fn reason(self) -> &'static str {
        match self {
            Self::Caller => "Cancelled by the caller",
            Self::Deadline => "Request timed out",
        }
    }
}

impl ClientConnection {
    /// Starts or reaches the server, and spawns the task that receives from it. Sends nothing.
    pub(super) fn open(
        server: &dyn Connector,
        options: &Arc<Options>,
        log: &ClientLog,
    ) -> io::Result<Self> {
        let recorder = log.recorder();
        let (link, incoming) = server.connect(recorder).inspect_err(|error| {
            let message = error.to_string();
            recorder.record(EventSource::Recorder, Marker::Error { message });
        })?;
        if let Some(server) = link.sampled_server() {
            server.sample_waits(recorder, options.connect_timeout, None);
        }
        Ok(Self::on_link((link, incoming), server.kind(), options, log))
    }

    /// Spawns the task that receives from a link that is already open.
    pub(super) fn on_link(
        (link, incoming): OpenedLink,
        transport: TransportKind,
        options: &Arc<Options>,
        log: &ClientLog,
    ) -> Self {
        let core = Arc::new(ConnectionCore {
            log: log.clone(),
            options: options.clone(),
            transport,
            state: Mutex::new(LockedState {
                link: Some(link),
                ..LockedState::default()
            }),
            notifications: broadcast::Sender::new(NOTIFICATION_BACKLOG),
            server_listening: CancellationToken::new(),
            server_gone: CancellationToken::new(),
        });
        tokio::spawn(core.clone().receive_until_gone(incoming));
        Self { core }
    }

    pub(super) fn log(&self) -> &ClientLog {
        &self.core.log
    }

    pub(super) fn options(&self) -> &Arc<Options> {
        &self.core.options
    }

    pub(super) fn transport(&self) -> TransportKind {
        self.core.transport
    }

    pub(super) fn revision(&self) -> Option<Revision> {
        self.core.state.lock().revision
    }

    /// Sets the era and, if it is given, the revision.
    ///
    /// The era decides whether the server's own requests are answered: the modern era forbids them.
    pub(super) fn set_era(&self, era: Era, revision: Option<Revision>) {
        let mut state = self.core.state.lock();
        state.era = Some(era);
        state.revision = revision.or(state.revision);
        for request in std::mem::take(&mut state.early_requests) {
            self.core.on_request(&mut state, request);
        }
    }

    /// Sends a request as a part of the call `call_id`. `revision` is `None` only for `initialize`.
    pub(super) fn send_request(
        &self,
        id: u64,
        call_id: u64,
        request: &Request,
        revision: Option<Revision>,
    ) -> RequestHandle {
        let message = request.outgoing(Some(id), revision);
        self.track_request(id.into(), id, call_id, request, Some(message))
    }

    /// Registers `request` as unanswered, and sends `message`, which contains the request.
    ///
    /// For a batch, only the last request has the `message`.
    pub(super) fn track_request(
        &self,
        id: JsonRpcId,
        number: u64,
        call_id: u64,
        request: &Request,
        message: Option<OutgoingMessage>,
    ) -> RequestHandle {
        self.core.log.add_own(&id);
        let (sender, updates) = mpsc::unbounded_channel();
        let handle = RequestHandle {
            id: id.clone(),
            number,
            updates,
            core: self.core.clone(),
        };
        let progress_token = request.meta(meta::PROGRESS_TOKEN).map(JsonRpcId::of);
        let abandoned = match &message {
            Some(message) => message.abandoned.clone(),
            None => CancellationToken::new(),
        };
        let mut state = self.core.state.lock();
        let is_open = match message {
            Some(message) => state.send(message),
            None => state.link.is_some(),
        };
        if !is_open {
            _ = sender.send(state.lost_update());
            return handle;
        }
        // The stdio transport records a message in `send`. HTTP reports `TransportReport::Sent` later.
        if self.core.transport == TransportKind::Stdio {
            _ = sender.send(RequestUpdate::Sent);
        }
        let unanswered = TrackedRequest {
            updates: sender,
            number,
            call_id,
            progress_token,
            allows_cancel_notification: request.method != INITIALIZE
                && !request.starts_task_in(state.revision),
            is_listen: request.is_listen(),
            abandoned,
        };
        state.insert_request(id, unanswered);
        handle
    }

    pub(super) fn notify(&self, notification: &Request) {
        self.send_untracked(notification.outgoing(None, self.revision()));
    }

    /// Closes the HTTP stream of the request with this number.
    pub(super) fn close_stream(&self, number: u64) {
        self.core.state.lock().close_stream(number);
    }

    /// Sends a message to which no response is expected.
    pub(super) fn send_untracked(&self, message: OutgoingMessage) {
        self.core.state.lock().send(message);
    }

    /// Sends `notifications/initialized`, and waits until requests may follow.
    pub(super) async fn open_session(&self, initialized: OutgoingMessage) {
        self.set_era(Era::Legacy, initialized.revision);
        let opening = match &mut self.core.state.lock().link {
            Some(link) => link.open_session(initialized),
            None => return,
        };
        opening.await;
    }

    /// Whether the server has read our first message.
    pub(super) fn is_server_listening(&self) -> bool {
        self.core.server_listening.is_cancelled()
    }

    /// Waits until the server has read our first message.
    pub(super) async fn server_listening(&self) {
        self.core.server_listening.cancelled().await;
    }

    pub(super) fn notifications(&self) -> Notifications {
        Notifications {
            queue: self.core.notifications.subscribe(),
            server_gone: self.core.server_gone.clone(),
        }
    }

    /// How many `notifications/tools/list_changed` the server has sent.
    pub(super) fn tool_change_count(&self) -> u64 {
        self.core.state.lock().tool_change_count
    }

    pub(super) fn clues(&self) -> Clues {
        self.core.state.lock().loss.clues.clone()
    }

    /// What is known so far about how the connection ends.
    pub(super) fn loss(&self) -> Loss {
        self.core.state.lock().loss.clone()
    }

    /// Waits until the server is gone.
    pub(super) async fn closed(&self) -> Loss {
        self.core.server_gone.cancelled().await;
        self.loss()
    }

    /// Closes a process's stdin, and sends no signal until [`Self::close`].
    pub(super) fn close_input(&self) {
        let mut state = self.core.state.lock();
        state.has_closed_input = true;
        if let Some(link) = &mut state.link {
            link.close_input();
        }
    }

    pub(super) fn signal(&self, signal: i32) {
        if let Some(link) = &mut self.core.state.lock().link {
            link.signal(signal);
        }
    }

    /// From now on the server's requests go to the returned receiver, and none is answered here.
    pub(super) fn divert_requests(&self) -> mpsc::Receiver<ServerRequest> {
        let (script, requests) = mpsc::channel(MAX_SERVER_REQUESTS);
        self.core.state.lock().script = Some(script);
        requests
    }

    /// From now on a copy of each report goes to the returned receiver, and the server's questions
    /// are answered only through [`Self::answer`].
    pub(super) fn copy_reports(&self) -> mpsc::UnboundedReceiver<TransportReport> {
        let (copies, reports) = mpsc::unbounded_channel();
        if !self.core.server_gone.is_cancelled() {
            self.core.state.lock().report_copies = Some(copies);
        }
        reports
    }

    /// Answers a request of a legacy server as the options say.
    pub(super) fn answer(&self, request: ServerRequest) {
        let mut state = self.core.state.lock();
        if state.era == Some(Era::Legacy) {
            self.core.answer_request(&mut state, request);
        }
    }

    /// Starts a graceful shutdown, and waits until the server is gone.
    pub(super) async fn close(&self) {
        self.core.state.lock().link = None;
        self.core.server_gone.cancelled().await;
    }
}

impl Drop for ClientConnection {
    fn drop(&mut self) {
        self.core.state.lock().link = None;
    }
}

impl RequestHandle {
    pub(super) fn id(&self) -> &JsonRpcId {
        &self.id
    }

    pub(super) fn number(&self) -> u64 {
        self.number
    }

    /// Keeps the request in flight, but stores none of its progress and not its response.
    pub(super) fn ignore_updates(&mut self) {
        self.updates.close();
    }

    pub(super) async fn next_update(&mut self) -> RequestUpdate {
        match self.updates.recv().await {
            Some(update) => update,
            None => RequestUpdate::Ended(Err(CallError::Lost(Loss::default()))),
        }
    }

    /// Waits for the request to end, and ignores its progress.
    pub(super) async fn response(&mut self) -> Result<Reply, CallError> {
        loop {
            if let RequestUpdate::Ended(outcome) = self.next_update().await {
                return outcome;
            }
        }
    }

    /// Cancels the request in the way that its transport and era require.
    ///
    /// Returns `false` if the request has already ended, with a response or because the server is gone.
    pub(super) fn cancel(&self, cause: CancelCause) -> bool {
        let core = &self.core;
        let mut state = core.state.lock();
        let Some(request) = state.unanswered.get(&self.id) else {
            return false;
        };
        request.abandoned.cancel();
        let allows_notification = request.allows_cancel_notification;
        // On stdio the notification is recorded under this lock, so it can replace the marker.
        let notification_is_enough = cause == CancelCause::Caller
            && core.transport == TransportKind::Stdio
            && allows_notification;
        if !notification_is_enough {
            // The marker names the first request of the call.
            let first_id = if request.call_id == self.number {
                self.id.clone()
            } else {
                request.call_id.into()
            };
            core.log.record(cause.marker(first_id));
        }
        if core.transport == TransportKind::Http && state.era == Some(Era::Modern) {
            state.remove_request(&self.id);
            state.close_stream(self.number);
        } else if allows_notification {
            let message = OutgoingMessage {
                body: jsonrpc::cancellation(&self.id, Some(cause.reason())),
                ..Request::new(CANCELLED).outgoing(None, state.revision)
            };
            state.send(message);
        }
        true
    }

    /// Closes the request's HTTP stream, and sends no cancellation.
    pub(super) fn close_stream(&self) {
        self.core.state.lock().close_stream(self.number);
    }
}

impl Drop for RequestHandle {
    fn drop(&mut self) {
        self.updates.close();
        let mut state = self.core.state.lock();
        // The entry may belong to a retry under the same id, whose channel is still open.
        if let Some(request) = state.unanswered.get(&self.id)
            && request.updates.is_closed()
        {
            request.abandoned.cancel();
            state.remove_request(&self.id);
        }
    }
}

impl ConnectionCore {
    /// Handles each report of the transport, until the server is gone.
    async fn receive_until_gone(self: Arc<Self>, mut incoming: mpsc::Receiver<TransportReport>) {
        while let Some(report) = incoming.recv().await {
            let copies = self.state.lock().report_copies.clone();
            let copy = copies.map(|copies| (copies, report.clone()));
            match report {
                TransportReport::Received {
                    payload,
                    exchange_number,
                    request_number,
                } => {
                    let is_small = payload.bytes.len() < LARGE_PAYLOAD;
                    let parse =
                        move || ParsedPayload::new(payload, exchange_number, request_number);
                    if is_small {
                        self.on_payload(parse());
                    } else if let Ok(parsed) = tokio::task::spawn_blocking(parse).await {
                        self.on_payload(parsed);
                    }
                }
                TransportReport::Event {
                    from,
                    exchange_number,
                    body,
                } => {
                    self.log
                        .recorder()
                        .append(&EncodedEvent::new(from, exchange_number, &body));
                    self.state.lock().on_event(from, &body);
                }
                TransportReport::Listening => self.server_listening.cancel(),
                TransportReport::Sent(number) => {
                    if let Some(request) = self.state.lock().request_by_number(number) {
                        _ = request.updates.send(RequestUpdate::Sent);
                    }
                }
                TransportReport::Failed(number, error) => self.on_http_failure(number, error),
                TransportReport::Broken(error) => {
                    let mut state = self.state.lock();
                    state.link = None;
                    state.loss.cause = Some(error.into());
                }
            }
            if let Some((copies, report)) = copy {
                _ = copies.send(report);
            }
        }
        let mut state = self.state.lock();
        state.link = None;
        state.report_copies = None;
        tracing::debug!(exit = ?state.loss.exit, "the server is gone");
        state.fail_all_requests();
        self.server_gone.cancel();
    }

    fn on_http_failure(&self, number: u64, error: HttpError) {
        let mut state = self.state.lock();
        let Some(id) = state.ids_by_number.get(&number).cloned() else {
            return;
        };
        // A call's driver records a failure if the call ends with it. The handshake has no driver.
        if let Some(request) = state.unanswered.get(&id)
            && request.call_id == HANDSHAKE_CALL
        {
            self.log.record(Marker::Failed {
                id: id.clone(),
                message: error.to_string(),
            });
        }
        state.end_request(&id, Err(call_error_of(error)));
    }

    fn on_payload(self: &Arc<Self>, payload: ParsedPayload) {
        let mut state = self.state.lock();
        self.log.recorder().append(&payload.event);
        state.loss.clues.unfinished_line = None;
        if let Some(length) = payload.oversized_length {
            state.on_oversized_message(length, payload.request_number);
            return;
        }
        let mut is_stray = payload.messages.is_empty();
        for message in payload.messages {
            match message {
                ReceivedMessage::Response(id, answer) => {
                    if !self.on_response(&mut state, id, answer, payload.request_number) {
                        is_stray = true;
                    }
                }
                ReceivedMessage::Request(request) => self.on_request(&mut state, request),
                ReceivedMessage::Progress(token, progress) => {
                    if let Some(id) = state.ids_by_progress_token.get(&token)
                        && let Some(request) = state.unanswered.get(id)
                    {
                        _ = request.updates.send(RequestUpdate::Progress(progress));
                    }
                }
                ReceivedMessage::Notification(notification) => {
                    state.on_notification(&notification);
                    _ = self.notifications.send(notification);
                }
            }
        }
        if is_stray && let Some(excerpt) = &payload.excerpt {
            state.loss.clues.add_stray(excerpt);
        }
    }

    /// Delivers a response. Returns `false` if the response is for no request that we have sent.
    fn on_response(
        &self,
        state: &mut LockedState,
        id: Option<JsonRpcId>,
        answer: Result<Reply, RpcError>,
        request_number: Option<u64>,
    ) -> bool {
        if let Some(request_id) = state.request_answered_by(id.as_ref(), request_number) {
            state.end_request(&request_id, answer.map_err(CallError::Rpc));
            return true;
        }
        // A late or repeated response has an id that we have used.
        let used_ids = 1..=self.log.last_id();
        matches!(id, Some(JsonRpcId::Integer(id)) if used_ids.contains(&id.cast_unsigned()))
    }

    /// Handles a request from the server. Only the legacy era allows one.
    fn on_request(self: &Arc<Self>, state: &mut LockedState, request: ServerRequest) {
        if let Some(script) = &state.script {
            _ = script.try_send(request);
            return;
        }
        if state.report_copies.is_some() && input::is_question(&request.method) {
            return;
        }
        match state.era {
            Some(Era::Legacy) => self.answer_request(state, request),
            None if state.early_requests.len() < MAX_SERVER_REQUESTS => {
                state.early_requests.push(request);
            }
            None | Some(Era::Modern) => {}
        }
    }

    /// Responds at once, or spawns a task that asks the user and then responds.
    fn answer_request(self: &Arc<Self>, state: &mut LockedState, request: ServerRequest) {
        let params = request.params.as_ref().map(Reply::view);
        let answer = match input::respond(&request.method, params, &self.options, Era::Legacy) {
            InputResponse::Immediate(result) => return state.respond(&request, result),
            InputResponse::FromUser(answer) => answer,
        };
        if state.questions.len() >= MAX_SERVER_REQUESTS {
            let refusal = JsonRpcError::new(code::INTERNAL_ERROR, "Too many open requests");
            return state.respond(&request, Err(refusal));
        }
        // Only an HTTP stream shows which call the question belongs to.
        let waiting = request
            .request_number
            .and_then(|number| state.request_by_number(number));
        let scope = match waiting {
            Some(waiting) => PauseScope::Call(waiting.call_id),
            None => PauseScope::CallsUpTo(self.log.last_id()),
        };
        let pause = self.log.pauses.begin(scope);
        let withdrawn = self.server_gone.child_token();
        state.questions.push(OpenQuestion {
            id: request.id.clone(),
            withdrawn: withdrawn.clone(),
        });
        let core = self.clone();
        tokio::spawn(async move {
            let result = withdrawn.run_until_cancelled(answer).await;
            let mut state = core.state.lock();
            state
                .questions
                .retain(|question| question.withdrawn != withdrawn);
            if let Some(result) = result {
                state.respond(&request, result);
            }
            drop(pause);
        });
    }
}

impl LockedState {
    /// Queues a message. Returns `false` if the connection can no longer send.
    fn send(&mut self, message: OutgoingMessage) -> bool {
        match &mut self.link {
            Some(link) if !self.has_closed_input => {
                link.send(message);
                true
            }
            _ => false,
        }
    }

    fn close_stream(&mut self, number: u64) {
        if let Some(link) = &mut self.link {
            link.close_stream(number);
        }
    }

    fn insert_request(&mut self, id: JsonRpcId, request: TrackedRequest) {
        if let Some(token) = &request.progress_token {
            self.ids_by_progress_token.insert(token.clone(), id.clone());
        }
        self.ids_by_number.insert(request.number, id.clone());
        self.unanswered.insert(id, request);
    }

    fn remove_request(&mut self, id: &JsonRpcId) -> Option<TrackedRequest> {
        let request = self.unanswered.remove(id)?;
        if let Some(token) = &request.progress_token {
            self.ids_by_progress_token.remove(token);
        }
        self.ids_by_number.remove(&request.number);
        Some(request)
    }

    fn request_by_number(&self, number: u64) -> Option<&TrackedRequest> {
        self.unanswered.get(self.ids_by_number.get(&number)?)
    }

    /// The id of the unanswered request that a response with `id` is for.
    fn request_answered_by(
        &self,
        id: Option<&JsonRpcId>,
        request_number: Option<u64>,
    ) -> Option<JsonRpcId> {
        let mut candidates = Vec::new();
        if let Some(id) = id {
            candidates.push(id.clone());
            // Some servers change the type of an id, such as 7 to "7".
            candidates.extend(id.respellings());
        }
        // On a request's own stream, a response can only be for that request.
        if let Some(number) = request_number {
            candidates.extend(self.ids_by_number.get(&number).cloned());
        }
        candidates
            .into_iter()
            .find(|candidate| self.unanswered.contains_key(candidate))
    }

    fn end_request(&mut self, id: &JsonRpcId, outcome: Result<Reply, CallError>) {
        if let Some(request) = self.remove_request(id) {
            _ = request.updates.send(RequestUpdate::Ended(outcome));
        }
    }

    /// The update that ends a request because the connection is lost.
    fn lost_update(&self) -> RequestUpdate {
        RequestUpdate::Ended(Err(CallError::Lost(self.loss.clone())))
    }

    fn fail_all_requests(&mut self) {
        for request in std::mem::take(&mut self.unanswered).into_values() {
            _ = request.updates.send(self.lost_update());
        }
    }

    /// Handles a message that was too long to keep. Its id may be in the dropped part, so it fails a
    /// request only if that is the one request that it can answer.
    fn on_oversized_message(&mut self, length: u64, request_number: Option<u64>) {
        let problem = format!(
            "a message of {} MiB, over the limit of {} MiB; ask for less data, or for a link to it",
            length.div_ceil(1 << 20),
            MAX_MESSAGE >> 20
        );
        let mut candidates = Vec::new();
        for (id, request) in &self.unanswered {
            if request.call_id != HANDSHAKE_CALL
                && !request.is_listen
                && !request.abandoned.is_cancelled()
                && request_number.is_none_or(|number| number == request.number)
            {
                candidates.push(id.clone());
            }
        }
        match &candidates[..] {
            [id] => self.end_request(id, Err(CallError::Invalid { problem })),
            _ => self.loss.clues.add_stray(problem.as_bytes()),
        }
    }

    /// Sends the response to a request of the server.
    fn respond(&mut self, request: &ServerRequest, result: InputResult) {
        let has_room = self
            .link
            .as_ref()
            .is_some_and(|link| link.backlog() < MAX_UNSENT_BYTES);
        if !has_room {
            return;
        }
        let body = match result {
            Ok(result) => {
                let result = input::with_related_task(result, request.params.as_ref());
                jsonrpc::result(Some(&request.id), &result.view())
            }
            Err(refusal) => refusal.response(Some(&request.id)),
        };
        self.send(OutgoingMessage {
            body,
            revision: self.revision,
            ..OutgoingMessage::default()
        });
    }

    fn on_notification(&mut self, notification: &Notification) {
        match notification.method.as_str() {
            "notifications/tools/list_changed" => self.tool_change_count += 1,
            CANCELLED => {
                if let Some(params) = &notification.params
                    && let Some(id) = params.get("requestId")
                {
                    self.on_cancellation(&JsonRpcId::of(id));
                }
            }
            _ => {}
        }
    }

    /// With `notifications/cancelled`, a modern server ends our listen, and a legacy server cancels
    /// a request of its own.
    fn on_cancellation(&mut self, id: &JsonRpcId) {
        if self
            .unanswered
            .get(id)
            .is_some_and(|request| request.is_listen)
        {
            self.end_request(id, Err(CallError::CancelledByServer));
            return;
        }
        for question in &self.questions {
            if question.id == *id {
                question.withdrawn.cancel();
            }
        }
    }

    /// Keeps what an event that is not a message says about the state of the server.
    fn on_event(&mut self, from: EventSource, body: &EventBody) {
        match (from, body) {
            (EventSource::Stderr, EventBody::Payload(payload)) => {
                self.loss.clues.add_stderr(&payload.bytes)
            }
            // The transport closed the server's stdin. If we did not ask for that, the reason is
            // that the server closed its stdout.
            (EventSource::Client, EventBody::Marker(Marker::Eof)) if !self.has_closed_input => {
                self.loss.has_closed_stdout = self.link.take().is_some();
                // Stopping the server may take seconds. A deadline that passed meanwhile would be
                // reported as the cause, so the requests fail now.
                if self.loss.has_closed_stdout {
                    self.fail_all_requests();
                }
            }
            (EventSource::Server, EventBody::Marker(Marker::UnfinishedLine { bytes })) => {
                self.loss.clues.unfinished_line = Some(*bytes);
            }
            (_, EventBody::Marker(Marker::Exit(exit))) => self.loss.exit = Some(*exit),
            _ => {}
        }
    }
}

/// An HTTP error counts as the server's JSON-RPC error if its body holds one, with any id.
fn call_error_of(error: HttpError) -> CallError {
    let error_in_body = Message::all_in(&error.body).find_map(|message| match message {
        Message::Response { answer, .. } => Reply::of(answer).err(),
        _ => None,
    });
    match error_in_body {
        Some(rpc_error) if !error.session_expired => {
            CallError::Rpc(rpc_error.with_http_status(error.status))
        }
        _ => CallError::Http(error),
    }
}
