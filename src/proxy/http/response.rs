//! Recording a response's body, and passing it on to the client.

use std::io;

use bytes::Bytes;
use url::Url;

use super::exchange::ExchangeRecorder;
use super::sse_endpoint::EndpointRewriter;
use crate::protocol::{JsonEndFinder, MAX_MESSAGE, SseDecoder};
use crate::recording::{EventSource, Marker, Payload};
use crate::transport::listener::{self, HttpReply};
use crate::transport::{Decompressor, HttpError, RequestSecrets, is_event_stream};

/// The upstream's response, which is passed on chunk by chunk and recorded message by message.
pub(super) struct RelayedResponse {
    response: reqwest::Response,
    exchange: ExchangeRecorder,
    decompressor: Option<Decompressor>,
    /// Present for an event stream. Any other body is one payload, which is collected in `body`.
    events: Option<SseDecoder>,
    body: Payload<'static>,
    /// Finds the end of the JSON in `body`.
    json_end: JsonEndFinder,
    secrets: RequestSecrets,
    /// The bytes still to come, if the server said how many there are.
    remaining_bytes: Option<u64>,
    /// Present until the first event of a stream that may be HTTP+SSE.
    endpoint: Option<EndpointRewriter>,
}

impl RelayedResponse {
    pub(super) fn new(
        response: reqwest::Response,
        secrets: RequestSecrets,
        exchange: ExchangeRecorder,
    ) -> Self {
        let events = if is_event_stream(response.headers()) {
            Some(SseDecoder::new(MAX_MESSAGE))
        } else {
            None
        };
        Self {
            remaining_bytes: response.content_length(),
            decompressor: Decompressor::for_response(response.headers()),
            response,
            exchange,
            events,
            body: Payload::default(),
            json_end: JsonEndFinder::default(),
            secrets,
            endpoint: None,
        }
    }

    /// Makes the endpoint that an HTTP+SSE stream names relative, if it is at `upstream`.
    pub(super) fn make_sse_endpoint_relative(&mut self, upstream: &Url) {
        // A body of a declared length is not a long-lived stream, and must keep that length.
        if self.events.is_some() && self.remaining_bytes.is_none() {
            self.endpoint = Some(EndpointRewriter::new(upstream));
        }
    }

    /// Passes the body on under the response's own status and headers.
    pub(super) fn into_reply(mut self) -> HttpReply {
        let status = self.response.status();
        let headers = std::mem::take(self.response.headers_mut());
        // The listener never asks for a body that it knows to be empty.
        if self.remaining_bytes == Some(0) {
            self.end();
        }
        let chunks = futures_util::stream::unfold(Box::new(self), async |mut relayed| {
            Some((relayed.next().await?, relayed))
        });
        let mut reply = listener::relayed_reply(chunks);
        *reply.status_mut() = status;
        *reply.headers_mut() = headers;
        reply
    }

    /// The next chunk, after the messages that it completes are recorded. An error of the upstream
    /// also ends the client's connection.
    async fn next(&mut self) -> Option<io::Result<Bytes>> {
        if !self.exchange.is_open() {
            return None;
        }
        match self.response.chunk().await {
            Ok(Some(chunk)) => {
                let passed_on = match &mut self.endpoint {
                    Some(endpoint) => endpoint.rewrite(&chunk).into(),
                    None => chunk.clone(),
                };
                self.record_chunk(&chunk);
                Some(Ok(passed_on))
            }
            Ok(None) => {
                self.end();
                None
            }
            Err(error) => {
                self.record_rest();
                let message = HttpError::network(error, self.response.url()).to_string();
                self.exchange.end(
                    EventSource::Recorder,
                    Marker::Error {
                        message: message.clone(),
                    },
                );
                // Lets the listener send the earlier chunks, which it would drop on an error.
                tokio::task::yield_now().await;
                Some(Err(io::Error::other(message)))
            }
        }
    }

    fn record_chunk(&mut self, chunk: &[u8]) {
        self.remaining_bytes = self
            .remaining_bytes
            .map(|remaining| remaining.saturating_sub(chunk.len() as u64));
        if self.decompressor.is_none() {
            self.record_decompressed(chunk);
        } else {
            for part in chunk.chunks(Decompressor::MAX_INPUT) {
                // What cannot be decompressed is left out, and the session shows it as unknown.
                if let Some(decompressor) = &mut self.decompressor
                    && let Ok(plain) = decompressor.decompress(part)
                {
                    self.record_decompressed(&plain);
                }
            }
        }
        if self.remaining_bytes == Some(0) {
            self.end();
        }
    }

    fn record_decompressed(&mut self, mut chunk: &[u8]) {
        match &mut self.events {
            Some(events) => {
                while let Some(event) = events.next(&mut chunk) {
                    // Only the first event can name the endpoint.
                    self.endpoint
                        .take_if(|endpoint| !endpoint.is_holding_bytes());
                    self.exchange.record(
                        EventSource::Server,
                        self.secrets.hide_in_event(event.into()),
                    );
                }
            }
            None => {
                self.body.extend(chunk);
                // Without a length, a client may act on a whole answer long before the body ends.
                if self.remaining_bytes.is_none() && self.json_end.closes_in(chunk) {
                    self.record_rest();
                }
            }
        }
    }

    fn end(&mut self) {
        self.record_rest();
        self.exchange.end(EventSource::Server, Marker::Close);
    }

    /// Records what has been received and is not recorded yet.
    fn record_rest(&mut self) {
        if let Some(torn) = self.events.take().and_then(SseDecoder::finish) {
            let payload = self.secrets.hide_in_event(Payload {
                is_torn: true,
                ..torn.into()
            });
            self.exchange.record(EventSource::Server, payload);
        } else if !self.body.bytes.is_empty() {
            if self.response.status().is_success() {
                self.secrets.hide_in_noise(&mut self.body);
            } else {
                self.secrets.hide_in(&mut self.body);
            }
            self.body.is_torn = self.remaining_bytes.is_some_and(|remaining| remaining > 0);
            self.exchange
                .record(EventSource::Server, std::mem::take(&mut self.body));
        }
    }
}

impl Drop for RelayedResponse {
    /// A client may leave as soon as it has a whole answer, before the body's end is seen.
    fn drop(&mut self) {
        self.record_rest();
    }
}
