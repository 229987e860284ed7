//! Reads the server's messages from HTTP responses, and resumes an SSE stream that ends early.

use std::time::Duration;

use reqwest::{Method, StatusCode};
use tokio::sync::{SetOnce, oneshot};
use tokio::time::{Instant, sleep};
use url::Url;

use super::HttpError;
use super::exchange::{LiveExchange, SseResponse};
use super::fetch::{FetchRequest, HttpFetcher};
use crate::protocol::{Era, Message};
use crate::recording::Payload;
use crate::transport::{OutgoingMessage, TransportReport};

/// How long to wait before reconnecting, unless the server has sent a `retry` field.
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
/// The shortest wait before reconnecting, whatever the `retry` field says.
const MIN_RETRY: Duration = Duration::from_millis(20);
/// The longest wait that mcptick itself chooses after reconnections that brought no event.
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// How often in a row a request's stream is reconnected without getting a new event.
const MAX_RECONNECTS_WITHOUT_EVENT: u32 = 5;
/// A GET stream that stayed open this long was working, even if it brought no event.
const HEALTHY_STREAM_AGE: Duration = Duration::from_secs(5);

/// Posts a message and delivers all that comes back. With `expects_answer`, it is an error if the
/// HTTP response has no JSON-RPC response in it.
pub(super) async fn post(
    fetcher: &HttpFetcher,
    url: &Url,
    message: &OutgoingMessage,
    expects_answer: bool,
) -> Result<(), HttpError> {
    let request = FetchRequest {
        method: Method::POST,
        url,
        message,
        last_event_id: None,
    };
    let mut exchange = fetcher.fetch(request).await?;
    fetcher.report(TransportReport::Listening).await;
    if exchange.is_event_stream() && exchange.unsupported_compression().is_none() {
        return read_answer_stream(fetcher, exchange, message, expects_answer).await;
    }

    let mut body = exchange.read_body().await?;
    let mut outcome = Ok(());
    if !expects_answer {
        exchange.secrets().hide_in_noise(&mut body);
    } else if !has_response(&body) {
        exchange.secrets().hide_in(&mut body);
        outcome = Err(exchange.no_answer_error(&body));
    }
    if !body.bytes.is_empty() {
        exchange.deliver(body, message.number).await;
    }
    exchange.close().await;
    outcome
}

/// Reads the SSE response to a POST. In the legacy era, a stream that ends before the answer is
/// resumed with a GET.
async fn read_answer_stream(
    fetcher: &HttpFetcher,
    exchange: LiveExchange,
    message: &OutgoingMessage,
    expects_answer: bool,
) -> Result<(), HttpError> {
    let mut stream = ResumableStream::default();
    let mut last_read = stream
        .read(&mut exchange.into_sse(), message.number, ReadUntil::Closed)
        .await;
    let is_legacy = message
        .revision
        .is_none_or(|revision| revision.era() == Era::Legacy);
    while expects_answer && !stream.is_answered {
        let can_resume = is_legacy
            && stream.last_event_id.is_some()
            && stream.reconnects_without_event < MAX_RECONNECTS_WITHOUT_EVENT;
        if !can_resume {
            return Err(unanswered_error(last_read));
        }
        let waited = message
            .abandoned
            .run_until_cancelled(stream.wait_to_reconnect())
            .await;
        if waited.is_none() {
            return Err(unanswered_error(last_read));
        }
        last_read = match get(fetcher, message, stream.last_event_id.as_deref()).await {
            // A server may leave a resumed stream open after the answer.
            Ok(mut response) => {
                stream
                    .read(&mut response, message.number, ReadUntil::Answered)
                    .await
            }
            Err(error) if error.status.is_none() => Err(error),
            // The server may have run the request. The status is dropped, because a 404 would make
            // the client send the request again.
            Err(error) => {
                return Err(HttpError::other(format!(
                    "the stream broke off and cannot be resumed: {error}"
                )));
            }
        };
    }
    Ok(())
}

/// The error for a stream that ended without an answer. `last_read` says how it ended.
fn unanswered_error(last_read: Result<(), HttpError>) -> HttpError {
    let mut error = match last_read {
        Ok(()) => HttpError::other("the server closed the stream without answering"),
        Err(error) => error,
    };
    error.was_answered = true;
    error
}

/// Reads the GET stream on which a legacy server sends its own requests and notifications, and
/// reopens it whenever it ends. Returns when the server refuses the GET.
///
/// `message` determines the headers. `responded` is notified when the first GET has an outcome.
pub(super) async fn keep_get_stream_open(
    fetcher: &HttpFetcher,
    message: &OutgoingMessage,
    responded: oneshot::Sender<()>,
) {
    let mut stream = ResumableStream::default();
    let mut opened = get(fetcher, message, None).await;
    _ = responded.send(());
    loop {
        match opened {
            Ok(mut response) => {
                let opened_at = Instant::now();
                _ = stream.read(&mut response, None, ReadUntil::Closed).await;
                // Proxies often close a quiet stream after a while. Do not back off for that.
                if opened_at.elapsed() > HEALTHY_STREAM_AGE {
                    stream.reconnects_without_event = 0;
                    stream.reconnects_without_message = 0;
                }
            }
            Err(error) if error.status.is_some_and(|status| status < 500) => return,
            Err(_) => {}
        }
        stream.wait_to_reconnect().await;
        opened = get(fetcher, message, stream.last_event_id.as_deref()).await;
    }
}

