//! Chooses the session to export when the user names the directory of a launch.

use std::path::{Path, PathBuf};

use crate::analysis::launch::{self, Launch, LaunchMember};
use crate::analysis::loaded::Recording;
use crate::cli::input::InputPath;

/// If `directory` holds exactly one launch, the recording of the server that took longest to start.
pub(super) fn main_recording(directory: &Path) -> Option<PathBuf> {
    let mut paths = Vec::new();
    let mut members = Vec::new();
    for found in InputPath::new(directory).ok()?.sessions().flatten() {
        paths.push(PathBuf::from(found.name()));
        members.push(LaunchMember::of(
            &Recording::read("", found.reader).ok()?.view(),
        ));
    }
    let [group] = &launch::group(&members)[..] else {
        return None;
    };
    let launch = Launch::new(group, &members);
    let lane = launch
        .lanes
        .iter()
        .max_by_key(|lane| (lane.problem.is_some(), lane.waited))?;
    paths.get(lane.slowest_step()?.member).cloned()
}
