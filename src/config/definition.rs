//! The places that define a server. One name can have a definition in each file of a host.

use std::rc::Rc;

use serde_json::Value;

use super::error::{ConfigError, ConfigErrorCause, ConfigLocation};
use super::file::ConfigFile;
use super::hosts::{ConfigScope, HostSettings, ServerSource, Trust};
use super::parsed::{ParsedFile, ParsedFiles};
use super::tree::{ConfigNode, NodeValue};
use crate::analysis::hosts::HostId;

/// The keys of which an entry needs one, to say where its server is.
const TARGET_KEYS: [&str; 4] = ["command", "url", "httpUrl", "serverUrl"];

/// Why a host does not use a definition that is in one of its files.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum IgnoredBecause {
    #[error("the project is not trusted; trust the project in the host")]
    Untrusted,
    #[error("it is in disabledMcpjsonServers; run `claude mcp reset-project-choices`")]
    Rejected,
    #[error("the file is not plain JSON; remove its comments and trailing commas")]
    NotPlainJson,
    #[error("the entry has a \"url\" and no \"type\"; add \"type\": \"http\"")]
    NoType,
    #[error("the entry's \"type\" is \"local\"; write \"stdio\"")]
    LocalType,
    #[error("a value in \"args\" or \"env\" is not a string; put quotes around it")]
    NotText,
}

/// A server's entry in one file.
pub(super) struct ServerDefinition {
    pub(super) name: String,
    pub(super) source: ServerSource,
    pub(super) file: Rc<ParsedFile>,
    /// The keys that lead to the entry from the top of the file.
    pub(super) keys: Vec<String>,
    pub(super) node: ConfigNode,
    pub(super) ignored: Option<IgnoredBecause>,
}

impl ServerDefinition {
    /// The definitions in `source`, in the order of the file.
    pub(super) fn all_in(
        source: &ServerSource,
        settings: &HostSettings,
        files: &ParsedFiles,
    ) -> Result<Vec<Self>, ConfigError> {
        let format = source.dialect.format;
        let file = match &source.inline_text {
            Some(text) => Rc::new(ParsedFile::new(
                ConfigFile::of_text(&source.path, text),
                format,
            )?),
            None => files.read(&source.path, format)?,
        };
        let is_claude_code = source.dialect.is(HostId::ClaudeCode) && !source.is_host_guessed;
        let has_bad_syntax = is_claude_code
            && serde_json::from_str::<serde::de::IgnoredAny>(&file.file.text).is_err();
        let mut definitions: Vec<Self> = Vec::new();
        for (section, name, node) in entries(source, &file)? {
            let is_rejected =
                source.scope == ConfigScope::Project && settings.rejected_servers.contains(name);
            let ignored = if source.trust == Trust::Refused {
                Some(IgnoredBecause::Untrusted)
            } else if is_rejected {
                Some(IgnoredBecause::Rejected)
            } else if has_bad_syntax {
                Some(IgnoredBecause::NotPlainJson)
            } else if is_claude_code {
                mistake_for_claude_code(node)
            } else {
                None
            };
            // Of duplicate keys the last counts.
            definitions.retain(|earlier| earlier.name != *name);
            definitions.push(Self {
                name: name.clone(),
                source: source.clone(),
                file: file.clone(),
                keys: section.into_iter().chain([name.clone()]).collect(),
                node: node.clone(),
                ignored,
            });
        }
        Ok(definitions)
    }

    pub(super) fn place(&self) -> ConfigLocation {
        self.file.file.place(self.node.start)
    }

    /// Whether this definition has a command or a URL, and not only settings.
    pub(super) fn has_target(&self) -> bool {
        has_target(&self.node)
    }

    /// Whether nothing in this definition says how to start or reach a server.
    pub(super) fn has_only_settings(&self) -> bool {
        let keys = ["args", "type"];
        !self.has_target() && keys.iter().all(|key| self.node.get(key).is_none())
    }
}

/// The definitions as one JSON value. A key of a later definition replaces that of an earlier one.
pub(super) fn merged_json(definitions: &[&ServerDefinition]) -> Value {
    let mut merged = Value::Null;
    for definition in definitions {
        merge(&mut merged, definition.file.to_json(&definition.node));
    }
    merged
}

fn merge(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                merge(earlier.entry(key).or_insert(Value::Null), value);
            }
        }
        (earlier, later) => *earlier = later,
    }
}

/// The keys of a table of servers, a name in that table, and the name's entry.
type NamedEntry<'a> = (Vec<String>, &'a String, &'a ConfigNode);

/// The entries in the source's table of servers.
fn entries<'a>(
    source: &ServerSource,
    file: &'a ParsedFile,
) -> Result<Vec<NamedEntry<'a>>, ConfigError> {
    let mut entries = Vec::new();
    let table = file.root.at(&source.section);
    let Some(table) = table.filter(|table| !matches!(table.value, NodeValue::Null)) else {
        if source.may_be_bare {
            for (name, node) in file.members_at(&[]) {
                if has_target(node) {
                    entries.push((Vec::new(), name, node));
                }
            }
        }
        return Ok(entries);
    };
    let members = table.members().ok_or_else(|| {
        let cause = ConfigErrorCause::not_a_table(source.dialect.key);
        file.file.place(table.start).error(cause)
    })?;
    for (name, node) in members {
        // opencode also takes its servers one level deeper, under `mcp.servers`.
        if source.dialect.is(HostId::Opencode) && name == "servers" && !has_target(node) {
            let section = [source.section.as_slice(), std::slice::from_ref(name)].concat();
            for (name, node) in node.members().unwrap_or_default() {
                entries.push((section.clone(), name, node));
            }
        } else {
            entries.push((source.section.clone(), name, node));
        }
    }
    Ok(entries)
}

fn has_target(entry: &ConfigNode) -> bool {
    TARGET_KEYS.iter().any(|key| entry.given(key).is_some())
}

/// What makes Claude Code skip an entry that other hosts would take.
fn mistake_for_claude_code(entry: &ConfigNode) -> Option<IgnoredBecause> {
    let args = entry.get("args").and_then(ConfigNode::items);
    let env = entry.get("env").and_then(ConfigNode::members);
    let env = env.into_iter().flatten().map(|(_, value)| value);
    let mut values = args.into_iter().flatten().chain(env);
    let kind = entry.get("type").and_then(ConfigNode::text);
    if kind == Some("local") {
        Some(IgnoredBecause::LocalType)
    } else if kind.is_none() && entry.get("command").is_none() && entry.get("url").is_some() {
        Some(IgnoredBecause::NoType)
    } else if values.any(|value| value.text().is_none()) {
        Some(IgnoredBecause::NotText)
    } else {
        None
    }
}
