//! `--fault` on an event stream. Each event is passed on whole, so that a delayed answer can go
//! between two other events.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::BodyExt as _;
use hyper::header::CONTENT_LENGTH;
use tokio::time::{Instant, sleep_until};

use super::waiting_client::WaitingClient;
use crate::protocol::{MAX_MESSAGE, SseDecoder, SseEvent};
use crate::proxy::faults::{ActiveFault, AwaitedAnswers, Treatment};
use crate::recording::FaultStep;
use crate::text;
use crate::transport::listener::{self, HttpReply, ReplyBody};

/// Gets the endpoint that an HTTP+SSE stream names.
type EndpointHandler = Box<dyn FnOnce(&str) + Send>;

/// The body of a reply that is an event stream, with the faults applied to the answers in it.
pub(super) struct FaultedStream {
    /// `None` once the server's side has ended.
    upstream: Option<ReplyBody>,
    /// The error with which the server's side has ended.
    error: Option<io::Error>,
    answers: Arc<AwaitedAnswers>,
    decoder: SseDecoder,
    /// The bytes of the event that has not ended yet.
    unfinished: Vec<u8>,
    /// The bytes that can go to the client now.
    ready: Vec<u8>,
    delayed: Vec<DelayedEvent>,
    /// Present for the reply to a POST.
    client: Option<WaitingClient>,
    on_endpoint: Option<EndpointHandler>,
}

struct DelayedEvent {
    due: Instant,
    bytes: Vec<u8>,
    fault: Arc<ActiveFault>,
}

impl FaultedStream {
    pub(super) fn of_post(
        reply: HttpReply,
        answers: Arc<AwaitedAnswers>,
        client: WaitingClient,
    ) -> HttpReply {
        let mut stream = Self::new(answers);
        stream.client = Some(client);
        stream.wrap(reply)
    }

    pub(super) fn of_get(
        reply: HttpReply,
        answers: Arc<AwaitedAnswers>,
        on_endpoint: EndpointHandler,
    ) -> HttpReply {
        let mut stream = Self::new(answers);
        stream.on_endpoint = Some(on_endpoint);
        stream.wrap(reply)
    }

    fn new(answers: Arc<AwaitedAnswers>) -> Self {
        Self {
            upstream: None,
            error: None,
            answers,
            decoder: SseDecoder::new(MAX_MESSAGE),
            unfinished: Vec::new(),
            ready: Vec::new(),
            delayed: Vec::new(),
            client: None,
            on_endpoint: None,
        }
    }

    fn wrap(mut self, reply: HttpReply) -> HttpReply {
        let (mut head, body) = reply.into_parts();
        head.headers.remove(CONTENT_LENGTH);
        self.upstream = Some(body);
        let chunks = futures_util::stream::unfold(Box::new(self), async |mut stream| {
            Some((stream.next().await?, stream))
        });
        HttpReply::from_parts(head, listener::relayed_reply(chunks).into_body())
    }

    async fn next(&mut self) -> Option<io::Result<Bytes>> {
        let close_stream = self.answers.close_stream.clone();
        while self.ready.is_empty() {
            let due = self.delayed.iter().map(|event| event.due).min();
            if close_stream.is_cancelled() || (self.upstream.is_none() && due.is_none()) {
                return self.end().await.map(Err);
            }
            let next_release = sleep_until(due.unwrap_or_else(Instant::now));
            tokio::select! {
                () = close_stream.cancelled() => {}
                () = next_release, if due.is_some() => self.release_due_events(),
                chunk = next_chunk(&mut self.upstream) => self.on_chunk(chunk),
            }
        }
        Some(Ok(std::mem::take(&mut self.ready).into()))
    }

    /// Returns the error with which the client's side ends, if there is one. It never returns if
    /// the client is to go on waiting.
    async fn end(&mut self) -> Option<io::Error> {
        self.upstream = None;
        let is_closed_by_fault = self.answers.close_stream.is_cancelled();
        let error = match &mut self.client {
            Some(client) if is_closed_by_fault => Some(client.after_stream_closed().await),
            Some(client) if client.is_kept_waiting => match client.keep_waiting().await {},
            None if is_closed_by_fault => Some(io::ErrorKind::ConnectionAborted.into()),
            _ => self.error.take(),
        };
        // Lets the listener send the earlier chunks, which it would drop on an error.
        tokio::task::yield_now().await;
        error
    }

    fn on_chunk(&mut self, chunk: Option<io::Result<Bytes>>) {
        if let Some(Ok(chunk)) = chunk {
            return self.split_into_events(&chunk);
        }
        self.error = chunk.and_then(Result::err);
        self.upstream = None;
        if self.delayed.is_empty() {
            self.ready.append(&mut self.unfinished);
        }
    }

    fn split_into_events(&mut self, mut rest: &[u8]) {
        while !rest.is_empty() {
            let start = rest;
            let event = self.decoder.next(&mut rest);
            self.unfinished
                .extend_from_slice(&start[..start.len() - rest.len()]);
            // The decoder ends an event at the CR of a CRLF, but a client may wait for the LF.
            if self.unfinished.ends_with(b"\r") && rest.starts_with(b"\n") {
                self.decoder.next(&mut &rest[..1]);
                self.unfinished.push(b'\n');
                rest = &rest[1..];
            }
            if let Some(event) = event {
                self.on_event(&event);
            }
        }
        if self.unfinished.trim_ascii().is_empty() || self.unfinished.len() > MAX_MESSAGE {
            self.ready.append(&mut self.unfinished);
        }
    }

    fn on_event(&mut self, event: &SseEvent) {
        let mut bytes = std::mem::take(&mut self.unfinished);
        if event.fields.event.as_deref() == Some("endpoint")
            && let Some(on_endpoint) = self.on_endpoint.take()
        {
            on_endpoint(text::lossy(&event.data).trim());
        }
        match self.answers.treat(&event.data) {
            Treatment::Pass => self.ready.append(&mut bytes),
            Treatment::Delay(delay, fault) => {
                let due = Instant::now() + delay;
                self.delayed.push(DelayedEvent { due, bytes, fault });
                self.set_client_waiting(true);
            }
            Treatment::Drop => self.set_client_waiting(true),
            Treatment::Replace(error) => {
                if let Some(id) = &event.fields.id {
                    self.ready.extend(format!("id: {id}\n").bytes());
                }
                self.ready
                    .extend(format!("event: message\ndata: {error}\n\n").bytes());
            }
            Treatment::CloseStream => {}
        }
    }

    fn release_due_events(&mut self) {
        let now = Instant::now();
        for mut event in self.delayed.extract_if(.., |event| event.due <= now) {
            event.fault.record(FaultStep::Released);
            self.ready.append(&mut event.bytes);
        }
        self.set_client_waiting(!self.delayed.is_empty());
    }

    fn set_client_waiting(&mut self, is_kept_waiting: bool) {
        if let Some(client) = &mut self.client {
            client.is_kept_waiting = is_kept_waiting;
        }
    }
}

/// The next chunk, or `None` at the end of the body. Without a body it never returns.
async fn next_chunk(body: &mut Option<ReplyBody>) -> Option<io::Result<Bytes>> {
    let Some(body) = body else {
        return std::future::pending().await;
    };
    let frame = body.frame().await?;
    Some(frame.map(|frame| frame.into_data().unwrap_or_default()))
}
