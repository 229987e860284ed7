//! Works out what a restart changed in a server's tools.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::Value;

use crate::client::Listing;
use crate::protocol::schema;
use crate::runner::watch::describe_files;

/// The result of a restart. Each `files` names the changed files in a few words.
pub(crate) enum RestartReport {
    /// The server did not start. There are no `files` if the user asked for the restart.
    Failed { files: Option<String> },
    /// The resent call seems to change these files itself, so resending has been turned off.
    ResendLoop { files: String },
    Started {
        files: Option<String>,
        /// Phrases such as `added echo`. `None` if the tools could not be compared.
        tool_changes: Option<Vec<String>>,
    },
}

/// The definitions of a server's tools, by name.
type ToolDefinitions = BTreeMap<String, Value>;

/// Remembers a server's tools from one process to the next.
#[derive(Default)]
pub(super) struct RestartTracker {
    tools: Option<ToolDefinitions>,
    /// The files that caused a restart which has no report yet. Empty if the user asked for it.
    unreported: Option<Vec<PathBuf>>,
    /// The files through which a resent call restarts its own server, until that is reported.
    loop_files: Option<String>,
}

impl RestartTracker {
    pub(super) fn on_restart(&mut self, files: Vec<PathBuf>, is_loop: bool) {
        if is_loop {
            self.loop_files = describe_files(&files);
        }
        self.unreported = Some(files);
    }

    /// Returns a report if the connection that failed belonged to a restart.
    pub(super) fn on_connect_error(&mut self) -> Option<RestartReport> {
        let files = describe_files(&self.unreported.take()?);
        Some(RestartReport::Failed { files })
    }

    /// Takes a listing of the tools, or `None` if listing failed. Returns a report for the first
    /// listing after a restart, unless the user asked for that restart and no tool changed.
    pub(super) fn on_listing(&mut self, listing: Option<&Listing>) -> Option<RestartReport> {
        let old_tools = match listing {
            Some(listing) => self.tools.replace(definitions(listing)),
            None => None,
        };
        let files = describe_files(&self.unreported.take()?);
        if let Some(files) = self.loop_files.take() {
            return Some(RestartReport::ResendLoop { files });
        }
        let tool_changes = match (&old_tools, &self.tools) {
            (Some(old), Some(new)) => Some(describe_changes(old, new)),
            _ => None,
        };
        if files.is_none() && tool_changes.as_ref().is_none_or(Vec::is_empty) {
            return None;
        }
        Some(RestartReport::Started {
            files,
            tool_changes,
        })
    }
}

fn definitions(listing: &Listing) -> ToolDefinitions {
    let mut definitions = ToolDefinitions::new();
    for tool in &listing.items {
        if let Some(name) = tool.get_string("name") {
            definitions.insert(
                name,
                schema::canonical(&schema::ExactValue::from(tool.view())),
            );
        }
    }
    definitions
}

/// One phrase each for the tools that were added, removed and changed, if there are any.
fn describe_changes(old: &ToolDefinitions, new: &ToolDefinitions) -> Vec<String> {
    let mut added = Vec::new();
    let mut changed = Vec::new();
    for (name, after) in new {
        match old.get(name) {
            None => added.push(name.clone()),
            Some(before) if before != after => {
                changed.push(format!("{name} ({})", changed_members(before, after)))
            }
            Some(_) => {}
        }
    }
    let removed: Vec<_> = old
        .keys()
        .filter(|name| !new.contains_key(*name))
        .cloned()
        .collect();
    [("added", added), ("removed", removed), ("changed", changed)]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(verb, names)| format!("{verb} {}", names.join(", ")))
        .collect()
}

/// The names of the members in which two definitions differ.
fn changed_members(before: &Value, after: &Value) -> String {
    let names: BTreeSet<_> = [before, after]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|definition| definition.keys())
        .filter(|name| before.get(name) != after.get(name))
        .map(String::as_str)
        .collect();
    Vec::from_iter(names).join(", ")
}
