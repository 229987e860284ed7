//! Stands in front of one HTTP server, in any of its transports.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt as _, Limited};
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Request, StatusCode, Uri};
use url::Url;

use super::Scribe;
use crate::recording::{Body, HttpHead, Marker, Payload, Recorder, Source};
use crate::redact;
use crate::transport::listener::{self, Listener, Reply};
use crate::transport::{
    Endpoint, HttpError, Secrets, head_of, is_event_stream, without_credentials,
};
use crate::wire::{MAX_MESSAGE, Nesting, SseDecoder};

/// Headers about one connection, which the next has its own of.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub(crate) struct HttpProxy {
    client: reqwest::Client,
    upstream: Endpoint,
    scribe: Scribe,
}

impl HttpProxy {
    pub(crate) fn new(upstream: Endpoint, scribe: Scribe) -> io::Result<Self> {
        Ok(Self { client: upstream.client()?, upstream, scribe })
    }

    /// For a server in this process, which no proxy in the environment could reach.
    pub(crate) fn local(upstream: Endpoint, recorder: Recorder) -> io::Result<Self> {
        let scribe = Scribe { recorder, redactor: None };
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build();
        Ok(Self { client: client.map_err(io::Error::other)?, upstream, scribe })
    }

    pub(crate) async fn serve(self, listener: Listener) -> Infallible {
        let proxy = Arc::new(self);
        listener.serve(move |request| proxy.clone().forward(request)).await
    }

    async fn forward(self: Arc<Self>, request: Request<Incoming>) -> Reply {
        let (head, body) = request.into_parts();
        // A page's <img> or no-cors GET has no Origin, but would get the upstream URL's credentials.
        if head.headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site")
            && !head.headers.contains_key(header::ORIGIN)
        {
            return listener::whole(StatusCode::FORBIDDEN, "text/plain", "Foreign web page\n");
        }
        let url = self.locate(&head.uri);
        let mut tap =
            Tap { scribe: self.scribe.clone(), conn: self.scribe.next_conn(), is_open: true };
        let (method, shown) = (Some(head.method.to_string()), Some(redact::url(url.as_str())));
        tap.record(
            Source::Client,
            Marker::Http(HttpHead { method, url: shown, ..head_of(&head.headers) }),
        );
        // A request is one message, which must be on the record before the server can act on it.
        let body = match Limited::new(body, MAX_MESSAGE).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) => {
                return tap
                    .refuse(StatusCode::BAD_REQUEST, format!("cannot read the request: {error}"));
            }
        };
        let mut request = reqwest::Request::new(head.method, url.clone());
        *request.headers_mut() = end_to_end(head.headers.clone());
        // A compressed answer could be passed on, but not read.
        request.headers_mut().remove(header::ACCEPT_ENCODING);
        for (name, value) in &self.upstream.headers {
            request.headers_mut().entry(name).or_insert_with(|| value.clone());
        }
        if !body.is_empty() {
            tap.record(Source::Client, Payload { bytes: (&*body).into(), ..Payload::default() });
            *request.body_mut() = Some(body.into());
        }

        let secrets = Secrets::in_request(request.headers());
        let response = match self.client.execute(request).await {
            Ok(response) => response,
            Err(error) => {
                return tap
                    .refuse(StatusCode::BAD_GATEWAY, HttpError::network(error, &url).to_string());
            }
        };
        let (status, mut headers) = (response.status(), end_to_end(response.headers().clone()));
        tap.record(Source::Server, Marker::Http(secrets.head_of(&response)));
        self.keep_redirect_here(&mut headers, &url);

        let mut answer = Answer::new(response, secrets, tap);
        // The listener never asks for a body that it knows to be empty.
        if answer.missing == Some(0) {
            answer.end();
        }
        let chunks = futures_util::stream::unfold(answer, async |mut answer| {
            Some((answer.next().await?, answer))
        });
        let mut reply = listener::relayed(chunks);
        (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
        reply
    }

    /// The upstream's URL for a request. Only the path and query come from the client.
    fn locate(&self, asked: &Uri) -> Url {
        let mut url = self.upstream.url.clone();
        let is_endpoint = asked.path() == "/" || asked.path() == url.path();
        let own = url
            .query()
            .filter(|own| is_endpoint && asked.query().is_none_or(|query| !query.contains(own)));
        let query: Vec<_> = own.into_iter().chain(asked.query()).collect();
        let query = (!query.is_empty()).then(|| query.join("&"));
        url.set_query(query.as_deref());
        if !is_endpoint {
            url.set_path(asked.path());
        }
        url
    }

    /// A redirect within the upstream would lead the client around us, so it loses its origin.
    fn keep_redirect_here(&self, headers: &mut HeaderMap, from: &Url) {
        let to = headers.get(header::LOCATION).and_then(|to| from.join(to.to_str().ok()?).ok());
        let within = to
            .filter(|to| to.origin() == self.upstream.url.origin() && !to.path().starts_with("//"));
        if let Some(path) =
            within.and_then(|to| HeaderValue::try_from(&to[url::Position::BeforePath..]).ok())
        {
            headers.insert(header::LOCATION, path);
        }
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    HOP_BY_HOP.iter().for_each(|name| _ = headers.remove(*name));
    headers
}

