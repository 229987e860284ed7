//! Writing a recording as the session happens.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, RwLock, RwLockReadGuard};
use tokio::time::Instant;

use super::codec::encode_payload;
use super::{EncodedEvent, EventBody, EventSource, Header, LineStore, Marker};
use crate::platform::{self, WriterLock};
use crate::protocol::{FramedLine, JsonIndexer};

/// Where a recording goes.
#[derive(Clone, Debug)]
pub(crate) enum Destination {
    /// This file. If it exists, a number is added to the name.
    File(PathBuf),
    /// A temporary file without a name, which disappears with the process.
    Spool,
    /// A spool, or nowhere if no temporary file can be created.
    SpoolIfPossible,
    Nowhere,
}

/// Appends events to one recording. Clones share it; dropping the last one ends it.
#[derive(Clone)]
pub(crate) struct Recorder(Arc<RecorderState>);

/// A [`Recorder`] that does not keep its recording from ending.
pub(super) struct WeakRecorder(Weak<RecorderState>);

impl WeakRecorder {
    pub(super) fn upgrade(&self) -> Option<Recorder> {
        self.0.upgrade().map(Recorder)
    }
}

/// What the clones of a [`Recorder`] share.
struct RecorderState {
    path: Option<PathBuf>,
    file: Option<Arc<File>>,
    started: Instant,
    state: Mutex<WriteState>,
    /// Notified after each write.
    grew: Condvar,
    /// Read-locked by each [`Recorder::delay_end`].
    end_delay: RwLock<()>,
}

/// What changes with each write.
#[derive(Default)]
struct WriteState {
    /// How many bytes have been written.
    len: u64,
    /// How many HTTP exchanges have been given a number.
    http_exchanges: u64,
    last_write: Duration,
    /// The time of the last event other than `alive` and `sample`.
    last_activity: Duration,
    ended: bool,
    /// Whether [`Recorder::claim_sampling`] has been called.
    has_sampler: bool,
    lock: Option<WriterLock>,
    failure: Option<io::Error>,
    on_failure: Option<Box<dyn FnOnce(String) + Send>>,
    /// The thread that runs `on_failure`.
    warning: Option<std::thread::JoinHandle<()>>,
}

thread_local! {
    /// The buffers of [`Recorder::record_lines`], kept so that it need not allocate them each time.
    static SCRATCH: Cell<([Vec<u8>; 2], JsonIndexer)> = Cell::default();
}

impl Recorder {
    /// Starts a recording. Must be called inside a tokio runtime, which writes its `alive` events.
    pub(crate) fn create(destination: &Destination, header: &Header) -> io::Result<Self> {
        let (path, file) = match destination {
            Destination::File(wanted) => {
                let (path, file) = create_numbered(wanted)?;
                (Some(path), Some(file))
            }
            Destination::Spool => (None, Some(platform::nameless_log()?)),
            Destination::SpoolIfPossible => {
                return Self::create(&Destination::Spool, header)
                    .or_else(|_| Self::create(&Destination::Nowhere, header));
            }
            Destination::Nowhere => (None, None),
        };
        let file = file.map(Arc::new);
        let lock = match (&path, &file) {
            (Some(_), Some(file)) => WriterLock::take(file.clone()),
            _ => None,
        };
        let first_line = serde_json::to_string(header)? + "\n";
        if let Some(mut file) = file.as_deref()
            && let Err(error) = file.write_all(first_line.as_bytes())
        {
            // A file without a header is useless, and the next attempt could not use its name.
            if let Some(path) = &path {
                _ = std::fs::remove_file(path);
            }
            return Err(error);
        }
        let state = Mutex::new(WriteState {
            len: first_line.len() as u64,
            lock,
            ..WriteState::default()
        });
        let shared = Arc::new(RecorderState {
            path,
            file,
            started: Instant::now(),
            state,
            grew: Condvar::new(),
            end_delay: RwLock::new(()),
        });
        let weak = Arc::downgrade(&shared);
        tokio::spawn(async move {
            while let Some(next) = weak.upgrade().and_then(|shared| shared.keep_alive()) {
                tokio::time::sleep(next).await;
            }
        });
        Ok(Self(shared))
    }

