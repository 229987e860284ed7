//! How each host's config files are written.

use crate::analysis::hosts::HostId;
use crate::config::tree::ConfigFormat;

/// The shape of one host's config files.
#[derive(Clone, Copy)]
pub(in crate::config) struct HostDialect {
    /// `None` for mcptick's own file.
    pub(in crate::config) host: Option<HostId>,
    pub(in crate::config) format: ConfigFormat,
    /// The key that holds the servers.
    pub(in crate::config) key: &'static str,
    pub(in crate::config) variables: VariableSyntax,
    /// Whether a later definition changes only the keys that it has. Otherwise it replaces the
    /// whole entry.
    pub(in crate::config) merges_keys: bool,
    /// The keys that disable an entry, each with the value that does so.
    pub(in crate::config) off_switches: &'static [(&'static str, bool)],
    /// The keys of an entry that other hosts read, and this host does not.
    pub(in crate::config) ignored_keys: &'static [&'static str],
}

/// How a host writes variables. Text that the host would not expand stays as it is.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::config) enum VariableSyntax {
    None,
    /// `${VAR}` and `${VAR:-default}`
    Braced,
    /// `${VAR}`, `${VAR:-default}` and `$VAR`
    Shell,
    /// `${env:VAR}`, `${input:id}`, `${workspaceFolder}` and similar names, and a leading `~`
    Editor,
    /// `${env:VAR}` and `${file:PATH}`
    Windsurf,
    /// `{env:VAR}` and `{file:PATH}`
    Opencode,
}

impl HostDialect {
    pub(in crate::config) fn of(host: Option<HostId>) -> Self {
        let usual = Self {
            host,
            format: ConfigFormat::Json,
            key: "mcpServers",
            variables: VariableSyntax::None,
            merges_keys: false,
            off_switches: &[("disabled", true), ("enabled", false)],
            ignored_keys: &[],
        };
        match host {
            None => Self {
                format: ConfigFormat::Toml,
                key: "servers",
                variables: VariableSyntax::Braced,
                ..usual
            },
            Some(HostId::ClaudeCode) => Self {
                variables: VariableSyntax::Braced,
                off_switches: &[],
                ignored_keys: &["cwd", "envFile"],
                ..usual
            },
            Some(HostId::ClaudeDesktop) => Self {
                ignored_keys: &["cwd", "envFile"],
                ..usual
            },
            Some(HostId::Codex) => Self {
                format: ConfigFormat::Toml,
                key: "mcp_servers",
                merges_keys: true,
                off_switches: &[("enabled", false)],
                ignored_keys: &["envFile"],
                ..usual
            },
            Some(HostId::Copilot) => Self {
                variables: VariableSyntax::Shell,
                ..usual
            },
            Some(HostId::Cursor) => Self {
                variables: VariableSyntax::Editor,
                ..usual
            },
            Some(HostId::Gemini) => Self {
                variables: VariableSyntax::Shell,
                off_switches: &[],
                ignored_keys: &["envFile"],
                ..usual
            },
            Some(HostId::Opencode) => Self {
                key: "mcp",
                variables: VariableSyntax::Opencode,
                merges_keys: true,
                ..usual
            },
            Some(HostId::VsCode) => Self {
                key: "servers",
                variables: VariableSyntax::Editor,
                ..usual
            },
            Some(HostId::Windsurf) => Self {
                variables: VariableSyntax::Windsurf,
                ..usual
            },
            Some(HostId::Zed) => Self {
                key: "context_servers",
                ..usual
            },
        }
    }

    pub(in crate::config) fn is(&self, host: HostId) -> bool {
        self.host == Some(host)
    }
}
