//! The default limits of well-known hosts, as of 2026. They move between versions, so a wait only
//! ever "matches" one.

use std::time::Duration;

/// A host or SDK, and how long it waits unless told otherwise.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Host {
    pub(crate) name: &'static str,
    /// Its `clientInfo.name`, if it has a fixed one.
    client_name: Option<&'static str>,
    /// From the start to the first answer.
    pub(crate) start: Option<Duration>,
    /// For the answer to `server/discover`, if that is less.
    pub(crate) probe: Option<Duration>,
    /// For a tool call.
    pub(crate) call: Option<Duration>,
    /// For a tool call that shows no sign of life, on a network and on stdio.
    pub(crate) idle: Option<[Duration; 2]>,
    /// The setting that lengthens a call's limit.
    pub(crate) call_setting: Option<&'static str>,
    /// The limits for a call that earlier versions had.
    pub(super) former_calls: &'static [Duration],
    pub(super) is_sdk: bool,
}

const fn secs(secs: u64) -> Option<Duration> {
    Some(Duration::from_secs(secs))
}

const fn host(name: &'static str, client_name: Option<&'static str>) -> Host {
    Host {
        name,
        client_name,
        start: None,
        probe: None,
        call: None,
        idle: None,
        call_setting: None,
        former_calls: &[],
        is_sdk: false,
    }
}

const CLAUDE_CODE: Host = Host {
    start: secs(30),
    idle: Some([Duration::from_secs(300), Duration::from_secs(1800)]),
    call_setting: Some("MCP_TOOL_TIMEOUT"),
    ..host("Claude Code", Some("claude-code"))
};

pub(crate) const HOSTS: &[Host] = &[
    CLAUDE_CODE,
    Host { start: secs(60), call: secs(240), ..host("Claude Desktop", Some("claude-ai")) },
    Host {
        start: secs(30),
        call: secs(300),
        call_setting: Some("tool_timeout_sec"),
        former_calls: &[Duration::from_secs(60), Duration::from_secs(120)],
        ..host("Codex", Some("codex-mcp-client"))
    },
    Host { call: secs(60), ..host("Cursor's CLI", None) },
    host("VS Code", Some("Visual Studio Code")),
    Host {
        start: secs(600),
        call: secs(600),
        call_setting: Some("timeout"),
        ..host("Gemini CLI", None)
    },
    Host { start: secs(60), call: secs(60), is_sdk: true, ..host("the TypeScript SDK", None) },
    Host { probe: secs(10), is_sdk: true, ..host("the Python SDK", None) },
];

impl Host {
    /// The host behind a client's name and version, as [`crate::session::Identity`] has them.
    pub(crate) fn of(client: &str) -> Option<&'static Self> {
        let is_named =
            |name| client.strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with(' '));
        HOSTS.iter().find(|host| host.client_name.is_some_and(is_named))
    }

    /// When its default ends a wait for a listen to return, if it is known to wait for that.
    pub(crate) fn listen_wait(&self) -> Option<Duration> {
        let budget = self.start.filter(|_| *self == CLAUDE_CODE)?;
        Some(budget.saturating_sub(LISTEN_MARGIN).max(budget / 3))
    }

    /// The `MCP_TIMEOUT` under which it would end that wait after `waited`.
    pub(super) fn budget_behind(&self, waited: Duration) -> Option<Duration> {
        self.listen_wait()?;
        let budget = waited.saturating_add(LISTEN_MARGIN).min(waited.saturating_mul(3));
        // Timers fire a little late, and people set round numbers.
        let round = Duration::from_millis((budget.as_millis() / 500 * 500).try_into().ok()?);
        (budget - round <= Duration::from_millis(250)).then_some(round)
    }
}

/// Claude Code 2.1.258 waits for max(T − 5 s, T/3), where T is `MCP_TIMEOUT`.
const LISTEN_MARGIN: Duration = Duration::from_secs(5);
