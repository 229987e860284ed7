//! A configured server.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::definition::{self, IgnoredBecause, ServerDefinition};
use super::entry::{ResolvedServer, ServerEntry};
use super::entry_reader::EntryReader;
use super::error::{ConfigError, ConfigLocation};
use super::hosts::{self, ConfigScope, HostContext, ServerSource, Trust};
use super::rewrite;
use super::template::ValueTemplate;
use crate::analysis::hosts::HostId;
use crate::protocol::OAuthClient;
use crate::recording::{TransportKind, redact};
use crate::text;

/// A server in a config file. If its entry has a mistake, that is reported when it is used.
#[derive(Clone)]
pub(crate) struct ConfiguredServer {
    pub(crate) name: String,
    /// `None` for a server in our own config file, from which no host starts servers.
    pub(crate) host: Option<HostId>,
    pub(crate) scope: ConfigScope,
    /// Whether the host starts the server through our proxy.
    pub(crate) is_wrapped: bool,
    /// Whether the entry or a setting tells the host not to start the server.
    pub(crate) is_disabled: bool,
    /// Why the host does not use the entry at all.
    pub(crate) ignored: Option<IgnoredBecause>,
    /// Whether Codex waits for the server before the first turn.
    pub(crate) is_required: bool,
    /// The limit for the server's start, if the user has set one.
    pub(crate) start_limit: Option<Duration>,
    /// The limit for a tool call, if the user has set one.
    pub(crate) tool_limit: Option<Duration>,
    /// What the entry's relative paths start from, and where the host runs.
    pub(crate) project: PathBuf,
    /// The command line as it is written, with any proxy that the server is wrapped in.
    pub(crate) written_words: Vec<String>,
    /// Where the command or the URL is written.
    pub(super) source: ServerSource,
    /// The keys that lead to the entry from the top of the file of `source`.
    pub(super) keys: Vec<String>,
    pub(super) place: ConfigLocation,
    /// Another definition that gives the command its arguments.
    pub(super) args_elsewhere: Option<ConfigLocation>,
    /// Some part of the entry is in a project about which the host has not asked yet.
    awaits_trust: bool,
    raw: Value,
    pub(super) entry: Result<ServerEntry, ConfigError>,
}

impl ConfiguredServer {
    pub(super) fn new(host: Option<HostId>, reader: &EntryReader, is_disabled: bool) -> Self {
        let main = reader.main;
        let raw = definition::merged_json(reader.definitions);
        let words = rewrite::written_words(&main.node);
        let switches = main.source.dialect.off_switches;
        let has_args = |other: &&&ServerDefinition| other.node.given("args").is_some();
        let with_args = reader.definitions.iter().rfind(has_args);
        let (start_limit, tool_limit) = limits(host, &raw, reader.context);
        Self {
            name: main.name.clone(),
            host,
            scope: main.source.scope,
            is_wrapped: rewrite::proxy_length(&words).is_some(),
            is_disabled: is_disabled
                || main.ignored == Some(IgnoredBecause::Rejected)
                || switches.iter().any(|(key, off)| raw[key] == *off),
            ignored: main.ignored,
            is_required: host == Some(HostId::Codex) && raw["required"] == true,
            start_limit,
            tool_limit,
            project: reader.context.directory.clone(),
            written_words: words.iter().map(|&word| word.to_owned()).collect(),
            source: main.source.clone(),
            keys: main.keys.clone(),
            place: main.place(),
            args_elsewhere: with_args
                .filter(|other| other.source.path != main.source.path)
                .map(|other| other.place()),
            awaits_trust: reader
                .definitions
                .iter()
                .any(|definition| definition.source.trust == Trust::NotAsked),
            raw,
            entry: reader.entry(),
        }
    }

