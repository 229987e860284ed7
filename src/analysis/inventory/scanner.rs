//! Reads recordings, and summarises each one for a list.
//!
//! Some hosts start a server twice: once only to send `server/discover`, and then for the real
//! work. The first recording is called a probe, and the second is the probe's counterpart.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tiny_sort::stable::{sort_by, sort_by_key};

use super::launches::{self, LaunchCandidate, LaunchEntry};
use crate::analysis::diagnosis::AcknowledgementWait;
use crate::analysis::live_index::{self, LiveIndex};
use crate::analysis::model::{CallId, Outcome, Session, SessionView, WaitingOn};
use crate::analysis::timeline;
use crate::protocol::DISCOVER;
use crate::recording::{Exit, Header, RecordingMode, RecordingReader, RecordingState, redact};

/// Of a saved recording that is larger than this, only the header is read.
const MAX_READ_SIZE: u64 = 4 << 20;
/// How long one scan may spend on a live recording that is larger than [`MAX_READ_SIZE`].
const READ_TIME_PER_SCAN: Duration = Duration::from_millis(15);
/// How many of the newest files are watched for growth, although they seem to be saved.
const WATCHED_FILES: usize = 50;
/// How long after a probe's start its counterpart may start. Hosts wait a minute for a silent probe.
const COUNTERPART_WINDOW: Duration = Duration::from_secs(90);

/// What the scanner has found. The entries are shared with the scanner and the home screen, because
/// there may be thousands.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Scan {
    /// In the order in which they are listed.
    pub(crate) recordings: Vec<Arc<RecordingEntry>>,
    /// Newest first.
    pub(crate) launches: Vec<Arc<LaunchEntry>>,
    /// Whether every file has been read.
    pub(crate) is_complete: bool,
}

impl Scan {
    /// Reads these files once.
    pub(crate) fn of(paths: Vec<PathBuf>) -> Self {
        let mut scanner = RecordingScanner::default();
        let is_complete = scanner.scan(paths, Duration::MAX);
        scanner.result(is_complete)
    }

    pub(crate) fn recording(&self, path: &Path) -> Option<&Arc<RecordingEntry>> {
        self.recordings.iter().find(|entry| *entry.path == *path)
    }

    pub(crate) fn launch(&self, id: &str) -> Option<&Arc<LaunchEntry>> {
        self.launches.iter().find(|launch| launch.id == id)
    }

    /// The newest launch that has this recording.
    pub(crate) fn launch_of(&self, path: &Path) -> Option<&Arc<LaunchEntry>> {
        let mut launches = self.launches.iter();
        launches.find(|launch| launch.recordings.iter().any(|own| own == path))
    }
}

/// What a list shows of one recording.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RecordingEntry {
    pub(crate) path: Arc<Path>,
    pub(crate) size: u64,
    pub(crate) started: SystemTime,
    /// The server's configured name, or its own name, or else its command or URL.
    pub(crate) title: String,
    /// `None` unless a proxy made the recording.
    proxied: Option<ProxyTarget>,
    /// `None` if the recording is too large to read for a list.
    pub(crate) summary: Option<SessionSummary>,
    pub(crate) is_live: bool,
    /// If the recording is a probe, the path of its counterpart.
    pub(crate) counterpart: Option<Arc<Path>>,
    /// The id of the launch that it was made for. An HTTP proxy that runs on its own has none.
    pub(crate) launch: Option<String>,
}

/// The server behind a proxy. A probe and its counterpart have the same one.
#[derive(Clone, Debug, PartialEq)]
struct ProxyTarget {
    /// The command or URL, without the fingerprints of credentials.
    target: Option<String>,
    directory: Option<String>,
    name: Option<String>,
}

impl ProxyTarget {
    fn of(header: &Header) -> Option<Self> {
        if header.mode != RecordingMode::Proxy {
            return None;
        }
        Some(Self {
            target: header.target().as_deref().map(redact::without_fingerprints),
            directory: header.cwd.clone(),
            name: header.name.clone(),
        })
    }
}

