//! The settings with which Claude Code decides whether a server may start.
//!
//! `--mcp-config` and a changed command would both get round those decisions, so `run` must not
//! touch a server that they could concern.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::overlay::HostCommand;
use crate::text;

/// Where an administrator's settings are, on Linux, macOS and Windows.
const MANAGED_DIRECTORIES: [&str; 3] = [
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
    r"C:\Program Files\ClaudeCode",
];
const POLICY_KEYS: [&str; 3] = [
    "allowedMcpServers",
    "deniedMcpServers",
    "disableSideloadFlags",
];

pub(super) struct ClaudeSettings {
    /// The content of every settings file.
    layers: Vec<Value>,
    /// The user has told Claude Code to trust this project. Before that, its files approve nothing.
    is_trusted: bool,
    pub(super) has_server_policy: bool,
}

impl ClaudeSettings {
    pub(super) fn read(command: &HostCommand) -> Self {
        let context = &command.context;
        let state = read_json(&context.claude_file().unwrap_or_default());
        let user = context.claude_directory().unwrap_or_default();
        let directory = context.directory.as_path();
        let root = context.repository_root().unwrap_or(directory);

        let mut files = vec![
            user.join("settings.json"),
            user.join("remote-settings.json"),
        ];
        for project in [directory, root] {
            files.push(project.join(".claude/settings.json"));
            files.push(project.join(".claude/settings.local.json"));
        }
        let mut has_managed_servers = false;
        for managed in MANAGED_DIRECTORIES.map(Path::new) {
            has_managed_servers |= managed.join("managed-mcp.json").exists();
            files.push(managed.join("managed-settings.json"));
            let more = fs::read_dir(managed.join("managed-settings.d"))
                .into_iter()
                .flatten();
            files.extend(more.flatten().map(|entry| entry.path()));
        }
        let mut layers: Vec<_> = files.iter().map(|file| read_json(file)).collect();
        for given in command.values(&["--settings"]) {
            layers.push(serde_json::from_str(given).unwrap_or_else(|_| read_json(given.as_ref())));
        }
        let project = &state["projects"][context.claude_project()];
        layers.push(project.clone());
        let has_policy = |layer: &Value| POLICY_KEYS.iter().any(|key| layer.get(key).is_some());
        Self {
            is_trusted: project["hasTrustDialogAccepted"] == true,
            has_server_policy: has_managed_servers || layers.iter().any(has_policy),
            layers,
        }
    }

    /// Whether the user has approved this server of `.mcp.json`.
    pub(super) fn approves(&self, name: &str) -> bool {
        let approves = |layer: &Value| {
            let listed = layer["enabledMcpjsonServers"].as_array();
            layer["enableAllProjectMcpServers"] == true
                || listed.is_some_and(|names| names.iter().any(|other| other == name))
        };
        self.is_trusted && self.layers.iter().any(approves)
    }
}

/// `Null` for a file that is missing or not valid, which Claude Code skips too.
fn read_json(path: &Path) -> Value {
    // Opening a named pipe would block.
    if !path.is_file() {
        return Value::Null;
    }
    let bytes = fs::read(path).unwrap_or_default();
    serde_json::from_str(&text::decode_file(&bytes).unwrap_or_default()).unwrap_or_default()
}
