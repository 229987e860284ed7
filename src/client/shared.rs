//! The connection of a lasting session's process, on which it forwards the messages of commands.

use std::sync::Arc;

use serde_json::Value;

use super::call_driver::start_call;
use super::connection::{CancelCause, RequestHandle};
use super::error::Loss;
use super::received::ServerRequest;
use super::request::Request;
use super::session::ConnectedSession;
use crate::protocol::{Json, JsonRpcId};
use crate::recording::Marker;
use crate::transport::OutgoingMessage;
use crate::transport::lasting::Welcome;

/// Sends the messages that other clients have built. The connection records every message, and
/// answers `ping` and `roots/list`. Its owner decides who answers elicitation and sampling.
pub(crate) struct SharedConnection {
    pub(super) session: Arc<ConnectedSession>,
}

/// A request of another client. Dropping it gives the request up, and sends no cancellation.
pub(crate) struct ForwardedRequest(RequestHandle);

impl ForwardedRequest {
    /// Cancels the request in the way that its transport and era require, unless it has ended.
    pub(crate) fn cancel(self) {
        self.0.cancel(CancelCause::Caller);
    }
}

impl SharedConnection {
    /// What a client needs in place of a handshake of its own.
    pub(crate) fn welcome(&self) -> Welcome {
        let server = &self.session.server;
        Welcome {
            transport: self.session.connection.transport(),
            revision: server.revision.to_string(),
            greeting: server.greeting.json().to_owned(),
        }
    }

    /// What is known so far about how the connection ends.
    pub(crate) fn loss(&self) -> Loss {
        self.session.connection.loss()
    }

    /// Sends `message`, which holds the request with this id, method and params.
    pub(crate) fn send_request(
        &self,
        id: JsonRpcId,
        method: &str,
        params: Option<Json>,
        message: OutgoingMessage,
    ) -> ForwardedRequest {
        let number = message.number.unwrap_or_default();
        let request = Request::verbatim(method, params);
        let connection = &self.session.connection;
        let mut handle = connection.track_request(id, number, number, &request, Some(message));
        handle.ignore_updates();
        ForwardedRequest(handle)
    }

    /// Sends a notification or a response.
    pub(crate) fn send(&self, message: OutgoingMessage) {
        self.session.connection.send_untracked(message);
    }

    /// Sends a response that the session has written itself.
    pub(crate) fn respond(&self, body: String) {
        self.send(OutgoingMessage {
            body,
            revision: Some(self.session.server.revision),
            ..OutgoingMessage::default()
        });
    }

    /// Sends the last message of a new handshake. Requests may follow once the future is ready.
    pub(crate) fn open_session(
        &self,
        initialized: OutgoingMessage,
    ) -> impl Future<Output = ()> + use<> {
        let connection = self.session.connection.clone();
        async move { connection.open_session(initialized).await }
    }

    pub(crate) fn close_stream(&self, number: u64) {
        self.session.connection.close_stream(number);
    }

    pub(crate) fn record(&self, marker: Marker) {
        self.session.log().record(marker);
    }

    /// Answers a question of the server as the connection's own options say.
    pub(crate) fn answer(&self, id: JsonRpcId, method: &str, params: Option<Json>) {
        self.session.connection.answer(ServerRequest {
            id,
            method: method.to_owned(),
            params: params.map(Into::into),
            request_number: None,
        });
    }

    /// Cancels the task in which the server runs the call `call_id`.
    pub(crate) fn cancel_task(&self, call_id: JsonRpcId, task_id: &str) {
        self.record(Marker::Cancel { id: call_id });
        let request = Request::new("tasks/cancel").with_member("taskId", &Value::from(task_id));
        let call = start_call(&self.session, request);
        tokio::spawn(async move { call.reply().await });
    }
}
