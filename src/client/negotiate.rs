//! Agreeing on a revision with servers of either era, including those that the probe kills.

use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, Exchange, Log};
use super::{ConnectError, Era, Options, Protocol, Reply, Request, Revision, RpcError};
use crate::transport::Dial;
use crate::wire::{Json, code, meta};

const DISCOVER: &str = "server/discover";
const INITIALIZE: &str = "initialize";

/// How long a server may sit on the probe. It counts from when the server reads the probe, so a
/// slow start is not taken for silence.
const PROBE_PATIENCE: Duration = Duration::from_secs(2);

/// What a server said about itself. The strings are a peer's text: escape them before printing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerInfo {
    /// The revision in force.
    pub revision: Revision,
    /// Its name, if it gave one.
    pub name: Option<String>,
    /// Its version, if it gave one.
    pub version: Option<String>,
    /// Its whole answer to `initialize` or `server/discover`, with capabilities and instructions.
    pub greeting: Reply,
}

impl ServerInfo {
    fn new(revision: Revision, greeting: Reply) -> Self {
        let info =
            greeting.get("serverInfo").or_else(|| greeting.get("_meta")?.get(meta::SERVER_INFO));
        let field = |key| info?.get_string(key).map(Into::into);
        Self { revision, name: field("name"), version: field("version"), greeting }
    }

    /// Whether it declared a capability, given as a path such as `["tools", "listChanged"]`.
    pub fn supports(&self, path: &[&str]) -> bool {
        let found = path.iter().fold(self.greeting.get("capabilities"), |json, key| json?.get(key));
        found.is_some_and(|json| json.is_object() || json.is_true())
    }
}

/// Connects within the connect budget. On failure the server is shut down before this returns.
pub(super) async fn connect(
    server: &dyn Dial,
    options: &Options,
    log: &Log,
    abort: &CancellationToken,
) -> Result<(Connection, ServerInfo), ConnectError> {
    let connection = Connection::open(server, log).map_err(ConnectError::Spawn)?;
    let mut negotiation = Negotiation { server, options, connection };
    let budget = options.connect_timeout.unwrap_or(Duration::MAX);
    let result =
        match abort.run_until_cancelled(tokio::time::timeout(budget, negotiation.run())).await {
            Some(Ok(result)) => result,
            Some(Err(_)) => {
                let was_listening = negotiation.connection.listening().is_cancelled();
                Err(ConnectError::TimedOut { after: budget, was_listening })
            }
            None => Err(ConnectError::Interrupted),
        };
    match result {
        Ok(info) => {
            tracing::debug!(revision = %info.revision, "connected");
            Ok((negotiation.connection, info))
        }
        Err(error) => {
            negotiation.connection.close().await;
            Err(error)
        }
    }
}

struct Negotiation<'a> {
    server: &'a dyn Dial,
    options: &'a Options,
    connection: Connection,
}

type Answer = Result<Reply, RpcError>;

