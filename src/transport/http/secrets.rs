//! Keeps a request's credentials off the record, even where the server quotes them back.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderValue};
use url::Url;

use crate::recording::{HttpHead, Payload};
use crate::{redact, text};

/// Anything shorter would be found in innocent text too.
const SHORTEST: usize = 8;
/// Users copy these from curl commands, and their values rightly come back in answers.
const INNOCENT_HEADERS: [&str; 4] = ["accept", "content-type", "mcp-protocol-version", "origin"];

/// The credentials that one request carried, the longest first in case one contains another.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// The parts of a URL's path and query that are hidden where it is `shown`.
    pub(crate) fn in_url(url: &Url, shown: &str) -> Self {
        let mut secrets = Self::default();
        if url.as_str() == shown {
            return secrets;
        }
        let settings = url.query().unwrap_or_default().split('&');
        let values = settings.map(|it| it.split_once('=').map_or(it, |(_, value)| value));
        for part in url.path().split('/').chain(values) {
            let decoded = percent_decode_str(part).decode_utf8_lossy();
            if !shown.contains(part) && !shown.contains(&*decoded) {
                secrets.add(part);
                secrets.add(&decoded);
            }
        }
        secrets
    }

    pub(crate) fn and_in_headers(mut self, headers: &HeaderMap) -> Self {
        for (name, value) in headers {
            let is_users = value.is_sensitive() && !INNOCENT_HEADERS.contains(&name.as_str());
            if is_users || redact::names_secret(name.as_str()) {
                self.add_header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
            }
        }
        self
    }

    fn add_header(&mut self, name: &str, value: &str) {
        if name == "cookie" {
            let cookies = value.split(';').filter_map(|cookie| cookie.split_once('='));
            return cookies.for_each(|(_, value)| self.add(value));
        }
        self.add(value.rsplit(' ').next().unwrap_or_default());
        let basic = value.strip_prefix("Basic ").and_then(|it| BASE64_STANDARD.decode(it).ok());
        if let Some((user, password)) = text::lossy(&basic.unwrap_or_default()).split_once(':') {
            self.add(if password.is_empty() { user } else { password });
        }
    }

    fn add(&mut self, secret: &str) {
        if secret.len() >= SHORTEST && !self.0.iter().any(|known| known == secret) {
            let at = self.0.partition_point(|known| known.len() > secret.len());
            self.0.insert(at, secret.to_owned());
        }
    }

    pub(crate) fn all(&self) -> &[String] {
        &self.0
    }

    pub(crate) fn head_of(&self, response: &reqwest::Response) -> HttpHead {
        let mut head =
            HttpHead { status: Some(response.status().as_u16()), ..head_of(response.headers()) };
        for (_, value) in &mut head.headers {
            *value = self.hide(value);
        }
        head
    }

    /// For a body that is no MCP answer. Other payloads stay exact.
    pub(crate) fn hide_in(&self, body: &mut Payload) {
        let text = String::from_utf8_lossy(&body.bytes);
        if self.0.iter().any(|secret| text.contains(secret)) {
            (body.bytes, body.is_redacted) = (self.hide(&text).into_bytes().into(), true);
        }
    }

    /// An event as a recording may hold it. An `endpoint` is a URL, and no message.
    pub(crate) fn hide_in_event<'a>(&self, mut event: Payload<'a>) -> Payload<'a> {
        if event.sse.event.as_deref() == Some("endpoint") {
            let masked = self.hide_in_url(&String::from_utf8_lossy(&event.bytes)).into_bytes();
            (event.is_redacted, event.bytes) = (*event.bytes != *masked, masked.into());
        }
        event
    }

    /// For a URL that the server has made, perhaps of ours.
    pub(crate) fn hide_in_url(&self, url: &str) -> String {
        self.hide(&redact::url(url))
    }

    pub(crate) fn hide(&self, text: &str) -> String {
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
