//! Finds the launches among the scanned recordings, and summarises each for a list.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::analysis::launch::{self, Launch, LaunchMember};
use crate::analysis::model::SessionView;
use crate::recording::RecordingState;

/// What a list shows of one launch.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LaunchEntry {
    pub(crate) id: String,
    pub(crate) started: SystemTime,
    pub(crate) host: String,
    pub(crate) server_count: usize,
    /// They include the recordings of HTTP proxies that were already running.
    pub(crate) recordings: Vec<PathBuf>,
    /// Who holds or held the first turn.
    pub(crate) sentence: String,
    pub(crate) has_problem: bool,
    pub(crate) is_live: bool,
    /// Whether the host is waiting for the startup of a server.
    pub(crate) is_starting: bool,
}

/// A recording that may be a part of a launch.
pub(super) struct LaunchCandidate {
    member: LaunchMember,
    path: Arc<Path>,
    /// `None` if the recording's events have not been read.
    state: Option<RecordingState>,
    /// Whether `mcptick run` started its host.
    is_under_run: bool,
}

impl LaunchCandidate {
    /// `None` if the recording cannot be a part of a launch.
    pub(super) fn of(
        path: &Arc<Path>,
        view: &SessionView,
        state: Option<RecordingState>,
    ) -> Option<Self> {
        let facts = view.session().header().launch.as_ref();
        Some(Self {
            member: LaunchMember::for_list(view)?,
            path: path.clone(),
            state,
            is_under_run: facts.is_some_and(|facts| !facts.servers.is_empty()),
        })
    }
}

/// A launch, with the recordings that were made for it alone.
pub(super) struct FoundLaunch {
    pub(super) entry: LaunchEntry,
    pub(super) own_recordings: Vec<Arc<Path>>,
}

/// The launches, newest first. A lone server outside `mcptick run` is listed only as a session.
pub(super) fn find(candidates: &[&LaunchCandidate]) -> Vec<FoundLaunch> {
    let members: Vec<_> = candidates
        .iter()
        .map(|candidate| candidate.member.clone())
        .collect();
    let mut found = Vec::new();
    for group in launch::group(&members).into_iter().rev() {
        let launch = Launch::new(&group, &members);
        let parts = || group.members.iter().map(|member| candidates[*member]);
        if launch.lanes.len() < 2 && !parts().any(|part| part.is_under_run) {
            continue;
        }
        let own_parts: Vec<_> = parts().filter(|part| !part.member.is_shared).collect();
        let is_live = if own_parts.is_empty() {
            !launch.pending().is_empty()
        } else {
            own_parts
                .iter()
                .any(|part| part.state == Some(RecordingState::Live))
        };
        let is_read = parts().all(|part| part.state.is_some());
        let entry = LaunchEntry {
            id: group.id.clone(),
            started: group.start,
            host: launch.host_name(),
            server_count: launch.lanes.len(),
            recordings: parts().map(|part| part.path.to_path_buf()).collect(),
            sentence: if is_read {
                launch.sentence()
            } else {
                "Open it to see its first turn.".to_owned()
            },
            has_problem: is_read && launch.lanes.iter().any(|lane| lane.problem.is_some()),
            is_live,
            is_starting: is_live && !launch.starting().is_empty(),
        };
        found.push(FoundLaunch {
            entry,
            own_recordings: own_parts.iter().map(|part| part.path.clone()).collect(),
        });
    }
    found
}