    /// Appends an event, stamped with the current time. A failure never disturbs the session.
    pub(crate) fn record<'a>(&self, from: EventSource, body: impl Into<EventBody<'a>>) {
        self.append(&EncodedEvent::new(from, None, &body.into()));
    }

    /// Like [`Self::record`], for an event that is already encoded.
    pub(crate) fn append(&self, event: &EncodedEvent) {
        self.0.append(&mut self.0.state.lock(), event);
    }

    /// Appends lines that arrived together, with one time and one write.
    pub(crate) fn record_lines<'a>(
        &self,
        from: EventSource,
        lines: impl Iterator<Item = FramedLine<'a>>,
    ) {
        // Encoding is slow, so it happens outside the lock. Both directions can then
        // encode at once.
        let ([mut encoded, mut batch], mut indexer) = SCRATCH.take();
        for line in lines {
            _ = encode_payload(&line.into(), &mut indexer, &mut encoded);
            encoded.extend_from_slice(b"}\n");
        }
        if !encoded.is_empty() {
            let mut state = self.0.state.lock();
            let t = self.0.started.elapsed();
            let prefix = format!(r#"{{"t":{},"from":"{}""#, t.as_micros(), from.name());
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', &encoded) {
                batch.extend_from_slice(prefix.as_bytes());
                batch.extend_from_slice(&encoded[start..=end]);
                start = end + 1;
            }
            self.0.write(&mut state, t, &batch);
            state.last_activity = t;
        }
        let buffers = [encoded, batch].map(|mut buffer| {
            buffer.clear();
            buffer.shrink_to(256 << 10);
            buffer
        });
        SCRATCH.set((buffers, indexer));
    }

    /// Calls `warn` once if recording fails. It runs on its own thread, so it may block.
    pub(crate) fn on_failure(&self, warn: impl FnOnce(String) + Send + 'static) {
        self.0.state.lock().on_failure = Some(Box::new(warn));
    }

    /// The time that an event would get now.
    pub(crate) fn elapsed(&self) -> Duration {
        self.0.started.elapsed()
    }

    /// The number for a new HTTP exchange.
    pub(crate) fn next_exchange_number(&self) -> u64 {
        let mut state = self.0.state.lock();
        state.http_exchanges += 1;
        state.http_exchanges
    }

    /// Makes [`Self::finish`] wait until the result is dropped, for an event that another thread
    /// is still preparing.
    pub(crate) fn delay_end(&self) -> RwLockReadGuard<'_, ()> {
        self.0.end_delay.read_recursive()
    }

    /// Writes `end`; later events are dropped.
    pub(crate) fn finish(&self) {
        /// How long to wait for the guards of `delay_end`.
        const MAX_END_DELAY: Duration = Duration::from_secs(3);
        drop(self.0.end_delay.try_write_for(MAX_END_DELAY));
        self.record(EventSource::Recorder, Marker::End);
        // Wait for a warning to be printed before the program ends. The wait is short, because a
        // write to stderr may block forever.
        let Some(warning) = self.0.state.lock().warning.take() else {
            return;
        };
        let started = std::time::Instant::now();
        while !warning.is_finished() && started.elapsed() < Duration::from_millis(500) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// The file's name, after numbering, unless it has been deleted.
    pub(crate) fn path(&self) -> Option<&Path> {
        if self.0.file.as_deref().is_some_and(platform::is_nameless) {
            return None;
        }
        self.0.path.as_deref()
    }

    /// Why recording stopped early, if it did.
    pub(crate) fn failure(&self) -> Option<String> {
        self.0
            .state
            .lock()
            .failure
            .as_ref()
            .map(ToString::to_string)
    }

    /// Says whether another program has deleted or truncated the file. Writes still succeed in both
    /// cases, so they do not show the damage.
    pub(crate) fn external_damage(&self) -> Option<&'static str> {
        let file = self.0.file.as_ref()?;
        let state = self.0.state.lock();
        if self.0.path.is_some() && platform::is_nameless(file) {
            Some("another program deleted its file")
        } else if file.metadata().ok()?.len() < state.len {
            Some("another program truncated its file")
        } else {
            None
        }
    }

    /// Why the file is incomplete, if it is.
    pub(crate) fn why_incomplete(&self) -> Option<String> {
        self.failure()
            .or_else(|| self.external_damage().map(Into::into))
    }

    /// Read access to what is being written.
    pub(crate) fn store(&self) -> Option<LineStore> {
        self.0.file.clone().map(LineStore::new)
    }

    /// Returns `true` to the first caller only. The connections to one HTTP server share a
    /// recording, and need only one sampler.
    pub(crate) fn claim_sampling(&self) -> bool {
        !std::mem::replace(&mut self.0.state.lock().has_sampler, true)
    }

    pub(super) fn downgrade(&self) -> WeakRecorder {
        WeakRecorder(Arc::downgrade(&self.0))
    }

    /// The moment at which `t` was zero.
    pub(super) fn started(&self) -> Instant {
        self.0.started
    }

    /// How many bytes have been written, all in whole lines. `None` once the recording has ended.
    pub(super) fn live_length(&self) -> Option<u64> {
        let state = self.0.state.lock();
        if state.ended { None } else { Some(state.len) }
    }

    /// Blocks until the file is longer than `len`, or never will be.
    pub(super) fn wait_past(&self, len: u64) {
        self.0.grew.wait_while(&mut self.0.state.lock(), |state| {
            state.len <= len && !state.ended
        });
    }
}

