//! `--fault` over HTTP. It wraps the relaying of an exchange, and changes the reply that comes out.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};

use http_body_util::BodyExt as _;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use hyper::{Method, StatusCode, Uri};
use parking_lot::Mutex;
use url::Url;

use super::exchange::ExchangeRecorder;
use super::faulted_stream::FaultedStream;
use super::waiting_client::WaitingClient;
use crate::protocol::{Era, MAX_MESSAGE};
use crate::proxy::faults::{ActiveFault, AwaitedAnswers, FaultInjector, Treatment};
use crate::recording::{FaultAction, FaultStep};
use crate::transport::is_event_stream;
use crate::transport::listener::{self, HttpReply};

/// The faults of one HTTP proxy.
pub(super) struct HttpFaults {
    injector: FaultInjector,
    /// Sends the cancels of the legacy era.
    client: reqwest::Client,
    /// The open streams of HTTP+SSE, by the endpoint to which their clients post.
    sse_streams: Arc<Mutex<HashMap<Url, Weak<AwaitedAnswers>>>>,
}

impl HttpFaults {
    pub(super) fn new(injector: FaultInjector, client: reqwest::Client) -> Self {
        Self {
            injector,
            client,
            sse_streams: Arc::default(),
        }
    }

    /// Handles a recorded request for the URI `requested`. `relay` does so without a fault.
    pub(super) async fn intercept<F: Future<Output = HttpReply>>(
        &self,
        requested: Uri,
        request: reqwest::Request,
        mut exchange: ExchangeRecorder,
        relay: impl FnOnce(reqwest::Request, ExchangeRecorder) -> F,
    ) -> HttpReply {
        let requested = as_url(&requested);
        let answers = Arc::new(AwaitedAnswers::default());
        exchange.close_stream = Some(answers.close_stream.clone());
        if request.method() == Method::GET {
            let reply = relay(request, exchange).await;
            return self.watch_sse_stream(reply, requested, answers);
        }
        let Some(fault) = self.choose(&request, &exchange) else {
            return relay(request, exchange).await;
        };
        if let FaultAction::Status { status } = fault.action
            && let Ok(status) = StatusCode::from_u16(status)
        {
            fault.record(FaultStep::Applied);
            return exchange.refuse(status);
        }

        let post_cancel = self.cancel_by_post(&request);
        let sse_stream = requested.and_then(|url| self.sse_streams.lock().get(&url)?.upgrade());
        if let Some(sse_stream) = sse_stream {
            sse_stream.add(fault, post_cancel);
            return relay(request, exchange).await;
        }
        if fault.era == Era::Modern {
            // A modern client cancels by closing the response stream.
            let close_stream = answers.close_stream.clone();
            answers.add(fault.clone(), move |_| close_stream.cancel());
        } else {
            answers.add(fault.clone(), post_cancel);
        }
        apply_to_reply(relay(request, exchange), answers, WaitingClient::new(fault)).await
    }

    fn choose(
        &self,
        request: &reqwest::Request,
        exchange: &ExchangeRecorder,
    ) -> Option<Arc<ActiveFault>> {
        let body = request.body()?.as_bytes()?;
        self.injector
            .choose(body, Some(exchange.exchange_number), &exchange.recorder)
    }

    /// A function that posts a cancel to the same place and with the same headers as `request`.
    fn cancel_by_post(
        &self,
        request: &reqwest::Request,
    ) -> impl FnOnce(&ActiveFault) + Send + use<> {
        let mut headers = request.headers().clone();
        headers.remove(CONTENT_LENGTH);
        let post = self.client.post(request.url().clone()).headers(headers);
        move |fault: &ActiveFault| {
            tokio::spawn(post.body(fault.cancellation()).send());
        }
    }

    /// With HTTP+SSE, the answers come in the reply to a GET, whose first event names an endpoint.
    fn watch_sse_stream(
        &self,
        reply: HttpReply,
        requested: Option<Url>,
        answers: Arc<AwaitedAnswers>,
    ) -> HttpReply {
        if !is_event_stream(reply.headers()) || is_compressed(&reply) {
            return reply;
        }
        let streams = self.sse_streams.clone();
        let stream = Arc::downgrade(&answers);
        let on_endpoint = move |endpoint: &str| {
            if let Some(Ok(endpoint)) = requested.map(|url| url.join(endpoint)) {
                let mut streams = streams.lock();
                streams.retain(|_, stream| stream.strong_count() > 0);
                streams.insert(endpoint, stream);
            }
        };
        FaultedStream::of_get(reply, answers, Box::new(on_endpoint))
    }
}

/// A path and query as a URL, against which a relative endpoint can be resolved.
fn as_url(requested: &Uri) -> Option<Url> {
    Url::parse(&format!("http://localhost{}", requested.path_and_query()?)).ok()
}

fn is_compressed(reply: &HttpReply) -> bool {
    let coding = reply.headers().get(CONTENT_ENCODING);
    coding.is_some_and(|coding| coding != "identity")
}

/// Applies a fault to the reply to its own POST.
async fn apply_to_reply(
    relaying: impl Future<Output = HttpReply>,
    answers: Arc<AwaitedAnswers>,
    mut client: WaitingClient,
) -> HttpReply {
    let Some(reply) = answers.close_stream.run_until_cancelled(relaying).await else {
        return broken_reply(client.after_stream_closed().await);
    };
    if is_compressed(&reply) {
        return reply;
    }
    if is_event_stream(reply.headers()) {
        return FaultedStream::of_post(reply, answers, client);
    }

    // The whole body is the answer, so its head is held back too.
    let (mut head, body) = reply.into_parts();
    let mut body = match answers
        .close_stream
        .run_until_cancelled(read_whole(body))
        .await
    {
        Some(Ok(body)) => body,
        Some(Err(error)) => return broken_reply(error),
        None => return broken_reply(client.after_stream_closed().await),
    };
    match answers.treat(&body) {
        Treatment::Pass => {}
        Treatment::Delay(delay, fault) => {
            client.is_kept_waiting = true;
            tokio::time::sleep(delay).await;
            client.is_kept_waiting = false;
            fault.record(FaultStep::Released);
        }
        Treatment::Drop => match client.keep_waiting().await {},
        Treatment::Replace(error) => {
            head.status = StatusCode::OK;
            head.headers.remove(CONTENT_LENGTH);
            body = error.into_bytes();
        }
        Treatment::CloseStream => return broken_reply(client.after_stream_closed().await),
    }
    HttpReply::from_parts(head, listener::whole_body(body))
}

async fn read_whole(mut body: listener::ReplyBody) -> io::Result<Vec<u8>> {
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        whole.extend_from_slice(&frame?.into_data().unwrap_or_default());
        if whole.len() > MAX_MESSAGE {
            return Err(io::Error::other("the answer is too long to hold back"));
        }
    }
    Ok(whole)
}

/// A reply that ends the client's connection at once.
fn broken_reply(error: io::Error) -> HttpReply {
    listener::relayed_reply(futures_util::stream::iter([Err(error)]))
}
