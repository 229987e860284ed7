//! Replacing the secrets in events, and counting them.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::Mutex;
use regex::Regex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tiny_sort::stable::sort_by_key;

use super::hit::SecretHit;
use super::known::{SecretCertainty, certainty_of};
use super::search::{SecretSearch, TextPlace, is_fingerprint};
use super::{fingerprint, has_fingerprint, prefilter};
use crate::protocol::Json;
use crate::recording::{Event, EventBody, EventSource, Header, Marker};
use crate::text;

/// The keys under which an event can have its payload.
const PAYLOAD_KEYS: [&str; 3] = ["msg", "text", "base64"];
/// The members of a header or an event that are never redacted, because the line could then not be
/// read or paired.
const STRUCTURAL_KEYS: &[&str] = &[
    "bytes",
    "code",
    "conn",
    "cut",
    "eol",
    "event",
    "from",
    "id",
    "lacks",
    "limit_ms",
    "mcptick",
    "mode",
    "ms",
    "pid",
    "retry",
    "signal",
    "sse_event",
    "sse_id",
    "started",
    "status",
    "t",
    "transport",
];

/// The names and values that a server is given: its variables, arguments and headers. Any of them
/// may be a secret that the recording shows only without its name.
pub(crate) type Credentials = Vec<(String, String)>;

/// Redacts one session. A redactor remembers each secret that it has found, and then also finds
/// that secret where it has no name.
pub(crate) struct Redactor {
    search: SecretSearch,
    /// For each source, whether it is in the middle of printing a private key.
    is_in_private_key: [AtomicBool; EventSource::ALL.len()],
    /// How many values have been replaced, and in how many lines.
    values: AtomicUsize,
    lines: AtomicUsize,
    /// In a report, the fingerprints that have taken the place of a secret.
    replaced: Mutex<HashSet<String>>,
}

impl Redactor {
    /// A redactor that uses the user's own keys and patterns, beside the built-in ones.
    pub(crate) fn new(keys: &[String], patterns: Vec<Regex>) -> Self {
        Self {
            search: SecretSearch::new(keys, patterns),
            is_in_private_key: Default::default(),
            values: AtomicUsize::new(0),
            lines: AtomicUsize::new(0),
            replaced: Mutex::default(),
        }
    }

    /// Adds the secrets in this process's environment, which a server in the same CI job has too.
    pub(crate) fn with_environment(self) -> Self {
        for (name, value) in std::env::vars_os() {
            self.learn_setting(&name.to_string_lossy(), &value.to_string_lossy());
        }
        self
    }

    /// Adds the secrets among `credentials`.
    pub(crate) fn with_credentials(self, credentials: &Credentials) -> Self {
        for (name, value) in credentials {
            self.learn_setting(name, value);
        }
        self
    }

    /// Prepares the redactor for the texts of a report, in which quotations may be shortened.
    pub(crate) fn for_report(mut self) -> Self {
        self.search.is_for_report = true;
        self
    }

    /// How many different secrets have been replaced in a report.
    pub(crate) fn distinct_secret_count(&self) -> usize {
        self.replaced.lock().len()
    }

    /// How many values have been replaced, and in how many lines.
    pub(crate) fn replacement_counts(&self) -> (usize, usize) {
        (self.values.load(Relaxed), self.lines.load(Relaxed))
    }

    /// Learns the secrets in a line, so that they are known when earlier lines are redacted.
    pub(crate) fn learn(&self, line: &[u8]) {
        match Event::decode(line) {
            Some(Event {
                from,
                body: EventBody::Payload(payload),
                ..
            }) => {
                let text = text::aligned(&payload.bytes);
                self.search.hits(&text, TextPlace::Payload);
                if let Some(hit) = self.in_private_key_line(from, &text) {
                    self.search
                        .mark_as_secret(&hit.secret, SecretCertainty::Likely);
                }
            }
            _ => drop(self.in_members(&text::aligned(line))),
        }
    }

    /// Like [`Self::learn`], and many times faster unless the user has keys or patterns.
    pub(crate) fn learn_quickly(&self, line: &[u8]) {
        let is_in_private_key = self
            .is_in_private_key
            .iter()
            .any(|source| source.load(Relaxed));
        if is_in_private_key
            || self.search.has_custom_rules()
            || prefilter::may_have_new_secret(line, &self.search.known.read())
        {
            self.learn(line);
        }
    }

    /// Learns the secret that a variable or flag holds, if any.
    pub(crate) fn learn_setting(&self, name: &str, value: &str) {
        // A path is not a secret. Examples are the shell's `PWD`, and the path of a file with keys.
        let is_path = std::path::Path::new(value).is_absolute() && !value.contains(['+', '=']);
        if self.search.is_secret_key(name) && !is_path {
            self.search.mark_as_secret(value, certainty_of(name));
        } else {
            self.search.hits(value, TextPlace::Nested(0));
        }
    }

