//! Reading a recording from its start, and following it while it grows.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Take, Write as _};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::header::VERSION;
use super::store::Tap;
use super::{Body, Event, Header, Location, Marker, Recorder, Store};
use crate::wire::Json;

/// A header holds little more than a command line, so a longer first line is something else.
const MAX_HEADER: u64 = 4 << 20;
/// How long growth alone keeps a recording live, where its writer's lock cannot be seen.
const GROWTH_WINDOW: Duration = Duration::from_secs(3);
const BUFFER: u64 = 256 << 10;
const POLL: Duration = Duration::from_millis(20);

/// Why a recording could not be opened.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is empty, so nothing was recorded in it")]
    Empty,
    #[error(
        "it is no mcptick recording, whose first line starts with {{\"mcptick\":1. \
         Make one with `mcptick connect --record FILE`"
    )]
    NotARecording,
    #[error(
        "it has format version {0}, and this mcptick reads up to version {VERSION}. \
         Upgrade mcptick to open it"
    )]
    NewerVersion(u64),
    #[error("its first line is damaged ({0}); repair it or replace it with {{\"mcptick\":1}}")]
    DamagedHeader(serde_json::Error),
}

/// Whether more events may come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Live,
    /// The recorder wrote `end`.
    Ended,
    /// The recorder vanished without doing so.
    CutOff,
}

/// What tells that a recording is still being written.
enum Writer {
    /// Another process, which locks the file.
    Locking,
    /// A thread that copies a pipe into the file.
    Pipe(JoinHandle<()>),
    Ours(Recorder),
    /// Nothing more can come.
    Gone,
}

/// Yields the events of a recording, including those appended later.
pub(crate) struct Reader {
    header: Header,
    header_line: Vec<u8>,
    store: Store,
    writer: Writer,
    input: BufReader<Take<Tap>>,
    /// The line being read, which may still lack its end.
    line: Vec<u8>,
    line_is_spent: bool,
    /// The start of `line`, and its number.
    position: (u64, u32),
    first_line: u32,
    /// For an import, the line of its source that each line came from.
    source_lines: Vec<u32>,
    state: State,
    /// The file's length when the reader last caught up, and when it last differed.
    growth: (Option<u64>, Option<Instant>),
}

impl Reader {
    pub(crate) fn open(path: &Path) -> Result<Self, OpenError> {
        Self::start(Store::new(Arc::new(File::open(path)?)), Writer::Locking)
    }

    /// A reader for each of the recordings that were joined into `file`, as far as their headers
    /// lie within `reach` bytes. The last can be followed.
    pub(crate) fn each_in(file: File, reach: u64) -> Result<Vec<Self>, OpenError> {
        let store = Store::new(Arc::new(file));
        let (mut readers, mut start) = (Vec::new(), (0, 1));
        for next in later_headers(&store, reach)? {
            readers.push(Self::within(store.clone(), Writer::Gone, start.0..next.0, start.1)?);
            start = next;
        }
        readers.push(Self::within(store, Writer::Locking, start.0..u64::MAX, start.1)?);
        Ok(readers)
    }

    #[cfg(test)]
    pub(crate) fn to_the_end(mut lines: impl Read) -> Result<Self, OpenError> {
        let mut spool = tempfile::tempfile()?;
        io::copy(&mut lines, &mut spool)?;
        Self::start(Store::new(Arc::new(spool)), Writer::Gone)
    }

    pub(super) fn of_import(
        store: Store,
        bytes: Range<u64>,
        source_lines: Vec<u32>,
    ) -> Result<Self, OpenError> {
        let first_line = source_lines.first().copied().unwrap_or(1);
        Ok(Self { source_lines, first_line, ..Self::within(store, Writer::Gone, bytes, 1)? })
    }

