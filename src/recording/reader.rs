//! Reading a recording from its start, and following it while it grows.

use std::fs::File;
use std::io::{self, BufReader, Read, Take, Write as _};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::append_only::AppendOnlyReader;
use super::first_line::{OpenError, header_line, parse_header, read_first_line};
use super::joined::{self, FilePosition};
use super::line::LineBuffer;
use super::{Event, EventBody, Header, LineLocation, LineStore, Marker, Recorder, spool};
use crate::platform::{WriterLock, is_nameless};
use crate::protocol::JsonIndexer;

/// If the writer's lock cannot be seen, a recording counts as live for this long after it grew.
const GROWTH_WINDOW: Duration = Duration::from_secs(3);
const BUFFER_BYTES: u64 = 256 << 10;
/// How long [`RecordingReader::wait`] sleeps.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Whether more events may come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecordingState {
    Live,
    /// The recorder wrote `end`.
    Ended,
    /// The recorder is gone, and did not write `end`.
    CutOff,
}

/// Why a reader stopped, although the user may expect more events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ReadStop {
    #[error("another session follows at line {line}; open it as FILE#{number}")]
    NextSession { line: u32, number: usize },
    #[error("the file was deleted or replaced, so this view is all that is left of it")]
    Deleted,
}

/// Who writes the recording, which decides how the reader learns that more events may come.
enum WriterKind {
    /// Another process, which locks the file.
    OtherProcess,
    /// A thread that copies a pipe into the file.
    Pipe(JoinHandle<io::Result<()>>),
    ThisProcess(Recorder),
    /// Nobody writes any more.
    Finished,
}

/// Yields the events of a recording, including those appended later.
pub(crate) struct RecordingReader {
    header: Header,
    header_line: Vec<u8>,
    store: LineStore,
    writer: WriterKind,
    input: BufReader<Take<AppendOnlyReader>>,
    /// The line being read, which may still lack its end.
    line: LineBuffer,
    /// Whether `line` is complete and has been returned, so that the next read starts a new one.
    is_line_consumed: bool,
    indexer: JsonIndexer,
    /// The start of `line`.
    position: FilePosition,
    /// The number of the header's line.
    first_line: u32,
    /// The recording's position among those in its file, from 1.
    number: usize,
    /// For an import, the line of its source that each line came from.
    source_lines: Vec<u32>,
    state: RecordingState,
    early_stop: Option<ReadStop>,
    /// Whether the file had a name when it was opened. If it has none later, it was deleted.
    was_named: bool,
    /// The file's length when the reader last reached its end.
    last_length: Option<u64>,
    /// When the file was last seen to grow.
    last_growth: Option<Instant>,
}

impl RecordingReader {
    /// Opens the first recording in a file.
    pub(crate) fn open(path: &Path) -> Result<Self, OpenError> {
        Self::start(
            LineStore::new(Arc::new(File::open(path)?)),
            WriterKind::OtherProcess,
        )
    }

    /// A reader for each of the recordings that were joined into `file`. The last can be followed.
    ///
    /// If no second recording starts within about `search_limit` bytes, the first counts as the
    /// only one.
    pub(crate) fn each_in(file: File, search_limit: u64) -> Result<Vec<Self>, OpenError> {
        let store = LineStore::new(Arc::new(file));
        let input = BufReader::with_capacity(BUFFER_BYTES as usize, store.read_from(0));
        let later = joined::later_headers(input, search_limit)?;
        let mut readers = Vec::new();
        for (index, start) in [FilePosition::START].iter().chain(&later).enumerate() {
            let (writer, end) = match later.get(index) {
                Some(next) => (WriterKind::Finished, next.offset),
                None => (WriterKind::OtherProcess, u64::MAX),
            };
            let mut reader = Self::within(store.clone(), writer, start.offset..end, start.line)?;
            reader.number = index + 1;
            readers.push(reader);
        }
        Ok(readers)
    }

