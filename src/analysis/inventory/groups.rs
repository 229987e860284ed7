//! Puts the recordings that belong together next to each other.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use tiny_sort::stable::sort_by_key;

use super::launches::LaunchEntry;
use super::scanner::{RecordingEntry, Scan};

/// A launch with the recordings that were made for it, or one recording followed by its probe.
pub(crate) struct RecordingGroup<'a> {
    pub(crate) launch: Option<&'a Arc<LaunchEntry>>,
    pub(crate) recordings: Vec<&'a Arc<RecordingEntry>>,
}

impl Scan {
    /// The live or the saved groups, newest first.
    pub(crate) fn groups(&self, is_live: bool) -> Vec<RecordingGroup<'_>> {
        let mut by_launch = HashMap::<&str, Vec<_>>::new();
        let mut others = Vec::new();
        for entry in &self.recordings {
            match &entry.launch {
                Some(id) => by_launch.entry(id).or_default().push(entry),
                None => others.push(entry),
            }
        }
        let mut groups = Vec::new();
        for launch in &self.launches {
            if launch.is_live == is_live {
                let mut recordings = by_launch.remove(launch.id.as_str()).unwrap_or_default();
                sort_by_key(&mut recordings, |entry| &entry.title);
                let group = RecordingGroup {
                    launch: Some(launch),
                    recordings,
                };
                groups.push((launch.started, group));
            }
        }
        for entries in others.chunk_by(|_, next| next.counterpart.is_some()) {
            let first = entries[0];
            if first.is_live == is_live {
                let group = RecordingGroup {
                    launch: None,
                    recordings: entries.to_vec(),
                };
                groups.push((first.started, group));
            }
        }
        sort_by_key(&mut groups, |(started, _)| Reverse(*started));
        groups.into_iter().map(|(_, group)| group).collect()
    }
}
