//! The error with which a call was answered, and whether it says that the request is wrong.

use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, Outcome};
use crate::protocol::{Json, code};
use crate::text;

/// How many characters of the server's message are kept.
const MAX_MESSAGE_LENGTH: usize = 200;
/// The codes which say that the request itself is wrong.
const REJECTION_CODES: [i64; 8] = [
    code::PARSE_ERROR,
    code::INVALID_REQUEST,
    code::METHOD_NOT_FOUND,
    code::INVALID_PARAMS,
    code::RESOURCE_NOT_FOUND,
    code::HEADER_MISMATCH,
    code::MISSING_CAPABILITY,
    code::UNSUPPORTED_VERSION,
];

/// A JSON-RPC error, an HTTP error status or an `isError` result.
#[derive(Clone, Debug, serde::Serialize)]
pub(super) struct AnswerError {
    /// The error's code or status, and the start of its message. The text is not escaped.
    pub(super) message: String,
    /// The server refused the request without beginning the work.
    #[serde(rename = "rejected")]
    pub(super) is_rejection: bool,
}

impl AnswerError {
    /// `None` if the call has no answer, or if its answer is a success.
    pub(super) fn of_call(recording: &Recording, call: CallId) -> Option<Self> {
        let status = recording.view().status(call);
        if !matches!(
            status.outcome,
            Outcome::Error | Outcome::ToolError | Outcome::Late
        ) {
            return None;
        }
        let in_body = match recording.final_answer(call) {
            Some(Ok(result)) => return Self::of_result(result.view()),
            Some(Err(error)) => Some(Self::of_error(error.view())),
            None => None,
        };
        let Some(http_status) = status.state.http_error else {
            return in_body;
        };
        let mut error = Self {
            message: format!("HTTP {http_status}"),
            // 408 is a timeout, and says nothing about the request.
            is_rejection: http_status < 500 && http_status != 408,
        };
        if let Some(in_body) = in_body {
            error.message += &format!(", {}", in_body.message);
            error.is_rejection |= in_body.is_rejection;
        }
        Some(error)
    }

    fn of_error(error: Json) -> Self {
        let code = error
            .get("code")
            .and_then(|code| code.text().parse::<i64>().ok());
        let message = error.get_string("message").unwrap_or_default();
        let shortened = text::shorten(&message, MAX_MESSAGE_LENGTH);
        let has_rejection_code = code.is_some_and(|code| REJECTION_CODES.contains(&code));
        Self {
            message: match code {
                Some(code) => format!("error {code}: {shortened}"),
                None => format!("error: {shortened}"),
            },
            is_rejection: has_rejection_code || is_rejection_text(&message),
        }
    }

    fn of_result(result: Json) -> Option<Self> {
        if !result.get("isError")?.is_true() {
            return None;
        }
        let mut content = result.get("content").into_iter().flat_map(Json::items);
        let message = content
            .find_map(|item| item.get_string("text"))
            .unwrap_or_default();
        Some(Self {
            message: format!(
                "tool error: {}",
                text::shorten(&message, MAX_MESSAGE_LENGTH)
            ),
            is_rejection: is_rejection_text(&message),
        })
    }
}

/// Whether a message has the words in which the official SDKs report an unknown tool or invalid
/// arguments. They send these as tool errors, which have no code.
fn is_rejection_text(message: &str) -> bool {
    let line = message.lines().next().unwrap_or_default().to_lowercase();
    let starts = ["unknown tool", "mcp error -32602", "input validation error"];
    starts.iter().any(|start| line.starts_with(start))
        || (line.starts_with("tool ") && line.ends_with(" not found"))
        || (line.contains(" validation error") && line.ends_with("arguments"))
}
