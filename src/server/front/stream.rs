//! A stream of server-sent events, which can outlive the HTTP connections that carry it.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, stream};
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::backend::{FrontOptions, Outbox, OutputSink, ServerOutput};

/// How long a client is told to wait before it resumes a stream.
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// What an event stream carries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StreamPurpose {
    /// The messages of one request. The stream ends with the response.
    Request,
    /// The messages of a session that have no other stream. A GET opens it.
    Session,
}

/// A handle to the events that a backend has sent for one request or session.
#[derive(Clone)]
pub(super) struct ServerStream {
    /// The first half of each event id. Only a stream with a name keeps the events that it has
    /// sent, and can be resumed.
    pub(super) name: Option<String>,
    purpose: StreamPurpose,
    options: FrontOptions,
    client_closed: CancellationToken,
    queue: watch::Sender<EventQueue>,
}

/// The state that the handles of a [`ServerStream`] share. Events are numbered from 1.
#[derive(Default)]
struct EventQueue {
    events: VecDeque<(u64, ServerOutput)>,
    newest_number: u64,
    last_sent_number: u64,
    /// Counts the HTTP connections. Only the latest is served, so that no event is sent on two.
    connection_number: u64,
    /// Whether the backend has sent anything, so that the head of the reply is due.
    has_started: bool,
    /// Whether the backend has sent all that it will.
    is_complete: bool,
}

/// The backend's end of a stream. Dropping it completes the stream.
struct ServerStreamWriter(ServerStream);

impl OutputSink for ServerStreamWriter {
    fn send(&self, output: ServerOutput) {
        let stream = &self.0;
        let is_request_stream = stream.purpose == StreamPurpose::Request;
        let ends_request = matches!(
            output,
            ServerOutput::Response { .. } | ServerOutput::HttpError(_) | ServerOutput::EndStream
        );
        match output {
            ServerOutput::Exit(_) => return stream.client_closed.cancel(),
            ServerOutput::Stderr(_) => return,
            ServerOutput::Line(_) | ServerOutput::Disconnect | ServerOutput::Response { .. } => {
                stream.push(output);
            }
            ServerOutput::HttpError(_) if is_request_stream => stream.push(output),
            ServerOutput::HttpError(_) | ServerOutput::OpenStream | ServerOutput::EndStream => {}
        }
        stream.queue.send_modify(|queue| {
            queue.has_started = true;
            queue.is_complete |= ends_request && is_request_stream;
        });
    }
}

impl Drop for ServerStreamWriter {
    fn drop(&mut self) {
        self.0.queue.send_modify(|queue| queue.is_complete = true);
    }
}

/// Cancels a token when a stream's HTTP connection ends before the stream is complete.
pub(super) struct CancelOnDisconnect {
    stream: ServerStream,
    guard: Option<DropGuard>,
}

impl Drop for CancelOnDisconnect {
    fn drop(&mut self) {
        if self.stream.is_complete()
            && let Some(guard) = self.guard.take()
        {
            guard.disarm();
        }
    }
}

impl ServerStream {
    /// Creates a stream, and the outbox through which a backend writes to it.
    pub(super) fn new(
        name: Option<String>,
        purpose: StreamPurpose,
        options: FrontOptions,
        client_closed: &CancellationToken,
    ) -> (Self, Outbox) {
        let stream = Self {
            name,
            purpose,
            options,
            client_closed: client_closed.clone(),
            queue: watch::Sender::default(),
        };
        (stream.clone(), Arc::new(ServerStreamWriter(stream)))
    }

    fn push(&self, output: ServerOutput) {
        self.queue.send_modify(|queue| {
            if queue.events.len() == self.options.max_stream_events {
                queue.events.pop_front();
            }
            queue.newest_number += 1;
            queue.events.push_back((queue.newest_number, output));
        });
    }

    /// Adds an event with no data, which gives the client an id to resume from.
    pub(super) fn push_priming_event(&self) {
        self.push(ServerOutput::Line(Bytes::new()));
    }

    pub(super) fn is_complete(&self) -> bool {
        self.queue.borrow().is_complete
    }

