//! The bytes of a recorded message, in which ids can be replaced while all else stays as it was.

use std::borrow::Cow;

use bytes::Bytes;

use crate::protocol::{Envelope, JsonEdit, JsonRpcId, meta};
use crate::text;

// The places at which a message names a request.
pub(super) const ID_PATH: &[&str] = &["id"];
pub(super) const CANCELLED_ID_PATH: &[&str] = &["params", "requestId"];
pub(super) const PROGRESS_TOKEN_PATH: &[&str] = &["params", meta::PROGRESS_TOKEN];
pub(super) const LISTEN_ID_PATH: &[&str] = &["params", "_meta", meta::SUBSCRIPTION_ID];
pub(super) const ENDED_LISTEN_ID_PATH: &[&str] = &["result", "_meta", meta::SUBSCRIPTION_ID];

/// One message of the server, without line breaks. It may hold invalid UTF-8.
#[derive(Clone, Debug)]
pub(super) struct MessageText(pub(super) Bytes);

impl MessageText {
    /// Copies a recorded message without its line breaks, which stdio and SSE cannot carry.
    pub(super) fn on_one_line(message: &[u8]) -> Self {
        let mut bytes = message.to_vec();
        bytes.retain(|byte| !matches!(byte, b'\r' | b'\n'));
        Self(bytes.into())
    }

    /// The message as text, in which each byte keeps its offset.
    fn text(&self) -> Cow<'_, str> {
        text::aligned(&self.0)
    }

    /// Whether the message has an `id` that [`Self::with_id`] can replace. The id may be null.
    pub(super) fn has_id(&self) -> bool {
        Envelope::parse(&self.text()).is_some_and(|json| json.at(ID_PATH).is_some())
    }

    /// The same message with `id` in place of the value at `path`, if it has a value there.
    pub(super) fn with_id(&self, path: &[&str], id: &JsonRpcId) -> Self {
        let text = self.text();
        let Some(old) = Envelope::parse(&text).and_then(|json| json.at(path)) else {
            return self.clone();
        };
        let mut edit = JsonEdit::new(&text);
        edit.replace(old, id);
        Self(edit.finish_bytes(&self.0).into())
    }
}

impl From<String> for MessageText {
    fn from(message: String) -> Self {
        Self(message.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_value_changes() {
        let message = |id: &str| {
            let start = b"{\"result\": {\"id\":1.0,\"s\":\"\xff\\ud800\"}, \"id\" : ";
            [start, id.as_bytes(), b" }"].concat()
        };
        let changed =
            MessageText::on_one_line(&message("7")).with_id(ID_PATH, &JsonRpcId::from("a"));
        assert_eq!(changed.0, message("\"a\""));
    }
}