impl Negotiation<'_> {
    async fn run(&mut self) -> Result<ServerInfo, ConnectError> {
        let protocol = self.options.protocol;
        let Some(modern) = protocol.newest(Era::Modern) else {
            return self
                .initialize(protocol.newest(Era::Legacy).unwrap_or(Revision::V2025_11_25))
                .await;
        };
        let mut probe = self.send_probe(modern);
        let Some(legacy) = protocol.newest(Era::Legacy) else {
            let answer = probe.answer().await.map_err(ConnectError::Lost)?;
            return self.follow_probe(answer, modern).await;
        };
        match self.detect(probe, modern, legacy).await {
            // A server that died without reading the probe did not die of it.
            Err(ConnectError::Lost(loss)) if self.connection.listening().is_cancelled() => {
                tracing::debug!(exit = ?loss.exit, "the probe broke the server; starting it again");
                self.connection.close().await;
                let respawned = Connection::open(self.server, self.connection.log());
                self.connection = respawned.map_err(ConnectError::Spawn)?;
                self.initialize(legacy).await
            }
            result => result,
        }
    }

    /// Finds the era of a server that may speak either.
    async fn detect(
        &self,
        mut probe: Exchange,
        modern: Revision,
        legacy: Revision,
    ) -> Result<ServerInfo, ConnectError> {
        let budget = self.options.connect_timeout.unwrap_or(Duration::MAX);
        let patience = async {
            self.connection.listening().cancelled().await;
            sleep(PROBE_PATIENCE.min(budget / 3)).await;
        };
        let answer = tokio::select! {
            biased;
            answer = probe.answer() => Some(answer.map_err(ConnectError::Lost)?),
            () = patience => None,
        };
        let was_silent = answer.is_none();
        if let Some(answer) = answer.filter(|answer| offered(answer).is_some()) {
            return self.follow_probe(answer, modern).await;
        }
        // If `initialize` succeeds it has chosen the legacy era, even should the probe succeed too.
        let refusal = match self.initialize(legacy).await {
            Err(ConnectError::Refused { error, .. }) => error,
            result => return result,
        };
        let sounds_modern = refusal.code == Some(code::UNSUPPORTED_VERSION);
        if !was_silent && sounds_modern {
            probe = self.send_probe(modern);
        }
        let answer = match (sounds_modern, was_silent) {
            (true, _) => Some(probe.answer().await),
            (false, true) => tokio::time::timeout(PROBE_PATIENCE, probe.answer()).await.ok(),
            (false, false) => None,
        };
        match answer.and_then(Result::ok).filter(|answer| offered(answer).is_some()) {
            Some(answer) => self.follow_probe(answer, modern).await,
            None => Err(ConnectError::Refused { method: INITIALIZE, error: refusal }),
        }
    }

    /// Goes on with the newest revision that the answer to a probe offers.
    async fn follow_probe(
        &self,
        mut answer: Answer,
        asked: Revision,
    ) -> Result<ServerInfo, ConnectError> {
        // A refusal may name the very revision that it refused; that earns one retry.
        if answer.is_err()
            && self.choose(&answer).is_some_and(|revision| revision.era() == Era::Modern)
        {
            answer = self.send_probe(asked).answer().await.map_err(ConnectError::Lost)?;
        }
        match (self.choose(&answer), offered(&answer), answer) {
            (Some(revision), ..) if revision.era() == Era::Legacy => {
                self.initialize(revision).await
            }
            (Some(revision), _, Ok(greeting)) => {
                self.connection.enter(Era::Modern);
                Ok(ServerInfo::new(revision, greeting))
            }
            (Some(_), _, Err(error)) | (None, None, Err(error)) => {
                Err(ConnectError::Refused { method: DISCOVER, error })
            }
            (None, offered, _) => {
                Err(self.no_common_revision(DISCOVER, offered.unwrap_or_default()))
            }
        }
    }

    async fn initialize(&self, revision: Revision) -> Result<ServerInfo, ConnectError> {
        let request = Request::new(INITIALIZE)
            .with_member("protocolVersion", &Value::from(revision.as_str()))
            .with_member("capabilities", &self.options.capabilities())
            .with_member("clientInfo", &self.options.client_info());
        let mut exchange = self.send(&request);
        self.connection.enter(Era::Legacy);
        let answer = exchange.answer().await.map_err(ConnectError::Lost)?;
        let greeting =
            answer.map_err(|error| ConnectError::Refused { method: INITIALIZE, error })?;

        let named = greeting.get_string("protocolVersion");
        let is_acceptable = |agreed: &Revision| {
            Protocol::Era(Era::Legacy).allows(*agreed) && self.options.protocol.allows(*agreed)
        };
        let Some(agreed) = named.as_deref().and_then(Revision::named).filter(is_acceptable) else {
            return Err(self.no_common_revision(INITIALIZE, named.into_iter().collect()));
        };
        self.connection.notify(&Request::new("notifications/initialized"));
        Ok(ServerInfo::new(agreed, greeting))
    }

    fn send_probe(&self, revision: Revision) -> Exchange {
        self.send(&Request::new(DISCOVER).in_revision(revision, self.options))
    }

    fn send(&self, request: &Request) -> Exchange {
        self.connection.request(self.connection.log().next_id(), request)
    }

    fn choose(&self, answer: &Answer) -> Option<Revision> {
        let known = offered(answer)?.into_iter().filter_map(|name| Revision::named(&name));
        known.filter(|revision| self.options.protocol.allows(*revision)).max()
    }

    fn no_common_revision(&self, method: &'static str, offered: Vec<String>) -> ConnectError {
        ConnectError::NoCommonRevision { method, wanted: self.options.protocol, offered }
    }
}

/// The revisions that a modern answer to the probe lists; `None` for a legacy server's answer.
fn offered(answer: &Answer) -> Option<Vec<String>> {
    let list = match answer {
        Ok(result) => Some(result.get("supportedVersions")?),
        Err(error) if error.code == Some(code::UNSUPPORTED_VERSION) => {
            error.data().and_then(|data| data.get("supported"))
        }
        Err(_) => return None,
    };
    Some(list.into_iter().flat_map(Json::items).filter_map(Json::string).map(Into::into).collect())
}