    pub(super) fn cancel_on_disconnect(&self, token: CancellationToken) -> CancelOnDisconnect {
        CancelOnDisconnect {
            stream: self.clone(),
            guard: Some(token.drop_guard()),
        }
    }

    /// Waits until the head of the reply is due. Returns the first output, if there is one yet,
    /// because that decides whether the reply needs to be an event stream.
    pub(super) async fn first_output(&self) -> Option<ServerOutput> {
        let mut changes = self.queue.subscribe();
        let is_head_due = |queue: &EventQueue| queue.has_started || queue.is_complete;
        tokio::select! {
            _ = changes.wait_for(is_head_due) => {}
            () = self.client_closed.cancelled() => {}
        }
        let queue = self.queue.borrow();
        let mut outputs = queue.events.iter().map(|(_, output)| output);
        outputs.find(|output| !is_priming_event(output)).cloned()
    }

    /// The body for a new HTTP connection: the events after the one numbered `resume_after`, or
    /// else those that were not sent yet. The body owns `guard`, and drops it when it ends.
    pub(super) fn connect(
        &self,
        resume_after: Option<u64>,
        guard: Option<CancelOnDisconnect>,
    ) -> impl Stream<Item = Bytes> + use<> {
        self.queue.send_modify(|queue| {
            if let Some(number) = resume_after {
                queue.last_sent_number = number.min(queue.newest_number);
            }
            queue.connection_number += 1;
        });
        let connection_number = self.queue.borrow().connection_number;
        stream::unfold((self.clone(), guard), move |(stream, guard)| async move {
            let chunk = tokio::select! {
                biased;
                event = stream.next_event(connection_number) => event?,
                () = stream.client_closed.cancelled() => return None,
                comment = stream.keep_alive_comment() => comment,
            };
            Some((chunk, (stream, guard)))
        })
    }

    async fn keep_alive_comment(&self) -> Bytes {
        match self.options.keep_alive {
            Some(interval) => sleep(interval).await,
            None => pending().await,
        }
        Bytes::from_static(b":\n\n")
    }

    /// The next event as it goes on the wire, or `None` when this connection is to end.
    async fn next_event(&self, connection_number: u64) -> Option<Bytes> {
        let is_ready = |queue: &EventQueue| {
            queue.last_sent_number < queue.newest_number
                || queue.is_complete
                || queue.connection_number != connection_number
        };
        self.queue.subscribe().wait_for(is_ready).await.ok()?;
        let mut event = None;
        self.queue.send_if_modified(|queue| {
            if queue.connection_number == connection_number {
                event = queue.take_next(self.name.is_some());
            }
            // `false` wakes no receiver, because none waits for an event to be taken.
            false
        });
        let (number, output) = event?;
        self.encode(number, output)
    }

    fn encode(&self, number: u64, output: ServerOutput) -> Option<Bytes> {
        let id = match &self.name {
            Some(name) => format!("id: {name}-{number}\n"),
            None => String::new(),
        };
        match output {
            _ if is_priming_event(&output) => Some(format!("{id}data:\n\n").into()),
            ServerOutput::Line(data) | ServerOutput::Response { body: data, .. } => {
                let parts = [id.as_bytes(), b"event: message\ndata: ", &data, b"\n\n"];
                Some(parts.concat().into())
            }
            ServerOutput::Disconnect => {
                Some(format!("{id}retry: {}\ndata:\n\n", RETRY_DELAY.as_millis()).into())
            }
            // An HTTP error cannot follow the head of a stream, so the stream just ends.
            _ => None,
        }
    }
}

impl EventQueue {
    /// The oldest event that was not sent yet, which then counts as sent.
    fn take_next(&mut self, keeps_sent_events: bool) -> Option<(u64, ServerOutput)> {
        let (number, output) = if keeps_sent_events {
            let is_unsent = |(number, _): &&(u64, ServerOutput)| *number > self.last_sent_number;
            self.events.iter().find(is_unsent)?.clone()
        } else {
            self.events.pop_front()?
        };
        self.last_sent_number = number;
        if matches!(output, ServerOutput::Disconnect) {
            self.connection_number += 1;
        }
        Some((number, output))
    }
}

fn is_priming_event(output: &ServerOutput) -> bool {
    matches!(output, ServerOutput::Line(data) if data.is_empty())
}
