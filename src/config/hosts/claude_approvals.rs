//! The settings with which Claude Code decides whether a server may start.
//!
//! Claude Code does not apply them to a server from `--mcp-config`. So `mcptick run` must apply them
//! before it passes a server in that way.

use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use super::context::{HostContext, claude_managed_directory};
use crate::config::file::ConfigFile;
use crate::config::parsed::{ParsedFile, ParsedFiles};
use crate::config::tree::ConfigFormat;

const POLICY_KEYS: [&str; 3] = [
    "allowedMcpServers",
    "deniedMcpServers",
    "disableSideloadFlags",
];

/// What the user and the administrator have decided about the servers of one project.
#[derive(Default)]
pub(crate) struct ClaudeApprovals {
    /// Whether a policy allows or denies servers by their commands and URLs.
    pub(crate) has_server_policy: bool,
    /// Whether the user trusts the project. Before that, no approval counts.
    is_trusted: bool,
    approves_all: bool,
    approved: Vec<String>,
    rejected: Vec<String>,
}

impl ClaudeApprovals {
    /// Reads all settings. Each of `given` is a value of `--settings`: JSON, or the path of a file.
    /// Settings that cannot be read are skipped, as in Claude Code.
    pub(crate) fn read(context: &HostContext, given: &[&str]) -> Self {
        let files = ParsedFiles::default();
        let read = |path| files.optional(Some(path), ConfigFormat::Json);
        let mut approvals = Self {
            has_server_policy: claude_managed_directory().join("managed-mcp.json").exists(),
            ..Self::default()
        };
        for path in settings_files(context) {
            approvals.add(&read(path), &[]);
        }
        for value in given {
            let settings =
                match ParsedFile::new(ConfigFile::of_text("", *value), ConfigFormat::Json) {
                    Ok(inline) if inline.root.members().is_some() => Rc::new(inline),
                    _ => read(context.directory.join(value)),
                };
            approvals.add(&settings, &[]);
        }
        let state = files.optional(context.claude_file(), ConfigFormat::Json);
        let project = context.claude_project();
        approvals.add(&state, &["projects", &project]);
        approvals.is_trusted =
            state.literal_at(&["projects", &project, "hasTrustDialogAccepted"]) == Some("true");
        approvals
    }

    /// Adds the decisions in the table that the keys in `section` lead to.
    fn add(&mut self, file: &ParsedFile, section: &[&str]) {
        let keys = |key| [section, &[key]].concat();
        self.has_server_policy |= POLICY_KEYS
            .into_iter()
            .any(|key| file.root.at(&keys(key)).is_some());
        self.approves_all |= file.literal_at(&keys("enableAllProjectMcpServers")) == Some("true");
        self.approved
            .extend(file.texts_at(&keys("enabledMcpjsonServers")));
        self.rejected
            .extend(file.texts_at(&keys("disabledMcpjsonServers")));
    }

    /// Whether the user has approved this server of `.mcp.json`.
    pub(crate) fn approves(&self, server: &str) -> bool {
        self.is_trusted && (self.approves_all || self.approved.iter().any(|name| name == server))
    }

    /// Whether any setting rejects this server of `.mcp.json`. That wins over an approval.
    pub(crate) fn rejects(&self, server: &str) -> bool {
        self.rejected.iter().any(|name| name == server)
    }
}

/// Every file from which Claude Code may take a decision about servers.
fn settings_files(context: &HostContext) -> Vec<PathBuf> {
    let mut paths = context.claude_settings_files();
    if let Some(directory) = context.claude_directory() {
        paths.push(directory.join("remote-settings.json"));
    }
    if let Some(root) = context.repository_root() {
        paths.push(root.join(".claude/settings.json"));
        paths.push(root.join(".claude/settings.local.json"));
    }
    let managed = claude_managed_directory();
    paths.push(managed.join("managed-settings.json"));
    if let Ok(entries) = fs::read_dir(managed.join("managed-settings.d")) {
        paths.extend(entries.flatten().map(|entry| entry.path()));
    }
    paths
}
