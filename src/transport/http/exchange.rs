//! Runs one HTTP exchange, and reports it for the recording: both heads, the bodies, and which side
//! closed it.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Request, Response, StatusCode};
use tokio::sync::mpsc;
use tokio::time::timeout;
use url::Url;

use super::secrets::{RequestSecrets, head_of};
use super::{Decompressor, HttpError};
use crate::protocol::{MAX_MESSAGE, SseDecoder};
use crate::recording::{EventBody, EventSource, HttpHead, Marker, Payload};
use crate::transport::TransportReport;

/// How long to wait for the body of an error response. The status matters most, so a slow body must
/// not delay the error for long.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(1);

/// Reports the events of one exchange. If it is dropped while the exchange is open, it reports that
/// the client closed the exchange.
pub(super) struct ExchangeReporter {
    reports: mpsc::Sender<TransportReport>,
    /// The exchange's number in the recording.
    exchange_number: u64,
    is_open: bool,
}

impl ExchangeReporter {
    pub(super) fn new(reports: mpsc::Sender<TransportReport>, exchange_number: u64) -> Self {
        Self {
            reports,
            exchange_number,
            is_open: true,
        }
    }

    /// Sends a request and waits for the response's head. `request_number` is the client's
    /// number for the JSON-RPC request in the body, if the body is one.
    pub(super) async fn send(
        mut self,
        client: &reqwest::Client,
        request: Request,
        recorded_url: String,
        secrets: RequestSecrets,
        request_number: Option<u64>,
    ) -> Result<LiveExchange, HttpError> {
        let url = request.url().clone();
        let head = HttpHead {
            method: Some(request.method().to_string()),
            url: Some(recorded_url),
            ..head_of(request.headers())
        };
        self.record(EventSource::Client, Marker::Http(head.into()))
            .await;
        if let Some(body) = request.body().and_then(reqwest::Body::as_bytes) {
            let payload = Payload {
                bytes: body.to_vec().into(),
                ..Payload::default()
            };
            self.record(EventSource::Client, payload).await;
        }
        if let Some(request_number) = request_number {
            _ = self
                .reports
                .send(TransportReport::Sent(request_number))
                .await;
        }
        let response = match client.execute(request).await {
            Ok(response) => response,
            Err(cause) => {
                let error = HttpError::network(cause, &url);
                self.record_failure(&error).await;
                return Err(error);
            }
        };
        self.record(
            EventSource::Server,
            Marker::Http(secrets.head_of(&response).into()),
        )
        .await;
        Ok(LiveExchange {
            reporter: self,
            decompressor: Decompressor::for_response(response.headers()),
            compressed: Bytes::new(),
            response,
            secrets,
            received: Payload::default(),
        })
    }

    async fn record(&self, from: EventSource, body: impl Into<EventBody<'static>>) {
        let event = TransportReport::Event {
            from,
            exchange_number: Some(self.exchange_number),
            body: body.into(),
        };
        _ = self.reports.send(event).await;
    }

    async fn record_close(&mut self, closed_by: EventSource) {
        if self.is_open {
            self.is_open = false;
            self.record(closed_by, Marker::Close).await;
        }
    }

    async fn record_failure(&mut self, error: &HttpError) {
        self.is_open = false;
        let message = error.message.clone();
        self.record(EventSource::Recorder, Marker::Error { message })
            .await;
    }
}

impl Drop for ExchangeReporter {
    fn drop(&mut self) {
        if self.is_open
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            // `drop` cannot wait for room in the channel, so a task sends the report.
            let closed = Self {
                reports: self.reports.clone(),
                exchange_number: self.exchange_number,
                is_open: false,
            };
            runtime.spawn(async move { closed.record(EventSource::Client, Marker::Close).await });
        }
    }
}

/// An exchange whose response head has arrived, and whose body can be read.
pub(super) struct LiveExchange {
    reporter: ExchangeReporter,
    response: Response,
    secrets: RequestSecrets,
    decompressor: Option<Decompressor>,
    /// Bytes that have arrived but are not decompressed yet.
    compressed: Bytes,
    /// The part of the body that has been read so far. An SSE stream does not use this.
    received: Payload<'static>,
}

impl LiveExchange {
    pub(super) fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub(super) fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    pub(super) fn url(&self) -> &Url {
        self.response.url()
    }

    pub(super) fn content_type(&self) -> String {
        content_type(self.headers())
    }

    pub(super) fn is_event_stream(&self) -> bool {
        is_event_stream(self.headers())
    }

    /// The credentials that the request carried.
    pub(super) fn secrets(&self) -> &RequestSecrets {
        &self.secrets
    }

    /// The `Content-Encoding`, if it is one that mcptick cannot decompress.
    pub(super) fn unsupported_compression(&self) -> Option<&str> {
        let coding = self.headers().get(CONTENT_ENCODING)?.to_str().ok()?;
        ["br", "zstd"]
            .into_iter()
            .find(|name| name.eq_ignore_ascii_case(coding))
    }

    /// The error for a 2xx response whose `body` holds no JSON-RPC response.
    pub(super) fn no_answer_error(&self, body: &Payload) -> HttpError {
        match self.unsupported_compression() {
            Some(coding) => HttpError::compressed(coding),
            None => HttpError::no_answer(self.status(), &self.content_type(), &body.bytes),
        }
    }

