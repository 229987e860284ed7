//! The servers of Claude Code's plugins. Claude Code itself says which plugins it loads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::manifest::{self, ServerEntries};
use crate::analysis::hosts::HostId;
use crate::config::hosts::HostContext;
use crate::config::server::ConfiguredServer;
use crate::config::servers::ConfiguredServers;
use crate::text;

/// The variables that Claude Code gives to each stdio server of a plugin.
pub(crate) const PLUGIN_VARIABLES: [&str; 2] = ["CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA"];
const MANIFEST: &str = ".claude-plugin/plugin.json";

/// Whether it is worth asking Claude Code for its plugins, which takes about half a second.
pub(crate) fn may_have_plugins(context: &HostContext) -> bool {
    let plugins = plugins_directory(context);
    let mut skill_directories = vec![context.directory.join(".claude/skills")];
    skill_directories.extend(context.claude_directory().map(|user| user.join("skills")));
    let mut skills = skill_directories
        .iter()
        .flat_map(|directory| manifest::paths_in(directory));
    let mut variables = context.variables.keys();
    plugins.join("installed_plugins.json").exists()
        || plugins.join("synced").exists()
        || skills.any(|skill| skill.join(MANIFEST).exists())
        || variables.any(|name| name.starts_with("CLAUDE_CODE_PLUGIN_"))
}

fn plugins_directory(context: &HostContext) -> PathBuf {
    let usual = context.claude_directory().unwrap_or_default();
    context
        .path_in("CLAUDE_CODE_PLUGIN_CACHE_DIR")
        .unwrap_or_else(|| usual.join("plugins"))
}

/// The servers of all enabled plugins, under Claude Code's names for them: `plugin:PLUGIN:SERVER`.
#[derive(Default)]
pub(crate) struct PluginServers {
    /// Each entry starts the same server outside its plugin, unless it has an obstacle.
    pub(crate) found: ConfiguredServers,
    /// By a server's name, why its entry works only inside its plugin.
    pub(crate) obstacles: BTreeMap<String, &'static str>,
}

impl PluginServers {
    /// `listing` is the output of `claude plugin list --json`.
    pub(crate) fn from_listing(listing: &str, context: &HostContext) -> serde_json::Result<Self> {
        let mut plugins: Vec<ListedPlugin> = serde_json::from_str(listing)?;
        plugins.retain(|plugin| plugin.enabled && plugin.is_for_project(context));
        let mut servers = Self::default();
        for plugin in &plugins {
            let Some(root) = plugin.root() else {
                continue;
            };
            let mut same_name = plugins.iter().filter(|other| other.name() == plugin.name());
            // A plugin from `--plugin-dir` replaces an installed one.
            if !plugin.is_for_session() && same_name.clone().any(ListedPlugin::is_for_session) {
                continue;
            }
            let has_other_copy = same_name.any(|other| {
                other.is_for_session() == plugin.is_for_session() && other.root() != Some(root)
            });
            servers.add(plugin, root, has_other_copy, context);
        }
        Ok(servers)
    }

    fn add(&mut self, plugin: &ListedPlugin, root: &Path, has_copy: bool, context: &HostContext) {
        let manifest = manifest::read_json(&root.join(MANIFEST));
        let has_bundle = manifest::server_sources(&manifest).iter().any(is_bundle);
        if has_bundle || !root.is_dir() {
            self.found.errors.push(format!(
                "the servers of the plugin {} get no proxy and are not recorded, because they \
                 come from an archive",
                text::escape(plugin.name())
            ));
            return;
        }
        let obstacle = if has_copy {
            Some("its plugin is installed more than once")
        } else {
            plugin.obstacle(&manifest, context)
        };
        let entries = plugin.entries(root, &manifest, context);
        let path = root.join(MANIFEST);
        let found = ConfiguredServers::of_entries(HostId::ClaudeCode, context, &path, entries);
        for server in found.servers {
            if let Some(obstacle) = obstacle.or_else(|| obstacle_in_entry(&server)) {
                self.obstacles.insert(server.name.clone(), obstacle);
            }
            if !self.has(&server.name) {
                self.found.servers.push(server);
            }
        }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.found.servers.iter().any(|server| server.name == name)
    }
}

