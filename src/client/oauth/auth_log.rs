//! Records the steps of a login, and removes secrets from the messages about them.

use std::cmp::Reverse;
use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;
use tiny_sort::stable::sort_by_key;

use crate::recording::redact;
use crate::recording::{EventSource, Marker, Recorder};
use crate::text;

/// Messages are cut to this length, because an error may quote a whole web page.
const MAX_MESSAGE_CHARS: usize = 1000;

/// Writes `auth` events to the recording. Clones share the secrets that they know.
#[derive(Clone)]
pub(super) struct AuthLog {
    recorder: Recorder,
    /// Longest first, in case one contains another.
    secrets: Arc<Mutex<Vec<String>>>,
}

impl AuthLog {
    pub(super) fn new(recorder: Recorder) -> Self {
        Self {
            recorder,
            secrets: Arc::default(),
        }
    }

    /// Removes `secrets` from later messages. Our own text has none, but a peer's error may quote one.
    pub(super) fn hide_secrets(&self, secrets: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut known = self.secrets.lock();
        for secret in secrets {
            let secret = secret.as_ref();
            if !secret.is_empty() && !known.iter().any(|known| known == secret) {
                known.push(secret.to_owned());
            }
        }
        sort_by_key(&mut known, |secret| Reverse(secret.len()));
    }

    /// Records a step, and returns its message as recorded.
    pub(super) fn record(&self, step: &str, message: impl Display) -> String {
        let message = self.clean(message.to_string());
        let marker = Marker::Auth {
            step: step.to_owned(),
            message: message.clone(),
        };
        self.recorder.record(EventSource::Client, marker);
        message
    }

    /// Makes one line of `message`, with credentials removed and control characters escaped.
    fn clean(&self, mut message: String) -> String {
        message = message
            .split(' ')
            .map(without_url_secrets)
            .collect::<Vec<_>>()
            .join(" ");
        for secret in self.secrets.lock().iter() {
            message = message.replace(secret, &redact::fingerprint(secret));
        }
        text::escape(&text::shorten(&message, MAX_MESSAGE_CHARS)).into_owned()
    }
}

/// If `word` is a URL, perhaps with punctuation after it, redacts the credentials in the URL.
fn without_url_secrets(word: &str) -> String {
    if !word.contains("://") {
        return word.to_owned();
    }
    let url = word.trim_end_matches(['\'', '`', ')', ',', ';', ':']);
    redact::url(url) + &word[url.len()..]
}
