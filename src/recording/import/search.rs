//! Walking directories and archives, and recognising each file by its content.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tiny_sort::stable::sort_by_key;

use super::error::ImportError;
use super::formats;
use super::quota::{ArchiveLimits, ArchiveQuota};
use super::zip_entries::ZipEntries;
use crate::recording::{self, OpenError, RecordingReader};
use crate::text;

/// The format of a file must be recognisable within this many bytes.
const RECOGNITION_BYTES: u64 = 4 << 20;
/// When a recording must open quickly, only this many bytes of its file are searched for further
/// recordings.
const QUICK_SEARCH_BYTES: u64 = 1 << 20;

/// One session, ready to be read.
pub(crate) struct FoundSession {
    /// Its file, which in an archive is `ARCHIVE/ENTRY`. This is for display, and is never opened.
    pub(crate) path: String,
    /// Its position in that file, from 1, if there are several.
    pub(crate) number: Option<usize>,
    pub(crate) reader: RecordingReader,
}

impl FoundSession {
    /// `FILE`, or `FILE#N` if the file has several sessions.
    pub(crate) fn name(&self) -> String {
        self.number.map_or_else(
            || self.path.clone(),
            |number| format!("{}#{number}", self.path),
        )
    }
}

/// A file that should hold a session, but could not be read.
pub(crate) struct SearchError {
    pub(crate) path: String,
    pub(crate) error: ImportError,
}

/// Yields the sessions under a path, opening one file at a time. If there are none, it
/// yields an error.
pub(crate) struct SessionSearch {
    /// The path that the user named.
    root: String,
    /// A stack of the work that is left.
    tasks: Vec<SearchTask>,
    has_yielded: bool,
    pub(super) limits: ArchiveLimits,
    /// See [`Self::following`].
    follows: bool,
}

/// One step of a [`SessionSearch`].
enum SearchTask {
    /// Visit the path that the user named.
    Named(PathBuf),
    /// Visit an entry of a directory.
    Listed(PathBuf),
    /// Visit an entry of a zip archive, and then the entries after it.
    Entry {
        path: String,
        entries: ZipEntries,
        quota: ArchiveQuota,
    },
    /// Give a session that has been found to the caller.
    Yield(Box<FoundSession>),
}

/// The file that the search is reading.
struct VisitedFile<'a> {
    path: &'a str,
    /// Whether the user named this file, and not a directory or archive that holds it.
    is_named: bool,
    quota: ArchiveQuota,
}

impl SessionSearch {
    /// `-` is stdin.
    pub(crate) fn new(path: &Path) -> Self {
        Self {
            root: path.to_string_lossy().into(),
            tasks: vec![SearchTask::Named(path.into())],
            has_yielded: false,
            limits: ArchiveLimits::default(),
            follows: false,
        }
    }

    /// Makes the search yield an mcptick recording at once, without waiting for the end of its pipe
    /// or file.
    pub(crate) fn following(self) -> Self {
        Self {
            follows: true,
            ..self
        }
    }

    fn visit(&mut self, path: &Path, visited: &VisitedFile) -> Result<(), ImportError> {
        if path == "-" {
            return self.visit_pipe(io::stdin(), visited);
        }
        let kind = fs::metadata(path)?.file_type();
        if kind.is_file() {
            let file = File::open(path)?;
            self.examine(&mut BufReader::new(file.try_clone()?), Some(file), visited)
        } else if kind.is_dir() && (visited.is_named || !path.is_symlink()) {
            let mut entries = fs::read_dir(path)?.collect::<Result<Vec<_>, _>>()?;
            entries.retain(|entry| !is_hidden(&entry.file_name().to_string_lossy()));
            entries.retain(|entry| !is_link_within(path, &entry.path()));
            sort_by_key(&mut entries, fs::DirEntry::file_name);
            self.tasks.extend(
                entries
                    .iter()
                    .rev()
                    .map(|entry| SearchTask::Listed(entry.path())),
            );
            Ok(())
        } else if visited.is_named {
            self.visit_pipe(File::open(path)?, visited)
        } else {
            Ok(())
        }
    }

