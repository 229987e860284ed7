//! Sends an HTTP request until it succeeds: sets its headers, follows redirects and logs in.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request, StatusCode};
use tokio::sync::mpsc;
use url::{Origin, Url};

use super::exchange::{ExchangeReporter, LiveExchange};
use super::{Endpoint, HttpError, RequestSecrets};
use crate::protocol::{Era, Revision, SESSION_ID, mirrored};
use crate::recording::Recorder;
use crate::transport::{AuthChallenge, Authorize, OutgoingMessage, TransportReport};

const MAX_REDIRECTS: u32 = 10;
const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

/// Makes the HTTP requests of one connection, and holds the state that they share.
pub(super) struct HttpFetcher {
    pub(super) endpoint: Endpoint,
    client: reqwest::Client,
    url_secrets: RequestSecrets,
    auth: Option<Arc<dyn Authorize>>,
    recorder: Recorder,
    reports: mpsc::Sender<TransportReport>,
    /// The legacy session that is in use.
    session: Mutex<Option<LegacySessionId>>,
    /// The session that came with the answer to `initialize`, until the client accepts that answer.
    offered_session: Mutex<Option<LegacySessionId>>,
}

/// The id of a legacy session. It is sent only to the origin that issued it.
#[derive(Clone)]
struct LegacySessionId {
    origin: Origin,
    id: HeaderValue,
}

/// An HTTP request to make.
pub(super) struct FetchRequest<'a> {
    pub(super) method: Method,
    pub(super) url: &'a Url,
    /// The message that determines the headers. Its body is sent only with a POST.
    pub(super) message: &'a OutgoingMessage,
    pub(super) last_event_id: Option<&'a str>,
}

impl FetchRequest<'_> {
    /// The client's number for the JSON-RPC request in the body, if the body is one.
    fn posted_request(&self) -> Option<u64> {
        if self.method == Method::POST {
            self.message.number
        } else {
            None
        }
    }

    /// Whether a refusal of this request may start a login. A POST may, and so may the GET that
    /// opens HTTP+SSE, which has no revision yet. Other GETs and the DELETE run in the background.
    fn may_log_in(&self) -> bool {
        self.method == Method::POST || self.message.revision.is_none()
    }
}

impl HttpFetcher {
    pub(super) fn new(
        endpoint: Endpoint,
        auth: Option<Arc<dyn Authorize>>,
        recorder: Recorder,
        reports: mpsc::Sender<TransportReport>,
    ) -> io::Result<Self> {
        Ok(Self {
            client: endpoint.client()?,
            url_secrets: endpoint.url_secrets(),
            endpoint,
            auth,
            recorder,
            reports,
            session: Mutex::default(),
            offered_session: Mutex::default(),
        })
    }

    pub(super) async fn report(&self, report: TransportReport) {
        _ = self.reports.send(report).await;
    }

    /// Starts to use the session that the server offered in its answer to `initialize`.
    pub(super) fn accept_offered_session(&self) {
        let offered = self.offered_session.lock().take();
        *self.session.lock() = offered;
    }

    /// Ends the legacy session, if there is one. `message` determines the headers.
    pub(super) async fn delete_session(&self, message: &OutgoingMessage) {
        if self.session.lock().is_none() && self.offered_session.lock().is_none() {
            return;
        }
        let delete = FetchRequest {
            method: Method::DELETE,
            url: &self.endpoint.url,
            message,
            last_event_id: None,
        };
        if let Ok(mut exchange) = self.fetch(delete).await {
            exchange.close().await;
        }
    }

