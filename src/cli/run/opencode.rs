//! opencode merges the config in one variable over all its files, key by key.

use std::io;

use serde_json::{Value, json};

use super::overlay::{HostAdapter, HostCommand, Overlay, ProxiedEntry, Route};
use crate::analysis::hosts::HostId;
use crate::config::{ConfiguredServer, ConfiguredServers, OPENCODE_CONTENT, plugins};

pub(super) struct Opencode<'a> {
    command: &'a HostCommand,
    /// What the user has in [`OPENCODE_CONTENT`]. `None` if nothing can be added to that.
    inline: Option<Value>,
}

impl<'a> Opencode<'a> {
    pub(super) fn new(command: &'a HostCommand) -> Self {
        let text = command.variable(OPENCODE_CONTENT).unwrap_or("{}");
        let inline = serde_json::from_str::<Value>(text).ok();
        let can_take_servers =
            |config: &Value| config.is_object() && config.get("mcp").is_none_or(Value::is_object);
        Self {
            command,
            inline: inline.filter(can_take_servers),
        }
    }

    /// The directory of `opencode run --dir DIR` or `opencode DIR`.
    fn project(&self) -> Option<&str> {
        if let Some(directory) = self.command.values(&["--dir"]).pop() {
            return Some(directory);
        }
        let first = self.command.words.get(1)?;
        let is_directory = self.command.context.directory.join(first).is_dir();
        if is_directory && first != "run" {
            Some(first)
        } else {
            None
        }
    }
}

impl HostAdapter for Opencode<'_> {
    fn servers(&self) -> ConfiguredServers {
        let context = self.command.context_in(self.project());
        let mut found = ConfiguredServers::of_host(HostId::Opencode, &context);
        if plugins::opencode::has_plugins(&context) && !self.command.has_option(&["--pure"]) {
            let note = "a server that one of opencode's plugins adds gets no proxy and is not \
                recorded, because no config file has it";
            found.errors.push(note.to_owned());
        }
        found
    }

    fn obstacle(&self, server: &ConfiguredServer) -> Option<String> {
        if self.inline.is_none() {
            return Some(format!(
                "{OPENCODE_CONTENT} is set, and is not a plain JSON object"
            ));
        }
        // The path in `{file:…}` is relative to the config file, and the overlay is in no file.
        if server
            .written_words
            .iter()
            .any(|word| word.contains("{file:"))
        {
            return Some("its command uses {file:…}".to_owned());
        }
        None
    }

    fn replaces_urls(&self) -> bool {
        true
    }

    fn overlay(&self, servers: &[ProxiedEntry]) -> io::Result<Overlay> {
        let mut overlay = Overlay::default();
        let Some(mut config) = self.inline.clone() else {
            return Ok(overlay);
        };
        for entry in servers {
            let settings = &mut config["mcp"][&entry.server.name];
            if !settings.is_object() {
                *settings = json!({});
            }
            match &entry.route {
                Route::Stdio { proxy } => {
                    settings["type"] = json!("local");
                    settings["command"] = json!(entry.command_behind(proxy));
                }
                Route::Http { local, .. } => {
                    settings["type"] = json!("remote");
                    settings["url"] = json!(local.as_str());
                }
            }
        }
        overlay.set_variable(OPENCODE_CONTENT, config.to_string());
        Ok(overlay)
    }
}
