//! Claude Code takes whole entries from `--mcp-config`, in place of those with the same names.
//!
//! With `--print`, that flag also makes the first turn wait up to 30 s for servers, and not 2 s. A
//! variable sets the wait back. Versions without that variable get the preload script instead.
//!
//! A plugin's server is replaced in the same way, under its name `plugin:PLUGIN:SERVER`.

use std::collections::BTreeMap;
use std::io::{self, Write as _};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Map, json};

use super::overlay::{HostAdapter, HostCommand, Overlay, ProxiedEntry, Route};
use super::preload::{self, ScriptRuntime};
use crate::analysis::hosts::{FirstTurnWait, HostId, HostVersion};
use crate::cli::launch_facts::CLAUDE_WAIT_VARIABLE;
use crate::client::Command;
use crate::config::plugins::claude_code::{PLUGIN_VARIABLES, PluginServers, may_have_plugins};
use crate::config::{
    ClaudeApprovals, ConfigScope, ConfiguredServer, ConfiguredServers, HostContext, ResolvedServer,
    ServerSearch,
};

const MCP_CONFIG: &str = "--mcp-config";
/// The first version that reads [`CLAUDE_WAIT_VARIABLE`].
const WAIT_VARIABLE_SINCE: HostVersion = HostVersion(2, 1, 274);
/// How long Claude Code gets to print its version or its plugins.
const ANSWER_LIMIT: Duration = Duration::from_secs(10);
/// The options that change which plugins Claude Code loads. Each takes one value.
const PLUGIN_OPTIONS: [&str; 3] = ["--plugin-dir", "--settings", "--setting-sources"];
/// With any of these, Claude Code starts none of the servers in its config files.
const ONLY_GIVEN_SERVERS: [&str; 3] = ["--strict-mcp-config", "--bare", "--safe-mode"];
/// With any of these, the session goes on after the command and `run` have ended.
const SESSION_ELSEWHERE: [&str; 5] = ["--bg", "--background", "--cloud", "--desktop", "--tmux"];

pub(super) struct ClaudeCode<'a> {
    command: &'a HostCommand,
    approvals: ClaudeApprovals,
    /// Whether Claude Code runs with `--print`, and so asks the user nothing.
    is_headless: bool,
    uses_preload: bool,
    given: GivenConfigs,
    plugins: PluginServers,
    /// The names of the servers that have the same command or URL as a plugin's server.
    duplicates: Vec<String>,
}

impl<'a> ClaudeCode<'a> {
    pub(super) async fn new(command: &'a HostCommand) -> Self {
        let is_headless = command.has_option(&["-p", "--print"]);
        let given = GivenConfigs::read(command.options());
        let would_wait_longer = is_headless && given.end.is_none();
        let mut adapter = Self {
            command,
            approvals: ClaudeApprovals::read(&command.context, &command.values(&["--settings"])),
            is_headless,
            uses_preload: would_wait_longer
                && version(command)
                    .await
                    .is_some_and(|version| version < WAIT_VARIABLE_SINCE),
            given,
            plugins: plugin_servers(command).await,
            duplicates: Vec::new(),
        };
        adapter.duplicates = adapter.find_duplicates();
        adapter
    }

    /// Claude Code leaves out a plugin's server if another server has the same command or URL.
    /// With a proxy before either of the two, it would start both.
    fn find_duplicates(&self) -> Vec<String> {
        let mut servers = self.servers().servers;
        servers.retain(|server| !server.is_disabled && server.ignored.is_none());
        let mut names = Vec::new();
        for server in servers.iter().filter(|own| self.plugins.has(&own.name)) {
            for other in &servers {
                let compares_env = self.plugins.has(&other.name);
                if other.name != server.name && has_same_target(server, other, compares_env) {
                    names.extend([server.name.clone(), other.name.clone()]);
                }
            }
        }
        names
    }

    /// Whether Claude Code reads the server's config file with this command line.
    fn is_loaded(&self, server: &ConfiguredServer) -> bool {
        let source = match server.scope {
            ConfigScope::Local => "local",
            ConfigScope::Project => "project",
            ConfigScope::User | ConfigScope::System => "user",
        };
        let is_chosen = match self.command.values(&["--setting-sources"]).pop() {
            Some(sources) => sources.split(',').any(|chosen| chosen.trim() == source),
            None => true,
        };
        is_chosen && !self.command.has_option(&ONLY_GIVEN_SERVERS)
    }

