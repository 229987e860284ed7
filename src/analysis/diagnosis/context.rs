//! What a check is given: the current event, its messages, and calls that will get no answer.
//!
//! These types borrow from the model, and live only while one event is being checked.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::Value;

use super::server_state::ServerProcessState;
use super::tool_catalog::ToolOnPage;
use crate::analysis::model::{
    CallId, CallRecord, ConnectionId, CurrentHttpExchange, EventId, FoldedEvent, Outcome, Session,
    SessionView,
};
use crate::protocol::{
    DISCOVER, Era, INITIALIZE, Json, JsonRpcId, ResponseBody, Revision, meta, schema,
};
use crate::recording::{EventBody, EventSource, Marker, Payload, RecordingMode};

/// The event that the model has just folded in, and the session up to that event.
pub(super) struct RuleContext<'a> {
    pub(super) event: EventId,
    /// The sender of the event.
    pub(super) from: EventSource,
    pub(super) folded: &'a FoldedEvent<'a>,
    /// The session just after the event.
    pub(super) view: SessionView<'a>,
    pub(super) server: &'a ServerProcessState,
}

impl<'a> RuleContext<'a> {
    pub(super) fn new(
        view: SessionView<'a>,
        folded: &'a FoldedEvent,
        server: &'a ServerProcessState,
    ) -> Self {
        Self {
            event: folded.at,
            from: folded.event.from,
            folded,
            view,
            server,
        }
    }

    pub(super) fn session(&self) -> &'a Session {
        self.view.session()
    }

    /// The session just before the event.
    pub(super) fn view_before(&self) -> SessionView<'a> {
        self.view.before(self.event)
    }

    pub(super) fn marker(&self) -> Option<&'a Marker> {
        match &self.folded.event.body {
            EventBody::Marker(marker) => Some(marker),
            EventBody::Payload(_) => None,
        }
    }

    pub(super) fn payload(&self) -> Option<&'a Payload<'a>> {
        match &self.folded.event.body {
            EventBody::Payload(payload) => Some(payload),
            EventBody::Marker(_) => None,
        }
    }

    /// Whether the event is a payload that was not cut, redacted or imported in part. Only the
    /// content of such a payload may be judged.
    pub(super) fn is_exact(&self) -> bool {
        self.payload().is_some_and(Payload::is_exact)
    }

    /// Whether the event is a close or an error, either of which ends an HTTP exchange.
    pub(super) fn is_close_or_error(&self) -> bool {
        matches!(self.marker(), Some(Marker::Close | Marker::Error { .. }))
    }

    /// Whether the event travelled over HTTP, even if the recording lacks the head of its request.
    pub(super) fn is_over_http(&self) -> bool {
        self.folded.event.exchange_number.is_some()
    }

    /// The HTTP exchange that the event is part of.
    pub(super) fn http(&self) -> Option<CurrentHttpExchange<'a>> {
        self.folded.http_exchange(self.session())
    }

    /// The HTTP exchange, if the event is the head that `from` sent in it.
    pub(super) fn http_at_head(&self, from: EventSource) -> Option<CurrentHttpExchange<'a>> {
        if self.from == from && matches!(self.marker(), Some(Marker::Http(_))) {
            self.http()
        } else {
            None
        }
    }

    /// The era that is in force for the event's client, if that is known.
    pub(super) fn era(&self) -> Option<Era> {
        self.folded.era_in_force(self.view)
    }

    /// The revision that is in force for the event's client, if mcptick knows that revision.
    pub(super) fn revision(&self) -> Option<Revision> {
        Revision::named(self.folded.revision_in_force(self.view)?)
    }

    pub(super) fn call(&self, call: CallId) -> &'a CallRecord {
        self.session().call(call)
    }

    /// The time from an earlier event to this one.
    pub(super) fn since(&self, earlier: EventId) -> Duration {
        self.view.since(earlier)
    }
}

/// A request, with the members that several checks read.
pub(super) struct RequestMessage<'a> {
    pub(super) call: CallId,
    pub(super) record: &'a CallRecord,
    /// Another request that is in flight under the same JSON-RPC id.
    pub(super) same_id: Option<CallId>,
    pub(super) method: &'a str,
    params: Option<Json<'a>>,
    pub(super) arguments: Option<Json<'a>>,
    /// The revision that `_meta` names.
    pub(super) revision: Option<Cow<'a, str>>,
    /// The client's capabilities in `_meta`.
    pub(super) capabilities: Option<Json<'a>>,
    pub(super) progress_token: Option<Json<'a>>,
}

impl<'a> RequestMessage<'a> {
    pub(super) fn new(
        session: &'a Session,
        call: CallId,
        same_id: Option<CallId>,
        method: &'a str,
        params: Option<Json<'a>>,
    ) -> Self {
        let [arguments, request_meta] = pick(params, ["arguments", "_meta"]);
        let [revision, capabilities, progress_token] = pick(
            request_meta,
            [
                meta::PROTOCOL_VERSION,
                meta::CLIENT_CAPABILITIES,
                meta::PROGRESS_TOKEN,
            ],
        );
        Self {
            call,
            record: session.call(call),
            same_id,
            method,
            params,
            arguments,
            revision: revision.and_then(Json::string),
            capabilities,
            progress_token,
        }
    }

    /// Whether `_meta` names a modern revision. A `server/discover` is modern even without that.
    pub(super) fn names_modern_revision(&self) -> bool {
        self.record.era == Era::Modern && self.revision.is_some()
    }

    /// The arguments for a schema's validator. Missing arguments count as `{}`. `None` if the
    /// arguments are nested too deeply to read.
    pub(super) fn arguments_to_validate(&self) -> Option<Value> {
        match self.arguments {
            Some(arguments) if !arguments.is_null() => schema::value_of(arguments),
            _ => Some(Value::Object(serde_json::Map::new())),
        }
    }

