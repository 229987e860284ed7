//! The proxy for one HTTP server, the upstream. It works for every HTTP transport of MCP.

mod exchange;
mod faulted_stream;
mod faults;
mod request;
mod response;
mod sse_endpoint;
mod waiting_client;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request, StatusCode, Uri};
use url::Url;

use self::exchange::ExchangeRecorder;
use self::faults::HttpFaults;
use self::response::RelayedResponse;
use super::faults::FaultInjector;
use super::recorder::RedactingRecorder;
use crate::protocol::MAX_MESSAGE;
use crate::recording::redact;
use crate::recording::{EventSource, HttpHead, Marker, Recorder};
use crate::transport::listener::{HttpReply, Listener};
use crate::transport::sampling::SampledServer;
use crate::transport::{Endpoint, HttpError, RequestSecrets, head_of};

/// Headers that describe one connection, and so must not be passed on to the next.
static HOP_BY_HOP: [HeaderName; 9] = [
    header::CONNECTION,
    header::EXPECT,
    header::HOST,
    HeaderName::from_static("keep-alive"),
    header::PROXY_AUTHORIZATION,
    HeaderName::from_static("proxy-connection"),
    header::TE,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

/// Forwards each HTTP request to the upstream, and records the exchange.
pub(crate) struct HttpProxy {
    client: reqwest::Client,
    upstream: Endpoint,
    recorder: RedactingRecorder,
    faults: Option<HttpFaults>,
}

impl HttpProxy {
    pub(crate) fn new(upstream: Endpoint, recorder: RedactingRecorder) -> io::Result<Self> {
        if let Some(server) = SampledServer::on_loopback(&upstream.url) {
            recorder.sample_waits(server);
        }
        Ok(Self {
            client: upstream.client()?,
            upstream,
            recorder,
            faults: None,
        })
    }

    /// For an upstream in this process. It ignores the environment's proxy settings, because such
    /// a proxy could not reach that upstream.
    pub(crate) fn local(upstream: Endpoint, recorder: Recorder) -> io::Result<Self> {
        let recorder = RedactingRecorder {
            inner: recorder,
            redactor: None,
        };
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build();
        Ok(Self {
            client: client.map_err(io::Error::other)?,
            upstream,
            recorder,
            faults: None,
        })
    }

    pub(crate) fn with_faults(mut self, injector: Option<FaultInjector>) -> Self {
        self.faults = injector.map(|injector| HttpFaults::new(injector, self.client.clone()));
        self
    }

    pub(crate) async fn serve(self, listener: Listener) -> Infallible {
        let proxy = Arc::new(self);
        listener
            .serve(move |request| proxy.clone().forward(request))
            .await
    }

    async fn forward(self: Arc<Self>, request: Request<Incoming>) -> HttpReply {
        let (head, body) = request.into_parts();
        let url = self.upstream_url(&head.uri);
        let redacted_url = redact::url(url.as_str());
        let secrets = RequestSecrets::in_url(&url, &redacted_url);
        let mut exchange = ExchangeRecorder::open(
            &self.recorder,
            HttpHead {
                method: Some(head.method.as_str().into()),
                url: Some(redacted_url),
                ..head_of(&head.headers)
            },
        );
        let mut request = reqwest::Request::new(head.method, url);
        *request.headers_mut() = self.upstream_headers(head.headers);
        *request.body_mut() = match request::read_body(body, MAX_MESSAGE, &exchange).await {
            Ok(body) => body,
            Err(error) => {
                return exchange.fail(
                    StatusCode::BAD_REQUEST,
                    format!("cannot read the request: {error}"),
                );
            }
        };

        let secrets = secrets.and_in_headers(request.headers());
        match &self.faults {
            None => self.relay(request, secrets, exchange).await,
            Some(faults) => {
                let relay = |request, exchange| self.relay(request, secrets, exchange);
                faults.intercept(head.uri, request, exchange, relay).await
            }
        }
    }

    /// Sends a recorded request to the upstream, and returns the reply that passes the response on.
    async fn relay(
        &self,
        request: reqwest::Request,
        secrets: RequestSecrets,
        mut exchange: ExchangeRecorder,
    ) -> HttpReply {
        let url = request.url().clone();
        let is_get = request.method() == Method::GET;
        let mut response = match self.client.execute(request).await {
            Ok(response) => response,
            Err(error) => {
                return exchange.fail(
                    StatusCode::BAD_GATEWAY,
                    HttpError::network(error, &url).to_string(),
                );
            }
        };
        exchange.record(
            EventSource::Server,
            Marker::Http(secrets.head_of(&response).into()),
        );
        drop_hop_by_hop(response.headers_mut());
        self.make_redirect_relative(response.headers_mut(), &url);
        let mut relayed = RelayedResponse::new(response, secrets, exchange);
        if is_get {
            relayed.make_sse_endpoint_relative(&url);
        }
        relayed.into_reply()
    }

    fn upstream_headers(&self, mut headers: HeaderMap) -> HeaderMap {
        drop_hop_by_hop(&mut headers);
        // Without this header the server may use any compression, and the proxy cannot read all.
        headers.insert(
            header::ACCEPT_ENCODING,
            HeaderValue::from_static("identity"),
        );
        for (name, value) in &self.upstream.headers {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        headers
    }

    /// The upstream's URL for a request. Only the path and query come from the client.
    fn upstream_url(&self, requested: &Uri) -> Url {
        let mut url = self.upstream.url.clone();
        let is_endpoint = requested.path() == "/" || requested.path() == url.path();
        let mut query_parts = Vec::new();
        // The endpoint's own query may hold a key, which the client need not repeat.
        if is_endpoint
            && let Some(own) = self.upstream.url.query()
            && !requested.query().is_some_and(|query| query.contains(own))
        {
            query_parts.push(own);
        }
        if let Some(query) = requested.query() {
            query_parts.push(query);
        }
        if query_parts.is_empty() {
            url.set_query(None);
        } else {
            url.set_query(Some(&query_parts.join("&")));
        }
        if !is_endpoint {
            url.set_path(requested.path());
        }
        url
    }

    /// Removes the origin from a redirect within the upstream, so that the client stays with the
    /// proxy.
    fn make_redirect_relative(&self, headers: &mut HeaderMap, from: &Url) {
        let location = headers
            .get(header::LOCATION)
            .and_then(|location| from.join(location.to_str().ok()?).ok());
        let Some(location) = location else {
            return;
        };
        // A path that starts with `//` would be read as another host.
        let can_be_relative =
            location.origin() == self.upstream.url.origin() && !location.path().starts_with("//");
        if can_be_relative
            && let Ok(path) = HeaderValue::try_from(&location[url::Position::BeforePath..])
        {
            headers.insert(header::LOCATION, path);
        }
    }
}

fn drop_hop_by_hop(headers: &mut HeaderMap) {
    for name in &HOP_BY_HOP {
        headers.remove(name);
    }
}
