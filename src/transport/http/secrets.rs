//! Keeps a request's credentials off the record, even where the server quotes them back.

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};

use crate::recording::{HttpHead, Payload};
use crate::{redact, text};

/// Anything shorter would be found in innocent text too.
const SHORTEST: usize = 8;

/// The credentials that one request carried.
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn in_request(headers: &HeaderMap) -> Self {
        let credentials =
            headers.iter().filter(|(name, value)| value.is_sensitive() || *name == AUTHORIZATION);
        let last_words =
            credentials.filter_map(|(_, value)| value.to_str().ok()?.rsplit(' ').next());
        Self(last_words.filter(|secret| secret.len() >= SHORTEST).map(Into::into).collect())
    }

    pub(crate) fn head_of(&self, response: &reqwest::Response) -> HttpHead {
        let mut head =
            HttpHead { status: Some(response.status().as_u16()), ..head_of(response.headers()) };
        for (_, value) in &mut head.headers {
            *value = self.hide(value);
        }
        head
    }

    /// For the body of a refusal. Other payloads stay exact.
    pub(crate) fn hide_in(&self, body: &mut Payload) {
        let text = String::from_utf8_lossy(&body.bytes);
        if self.0.iter().any(|secret| text.contains(secret)) {
            (body.bytes, body.is_redacted) = (self.hide(&text).into_bytes().into(), true);
        }
    }

    fn hide(&self, text: &str) -> String {
        let quoted = self.0.iter().filter(|secret| text.contains(*secret));
        quoted.fold(text.to_owned(), |text, secret| {
            text.replace(secret, &redact::fingerprint(secret))
        })
    }
}

/// Headers as a recording may hold them.
pub(crate) fn head_of(headers: &HeaderMap) -> HttpHead {
    let shown = |name: &str, value: &HeaderValue| {
        redact::header(name, &text::decode(value.as_bytes()), value.is_sensitive())
    };
    let headers =
        headers.iter().map(|(name, value)| (name.to_string(), shown(name.as_str(), value)));
    HttpHead { headers: headers.collect(), ..HttpHead::default() }
}

/// An event as a recording may hold it. An `endpoint` is a URL, and no message.
pub(crate) fn without_credentials(mut event: Payload) -> Payload {
    if event.sse.event.as_deref() == Some("endpoint") {
        let masked = redact::url(&String::from_utf8_lossy(&event.bytes)).into_bytes();
        (event.is_redacted, event.bytes) = (*event.bytes != *masked, masked.into());
    }
    event
}
