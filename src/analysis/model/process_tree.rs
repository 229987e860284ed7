//! The server's processes at a cursor, in the order in which a tree shows them.

use foldhash::HashSet;
use tiny_sort::stable::sort_by_key;

use super::blocked::why_hidden;
use super::samples::TrackedProcess;
use super::{EventId, SessionView};
use crate::recording::sample::ProcessSample;

/// The processes of the current server, as the latest sample shows them.
pub(crate) struct ProcessTree<'a> {
    pub(crate) sample: EventId,
    /// Why the tree is missing, or does not show the real server.
    pub(crate) unseen: Option<String>,
    /// Each process comes before its children.
    pub(crate) nodes: Vec<ProcessNode<'a>>,
}

/// One process in a [`ProcessTree`].
pub(crate) struct ProcessNode<'a> {
    /// 0 for the root, and for a process whose parent has ended.
    pub(crate) depth: usize,
    pub(crate) facts: &'a ProcessSample,
}

impl<'a> SessionView<'a> {
    /// The process tree. `None` until the current server process has been sampled.
    pub(crate) fn processes(&self) -> Option<ProcessTree<'a>> {
        let trees = &self.session().samples.trees;
        let (sample, tree) = trees.all_before(self.cursor().next_event).last()?;
        if *sample < self.spawned() {
            return None;
        }
        let mut starts: Vec<&TrackedProcess> = tree.processes.iter().map(AsRef::as_ref).collect();
        sort_by_key(&mut starts, |process| {
            let has_parent = tree.ancestors(process).next().is_some();
            (Some(process.facts.pid) != tree.root, has_parent)
        });
        let mut to_visit: Vec<_> = starts.into_iter().rev().map(|start| (0, start)).collect();
        let mut visited = HashSet::default();
        let mut nodes = Vec::new();
        while let Some((depth, process)) = to_visit.pop() {
            let facts = &process.facts;
            if !visited.insert(facts.pid) {
                continue;
            }
            nodes.push(ProcessNode { depth, facts });
            for child in tree.processes.iter().rev() {
                if child.facts.parent == Some(facts.pid) {
                    to_visit.push((depth + 1, child));
                }
            }
        }
        let hidden = tree
            .cannot_see
            .or_else(|| nodes.iter().find_map(|node| node.facts.cannot_see));
        Some(ProcessTree {
            sample: *sample,
            unseen: hidden.map(|reason| why_hidden(reason).to_owned()),
            nodes,
        })
    }
}
