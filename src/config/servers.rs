//! Finds the configured servers. It only reads files, and never runs anything.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::definition::{IgnoredBecause, ServerDefinition};
use super::entry_reader::EntryReader;
use super::error::{ConfigError, ConfigErrors};
use super::hosts::{HostContext, HostSettings, ServerSource, Trust};
use super::parsed::ParsedFiles;
use super::server::ConfiguredServer;
use super::tree::ConfigFormat;
use crate::analysis::hosts::HostId;

/// The servers that were found in config files.
#[derive(Default)]
pub(crate) struct ConfiguredServers {
    pub(crate) servers: Vec<ConfiguredServer>,
    /// A line for each file that could not be read. A broken entry is among the servers instead.
    pub(crate) errors: Vec<String>,
}

impl ConfiguredServers {
    /// Reads our own config file and those of all hosts.
    pub(crate) fn discover() -> Self {
        ServerSearch::new(None, &HostContext::current()).servers()
    }

    /// The servers that `host` uses when it starts in `context`, with those that it disables.
    pub(crate) fn of_host(host: HostId, context: &HostContext) -> Self {
        let mut found = ServerSearch::new(Some(host), context).servers_without_asking();
        found.servers.retain(|server| server.ignored.is_none());
        found
    }

    /// The servers that `host` makes of the `entries` of the plugin at `path`.
    pub(super) fn of_entries(
        host: HostId,
        context: &HostContext,
        path: &Path,
        entries: Map<String, Value>,
    ) -> Self {
        let text = json!({ "mcpServers": entries }).to_string();
        let sources = [ServerSource::inline(host, path.to_owned(), text)];
        let files = ParsedFiles::default();
        let config = HostConfig::read(Some(host), &sources, context.clone(), &files);
        Self {
            servers: config.servers(),
            errors: Vec::new(),
        }
    }

    /// Adds every mistake that keeps a server in our own file from being used.
    pub(crate) fn check(path: &Path, errors: &mut ConfigErrors) {
        let files = ParsedFiles::default();
        // If the file cannot be read or parsed, loading its settings reports that.
        if files.read(path, ConfigFormat::Toml).is_err() {
            return;
        }
        let sources = [ServerSource::own(path.to_owned())];
        let config = HostConfig::read(None, &sources, HostContext::current(), &files);
        for error in &config.errors {
            errors.add(error.clone());
        }
        for definition in &config.definitions {
            errors.add(config.reader(&[definition], definition).errors());
        }
        for server in config.servers() {
            errors.ok_or_add(server.resolve());
        }
    }
}

/// The definitions in a set of config files.
pub(crate) struct ServerSearch {
    configs: Vec<HostConfig>,
}

impl ServerSearch {
    /// Reads the files of `host`. Without a host, reads our own file and those of all hosts.
    pub(crate) fn new(host: Option<HostId>, context: &HostContext) -> Self {
        let files = ParsedFiles::default();
        let mut configs = Vec::new();
        if host.is_none()
            && let Some(path) = own_file()
        {
            let sources = [ServerSource::own(path)];
            configs.push(HostConfig::read(None, &sources, context.clone(), &files));
        }
        for host in host.map_or(HostId::ALL.to_vec(), |host| vec![host]) {
            let sources = ServerSource::of_host(host, context, &files);
            if !sources.is_empty() {
                let config = HostConfig::read(Some(host), &sources, context.clone(), &files);
                configs.push(config);
            }
        }
        Self { configs }
    }

    /// Reads one file. If several hosts could read that file, `preferred` does.
    pub(crate) fn in_file(
        path: &Path,
        preferred: Option<HostId>,
        context: &HostContext,
    ) -> Result<Self, ConfigError> {
        let path = context.directory.join(path);
        let files = ParsedFiles::default();
        let (sources, directory) = ServerSource::in_file(&path, preferred, context, &files);
        let host = sources.first().and_then(|source| source.dialect.host);
        let context = HostContext {
            directory,
            ..context.clone()
        };
        let mut config = HostConfig::read(host, &sources, context, &files);
        match config.errors.pop() {
            Some(error) => Err(error),
            None => Ok(Self {
                configs: vec![config],
            }),
        }
    }

    /// For each host and name, the server that the host would start.
    ///
    /// A server that its host ignores is included, unless the host has another of that name.
    pub(crate) fn servers(self) -> ConfiguredServers {
        self.collect(HostConfig::servers)
    }

