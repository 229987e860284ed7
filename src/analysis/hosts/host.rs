//! The shape of one entry in the table of hosts.

use std::time::Duration;

use super::id::HostId;
use super::limit::{Limit, LimitKind};
use super::source::Fact;
use crate::recording::TransportKind;

/// All that is known of a host, or of an SDK that clients are built on.
#[derive(Debug)]
pub(crate) struct Host {
    /// `None` for an SDK, whose limits the programs that use it often keep.
    pub(crate) id: Option<HostId>,
    pub(crate) name: &'static str,
    /// The values of `clientInfo.name`. A value that ends in `-` is a prefix.
    pub(super) client_names: &'static [Fact<&'static str>],
    /// The commands that start the host.
    pub(super) programs: &'static [&'static str],
    /// The SDK whose limit applies to a request for which the host sets none.
    pub(super) sdk: Option<&'static Host>,
    /// `None` if it is not known how long the host waits for its servers.
    pub(crate) first_turn: Option<Fact<FirstTurnRule>>,
    /// Among the limits for one request, the limit that users usually set comes first.
    pub(crate) limits: &'static [Limit],
    /// The reasons that the host gives in a cancel when a limit has passed.
    pub(crate) timeout_reasons: &'static [Fact<&'static str>],
}

/// How long a host waits for its servers before it first asks the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FirstTurnRule {
    pub(crate) wait: FirstTurnWait,
    /// A setting that makes the host wait longer, and the wait under that setting.
    pub(crate) longer: Option<(&'static str, FirstTurnWait)>,
}

/// The length of a host's wait for one server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FirstTurnWait {
    /// After about this long, the host goes on without the server's tools.
    AtMost(Duration),
    /// The host waits until the server has listed its tools, or until a limit passes.
    UntilReady,
}

impl Host {
    /// Whether `client` is this host. `client` is a name, perhaps with a space and a version.
    pub(super) fn is_client(&self, client: &str) -> bool {
        self.client_names.iter().any(|name| {
            client.strip_prefix(name.value).is_some_and(|rest| {
                name.value.ends_with('-') || rest.is_empty() || rest.starts_with(' ')
            })
        })
    }

    /// The limits of the newest known version.
    fn current_limits(&self) -> impl Iterator<Item = &'static Limit> + use<> {
        let limits = self.limits;
        limits.iter().filter(|limit| !limit.is_in_other_versions)
    }

    /// The shortest default limit of one kind.
    pub(crate) fn limit(
        &self,
        kind: LimitKind,
        transport: TransportKind,
    ) -> Option<&'static Limit> {
        self.current_limits()
            .filter(|limit| limit.kind == kind && limit.applies_on(transport))
            .min_by_key(|limit| limit.length)
    }

    /// The limit that applies to a server's start.
    pub(crate) fn start_limit(&self) -> Option<&'static Limit> {
        [LimitKind::Start, LimitKind::AnyRequest, LimitKind::Probe]
            .into_iter()
            .find_map(|kind| self.current_limits().find(|limit| limit.kind == kind))
    }
}
