//! The HTTP listener that the servers, the proxy and the OAuth callback share.
//!
//! It refuses requests that come from web pages, and knows nothing about MCP.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt as _};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt as _, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{CONTENT_TYPE, HOST, HeaderMap, HeaderName, HeaderValue, ORIGIN};
use hyper::server::conn::http1;
use hyper::{Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream, ToSocketAddrs};

static FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

/// The response that a handler returns.
pub(crate) type HttpReply = Response<ReplyBody>;
pub(crate) type ReplyBody = UnsyncBoxBody<Bytes, io::Error>;

/// A bound TCP socket that can serve HTTP/1.1.
pub(crate) struct Listener {
    socket: TcpListener,
    /// A client that was accepted before serving began.
    waiting: Option<(TcpStream, SocketAddr)>,
    peers: Option<SyncSender<SocketAddr>>,
}

impl Listener {
    pub(crate) async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        Ok(Self {
            socket: TcpListener::bind(address).await?,
            waiting: None,
            peers: None,
        })
    }

    /// Sends the address of each client that connects to `peers`, unless that queue is full.
    pub(crate) fn report_peers(&mut self, peers: SyncSender<SocketAddr>) {
        self.peers = Some(peers);
    }

    pub(crate) fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Waits until a client connects. [`Self::serve`] then serves that client first.
    pub(crate) async fn wait_for_client(&mut self) {
        self.waiting = Some(self.accept().await);
    }

    async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        if let Some(client) = self.waiting.take() {
            return client;
        }
        loop {
            match self.socket.accept().await {
                Ok(client) => return client,
                // The process is probably out of file descriptors, so wait for some to close.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    /// Accepts connections until this future is dropped. When a client disconnects, its handler's
    /// future and its reply's stream are dropped.
    pub(crate) async fn serve<F>(
        mut self,
        handle: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    ) -> Infallible
    where
        F: Future<Output = HttpReply> + Send + 'static,
    {
        let is_local = self
            .address()
            .is_ok_and(|address| address.ip().is_loopback());
        loop {
            let (socket, peer) = self.accept().await;
            _ = socket.set_nodelay(true);
            if let Some(peers) = &self.peers {
                _ = peers.try_send(peer);
            }
            let handle = handle.clone();
            let service = hyper::service::service_fn(move |request: Request<Incoming>| {
                let reply = if is_trusted(request.headers(), is_local) {
                    Some(handle(request))
                } else {
                    None
                };
                async move {
                    Ok::<_, Infallible>(match reply {
                        Some(reply) => reply.await,
                        None => whole_reply(
                            StatusCode::FORBIDDEN,
                            "text/plain",
                            "The Host or Origin header does not name this machine\n",
                        ),
                    })
                }
            });
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        }
    }
}

/// A reply whose body is complete.
pub(crate) fn whole_reply(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Bytes>,
) -> HttpReply {
    reply(status, content_type, whole_body(body))
}

pub(crate) fn whole_body(body: impl Into<Bytes>) -> ReplyBody {
    Full::new(body.into())
        .map_err(|never| match never {})
        .boxed_unsync()
}

/// A reply whose chunks are sent as they come.
pub(crate) fn streamed_reply(
    content_type: &'static str,
    chunks: impl Stream<Item = Bytes> + Send + 'static,
) -> HttpReply {
    let frames = chunks.map(|chunk| Ok(Frame::data(chunk)));
    reply(
        StatusCode::OK,
        content_type,
        StreamBody::new(frames).boxed_unsync(),
    )
}

/// A reply with another server's body. The caller sets the status and the headers. An error in
/// `chunks` ends the connection.
pub(crate) fn relayed_reply(
    chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> HttpReply {
    Response::new(StreamBody::new(chunks.map(|chunk| chunk.map(Frame::data))).boxed_unsync())
}

fn reply(status: StatusCode, content_type: &'static str, body: ReplyBody) -> HttpReply {
    let mut reply = Response::new(body);
    *reply.status_mut() = status;
    reply
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}

/// Returns `false` for a request from a foreign web page. Such a page shows in `Origin`, or in
/// `Host` if it uses DNS rebinding. `is_local` says that the listener is on a loopback address.
fn is_trusted(headers: &HeaderMap, is_local: bool) -> bool {
    let is_local_origin = match headers.get(ORIGIN) {
        Some(origin) => is_loopback(origin),
        // A page's <img> or no-cors GET has no Origin.
        None => headers
            .get(&FETCH_SITE)
            .is_none_or(|site| site != "cross-site"),
    };
    if is_local
        && let Some(host) = headers.get(HOST)
        && !is_loopback(host)
    {
        return false;
    }
    is_local_origin
}

/// Whether an origin, or a host with its port, names this machine.
fn is_loopback(value: &HeaderValue) -> bool {
    let uri = Uri::try_from(value.as_bytes());
    uri.as_ref().ok().and_then(Uri::host).is_some_and(|host| {
        host.eq_ignore_ascii_case("localhost")
            || host
                .trim_matches(['[', ']'])
                .parse()
                .is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}