    /// Like [`Self::servers`], but for a host that does not ask the user to trust the project.
    pub(crate) fn servers_without_asking(mut self) -> ConfiguredServers {
        // Codex can run without asking. Gemini CLI starts no server before it has an answer.
        let is_codex = |config: &&mut HostConfig| config.host == Some(HostId::Codex);
        for config in self.configs.iter_mut().filter(is_codex) {
            for definition in &mut config.definitions {
                if definition.source.trust == Trust::NotAsked {
                    definition.ignored = Some(IgnoredBecause::Untrusted);
                }
            }
        }
        self.servers()
    }

    /// Each definition by itself, also if another definition hides it.
    pub(crate) fn definitions(self) -> ConfiguredServers {
        self.collect(|config| {
            let alone = |definition| config.server(&[definition]);
            config.definitions.iter().filter_map(alone).collect()
        })
    }

    fn collect(&self, servers: impl Fn(&HostConfig) -> Vec<ConfiguredServer>) -> ConfiguredServers {
        let mut found = ConfiguredServers::default();
        for (position, config) in self.configs.iter().enumerate() {
            // An entry that several hosts read counts for the first of them.
            let earlier = &self.configs[..position];
            let is_new =
                |server: &ConfiguredServer| !earlier.iter().any(|other| other.defines(server));
            found
                .servers
                .extend(servers(config).into_iter().filter(is_new));
            for error in config.errors.iter().map(ConfigError::to_string) {
                if !found.errors.contains(&error) {
                    found.errors.push(error);
                }
            }
        }
        found
    }
}

fn own_file() -> Option<PathBuf> {
    super::settings_path().filter(|path| path.try_exists().unwrap_or(true))
}

/// The settings and the definitions in one host's config files.
struct HostConfig {
    host: Option<HostId>,
    /// The host's context, with the variables that the host has loaded.
    context: HostContext,
    settings: HostSettings,
    /// A later definition wins over an earlier one.
    definitions: Vec<ServerDefinition>,
    errors: Vec<ConfigError>,
}

impl HostConfig {
    fn read(
        host: Option<HostId>,
        sources: &[ServerSource],
        mut context: HostContext,
        files: &ParsedFiles,
    ) -> Self {
        let settings = HostSettings::of(host, &context, files);
        context.variables.extend(settings.loaded_variables.clone());
        let mut definitions = Vec::new();
        let mut errors = Vec::new();
        for source in sources {
            match ServerDefinition::all_in(source, &settings, files) {
                Ok(found) => definitions.extend(found),
                Err(error) => errors.push(error),
            }
        }
        Self {
            host,
            context,
            settings,
            definitions,
            errors,
        }
    }

    fn defines(&self, server: &ConfiguredServer) -> bool {
        self.definitions.iter().any(|definition| {
            definition.source.path == server.file() && definition.keys == server.keys()
        })
    }

    /// One server for each name, in the order in which the names first appear.
    fn servers(&self) -> Vec<ConfiguredServer> {
        let mut by_name: Vec<Vec<&ServerDefinition>> = Vec::new();
        for definition in &self.definitions {
            match by_name
                .iter_mut()
                .find(|group| group[0].name == definition.name)
            {
                Some(group) => group.push(definition),
                None => by_name.push(vec![definition]),
            }
        }
        let mut servers = Vec::new();
        for mut group in by_name {
            if group.iter().any(|definition| definition.ignored.is_none()) {
                group.retain(|definition| definition.ignored.is_none());
            }
            if !group[0].source.dialect.merges_keys {
                group.drain(..group.len() - 1);
            }
            servers.extend(self.server(&group));
        }
        servers
    }

    /// The server that these definitions make together.
    fn server(&self, definitions: &[&ServerDefinition]) -> Option<ConfiguredServer> {
        let with_target = definitions.iter().rfind(|other| other.has_target());
        // In these hosts, an entry may only hold settings for a server that comes from elsewhere.
        let is_elsewhere = matches!(self.host, Some(HostId::Zed | HostId::Opencode))
            && definitions.iter().all(|other| other.has_only_settings());
        if is_elsewhere {
            return None;
        }
        let main = with_target.or(definitions.last())?;
        let is_disabled = self.settings.disables(&main.name);
        let reader = self.reader(definitions, main);
        Some(ConfiguredServer::new(self.host, &reader, is_disabled))
    }

    fn reader<'a>(
        &'a self,
        definitions: &'a [&'a ServerDefinition],
        main: &'a ServerDefinition,
    ) -> EntryReader<'a> {
        EntryReader {
            definitions,
            main,
            context: &self.context,
            loaded: &self.settings.loaded_variables,
        }
    }
}
