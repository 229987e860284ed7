//! The names of the servers in Codex's plugins.

use serde_json::Value;

use super::manifest;
use crate::config::hosts::HostContext;
use crate::config::parsed::ParsedFiles;
use crate::config::tree::ConfigFormat;

/// Codex takes the first of these that a plugin has.
const MANIFESTS: [&str; 3] = [
    ".codex-plugin/plugin.json",
    ".claude-plugin/plugin.json",
    ".cursor-plugin/plugin.json",
];

/// The servers of the plugins that the user's config enables.
pub(crate) fn server_names(context: &HostContext) -> Vec<String> {
    let Some(path) = context.codex_file() else {
        return Vec::new();
    };
    let cache = path.with_file_name("plugins").join("cache");
    let config = ParsedFiles::default().optional(Some(path), ConfigFormat::Toml);
    let is_off = |keys: &[&str]| config.literal_at(keys) == Some("false");
    let mut names = Vec::new();
    for (id, _) in config.members_at(&["plugins"]) {
        let Some((plugin, marketplace)) = id.split_once('@') else {
            continue;
        };
        if is_off(&["features", "plugins"]) || is_off(&["plugins", id, "enabled"]) {
            continue;
        }
        for version in manifest::paths_in(&cache.join(marketplace).join(plugin)) {
            let mut manifests = MANIFESTS
                .iter()
                .map(|name| manifest::read_json(&version.join(name)));
            let manifest = manifests.find(Value::is_object).unwrap_or_default();
            for (name, _) in manifest::declared_servers(&version, &manifest) {
                if !is_off(&["plugins", id, "mcp_servers", &name, "enabled"]) {
                    names.push(name);
                }
            }
        }
    }
    names.sort_unstable();
    names.dedup();
    names
}
