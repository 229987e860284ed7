//! Parses JSON-RPC messages.
//!
//! An invalid message is still read if its kind is clear, because an inspector has to show it.
//! [`Envelope`] says what is wrong with such a message. [`super::jsonrpc`] builds messages.

use std::borrow::Cow;
use std::fmt;

use super::{Json, JsonRpcId};
use crate::text;

/// One JSON-RPC message.
#[derive(Debug)]
pub(crate) enum Message<'a> {
    Request {
        id: JsonRpcId,
        method: Cow<'a, str>,
        params: Option<Json<'a>>,
    },
    Notification {
        method: Cow<'a, str>,
        params: Option<Json<'a>>,
    },
    Response {
        /// `None` if the id is null or missing.
        id: Option<JsonRpcId>,
        answer: ResponseBody<'a>,
    },
}

/// The `result` or `error` member of a response.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ResponseBody<'a> {
    Result(Json<'a>),
    Error(Json<'a>),
}

/// A message, together with whether it is valid JSON-RPC.
#[derive(Debug)]
pub(crate) struct Envelope<'a> {
    pub(crate) message: Message<'a>,
    /// Why the message is invalid, as a clause for a finding. `None` for a valid message.
    pub(crate) flaw: Option<&'static str>,
}

impl<'a> Message<'a> {
    /// The messages in a payload: one, several for a batch, or none for other text.
    pub(crate) fn all_in(payload: &'a str) -> impl Iterator<Item = Message<'a>> {
        Envelope::all_in(payload).map(|envelope| envelope.message)
    }
}

impl<'a> Envelope<'a> {
    /// Like [`Message::all_in`], but with each message's flaw.
    pub(crate) fn all_in(payload: &'a str) -> impl Iterator<Item = Envelope<'a>> {
        Self::all_in_json(Self::parse(payload))
    }

    /// Parses a payload as JSON. Some peers wrongly start a message with a byte order mark, which
    /// is skipped here and reported by a rule.
    pub(crate) fn parse(payload: &'a str) -> Option<Json<'a>> {
        Json::parse(payload.trim_start_matches('\u{feff}')).ok()
    }

    /// Like [`Self::all_in`], for a payload that is already parsed.
    pub(crate) fn all_in_json(json: Option<Json<'a>>) -> impl Iterator<Item = Envelope<'a>> {
        let single = json.filter(|json| json.is_object());
        let batch = json.into_iter().flat_map(Json::items);
        single.into_iter().chain(batch).filter_map(Self::of)
    }

    /// Reads one object. Returns `None` if the object is not a JSON-RPC message.
    ///
    /// Structured logs also have keys such as `method` and `error`. So only a response with an id
    /// may leave out `jsonrpc`: the id will show whether it answers a request.
    fn of(json: Json<'a>) -> Option<Self> {
        let [version, raw_id, method, params, result, error] =
            json.pick(["jsonrpc", "id", "method", "params", "result", "error"]);
        let id = raw_id.filter(|id| !id.is_null()).map(JsonRpcId::of);
        let version_flaw = match version.and_then(Json::string).as_deref() {
            Some("2.0") => None,
            _ => Some(r#"it lacks "jsonrpc":"2.0""#),
        };

        if let Some(method) = method.and_then(Json::string) {
            let message = match (version, id) {
                (None, _) => return None,
                (Some(_), Some(id)) => Message::Request { id, method, params },
                (Some(_), None) => Message::Notification { method, params },
            };
            return Some(Self {
                message,
                flaw: version_flaw.or(request_flaw(raw_id, params)),
            });
        }

        if version.is_none() && id.is_none() {
            return None;
        }
        let answer = match error {
            Some(error) if !error.is_null() => ResponseBody::Error(error),
            _ => ResponseBody::Result(result?),
        };
        let answer_flaw = if result.is_some() && error.is_some() {
            Some("it has both result and error")
        } else {
            answer.flaw()
        };
        Some(Self {
            message: Message::Response { id, answer },
            flaw: version_flaw.or(answer_flaw),
        })
    }
}

/// What is wrong with the id or the params of a request or notification.
fn request_flaw(id: Option<Json>, params: Option<Json>) -> Option<&'static str> {
    if id.is_some_and(|id| !is_valid_id(id)) {
        Some("its id is neither a string nor an integer")
    } else if params.is_some_and(|params| !params.is_object()) {
        Some("its params are not an object")
    } else {
        None
    }
}

fn is_valid_id(id: Json) -> bool {
    id.text().starts_with('"')
        // Nearly every id is a plain integer, which is quicker to parse than a float.
        || id.number::<u64>().is_some()
        || id.number::<f64>().is_some_and(|id| id.fract() == 0.0)
}

impl<'a> ResponseBody<'a> {
    fn flaw(self) -> Option<&'static str> {
        match self {
            Self::Result(result) if !result.is_object() => Some("its result is not an object"),
            Self::Error(_) if self.error_code().is_none() || self.error_message().is_none() => {
                Some("its error lacks an integer code or a message")
            }
            _ => None,
        }
    }

    pub(crate) fn result(self) -> Option<Json<'a>> {
        match self {
            Self::Result(result) => Some(result),
            Self::Error(_) => None,
        }
    }

    pub(crate) fn error(self) -> Option<Json<'a>> {
        match self {
            Self::Result(_) => None,
            Self::Error(error) => Some(error),
        }
    }

