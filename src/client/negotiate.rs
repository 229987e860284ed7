//! Agreeing on a revision with a server of either era.
//!
//! The client first sends `server/discover`, called the *probe* here. A modern server answers it. A
//! legacy server may refuse it, ignore it or crash on it, and then gets `initialize`.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connection::{ClientConnection, RequestHandle};
use super::error::{CallError, ConnectError, Loss};
use super::log::{ClientLog, HANDSHAKE_CALL};
use super::options::{Options, Protocol};
use super::reply::{Reply, RpcError, strings_in};
use super::request::Request;
use super::stopwatch::Stopwatch;
use crate::protocol::{DISCOVER, Era, INITIALIZE, INITIALIZED, Revision, code, meta};
use crate::recording::{EventSource, Marker, TransportKind};
use crate::transport::lasting::LastingSession;
use crate::transport::{Connector, HttpError};

/// How long a server may take to answer the probe. The time counts from when the server reads the
/// probe, so that a slow start is not mistaken for silence.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

/// What a server said about itself. The strings are a peer's text: escape them before printing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerInfo {
    /// The revision that was agreed.
    pub revision: Revision,
    /// The server's name, if it gave one.
    pub name: Option<String>,
    /// The server's version, if it gave one.
    pub version: Option<String>,
    /// The whole result of `initialize` or `server/discover`, with capabilities and instructions.
    pub greeting: Reply,
}

impl ServerInfo {
    fn new(revision: Revision, greeting: Reply) -> Self {
        let info = greeting
            .get("serverInfo")
            .or_else(|| greeting.get("_meta")?.get(meta::SERVER_INFO));
        let field = |key| info?.get_string(key).map(Into::into);
        Self {
            revision,
            name: field("name"),
            version: field("version"),
            greeting,
        }
    }

    /// Whether the server declared a capability, given as a path such as `["tools", "listChanged"]`.
    pub fn supports(&self, path: &[&str]) -> bool {
        self.greeting
            .get("capabilities")
            .and_then(|capabilities| capabilities.at(path))
            .is_some_and(|value| value.is_object() || value.is_true())
    }
}

/// Connects within the connect timeout. On failure the server is shut down before this returns.
pub(super) async fn connect(
    server: &dyn Connector,
    options: &Arc<Options>,
    log: &ClientLog,
    abort: &CancellationToken,
) -> Result<(ClientConnection, ServerInfo), ConnectError> {
    if let Some(session) = server.as_lasting() {
        let joined = abort.run_until_cancelled(join(session, options, log)).await;
        return joined.unwrap_or(Err(ConnectError::Interrupted));
    }
    let mut connection =
        ClientConnection::open(server, options, log).map_err(ConnectError::Spawn)?;
    let mut clock = Stopwatch::start(&log.pauses, HANDSHAKE_CALL);
    let result = tokio::select! {
        biased;
        () = abort.cancelled() => {
            log.record(Marker::Interrupted);
            Some(Err(ConnectError::Interrupted))
        }
        result = negotiate_with_retry(server, &mut connection) => Some(result),
        () = clock.expired(options.connect_timeout) => None,
    };
    match result.unwrap_or_else(|| Err(timeout_error(&connection))) {
        Ok(info) => {
            tracing::debug!(revision = %info.revision, "connected");
            Ok((connection, info))
        }
        Err(error) => {
            connection.close().await;
            Err(error)
        }
    }
}

/// Joins a lasting session, whose own process has made the handshake.
async fn join(
    session: &LastingSession,
    options: &Arc<Options>,
    log: &ClientLog,
) -> Result<(ClientConnection, ServerInfo), ConnectError> {
    let joined = session.join(options.connect_timeout).await;
    let joined = joined.map_err(ConnectError::Session)?;
    let welcome = joined.welcome;
    let revision = Revision::named(&welcome.revision);
    let Some(revision) = revision.filter(|revision| options.protocol.allows(*revision)) else {
        let name = session.name();
        let wanted = options.protocol;
        return Err(ConnectError::Session(format!(
            "session {name} speaks {}, which protocol {wanted} does not allow; start a session \
             with --protocol {wanted}",
            welcome.revision
        )));
    };
    log.record_through(joined.markers);
    let connection = ClientConnection::on_link(joined.link, welcome.transport, options, log);
    connection.set_era(revision.era(), Some(revision));
    let greeting = Reply::from_text(&welcome.greeting);
    Ok((connection, ServerInfo::new(revision, greeting)))
}

