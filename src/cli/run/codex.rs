//! Codex takes single keys of its config as `-c KEY=VALUE`, and keeps the rest of each entry.

use std::path::Path;
use std::{fs, io};

use serde_json::json;

use super::overlay::{HostAdapter, HostCommand, Overlay, ProxiedEntry, Route};
use crate::analysis::hosts::HostId;
use crate::config::{ConfiguredServer, ConfiguredServers, plugins};
use crate::recording::redact;

/// An administrator can list the allowed servers here, by their commands and URLs.
const REQUIREMENTS: &str = "/etc/codex/requirements.toml";

pub(super) struct Codex<'a> {
    command: &'a HostCommand,
    has_server_policy: bool,
    has_profile_with_servers: bool,
}

impl<'a> Codex<'a> {
    pub(super) fn new(command: &'a HostCommand) -> Self {
        let has_servers =
            |path: &Path| fs::read_to_string(path).is_ok_and(|text| text.contains("mcp_servers"));
        let config = command.context.codex_file().unwrap_or_default();
        let profile = command.values(&["-p", "--profile"]).pop();
        Self {
            command,
            has_server_policy: has_servers(REQUIREMENTS.as_ref()),
            has_profile_with_servers: profile.is_some_and(|name| {
                has_servers(&config.with_file_name(format!("{name}.config.toml")))
            }),
        }
    }

    /// Whether the user's own `-c` says how to start or reach the server.
    fn is_overridden(&self, name: &str) -> bool {
        let settings = self.command.values(&["-c", "--config"]);
        settings.iter().any(|setting| {
            let key = setting.split('=').next().unwrap_or_default();
            match key.trim().split('.').collect::<Vec<_>>()[..] {
                ["mcp_servers"] => true,
                ["mcp_servers", server] | ["mcp_servers", server, "command" | "args" | "url"] => {
                    server == name
                }
                _ => false,
            }
        })
    }
}

impl HostAdapter for Codex<'_> {
    fn servers(&self) -> ConfiguredServers {
        let directory = self.command.values(&["-C", "--cd"]).pop();
        let mut found =
            ConfiguredServers::of_host(HostId::Codex, &self.command.context_in(directory));
        let settings = self.command.values(&["-c", "--config"]);
        for server in &mut found.servers {
            let required = format!("mcp_servers.{}.required=true", server.name);
            server.is_required |= settings.contains(&required.as_str());
        }
        found
    }

    fn obstacle(&self, server: &ConfiguredServer) -> Option<String> {
        let reason = if self.has_server_policy {
            "Codex's requirements.toml lists the allowed servers"
        } else if self.command.has_option(&["--ignore-user-config"]) {
            "--ignore-user-config may hide it from Codex"
        } else if self.command.has_option(&["--remote", "--cloud"]) {
            "the session runs in another process"
        } else if self.has_profile_with_servers {
            "the profile may change it"
        } else if server.awaits_trust() {
            "it is in a project that you have not told Codex to trust yet"
        } else if self.is_overridden(&server.name) {
            "a -c on the command line changes it"
        } else if server.name.contains(['.', '=']) {
            "Codex's -c cannot spell its name"
        } else if server.url().is_some_and(|url| redact::url(url) != url) {
            "its URL has a credential, which -c would show in the list of processes"
        } else {
            return None;
        };
        Some(reason.to_owned())
    }

    fn direct_servers(&self) -> Vec<(String, String)> {
        // An entry from `-c` would replace the plugin's, and Codex would then no longer tell the
        // model to which plugin each tool belongs.
        let reason =
            "it is in a plugin, and with a proxy Codex would describe its tools differently";
        let configured = self.servers().servers;
        let mut names = plugins::codex::server_names(&self.command.context);
        names.retain(|name| configured.iter().all(|server| server.name != *name));
        let with_reason = |name| (name, reason.to_owned());
        names.into_iter().map(with_reason).collect()
    }

    fn replaces_urls(&self) -> bool {
        true
    }

    fn overlay(&self, servers: &[ProxiedEntry]) -> io::Result<Overlay> {
        let mut overlay = Overlay::default();
        for entry in servers {
            // A string or an array of strings in JSON is also valid in TOML.
            let mut set = |key: &str, value| {
                let setting = format!("mcp_servers.{}.{key}={value}", entry.server.name);
                overlay.arguments.extend(["-c".to_owned(), setting]);
            };
            match &entry.route {
                Route::Stdio { proxy } => {
                    let words = entry.command_behind(proxy);
                    set("command", json!(words[0]));
                    set("args", json!(words[1..]));
                }
                Route::Http { local, .. } => set("url", json!(local.as_str())),
            }
        }
        Ok(overlay)
    }
}
