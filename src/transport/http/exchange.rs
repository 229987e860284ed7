//! One HTTP exchange on the record: its head, its body as it comes, and who closed it.

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Request, Response, StatusCode};
use tokio::sync::mpsc;
use url::Url;

use super::HttpError;
use crate::recording::{Body, HttpHead, Marker, Payload, Source};
use crate::redact;
use crate::transport::Incoming;
use crate::wire::{MAX_MESSAGE, SseDecoder, SseEvent};

/// Reports what happens on one exchange. If it is dropped while open, we are who closed it.
pub(super) struct Tap {
    reports: mpsc::Sender<Incoming>,
    conn: u64,
    is_open: bool,
}

/// An exchange whose response has begun.
pub(super) struct Exchange {
    tap: Tap,
    response: Response,
}

impl Tap {
    pub(super) fn new(reports: mpsc::Sender<Incoming>, conn: u64) -> Self {
        Self { reports, conn, is_open: true }
    }

    /// Sends a request, which is `id` if it is a JSON-RPC one, and waits for the response's head.
    /// Its URL is recorded as `shown`.
    pub(super) async fn send(
        mut self,
        client: &reqwest::Client,
        request: Request,
        shown: String,
        id: Option<u64>,
    ) -> Result<Exchange, HttpError> {
        let url = request.url().clone();
        let method = request.method().to_string();
        let head =
            HttpHead { method: Some(method), url: Some(shown), ..head_of(request.headers()) };
        self.record(Source::Client, Marker::Http(head)).await;
        if let Some(body) = request.body().and_then(reqwest::Body::as_bytes) {
            self.record(
                Source::Client,
                Payload { bytes: body.to_vec().into(), ..Payload::default() },
            )
            .await;
        }
        if let Some(id) = id {
            _ = self.reports.send(Incoming::Sent(id)).await;
        }
        let response = match client.execute(request).await {
            Ok(response) => response,
            Err(error) => return Err(self.fail(error, &url).await),
        };
        let head =
            HttpHead { status: Some(response.status().as_u16()), ..head_of(response.headers()) };
        self.record(Source::Server, Marker::Http(head)).await;
        Ok(Exchange { tap: self, response })
    }

    async fn record(&self, from: Source, body: impl Into<Body<'static>>) {
        _ = self
            .reports
            .send(Incoming::Event { from, conn: Some(self.conn), body: body.into() })
            .await;
    }

    async fn fail(&mut self, error: reqwest::Error, url: &Url) -> HttpError {
        let error = HttpError::network(error, url);
        self.is_open = false;
        self.record(Source::Recorder, Marker::Error { message: error.message.clone() }).await;
        error
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        if let (true, Ok(runtime)) = (self.is_open, tokio::runtime::Handle::try_current()) {
            let closed = Self { reports: self.reports.clone(), conn: self.conn, is_open: false };
            runtime.spawn(async move { closed.record(Source::Client, Marker::Close).await });
        }
    }
}

impl Exchange {
    pub(super) fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub(super) fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    pub(super) fn url(&self) -> &Url {
        self.response.url()
    }

    /// The media type, in lower case and without parameters.
    pub(super) fn content_type(&self) -> String {
        let value = self.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        value.unwrap_or_default().split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
    }

    pub(super) fn is_event_stream(&self) -> bool {
        self.content_type() == "text/event-stream"
    }

    /// Reads the whole body. It is not recorded yet, nor is the exchange closed.
    pub(super) async fn body(&mut self) -> Result<Payload<'static>, HttpError> {
        let (mut bytes, mut length) = (Vec::new(), 0);
        while let Some(chunk) = self.chunk().await? {
            length += chunk.len() as u64;
            bytes.extend_from_slice(&chunk[..chunk.len().min(MAX_MESSAGE - bytes.len())]);
        }
        let cut = (length > bytes.len() as u64).then_some(length);
        Ok(Payload { bytes: bytes.into(), cut, ..Payload::default() })
    }

    /// Records a response that is no success, and says what it was.
    pub(super) async fn into_refusal(mut self) -> HttpError {
        let body = self.body().await.unwrap_or_default();
        let error = HttpError::refusal(self.status(), &body.bytes);
        if !body.bytes.is_empty() {
            self.tap.record(Source::Server, body).await;
        }
        self.close().await;
        error
    }

    /// Hands over messages from the server, which came in answer to `origin`.
    pub(super) async fn deliver(&self, payload: Payload<'static>, origin: Option<u64>) {
        _ = self
            .tap
            .reports
            .send(Incoming::Received { payload, conn: Some(self.tap.conn), origin })
            .await;
    }

    /// Records that the server ended the exchange.
    pub(super) async fn close(&mut self) {
        if std::mem::take(&mut self.tap.is_open) {
            self.tap.record(Source::Server, Marker::Close).await;
        }
    }

    pub(super) fn into_events(self) -> Events {
        Events {
            exchange: self,
            decoder: Some(SseDecoder::new(MAX_MESSAGE)),
            chunk: bytes::Bytes::new(),
        }
    }

    async fn chunk(&mut self) -> Result<Option<bytes::Bytes>, HttpError> {
        match self.response.chunk().await {
            Ok(chunk) => Ok(chunk),
            Err(error) => Err(self.tap.fail(error, self.response.url()).await),
        }
    }
}

/// A response that is an SSE stream.
pub(super) struct Events {
    pub(super) exchange: Exchange,
    /// `None` once the stream has ended.
    decoder: Option<SseDecoder>,
    chunk: bytes::Bytes,
}

impl Events {
    /// The next event, for the caller to deliver; `None` when the server has closed the stream.
    pub(super) async fn next(&mut self) -> Result<Option<Payload<'static>>, HttpError> {
        while let Some(decoder) = &mut self.decoder {
            let mut rest = &self.chunk[..];
            let event = decoder.next(&mut rest);
            self.chunk = self.chunk.slice(self.chunk.len() - rest.len()..);
            if let Some(event) = event {
                return Ok(Some(payload_of(event)));
            }
            match self.exchange.response.chunk().await {
                Ok(Some(chunk)) => self.chunk = chunk,
                end => return self.end(end.err()).await.map(|()| None),
            }
        }
        Ok(None)
    }

    async fn end(&mut self, error: Option<reqwest::Error>) -> Result<(), HttpError> {
        let Exchange { tap, response } = &mut self.exchange;
        // Half an event answers nothing, but it shows where the stream broke off.
        if let Some(torn) = self.decoder.take().and_then(SseDecoder::finish) {
            tap.record(Source::Server, Payload { is_torn: true, ..payload_of(torn) }).await;
        }
        match error {
            Some(error) => Err(tap.fail(error, response.url()).await),
            None => {
                self.exchange.close().await;
                Ok(())
            }
        }
    }
}

fn payload_of(SseEvent { data, fields, cut }: SseEvent) -> Payload<'static> {
    Payload { bytes: data.into(), sse: fields, cut, ..Payload::default() }
}

fn head_of(headers: &HeaderMap) -> HttpHead {
    let shown = |name: &str, value: &HeaderValue| {
        redact::header(name, &crate::text::decode(value.as_bytes()), value.is_sensitive())
    };
    let headers =
        headers.iter().map(|(name, value)| (name.to_string(), shown(name.as_str(), value)));
    HttpHead { headers: headers.collect(), ..HttpHead::default() }
}
