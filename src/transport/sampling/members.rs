//! Which of the machine's processes belong to a server. They are the *members* of its tree.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use tiny_sort::stable::sort_by_key;

use crate::platform::inspect::ListedProcess;

/// The most processes in a sample. Of a larger tree, the newest are kept, with their ancestors.
const MAX_PROCESSES: usize = 64;

/// `root`, the processes for which `is_orphan` holds, and the descendants of both. A parent comes
/// before its children. mcptick itself is never a member, even if the server has started it.
pub(super) fn members_of<'a>(
    root: &'a ListedProcess,
    listed: &'a [ListedProcess],
    is_orphan: impl Fn(&ListedProcess) -> bool,
) -> Vec<&'a ListedProcess> {
    let mut children = HashMap::<_, Vec<_>>::new();
    for process in listed {
        children.entry(process.parent).or_default().push(process);
    }
    let mut seen = HashSet::from([std::process::id()]);
    let mut members = Vec::new();
    // The root comes first, and then the processes that started after the root, oldest first.
    let mut candidates: Vec<_> = listed
        .iter()
        .filter(|process| process.start_stamp >= root.start_stamp)
        .collect();
    sort_by_key(&mut candidates, |process| {
        (process.pid != root.pid, process.start_stamp, process.pid)
    });
    for top in candidates {
        if seen.contains(&top.pid) {
            continue;
        }
        if top.pid != root.pid && !is_orphan(top) {
            continue;
        }
        let mut unvisited = vec![top];
        while let Some(process) = unvisited.pop() {
            if !seen.insert(process.pid) {
                continue;
            }
            members.push(process);
            for child in children.get(&Some(process.pid)).into_iter().flatten().rev() {
                // On Windows, a process keeps the pid of a parent that has ended.
                if child.start_stamp >= process.start_stamp {
                    unvisited.push(child);
                }
            }
        }
    }
    members
}

/// The members that are recorded, in the same order. The first member is the root.
pub(super) fn recorded_members<'a>(members: &[&'a ListedProcess]) -> Vec<&'a ListedProcess> {
    let parents: HashMap<_, _> = members
        .iter()
        .map(|member| (member.pid, member.parent))
        .collect();
    let mut newest_first = members.to_vec();
    if let [_root, others @ ..] = &mut newest_first[..] {
        sort_by_key(others, |member| Reverse((member.start_stamp, member.pid)));
    }
    let mut kept = HashSet::new();
    for member in newest_first {
        // The member and those of its ancestors that are not kept yet.
        let mut needed = Vec::new();
        let mut next = Some(member.pid);
        while let Some(pid) = next
            && let Some(parent) = parents.get(&pid)
            && !kept.contains(&pid)
            && needed.len() <= MAX_PROCESSES
        {
            needed.push(pid);
            next = *parent;
        }
        if kept.len() + needed.len() <= MAX_PROCESSES {
            kept.extend(needed);
        }
    }
    let mut recorded = members.to_vec();
    recorded.retain(|member| kept.contains(&member.pid));
    recorded
}