    /// Learns a value as a secret, whatever its name and shape.
    pub(crate) fn learn_secret(&self, value: &str) {
        self.search.mark_as_secret(value, SecretCertainty::Named);
        // A value from a file often ends with a line break, which a server may remove.
        self.search
            .mark_as_secret(value.trim(), SecretCertainty::Named);
        // The value may be a URL or JSON, of which a server repeats only the password.
        self.search.hits(value, TextPlace::Nested(0));
    }

    /// Forgets that a private key had begun, before the same lines are read again.
    pub(crate) fn rewind(&self) {
        for is_in_private_key in &self.is_in_private_key {
            is_in_private_key.store(false, Relaxed);
        }
    }

    /// Redacts the header of a recording.
    pub(crate) fn header(&self, header: &mut Header) {
        self.counting_line(|count| {
            self.value(&mut header.command, count);
            self.value(&mut header.faults, count);
            for text in [&mut header.cwd, &mut header.url, &mut header.name] {
                self.value(text, count);
            }
            if let Some(launch) = &mut header.launch {
                self.value(&mut launch.servers, count);
                self.value(&mut launch.direct, count);
            }
        });
    }

    /// Redacts an event before it is recorded.
    pub(crate) fn body(&self, from: EventSource, body: &mut EventBody) {
        self.counting_line(|count| match body {
            EventBody::Payload(payload) => {
                if let Some(bytes) = self.payload(from, &payload.bytes, count) {
                    payload.bytes = bytes.into();
                    payload.is_redacted = true;
                }
            }
            EventBody::Marker(Marker::Stacks(stacks)) => self.value(stacks, count),
            EventBody::Marker(Marker::Http(head)) => self.value(head, count),
            EventBody::Marker(
                Marker::Error { message }
                | Marker::Failed { message, .. }
                | Marker::Auth { message, .. },
            ) => self.value(message, count),
            EventBody::Marker(Marker::Sample(sample)) => {
                for process in &mut sample.processes {
                    self.value(&mut process.command, count);
                    for socket in &mut process.sockets {
                        self.value(&mut socket.address, count);
                    }
                    for lock in &mut process.locks {
                        self.value(&mut lock.path, count);
                        self.value(&mut lock.holder_command, count);
                    }
                }
            }
            EventBody::Marker(_) => {}
        });
    }

    /// Redacts any line of a recording: the header, an event of any version, or a damaged line.
    pub(crate) fn line(&self, line: &[u8]) -> Vec<u8> {
        self.counting_line(|count| {
            let line = self.replace(line, self.in_members(&text::aligned(line)), count);
            let Some(Event {
                from,
                body: EventBody::Payload(old),
                ..
            }) = Event::decode(&line)
            else {
                return line;
            };
            let new = self.payload(from, &old.bytes, count);
            new.and_then(|new| with_payload(&line, &new, old.is_redacted))
                .unwrap_or(line)
        })
    }

    /// Redacts text that is shown beside a session, such as its file's name. It is not counted.
    pub(crate) fn text(&self, text: &str) -> String {
        self.redact_without_counting(text, TextPlace::Nested(0))
    }

    /// Like [`Self::text`], for a whole payload that a report quotes.
    pub(crate) fn quoted_payload(&self, payload: &str) -> String {
        self.redact_without_counting(payload, TextPlace::Payload)
    }

    fn redact_without_counting(&self, text: &str, place: TextPlace) -> String {
        let hits = self.search.hits(text, place);
        String::from_utf8_lossy(&self.replace(text.as_bytes(), hits, &mut 0)).into_owned()
    }

    /// Redacts a word of a command line, with the same fingerprints as [`fingerprint()`] gives.
    pub(super) fn argument(&self, word: &str) -> String {
        let mut hits = self.search.hits(word, TextPlace::Nested(0));
        hits.retain(|hit| !has_fingerprint(&hit.secret));
        String::from_utf8_lossy(&splice(word.as_bytes(), hits, fingerprint)).into_owned()
    }

    /// Runs `redact` on one line, and adds the number of values that it replaced to the totals.
    fn counting_line<T>(&self, redact: impl FnOnce(&mut usize) -> T) -> T {
        let mut values = 0;
        let result = redact(&mut values);
        self.values.fetch_add(values, Relaxed);
        self.lines.fetch_add(values.min(1), Relaxed);
        result
    }

    /// The redacted payload, or `None` if it holds no secret.
    fn payload(&self, from: EventSource, bytes: &[u8], count: &mut usize) -> Option<Vec<u8>> {
        let text = text::aligned(bytes);
        let mut hits = self.search.hits(&text, TextPlace::Payload);
        hits.extend(self.in_private_key_line(from, &text));
        if hits.is_empty() {
            return None;
        }
        Some(self.replace(bytes, hits, count))
    }

