//! Playing recorded actions to a live client, with their pauses and with that client's ids.

use std::collections::HashMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::client::{MockClient, MockRequest};
use super::made_up::MadeUpAnswer;
use super::message_text::{
    CANCELLED_ID_PATH, ENDED_LISTEN_ID_PATH, ID_PATH, LISTEN_ID_PATH, MessageText,
    PROGRESS_TOKEN_PATH,
};
use super::script::{ScriptEntry, ServerAction, TimedActions};
use super::summary::ChangeTopic;
use crate::protocol::{Era, INITIALIZE, JsonRpcId, code};
use crate::server::front::{ClientTransport, ServerOutput};

/// Plays the actions of one cause: a message, the server's start, or the end of its input.
pub(super) struct ActionPlayer {
    client: Arc<MockClient>,
    /// The live request and the entry that answers it, if the cause is a request.
    answering: Option<(Arc<MockRequest>, Arc<ScriptEntry>)>,
    /// The server's own requests that were sent, by their recorded ids.
    own_requests: Mutex<HashMap<JsonRpcId, SentServerRequest>>,
}

/// A request of the recorded server, as the mock has sent it.
#[derive(Clone)]
struct SentServerRequest {
    live_id: JsonRpcId,
    answered: CancellationToken,
}

impl ActionPlayer {
    /// A player for actions that answer no request.
    pub(super) fn new(client: Arc<MockClient>) -> Self {
        Self {
            client,
            answering: None,
            own_requests: Mutex::default(),
        }
    }

    /// Plays an entry for a live request. If the recorded server never answered, this lasts until
    /// the client gives up.
    pub(super) async fn answer(
        client: Arc<MockClient>,
        request: Arc<MockRequest>,
        entry: Arc<ScriptEntry>,
    ) {
        let player = Self {
            answering: Some((request.clone(), entry.clone())),
            ..Self::new(client)
        };
        let input_closed = &player.client.input_closed;
        let abandoned = async {
            input_closed.cancelled().await;
            // A client that pipes its requests in and closes stdin still gets their responses.
            if entry.on_message.ends_wait() {
                request.ended.cancelled().await;
            }
        };
        let work = async {
            tokio::select! {
                biased;
                () = player.run(&entry.on_message.steps) => {}
                () = request.cancelled.cancelled(), if !entry.ignores_cancel => {}
                () = abandoned => {}
            }
        };
        let reaction_to_interruption = async {
            tokio::select! {
                biased;
                () = request.ended.cancelled() => {}
                () = request.cancelled.cancelled() => tokio::select! {
                    biased;
                    () = player.run(&entry.on_cancel.steps) => {}
                    () = input_closed.cancelled() => {}
                },
                () = input_closed.cancelled() => player.run(&entry.on_eof.steps).await,
            }
        };
        tokio::join!(work, reaction_to_interruption);
        player.end_request();
    }

    /// Plays the actions for a notification or for the server's start. They stop when stdin closes,
    /// unless they end a wait, as an exit does.
    pub(super) async fn play(self, actions: &TimedActions) {
        tokio::select! {
            biased;
            () = self.run(&actions.steps) => {}
            () = self.client.input_closed.cancelled(), if !actions.ends_wait() => {}
        }
    }

    /// Plays the actions for the end of stdin, but holds the exit back until `others` completes.
    pub(super) async fn play_shutdown(
        self,
        actions: &TimedActions,
        others: impl Future<Output = ()>,
    ) {
        let exit_position = actions.exit_position().unwrap_or(actions.steps.len());
        let exit = actions.steps.get(exit_position);
        let before_exit = async {
            self.run(&actions.steps[..exit_position]).await;
            if let Some((pause, _)) = exit {
                self.pause(Instant::now(), *pause).await;
            }
        };
        tokio::join!(others, before_exit);
        if let Some((_, action)) = exit {
            self.perform(action);
        }
    }

    fn request(&self) -> Option<&MockRequest> {
        let (request, _) = self.answering.as_ref()?;
        Some(request)
    }

    async fn run(&self, steps: &[(Duration, ServerAction)]) {
        let input_closed = &self.client.input_closed;
        let started = Instant::now();
        // Each pause counts from when the last action was due, so that small delays do not add up.
        let mut last_due = started;
        for (pause, action) in steps {
            last_due = self.pause(last_due, *pause).await;
            match (action, self.request()) {
                (ServerAction::AwaitResponse(recorded_id), _) => {
                    let Some(sent) = self.own_request(recorded_id) else {
                        continue;
                    };
                    tokio::select! {
                        biased;
                        () = sent.answered.cancelled() => last_due = Instant::now(),
                        () = input_closed.cancelled() => return,
                    }
                }
                (ServerAction::AwaitCancel(limit), Some(request)) => tokio::select! {
                    () = request.cancelled.cancelled() => {}
                    () = input_closed.cancelled() => {}
                    () = sleep(limit.saturating_sub(started.elapsed())) => {}
                },
                _ => self.perform(action),
            }
        }
    }

    /// Waits until a recorded pause that began at `from` is over, and returns that time.
    async fn pause(&self, from: Instant, recorded: Duration) -> Instant {
        let Some(due) = from.checked_add(self.client.speed.scale(recorded)) else {
            return pending().await;
        };
        if due > Instant::now() {
            sleep_until(due).await;
        }
        due
    }

