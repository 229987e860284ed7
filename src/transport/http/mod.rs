//! The client side of Streamable HTTP in both eras, and of the older HTTP+SSE transport.
//!
//! This file starts a task for each message. [`streams`] reads the answers and resumes streams,
//! [`fetch`] sets headers and handles redirects and logins, and [`exchange`] records one HTTP
//! exchange.

mod decompress;
mod endpoint;
mod error;
mod exchange;
mod fetch;
mod preflight;
mod secrets;
mod streams;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{SetOnce, mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use url::Url;

pub(crate) use self::decompress::Decompressor;
pub use self::endpoint::{Endpoint, HttpTransport, InvalidEndpoint};
pub(crate) use self::endpoint::{client_builder, is_loopback};
pub use self::error::HttpError;
pub(crate) use self::exchange::is_event_stream;
use self::fetch::HttpFetcher;
pub(crate) use self::secrets::{RequestSecrets, head_of};
use super::sampling::SampledServer;
use super::{
    Authorize, Connector, MAX_QUEUED_REPORTS, OpenedLink, OutgoingMessage, TransportLink,
    TransportReport,
};
use crate::recording::{Recorder, TransportKind};

/// How long each step of a shutdown may take: sending the last cancellations, then the DELETE.
const SHUTDOWN_STEP_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the first requests of a legacy session wait for its GET stream to open, so that no
/// message on that stream is missed. The wait is short, because some servers send the stream's
/// headers only with its first event.
const GET_STREAM_TIMEOUT: Duration = Duration::from_millis(300);
/// How many bytes of backlog one unfinished POST counts as. Each POST holds a socket, and the
/// sockets run out long before the memory does.
const BACKLOG_PER_POST: usize = 64 << 10;

/// Connects to an HTTP server, and logs in through `auth` if the server asks for that.
#[derive(Clone)]
pub(crate) struct HttpConnector {
    pub(crate) endpoint: Endpoint,
    pub(crate) auth: Option<Arc<dyn Authorize>>,
}

impl Connector for HttpConnector {
    fn connect(&self, recorder: &Recorder) -> io::Result<OpenedLink> {
        let (reports, incoming) = mpsc::channel(MAX_QUEUED_REPORTS);
        let fetcher = HttpFetcher::new(
            self.endpoint.clone(),
            self.auth.clone(),
            recorder.clone(),
            reports,
        )?;
        let mut link = HttpLink {
            fetcher: Arc::new(fetcher),
            sse_post_url: None,
            open_requests: Arc::default(),
            one_way_posts: TaskTracker::new(),
            session: None,
            closed: CancellationToken::new(),
        };
        if self.kind() == TransportKind::Sse {
            link.open_sse_stream();
        }
        Ok((Box::new(link), incoming))
    }

    fn kind(&self) -> TransportKind {
        self.endpoint.kind()
    }

    fn as_http(&self) -> Option<&HttpConnector> {
        Some(self)
    }

    fn fallback(&self) -> Option<Box<dyn Connector>> {
        // If the user chose a transport, no other is tried.
        if self.endpoint.transport.is_some() {
            return None;
        }
        Some(Box::new(Self {
            endpoint: self.endpoint.clone().transport(HttpTransport::Sse),
            auth: self.auth.clone(),
        }))
    }
}

/// The sending half of an HTTP connection.
struct HttpLink {
    fetcher: Arc<HttpFetcher>,
    /// Only with HTTP+SSE: the URL to which messages are posted, once the server has named it.
    sse_post_url: Option<Arc<SetOnce<Url>>>,
    /// For the number of each open request, a token that closes its response stream.
    open_requests: Arc<Mutex<HashMap<u64, CancellationToken>>>,
    /// The unfinished POSTs of notifications and responses. A shutdown waits for them.
    one_way_posts: TaskTracker,
    session: Option<LegacyHttpSession>,
    /// Stops every task of this link.
    closed: CancellationToken,
}

/// A legacy session whose handshake is complete.
struct LegacyHttpSession {
    /// The `initialized` notification. The DELETE that ends the session has the same headers.
    initialized: OutgoingMessage,
    _close_get_stream_on_drop: DropGuard,
}

impl HttpLink {
    /// Opens the single stream on which an HTTP+SSE server sends all its messages.
    fn open_sse_stream(&mut self) {
        let post_url = Arc::new(SetOnce::new());
        self.sse_post_url = Some(post_url.clone());
        let fetcher = self.fetcher.clone();
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(async move {
            let error = match streams::read_sse_transport(&fetcher, &post_url).await {
                Ok(()) => HttpError::other("the server closed the SSE stream"),
                Err(error) => error,
            };
            fetcher.report(TransportReport::Broken(error)).await;
        }));
    }

