//! The hosts that mcptick knows, and their names.

use std::fmt;
use std::str::FromStr;

use crate::text;

/// A host that mcptick knows. It displays as the name that its makers use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum HostId {
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Copilot,
    Cursor,
    Gemini,
    Opencode,
    VsCode,
    Windsurf,
    Zed,
}

impl HostId {
    pub(crate) const ALL: [Self; 10] = [
        Self::ClaudeCode,
        Self::ClaudeDesktop,
        Self::Codex,
        Self::Copilot,
        Self::Cursor,
        Self::Gemini,
        Self::Opencode,
        Self::VsCode,
        Self::Windsurf,
        Self::Zed,
    ];

    /// The name on mcptick's command line, as in `--as claude-code`.
    pub(crate) const fn cli_name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::ClaudeDesktop => "claude-desktop",
            Self::Codex => "codex",
            Self::Copilot => "copilot",
            Self::Cursor => "cursor",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::VsCode => "vscode",
            Self::Windsurf => "windsurf",
            Self::Zed => "zed",
        }
    }

    /// The name in a sentence.
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Codex => "Codex",
            Self::Copilot => "Copilot CLI",
            Self::Cursor => "Cursor",
            Self::Gemini => "Gemini CLI",
            Self::Opencode => "opencode",
            Self::VsCode => "VS Code",
            Self::Windsurf => "Windsurf",
            Self::Zed => "Zed",
        }
    }
}

impl fmt::Display for HostId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name on the command line that is not the name of a host.
#[derive(Debug)]
pub(crate) struct UnknownHost(String);

impl fmt::Display for UnknownHost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names = HostId::ALL.map(HostId::cli_name).join(", ");
        let name = text::shorten(&self.0, 60);
        write!(f, "{name:?} is not a known host; use one of {names}")
    }
}

impl std::error::Error for UnknownHost {}

impl FromStr for HostId {
    type Err = UnknownHost;

    fn from_str(name: &str) -> Result<Self, UnknownHost> {
        Self::ALL
            .into_iter()
            .find(|host| host.cli_name().eq_ignore_ascii_case(name))
            .ok_or_else(|| UnknownHost(name.to_owned()))
    }
}
