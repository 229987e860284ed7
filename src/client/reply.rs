//! What servers answer, as they wrote it.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::protocol::{Json, JsonBuf, ListKind, ResponseBody, code};
use crate::text;

/// JSON as it was written: a request's `result`, an item of a list, params, or the user's
/// [`Answer`](super::Answer). It serializes to that text, so no number is rounded on the way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    json: JsonBuf,
}

impl Reply {
    /// Copies the `result` or the `error` of a response.
    pub(super) fn of(answer: ResponseBody) -> Result<Self, RpcError> {
        match answer {
            ResponseBody::Result(result) => Ok(result.into()),
            ResponseBody::Error(error) => Err(RpcError {
                code: error.get("code").and_then(Json::number),
                message: error
                    .get_string("message")
                    .map_or_else(|| error.compact(), Into::into),
                json: error.into(),
                http_status: None,
            }),
        }
    }

    /// Wraps JSON text that the client has built itself. Invalid JSON would become `null`.
    pub(super) fn from_text(json: &str) -> Self {
        match Json::parse(json) {
            Ok(json) => json.into(),
            Err(_) => RawValue::NULL.into(),
        }
    }

    /// The JSON exactly as it was written, except that invalid UTF-8 becomes U+FFFD.
    pub fn json(&self) -> &str {
        self.view().text()
    }

    /// Deserializes the JSON.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(self.json())
    }

    /// Whether this is a tool's result with `isError` set.
    pub fn is_tool_error(&self) -> bool {
        self.get("isError").is_some_and(Json::is_true)
    }

    /// The JSON, for reading parts of it.
    pub(crate) fn view(&self) -> Json<'_> {
        self.json.view()
    }

    pub(crate) fn get(&self, key: &str) -> Option<Json<'_>> {
        self.view().get(key)
    }

    pub(crate) fn get_string(&self, key: &str) -> Option<String> {
        self.get(key)?.string().map(Into::into)
    }
}

impl From<Json<'_>> for Reply {
    fn from(json: Json) -> Self {
        Self { json: json.into() }
    }
}

impl From<&RawValue> for Reply {
    fn from(json: &RawValue) -> Self {
        Json::from(json).into()
    }
}

impl From<Value> for Reply {
    fn from(json: Value) -> Self {
        let raw = serde_json::value::to_raw_value(&json);
        raw.as_deref().unwrap_or(RawValue::NULL).into()
    }
}

impl Serialize for Reply {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parse::<&RawValue>()
            .map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}

/// A JSON-RPC error from the server.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{}error {}: {}",
    http_status.map_or(String::new(), |status| format!("HTTP {status} and ")),
    code.map_or_else(|| "without a code".to_owned(), |code| code.to_string()),
    text::escape(&text::shorten(message, 2000))
)]
#[non_exhaustive]
pub struct RpcError {
    /// The error code; `None` if it is missing or not an integer.
    pub code: Option<i64>,
    /// The server's own text. `Display` escapes it, but this field is not escaped.
    pub message: String,
    /// The HTTP status, if the error came with a status other than 2xx.
    pub http_status: Option<u16>,
    json: JsonBuf,
}

impl RpcError {
    /// The whole `error` object, exactly as the server wrote it.
    pub fn json(&self) -> &str {
        self.json.view().text()
    }

    pub(super) fn with_http_status(self, http_status: Option<u16>) -> Self {
        Self {
            http_status,
            ..self
        }
    }

    pub(crate) fn data(&self) -> Option<Json<'_>> {
        self.json.view().get("data")
    }

    /// The revisions that an "unsupported protocol version" error lists; `None` for other errors.
    pub(super) fn supported_revisions(&self) -> Option<Vec<String>> {
        if self.code != Some(code::UNSUPPORTED_VERSION) {
            return None;
        }
        let list = self.data().and_then(|data| data.get("supported"));
        Some(list.map(strings_in).unwrap_or_default())
    }
}

/// The items of a JSON array that are strings.
pub(super) fn strings_in(array: Json) -> Vec<String> {
    let strings = array.items().filter_map(Json::string);
    strings.map(Into::into).collect()
}

/// The items on all pages of a list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listing {
    /// The items, in the server's order.
    pub items: Vec<Reply>,
    /// `false` if the pages never ended, as when the server repeats a cursor.
    pub is_complete: bool,
    /// The tools that were left out because they must not be called.
    pub rejected: Vec<Rejected>,
    /// How many items the first page had, if that page was not the last.
    pub(crate) first_of_several_pages: Option<usize>,
}

/// A tool whose definition clients must reject, by the specification. The text is not escaped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rejected {
    /// The tool's name.
    pub name: String,
    /// What is wrong with the definition.
    pub problem: String,
}

impl Listing {
    pub(super) fn new() -> Self {
        Self {
            items: Vec::new(),
            is_complete: true,
            rejected: Vec::new(),
            first_of_several_pages: None,
        }
    }

    /// Adds the items of a page, and returns the next cursor as JSON.
    pub(super) fn add_page(&mut self, kind: ListKind, page: &Reply) -> Option<String> {
        let items = page.get(kind.key()).into_iter().flat_map(Json::items);
        self.items.extend(items.map(Reply::from));
        let cursor = page.get("nextCursor").filter(|cursor| !cursor.is_null())?;
        self.first_of_several_pages.get_or_insert(self.items.len());
        Some(cursor.compact())
    }
}