    /// Reads a finished recording from memory.
    #[cfg(test)]
    pub(crate) fn from_bytes(mut lines: impl Read) -> Result<Self, OpenError> {
        let mut spool = spool::file()?;
        io::copy(&mut lines, &mut spool)?;
        Self::start(LineStore::new(Arc::new(spool)), WriterKind::Finished)
    }

    /// Reads the recording at `bytes`, and gives each event the line number in `source_lines`.
    pub(super) fn of_import(
        store: LineStore,
        bytes: Range<u64>,
        source_lines: Vec<u32>,
    ) -> Result<Self, OpenError> {
        let first_line = source_lines.first().copied().unwrap_or(1);
        Ok(Self {
            source_lines,
            first_line,
            ..Self::within(store, WriterKind::Finished, bytes, 1)?
        })
    }

    /// Reads a stream through a private spool file. Blocks until the header has come.
    pub(crate) fn from_pipe(pipe: impl Read + Send + 'static) -> Result<Self, OpenError> {
        let mut pipe = BufReader::new(pipe);
        let spool = Arc::new(spool::file()?);
        (&*spool).write_all(&read_first_line(&mut pipe)?)?;
        let store = LineStore::new(spool.clone());
        let copier = std::thread::spawn(move || io::copy(&mut pipe, &mut &*spool).map(drop));
        Self::start(store, WriterKind::Pipe(copier))
    }

    /// Reads what this process is recording.
    pub(crate) fn of(recorder: &Recorder) -> Result<Self, OpenError> {
        Self::start(
            recorder.store().ok_or(OpenError::Empty)?,
            WriterKind::ThisProcess(recorder.clone()),
        )
    }

    fn start(store: LineStore, writer: WriterKind) -> Result<Self, OpenError> {
        Self::within(store, writer, 0..u64::MAX, 1)
    }

    /// Reads the recording at `bytes` of the file, whose header is on `first_line`.
    fn within(
        store: LineStore,
        writer: WriterKind,
        bytes: Range<u64>,
        first_line: u32,
    ) -> Result<Self, OpenError> {
        let len = bytes.end - bytes.start;
        let input = AppendOnlyReader::new(store.clone(), bytes.start).take(len);
        let mut input = BufReader::with_capacity(len.min(BUFFER_BYTES) as usize, input);
        let first = read_first_line(&mut input)?;
        Ok(Self {
            header: parse_header(&first)?,
            header_line: header_line(&first),
            was_named: !is_nameless(store.file()),
            store,
            writer,
            input,
            line: LineBuffer::default(),
            is_line_consumed: false,
            indexer: JsonIndexer::default(),
            position: FilePosition {
                offset: bytes.start,
                line: first_line,
            }
            .after(&first),
            first_line,
            number: 1,
            source_lines: Vec::new(),
            state: RecordingState::Live,
            early_stop: None,
            last_length: None,
            last_growth: None,
        })
    }

    pub(crate) fn header(&self) -> &Header {
        &self.header
    }

    /// The number of the line on which the recording starts.
    pub(crate) fn first_line(&self) -> u32 {
        self.first_line
    }

    pub(crate) fn store(&self) -> LineStore {
        self.store.clone()
    }

    /// The header as it was written, with the keys that this version does not know.
    pub(crate) fn header_line(&self) -> &[u8] {
        &self.header_line
    }

    /// The state as of the last time that [`Self::next`] ran out of lines.
    pub(crate) fn state(&self) -> RecordingState {
        self.state
    }

    /// Why the reader stopped early, if it did.
    pub(crate) fn early_stop(&self) -> Option<ReadStop> {
        self.early_stop
    }

    /// Whether a writer holds the file's lock, or the file has grown recently.
    pub(crate) fn is_being_written(&mut self) -> bool {
        self.is_writer_active().unwrap_or(false)
    }

    /// Tells the reader that the file has just grown, which the caller saw by other means.
    pub(crate) fn note_growth(&mut self) {
        self.last_growth = Some(Instant::now());
    }