    /// Reads the whole body, for the caller to deliver. If reading fails, this records the part
    /// that arrived.
    pub(super) async fn read_body(&mut self) -> Result<Payload<'static>, HttpError> {
        if let Err(error) = self.receive_all().await {
            self.received.is_torn = true;
            self.secrets.hide_in_noise(&mut self.received);
            self.record_received().await;
            self.reporter.record_failure(&error).await;
            return Err(error);
        }
        Ok(std::mem::take(&mut self.received))
    }

    /// Reads and records a response whose status is not 2xx, and returns it as an error.
    pub(super) async fn into_status_error(mut self) -> HttpError {
        let outcome = timeout(ERROR_BODY_TIMEOUT, self.receive_all()).await;
        self.secrets.hide_in(&mut self.received);
        let error = HttpError::from_status(self.status(), &self.received.bytes);
        self.received.is_torn = !matches!(outcome, Ok(Ok(())));
        self.record_received().await;
        match outcome {
            Ok(Ok(())) => self.close().await,
            Ok(Err(cause)) => self.reporter.record_failure(&cause).await,
            Err(_timed_out) => self.reporter.record_close(EventSource::Client).await,
        }
        error
    }

    /// The next part of the body, or `None` at its end. A compressed body is decompressed in small
    /// steps, so that it cannot grow far past the message limit.
    async fn next_chunk(&mut self) -> Result<Option<Bytes>, HttpError> {
        let Some(decompressor) = &mut self.decompressor else {
            return next_raw_chunk(&mut self.response).await;
        };
        if self.compressed.is_empty() {
            match next_raw_chunk(&mut self.response).await? {
                Some(chunk) => self.compressed = chunk,
                None => return Ok(None),
            }
        }
        // Decompressing one chunk can take long, so let deadlines fire between the steps.
        tokio::task::yield_now().await;
        let step = self.compressed.len().min(Decompressor::MAX_INPUT);
        match decompressor.decompress(&self.compressed.split_to(step)) {
            Ok(decompressed) => Ok(Some(decompressed.into())),
            Err(error) => Err(HttpError::other(format!(
                "cannot decompress the server's answer: {error}"
            ))),
        }
    }

    async fn receive_all(&mut self) -> Result<(), HttpError> {
        while let Some(chunk) = self.next_chunk().await? {
            self.received.extend(&chunk);
        }
        Ok(())
    }

    async fn record_received(&mut self) {
        let body = std::mem::take(&mut self.received);
        if !body.bytes.is_empty() {
            self.reporter.record(EventSource::Server, body).await;
        }
    }

    /// Passes a payload on to the client. `request_number` names the request that is answered.
    pub(super) async fn deliver(&self, payload: Payload<'static>, request_number: Option<u64>) {
        let received = TransportReport::Received {
            payload: self.secrets.hide_in_event(payload),
            exchange_number: Some(self.reporter.exchange_number),
            request_number,
        };
        _ = self.reporter.reports.send(received).await;
    }

    /// Records that the server ended the exchange.
    pub(super) async fn close(&mut self) {
        self.reporter.record_close(EventSource::Server).await;
    }

    /// Reads the body as server-sent events.
    pub(super) fn into_sse(self) -> SseResponse {
        SseResponse {
            exchange: self,
            decoder: Some(SseDecoder::new(MAX_MESSAGE)),
            undecoded: Bytes::new(),
            retry: None,
        }
    }
}

/// A response whose body is a stream of server-sent events.
pub(super) struct SseResponse {
    pub(super) exchange: LiveExchange,
    /// `None` once the stream has ended.
    decoder: Option<SseDecoder>,
    undecoded: Bytes,
    retry: Option<u64>,
}

impl SseResponse {
    /// The latest `retry` field. It applies from the end of its line, even if its event never ends.
    pub(super) fn retry(&self) -> Option<Duration> {
        self.retry.map(Duration::from_millis)
    }

    /// The next event, for the caller to deliver; `None` when the server has closed the stream.
    pub(super) async fn next(&mut self) -> Result<Option<Payload<'static>>, HttpError> {
        while let Some(decoder) = &mut self.decoder {
            let mut rest = &self.undecoded[..];
            let event = decoder.next(&mut rest);
            self.undecoded = self.undecoded.slice(self.undecoded.len() - rest.len()..);
            self.retry = decoder.retry();
            if let Some(event) = event {
                return Ok(Some(event.into()));
            }
            match self.exchange.next_chunk().await {
                Ok(Some(chunk)) => self.undecoded = chunk,
                Ok(None) => {
                    self.finish_decoding().await;
                    self.exchange.close().await;
                }
                Err(error) => {
                    self.finish_decoding().await;
                    self.exchange.reporter.record_failure(&error).await;
                    return Err(error);
                }
            }
        }
        Ok(None)
    }

    /// Records an unfinished last event. It is not delivered, but shows where the stream ended.
    async fn finish_decoding(&mut self) {
        if let Some(event) = self.decoder.take().and_then(SseDecoder::finish) {
            let payload = self.exchange.secrets.hide_in_event(Payload {
                is_torn: true,
                ..event.into()
            });
            self.exchange
                .reporter
                .record(EventSource::Server, payload)
                .await;
        }
    }
}

async fn next_raw_chunk(response: &mut Response) -> Result<Option<Bytes>, HttpError> {
    let chunk = response.chunk().await;
    chunk.map_err(|error| HttpError::network(error, response.url()))
}

/// The media type, in lower case and without parameters.
fn content_type(headers: &HeaderMap) -> String {
    let Some(Ok(value)) = headers.get(CONTENT_TYPE).map(HeaderValue::to_str) else {
        return String::new();
    };
    let media_type = value.split(';').next().unwrap_or_default();
    media_type.trim().to_ascii_lowercase()
}

/// Whether the headers say that the body is a stream of server-sent events.
pub(crate) fn is_event_stream(headers: &HeaderMap) -> bool {
    content_type(headers) == "text/event-stream"
}
