//! Gives the tools the names by which a host's model calls them.

use std::collections::{HashMap, HashSet};

use sha1::{Digest as _, Sha1};

use super::change::{Change, ChangeKind, Impact, quoted};
use super::definition::HostTool;
use super::handling::{LongName, NameCharacters, Naming, SameName, ServerName};
use super::server_tools::ServerTools;
use crate::analysis::hosts::{Fact, Source};

/// The length of `_` and the digits of a hash.
const HASH_LENGTH: usize = 13;

/// Names the tools of one server for one host.
pub(super) struct ToolNamer<'a> {
    naming: Naming,
    source: Source,
    server: &'a ServerTools,
    /// What goes before each tool's name.
    prefix: String,
}

impl<'a> ToolNamer<'a> {
    pub(super) fn new(naming: Fact<Naming>, server: &'a ServerTools) -> Self {
        Self {
            naming: naming.value,
            source: naming.source,
            server,
            prefix: prefix(naming.value, server),
        }
    }

    pub(super) fn name_all(&self, tools: &mut [HostTool]) {
        for tool in tools.iter_mut().filter(|tool| !tool.is_dropped) {
            self.replace_characters(tool);
        }
        if self.naming.same_name == SameName::Hash {
            self.hash_same_names(tools);
        }
        for tool in tools.iter_mut().filter(|tool| !tool.is_dropped) {
            self.apply_limit(tool);
        }
        self.resolve_same_names(tools);
    }

    fn replace_characters(&self, tool: &mut HostTool) {
        let plain = with_allowed_characters(&tool.name, self.naming.characters);
        if plain != tool.name {
            // Models read `-` and `_` alike, and very many tools have a `-`.
            let (impact, text) = if plain == tool.name.replace('-', "_") {
                (Impact::Routine, "each - in the name becomes _".to_owned())
            } else {
                (
                    Impact::Changed,
                    format!("the name becomes {}", quoted(&plain)),
                )
            };
            tool.note(ChangeKind::NameCharacters, impact, text, self.source);
        }
        tool.name = format!("{}{plain}", self.prefix);
    }

    /// Adds a hash to the names of different tools that have got the same name.
    fn hash_same_names(&self, tools: &mut [HostTool]) {
        let mut originals = HashMap::<String, HashSet<String>>::new();
        for tool in tools.iter().filter(|tool| !tool.is_dropped) {
            let names = originals.entry(tool.name.clone()).or_default();
            names.insert(tool.original_name.clone());
        }
        for tool in tools.iter_mut().filter(|tool| !tool.is_dropped) {
            if originals[&tool.name].len() > 1 {
                tool.name += &self.hash(&tool.original_name);
                let text = "the name gets a hash, because another tool would have the same name";
                tool.note(ChangeKind::SameName, Impact::Changed, text, self.source);
            }
        }
    }

    /// `_` and the start of the hash by which Codex identifies a tool.
    fn hash(&self, tool: &str) -> String {
        let server = self.server.name_in_config();
        let digest = Sha1::digest(format!("{server}\0{server}\0\0{tool}\0{tool}"));
        let digits: Vec<_> = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        format!("_{}", digits[..HASH_LENGTH / 2].concat())
    }

    fn apply_limit(&self, tool: &mut HostTool) {
        let Some((limit, long_name)) = self.naming.limit else {
            return;
        };
        let (server_length, counted) = match long_name {
            LongName::CutEndCountingServer => (
                self.server.name_in_config().chars().count(),
                " with the server's name",
            ),
            _ if self.prefix.is_empty() => (0, ""),
            _ => (0, " with its prefix"),
        };
        let own_length = tool.name.chars().count();
        let length = server_length + own_length;
        if length <= limit {
            return;
        }
        let problem =
            format!("the name has {length} characters{counted}, over the limit of {limit}");
        let start = |length: usize| String::from_iter(tool.name.chars().take(length));
        let (name, outcome) = match long_name {
            LongName::Drop => {
                let kind = ChangeKind::NameLength;
                return tool.drop_for(Change::new(kind, Impact::Lost, problem, self.source));
            }
            LongName::CutEnd => (start(limit), "loses its end"),
            LongName::CutEndCountingServer => (
                start(limit.saturating_sub(server_length)),
                "loses its end; some versions leave the tool out",
            ),
            LongName::CutMiddle => {
                let kept = (limit - "...".len()) / 2;
                let end = String::from_iter(tool.name.chars().skip(own_length - kept));
                (format!("{}...{end}", start(kept)), "loses its middle")
            }
            LongName::Hash => (
                start(limit - HASH_LENGTH) + &self.hash(&tool.original_name),
                "gets a hash in place of its end",
            ),
        };
        tool.name = name;
        let text = format!("{problem}, and {outcome}");
        tool.note(ChangeKind::NameLength, Impact::Changed, text, self.source);
    }

    /// Drops or notes each tool whose final name another tool has too.
    fn resolve_same_names(&self, tools: &mut [HostTool]) {
        let mut tools: Vec<_> = tools.iter_mut().filter(|tool| !tool.is_dropped).collect();
        if self.naming.same_name == SameName::LastStays {
            tools.reverse();
        }
        // For each new name, the server's name for the tool that has it.
        let mut owners = HashMap::<String, String>::new();
        for tool in tools {
            let Some(owner) = owners.get(&tool.name) else {
                owners.insert(tool.name.clone(), tool.original_name.clone());
                continue;
            };
            let text = format!("the tool {} gets the same name", quoted(owner));
            if self.naming.same_name == SameName::Unknown {
                tool.note(ChangeKind::SameName, Impact::Changed, text, self.source);
            } else {
                tool.drop_for(Change::new(
                    ChangeKind::SameName,
                    Impact::Lost,
                    text,
                    self.source,
                ));
            }
        }
    }
}

/// What a host puts before the name of each tool of this server.
fn prefix(naming: Naming, server: &ServerTools) -> String {
    let Some((before, after)) = naming.prefix else {
        return String::new();
    };
    let configured = with_allowed_characters(server.name_in_config(), naming.characters);
    match naming.server_name {
        ServerName::ConfiguredPrefixedOnce if configured.starts_with(before) => configured + after,
        ServerName::Configured | ServerName::ConfiguredPrefixedOnce => {
            format!("{before}{configured}{after}")
        }
        ServerName::Own(length) => {
            // Characters that are replaced and follow each other become one `_`.
            let mut name = String::new();
            let mut was_replaced = false;
            for character in server.own_name().to_lowercase().chars() {
                let is_replaced = !character.is_ascii_alphanumeric() && !"_.-".contains(character);
                if !is_replaced {
                    name.push(character);
                } else if !was_replaced {
                    name.push('_');
                }
                was_replaced = is_replaced;
            }
            name.truncate(length);
            format!(
                "{before}{}{after}",
                with_allowed_characters(&name, naming.characters)
            )
        }
    }
}

fn with_allowed_characters(name: &str, characters: NameCharacters) -> String {
    let (allowed, is_by_unit) = match characters {
        NameCharacters::Any => return name.to_owned(),
        NameCharacters::ByUtf16Unit(allowed) => (allowed, true),
        NameCharacters::ByCharacter(allowed) => (allowed, false),
    };
    if name.is_empty() && !is_by_unit {
        return "_".to_owned();
    }
    let mut plain = String::new();
    for character in name.chars() {
        if character.is_ascii_alphanumeric() || allowed.contains(character) {
            plain.push(character);
        } else if is_by_unit && character.len_utf16() == 2 {
            plain.push_str("__");
        } else {
            plain.push('_');
        }
    }
    plain
}
