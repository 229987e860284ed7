//! Reads the JSON files of a plugin.

use std::fs;
use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value};
use tiny_sort::stable::sort;

use crate::config::file::ConfigFile;

/// The entries of servers, by name.
pub(super) type ServerEntries = Map<String, Value>;

/// The JSON in a file. A file that is missing or broken gives `null`; the host reports that itself.
pub(super) fn read_json(path: &Path) -> Value {
    let Ok(file) = ConfigFile::read(path) else {
        return Value::Null;
    };
    serde_json::from_str(&file.text).unwrap_or_default()
}

/// The paths in a directory, sorted.
pub(super) fn paths_in(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    sort(&mut paths);
    paths
}

/// The items of a manifest's `mcpServers`. Each is a table of servers, or the name of a file.
pub(super) fn server_sources(manifest: &Value) -> &[Value] {
    match &manifest["mcpServers"] {
        Value::Array(sources) => sources,
        source => std::slice::from_ref(source),
    }
}

/// The servers in a plugin's `.mcp.json`, and then those that its manifest has or names.
pub(super) fn declared_servers(root: &Path, manifest: &Value) -> ServerEntries {
    let mut entries = servers_in_file(root, ".mcp.json");
    for source in server_sources(manifest) {
        match source {
            Value::String(name) => entries.extend(servers_in_file(root, name)),
            Value::Object(table) => entries.extend(table.clone()),
            _ => {}
        }
    }
    entries.retain(|_, entry| entry.is_object());
    entries
}

/// The servers in the file `name`, which must be inside the plugin.
fn servers_in_file(root: &Path, name: &str) -> ServerEntries {
    let mut parts = Path::new(name).components();
    if !parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return ServerEntries::new();
    }
    let file = read_json(&root.join(name));
    let table = file.get("mcpServers").unwrap_or(&file);
    table.as_object().cloned().unwrap_or_default()
}

/// Replaces `${NAME}` in each string of `value`, for each of the `variables`.
pub(super) fn fill_in(value: &mut Value, variables: &[(&str, &str)]) {
    match value {
        Value::String(text) => {
            for (name, replacement) in variables {
                *text = text.replace(&format!("${{{name}}}"), replacement);
            }
        }
        Value::Array(items) => {
            for item in items {
                fill_in(item, variables);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                fill_in(member, variables);
            }
        }
        _ => {}
    }
}