    /// The host's name, as written in `HOST:NAME`.
    pub(crate) fn host_name(&self) -> &'static str {
        self.host.map_or("mcptick", HostId::cli_name)
    }

    /// The file and line of the server's entry.
    pub(crate) fn place(&self) -> String {
        self.place.to_string()
    }

    /// The file that has the server's command or URL.
    pub(crate) fn file(&self) -> &Path {
        &self.source.path
    }

    /// The keys that lead to the entry from the top of [`Self::file`].
    pub(crate) fn keys(&self) -> &[String] {
        &self.keys
    }

    /// The entry as the host merges it, with no variable expanded.
    pub(crate) fn raw(&self) -> &Value {
        &self.raw
    }

    /// `None` if the entry has a mistake. A URL without a type counts as Streamable HTTP.
    pub(crate) fn transport(&self) -> Option<TransportKind> {
        Some(match self.entry.as_ref().ok()? {
            ServerEntry::Stdio(_) => TransportKind::Stdio,
            ServerEntry::Http(entry) if entry.transport == Some(TransportKind::Sse) => {
                TransportKind::Sse
            }
            ServerEntry::Http(_) => TransportKind::Http,
        })
    }

    /// The command line as it is written, without our proxy.
    pub(crate) fn own_words(&self) -> Option<Vec<String>> {
        match &self.entry {
            Ok(ServerEntry::Stdio(entry)) => {
                let words = entry.words.iter().map(|word| word.written.clone());
                Some(words.collect())
            }
            _ => None,
        }
    }

    /// The server's URL as it is written, if it has one.
    pub(crate) fn url(&self) -> Option<&str> {
        match &self.entry {
            Ok(ServerEntry::Http(entry)) => Some(&entry.url.written),
            _ => None,
        }
    }

    /// The shell command that prints more headers for the server, if it has one.
    pub(crate) fn headers_helper(&self) -> Option<&str> {
        match &self.entry {
            Ok(ServerEntry::Http(entry)) => entry.headers_helper.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn has_oauth_settings(&self) -> bool {
        self.raw["oauth"].is_object() && self.raw["oauth"]["enabled"] != false
    }

    /// Whether the host may log in to the server with OAuth. Only the server can say that it must.
    pub(crate) fn may_need_login(&self) -> bool {
        let Ok(ServerEntry::Http(entry)) = &self.entry else {
            return false;
        };
        let has_credentials = entry.headers_helper.is_some()
            || entry
                .headers
                .iter()
                .any(|(name, _)| name == "authorization");
        self.has_oauth_settings() || (!has_credentials && self.raw["oauth"] != false)
    }

    /// What the entry says about the client that logs in.
    pub(crate) fn oauth_client(&self) -> Result<OAuthClient, ConfigError> {
        let Ok(ServerEntry::Http(entry)) = &self.entry else {
            return Ok(OAuthClient::default());
        };
        let expand = |template: &Option<ValueTemplate>| -> Result<_, ConfigError> {
            let expanded = template.as_ref().map(ValueTemplate::expand).transpose()?;
            let value = expanded.map(|expanded| expanded.value);
            Ok(value.filter(|value| !value.is_empty()))
        };
        let oauth = &self.raw["oauth"];
        let port = oauth["callbackPort"]
            .as_u64()
            .or_else(|| oauth["callback_port"].as_u64());
        let mut scopes = Vec::new();
        // Hosts write the scopes as a list, or as one string with spaces.
        let in_cursor = &self.raw["auth"]["scopes"];
        for given in [
            &oauth["scopes"],
            &oauth["scope"],
            &self.raw["scopes"],
            in_cursor,
        ] {
            let items = given
                .as_array()
                .map_or(std::slice::from_ref(given), Vec::as_slice);
            let texts = items.iter().filter_map(Value::as_str);
            scopes.extend(texts.flat_map(str::split_whitespace).map(str::to_owned));
        }
        Ok(OAuthClient {
            id: expand(&entry.client_id)?,
            secret: expand(&entry.client_secret)?,
            callback_port: port.and_then(|port| port.try_into().ok()),
            scopes,
        })
    }

    /// The server's command line or URL without credentials, or why it cannot be used.
    pub(crate) fn summary(&self) -> Result<String, String> {
        let line = match self.resolve().map_err(|problem| problem.to_string())? {
            ResolvedServer::Stdio { words, .. } => {
                super::command_line(words.iter().map(|word| &word.shown))
            }
            ResolvedServer::Http { url, .. } => redact::url(&url.shown),
        };
        Ok(text::escape(&line).into_owned())
    }

    /// Expands the entry's variables and reads its `envFile`. A proxy that it is wrapped in is left out.
    pub(crate) fn resolve(&self) -> Result<ResolvedServer, ConfigError> {
        self.entry
            .as_ref()
            .map_err(ConfigError::clone)?
            .expand(&self.project)
    }

    /// The variables that the entry names and that are not set, though the host goes on.
    pub(crate) fn unset_variables(&self) -> Vec<String> {
        let names = self.entry.iter().flat_map(ServerEntry::unset_variables);
        // A token is sometimes pasted where its variable's name belongs.
        names.map(|name| redact::command([name]).concat()).collect()
    }

    /// The keys and variables of the entry that its own host does not use.
    pub(crate) fn unused_keys(&self) -> Vec<String> {
        let (Some(host), Ok(ServerEntry::Stdio(entry))) = (self.host, &self.entry) else {
            return Vec::new();
        };
        if self.source.is_host_guessed {
            return Vec::new();
        }
        let keys = self.source.dialect.ignored_keys.iter().copied();
        let variables = entry.env.iter().map(|(name, _)| name.as_str());
        keys.filter(|key| !self.raw[key].is_null())
            .chain(variables.filter(|name| hosts::ignores_variable(host, name)))
            .map(str::to_owned)
            .collect()
    }

    /// Leaves only what `host` takes from the entry. The rest of the server's environment comes
    /// from [`hosts::HostEnvironment`].
    pub(crate) fn for_host(mut self, host: HostId) -> Self {
        if let Ok(ServerEntry::Stdio(entry)) = &mut self.entry {
            entry.loaded.clear();
            entry
                .env
                .retain(|(name, _)| !hosts::ignores_variable(host, name));
            if self.host == Some(host) {
                let ignored_keys = self.source.dialect.ignored_keys;
                if ignored_keys.contains(&"cwd") {
                    entry.cwd = None;
                }
                if ignored_keys.contains(&"envFile") {
                    entry.env_file = None;
                }
            }
        }
        self
    }

    /// Whether the host must first ask the user to trust the project.
    pub(crate) fn awaits_trust(&self) -> bool {
        self.awaits_trust
    }

    /// Whether the server is wrapped in a copy of mcptick that has since been moved or deleted.
    pub(crate) fn has_lost_its_proxy(&self) -> bool {
        let program = self.written_words.first().map(Path::new);
        self.is_wrapped && program.is_some_and(|program| program.is_absolute() && !program.exists())
    }

    /// Whether the server is wrapped with another full path of mcptick. A name without a
    /// directory does not count, because the user has written it.
    pub(crate) fn has_other_proxy_than(&self, path: &Path) -> bool {
        let program = self.written_words.first().map(Path::new);
        self.is_wrapped && program.is_some_and(|program| program.is_absolute() && program != path)
    }

    /// Drops the variables or headers of these names, so that others can take their place.
    pub(crate) fn without(mut self, names: &[&str]) -> Self {
        match &mut self.entry {
            Ok(ServerEntry::Stdio(entry)) => {
                entry
                    .env
                    .retain(|(name, _)| !names.contains(&name.as_str()));
            }
            Ok(ServerEntry::Http(entry)) => {
                entry.headers.retain(|(name, _)| {
                    !names.iter().any(|other| other.eq_ignore_ascii_case(name))
                });
            }
            Err(_) => {}
        }
        self
    }

    /// Whether it makes no difference which of the two is used.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let comparable = |server: &Self| {
            let mut server = server.clone();
            // What a host loads for all of its servers is not part of the entry.
            if let Ok(ServerEntry::Stdio(entry)) = &mut server.entry {
                entry.loaded.clear();
            }
            let mut resolved = server.resolve().ok()?;
            // Some hosts need a type for Streamable HTTP. The others try it first without one.
            if let ResolvedServer::Http { transport, .. } = &mut resolved {
                transport.get_or_insert(TransportKind::Http);
            }
            Some(resolved)
        };
        // Two broken entries count as the same, so that the user sees the error and not a choice.
        comparable(self) == comparable(other)
    }
}

/// The limits for the start and for a tool call that the user has set.
fn limits(
    host: Option<HostId>,
    raw: &Value,
    context: &HostContext,
) -> (Option<Duration>, Option<Duration>) {
    let from_seconds = |seconds: f64| Duration::try_from_secs_f64(seconds).ok();
    let seconds = |key: &str| from_seconds(raw[key].as_f64()?);
    let millis = |key: &str| from_seconds(raw[key].as_f64()? / 1000.0);
    let variable = |name| {
        context
            .variable(name)?
            .parse()
            .ok()
            .map(Duration::from_millis)
    };
    match host {
        Some(HostId::ClaudeCode) => (
            variable("MCP_TIMEOUT"),
            millis("timeout").or_else(|| variable("MCP_TOOL_TIMEOUT")),
        ),
        Some(HostId::Codex) => (
            seconds("startup_timeout_sec").or_else(|| millis("startup_timeout_ms")),
            seconds("tool_timeout_sec"),
        ),
        Some(HostId::Gemini | HostId::Opencode) => (millis("timeout"), millis("timeout")),
        Some(HostId::Copilot) => (None, millis("timeout")),
        Some(HostId::Zed) => (None, seconds("timeout")),
        _ => (None, None),
    }
}