    /// Reads a stream through a private spool file. Blocks until the header has come.
    pub(crate) fn from_pipe(pipe: impl Read + Send + 'static) -> Result<Self, OpenError> {
        let mut pipe = BufReader::new(pipe);
        let spool = Arc::new(tempfile::tempfile()?);
        (&*spool).write_all(&read_first_line(&mut pipe)?)?;
        let store = Store::new(spool.clone());
        let copier = std::thread::spawn(move || {
            if let Err(error) = io::copy(&mut pipe, &mut &*spool) {
                tracing::warn!(%error, "stopped reading the pipe");
            }
        });
        Self::start(store, Writer::Pipe(copier))
    }

    /// Reads what this process is recording.
    pub(crate) fn of(recorder: &Recorder) -> Result<Self, OpenError> {
        Self::start(recorder.store().ok_or(OpenError::Empty)?, Writer::Ours(recorder.clone()))
    }

    fn start(store: Store, writer: Writer) -> Result<Self, OpenError> {
        Self::within(store, writer, 0..u64::MAX, 1)
    }

    fn within(
        store: Store,
        writer: Writer,
        bytes: Range<u64>,
        first_line: u32,
    ) -> Result<Self, OpenError> {
        let len = bytes.end - bytes.start;
        let input = store.read_from(bytes.start).take(len);
        let mut input = BufReader::with_capacity(len.min(BUFFER) as usize, input);
        let first = read_first_line(&mut input)?;
        let lines = memchr::memchr_iter(b'\n', &first).count();
        Ok(Self {
            header: parse_header(&first)?,
            header_line: header_line(&first),
            store,
            writer,
            input,
            line: Vec::new(),
            line_is_spent: false,
            position: (bytes.start + first.len() as u64, first_line + lines as u32),
            first_line,
            source_lines: Vec::new(),
            state: State::Live,
            growth: (None, None),
        })
    }

    pub(crate) fn header(&self) -> &Header {
        &self.header
    }

    /// Where it starts in its file.
    pub(crate) fn first_line(&self) -> u32 {
        self.first_line
    }

    pub(crate) fn store(&self) -> Store {
        self.store.clone()
    }

    /// The header as it was written, with the keys that this version does not know.
    pub(crate) fn header_line(&self) -> &[u8] {
        &self.header_line
    }

    /// The state as of the last time that [`Self::next`] ran out of lines.
    pub(crate) fn state(&self) -> State {
        self.state
    }

    /// Whether a writer holds the file's lock, or it has lately been seen to grow.
    pub(crate) fn is_being_written(&mut self) -> bool {
        self.writer_lives().unwrap_or(false)
    }

    /// Takes the caller's word that the file has just grown.
    pub(crate) fn note_growth(&mut self) {
        self.growth.1 = Some(Instant::now());
    }

    /// The next line, with its event unless it is damaged; `None` when there is none for now.
    pub(crate) fn next(&mut self) -> io::Result<Option<(Location, Option<Event<'_>>)>> {
        loop {
            if !self.read_line()? {
                return Ok(None);
            } else if !self.line.trim_ascii().is_empty() {
                break;
            }
        }
        let (offset, line) = self.position;
        let line = self.source_lines.get(line as usize - 1).copied().unwrap_or(line);
        let len = u32::try_from(self.line.len()).ok();
        let event = len.and_then(|_| Event::decode(&self.line));
        if let Some(Event { body: Body::Marker(Marker::End), .. }) = event {
            self.state = State::Ended;
        }
        Ok(Some((Location { offset, len: len.unwrap_or(0), line }, event)))
    }

    /// Blocks until there may be more to read.
    pub(crate) fn wait(&self) {
        // Always pause, so that a flood is read in batches.
        std::thread::sleep(POLL);
        if let Writer::Ours(recorder) = &self.writer {
            recorder.wait_past(self.position.0 + self.line.len() as u64);
        }
    }