    /// Returns an exchange with a 2xx status. On the way, it follows redirects and logs in.
    pub(super) async fn fetch(&self, fetch: FetchRequest<'_>) -> Result<LiveExchange, HttpError> {
        let mut url = fetch.url.clone();
        let mut redirects = 0;
        let mut refusals = 0;
        loop {
            // Credentials never follow a redirect to another origin.
            let is_own_origin = url.origin() == self.endpoint.url.origin();
            let auth = if is_own_origin {
                self.auth.as_ref()
            } else {
                None
            };
            let token = match auth {
                Some(auth) => auth.token().await,
                None => None,
            };
            if fetch.message.abandoned.is_cancelled() {
                return Err(HttpError::other("the request was given up"));
            }
            let request = self.build_request(&fetch, &url, token.as_deref());
            let had_session = request.headers().contains_key(SESSION_ID);
            let exchange = self.send(request, fetch.posted_request()).await?;
            let status = exchange.status();
            if status.is_success() {
                let is_initialize =
                    fetch.posted_request().is_some() && fetch.message.revision.is_none();
                if is_initialize {
                    let id = exchange.headers().get(SESSION_ID).cloned();
                    *self.offered_session.lock() = id.map(|id| LegacySessionId {
                        origin: url.origin(),
                        id,
                    });
                }
                return Ok(exchange);
            }

            let location = joined_values(exchange.headers(), header::LOCATION)
                .and_then(|location| url.join(&location).ok());
            let challenge = joined_values(exchange.headers(), header::WWW_AUTHENTICATE);
            let error = exchange.into_status_error().await;
            match (status.as_u16(), location, auth) {
                // A browser would change a POST to a GET after 301 and 302, but that would lose the
                // message. So the method and body are always kept.
                (301 | 302 | 307 | 308, Some(target), _)
                    if redirects < MAX_REDIRECTS && is_http(&target) =>
                {
                    url = target;
                    redirects += 1;
                }
                (300..=399, Some(target), _) => {
                    let target = self.url_secrets.hide_in_url(target.as_str());
                    let reason = if redirects == MAX_REDIRECTS {
                        "the redirects never end"
                    } else {
                        "that cannot be followed"
                    };
                    return Err(HttpError::other(format!(
                        "{error}, pointing to {target}; {reason}"
                    )));
                }
                (401 | 403, _, Some(auth))
                    if fetch.may_log_in() && (status == 401 || challenge.is_some()) =>
                {
                    let login = auth.challenged(AuthChallenge {
                        status: status.as_u16(),
                        header: challenge,
                        token,
                        earlier_refusals: refusals,
                    });
                    if let Some(Err(reason)) =
                        fetch.message.abandoned.run_until_cancelled(login).await
                    {
                        return Err(error.unauthorized(&reason));
                    }
                    refusals += 1;
                }
                (401, ..) if !is_own_origin => {
                    return Err(error.unauthorized(
                        "It came from another origin, which is sent no credentials; connect to \
                         that URL itself.",
                    ));
                }
                (401, ..) => {
                    return Err(
                        error.unauthorized("Check the credentials in the Authorization header.")
                    );
                }
                _ => {
                    return Err(HttpError {
                        session_expired: had_session && status == StatusCode::NOT_FOUND,
                        ..error
                    });
                }
            }
        }
    }

    /// Starts one recorded HTTP exchange. `number` is the client's number for the posted request.
    async fn send(&self, request: Request, number: Option<u64>) -> Result<LiveExchange, HttpError> {
        let recorded_url = if *request.url() == self.endpoint.url {
            self.endpoint.shown()
        } else {
            self.url_secrets.hide_in_url(request.url().as_str())
        };
        let secrets = self.url_secrets.clone().and_in_headers(request.headers());
        ExchangeReporter::new(self.reports.clone(), self.recorder.next_exchange_number())
            .send(&self.client, request, recorded_url, secrets, number)
            .await
    }

    /// Builds the request for `url`, which differs from `fetch.url` after a redirect.
    fn build_request(&self, fetch: &FetchRequest, url: &Url, token: Option<&str>) -> Request {
        let mut request = Request::new(fetch.method.clone(), url.clone());
        let headers = request.headers_mut();
        let mut set = |name: &str, value: &str| {
            if let (Ok(name), Ok(value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            {
                headers.insert(name, value);
            }
        };
        set("user-agent", USER_AGENT);
        // Without this header the server may use any compression, and mcptick cannot read them all.
        set("accept-encoding", "identity");
        match fetch.method {
            Method::POST => {
                set("content-type", "application/json");
                set("accept", "application/json, text/event-stream");
            }
            Method::GET => set("accept", "text/event-stream"),
            _ => {}
        }
        if let Some(revision) = fetch.message.revision {
            set("mcp-protocol-version", revision.as_str());
        }
        for (name, value) in &fetch.message.mirrored {
            set(name, &mirrored::encode(value));
        }
        if let Some(id) = fetch.last_event_id {
            set("last-event-id", id);
        }
        if let Some(token) = token {
            set("authorization", &format!("Bearer {token}"));
        }
        if let Some(session) = self.session_for(fetch)
            && session.origin == url.origin()
        {
            headers.insert(SESSION_ID, session.id);
        }
        if url.origin() == self.endpoint.url.origin() {
            headers.extend(self.endpoint.headers.clone());
        }
        if fetch.method == Method::POST {
            *request.body_mut() = Some(fetch.message.body.clone().into());
        }
        request
    }

    /// The legacy session to which a request belongs.
    fn session_for(&self, fetch: &FetchRequest) -> Option<LegacySessionId> {
        match fetch.message.revision.map(Revision::era) {
            Some(Era::Legacy) => self.session.lock().clone(),
            // During the handshake, everything except `initialize` itself belongs to the offered
            // session. This includes a GET that resumes the answer to `initialize`.
            None if fetch.posted_request().is_none() => self.offered_session.lock().clone(),
            _ => None,
        }
    }
}

fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// All values of the header `name`, joined by commas.
fn joined_values(headers: &HeaderMap, name: HeaderName) -> Option<String> {
    let values: Vec<_> = headers
        .get_all(name)
        .iter()
        .map(|value| String::from_utf8_lossy(value.as_bytes()))
        .collect();
    if values.is_empty() {
        None
    } else {
        Some(values.join(", "))
    }
}