    pub(crate) fn error_code(self) -> Option<i64> {
        self.error()?.get("code")?.number()
    }

    pub(crate) fn error_message(self) -> Option<Cow<'a, str>> {
        self.error()?.get_string("message")
    }
}

/// The progress that a server has reported for a call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The work done so far, in units that the server chooses.
    pub done: f64,
    /// The total amount of work, if the server knows it.
    pub total: Option<f64>,
    /// What the server is doing. This text is not escaped, though `Display` escapes it.
    pub message: Option<String>,
}

impl Progress {
    /// Reads the params of `notifications/progress`, and returns the token too.
    pub(crate) fn of(params: Json) -> Option<(JsonRpcId, Self)> {
        let [token, done, total, message] =
            params.pick(["progressToken", "progress", "total", "message"]);
        let progress = Self {
            done: done?.number()?,
            total: total.and_then(Json::number),
            message: message.and_then(Json::string).map(Cow::into_owned),
        };
        Some((JsonRpcId::of(token?), progress))
    }

    /// The fraction of the work that is done, from 0 to 1, if the total is known.
    pub fn fraction(&self) -> Option<f64> {
        let fraction = self.done / self.total.filter(|total| *total > 0.0)?;
        if fraction.is_finite() {
            Some(fraction.clamp(0.0, 1.0))
        } else {
            None
        }
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rounded = |amount: f64| (amount * 100.0).round() / 100.0;
        write!(f, "{}", rounded(self.done))?;
        if let Some(total) = self.total {
            write!(f, "/{}", rounded(total))?;
        }
        if let Some(message) = &self.message {
            write!(f, " {}", text::escape(message))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(payload: &str) -> Vec<&'static str> {
        let kind = |message| match message {
            Message::Request { .. } => "request",
            Message::Notification { .. } => "notification",
            Message::Response {
                answer: ResponseBody::Result(_),
                ..
            } => "result",
            Message::Response {
                answer: ResponseBody::Error(_),
                ..
            } => "error",
        };
        Message::all_in(payload).map(kind).collect()
    }

    #[test]
    fn invalid_messages_are_still_read() {
        assert_eq!(kinds(r#"{"id":1,"result":null,"error":null}"#), ["result"]);
        assert_eq!(
            kinds("\u{feff} {\"jsonrpc\":\"2.0\",\"id\":null,\"error\":{}}\n"),
            ["error"]
        );
        let batch = r#"[{"jsonrpc":"2.0","id":0,"method":"a"},7,{"jsonrpc":"2.0","method":"b"}]"#;
        assert_eq!(kinds(batch), ["request", "notification"]);
    }

    #[test]
    fn log_lines_are_not_messages() {
        for noise in [
            "ready",
            "42",
            r#"{"method":"GET","id":3}"#,
            r#"{"error":"disk full"}"#,
        ] {
            assert_eq!(kinds(noise), [""; 0], "{noise}");
        }
    }
}