/// Whether an item of a manifest's `mcpServers` names an MCP bundle, which is an archive.
fn is_bundle(source: &Value) -> bool {
    let path = Path::new(source.as_str().unwrap_or_default());
    path.extension()
        .is_some_and(|extension| extension == "mcpb" || extension == "dxt")
}

fn obstacle_in_entry(server: &ConfiguredServer) -> Option<&'static str> {
    if server.raw().to_string().contains("${user_config.") {
        Some("it uses its plugin's options, which only Claude Code can read")
    } else {
        None
    }
}

/// One item of `claude plugin list --json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListedPlugin {
    /// `NAME@MARKETPLACE`
    id: String,
    enabled: bool,
    scope: String,
    /// The only project for which the plugin is installed.
    project_path: Option<PathBuf>,
    /// A plugin that is built into Claude Code has no path.
    install_path: Option<PathBuf>,
    /// A plugin of a local marketplace runs from there, and not from its installed copy.
    read_from_folder: Option<PathBuf>,
    /// Older versions give neither this key nor `readFromFolder`.
    mcp_server_namespace: Option<String>,
    mcp_servers: ServerEntries,
    errors: Vec<Value>,
}

impl ListedPlugin {
    fn name(&self) -> &str {
        let name = self.id.split('@').next().unwrap_or_default();
        self.mcp_server_namespace.as_deref().unwrap_or(name)
    }

    fn marketplace(&self) -> &str {
        self.id.rsplit('@').next().unwrap_or_default()
    }

    fn root(&self) -> Option<&Path> {
        let installed = self.install_path.as_deref();
        self.read_from_folder.as_deref().or(installed)
    }

    /// Whether the plugin comes from the command line, as with `--plugin-dir`.
    fn is_for_session(&self) -> bool {
        self.scope == "session"
    }

    fn is_among_skills(&self) -> bool {
        self.marketplace() == "skills-dir"
    }

    fn is_for_project(&self, context: &HostContext) -> bool {
        self.project_path.as_ref().is_none_or(|project| {
            context.directory.starts_with(project)
                || *project == Path::new(&context.claude_project())
        })
    }

    fn obstacle(&self, manifest: &Value, context: &HostContext) -> Option<&'static str> {
        let known = plugins_directory(context).join("known_marketplaces.json");
        let source = &manifest::read_json(&known)[self.marketplace()]["source"]["source"];
        let is_local = *source == "directory" || *source == "file";
        if !self.errors.is_empty() {
            Some("Claude Code reports an error in its plugin")
        } else if self.is_among_skills() && self.scope != "user" {
            Some("its plugin is in the project, so Claude Code may ask before it starts it")
        } else if !manifest["channels"].is_null() {
            Some("its plugin has channels, which work only inside a plugin")
        } else if is_local && self.mcp_server_namespace.is_none() {
            Some("this version of Claude Code does not say where its plugin runs")
        } else {
            None
        }
    }

    /// The entries as Claude Code completes them.
    fn entries(&self, root: &Path, manifest: &Value, context: &HostContext) -> ServerEntries {
        // For these plugins, the listing leaves out the servers that are not in the manifest.
        let mut declared = if self.is_for_session() || self.is_among_skills() {
            manifest::declared_servers(root, manifest)
        } else {
            ServerEntries::new()
        };
        declared.extend(self.mcp_servers.clone());

        let is_replaced = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        let data = plugins_directory(context).join("data");
        let data = data.join(self.id.replace(is_replaced, "-"));
        let (root, data) = (root.to_string_lossy(), data.to_string_lossy());
        let project = context.directory.to_string_lossy();
        let [root_variable, data_variable] = PLUGIN_VARIABLES;
        let variables = [
            (root_variable, &*root),
            (data_variable, &*data),
            ("CLAUDE_PROJECT_DIR", &*project),
        ];
        let mut entries = ServerEntries::new();
        for (name, mut entry) in declared {
            manifest::fill_in(&mut entry, &variables);
            if entry.get("command").is_some() {
                let mut env = serde_json::Map::new();
                env.insert(root_variable.to_owned(), json!(root));
                env.insert(data_variable.to_owned(), json!(data));
                env.extend(entry["env"].as_object().cloned().unwrap_or_default());
                entry["env"] = env.into();
            }
            entries.insert(format!("plugin:{}:{name}", self.name()), entry);
        }
        entries
    }
}
