//! Passes messages between one connection to the server and the commands that have joined it.
//!
//! No message is changed, because the commands take their request ids from one counter. A response
//! goes to the command that sent the request. Notifications and stderr go to every command.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::outbox::{CommandId, CommandOutbox};
use crate::client::{ForwardedRequest, Loss, SharedConnection, is_question};
use crate::protocol::{
    CANCELLED, Envelope, InterimResult, Json, JsonRpcError, JsonRpcId, LISTEN, ListKind, Message,
    ResponseBody, TaskSnapshot, TaskStatus, code, meta,
};
use crate::recording::{EventBody, EventSource, Payload};
use crate::text;
use crate::transport::lasting::{CommandFrame, CommandKind, SessionFrame};
use crate::transport::{HttpError, OutgoingMessage, TransportReport};

/// What the server and the commands are told about a question that may be for several commands.
const AMBIGUOUS_QUESTION_ERROR: &str =
    "Several mcptick commands have calls in flight, and this request does not say which it is for";
const AMBIGUOUS_QUESTION_NOTE: &str = "the server asked a question while several commands had \
    calls in flight, and its revision does not say for which call; the question was refused, so if \
    it was for this command, run it again when the others have ended";

/// The commands on one connection, and their requests.
pub(super) struct Router {
    connection: SharedConnection,
    commands: BTreeMap<CommandId, JoinedCommand>,
    requests: HashMap<JsonRpcId, RoutedRequest>,
}

/// A command that has joined the connection.
struct JoinedCommand {
    outbox: CommandOutbox,
    kind: CommandKind,
    /// The ids of all the requests that the command has sent.
    sent: HashSet<JsonRpcId>,
    /// The ids of the server's questions that the command has not answered.
    questions: HashSet<JsonRpcId>,
    /// The ids of the tasks that the command follows, each with the id of its call.
    tasks: HashMap<String, JsonRpcId>,
}

/// A command's request that has no response yet.
struct RoutedRequest {
    command: CommandId,
    /// The number by which the transport knows the request.
    number: u64,
    method: String,
    asks_for_task: bool,
    /// The task that the request is about.
    task_id: Option<String>,
    /// `None` once the command has cancelled the request. A late response still goes to the command.
    forwarded: Option<ForwardedRequest>,
}

impl RoutedRequest {
    /// Whether the request is work that a command still waits for.
    fn is_awaited(&self) -> bool {
        self.forwarded.is_some() && self.method != LISTEN
    }
}

impl Router {
    pub(super) fn new(connection: SharedConnection) -> Self {
        Self {
            connection,
            commands: BTreeMap::new(),
            requests: HashMap::new(),
        }
    }

    pub(super) fn loss(&self) -> Loss {
        self.connection.loss()
    }

    /// Whether a command in a shell waits for an answer, and so would print a crash.
    pub(super) fn has_waiting_command(&self) -> bool {
        self.requests.values().any(|request| {
            request.is_awaited() && self.kind_of(request.command) == Some(CommandKind::Shell)
        })
    }

    pub(super) fn join(&mut self, id: CommandId, outbox: CommandOutbox, kind: CommandKind) {
        outbox.send(&SessionFrame::Welcome(self.connection.welcome()));
        for line in self.connection.loss().clues.stderr {
            outbox.send(&SessionFrame::Stderr(line));
        }
        let command = JoinedCommand {
            outbox,
            kind,
            sent: HashSet::new(),
            questions: HashSet::new(),
            tasks: HashMap::new(),
        };
        self.commands.insert(id, command);
    }

    /// Cancels all that a command has left unfinished, and nothing else.
    pub(super) fn leave(&mut self, id: CommandId) {
        let Some(command) = self.commands.remove(&id) else {
            return;
        };
        self.requests.retain(|_, request| {
            if request.command != id {
                return true;
            }
            let Some(forwarded) = request.forwarded.take() else {
                return false;
            };
            // A request about a task ends with the task, which is cancelled below.
            if request.task_id.is_none() {
                forwarded.cancel();
            }
            // The response may still name a new task, which must then be cancelled too.
            request.method == "tools/call"
        });
        for (task_id, call_id) in command.tasks {
            self.connection.cancel_task(call_id, &task_id);
        }
        for question in &command.questions {
            let error = JsonRpcError::new(code::INTERNAL_ERROR, "The user has left");
            self.connection.respond(error.response(Some(question)));
        }
        command.outbox.send(&SessionFrame::End);
    }