    /// Whether the server is from `.mcp.json`. Only those servers need the user's approval.
    fn is_from_project(&self, server: &ConfiguredServer) -> bool {
        server.scope == ConfigScope::Project && !self.given.has(&server.name)
    }

    fn is_rejected(&self, server: &ConfiguredServer) -> bool {
        self.is_from_project(server) && self.approvals.rejects(&server.name)
    }

    /// Whether Claude Code would ask the user before it starts the server.
    fn needs_approval(&self, server: &ConfiguredServer) -> bool {
        self.is_from_project(server) && !self.is_headless && !self.approvals.approves(&server.name)
    }
}

impl HostAdapter for ClaudeCode<'_> {
    fn servers(&self) -> ConfiguredServers {
        let mut found = ConfiguredServers::of_host(HostId::ClaudeCode, &self.command.context);
        found.servers.retain(|server| self.is_loaded(server));
        let of_plugins = &self.plugins.found;
        found.servers.extend(of_plugins.servers.iter().cloned());
        found.errors.extend(of_plugins.errors.iter().cloned());
        found.servers.retain(|server| !self.given.has(&server.name));
        found
            .servers
            .extend(self.given.found.servers.iter().cloned());
        found.errors.extend(self.given.found.errors.iter().cloned());
        found
    }

    fn obstacle(&self, server: &ConfiguredServer) -> Option<String> {
        if self.approvals.has_server_policy {
            Some("Claude Code's settings allow or deny servers by a policy".to_owned())
        } else if self.command.has_option(&SESSION_ELSEWHERE) {
            Some("the session runs in another process".to_owned())
        } else if !self.given.found.errors.is_empty() {
            Some("an --mcp-config that mcptick cannot read may replace it".to_owned())
        } else if self.is_rejected(server) {
            Some("it is in .mcp.json, and disabledMcpjsonServers names it".to_owned())
        } else if let Some(obstacle) = self.plugins.obstacles.get(&server.name) {
            Some((*obstacle).to_owned())
        } else if self.uses_preload {
            preload::obstacle(server)
        } else if self.duplicates.contains(&server.name) {
            let reason = "a plugin's server and another server are the same, and with a proxy \
                Claude Code would start both; disable one of them";
            Some(reason.to_owned())
        } else if server.headers_helper().is_some() {
            Some("its headersHelper would be given the proxy's URL".to_owned())
        } else if self.needs_approval(server) {
            Some("it is in .mcp.json, and you have not approved it in Claude Code yet".to_owned())
        } else {
            None
        }
    }

    fn replaces_urls(&self) -> bool {
        !self.uses_preload
    }

    fn overlay(&self, servers: &[ProxiedEntry]) -> io::Result<Overlay> {
        if self.uses_preload {
            return preload::overlay(ScriptRuntime::Bun, self.command, servers);
        }
        let mut overlay = Overlay::default();
        if servers.is_empty() {
            return Ok(overlay);
        }
        let mut entries = Map::new();
        for entry in servers {
            let mut settings = entry.server.raw().as_object().cloned().unwrap_or_default();
            match &entry.route {
                Route::Stdio { proxy } => {
                    let words = entry.command_behind(proxy);
                    settings.insert("command".to_owned(), json!(words[0]));
                    settings.insert("args".to_owned(), json!(words[1..]));
                }
                Route::Http { local, .. } => {
                    settings.insert("url".to_owned(), json!(local.as_str()));
                }
            }
            entries.insert(entry.server.name.clone(), settings.into());
        }
        let path = overlay.write_file(".json", &json!({ "mcpServers": entries }).to_string())?;
        // With `=`, Claude Code does not read the user's prompt as the name of a second file.
        overlay.arguments = vec![format!("{MCP_CONFIG}={}", path.display())];
        match self.given.end {
            // Of two entries with one name, the later one counts.
            Some(end) => overlay.position = end,
            None => {
                if self.command.variable(CLAUDE_WAIT_VARIABLE).is_none()
                    && let Some(rule) = &HostId::ClaudeCode.facts().first_turn
                    && let FirstTurnWait::AtMost(wait) = rule.value.wait
                {
                    overlay.set_variable(CLAUDE_WAIT_VARIABLE, wait.as_millis().to_string());
                }
            }
        }
        Ok(overlay)
    }
}

