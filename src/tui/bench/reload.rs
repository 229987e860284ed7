//! Saying what a restart changed in a server's tools.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::Value;

use crate::client::Listing;
use crate::schema;

/// Follows a server's tools from one process to the next.
#[derive(Default)]
pub(in crate::tui) struct Reloads {
    tools: Option<BTreeMap<String, Value>>,
    /// The files behind a restart that is yet to be told of; none if the user asked for it.
    untold: Option<Vec<PathBuf>>,
}

impl Reloads {
    pub(in crate::tui) fn restarting(&mut self, files: Vec<PathBuf>) {
        self.untold = Some(files);
    }

    /// Takes in a listing, `None` if it failed, and has news for the first one after a restart.
    pub(in crate::tui) fn listed(&mut self, listing: Option<&Listing>) -> Option<String> {
        let before = listing.and_then(|listing| self.tools.replace(definitions(listing)));
        let files = self.untold.take()?;
        let changes = before.zip(self.tools.as_ref()).map(|(old, new)| changes(&old, new));
        let name = |file: &PathBuf| file.file_name().unwrap_or_default().display().to_string();
        let cause = match &files[..] {
            [] if changes.as_ref().is_none_or(Vec::is_empty) => return None,
            [] => String::new(),
            [file] => format!(" for {}", name(file)),
            [file, more @ ..] => format!(" for {} and {} more", name(file), more.len()),
        };
        Some(match changes.map(|changes| changes.join("; ")).as_deref() {
            None => format!("Restarted{cause}"),
            Some("") => format!("Restarted{cause}: same tools"),
            Some(changes) => format!("Restarted{cause}: {changes}"),
        })
    }
}

fn definitions(listing: &Listing) -> BTreeMap<String, Value> {
    let named = listing.items.iter().filter_map(|tool| {
        Some((tool.get_string("name")?, schema::canonical(&tool.parse().unwrap_or_default())))
    });
    named.collect()
}

fn changes(old: &BTreeMap<String, Value>, new: &BTreeMap<String, Value>) -> Vec<String> {
    let only_in = |one: &BTreeMap<String, Value>, other: &BTreeMap<String, Value>| {
        one.keys().filter(|name| !other.contains_key(*name)).cloned().collect::<Vec<_>>()
    };
    let changed = new.iter().filter_map(|(name, after)| {
        let before = old.get(name).filter(|before| *before != after)?;
        let keys =
            [before, after].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
        let parts: BTreeSet<_> = keys.filter(|key| before.get(key) != after.get(key)).collect();
        Some(format!("{name} ({})", parts.into_iter().cloned().collect::<Vec<_>>().join(", ")))
    });
    [("added", only_in(new, old)), ("removed", only_in(old, new)), ("changed", changed.collect())]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(verb, names)| format!("{verb} {}", names.join(", ")))
        .collect()
}