    /// Fills `self.line`, and says whether it is complete.
    fn read_line(&mut self) -> io::Result<bool> {
        if std::mem::take(&mut self.line_is_spent) {
            self.position.0 += self.line.len() as u64;
            self.position.1 += u32::from(self.line.ends_with(b"\n"));
            self.line.clear();
            self.line.shrink_to(64 << 10);
        }
        self.input.read_until(b'\n', &mut self.line)?;
        if !self.line.ends_with(b"\n") {
            // Ask before reading once more, so that a writer's last words are not missed.
            let is_live = self.state != State::Ended && self.writer_lives()?;
            self.input.read_until(b'\n', &mut self.line)?;
            if self.state != State::Ended {
                self.state = if is_live { State::Live } else { State::CutOff };
            }
            if self.line.is_empty() || (is_live && !self.line.ends_with(b"\n")) {
                return Ok(false);
            }
        }
        self.line_is_spent = true;
        Ok(true)
    }

    fn writer_lives(&mut self) -> io::Result<bool> {
        Ok(match &self.writer {
            Writer::Ours(recorder) => {
                if let Some(failure) = recorder.failure() {
                    return Err(io::Error::other(format!("recording stopped: {failure}")));
                }
                true
            }
            Writer::Gone => false,
            Writer::Pipe(copier) => !copier.is_finished(),
            Writer::Locking => {
                let file = self.store.file();
                let len = file.metadata().ok().map(|metadata| metadata.len());
                let grew = self.growth.0.is_some() && len > self.growth.0;
                self.growth = (len, grew.then(Instant::now).or(self.growth.1));
                if let Err(TryLockError::WouldBlock) = file.try_lock_shared() {
                    self.growth = (None, None);
                    return Ok(true);
                }
                _ = file.unlock();
                self.growth.1.is_some_and(|at| at.elapsed() < GROWTH_WINDOW)
            }
        })
    }
}

/// The offset and line of each header but the first.
fn later_headers(store: &Store, reach: u64) -> io::Result<Vec<(u64, u32)>> {
    let mut input = BufReader::with_capacity(BUFFER as usize, store.read_from(0).take(reach));
    let mut line = read_first_line(&mut input)?;
    let (mut offset, mut number) = (0, memchr::memchr_iter(b'\n', &line).count() as u32);
    let (key, mut headers) = (memchr::memmem::Finder::new(r#""mcptick":"#), Vec::new());
    while !line.is_empty() {
        (offset, number) = (offset + line.len() as u64, number.saturating_add(1));
        line.clear();
        input.read_until(b'\n', &mut line)?;
        let Some(found) = key.find_iter(&line).last() else { continue };
        // After a recording that was cut off in mid-line, the header starts no line.
        let mut starts = [0, found.saturating_sub(1)].into_iter();
        let start = starts.find(|start| parse_header(&line[*start..]).is_ok());
        headers.extend(start.map(|start| (offset + start as u64, number)));
    }
    Ok(headers)
}

/// Reads up to the end of the first line that is not blank.
pub(crate) fn read_first_line(input: &mut (impl BufRead + ?Sized)) -> io::Result<Vec<u8>> {
    let mut input = input.take(MAX_HEADER);
    let mut bytes = Vec::new();
    let mut start = 0;
    while input.read_until(b'\n', &mut bytes)? > 0 && content(&bytes[start..]).is_empty() {
        start = bytes.len();
    }
    Ok(bytes)
}

fn content(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

pub(crate) fn parse_header(line: &[u8]) -> Result<Header, OpenError> {
    let line = String::from_utf8_lossy(content(line));
    let version = match Json::parse(&line) {
        Ok(json) => json.get("mcptick").and_then(Json::whole_number),
        Err(_) if line.is_empty() => return Err(OpenError::Empty),
        Err(error) if line.starts_with(r#"{"mcptick""#) => {
            return Err(OpenError::DamagedHeader(error));
        }
        Err(_) => None,
    };
    match version {
        Some(1..=VERSION) => serde_json::from_str(&line).map_err(OpenError::DamagedHeader),
        Some(newer @ 1..) => Err(OpenError::NewerVersion(newer)),
        _ => Err(OpenError::NotARecording),
    }
}

fn header_line(first: &[u8]) -> Vec<u8> {
    [content(first), if first.ends_with(b"\r\n") { b"\r\n" } else { b"\n" }].concat()
}