    /// A member of the params, unless it is null.
    pub(super) fn param(&self, key: &str) -> Option<Json<'a>> {
        self.params?.get(key).filter(|value| !value.is_null())
    }
}

/// A response with its request, and with the members that several checks read.
pub(super) struct ResponseMessage<'a> {
    /// The request that the response answers.
    pub(super) call: CallId,
    pub(super) record: &'a CallRecord,
    /// The connection on which the request was sent.
    pub(super) connection: ConnectionId,
    /// Whether the response must follow the rules of the modern era.
    pub(super) is_modern: bool,
    /// The id as the response spells it.
    pub(super) id: Option<&'a JsonRpcId>,
    pub(super) answer: ResponseBody<'a>,
    pub(super) result_type: Option<Cow<'a, str>>,
    pub(super) result_meta: Option<Json<'a>>,
    /// The tools on this page, if the response is a page of `tools/list` that may be judged.
    pub(super) tools: Vec<ToolOnPage>,
}

impl<'a> ResponseMessage<'a> {
    pub(super) fn new(
        view: SessionView<'a>,
        call: CallId,
        id: Option<&'a JsonRpcId>,
        answer: ResponseBody<'a>,
    ) -> Self {
        let session = view.session();
        let [result_type, result_meta] = pick(answer.result(), ["resultType", "_meta"]);
        Self {
            call,
            record: session.call(call),
            connection: session.connection_of_call(call),
            is_modern: view.expects_modern_response(call),
            id,
            answer,
            result_type: result_type.and_then(Json::string),
            result_meta,
            tools: Vec::new(),
        }
    }

    /// The method of the request.
    pub(super) fn method(&self) -> &'a str {
        &self.record.method
    }

    /// Whether the request was `initialize` or `server/discover`.
    pub(super) fn is_handshake(&self) -> bool {
        matches!(self.method(), INITIALIZE | DISCOVER)
    }

    /// The result, unless it is an interim result.
    pub(super) fn final_result(&self) -> Option<Json<'a>> {
        match self.result_type.as_deref() {
            None | Some("complete") => self.answer.result(),
            Some(_) => None,
        }
    }
}

/// A notification, with the request that it is about.
pub(super) struct NotificationMessage<'a> {
    /// The request that the notification cancels, reports progress for, or is delivered on.
    pub(super) call: Option<CallId>,
    /// For progress, the request that owns the token, even if that request has been answered.
    pub(super) token_owner: Option<CallId>,
    pub(super) method: &'a str,
    pub(super) params: Option<Json<'a>>,
}

/// Calls that were owed an answer and can no longer get one.
pub(super) struct UnansweredCalls<'a> {
    /// The session just before the calls were lost.
    pub(super) view: SessionView<'a>,
    pub(super) calls: Vec<CallId>,
    /// The event that ended the calls. `None` if the recording simply stops.
    pub(super) cause: Option<(EventId, &'a Marker)>,
    pub(super) server: &'a ServerProcessState,
}

impl<'a> UnansweredCalls<'a> {
    /// Keeps those of `calls` that were owed an answer.
    pub(super) fn new(
        view: SessionView<'a>,
        calls: &[CallId],
        cause: Option<(EventId, &'a Marker)>,
        server: &'a ServerProcessState,
    ) -> Self {
        let is_owed = |call: &CallId| {
            let status = view.status(*call);
            // Nobody owes the result of a task until the client asks for it.
            matches!(status.outcome, Outcome::Pending | Outcome::Unanswered)
                && status.state.task.is_none()
        };
        Self {
            view,
            calls: calls.iter().copied().filter(is_owed).collect(),
            cause,
            server,
        }
    }

    /// Each call with its record.
    pub(super) fn records(&self) -> impl Iterator<Item = (CallId, &'a CallRecord)> {
        self.calls
            .iter()
            .map(|call| (*call, self.view.session().call(*call)))
    }

    /// Those of the [`records`](Self::records) that the client sent.
    pub(super) fn sent_by_client(&self) -> impl Iterator<Item = (CallId, &'a CallRecord)> {
        self.records()
            .filter(|(_, record)| record.from == EventSource::Client)
    }

    /// Whether the recorder finished by itself, so that the recording was not cut off. An import
    /// never counts as complete, because another tool's file does not show how it ended.
    pub(super) fn is_recording_complete(&self) -> bool {
        self.view.has_ended() && self.view.session().header().mode != RecordingMode::Import
    }
}

/// Whether the client of a call is mcptick. That client waits for its user, so its pauses and its
/// missing calls are no sign of a problem.
pub(super) fn is_own_client(view: SessionView, call: CallId) -> bool {
    let name = view
        .client_of_call(call)
        .and_then(|client| client.split(' ').next());
    name == Some(env!("CARGO_PKG_NAME"))
}

/// Whether the sender stopped a call because the call took too long.
pub(super) fn has_timed_out(view: SessionView, call: CallId) -> bool {
    view.stop(call).is_some_and(|stop| stop.reason.is_timeout())
}

/// The revisions that a result of `server/discover` offers.
pub(super) fn offered_revisions(result: Json<'_>) -> impl Iterator<Item = Cow<'_, str>> {
    let revisions = result.get("supportedVersions").into_iter();
    revisions.flat_map(Json::items).filter_map(Json::string)
}

/// [`Json::pick`] for an object that may be absent.
///
/// When the function is inlined, the keys are constants, which are much quicker to compare.
#[inline(always)]
fn pick<'a, const N: usize>(object: Option<Json<'a>>, keys: [&str; N]) -> [Option<Json<'a>>; N] {
    match object {
        Some(object) => object.pick(keys),
        None => [None; N],
    }
}