/// Records one exchange. It is dropped while still open only when the client has gone.
struct Tap {
    scribe: Scribe,
    conn: u64,
    is_open: bool,
}

impl Tap {
    fn record<'a>(&self, from: Source, body: impl Into<Body<'a>>) {
        self.scribe.record_on(Some(self.conn), from, body.into());
    }

    fn end(&mut self, from: Source, how: Marker) {
        if std::mem::take(&mut self.is_open) {
            self.record(from, how);
        }
    }

    /// Answers in the server's place.
    fn refuse(&mut self, status: StatusCode, message: String) -> Reply {
        let reply = listener::whole(
            status,
            "text/plain; charset=utf-8",
            format!("mcptick proxy: {message}\n"),
        );
        self.record(
            Source::Server,
            Marker::Http(HttpHead { status: Some(status.as_u16()), ..head_of(reply.headers()) }),
        );
        self.end(Source::Recorder, Marker::Error { message });
        reply
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.end(Source::Client, Marker::Close);
    }
}

/// A response's body on its way through.
struct Answer {
    response: reqwest::Response,
    tap: Tap,
    /// For an event stream. Any other body is one payload, which gathers in `whole`.
    events: Option<SseDecoder>,
    whole: Payload<'static>,
    nesting: Nesting,
    secrets: Secrets,
    /// The bytes still to come, if the server said how many there are.
    missing: Option<u64>,
}

impl Answer {
    fn new(response: reqwest::Response, secrets: Secrets, tap: Tap) -> Self {
        let events = is_event_stream(response.headers()).then(|| SseDecoder::new(MAX_MESSAGE));
        Self {
            missing: response.content_length(),
            response,
            tap,
            events,
            whole: Payload::default(),
            nesting: Nesting::default(),
            secrets,
        }
    }

    /// The next chunk, once all that it completes is recorded. An error cuts the client off too.
    async fn next(&mut self) -> Option<io::Result<Bytes>> {
        if !self.tap.is_open {
            return None;
        }
        match self.response.chunk().await {
            Ok(Some(chunk)) => {
                self.take_in(&chunk);
                Some(Ok(chunk))
            }
            Ok(None) => {
                self.end();
                None
            }
            Err(error) => {
                self.record_rest();
                let message = HttpError::network(error, self.response.url()).to_string();
                self.tap.end(Source::Recorder, Marker::Error { message: message.clone() });
                // Lets the listener flush what came before; an error makes it drop that.
                tokio::task::yield_now().await;
                Some(Err(io::Error::other(message)))
            }
        }
    }

    fn take_in(&mut self, mut chunk: &[u8]) {
        self.missing = self.missing.map(|missing| missing.saturating_sub(chunk.len() as u64));
        match &mut self.events {
            Some(events) => {
                while let Some(event) = events.next(&mut chunk) {
                    self.tap.record(Source::Server, without_credentials(event.into()));
                }
            }
            None => {
                self.whole.extend(chunk);
                // Without a length, a client may act on a whole answer long before the body ends.
                if self.missing.is_none() && self.nesting.closes_in(chunk) {
                    self.record_rest();
                }
            }
        }
        if self.missing == Some(0) {
            self.end();
        }
    }

    fn end(&mut self) {
        self.record_rest();
        self.tap.end(Source::Server, Marker::Close);
    }

    fn record_rest(&mut self) {
        if let Some(torn) = self.events.take().and_then(SseDecoder::finish) {
            self.tap.record(Source::Server, Payload { is_torn: true, ..torn.into() });
        } else if !self.whole.bytes.is_empty() {
            if !self.response.status().is_success() {
                self.secrets.hide_in(&mut self.whole);
            }
            self.whole.is_torn = self.missing.is_some_and(|missing| missing > 0);
            self.tap.record(Source::Server, std::mem::take(&mut self.whole));
        }
    }
}

impl Drop for Answer {
    /// A client may leave as soon as it has a whole answer, before the body's end is seen.
    fn drop(&mut self) {
        self.record_rest();
    }
}
