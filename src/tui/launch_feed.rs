//! Follows the recordings of one launch, and reads them at one moment of the launch's clock.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::feed::RecordingFeed;
use crate::analysis::diagnosis::Analysis;
use crate::analysis::launch::{self, Launch, LaunchGroup, LaunchMember};
use crate::analysis::live_index::LiveIndex;
use crate::analysis::model::Cursor;
use crate::recording::{RecordingReader, RecordingState};

/// The recordings of a launch. Clones share the list, which only grows.
#[derive(Clone)]
pub(super) struct LaunchFeed {
    id: String,
    /// In the order of the launch's members, so that both have the same positions.
    recordings: Arc<Mutex<Vec<MemberRecording>>>,
}

/// One recording of a launch.
#[derive(Clone)]
pub(super) struct MemberRecording {
    pub(super) path: PathBuf,
    pub(super) feed: RecordingFeed,
}

/// A launch at one moment, with the place of that moment in each recording.
#[derive(Clone)]
pub(super) struct LaunchMoment {
    pub(super) launch: Launch,
    group: LaunchGroup,
    /// One for each member.
    pub(super) cursors: Vec<Cursor>,
    /// Whether a recording has not yet been read to its end.
    pub(super) is_reading: bool,
}

impl LaunchFeed {
    pub(super) fn new(id: String) -> Self {
        Self {
            id,
            recordings: Arc::default(),
        }
    }

    pub(super) fn add(&self, recording: MemberRecording) {
        self.recordings.lock().push(recording);
    }

    pub(super) fn recordings(&self) -> Vec<MemberRecording> {
        self.recordings.lock().clone()
    }

    /// The launch at its end, which is the present while it is live. `None` until enough has been
    /// read to see a launch. The caller must not hold the lock of any recording's index.
    pub(super) fn at_end(&self) -> Option<LaunchMoment> {
        let mut members = Vec::new();
        for recording in self.recordings() {
            let index = recording.feed.lock();
            members.push(LaunchMember::of(&index.session().at(index.end())));
        }
        // An HTTP proxy that runs on its own may hold parts of other launches too.
        let group = launch::group(&members)
            .into_iter()
            .max_by_key(|group| (group.id == self.id, group.members.len()))?;
        // Each live recording has a clock of its own, and the launch uses the latest of them.
        let end = Launch::new(&group, &members).now;
        Some(self.read(group, end))
    }

    /// The launch at `time` on its clock. `end` is the result of [`Self::at_end`].
    pub(super) fn at(&self, end: &LaunchMoment, time: Duration) -> LaunchMoment {
        self.read(end.group.clone(), time)
    }

    fn read(&self, group: LaunchGroup, time: Duration) -> LaunchMoment {
        let wall_time = group.start.checked_add(time).unwrap_or(group.start);
        let mut members = Vec::new();
        let mut cursors = Vec::new();
        let mut is_reading = false;
        for recording in self.recordings() {
            let index = recording.feed.lock();
            let cursor = cursor_at(&index, wall_time);
            members.push(LaunchMember::of(&index.session().at(cursor)));
            cursors.push(cursor);
            is_reading |= index.state.is_none();
        }
        LaunchMoment {
            launch: Launch::new(&group, &members),
            group,
            cursors,
            is_reading,
        }
    }
}

/// The place of a wall-clock time in one recording.
fn cursor_at(index: &LiveIndex<Analysis>, wall_time: SystemTime) -> Cursor {
    let session = index.session();
    let started = session.started().unwrap_or(SystemTime::UNIX_EPOCH);
    let Ok(now) = wall_time.duration_since(started) else {
        return Cursor::default();
    };
    let end = index.end();
    if now < end.now {
        Cursor {
            next_event: session.first_event_after(now),
            now,
            is_final: false,
        }
    } else if index.state == Some(RecordingState::Live) {
        Cursor { now, ..end }
    } else {
        end
    }
}

/// A session's place in a launch.
#[derive(Clone)]
pub(super) struct LaunchMembership {
    pub(super) launch: LaunchFeed,
    pub(super) member: usize,
}

impl LaunchMembership {
    /// For a recording that is opened alone, follows the other recordings of its launch too.
    /// `None` unless its header names a launch, and its directory may have more of that launch.
    pub(super) fn among_siblings(
        path: &Path,
        feed: &RecordingFeed,
        start_feed: impl Fn(RecordingReader) -> RecordingFeed,
    ) -> Option<Self> {
        let id = feed.lock().session().header().launch.as_ref()?.id.clone();
        let siblings = launch::siblings(path);
        if siblings.is_empty() {
            return None;
        }
        let launch = LaunchFeed::new(id);
        launch.add(MemberRecording {
            path: path.to_owned(),
            feed: feed.clone(),
        });
        for path in siblings {
            if let Ok(reader) = RecordingReader::open(&path) {
                let feed = start_feed(reader);
                launch.add(MemberRecording { path, feed });
            }
        }
        Some(Self { launch, member: 0 })
    }

    /// The launch as it was at a position in the member's recording, or else at its end.
    pub(super) fn launch_at(&self, position: Option<Cursor>) -> Option<Launch> {
        let end = self.launch.at_end()?;
        let Some(position) = position else {
            return Some(end.launch);
        };
        let recording = self.launch.recordings().into_iter().nth(self.member)?;
        let started = recording.feed.lock().session().started()?;
        let wall_time = started.checked_add(position.now)?;
        let time = wall_time.duration_since(end.group.start).ok()?;
        Some(self.launch.at(&end, time).launch)
    }
}