    /// A future that posts `message` and reports all that comes back.
    fn post(&self, message: OutgoingMessage) -> impl Future<Output = ()> + use<> {
        let fetcher = self.fetcher.clone();
        let sse_post_url = self.sse_post_url.clone();
        async move {
            let url = match &sse_post_url {
                Some(url) => url.wait().await,
                None => &fetcher.endpoint.url,
            };
            // With HTTP+SSE, the answer comes on the shared stream instead.
            let expects_answer = message.number.is_some() && sse_post_url.is_none();
            if let Err(error) = streams::post(&fetcher, url, &message, expects_answer).await
                && let Some(number) = message.number
            {
                fetcher.report(TransportReport::Failed(number, error)).await;
            }
        }
    }
}

impl TransportLink for HttpLink {
    fn send(&mut self, message: OutgoingMessage) {
        let number = message.number;
        let close_stream = self.closed.child_token();
        let posting = close_stream
            .clone()
            .run_until_cancelled_owned(self.post(message));
        let Some(number) = number else {
            self.one_way_posts.spawn(posting);
            return;
        };
        let open_requests = self.open_requests.clone();
        open_requests.lock().insert(number, close_stream.clone());
        tokio::spawn(async move {
            posting.await;
            // A retry under the same id may have replaced the entry.
            let mut open_requests = open_requests.lock();
            if open_requests.get(&number) == Some(&close_stream) {
                open_requests.remove(&number);
            }
        });
    }

    fn open_session(&mut self, initialized: OutgoingMessage) -> BoxFuture<'static, ()> {
        let fetcher = self.fetcher.clone();
        fetcher.accept_offered_session();
        let posting = self.post(initialized.clone());
        let needs_get_stream = self.sse_post_url.is_none();
        let close_get_stream = self.closed.child_token();
        self.session = Some(LegacyHttpSession {
            initialized: initialized.clone(),
            _close_get_stream_on_drop: close_get_stream.clone().drop_guard(),
        });
        Box::pin(async move {
            posting.await;
            if needs_get_stream {
                let (responded, first_response) = oneshot::channel();
                tokio::spawn(close_get_stream.run_until_cancelled_owned(async move {
                    streams::keep_get_stream_open(&fetcher, &initialized, responded).await;
                }));
                _ = timeout(GET_STREAM_TIMEOUT, first_response).await;
            }
        })
    }

    fn close_stream(&mut self, number: u64) {
        if let Some(close_stream) = self.open_requests.lock().get(&number) {
            close_stream.cancel();
        }
    }

    fn sampled_server(&self) -> Option<SampledServer> {
        SampledServer::on_loopback(&self.fetcher.endpoint.url)
    }

    fn backlog(&self) -> usize {
        self.one_way_posts.len() * BACKLOG_PER_POST
    }
}

impl Drop for HttpLink {
    /// Shuts down in the background: finishes the last POSTs, closes all streams, and ends the
    /// legacy session if there is one.
    fn drop(&mut self) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };
        let fetcher = self.fetcher.clone();
        let one_way_posts = self.one_way_posts.clone();
        let closed = self.closed.clone();
        let session_message = match self.session.take() {
            Some(session) => session.initialized,
            None => OutgoingMessage::default(),
        };
        let posts_timeout = match &self.sse_post_url {
            // Without a URL, no POST can finish.
            Some(url) if !url.initialized() => Duration::ZERO,
            _ => SHUTDOWN_STEP_TIMEOUT,
        };
        runtime.spawn(async move {
            one_way_posts.close();
            _ = timeout(posts_timeout, one_way_posts.wait()).await;
            closed.cancel();
            _ = timeout(
                SHUTDOWN_STEP_TIMEOUT,
                fetcher.delete_session(&session_message),
            )
            .await;
        });
    }
}
