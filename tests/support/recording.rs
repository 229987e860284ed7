//! Reads a recording as any script would, without mcptick's own reader.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;
use serde_json::value::RawValue;

use super::exchange::Exchange;

/// The complete lines of a recording, as text and as JSON.
pub(crate) struct Recording {
    text: String,
    lines: Vec<Value>,
}

impl Recording {
    pub(crate) fn read(path: &Path) -> Self {
        let mut bytes = std::fs::read(path).unwrap();
        // The last line of a live recording may be half written.
        bytes.truncate(
            bytes
                .iter()
                .rposition(|byte| *byte == b'\n')
                .map_or(0, |end| end + 1),
        );
        let text = String::from_utf8(bytes).unwrap();
        let lines = text
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        Self { text, lines }
    }

    pub(crate) fn header(&self) -> &Value {
        &self.lines[0]
    }

    pub(crate) fn lines(&self) -> &[Value] {
        &self.lines
    }

    /// The exact bytes that `from` wrote on stdio.
    pub(crate) fn stream(&self, from: &str) -> Vec<u8> {
        let mut stream = Vec::new();
        let lines = self.text.lines().zip(&self.lines);
        for (raw, line) in lines.filter(|(_, line)| line["from"] == from && line["event"].is_null())
        {
            let raw: BTreeMap<&str, &RawValue> = serde_json::from_str(raw).unwrap();
            match raw
                .get("msg")
                .map(|msg| msg.get())
                .or(line["text"].as_str())
            {
                Some(text) => stream.extend(text.as_bytes()),
                None => stream.extend(
                    BASE64_STANDARD
                        .decode(line["base64"].as_str().unwrap())
                        .unwrap(),
                ),
            }
            stream.extend(match line["eol"].as_str() {
                Some("none") => &b""[..],
                Some("crlf") => b"\r\n",
                _ => b"\n",
            });
        }
        stream
    }

    /// The lines whose `event` is `name`.
    pub(crate) fn events(&self, name: &str) -> Vec<&Value> {
        self.lines
            .iter()
            .filter(|line| line["event"] == name)
            .collect()
    }

    /// What `from` wrote that is not JSON.
    pub(crate) fn texts(&self, from: &str) -> Vec<&str> {
        self.written_by(from)
            .filter_map(|line| line["text"].as_str())
            .collect()
    }

    /// The client's requests or notifications with this method. One that was redirected counts once.
    pub(crate) fn sent(&self, method: &str) -> Vec<&Value> {
        let is_redirected = |line: &Value| {
            let mut heads = self
                .events("http")
                .into_iter()
                .filter(|head| head["conn"] == line["conn"]);
            heads.any(|head| matches!(head["status"].as_u64(), Some(300..400)))
        };
        let lines = self
            .written_by("client")
            .filter(|line| line["msg"]["method"] == method);
        lines
            .filter(|line| !is_redirected(line))
            .map(|line| &line["msg"])
            .collect()
    }

    pub(crate) fn messages(&self, from: &str) -> impl Iterator<Item = &Value> {
        self.written_by(from).filter_map(|line| line.get("msg"))
    }

    pub(crate) fn has_progress(&self) -> bool {
        self.messages("server")
            .any(|message| message["method"] == "notifications/progress")
    }

    /// The only `tools/call`.
    #[track_caller]
    pub(crate) fn call(&self) -> &Value {
        let calls = self.sent("tools/call");
        assert_eq!(calls.len(), 1, "{self}");
        calls[0]
    }

    /// The revision that the call was made in: its own, or else the one `initialize` settled on.
    #[track_caller]
    pub(crate) fn revision(&self) -> &str {
        let modern = &self.call()["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"];
        let legacy = self
            .messages("server")
            .map(|message| &message["result"]["protocolVersion"]);
        modern
            .as_str()
            .or_else(|| legacy.filter_map(Value::as_str).last())
            .unwrap()
    }

    /// Checks that the call was cancelled once, and that nothing else was.
    #[track_caller]
    pub(crate) fn assert_call_was_cancelled(&self) {
        let cancels = self.sent("notifications/cancelled");
        let ids: Vec<_> = cancels
            .iter()
            .map(|cancel| &cancel["params"]["requestId"])
            .collect();
        assert_eq!(ids, [&self.call()["id"]], "{self}");
    }

    /// Checks that the call was cancelled as on modern HTTP: by closing its stream, with no message.
    #[track_caller]
    pub(crate) fn assert_call_stream_was_closed(&self) {
        assert!(self.sent("notifications/cancelled").is_empty(), "{self}");
        assert_eq!(
            self.post("tools/call").closed_by(),
            Some("client"),
            "{self}"
        );
    }

    /// The transport that detection settled on.
    pub(crate) fn transport(&self) -> &str {
        let last = self.events("transport").pop().unwrap_or(self.header());
        last["transport"].as_str().unwrap()
    }

    /// The HTTP exchanges, in the order of their start.
    pub(crate) fn exchanges(&self) -> Vec<Exchange<'_>> {
        let mut exchanges = BTreeMap::<_, Vec<_>>::new();
        for line in &self.lines {
            if let Some(conn) = line["conn"].as_u64() {
                exchanges.entry(conn).or_default().push(line);
            }
        }
        exchanges.into_values().map(Exchange).collect()
    }

    /// The last exchange that carried a message with this method.
    #[track_caller]
    pub(crate) fn post(&self, method: &str) -> Exchange<'_> {
        let found = self
            .exchanges()
            .into_iter()
            .rfind(|exchange| exchange.rpc_method() == Some(method));
        found.unwrap_or_else(|| panic!("{method} was never posted:\n{self}"))
    }

    fn written_by(&self, from: &str) -> impl Iterator<Item = &Value> {
        self.lines.iter().filter(move |line| line["from"] == from)
    }
}

/// The file's exact text.
impl fmt::Display for Recording {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}
