//! The servers of Gemini CLI's extensions.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use serde_json::Value;

use super::manifest::{self, ServerEntries};
use crate::analysis::hosts::HostId;
use crate::config::env_file;
use crate::config::file::ConfigFile;
use crate::config::hosts::HostContext;
use crate::config::servers::ConfiguredServers;

const MANIFEST: &str = "gemini-extension.json";

/// Adds the servers of the enabled extensions to those of the settings, which are in `found`.
/// If `chosen` has names, as from `--extensions`, only those extensions are enabled.
pub(crate) fn add_servers(found: &mut ConfiguredServers, chosen: &[&str], context: &HostContext) {
    let Some(directory) = context.gemini_file("extensions") else {
        return;
    };
    let rules = manifest::read_json(&directory.join("extension-enablement.json"));
    let mut added = Vec::new();
    for installed in manifest::paths_in(&directory) {
        let root = root_of(&installed);
        let mut manifest = manifest::read_json(&root.join(MANIFEST));
        let variables = [
            ("extensionPath", &*root.to_string_lossy()),
            ("workspacePath", &*context.directory.to_string_lossy()),
            ("pathSeparator", MAIN_SEPARATOR_STR),
            ("/", MAIN_SEPARATOR_STR),
        ];
        manifest::fill_in(&mut manifest, &variables);
        let Some(name) = manifest["name"].as_str() else {
            continue;
        };
        let is_enabled = if chosen.is_empty() {
            is_enabled_in(&context.directory, &rules[name]["overrides"])
        } else {
            chosen.iter().any(|other| other.eq_ignore_ascii_case(name))
        };
        if !is_enabled {
            continue;
        }
        let declared = manifest["mcpServers"].as_object().cloned();
        let mut entries = ServerEntries::new();
        for (name, mut entry) in declared.unwrap_or_default() {
            // Of two extensions with one server's name, the first counts.
            if added.contains(&name) {
                continue;
            }
            if let Some(position) = found.servers.iter().position(|own| own.name == name) {
                apply_settings(&mut entry, found.servers.remove(position).raw());
            }
            added.push(name.clone());
            entries.insert(name, entry);
        }
        let context = with_options(context, &installed, &manifest);
        let path = root.join(MANIFEST);
        let servers = ConfiguredServers::of_entries(HostId::Gemini, &context, &path, entries);
        found.servers.extend(servers.servers);
    }
}

/// The directory with an extension's files. `gemini extensions link` leaves them where they are.
fn root_of(installed: &Path) -> PathBuf {
    let install = manifest::read_json(&installed.join(".gemini-extension-install.json"));
    match install["source"].as_str() {
        Some(source) if install["type"] == "link" => source.into(),
        _ => installed.to_owned(),
    }
}

/// The last rule that matches counts. A rule is `/PATH/` or `/PATH/*`, and `!` before it disables.
fn is_enabled_in(directory: &Path, rules: &Value) -> bool {
    let directory = directory.to_string_lossy().replace('\\', "/");
    let directory = format!("/{}/", directory.trim_matches('/'));
    let mut is_enabled = true;
    let rules = rules.as_array().into_iter().flatten();
    for rule in rules.filter_map(Value::as_str) {
        let path = rule.trim_start_matches('!');
        let is_match = match path.strip_suffix('*') {
            Some(parent) => directory.starts_with(parent),
            None => directory == path,
        };
        if is_match {
            is_enabled = !rule.starts_with('!');
        }
    }
    is_enabled
}

/// An entry of the same name in the settings replaces single keys, and single variables.
fn apply_settings(entry: &mut Value, settings: &Value) {
    let (Some(entry), Some(settings)) = (entry.as_object_mut(), settings.as_object()) else {
        return;
    };
    for (key, value) in settings {
        match (entry.get_mut(key), value) {
            (Some(Value::Object(env)), Value::Object(more)) if key == "env" => {
                env.extend(more.clone());
            }
            _ => {
                entry.insert(key.clone(), value.clone());
            }
        }
    }
}

/// The context with the values of an extension's `settings`, except those in the keychain.
fn with_options(context: &HostContext, installed: &Path, manifest: &Value) -> HostContext {
    let options = manifest["settings"].as_array().into_iter().flatten();
    let names: Vec<_> = options
        .filter_map(|option| option["envVar"].as_str())
        .collect();
    let mut context = context.clone();
    for path in [installed.join(".env"), context.directory.join(".env")] {
        if let Ok(file) = ConfigFile::read(&path) {
            let mut values = env_file::parse_valid_lines(&file);
            values.retain(|(name, _)| names.contains(&name.as_str()));
            context.variables.extend(values);
        }
    }
    context
}