/// What is known of a recording whose events have been read.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SessionSummary {
    pub(crate) client: Option<String>,
    /// How many clients share the recording, if there are several.
    pub(crate) client_count: Option<usize>,
    /// Zero until the session has ended.
    pub(crate) length: Duration,
    pub(crate) requests: usize,
    /// The outcomes of the calls that ended badly, by name, each with its count. Empty until the
    /// session has ended.
    pub(crate) failures: Box<[(&'static str, usize)]>,
    pub(crate) pending: Option<Box<PendingCalls>>,
    /// A client's wait for the acknowledgement of its first listen.
    pub(crate) acknowledgement_wait: Option<Box<AcknowledgementWait>>,
    pub(crate) was_cut_off: bool,
    /// How the server has ended, if nobody asked it to.
    pub(crate) crash: Option<Exit>,
    /// Whether the only request is `server/discover`.
    has_only_discover: bool,
}

/// The calls that a live session is waiting for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PendingCalls {
    pub(crate) count: usize,
    /// The method and subject of the call that has waited longest. The text is escaped.
    pub(crate) oldest: String,
    pub(crate) longest_wait: Duration,
    /// Who has to act: `user`, `client` or `server`.
    pub(crate) party: &'static str,
}

impl RecordingEntry {
    pub(crate) fn client(&self) -> Option<&str> {
        self.summary.as_ref()?.client.as_deref()
    }

    /// Whether a host started the server only for `server/discover`. A live recording never
    /// counts, because it may be a real session that is stuck in its first request.
    fn is_probe(&self) -> bool {
        let has_only_discover = self
            .summary
            .as_ref()
            .is_some_and(|summary| summary.has_only_discover);
        self.proxied.is_some() && !self.is_live && has_only_discover
    }

    /// If this is a probe, its counterpart among `later`, the recordings that started after it, in order.
    fn find_counterpart<'a>(&self, later: &'a [Arc<Self>]) -> Option<&'a Self> {
        if !self.is_probe() {
            return None;
        }
        let is_in_window = |other: &&Self| {
            other
                .started
                .duration_since(self.started)
                .is_ok_and(|gap| gap < COUNTERPART_WINDOW)
        };
        // A probe that did not name its client may belong to any client.
        let is_same_pair = |other: &&Self| {
            other.proxied == self.proxied
                && (self.client().is_none() || other.client() == self.client())
        };
        let next = later
            .iter()
            .map(Arc::as_ref)
            .take_while(is_in_window)
            .find(is_same_pair)?;
        if next.is_probe() { None } else { Some(next) }
    }
}

/// A file as the last scan saw it.
struct ScannedFile {
    size: u64,
    /// `None` if the file is not a recording.
    recording: Option<ScannedRecording>,
}

/// What the scanner keeps of a file that is a recording.
struct ScannedRecording {
    entry: Arc<RecordingEntry>,
    candidate: Option<Box<LaunchCandidate>>,
}

impl ScannedRecording {
    /// Stores what only the other recordings show. An entry that has not changed stays shared.
    fn set_relations(&mut self, counterpart: Option<Arc<Path>>, launch: Option<String>) {
        if self.entry.counterpart != counterpart || self.entry.launch != launch {
            let entry = Arc::make_mut(&mut self.entry);
            entry.counterpart = counterpart;
            entry.launch = launch;
        }
    }
}

impl ScannedFile {
    fn entry(&self) -> Option<&RecordingEntry> {
        Some(&self.recording.as_ref()?.entry)
    }
}

/// Remembers the files between scans, so that each scan reads only what has changed.
#[derive(Default)]
pub(crate) struct RecordingScanner {
    files: HashMap<Arc<Path>, ScannedFile>,
    /// The live recordings, which stay open so that only their new events need reading.
    live: HashMap<Arc<Path>, (RecordingReader, LiveIndex<Session>)>,
    /// The files that were modified last, as of the last [`Self::scan`].
    newest: Vec<Arc<Path>>,
}

impl RecordingScanner {
    /// Reads what has changed, newest first, for about `time`. Returns false if files are left.
    pub(crate) fn scan(&mut self, paths: Vec<PathBuf>, time: Duration) -> bool {
        let mut files = Vec::with_capacity(paths.len());
        for path in paths {
            if let Ok(metadata) = path.metadata()
                && metadata.is_file()
            {
                // Using the same path as the last scan lets the entry and the key go on sharing it.
                let path = match self.files.get_key_value(path.as_path()) {
                    Some((known, _)) => known.clone(),
                    None => path.into(),
                };
                files.push((path, metadata.len(), metadata.modified().ok()));
            }
        }
        files.sort_unstable_by_key(|(_, _, modified)| Reverse(*modified));
        let newest = files.iter().take(WATCHED_FILES);
        self.newest = newest.map(|(path, ..)| path.clone()).collect();

        let started = Instant::now();
        let mut last_scan = std::mem::replace(&mut self.files, HashMap::with_capacity(files.len()));
        let mut is_complete = true;
        for (path, size, _) in files {
            let mut file = last_scan.remove(&path);
            let has_changed = file.as_ref().is_none_or(|file| file.size != size);
            if self.live.contains_key(&path) || (has_changed && started.elapsed() < time) {
                let recording = self.read(&path, size, file.as_ref());
                file = Some(ScannedFile { size, recording });
            } else if has_changed {
                is_complete = false;
            }
            if let Some(file) = file {
                self.files.insert(path, file);
            }
        }
        self.live.retain(|path, _| self.files.contains_key(path));
        is_complete
    }

