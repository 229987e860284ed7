//! Who the client and the server say they are, and which revision they speak.

use super::{EventId, History, MessageId};
use crate::protocol::{DISCOVER, Era, INITIALIZE, Json, Revision, meta};
use crate::text;

/// The most characters that are kept of a name or a version.
const MAX_LABEL: usize = 80;

/// What the two peers have said about themselves.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PeerIdentity {
    /// The server's name and version.
    pub(crate) server: Option<String>,
    /// The client's name and version.
    pub(crate) client: Option<String>,
    /// The revision as the peers wrote it, so it may be one that mcptick does not know.
    pub(crate) revision: Option<String>,
    /// The result of `initialize` or `server/discover`, which holds the server's capabilities.
    pub(crate) handshake: Option<MessageId>,
}

impl PeerIdentity {
    /// `None` until the server has accepted a revision.
    pub(crate) fn era(&self) -> Option<Era> {
        self.revision.as_deref().map(era_of_version)
    }

    pub(crate) fn is_modern(&self) -> bool {
        self.era() == Some(Era::Modern)
    }
}

/// The era of a revision, whether mcptick knows the revision or not.
pub(super) fn era_of_version(version: &str) -> Era {
    if Revision::is_modern(version) {
        Era::Modern
    } else {
        Era::Legacy
    }
}

/// Works out a [`PeerIdentity`] from requests and results, and remembers each change.
#[derive(Default)]
pub(super) struct IdentityHistory {
    history: History<PeerIdentity>,
    /// The revision that the last request named. A result confirms it.
    proposed_revision: Option<String>,
}

impl IdentityHistory {
    /// The identity just before the event `end`.
    pub(super) fn before(&self, end: EventId) -> Option<&PeerIdentity> {
        self.history.last_before(end)
    }

    /// The first handshake that was answered from the event `start` up to the event `end`.
    pub(super) fn next_handshake(&self, start: EventId, end: EventId) -> Option<EventId> {
        let earlier = self.history.all_before(start).len();
        let changes = self.history.all_before(end).get(earlier..)?;
        changes
            .iter()
            .filter_map(|(_, identity)| Some(identity.handshake?.event))
            .find(|handshake| *handshake >= start)
    }

    /// Forgets the peers, because a new server process has started.
    pub(super) fn reset(&mut self, event: EventId) {
        self.history.push(event, PeerIdentity::default());
    }

    /// Whether the revision is known. From then on, only a handshake changes the identity.
    pub(super) fn is_settled(&self) -> bool {
        self.history
            .latest()
            .is_some_and(|identity| identity.revision.is_some())
    }

    /// Reads a client's request. `header_version` is its `MCP-Protocol-Version` header.
    pub(super) fn on_request(
        &mut self,
        event: EventId,
        params: Option<Json>,
        header_version: Option<&str>,
    ) {
        if self.is_settled() {
            return;
        }
        let [info, request_meta] =
            params.map_or([None; 2], |params| params.pick(["clientInfo", "_meta"]));
        let [meta_info, revision] = request_meta.map_or([None; 2], |json| {
            json.pick([meta::CLIENT_INFO, meta::PROTOCOL_VERSION])
        });
        self.proposed_revision = revision
            .and_then(label)
            .or_else(|| header_version.map(shortened));
        if let Some(client) = info.or(meta_info).and_then(name_and_version) {
            self.update(event, |identity| identity.client = Some(client));
        }
    }

    /// Reads the server's result for a request with this method.
    pub(super) fn on_result(&mut self, message: MessageId, method: &str, result: Json) {
        let is_handshake = matches!(method, INITIALIZE | DISCOVER);
        if !is_handshake && self.is_settled() {
            return;
        }
        let [info, agreed, result_meta] = result.pick(["serverInfo", "protocolVersion", "_meta"]);
        let server = info
            .or_else(|| result_meta?.get(meta::SERVER_INFO))
            .and_then(name_and_version);
        let revision = agreed
            .and_then(label)
            .or_else(|| self.proposed_revision.clone());
        self.update(message.event, |identity| {
            if server.is_some() {
                identity.server = server;
            }
            if revision.is_some() {
                identity.revision = revision;
            }
            if is_handshake {
                identity.handshake = Some(message);
            }
        });
    }

    fn update(&mut self, event: EventId, change: impl FnOnce(&mut PeerIdentity)) {
        let mut identity = self.history.latest().cloned().unwrap_or_default();
        change(&mut identity);
        if self.history.latest() != Some(&identity) {
            self.history.push(event, identity);
        }
    }
}

fn shortened(label: &str) -> String {
    text::shorten(label, MAX_LABEL).into_owned()
}

fn label(json: Json) -> Option<String> {
    Some(shortened(&json.string()?))
}

/// Reads a `clientInfo` or `serverInfo` object.
pub(super) fn name_and_version(info: Json) -> Option<String> {
    let name = label(info.get("name")?)?;
    let version = info.get("version").and_then(label).unwrap_or_default();
    Some(format!("{name} {version}").trim_end().to_owned())
}