    fn visit_pipe(
        &mut self,
        pipe: impl Read + Send + 'static,
        visited: &VisitedFile,
    ) -> Result<(), ImportError> {
        let mut pipe = BufReader::new(pipe);
        let first = recording::read_first_line(&mut pipe)?;
        let is_followed = self.follows && recording::parse_header(&first).is_ok();
        let mut pipe = Cursor::new(first).chain(pipe);
        if !is_followed {
            return self.examine(&mut pipe, None, visited);
        }
        self.yield_next(vec![RecordingReader::from_pipe(pipe)?], visited);
        Ok(())
    }

    /// Recognises and reads `input`. If `file` holds the same bytes, they need no temporary copy.
    fn examine(
        &mut self,
        input: &mut dyn BufRead,
        file: Option<File>,
        visited: &VisitedFile,
    ) -> Result<(), ImportError> {
        let first = recording::read_first_line(input)?;
        let header = recording::parse_header(&first);
        let mut input = first.as_slice().chain(input);
        match (first.as_slice(), header) {
            // gzip
            ([0x1f, 0x8b, ..], _) => {
                let inner = VisitedFile {
                    quota: visited.quota.enter(1)?,
                    ..*visited
                };
                let mut unpacked = BufReader::new(inner.quota.meter(MultiGzDecoder::new(input)));
                self.examine(&mut unpacked, None, &inner)
            }
            // zip, with entries or empty
            ([b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..], _) => {
                let entries = ZipEntries::open(on_disk(file, &mut input)?, self.limits.entries)
                    .map_err(zip_error)?;
                let quota = visited.quota.enter(entries.total())?;
                self.tasks.push(SearchTask::Entry {
                    path: visited.path.into(),
                    entries,
                    quota,
                });
                Ok(())
            }
            (_, Ok(_)) => {
                // Among several files, the sessions can be numbered only if all of them are found.
                let search_limit = if self.follows && visited.is_named {
                    QUICK_SEARCH_BYTES
                } else {
                    u64::MAX
                };
                self.yield_next(
                    RecordingReader::each_in(on_disk(file, &mut input)?, search_limit)?,
                    visited,
                );
                Ok(())
            }
            (_, Err(OpenError::NotARecording)) => self.examine_text(&mut input, visited),
            (_, Err(error)) => Err(error.into()),
        }
    }

    /// Reads a file that is not a recording in UTF-8. It may be one in UTF-16, or
    /// another tool's file.
    fn examine_text(
        &mut self,
        input: &mut dyn BufRead,
        visited: &VisitedFile,
    ) -> Result<(), ImportError> {
        let mut bytes = Vec::new();
        input.take(RECOGNITION_BYTES).read_to_end(&mut bytes)?;
        if bytes.get(257..262) == Some(b"ustar") {
            return Err(ImportError::Tar);
        }
        let start = text::decode_file_lossy(&bytes);
        let is_recording =
            match recording::parse_header(&recording::read_first_line(&mut start.as_bytes())?) {
                Ok(_) => true,
                Err(OpenError::NotARecording) if formats::may_be_importable(&start) => false,
                Err(OpenError::NotARecording) => return Err(ImportError::unrecognised(&start)),
                Err(error) => return Err(error.into()),
            };
        input.take(self.limits.bytes).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > self.limits.bytes {
            return Err(ImportError::TooLargeToImport(self.limits.bytes));
        }
        let text = text::decode_file_lossy(&bytes);
        let readers = if is_recording {
            RecordingReader::each_in(on_disk(None, &mut text.as_bytes())?, u64::MAX)?
        } else {
            formats::import(&text, visited.is_named)?
        };
        self.yield_next(readers, visited);
        Ok(())
    }

    /// Makes the sessions of one file the next to be yielded.
    fn yield_next(&mut self, readers: Vec<RecordingReader>, visited: &VisitedFile) {
        let are_several = readers.len() > 1;
        for (index, reader) in readers.into_iter().enumerate().rev() {
            self.tasks.push(SearchTask::Yield(Box::new(FoundSession {
                path: visited.path.into(),
                number: if are_several { Some(index + 1) } else { None },
                reader,
            })));
        }
    }