/// Reads the single stream of the HTTP+SSE transport until it ends. The stream's `endpoint` event
/// names the URL for POSTs, which is stored in `post_url`.
pub(super) async fn read_sse_transport(
    fetcher: &HttpFetcher,
    post_url: &SetOnce<Url>,
) -> Result<(), HttpError> {
    let mut response = get(fetcher, &OutgoingMessage::default(), None).await?;
    let endpoint = read_endpoint_event(&mut response).await?;
    let stream_url = response.exchange.url();
    match stream_url.join(endpoint.trim()) {
        Ok(url) if url.origin() == stream_url.origin() => _ = post_url.set(url),
        _ => {
            return Err(HttpError::other(
                "the SSE stream's endpoint is not on the stream's own origin",
            ));
        }
    }
    ResumableStream::default()
        .read(&mut response, None, ReadUntil::Closed)
        .await
}

/// Delivers events up to and including the first `endpoint` event, and returns that event's data.
async fn read_endpoint_event(response: &mut SseResponse) -> Result<String, HttpError> {
    while let Some(event) = response.next().await? {
        if event.sse.event.as_deref() == Some("endpoint") {
            let endpoint = String::from_utf8_lossy(&event.bytes).into_owned();
            response.exchange.deliver(event, None).await;
            return Ok(endpoint);
        }
        response.exchange.deliver(event, None).await;
    }
    Err(HttpError::other(
        "the SSE stream ended before it named an endpoint",
    ))
}

/// Opens an SSE stream with a GET. `message` determines the headers.
async fn get(
    fetcher: &HttpFetcher,
    message: &OutgoingMessage,
    last_event_id: Option<&str>,
) -> Result<SseResponse, HttpError> {
    let request = FetchRequest {
        method: Method::GET,
        url: &fetcher.endpoint.url,
        message,
        last_event_id,
    };
    let exchange = fetcher.fetch(request).await?;
    if !exchange.is_event_stream() {
        let mut error = HttpError::other(format!(
            "the server answered a GET with {} instead of an event stream",
            exchange.content_type()
        ));
        // With a 4xx status, callers treat this as a refusal and do not try again.
        error.status = Some(StatusCode::NOT_ACCEPTABLE.as_u16());
        return Err(error);
    }
    Ok(exchange.into_sse())
}

/// When to stop reading an SSE response.
#[derive(Clone, Copy, PartialEq)]
enum ReadUntil {
    /// When the server closes the stream.
    Closed,
    /// Also as soon as the JSON-RPC response has come.
    Answered,
}

/// The state of one SSE stream, which may continue over several HTTP exchanges.
#[derive(Default)]
struct ResumableStream {
    last_event_id: Option<String>,
    /// The server's latest `retry` field.
    retry: Option<Duration>,
    /// The number of reconnections since the last new event id.
    reconnects_without_event: u32,
    /// The number of reconnections since the last event that held a message.
    reconnects_without_message: u32,
    is_answered: bool,
}

impl ResumableStream {
    /// Delivers the events of one response. `request_number` names the request that is answered.
    async fn read(
        &mut self,
        response: &mut SseResponse,
        request_number: Option<u64>,
        until: ReadUntil,
    ) -> Result<(), HttpError> {
        loop {
            let event = response.next().await;
            self.retry = response.retry().or(self.retry);
            let Some(event) = event? else { break };
            self.note_event(&event);
            if request_number.is_some() && has_response(&event) {
                self.is_answered = true;
            }
            response.exchange.deliver(event, request_number).await;
            if self.is_answered && until == ReadUntil::Answered {
                break;
            }
        }
        Ok(())
    }

    fn note_event(&mut self, event: &Payload) {
        if let Some(id) = &event.sse.id
            && self.last_event_id.as_ref() != Some(id)
        {
            // An empty id tells the client to forget the last one.
            self.last_event_id = if id.is_empty() {
                None
            } else {
                Some(id.clone())
            };
            self.reconnects_without_event = 0;
        }
        if !event.only_maintains_stream() {
            self.reconnects_without_message = 0;
        }
    }

    /// Waits as long as the server asked, or longer if the last reconnections brought nothing.
    async fn wait_to_reconnect(&mut self) {
        let mut delay = self.retry.unwrap_or(DEFAULT_RETRY);
        delay = delay.max(backoff(
            MIN_RETRY,
            self.reconnects_without_message,
            DEFAULT_RETRY,
        ));
        if self.reconnects_without_event > 0 {
            delay = delay.max(backoff(
                DEFAULT_RETRY / 4,
                self.reconnects_without_event,
                MAX_BACKOFF,
            ));
        }
        self.reconnects_without_event += 1;
        self.reconnects_without_message += 1;
        sleep(delay).await;
    }
}

/// `start`, doubled once for each attempt, but at most `max`.
fn backoff(start: Duration, attempts: u32, max: Duration) -> Duration {
    (start * (1 << attempts.min(10))).min(max)
}

/// Whether the payload holds a JSON-RPC response.
fn has_response(payload: &Payload) -> bool {
    let text = String::from_utf8_lossy(&payload.bytes);
    !payload.only_maintains_stream()
        && Message::all_in(&text).any(|message| matches!(message, Message::Response { .. }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_new_event_id_resets_the_count_of_reconnections() {
        let mut stream = ResumableStream::default();
        for (id, reconnects) in [("1", 0), ("1", 1), ("1", 2), ("2", 0)] {
            stream.wait_to_reconnect().await;
            let mut event = Payload::default();
            event.sse.id = Some(id.into());
            stream.note_event(&event);
            assert_eq!(stream.reconnects_without_event, reconnects);
        }
    }
}
