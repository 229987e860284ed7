//! What all connections to one server share: the recording, request ids and pauses.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::pause::ActivePauses;
use crate::protocol::JsonRpcId;
use crate::recording::{Destination, EventSource, Marker, OpenError, Recorder, RecordingReader};
use crate::transport::lasting::{LastingSession, MarkerSender, RequestIds};

/// The call id of the handshake's requests. The ids of real calls start at 1.
pub(super) const HANDSHAKE_CALL: u64 = 0;

/// A recording and the request ids that have been used in it. Clones share both.
///
/// It outlives a connection, so that ids stay unique when a server is started again.
#[derive(Clone)]
pub(crate) struct ClientLog {
    recorder: Recorder,
    last_id: Arc<AtomicU64>,
    /// In a lasting session, the ids that all its processes share.
    shared_ids: Option<Arc<RequestIds>>,
    /// Set if this process is a command that joins a lasting session.
    command: Option<Arc<LastingCommand>>,
    pub(super) pauses: ActivePauses,
}

/// A command in a lasting session. The session's process writes the recording.
struct LastingCommand {
    session: LastingSession,
    /// `None` until the command has joined.
    markers: Mutex<Option<MarkerSender>>,
    /// The ids of the requests that this command has sent.
    own_ids: Mutex<HashSet<JsonRpcId>>,
}

impl ClientLog {
    pub(crate) fn new(recorder: Recorder) -> Self {
        Self {
            recorder,
            last_id: Arc::default(),
            shared_ids: None,
            command: None,
            pauses: ActivePauses::default(),
        }
    }

    /// The log of a lasting session's own process.
    pub(crate) fn with_shared_ids(recorder: Recorder, ids: Arc<RequestIds>) -> Self {
        Self {
            shared_ids: Some(ids),
            ..Self::new(recorder)
        }
    }

    /// The log of a command that joins `session`. Its own recorder writes nowhere.
    pub(crate) fn joining(session: &LastingSession) -> io::Result<Self> {
        let recorder = Recorder::create(&Destination::Nowhere, &session.settings.header)?;
        let command = LastingCommand {
            session: session.clone(),
            markers: Mutex::default(),
            own_ids: Mutex::default(),
        };
        Ok(Self {
            command: Some(Arc::new(command)),
            ..Self::with_shared_ids(recorder, session.ids.clone())
        })
    }

    pub(crate) fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    /// Whether other commands have their calls in the same recording.
    pub(crate) fn is_joined(&self) -> bool {
        self.command.is_some()
    }

    /// The name of the lasting session that the command has joined.
    pub(crate) fn session_name(&self) -> Option<&str> {
        Some(self.command.as_ref()?.session.name())
    }

    /// The file of the recording, if it has a name.
    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.command {
            Some(command) => Some(command.session.recording()),
            None => self.recorder.path(),
        }
    }

    /// Reads the recording from its start.
    pub(crate) fn reader(&self) -> Result<RecordingReader, OpenError> {
        match &self.command {
            Some(command) => RecordingReader::open(command.session.recording()),
            None => RecordingReader::of(&self.recorder),
        }
    }

    /// Whether the client's request with this id is ours, and not that of another command.
    pub(crate) fn is_own(&self, id: &JsonRpcId) -> bool {
        match &self.command {
            Some(command) => command.own_ids.lock().contains(id),
            None => true,
        }
    }

    /// Notes that we have sent a request with this id.
    pub(super) fn add_own(&self, id: &JsonRpcId) {
        if let Some(command) = &self.command {
            command.own_ids.lock().insert(id.clone());
        }
    }

    /// Takes a request id that has not been used in this recording.
    pub(crate) fn next_id(&self) -> u64 {
        // If the shared ids cannot be written, as on a full disk, this process counts by itself. An
        // id may then be used twice, and the session refuses it if the first use is still in flight.
        match self.shared_ids.as_ref().map(|ids| ids.next()) {
            Some(Ok(id)) => {
                self.last_id.store(id, Ordering::Relaxed);
                id
            }
            _ => self.last_id.fetch_add(1, Ordering::Relaxed) + 1,
        }
    }

    /// The highest request id so far, or 0.
    pub(super) fn last_id(&self) -> u64 {
        match self.shared_ids.as_ref().map(|ids| ids.last()) {
            Some(Ok(id)) => id,
            _ => self.last_id.load(Ordering::Relaxed),
        }
    }

    /// Sends later markers to the session that the command has just joined.
    pub(super) fn record_through(&self, markers: MarkerSender) {
        if let Some(command) = &self.command {
            *command.markers.lock() = Some(markers);
        }
    }

    /// Records something that the client did or decided.
    pub(crate) fn record(&self, marker: Marker) {
        let Some(command) = &self.command else {
            return self.recorder.record(EventSource::Client, marker);
        };
        if let Some(markers) = &*command.markers.lock() {
            markers.send(marker);
        }
    }
}