impl RecorderState {
    fn append(&self, state: &mut WriteState, event: &EncodedEvent) {
        // Stamped under the lock, so that times never run backwards in the file.
        let t = self.started.elapsed();
        let mut line = Vec::with_capacity(event.after_time.len() + 32);
        _ = write!(line, r#"{{"t":{}"#, t.as_micros());
        line.extend_from_slice(&event.after_time);
        self.write(state, t, &line);
        state.ended |= event.is_end;
        if !event.is_background {
            state.last_activity = t;
        }
    }

    fn write(&self, state: &mut WriteState, t: Duration, lines: &[u8]) {
        state.last_write = t;
        if state.ended {
            return;
        }
        let Some(mut file) = self.file.as_deref() else {
            return;
        };
        if let Err(error) = file.write_all(lines) {
            tracing::error!(%error, "recording stopped");
            let problem = error.to_string();
            state.warning = state
                .on_failure
                .take()
                .map(|warn| std::thread::spawn(|| warn(problem)));
            state.failure = Some(error);
            state.ended = true;
            // Without the lock, readers see that the recording is no longer live.
            state.lock = None;
        } else {
            state.len += lines.len() as u64;
        }
        self.grew.notify_all();
    }

    /// Writes `alive` if it is due. Returns how long to wait until the next call, or
    /// `None` to stop.
    fn keep_alive(&self) -> Option<Duration> {
        // The format promises to show a silence to within 1 s or 5%. This and the 4% below are a
        // little shorter, to allow for a late timer.
        const MIN_INTERVAL: Duration = Duration::from_millis(950);
        let mut state = self.state.lock();
        let interval = MIN_INTERVAL.max((state.last_write - state.last_activity) / 25);
        let mut due_in = (state.last_write + interval).saturating_sub(self.started.elapsed());
        if due_in.is_zero() {
            self.append(
                &mut state,
                &EncodedEvent::new(EventSource::Recorder, None, &Marker::Alive.into()),
            );
            due_in = MIN_INTERVAL;
        }
        if self.file.is_none() || state.ended {
            return None;
        }
        // Never sleep through a long interval, because a new event would shorten it.
        Some(due_in.min(MIN_INTERVAL))
    }
}

impl Drop for RecorderState {
    fn drop(&mut self) {
        self.append(
            &mut self.state.lock(),
            &EncodedEvent::new(EventSource::Recorder, None, &Marker::End.into()),
        );
    }
}

/// Creates `wanted`, or `wanted-2`, `wanted-3` and so on, never touching a file that exists.
fn create_numbered(wanted: &Path) -> io::Result<(PathBuf, File)> {
    if wanted
        .metadata()
        .is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
    {
        return Err(io::Error::other(
            "the path is a device or a pipe, and a recording needs a file",
        ));
    }
    if let Some(parent) = wanted.parent() {
        platform::create_private_dir(parent)?;
    }
    let mut path = wanted.to_owned();
    let mut number = 1;
    loop {
        match platform::private_file()
            .read(true)
            .append(true)
            .create_new(true)
            .open(&path)
        {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            created => return created.map(|file| (path, file)),
        }
        let mut name = wanted
            .file_stem()
            .ok_or(io::ErrorKind::IsADirectory)?
            .to_owned();
        name.push(format!("-{number}"));
        if let Some(extension) = wanted.extension() {
            name.push(".");
            name.push(extension);
        }
        path.set_file_name(name);
    }
}