    /// Performs an action that needs no waiting.
    fn perform(&self, action: &ServerAction) {
        let client = &self.client;
        let is_http = client.is_http();
        match action {
            ServerAction::Respond {
                response,
                summary,
                error_status,
            } => self.respond(response, summary.error_code(), *error_status),
            ServerAction::UnknownResponse => {
                self.fail("has an answer that the recording does not show")
            }
            ServerAction::SendProgress(message) => {
                if let Some(token) = self
                    .request()
                    .and_then(|request| request.progress_token.as_ref())
                {
                    self.send_message(message.with_id(PROGRESS_TOKEN_PATH, token));
                }
            }
            ServerAction::SendListenStatus(message) => {
                if let Some(MockRequest { id, .. }) = self.request() {
                    self.send_message(
                        message
                            .with_id(LISTEN_ID_PATH, id)
                            .with_id(CANCELLED_ID_PATH, id),
                    );
                }
            }
            ServerAction::NotifyListens(message, topic) => self.notify_listens(message, topic),
            ServerAction::SendRequest(recorded_id, message) => {
                self.send_own_request(recorded_id, message)
            }
            ServerAction::CancelRequest(recorded_id, message) => {
                if let Some(sent) = self.own_request(recorded_id) {
                    self.send_message(message.with_id(CANCELLED_ID_PATH, &sent.live_id));
                }
            }
            ServerAction::Notify(message) | ServerAction::SendTaskStatus(message, _) => {
                self.send_message(message.clone());
            }
            ServerAction::WriteNoise(_) if is_http => {}
            ServerAction::WriteNoise(line) => self.send(ServerOutput::Line(line.clone())),
            ServerAction::WriteStderr(line) => {
                client.link.stderr.send(ServerOutput::Stderr(line.clone()))
            }
            ServerAction::OpenStream => self.send(ServerOutput::OpenStream),
            ServerAction::SendHttpError(error) if is_http => {
                self.save_position_if_session_expires(error.status);
                self.send_last(ServerOutput::HttpError(error.clone()));
            }
            ServerAction::SendHttpError(error) => {
                self.fail(&format!("got HTTP status {}", error.status))
            }
            ServerAction::EndStream if is_http => self.send_last(ServerOutput::EndStream),
            ServerAction::EndStream => self.fail("lost its HTTP stream before the answer"),
            ServerAction::Exit(exit) if is_http => {
                client.note(&format!(
                    "the recorded server {exit} at this point, so this client is disconnected"
                ));
                client.link.closed.cancel();
            }
            ServerAction::Exit(exit) => client.link.outbox.send(ServerOutput::Exit(*exit)),
            ServerAction::AwaitResponse(_) | ServerAction::AwaitCancel(_) => {}
        }
    }

    fn respond(&self, recorded: &MessageText, error_code: Option<i64>, error_status: Option<u16>) {
        let Some((request, entry)) = &self.answering else {
            return;
        };
        // For the recorded id the response stays as it was, even if the server got that id wrong.
        let response = if entry.id.as_ref() == Some(&request.id) && error_status.is_none() {
            recorded.clone()
        } else {
            recorded
                .with_id(ID_PATH, &request.id)
                .with_id(ENDED_LISTEN_ID_PATH, &request.id)
        };
        if let Some(status) = error_status {
            self.save_position_if_session_expires(status);
        }
        self.send_last(ServerOutput::Response {
            body: response.0,
            error_code,
            http_status: error_status,
        });
    }

    /// After a 404 a legacy client opens a new session, which must not meet the same 404 again.
    fn save_position_if_session_expires(&self, status: u16) {
        let client = &self.client;
        let is_in_session = client.link.transport == ClientTransport::HttpSession
            && self
                .request()
                .is_some_and(|request| request.key.method != INITIALIZE);
        if status == 404 && is_in_session {
            *client.expired_position.lock() = Some(client.position.lock().clone());
        }
    }

    /// Responds with an error that says what the mock cannot reproduce.
    fn fail(&self, what_happened: &str) {
        let Some((request, entry)) = &self.answering else {
            return;
        };
        let reason = format!(
            "{} on line {} {what_happened}",
            entry.key.title(),
            entry.line_number
        );
        self.client.note(&reason);
        self.perform(&MadeUpAnswer::error(&request.id, code::INTERNAL_ERROR, reason).action);
    }

    fn notify_listens(&self, notification: &MessageText, topic: &ChangeTopic) {
        // A legacy client gets change notifications without a listen.
        if self
            .request()
            .is_some_and(|request| request.era == Era::Legacy)
        {
            return self.send_message(notification.clone());
        }
        for listen in &self.client.in_flight.lock().listens {
            if listen.listens_for(topic) {
                let message = notification.with_id(LISTEN_ID_PATH, &listen.id);
                listen.outbox.send(ServerOutput::Line(message.0));
            }
        }
    }

    fn send_own_request(&self, recorded_id: &JsonRpcId, message: &MessageText) {
        let answered = CancellationToken::new();
        let live_id = self
            .client
            .in_flight
            .lock()
            .insert_own(recorded_id, answered.clone());
        self.send_message(message.with_id(ID_PATH, &live_id));
        let sent = SentServerRequest { live_id, answered };
        self.own_requests.lock().insert(recorded_id.clone(), sent);
    }

    fn own_request(&self, recorded_id: &JsonRpcId) -> Option<SentServerRequest> {
        self.own_requests.lock().get(recorded_id).cloned()
    }

    fn send_message(&self, message: MessageText) {
        self.send(ServerOutput::Line(message.0));
    }

    /// Sends on the request's stream while that is open, and otherwise on the client's own.
    fn send(&self, output: ServerOutput) {
        match self.request() {
            Some(request) if !request.ended.is_cancelled() => request.outbox.send(output),
            _ => self.client.link.outbox.send(output),
        }
    }

    /// Sends the output that ends the request.
    fn send_last(&self, output: ServerOutput) {
        self.send(output);
        self.end_request();
    }

    fn end_request(&self) {
        if let Some((request, _)) = &self.answering {
            request.ended.cancel();
            self.client.in_flight.lock().remove(request);
        }
    }
}