fn timeout_error(connection: &ClientConnection) -> ConnectError {
    ConnectError::TimedOut {
        after: connection.options().connect_timeout.unwrap_or_default(),
        was_listening: connection.is_server_listening(),
        clues: connection.clues(),
    }
}

/// Starts a new legacy session in the same `revision`, after the previous session has expired.
pub(super) async fn renew(
    connection: &ClientConnection,
    revision: Revision,
) -> Result<(), CallError> {
    let negotiator = RevisionNegotiator { connection };
    let mut clock = Stopwatch::start(&connection.log().pauses, HANDSHAKE_CALL);
    let result = tokio::select! {
        result = negotiator.initialize(revision) => result,
        () = clock.expired(connection.options().connect_timeout) => Err(timeout_error(connection)),
    };
    let problem = match result {
        Ok(info) if info.revision == revision => return Ok(()),
        Ok(info) => format!("the new session has another revision, {}", info.revision),
        Err(ConnectError::Refused { error, .. }) => return Err(CallError::Rpc(error)),
        Err(ConnectError::Http(error)) => return Err(CallError::Http(error)),
        Err(error) => format!("renewing it failed: {error}"),
    };
    Err(CallError::Http(HttpError::other(format!(
        "the session expired, and {problem}"
    ))))
}

/// Negotiates. In two cases it replaces `connection` and tries once more, with `initialize` only: a
/// URL may be an HTTP+SSE endpoint, and a process may have crashed on the probe.
async fn negotiate_with_retry(
    server: &dyn Connector,
    connection: &mut ClientConnection,
) -> Result<ServerInfo, ConnectError> {
    let options = connection.options().clone();
    let log = connection.log().clone();
    record_transport(&log, server.kind());
    let first_error = match (RevisionNegotiator { connection }).negotiate().await {
        Ok(info) => return Ok(info),
        Err(error) => error,
    };
    let Some(legacy) = options.protocol.newest(Era::Legacy) else {
        return Err(first_error);
    };
    // A server that exited before it read the probe did not crash on the probe.
    let may_have_crashed_on_probe = matches!(first_error, ConnectError::Lost(_))
        && server.kind() == TransportKind::Stdio
        && options.protocol == Protocol::Auto
        && connection.is_server_listening();
    let fallback = server.fallback();
    let retry_server = match &fallback {
        Some(fallback) if may_be_sse_endpoint(&first_error) => &**fallback,
        _ if may_have_crashed_on_probe => server,
        _ => return Err(first_error),
    };
    tracing::debug!(
        transport = retry_server.kind().name(),
        "trying again, with initialize only"
    );
    connection.close().await;
    record_transport(&log, retry_server.kind());
    *connection =
        ClientConnection::open(retry_server, &options, &log).map_err(ConnectError::Spawn)?;
    match (RevisionNegotiator { connection }).initialize(legacy).await {
        // The URL is not an SSE endpoint either, so the first error is the one to report.
        Err(ConnectError::Lost(Loss {
            cause: Some(cause), ..
        })) if cause.status.is_some_and(|status| status != 401) => {
            record_transport(&log, server.kind());
            Err(first_error)
        }
        result => result,
    }
}

/// Records which of the two HTTP transports is in use from now on.
fn record_transport(log: &ClientLog, transport: TransportKind) {
    if transport != TransportKind::Stdio {
        log.recorder()
            .record(EventSource::Recorder, Marker::Transport { transport });
    }
}