    /// Cancels the calls of a command, and tells the command why.
    fn dismiss(&mut self, id: CommandId, reason: &str) {
        self.send_to(id, &SessionFrame::Broken(HttpError::other(reason).into()));
        self.leave(id);
    }

    /// Cancels the calls of the command that sent the request with this id.
    pub(super) fn dismiss_sender_of(&mut self, request: &JsonRpcId, reason: &str) {
        let mut commands = self.commands.iter();
        if let Some((id, _)) = commands.find(|(_, command)| command.sent.contains(request)) {
            self.dismiss(*id, reason);
        }
    }

    /// Cancels every call, because the server is about to be shut down for this reason.
    pub(super) fn dismiss_all(mut self, reason: &str) {
        while let Some(id) = self.commands.keys().next().copied() {
            self.dismiss(id, reason);
        }
    }

    /// Tells the commands that the server is gone. The reports before this have said why.
    pub(super) fn end(self) {
        for command in self.commands.values() {
            command.outbox.send(&SessionFrame::End);
        }
    }

    // From a command to the server

    pub(super) fn on_frame(&mut self, id: CommandId, frame: CommandFrame) {
        let Some(command) = self.commands.get(&id) else {
            return;
        };
        match frame {
            CommandFrame::Send(message) => self.forward(id, message.into()),
            CommandFrame::OpenSession(initialized) => {
                let outbox = command.outbox.clone();
                outbox.note(
                    "the server no longer knew its HTTP session, as after a restart, so a new one \
                     was started; earlier state may be gone"
                        .to_owned(),
                );
                let opening = self.connection.open_session(initialized.into());
                tokio::spawn(async move {
                    opening.await;
                    outbox.send(&SessionFrame::Opened);
                });
            }
            CommandFrame::CloseStream(number) => {
                self.connection.close_stream(number);
                self.requests.retain(|_, request| request.number != number);
            }
            CommandFrame::Record(marker) => self.connection.record(marker),
            _ => {}
        }
    }

    fn forward(&mut self, from: CommandId, message: OutgoingMessage) {
        let body = message.body.clone();
        match Message::all_in(&body).next() {
            Some(Message::Request { id, method, params }) => {
                return self.forward_request(from, id, &method, params, message);
            }
            Some(Message::Notification { method, params }) if method == CANCELLED => {
                if let Some(id) = id_at(params, &["requestId"])
                    && let Some(request) = self.requests.get_mut(&id)
                {
                    request.forwarded = None;
                }
            }
            Some(Message::Response { id: Some(id), .. }) => self.close_question(&id),
            _ => {}
        }
        self.connection.send(message);
    }

    fn forward_request(
        &mut self,
        from: CommandId,
        id: JsonRpcId,
        method: &str,
        params: Option<Json>,
        message: OutgoingMessage,
    ) {
        let earlier = self.requests.get(&id);
        if earlier.is_some_and(|earlier| earlier.command != from) {
            let reason = "another command uses this request id, which happens if the disk is full";
            return self.dismiss(from, reason);
        }
        // A retry has the same id, and replaces the first attempt.
        self.requests.remove(&id);
        let task_id = params.and_then(|params| params.get_string("taskId"));
        if let Some(command) = self.commands.get_mut(&from) {
            command.sent.insert(id.clone());
            if method == "tasks/cancel"
                && let Some(task_id) = &task_id
            {
                command.tasks.remove(&**task_id);
            }
        }
        let connection = &self.connection;
        let request = RoutedRequest {
            command: from,
            number: message.number.unwrap_or_default(),
            method: method.to_owned(),
            asks_for_task: params.is_some_and(|params| params.get("task").is_some()),
            task_id: task_id.map(Into::into),
            forwarded: Some(connection.send_request(id.clone(), method, params, message)),
        };
        self.requests.insert(id, request);
    }

    // From the server to the commands

