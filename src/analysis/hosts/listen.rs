//! Claude Code's wait for the acknowledgement of a listen, which differs between versions.

use std::fmt;
use std::time::Duration;

use super::id::HostId;
use super::version::HostVersion;
use crate::recording::TransportKind;

/// How long Claude Code waits for the acknowledgement of a listen, as measured in one version.
///
/// The wait is max(T − margin, T/3), where T is `MCP_TIMEOUT`. `Display` names the measured version.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ListenLimit {
    version: &'static str,
    margin: Duration,
}

impl ListenLimit {
    /// The default of `MCP_TIMEOUT`.
    const DEFAULT_SETTING: Duration = Duration::from_secs(30);

    /// The limit of a client, by its name and version. `None` if the client is not known to wait.
    pub(crate) fn of(client: &str, transport: TransportKind) -> Option<Self> {
        if HostId::of_client(client) != Some(HostId::ClaudeCode) {
            return None;
        }
        // Without a version, the earlier rule applies, because it also explains a wait on HTTP.
        let version = HostVersion::of_client(client);
        if version.is_none_or(|version| version < HostVersion::CLAUDE_CODE_2_1_358) {
            Some(Self {
                version: "2.1.258",
                margin: Duration::from_secs(5),
            })
        } else if transport == TransportKind::Stdio {
            Some(Self {
                version: "2.1.358",
                margin: Duration::from_secs(3),
            })
        } else {
            None
        }
    }

    /// The wait when `MCP_TIMEOUT` is not set.
    pub(crate) fn default_wait(self) -> Duration {
        self.wait_under(Self::DEFAULT_SETTING)
    }

    fn wait_under(self, setting: Duration) -> Duration {
        setting.saturating_sub(self.margin).max(setting / 3)
    }

    /// The `MCP_TIMEOUT` under which the wait ends after `waited`, if a round number fits.
    pub(crate) fn setting_that_explains(self, waited: Duration) -> Option<Duration> {
        let exact = waited
            .saturating_add(self.margin)
            .min(waited.saturating_mul(3));
        let seconds = exact.saturating_add(Duration::from_millis(500)).as_secs();
        let setting = Duration::from_secs(seconds);
        // The host's timer starts a little before the listen is recorded, and may fire late.
        let fits = self.wait_under(setting).abs_diff(waited) <= Duration::from_millis(300);
        fits.then_some(setting)
    }
}

impl fmt::Display for ListenLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", HostId::ClaudeCode, self.version)
    }
}