    /// The secret in a line of a printed private key. Only the key's first line says what it is.
    fn in_private_key_line(&self, from: EventSource, line: &str) -> Option<SecretHit> {
        let is_in_private_key = &self.is_in_private_key[from as usize];
        let last_word = line.split_ascii_whitespace().next_back()?;
        if line.contains("-----END") || line.starts_with('{') {
            is_in_private_key.store(false, Relaxed);
        } else if line.contains("-----BEGIN") {
            is_in_private_key.store(line.contains("PRIVATE KEY"), Relaxed);
        } else if is_in_private_key.load(Relaxed)
            && last_word
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"+/=".contains(&b))
        {
            let at = text::offset(line, last_word);
            return Some(SecretHit::at(line, at..at + last_word.len()));
        }
        None
    }

    /// The secrets of a line that lie outside its payload.
    fn in_members(&self, line: &str) -> Vec<SecretHit> {
        let Some(object) = Json::parse(line).ok().filter(|json| json.is_object()) else {
            return self.search.hits(line, TextPlace::Payload);
        };
        let payload = Event::decode(line.as_bytes())
            .filter(|event| matches!(event.body, EventBody::Payload(_)))
            .and_then(|_| payload_in(object));
        let is_payload = |value: Json| {
            payload.is_some_and(|(_, payload)| std::ptr::eq(payload.text(), value.text()))
        };
        let others = object
            .members()
            .filter(|(key, value)| !STRUCTURAL_KEYS.contains(&&**key) && !is_payload(*value));
        let hits = others.flat_map(|(key, value)| {
            let hits = self.search.in_json(value, Some(&key), TextPlace::Nested(0));
            hits.into_iter()
                .map(move |hit| hit.shifted(text::offset(line, value.text())))
        });
        hits.collect()
    }

    /// Redacts one of our own values by way of its JSON. If it then does not parse, it
    /// becomes the default.
    fn value<T: Serialize + DeserializeOwned + Default>(&self, value: &mut T, count: &mut usize) {
        let json = serde_json::to_string(value).unwrap_or_default();
        let json = self.replace(
            json.as_bytes(),
            self.search.hits(&json, TextPlace::Nested(0)),
            count,
        );
        *value = serde_json::from_slice(&json).unwrap_or_default();
    }

    /// Replaces the hits and counts them. An existing fingerprint gets a new one, and
    /// is not counted.
    fn replace(&self, bytes: &[u8], hits: Vec<SecretHit>, count: &mut usize) -> Vec<u8> {
        splice(bytes, hits, |secret| {
            // Version 0.1 wrote fingerprints without a salt, so those are not passed on either.
            if is_fingerprint(secret) {
                return fingerprint(secret);
            }
            let replacement = fingerprint(&fingerprint(secret));
            *count += 1;
            if self.search.is_for_report {
                self.replaced.lock().insert(replacement.clone());
            }
            replacement
        })
    }
}

/// `bytes` with the `replacement` of each secret in its place. Overlapping hits become one.
fn splice(
    bytes: &[u8],
    mut hits: Vec<SecretHit>,
    mut replacement: impl FnMut(&str) -> String,
) -> Vec<u8> {
    sort_by_key(&mut hits, |hit| {
        (hit.range.start, std::cmp::Reverse(hit.range.end))
    });
    let mut out = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for SecretHit {
        range,
        secret,
        quote,
    } in hits
    {
        if range.start >= done {
            out.extend_from_slice(&bytes[done..range.start]);
            out.extend_from_slice(format!("{quote}{}{quote}", replacement(&secret)).as_bytes());
        }
        done = done.max(range.end);
    }
    out.extend_from_slice(&bytes[done..]);
    out
}

/// The key and the value of an event's payload.
fn payload_in(event: Json<'_>) -> Option<(&'static str, Json<'_>)> {
    let mut candidates = PAYLOAD_KEYS.into_iter().zip(event.pick(PAYLOAD_KEYS));
    candidates.find_map(|(key, value)| Some((key, value?)))
}

/// An event's line with another payload, which is stored under the same key. The line is marked as
/// redacted.
fn with_payload(line: &[u8], payload: &[u8], is_marked: bool) -> Option<Vec<u8>> {
    let line = str::from_utf8(line).ok()?;
    let (key, old) = payload_in(Json::parse(line).ok()?)?;
    let text = String::from_utf8_lossy(payload);
    let new = match key {
        "msg" if Json::parse(&text).is_ok() => text.into_owned(),
        "base64" => format!("\"{}\"", BASE64_STANDARD.encode(payload)),
        _ => serde_json::Value::from(text).to_string(),
    };
    let start = text::offset(line, old.text());
    let (rest, end) = line[start + old.text().len()..].rsplit_once('}')?;
    let mark = if is_marked { "" } else { r#","redacted":true"# };
    Some(format!("{}{new}{rest}{mark}}}{end}", &line[..start]).into_bytes())
}