    /// Passes on what the transport reports. A report's `request_number` names the request on
    /// whose HTTP stream a payload came.
    pub(super) fn on_report(&mut self, report: TransportReport) {
        match report {
            TransportReport::Received {
                payload,
                exchange_number,
                request_number,
            } => {
                if exchange_number.is_none() || !payload.only_maintains_stream() {
                    self.on_payload(&payload, request_number);
                }
            }
            TransportReport::Event {
                from,
                exchange_number: None,
                body,
            } => match (from, body) {
                (EventSource::Stderr, EventBody::Payload(line)) => {
                    self.offer_to_all(&SessionFrame::Stderr(text::decode(&line.bytes).into()));
                }
                (EventSource::Client, EventBody::Marker(marker)) => {
                    self.send_to_all(&SessionFrame::ClientMarker(marker));
                }
                (EventSource::Server, EventBody::Marker(marker)) => {
                    self.send_to_all(&SessionFrame::ServerMarker(marker));
                }
                _ => {}
            },
            TransportReport::Sent(number) => {
                if let Some((_, request)) = self.request_numbered(Some(number)) {
                    self.send_to(request.command, &SessionFrame::Sent(number));
                }
            }
            TransportReport::Failed(number, error) => {
                if let Some((_, request)) = self.request_numbered(Some(number)) {
                    self.send_to(request.command, &SessionFrame::Failed(number, error.into()));
                }
                self.requests.retain(|_, request| request.number != number);
            }
            TransportReport::Broken(error) => self.send_to_all(&SessionFrame::Broken(error.into())),
            TransportReport::Event { .. } | TransportReport::Listening => {}
        }
    }

    fn on_payload(&mut self, payload: &Payload, request_number: Option<u64>) {
        if payload.cut.is_some() {
            return self.on_oversized_payload(payload.cut, request_number);
        }
        let text = String::from_utf8_lossy(&payload.bytes);
        let json = Envelope::parse(&text);
        let single = json.filter(|json| json.is_object());
        let mut is_noise = true;
        for item in single
            .into_iter()
            .chain(json.into_iter().flat_map(Json::items))
        {
            if let Some(envelope) = Envelope::all_in_json(Some(item)).next() {
                is_noise = false;
                self.on_message(
                    envelope.message,
                    &received(item.text(), request_number),
                    request_number,
                );
            }
        }
        if is_noise {
            self.offer_to_all(&received(&text, request_number));
        }
    }

    /// The id of an oversized payload may be in the part that was dropped. So the payload is
    /// reported only if exactly one command can be waiting for it.
    fn on_oversized_payload(&self, cut: Option<u64>, request_number: Option<u64>) {
        let candidates = self.requests.values().filter(|request| {
            request.is_awaited() && request_number.is_none_or(|number| number == request.number)
        });
        let commands: HashSet<_> = candidates.map(|request| request.command).collect();
        if let [command] = Vec::from_iter(commands)[..] {
            let text = String::new();
            self.send_to(
                command,
                &SessionFrame::Received {
                    text,
                    cut,
                    request_number,
                },
            );
        }
    }

    /// `frame` holds the text of `message`.
    fn on_message(&mut self, message: Message, frame: &SessionFrame, request_number: Option<u64>) {
        match message {
            Message::Response { id, answer } => {
                match self.take_answered(id.as_ref(), request_number) {
                    Some((id, request)) => {
                        self.send_to(request.command, frame);
                        self.track_task(id, &request, answer);
                    }
                    None => self.offer_to_all(frame),
                }
            }
            Message::Request { id, method, params } if is_question(&method) => {
                match &self.commands_asked(params, request_number)[..] {
                    [] => self.connection.answer(id, &method, params),
                    [only] => self.pass_question(*only, id, frame),
                    several => self.refuse_question(several, &id),
                }
            }
            Message::Request { .. } => {}
            Message::Notification { method, params } => {
                self.on_notification(&method, params, frame, request_number);
            }
        }
    }

    fn on_notification(
        &mut self,
        method: &str,
        params: Option<Json>,
        frame: &SessionFrame,
        request_number: Option<u64>,
    ) {
        if method == CANCELLED
            && let Some(id) = id_at(params, &["requestId"])
        {
            self.close_question(&id);
        }
        let request = if let Some(listen) = id_at(params, &["_meta", meta::SUBSCRIPTION_ID]) {
            self.requests.get(&listen)
        } else if method == "notifications/message" && request_number.is_some() {
            self.request_numbered(request_number)
                .map(|(_, request)| request)
        } else {
            return self.offer_to_all(frame);
        };
        if let Some(command) = request.and_then(|request| self.commands.get(&request.command))
            && !command.outbox.is_full()
        {
            command.outbox.send(frame);
        }
    }

    /// Removes the request that a response is for. Like the client, this tries the exact id, then
    /// other spellings of the id, and then the request on whose HTTP stream the response came.
    fn take_answered(
        &mut self,
        id: Option<&JsonRpcId>,
        request_number: Option<u64>,
    ) -> Option<(JsonRpcId, RoutedRequest)> {
        let mut candidates = Vec::from_iter(id.cloned());
        candidates.extend(id.into_iter().flat_map(JsonRpcId::respellings));
        candidates.extend(
            self.request_numbered(request_number)
                .map(|(id, _)| id.clone()),
        );
        candidates
            .iter()
            .find_map(|candidate| self.requests.remove_entry(candidate))
    }