    /// Reads what has changed in the live files and the newest ones. Returns whether an entry changed.
    ///
    /// Unlike [`Self::scan`], this takes the same time however many recordings there are.
    pub(crate) fn scan_active(&mut self) -> bool {
        let mut paths: BTreeSet<_> = self.live.keys().cloned().collect();
        paths.extend(self.newest.iter().cloned());
        let mut has_changed = false;
        for path in paths {
            let Ok(metadata) = path.metadata() else {
                continue;
            };
            let Some(mut file) = self.files.remove(&path) else {
                continue;
            };
            let size = metadata.len();
            if size != file.size || self.live.contains_key(&path) {
                let recording = self.read(&path, size, Some(&file));
                let earlier = std::mem::replace(&mut file, ScannedFile { size, recording });
                has_changed |= file.entry() != earlier.entry();
            }
            self.files.insert(path, file);
        }
        has_changed
    }

    /// Finds the launches and the probes among the files that have been read.
    pub(crate) fn result(&mut self, is_complete: bool) -> Scan {
        let files = self.files.values_mut();
        let mut oldest_first: Vec<_> = files.filter_map(|file| file.recording.as_mut()).collect();
        sort_by(&mut oldest_first, |left, right| {
            (left.entry.started, &left.entry.path).cmp(&(right.entry.started, &right.entry.path))
        });
        let candidates: Vec<_> = oldest_first
            .iter()
            .filter_map(|recording| recording.candidate.as_deref())
            .collect();
        let mut launches = Vec::new();
        let mut launch_ids = HashMap::new();
        for launch in launches::find(&candidates) {
            for path in launch.own_recordings {
                launch_ids.insert(path, launch.entry.id.clone());
            }
            launches.push(Arc::new(launch.entry));
        }
        Scan {
            recordings: in_listed_order(oldest_first, launch_ids),
            launches,
            is_complete,
        }
    }

    /// Reads a file, or the new part of a live one. `None` if the file is not a recording.
    ///
    /// A file that was read `earlier` has grown since. That shows that the file is live where its
    /// writer's lock cannot be seen, as in a directory that is mounted from a container.
    fn read(
        &mut self,
        path: &Arc<Path>,
        size: u64,
        earlier: Option<&ScannedFile>,
    ) -> Option<ScannedRecording> {
        let (mut reader, mut index) = match self.live.remove(path) {
            Some(open) => open,
            None => {
                let mut reader = RecordingReader::open(path).ok()?;
                if earlier.is_some() {
                    reader.note_growth();
                }
                let index = LiveIndex::new(&reader);
                (reader, index)
            }
        };
        let is_small = size <= MAX_READ_SIZE;
        let reads_events = is_small || index.state.is_some() || reader.is_being_written();
        if reads_events {
            // A large live file is read over several scans, so that it does not hold up the others.
            let started = Instant::now();
            while index.read_event(&mut reader) {
                if !is_small && started.elapsed() >= READ_TIME_PER_SCAN {
                    break;
                }
            }
        }

        let is_live = reads_events
            && index
                .state
                .is_none_or(|state| state == RecordingState::Live);
        let mut end = index.end();
        if index.state == Some(RecordingState::Live) {
            end = live_index::at_present(end, index.session(), &reader.store());
        }
        let view = index.session().at(end);
        let header = reader.header();
        let title = header
            .name
            .clone()
            .or_else(|| view.identity()?.server.clone())
            .or_else(|| header.target());
        let earlier = earlier.and_then(ScannedFile::entry);
        let entry = RecordingEntry {
            path: path.clone(),
            size,
            started: header.started.time().unwrap_or(SystemTime::UNIX_EPOCH),
            title: title.unwrap_or_default(),
            proxied: ProxyTarget::of(header),
            summary: index.state.map(|state| summarise(&view, state)),
            is_live,
            counterpart: earlier.and_then(|entry| entry.counterpart.clone()),
            launch: earlier.and_then(|entry| entry.launch.clone()),
        };
        let candidate = LaunchCandidate::of(path, &view, index.state);
        if is_live {
            self.live.insert(path.clone(), (reader, index));
        }
        Some(ScannedRecording {
            entry: Arc::new(entry),
            candidate: candidate.map(Box::new),
        })
    }
}

