//! One description for all the ways in which a client's request can fail.

use std::borrow::Cow;
use std::fmt::{self, Display};

use super::context::{ResponseMessage, RuleContext};
use super::phrases::{quoted, quoted_error, request_name};
use crate::analysis::model::{CallId, CurrentHttpExchange, EventId, Session};
use crate::protocol::Message;
use crate::recording::{EventSource, HttpHead, Marker};
use crate::text;

/// The error code by which the official SDKs say that the connection was closed.
const CONNECTION_CLOSED: i64 = -32000;
/// The error code for a cancelled request. Some SDKs take it from the Language Server Protocol.
pub(super) const REQUEST_CANCELLED: i64 = -32800;

/// Lowercase words by which an error's message says that the request ended with the connection.
pub(super) const SHUTDOWN_WORDS: [&str; 4] = ["closed", "abort", "cancel", "shut"];

/// Whether an error code says that a request was stopped, and not that it failed by itself.
pub(super) fn is_shutdown_code(code: Option<i64>) -> bool {
    matches!(code, Some(CONNECTION_CLOSED | REQUEST_CANCELLED))
}

/// A JSON-RPC error, an HTTP status other than success, or a network failure.
///
/// One HTTP exchange may give two failures: first the status alone, then with the body's text.
#[derive(Clone)]
pub(super) struct RequestFailure {
    pub(super) event: EventId,
    /// `None` for an HTTP exchange that carried no request, such as the GET of HTTP+SSE.
    pub(super) request: Option<CallId>,
    /// The method of the notification that such an exchange carried.
    pub(super) notification: Option<String>,
    /// Whether this is a JSON-RPC error without an HTTP error status. Its code may be missing.
    pub(super) is_json_rpc_error: bool,
    pub(super) status: Option<u16>,
    pub(super) code: Option<i64>,
    /// The text of the error, which may be empty.
    pub(super) message: String,
    /// The error that the server wrote to stderr during the request, if that adds to `message`.
    pub(super) stderr_error: Option<String>,
}

impl RequestFailure {
    /// A failure with neither a status nor a code.
    pub(super) fn new(event: EventId, request: Option<CallId>, message: &str) -> Self {
        Self {
            event,
            request,
            notification: None,
            is_json_rpc_error: false,
            status: None,
            code: None,
            message: text::shorten(message.trim(), 400).into_owned(),
            stderr_error: None,
        }
    }

    /// The failure of an HTTP exchange that the current event shows.
    pub(super) fn of_http(context: &RuleContext) -> Option<Self> {
        let http = context.http()?;
        if context.from == EventSource::Client {
            return None;
        }
        let status = http.record.status;
        let has_bad_status = status.is_some_and(|status| status >= 300);
        let (code, message) = match context.marker() {
            // After a good status, an error only ends a stream.
            Some(Marker::Error { message }) if has_bad_status || status.is_none() => {
                (None, message.into())
            }
            Some(Marker::Http(_)) if has_bad_status => (None, "".into()),
            None if has_bad_status => read_error_body(context, http),
            _ => return None,
        };
        let request = http.record.calls.first().copied();
        let notification = context.session().posted_notification(http.record);
        Some(Self {
            notification: notification.map(|method| text::shorten(method, 60).into_owned()),
            status,
            code,
            ..Self::new(context.event, request, &message)
        })
    }

    /// The failure in a server's JSON-RPC error, unless [`Self::of_http`] gives that failure too.
    pub(super) fn of_response(context: &RuleContext, response: &ResponseMessage) -> Option<Self> {
        response.answer.error()?;
        let is_refused = context.http().is_some_and(|http| http.record.is_refused());
        if context.from != EventSource::Server || is_refused {
            return None;
        }
        let message = response.answer.error_message().unwrap_or_default();
        let stderr = context
            .server
            .stderr
            .about_call(context.view, response.call);
        let stderr_error = match stderr.error {
            Some(line) if !message.contains(&line.text) => Some(line.text.clone()),
            _ => None,
        };
        Some(Self {
            stderr_error,
            is_json_rpc_error: true,
            code: response.answer.error_code(),
            ..Self::new(context.event, Some(response.call), &message)
        })
    }

    /// The method of the request that failed.
    pub(super) fn method<'a>(&self, session: &'a Session) -> Option<&'a str> {
        Some(&session.call(self.request?).method)
    }

    /// Whether this failure says no more than `earlier`, as when a client retries in a loop.
    pub(super) fn repeats(&self, earlier: &Self, session: &Session) -> bool {
        self.method(session) == earlier.method(session)
            && self.status == earlier.status
            && (self.message.is_empty() || self.message == earlier.message)
    }

    /// For example: `initialize (id 1) failed with HTTP 421: “Invalid Host header”`.
    pub(super) fn describe(&self, session: &Session) -> impl Display {
        fmt::from_fn(move |f| {
            match (self.request, &self.notification) {
                (Some(request), _) => write!(f, "{} failed", request_name(session.call(request)))?,
                (None, Some(method)) => write!(f, "{method} failed")?,
                (None, None) => f.write_str("the attempt to connect failed")?,
            }
            match (self.status, self.code) {
                (Some(status), Some(code)) => write!(f, " with HTTP {status} and error {code}")?,
                (Some(status), None) => write!(f, " with HTTP {status}")?,
                (None, Some(code)) => write!(f, " with error {code}")?,
                (None, None) => {}
            }
            if !self.message.is_empty() {
                write!(f, ": {}", quoted(&self.message))?;
            }
            if let Some(error) = &self.stderr_error {
                write!(f, " (stderr said {})", quoted_error(error))?;
            }
            Ok(())
        })
    }
}

/// The JSON-RPC code and the text in the body of an HTTP error. The text is empty if the body is
/// not worth quoting.
fn read_error_body<'a>(
    context: &RuleContext<'a>,
    http: CurrentHttpExchange,
) -> (Option<i64>, Cow<'a, str>) {
    for paired in context.folded.messages {
        if let Message::Response { answer, .. } = paired.envelope.message {
            return (
                answer.error_code(),
                answer.error_message().unwrap_or_default(),
            );
        }
    }
    let body = context.folded.text;
    let is_html = body.trim_start().starts_with('<');
    let is_still_compressed = http.response.is_some_and(HttpHead::is_compressed)
        && body.contains(char::REPLACEMENT_CHARACTER);
    if is_html || is_still_compressed {
        (None, "".into())
    } else {
        (None, body.into())
    }
}