    /// Notes the start or the end of a task, so that a task is cancelled if its command is killed.
    fn track_task(&mut self, id: JsonRpcId, request: &RoutedRequest, answer: ResponseBody) {
        let command = self.commands.get_mut(&request.command);
        let result = match answer {
            ResponseBody::Result(result) => Some(result),
            ResponseBody::Error(_) => None,
        };
        if let Some(task_id) = &request.task_id {
            let has_ended = result.and_then(TaskSnapshot::of).is_some_and(|task| {
                !matches!(task.status, TaskStatus::Working | TaskStatus::InputRequired)
            });
            if let Some(command) = command
                && (has_ended || request.method == "tasks/result")
            {
                command.tasks.remove(task_id);
            }
        } else if let Some(result) = result
            && let Some(InterimResult::Task(task)) =
                InterimResult::of(result, request.asks_for_task)
        {
            match command {
                Some(command) => {
                    command.tasks.insert(task.id.into(), id);
                }
                None => self.connection.cancel_task(id, &task.id),
            }
        }
    }

    /// The commands whose calls a legacy server's question may be for.
    ///
    /// Only an HTTP stream or a related task shows which call asks. A list request never causes
    /// a question.
    fn commands_asked(&self, params: Option<Json>, request_number: Option<u64>) -> Vec<CommandId> {
        let related_task = params.and_then(|params| {
            params
                .at(&["_meta", meta::RELATED_TASK])?
                .get_string("taskId")
        });
        if let Some(task_id) = related_task {
            let mut commands = self.commands.iter();
            if let Some((id, _)) =
                commands.find(|(_, command)| command.tasks.contains_key(&*task_id))
            {
                return vec![*id];
            }
        }
        let mut asked = BTreeSet::new();
        for request in self.requests.values() {
            if request.is_awaited()
                && ListKind::of_method(&request.method).is_none()
                && request_number.is_none_or(|number| number == request.number)
            {
                asked.insert(request.command);
            }
        }
        // Between two polls of its task, a command has no request in flight.
        for (id, command) in &self.commands {
            if request_number.is_none() && !command.tasks.is_empty() {
                asked.insert(*id);
            }
        }
        Vec::from_iter(asked)
    }

    fn pass_question(&mut self, to: CommandId, question: JsonRpcId, frame: &SessionFrame) {
        if let Some(command) = self.commands.get_mut(&to) {
            command.questions.insert(question);
            command.outbox.send(frame);
        }
    }

    /// A guess could give one command's consent to another command's call. The response is an
    /// error, because a server would take `decline` for the user's decision.
    fn refuse_question(&self, commands: &[CommandId], question: &JsonRpcId) {
        for command in commands {
            let note = SessionFrame::Note(AMBIGUOUS_QUESTION_NOTE.to_owned());
            self.send_to(*command, &note);
        }
        let error = JsonRpcError::new(code::INTERNAL_ERROR, AMBIGUOUS_QUESTION_ERROR);
        self.connection.respond(error.response(Some(question)));
    }

    fn close_question(&mut self, id: &JsonRpcId) {
        for command in self.commands.values_mut() {
            command.questions.remove(id);
        }
    }

    fn request_numbered(&self, number: Option<u64>) -> Option<(&JsonRpcId, &RoutedRequest)> {
        let number = number?;
        self.requests
            .iter()
            .find(|(_, request)| request.number == number)
    }

    fn kind_of(&self, id: CommandId) -> Option<CommandKind> {
        Some(self.commands.get(&id)?.kind)
    }

    fn send_to(&self, id: CommandId, frame: &SessionFrame) {
        if let Some(command) = self.commands.get(&id) {
            command.outbox.send(frame);
        }
    }

    fn send_to_all(&self, frame: &SessionFrame) {
        for command in self.commands.values() {
            command.outbox.send(frame);
        }
    }

    /// Sends a frame that a command can do without to each command that still reads.
    fn offer_to_all(&self, frame: &SessionFrame) {
        for command in self.commands.values() {
            if !command.outbox.is_full() {
                command.outbox.send(frame);
            }
        }
    }
}

fn received(text: &str, request_number: Option<u64>) -> SessionFrame {
    SessionFrame::Received {
        text: text.to_owned(),
        cut: None,
        request_number,
    }
}

fn id_at(params: Option<Json>, path: &[&str]) -> Option<JsonRpcId> {
    params?.at(path).map(JsonRpcId::of)
}
