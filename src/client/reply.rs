//! What servers answer, as they wrote it.

use std::sync::Arc;

use serde::Deserialize;

use super::ListKind;
use crate::text;
use crate::wire::{Answer, Json};

/// The `result` of a request, or one item of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    json: Arc<str>,
}

impl Reply {
    pub(super) fn of(answer: Answer) -> Result<Self, RpcError> {
        match answer {
            Answer::Result(result) => Ok(Self { json: result.text().into() }),
            Answer::Error(error) => Err(RpcError {
                code: error.get("code").and_then(Json::number),
                message: error.get_string("message").map_or_else(|| error.compact(), Into::into),
                json: error.text().into(),
            }),
        }
    }

    /// The JSON exactly as the server wrote it, except that invalid UTF-8 becomes U+FFFD.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// Deserializes the JSON.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(&self.json)
    }

    /// Whether this is a tool's result with `isError` set.
    pub fn is_tool_error(&self) -> bool {
        self.get("isError").is_some_and(Json::is_true)
    }

    pub(crate) fn get(&self, key: &str) -> Option<Json<'_>> {
        Json::parse(&self.json).ok()?.get(key)
    }

    pub(crate) fn get_string(&self, key: &str) -> Option<String> {
        self.get(key)?.string().map(Into::into)
    }
}

/// A JSON-RPC error from the server.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "error {}: {}",
    code.map_or_else(|| "without a code".to_owned(), |code| code.to_string()),
    text::escape(&text::shorten(message, 2000))
)]
#[non_exhaustive]
pub struct RpcError {
    /// `None` if the server left it out or wrote no integer.
    pub code: Option<i64>,
    /// The server's own text. `Display` escapes it; this does not.
    pub message: String,
    json: Arc<str>,
}

impl RpcError {
    /// The whole `error` object, exactly as the server wrote it.
    pub fn json(&self) -> &str {
        &self.json
    }

    pub(super) fn data(&self) -> Option<Json<'_>> {
        Json::parse(&self.json).ok()?.get("data")
    }
}

/// The items on all pages of a list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listing {
    /// In the server's order.
    pub items: Vec<Reply>,
    /// `false` if the pages never ended, as when the server repeats a cursor.
    pub is_complete: bool,
}

impl Listing {
    pub(super) fn new() -> Self {
        Self { items: Vec::new(), is_complete: true }
    }

    /// Takes the items of a page, and returns the next cursor as JSON.
    pub(super) fn add_page(&mut self, kind: ListKind, page: &Reply) -> Option<String> {
        let items = page.get(kind.key()).into_iter().flat_map(Json::items);
        self.items.extend(items.map(|item| Reply { json: item.text().into() }));
        page.get("nextCursor").filter(|cursor| !cursor.is_null()).map(Json::compact)
    }
}