    fn visit_path(&mut self, path: &Path, is_named: bool) -> Option<SearchError> {
        let name = path.to_string_lossy();
        let visited = VisitedFile {
            path: &name,
            is_named,
            quota: ArchiveQuota::new(self.limits),
        };
        visited.problem(self.visit(path, &visited).err()?)
    }

    fn visit_entry(
        &mut self,
        path: String,
        mut entries: ZipEntries,
        quota: ArchiveQuota,
    ) -> Option<SearchError> {
        if quota.is_spent() {
            return None;
        }
        let (name, entry) = entries.next_entry()?;
        let visited = VisitedFile {
            path: &format!("{path}/{name}"),
            is_named: false,
            quota,
        };
        // The next entry comes after the tasks that this one adds.
        let position_of_next = self.tasks.len();
        let error = match entries.read(entry) {
            _ if name.split('/').any(is_hidden) => None,
            Ok(content) if content.is_file() => {
                let mut content = BufReader::new(visited.quota.meter(content));
                self.examine(&mut content, None, &visited).err()
            }
            Ok(_) => None,
            Err(error) => Some(zip_error(error)),
        };
        let next = SearchTask::Entry {
            path,
            entries,
            quota: visited.quota.clone(),
        };
        self.tasks.insert(position_of_next, next);
        visited.problem(error?)
    }
}

impl Iterator for SessionSearch {
    type Item = Result<FoundSession, SearchError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut item = None;
        while item.is_none()
            && let Some(task) = self.tasks.pop()
        {
            item = match task {
                SearchTask::Yield(found) => Some(Ok(*found)),
                SearchTask::Named(path) => self.visit_path(&path, true).map(Err),
                SearchTask::Listed(path) => self.visit_path(&path, false).map(Err),
                SearchTask::Entry {
                    path,
                    entries,
                    quota,
                } => self.visit_entry(path, entries, quota).map(Err),
            };
        }
        if item.is_none() && !self.has_yielded {
            item = Some(Err(SearchError {
                path: self.root.clone(),
                error: ImportError::NothingInside,
            }));
        }
        self.has_yielded = true;
        item
    }
}

impl VisitedFile<'_> {
    /// The error to report, if any. An unrelated file that the user did not name is skipped.
    fn problem(&self, error: ImportError) -> Option<SearchError> {
        let is_unrelated = match &error {
            ImportError::Open(OpenError::Io(error)) => error.kind() == io::ErrorKind::NotFound,
            ImportError::Unrecognised
            | ImportError::MisplacedHeader
            | ImportError::Tar
            | ImportError::Open(OpenError::Empty) => true,
            _ => false,
        };
        if is_unrelated && !self.is_named {
            return None;
        }
        Some(SearchError {
            path: self.path.into(),
            error,
        })
    }
}

fn is_hidden(name: &str) -> bool {
    (name.starts_with('.') && !matches!(name, "." | "..")) || name == "__MACOSX"
}

/// Whether `path` is a symbolic link to a file that the search of `directory` finds anyway, as the
/// link `latest` among Claude Code's logs is.
fn is_link_within(directory: &Path, path: &Path) -> bool {
    if !path.is_symlink() {
        return false;
    }
    let (Ok(directory), Ok(target)) = (directory.canonicalize(), path.canonicalize()) else {
        return false;
    };
    target.strip_prefix(directory).is_ok_and(|inside| {
        inside
            .iter()
            .all(|name| !is_hidden(&name.to_string_lossy()))
    })
}

fn zip_error(error: zip::result::ZipError) -> ImportError {
    ImportError::Unpacking(error.to_string())
}

/// `file`, or else a temporary file with all of `input`.
fn on_disk(file: Option<File>, input: &mut impl Read) -> io::Result<File> {
    if let Some(file) = file {
        return Ok(file);
    }
    let mut spool = recording::spool::file()?;
    io::copy(input, &mut spool)?;
    Ok(spool)
}
