//! The demo server over HTTP: routing, and the checks that every request gets.

mod feed;
mod legacy;
mod modern;
mod sse;

use std::convert::Infallible;
use std::sync::Arc;

use http_body_util::{BodyExt as _, Limited};
use hyper::body::Incoming;
use hyper::header::{ALLOW, HeaderMap, HeaderValue};
use hyper::{Request, StatusCode};

use super::rpc::{Refusal, code};
use super::server::Server;
use crate::transport::listener::{self, Listener, Reply};
use crate::wire::{Json, Message};

pub(super) const JSON: &str = "application/json";
pub(super) const EVENTS: &str = "text/event-stream";
const SESSION_ID: &str = "mcp-session-id";
pub(super) const PROTOCOL_VERSION: &str = "MCP-Protocol-Version";
pub(super) const MAX_BODY: usize = 4 << 20;

#[derive(Default)]
struct Site {
    server: Arc<Server>,
    sessions: legacy::Sessions,
    channels: sse::Channels,
}

/// A request that is turned away before any message in it is acted on.
struct Rejection(StatusCode, Refusal);

impl Rejection {
    fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self(status, Refusal::new(code::INVALID_REQUEST, message))
    }
}

/// Serves Streamable HTTP at `/mcp` and HTTP+SSE at `/sse`.
pub(crate) async fn serve(listener: Listener) -> Infallible {
    let site = Arc::new(Site::default());
    let handle = move |request| {
        let site = site.clone();
        async move {
            route(&site, request).await.unwrap_or_else(|Rejection(status, refusal)| {
                listener::whole(status, JSON, refusal.response(None))
            })
        }
    };
    listener.serve(handle).await
}

async fn route(site: &Site, request: Request<Incoming>) -> Result<Reply, Rejection> {
    let (head, body) = request.into_parts();
    let headers = &head.headers;
    match (head.uri.path(), head.method.as_str()) {
        ("/mcp", "POST") => {
            let body = read(headers, body).await?;
            require(headers, "accept", &[JSON, EVENTS], StatusCode::NOT_ACCEPTABLE)?;
            let message = parse(&body)?;
            if modern::claims(headers, &message) {
                modern::post(&site.server, headers, message)
            } else {
                site.sessions.post(&site.server, headers, message)
            }
        }
        ("/mcp", "GET") => site.sessions.get(headers),
        ("/mcp", "DELETE") => site.sessions.delete(headers),
        ("/mcp", _) => Ok(only("GET, POST, DELETE")),
        ("/sse", "GET") => Ok(site.channels.open(&site.server)),
        ("/sse", _) => Ok(only("GET")),
        ("/messages", "POST") => {
            site.channels.post(head.uri.query(), parse(&read(headers, body).await?)?)
        }
        ("/messages", _) => Ok(only("POST")),
        _ => Ok(listener::whole(StatusCode::NOT_FOUND, "text/plain", "Try /mcp or /sse\n")),
    }
}

async fn read(headers: &HeaderMap, body: Incoming) -> Result<String, Rejection> {
    let body = Limited::new(body, MAX_BODY).collect().await;
    let body =
        body.map_err(|error| Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, error.to_string()))?;
    require(headers, "content-type", &[JSON], StatusCode::UNSUPPORTED_MEDIA_TYPE)?;
    String::from_utf8(body.to_bytes().into()).map_err(|_| parse_error())
}

fn parse(body: &str) -> Result<Message<'_>, Rejection> {
    let is_single = Json::parse(body).map_err(|_| parse_error())?.is_object();
    let message = Message::all_in(body).next().filter(|_| is_single);
    message.ok_or_else(|| Rejection::new(StatusCode::BAD_REQUEST, "Expected one JSON-RPC message"))
}

fn parse_error() -> Rejection {
    Rejection(StatusCode::BAD_REQUEST, Refusal::new(code::PARSE_ERROR, "Parse error"))
}

/// Checks that a header lists each of these media types. A wildcard does not count.
fn require(
    headers: &HeaderMap,
    name: &str,
    types: &[&str],
    status: StatusCode,
) -> Result<(), Rejection> {
    let values = headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<_> = values.flat_map(|value| value.split([',', ';'])).map(str::trim).collect();
    if types.iter().all(|wanted| listed.iter().any(|item| item.eq_ignore_ascii_case(wanted))) {
        return Ok(());
    }
    Err(Rejection::new(status, format!("The {name} header must have {}", types.join(" and "))))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub(super) fn empty(status: StatusCode) -> Reply {
    let mut reply = Reply::default();
    *reply.status_mut() = status;
    reply
}

fn only(methods: &'static str) -> Reply {
    let mut reply = empty(StatusCode::METHOD_NOT_ALLOWED);
    reply.headers_mut().insert(ALLOW, HeaderValue::from_static(methods));
    reply
}