/// Whether a POST was refused in the way that the endpoint of an HTTP+SSE server refuses it.
fn may_be_sse_endpoint(error: &ConnectError) -> bool {
    let status = match error {
        ConnectError::Http(error) => error.status,
        ConnectError::Refused { error, .. } if !has_modern_error_code(error) => error.http_status,
        _ => None,
    };
    matches!(status, Some(400 | 404 | 405))
}

/// The server's result or error for `server/discover` or `initialize`.
type HandshakeResponse = Result<Reply, RpcError>;

/// Waits for the response to a request of the handshake. Fails if no response can come.
async fn response_to(request: &mut RequestHandle) -> Result<HandshakeResponse, ConnectError> {
    match request.response().await {
        Ok(reply) => Ok(Ok(reply)),
        Err(CallError::Rpc(error)) => Ok(Err(error)),
        Err(CallError::Http(error)) => Err(ConnectError::Http(error)),
        Err(CallError::Lost(loss)) => Err(ConnectError::Lost(loss)),
        Err(_) => Err(ConnectError::Lost(Loss::default())),
    }
}

/// Carries out the handshake on one connection.
struct RevisionNegotiator<'a> {
    connection: &'a ClientConnection,
}

impl RevisionNegotiator<'_> {
    fn options(&self) -> &Options {
        self.connection.options()
    }

    async fn negotiate(&self) -> Result<ServerInfo, ConnectError> {
        let protocol = self.options().protocol;
        match (protocol.newest(Era::Modern), protocol.newest(Era::Legacy)) {
            // HTTP+SSE is older than the probe, which could only break some of its servers.
            (Some(modern), Some(legacy)) if self.connection.transport() != TransportKind::Sse => {
                self.detect_era(modern, legacy).await
            }
            (Some(modern), None) => {
                let response = response_to(&mut self.send_probe(modern)).await?;
                self.continue_after_probe(response, modern).await
            }
            (_, legacy) => {
                self.initialize(legacy.unwrap_or(Revision::V2025_11_25))
                    .await
            }
        }
    }

    /// Negotiates with a server that may speak either era.
    async fn detect_era(
        &self,
        modern: Revision,
        legacy: Revision,
    ) -> Result<ServerInfo, ConnectError> {
        let mut probe = self.send_probe(modern);
        let first_response = tokio::select! {
            biased;
            response = response_to(&mut probe) => Some(response),
            () = self.probe_timeout() => None,
        };
        let was_silent = first_response.is_none();
        match first_response {
            Some(Ok(response)) if proves_modern_server(&response) => {
                return self.continue_after_probe(response, modern).await;
            }
            // Over HTTP a legacy server may refuse the probe with any status or body.
            Some(Err(ConnectError::Http(error))) if error.is_about_the_message() => {}
            Some(Err(error)) => return Err(error),
            Some(Ok(_)) | None => {}
        }

        // If `initialize` succeeds, the era is legacy, even if the probe succeeds later.
        let refusal = match self.initialize(legacy).await {
            Err(ConnectError::Refused { error, .. }) => error,
            result => return result,
        };

        // The server refused `initialize`. It may be a modern server that was only slow.
        let second_response = if refusal.code == Some(code::UNSUPPORTED_VERSION) {
            if !was_silent {
                probe = self.send_probe(modern);
            }
            Some(response_to(&mut probe).await)
        } else if was_silent {
            timeout(PROBE_TIMEOUT, response_to(&mut probe)).await.ok()
        } else {
            None
        };
        match second_response {
            Some(Ok(response)) if proves_modern_server(&response) => {
                self.continue_after_probe(response, modern).await
            }
            _ => Err(ConnectError::Refused {
                method: INITIALIZE,
                error: refusal,
            }),
        }
    }

    /// Ends when the probe has been unanswered for so long that `initialize` should be tried.
    async fn probe_timeout(&self) {
        let third_of_timeout = self.options().connect_timeout.map(|timeout| timeout / 3);
        let after_reading = async {
            self.connection.server_listening().await;
            sleep(PROBE_TIMEOUT.min(third_of_timeout.unwrap_or(Duration::MAX))).await;
        };
        // Over HTTP only a response shows that the probe was read, and there may never be one.
        let is_http = self.connection.transport() == TransportKind::Http;
        let mut clock = Stopwatch::start(&self.connection.log().pauses, HANDSHAKE_CALL);
        tokio::select! {
            biased;
            () = after_reading => {}
            () = clock.expired(third_of_timeout), if is_http => {}
        }
    }

    /// Continues with the newest allowed revision that the `response` to a probe offers.
    async fn continue_after_probe(
        &self,
        mut response: HandshakeResponse,
        probed: Revision,
    ) -> Result<ServerInfo, ConnectError> {
        // An error may list the same revision that it refused. Then the probe is sent once more.
        let chosen_era = self.choose_revision(&response).map(Revision::era);
        if response.is_err() && chosen_era == Some(Era::Modern) {
            response = response_to(&mut self.send_probe(probed)).await?;
        }
        let refused = |error| ConnectError::Refused {
            method: DISCOVER,
            error,
        };
        let Some(revision) = self.choose_revision(&response) else {
            return Err(match (offered_revisions(&response), response) {
                (None, Err(error)) => refused(error),
                (offered, _) => self.no_common_revision(DISCOVER, offered.unwrap_or_default()),
            });
        };
        if revision.era() == Era::Legacy {
            return self.initialize(revision).await;
        }
        let result = response.map_err(refused)?;
        self.connection.set_era(Era::Modern, Some(revision));
        Ok(ServerInfo::new(revision, result))
    }

    /// The legacy handshake, which asks for `revision`.
    async fn initialize(&self, revision: Revision) -> Result<ServerInfo, ConnectError> {
        let mut request = self.send(&Request::initialize(revision, self.options()), None);
        self.connection.set_era(Era::Legacy, None);
        let response = response_to(&mut request).await?;
        let result = response.map_err(|error| ConnectError::Refused {
            method: INITIALIZE,
            error,
        })?;

        let name = result.get_string("protocolVersion");
        let agreed = match name.as_deref().and_then(Revision::named) {
            Some(agreed)
                if agreed.era() == Era::Legacy && self.options().protocol.allows(agreed) =>
            {
                agreed
            }
            _ => return Err(self.no_common_revision(INITIALIZE, name.into_iter().collect())),
        };
        let initialized = Request::new(INITIALIZED).outgoing(None, Some(agreed));
        self.connection.open_session(initialized).await;
        Ok(ServerInfo::new(agreed, result))
    }

    fn send_probe(&self, revision: Revision) -> RequestHandle {
        let request = Request::new(DISCOVER).in_revision(revision, self.options());
        self.send(&request, Some(revision))
    }

    fn send(&self, request: &Request, revision: Option<Revision>) -> RequestHandle {
        let id = self.connection.log().next_id();
        self.connection
            .send_request(id, HANDSHAKE_CALL, request, revision)
    }

    /// The newest revision that the response to a probe offers and the options allow.
    fn choose_revision(&self, response: &HandshakeResponse) -> Option<Revision> {
        offered_revisions(response)?
            .iter()
            .filter_map(|name| Revision::named(name))
            .filter(|revision| self.options().protocol.allows(*revision))
            .max()
    }

    fn no_common_revision(&self, method: &'static str, offered: Vec<String>) -> ConnectError {
        ConnectError::NoCommonRevision {
            method,
            wanted: self.options().protocol,
            offered,
        }
    }
}

/// Whether the response to a probe is one that no legacy server gives.
fn proves_modern_server(response: &HandshakeResponse) -> bool {
    offered_revisions(response).is_some() || response.as_ref().is_err_and(has_modern_error_code)
}

/// Whether the error has one of the codes that the modern era added.
fn has_modern_error_code(error: &RpcError) -> bool {
    matches!(
        error.code,
        Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION)
    )
}

/// The revisions that the response to a probe lists; `None` if the response is not about revisions.
fn offered_revisions(response: &HandshakeResponse) -> Option<Vec<String>> {
    match response {
        Ok(result) => result.get("supportedVersions").map(strings_in),
        Err(error) => error.supported_revisions(),
    }
}