    /// The next line, with its event unless it is damaged; `None` when there is none for now.
    pub(crate) fn next(&mut self) -> io::Result<Option<(LineLocation, Option<Event<'_>>)>> {
        loop {
            if !self.read_line()? {
                return Ok(None);
            } else if !self.line.is_blank() {
                break;
            }
        }
        let FilePosition { offset, line } = self.position;
        let line = self
            .source_lines
            .get(line as usize - 1)
            .copied()
            .unwrap_or(line);
        let bytes = self.line.bytes();
        let mut location = LineLocation {
            offset,
            len: bytes.len().try_into().unwrap_or(0),
            line,
        };
        let mut event = Event::decode_indexed(bytes, &mut self.indexer);
        if event.is_none()
            && let Some(header) = joined::header_in(bytes)
        {
            self.early_stop = Some(ReadStop::NextSession {
                line,
                number: self.number + 1,
            });
            if self.state != RecordingState::Ended {
                self.state = RecordingState::CutOff;
            }
            let last_line = &bytes[..header];
            if last_line.trim_ascii().is_empty() {
                return Ok(None);
            }
            location.len = header.try_into().unwrap_or(0);
            event = Event::decode(last_line);
        }
        if let Some(Event {
            body: EventBody::Marker(Marker::End),
            ..
        }) = event
        {
            self.state = RecordingState::Ended;
        }
        Ok(Some((location, event)))
    }

    /// Blocks until there may be more to read.
    pub(crate) fn wait(&self) {
        // Always pause, so that a fast writer's events are read in batches.
        std::thread::sleep(POLL_INTERVAL);
        if let WriterKind::ThisProcess(recorder) = &self.writer {
            recorder.wait_past(self.position.after_line(&self.line).offset);
        }
    }

    /// Fills `self.line`, and says whether it is complete.
    fn read_line(&mut self) -> io::Result<bool> {
        if self.early_stop.is_some() {
            return Ok(false);
        } else if std::mem::take(&mut self.is_line_consumed) {
            self.position = self.position.after_line(&self.line);
            self.line.clear();
        }
        self.line.fill(&mut self.input)?;
        if !self.line.has_end() {
            // Check the writer before the second read, so that the writer's last bytes are not
            // missed.
            let is_live = self.state != RecordingState::Ended && self.is_writer_active()?;
            self.line.fill(&mut self.input)?;
            if self.state != RecordingState::Ended {
                self.state = if is_live {
                    RecordingState::Live
                } else {
                    RecordingState::CutOff
                };
            }
            let is_empty = self.line.len() == 0;
            if is_empty
                && self.state == RecordingState::CutOff
                && self.was_named
                && is_nameless(self.store.file())
            {
                self.early_stop = Some(ReadStop::Deleted);
            }
            if is_empty || (is_live && !self.line.has_end()) {
                return Ok(false);
            }
        }
        self.is_line_consumed = true;
        Ok(true)
    }

    /// Whether more lines may come. It fails if the writer has failed.
    fn is_writer_active(&mut self) -> io::Result<bool> {
        Ok(match &self.writer {
            WriterKind::ThisProcess(recorder) => {
                if let Some(failure) = recorder.failure() {
                    return Err(io::Error::other(format!("recording stopped: {failure}")));
                }
                true
            }
            WriterKind::Finished => false,
            WriterKind::Pipe(copier) if !copier.is_finished() => true,
            WriterKind::Pipe(_) => {
                if let WriterKind::Pipe(copier) =
                    std::mem::replace(&mut self.writer, WriterKind::Finished)
                {
                    copier.join().unwrap_or(Ok(())).map_err(spool::explain)?;
                }
                false
            }
            WriterKind::OtherProcess => {
                let file = self.store.file();
                let length = file.metadata().ok().map(|metadata| metadata.len());
                if self.last_length.is_some() && length > self.last_length {
                    self.last_growth = Some(Instant::now());
                }
                self.last_length = length;
                if WriterLock::is_held_on(file) {
                    self.last_length = None;
                    self.last_growth = None;
                    return Ok(true);
                }
                self.last_growth
                    .is_some_and(|time| time.elapsed() < GROWTH_WINDOW)
            }
        })
    }
}