/// What the user passes with `--mcp-config`.
#[derive(Default)]
struct GivenConfigs {
    found: ConfiguredServers,
    /// The position of the flag's last value in the command, if the flag is there.
    end: Option<usize>,
}

impl GivenConfigs {
    fn read(words: &[String]) -> Self {
        let mut given = Self::default();
        // The flag takes all words up to the next option.
        let mut is_value = false;
        for (position, word) in words.iter().enumerate() {
            if word.starts_with('-') {
                is_value = word == MCP_CONFIG;
                if let Some((MCP_CONFIG, value)) = word.split_once('=') {
                    given.add(position, value);
                }
            } else if is_value {
                given.add(position, word);
            }
        }
        given
    }

    fn add(&mut self, position: usize, config: &str) {
        self.end = Some(position);
        match servers_in(config) {
            Ok(servers) => {
                for server in servers {
                    self.found
                        .servers
                        .retain(|earlier| earlier.name != server.name);
                    self.found.servers.push(server);
                }
            }
            Err(error) => self.found.errors.push(error.to_string()),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.found.servers.iter().any(|server| server.name == name)
    }
}

/// The servers in one value of `--mcp-config`, which is JSON or the path of a file.
fn servers_in(config: &str) -> Result<Vec<ConfiguredServer>, Box<dyn std::error::Error>> {
    let read = |path: &Path| {
        let search =
            ServerSearch::in_file(path, Some(HostId::ClaudeCode), &HostContext::current())?;
        Ok(search.servers().servers)
    };
    if !config.trim_start().starts_with('{') {
        return read(config.as_ref());
    }
    let mut file = tempfile::Builder::new().suffix(".json").tempfile()?;
    file.write_all(config.as_bytes())?;
    read(file.path())
}

/// Whether two servers have the same URL, or the same command.
fn has_same_target(
    first: &ConfiguredServer,
    second: &ConfiguredServer,
    compares_env: bool,
) -> bool {
    let target = |server: &ConfiguredServer| match server.resolve().ok()? {
        ResolvedServer::Http { url, .. } => Some((vec![url], BTreeMap::new())),
        ResolvedServer::Stdio { words, mut env, .. } => {
            env.retain(|name, _| compares_env && !PLUGIN_VARIABLES.contains(&name.as_str()));
            Some((words, env))
        }
    };
    target(first).is_some_and(|first| Some(first) == target(second))
}

/// Asks Claude Code which plugins it loads with this command line.
async fn plugin_servers(command: &HostCommand) -> PluginServers {
    let mut servers = PluginServers::default();
    if command.has_option(&ONLY_GIVEN_SERVERS) {
        return servers;
    }
    let has_plugins = command.has_option(&["--plugin-dir"]) || may_have_plugins(&command.context);
    let mut arguments = Vec::new();
    for option in PLUGIN_OPTIONS {
        for value in command.values(&[option]) {
            arguments.extend([option, value]);
        }
    }
    if command.has_option(&["--restricted"]) {
        arguments.push("--restricted");
    }
    arguments.extend(["plugin", "list", "--json"]);
    if has_plugins {
        let listing = output_of(command, &arguments).await.unwrap_or_default();
        match PluginServers::from_listing(&listing, &command.context) {
            Ok(listed) => servers = listed,
            Err(_) => {
                let note = "the servers of plugins get no proxy and are not recorded, because \
                    `claude plugin list --json` did not list the plugins";
                servers.found.errors.push(note.to_owned());
            }
        }
    }
    if command.has_option(&["--plugin-url"]) {
        let note = "the servers of a --plugin-url get no proxy and are not recorded; \
            unpack the plugin, and use --plugin-dir";
        servers.found.errors.push(note.to_owned());
    }
    servers
}

/// The version that `claude --version` prints.
async fn version(command: &HostCommand) -> Option<HostVersion> {
    let text = output_of(command, &["--version"]).await?;
    let (version, _) = text.split_once(" (Claude Code)")?;
    HostVersion::parse(version)
}

/// What Claude Code prints with `arguments` in place of the user's.
async fn output_of(command: &HostCommand, arguments: &[&str]) -> Option<String> {
    let mut words = command.launcher.iter().chain(command.words.first());
    let mut process = Command::new(words.next()?)
        .args(words)
        .args(arguments)
        .prepare();
    let output = process.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(ANSWER_LIMIT, output)
        .await
        .ok()?
        .ok()?;
    String::from_utf8(output.stdout).ok()
}
