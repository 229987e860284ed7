//! What a recording says about the start of its host.

use serde::{Deserialize, Serialize};

use super::time::StartTime;
use crate::platform::inspect::facts::is_default;

/// One start of a host: the `launch` key of a header, and the keys of a `launch` event.
///
/// It holds no argument and no variable of the host, because those may be secrets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LaunchFacts {
    /// The same in every recording of this start of the host.
    pub(crate) id: String,
    /// When the host's process started. That may be long before the host started this server.
    pub(crate) started: StartTime,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pid: Option<u32>,
    /// The host's name on mcptick's command line, if its program is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) host: Option<String>,
    /// The servers that `mcptick run` put behind a proxy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) servers: Vec<String>,
    /// The servers that `mcptick run` left without a proxy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) direct: Vec<String>,
    /// The user told the host to wait longer for this server before the first turn, as with Claude
    /// Code's `--mcp-config` or Codex's `required = true`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) waits_longer: bool,
    /// Whether the host had its first prompt when it started, if its command line shows that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) prompt_at_start: Option<bool>,
    /// How long the first turn waits for servers, if the user has set that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) first_turn_wait_ms: Option<u64>,
    /// The host's limit for this server's start, if the user has set one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) start_limit_ms: Option<u64>,
    /// The host's limit for a tool call to this server, if the user has set one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool_limit_ms: Option<u64>,
}