/// The live recordings and then the saved ones, each newest first. A probe follows its counterpart.
///
/// Each entry gets its counterpart, and its launch from `launch_ids`.
fn in_listed_order(
    oldest_first: Vec<&mut ScannedRecording>,
    mut launch_ids: HashMap<Arc<Path>, String>,
) -> Vec<Arc<RecordingEntry>> {
    let entries: Vec<_> = oldest_first
        .iter()
        .map(|recording| recording.entry.clone())
        .collect();
    let mut with_sort_keys = Vec::with_capacity(entries.len());
    for (position, recording) in oldest_first.into_iter().enumerate() {
        let entry = &entries[position];
        let counterpart = entry.find_counterpart(&entries[position + 1..]);
        recording.set_relations(
            counterpart.map(|counterpart| counterpart.path.clone()),
            launch_ids.remove(&entry.path),
        );
        let sorted_as = counterpart.unwrap_or(entry);
        let key = Reverse((
            sorted_as.is_live,
            sorted_as.started,
            &sorted_as.path,
            counterpart.is_none(),
        ));
        with_sort_keys.push((key, &recording.entry));
    }
    sort_by_key(&mut with_sort_keys, |(key, _)| *key);
    with_sort_keys
        .iter()
        .map(|(_, entry)| Arc::clone(entry))
        .collect()
}

fn summarise(view: &SessionView, state: RecordingState) -> SessionSummary {
    let requests = view.next_call().index();
    let mut summary = SessionSummary {
        client: view.identity().and_then(|identity| identity.client.clone()),
        client_count: view.sharing_clients().map(|clients| clients.len()),
        requests,
        was_cut_off: state == RecordingState::CutOff,
        has_only_discover: requests == 1 && &*view.session().call(CallId::FIRST).method == DISCOVER,
        ..SessionSummary::default()
    };
    if view.cursor().is_final {
        summary.length = view.cursor().now;
        summary.failures = count_failures(view).into_iter().collect();
    } else {
        summary.acknowledgement_wait = AcknowledgementWait::at(view).map(Box::new);
        summary.pending = pending_calls(view).map(Box::new);
    }
    // A host starts a server again if it exits at the probe, and that start has its own recording.
    let is_probe_of_host =
        summary.has_only_discover && view.session().header().mode != RecordingMode::Client;
    if let Some(process) = view.process()
        && process.has_crashed()
        && !(is_probe_of_host && view.cursor().is_final)
    {
        summary.crash = process.exit;
    }
    summary
}

/// `None` if no call is pending. A listen counts only until it is acknowledged.
fn pending_calls(view: &SessionView) -> Option<PendingCalls> {
    let mut calls = view.open_calls();
    calls
        .retain(|call| !view.session().call(*call).is_listen() || view.owes_acknowledgement(*call));
    Some(PendingCalls {
        count: calls.len(),
        oldest: timeline::request_label(view.session().call(*calls.first()?)),
        longest_wait: calls.iter().map(|call| view.status(*call).took()).max()?,
        party: match view.waiting_on() {
            WaitingOn::User(_) => "user",
            WaitingOn::Client(_) => "client",
            WaitingOn::Server(_) | WaitingOn::Nobody { .. } => "server",
        },
    })
}

fn count_failures(view: &SessionView) -> BTreeMap<&'static str, usize> {
    let session = view.session();
    let mut failures = BTreeMap::new();
    for request in view.next_call().all_before() {
        let is_follow_up = session.call_of(request) != request;
        // A legacy server refuses `server/discover`, which is how a client learns its era.
        if is_follow_up || &*session.call(request).method == DISCOVER {
            continue;
        }
        let outcome = view.status(request).outcome;
        if !matches!(
            outcome,
            Outcome::Ok | Outcome::Streaming | Outcome::Cancelled
        ) {
            *failures.entry(outcome.name()).or_default() += 1;
        }
    }
    failures
}
